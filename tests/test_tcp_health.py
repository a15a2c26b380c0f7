"""`tcp-health` names the cause that was built into a real transfer, whichever end captured it."""

import csv
import io
import os
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, packets, pcap, read_pcap, tq
from harness.marks import needs_programs
from harness.transfers import PORT, SCENARIOS

VERDICTS = {
    "small-window": "receiver's window",
    "slow-reader": "receiver's window",
    "loss": "packet loss",
    "narrow-link": "network path",
    "shaper": "network path",
    "long-link": "network path",
    "idle-sender": "sender had nothing to send",
    "trickling-sender": "sender had nothing to send",
    "slow-server": "server's answer",
}
ENDS = ["client", "server"]
DOWN, UP = f"tcp 10.0.0.2:{PORT} > 10.0.0.1:4000", f"tcp 10.0.0.1:4000 > 10.0.0.2:{PORT}"


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """Gives the packets of a scenario at one end. The transfers mostly wait, so they all run at once."""
    if os.geteuid() != 0 or not Path("/dev/net/tun").exists():
        pytest.skip("needs root and /dev/net/tun")
    folders = {name: tmp_path_factory.mktemp(name) for name in SCENARIOS}
    command = [sys.executable, "-m", "harness.transfers"]
    runs = [subprocess.Popen([*command, *each], cwd=ROOT / "tests", stderr=subprocess.PIPE) for each in folders.items()]
    errors = b"".join(each.communicate(timeout=120)[1] for each in runs)
    if b"PermissionError" in errors:
        pytest.skip("may not make a network namespace")
    assert not errors
    return lambda name, end: read_pcap((folders[name] / f"{end}.pcap").read_bytes())


def health(stream, *flags):
    """The rows of the client and of the server."""
    found = list(csv.DictReader(io.StringIO(tq("tcp-health", "-r", "-", *flags, stdin=pcap(stream)))))
    return [next((row for row in found if row[port] == str(PORT)), None) for port in ("dport", "sport")]


def payload_size(packet):
    return len(packet.data) - 20 - (packet.data[32] >> 4) * 4


def sent_down(stream):
    return sum(payload_size(each) for each in stream if struct.unpack_from(">H", each.data, 20) == (PORT,))


@needs_programs("ip")
@pytest.mark.parametrize("end", ENDS)
class TestRealTransfers:
    @pytest.mark.parametrize("name", VERDICTS)
    def test_the_verdict(self, captured, name, end):
        scenario = SCENARIOS[name]
        row = health(captured(name, end))[1]
        assert row["verdict"] == VERDICTS[name], row
        assert (int(row["bytes"]), row["missed_bytes"]) == (scenario.size * scenario.writes * scenario.requests, "0")
        assert 2 * scenario.delay <= float(row["min_rtt"]) < 2 * scenario.delay + 0.05

    def test_the_client_waited_for_the_server(self, captured, end):
        assert health(captured("slow-server", end))[0]["verdict"] == "server's answer"

    def test_lost_bytes_are_those_that_did_not_arrive(self, captured, end):
        dropped = sent_down(captured("loss", "server")) - sent_down(captured("loss", "client"))
        assert int(health(captured("loss", end))[1]["lost_bytes"]) == pytest.approx(dropped, rel=0.2)

    def test_what_the_capture_missed_is_not_lost(self, captured, end):
        whole, chance = captured("small-window", end), random.Random(1)
        kept = [each for i, each in enumerate(whole) if i < 9 or i > len(whole) - 20 or chance.random() > 0.05]
        row = health(kept)[1]
        assert (row["verdict"], row["lost_bytes"]) == ("receiver's window", "0")
        assert int(row["missed_bytes"]) == sent_down(whole) - sent_down(kept) > 0

    def test_without_the_handshake_the_window_is_unknown(self, captured, end):
        assert health(captured("small-window", end)[10:])[1]["verdict"].startswith("cannot tell")

    def test_one_direction_alone_cannot_tell(self, captured, end):
        assert health(captured("small-window", end), "-Y", f"sport == {PORT}")[1]["verdict"].startswith("cannot tell")


def test_zero_windows_reordering_and_keep_alives():
    stream = packets(f"""
        1.00 {UP} flags=S seq=0 win=3000
        1.01 {DOWN} flags=SA seq=0 ack=1
        1.011 {UP} flags=A seq=1 ack=1 win=3000
        1.021 {DOWN} flags=A seq=1001 ack=1 pay=1000
        1.022 {DOWN} flags=A seq=1 ack=1 pay=1000
        1.023 {UP} flags=A seq=1 ack=2001 win=0
        1.5 {DOWN} flags=A seq=2000 ack=1 pay=1
        1.501 {UP} flags=A seq=1 ack=2001 win=0
        2.012 {UP} flags=A seq=1 ack=2001 win=3000
        2.022 {DOWN} flags=PA seq=2001 ack=1 pay=10
        2.023 {UP} flags=A seq=1 ack=2011 win=3000""")
    row = health(stream)[1]
    columns = ["verdict", "bytes", "resent_bytes", "lost_bytes", "zero_windows"]
    assert [row[each] for each in columns] == ["receiver's window", "2010", "0", "0", "1"]


def milliseconds(stream, *columns):
    """Of the server's transfer."""
    query = f"transfers | where not from_client | select {', '.join(columns)}"
    return [round(1000 * float(each)) for each in tq("-e", query, "-r", "-", stdin=pcap(stream)).split()[1].split(",")]


def over_a_full_link(end, window=60000, in_flight=8, lost=None):
    """The server keeps some of its 24 segments in flight, over a link that carries one in 10 ms and is never idle.

    The way takes 5 ms in each direction. Segment `lost`, which is the first or the last, times out after 500 ms.
    """
    events = []

    def send(time, way, keys, echo=0, queued=0):
        is_arriving = (way == DOWN) == (end == "client")
        events.append((time + (5 + queued) * is_arriving, way, f"{keys} options=0101080a{time:08x}{echo:08x}"))

    send(0, UP, f"flags=S seq=0 win={window}")
    send(5, DOWN, "flags=SA seq=0 ack=1")
    send(10, UP, f"seq=1 ack=1 win={window}", echo=5)
    start = 515 if lost == 0 else 15
    if lost == 0:
        send(15, DOWN, "seq=1 ack=1 pay=1000", echo=10)
    for i in range(24):
        sent, leaves = start + 10 * max(0, i + 1 - in_flight), start + 10 * i
        if i == lost == 23:
            events += [(sent, DOWN, "seq=23001 ack=1 pay=1000")] * (end == "server")
            sent = leaves = leaves + 500
        echo = 10 if sent == start else min(sent - 5, start + 225)
        send(sent, DOWN, f"seq={1 + 1000 * i} ack=1 pay=1000", echo, queued=leaves - sent)
        send(leaves + 5, UP, f"seq=1 ack={1001 + 1000 * i} win={window}", echo=sent)
    events.sort(key=lambda each: (each[0], (each[1] == DOWN) == (end == "server")))
    return packets("\n".join(f"{1 + time / 1000:.3f} {way} {keys}" for time, way, keys in events))


@pytest.mark.parametrize("end", ENDS)
class TestAFullLink:
    def test_its_queue_fills_the_window(self, end):
        assert health(over_a_full_link(end, window=8000))[1]["verdict"] == "network path"

    def test_its_queue_shows_within_three_segments_after_a_loss(self, end):
        loss, path = milliseconds(over_a_full_link(end, lost=0), "loss_time", "path_time")
        assert loss + path == 500 + 240
        assert path >= 240 - 3 * 10


@pytest.mark.parametrize("in_flight", [8, 24])
def test_a_timeout_is_loss_only_once_the_link_is_idle(in_flight):
    stream = over_a_full_link("server", in_flight=in_flight, lost=23)
    assert milliseconds(stream, "loss_time", "path_time") == [500, 240]


def test_a_window_that_a_gap_holds_back_is_not_the_receivers():
    stream = packets(f"""
        1.000 {UP} flags=S seq=0 win=4000
        1.000 {DOWN} flags=SA seq=0 ack=1
        1.100 {UP} seq=1 ack=1 win=4000
        1.100 {DOWN} seq=1 ack=1 pay=1000
        1.100 {DOWN} seq=1001 ack=1 pay=1000
        1.100 {DOWN} seq=2001 ack=1 pay=1000
        1.100 {DOWN} seq=3001 ack=1 pay=1000
        1.200 {UP} seq=1 ack=1 win=4000 repeat=3
        1.200 {DOWN} seq=1 ack=1 pay=1000
        1.300 {UP} seq=1 ack=4001 win=4000
        1.300 {DOWN} seq=4001 ack=1 pay=1000""")
    assert milliseconds(stream, "receiver_time", "loss_time") == [0, 200]


def random_segments(chance):
    """A few connections whose numbers wander, with gaps, repeats, closes and long silences."""
    lines, time, sent = [], 1.0, {}
    for _ in range(400):
        time += chance.choice([0.0001, 0.01, 0.01, 0.3, 6 if chance.random() < 0.9 else 400])
        ends = (f"10.0.0.{chance.randrange(1, 7)}:4000", f"10.0.1.1:{PORT}")[:: chance.choice([1, -1])]
        size = chance.choice([0, 0, 100, 1460])
        seq = max(0, sent.get(ends, 0) + chance.choice([0, 0, 0, -1460, 1460]))
        sent[ends] = seq + size
        flags, window = chance.choice(["A"] * 20 + ["PA"] * 9 + ["S", "SA", "FA", "R"]), chance.choice([0, 2000, 60000])
        keys = f"flags={flags} seq={seq} ack={sent.get(ends[::-1], 0)} win={window} pay={size}"
        lines.append(f"{time:.4f} tcp {ends[0]} > {ends[1]} {keys}")
    return pcap(packets("\n".join(lines)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("query", ["tcp_health", "transfers | window 20s | agg count(), sum(lost_bytes)"])
def test_every_way_of_running_agrees(folder, seed, query):
    (folder / "in").write_bytes(random_segments(random.Random(seed)))
    expected = tq("-e", query, "-r", "in", "--threads", 1)
    assert expected.count("\n") > 5
    for flags in ["--threads 3 --batch-size 3 --partitions 3", "--no-optimize", "--spill-after 1 --batch-size 5"]:
        assert tq("-e", query, "-r", "in", *flags.split()) == expected
    for share in (1, 2):
        tq("-e", query, "-r", "in", "--share", f"{share}/2", "--partial", f"part{share}")
    assert sorted(tq("merge", "-e", query, "part1", "part2").splitlines()) == sorted(expected.splitlines())


def test_a_packet_that_the_tap_saw_twice_was_not_resent():
    down = f"{DOWN} flags=PA seq=1 pay=500"
    row = health(packets(f"1 {down} id=7\n1.002 {down} id=7\n1.3 {down} id=8"))[1]
    assert (row["bytes"], row["resent_bytes"], row["verdict"]) == ("500", "500", "packet loss")
