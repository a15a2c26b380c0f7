"""Partial states, merged by the command and on a Dask cluster. A single run gives the expected results."""

import importlib
import os
import signal
import threading
import time

import pytest

from harness import TQ, Packet, ethernet, ip, pcap, read_pcap, run, tq
from harness.marks import needs_module

SAMPLE = TQ.parent / "sample.pcap"
BY_INPUT = [
    "agg count(), sum(len), first(src), last(src), min(ts), count_distinct(src, dport), median(len)",
    "where len > 9999 | agg count(), max(len)",
    "agg n = count(), approx_distinct(dst), collect(dport, 3) by src, proto | top 5 by n",
    "window 7s | agg bytes = sum(len), quantile(len, 0.9) by src | top 2 by bytes",
    "window 100ms fill | agg bytes = sum(len) | window 5s | agg max(bytes), count()",
    "window 6s step 2s | where udp | agg count()",
    "demux proto | window 3s | agg n = count() | select ts, proto, gain = n - prev(n)",
    "stream a = window 1s | agg n = count(); stream b = where udp | window 1s | agg n = count(); a | join b within 0s",
    "mux((where tcp | select len), (where udp | select len)) | agg sum(len), last(len)",
    "where dns | unnest a = dns.a | select ts, dns.qry.name, a",
    "out a = agg count(); out b = window 10s | agg count() by tcp.flags; out c = b | agg max(count)",
]
BY_KEY = [
    "conns | agg n = count(), bytes = sum(len), first(tcp.flags)",
    "conns idle 1s | agg n = count() | window 5s | agg count(), max(n)",
    "conns | agg bytes = sum(len) | top 3 by bytes",
    "demux src | select gap = ts - prev(ts) | mux | agg median(gap)",
    "stream b = where tcp.flags == 0x12; where tcp.flags == 2 | join b on flow == b.flow next 1s | agg max(b.ts - ts)",
    "defrag | conns | agg count(), first(len)",
]


@pytest.fixture
def files(folder):
    stream = read_pcap(SAMPLE.read_bytes())
    (folder / "in").mkdir()
    for i in range(10):
        (folder / "in" / str(i)).write_bytes(pcap(stream[i * 200 : i * 200 + 200]))
    return [f"in/{i}" for i in range(10)]


def store(query, name, *flags, **options):
    tq("-e", query, "--partial", name, *flags, **options)
    return name


@pytest.mark.parametrize("query", BY_INPUT)
def test_parts_of_the_input(files, query):
    parts = [store(query, f"p{i}", "-r", *files[i : i + 3]) for i in range(0, 10, 3)]
    expected = tq("-e", query, "-r", SAMPLE)
    assert tq("merge", "-e", query, *parts) == expected
    tq("merge", "-e", query, *parts[:3], "--partial", "early")
    assert tq("merge", "-e", query, "early", parts[3], "--spill-after", 2, "--batch-size", 3) == expected
    assert "by input" in tq("explain", "-e", query)


@pytest.mark.parametrize("query", BY_KEY)
def test_shares_of_the_keys(files, query):
    parts = [store(query, f"p{i}", "-r", *files, "--share", f"{i}/3") for i in (1, 2, 3)]
    assert sorted(tq("merge", "-e", query, *parts).splitlines()) == sorted(tq("-e", query, "-r", SAMPLE).splitlines())
    assert "share 2/3 is missing" in run("merge", "-e", query, "p1", "p3").stderr
    assert "--share" in run("-e", query, "-r", SAMPLE, "--partial", "whole").stderr
    assert "by key" in tq("explain", "-e", query)


@pytest.mark.parametrize("rest", ["agg n = count() by flow", "select f = flow | window 1m | agg n = count() by f"])
def test_packets_with_no_flow_are_one_group_across_shares(folder, rest):
    frames = [ethernet(ip(f"10.0.0.{host}", "10.0.1.1", 253, b"")) for host in range(20)]
    (folder / "in").write_bytes(pcap([Packet(0, frame) for frame in frames]))
    query = f"defrag | {rest} | select n"
    parts = [store(query, f"p{i}", "-r", "in", "--share", f"{i}/3") for i in (1, 2, 3)]
    assert tq("merge", "-e", query, *parts) == "n\n20\n"


@pytest.mark.parametrize(
    ("query", "operator"),
    [
        ("head 5 | agg count()", "head"),
        ("defrag | agg count()", "defrag"),
        ("defrag | demux flow | head 1 | select ts", "head"),
        ("window 10 rows | agg count()", "window"),
        ("agg max(frame.number)", "frame.number"),
        ("conns | agg n = count() | agg first(n)", "agg"),
        ("out a = conns | agg count(); out b = demux src | head 1 | select ts", "head"),
    ],
)
def test_what_cannot_be_split_is_refused(folder, query, operator):
    outcome = run("-e", query, "-r", SAMPLE, "--partial", "p")
    assert outcome.status == 2 and "cannot be split" in outcome.stderr and operator in outcome.stderr


def test_wrong_parts_are_refused_by_name(folder, files):
    query = "param n = 60; where len > n | agg count() by src"
    good = (folder / store(query, "good", "-r", files[0])).read_bytes()
    (folder / "copy").write_bytes(good)
    store(query, "other", "-r", files[1], "-P", "n=61")
    for name, message in {"copy": "is given twice", "other": "is the partial state of another query"}.items():
        outcome = run("merge", "-e", query, "good", name)
        assert outcome.status == 2 and f"{name}: {message}" in outcome.stderr
    flipped = [good[:at] + bytes([good[at] ^ 0x55]) + good[at + 1 :] for at in range(0, len(good), 7)]
    for data in [good[:-1], good[:20], *flipped]:
        (folder / "bad").write_bytes(data)
        outcome = run("merge", "-e", query, "bad")
        assert outcome.status == 1 and "bad: " in outcome.stderr
    assert tq("merge", "-e", "# relaid\n" + query.replace("; ", "\n"), "good") == tq("-e", query, "-r", files[0])


def test_an_incomplete_part_makes_the_merge_incomplete(folder):
    store("agg count()", "cut", "-r", "-", stdin=SAMPLE.read_bytes()[:-1], status=3)
    assert tq("merge", "-e", "agg count()", "cut", status=3) == f"count\n{len(read_pcap(SAMPLE.read_bytes())) - 1}\n"


@pytest.fixture(scope="module")
def cluster():
    if not (TQ.parent / "python" / "tq").is_dir():
        pytest.skip("needs a build with -DTQ_PYTHON=ON")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TQ.parent / "python")
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
        with importlib.import_module("distributed").Client(**options) as client:
            importlib.import_module("tq.dask")
            yield importlib.import_module("tq"), client


def same_rows(one, other):
    return sorted(map(str, one.to_pylist())) == sorted(map(str, other.to_pylist()))


@needs_module("distributed")
class TestDask:
    @pytest.mark.parametrize("query", [BY_INPUT[0], BY_INPUT[3], BY_INPUT[-1]])
    def test_by_file(self, cluster, files, query):
        package, client = cluster
        assert package.dask.run(query, files[::-1], client=client) == package.run(query, SAMPLE)

    @pytest.mark.parametrize("suffix", ["csv", "arrows", "parquet"])
    def test_files_of_rows(self, cluster, files, folder, suffix):
        package, client = cluster
        columns, question = "select ts, src, len", "window 10s | agg count(), sum(len) by src | sort src"
        paths = [folder / f"{i}.{suffix}" for i in range(len(files))]
        for capture, path in zip(files, paths, strict=True):
            if suffix == "parquet":
                package.to_parquet(columns, capture, path)
            else:
                tq("-r", capture, "-e", f'{columns} | write "{path}"')
        assert package.dask.run(question, paths[::-1], client=client) == package.run(question, SAMPLE)

    def test_by_key(self, cluster, files):
        package, client = cluster
        assert same_rows(package.dask.run(BY_KEY[0], "in", client=client, shares=9), package.run(BY_KEY[0], SAMPLE))

    def test_by_indexed_range_and_from_two_taps(self, cluster, folder):
        package, client = cluster
        stream = read_pcap(SAMPLE.read_bytes())
        for name, part in {"a": stream[:900] + stream[900::2], "b": stream[901::2]}.items():
            (folder / name).write_bytes(pcap(part))
        tq("index", "a", "b", "--every", "16KiB")
        assert len(package._engine.list_pieces(["a"], 100_000)) > 5
        query = BY_INPUT[3]
        assert package.dask.run(query, ["a", "b"], client=client, piece_size=100_000) == package.run(query, ["a", "b"])

    def test_failures_name_their_cause(self, cluster, folder, files):
        package, client = cluster
        (folder / "in" / "notes").write_text("no capture")
        with pytest.raises(package.RunError, match="notes: is not a pcap"):
            package.dask.run("agg count()", "in/*", client=client)
        with pytest.warns(package.TqWarning, match="notes.*skipped"):
            assert package.dask.run("agg count()", "in", client=client) == package.run("agg count()", SAMPLE)
        with pytest.raises(package.QueryError, match="cannot be split: head"):
            package.dask.run("head 1 | select ts", files, client=client)

    def test_a_worker_may_be_killed(self, cluster, files):
        package, client = cluster
        victim, survivor = client.run(os.getpid).items()
        # The survivor is paused, so that the job is still unfinished when the victim holds parts of it.
        os.kill(survivor[1], signal.SIGSTOP)

        def kill():
            while not any(key.startswith("_read") for key in client.has_what()[victim[0]]):
                time.sleep(0.01)
            os.kill(victim[1], signal.SIGKILL)
            os.kill(survivor[1], signal.SIGCONT)

        threading.Thread(target=kill, daemon=True).start()
        assert package.dask.run(BY_INPUT[0], files, client=client) == package.run(BY_INPUT[0], SAMPLE)
        assert victim[1] not in client.run(os.getpid).values()
