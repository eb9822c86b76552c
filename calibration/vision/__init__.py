"""The camera's networks. These need PyTorch."""
