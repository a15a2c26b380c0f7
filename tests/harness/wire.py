"""Packets as bytes. Each function wraps a payload in one header."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

SECOND = 10**9
TCP_FLAGS = "FSRPAUEC"


@dataclass
class Packet:
    ts: int  # nanoseconds
    data: bytes
    length: int = 0  # on the wire, if that is more than was captured
    link: int = 1
    interface: int = 0
    comment: str = ""

    def __post_init__(self) -> None:
        self.length = self.length or len(self.data)


def checksum(data: bytes) -> int:
    total = sum(struct.unpack(f">{(len(data) + 1) // 2}H", data + bytes(len(data) % 2)))
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return ~total & 0xFFFF


def ethernet(payload: bytes, ethertype: int | None = None, vlans: Sequence[int] = ()) -> bytes:
    """Without an ethertype, the payload is IP."""
    if ethertype is None:
        ethertype = 0x86DD if payload[0] >> 4 == 6 else 0x0800
    tags = b"".join(struct.pack(">HH", 0x8100, vlan) for vlan in vlans)
    return bytes.fromhex("020000000002 020000000001") + tags + struct.pack(">H", ethertype) + payload


def ip(
    src: str,
    dst: str,
    proto: int,
    payload: bytes,
    *,
    ttl: int = 64,
    ident: int = 0,
    offset: int = 0,
    more: bool = False,
) -> bytes:
    """IPv4 or IPv6, as the addresses are. A fragment's `offset` is in bytes."""
    addresses = ip_address(src).packed + ip_address(dst).packed
    if len(addresses) == 32:
        if offset or more:
            proto, payload = 44, struct.pack(">BxHI", proto, offset | more, ident) + payload
        return struct.pack(">IHBB", 6 << 28, len(payload), proto, ttl) + addresses + payload
    start = struct.pack(">BxHHHBB", 0x45, 20 + len(payload), ident, more << 13 | offset // 8, ttl, proto)
    return start + struct.pack(">H", checksum(start + addresses)) + addresses + payload


def tcp(
    sport: int,
    dport: int,
    payload: bytes = b"",
    *,
    flags: str = "A",
    seq: int = 0,
    ack: int = 0,
    window: int = 65535,
    options: bytes = b"",
) -> bytes:
    options += bytes(-len(options) % 4)
    bits = sum(1 << TCP_FLAGS.index(flag) for flag in flags)
    header = struct.pack(">HHIIBBH4x", sport, dport, seq, ack, (5 + len(options) // 4) << 4, bits, window)
    return header + options + payload


def udp(sport: int, dport: int, payload: bytes = b"") -> bytes:
    return struct.pack(">HHH2x", sport, dport, 8 + len(payload)) + payload


def icmp(kind: int, code: int = 0, payload: bytes = b"") -> bytes:
    return struct.pack(">BBH4x", kind, code, checksum(bytes([kind, code]) + payload)) + payload
