"""Capture files as bytes, written from the formats' specifications."""

import struct
from collections.abc import Sequence

from harness.wire import SECOND, Packet


def pcap(packets: Sequence[Packet], *, nano: bool | None = None, order: str = "<", snap: int = 262144) -> bytes:
    """In nanoseconds if a time needs them, unless `nano` says."""
    if nano is None:
        nano = any(packet.ts % 1000 for packet in packets)
    link = packets[0].link if packets else 1
    parts = [struct.pack(order + "IHH8xII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, snap, link)]
    for packet in packets:
        second, fraction = divmod(packet.ts, SECOND)
        fraction //= 1 if nano else 1000
        parts += [struct.pack(order + "IIII", second, fraction, len(packet.data), packet.length), packet.data]
    return b"".join(parts)


def read_pcap(data: bytes) -> list[Packet]:
    """Of a little-endian file."""
    magic, link = struct.unpack_from("<I16xH", data)
    packets, at = [], 24
    while at < len(data):
        second, fraction, size, length = struct.unpack_from("<IIII", data, at)
        ts = second * SECOND + fraction * (1 if magic == 0xA1B23C4D else 1000)
        packets.append(Packet(ts, data[at + 16 : at + 16 + size], length, link))
        at += 16 + size
    return packets


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def block(kind: int, body: bytes, options: dict[int, bytes] | None = None, order: str = "<") -> bytes:
    body = padded(body)
    for code, value in (options | {0: b""} if options else {}).items():
        body += struct.pack(order + "HH", code, len(value)) + padded(value)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section_block(order: str = "<") -> bytes:
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order=order)


def interface_block(link: int = 1, options: dict[int, bytes] | None = None, order: str = "<", snap: int = 0) -> bytes:
    return block(1, struct.pack(order + "H2xI", link, snap), options, order)


def packet_block(packet: Packet, ticks: int, options: dict[int, bytes] | None = None, order: str = "<") -> bytes:
    header = struct.pack(order + "5I", packet.interface, *divmod(ticks, 1 << 32), len(packet.data), packet.length)
    return block(6, header + packet.data, options, order)


def pcapng(packets: Sequence[Packet], *, order: str = "<") -> bytes:
    """In nanoseconds. Interface N is named `ifN`, and has its packets' link type."""
    links = {packet.interface: packet.link for packet in packets}
    parts = [section_block(order)]
    for i in range(max(links, default=0) + 1):
        parts.append(interface_block(links.get(i, 1), {2: b"if%d" % i, 9: b"\x09"}, order))
    for packet in packets:
        parts.append(packet_block(packet, packet.ts, {1: packet.comment.encode()} if packet.comment else None, order))
    return b"".join(parts)


def erf_record(ts: int, kind: int, body: bytes, length: int, lost: int = 0) -> bytes:
    body += bytes(-len(body) % 8)
    time = struct.pack("<Q", ((ts << 32) + SECOND // 2) // SECOND)
    return time + struct.pack(">BBHHH", kind, 4, 16 + len(body), lost, length) + body


def erf(packets: Sequence[Packet]) -> bytes:
    """Of Ethernet frames."""
    return b"".join(erf_record(packet.ts, 2, bytes(2) + packet.data, packet.length) for packet in packets)
