"""MAVLink 2 to PX4 and ArduPilot, as docs/mavlink.md describes it."""
