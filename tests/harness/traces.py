"""Generated traces, and what tq must print of them."""

import random
from collections.abc import Sequence

from harness.wire import SECOND, Packet, ethernet, ip, udp

START = 1_700_000_000 * SECOND
# Shows everything that a capture file holds of the packets of trace().
DUMP = ["-e", "select ts, len, caplen, sport, payload"]


def trace(count: int, *, start: int = START, step: int = 10**6, port: int = 1, seed: int = 1) -> list[Packet]:
    """UDP packets with random payloads, from `port`."""
    chance = random.Random(seed)
    payloads = (chance.randbytes(chance.randrange(1, 200)) for _ in range(count))
    frames = (ethernet(ip("10.0.0.1", "10.0.0.2", 17, udp(port, 9, payload))) for payload in payloads)
    return [Packet(start + i * step, frame) for i, frame in enumerate(frames)]


def seconds(ts: int) -> str:
    return f"{ts // SECOND}.{ts % SECOND:09}"


def dump(packets: Sequence[Packet]) -> list[list[str]]:
    """The rows that DUMP gives."""
    return [
        [seconds(p.ts), str(p.length), str(len(p.data)), str(int.from_bytes(p.data[34:36], "big")), p.data[42:].hex()]
        for p in packets
    ]
