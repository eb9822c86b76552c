"""The black box of `run`: every verdict, and a clip around each alarm. See docs/blackbox.md."""
