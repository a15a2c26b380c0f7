"""The filter that a live run gives the kernel must pass every packet that the query keeps, and few others."""

import json
import random
import re
import subprocess

import pytest

from harness import Packet, ethernet, ip, packets, pcap, read_pcap, tcp, tq, udp
from harness.marks import needs_programs
from harness.network import finish

TERMS = """
    tcp; udp; sctp; ip; ipv6; icmp; icmpv6; arp; dns; http.request; vlan; proto == 17; proto != TCP; ip.proto > 6;
    dport == 53; sport in [53, 80]; dport not in [80, 443]; dport in [50..100]; dport < 70000; dport > -1;
    tcp.port == 80; udp.dstport != 53; udp.srcport <= 80; tcp.flags.syn; tcp.flags == 0x12; tcp.flags.reset == true;
    dport is null; tcp.window_size_value > 9; ip.ttl < 5; ip.flags.df; ip.dsfield.dscp == 0;
    ipv6.hlim == 64; icmp.type == 8;
    icmpv6.type >= 128; src == 10.0.0.1; dst != 10.0.0.2; dst in 10.0.0.0/31; ip.addr in [10.0.0.2, 10.1.0.0/16];
    src in 0.0.0.0/0; dst in ::/0; ipv6.src == 2001:db8::1; dst in 2001:db8::/127; len > 60; udp.length == 8"""


def kernel_filter(*arguments):
    found = re.search(r"the kernel passes only: (.*)", tq("explain", "-i", "eth0", *arguments))
    return found and found[1]


def odd_frames(generator):
    """Plain packets, each also with tags, extension headers, a byte changed, and its end cut off."""
    for _ in range(500):
        src, dst = generator.sample(
            generator.choice([["10.0.0.1", "10.0.0.2", "10.1.2.3"], ["2001:db8::1", "2001:db8::2"]]), 2
        )
        ports = generator.choices([53, 80, 443], k=2)
        segment = tcp(
            *ports, generator.choice([b"", b"GET / HTTP/1.1\r\n\r\n"]), flags=generator.choice(["S", "SA", "R"])
        )
        echo = bytes([generator.choice([0, 8, 128])]) + bytes(7)
        proto, body = generator.choice(
            [(6, segment), (17, udp(*ports, b"")), (17, udp(*ports, bytes(12))), (132, segment), (1, echo), (58, echo)]
        )
        packet = ip(src, dst, proto, body, ttl=generator.choice([1, 64]))
        plain = ethernet(packet)
        changed = bytearray(plain)
        changed[generator.randrange(12, 25)] = generator.choice([0, 4, 0x20, 0x45, 0x46, 0x60, 51])
        yield from (plain, bytes(changed), plain[: generator.randrange(14, len(plain))], ethernet(packet, vlans=[5, 6]))
        yield ethernet(ip(src, dst, generator.choice([0, 43, 44, 51, 60]), bytes([proto]) + bytes(7) + body))
        yield ethernet(ip(src, dst, proto, body, offset=generator.choice([0, 8]), more=True))


@needs_programs("tcpdump")
def test_no_packet_that_a_query_keeps_fails_its_filter(folder):
    generator = random.Random(1)
    frames = list(odd_frames(generator))
    (folder / "in").write_bytes(pcap([Packet(i * 1000, frame, len(frame)) for i, frame in enumerate(frames)]))
    terms = [term.strip() for term in TERMS.split(";")]
    conditions = terms + [f"not ({term})" for term in terms]
    shapes = ["({}) and ({}) or ({})", "not (({}) or ({}) and ({}))", "if({}, {}, {})"]
    conditions += [generator.choice(shapes).format(*generator.sample(terms, 3)) for _ in range(30)]
    tq("-r", "in", "-e", "\n".join(f'out r{i} = where {each} | write "{i}.pcap"' for i, each in enumerate(conditions)))
    narrowed = 0
    for i, condition in enumerate(conditions):
        if expression := kernel_filter("-e", f"where {condition} | agg count()"):
            done = subprocess.run(["tcpdump", "-r", "in", "-w", "-", expression], capture_output=True, check=True)
            passed = {packet.ts for packet in read_pcap(done.stdout)}
            assert {packet.ts for packet in read_pcap((folder / f"{i}.pcap").read_bytes())} <= passed, condition
            narrowed += len(passed) < len(frames)
    assert narrowed > len(conditions) * 2 / 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["-e", "out a = where tcp | agg count(); out b = agg count()"],
        ["-e", "where tcp | select frame.number"],
        ["-e", "where tcp | select frame.time_delta"],
        ["-e", "where tcp | select frame.time_relative"],
        ["-e", "where dport == 80 | select tcp.stream"],
        ["-e", "decap | where tcp | agg count()"],
        ["-e", "head 5 | where tcp | agg count()"],
        ["-e", "where tcp | agg count()", "-c", 5],
        ["-e", "where tcp | agg count()", "-s", 30],
        ["-e", "where tcp | agg count()", "--disable-pass", "kernel-filter"],
        ["-e", 'table t = "t.txt"; where dport in t | agg count()'],
    ],
)
def test_there_is_none_where_a_result_could_change(folder, arguments):
    (folder / "t.txt").write_text("80\n")
    assert kernel_filter("-e", "where tcp | agg count()")
    assert not kernel_filter(*arguments)


@needs_programs("ip", "tcpreplay")
def test_the_kernel_passes_what_any_query_needs(network, capture, folder):
    queries = "out a = where udp.dstport == 53 | agg count(); out b = where tcp.flags.syn | agg count()"
    process = capture("-i", "a1", "-f", "len < 200", "-e", queries, "--stats=stats.json")
    to_dns = "10.0.0.1:7 > 10.0.0.2:53"
    behind_options = f"2001:db8::1 > 2001:db8::2 proto=60 hex=1100000000000000{udp(7, 53, b'').hex()}"
    needed = f"1 udp {to_dns}\n1 udp {to_dns} vlan=1\n1 udp {to_dns} vlan=1,2\n1 ip {behind_options}\n1 tcp flags=S"
    network.replay(pcap(packets(f"{needed}\n1 udp repeat=9\n1 tcp vlan=1 repeat=9\n1 udp {to_dns} len=300")))
    stdout, report = finish(process)
    assert re.findall(r"^\d+", stdout, re.MULTILINE) == ["4", "1"] and "the kernel left out packets" in report
    assert json.loads((folder / "stats.json").read_text())["packets"] == 5
