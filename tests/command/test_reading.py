"""What people read: trees and dumps, conversations, fitted series, charts and findings."""

import csv
import io
import re
import shlex
import subprocess

import pytest

from harness import SHARED, TQ, packets, pcap, run, tq
from harness.captures import block, interface_block, packet_block, section_block
from harness.marks import needs_programs, needs_shared
from harness.planted import A, B, S, dns, talk
from harness.terminal import Terminal
from harness.tshark import tshark


def on(lines, *arguments, **options):
    stream = sorted(packets("\n".join(lines)), key=lambda packet: packet.ts)
    return tq(*arguments, "-r", "-", stdin=pcap(stream), **options)


def test_a_tree_has_each_layer_in_order_and_only_the_fields_that_are_there():
    tree = on(
        [r'1 tcp 10.0.0.1:9 > 10.0.0.2:80 flags=PA vlan=7 text="GET /\x1b[2J HTTP/1.1\r\nHost: a\x07\r\n\r\n"'], "-V"
    )
    assert re.findall(r"^(\w+):", tree, re.MULTILINE)[:5] == ["frame", "eth", "vlan", "ip", "tcp"]
    for line in ("  vlan.id: 7", "  tcp.flags: 0x018 PSH ACK", "    tcp.flags.syn: false", "  ip.dst: 10.0.0.2"):
        assert line in tree.splitlines()
    assert not re.search("udp|analysis.retransmission|[\x07\x1b]", tree)


def test_a_tree_shows_a_declared_type_with_its_text_escaped():
    tree = on([r'1 udp text="a\nb"'], "-V", "-e", "type note extends udp { text: string(..) }; where note")
    assert "note\n  note.text: a\\nb\n" in tree


def test_a_dump_follows_the_packets_line():
    lines = on(['1 frame hex="020000000002 020000000001 88b5 411b5b324a"'], "-x").splitlines()
    assert lines[0].startswith("1  1970-01-01T00:00:01") and lines[1:] == [
        "0000  02 00 00 00 00 02 02 00 00 00 00 01 88 b5 41 1b   ..............A.",
        "0010  5b 32 4a                                          [2J",
        "",
    ]


def test_the_list_fits_a_narrow_terminal_and_keeps_its_summaries(tmp_path):
    lines = [
        "1700000000 tcp 192.168.100.200:50000 > 192.168.100.201:443 flags=S",
        "1700000001 udp [2001:db8:1:2:3:4:5:6]:1 > [::1]:2",
    ]
    (tmp_path / "in.pcap").write_bytes(pcap(packets("\n".join(lines))))
    with Terminal([TQ, "-r", tmp_path / "in.pcap"], NO_COLOR="1") as terminal:
        text = terminal.read_all()
    assert max(map(len, text.splitlines())) <= 60 and "50000 > 443 [SYN] seq=0" in text and "22:13:20" in text


TALK = [
    *talk(1, f"{A}:999", f"{S}:7", ">S", "<SA ack=1", '>A seq=4 ack=1 text="lo\\r\\n"', '>A seq=1 ack=1 text="hel"'),
    *talk(1.1, f"{B}:999", f"{S}:7", ">S", "<SA ack=1", '>A seq=1 ack=1 text="other"'),
    *talk(
        2,
        f"{A}:999",
        f"{S}:7",
        '>A seq=1 ack=1 text="hel"',
        '<A seq=1 ack=8 text="one\\x1b"',
        '<A seq=9 ack=8 text="two"',
    ),
]


@pytest.mark.parametrize("condition", ["tcp.stream eq 0", 'payload contains "two"', f"flow == tcp {A}:999-{S}:7"])
@pytest.mark.parametrize("flags", ["--threads 1", "--threads 3 --batch-size 1 --spill-after 1"])
def test_follow_prints_the_whole_conversation_in_order_with_its_gap(condition, flags):
    assert on(TALK, "follow", "-Y", condition, *flags.split()).splitlines() == [
        f"== tcp.stream 0: {A}:999 > {S}:7",
        "> hello",
        r"< one\x1b",
        "<! 4 bytes missing",
        "< two",
    ]


def test_follow_keeps_conversations_apart_and_counts_offsets_over_gaps():
    lines = on(TALK, "follow", "--format", "hex").splitlines()
    assert [line[:18].rstrip() for line in lines[1:6]] == [
        "> 0000  68 65 6c 6",
        "< 0000  6f 6e 65 1",
        "<! 4 bytes missing",
        "< 0008  74 77 6f",
        "",
    ]
    assert lines[6].startswith("== tcp.stream 1")


def test_raw_bytes_of_one_side_warn_of_a_gap():
    stream = pcap(sorted(packets("\n".join(TALK)), key=lambda packet: packet.ts))
    done = run("follow", "-r", "-", "-Y", "tcp.stream == 0", "--format", "raw", "--side", "server", stdin=stream)
    assert done.raw == b"one\x1btwo" and "4 bytes missing at byte 4 of the server's" in done.stderr


def tshark_streams(capture):
    """The bytes of each side of each connection, in no order."""
    numbers = sorted(set(map(int, tshark(capture, "-Y", "tcp.len > 0", "-T", "fields", "-e", "tcp.stream").split())))[
        :20
    ]
    text = tshark(capture, "-q", *(f"-zfollow,tcp,raw,{number}" for number in numbers))
    for number, lines in re.findall(r"Filter: tcp.stream eq (\d+)\nNode 0.*\nNode 1.*\n((?:\t?[0-9a-f]*\n)*)", text):
        chunks = [(line.startswith("\t"), bytes.fromhex(line)) for line in lines.splitlines()]
        chunks = [(side, data) for side, data in chunks if not re.fullmatch(rb"\[\d+ bytes missing in .*\]\0?", data)]
        yield int(number), sorted(b"".join(data for each, data in chunks if each == side) for side in (False, True))


@needs_shared
@needs_programs("tshark")
@pytest.mark.parametrize("capture", sorted(path.name for path in SHARED.glob("captures/http*.pcap*"))[:3])
def test_follow_gives_tsharks_bytes(capture):
    streams = dict(tshark_streams(capture))
    assert streams
    for number, theirs in streams.items():
        flags = ["-r", SHARED / "captures" / capture, "-Y", f"tcp.stream == {number}", "--format", "raw"]
        assert sorted(run("follow", *flags, "--side", side).raw for side in ("client", "server")) == theirs


def test_a_series_is_fitted_for_people_and_exact_for_programs():
    lines = ["0 udp len=1000 repeat=5", "289 udp len=500"]
    table = on(lines, "throughput", "--format", "table", "--time", "epoch").splitlines()
    assert len(table) == 1 + 58 + 1 and table[-1] == "Each row covers 5.0 s."
    assert table[1].split() == "0 5 5000 B 8.0 kb/s".split() and table[-2].split() == "285 1 500 B 800 b/s".split()
    assert len(on(lines, "throughput").splitlines()) == 1 + 290
    assert len(on(lines, "throughput", "--format", "table", "-P", "interval=1s").splitlines()) == 1 + 290


def test_a_fitted_series_shows_no_null_as_zero():
    query = "window 1s fill | agg least = min(ip.ttl) | fit(1s)"
    table = on(["0 udp ttl=7", "2 udp ttl=9"], "-e", query, "--format", "table", "--time", "epoch").splitlines()
    assert [line.split() for line in table[1:]] == [["0", "7"], ["1"], ["2", "9"]]


def marks_of(chart, mark):
    """The line and column of each, from the top left of the plot."""
    lines = [re.split("[┤│]", line)[1] for line in chart.splitlines() if re.search("[┤│]", line)]
    return [(row, column) for row, line in enumerate(lines) for column, each in enumerate(line) if each == mark]


def test_series_of_one_unit_share_a_chart_with_ticks_and_a_legend():
    lines = [f"{time} udp len={100 + 100 * time}" for time in range(5)]
    assert on(lines, "-e", "window 1s | agg sum(len), count()", "--format", "chart").count("└") == 2
    chart = on(
        lines, "-e", "window 1s | agg rising = sum(len), flat = sum(paylen where len == 0) ?? 0", "--format", "chart"
    )
    assert chart.count("└") == 1 and "● rising  x flat" in chart
    assert re.findall(r"(\d+ B) ┤", chart) == ["600 B", "400 B", "200 B", "0 B"]
    assert re.findall(r"00:00:0(\d) ", chart + " ")[:4] == ["0", "1", "2", "3"]
    assert {row for row, _ in marks_of(chart, "x")} == {12}
    # 100 B and 500 B, on an axis of 600 B in 12 lines.
    rising = sorted(marks_of(chart, "●"), key=lambda place: place[1])
    assert (rising[0][0], rising[-1][0]) == (10, 2)


def test_two_amounts_are_a_scatter_plot():
    lines = [f"{i} udp len={100 + i} ttl={i}" for i in range(1, 41)]
    chart = on(lines, "-e", "select ip.ttl, len, caplen", "--format", "chart")
    assert chart.splitlines()[-1].strip() == "ip.ttl" and re.search(r"\n +0 +10 +20 +30 +40\n", chart)
    assert len(marks_of(chart, "x")) == 40


def findings(data, folder):
    (folder / "in.pcap").write_bytes(data)
    done = run("overview", "--only", "findings", "-r", "in.pcap", cwd=folder)
    return list(csv.reader(io.StringIO(done.stdout)))[1:]


HEALTHY = talk(1, f"{A}:999", f"{S}:7", ">S", "<SA ack=1", ">A seq=1 ack=1 pay=10", "<A seq=1 ack=11") + dns(
    2, A, 1, "a.example"
)
TUNNELLED = "hex=4500001c0000000040110000c0a80001c0a800020001003500080000"
TROUBLES = {
    "cut short (1 of 7)": ["3 udp pay=100 snap=60"],
    "follow a gap in their stream (1 of 5)": talk(3, f"{A}:999", f"{S}:7", ">A seq=21 ack=1 pay=10"),
    "acknowledge data that is not in it (1 of 5)": talk(3, f"{A}:999", f"{S}:7", "<A seq=1 ack=21"),
    "No packet comes for 59 minutes on end, of 61": ["3601 udp"],
    "repeat one just before (1 of 8)": ["3 udp id=9", "3.0001 udp id=9"],
    "in tunnels (1 of 7)": [f"3 ip proto=4 {TUNNELLED}"],
    "one direction only (1 of 2)": talk(3, f"{B}:999", f"{S}:7", ">A seq=1 ack=1 pay=10"),
    "sent again (1 of 2)": talk(3, f"{A}:999", f"{S}:7", ">A seq=1 ack=1 pay=10"),
    "answered failed (1 of 2)": dns(3, A, 2, "b.example", rcode=3),
    f"{B} tried 100 TCP ports of 1 host": [f"3 tcp {B}:999 > {S}:{1000 + i} flags=S" for i in range(100)],
    f"{B} tried 1 TCP port of 100 hosts": [f"3 tcp {B}:999 > 10.9.0.{i}:22 flags=S" for i in range(100)],
}


def test_a_healthy_capture_has_no_findings(tmp_path):
    assert findings(pcap(packets("\n".join(HEALTHY))), tmp_path) == []
    assert "Nothing stands out." in on(HEALTHY, "overview", "--format", "table")


def test_retries_stray_resets_and_a_few_ports_are_no_scan(tmp_path):
    retries = [f"3 tcp {A}:{2000 + i} > {S}:22 flags=S" for i in range(150)]
    resets = [f"4 tcp {S}:{3000 + i} > 10.9.0.{i}:{4000 + i} flags=RA" for i in range(150)]
    few = [f"5 tcp {B}:999 > {S}:{1000 + i} flags=S" for i in range(99)]
    assert findings(pcap(packets("\n".join(HEALTHY + retries + resets + few))), tmp_path) == []


@pytest.mark.parametrize("words", TROUBLES)
def test_each_trouble_is_one_finding_with_a_command_that_runs(words, tmp_path):
    [(finding, command)] = findings(pcap(packets("\n".join(HEALTHY + TROUBLES[words]))), tmp_path)
    assert words in finding
    done = subprocess.run([TQ, *shlex.split(command)[1:]], cwd=tmp_path, capture_output=True, check=True)
    assert len(done.stdout.splitlines()) > 1


def test_drops_that_the_capture_recorded_are_a_finding(tmp_path):
    [packet] = packets("1 udp")
    statistics = block(5, bytes(12), {5: (42).to_bytes(8, "little")})
    [(finding, _)] = findings(section_block() + interface_block() + packet_block(packet, 1) + statistics, tmp_path)
    assert "dropped 42 packets" in finding


@pytest.mark.parametrize("query", [["overview"], ["-e", "dedup | conns | agg n = count() | agg sum(n), count()"]])
def test_shares_of_the_keys_merge_to_the_same_result(query, tmp_path):
    (tmp_path / "in.pcap").write_bytes(pcap(packets("\n".join(HEALTHY + TROUBLES["repeat one just before (1 of 8)"]))))
    for share in "123":
        tq(*query, "-r", "in.pcap", "--share", f"{share}/3", "--partial", share, cwd=tmp_path)
    merged, whole = tq("merge", *query, *"123", cwd=tmp_path), tq(*query, "-r", "in.pcap", cwd=tmp_path)
    assert sorted(merged.splitlines()) == sorted(whole.splitlines())
