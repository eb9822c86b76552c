"""The loop on board, and all that keeps it running."""
