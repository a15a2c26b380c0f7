"""Makes the fuzz targets' first inputs and their fixtures, from the generators and examples of the other tests."""

import bz2
import gzip
import lzma
import re
import shutil
import struct
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import test_applications
import test_cases
import test_geo
import test_http2
import test_indicators
import test_lookup_tables
import test_model
import test_protocols
import test_query_errors
import test_zeek
from harness import ROOT, Packet, erf, ethernet, exports, ip, packets, pcap, pcapng, run, tcp, tq, udp
from harness.captures import block, erf_record, interface_block, packet_block, section_block
from harness.carried import examples
from harness.handshakes import (
    CERTIFICATE,
    certificate_message,
    dtls_client_hello,
    dtls_fragment,
    quic_initial,
    server_hello,
    ssh_start,
)
from harness.messages import client_hello, dns_query, sized, tls_record
from harness.traces import trace
from harness.wire import SECOND

HERE = Path(__file__).parent
FEW = trace(3, start=SECOND, step=SECOND + 1)
LINK_TYPES = [6, 10, 11, 51, 109, 117, 119, 138, 192, 204, 206, 219, 226, 240, 242, 258, 0xFF01, 0xFF02, 0xFF03]
RECORD_TYPES = [
    "type t record 6 { second: u32, value: u16 le, ts = 1970-01-01 + second * 1s }",
    "type t record size + 2 { size: u16, kind: string(1), rest: bytes(size - 1) }",
    "type t record size + 3 sync 0x0002 { mark: u16, size: u8, a: bits(3), b: bits(9) le, c: i24 at 1, d: f32 }",
    "enum E { A = 1, B }\ntype t record 40 { a: ipv4, b: ipv6, c: mac, d: ascii(3), e: u8 as E, f: bits(1) at bit 87 }",
    "type m { size: u8, body: bytes(size) }\ntype t record 16 { n: u8, all: m[n], w: u16[2] }\nunnest x = all",
    "type t record 12 { kind: u8 }\ntype u extends t when kind == 0 { x: f64 le, y: u8 as bool }\nselect u.x, u.y",
    "type t record 9 { a: u8 }\ntype u at slice(t.this, a) { b: i64, c = b + length(this) }\nagg sum(u.c) by a",
]


def mixed() -> list[Packet]:
    """Some of everything, over half a minute."""
    talk = packets("""
        1 tcp 10.0.0.1:1000 > 10.0.0.2:80 flags=S
        1.5 tcp 10.0.0.2:80 > 10.0.0.1:1000 flags=SA ack=1
        2 tcp 10.0.0.1:1000 > 10.0.0.2:80 seq=1 pay=10 repeat=3 step=0.5
        2.5 tcp 10.0.0.1:1000 > 10.0.0.2:80 flags=FA seq=11
        4 udp [2001:db8::1]:53 > [2001:db8::2]:999 vlan=5 pay=100 repeat=2
    """)
    frames = [frame for frame, _ in [*test_protocols.FIELDS.values(), test_protocols.TUNNELS["vxlan"]]]
    return talk + [Packet((5 + i) * SECOND, frame[:300], len(frame)) for i, frame in enumerate(frames)]


def write_fixtures(folder: Path) -> None:
    shutil.copytree(HERE / "fixtures", folder, dirs_exist_ok=True)
    (folder / "mixed.pcap").write_bytes(pcap(mixed()))
    (folder / "brief.pcap").write_bytes(pcap([replace(p, ts=SECOND + 100 * i) for i, p in enumerate(mixed()[:6])]))
    (folder / "indexed.pcap").write_bytes(pcap(trace(40, start=SECOND, step=SECOND)))


def pcap_seeds(_: Path) -> Iterator[bytes]:
    for order in "<>":
        yield from (pcap(FEW, nano=nano, order=order) for nano in (False, True))
    yield pcap([Packet(i * SECOND, FEW[0].data[:42]) for i in range(13)])
    yield pcap([Packet(0, erf(FEW[:1]), link=197)])
    records = b"".join(struct.pack("<4I8x", 1, 0, len(p.data), p.length) + p.data for p in FEW)
    yield struct.pack("<IHH8xII", 0xA1B2CD34, 2, 4, 65535, 1) + records


def pcapng_seeds(_: Path) -> Iterator[bytes]:
    frame = FEW[0].data
    for order in "<>":
        one = struct.pack(order + "Q", 1)
        yield pcapng([replace(p, interface=i, comment="note") for i, p in enumerate(FEW)], order=order)
        yield b"".join(
            [
                section_block(order),
                interface_block(1, {9: b"\x8a", 13: b"\4", 14: one}, order, snap=60),
                packet_block(FEW[0], 5, {2: bytes(4), 4: one}, order),
                block(3, struct.pack(order + "I", len(frame)) + frame, order=order),
                block(2, struct.pack(order + "HH4I", 0, 1, 0, 9, len(frame), len(frame)) + frame, order=order),
                block(5, bytes(12), {5: one, 7: one}, order),
                block(4, bytes(4), order=order),
            ]
        )
    yield pcapng([Packet(0, erf(FEW[:1]), link=197)]) + pcapng(FEW[:1], order=">")


def erf_seeds(_: Path) -> Iterator[bytes]:
    yield erf(FEW)
    for kind in (1, 3, 4, 5, 7, 9, 22, 27, 48, 0x82):
        yield erf_record(SECOND, kind, bytes(8) + FEW[0].data[:52], 60, lost=1) * 2


def storage_seeds(folder: Path) -> Iterator[bytes]:
    plain = pcap(FEW)
    yield from (gzip.compress(plain, level, mtime=0) for level in (0, 9))
    yield from (bz2.compress(plain, 1), lzma.compress(plain, check=lzma.CHECK_NONE, preset=0))
    for command in (["zstd", "--no-check"], ["lz4", "--no-frame-crc", "-B4"]):
        yield subprocess.check_output([*command, "-c"], input=plain, stderr=subprocess.DEVNULL) * 2
    (folder / "few.pcap").write_bytes(plain)
    tq("pack", "few.pcap", "-o", "few.zst", cwd=folder)
    yield (folder / "few.zst").read_bytes()
    # Seekable, in stored blocks with no checksums, which any change would break.
    pieces = [plain[:100], plain[100:300], plain[300:]]
    frames = [
        struct.pack("<IBI", 0xFD2FB528, 0xA0, len(p)) + struct.pack("<I", len(p) << 3 | 1)[:3] + p for p in pieces
    ]
    table = b"".join(struct.pack("<II", len(f), len(p)) for f, p in zip(frames, pieces, strict=True))
    yield b"".join(frames) + struct.pack("<II", 0x184D2A5E, 33) + table + struct.pack("<IxI", 3, 0x8F92EAB1)
    (folder / "indexed.pcap.tqi").unlink(missing_ok=True)
    tq("index", "indexed.pcap", "--every", "1KiB", cwd=folder)
    yield (folder / "indexed.pcap.tqi").read_bytes()


def agreeing_sessions() -> Iterator[list[bytes]]:
    """Connections whose first messages decide how the later ones are read."""
    built = test_applications
    opening = built.bgp_open(built.WIDE_AS, "4508 00010103 00020103")
    yield built.bgp_update(bytes.fromhex("400206 0201 0000fde9"), bytes.fromhex("18c63364 18c00002"), [opening] * 2)
    for compress in (None, zlib.compress, built.zstd):
        command, answer = built.mysql(b"\x03select a"), built.mysql(built.MYSQL_ERROR, 1)
        yield built.dialogue(3306, built.compressed(command, 0, compress), built.compressed(answer, 1, compress))


def protocol_seeds(_: Path) -> Iterator[bytes]:
    def seed(rewriters: int, frames: Iterable[bytes], link: int = 1) -> bytes:
        return bytes([rewriters, 0]) + b"|PKT".join(struct.pack(">HBx", link, 1) + frame for frame in frames)

    yield from (seed(0, [frame], link) for link, frame, _ in test_protocols.LINKS.values())
    yield from (seed(0, [bytes(4) + test_protocols.SNAP + test_protocols.V4], link) for link in LINK_TYPES)
    yield from (seed(0, [frame[:400]]) for frame, _ in test_protocols.FIELDS.values())
    yield from (seed(i, [frame]) for frame, _ in test_protocols.TUNNELS.values() for i in (0, 1, 6))
    yield from (seed(i, [frame], link) for link, frame, _ in test_protocols.LINKS.values() for i in (6, 7))
    datagram = udp(53, 53, test_protocols.ANSWER)
    for hosts in (("10.0.0.1", "10.0.0.2"), ("::1", "::2")):
        cuts = [(48, 200), (0, 24), (16, 56)]
        yield seed(3, (ethernet(ip(*hosts, 17, datagram[a:b], offset=a, more=b < 200)) for a, b in cuts))
    streams = {
        443: tls_record(client_hello("a.example")[:20]) + tls_record(client_hello("a.example")[20:]),
        22: ssh_start("a", "aes128-ctr"),
        53: sized(2, dns_query(1, "a.example")) * 2,
        80: b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET / HTTP/1.1\r\nHost: a\r\n\r\n",
        81: b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
    }
    for port, stream in streams.items():
        segments = [tcp(9, port, stream[a:b], seq=1 + a) for a, b in ((0, 18), (30, 200), (10, 40))]
        segments = [tcp(9, port, flags="S"), *segments, tcp(9, port, flags="FA", seq=1 + len(stream))]
        frames = [ip("10.0.0.1", "10.0.0.2", 6, segment) for segment in segments]
        frames.append(ip("10.0.0.2", "10.0.0.1", 6, tcp(port, 9, ack=500)))
        yield from (seed(rewriters, frames, 101) for rewriters in (0, 2, 4, 5))
    hello = client_hello("a.example")
    for datagrams in (
        [quic_initial(0, [(20, hello[20:])]), quic_initial(1, [(0, hello[:20])])],
        [dtls_fragment(i, dtls_client_hello(hello), 40 * i, 40 + 200 * i) for i in (1, 0)],
        [dtls_fragment(0, certificate_message(), 0, 999)],
    ):
        frames = [ip("10.0.0.1", "10.0.0.2", 17, udp(9, 443, each)) for each in datagrams]
        yield from (seed(rewriters, frames, 101) for rewriters in (0, 2, 4, 5))
    cases = {case.parts["packets"] for case in test_cases.CASES if case.name.startswith("declared_protocols")}
    yield from (seed(0, [packet.data for packet in packets(text)[:8]]) for text in sorted(cases))
    by_ports: dict[int, list[bytes]] = {}
    for packet in test_zeek.everything():
        by_ports.setdefault(sum(packet.data[34:38]), []).append(packet.data)
    yield from (seed(rewriters, frames) for frames in by_ports.values() for rewriters in (0, 4))
    # Mutation would hardly hit upon a protocol's port.
    for path in sorted((ROOT / "protocols").rglob("*.tq")):
        for port in map(int, re.findall(r"(?m)^  ports \[?(\d+)", path.read_text())):
            carried = [(6, tcp(9, port, b"\1" * 32)), (17, udp(9, port, b"\1" * 32))]
            yield from (seed(0, [ip("10.0.0.1", "10.0.0.2", *each)], 101) for each in carried)
    yield from (seed(rewriters, frames, 101) for frames in agreeing_sessions() for rewriters in (0, 4, 5))
    aal5 = (test_protocols.SNAP + test_protocols.V4).ljust(88, b"\0") + struct.pack(">2xH4x", 40)
    yield seed(2, [b"\0\0\2\x10" + aal5[:48], b"\0\0\2\x12" + aal5[48:]], 0xFF02)


def file_seeds(_: Path) -> Iterator[bytes]:
    return (b"|PKT".join(b"\0\1\1\0" + frame for frame in frames) for frames in examples(b"%PDF-1.4\n.\n" * 8).values())


def indicator_seeds(_: Path) -> Iterator[bytes]:
    return (line.encode() for line, *_ in test_indicators.SPELLINGS)


def query_seeds(_: Path) -> Iterator[bytes]:
    texts = [case.parts.get("query", "") for case in test_cases.CASES]
    texts += [re.sub(r"(?m)^#.*\n", "", path.read_text()) for path in sorted((ROOT / "queries").rglob("*.tq"))]
    texts += [test_model.random_case(seed)[1].text() for seed in range(30)]
    texts += [wrong for wrong, *_ in test_query_errors.HABITS + test_query_errors.MISTAKES]
    texts += (HERE / "fixtures" / "merges.txt").read_text().splitlines()
    texts += ['import "lib.tq"\ntable t = "t.csv"\nwhere big | left join one t on dst in t.net | each_second']
    return (text.encode() for text in texts if text)


def type_seeds(_: Path) -> Iterator[bytes]:
    return (text.encode() + b"\0" + b"\0\2\1a\0\1\2\0\2\0" * 8 for text in RECORD_TYPES)


def table_seeds(_: Path) -> Iterator[bytes]:
    yield from test_lookup_tables.SAVED.values()
    yield from (text.encode() for text in test_lookup_tables.REFUSED.values())
    yield b"a;b;c;d;e\ntrue;2020-01-01 10:00;1.5s;00-11-22-33-44-55;1.234,5\nn/a;2020-01-01T10:00:01+01:00;2h;-;1e3\n"
    yield "Ports\n\n80 # web\n0x35\n18446744073709551615\n".encode("utf-32")


def row_seeds(folder: Path) -> Iterator[bytes]:
    yield from table_seeds(folder)
    query = "select ts, src, eth.src, dport, syn = tcp.flags.syn, half = len / 2, ip.addr, dns.qry.name, gap = 1ms"
    for form in ("csv", "tsv", "json", "zeek", "arrow", "feather"):
        yield run("-e", query, "-r", "mixed.pcap", "-c", 8, "--format", form, cwd=folder).raw
    yield b'{"timestamp":"2020-01-01T10:00:00.5+0100","alert":{"id":1,"tags":["a",null],"list":[{"x":1}]}}\n'


def partial_seeds(folder: Path) -> Iterator[bytes]:
    for i, query in enumerate((folder / "merges.txt").read_text().splitlines()):
        share = ["--share", "1/1"] if "conns" in query else []
        tq("-e", query, "-r", "mixed.pcap", "-c", 18, "--partial", "part.tqp", *share, cwd=folder)
        part = (folder / "part.tqp").read_bytes()
        rows = subprocess.check_output(["zstd", "-dc"], input=part[12:-128])
        yield bytes([i]) + part[-128:-8] + rows
        yield bytes([i | 0x80]) + part[-128:-8] + rows * 2


def keylog_seeds(_: Path) -> Iterator[bytes]:
    text = (ROOT / "docs" / "examples" / "secure.keys").read_text() + f"# a\nCLIENT_RANDOM {0:064} {1:096}\nRSA 0 1"
    for encoding in ("ascii", "utf-8-sig", "utf-16"):
        yield from (bytes([grows]) + text.encode(encoding) for grows in (0, 1))


def segments(*said: tuple[int, bytes]) -> bytes:
    """Each has its first byte, as targets/decryption.cc reads it."""
    return b"|SEG".join(bytes([first]) + data for first, data in said)


def tls_seeds(_: Path) -> Iterator[bytes]:
    hello = (0, tls_record(client_hello("a.example")))
    early = (0, hello[1].replace(b"\0\x15\0\0", b"\0\x2a\0\0"))
    request, response = b"GET / HTTP/1.1\r\n\r\n\x17", b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nab\x17"
    chain = b"\0" + sized(3, sized(3, CERTIFICATE) + b"\0\0")
    packed = b"\x19" + sized(3, b"\0\1" + len(chain).to_bytes(3) + sized(3, zlib.compress(chain)))
    answer = [(1, tls_record(server_hello(0x1301))), (9, b"\x08\0\0\2\0\0\x16"), (9, packed + b"\x16\0")]
    yield segments(hello, *answer, (12, request), (13, response), (15, b"c\x17"), (13, b"de\x17"), (13, b"\1\0\x15"))
    yield segments(early, (4, request), *answer, (9, b"\x0b" + sized(3, chain) + b"\x16"), (12, b"\x18\0\0\1\0\x16"))
    for suite in (0x1304, 0x002F, 0xC028, 0xC02F, 0xC0A0, 0xCCA8, 0x0005):
        sealed = tls_record(b"\1", 20) + tls_record(bytes(80)) + tls_record(bytes(range(96)), 23)
        yield segments(hello, (1, tls_record(server_hello(suite, is_13=False))), (0, sealed), (3, b"x"), (1, sealed))


def http2_seeds(_: Path) -> Iterator[bytes]:
    frame, literal, message = test_http2.frame, test_http2.literal, test_http2.web_socket_frame
    start = [(0, test_http2.PREFACE + frame(4, 0, 0, b"\0\1\0\1\0\0")), (1, frame(4, 1, 0) + frame(6, 0, 0, bytes(8)))]
    for kind in ("application/grpc", "application/dns-message", "multipart/form-data; boundary=a"):
        head = b"\x83" + literal(":path", "/a/b?dns=AAAB", 0x40) + literal("content-type", kind, 0x40)
        asked = frame(1, 0x28, 1, b"\1" + bytes(5) + head[:9] + b"\0") + frame(9, 4, 1, head[9:])
        answered = frame(5, 4, 1, b"\0\0\0\2\x82\x84") + frame(1, 4, 1, b"\x88") + frame(0, 8, 1, b"\1ab\0")
        ends = frame(1, 5, 1, literal("grpc-status", "5")) + frame(3, 0, 3, bytes(4)) + frame(7, 0, 0, bytes(9))
        said = [(0, asked + frame(0, 1, 1, dns_query(0, "a.example"))), (1, answered), (1, ends), (2, b"lost")]
        yield segments(*start, *said, (0, frame(1, 5, 3, b"\x82\xbe\xbf")))
    chat = (
        message(0x01, b"a", b"mask") + message(0x89, b"") + message(0x80, bytes(200)) + b"\xc1\7\xf2H\xcd\xc9\xc9\7\0"
    )
    connect = frame(1, 4, 1, literal(":method", "CONNECT") + literal(":protocol", "websocket"))
    yield segments(*start, (0, connect), (1, frame(1, 4, 1, b"\x88") + frame(0, 0, 1, chat)))
    yield segments(
        *((piece.side, piece.data) for piece in test_http2.upgraded().pieces), (1, chat), (3, b"x"), (1, chat)
    )


def flow_seeds(_: Path) -> Iterator[bytes]:
    yield from (packet.data[42:] for packet in exports.example())
    options, fields = [(2, 4), (48, 1), (34, 4), (160, 8)], [*exports.BASIC, (22, 4), (48, 1), (315, exports.VARIABLE)]
    for version in (9, 10):
        sets = [
            exports.data(256, fields, ("10.0.0.1", "10.0.0.2", 6, 1, 2, 3, 4, 5, 1, FEW[0].data[:60])),
            exports.template(version, 257, options, 1) + exports.data(257, options, (1, 1, 100, 9)),
            exports.template(version, 256, fields),
        ]
        yield b"|MSG".join(exports.message(version, each, sequence=3 * i) for i, each in enumerate(sets))
    records = [exports.opaque(kind, exports.words(1) * 16) for kind in (2, 3, 4, 1001, 1002, 1003)]
    yield exports.sflow(exports.flow_sample(*records, expanded=True), agent="2001:db8::1")


def mmdb_seeds(_: Path) -> Iterator[bytes]:
    yield test_geo.database()
    # A pointer, then an array, a double, a bool, bytes and a 128-bit number, which a look-up must pass over.
    others = {"a": b"\x20\0", "b": b"\2\4\x68" + bytes(8) + b"\1\7", "c": b"\x82ab", "d": b"\1\3\1"}
    record = others | {key: value for each in test_geo.NETS.values() for key, value in each.items()}
    for record_size in (24, 28, 32):
        for ip_version in (4, 6):
            changes = {"record_size": bytes([0xA1, record_size]), "ip_version": bytes([0xA1, ip_version])}
            yield test_geo.database({"::/2": record, "c000::/2": others}, **changes)


SEEDS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "query": query_seeds,
    "partial": partial_seeds,
    "types": type_seeds,
    "table": table_seeds,
    "rows": row_seeds,
    "storage": storage_seeds,
    "pcapng": pcapng_seeds,
    "erf": erf_seeds,
    "pcap": pcap_seeds,
    "protocols": protocol_seeds,
    "files": file_seeds,
    "indicators": indicator_seeds,
    "keylog": keylog_seeds,
    "tls": tls_seeds,
    "http2": http2_seeds,
    "flows": flow_seeds,
    "mmdb": mmdb_seeds,
}


def write_seeds(target: str, fixtures: Path, corpus: Path) -> None:
    """Writes the fixtures too. The corpus also gets the inputs that once found a fault."""
    write_fixtures(fixtures)
    corpus.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(SEEDS[target](fixtures)):
        (corpus / f"seed-{i}").write_bytes(seed)
    for finding in (HERE / "findings").glob(f"{target}-*"):
        shutil.copy(finding, corpus)
