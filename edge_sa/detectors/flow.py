"""How the picture moves: the optical flow of the OF-AMJPF (Slavic, 5.3)."""

from functools import partial
from math import exp, nan
from typing import NamedTuple

from edge_sa.bundle import Bundle
from edge_sa.bundle.manifest import Manifest
from edge_sa.bundle.networks import FLOW_DECODER, FLOW_ENCODER
from edge_sa.bundle.schema import Section
from edge_sa.cython_ext import Block, BlockFilter
from edge_sa.detectors.protocol import NOTHING, Detector, Findings
from edge_sa.estimation.estimator import Estimate
from edge_sa.estimation.inputs import TickInputs
from edge_sa.estimation.signals import SECOND, Signal
from edge_sa.perception.backends import Backend
from edge_sa.perception.encoder import Percept
from edge_sa.values import Array, Shed

FEWEST_TICKS, MOST_TICKS = 0.3, 2.5  # between two frames that give a flow
PACE_S = 3.0
USUAL = 10.0  # evidence for the usual pace, which decides where there is hardly any flow
BACKWARD, FAST = 0.2, 1.3  # paces beyond which the view runs backwards, and too fast


class FlowTables(NamedTuple):
    block: Block
    usual: Array  # each cluster's flow
    gauge: Array  # and what measures a flow against it


FLOW = Section("flow", FlowTables, per_cluster=True)


class Flow(Detector):
    """The flow's latent is a block of the filter, which follows the clusters and doesn't steer."""

    STATE = ("_found", "_expected", "_before")

    def __init__(self, bundle: Bundle, seed: int, backend: Backend) -> None:
        self._tick_s = tick_s = bundle.manifest.tick_s
        block, usual, gauge = FLOW.read(bundle.tables)
        self.block = block._replace(tick_s=tick_s, dof=4.0, weight=0.0)
        self._encoder = backend(bundle.networks[FLOW_ENCODER])
        self._decoder = backend(bundle.networks[FLOW_DECODER])
        self._flow = self._encoder.outputs["flow"].reshape(-1)
        shape = len(block.mean), self._flow.size
        self._usual, self._gauge = usual.reshape(shape), gauge.reshape(shape)
        self._found = self._expected = 0.0
        self._before: Percept | None = None
        self._block: BlockFilter | None = None

    @staticmethod
    def signals(manifest: Manifest) -> list[Signal]:
        scene = partial(Signal, source="camera", cause="scene", strongest=SECOND)
        return [
            scene("flow_reconstruction", "observation", times=5.0),
            scene("flow_prediction", "observation", times=2.0),
            Signal("flow_backward", "state", "camera", "wrong_way", 0.3),
            Signal("flow_fast", "state", "camera", "speed", 0.2),
            Signal("flow_pace", "state", "camera"),
            Signal("flow_db1", "state", "camera"),
            scene("flow_db2", "state", times=1.5),
        ]

    def feed(self, inputs: TickInputs, block: BlockFilter) -> None:
        before, after, encoder = self._before, inputs.percept, self._encoder
        self._before, self._block = after or before, None
        block.y[...] = nan
        if not (before and after) or after.scene or inputs.shed >= Shed.DECODER:
            return
        ticks = (after.t - before.t) / self._tick_s
        if FEWEST_TICKS < ticks < MOST_TICKS:
            encoder.inputs["before"][0], encoder.inputs["after"][0] = before.picture, after.picture
            encoder.inputs["ticks"][...] = ticks
            encoder.run()
            block.y[...], self._block = encoder.outputs["latent"][0], block

    def judge(self, inputs: TickInputs, estimate: Estimate) -> Findings:
        if not (block := self._block):
            return NOTHING
        decoder = self._decoder
        decoder.inputs["latents"][...] = block.y, block.predicted
        decoder.inputs["flow"][...] = self._encoder.outputs["flow"]
        decoder.run()
        signals = {"flow_db1": block.db1, "flow_db2": block.db2}
        errors = decoder.outputs["errors"].tolist()
        signals["flow_reconstruction"], signals["flow_prediction"] = errors
        # The flow as a multiple of the cluster's usual one, by least squares over the recent past.
        gauge, kept = self._gauge[estimate.cluster], exp(-inputs.dt / PACE_S)
        weight = 1 / (1 + float(self._flow @ self._flow) / self._flow.size)  # jolts count less
        self._found = kept * self._found + weight * float(gauge @ self._flow)
        usual = self._usual[estimate.cluster]
        self._expected = kept * self._expected + weight * float(gauge @ usual)
        pace = (self._found + USUAL) / (self._expected + USUAL)
        signals["flow_backward"], signals["flow_pace"] = max(BACKWARD - pace, 0.0), pace
        signals["flow_fast"] = max(pace - FAST, 0.0)
        return Findings(signals)
