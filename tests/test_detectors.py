"""Each detector finds what it is named for, and not the traffic that looks nearly like it."""

import itertools
import random
import struct

import pytest

from harness import SHARED, packets, pcap, rows
from harness.marks import needs_shared
from harness.planted import A, B, S, crowd, starts, talk

CAPTURES = SHARED / "captures"


def found(query, lines):
    return rows("-e", query, "-r", "-", stdin=pcap(sorted(packets("\n".join(lines)), key=lambda each: each.ts)))


def calls(kind, times):
    if kind == "tcp":
        return starts(times, A, f"{S}:443")
    there, back = {
        "udp": (f"udp {A}:4444 > {S}:4444", f"udp {S}:4444 > {A}:4444"),
        "icmp": (f"icmp {A} > {S} type=8", f"icmp {S} > {A} type=0"),
    }[kind]
    return [line for time in times for line in (f"{time:.6f} {there}", f"{time + 0.02:.6f} {back}")]


@pytest.mark.parametrize("kind", ["tcp", "udp", "icmp"])
@pytest.mark.parametrize("seed", range(3))
def test_beacons(kind, seed):
    chance = random.Random(seed)
    jittered = list(itertools.accumulate(60 * chance.uniform(0.8, 1.2) for _ in range(40)))
    del jittered[20]
    ((client, period),) = found("beacons | select client, period", calls(kind, jittered))
    assert client == A and 54 < float(period) < 66
    assert found("beacons", calls(kind, sorted(chance.uniform(0, 2400) for _ in range(40)))) == []


def test_a_steady_stream_is_no_beacon():
    assert found("beacons", [f"1 udp {A}:4000 > {S}:5000 repeat=1000 step=0.02"]) == []


SCANS = "scans | select src, kind, proto, host, port, probed, found"


@pytest.mark.parametrize("pace", [0.001, 4])
def test_a_vertical_scan_and_what_it_found(pace):
    answers = {22: ["<SA", ">R"], 25: []}
    lines = [talk(port * pace, f"{A}:9000", f"{S}:{port}", ">S", *answers.get(port, ["<RA"])) for port in range(1, 41)]
    assert found(SCANS, itertools.chain(*lines)) == [[A, "vertical", "TCP", S, "", "40", '["22"]']]


@pytest.mark.parametrize(
    ("probe", "answer", "what"),
    [
        ("tcp {A}:9000 > {T}:445 flags=S", "tcp {T}:445 > {A}:9000 flags=SA ack=1", ["TCP", "", "445"]),
        ("udp {A}:9000 > {T}:161 pay=9", "udp {T}:161 > {A}:9000 pay=9", ["UDP", "", "161"]),
        ("icmp {A} > {T} type=8", "icmp {T} > {A} type=0", ["ICMP", "", ""]),
    ],
)
def test_a_slow_horizontal_scan(probe, answer, what):
    lines = [f"{5 * i} " + probe.format(A=A, T=f"10.1.0.{i}") for i in range(30)]
    lines.append("35.1 " + answer.format(A=A, T="10.1.0.7"))
    assert found(SCANS, lines) == [[A, "horizontal", *what, "30", '["10.1.0.7"]']]


def test_browsing_and_a_busy_server_are_no_scans():
    visits = [talk(i, f"{A}:{4000 + i}", f"10.1.0.{i}:443", ">S", "<SA ack=1", ">A seq=1 pay=99") for i in range(60)]
    assert found(SCANS, [*itertools.chain(*visits), *crowd(60, f"1 udp {S}:53 > {B}:4{{}}")]) == []


@needs_shared
@pytest.mark.parametrize("capture", ["large-web-browsing.pcap", "large-tls-v4-v6.pcap", "large-laptop-vpn.pcap"])
def test_ordinary_captures_have_no_scans_or_guessers(capture):
    assert rows("scans", "-r", CAPTURES / capture) == rows("ssh-brute-force", "-r", CAPTURES / capture) == []


@pytest.mark.parametrize(("count", "heard", "expected"), [(10, 300, [[S, A, "10"]]), (9, 300, []), (10, 3000, [])])
def test_one_source_that_guesses(count, heard, expected):
    login = [">S", "<SA", *[">A pay=80", f"<A pay={heard}"] * 4, "<FA"]
    lines = itertools.chain(*(talk(3 * i, f"{A}:{4000 + i}", f"{S}:22", *login) for i in range(count)))
    assert found("ssh_brute_force | select server, source, connections", lines) == expected


def rtp(time, seq, kind, stamp):
    return f"{time:.6f} udp {A}:5004 > {B}:6000 hex={struct.pack('>BBHII', 0x80, kind, seq, stamp, 7).hex()} pay=20"


RTP = "rtp_quality | select packets, max_jitter, clock_rate, clock_guessed"


def test_other_payload_types_and_a_new_clock_are_no_jitter():
    lines = [rtp(i / 50, i, *((101, 1600) if 10 <= i < 20 else (0, i * 160 + i // 30 * 10**6))) for i in range(50)]
    assert found(RTP, lines) == [["50", "0.000000000", "8000", "false"]]


def test_the_clock_of_a_dynamic_type_is_guessed_and_marked():
    lines = [rtp(i / 50, i, 111, i * 960) for i in range(50)]
    assert found(RTP, lines) == [["50", "0.000000000", "48000", "true"]]
    assert found(RTP.replace(" |", "(clock = 48000) |"), lines) == [["50", "0.000000000", "48000", "false"]]


def test_a_short_stream_shows():
    assert found(RTP, [rtp(i / 50, i, 0, i * 160) for i in range(3)]) == [["3", "0.000000000", "8000", "false"]]


@needs_shared
def test_the_jitter_of_a_fax_call_is_tsharks():
    query = 'rtp_quality | where ssrc == "0x17d90134" | select mean_jitter'
    assert float(rows("-e", query, "-r", CAPTURES / "rtp-fax-call.pcap")[0][0]) == pytest.approx(0.000268, rel=0.1)


@pytest.mark.parametrize("offset", [0.3, -0.3])
def test_two_taps_with_clocks_that_differ(folder, offset):
    """The way takes 2 ms, and sometimes 5 ms more."""
    ends = [f"{A}:1 > {S}:2", f"{S}:2 > {A}:1"]
    delays = [(0.002 + 0.005 * (i % 3 == 0)) * (-1) ** i for i in range(40)]
    for name, times in {"a": [0] * 40, "b": [offset + delay for delay in delays]}.items():
        lines = [f"{1 + i + time:.6f} udp {ends[i % 2]} id={i}" for i, time in enumerate(times)]
        (folder / name).write_bytes(pcap(packets("\n".join(lines))))
    query = 'two_taps | where file == "a" | select clock_offset, one_way_delay, min_delay <= p50_delay'
    assert rows("-e", query, "-r", "a", "b") == [[f"{offset:.9f}", "0.002000000", "true"]]


@pytest.mark.parametrize("source", [53, 40000])
def test_top_ports_are_not_a_scanners_source_port(source):
    lines = [talk(1, f"{A}:{source}", f"{S}:{port}", ">S", "<RA") for port in (50001, 50002)]
    lines += [talk(2, f"{B}:35000", f"{S}:50002", ">S", "<SA", ">A"), talk(3, f"{S}:443", f"{B}:35001", ">A")]
    lines += [[f"4 udp {A}:40000 > {S}:50003"]]
    expected = [["50002", "5"], ["50001", "2"], ["443", "1"], ["50003", "1"]]
    assert found("top_ports | select port, packets", itertools.chain(*lines)) == expected
