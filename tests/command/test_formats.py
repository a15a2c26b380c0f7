"""Capture formats, whole and damaged."""

import json
import random
import struct
from dataclasses import replace

import pytest

from harness import Packet, erf, packets, pcap, pcapng, rows, run
from harness.captures import block, erf_record, interface_block, packet_block, section_block
from harness.traces import DUMP, START, dump, trace

TRACE = trace(3000)  # several blocks long
UDP = TRACE[0]
WRITERS = {
    "pcap": pcap,
    "pcap big-endian": lambda stream: pcap(stream, order=">"),
    "pcap nanosecond": lambda stream: pcap(stream, nano=True),
    "pcap with too small a snap length": lambda stream: pcap(stream, snap=20),
    "pcapng": pcapng,
    "pcapng big-endian": lambda stream: pcapng(stream, order=">"),
    "erf": erf,
}
each_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def read(folder, data, query="select ts, len", **options):
    (folder / "in").write_bytes(data)
    return rows("-r", "in", "-e", query, "--stats=stats.json", **options)


def stats(folder):
    return json.loads((folder / "stats.json").read_text())


@each_format
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_packet_is_read(folder, write, threads):
    (folder / "in").write_bytes(write(TRACE))
    assert rows("-r", "in", *DUMP, "--threads", threads) == dump(TRACE)


@each_format
def test_a_pipe_needs_no_seeking(write):
    assert rows("-r", "-", *DUMP, stdin=write(TRACE)) == dump(TRACE)


@each_format
@pytest.mark.parametrize("missing", [1, 30])
def test_a_cut_record_is_named_by_its_offset(folder, write, missing):
    (folder / "in").write_bytes(write(TRACE)[:-missing])
    outcome = run("-r", "in", "-e", "agg count()", "--no-header")
    assert (outcome.status, outcome.stdout) == (3, "2999\n")
    assert f"in: cut short: the record at byte {len(write(TRACE[:-1]))} " in outcome.stderr


@each_format
@pytest.mark.parametrize("junk", [b"\xff" * 64, bytes(64)], ids=["absurd length", "zeros"])
def test_damage_keeps_the_packets_before_it(folder, write, junk):
    good = write(TRACE[:2000])
    (folder / "in").write_bytes(good + junk + write(TRACE)[len(good) :])
    outcome = run("-r", "in", "-e", "agg count()", "--no-header")
    assert (outcome.status, outcome.stdout) == (3, "2000\n")
    assert f"in: damaged at byte {len(good)}" in outcome.stderr


@each_format
def test_random_damage_never_crashes(folder, write):
    chance = random.Random(1)
    for _ in range(15):
        data = bytearray(write(TRACE[:4]))
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
        assert run("-r", "-", *DUMP, stdin=bytes(data)).status != 2


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_nanoseconds_after_2038(folder, write):
    assert read(folder, write([replace(UDP, ts=4_000_000_000_123_456_789)]), "select ts") == [["4000000000.123456789"]]


@pytest.mark.parametrize("write", [lambda stream: pcap(stream, snap=1 << 20), pcapng])
def test_records_longer_than_a_block(folder, write):
    sizes = [100, 700_000, 5000, 131_072, 60]
    stream = [Packet(START, UDP.data[:12].ljust(size, b"\xee")) for size in sizes]
    assert read(folder, write(stream), "select caplen") == [[str(size)] for size in sizes]


def test_a_payload_that_holds_a_capture_is_not_framed(folder):
    stream = [Packet(START, bytes(14) + pcap(TRACE[:300])[24:])] * 20
    assert read(folder, pcap(stream), "agg count()") == [["20"]]


def test_modified_pcap_has_longer_record_headers(folder):
    header = struct.pack("<IHH8xII", 0xA1B2CD34, 2, 4, 65535, 1)
    record = struct.pack("<IIII8x", 5, 7, len(UDP.data), len(UDP.data)) + UDP.data
    assert read(folder, header + 2 * record, "select ts, dport") == [["5.000007000", "9"]] * 2


def test_the_link_word_may_give_a_frame_check_length(folder):
    stream = [replace(packets("1 tcp trailer=000000000000deadbeef")[0], link=0x24000001)]
    assert read(folder, pcap(stream), "select len, dport, paylen") == [["64", "2000", "0"]]


def test_an_unknown_link_type_is_counted_and_named(folder):
    assert read(folder, pcap(packets("1 frame link=222 hex=00 repeat=3")), "agg count()", status=3) == [["3"]]
    assert stats(folder)["undecoded"] == {"222": 3}


def test_each_interface_has_its_own_link_type_and_clock(folder):
    raw = packets("0 udp link=101 iface=1")[0]
    data = (
        section_block()
        + interface_block(1, {2: b"eth0"})
        + interface_block(101, {9: b"\x8a", 14: struct.pack("<q", 100)})
        + interface_block(1, {9: b"\x0c"})
        + packet_block(UDP, 1_500_000)
        + packet_block(raw, 1024 + 256)
        + packet_block(replace(UDP, interface=2), 102_000_000_001_999)
    )
    assert read(folder, data, "select ts, frame.interface_id, frame.interface_name, dport") == [
        ["1.500000000", "0", "eth0", "9"],
        ["101.250000000", "1", "", "2000"],
        ["102.000000001", "2", "", "9"],
    ]


def test_sections_restart_byte_order_and_interfaces(folder):
    data = pcapng(packets("1 udp comment=little")) + pcapng(packets("2 udp link=101 comment=big"), order=">")
    assert read(folder, data, "select frame.number, dport, frame.comment") == [
        ["1", "2000", "little"],
        ["2", "2000", "big"],
    ]


def test_simple_obsolete_and_unknown_blocks(folder):
    size = len(UDP.data)
    data = (
        section_block()
        + interface_block(snap=44)
        + block(2, struct.pack("<HHIIII", 0, 3, 0, 7_000_000, size, size) + UDP.data)
        + block(0x40000BAD, bytes(5 << 20))
        + block(3, struct.pack("<I", size) + UDP.data[:44])
    )
    assert read(folder, data, "select ts, caplen", status=3) == [["7.000000000", str(size)], ["7.000000000", "44"]]
    assert stats(folder)["kernel_drops"] == 3


def test_recorded_drops_are_running_totals(folder):
    def statistics(interface, system):
        return block(5, bytes(12), {5: struct.pack("<Q", interface), 7: struct.pack("<Q", system)})

    read(folder, pcapng([UDP]) + statistics(2, 10) + statistics(5, 1 << 33), status=3)
    assert (stats(folder)["interface_drops"], stats(folder)["kernel_drops"]) == (5, 1 << 33)


def test_a_packet_of_no_interface_is_damage(folder):
    assert len(read(folder, pcapng([UDP]) + packet_block(replace(UDP, interface=1), 0), status=3)) == 1


def test_erf_links_metadata_and_losses(folder):
    ip = UDP.data[14:]
    bodies = [
        (27, bytes(16)),
        (1, b"\x0f\x00\x08\x00" + ip),
        (1, b"\xff\x03\x00\x21" + ip),
        (0x82, bytes(8 + 2) + UDP.data),
        (3, bytes.fromhex("00000642 aaaa030000000800") + ip[:40]),
        (4, bytes.fromhex("00000642 aaaa030000000800") + ip),
    ]
    data = b"".join(erf_record(START, kind, body, len(body), lost=1) for kind, body in bodies)
    assert read(folder, data, "select dport", status=3) == [["9"]] * 5
    assert stats(folder)["interface_drops"] == 5


def test_erf_records_inside_pcapng(folder):
    assert read(folder, pcapng([Packet(START, erf([UDP]), link=197)]), "select dport, len") == [["9", str(UDP.length)]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "in: is empty"),
        (b"no header\n" * 100, "in: is not a pcap, pcapng or ERF capture"),
        (b"snoop\0\0\0" + bytes(40), "is a Sun snoop capture, which tq does not read\nhint: convert it: editcap"),
        (b"PK\3\4" + bytes(40), "is a zip archive"),
    ],
)
def test_a_foreign_file_is_named(folder, data, message):
    (folder / "in").write_bytes(data)
    outcome = run("-r", "in", "-e", "agg count()")
    assert (outcome.status, outcome.stdout) == (1, "")
    assert message in outcome.stderr


def test_framed_records_across_blocks_with_noise(folder):
    chance = random.Random(2)
    bodies = [chance.randbytes(chance.randrange(250)) for _ in range(3000)]
    noises = [bytes(chance.randrange(5)) for _ in bodies]
    data = b"".join(b"\x7e\x7e" + bytes([len(body)]) + body + noise for body, noise in zip(bodies, noises, strict=True))
    (folder / "in").write_bytes(data)
    query = "type r record size + 3 sync 0x7e7e { mark: u16, size: u8, body: bytes(size) }; select r.body, len"
    got = rows("-r", "in", "--type", "r", "-e", query, "--stats=stats.json")
    assert got == [[body.hex(), str(len(body) + 3)] for body in bodies]
    assert stats(folder)["skipped_bytes"] == sum(map(len, noises))
