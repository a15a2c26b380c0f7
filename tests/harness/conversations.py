"""TCP conversations, and what a tap can do to them."""

import random
from dataclasses import dataclass, field, replace

from harness.wire import Packet, ethernet, ip, tcp


@dataclass(frozen=True)
class Piece:
    """A segment. Side 0 is the client, and positions count each side's bytes from 0."""

    side: int
    start: int
    data: bytes = b""
    received: int = 0
    flags: str = "A"

    @property
    def end(self) -> int:
        return self.start + len(self.data)


@dataclass
class Conversation:
    port: int
    client: str = "10.0.0.1"
    client_port: int = 40000
    first: tuple[int, int] = (2**32 - 500, 7000)  # the number of each side's first byte
    pieces: list[Piece] = field(default_factory=list)
    sent: list[int] = field(default_factory=lambda: [0, 0])

    def say(self, side: int, data: bytes, cuts: list[int] | None = None) -> "Conversation":
        """Adds segments that are cut at these offsets into the data."""
        edges = [0, *(cuts or []), len(data)]
        for start, end in zip(edges, edges[1:], strict=False):
            self.pieces.append(Piece(side, self.sent[side] + start, data[start:end], self.sent[1 - side]))
        self.sent[side] += len(data)
        return self

    def frame(self, piece: Piece) -> bytes:
        ends = [(self.client, self.client_port), ("192.0.2.1", self.port)]
        (src, sport), (dst, dport) = ends[piece.side], ends[1 - piece.side]
        seq, ack = self.first[piece.side] + piece.start, self.first[1 - piece.side] + piece.received
        seq, ack = seq % 2**32, ack % 2**32 if "A" in piece.flags else 0
        return ethernet(ip(src, dst, 6, tcp(sport, dport, piece.data, flags=piece.flags, seq=seq, ack=ack)))

    def frames(self, pieces: list[Piece] | None = None, handshake: bool = True) -> list[bytes]:
        opening = [Piece(0, -1, flags="S"), Piece(1, -1, flags="SA"), Piece(0, 0)] if handshake else []
        return [self.frame(piece) for piece in opening + (self.pieces if pieces is None else pieces)]


def random_cuts(chance: random.Random, size: int) -> list[int]:
    return sorted(chance.sample(range(1, size), min(size - 1, chance.choice([0, 0, 1, 2, 5, 12]))))


def disturbed(chance: random.Random, pieces: list[Piece]) -> list[Piece]:
    """Repeats some segments, whole or in part, and moves each by a few places."""
    places = [(float(i), piece) for i, piece in enumerate(pieces)]
    for i, piece in chance.sample(places, len(pieces) // 4):
        skip = chance.choice([0, chance.randrange(len(piece.data))])
        places.append((i, replace(piece, start=piece.start + skip, data=piece.data[skip:])))
    return [
        piece for _, piece in sorted(places, key=lambda each: each[0] + chance.choice([0, 0, 1, 4]) * chance.random())
    ]


def timed(frames: list[bytes], step: int = 1_000_000) -> list[Packet]:
    return [Packet(i * step, frame) for i, frame in enumerate(frames)]
