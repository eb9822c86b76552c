"""Verdicts as standard messages."""

from collections.abc import Callable
from math import inf, isfinite, pi
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import Bool, Float32, String

from edge_sa.firmware_bridge.messages import camera_position
from edge_sa.firmware_bridge.ros.lock import Lock
from edge_sa.values import Verdict

LEVELS = {
    **dict.fromkeys(("normal", "standby"), DiagnosticStatus.OK),
    "warning": DiagnosticStatus.WARN,
    "alarm": DiagnosticStatus.ERROR,
    **dict.fromkeys(("starting", "no_data"), DiagnosticStatus.STALE),
}
DIAGNOSTICS_S = 1.0  # between two that say the same
DEPTH = 10
UNKNOWN_M2 = 1e6  # the variance of a height that the camera does not give


class Reports:
    """Only /diagnostics is advertised before the first verdict, as a mere check has none."""

    def __init__(self, node: Any, stamp: Callable[[float], Time]) -> None:
        self.lock = Lock()
        self._node, self._stamp = node, stamp
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", DEPTH)
        self._publishers: dict[str, Any] = {}
        self._said: tuple[object, ...] = ()
        self._said_t = -inf

    def send(self, verdict: Verdict, sentence: str, frame: str) -> None:
        """`frame` is that of the camera's pose."""
        self._publish("~/lock", Bool(data=self.lock.update(verdict)))
        self._publish("~/state", String(data=verdict.state))
        self._publish("~/score", Float32(data=float(verdict.score)))
        said = verdict.state, verdict.causes, verdict.lost, self.lock.locked
        if said != self._said or verdict.t - self._said_t >= DIAGNOSTICS_S:
            self._said, self._said_t = said, verdict.t
            values = {"state": verdict.state, "score": f"{verdict.score:.2f}"}
            for key in ("causes", "warnings", "lost", "health", "parts"):
                values[key] = ", ".join(getattr(verdict, key))
            values["locked"] = str(self.lock.locked).lower()
            self.diagnose(verdict.t, "verdict", LEVELS[verdict.state], sentence, values)
        if position := camera_position(verdict):
            self._publish("~/camera_pose", self._pose(verdict.t, frame, *position))

    def diagnose(self, t: float, name: str, level: Any, text: str, values: dict[str, str]) -> None:
        """Publish one status."""
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_name()}: {name}",
            message=text,
            hardware_id=self._node.get_fully_qualified_name(),
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._stamp(t)
        self._diagnostics.publish(message)

    def _pose(self, t: float, frame: str, x: float, y: float, z: float, sigma: float) -> Any:
        message = PoseWithCovarianceStamped()
        message.header.stamp, message.header.frame_id = self._stamp(t), frame
        position, has_height = message.pose.pose.position, isfinite(z)
        position.x, position.y, position.z = x, y, z if has_height else 0.0
        variances = [sigma**2, sigma**2, sigma**2 if has_height else UNKNOWN_M2]
        message.pose.covariance[::7] = [*variances, *[pi**2] * 3]  # it measures no attitude
        return message

    def _publish(self, topic: str, message: Any) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = self._node.create_publisher(type(message), topic, DEPTH)
        self._publishers[topic].publish(message)
