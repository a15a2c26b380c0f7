"""Real TCP transfers between two network namespaces, each with one cause of slowness built in.

    python -m harness.transfers SCENARIO FOLDER

The kernel is both ends. Each has a TUN device, and this program is the link between them: it delays, paces and drops
the packets, and writes what each end saw to client.pcap and server.pcap. It needs root, and leaves its own namespace.
"""

import ctypes
import fcntl
import heapq
import os
import random
import select
import socket
import struct
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness.captures import pcap
from harness.wire import Packet

CLIENT, SERVER, PORT = "10.9.0.1", "10.9.0.2", 8080
RAW_IP = 101


@dataclass
class Scenario:
    """The client asks `requests` times. The server thinks, and then sends `writes` times `size` bytes."""

    size: int
    writes: int = 1
    requests: int = 1
    delay: float = 0.02  # each way
    bits_per_second: float = 1e9
    burst: float = 0  # the link delivers what it has once in so many seconds
    loss: float = 0  # of the server's full packets
    receive_buffer: int = 0
    read_pause: float = 0
    write_pause: float = 0
    thinking: float = 0


SCENARIOS = {
    "small-window": Scenario(600_000, receive_buffer=16384),
    "slow-reader": Scenario(1_000_000, delay=0.002, receive_buffer=65536, read_pause=0.03),
    "loss": Scenario(600_000, loss=0.04),
    "narrow-link": Scenario(1_000_000, bits_per_second=4e6),
    "shaper": Scenario(600_000, delay=0.0002, bits_per_second=3e6, burst=0.03),
    # Left to itself, the kernel widens the window only if the reader gets a core in time.
    "long-link": Scenario(300_000, delay=0.15, receive_buffer=200_000),
    "idle-sender": Scenario(5000, writes=12, write_pause=0.15),
    "trickling-sender": Scenario(700, writes=150, write_pause=0.01),
    "slow-server": Scenario(20_000, requests=4, thinking=0.4),
}


def open_host(address: str) -> tuple[int, socket.socket]:
    """Moves to a new namespace, and returns its device and a socket in it."""
    new_network, set_interface, tun_without_header = 0x40000000, 0x400454CA, 0x1001
    if ctypes.CDLL(None, use_errno=True).unshare(new_network) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, set_interface, struct.pack("16sH22x", b"link0", tun_without_header))
    subprocess.run(["ip", "address", "add", f"{address}/24", "dev", "link0"], check=True)
    subprocess.run(["ip", "link", "set", "link0", "txqueuelen", "5000", "up"], check=True)
    end = socket.socket()
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return device, end


def serve(listener: socket.socket, scenario: Scenario) -> None:
    with listener.accept()[0] as connection:
        while connection.recv(1000):
            time.sleep(scenario.thinking)
            for _ in range(scenario.writes):
                connection.sendall(bytes(scenario.size))
                time.sleep(scenario.write_pause)


def fetch(connection: socket.socket, scenario: Scenario) -> None:
    with connection:
        connection.connect((SERVER, PORT))
        for _ in range(scenario.requests):
            connection.sendall(b"give me more")
            left = scenario.size * scenario.writes
            while left:
                left -= len(connection.recv(16384))
                time.sleep(scenario.read_pause)
    time.sleep(4 * scenario.delay)


def relay(devices: list[int], scenario: Scenario, client: threading.Thread) -> list[list[Packet]]:
    """Returns the packets that each end saw. The link queues for up to 0.3 s."""
    seen: list[list[Packet]] = [[], []]
    under_way: list[tuple[float, float, int, bytes]] = []
    free_at = [0.0, 0.0]
    chance = random.Random(1)
    while client.is_alive():
        wait = max(0, under_way[0][0] - time.time()) if under_way else 0.05
        for device in select.select(devices, [], [], wait)[0]:
            side, data, now = devices.index(device), os.read(device, 2000), time.time()
            if data[0] >> 4 != 4:
                continue
            seen[side].append(Packet(time.time_ns(), data, link=RAW_IP))
            if (len(data) > 1000 and chance.random() < scenario.loss) or free_at[side] > now + 0.3:
                continue
            free_at[side] = max(free_at[side], now) + max(len(data) * 8 / scenario.bits_per_second, 1e-6)
            leaves = (
                (free_at[side] // scenario.burst + 1) * scenario.burst if scenario.burst and side else free_at[side]
            )
            heapq.heappush(under_way, (leaves + scenario.delay, free_at[side], 1 - side, data))
        if under_way and under_way[0][0] <= time.time():
            _, _, side, data = heapq.heappop(under_way)
            seen[side].append(Packet(time.time_ns(), data, link=RAW_IP))
            os.write(devices[side], data)
    return seen


def main(name: str, folder: str) -> None:
    scenario = SCENARIOS[name]
    client_device, connection = open_host(CLIENT)
    server_device, listener = open_host(SERVER)
    if scenario.receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, scenario.receive_buffer)
    listener.bind((SERVER, PORT))
    listener.listen()
    sys.setswitchinterval(0.0002)
    threading.Thread(target=serve, args=(listener, scenario), daemon=True).start()
    client = threading.Thread(target=fetch, args=(connection, scenario), daemon=True)
    client.start()
    for end, seen in zip(["client", "server"], relay([client_device, server_device], scenario, client), strict=True):
        (Path(folder) / f"{end}.pcap").write_bytes(pcap(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
