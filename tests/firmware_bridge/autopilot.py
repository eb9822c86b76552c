"""A stand-in autopilot that does only what a test tells it to."""

from pymavlink.dialects.v20 import ardupilotmega as mav

from tests.firmware_bridge.support import verdict

SYSTEM = 11
PX4_MISSION = 4 << 16 | 4 << 24
# Vehicle type, autopilot, and the mode of a mission.
KINDS = {
    "copter": (2, 3, 3),
    "rover": (10, 3, 10),
    "px4": (2, 12, PX4_MISSION),
    "px4 rover": (10, 12, PX4_MISSION),
    "submarine": (12, 3, 3),
    "generic": (2, 0, 0),
}


def pack(message, system=SYSTEM, component=1):
    return bytes(message.pack(mav.MAVLink(None, system, component)))


def heartbeat(kind="copter", mode=None, armed=True, status=mav.MAV_STATE_ACTIVE):
    vehicle, autopilot, mission = KINDS[kind]
    mode = mission if mode is None else mode
    return mav.MAVLink_heartbeat_message(vehicle, autopilot, 1 + 128 * armed, mode, status, 3)


def local(ms, north=0.0, east=0.0, down=0.0, velocity=(0, 0, 0)):
    return mav.MAVLink_local_position_ned_message(ms, north, east, down, *velocity)


def attitude(ms, roll=0.0, pitch=0.0, yaw=0.0):
    return mav.MAVLink_attitude_message(ms, roll, pitch, yaw, 0.25, 0.5, 0.75)


def fix(ms, latitude, longitude, altitude, velocity=(0, 0, 0), heading=65535):
    place = round(latitude * 1e7), round(longitude * 1e7), round(altitude * 1e3)
    return mav.MAVLink_global_position_int_message(ms, *place, 0, *velocity, heading)


def estimator(kind, flags):
    if kind == "px4":
        return mav.MAVLink_estimator_status_message(0, flags, *[0] * 8)
    return mav.MAVLink_ekf_status_report_message(flags, *[0] * 5)


def landed(state):
    return mav.MAVLink_extended_sys_state_message(0, getattr(mav, f"MAV_LANDED_STATE_{state}"))


def throttle(percent):
    return mav.MAVLink_vfr_hud_message(0, 0, 0, percent, 0, 0)


def radio(roll=1500, pitch=1500, throttle=1000, yaw=1500):
    return mav.MAVLink_rc_channels_message(0, 8, roll, pitch, throttle, yaw, *[0] * 14, 255)


def joystick(pitch=0, roll=0, throttle=0, yaw=0):
    return mav.MAVLink_manual_control_message(SYSTEM, pitch, roll, throttle, yaw, 0)


class Autopilot:
    def __init__(self, kind, terminal, link, clock):
        self.kind, self.mode, self.armed = kind, None, True
        self.status = mav.MAV_STATE_ACTIVE
        self._terminal, self._link, self._clock = terminal, link, clock
        self._parser = mav.MAVLink(None)
        self._heard = []

    def say(self, *messages, **source):
        self._terminal.deliver(self._link, b"".join(pack(m, **source) for m in messages))

    def beat(self):
        self.say(heartbeat(self.kind, self.mode, self.armed, self.status))

    def enter(self, mode, failsafe=False):
        self.mode = mode
        self.status = mav.MAV_STATE_CRITICAL if failsafe else mav.MAV_STATE_ACTIVE
        self.beat()

    def answer(self, command, result, target=191):
        self.say(mav.MAVLink_command_ack_message(command, result, 0, 0, SYSTEM, target))

    def run(
        self, seconds, *status, beating=True, saying=(), also=(), lost=(), warnings=(), **details
    ):
        """Let the monitor give the same verdict at 8 Hz. `also` are its further causes."""
        for _ in range(round(seconds * 8)):
            self._clock.now += 0.125
            if beating and self._clock.now % 1 == 0:
                self.beat()
            self.say(*saying)
            given = verdict(*status, t=self._clock.now, **details)._replace(warnings=warnings)
            causes = (given.cause, *also) if also else ()
            self._link.send(given._replace(causes=causes, lost=lost))
            self._listen()

    def take(self, kind, command=None):
        """Remove and return the messages of one kind that have been heard."""
        self._listen()
        taken = [
            m for m in self._heard if m.get_type() == kind and (not command or m.command == command)
        ]
        self._heard = [m for m in self._heard if not any(m is other for other in taken)]
        return taken

    def texts(self):
        return [m.text.removeprefix("edge-sa: ") for m in self.take("STATUSTEXT")]

    def mode_commands(self):
        return [(m.param2, m.param3, m.confirmation) for m in self.take("COMMAND_LONG", 176)]

    def modes_asked(self):
        """As a heartbeat would show them."""
        asked = [(int(main), int(sub)) for main, sub, _ in self.mode_commands()]
        return [main << 16 | sub << 24 if sub else main for main, sub in asked]

    def withheld(self):
        return [text for text in self.texts() if " withheld: " in text]

    def grant(self, fastest_hz=1000, refused=()):
        """Answer requests for streams until they stop, and return the rates that were granted."""
        granted = {}
        while requests := self.take("COMMAND_LONG", 511):
            name = mav.mavlink_map[int(requests[-1].param1)].msgname
            rate = round(1e6 / requests[-1].param2)
            if accept := rate <= fastest_hz and name not in refused:
                granted[name] = rate
            self.answer(511, 0 if accept else 2)
        return granted

    def _listen(self):
        self._heard += self._parser.parse_buffer(self._terminal.read()) or []
