"""Writes the sample capture: half a minute of a small, invented office. Usage: make_sample.py OUT.pcap"""

import random
import struct
import sys
from pathlib import Path

from harness.captures import pcap
from harness.wire import Packet, ethernet, icmp, ip, tcp, udp

START = 1_700_000_000
RESOLVER = "192.168.1.1"
CLIENTS = ["192.168.1.10", "192.168.1.11", "192.168.1.12", "192.168.1.23"]
V6_CLIENT = "2001:db8:1::10"
# Name, address, port, round trip in seconds, and most segments in a reply.
SERVERS = [
    ("www.example.com", "203.0.113.10", 443, 0.020, 12),
    ("video.example.net", "198.51.100.7", 443, 0.035, 120),
    ("api.example.org", "203.0.113.80", 80, 0.090, 3),
    ("cdn.example.com", "2001:db8:2::443", 443, 0.012, 30),
]

chance = random.Random(1)
trace: list[Packet] = []


def below(limit: int) -> int:
    """Only random() gives the same numbers in every version of Python."""
    return int(chance.random() * limit)


def send(time: float, src: str, dst: str, proto: int, body: bytes) -> None:
    frame = ethernet(ip(src, dst, proto, body, ident=len(trace) % 65536)).ljust(60, b"\0")
    trace.append(Packet((START * 10**6 + round(time * 1e6)) * 1000, frame))


def sized(size_bytes: int, data: bytes) -> bytes:
    return len(data).to_bytes(size_bytes, "big") + data


def look_up(time: float, client: str, name: str, address: str | None) -> float:
    """With no address, the name does not exist. Returns the time of the answer."""
    port, ident, kind = 40000 + below(20000), below(65536), 28 if ":" in (address or "") else 1
    question = b"".join(sized(1, label.encode()) for label in name.split(".")) + struct.pack(">xHH", kind, 1)
    answer = b""
    if address:
        packed = ip(address, address, 0, b"")[-16 if kind == 28 else -4 :]
        answer = struct.pack(">HHHI", 0xC00C, kind, 1, 300) + sized(2, packed)
    reply = struct.pack(">HHHH4x", ident, 0x8180 if address else 0x8183, 1, bool(address)) + question + answer
    send(time, client, RESOLVER, 17, udp(port, 53, struct.pack(">HHH6x", ident, 0x0100, 1) + question))
    time += 0.001 + chance.random() ** 3 * 0.05
    send(time, RESOLVER, client, 17, udp(53, port, reply))
    return time


def client_hello(name: str) -> bytes:
    extensions = b"\0\0" + sized(2, sized(2, b"\0" + sized(2, name.encode())))
    hello = b"\3\3" + bytes(33) + sized(2, b"\x13\x01") + b"\1\0" + sized(2, extensions)
    return b"\x16\3\1" + sized(2, b"\1" + sized(3, hello))


def fetch(time: float, client: str, name: str, server: str, port: int, rtt: float, segments: int) -> None:
    hosts, ports, seqs = (client, server), (40000 + below(20000), port), [below(1 << 30), below(1 << 30)]

    def segment(side: int, delay: float, flags: str, data: bytes = b"") -> None:
        nonlocal time
        time += delay
        ack = seqs[1 - side] if "A" in flags else 0
        body = tcp(ports[side], ports[1 - side], data, flags=flags, seq=seqs[side], ack=ack)
        send(time, hosts[side], hosts[1 - side], 6, body)
        if side and data and below(50) == 0:
            send(time + 0.2, server, client, 6, body)
        seqs[side] += len(data) + ("S" in flags or "F" in flags)

    request = f"GET /status HTTP/1.1\r\nHost: {name}\r\n\r\n".encode() if port == 80 else client_hello(name)
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {segments * 1400}\r\n\r\n".encode()
    segment(0, 0.0005, "S")
    segment(1, rtt * (1 + chance.random() / 5), "SA")
    segment(0, 0.0001, "A")
    segment(0, 0.0002, "PA", request)
    time += rtt
    if port == 80:
        segment(1, 0.004, "PA", head)
    for i in range(segments):
        segment(
            1, rtt if i % 10 == 9 else 0.0001, "A", bytes(1400) if port == 80 else b"\x17\3\3" + sized(2, bytes(1395))
        )
        if i % 2:
            segment(0, 0.00005, "A")
    segment(0, 0.3, "FA")
    segment(1, rtt, "FA")
    segment(0, 0.0001, "A")


def main() -> None:
    for i in range(40):
        name, server, port, rtt, most = SERVERS[below(len(SERVERS))]
        client = CLIENTS[below(1 + below(len(CLIENTS) + 2)) % len(CLIENTS)]
        time = look_up(i * 0.72 + (chance.random() / 2 if i else 0), client, name, server)
        fetch(time, V6_CLIENT if ":" in server else client, name, server, port, rtt, 1 + below(most))
    for time in (4.2, 11.6, 23.1):
        look_up(time, CLIENTS[2], "printer.example.com", None)
    for second in range(10, 15):
        send(second + 0.25, CLIENTS[1], RESOLVER, 1, icmp(8, payload=bytes(56)))
        send(second + 0.2504, RESOLVER, CLIENTS[1], 1, icmp(0, payload=bytes(56)))
    for port in range(1, 121):
        send(20 + port / 200, "192.168.1.66", RESOLVER, 6, tcp(55555, port, flags="S"))
        send(20.0002 + port / 200, RESOLVER, "192.168.1.66", 6, tcp(port, 55555, flags="RA", ack=1))
    Path(sys.argv[1]).write_bytes(pcap(sorted(trace, key=lambda packet: packet.ts)))


if __name__ == "__main__":
    main()
