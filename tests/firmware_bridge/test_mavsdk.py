"""MAVSDK, which shares no code with pymavlink, as the autopilot at the other end."""

import json
import queue

import pytest

from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.values import Odometry
from tests.firmware_bridge.autopilot import pack
from tests.firmware_bridge.support import verdict, wait_for

mavsdk = pytest.importorskip("mavsdk", minversion="4")
action_server = pytest.importorskip("mavsdk.plugins.action_server")
direct = pytest.importorskip("mavsdk.plugins.mavlink_direct")
telemetry = pytest.importorskip("mavsdk.plugins.telemetry_server.telemetry_server")


class Peer:
    """Relays bytes between MAVSDK and the terminal, with no socket.

    MAVSDK calls itself a generic autopilot, which we would refuse, so its heartbeats are relabelled
    as a PX4 quadrotor's. What we send reaches it untouched.
    """

    def __init__(self, terminal):
        self.terminal, self.outgoing, self.modes = terminal, queue.SimpleQueue(), []
        kind = mavsdk.ComponentType.AUTOPILOT
        self.sdk = mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(kind))
        self.sdk.subscribe_raw_bytes_to_be_sent(self.outgoing.put)
        self.sdk.add_any_connection("raw://")
        self.actions = action_server.ActionServer(self.sdk.server_component())
        self.telemetry = telemetry.TelemetryServer(self.sdk.server_component())
        self.actions.set_allowable_flight_modes(action_server.AllowableFlightModes(*[True] * 7))
        self.actions.set_flight_mode_internal(action_server.FlightMode.MISSION)
        self.actions.set_armed_state(True)  # last, or that change of mode could seem a pilot's
        self.actions.subscribe_flight_mode_change(lambda _, mode, __: self.modes.append(mode.name))

    def relay(self):
        if data := self.terminal.read():
            self.sdk.pass_received_raw_bytes(data)
        while not self.outgoing.empty():
            data = self.outgoing.get()
            for message in Scanner().feed(data):
                if message.get_type() == "HEARTBEAT":
                    message.type, message.autopilot = 2, 12
                    data = pack(message, message.get_srcSystem(), message.get_srcComponent())
            self.terminal.write(data)

    def close(self):
        self.sdk.destroy()


@pytest.mark.parametrize(
    ("action", "understood"), [("hold", "HOLD"), ("return", "RETURN_TO_LAUNCH"), ("land", "LAND")]
)
def test_mavsdk_understands_us(keep, connect, terminal, clock, caplog, action, understood):
    link = connect(terminal.port, "mavlink", settings={"actions": {"alarm": {"any": action}}})
    peer = keep(Peer(terminal))
    readings, heard = [], {}

    def until(condition, *status):
        def step():
            peer.relay()
            readings.extend(link.receive())
            link.send(verdict(*status))
            return condition()

        return wait_for(step)

    until(lambda: any(getattr(r, "mode", "") == "MISSION" and r.engaged for r in readings))
    (system,) = until(peer.sdk.get_systems)
    assert (system.get_system_id(), system.component_ids()) == (1, [191])
    assert not system.has_autopilot()

    listener = direct.MavlinkDirect(system)
    listener.subscribe_message(
        "", lambda m, _: heard.update({m.message_name: json.loads(m.fields_json)})
    )
    clock.now += 1
    assert until(lambda: heard.get("HEARTBEAT"))["type"] == 18

    place = telemetry.PositionNed(1, 2, -3), telemetry.VelocityNed(4, 5, 6)
    peer.telemetry.publish_position_velocity_ned(telemetry.PositionVelocityNed(*place))
    assert until(lambda: [r for r in readings if isinstance(r, Odometry)])[0][1:4] == (2, 1, 3)

    assert until(lambda: peer.modes, "alarm", "speed")[0] == understood
    until(lambda: "STATUSTEXT" in heard, "alarm", "speed")
    if action != "hold":  # MAVSDK decodes HOLD, but never enters it
        until(lambda: f"action {action}: now in" in caplog.text, "alarm", "speed")
