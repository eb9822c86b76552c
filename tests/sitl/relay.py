"""relay.py KIND FD FD COMMAND...: run a simulator, and relay its two MAVLink ports to sockets.

The simulators listen on every interface, so this runs only in a network namespace of its own.
The first socket is the ground station's and the second the companion's.
"""

import select
import socket
import subprocess
import sys
import time
from contextlib import suppress

ARDUPILOT_PORTS = 5760, 5762  # the second opens once the first has a client
PX4_PORTS = 14550, 14540
BOOT_S = 60


def dial(port):
    for _ in range(BOOT_S * 10):
        with suppress(ConnectionRefusedError):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        time.sleep(0.1)
    sys.exit(f"the simulator never opened port {port}")


def answer(port):
    connection = socket.socket(type=socket.SOCK_DGRAM)
    connection.bind(("127.0.0.1", port))
    connection.settimeout(BOOT_S)
    connection.connect(connection.recvfrom(65536)[1])
    return connection


def main(kind, station, companion, *command):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.Popen(command)  # it ends with this process, the first of its PID namespace
    inner = [*map(answer, PX4_PORTS)] if kind == "px4" else [*map(dial, ARDUPILOT_PORTS)]
    outer = [socket.socket(fileno=int(fd)) for fd in (station, companion)]
    other_end = dict(zip(inner + outer, outer + inner, strict=True))
    while True:
        for end in select.select(other_end, [], [])[0]:
            if not (data := end.recv(65536 if end in inner else 1024)):
                return
            other_end[end].sendall(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
