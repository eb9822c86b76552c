"""What a timing was measured on, and what this process has used."""

import os
import platform
import re
import shutil
import subprocess
import time
from pathlib import Path

from edge_sa.cython_ext import INSTRUCTIONS


def describe() -> dict[str, str]:
    """The hardware, the kernels' instructions and the power mode."""
    processor = re.search(r"model name\s*: (.*)", _read("/proc/cpuinfo"))
    board = _read("/proc/device-tree/model").strip("\0")
    power = _read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").strip()
    if shutil.which("nvpmodel"):
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, check=False)
        power = " ".join(answer.stdout.split())
    return {
        "hardware": board or (processor[1] if processor else platform.machine()),
        "kernels": INSTRUCTIONS,
        "power_mode": power or "unknown",
    }


def memory_mb() -> dict[str, float]:
    """Resident memory, now and at its peak."""
    sizes = dict(re.findall(r"(VmRSS|VmHWM):\s*(\d+)", Path("/proc/self/status").read_text()))
    return {"resident": int(sizes["VmRSS"]) * 1024 / 1e6, "peak": int(sizes["VmHWM"]) * 1024 / 1e6}


def age_s() -> float:
    """Time since this process started, to a hundredth of a second."""
    started = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    return time.clock_gettime(time.CLOCK_BOOTTIME) - int(started) / os.sysconf("SC_CLK_TCK")


def _read(path: str) -> str:
    return Path(path).read_text() if Path(path).exists() else ""
