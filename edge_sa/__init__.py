"""On-board self-awareness runtime for drones and golf carts."""

import os

__version__ = "0.2.0"

# Without this, importing onnxruntime stores a device id and starts reporting to Microsoft. It is
# set here because other libraries import onnxruntime too, and child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
