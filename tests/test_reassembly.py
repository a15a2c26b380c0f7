"""defrag and reassemble, on pieces that come out of order, twice, overlapping or never."""

import json
import random
import struct

import pytest

from harness import Packet, ethernet, ip, pcap, read_pcap, rows, run, tcp, udp
from harness.messages import client_hello, dns_query, sized, tls_record
from harness.wire import SECOND

HOSTS = {"ipv4": ("10.0.0.1", "10.0.0.2"), "ipv6": ("2001:db8::1", "2001:db8::2")}
DATAGRAM = udp(5, 6, bytes(range(256)) * 4)
NAME = "tls.handshake.extensions_server_name"


def trace_of(frames):
    return pcap([frame if isinstance(frame, Packet) else Packet(i * 1000, frame) for i, frame in enumerate(frames)])


def query(text, frames, folder, *flags):
    """The rows, and the count of incomplete messages."""
    found = rows("-e", text, "-r", "-", f"--stats={folder}/stats.json", *flags, stdin=trace_of(frames))
    return found, json.loads((folder / "stats.json").read_text())["incomplete_messages"]


def fragment(start, end, version="ipv4", ident=1):
    return ethernet(ip(*HOSTS[version], 17, DATAGRAM[start:end], ident=ident, offset=start, more=end < len(DATAGRAM)))


def segment(stream, start, end, port=443, first=1000):
    return ethernet(ip(*HOSTS["ipv4"], 6, tcp(40000, port, stream[start:end], seq=(first + start) % 2**32)))


def syn(port=443, first=1000):
    return ethernet(ip(*HOSTS["ipv4"], 6, tcp(40000, port, flags="S", seq=first - 1)))


@pytest.mark.parametrize("version", HOSTS)
@pytest.mark.parametrize(
    "pieces", ["0-400 400-800 800-1032", "800-1032 800-1032 400-800 0-400", "0-512 800-1032 256-808"]
)
def test_defrag_gives_the_datagram_as_it_was_sent(version, pieces):
    frames = [fragment(*map(int, piece.split("-")), version) for piece in pieces.split()]
    (whole,) = read_pcap(run("-e", "defrag", "-r", "-", "-w", "-", stdin=trace_of(frames)).raw)
    assert whole.data == ethernet(ip(*HOSTS[version], 17, DATAGRAM, ident=1))
    assert whole.ts == (len(frames) - 1) * 1000


def test_defrag_reports_what_never_completes(tmp_path):
    frames = [fragment(0, 400), fragment(0, 400, ident=2), fragment(400, 1032, ident=2)]
    frames.append(Packet(61 * SECOND, fragment(400, 1032)))
    assert query("defrag | select ip.id, paylen", frames, tmp_path) == ([["2", "1024"]], 2)


def test_defrag_keeps_the_lengths_of_cut_fragments(tmp_path):
    frames = [Packet(0, frame[:60], len(frame)) for frame in (fragment(0, 400), fragment(400, 1032))]
    assert query("defrag | select len, caplen, dport, paylen", frames, tmp_path) == ([["1066", "60", "6", "1024"]], 0)


@pytest.mark.parametrize(("policy", "status"), [("spill", 0), ("evict", 3)])
def test_a_flood_of_fragments_obeys_the_policy(policy, status):
    frames = [Packet(0, fragment(*piece, ident=i)) for piece in ((0, 1024), (1024, 1032)) for i in range(40_000)]
    flags = ["--memory", "32MiB", "--overflow", policy, "--no-header"]
    outcome = run("-e", "defrag | agg count()", "-r", "-", *flags, stdin=trace_of(frames))
    assert outcome.status == status and (outcome.stdout == "40000\n") == (policy == "spill")
    assert ("defrag" in outcome.stderr) == (policy == "evict")


def test_a_split_hello_needs_reassemble(tmp_path):
    stream = tls_record(client_hello("a.example", padding=2000))
    frames = [segment(stream, 0, 1400), segment(stream, 1400, 3000)]
    assert query(f"where tls | select frame.number, {NAME}", frames, tmp_path) == ([["1", ""]], 1)
    assert query(f"reassemble | where tls | select frame.number, {NAME}", frames, tmp_path) == ([["2", "a.example"]], 0)
    assert query("reassemble | select tcp.len", frames[:1], tmp_path) == ([["1400"]], 1)


def test_a_hello_in_several_records(tmp_path):
    hello = client_hello("a.example")
    stream = tls_record(hello[:50]) + tls_record(hello[50:])
    frames = [segment(stream, 0, 55), segment(stream, 55, 999)]
    assert query(f"reassemble | select frame.number, {NAME}", frames, tmp_path) == ([["1", ""], ["2", "a.example"]], 0)


@pytest.mark.parametrize("seed", range(10))
def test_each_message_is_decoded_once_however_it_is_cut(seed, tmp_path):
    chance = random.Random(seed)
    sizes = [chance.randrange(1, 400) for _ in range(30)]
    stream = b"".join(tls_record(bytes(size), 23) for size in sizes)
    cuts = [0, *sorted(chance.sample(range(1, len(stream)), 40)), len(stream)]
    pieces = [(max(0, start - chance.choice([0, 0, 7])), end) for start, end in zip(cuts, cuts[1:], strict=False)]
    pieces = sorted(pieces + chance.sample(pieces, 8), key=lambda piece: piece[0] + chance.randrange(600))
    first = 2**32 - 1000
    frames = [syn(first=first), *(segment(stream, *piece, first=first) for piece in pieces)]
    found, incomplete = query("reassemble | unnest size = tls.record.length | select size", frames, tmp_path)
    assert (sorted(int(size) for (size,) in found), incomplete) == (sorted(sizes), 0)


def test_dns_whose_length_comes_alone(tmp_path):
    stream = sized(2, dns_query(7, "a.example"))
    frames = [segment(stream, 0, 2, 53), segment(stream, 2, 99, 53), segment(stream, 0, 99, 53)]
    assert query("reassemble | where dns | select frame.number, dns.id", frames, tmp_path) == ([["2", "7"]], 0)


def test_http_bodies_are_passed_over(tmp_path):
    decoy = b"GET /decoy HTTP/1.1\r\n\r\n"
    parts = [
        b"POST /a HTTP/1.1\r\nContent-Le",
        b"ngth: %d\r\n\r\n." % (len(decoy) + 1),
        decoy + b"POST /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n" % len(decoy),
        decoy + b"\r\n0\r\n\r\nGET /c HTTP/1.1\r\n\r\n",
    ]
    frames = [segment(b"".join(parts[: i + 1]), len(b"".join(parts[:i])), 999, 80) for i in range(len(parts))]
    found = query("reassemble | where http | select frame.number, http.request.uri", frames, tmp_path)
    assert found == ([["2", "/a"], ["3", "/b"], ["4", "/c"]], 0)


def test_a_segment_that_the_capture_lost_costs_only_its_message(tmp_path):
    stream = b"".join(tls_record(bytes(size), 23) for size in (95, 195, 295))
    acknowledgment = ethernet(ip(*HOSTS["ipv4"][::-1], 6, tcp(443, 40000, ack=1300)))
    frames = [segment(stream, 0, 150), acknowledgment, segment(stream, 300, 400), segment(stream, 400, 600)]
    assert query("reassemble | where tls | select tls.record.length", frames, tmp_path) == ([["[95]"], ["[295]"]], 1)


def test_a_new_connection_on_the_same_ports(tmp_path):
    streams = [tls_record(client_hello(name)) for name in ("a.example", "b.example")]
    frames = [syn(), segment(streams[0], 0, 999), syn(first=1050), segment(streams[1], 0, 999, first=1050)]
    assert query(f"reassemble | where tls | select {NAME}", frames, tmp_path) == ([["a.example"], ["b.example"]], 0)


def cells(vci, packet):
    padded = packet + bytes(-(len(packet) + 8) % 48) + struct.pack(">2xH4x", len(packet))
    starts = range(0, len(padded), 48)
    return [struct.pack(">12xI", vci << 4 | (at == starts[-1]) << 1) + padded[at : at + 48] for at in starts]


def test_aal5_by_circuit(tmp_path):
    packet = bytes.fromhex("aaaa030000000800") + ip(*HOSTS["ipv4"], 17, udp(5, 6, bytes(70)))
    a, b = cells(32, packet), cells(33, packet)
    (tmp_path / "cells").write_bytes(b"".join([a[0], b[0], a[1], b[2], a[2], *b]))
    text = "reassemble | select frame.number, atm.vci, length(payload)"
    found = rows("-e", text, "--type", "AtmTrace", "-r", "cells", "--stats=stats.json", cwd=tmp_path)
    assert found == [["5", "32", "70"], ["8", "33", "70"]]
    assert json.loads((tmp_path / "stats.json").read_text())["incomplete_messages"] == 1
