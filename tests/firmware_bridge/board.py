"""The example sketch, built for an Arduino Uno and run in simavr."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.firmware_bridge.support import HERE, LIBRARY

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
SIMAVR = Path("/usr/include/simavr")
CORE = ARDUINO / "cores" / "arduino"
CORE_C = ("wiring.c", "wiring_digital.c", "WInterrupts.c", "hooks.c")
CORE_CPP = ("main.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp")
TARGET = ("-Os", "-mmcu=atmega328p")

SELF_DRIVE, STOP, RELEASE, BRAKE, LAMP = 5, 6, 7, 9, 13
PULSES_PER_M = 100


def build(folder, library=LIBRARY):
    """Return the sketch's ELF file and the simulator's library."""
    if not (shutil.which("avr-g++") and ARDUINO.is_dir() and SIMAVR.is_dir()):
        pytest.skip("needs the Debian packages in .ci/packages")

    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    flags = [*TARGET, "-DF_CPU=16000000L", "-ffunction-sections", "-fdata-sections", "-c"]
    flags += [f"-I{path}" for path in (CORE, ARDUINO / "variants" / "standard", library)]
    cpp = ["avr-g++", *flags, "-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"]
    run("avr-gcc", *flags, "-std=gnu11", library / "edge_sa_link.c", *(CORE / c for c in CORE_C))
    run(*cpp, *(CORE / name for name in CORE_CPP))
    run(*cpp, "-Wall", "-Werror", "-x", "c++", library / "examples/golf_cart/golf_cart.ino")
    run("avr-gcc", *TARGET, "-Wl,--gc-sections", *folder.glob("*.o"), "-lm", "-o", "cart.elf")
    run("cc", "-O2", "-shared", "-fPIC", f"-I{SIMAVR}", HERE / "board.c", "-lsimavr", "-o", "b.so")
    return folder / "cart.elf", ctypes.CDLL(str(folder / "b.so"))


class Board:
    def __init__(self, firmware):
        elf, self._sim = firmware
        self._sim.board_open.restype = ctypes.c_void_p
        self._board = ctypes.c_void_p(self._sim.board_open(bytes(elf)))
        self._out = ctypes.create_string_buffer(65536)
        self.t = 0.0

    def run(self, until, received=b""):
        """Run until that many seconds after power-up, and return the bytes that were sent."""
        self.t = until
        count = self._sim.board_run(
            self._board, ctypes.c_double(until), received, len(received), self._out
        )
        assert count >= 0, "the firmware crashed"
        return self._out[:count]

    def switch(self, pin, closed):
        self._sim.board_input(self._board, pin, not closed)

    def wheels(self, left_m_s, right_m_s):
        rates = (ctypes.c_double(speed * PULSES_PER_M) for speed in (left_m_s, right_m_s))
        self._sim.board_wheels(self._board, *rates)

    def high(self, pin):
        return bool(self._sim.board_output(self._board, pin))
