"""Adding pages to a model's memory."""
