"""`flows` and `sampled_packets`: on messages built by the standards, and on softflowd's beside nfdump."""

import json
import random
import re
import signal
import socket
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from harness import TQ, Packet, ethernet, ip, pcap, read_pcap, rows, run, tcp, tq, udp
from harness.exports import (
    BASIC,
    NOW,
    ROUTER,
    VARIABLE,
    data,
    example,
    flow_sample,
    flow_set,
    message,
    netflow5,
    opaque,
    sampled_header,
    sent,
    sflow,
    template,
    words,
)
from harness.marks import needs_programs

A, B = "10.0.0.1", "10.0.0.2"
SAMPLE = TQ.parent / "sample.pcap"
COUNTS = [(1, 4)]
both_versions = pytest.mark.parametrize("version", [9, 10])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(packets, columns, *flags, operator="flows", **losses):
    """The rows as text, with times in seconds from NOW and `-` for null. The run must report exactly these losses."""
    Path("in").write_bytes(packets if isinstance(packets, bytes) else pcap(packets))
    query = f"{operator} | select {columns}"
    found = rows("-e", query, "-r", "in", "--stats=stats", *flags, status=3 if losses else 0)
    assert json.loads(Path("stats").read_text()).get("flow_losses", {}) == losses
    return [
        " ".join(f"{float(c) - NOW:g}" if re.fullmatch(r"\d{10}\.\d+", c) else c or "-" for c in row or [""])
        for row in found
    ]


def one(version, fields, *records, **header):
    return sent(message(version, template(version, 256, fields), data(256, fields, *records), **header))


def test_netflow5():
    packets = [sent(netflow5((A, B, 3, 2**32 - 1), rate=100), dport=7)]
    assert read(packets, "ts, start, end, src, dst, proto, sport, dport, packets, bytes, sampling_rate") == [
        f"0 -9 -1 {A} {B} TCP 40000 443 3 4294967295 100"
    ]
    columns = "tcp_flags, in_interface, out_interface, src_as, dst_as, vlan, exporter, tos, next_hop, engineId, format"
    assert read(packets, columns) == [f"27 3 4 64500 64501 - {ROUTER} 8 0.0.0.9 2 netflow5"]


@both_versions
def test_reduced_sizes_and_both_versions_of_ip(version):
    fields = [(8, 4), (27, 16), (12, 4), (28, 16), (5, 0), (2, 1), (1, 3), (58, 2)]
    records = [(A, "::", B, "::", 0, 1, 70000, 5), ("0.0.0.0", "2001:db8::1", "0.0.0.0", "2001:db8::2", 0, 255, 9, 0)]
    assert read([one(version, fields, *records)], "src, dst, tos, packets, bytes, vlan, sampling_rate") == [
        f"{A} {B} - 1 70000 5 1",
        "2001:db8::1 2001:db8::2 - 255 9 0 1",
    ]


def test_elements_by_name_and_number():
    fields = [
        (96, VARIABLE),
        (1, 2, 9),
        (1, 8),
        (1, 4, 29305),
        (56, 6),
        (82, 8),
        (225, 4),
        (434, 1),
        (311, 4),
        (276, 1),
    ]
    record = (b"x" * 300, 258, 7, 9, 0x0200000000AB, b"eth0", A, 255, struct.pack(">f", 0.25), 2)
    columns = """length(applicationName), element_9_1.int, hex(element_9_1), bytes, reverse_bytes,
        reverseOctetDeltaCount, sourceMacAddress, interfaceName, postNATSourceIPv4Address, mibObjectValueInteger,
        samplingProbability, dataRecordsReliability, sampling_rate, element_225.addr, flowId"""
    assert read([one(10, fields, record)], columns) == [
        f"300 258 0102 7 9 9 02:00:00:00:00:ab eth0 {A} -1 0.25 false 4 {A} -"
    ]
    assert "octetDeltaCount" in run("check", "-e", "flows | select octetDeltaCont").stderr
    assert not re.search("flow record|octet", run("check", "-e", "flows | select len").stderr)
    assert run("check", "-e", "select octetDeltaCount").status == 2


NTP = (NOW + 2_208_988_800) << 32


@pytest.mark.parametrize(
    ("version", "fields", "record", "times"),
    [
        (9, [(22, 4), (21, 4)], (2**32 - 1500, 1250), "-2.5 0.25"),
        (10, [(22, 4), (21, 4)], (0, 1), "- -"),
        (10, [(160, 8), (22, 4), (21, 4)], (NOW * 1000 - 2**32 - 1000, 2**32 - 1000, 500), "-2 -0.5"),
        (10, [(150, 4), (151, 4)], (NOW - 7, NOW - 3), "-7 -3"),
        (10, [(152, 8), (161, 4)], (NOW * 1000 - 1500, 250), "-1.5 -1.25"),
        (10, [(154, 8), (157, 8)], (NTP - 2**31, NTP + 2**30), "-0.5 0.25"),
        (10, [(158, 4), (159, 4)], (2_000_000, 500_000), "-2 -0.5"),
    ],
)
def test_times(version, fields, record, times):
    assert read([one(version, fields, record, uptime=1000)], "start, end") == [times]


@both_versions
def test_sampling_rates_from_options(version):
    options, flows = [(1 if version == 9 else 149, 4), (48, 1), (50, 4)], [(48, 1), (1, 4)]
    told = message(version, template(version, 300, options, 1), data(300, options, (0, 1, 100), (0, 2, 2000)), domain=6)
    used = one(version, flows, (2, 1), (1, 1), (3, 1), (0, 1), domain=256)
    assert read([sent(told), used], "sampling_rate") == ["2000", "100", "-", "1"]


def test_options_of_the_whole_domain():
    options = [(143, 4), (160, 8), (305, 4), (306, 4)]
    told = message(10, template(10, 300, options, 1), data(300, options, (1, NOW * 1000 - 9000, 1, 49)))
    flows = [one(10, [(22, 4)], (2000,), sequence=1, domain=domain) for domain in (0, 1)]
    assert read([sent(told), *flows], "start, sampling_rate") == ["-7 50", "- 1"]
    early = one(10, COUNTS, (1,), (2,), sequence=2**32 - 2)
    assert read([early, sent(told), flows[0]], "sampling_rate", rate_told_late=2) == ["1", "1", "50"]


def told_rates(version, scope, *rates, **header):
    """Each rate comes after the value of its scope (RFC 7011, 3.4.2.1; RFC 3954, 6.1)."""
    options = [(scope, 4), (34, 4)]
    return sent(message(version, template(version, 300, options, 1), data(300, options, *rates), **header))


def test_options_that_name_their_domain():
    options = [(149, 4), (34, 4), (160, 8)]
    records = (5, 10, NOW * 1000 - 9000), (6, 20, NOW * 1000 - 5000)
    told = sent(message(10, template(10, 300, options, 1), data(300, options, *records)))
    flows = [one(10, [(22, 4)], (1000,), domain=domain, sequence=2) for domain in (5, 6, 0)]
    assert read([told, *flows], "start, sampling_rate") == ["-8 10", "-4 20", "- 1"]
    assert read([flows[0], told], "sampling_rate", rate_told_late=1) == ["1"]


def test_a_rate_of_the_system_that_is_told_late_in_another_domain():
    early, late = (one(9, COUNTS, (1,), domain=1, sequence=i) for i in range(2))
    assert read([early, told_rates(9, 1, (0, 10)), late], "sampling_rate", rate_told_late=1) == ["1", "10"]


@pytest.mark.parametrize(("version", "scope"), [(9, 5), (10, 145)])
def test_sampling_rates_of_templates(version, scope):
    sets = [each for i in (256, 257, 258) for each in (template(version, i, COUNTS), data(i, COUNTS, (1,)))]
    packets = [told_rates(version, scope, (256, 10), (257, 20)), sent(message(version, *sets))]
    assert read(packets, "sampling_rate") == ["10", "20", "-"]


@pytest.mark.parametrize(("version", "scope", "element"), [(9, 3, 141), (10, 141, 141), (10, 143, 143)])
def test_sampling_rates_of_line_cards_and_metering_processes(version, scope, element):
    named, unnamed = one(version, [(element, 4)], (1,), (2,)), one(version, COUNTS, (1,))
    assert read([told_rates(version, scope, (1, 10), (2, 20)), named, unnamed], "sampling_rate") == ["10", "20", "-"]
    assert read([told_rates(version, scope, (1, 10), (2, 10)), unnamed], "sampling_rate") == ["10"]
    assert read([told_rates(version, scope, (1, 10), (1, 20)), unnamed], "sampling_rate") == ["20"]


@both_versions
def test_data_waits_briefly_for_its_template(version):
    packets = [sent(message(version, data(256, COUNTS, (i,)), sequence=i), at) for i, at in enumerate([0, 20, 39])]
    packets.append(sent(message(version, template(version, 256, COUNTS), data(256, COUNTS, (3,)), sequence=3), 40))
    assert read(packets, "ts, bytes", no_template=1) == ["20 1", "39 2", "40 3"]
    windows = "flows | window 10s | agg n = count()"
    assert read(packets, "ts, n", operator=windows, no_template=1) == ["20 1", "30 1", "40 1"]
    assert "3 sets of flow records not read" in run("-e", "flows", "-r", "-", stdin=pcap(packets[:3])).stderr


@both_versions
def test_templates_are_apart_for_exporters_domains_and_ports(version):
    senders = [({}, 0), ({"exporter": "192.0.2.9"}, 0), ({}, 1), ({"sport": 7}, 0)]
    layouts = [[(210, 1 + i), (1, 4 - i)] for i in range(4)]
    packets = [
        sent(message(version, template(version, 256, layout), domain=domain), **where)
        for (where, domain), layout in zip(senders, layouts, strict=True)
    ]
    packets += [
        sent(message(version, flow_set(256, b"\1" * 5), domain=domain, sequence=10 - version), **where)
        for where, domain in [*senders, ({}, 2)]
    ]
    assert read(packets, "bytes", no_template=1) == [str(int.from_bytes(b"\1" * size)) for size in (4, 3, 2, 1)]


@pytest.mark.parametrize(
    ("numbers", "gaps", "missed"),
    [([0, 1, 4, 5, 7], 2, 3), ([0, 1, 3, 2, 4], 0, 0), ([-2, -1, 0, 2], 1, 1), ([900, 901, 0, 1, 2, 4], 1, 1)],
)
@pytest.mark.parametrize("version", [5, 9, 10, "sflow"])
def test_sequence_gaps(version, numbers, gaps, missed):
    """Each message has two records."""

    def packet(number):
        sequence = number * (2 if version in (5, 10) else 1) % 2**32
        if version == "sflow":
            return sent(sflow(flow_sample(), flow_sample(), sequence=sequence))
        if version == 5:
            return sent(netflow5((A, B, 1, 1), (A, B, 1, 1), sequence=sequence))
        return one(version, COUNTS, (1,), (1,), sequence=sequence)

    amount = {"missed_records": 2 * missed} if version in (5, 10) else {"missed_datagrams": missed}
    losses = {"sequence_gaps": gaps, **amount} if gaps else {}
    assert len(read([packet(number) for number in numbers], "ts", **losses)) == 2 * len(numbers)


def test_sflow():
    frame = ethernet(ip(A, B, 6, tcp(1000, 80, bytes(500), flags="S")), vlans=[5])
    v6 = ip("2001:db8::1", "2001:db8::2", 17, udp(7, 53, bytes(9)))
    gateway = opaque(1003, words(1, 9, 64500, 64501, 64502, 1, 2, 2, 64503, 64504, 0, 0))
    samples = [
        flow_sample(sampled_header(frame), gateway, opaque(9 << 12 | 1, b"skipped")),
        opaque(2, words(1, 7, 0)),
        flow_sample(opaque(1001, words(9, 0, 10, 0)), sampled_header(v6, 12), rate=64, expanded=True),
        flow_sample(opaque(3, words(99, 17, 0x0A000002, 0x0A000001, 1, 2, 0, 0))),
    ]
    packets = [sent(sflow(*samples, agent="2001:db8::a"), 1)]
    columns = "src, dport, proto, packets, bytes, sampling_rate, tcp_flags, vlan, in_interface, out_interface"
    assert read(packets, columns + ", src_as, dst_as, exporter, start") == [
        f"{A} 80 TCP 1 562 512 2 5 7 8 64501 64504 2001:db8::a 1",
        "2001:db8::1 53 UDP 1 61 64 - 9 7 - - - 2001:db8::a 1",
        f"{B} 2 UDP 1 99 512 0 - 7 8 - - 2001:db8::a 1",
    ]
    assert read(packets, "ts, len, caplen, src, vlan.id, tcp.stream, sampling_rate", operator="sampled_packets") == [
        f"1 558 128 {A} 5 0 512",
        "1 57 57 2001:db8::1 - - 64",
    ]
    tq("-e", "sampled_packets | where tcp", "-r", "in", "-w", "out.pcap")
    assert [(p.data, p.length) for p in read_pcap(Path("out.pcap").read_bytes())] == [(frame[:128], 558)]


@pytest.mark.parametrize("unknown", [0, 2**32 - 1])
def test_a_vlan_that_an_sflow_agent_does_not_know(unknown):
    switch = opaque(1001, words(unknown, 0, unknown, 0))
    frames = [ethernet(ip(A, B, 17, udp(7, 53)), vlans=vlans) for vlans in ([5], [])]
    samples = [flow_sample(switch, sampled_header(frame)) for frame in frames]
    assert read([sent(sflow(*samples))], "vlan, postVlanId") == ["5 -", "- -"]


def test_a_packet_sampled_by_ipfix():
    frame = ethernet(ip(A, B, 17, udp(7, 53, bytes(100))))
    packets = [one(10, [(323, 8), (410, 2), (315, 200)], (NOW * 1000 - 500, 50, frame[:50]))]
    assert read(packets, "start, end, src, dport, packets, bytes") == [f"-0.5 -0.5 {A} 53 1 142"]
    assert read(packets, "len, caplen", operator="sampled_packets") == ["142 50"]


def test_a_section_from_inside_a_frame_is_no_packet():
    """RFC 7133, 3.1.2."""
    frame = ethernet(ip(A, B, 17, udp(7, 53)))
    packets = [one(10, [(409, 2), (315, VARIABLE)], (0, frame), (14, frame[14:]))]
    assert read(packets, "src, sourceMacAddress is null") == [f"{A} false", "- true"]


def test_microseconds_ignore_their_lowest_11_bits():
    """RFC 7011, 6.1.9."""
    assert read([one(10, [(154, 8), (155, 8)], (NTP + 0x800, NTP + 0xFFF))], "start == end") == ["true"]


def test_a_sampled_packet_with_its_time_in_seconds():
    assert read([one(10, [(322, 4), (313, VARIABLE)], (NOW - 2, ip(A, B, 17, udp(7, 53))))], "start, end") == ["-2 -2"]


def test_elements_pass_through_a_join_and_a_union():
    joined = """stream f = flows | where format == "ipfix"
        flows | where format == "sflow" | join f on proto == f.proto within 5s"""
    assert read(example(), "f.applicationName, samplingInterval", operator=joined) == ["http 512"]
    union = "mux((flows | where dport == 53), (flows | where dport == 22))"
    assert read(example(), "applicationName, samplingInterval", operator=union) == ["dns -", "- 512"]


def test_other_traffic_gives_nothing_and_damage_is_counted():
    assert rows("-e", "flows", "-r", SAMPLE) == []
    question = b"\1\0\0\1" + bytes(6) + b"\7example\3org\0\0\1\0\1"
    assert read([sent(bytes([0, ident]) + question, dport=53) for ident in (5, 9, 10)], "ts") == []
    whole = [sent(netflow5((A, B, 1, 1), (A, B, 1, 2)), dport=7), one(10, COUNTS, (3,), (4,))]
    assert read([replace(p, data=p.data[:-1]) for p in whole], "bytes", damaged=2) == ["1", "3"]
    stream = Packet(0, ethernet(ip(A, B, 6, tcp(9, 4739, message(10)))))
    assert read([stream], "bytes", not_udp=1) == []


def test_fragments_are_joined():
    datagram = udp(9, 2055, netflow5((A, B, 1, 5)))
    parts = [ip(ROUTER, B, 17, datagram[:40], more=True), ip(ROUTER, B, 17, datagram[40:], offset=40)]
    assert read([Packet(0, ethernet(part)) for part in parts], "bytes") == ["5"]


def test_ipfix_files():
    first = message(10, template(10, 256, COUNTS), data(256, COUNTS, (1,)))
    later = message(10, data(256, COUNTS, (2,)), sequence=1, now=NOW + 5)
    assert read(first + later, "ts, bytes, exporter") == ["0 1 -", "5 2 -"]
    withdrawal = message(10, flow_set(2, struct.pack(">HH", 256, 0)), sequence=1)
    assert read(first + withdrawal + later, "bytes", no_template=1) == ["1"]
    assert read([sent(each) for each in (first, withdrawal, later)], "bytes") == ["1", "2"]
    outcome = run("-e", "flows | select bytes", "-r", "-", stdin=first + bytes(20))
    assert (outcome.status, outcome.stdout) == (3, "bytes\n1\n") and "claims version 0" in outcome.stderr
    assert "holds IPFIX messages, not packets" in run("top-talkers", "-r", "-", stdin=first).stderr


@pytest.mark.parametrize(("kind", "expected"), [(2, ["2 1"]), (3, ["1 1", "2 1"])], ids=["of flows", "of options"])
def test_the_withdrawal_of_all_templates(kind, expected):
    """It holds for one kind of template and one domain, and not over UDP (RFC 7011, 8.1 and 8.4)."""
    options = [(144, 4), (34, 4)]
    messages = [
        message(10, template(10, 256, COUNTS), template(10, 257, options, 1)),
        message(10, template(10, 256, COUNTS), domain=1),
        message(10, flow_set(kind, struct.pack(">HH", kind, 0)), data(257, options, (1, 10)), data(256, COUNTS, (1,))),
        message(10, data(256, COUNTS, (2,)), domain=1),
    ]
    assert read(b"".join(messages), "bytes, sampling_rate", no_template=1) == expected
    assert read([sent(each) for each in messages], "bytes, sampling_rate") == ["1 10", "2 1"]


@both_versions
def test_a_number_passes_between_the_kinds_of_template(version):
    options = [(1, 4), (34, 4)]
    told = sent(message(version, template(version, 256, options, 1), data(256, options, (0, 10))))
    assert read(
        [sent(message(version, template(version, 256, BASIC))), told, one(version, COUNTS, (7,))],
        "bytes, sampling_rate",
    ) == ["7 10"]


def test_a_withdrawal_leaves_the_templates_of_other_files():
    Path("other").write_bytes(
        message(10, template(10, 256, COUNTS)) + message(10, data(256, COUNTS, (1,)), now=NOW + 2)
    )
    withdrawal = message(10, template(10, 256, BASIC), flow_set(2, struct.pack(">HH", 2, 0)), now=NOW + 1)
    assert read(withdrawal, "bytes", "-r", "other") == ["1"]


@pytest.mark.parametrize(
    ("now", "sequence", "padding"),
    [(0x65534141, 0x002C0041, "\na,b\n1,2".encode("utf-16-be")), (NOW, 0x02000038, bytes(8) + b"\x30\0\xff\xff")],
    ids=["UTF-16", "ERF"],
)
def test_an_ipfix_file_is_not_taken_for_another_format(now, sequence, padding):
    """As ERF, the sequence number is the type and size of a record, and the padding is the header of the next."""
    fields = [(1, 4), (210, 16)]
    first = message(10, template(10, 256, fields), sequence=sequence, now=now)
    later = message(10, data(256, fields, (7, padding)), sequence=sequence, now=now)
    assert read(first + later, "bytes") == ["7"]


def test_the_options_of_a_file_hold_only_for_those_that_continue_it():
    """Each file is a session (RFC 5655, 7.1), but collectors also cut one into files. `told` has two records."""
    options, fields = [(144, 4), (34, 4), (160, 8)], [(22, 4)]
    flows = template(10, 256, fields), data(256, fields, (1000,))
    told = message(10, template(10, 257, options, 1), data(257, options, (1, 100, NOW * 1000 - 9000)), *flows)
    Path("other").write_bytes(message(10, *flows, now=NOW + 1))
    assert read(told, "start, sampling_rate", "-r", "other") == ["-8 100", "- -"]
    Path("other").write_bytes(message(10, *flows, now=NOW + 1, domain=9))
    assert read(told, "start, sampling_rate", "-r", "other") == ["-8 100", "- 1"]
    for name, sequence in (("other", 2), ("third", 3)):
        Path(name).write_bytes(message(10, *flows, now=NOW + sequence, sequence=sequence))
    assert read(told, "start, sampling_rate", "-r", "other", "-r", "third") == ["-8 100"] * 3
    Path("other").write_bytes(message(10, flows[1], now=NOW + 1))
    assert read(told, "flowStartSysUpTime", "-r", "other") == ["1000", "1000"]


@pytest.mark.parametrize(
    "query",
    [
        "stream flows = where udp\nflows | agg count()",
        "op flows() = where udp\nflows | agg count()",
        'import "flows.tq"\nflows | agg count()',
        "agg flows = count() | select flows",
        "stream flows = flows | where proto == TCP and bytes != 900\nflows | agg count()",
    ],
)
def test_a_users_name_stays_theirs(query):
    Path("flows.tq").write_text("where udp")
    assert rows("-e", query, "-r", "-", stdin=pcap(example())) == [["3"]]


@pytest.mark.parametrize("seed", range(3))
def test_random_exports_however_they_are_run(seed):
    chance, packets, expected = random.Random(seed), [], Counter()
    layouts, numbers = {}, Counter()
    for step in range(600):
        sender = (f"192.0.2.{chance.randrange(12)}", chance.choice([9, 10]), chance.randrange(2))
        exporter, version, domain = sender
        sizes = [(2, chance.randint(1, 8)), (1, chance.randint(2, 8)), (8, 4), (96, VARIABLE)]
        is_new = sender not in layouts
        fields = layouts[sender] = layouts.get(sender) or chance.sample(sizes, 4)
        flows = [
            {8: f"10.0.0.{chance.randrange(9)}", 2: 1, 1: chance.randrange(9999), 96: b"a" * chance.randrange(300)}
            for _ in range(chance.randint(1, 4))
        ]
        expected.update((exporter, flow[8], str(flow[1]), str(len(flow[96]))) for flow in flows)
        sets = [(data(256, fields, *([flow[number] for number, _ in fields] for flow in flows)), len(flows))]
        if is_new:
            sets.insert(chance.randrange(2), (template(version, 256, fields), 0))
        for each, count in sets:
            packets.append(sent(message(version, each, sequence=numbers[sender], domain=domain), step / 8, exporter))
            numbers[sender] += count if version == 10 else 1
    Path("in").write_bytes(pcap(packets))
    query = "flows | select exporter, src, bytes, length(applicationName)"
    plain = rows("-e", query, "-r", "in", "--threads", 1)
    assert Counter(map(tuple, plain)) == expected
    for flags in (["--threads", 3, "--batch-size", 7, "--partitions", 3], ["--spill-after", 2], ["--no-optimize"]):
        assert rows("-e", query, "-r", "in", *flags) == plain
    total = "flows | agg sum(bytes)"
    for i in (1, 2):
        tq("-e", total, "-r", "in", "--partial", f"p{i}", "--share", f"{i}/2")
    assert rows("merge", "-e", total, "p1", "p2") == [[str(sum(int(row[2]) for row in expected.elements()))]]


def test_a_flood_of_templates_and_orphans_is_bounded():
    wide = [(1, 4)] * 1000
    packets = [sent(message(10, template(10, 256 + i, wide), flow_set(9999, bytes(8000)))) for i in range(2000)]
    packets.append(one(10, BASIC, (A, B, 6, 1, 2, 3, 4)))
    assert read(packets, "bytes", "--memory", "48MiB", "--threads", 1, "--overflow", "fail", no_template=2000) == ["4"]


def await_socket(port, is_ready=lambda queued: True):
    for _ in range(3000):
        table = Path("/proc/net/udp").read_text() + Path("/proc/net/udp6").read_text()
        found = re.search(rf"^ *\d+: \w+:{port:04X} \S+ \w+ \w+:(\w+)", table, re.MULTILINE)
        if found and is_ready(int(found[1], 16)):
            return
        time.sleep(0.01)
    pytest.fail(f"the socket of port {port} is not ready")


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def collector(port, *command):
    """Runs with its output in the file `out`, and is stopped once it has taken every datagram."""
    with open("out", "w") as out, subprocess.Popen([*map(str, command)], stdout=out) as process:
        try:
            await_socket(port)
            yield process
            await_socket(port, lambda queued: queued == 0)
            process.send_signal(signal.SIGTERM)
            process.wait(60)
        finally:
            process.kill()


def listener(port, query, *flags):
    return collector(
        port, TQ, "-e", query, "--listen", f"udp://127.0.0.1:{port}", "--no-header", "--stats=stats", *flags
    )


def test_a_listener_counts_what_its_socket_drops():
    port = free_udp_port()
    query = "flows | agg count() by exporter"
    with listener(port, query, "-B", "8KiB") as process, socket.socket(type=socket.SOCK_DGRAM) as sender:
        busy = run("-e", "flows", "--listen", f"udp://127.0.0.1:{port}")
        assert busy.status == 1 and "already in use" in busy.stderr
        process.send_signal(signal.SIGSTOP)
        for i in range(500):
            sender.sendto(netflow5((A, B, 1, 1), sequence=i), ("127.0.0.1", port))
        process.send_signal(signal.SIGCONT)
    drops = json.loads(Path("stats").read_text())["kernel_drops"]
    assert drops > 0 and process.returncode == 3 and Path("out").read_text() == f"127.0.0.1,{500 - drops}\n"


@pytest.mark.parametrize(
    "url", ["2055", "udp://:2055", "udp://127.0.0.1", "udp://127.0.0.1:0", "udp://[::1]", "tcp://a:1"]
)
def test_a_listener_needs_an_address_and_a_port(url):
    outcome = run("-e", "flows", "--listen", url)
    assert outcome.status == 2 and f"--listen {url}: " in outcome.stderr


@needs_programs("softflowd", "nfcapd", "nfdump")
@pytest.mark.parametrize("version", [5, 9, 10])
def test_softflowd_beside_nfdump(version):
    def export(port):
        command = ["softflowd", "-d", "-r", "few.pcap", "-v", str(version), "-n", f"127.0.0.1:{port}", "-c", "none"]
        subprocess.run([*command, "-p", "pid"], capture_output=True, timeout=60, check=True)

    # So few that the smallest socket buffer holds their flows.
    Path("few.pcap").write_bytes(pcap(read_pcap(SAMPLE.read_bytes())[:1500]))
    port = free_udp_port()
    with listener(port, "flows | select src, dst, packets, bytes") as process:
        export(port)
    ours = Path("out").read_text().split()
    Path("nf").mkdir()
    with collector(port, "nfcapd", "-b", "127.0.0.1", "-p", port, "-w", "nf"):
        export(port)
    theirs = subprocess.check_output(["nfdump", "-R", "nf", "-qN6", "-o", "fmt:%sa,%da,%pkt,%byt"], text=True)
    assert process.returncode == 0 and len(ours) > 30
    assert sorted(ours) == sorted(theirs.replace(" ", "").split())
