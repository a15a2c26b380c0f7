r"""Packets written one a line: `SECONDS KIND [SOURCE > DESTINATION] [KEY=VALUE ...]`.

    1.5  tcp 10.0.0.1:4000 > 10.0.0.2:80 flags=SA seq=7 ack=1 win=100 options=020405b4 text="GET /\r\n"
    2    udp [2001:db8::1]:53 > [2001:db8::2]:999 hex="12 34" vlan=5,6 ttl=3
    3    icmp 10.0.0.1 > 10.0.0.2 type=8 code=0 len=100
    4    ip 10.0.0.1 > 10.0.0.2 proto=17 id=9 offset=8 more=1 pay=16
    5    udp repeat=100 step=0.01 snap=40
    6    eth type=0x0806 hex=...
    7    frame link=107 hex=... iface=1 comment=hello

The endpoints default to 10.0.0.1:1000 > 10.0.0.2:2000. The payload is `hex`, then `text`, then `pay` zero bytes, or as
many as make the frame `len` long. `trailer` is hex after the IP packet, `snap` cuts the frame, and `link=101` leaves
out the Ethernet header.
"""

import shlex
from decimal import Decimal

from harness.wire import SECOND, Packet, ethernet, icmp, ip, tcp, udp

RAW_IP = 101


class Keys(dict[str, str]):
    """Each key is taken once, so that those left over are mistakes."""

    def number(self, key: str, default: int = 0) -> int:
        return int(self.pop(key), 0) if key in self else default

    def hex(self, key: str) -> bytes:
        return bytes.fromhex(self.pop(key, ""))


def endpoint(text: str) -> tuple[str, int]:
    if text.startswith("[") or text.count(":") == 1:
        host, _, port = text.rpartition(":")
        return host.strip("[]"), int(port)
    return text, 0


def ip_packet(kind: str, ends: list[str], keys: Keys, payload: bytes) -> bytes:
    (src, sport), (dst, dport) = map(endpoint, ends or ["10.0.0.1:1000", "10.0.0.2:2000"])
    is_v6 = ":" in src
    if kind == "tcp":
        numbers = {"seq": keys.number("seq"), "ack": keys.number("ack"), "window": keys.number("win", 65535)}
        proto, body = (
            6,
            tcp(sport, dport, payload, flags=keys.pop("flags", "A"), options=keys.hex("options"), **numbers),
        )
    elif kind == "udp":
        proto, body = 17, udp(sport, dport, payload)
    elif kind == "icmp":
        proto, body = 58 if is_v6 else 1, icmp(keys.number("type", 128 if is_v6 else 8), keys.number("code"), payload)
    elif kind == "ip":
        proto, body = keys.number("proto", 253), payload
    else:
        raise ValueError(f"no kind of packet `{kind}`")
    numbers = {"ttl": keys.number("ttl", 64), "ident": keys.number("id"), "offset": keys.number("offset")}
    return ip(src, dst, proto, body, more=bool(keys.number("more")), **numbers)


def frame(kind: str, ends: list[str], keys: Keys, link: int, payload: bytes) -> bytes:
    if kind == "frame":
        return payload
    vlans = [int(vlan) for vlan in keys.pop("vlan", "").split(",") if vlan]
    if kind == "eth":
        return ethernet(payload, keys.number("type", 0x88B5), vlans)
    packet = ip_packet(kind, ends, keys, payload) + keys.hex("trailer")
    return packet if link == RAW_IP else ethernet(packet, vlans=vlans)


def parse_line(line: str) -> list[Packet]:
    time, kind, *words = shlex.split(line)
    keys = Keys(word.partition("=")[::2] for word in words if "=" in word)
    ends = [word for word in words if "=" not in word and word != ">"]
    link = keys.number("link", 1)
    text = keys.pop("text", "").encode().decode("unicode_escape").encode("latin-1")
    payload = keys.hex("hex") + text + bytes(keys.number("pay"))
    if "len" in keys:
        payload += bytes(keys.number("len") - len(frame(kind, ends, Keys(keys), link, payload)))
    data = frame(kind, ends, keys, link, payload)
    captured = data[: keys.number("snap", len(data))]
    interface, comment, step = keys.number("iface"), keys.pop("comment", ""), Decimal(keys.pop("step", "0"))
    times = [int((Decimal(time) + i * step) * SECOND) for i in range(keys.number("repeat", 1))]
    if keys:
        raise ValueError(f"unknown keys {list(keys)} in `{line}`")
    return [Packet(ts, captured, len(data), link, interface, comment) for ts in times]


def packets(text: str) -> list[Packet]:
    lines = [line.strip() for line in text.splitlines()]
    return [packet for line in lines if line and not line.startswith("#") for packet in parse_line(line)]
