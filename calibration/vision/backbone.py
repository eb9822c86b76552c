"""Any ONNX image encoder, cut off at the feature maps that patches are made from."""

from collections.abc import Iterator
from math import log
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import TensorProto, helper

from edge_sa.errors import InputError
from edge_sa.perception.backends import default_backend

LARGEST_BYTES, LARGEST_SIDE, USUAL_SIDE = 1_000_000_000, 1024, 224
STRIDES = {"coarse": 16, "fine": 8}  # the pixels to a cell that are wanted of each output
SPATIAL = "Conv", "MaxPool", "AveragePool"
MOST_EXTRA_TOKENS = 8  # for the class and the registers, which come before a transformer's cells
FLOAT = TensorProto.FLOAT


class FeatureMap(NamedTuple):
    """A tensor of 1 x channels x rows x columns, or of 1 x tokens x channels."""

    name: str
    rows: int
    columns: int


class Backbone(NamedTuple):
    """`network` takes one image of `shape`, and has an output for each of the `maps`."""

    network: bytes
    shape: tuple[int, ...]
    maps: list[FeatureMap]


def open_backbone(source: str | Path) -> Backbone:
    """An ONNX file, or a timm model's name on the hub or its folder."""
    path = Path(source)
    is_file = path.is_file() or path.suffix.lower() == ".onnx"
    if is_file and path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path}: is larger than {LARGEST_BYTES // 10**9} GB")
    try:
        if is_file:
            return _cut(onnx.load(path))
        from edge_sa.calibration.vision.hub import HubBackbone  # timm is slow to import

        return _cut(onnx.load_from_string(HubBackbone(str(source)).exported()))
    except InputError:
        raise
    except Exception as error:  # protobuf, onnx and onnxruntime each have their own
        raise InputError(f"{path}: is no image encoder: {str(error).splitlines()[0]}") from None


def _cut(model: onnx.ModelProto) -> Backbone:
    """Of the maps nearest to each stride, take an output if there is one, and else the deepest."""
    image, shape = _fixed_input(model.graph)
    del model.graph.value_info[:]
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    graph, outputs = model.graph, {output.name for output in model.graph.output}
    if not (found := [*_feature_maps(graph, image)][::-1]):
        raise ValueError("none of its layers has a grid of features")
    maps: dict[FeatureMap, str] = {}
    for name, stride in STRIDES.items():
        misfits = [(abs(log(shape[1] / m.rows / stride)), m.name not in outputs) for m in found]
        maps.setdefault(found[misfits.index(min(misfits))], name)
    for own, name in maps.items():
        graph.node.append(helper.make_node("Identity", [own.name], [f"patches/{name}"]))
        graph.output.append(helper.make_tensor_value_info(f"patches/{name}", FLOAT, None))
    named = [own._replace(name=f"patches/{name}") for own, name in maps.items()]
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model, data_prop=True))
    network = bytes(extractor.extract_model([image], [m.name for m in named]).SerializeToString())
    default_backend(network).run()
    return Backbone(network, shape, named)


def _fixed_input(graph: onnx.GraphProto) -> tuple[str, tuple[int, ...]]:
    weights = {tensor.name for tensor in graph.initializer}
    images = [value for value in graph.input if value.name not in weights]
    axes = images[0].type.tensor_type.shape.dim if len(images) == 1 else []
    if len(axes) != 4 or images[0].type.tensor_type.elem_type != FLOAT:
        raise ValueError("it must take one float32 input of 1 x 3 x height x width")
    for axis, usual in zip(axes, (1, 3, USUAL_SIDE, USUAL_SIDE), strict=True):
        axis.dim_value = axis.dim_value if axis.dim_value > 0 else usual
    shape = [axis.dim_value for axis in axes]
    if shape[:2] != [1, 3] or max(shape) > LARGEST_SIDE:
        raise ValueError(f"its input is {shape}, not 1 x 3 x height x width up to {LARGEST_SIDE}")
    return images[0].name, tuple(shape[1:])


def _feature_maps(graph: onnx.GraphProto, image: str) -> Iterator[FeatureMap]:
    """In the order that they are computed. Attention has four axes too, so a grid counts only
    once a convolution, a pooling or an output has had it."""
    types = {info.name: info.type.tensor_type for info in (*graph.value_info, *graph.output)}
    from_image, grids = {image}, set[tuple[int, ...]]()
    outputs = {output.name for output in graph.output}
    for node in graph.node:
        if from_image.isdisjoint(node.input):
            continue
        from_image.update(node.output)
        for name in (name for name in node.output if name in types):
            shape = tuple(axis.dim_value for axis in types[name].shape.dim)
            if types[name].elem_type != FLOAT or shape[:1] != (1,) or min(shape[1:], default=0) < 2:
                continue
            if len(shape) == 4 and (node.op_type in SPATIAL or name in outputs):
                grids.add(shape[2:])
            for rows, columns in sorted(grids):
                is_tokens = len(shape) == 3 and 0 <= shape[1] - rows * columns <= MOST_EXTRA_TOKENS
                if is_tokens or shape[2:] == (rows, columns):
                    yield FeatureMap(name, rows, columns)
