"""Traces of many blocks and keys, which reach the vector code, the tables' growth and the threads' turns.

Each answer is worked out here from the values that the packets were made of.
"""

import os
import random
from collections import defaultdict
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import pytest

from harness import rows, tq
from harness.captures import pcap, pcapng
from harness.traces import START, seconds
from harness.wire import Packet, ethernet, ip, tcp, udp

WAYS = [("avx2", 1), ("avx2", 2), ("avx2", 7), ("portable", 1), ("portable", 7)]
MILLISECOND = 10**6


@dataclass
class Record:
    ts: int
    length: int
    src: str = ""
    dst: str = ""
    proto: str = ""
    sport: int | None = None
    dport: int | None = None
    is_syn: bool = False
    paylen: int = 0


def mixed_trace(count=24_000):
    """Both versions of IP, tags, ICMP, empty records, and a few times that step back."""
    chance = random.Random(1)
    packets, records = [], []
    for i in range(count):
        ts = START + i * 50_000 - (300_000 if i % 7000 == 6999 else 0)
        if i % 9000 == 4500:
            packets.append(Packet(ts, b"", 60))
            records.append(Record(ts, 60))
            continue
        hosts = [int(3000 ** chance.random()) for _ in range(2)]
        first = "2001:db8::" if chance.random() < 0.2 else "10.0.0.0"
        record = Record(ts, 0, *(str(ip_address(first) + host) for host in hosts))
        record.proto = chance.choices(["TCP", "UDP", "ICMP"], [70, 27, 3])[0]
        payload = bytes(chance.choice([0, 10, 700]))
        if record.proto == "ICMP":
            number, segment = 1, bytes(8)
        else:
            record.sport, record.dport = 1024 + chance.randrange(3), chance.choice([22, 80, 443, chance.randrange(999)])
            record.is_syn, record.paylen = record.proto == "TCP" and chance.random() < 0.05, len(payload)
            number, segment = 17, udp(record.sport, record.dport, payload)
        if record.proto == "TCP":
            number, segment = 6, tcp(record.sport, record.dport, payload, flags="S" if record.is_syn else "A")
        frame = ethernet(ip(record.src, record.dst, number, segment), vlans=[7] * chance.choice([0, 0, 0, 1, 2]))
        record.length = len(frame)
        packets.append(Packet(ts, frame[:96], len(frame)))
        records.append(record)
    return packets, records


def totals(records, key):
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record.length)
    text = lambda value: "" if value is None else str(value)  # noqa: E731
    return [[*map(text, name), str(len(sizes)), str(sum(sizes))] for name, sizes in groups.items()]


def conversations(records):
    return totals(records, lambda r: (r.proto, *sorted([(r.src, r.sport), (r.dst, r.dport)])))


def cases(records):
    """The query of each result, and its rows."""
    nets = [ip_network("10.0.0.0/28"), ip_network("2001:db8::/120")]
    in_nets = [r for r in records if r.src and any(ip_address(r.src) in net for net in nets)]
    with_ports = [r for r in records if r.sport]
    sums = "agg count(), sum(len)"
    return [
        (sums, totals(records, lambda r: ())),
        (f"{sums} by src", totals(records, lambda r: (r.src,))),
        (f"{sums} by proto", totals(records, lambda r: (r.proto,))),
        (f"{sums} by tcp.flags.syn", totals(records, lambda r: (str(r.is_syn).lower() if r.proto == "TCP" else "",))),
        (f"{sums} by src, dst, sport, dport", totals(records, lambda r: (r.src, r.dst, r.sport, r.dport))),
        (f"where src in [10.0.0.0/28, 2001:db8::/120] | {sums}", totals(in_nets, lambda r: ())),
        (
            f"where tcp.flags.syn and dport == 443 | {sums} by paylen",
            totals([r for r in records if r.is_syn and r.dport == 443], lambda r: (r.paylen,)),
        ),
        (
            f"where tcp or udp | {sums} by flow | select count, sum_len",
            [row[-2:] for row in conversations(with_ports)],
        ),
        (
            f"window 5ms | {sums}",
            totals(records, lambda r: (seconds(r.ts // (5 * MILLISECOND) * 5 * MILLISECOND),)),
        ),
        (
            f"where tcp or udp | window 100ms | {sums} by dport",
            sorted(
                totals(with_ports, lambda r: (seconds(r.ts // (100 * MILLISECOND) * 100 * MILLISECOND), r.dport)),
                key=lambda row: row[0],
            ),
        ),
        (
            "where tcp.flags.syn | select frame.number, ts, caplen",
            [[str(i + 1), seconds(r.ts), str(min(r.length, 96))] for i, r in enumerate(records) if r.is_syn],
        ),
    ]


@pytest.fixture(scope="module", name="trace")
def trace_fixture(tmp_path_factory):
    packets, records = mixed_trace()
    folder = tmp_path_factory.mktemp("trace")
    (folder / "plain.pcap").write_bytes(pcap(packets))
    (folder / "swapped.pcap").write_bytes(pcap(packets, nano=True, order=">"))
    (folder / "plain.pcapng").write_bytes(pcapng(packets))
    (folder / "parts").mkdir()
    for i in range(3):
        (folder / "parts" / f"{i}.pcap").write_bytes(pcap(packets[i * 8000 : (i + 1) * 8000]))
    return folder, cases(records)


@pytest.mark.parametrize("name", ["plain.pcap", "swapped.pcap", "plain.pcapng", "parts"])
@pytest.mark.parametrize(("cpu", "threads"), WAYS)
def test_all_queries_in_one_run(trace, name, cpu, threads, tmp_path):
    folder, expected = trace
    query = "\n".join(f"out r{i} = {text}" for i, (text, _) in enumerate(expected))
    flags = ["--threads", threads, "--no-header", "--time", "epoch", "-o", tmp_path]
    tq("-e", query, "-r", folder / name, *flags, env=os.environ | {"TQ_CPU": cpu})
    for i, (text, want) in enumerate(expected):
        assert [line.split(",") for line in (tmp_path / f"r{i}.csv").read_text().splitlines()] == want, text


def test_each_query_alone(trace):
    folder, expected = trace
    for text, want in expected:
        assert rows("-e", text, "-r", folder / "plain.pcap", "--threads", 1) == want, text


def test_results_on_stdout_do_not_depend_on_the_threads(trace):
    folder, expected = trace
    query = "\n".join(f"out r{i} = {text}" for i, (text, _) in enumerate(reversed(expected)))
    outputs = {tq("-e", query, "-r", folder / "plain.pcap", "--threads", threads) for threads in (1, 2, 7)}
    assert len(outputs) == 1


@pytest.mark.parametrize("threads", [1, 7])
def test_the_smallest_records_fit_the_smallest_memory(threads, tmp_path):
    (tmp_path / "bytes").write_bytes(bytes([3]) * 600_000)
    (tmp_path / "tiny.pcap").write_bytes(pcap([Packet(START, b"x")] * 60_000))
    flags = ["--memory", "32MiB", "--threads", threads]
    records = "type r record 1 { x: u8 }; agg count(), sum(x)"
    assert rows("-e", records, "--type", "r", "-r", tmp_path / "bytes", *flags) == [["600000", "1800000"]]
    assert rows("-e", "agg count(), count(src)", "-r", tmp_path / "tiny.pcap", *flags) == [["60000", "0"]]
