"""On-board self-awareness runtime for drones and golf carts."""

__version__ = "0.1.0"
