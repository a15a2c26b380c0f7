"""State that really outgrows the budget, under each policy. The answers follow from how the trace is made."""

import json
import os
import resource
import signal
import struct
import subprocess
import time

import pytest

from harness import TQ, Packet, ethernet, ip, packets, pcap, rows, run, tq, udp
from harness.command import IS_INSTRUMENTED

SENDERS = 300_000
LIMIT = 32 << 20
SMALL = ["--memory", LIMIT]
HOSTS = "agg n = count(), bytes = sum(len) by src, dst, dport"
BY_THOUSAND = "demux k = frame.number % 1000"
SUM = 1000 * sum(range(1, 601))  # of the numbers that each record has within its key


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    """Each sender sends twice, a whole round apart: 100 bytes and then 200, one packet every 10 microseconds."""
    start = pcap(packets("0 udp"))
    header, frame = start[:24], start[40:]
    path = tmp_path_factory.mktemp("flood") / "flood.pcap"
    with path.open("wb") as out:
        out.write(header)
        scale = 1000 if header[:4] == b"\x4d\x3c\xb2\xa1" else 1
        for i in range(2 * SENDERS):
            record = struct.pack("<IIII", i // 100_000, i % 100_000 * 10 * scale, len(frame), 100 + i // SENDERS * 100)
            out.write(record + frame[:26] + struct.pack("!I", 0x0B000000 + i % SENDERS) + frame[30:])
    return path


def stats_of(flood, tmp_path, query, *flags):
    outcome = run(
        "-r", flood, "-e", query, "--no-header", "--time", "epoch", f"--stats={tmp_path}/stats.json", *SMALL, *flags
    )
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert IS_INSTRUMENTED or stats["peak_memory"] <= LIMIT
    return outcome, stats


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            f"{HOSTS} | agg count(), min(n), max(n), min(bytes), last(src), unordered = count(where prev(src) >= src)",
            f"{SENDERS},2,2,300,11.4.147.223,0",
        ),
        (f"window 1m | {HOSTS} | agg count(), sum(n)", f"0.000000000,{SENDERS},{2 * SENDERS}"),
        ("conns | agg n = count() | agg count(), min(n), count(where prev(ts) >= ts)", f"{SENDERS},2,0"),
        (
            "conns | agg " + ", ".join(f"s{i} = sum(len + {i})" for i in range(20)) + " | agg sum(s19)",
            str(338 * SENDERS),
        ),
        ("distinct src, dst, ts | agg count()", str(2 * SENDERS)),
        (
            "demux flow | set gap = ts - prev(ts) | mux | agg count(gap), min(gap), max(gap)",
            f"{SENDERS},3.000000000,3.000000000",
        ),
        (
            "sort src desc | agg count(), first(len), last(len), count(where prev(src) < src)",
            f"{2 * SENDERS},100,200,0",
        ),
        ("demux src | top 1 by len | mux | agg count(), min(len), count(where prev(src) >= src)", f"{SENDERS},200,0"),
        ("agg count_distinct(src, ts), median(ts)", f"{2 * SENDERS},2.999990000"),
        ("agg m = median(len), k = count_distinct(ts) by src | agg count(), max(m), min(k)", f"{SENDERS},100,2"),
        (
            "stream t = agg n = count()\njoin t all | agg count(), sum(t.n), last(src)",
            f"{2 * SENDERS},{4 * SENDERS**2},11.4.147.223",
        ),
        (
            "join packets as b on src == b.src last 1h | agg count(), sum(b.len), min(len)",
            f"{SENDERS},{100 * SENDERS},200",
        ),
        (
            "left join one packets as b on src == b.src next 4s | agg count(), sum(b.len), count(where prev(ts) >= ts)",
            f"{2 * SENDERS},{200 * SENDERS},0",
        ),
        ("semi join packets as b on src == b.src and len < b.len all | agg count(), max(len)", f"{SENDERS},100"),
        (
            "stream c = conns | agg n = count()\njoin c on src == c.client within 1s | agg count(), sum(c.n)",
            f"{SENDERS},{2 * SENDERS}",
        ),
        (
            "conns idle 4s | agg n = count() | window 1s | agg c = count() | window 2 rows moving | agg s = sum(c)"
            "| agg count(), min(s), max(s)",
            "2,200000,200000",
        ),
        ("conns | demux flow | window 1s | agg n = count() | mux | mux | agg count(), max(n)", f"{2 * SENDERS},1"),
        # A thousand keys, all known from the start, whose state then grows.
        (f"{BY_THOUSAND} | window 1m moving | agg n = count(), m = min(len) | mux | agg sum(n), max(m)", f"{SUM},100"),
        (f"{BY_THOUSAND} | window 1m moving | agg n = count_distinct(ts) | mux | agg sum(n)", f"{SUM}"),
        (
            f"{BY_THOUSAND} | select n = running(count_distinct(ts)), m = running(median(ts))"
            " | mux | agg sum(n), max(m)",
            f"{SUM},2.999990000",
        ),
        (f"{BY_THOUSAND} | top 500 by ts | mux | agg count(), min(ts)", "500000,1.000000000"),
        (f"{BY_THOUSAND} | agg c = collect(ts, 1000) | mux | unnest t = c | agg count(), max(t)", "600000,5.999990000"),
        # No key divides these.
        (
            "window 1m moving | agg n = count(), m = max(ts) | agg sum(n), max(m)",
            f"{SENDERS * (2 * SENDERS + 1)},5.999990000",
        ),
        ("join one packets as b last 1h | agg count(), sum(ts - b.ts), min(b.src)", "599999,5.999990000,11.0.0.0"),
    ],
)
def test_spilling_is_exact_and_within_the_limit(flood, tmp_path, query, expected):
    outcome, stats = stats_of(flood, tmp_path, query, "--temp-dir", tmp_path)
    assert (outcome.status, outcome.stdout) == (0, expected + "\n")
    assert stats["spilled_bytes"] > 0
    assert os.listdir(tmp_path) == ["stats.json"]


@pytest.mark.parametrize("flags", [[], ["--memory", "112MiB"], ["--spill-after", "5000"]])
def test_threads_that_divide_the_keys_keep_their_order(flood, flags):
    query = f"{HOSTS} | agg count(), min(n), count(where prev(src) >= src)"
    assert rows("-r", flood, "-e", query, "--threads", "7", *flags) == [[str(SENDERS), "2", "0"]]


def test_eviction_closes_groups_early_and_loses_no_record(flood, tmp_path):
    outcome, stats = stats_of(flood, tmp_path, f"{HOSTS} | agg count(), sum(n)", "--overflow", "evict")
    groups, total = map(int, outcome.stdout.split(","))
    assert (outcome.status, total) == (3, 2 * SENDERS)
    assert groups > SENDERS and stats["evicted"] and stats["spilled_bytes"] == 0
    assert "agg at -e:1:1" in run("-r", flood, "-e", f"{HOSTS} | agg count()", *SMALL, "--overflow", "evict").stderr


def test_a_library_that_the_run_loads_leaves_less_for_state(flood, tmp_path):
    def groups_kept(function):
        query = f'where {function}(string(len)) != "" | {HOSTS} | agg count()'
        return int(stats_of(flood, tmp_path, query, "--overflow", "drop", "--threads", 1)[0].stdout)

    assert 0 < groups_kept("sha256") < groups_kept("lower") < SENDERS


def test_dropping_counts_every_record_that_it_refuses(flood, tmp_path):
    outcome, stats = stats_of(flood, tmp_path, f"{HOSTS} | agg sum(n), min(n)", "--overflow", "drop")
    kept, least = map(int, outcome.stdout.split(","))
    dropped = stats["dropped"]
    assert (outcome.status, least) == (3, 2)
    assert kept + (dropped if isinstance(dropped, int) else sum(dropped.values())) == 2 * SENDERS


@pytest.mark.parametrize("policy", ["evict", "drop"])
@pytest.mark.parametrize(
    "query",
    [
        "left join one packets as b on src == b.src next 4s | agg count(), count(b.ts)",
        "join packets as b on src == b.src last 1h | agg count()",
        "semi join packets as b on src == b.src all | agg count()",
        "mux(packets, (anti join (where len < 0) next 4s)) | agg count(), max(src)",
        "window 1m moving | agg m = max(ts) | agg max(m)",
        f"{BY_THOUSAND} | window 1m moving | agg m = max(ts) | mux | agg max(m)",
        "select n = running(count_distinct(ts, src)) | agg max(n)",
        f"{BY_THOUSAND} | agg c = collect(ts, 1000) | mux | agg max(c[0])",
        "sort src | agg count(), max(ts)",
        "conns | demux flow | window 1m | agg n = count() | mux | mux | agg count()",
    ],
)
def test_no_operator_stops_a_run_that_may_lose_state(flood, tmp_path, query, policy):
    outcome, stats = stats_of(flood, tmp_path, query, "--overflow", policy)
    assert outcome.status == 3, outcome.stderr
    assert stats["evicted" if policy == "evict" else "dropped"] and stats["spilled_bytes"] == 0


def test_a_left_join_that_evicts_gives_every_row(flood, tmp_path):
    query = "left join one packets as b on src == b.src next 4s | agg count(), count(where prev(ts) >= ts)"
    assert stats_of(flood, tmp_path, query, "--overflow", "evict")[0].stdout == f"{2 * SENDERS},0\n"


LARGE = 1500


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Payloads of 60 kB that all differ, each from its own port, and then as many packets with none."""
    path = tmp_path_factory.mktemp("large") / "large.pcap"
    bodies = [(i, b"%04d" % i * 15_000) for i in range(LARGE)] + [(i, b"") for i in range(LARGE)]
    frames = (ethernet(ip("10.0.0.1", "10.0.0.2", 17, udp(1 + i, 9, body))) for i, body in bodies)
    path.write_bytes(pcap([Packet(turn * 10**6, frame) for turn, frame in enumerate(frames)]))
    return path


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("agg n = count() by payload | agg count() by payload | agg count()", LARGE + 1),
        ("distinct payload | agg count()", LARGE + 1),
        ("agg p = first(payload) by sport | agg count_distinct(p)", LARGE),
        ("conns | agg p = max(payload) | agg count_distinct(p)", LARGE),
        ("sort payload desc | agg count_distinct(payload)", LARGE + 1),
        ("top 1000 by payload | agg count_distinct(payload)", 1000),
        ("demux sport | top 1 by len | mux | agg count_distinct(payload)", LARGE),
        ("select p = running(first(payload)) | agg n = count() by p | agg sum(n)", 2 * LARGE),
        ("demux sport | select p = prev(payload) | mux | agg count_distinct(p)", LARGE),
        ("demux sport | window 1m moving | agg p = max(payload) | mux | agg count_distinct(p)", LARGE),
        ("join packets as b on sport == b.sport last 1m | agg count_distinct(b.payload)", LARGE),
        ("anti join packets as b on payload == b.payload within 1m | agg count()", LARGE),
    ],
)
def test_large_values_keep_to_the_limit(large, tmp_path, query, expected):
    outcome, _ = stats_of(large, tmp_path, query)
    assert (outcome.status, outcome.stdout) == (0, f"{expected}\n")


def test_an_interrupt_ends_the_replay_of_spilled_state(flood):
    command = [TQ, "-r", flood, "-e", HOSTS, "--memory", "32MiB", "--no-header"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        # The first row comes once the input has ended, and the pipe then holds tq back.
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        time.sleep(0.2)
        lines = process.stdout.readlines()
        assert (process.wait(), "interrupted while spilled state" in process.stderr.read()) == (3, True)
    assert len(lines) < SENDERS / 2


@pytest.mark.parametrize(
    ("query", "flags", "message"),
    [
        (HOSTS, ["--overflow", "fail"], "agg at -e:1:1 needs more than"),
        ("join packets as b on src == b.src last 1h", ["--overflow", "fail"], "join at -e:1:1 needs more than"),
        ("window 1m moving | agg max(ts)", ["--temp-dir", "/nonexistent"], "cannot create a temporary file in"),
        (HOSTS, ["--temp-dir", "/nonexistent"], "cannot create a temporary file in /nonexistent"),
    ],
)
def test_state_that_cannot_be_held_is_an_error(flood, query, flags, message):
    outcome = run("-r", flood, "-e", query, *SMALL, *flags)
    assert outcome.status == 1
    assert message in outcome.stderr and "\nhint: " in outcome.stderr


def test_a_full_temporary_disk(flood, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    outcome = run("-r", flood, "-e", HOSTS, *SMALL, "--temp-dir", tmp_path, preexec_fn=limit_files)
    assert (outcome.status, outcome.stdout.count("\n") < 2, os.listdir(tmp_path)) == (1, True, [])
    assert f"cannot write a temporary file in {tmp_path}" in outcome.stderr


def test_a_kill_while_spilling_leaves_nothing(flood, tmp_path):
    command = [TQ, "-r", "-", "-e", HOSTS, "--memory", "32MiB", "--temp-dir", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(flood.read_bytes())
        process.stdin.flush()
        folder = f"/proc/{process.pid}/fd"
        spills = [name for name in os.listdir(folder) if os.readlink(f"{folder}/{name}").startswith(str(tmp_path))]
        modes = {os.stat(f"{folder}/{name}").st_mode & 0o777 for name in spills}
        process.kill()
    assert (modes, os.listdir(tmp_path)) == ({0o600}, [])


def test_a_fixed_need_that_cannot_fit_is_refused_before_the_run(flood):
    queries = "\n".join(f"out r{i} = where len > {i} | agg count() by src" for i in range(1000))
    outcome = run("-r", flood, "-e", queries, *SMALL)
    assert outcome.status == 1 and "before any packet is read" in outcome.stderr


def test_explain_names_what_does_not_fit(flood):
    text = tq("explain", "-r", flood, "-e", f"out small = agg count()\nout large = {HOSTS}", *SMALL)
    assert "It does not fit" in text and "agg at -e:2:13, for `large`" in text and "Give --memory" in text
