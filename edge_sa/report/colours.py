"""The colours of states, of causes and of everything else on a page."""

from collections.abc import Iterable
from colorsys import hls_to_rgb
from math import dist
from zlib import crc32

INK, FAINT, USUAL, CLUSTER = "#1c2733", "#8894a2", "#0797b5", "#7f97bd"
COLOURS = {  # in the order that they are drawn, so that an alarm is never hidden
    "standby": "#b4bcc6",
    "starting": "#7ea6d8",
    "no_data": "#8d6bb8",
    "normal": "#2b9771",
    "warning": "#eda321",
    "alarm": "#d6332f",
}
SERIES = ("#2f62ad", "#c2702a", "#8d6bb8", "#3aa0b8", "#b8467e", "#6f7b2b")
# White text can be read on each. The autopilot's groups seldom share a page with the camera.
CAUSE_COLOURS = {
    "position_jump": "#7b2fbe",
    "camera_fault": "#30343b",
    "camera_disagrees": "#00838f",
    "wrong_way": "#8e1230",
    "speed": "#1f63d6",
    "weaving": "#d6409f",
    "turning": "#7d7a00",
    "off_route": "#dd5a00",
    "neighbour": "#14532d",
    "scene": "#85502a",
    "channel": "#4f7d5c",
    "sequence": "#1b2a78",
    "sensor_lost": "#8d6bb8",
    "channel:outputs": "#d01c1c",
    "channel:attitude_loop": "#5b1a5e",
    "channel:imu": "#3f8f1c",
    "channel:gps": "#0b4f6c",
    "channel:barometer": "#647488",
    "channel:compass": "#b5616f",
    "channel:battery": "#b57d00",
    "channel:wind": "#1f93c9",
}
GOLDEN = 0.618034  # of the circle of hues, which keeps successive ones far apart
NEAREST = 50.0  # distance in 8-bit RGB within which two colours look alike
MOST_TRIES = 50


def cause_colours(causes: Iterable[str]) -> dict[str, str]:
    """A colour of its own for each cause, which is the same on every page.

    A user's group of channels has its colour from its name, and gives way only if another cause
    on the page looks alike.
    """
    names = sorted(set(causes))
    colours = {name: CAUSE_COLOURS[name] for name in names if name in CAUSE_COLOURS}
    for name in (name for name in names if name not in CAUSE_COLOURS):
        taken = [*CAUSE_COLOURS.values(), *COLOURS.values(), *colours.values()]
        first = crc32(name.encode(errors="replace")) / 2**32
        tries = [_of_hue(first + GOLDEN * i, i) for i in range(MOST_TRIES)]
        room = {own: min(_distance(own, other) for other in taken) for own in tries}
        colours[name] = max(tries, key=lambda own: min(room[own], NEAREST))
    return colours


def _of_hue(hue: float, shade: int) -> str:
    channels = hls_to_rgb(hue % 1, (0.4, 0.3, 0.22)[shade % 3], 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _distance(first: str, second: str) -> float:
    return dist(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]))
