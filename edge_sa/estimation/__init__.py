"""From samples to the filter's estimate, and from signals to evidence."""
