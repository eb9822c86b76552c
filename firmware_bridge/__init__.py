"""Wire protocols to the vehicle controller, and the C library for the controller's side."""

import time
from collections.abc import Callable, Mapping, Sequence

from edge_sa.firmware_bridge.frames import FramesLink
from edge_sa.firmware_bridge.link import WireLink
from edge_sa.firmware_bridge.settings import LinkSettings

__all__ = ["LinkSettings", "open_link"]


def open_link(
    settings: LinkSettings,
    *,
    channels: Mapping[str, tuple[str, ...]] | None = None,
    modes: Sequence[str] = (),
    actions: Sequence[str] = (),
    airframe: str = "",
    origin: tuple[float, float, float] | None = None,
    find_origin: bool = False,
    on_odometry: Callable[[], None] | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> WireLink:
    """Open the port and start draining it.

    `channels` names the groups and columns to deliver; None delivers all that the controller
    offers. `modes` are those that the bundle was learned in, and `actions` name the values of
    advice. An autopilot that is not of the bundle's `airframe` delivers no channels.
    `origin` is the latitude, longitude and altitude of position zero; with `find_origin`, the
    autopilot's own becomes that once it is known. `on_odometry` is called from the drain thread
    whenever odometry has been queued.

    Readings carry the controller's sample times, mapped onto `clock`.
    """
    link: WireLink
    if settings.protocol == "frames":
        link = FramesLink(settings, channels, actions, on_odometry, clock)
    else:
        from edge_sa.firmware_bridge.mavlink.decoder import Decoder  # pymavlink is slow to import
        from edge_sa.firmware_bridge.mavlink.link import MavlinkLink

        decoder = Decoder(origin, settings.system_id, find_origin)
        link = MavlinkLink(settings, channels, modes, airframe, decoder, on_odometry, clock)
    link.start()
    return link
