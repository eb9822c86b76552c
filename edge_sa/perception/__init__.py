"""From camera frames to features."""
