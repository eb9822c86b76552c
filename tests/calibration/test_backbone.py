"""Finding the grid in any image encoder, and whitening its features."""

import numpy as np
import onnx
import pytest
import timm
import torch
from torch import nn

from edge_sa.calibration.vision.backbone import open_backbone
from edge_sa.calibration.vision.onnx_export import to_onnx
from edge_sa.calibration.vision.patches import MOST_FEATURES, PatchHead
from edge_sa.errors import InputError
from edge_sa.perception.backends import default_backend


def saved(network, shape, folder):
    model = onnx.load_from_string(to_onnx(network, {"x": (1, 3, *shape)}, ["y"]))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, folder / "own.onnx")
    return folder / "own.onnx"


def outputs(backbone, image):
    runner = default_backend(backbone.network)
    next(iter(runner.inputs.values()))[...] = image
    runner.run()
    return [torch.tensor(runner.outputs[own.name]) for own in backbone.maps]


@torch.no_grad()
def test_an_encoder_that_pools_is_cut_before_it_does(tmp_path):
    stages = [nn.Sequential(nn.Conv2d(3 + i, 4 + i, 3, 2, 1), nn.ReLU()) for i in range(5)]
    network = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    backbone, image = open_backbone(saved(network, (96, 192), tmp_path)), torch.randn(1, 3, 96, 192)
    coarse, fine = outputs(backbone, image)
    np.testing.assert_allclose(coarse, network[:4](image), atol=1e-5)
    np.testing.assert_allclose(fine, network[:3](image), atol=1e-5)
    assert [own.shape for own in PatchHead(backbone).cells(coarse, fine)] == [
        (1, 8, 16, 7),
        (1, 8, 16, 6),
    ]


@torch.no_grad()
def test_a_transformer_s_last_tokens_are_laid_out_on_its_grid(tmp_path):
    network = timm.models.VisionTransformer((32, 64), 4, 3, 0, "token", 8, 1, 2).eval()
    backbone, image = open_backbone(saved(network, (32, 64), tmp_path)), torch.randn(1, 3, 32, 64)
    (cells,) = PatchHead(backbone).cells(*outputs(backbone, image))
    expected = network.forward_features(image)[:, 1:].view(1, 8, 16, 8)
    np.testing.assert_allclose(cells, expected, atol=1e-4)


@torch.no_grad()
def test_a_timm_folder_sees_images_with_its_own_means_and_spreads(tmp_path):
    network = timm.create_model("test_vit").eval()
    timm.models._hub.save_for_hf(network, tmp_path, safe_serialization=True)
    assert network.pretrained_cfg["mean"] == network.pretrained_cfg["std"] == (0.5, 0.5, 0.5)
    backbone, colours = open_backbone(tmp_path), torch.rand(1, 3, 128, 256)
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    network.set_input_size((128, 256))
    (expected,) = network.forward_intermediates(2 * colours - 1, 1, intermediates_only=True)
    np.testing.assert_allclose(outputs(backbone, (colours - mean) / spread)[0], expected, atol=1e-3)


@torch.no_grad()
def test_a_rare_feature_counts_even_where_there_is_no_room_for_it(tmp_path):
    torch.manual_seed(0)
    backbone = open_backbone(saved(nn.Conv2d(3, 200, 4, 4), (32, 64), tmp_path))
    mixing, head = torch.randn(190, 200), PatchHead(backbone)
    usual = torch.randn(40, 8, 16, 190) @ mixing
    head.fit([usual])
    rare = usual[:1] + 3 * torch.linalg.svd(mixing)[2][-1]
    patches = head(torch.cat([usual, rare]).permute(0, 3, 1, 2))
    assert patches.shape[1:] == (8, 16, MOST_FEATURES)
    np.testing.assert_allclose(patches[:-1, ..., :-1].std((0, 1, 2)), 1, atol=0.05)
    assert (patches[-1, ..., -1] > patches[0, ..., -1] + 1).all()


def test_what_is_no_encoder_is_refused_with_the_reason(tmp_path):
    (tmp_path / "a.csv").write_text("t,file\n")
    flat = saved(nn.Sequential(nn.Flatten(), nn.Linear(48, 5)), (4, 4), tmp_path)
    for source, reason in (
        (tmp_path / "a.csv", "a.csv: is no image encoder"),
        (flat, "none of its layers has a grid"),
        (tmp_path, "nor a timm model"),
    ):
        with pytest.raises(InputError, match=reason):
            open_backbone(source)
