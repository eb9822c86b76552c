import socket

import pytest


@pytest.fixture
def vehicle(monkeypatch, tmp_path):
    """DDS announces itself on every network, so these tests need `.ci/ros`, which has none."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("ROS 2 is tested only where loopback is the one network; run .ci/ros")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    from tests.ros.vehicle import Vehicle

    with Vehicle() as vehicle:
        yield vehicle
