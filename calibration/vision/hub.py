"""A pretrained backbone from the model hub, as ONNX."""

import logging
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from torch import Tensor, nn

from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.errors import InputError
from edge_sa.perception.pretrained import GRID, IMAGENET_MEAN, IMAGENET_SPREAD

EXAMPLE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
STRIDE = 16  # pixels to a patch, unless the backbone has its own


class HubBackbone(nn.Module):
    """It takes an image of `shape` with ImageNet's means and spreads, whatever its own are, and
    gives the feature maps up to the patches' stride."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = _created(name)
        strides = self.model.feature_info.reduction()
        stride = min(strides, key=lambda own: abs(own - STRIDE))
        self.shape, own = (3, GRID[0] * stride, GRID[1] * stride), self.model.pretrained_cfg
        if own.get("fixed_input_size"):  # a transformer, whose position embedding is resampled
            self.model = _created(name, img_size=self.shape[1:])
        self.maps = len([own for own in strides if own <= stride])
        mean, spread = (255 * torch.tensor(own[key])[:, None, None] for key in ("mean", "std"))
        self.gain = nn.Buffer(torch.from_numpy(IMAGENET_SPREAD) / spread)
        self.offset = nn.Buffer((torch.from_numpy(IMAGENET_MEAN) - mean) / spread)

    def forward(self, image: Tensor) -> list[Tensor]:
        maps = self.model(image * self.gain + self.offset)[: self.maps]
        channels_last = getattr(self.model, "output_fmt", "") == "NHWC"
        return [own.permute(0, 3, 1, 2) if channels_last else own for own in maps]

    def exported(self) -> bytes:
        """With an output for each map."""
        return to_onnx(self, {"image": (1, *self.shape)}, [f"map{i}" for i in range(self.maps)])


def _created(name: str, **options: Any) -> Any:
    logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the classifier's unused weights
    source = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}"
    try:
        return timm.create_model(source, pretrained=True, features_only=True, **options).eval()
    except Exception as error:  # the hub, the network and timm each have their own
        reason = str(error).strip().partition("\n")[0]
        reason = "its config.json is not timm's" if isinstance(error, KeyError) else reason
        if isinstance(error, LocalEntryNotFoundError):
            reason = "the hub does not have it, or can't be reached"
        raise InputError(
            f"{name}: is no ONNX file, nor a timm model in a folder or on the hub, such as "
            f"{EXAMPLE}: {reason}"
        ) from None
