"""Input made to be costly. Each run has a cap on CPU time that is far above linear work and far below quadratic."""

import json
import resource
import struct

import pytest

from harness import Packet, ethernet, ip, pcap, run, tcp, udp
from harness.conversations import Conversation
from harness.handshakes import ssh_start
from harness.marks import needs_plain_build
from harness.messages import client_hello, tls_record

pytestmark = needs_plain_build

COUNT = 200_000
WORD = 2**64


def capped(folder, *arguments, seconds=10, mib=256):
    """Also checks the peak of memory. Gives the outcome, and the closing report if the run got that far."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, ((mib + 32) << 20,) * 2)

    flags = ["--memory", f"{mib}MiB", "--threads", 1, "--no-header", "--stats=stats.json"]
    outcome = run(*arguments, *flags, cwd=folder, preexec_fn=cap)
    if outcome.status not in (0, 3):
        return outcome, None
    stats = json.loads((folder / "stats.json").read_text())
    assert stats["peak_memory"] <= mib << 20
    return outcome, stats


def flood(folder, frames, query, **caps):
    """All the frames have one time, so that nothing expires."""
    records = (struct.pack("<8xII", len(frame), len(frame)) + frame for frame in frames)
    (folder / "in.pcap").write_bytes(pcap([]) + b"".join(records))
    outcome, stats = capped(folder, "-r", "in.pcap", "-e", query, **caps)
    assert stats, outcome.stderr
    return outcome.stdout.strip(), stats


def patched(frame, at, width, values):
    return (frame[:at] + value.to_bytes(width, "big") + frame[at + width :] for value in values)


def crc_multiples(count):
    """Multiples of CRC-32C's polynomial, in the order of bits that the processor's instruction uses."""
    values = [0]
    for bit in range(count.bit_length()):
        values += [value ^ 0x105EC76F1 << bit for value in values]
    return values[:count]


def unmultiplied(constant):
    """Keys whose products with a well-known constant have the same high bits."""
    inverse = pow(constant, -1, WORD)
    return [i * inverse % WORD for i in range(COUNT)]


# Families of 64-bit keys that collide under the usual unseeded hashes.
KEYS = {
    "high bits": lambda: [i << 46 for i in range(COUNT)],
    "equal halves": lambda: [i << 32 | i for i in range(COUNT)],
    "multiples of table sizes": lambda: [i * 172_933 * 351_061 for i in range(COUNT)],
    "golden ratio": lambda: unmultiplied(0x9E3779B97F4A7C15),
    "crc": lambda: crc_multiples(COUNT),
}


@pytest.mark.parametrize("family", KEYS)
def test_keys_made_to_collide(tmp_path, family):
    """Each key is the end of a source address, and the payload."""
    keys = KEYS[family]()
    (tmp_path / "keys.txt").write_text("".join(f"{key}\n" for key in keys))
    frame = ethernet(ip("2001:db8::", "2001:db8::1", 6, tcp(1, 2, bytes(8))))
    frames = (frame[:30] + word + frame[38:-8] + word for word in (key.to_bytes(8, "big") for key in keys))
    query = """
        type t at payload { key: u64 }
        table keys = "keys.txt"
        out a = agg count() by t.key | agg count()
        out b = agg count() by src, dst, sport | agg count()
        out c = conns | agg count() | agg count()
        out d = agg count_distinct(t.key)
        out e = agg count_distinct(src, payload)
        out f = window 1s moving | agg n = count_distinct(t.key) | agg max(n)
        out g = where t.key in keys | agg count()
        out h = join keys on t.key == keys.value | agg count()
        out i = reassemble | agg count()
    """
    output, _ = flood(tmp_path, frames, query, mib=1024)
    assert [line for line in output.splitlines() if line and line[0] != "#"] == [str(COUNT)] * 9


def test_datagrams_that_never_complete(tmp_path):
    first, last = (ethernet(ip("::2", "::1", 17, udp(1, 2), offset=at, more=not at)) for at in (0, 8))
    frames = [*patched(first, 58, 4, range(1, COUNT + 1)), first, last]
    output, stats = flood(tmp_path, frames, "defrag | agg count()", mib=32)
    assert (output, stats["incomplete_messages"]) == ("1", COUNT) and stats["spilled_bytes"]


@pytest.mark.parametrize("order", ["backward", "odd ones first"])
def test_datagrams_in_the_smallest_fragments(tmp_path, order):
    places = range(8000)[::-1] if order == "backward" else [*range(1, 8000, 2), *range(0, 8000, 2)]
    datagram = [ethernet(ip("10.0.0.1", "10.0.0.2", 253, bytes(8), offset=8 * i, more=i < 7999)) for i in places]
    assert flood(tmp_path, datagram * 100, "defrag | agg count(), min(iplen)")[0] == "100,64020"


def test_half_open_connections(tmp_path):
    syn = ethernet(ip("10.0.0.1", "10.0.0.2", 6, tcp(1, 80, flags="S")))
    query = "reassemble | conns | agg n = count() | agg count(), max(n)"
    output, stats = flood(tmp_path, patched(syn, 26, 4, range(3 * COUNT)), query, mib=32)
    assert output == f"{3 * COUNT},1" and stats["spilled_bytes"] > 0


def one_byte_segments(stream, port, places=None):
    frame = ethernet(ip("10.0.0.1", "10.0.0.2", 6, tcp(1, port, b"x")))
    yield ethernet(ip("10.0.0.1", "10.0.0.2", 6, tcp(1, port, flags="S", seq=2**32 - 1)))
    for i in places or range(len(stream)):
        yield frame[:38] + i.to_bytes(4, "big") + frame[42:-1] + stream[i : i + 1]


def test_segments_behind_gaps(tmp_path):
    frames = one_byte_segments(bytes(2 * COUNT), 80, range(2 * COUNT - 1, 0, -2))
    assert flood(tmp_path, frames, "reassemble | agg count()", mib=32)[0] == str(COUNT + 1)


def test_long_http_heads_a_byte_at_a_time(tmp_path):
    stream = (b"GET / HTTP/1.1\n" + b"a\n" * 30_000 + b"\n") * 5
    assert flood(tmp_path, one_byte_segments(stream, 80), "reassemble | where http | agg count()")[0] == "5"


def test_ssh_offers_of_thousands_of_names(tmp_path):
    offers = [ssh_start("a", ",".join([name] * 8000 + ["both"])) for name in "ab"]
    talks = [Conversation(22, client_port=port).say(0, offers[0]).say(1, offers[1]) for port in range(1, 61)]
    frames = [frame for talk in talks for frame in talk.frames()]
    assert flood(tmp_path, frames, 'messages | agg count(where ssh.session.cipher == "both")')[0] == "60"


def test_long_tls_hellos_in_records_of_a_byte(tmp_path):
    hello = client_hello("a.example", padding=60_000)
    stream = tls_record(hello[:4]) + b"".join(tls_record(bytes([byte])) for byte in hello[4:])
    query = "reassemble | agg collect(tls.handshake.extensions_server_name, 2)"
    assert "a.example" in flood(tmp_path, one_byte_segments(stream, 443), query)[0]


@pytest.mark.parametrize(("tags", "port"), [(60, "2"), (15_000, "")])
def test_headers_nested_without_end(tmp_path, tags, port):
    frame = ethernet(b"\0\1\x81\0" * tags + b"\0\1\x88\x47\0\0\1\0" + ip("::1", "::2", 17, udp(1, 2)), 0x8100)
    assert flood(tmp_path, [frame] * 100, "agg count(), max(dport)")[0] == f"100,{port}"


def test_tunnels_nested_without_end(tmp_path):
    packet = udp(1, 2)
    for ttl in range(250, 0, -1):
        packet = ip("10.0.0.1", "10.0.0.2", 17 if ttl == 250 else 4, packet, ttl=ttl)
    assert flood(tmp_path, [ethernet(packet)] * 100, "decap | " * 200 + "agg min(ip.ttl)")[0] == "201"


def test_a_record_that_claims_gigabytes(tmp_path):
    (tmp_path / "in.pcap").write_bytes(pcap([Packet(0, bytes(60))]) + struct.pack("<8xII", 2**31, 2**31) + bytes(99))
    outcome, _ = capped(tmp_path, "-r", "in.pcap", "-e", "agg count()", mib=32)
    assert (outcome.status, outcome.stdout) == (3, "1\n") and "damaged at byte 100" in outcome.stderr


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    nets = [f"{10 + (i >> 16)}.{i >> 8 & 255}.{i & 255}.0/24" for i in range(1_000_000)]
    (folder / "nets.txt").write_text("\n".join(nets))
    (folder / "sites.csv").write_text("net,name\n" + "".join(f"{net},site{i}\n" for i, net in enumerate(nets)))
    (folder / "digits.txt").write_text("1\n" * 2_000_000)
    (folder / "wide.csv").write_text("1," * 1_000_000)
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(257 << 20)
    hosts = ["9.9.9.9", "10.0.1.7", "25.66.63.1", "25.66.64.1"]
    (folder / "in.pcap").write_bytes(pcap([Packet(0, ethernet(ip("1.1.1.1", host, 17, udp(1, 2)))) for host in hosts]))
    return folder


@pytest.mark.parametrize(
    ("query", "mib", "expected"),
    [
        ('table t = "nets.txt"; where dst in t | select dst', 128, "10.0.1.7\n25.66.63.1\n"),
        ('table t = "sites.csv"; join one t on dst in t.net | select t.name', 512, "site1\nsite999999\n"),
    ],
)
def test_a_million_rows(tables, query, mib, expected):
    assert capped(tables, "-r", "in.pcap", "-e", query, seconds=20, mib=mib)[0].stdout == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sites.csv", "--memory leaves"),
        ("digits.txt", "--memory leaves"),
        ("wide.csv", "at most 1000 columns"),
        ("huge.csv", "at most 256 MiB"),
    ],
)
def test_a_table_past_a_limit_is_refused_before_it_takes_the_memory(tables, name, message):
    outcome, _ = capped(tables, "-r", "in.pcap", "-e", f'table t = "{name}"; where dst in t', mib=32)
    assert outcome.status == 2 and f"{name}:" in outcome.stderr and message in outcome.stderr
