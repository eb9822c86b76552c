"""A real autopilot in simulation, with the monitor on one port and a pilot on the other."""

import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from edge_sa.firmware_bridge import LinkSettings, open_link
from edge_sa.firmware_bridge.mavlink.packets import Scanner, mav
from edge_sa.firmware_bridge.mavlink.vehicles import Vehicle
from edge_sa.monitor import Monitor
from edge_sa.runtime.config import Config
from edge_sa.runtime.links import open_configured_link
from tests.firmware_bridge.support import Clock, Terminal, verdict

HOME = (47.0, 8.0, 400.0)
SPEEDUP = {"copter": 10, "rover": 10, "plane": 10, "px4": 5}
SILENCE_S = 60  # of real time, after which the simulator counts as dead
STATION_S = 0.2  # between the ground station's heartbeats and sticks
UNMONITORED_TICK_S = 0.1
FRAMES = {  # ArduPilot's other models, with the parameters that each needs
    "hexa": {"FRAME_CLASS": 2},
    "octa": {"FRAME_CLASS": 3},
    "rover-skid": {"SERVO1_FUNCTION": 73, "SERVO3_FUNCTION": 74, "ATC_STR_RAT_FF": 0.2},
}
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]


def program(kind):
    """The simulator's path, whether or not it is there."""
    name = "px4/bin/px4" if kind == "px4" else f"ardu{kind}"
    return Path(os.environ["EDGE_SA_SITL"]).resolve() / name


def _command(kind, folder, frame, parameters):
    path = program(kind)
    if kind == "px4":
        settings = {"SIM_MODEL": "sihsim_quadx", "SIM_SPEED_FACTOR": SPEEDUP[kind]}
        settings |= dict(zip(("HOME_LAT", "HOME_LON", "HOME_ALT"), HOME, strict=True))
        environment = [f"PX4_{name}={value}" for name, value in settings.items()]
        return ["env", *environment, path, "-d", "-w", folder, path.parents[1] / "etc"]
    model = frame or ("+" if kind == "copter" else kind)
    home = ",".join(map(str, (*HOME, 0)))
    options = {"model": model, "speedup": SPEEDUP[kind], "home": home}
    own = FRAMES.get(frame, {}) | parameters
    (folder / "own.parm").write_text("".join(f"{name} {value}\n" for name, value in own.items()))
    options["defaults"] = f"{path.with_name(f'{kind}.parm')},{folder / 'own.parm'}"
    return [path, "-w", *(f"--{name}={value}" for name, value in options.items())]


class Simulator:
    """Runs on the autopilot's clock, and only while `until` or `wait` is called.

    Without a bundle the link only asks for its streams. All that the autopilot sends to it is
    logged in `folder/flight.tlog`.
    """

    def __init__(self, kind, folder, bundle=None, actions=None, frame="", parameters=None):
        self.kind, self.clock = kind, Clock(0.0)
        self.vehicle, self.latest = None, {}  # as the ground station sees them
        self.sticks = None  # a message that the ground station repeats
        self.forced = ()  # a state and a cause for the link, whatever the monitor finds
        self.verdicts, self.texts = [], []
        self.commands = []  # the time and the mode's numbers, of each that the monitor asked for
        self.on_message = lambda message: None
        self._scanners = {name: Scanner() for name in ("station", "companion", "monitor")}
        self._codec = mav.MAVLink(None, 255, 190)
        self._tick_at = self._station_at = 0.0
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            self._log = stack.enter_context((folder / "flight.tlog").open("wb"))
            self._terminal = stack.enter_context(closing(Terminal()))
            settings = LinkSettings(self._terminal.port, actions=actions or {})
            self._monitor = bundle and Monitor(bundle)
            self._tick_s = bundle.manifest.tick_s if bundle else UNMONITORED_TICK_S
            if bundle:
                self._link = open_configured_link(
                    Config(link=settings), bundle.manifest, clock=self.clock
                )
            else:
                self._link = open_link(settings, clock=self.clock)
            stack.callback(self._link.close)
            self._start(folder, stack, frame, parameters or {})
            self.close = stack.pop_all().close

    def _start(self, folder, stack, *setup):
        (self._station, self._companion), far = zip(
            socket.socketpair(), socket.socketpair(), strict=True
        )
        fds = [end.fileno() for end in far]
        relay = [sys.executable, Path(__file__).with_name("relay.py"), self.kind, *fds]
        with (folder / "console.txt").open("wb") as console, far[0], far[1]:
            process = subprocess.Popen(
                [*map(str, (*ISOLATED, *relay, *_command(self.kind, folder, *setup)))],
                cwd=folder,
                pass_fds=fds,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )
        for undo in (self._station.close, self._companion.close, process.wait, process.kill):
            stack.callback(undo)

    @property
    def now(self):
        return self.clock.now

    def send(self, message):
        """Send as the ground station."""
        self._station.sendall(message.pack(self._codec))

    def until(self, condition, seconds=60):
        deadline = self.now + seconds
        while not (result := condition()):
            assert self.now < deadline, f"not within {seconds} s, in {self.vehicle}: {self.texts}"
            self._exchange()
        return result

    def wait(self, seconds):
        end = self.now + seconds
        self.until(lambda: self.now >= end, seconds + 1)

    def _exchange(self):
        ends = select.select([self._station, self._companion], [], [], SILENCE_S)[0]
        assert ends, "the simulator is silent; see its console.txt"
        for end in ends:
            data = end.recv(1 << 20)
            assert data, "the simulator has ended; see its console.txt"
            (self._hear_as_station if end is self._station else self._hear_as_companion)(data)
        if self.now >= self._station_at:
            self._station_at = self.now + STATION_S
            self.send(mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, 8, 0, 0, 0, 3))
            if self.sticks:
                self.send(self.sticks)

    def _hear_as_station(self, data):
        for message in self._scanners["station"].feed(data):
            kind, ours = message.get_type(), message.get_srcComponent() == 191
            if not ours:
                self.latest[kind] = message
                self.on_message(message)
            if kind == "HEARTBEAT" and not ours:
                self.vehicle = Vehicle.from_heartbeat(message, self.now)
            elif kind == "STATUSTEXT" and ours:
                self.texts.append(message.text.removeprefix("edge-sa: "))

    def _hear_as_companion(self, data):
        batch = b""
        for message in self._scanners["companion"].feed(data):
            packet = bytes(message.get_msgbuf())
            self._log.write(round(self.now * 1e6).to_bytes(8, "big") + packet)
            batch += packet
            if message.get_type() == "ATTITUDE":
                self.clock.now = message.time_boot_ms / 1000
            if self.now >= self._tick_at:
                self._tick_at = max(self._tick_at + self._tick_s, self.now + self._tick_s / 2)
                self._terminal.deliver(self._link, batch)
                batch = b""
                self._tick()
        self._terminal.deliver(self._link, batch)
        self._speak()

    def _tick(self):
        readings = self._link.receive()
        found = self._monitor.step(self.now, readings) if self._monitor else verdict("standby")
        self.verdicts.append(found)
        self._link.send(verdict(*self.forced, t=self.now) if self.forced else found)
        self._speak()

    def _speak(self):
        data = self._terminal.read()
        self._companion.sendall(data)
        for message in self._scanners["monitor"].feed(data):
            if message.get_type() == "COMMAND_LONG" and message.command == mav.MAV_CMD_DO_SET_MODE:
                self.commands.append((self.now, message.param2, message.param3))
