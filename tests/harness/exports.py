"""Builds the messages of NetFlow, IPFIX and sFlow. Run it, as a module, to make docs/examples/flows.pcap anew."""

import struct
from collections.abc import Sequence
from ipaddress import ip_address

from harness.captures import pcap
from harness.command import ROOT
from harness.wire import SECOND, Packet, ethernet, ip, tcp, udp

NOW = 1_700_000_000
ROUTER = "192.0.2.1"
VARIABLE = 65535
# An element and its size, and then any enterprise.
Fields = Sequence[tuple[int, ...]]
BASIC: Fields = [(8, 4), (12, 4), (4, 1), (7, 2), (11, 2), (2, 4), (1, 4)]


def words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


def flow_set(number: int, data: bytes) -> bytes:
    return struct.pack(">HH", number, 4 + len(data)) + data


def specifiers(fields: Fields) -> bytes:
    return b"".join(
        struct.pack(">HH", number | 0x8000 * len(owner), size) + words(*owner) for number, size, *owner in fields
    )


def template(version: int, number: int, fields: Fields, scopes: int = 0) -> bytes:
    """With `scopes`, the first so many fields are the scope of an options template."""
    if version == 9:
        head = (number, 4 * scopes, 4 * (len(fields) - scopes)) if scopes else (number, len(fields))
    else:
        head = (number, len(fields), scopes) if scopes else (number, len(fields))
    return flow_set(2 * (version - 9) + bool(scopes), struct.pack(f">{len(head)}H", *head) + specifiers(fields))


def value_of(value: int | str | bytes, size: int) -> bytes:
    if isinstance(value, int):
        return value.to_bytes(size)
    if isinstance(value, str):
        return ip_address(value).packed
    if size != VARIABLE:
        return value.ljust(size, b"\0")
    return (bytes([len(value)]) if len(value) < 255 else b"\xff" + len(value).to_bytes(2)) + value


def data(number: int, fields: Fields, *records: Sequence[int | str | bytes]) -> bytes:
    cells = (value_of(value, field[1]) for record in records for value, field in zip(record, fields, strict=True))
    return flow_set(number, b"".join(cells))


def message(version: int, *sets: bytes, sequence: int = 0, domain: int = 0, uptime: int = 0, now: int = NOW) -> bytes:
    body = b"".join(sets)
    if version == 9:
        return struct.pack(">HH", 9, len(sets)) + words(uptime, now, sequence, domain) + body
    return struct.pack(">HH", 10, 16 + len(body)) + words(now, sequence, domain) + body


def netflow5(*flows: tuple[str, str, int, int], sequence: int = 0, rate: int = 0, now: int = NOW) -> bytes:
    """Each flow is its addresses, packets and bytes. It lasts from 9 s to 1 s ago, across the wrap of the uptime."""
    head = struct.pack(">HH4IBBH", 5, len(flows), 3000, now, 0, sequence, 1, 2, 0x4000 * bool(rate) | rate)
    return head + b"".join(
        ip_address(src).packed
        + ip_address(dst).packed
        + struct.pack(">IHH4I", 9, 3, 4, packets, size, 2**32 - 6000, 2000)
        + struct.pack(">HHxBBBHHBB2x", 40000, 443, 0x1B, 6, 8, 64500, 64501, 24, 16)
        for src, dst, packets, size in flows
    )


def opaque(kind: int, body: bytes) -> bytes:
    return words(kind, len(body)) + body + bytes(-len(body) % 4)


def sampled_header(frame: bytes, protocol: int = 1) -> bytes:
    kept = frame[:128]
    return opaque(1, words(protocol, len(frame) + 4, 4, len(kept)) + kept + bytes(-len(kept) % 4))


def flow_sample(*records: bytes, rate: int = 512, expanded: bool = False) -> bytes:
    head = words(1, 0, 7, rate, 0, 0, 0, 7, 2, 3) if expanded else words(1, 7, rate, 0, 0, 7, 8)
    return opaque(3 if expanded else 1, head + words(len(records)) + b"".join(records))


def sflow(*samples: bytes, agent: str = "192.0.2.3", sequence: int = 0) -> bytes:
    address = ip_address(agent).packed
    return words(5, 1 + len(address) // 16) + address + words(0, sequence, 0, len(samples)) + b"".join(samples)


def sent(payload: bytes, at: float = 0, exporter: str = ROUTER, sport: int = 50000, dport: int = 2055) -> Packet:
    """`at` is in seconds from NOW."""
    frame = ethernet(ip(exporter, "192.0.2.200", 17, udp(sport, dport, payload)))
    return Packet(NOW * SECOND + round(at * SECOND), frame)


def example() -> list[Packet]:
    fields = [*BASIC, (150, 4), (151, 4), (96, VARIABLE), (2, 4, 29305), (1, 4, 29305), (12235, VARIABLE, 9)]
    web = ("10.0.0.3", "198.51.100.7", 6, 40001, 80, 12, 900, NOW - 5, NOW, b"http", 40, 52000, b"example.org")
    name = ("10.0.0.3", "10.0.0.53", 17, 40002, 53, 1, 60, NOW - 6, NOW - 6, b"dns", 1, 140, b"")
    frame = ethernet(ip("10.0.0.2", "198.51.100.9", 6, tcp(40003, 22, bytes(946))))
    return [
        sent(netflow5(("10.0.0.1", "198.51.100.7", 10, 9000), ("10.0.0.2", "198.51.100.8", 2, 500), rate=100)),
        sent(message(10, template(10, 256, fields), data(256, fields, web, name)), 1, "192.0.2.2", dport=4739),
        sent(sflow(flow_sample(sampled_header(frame))), 2, "192.0.2.3", dport=6343),
    ]


if __name__ == "__main__":
    (ROOT / "docs" / "examples" / "flows.pcap").write_bytes(pcap(example()))
