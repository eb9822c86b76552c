"""The head that makes a backbone's feature maps into patches."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_sa.bundle.networks import LARGE, LARGE_HEAD
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.vision.backbone import Backbone
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.perception.backends import default_backend
from edge_sa.perception.pretrained import GRID, expose

MOST_FEATURES = 160  # of a patch
MOST_FRAMES = 500  # that the whitening is fitted to
LEAST_SPREAD = 0.1  # of a channel, as a share of its map's mean one, since some never fire
LEAST_VARIANCE = 1e-3  # of a component, as a share of the mean one


class PatchHead(nn.Module):
    """It whitens each cell's features, so that a change counts by how rare it is on the site.

    The commonest components come first. A new object shows mostly in the rarest, so those that
    there is no room for are kept as their joint length.
    """

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self._maps = backbone.maps
        self.whiten = nn.Linear(1, 1)

    def cells(self, *maps: Tensor) -> list[Tensor]:
        """Each map as frames x rows x columns x channels, on the `GRID`."""
        cells = []
        for own, (_, rows, columns) in zip(maps, self._maps, strict=True):
            if own.ndim == 3:
                own = own[:, -rows * columns :].mT.reshape(len(own), -1, rows, columns)
            if rows % GRID[0] or columns % GRID[1]:
                own = _pooling(rows, GRID[0]).T @ own @ _pooling(columns, GRID[1])
            elif (rows, columns) != GRID:
                own = functional.avg_pool2d(own, (rows // GRID[0], columns // GRID[1]))
            cells.append(own.permute(0, 2, 3, 1))
        return cells

    def fit(self, cells: list[Tensor]) -> None:
        """To the `cells` of some frames."""
        spreads = [own.std((0, 1, 2)) for own in cells]
        spread = torch.cat([own + LEAST_SPREAD * own.mean() + 1e-9 for own in spreads])
        features = torch.cat(cells, -1).flatten(0, 2)
        mean = features.mean(0)
        standard = (features - mean) / spread
        power, components = torch.linalg.eigh((standard.T @ standard).double() / len(standard))
        scale = (power.clamp(min=0) + LEAST_VARIANCE * power.mean() + 1e-9).rsqrt()
        weight = (components * scale).float().flip(1).T / spread
        self.whiten.weight, self.whiten.bias = nn.Parameter(weight), nn.Parameter(-weight @ mean)

    def forward(self, *maps: Tensor) -> Tensor:
        white: Tensor = self.whiten(torch.cat(self.cells(*maps), -1))
        if white.shape[-1] <= MOST_FEATURES:
            return white
        rest = white[..., MOST_FEATURES - 1 :]
        length = (rest * rest).sum(-1, keepdim=True).sqrt() - rest.shape[-1] ** 0.5
        return torch.cat([white[..., : MOST_FEATURES - 1], length], -1)


def _pooling(size: int, cells: int) -> Tensor:
    return functional.adaptive_avg_pool1d(torch.eye(size), cells)


@torch.no_grad()
def large_networks(backbone: Backbone, ticks: Ticks) -> Mapping[str, bytes]:
    """The backbone, and a head that is fitted to the recordings' frames."""
    runner, head, rows = default_backend(backbone.network), PatchHead(backbone), ticks.framed(1)
    (image,), cells = runner.inputs.values(), []
    maps = {own.name: runner.outputs[own.name] for own in backbone.maps}
    for row in rows[:: len(rows) // MOST_FRAMES + 1]:
        expose(np.asarray(ticks.frames[row]), image[0])
        runner.run()
        cells.append(head.cells(*map(torch.tensor, maps.values())))
    head.fit([torch.cat(own) for own in zip(*cells, strict=True)])
    shapes = {name: own.shape for name, own in maps.items()}
    return {LARGE: backbone.network, LARGE_HEAD: to_onnx(head, shapes, ["patches"])}
