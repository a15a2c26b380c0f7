"""Skipping by address and port: little is read, and nothing else changes."""

import gzip
import json
import os
import random
import shutil
import struct
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from harness import ROOT, Packet, erf, ethernet, ip, packets, pcap, pcapng, rows, run, tcp, tq, udp
from harness.traces import START, seconds

MS = 10**6
HOST, SERVER = "192.0.2.7", "198.51.100.1"
FLOW = f"flow == tcp {HOST}:5555-{SERVER}:7777"
# A run reads the first 256 KiB of each file, so there is ten times as much.
COUNT = 8000


def haystack(count: int = COUNT, step: int = MS) -> list[Packet]:
    """A new connection to SERVER every 50 packets."""
    frames = [
        ethernet(ip(f"10.0.{n // 200}.{n % 200}", SERVER, 6, tcp(20000 + n, 443, bytes(300))))
        for n in range(count // 50)
    ]
    return [Packet(START + i * step, frames[i // 50]) for i in range(count)]


def planted(stream: Sequence[Packet], needles: dict[int, bytes]) -> list[Packet]:
    return [Packet(each.ts, needles[i]) if i in needles else each for i, each in enumerate(stream)]


def up(seq: int = 0, payload: bytes = b"", port: int = 5555, flags: str = "A") -> bytes:
    return ethernet(ip(HOST, SERVER, 6, tcp(port, 7777, payload, seq=seq, flags=flags)))


def down(ack: int = 0, port: int = 5555, flags: str = "A") -> bytes:
    return ethernet(ip(SERVER, HOST, 6, tcp(7777, port, ack=ack, flags=flags)))


def vxlan(frame: bytes, **options: Any) -> bytes:
    return ethernet(ip("172.16.0.1", "172.16.0.2", 17, udp(9, 4789, b"\x08" + bytes(7) + frame), **options))


HAY = haystack()
V6 = ethernet(ip("2001:db8::7", "2001:db8::8", 17, udp(53, 6000)))
NEEDLES = {2000: up(), 4000: down(), 6000: V6}


def store(folder: Path, stream: Sequence[Packet], name: str = "in", write: Callable[..., bytes] = pcap) -> None:
    (folder / name).write_bytes(write(stream))
    tq("index", name, "--every", "32KiB")


def stats() -> dict[str, Any]:
    report: dict[str, Any] = json.loads(Path("stats.json").read_text())
    return report


def numbers(condition: str, *flags: object, path: str = "in") -> list[int]:
    """Of the packets that pass, from 0."""
    got = rows("-r", path, "-e", f"{condition} | select frame.number", "--stats=stats.json", *flags)
    return [int(number) - 1 for (number,) in got]


def assert_same_as_without_index(*arguments: object, skips: bool = True) -> str:
    """Compares the output, the warnings, the status and the report with those of a run that reads everything."""
    outcomes = []
    for flags in (["--disable-pass", "bound-endpoints"], ["--threads", 1], ["--threads", 3]):
        done = run(*arguments, *flags, "--stats=stats.json")
        report = stats()
        assert ("passed_over" in report) == (skips and flags[0] == "--threads")
        for cost in ("passed_over", "bytes_read", "peak_memory", "seconds"):
            report.pop(cost, None)
        warnings = [line for line in done.stderr.splitlines() if line.startswith(("tq: warning", "hint"))]
        outcomes.append((done.status, done.stdout, warnings, report))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    return outcomes[0][1]


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        (FLOW, [2000, 4000]),
        (f"ip.addr == {HOST} and ip.addr == {SERVER} and tcp.port == 5555 and tcp.port == 7777", [2000, 4000]),
        (f"src == {HOST}", [2000]),
        (f"{HOST} == ip.dst and len > 0", [4000]),
        ("ipv6.addr == 2001:db8::8 or tcp.dstport == 7777", [2000, 6000]),
        (f"dst in [{HOST}, 2001:db8::8]", [4000, 6000]),
        ("ip.addr in 192.0.2.0/24", [2000, 4000]),
        ("udp.port in [50..60]", [6000]),
        ("sport in [53, 5555]", [2000, 6000]),
        ("src == 192.0.2.99", []),
    ],
)
def test_a_search_reads_little(folder: Path, condition: str, found: list[int]) -> None:
    stream = planted(HAY, NEEDLES)
    store(folder, stream)
    assert numbers(f"where {condition}", "--threads", 1) == found
    assert stats()["bytes_read"] < 0.45 * (folder / "in").stat().st_size
    assert (stats()["packets"], stats()["bytes"]) == (COUNT, sum(len(each.data) for each in stream))


@pytest.mark.parametrize(
    ("query", "flags", "count"),
    [
        (f"where src != {HOST}", [], COUNT - 1),
        (f"where not src == {HOST}", [], COUNT - 1),
        (f"where src == {HOST} or udp", [], 2),
        ("where src in 192.0.0.0/8", [], 1),
        (f"where src == {HOST} | where tcp.stream == 40", [], 1),
        (f"where src == {HOST} | where frame.time_delta == 1ms", [], 1),
        (f"head 3000 | where ip.addr == {HOST}", [], 1),
        (f"sample 1/2001 | where src == {HOST}", [], 1),
        (f"defrag | where src == {HOST}", [], 1),
        (f"where ip.addr == {HOST}", ["-c", 3000], 1),
        (f"where ip.addr == {HOST}", ["--duration", "3s"], 1),
        (f"where ip.addr == {HOST}", ["-f", "tcp"], 2),
        (f"mux((where src == {HOST}), (where udp))", [], 2),
    ],
)
def test_what_depends_on_other_packets_reads_them(folder: Path, query: str, flags: list[object], count: int) -> None:
    store(folder, planted(HAY, NEEDLES))
    assert rows("-r", "in", "-e", f"{query} | agg count()", *flags, "--stats=stats.json") == [[str(count)]]
    assert "passed_over" not in stats()


@pytest.mark.parametrize("form", ["pcapng", "erf", "gzip", "pack"])
def test_other_forms_of_file(folder: Path, form: str) -> None:
    stream = planted(haystack(2 * COUNT), NEEDLES)
    write: dict[str, Any] = {"pcapng": pcapng, "erf": erf, "gzip": lambda each: gzip.compress(pcap(each), 1)}
    if form == "pack":
        tq("pack", "-", "-o", "in", "--every", "32KiB", stdin=pcap(stream))
    else:
        store(folder, stream, write=write[form])
    assert numbers(f"where {FLOW}") == [2000, 4000]
    assert stats()["passed_over"] > COUNT / 2 and stats()["packets"] == 2 * COUNT


def test_hosts_inside_tunnels(folder: Path) -> None:
    nested = up()
    for _ in range(5):
        nested = vxlan(nested)
    store(folder, planted(HAY, {2000: vxlan(up()), 3000: up(), 4000: vxlan(vxlan(up())), 6000: nested}))
    for decaps, found in {0: [3000], 1: [2000, 3000], 2: [2000, 3000, 4000], 5: [2000, 3000, 4000, 6000]}.items():
        assert numbers("decap | " * decaps + f"where src == {HOST}") == found
        assert ("passed_over" in stats()) == (decaps <= 4)
    assert numbers(f"where src == 172.16.0.1 | decap | where src == {HOST}") == [2000]
    assert "passed_over" in stats()


def test_a_tunnel_that_the_query_declares(folder: Path) -> None:
    hidden = ethernet(ip("172.16.0.1", "172.16.0.2", 17, udp(9, 9999, b"\x08" + bytes(7) + up())))
    store(folder, planted(HAY, {4000: hidden}))
    assert numbers(f"decode vxlan when udp.dstport == 9999\ndecap | where src == {HOST}") == [4000]


def test_a_fragment_of_a_tunnel_is_still_counted(folder: Path) -> None:
    store(folder, planted(HAY, {2000: up(), 5000: vxlan(V6, more=True)}))
    assert numbers(f"decap | where src == {HOST}") == [2000]
    assert stats()["incomplete_messages"] == 1 and "passed_over" in stats()


def test_a_later_fragment_has_hosts_and_no_ports(folder: Path) -> None:
    first = ethernet(ip(HOST, SERVER, 17, udp(5555, 7777, bytes(16))[:16], more=True, ident=9))
    store(folder, planted(HAY, {2000: first, 5000: ethernet(ip(HOST, SERVER, 17, bytes(8), offset=16, ident=9))}))
    assert numbers(f"where src == {HOST}") == [2000, 5000]
    assert numbers("where sport == 5555") == [2000]
    assert numbers("defrag | where sport == 5555") == [5000]


def test_fields_of_the_same_connection_see_both_directions(folder: Path) -> None:
    store(folder, planted(HAY, {2000: up(1, b"ab"), 4000: up(1, b"ab"), 6000: up(3, b"cd"), 7000: down(5)}))
    query = f"where src == {SERVER} and dport == 5555 | select frame.number, tcp.analysis.ack_rtt"
    assert rows("-r", "in", "-e", query, "--stats=stats.json") == [["7001", "1.000000000"]]
    assert "passed_over" in stats()
    assert "[retransmission]" in assert_same_as_without_index("-r", "in", "-Y", f"src == {HOST}", "--format", "table")


def test_the_clock_moves_over_what_is_skipped(folder: Path) -> None:
    """The second connection falls idle first, so its row is first. At the end of input it would be second."""
    store(folder, planted(HAY, {1000: up(port=1), 1010: up(port=2), 1020: up(port=1)}))
    query = f"where src == {HOST} | demux sport | window idle 5s | agg count() | select sport"
    assert rows("-r", "in", "-e", query, "--stats=stats.json") == [["2"], ["1"]]
    assert stats()["passed_over"] > COUNT / 2


def test_late_packets_of_other_hosts_are_still_reported(folder: Path) -> None:
    stream = planted(HAY, NEEDLES)
    stream[5000] = replace(stream[5000], ts=START)
    store(folder, stream)
    done = run("-r", "in", "-e", f"where src == {HOST} | window 1s | agg count()", "--stats=stats.json")
    assert done.status == 3 and "packet 5001 in in" in done.stderr
    assert stats()["late"] == 1 and "passed_over" in stats()


def test_packets_of_an_unknown_link_are_still_reported(folder: Path) -> None:
    store(folder, [*HAY, *packets("1700000009 frame link=147 iface=1 pay=300 repeat=3000")], write=pcapng)
    tq("-r", "in", "-Y", f"src == {HOST}", "--stats=stats.json", status=3)
    assert stats()["undecoded"] == {"147": 3000} and "passed_over" in stats()


def test_relative_times_count_from_the_first_packet_of_the_range(folder: Path) -> None:
    store(folder, planted(HAY, NEEDLES))
    flags = ["--from", seconds(START + 2500 * MS), "--time", "relative", "--no-header", "--stats=stats.json"]
    assert float(tq("-r", "in", "-e", f"where ip.addr == {HOST} | select ts", *flags)) == 1.5
    assert stats()["packets"] == COUNT - 2500 and "passed_over" in stats()


@pytest.mark.parametrize("layout", ["rotated", "taps"])
def test_many_files(folder: Path, layout: str) -> None:
    stream = planted(haystack(2 * COUNT), {3000: up(), 9001: down(), 15000: up()})
    parts = [stream[:COUNT], stream[COUNT:]] if layout == "rotated" else [stream[::2], stream[1::2]]
    (folder / "all").mkdir()
    for name, part in zip("ab", parts, strict=True):
        store(folder, part, f"all/{name}")
    assert numbers(f"where {FLOW}", path="all") == [3000, 9001, 15000]
    assert ("passed_over" in stats()) == (layout == "rotated")
    tq("-r", "all", "-Y", FLOW, "-w", "out.pcap", "--stats=stats.json")
    assert (folder / "out.pcap").read_bytes()[24:] == pcap([stream[3000], stream[9001], stream[15000]])[24:]
    assert stats()["passed_over"] > COUNT and stats()["packets"] == 2 * COUNT


@pytest.mark.parametrize("seed", range(4))
def test_disorder_and_overlap_change_no_result(folder: Path, seed: int) -> None:
    chance = random.Random(seed)
    (folder / "all").mkdir()
    for name in "abc":
        needles = {
            chance.randrange(COUNT): chance.choice([up, down])(port=chance.randrange(3), flags=chance.choice("ASR"))
            for _ in range(8)
        }
        shift = chance.randrange(30000) * MS
        stream = [replace(each, ts=each.ts + shift + chance.randrange(20) * MS) for each in planted(HAY, needles)]
        # Time steps back, for too few packets to restart the clock or for enough.
        at, length = chance.randrange(COUNT), chance.choice([1, 60, 150, COUNT])
        stream[at : at + length] = [replace(each, ts=each.ts - 3000 * MS) for each in stream[at : at + length]]
        store(folder, stream, f"all/{name}")
    span = ["--from", seconds(START + 2000 * MS), "--to", seconds(START + 33000 * MS)] if seed % 2 else []
    for rest in [
        "select frame.number, ts, info",
        "select ts, sport",
        "conns idle 1s | agg count(), max(frame.number)",
        "window 500ms fill | agg count()",
    ]:
        assert (
            assert_same_as_without_index("-r", "all", "-e", f"where ip.addr == {HOST} | {rest}", *span).count("\n") > 1
        )


def test_the_index_stays_small_whatever_the_hosts(folder: Path) -> None:
    chance = random.Random(1)
    frame = up()
    stream = [Packet(START + i, frame[:26] + chance.randbytes(12) + frame[38:]) for i in range(30000)]
    (folder / "in").write_bytes(pcap(planted(stream, {25000: frame})))
    tq("index", "in")
    assert (folder / "in.tqi").stat().st_size < 0.005 * (folder / "in").stat().st_size
    assert numbers(f"where {FLOW}") == [25000]


def xxh64(data: bytes) -> int:
    """From xxHash's specification, with seed 0."""
    mask = 2**64 - 1
    p1, p2, p3, p4, p5 = (
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    )

    def turn(x: int, bits: int) -> int:
        return ((x & mask) << bits | (x & mask) >> 64 - bits) & mask

    def mix(state: int, lane: int) -> int:
        return turn(state + lane * p2, 31) * p1 & mask

    whole, state = len(data) // 32 * 32, p5
    if whole:
        lanes = [p1 + p2, p2, 0, -p1]
        for words in struct.iter_unpack("<4Q", data[:whole]):
            lanes = [mix(lane, word) for lane, word in zip(lanes, words, strict=True)]
        state = sum(turn(lane, bits) for lane, bits in zip(lanes, (1, 7, 12, 18), strict=True))
        for lane in lanes:
            state = (state ^ mix(0, lane)) * p1 + p4
    state, rest = state + len(data), data[whole:]
    while len(rest) >= 8:
        state, rest = turn(state ^ mix(0, int.from_bytes(rest[:8], "little")), 27) * p1 + p4, rest[8:]
    if len(rest) >= 4:
        state, rest = turn(state ^ int.from_bytes(rest[:4], "little") * p1, 23) * p2 + p3, rest[4:]
    for byte in rest:
        state = turn(state ^ byte * p5, 11) * p1
    state &= mask
    for shift, prime in ((33, p2), (29, p3), (32, 1)):
        state = (state ^ state >> shift) * prime & mask
    return state


def test_the_stored_form_is_as_the_manual_says(folder: Path) -> None:
    store(folder, [Packet(START + MS, up()), Packet(START, down())])
    index = (folder / "in.tqi").read_bytes()
    stored = index[56 + 80 + 8 :]
    assert index[:8] == b"TQINDEX\2" and struct.unpack_from("<Q", index, 136) == (xxh64(index[:136]),)
    size = (folder / "in").stat().st_size
    entry = (size, 2, START, START + MS, START, 1, 2 * len(up()), MS, len(stored), xxh64(stored))
    assert struct.unpack_from("<10Q", index, 56) == entry
    hosts = [bytes(8) + b"tq44" + bytes(map(int, each.split("."))) for each in (HOST, SERVER)]
    ports = [struct.pack("!H", each) for each in (5555, 7777)]
    bits = 0
    for state in map(xxh64, [*hosts, *ports, hosts[0] + ports[0] + hosts[1] + ports[1]]):
        for _ in range(stored[0]):
            state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
            bits |= 1 << (state * 8 * (len(stored) - 1) >> 64)
    assert int.from_bytes(stored[1:], "little") == bits


@pytest.mark.parametrize("path", ["in", "packed"])
def test_version_1_still_opens_and_serves_for_time(folder: Path, path: str) -> None:
    """That release packed `planted(HAY, NEEDLES)`, and indexed it when it was last changed at time 0."""
    released = ROOT / "tests" / "released" / "70d69e9"
    shutil.copy(released / "haystack.pcap.zst", "packed")
    shutil.copy(released / "haystack.pcap.tqi", "in.tqi")
    subprocess.run(["zstd", "-q", "-d", "packed", "-o", "in"], check=True)
    os.utime("in", (0, 0))
    assert (folder / "in.tqi").read_bytes()[:8] == b"TQINDEX\1"
    assert numbers(f"where {FLOW}", path=path) == [2000, 4000] and "passed_over" not in stats()
    assert numbers("where udp", "--from", seconds(START + 5990 * MS), path=path) == [6000]
    assert numbers(f"where {FLOW}", "--to", seconds(START + 2500 * MS), "--threads", 1, path=path) == [2000]
    # The first of three frames is read twice, as a run first looks at the start of each file.
    assert stats()["bytes_read"] < 0.75 * (folder / path).stat().st_size
    assert run("-r", path, "-Y", FLOW).stderr == ""


def rewritten(index: bytes, version: int) -> bytes:
    """With that version, and a signature of 0."""
    end = 56 + 80 * struct.unpack_from("<Q", index, 40)[0]
    table = b"TQINDEX" + bytes([version]) + index[8:48] + bytes(8) + index[56:end]
    return table + struct.pack("<Q", xxh64(table)) + index[end + 8 :]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda index: index[:-40] + bytes(40), "is damaged: the filter at its byte"),
        (lambda index: index[:-1], "is damaged: it is cut short"),
        (lambda index: index[:30], "is damaged: it is cut short"),
        (lambda index: index[:40] + b"\xff" * 8 + index[48:], "is damaged: it claims too many stretches"),
        (lambda index: rewritten(index, 3), "is from another version of tq"),
        (lambda index: rewritten(index, 2), "was made by a tq that decodes other headers"),
        (lambda index: os.utime("in", (1, 1)) or index, "is stale"),
    ],
)
def test_a_faulty_index_hides_nothing(folder: Path, change: Callable[[bytes], bytes], warning: str) -> None:
    store(folder, planted(HAY, {COUNT - 1: up()}))
    (folder / "in.tqi").write_bytes(change((folder / "in.tqi").read_bytes()))
    done = run("-r", "in", "-e", f"where {FLOW} | select frame.number")
    assert (done.status, done.stdout) == (0, f"frame.number\n{COUNT}\n")
    assert f"in.tqi: the index {warning}" in done.stderr and "make it again with `tq index`" in done.stderr


def test_explain_and_the_report_say_so(folder: Path) -> None:
    store(folder, planted(HAY, NEEDLES))
    assert f"cannot match, by {HOST}, {SERVER}, port 5555, port 7777.\n" in tq("explain", "-Y", FLOW)
    assert "by 256 addresses.\n" in tq("explain", "-e", "where src in 192.0.2.0/24")
    assert "cannot skip by address or port, as head at -e:1:1 needs" in tq("explain", "-e", f"head 9 | where {FLOW}")
    assert "An index" not in tq("explain", "-e", "where len > 100")
    assert "packets passed over by the index" in run("-r", "in", "-Y", FLOW, "--stats").stderr
