"""A capture that tq writes says the truth about its packets, also to other readers."""

import struct
import subprocess

import pytest

from harness import Packet, packets, pcap, pcapng, read_pcap, rows, run, tq
from harness.captures import block, interface_block, packet_block, section_block
from harness.marks import needs_programs

ONE = packets("1 udp len=100")


def tshark(path, *fields):
    command = ["tshark", "-r", path, "-T", "fields", *(f"-e{field}" for field in fields)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize("edit", ["src = 10.1.1.1", "ip.ttl = 1", "payload = slice(payload, 0, 0)"])
@pytest.mark.parametrize(("ending", "flags"), [("", ["-w", "out.pcap"]), (' | write "out.pcap"', [])])
def test_packets_are_not_written_once_a_column_hides_a_field(folder, edit, ending, flags):
    outcome = run("-r", "-", "-e", f"set {edit} | where len > 0{ending}", *flags, stdin=pcap(ONE))
    assert outcome.status == 2 and "written unchanged" in outcome.stderr and not (folder / "out.pcap").exists()


@pytest.mark.parametrize("query", ["set host = 10.1.1.1", "set src = src", "unnest udp.port | head 1"])
def test_other_columns_do_not_stop_that(folder, query):
    tq("-r", "-", "-e", query, "-w", "out.pcap", stdin=pcap(ONE))
    assert read_pcap((folder / "out.pcap").read_bytes()) == ONE


@pytest.mark.parametrize(
    ("times", "link", "stored"), [((1, 2), 0x24000001, [(104, 104), (100, 104)]), ((2, 1), 1, [(100, 100)] * 2)]
)
def test_a_pcap_file_has_one_length_of_check_sequence(folder, times, link, stored):
    frame = ONE[0].data
    (folder / "a").write_bytes(pcap([Packet(times[0] * 10**9, frame + b"FCS!", link=0x24000001)]))
    (folder / "b").write_bytes(pcap([Packet(times[1] * 10**9, frame)]))
    tq("-r", "a", "-r", "b", "-w", "out.pcap")
    data = (folder / "out.pcap").read_bytes()
    assert struct.unpack_from("<I", data, 20) == (link,)
    assert [(len(packet.data), packet.length) for packet in read_pcap(data)] == stored


def nflog(order):
    payload = ONE[0].data[14:] + bytes(2)
    return Packet(10**9, b"\2\0\0\0" + struct.pack(order + "HH", 4 + len(payload), 9) + payload, link=239)


@needs_programs("tcpdump")
@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng"])
def test_big_endian_nflog_stays_readable(folder, name):
    tq("-r", "-", "-w", name, stdin=pcap([nflog(">")], order=">"))
    with open(name, "rb") as written:
        dump = subprocess.run(["tcpdump", "-nr", "-"], stdin=written, capture_output=True, text=True, check=True)
    assert "10.0.0.1.1000 > 10.0.0.2.2000" in dump.stdout


def test_nflog_of_both_byte_orders_needs_pcapng(folder):
    for name, order in {"a": "<", "b": ">"}.items():
        (folder / name).write_bytes(pcap([nflog(order)], order=order))
    assert "one byte order" in run("-r", "a", "-r", "b", "-w", "out.pcap").stderr
    tq("-r", "a", "-r", "b", "-w", "out.pcapng")
    data = (folder / "out.pcapng").read_bytes()
    marks = [data.index(mark) for mark in (b"\x4d\x3c\x2b\x1a", nflog("<").data, b"\x1a\x2b\x3c\x4d", nflog(">").data)]
    assert marks == sorted(marks)


def test_a_huge_packet_is_read_back(folder):
    data = pcapng([*ONE, Packet(2 * 10**9, ONE[0].data + bytes(299_900))])
    tq("-r", "-", "-w", "out.pcap", stdin=data)
    assert rows("-r", "out.pcap", "-e", "select caplen") == [["100"], ["300000"]]
    piped = run("-r", "-", "-w", "-", stdin=data)
    assert piped.status == 1 and "one has 300000" in piped.stderr


def secrets_block(text):
    return block(10, struct.pack("<II", 0x544C534B, len(text)) + text)


@needs_programs("tshark")
@pytest.mark.parametrize("query", ["where udp", "decap"])
def test_secrets_stay_before_the_packets_that_need_them(folder, query):
    keys = [secrets_block(b"CLIENT_RANDOM %s %s\n" % (digit * 64, digit * 96)) for digit in (b"1", b"2", b"3")]
    first, second = packets("1 udp text=first\n2 udp text=second")
    parts = [section_block(), keys[0], interface_block(), packet_block(first, 1), keys[1], packet_block(second, 2)]
    (folder / "in").write_bytes(b"".join(parts) + keys[2])
    tq("-r", "in", "-e", query, "-w", "out.pcapng")
    data = (folder / "out.pcapng").read_bytes()
    places = [data.index(part) for part in (keys[0], first.data, keys[1], second.data, keys[2])]
    assert places == sorted(places) and tshark("out.pcapng", "udp.length") == ["13", "14"]
    assert "cannot hold the input's decryption secrets" in run("-r", "in", "-w", "out.pcap").stderr
