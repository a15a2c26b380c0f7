"""Operators that are divided among threads give the bytes that one thread gives, on traces of many chunks."""

import random

import pytest

from harness import ROOT, TQ, ethernet, ip, pcap, read_pcap, run, tcp, tq, udp
from harness.planted import PLANTED
from harness.wire import SECOND, Packet

WAYS = [
    "--threads 2 --partitions 2",
    "--threads 3 --partitions 5 --batch-size 50",
    "--threads 7 --partitions 7 --spill-after 40",
]
# Each query, and what `explain` says that it is divided by.
QUERIES = [
    ("agg count(), last(len) by src, dport", "src, dport"),
    ("window 2s | agg count_distinct(len), first(ts) by dst | agg count(), first(dst)", "dst"),
    ("window 3s step 1s | agg median(len), approx_top(src, 3)", "window"),
    ("conns idle 2s | agg count(), sum(len where from_client) | window 1s | agg count(), first(client)", "flow"),
    ("window 5s | conns | agg count(), last(len)", "flow"),
    ("conns idle 1s | head 2 | select ts, len, client_port", "flow"),
    ("conns idle 3s | demux from_client | set gap = ts - prev(ts) | mux from_client | agg max(gap)", "flow"),
    ("demux src | window idle 300ms | agg count() | mux | select ts, src, count, running(count())", "src"),
    ("demux dst | window 3 rows | agg sum(len)", "dst"),
    ("tag_fragments | conns idle 2s | agg count(), sum(len)", "pair of hosts"),
    ("select frame.number, tcp.time_delta, tcp.analysis.retransmission", "flow"),
    # Packets that have no flow are one group, whatever their hosts.
    ("tag_fragments | agg count(), sum(int(tcp.analysis.resent)) by flow", "pair of hosts"),
    ("stream b = where len > 90\njoin b on flow == b.flow next 1s | select ts, len, other = b.len", "flow"),
    (
        "stream b = where udp\nleft join one b on dport == b.sport and src == b.dst within 50ms | select ts, b.ts",
        "dport, src",
    ),
    ("stream b = where tcp\nanti join b on src == b.dst last 20ms | window 1s | agg count(), last(len)", "src"),
    ("defrag | conns | agg count(), sum(len)", "pair of hosts"),
    (
        "mux((conns idle 1s | agg n = count() | select n), (demux src | window idle 1s | agg n = count() | select n))",
        "src",
    ),
    # The rest are divided after another operator.
    ("conns idle 1s | agg n = count() | agg median(n), first(client_port) by client", "client"),
    ("conns idle 1s | agg n = count() | window 2s | agg median(n) by client | agg count(), last(client)", "client"),
    (
        "conns idle 1s | agg count() | demux client | window idle 1s | agg n = count() | mux | window 1s | sort n",
        "client",
    ),
    ("decap | messages | select ts, frame.number, exchange", "flow"),
    ("decap | conns idle 2s | agg count(where tcp.analysis.resent)", "flow"),
    (
        "stream b = conns idle 300ms | agg n = count()\n"
        "left join b on src == b.client next 200ms | window 1s | agg count(), last(b.n)",
        "src",
    ),
    (
        "stream b = conns idle 300ms | agg n = count()\n"
        "b | join one b as c on client == c.client within 1s | window 500ms | agg count(), first(c.n)",
        "client",
    ),
]


def disturbed_trace(chance):
    """Connections, fragments in any order, packets with no flow, late packets and a restart of the clock."""
    trace, now = [], 1000 * SECOND
    for number in range(9000):
        now += chance.choice([0, 10**6, 5 * 10**6]) - (500 * SECOND if number == 6000 else 0)
        client, server = f"10.0.0.{chance.randint(1, 40)}", f"10.0.1.{chance.randint(1, 3)}"
        ends = [(client, 4000 + chance.randint(0, 5)), (server, 80)]
        (src, sport), (dst, dport) = chance.sample(ends, 2)
        payload = bytes(chance.randint(0, 60))
        flags = chance.choice(["A"] * 8 + ["S", "SA", "FA", "R"])
        bodies = [ip(src, dst, 6, tcp(sport, dport, payload, flags=flags, seq=chance.randint(0, 300)))]
        if number % 10 == 0:
            whole = udp(sport, dport, bytes(40))
            bodies = [
                ip(src, dst, 17, whole[at : at + 16], ident=number, offset=at, more=at < 32) for at in (0, 16, 32)
            ]
            chance.shuffle(bodies)
        elif number % 17 == 0:
            bodies = [ip(src, dst, 89, payload)]
        trace += [Packet(now - (3 * SECOND if number % 701 == 700 else 0), ethernet(body)) for body in bodies]
    return trace


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("threads") / "in.pcap"
    path.write_bytes(pcap(disturbed_trace(random.Random(1))))
    return path


def outcome(*arguments, **options):
    done = run(*arguments, **options)
    assert done.status in (0, 3), done.stderr
    return done.status, done.stdout


@pytest.mark.parametrize(("query", "key"), QUERIES)
def test_divided_operators(trace, query, key):
    assert f" by {key}.\n" in tq("explain", "-e", query)
    expected = outcome("-e", query, "-r", trace, "--threads", 1, "--no-optimize")
    assert expected[1].count("\n") > 10
    for way in WAYS:
        assert outcome("-e", query, "-r", trace, *way.split()) == expected, way


@pytest.mark.parametrize("way", WAYS)
def test_the_shipped_queries_together(way, tmp_path):
    names = [path.stem for path in sorted((ROOT / "queries").glob("*.tq"))]
    names = [name for name in names if not (PLANTED[name].flags or PLANTED[name].files or PLANTED[name].second_tap)]

    def results(flags):
        folder = tmp_path / flags.replace(" ", "")
        folder.mkdir()
        outcome(*names, "-r", TQ.parent / "sample.pcap", "--memory", "2GiB", "-o", ".", *flags.split(), cwd=folder)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    expected = results("--threads 1")
    assert len(expected) >= len(names) > 20
    assert results(way) == expected


@pytest.mark.parametrize("threads", [1, 2])
def test_many_queries_that_take_turns(trace, threads, tmp_path):
    query = "\n".join(f"out q{i} = {each}" for i, (each, _) in enumerate(QUERIES) if "\n" not in each)

    def results(name, *flags):
        outcome("-e", query, "-r", trace, "--memory", "2GiB", "-o", f"{tmp_path / name}/", *flags)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    expected = results("plain", "--threads", 1)
    assert len(expected) > 10
    assert results("turns", "--threads", threads, "--partitions", threads) == expected


@pytest.mark.parametrize("flags", ["--format csv", "--format json --time relative", "--format tsv -o ."])
def test_rows_that_threads_print_keep_their_order(trace, flags, tmp_path):
    query = "out rows = select n = frame.number, ts, src, payload"
    printed = tq("-e", query, "-r", trace, "--threads", 3, *flags.split(), cwd=tmp_path)
    lines = (printed or (tmp_path / "rows.tsv").read_text()).splitlines()[0 if "json" in flags else 1 :]
    numbers = [int(line.removeprefix('{"n":').replace("\t", ",").split(",")[0]) for line in lines]
    assert numbers == list(range(1, len(read_pcap(trace.read_bytes())) + 1))


def test_one_flow_stays_whole():
    one_flow = [Packet(i * 1000, ethernet(ip("10.0.0.1", "10.0.0.2", 17, udp(1, 2)))) for i in range(20_000)]
    flags = ["--threads", 3, "--partitions", 3, "--no-header"]
    assert tq("-e", "conns | agg n = count() | select n", "-r", "-", *flags, stdin=pcap(one_flow)) == "20000\n"
