"""Writing FP16 and INT8 into an ONNX file, which is how every supported TensorRT is told.

Only the layers with weights are narrowed. Inputs, outputs and the statistics over a frame stay
in float32, as their sums overflow in float16 and they cost little.
"""

from collections.abc import Mapping
from math import ceil

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge_sa.perception.backends import default_backend
from edge_sa.runtime.selfcheck import NETWORK_TOLERANCE, Call, deviations, repeat
from edge_sa.values import Array

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
EXACT = ("Relu", "MaxPool", "Reshape", "Flatten", "DepthToSpace", "Transpose")  # round nothing
LEVELS = 127  # on each side of zero, as TensorRT's INT8 is symmetric
MARGIN = 0.75  # of the tolerance, which leaves the rest to the GPU's own rounding
CLIPS = (100.0, 99.999, 99.99, 99.9)  # percentiles of an activation that its range may end at
MOST_TRIALS = 64  # calls on which each layer is tried
MOST_VALUES = 200_000  # of an activation, to choose among them


def to_fp16(model: bytes) -> bytes:
    """The network with its weighted layers in float16."""
    return _Rewriter(model, {}).result()


def to_int8(model: bytes, calls: list[Call]) -> bytes | None:
    """The network with as many layers in INT8 as `calls` allow, and the others in float16.

    Layers are tried from the most arithmetic to the least. None means that none can take it.
    """
    scales: dict[str, float] = {}
    best, trials = None, calls[:: ceil(len(calls) / MOST_TRIALS)]
    for layer, scale in _calibrate(model, calls).items():
        candidate = _Rewriter(model, scales | {layer: scale}).result()
        worst = max(deviations(default_backend(candidate), trials).values())
        if worst <= MARGIN * NETWORK_TOLERANCE:
            scales[layer], best = scale, candidate
    return best


def _layers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    floats = {t.name for t in graph.initializer if t.data_type == TensorProto.FLOAT}
    return [node for node in graph.node if node.op_type in WEIGHTED and node.input[1] in floats]


def _calibrate(model: bytes, calls: list[Call]) -> dict[str, float]:
    """The step of each layer's input, by the name of its output, with the costliest layer first."""
    probe = onnx.shape_inference.infer_shapes(onnx.load_from_string(model), data_prop=True)
    graph = probe.graph
    layers = _layers(graph)
    wanted = {name for node in layers for name in (node.input[0], node.output[0])}
    graph.output.extend(info for info in graph.value_info if info.name in wanted)
    runner = default_backend(probe.SerializeToString())
    tensors, seen = {**runner.inputs, **runner.outputs}, {n.input[0]: list[Array]() for n in layers}
    random, share = np.random.default_rng(0), MOST_VALUES // len(calls)
    for _ in repeat(runner, calls):
        for name, values in seen.items():
            sizes = np.abs(tensors[name]).ravel()
            values += [random.choice(sizes, min(share, sizes.size)), sizes.max(keepdims=True)]
    weights = {tensor.name: tensor.dims for tensor in graph.initializer}

    def work(node: onnx.NodeProto) -> float:
        shape = weights[node.input[1]]
        return float(tensors[node.output[0]].size * np.prod(shape) / shape[_output_axis(node)])

    ordered = sorted(layers, key=work, reverse=True)
    return {node.output[0]: _step(np.concatenate(seen[node.input[0]])) for node in ordered}


def _step(sizes: Array) -> float:
    """The step that loses least, in mean square, between rounding and clipping."""

    def loss(step: float) -> float:
        return float(np.square(np.minimum(np.rint(sizes / step), LEVELS) * step - sizes).mean())

    return min((float(top) / LEVELS or 1.0 for top in np.percentile(sizes, CLIPS)), key=loss)


def _output_axis(node: onnx.NodeProto) -> int:
    """The axis of a layer's weights that runs over its output channels."""
    if node.op_type == "Gemm":
        return 0 if any(a.name == "transB" and a.i for a in node.attribute) else 1
    return {"Conv": 0, "ConvTranspose": 1, "MatMul": -1}[node.op_type]


class _Rewriter:
    """Every tensor keeps its name and type, beside a narrow twin; what goes unused is dropped."""

    def __init__(self, model: bytes, steps: Mapping[str, float]) -> None:
        self._model = onnx.load_from_string(model)
        graph = self._model.graph
        self._constants = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._halved: set[str] = set()
        layers, narrow = {node.output[0] for node in _layers(graph)}, set()
        for node in graph.node:
            output = node.output[0]
            if output in steps:
                self._quantise(node, steps[output])
            elif output in layers or (node.op_type in EXACT and node.input[0] in narrow):
                self._halve(node, len(node.input) if output in layers else 1)
                narrow.add(output)
            else:
                self._nodes.append(node)

    def result(self) -> bytes:
        graph, kept = self._model.graph, []
        used = {output.name for output in graph.output}
        for node in reversed(self._nodes):
            if used.intersection(node.output):
                kept.append(node)
                used.update(node.input)
        constants = [numpy_helper.from_array(a, n) for n, a in self._constants.items() if n in used]
        inputs = [info for info in graph.input if info.name not in self._constants]
        graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, inputs, graph.output, constants))
        return bytes(self._model.SerializeToString())

    def _halve(self, node: onnx.NodeProto, operands: int) -> None:
        node.input[:operands] = [name and self._half(name) for name in node.input[:operands]]
        output = node.output[0]
        node.output[0] = f"{output}/fp16"
        self._halved.add(output)
        cast = helper.make_node("Cast", node.output[:1], [output], to=TensorProto.FLOAT)
        self._nodes += [node, cast]

    def _half(self, name: str) -> str:
        twin = f"{name}/fp16"
        if name in self._constants:
            with np.errstate(over="ignore"):  # the self-check then refuses the network
                self._constants[twin] = self._constants[name].astype(np.float16)
        elif name not in self._halved:
            self._halved.add(name)
            self._nodes.append(helper.make_node("Cast", [name], [twin], to=TensorProto.FLOAT16))
        return twin

    def _quantise(self, node: onnx.NodeProto, step: float) -> None:
        """One step for the input, and one for each output channel of the weights."""
        weights, own = self._constants[node.input[1]], f"{node.output[0]}/int8"
        axis = _output_axis(node) % weights.ndim
        tops = np.abs(weights).max(tuple(set(range(weights.ndim)) - {axis}), keepdims=True)
        steps = np.where(tops > 0, tops / LEVELS, 1).astype(np.float32)
        self._constants |= {
            f"{own}/x_step": np.array(step, np.float32),
            f"{own}/x_zero": np.array(0, np.int8),
            f"{own}/w": np.rint(weights / steps).astype(np.int8),
            f"{own}/w_step": steps.ravel(),
            f"{own}/w_zero": np.zeros(steps.size, np.int8),
        }
        x, w = ([f"{own}/{n}", f"{own}/{n}_step", f"{own}/{n}_zero"] for n in "xw")
        self._nodes += [
            helper.make_node("QuantizeLinear", [node.input[0], *x[1:]], x[:1]),
            helper.make_node("DequantizeLinear", x, [f"{own}/input"]),
            helper.make_node("DequantizeLinear", w, [f"{own}/weights"], axis=axis),
            node,
        ]
        node.input[:2] = [f"{own}/input", f"{own}/weights"]
