"""Which airframe the recordings are of. They don't say, so this goes by what the outputs do."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_sa.bundle.manifest import AutopilotInfo
from edge_sa.calibration.data.autopilot import groups_throughout
from edge_sa.calibration.data.ticks import Ticks
from edge_sa.calibration.features.multirotor import find_motors
from edge_sa.calibration.features.responses import best_fits
from edge_sa.estimation.phases import MOVING_M_S
from edge_sa.telemetry import CONTROL, OUTPUTS, STATUS

EXPLAINED = 0.5  # share of the variance of two responses, without which a model is not used
RISING_S = 2.0  # in each recording, which a jump of the estimate does not make
INPUTS = ("attitude", "imu", "airspeed", "outputs", "aux")
NAMES = (*CONTROL["outputs"], *STATUS["aux"])

log = logging.getLogger(__name__)


def find_airframe(ticks: Ticks, info: AutopilotInfo, ignored: Sequence[str]) -> AutopilotInfo:
    """Also drop the groups that this airframe has no use for, so that the link spares them."""
    info = identified(ticks, info)
    if info.airframe:
        log.info("a %s, driven by %s", info.airframe, ", ".join(NAMES[i] for i in info.outputs))
    else:
        log.info("its outputs fit no multirotor, rover or plane, and are judged as plain channels")
        if inputs := [name for name in ignored if name.partition(":")[0] in INPUTS]:
            log.warning("an airframe's model may need %s, which --ignore took", ", ".join(inputs))
    rotors = info.airframe == "multirotor"
    needed = {
        "aux": any(i >= OUTPUTS for i in info.outputs),
        "airspeed": info.airframe == "plane",
        "landed": rotors,
        "rpm": rotors and np.nan_to_num([now.rpm for now in ticks.telemetry]).any(),
    }
    channels = {group: own for group, own in info.channels.items() if needed.get(group, True)}
    learned = tuple(group for group in groups_throughout(ticks) if group in channels)
    return replace(info, learned=learned, channels=channels)


def reports_target(ticks: Ticks, info: AutopilotInfo) -> bool:
    """Whether the airframe can be judged against what the autopilot wants of it."""
    targets = [now.target + now.attitude_loop[2:] for now in ticks.telemetry]
    return bool(info.airframe and np.isfinite(targets).any())


def identified(ticks: Ticks, info: AutopilotInfo) -> AutopilotInfo:
    """With the airframe and its outputs, if they fit one."""
    ports = np.array([now.ports for now in ticks.telemetry])
    known = np.flatnonzero(np.isfinite(ports).mean(0) > 0.5).tolist()
    outputs = tuple(i for i in known if np.nanstd(ports[:, i]) > 0)
    flies = _flies(ticks)
    if flies and (motors := find_motors(ticks, ports, outputs)):
        return replace(info, airframe="multirotor", outputs=motors)
    other = replace(info, airframe="plane" if flies else "rover", outputs=outputs)
    fits = best_fits(ticks, other.airframe, outputs)[:2] if outputs else []
    return other if fits and min(fit.explained for fit in fits) > EXPLAINED else info


def _flies(ticks: Ticks) -> bool:
    """Not every log has an aircraft's own groups, but no rover rises faster than it goes."""
    if np.isfinite([now.attitude_loop + now.airspeed for now in ticks.telemetry]).any():
        return True
    _, north, east, descent = np.transpose([now.pose for now in ticks.telemetry])
    vertical = -descent > np.maximum(np.hypot(north, east), MOVING_M_S)
    return bool(ticks.dt[vertical].sum() > RISING_S * (ticks.recording.max() + 1))
