"""Short trainings of the real network."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from filterpy.kalman import KalmanFilter

from edge_sa.bundle import Bundle
from edge_sa.calibration.evaluation import score
from edge_sa.calibration.learn import Options, learn
from edge_sa.calibration.vision import optimiser, training
from edge_sa.calibration.vision.kvae import LATENT, STATE, Dynamics, KalmanVAE
from edge_sa.calibration.vision.optimiser import optimise
from edge_sa.estimation.memory import encoder_of
from edge_sa.export.bundle import export
from edge_sa.perception.backends import default_backend
from edge_sa.recording import Recording, write_recording
from edge_sa.runtime.selfcheck import check_bundle
from edge_sa.simulator import Drive, Event
from edge_sa.values import Odometry
from tests.support import scored, verdicts

LAPS = Drive(seconds=70, seed=3)
TEST = Drive(seconds=20, seed=60, start=0.2)


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "laps"
    LAPS.save(path)
    return learn([Recording(path)], Options(steps=200, clustering="joint"))


def test_a_jointly_clustered_model_places_the_camera(joint, tmp_path):
    export(joint, tmp_path / "bundle")
    bundle = Bundle.open(tmp_path / "bundle")
    check_bundle(bundle)
    truth = np.array([s[:3] for s in TEST.stream() if isinstance(s, Odometry) and s.t > 3])
    found = verdicts(bundle, TEST.stream(vehicle=False))
    assert score(found, [], truth).position_error_m["median"] < 1.5
    for name in ("video/A", "video/b", "video/C", "locator/D", "locator/E"):
        assert joint.tables[name].std(0).min() > 0, f"{name} is the same in every cluster"


def test_onnx_is_the_trained_network_and_holds_no_paths(joint):
    network = KalmanVAE()
    network.guide(torch.zeros(len(joint.tables["video/A"]), 2), 4)
    network.load_state_dict({name: torch.tensor(value) for name, value in joint.weights.items()})
    pixels = joint.tables["sample/frames"][:1]
    expected = network.eval().encoder(torch.tensor(pixels).float())
    found = encoder_of(joint.bundle(), default_backend).encode(0, pixels[0])
    for ours, theirs in zip(found[1:6], expected, strict=True):
        np.testing.assert_allclose(ours, theirs[0].detach(), atol=1e-3)
    assert b".py" not in b"".join(joint.networks.values())


def test_a_camera_alone(tmp_path):
    write_recording(tmp_path / "video", LAPS.stream(vehicle=False))
    bundle = learn([Recording(tmp_path / "video")], Options(steps=80)).bundle()
    result = scored(bundle, replace(TEST, events=[Event("frozen", 8, 4)]))
    assert bundle.manifest.odometry is None
    assert (result.events[0].cause, result.false_alarms) == ("camera_fault", 0)


def test_the_training_filter_is_filterpys():
    torch.manual_seed(0)
    dynamics, a = Dynamics(3, 0), torch.randn(1, 5, LATENT)
    alpha = torch.tensor([0.2, 0.0, 0.8])
    with torch.no_grad():
        for parameter in dynamics.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        found = dynamics(a, alpha.expand(1, 5, 3), torch.ones(1, 5))
        peer = KalmanFilter(STATE, LATENT)
        peer.x, peer.P, peer.B = np.zeros(STATE), 4 * np.eye(STATE), np.eye(STATE)
        peer.F, peer.H, B = (
            torch.tensordot(alpha, m, 1).numpy() for m in (dynamics.A, dynamics.C, dynamics.B)
        )
        peer.Q, peer.R = (
            np.diag(dynamics.log_Q.exp().numpy()),
            np.diag(dynamics.log_R.exp().numpy()),
        )
    for t in range(5):
        if t:
            peer.predict(u=B)
        peer.update(a[0, t].numpy())
        np.testing.assert_allclose(found.z[0, t], peer.x, atol=1e-3)
        constant = LATENT / 2 * np.log(2 * np.pi)
        assert float(found.surprise[0, t]) + constant == pytest.approx(
            -peer.log_likelihood, rel=1e-4
        )


def test_a_training_step_keeps_every_tensor_on_its_device():
    """The meta device refuses tensors from the CPU, as a GPU does."""
    network, device, alpha = KalmanVAE(), torch.device("meta"), torch.rand(80, 5)
    network.guide(torch.rand(5, 2), 4)
    pixels = torch.zeros(80, 3, 32, 64, dtype=torch.uint8)
    frames = training.Frames(
        pixels, torch.ones(80), alpha, alpha, torch.rand(80, 4), torch.rand(5, 4)
    )
    loss = training._loss(network.to(device), frames, torch.arange(training.BATCH), device)
    assert (loss.device, loss.shape) == (device, ())


def test_training_stops_on_the_validation_loss_and_keeps_its_best(monkeypatch):
    network, checked = KalmanVAE(), []
    bias = network.encoder.latent.bias

    def loss(network, *_):
        if network.training:
            return bias.sum()
        checked.append(float(bias[0]))
        return torch.tensor(abs(len(checked) - 3.0))

    monkeypatch.setattr(training, "_loss", loss)
    training.train(
        network, training.Frames(None, None), torch.arange(9), torch.arange(9), 4 * optimiser.CHECKS
    )
    assert len(checked) == 3 + optimiser.PATIENCE
    assert float(bias[0].detach()) == checked[2]


def test_training_draws_no_progress_bar_into_a_file(capsys, caplog):
    network = torch.nn.Linear(1, 1)
    with caplog.at_level("INFO"):
        optimise("line", network, lambda device: network(torch.ones(1, device=device))[0] ** 2, 50)
    assert capsys.readouterr().err == "" and caplog.text.count("training the line") == 1
