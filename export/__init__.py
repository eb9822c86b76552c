"""Turning a model into the bundle that runs on board."""
