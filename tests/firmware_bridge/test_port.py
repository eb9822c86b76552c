"""Ports that are missing, taken, blocked or unplugged."""

import errno
import select
import shutil
import socket
import subprocess

import pytest
import serial

from edge_sa.errors import InputError
from edge_sa.firmware_bridge import LinkSettings, messages, open_link, port
from edge_sa.firmware_bridge.controller import Controller
from edge_sa.firmware_bridge.framing import Deframer
from edge_sa.firmware_bridge.link import MAX_READINGS
from edge_sa.firmware_bridge.mavlink.packets import Scanner
from edge_sa.firmware_bridge.messages import Kind
from edge_sa.firmware_bridge.outbox import MAX_PACKETS, Outbox
from edge_sa.values import Odometry
from tests.firmware_bridge.autopilot import SYSTEM, heartbeat, local, pack
from tests.firmware_bridge.support import PATIENCE_S, vectors, verdict, wait_for

HELLO = vectors()["hello"]


def talks(controller, link):
    controller.send(Odometry(1, 2, 3))
    link.send(verdict())
    return controller.poll(0.01)


def test_no_port_is_refused():
    with pytest.raises(InputError, match="give --link PORT"):
        open_link(LinkSettings())


def test_a_missing_port_names_the_ones_that_exist(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(port, "STABLE_NAMES", tmp_path)
    with pytest.raises(InputError, match="ttyACM0: no such port; check the cable"):
        connect(tmp_path / "ttyACM0")
    (tmp_path / "usb-Cart").touch()
    with pytest.raises(InputError, match=r"no such port; try .*usb-Cart"):
        connect(tmp_path / "ttyACM0")


def test_no_permission_names_the_group(connect, terminal, monkeypatch):
    def refuse(*_, **__):  # file modes don't stop root, so the refusal has to be staged
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "Serial", refuse)
    with pytest.raises(InputError, match=r"no permission; .*usermod -aG dialout"):
        connect(terminal.port)


def test_another_holder_is_named(connect, terminal):
    connect(terminal.port)
    with pytest.raises(InputError, match=r"held by .*\(pid \d+\).*; stop that"):
        connect(terminal.port)


def test_a_login_console_is_found_although_it_takes_no_lock(connect, terminal, tmp_path):
    getty = shutil.copy(shutil.which("sh"), tmp_path / "agetty")
    command = [getty, "-c", f"exec 3<{terminal.port}; echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as console:
        console.stdout.readline()
        with pytest.raises(InputError, match=r"login console, agetty .*disable --now nvgetty"):
            connect(terminal.port)


def test_a_plain_file_is_no_port(connect, tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(InputError, match="notes: not usable as a serial port"):
        connect(tmp_path / "notes")


def test_a_usb_device_is_found_again_under_a_new_name(keep, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(port, "STABLE_NAMES", tmp_path)
    first, second = Controller(), keep(Controller())
    by_id = tmp_path / "usb-Cart"
    by_id.symlink_to(first.port)
    link = connect(first.port)
    wait_for(lambda: talks(first, link))
    by_id.unlink()
    first.close()
    link.send(verdict("no_data"))
    by_id.symlink_to(second.port)
    assert wait_for(lambda: talks(second, link))[-1].state == "normal"


def test_wait_allows_the_port_to_appear_later(keep, connect, tmp_path, caplog):
    controller = keep(Controller())
    link = connect(tmp_path / "cart", settings={"wait": True})
    link.send(verdict("no_data"))
    assert "no such port" in caplog.text
    (tmp_path / "cart").symlink_to(controller.port)
    assert wait_for(lambda: talks(controller, link))[0].sequence == 0


def test_runs_of_zeros_are_diagnosed(connect, terminal):
    link = connect(terminal.port)
    terminal.deliver(link, bytes(96))
    assert "DMA to PIO" in link.problems[0]


def test_a_blocked_port_stalls_nothing_and_keeps_the_alarm(connect, terminal):
    link = connect(terminal.port)
    terminal.deliver(link, HELLO)
    for tick in range(8000):
        link.send(verdict("alarm", "speed") if tick == 6000 else verdict())
    terminal.deliver(link, messages.encode_odometry(Odometry(1, 2, 3)))
    assert link.receive()[0].x == 2
    deframer, reports = Deframer(), []

    def drained():
        found = map(messages.decode, deframer.feed(terminal.read()))
        reports.extend(messages.decode_verdict(m, {}) for m in found if m.kind == Kind.VERDICT)
        return reports and reports[-1].sequence == 7999

    wait_for(drained)
    sequences = [report.sequence for report in reports]
    assert sequences == sorted(sequences) and len(sequences) < 6000
    assert [report.sequence for report in reports if report.state == "alarm"] == [6000]
    assert deframer.rejected == 0


def test_an_alarm_overtakes_what_a_slow_driver_has_not_taken():
    class SlowPort:
        written, held = b"", 1000

        def backlog(self):
            return self.held

        def write(self, data):
            self.written += data
            return len(data)

    outbox, slow = Outbox(), SlowPort()
    for packet in [b"o"] * 100 + [b"A"] + [b"n"] * 100:
        outbox.put(packet, urgent=packet == b"A")
        outbox.flush(slow)
    slow.held = 0
    outbox.flush(slow)
    assert slow.written == b"A" + b"n" * MAX_PACKETS


def test_a_stalled_loop_finds_the_newest_readings(connect, terminal):
    link = connect(terminal.port)
    samples = (messages.encode_odometry(Odometry(i / 100, i, 0)) for i in range(5000))
    terminal.deliver(link, HELLO + b"".join(samples))
    assert [reading.x for reading in link.receive()] == list(range(5000 - MAX_READINGS, 5000))


@pytest.fixture
def peer(keep):
    peer = keep(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    peer.bind(("127.0.0.1", 0))
    peer.settimeout(PATIENCE_S)
    return peer


def test_udpout_calls_first_without_a_heartbeat(connect, peer):
    link = connect(f"udpout:127.0.0.1:{peer.getsockname()[1]}", "mavlink")
    link.send(verdict("no_data"))
    data, address = peer.recvfrom(999)
    assert [message.get_type() for message in Scanner().feed(data)] == ["PING"]
    peer.sendto(pack(heartbeat()) + pack(local(1000, north=5)), address)
    assert wait_for(lambda: [r for r in link.receive() if isinstance(r, Odometry)])[0].y == 5


def test_udpin_answers_whoever_calls(connect, peer):
    link = connect("udpin:127.0.0.1:0", "mavlink")
    link.send(verdict("no_data"))
    assert not select.select([peer], [], [], 0)[0]
    peer.sendto(pack(heartbeat()), link._port._socket.getsockname())
    assert Scanner().feed(peer.recv(999))[0].get_srcSystem() == SYSTEM


def test_a_udp_port_that_is_taken_or_vague_is_refused(connect, peer):
    with pytest.raises(InputError, match="another program holds the port"):
        connect(f"udpin:127.0.0.1:{peer.getsockname()[1]}", "mavlink")
    for name in ("udp:127.0.0.1:14550", "udpin::14550", "udpout:127.0.0.1"):
        with pytest.raises(InputError, match="write udpin:ADDRESS:PORT"):
            connect(name, "mavlink")


def test_a_name_that_passes_to_another_adapter_is_followed(keep, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(port, "STABLE_NAMES", tmp_path / "by-id")
    port.STABLE_NAMES.mkdir()
    first, second, alias = Controller(), keep(Controller()), tmp_path / "link"
    for name in (alias, port.STABLE_NAMES / "usb-First"):
        name.symlink_to(first.port)
    link = connect(alias)
    wait_for(lambda: talks(first, link))
    alias.unlink()
    first.close()
    alias.symlink_to(second.port)
    assert wait_for(lambda: talks(second, link))[-1].state == "normal"
