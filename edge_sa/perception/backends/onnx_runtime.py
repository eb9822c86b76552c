"""The onnxruntime back end."""

import numpy as np

from edge_sa.perception.backends.offline_cores import import_onnxruntime

ERRORS_ONLY = 3

onnxruntime = import_onnxruntime()
onnxruntime.disable_telemetry_events()  # for a program that imported onnxruntime before edge_sa


class OnnxRunner:
    """Runs on the calling thread alone, which leaves the other cores to the vehicle."""

    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs = {i.name: np.zeros(i.shape, np.float32) for i in self._session.get_inputs()}
        self.outputs = {o.name: np.zeros(o.shape, np.float32) for o in self._session.get_outputs()}
        self._binding = self._session.io_binding()
        for name, array in self.inputs.items():
            self._binding.bind_input(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        for name, array in self.outputs.items():
            self._binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def run(self) -> None:
        """Compute the outputs."""
        self._session.run_with_iobinding(self._binding)
