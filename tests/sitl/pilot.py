"""What a person does at the ground station, and the faults that stock simulators can inject."""

import struct
from math import dist, nan

from pymavlink import mavutil

from edge_sa import geodesy
from edge_sa.firmware_bridge.mavlink.packets import mav
from tests.sitl.simulator import HOME, Simulator

HEIGHT_M = 20
LAP = [(0, 60), (40, 60), (40, 0), (0, 0)]  # east and north
DETOUR = [(0, 60), (-300, 60)]
NORTH_DEG = 1 / 111_319  # a metre
PX4_MODES = {"POSCTL": (3, 0), "LOITER": (4, 3), "MISSION": (4, 4), "RTL": (4, 5), "LAND": (4, 6)}
PX4_GPS = 4  # a unit of MAV_CMD_INJECT_FAILURE
PX4_FAILURES = {"off": 1, "stuck": 2}


class Pilot(Simulator):
    def launch(self, route=LAP * 2, wind=1):
        """Arm, take off or stand in another mode, and then start the mission."""
        self.prepare(route)
        self.set("SIH_WIND_E" if self.kind == "px4" else "SIM_WIND_SPD", wind)
        if self.kind == "copter":
            self.steer(climb=0.6)
            self.until(lambda: self.height > 4)
            self.steer()
        elif self.kind == "px4":
            self.command(mav.MAV_CMD_NAV_TAKEOFF, nan, 0, 0, nan, nan, nan, HOME[2] + 5)
            self.until(lambda: self.height > 4 and self.vehicle.mode == "LOITER")
        self.wait(4)
        self.select(self.mission_mode)

    def finish(self, route=LAP * 2):
        """Wait for the mission's end. A rover stays armed, and an aircraft lands and disarms."""
        if self.kind == "rover":
            for place in route:
                self.reach(place)
            self.wait(10)
        else:
            self.until(lambda: not self.vehicle.armed, 600)

    def hear(self, text, seconds=30):
        """Wait for a text from the monitor that starts like this."""
        self.until(lambda: any(heard.startswith(text) for heard in self.texts), seconds)

    def prepare(self, route):
        """Load a mission, and arm in the mode that holds the vehicle's place."""
        self.until(lambda: self.vehicle and self.now)
        truth = "HIL_STATE_QUATERNION" if self.kind == "px4" else "SIM_STATE"
        for name in ("HOME_POSITION", truth):
            self.command(
                mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 2e5
            )
        self.until(lambda: {"HOME_POSITION", truth} <= set(self.latest), 120)
        self._upload(route)
        self.steer(climb=-1)
        self.select({"rover": "HOLD", "plane": "FBWA"}.get(self.kind, "LOITER"))
        self._insist(lambda: self.vehicle.armed, mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        if self.kind == "px4":
            self.steer()

    @property
    def mission_mode(self):
        return "MISSION" if self.kind == "px4" else "AUTO"

    @property
    def height(self):
        return self._truth[2]

    @property
    def place(self):
        return self._truth[:2]

    @property
    def _truth(self):
        """Where the vehicle truly is: east, north and up from home."""
        if self.kind == "px4":
            m = self.latest["HIL_STATE_QUATERNION"]
            return geodesy.project((m.lat / 1e7, m.lon / 1e7, m.alt / 1000), HOME)
        m = self.latest["SIM_STATE"]
        return geodesy.project((m.lat_int / 1e7, m.lon_int / 1e7, m.alt), HOME)

    def travel(self, seconds):
        """Wait, and return how far the vehicle truly went."""
        start = self.place
        self.wait(seconds)
        return dist(start, self.place)

    def reach(self, place):
        self.until(lambda: dist(self.place, place) < (90 if self.kind == "plane" else 6), 120)

    def command(self, number, *parameters):
        self.send(self.vehicle.command(number, *parameters))

    def select(self, mode):
        if self.kind == "px4":
            numbers = PX4_MODES[mode]
        else:
            numbers = (mavutil.mode_mapping_byname(self.vehicle.type)[mode],)
        self._insist(lambda: self.vehicle.mode == mode, mav.MAV_CMD_DO_SET_MODE, 1, *numbers)

    def steer(self, roll=0.0, climb=0.0):
        """Hold the sticks here, from -1 to 1."""
        if self.kind == "px4":
            axes = 0, round(1000 * roll), round(500 + 500 * climb), 0
            self.sticks = mav.MAVLink_manual_control_message(1, *axes, 0)
        else:
            climb = 0 if self.kind == "rover" else climb
            pulses = (round(1500 + 500 * stick) for stick in (roll, 0, climb, 0))
            self.sticks = mav.MAVLink_rc_channels_override_message(1, 1, *pulses, 0, 0, 0, 0)

    def set(self, name, value, whole=False):
        """Set a parameter. PX4 takes a `whole` number's bytes in place of the float's."""
        kind = mav.MAV_PARAM_TYPE_INT32 if whole else mav.MAV_PARAM_TYPE_REAL32
        (value,) = struct.unpack("f", struct.pack("i" if whole else "f", value))
        self.send(mav.MAVLink_param_set_message(1, 1, name.encode(), value, kind))

    def weaken_motor(self, thrust):
        self.set("SIM_ENGINE_MUL", thrust)

    def shift_gps(self, north_m):
        self.set("SIM_GPS_GLITCH_X", north_m * NORTH_DEG)

    def drift_gps(self, m_s, seconds):
        start = self.now
        while (elapsed := self.now - start) < seconds:
            self.shift_gps(m_s * elapsed)
            self.wait(0.2)

    def fail_gps(self, how):
        if self.kind == "px4":
            self.set("SYS_FAILURE_EN", 1, whole=True)
            self.command(mav.MAV_CMD_INJECT_FAILURE, PX4_GPS, PX4_FAILURES[how])
        else:
            self.set({"off": "SIM_GPS_DISABLE"}[how], 1)

    def _insist(self, done, *command):
        deadline = self.now + 90
        while not done():
            assert self.now < deadline, f"command {command} had no effect"
            self.command(*command)
            again = self.now + 2
            self.until(lambda: done() or self.now > again)  # noqa: B023

    def _upload(self, route):
        steps = [(mav.MAV_CMD_NAV_WAYPOINT, place) for place in route]
        if self.kind == "plane":  # which lands northward, on a long final
            steps += [(mav.MAV_CMD_NAV_WAYPOINT, (0, north)) for north in (-900, -500)]
            route = [(0, 0)]
        if self.kind != "rover":
            steps = [(mav.MAV_CMD_NAV_TAKEOFF, (0, 0)), *steps, (mav.MAV_CMD_NAV_LAND, route[-1])]
        if self.kind != "px4":  # ArduPilot's first item is home
            steps.insert(0, (mav.MAV_CMD_NAV_WAYPOINT, (0, 0)))

        def serve(message):
            if message.get_type() in ("MISSION_REQUEST", "MISSION_REQUEST_INT"):
                command, place = steps[message.seq]
                degrees = [round(d * 1e7) for d in geodesy.unproject((*place, 0), HOME)[:2]]
                height = 0 if self.kind == "rover" or command == mav.MAV_CMD_NAV_LAND else HEIGHT_M
                height *= 3 if self.kind == "plane" else 1
                item = message.seq, mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, command, 0, 1, 0, 0, 0, nan
                self.send(mav.MAVLink_mission_item_int_message(1, 1, *item, *degrees, height))

        self.on_message = serve
        self.send(mav.MAVLink_mission_count_message(1, 1, len(steps)))
        assert self.until(lambda: self.latest.get("MISSION_ACK")).type == mav.MAV_MISSION_ACCEPTED
