"""Files and indicators at a size that the tests do not reach."""

import hashlib
import random
import struct
import subprocess
from collections.abc import Iterator

from harness import pcap
from harness.conversations import Conversation, Piece, timed
from measure import CACHE, Settings, agree, side_by_side

DOWNLOAD_SIZE = 2_000_000_000
SEGMENT = 1448


def blocks() -> Iterator[bytes]:
    chance = random.Random(1)
    for start in range(0, DOWNLOAD_SIZE, 1000 * SEGMENT):
        yield chance.randbytes(min(1000 * SEGMENT, DOWNLOAD_SIZE - start))


def download(settings: Settings) -> None:
    """The hashes of a 2 GB download that is read from a pipe in 48 MiB."""
    talk = Conversation(80).say(0, b"GET /big HTTP/1.1\r\nHost: a\r\n\r\n")
    talk.say(1, b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % DOWNLOAD_SIZE)
    hashes = [hashlib.new(name) for name in ("md5", "sha1", "sha256")]
    timed_tq = ["/usr/bin/time", "-q", "-f", "%M %U", "-o", CACHE / "peak", settings.tq]
    command = [*timed_tq, "files", "-r", "-", "--memory", "48MiB", "--no-header"]
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        process.stdin.write(pcap(timed(talk.frames())))
        sent = talk.sent[1]
        for block in blocks():
            for each in hashes:
                each.update(block)
            for start in range(0, len(block), SEGMENT):
                data = block[start : start + SEGMENT]
                frame = talk.frame(Piece(1, sent + start, bytes(len(data)), talk.sent[0]))[:54] + data
                process.stdin.write(struct.pack("<4I", 1 + sent // 10**7, 0, len(frame), len(frame)) + frame)
            sent += len(block)
        row = process.communicate()[0].decode().split(",")
    agree("download", row[11:14], [each.hexdigest() for each in hashes])
    peak, seconds = (CACHE / "peak").read_text().split()
    print(f"{int(row[7]):,} bytes hashed in {seconds} s of CPU, with a peak of {int(peak) / 1024:.1f} MiB")


def indicators(settings: Settings) -> None:
    """A million indicators of all kinds beside ten, on --capture."""
    chance, lines = random.Random(1), []
    for _ in range(200_000):
        name, address = chance.randbytes(6).hex(), ".".join(map(str, [240, *chance.randbytes(3)]))
        lines += [address, f"{address}/{chance.randrange(20, 32)}", f"x{name}[.]example"]
        lines += [f"http://{name}.example/{name}.exe", chance.randbytes(chance.choice([16, 20, 32])).hex()]
    commands = []
    for count in (len(lines), 10):
        path = CACHE / f"indicators-{count}.txt"
        path.write_text("\n".join(lines[:count]))
        capture = settings.capture or settings.trace()
        commands.append([settings.tq, "indicators", "-P", f"list={path}", "-r", capture, "--threads", settings.threads])
    side_by_side("a million indicators", commands[0], "ten", commands[1], settings.runs)
