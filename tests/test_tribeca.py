"""The paper's examples, as shipped in queries/tribeca/, on small traces whose answers can be read off below."""

import struct

import pytest

from harness import ROOT, Packet, ethernet, icmp, ip, packets, pcap, tcp, tq, udp

LLC_SNAP_IP = bytes.fromhex("aaaa030000000800")
FRAME_RELAY = 107
A, B = "10.0.0.1", "10.0.0.2"


def aal5_payloads(datagram):
    body = LLC_SNAP_IP + datagram
    unit = body + bytes(-(len(body) + 8) % 48) + struct.pack("!HHI", 0, len(body), 0)
    return [unit[at : at + 48] for at in range(0, len(unit), 48)]


def cell(second, vci, payload, is_last):
    return struct.pack("<II", 0, second) + bytes(4) + struct.pack("!I", 1 << 20 | vci << 4 | is_last << 1) + payload


@pytest.fixture
def cells(tmp_path):
    """A cell each second from 999,998 on. Circuit 32 has two TCP packets, of 2 cells each, and an ICMP one of 1;
    circuit 33 a TCP packet, whose cells alternate with the first of those; circuit 5 a UDP packet of 1 cell."""
    segment = aal5_payloads(ip(A, B, 6, tcp(1, 2)))
    order = [(5, aal5_payloads(ip(A, B, 17, udp(1, 2)))[0], True)]
    order += [(vci, segment[i], i == 1) for i in (0, 1) for vci in (32, 33)]
    order += [(32, segment[0], False), (32, segment[1], True), (32, aal5_payloads(ip(A, B, 1, icmp(8, 0)))[0], True)]
    (tmp_path / "sample1").write_bytes(b"".join(cell(999_998 + i, *each) for i, each in enumerate(order)))
    return tmp_path


@pytest.fixture
def frames(tmp_path):
    """DLCI 16 routes a TCP packet of 64 bytes and a UDP one of 32; DLCI 17 bridges a TCP one of 64 and sends LMI."""
    segment, datagram = ip(A, B, 6, tcp(2000, 80, bytes(20))), ip(A, B, 17, udp(7, 53))
    bridged = bytes.fromhex("0411 0300 80 0080c2 0007") + ethernet(ip(A, B, 6, tcp(9, 80)))
    data = [
        bytes.fromhex("0401 03cc") + segment,
        bridged,
        bytes.fromhex("0411 0308 0075"),
        bytes.fromhex("0401 03cc") + datagram,
    ]
    (tmp_path / "in.pcap").write_bytes(
        pcap([Packet((i + 1) * 10**9, each, link=FRAME_RELAY) for i, each in enumerate(data)])
    )
    return tmp_path


def lines(folder, name, *flags):
    source = ["-r", "sample1", "--type", "AtmTrace"] if (folder / "sample1").exists() else ["-r", "in.pcap"]
    return tq(f"tribeca/{name}", *source, "--time", "epoch", *flags, cwd=folder).replace(".000000000", "").splitlines()


def with_packets(folder, text):
    (folder / "in.pcap").write_bytes(pcap(packets(text)))
    return folder


def test_first_query_reads_its_source_and_writes_its_results(cells):
    assert tq(ROOT / "queries/tribeca/first-query.tq", "--time", "epoch", cwd=cells) == ""
    assert (cells / "res1").read_text() == "ts,atm.vci\n999998.000000000,5\n999999.000000000,32\n1000000.000000000,33\n"
    assert (cells / "res2").read_text() == "min_ts\n999999.000000000\n"


def test_last_cell(cells):
    assert lines(cells, "last-cell") == ["atm.vci,max_ts", "5,999998", "32,1000005", "33,1000002"]


def test_tcp_per_circuit(cells):
    assert lines(cells, "tcp-per-circuit") == ["atm.vci,count", "32,2", "33,1"]


def test_quiet_circuits(cells):
    assert lines(cells, "quiet-circuits") == ["mean_count", str(8 / 3)]


def test_recent_circuit(cells):
    assert lines(cells, "recent-circuit", "-c", "6")[1:] == [
        "32,1000001,999999",
        "33,1000002,1000000",
        "32,1000003,999999",
        "32,1000003,1000001",
    ]


def test_figure_one(cells):
    assert lines(cells, "figure-one", "--only", "icmp_packets") == ["count", "1"]
    assert lines(cells, "figure-one", "--only", "mean_length")[1:] == [
        "999998,28",
        "1000001,40",
        "1000004,40",
        "1000005,28",
    ]


@pytest.mark.parametrize(
    ("result", "expected"),
    [("by_vci", ["5,1", "32,5", "33,2"]), ("by_vci_and_vpi", ["5,1,1", "32,1,5", "33,1,2"]), ("one_circuit", ["5"])],
)
def test_atm_benchmarks(cells, result, expected):
    assert lines(cells, "benchmark-atm", "--only", result)[1:] == expected


def test_two_encapsulations(frames):
    assert lines(frames, "two-encapsulations") == ["ts,proto,ip.len", "1,TCP,60", "2,TCP,40", "4,UDP,28"]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("count", ["4,166"]),
        ("one_predicate", ["2,128"]),
        ("three_predicates", ["2,128"]),
        ("five_predicates", ["1,64"]),
        ("by_ports", ["2000,80,1,64", "9,80,1,64", "7,53,1,32"]),
        ("by_channel", ["16,2,96", "17,2,70"]),
        ("merged", ["3,160"]),
        ("merged_by_protocol", ["TCP,2,128", "UDP,1,32"]),
    ],
)
def test_frame_relay_benchmarks(frames, result, expected):
    assert lines(frames, "benchmark-frame-relay", "--only", result)[1:] == expected


def test_windows(tmp_path):
    folder = with_packets(tmp_path, "1 udp len=200\n1.001 udp len=100\n1.004 udp len=400\n1.005 udp len=101")
    assert lines(folder, "windows", "--only", "r1") == ["ts,count,mean_len", "1,2,300", "1.005000000,1,101"]
    gaps = ["1.001000000,0.001000000", "1.004000000,0.003000000", "1.005000000,0.001000000"]
    assert lines(folder, "windows", "--only", "r2") == ["ts,diff_ts", *gaps]


def test_burstiness(tmp_path):
    folder = with_packets(tmp_path, "1 udp len=100\n1.5 udp len=200\n2 udp 10.0.0.3:1 > 10.0.0.2:2 len=600")
    overall = ["0.001000000,3,1,1,300", "1,2,1.5,2,375", "60,1,3,3,300", "3600,1,3,3,300"]
    assert lines(folder, "burstiness", "--only", "overall")[1:] == overall
    assert lines(folder, "burstiness", "--only", "pairs")[2] == "10.0.0.1,10.0.0.2,1,1,2,2,150"


def test_outliers(tmp_path):
    # The first ten seconds have a mean of 110 and a deviation of 10, so the limit is 140.
    lengths = [(1, 100), (2, 110), (3, 120), (11, 140), (12, 141), (35, 1000)]
    folder = with_packets(tmp_path, "\n".join(f"{second} udp len={length}" for second, length in lengths))
    assert lines(folder, "outliers")[1:] == ["12,10.0.0.1,10.0.0.2,141,110"]


def test_port_list(tmp_path):
    folder = with_packets(
        tmp_path, "1 udp 10.0.0.1:9 > 10.0.0.2:53\n2 tcp 10.0.0.1:9 > 10.0.0.2:53\n3 udp 10.0.0.1:53 > 10.0.0.2:9"
    )
    (folder / "list.txt").write_text("53\n123\n")
    assert lines(folder, "port-list", "-P", "ports=list.txt")[1:] == ["1,10.0.0.1,10.0.0.2,53"]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("stream_qual {or {s1.len.eq 100} {not {s1.dport.lt 60}}} p1\nstream_proj {p1.len} r1", ["len", "100", "300"]),
        ("stream_qual {s1.src.in 10.0.0.3/32} p1\nout r = p1 | select len", ["len", "300"]),
        (
            "stream big = where len > 100\nstream_agg {big.len.quantile 0.5 big.count} r1",
            ["quantile_len,count", "200,2"],
        ),
        ("stream_proj {s1.len.least s1.dport} r1", ["s1.len.least s1.dport", "53", "53", "80"]),
        (
            "stream_demux {s1.src s1.dport} p1\nstream_agg {p1.count} p2\n"
            "stream_mux p2 p3 {p2.src}\nstream_agg {p3.count.sum} r1",
            ["dport,sum_count", "53,2", "80,1"],
        ),
        (
            "stream_window w1 on s1 defined by {s1.len.eq 200} is fixed\nstream_agg {w1.len.sum} r1",
            ["ts,sum_len", "1,300", "3,300"],
        ),
    ],
)
def test_statement_forms(tmp_path, statements, expected):
    text = "1 udp 10.0.0.1:1 > 10.0.0.2:53 len=100\n2 udp 10.0.0.1:1 > 10.0.0.2:53 len=200\n"
    text += "3 udp 10.0.0.3:1 > 10.0.0.2:80 len=300"
    output = tq("-e", statements, "-r", "in.pcap", "--time", "epoch", cwd=with_packets(tmp_path, text))
    assert output.replace(".000000000", "").splitlines() == expected
