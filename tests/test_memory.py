"""State that really outgrows the budget, under each policy. The answers follow from how the trace is made."""

import json
import os
import resource
import struct
import subprocess

import pytest

from harness import TQ, packets, pcap, rows, run, tq

SENDERS = 300_000
LIMIT = 32 << 20
SMALL = ["--memory", LIMIT]
HOSTS = "agg n = count(), bytes = sum(len) by src, dst, dport"
IS_SANITIZED = b"libasan" in TQ.read_bytes() or b"libtsan" in TQ.read_bytes()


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
    assert IS_SANITIZED or stats["peak_memory"] <= LIMIT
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


def test_dropping_counts_every_record_that_it_refuses(flood, tmp_path):
    outcome, stats = stats_of(flood, tmp_path, f"{HOSTS} | agg sum(n), min(n)", "--overflow", "drop")
    kept, least = map(int, outcome.stdout.split(","))
    dropped = stats["dropped"]
    assert (outcome.status, least) == (3, 2)
    assert kept + (dropped if isinstance(dropped, int) else sum(dropped.values())) == 2 * SENDERS


@pytest.mark.parametrize(
    ("query", "flags", "message"),
    [
        (HOSTS, ["--overflow", "fail"], "agg at -e:1:1 needs more than"),
        ("join packets as b on src == b.src last 1h | select b.payload", [], "join at -e:1:1 needs more than"),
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
