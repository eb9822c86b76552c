"""The latency harness behind `edge-sa profile`."""
