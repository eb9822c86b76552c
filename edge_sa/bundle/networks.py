"""The names of a bundle's optional networks."""

FLOW_ENCODER, FLOW_DECODER = "flow.encoder.onnx", "flow.decoder.onnx"
LARGE, LARGE_HEAD = "large.encoder.onnx", "large.head.encoder.onnx"
BACKBONE = "pretrained.encoder.onnx"  # in format 1, where the encoder may be a head on its features
SPOTTER = "neighbour.encoder.onnx"


def of_scene(network: str, scene: int) -> str:
    """The encoder's or the decoder's name, for the scene that a page of the memory added."""
    return f"page{scene}.{network}" if scene else network
