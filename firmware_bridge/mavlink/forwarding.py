"""Whether the autopilot passes a companion's messages on to the ground station."""

from edge_sa.firmware_bridge.mavlink.packets import Message, mav
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle

PX4_PARAMETERS = tuple(f"MAV_{i}_FORWARD" for i in range(3))
# With the bit that stops forwarding, which ArduPilot 4.7 moved from the first to the second.
ARDUPILOT_PARAMETERS = {f"SERIAL{i}_OPTIONS": 10 for i in range(1, 8)}
ARDUPILOT_PARAMETERS |= {f"MAV{i}_OPTIONS": 1 for i in range(1, 8)}
BY_NAME = -1


def requests(vehicle: Vehicle) -> list[Message]:
    """Return the messages that read the forwarding settings."""
    return [
        mav.MAVLink_param_request_read_message(
            vehicle.system, vehicle.component, name.encode(), BY_NAME
        )
        for name in (PX4_PARAMETERS if vehicle.is_px4 else ARDUPILOT_PARAMETERS)
    ]


def advice(parameter: Message) -> str | None:
    """Return what to change if a PARAM_VALUE shows forwarding switched off."""
    name, value = parameter.param_id, parameter.param_value
    if name in PX4_PARAMETERS and value == 0:
        fix = "set it to 1"
    elif name in ARDUPILOT_PARAMETERS and value // 2 ** ARDUPILOT_PARAMETERS[name] % 2 == 1:
        fix = f"clear its bit {ARDUPILOT_PARAMETERS[name]}"
    else:
        return None
    return (
        f"{name} stops forwarding; if that is this link or the ground station's, {fix}, or alerts "
        "will not reach the pilot"
    )
