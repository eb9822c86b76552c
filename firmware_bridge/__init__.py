"""Wire protocols between the monitor and the vehicle controller."""
