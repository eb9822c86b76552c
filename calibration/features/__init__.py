"""A learner for each optional detector."""
