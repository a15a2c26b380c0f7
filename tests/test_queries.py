"""The shipped queries: on planted answers, on every real capture, and beside tshark."""

import csv
import io
import random
import re
from collections import Counter
from decimal import Decimal

import pytest

from harness import ROOT, SHARED, packets, pcap, rows, run, tq
from harness.marks import needs_programs, needs_shared
from harness.messages import client_hello, dns_query, tls_record
from harness.planted import PLANTED, A, B, C, S, T
from harness.tshark import tshark

NAMES = sorted(path.stem for path in (ROOT / "queries").glob("*.tq"))
CAPTURES = sorted(path for path in SHARED.glob("captures/*") if re.search(r"\.(pcap|erf)", path.name))


def run_planted(name, folder, *flags):
    taps = {"a.pcap": PLANTED[name].packets, "b.pcap": PLANTED[name].second_tap}
    for file, lines in taps.items():
        (folder / file).write_bytes(pcap(sorted(packets("\n".join(lines)), key=lambda packet: packet.ts)))
    for file, text in PLANTED[name].files.items():
        (folder / file).write_text(text)
    return tq(
        name, "-r", *(file for file, lines in taps.items() if lines), *PLANTED[name].flags.split(), *flags, cwd=folder
    )


def table(output):
    return list(csv.DictReader(io.StringIO(output)))


def real(name, capture, *flags):
    return table(tq(name, "-r", SHARED / "captures" / capture, "--time", "epoch", *flags))


def shortest(cell):
    return f"{Decimal(cell).normalize():f}" if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", cell) else cell or "-"


@pytest.mark.parametrize("flags", ["--threads 1", "--threads 3 --batch-size 3 --no-optimize", "--partitions 3"])
@pytest.mark.parametrize("name", NAMES)
def test_planted_answer(name, flags, tmp_path):
    found = table(run_planted(name, tmp_path, "--time", "epoch", *flags.split()))
    assert [" ".join(shortest(row[each]) for each in PLANTED[name].columns.split()) for row in found] == PLANTED[
        name
    ].rows


@pytest.mark.parametrize("name", NAMES)
def test_opening_comment(name, tmp_path):
    text = (ROOT / "queries" / f"{name}.tq").read_text()
    parts = re.match(
        r"# .*\?\n#\n# Parameters:((?:.*\n)+?)#\n# Sample output:\n((?:#   .*\n)+)#\n(?:#.*\n)+?# Cost: ", text
    )
    assert parts
    assert re.findall(r"^#   (\w+)", parts[1], re.MULTILINE) == re.findall(r"^param (\w+)", text, re.MULTILINE)
    assert parts[2].splitlines()[0].split()[1:] == run_planted(name, tmp_path).splitlines()[0].split(",")


def test_every_section_of_the_overview(tmp_path):
    trace = rf"""1.0 tcp {A}:4000 > {S}:443 len=200 hex={tls_record(client_hello("A.example")).hex()}
                 1.5 tcp {S}:443 > {A}:4000 len=1500
                 2.0 tcp {B}:4001 > {T}:80 len=400 text="GET / HTTP/1.1\nHost: b.example\n\n"
                 3.0 udp {A}:5000 > {S}:53 len=100 hex={dns_query(1, "c.example").hex()}
                 3.5 tcp {C}:4002 > {T}:7000 flags=S len=60
                 3.75 tcp {T}:7000 > {C}:4002 flags=RA ack=1 len=60
                 5.0 tcp {C}:4003 > {T}:7001 flags=S len=70"""
    tq("overview", "-r", "-", "-o", tmp_path, "--time", "epoch", stdin=pcap(packets(trace)))
    found = {
        path.stem: [" ".join(map(shortest, row.values())) for row in table(path.read_text())]
        for path in tmp_path.iterdir()
        if path.stem != "findings"
    }
    assert found == {
        "services": ["tls 1700", "http 400", "unknown 190", "dns 100"],
        "names": ["a.example 1700", "b.example 400"],
        "summary": ["7 2390 1 4 5 4780"],
        "throughput": ["1 13600", "2 3200", "3 1760", "4 0", "5 560"],
        "protocols": ["TCP 2290", "UDP 100"],
        "packet_sizes": ["0 3", "100 1", "200 1", "400 1", "1500 1"],
        "senders": [f"{S} 1500", f"{B} 400", f"{A} 300", f"{C} 130", f"{T} 60"],
        "receivers": [f"{A} 1500", f"{T} 530", f"{S} 300", f"{C} 60"],
        "ports": ["TCP 443 1700", "TCP 80 400", "TCP 4002 120", "UDP 53 100", "TCP 4003 70"],
        "largest_connections": [
            f"{A} 4000 {S} 443 TCP 1700 2 0.5",
            f"{B} 4001 {T} 80 TCP 400 1 0",
            f"{C} 4002 {T} 7000 TCP 120 2 0.25",
            f"{A} 5000 {S} 53 UDP 100 1 0",
            f"{C} 4003 {T} 7001 TCP 70 1 0",
        ],
        "tcp_health": ["4 2 1 0"],
        "dns_names": ["c.example 1"],
        "tls_servers": ["A.example 1"],
        "http_hosts": ["b.example 1"],
    }


def test_a_ranking_for_each_interval(tmp_path):
    found = table(run_planted("top-talkers", tmp_path, "-P", "interval=2s", "-P", "n=1", "--time", "epoch"))
    assert [(shortest(row["ts"]), row["bytes"]) for row in found] == [("0", "3000"), ("2", "600"), ("4", "840")]


def test_split_connections_writes_every_packet_with_ports(tmp_path):
    run_planted("split-connections", tmp_path)
    files = sorted((tmp_path / "connections").iterdir())
    assert [[int(size) for (size,) in rows("-e", "select len", "-r", file)] for file in files] == [
        [1000, 1000, 1000, 500],
        [150] * 4,
        [840],
    ]


@needs_shared
@pytest.mark.parametrize("capture", CAPTURES, ids=[path.name for path in CAPTURES])
def test_the_whole_library_runs(capture, tmp_path):
    (tmp_path / "list.txt").write_text("192.168.0.0/16\ngoogle.com\n")
    outcome = run(*NAMES, "-P", "list=list.txt", "-r", capture, "-o", "results", cwd=tmp_path)
    assert outcome.status in (0, 3) and "error" not in outcome.stderr, outcome.stderr
    assert len(list((tmp_path / "results").iterdir())) >= len(NAMES)


def tshark_rows(capture, condition, fields, *options):
    output = tshark(capture, *options, "-Y", condition, "-Tfields", *(f"-e{field}" for field in fields.split()))
    return [line.split("\t") for line in output.splitlines()]


@needs_shared
@needs_programs("tshark")
class TestBesideTshark:
    @pytest.mark.parametrize("capture", ["http-browsing.pcap", "large-web-browsing.pcap", "large-tls-v4-v6.pcap"])
    def test_conversations(self, capture):
        streams = {}
        for stream, length in tshark_rows(capture, "tcp and not icmp and not icmpv6", "tcp.stream frame.len"):
            streams.setdefault(stream, []).append(int(length))
        ours = [row for row in real("conversations", capture) if row["proto"] == "TCP"]
        totals = [
            tuple(int(row[f"client_{each}"]) + int(row[f"server_{each}"]) for each in ("packets", "bytes"))
            for row in ours
        ]
        assert Counter(totals) == Counter((len(lengths), sum(lengths)) for lengths in streams.values())

    @pytest.mark.parametrize(
        "capture", ["tcp-retransmissions.pcap", "tcp-sack-retransmission.pcap", "large-web-browsing.pcap"]
    )
    def test_retransmissions(self, capture):
        """Data that tshark calls out of order was resent too if the same segment came before."""
        fields = "tcp.stream tcp.srcport tcp.seq tcp.len tcp.analysis.retransmission tcp.analysis.out_of_order"
        theirs, seen = Counter(), set()
        for *segment, is_resent, is_out_of_order in tshark_rows(capture, "tcp.len > 0 and not icmp", fields):
            theirs[segment[0]] += bool(is_resent or (is_out_of_order and tuple(segment) in seen))
            seen.add(tuple(segment))
        ours = real("retransmissions", capture, "-P", "n=1000")
        assert +theirs and sorted(int(row["resent"]) for row in ours) == sorted((+theirs).values())

    @pytest.mark.parametrize(
        "capture",
        ["large-laptop-vpn.pcap", "large-desktop-mixed.pcap", "dns-udp-mixed.pcap", "dns-tcp-one-connection.pcap"],
    )
    def test_dns_latency(self, capture):
        theirs = {}
        condition = "dns.time and (udp.port == 53 or tcp.port == 53) and not icmp"
        for v4, v6, delay in tshark_rows(capture, condition, "ip.src ipv6.src dns.time"):
            theirs.setdefault(v4 or v6, []).append(Decimal(delay))
        ours = {
            row["server"]: (Decimal(row["p50"]), Decimal(row["slowest"]))
            for row in real("dns-latency", capture)
            if row["p50"]
        }
        assert theirs and ours == {
            server: (sorted(each)[(len(each) - 1) // 2], max(each)) for server, each in theirs.items()
        }

    def test_rtp_quality_counts_the_audio_that_follows_a_switch_to_fax(self):
        options = ["-d", "udp.port==16756,rtp", "--disable-protocol", "sdp", "-Y", "rtp.ssrc == 0x0eaf0eaf"]
        theirs = tshark("rtp-fax-call.pcap", *options).splitlines()
        ours = {row["ssrc"]: int(row["packets"]) for row in real("rtp-quality", "rtp-fax-call.pcap")}
        assert ours["0xeaf0eaf"] == len(theirs) > 132

    @pytest.mark.parametrize("capture", ["rtp-sip-call.pcap"])
    def test_rtp_quality(self, capture):
        line = r"(0x\w+) .*? (\d+) +(-?\d+) \(.*\)(?: +[-\d.]+){5} +([\d.]+)"
        theirs = re.findall(line, tshark(capture, "-q", "-z", "rtp,streams"))
        ours = {int(row["ssrc"], 16): row for row in real("rtp-quality", capture, "-P", "least_packets=2")}
        assert theirs and len(ours) == len(theirs)
        for ssrc, count, lost, most_jitter in theirs:
            row = ours[int(ssrc, 16)]
            assert (row["packets"], row["lost"]) == (count, lost)
            assert float(row["max_jitter"]) * 1000 == pytest.approx(float(most_jitter), abs=0.002)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (30, 0), (0, 450), (700, 20), (250, 250)])
def test_around_writes_each_event_as_a_search_of_all_pairs_finds_it(folder, before, after):
    generator = random.Random(before)
    times = sorted(generator.sample(range(1000, 31000, 10), 600))
    triggers = sorted(generator.sample(times, 40))
    lines = [f"{time / 1000} udp 10.0.0.1:1 > 10.0.0.2:{9 if time in triggers else 8}" for time in times]
    (folder / "in").write_bytes(pcap(packets("\n".join(lines))))
    events = []
    for earlier, trigger in zip([-9999, *triggers], triggers, strict=False):
        if trigger - earlier > before + after:
            events.append(set())
        events[-1] |= {time for time in times if trigger - before <= time <= trigger + after}
    tq("around", "-r", "in", "-P", "trigger=udp and dport > 8", "-P", f"before={before}ms", "-P", f"after={after}ms")
    written = [
        [int(Decimal(ts) * 1000) for (ts,) in rows("-e", "select ts", "-r", file)] for file in folder.glob("events/*")
    ]
    assert sorted(written) == [sorted(event) for event in events]
    as_operator = f"around.events(trigger = dport == 9, before = {before}ms, after = {after}ms) | select packets"
    assert rows("-r", "in", "-e", as_operator) == [[str(len(event))] for event in events]


def test_a_trigger_must_be_one_condition(folder):
    for trigger, message in (("tcp.dstprt == 1", "did you mean `tcp.dstport`"), ("tcp | head 1", "one condition")):
        outcome = run("check", "around", "-P", f"trigger={trigger}")
        assert outcome.status == 2 and message in outcome.stderr
