"""Requests in TLS, beside tshark. Run by itself, it writes a capture to stdout, made with Python's OpenSSL."""

import random
import ssl
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from harness.loopback import make_certificate
from measure import CACHE, Settings, agree, generated, output, side_by_side
from memory import usage_of

KEYS = CACHE / "tls.keys"
CAPTURE_SIZE = 10**9
OPEN_AT_ONCE = 50
SEGMENT = 1448


def connection(number: int, client: ssl.SSLContext, server: ssl.SSLContext, chance: random.Random) -> Iterator[bytes]:
    """The IP packets of ten exchanges, whose bodies have from 1 kB to 500 kB."""
    wires = [ssl.MemoryBIO(), ssl.MemoryBIO()]
    ends = [
        client.wrap_bio(wires[1], wires[0], server_hostname="tq.example"),
        server.wrap_bio(wires[0], wires[1], True),
    ]
    hosts, ports, sent = [0x0A000000 + number, 0xC0000201], [40000, 443], [0, 0]

    def packet(side: int, flags: int, data: bytes = b"") -> bytes:
        ip = struct.pack(">HHIBBHII", 0x4500, 40 + len(data), 0, 64, 6, 0, hosts[side], hosts[1 - side])
        tcp = struct.pack(">HHIIBBHI", ports[side], ports[1 - side], sent[side], sent[1 - side], 0x50, flags, 65535, 0)
        sent[side] += len(data) + bool(flags & 3)
        return ip + tcp + data

    def flush(side: int) -> Iterator[bytes]:
        data = wires[side].read()
        wires[side].write(data)
        for i, at in enumerate(range(0, len(data), SEGMENT)):
            yield packet(side, 0x10, data[at : at + SEGMENT])
            if i % 4 == 3:
                yield packet(1 - side, 0x10)

    yield from (packet(0, 0x02), packet(1, 0x12), packet(0, 0x10))
    for side in (0, 1, 0, 1, 0):
        try:
            ends[side].do_handshake()
        except ssl.SSLWantReadError:
            pass
        yield from flush(side)
    for i in range(10):
        size = int(1000 * 500 ** chance.random())
        request = f"GET /{number}/{i} HTTP/1.1\r\nHost: tq.example\r\nUser-Agent: bench\r\n\r\n".encode()
        for side, text in enumerate([request, b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size)]):
            ends[side].write(text)
            yield from flush(side)
            while wires[side].pending:
                ends[1 - side].read(1 << 16)
    yield from (packet(0, 0x11), packet(1, 0x11))


def write_capture() -> None:
    """A fifth of the connections are of TLS 1.2."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.num_tickets = 0
    with tempfile.TemporaryDirectory() as folder:
        key, certificate = make_certificate(Path(folder))
        server.load_cert_chain(certificate, key)
    KEYS.unlink(missing_ok=True)
    clients = [ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in range(5)]
    clients[0].maximum_version = ssl.TLSVersion.TLSv1_2
    for client in clients:
        client.check_hostname, client.verify_mode, client.keylog_filename = False, ssl.CERT_NONE, str(KEYS)
    chance, out = random.Random(1), sys.stdout.buffer
    size = out.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101))
    under_way: list[Iterator[bytes]] = []
    count = time = 0
    while under_way or size < CAPTURE_SIZE:
        while size < CAPTURE_SIZE and len(under_way) < OPEN_AT_ONCE:
            under_way.append(connection(count := count + 1, clients[count % 5], server, chance))
        each = chance.choice(under_way)
        for _ in range(8):
            if (data := next(each, None)) is None:
                under_way.remove(each)
                break
            time += 20
            size += out.write(struct.pack("<4I", *divmod(time, 10**6), len(data), len(data)) + data)


def tls(settings: Settings) -> None:
    """the requests in 1 GB of TLS beside tshark, in 64 MiB; and with a million more lines in the key log"""
    capture = generated("tls.pcap", lambda: [sys.executable, __file__])
    large = CACHE / "million.keys"
    with large.open("w") as out:
        chance = random.Random(2)
        out.writelines(
            f"CLIENT_RANDOM {chance.randbytes(32).hex()} {chance.randbytes(48).hex()}\n" for _ in range(10**6)
        )
        out.write(KEYS.read_text())
    tshark = ["tshark", "-n", "-r", capture, f"-otls.keylog_file:{KEYS}", "-Yhttp.request", "-Tfields"]
    tshark += ["-ehttp.request.uri"]
    theirs = sorted(output(tshark).splitlines())
    for keys in (KEYS, large):
        ours = [settings.tq, "http-requests", "-r", capture, "--keylog", keys, "--no-header", "--memory", "64MiB"]
        ours += ["--threads", settings.threads]
        agree("requests", sorted(line.rpartition(",")[2] for line in output(ours).splitlines()), theirs)
        usage = usage_of(ours)
        print(f"{keys.name}: {len(theirs)} requests in {usage.seconds:.2f} s and {usage.peak / 2**20:.1f} MiB")
        if keys == KEYS:
            side_by_side("http-requests", ours, "tshark", tshark, settings.runs)


if __name__ == "__main__":
    write_capture()
