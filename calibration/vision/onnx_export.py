"""Networks to ONNX, with fixed shapes and batch norm folded in."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch


def to_onnx(
    network: torch.nn.Module, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]
) -> bytes:
    """The serialised model. It holds nothing about the machine that made it."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network.cpu().eval(),
            tuple(torch.zeros(*shape) for shape in inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    model.ir_version = 8  # which onnxruntime has read since before JetPack 6
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]  # stack traces, with paths
    return bytes(model.SerializeToString())
