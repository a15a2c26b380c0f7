"""`tq index` and `tq pack`."""

import gzip
import json
import os
import random
import subprocess
from dataclasses import replace

import pytest

from harness import erf, packets, pcap, pcapng, rows, run, tq
from harness.marks import needs_programs
from harness.traces import DUMP, START, dump, seconds, trace

TRACE = trace(40000)
NUMBERED = ["-e", "select frame.number, ts"]


def between(first, end):
    return ["--from", seconds(START + first * 10**6), "--to", seconds(START + end * 10**6)]


def expected(stream, first, end):
    return [[str(i + 1), seconds(p.ts)] for i, p in enumerate(stream) if first <= (p.ts - START) // 10**6 < end]


def share_read(folder, name):
    return json.loads((folder / "stats.json").read_text())["bytes_read"] / (folder / name).stat().st_size


@pytest.mark.parametrize("write", [pcap, pcapng, erf])
def test_a_range_reads_little(folder, write):
    (folder / "in").write_bytes(write(TRACE))
    tq("index", "in", "--every", "64KiB")
    got = rows("-r", "in", *NUMBERED, *between(20000, 20400), "--stats=stats.json", "--threads", 1)
    assert got == expected(TRACE, 20000, 20400)
    assert share_read(folder, "in") < 0.1


def test_a_condition_on_ts_uses_the_index(folder):
    (folder / "in").write_bytes(pcap(TRACE))
    tq("index", "in", "--every", "64KiB")
    query = "where ts >= 2023-11-14T22:13:59Z | agg count(), min(frame.number)"
    assert rows("-r", "in", "-e", query, "--stats=stats.json", "--threads", 1) == [["1000", "39001"]]
    assert share_read(folder, "in") < 0.1


@pytest.mark.parametrize("store", ["index", "gzip", "pack"])
def test_files_out_of_order_give_right_answers(folder, store):
    chance = random.Random(1)
    stream = TRACE[25000:] + TRACE[:25000]
    for i in chance.sample(range(len(stream)), 6):
        stream[i] = replace(stream[i], ts=chance.choice(TRACE).ts)
    (folder / "in").write_bytes(gzip.compress(pcap(stream), 1) if store == "gzip" else pcap(stream))
    tq(*(["pack", "in", "-o", "out"] if store == "pack" else ["index", "in"]), "--every", "16KiB")
    for threads in (1, 2, 3, 5):
        first = chance.randrange(40000)
        end = first + chance.choice([1, 300, 9000])
        got = rows("-r", "out" if store == "pack" else "in", *NUMBERED, *between(first, end), "--threads", threads)
        assert got == expected(stream, first, end)


@pytest.mark.parametrize("parts", [[TRACE[:15000], TRACE[15000:]], [TRACE[::2], TRACE[1::2]]], ids=["rotated", "taps"])
def test_frame_numbers_across_indexed_files(folder, parts):
    for name, part in zip("ab", parts, strict=True):
        (folder / name).write_bytes(pcap(part))
    tq("index", "a", "b", "--every", "64KiB")
    assert rows("-r", ".", *NUMBERED, *between(30000, 30100)) == expected(TRACE, 30000, 30100)


def test_interfaces_described_midway_are_not_skipped(folder):
    (folder / "in").write_bytes(
        pcapng(TRACE[:9000]) + pcapng(packets("1700000010 udp link=101 repeat=20000 step=0.001"))
    )
    tq("index", "in", "--every", "16KiB")
    assert rows("-r", "in", "-e", "agg count(dport)", *between(25000, 25010)) == [["10"]]


def test_damage_is_still_reported(folder):
    (folder / "in").write_bytes(pcap(TRACE)[:-1])
    tq("index", "in", "--every", "64KiB", status=3)
    assert rows("-r", "in", *NUMBERED, *between(5, 7), status=3) == expected(TRACE, 5, 7)


@pytest.mark.parametrize("fault", ["stale", "damaged", "cut"])
def test_a_faulty_index_is_ignored_with_a_warning(folder, fault):
    (folder / "in").write_bytes(pcap(TRACE))
    tq("index", "in", "--every", "64KiB")
    index, stream = (folder / "in.tqi").read_bytes(), list(TRACE)
    if fault == "stale":
        stream[9000] = replace(stream[9000], ts=stream[30000].ts)
        (folder / "in").write_bytes(pcap(stream))
        os.utime("in", (1, 1))
    else:
        (folder / "in.tqi").write_bytes(index[:-9] if fault == "cut" else index[:200] + b"?" + index[201:])
    assert rows("-r", "in", *NUMBERED, *between(30000, 30002)) == expected(stream, 30000, 30002)
    assert (
        f"in.tqi: the index is {'stale' if fault == 'stale' else 'damaged'}" in run("-r", "in", *between(0, 1)).stderr
    )


@needs_programs("zstd")
def test_a_packed_file_is_plain_zstd_and_skips_by_itself(folder):
    tq("pack", "-", "-o", "out.zst", stdin=gzip.compress(pcapng(TRACE), 1))
    assert subprocess.check_output(["zstd", "-dc", "out.zst"]) == pcapng(TRACE)
    assert rows("-r", "out.zst", *DUMP, "--threads", 3) == dump(TRACE)
    assert rows("-r", "-", "-e", "agg count()", stdin=(folder / "out.zst").read_bytes()) == [["40000"]]
    got = rows("-r", "out.zst", *NUMBERED, *between(20000, 20010), "--stats=stats.json", "--threads", 1)
    assert got == expected(TRACE, 20000, 20010)
    assert share_read(folder, "out.zst") < 0.6


def test_a_damaged_frame_of_a_packed_file(folder):
    tq("pack", "-", "-o", "out.zst", stdin=pcap(TRACE))
    data = bytearray((folder / "out.zst").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (folder / "out.zst").write_bytes(data)
    got = rows("-r", "out.zst", *DUMP, "--threads", 3, status=3)
    assert len(got) > 10000 and got == dump(TRACE[: len(got)])


def test_pack_never_overwrites_its_input(folder):
    (folder / "in").write_bytes(pcap(TRACE[:5]))
    tq("pack", "in", "-o", "./in", status=2)
