"""Many inputs as one stream, and the flags that choose packets."""

import gzip
import heapq
import os
import random
import resource
import select
import signal
import subprocess
import threading
import time

import pytest

from harness import TQ, erf, packets, pcap, pcapng, read_pcap, rows, run, tq
from harness.marks import needs_programs
from harness.traces import DUMP, START, dump, seconds, trace


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def save(folder, streams, write=pcap):
    (folder / "day").mkdir()
    for i, stream in enumerate(streams):
        (folder / "day" / f"cap{i}").write_bytes(write(stream))
    return [f"day/cap{i}" for i in range(len(streams))]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_files_merge_by_time_then_by_argument(folder, seed, threads):
    chance = random.Random(seed)
    streams = [
        trace(chance.choice([0, 1, 2500]), start=START + chance.randrange(5000) * 10**6, port=port, seed=port)
        for port in range(1, 6)
    ]
    names = save(folder, streams, chance.choice([pcap, pcapng, lambda stream: gzip.compress(pcap(stream), 1)]))
    merged = list(heapq.merge(*streams, key=lambda packet: packet.ts))
    assert rows("-r", *names, *DUMP, "--threads", threads) == dump(merged)
    numbers = rows("-r", *names, "-e", "select frame.number", "--threads", threads)
    assert numbers == [[str(i + 1)] for i in range(len(merged))]


@pytest.mark.parametrize("argument", ["day", "day/*", "day/cap{1,0,2}"])
def test_rotated_files_in_any_order(folder, argument):
    whole = trace(6000)
    save(folder, [whole[4000:], whole[:2000], whole[2000:4000]])
    assert rows("-r", argument, *DUMP) == dump(whole)


@pytest.mark.parametrize("overlapping", [False, True])
def test_thousands_of_files_under_a_descriptor_limit(folder, overlapping):
    whole = trace(4000)
    save(folder, [whole[i::2000] if overlapping else whole[2 * i : 2 * i + 2] for i in range(2000)])
    assert rows("-r", "day", *DUMP, preexec_fn=limit_descriptors) == dump(whole)


def test_a_connection_spans_rotated_files(folder):
    save(folder, [packets("1 tcp flags=S"), packets("2 tcp 10.0.0.2:2000 > 10.0.0.1:1000 flags=SA")])
    assert rows("-r", "day", "-e", "conns | agg n = count() | select n, client") == [["2", "10.0.0.1"]]


def test_concatenated_files_whose_time_steps_back(folder):
    (folder / "in").write_bytes(pcapng(packets("100 udp repeat=300")) + pcapng(packets("5 udp repeat=200")))
    outcome = run("-r", "in", "-e", "window 1s | agg n = count() | agg sum(n)", "--no-header")
    assert (outcome.status, outcome.stdout) == (3, "500\n")
    assert "--lateness" in outcome.stderr


def test_concatenated_pcap_files_are_read_through(folder):
    first, second = trace(2000), trace(10, start=START + 10**10 + 1)
    (folder / "in").write_bytes(pcap(first) + pcap(second))
    assert rows("-r", "in", *DUMP) == dump(first + second)


def test_a_damaged_file_does_not_stop_the_rest(folder):
    whole = trace(30)
    save(folder, [whole[:10], whole[10:20], whole[20:]])
    (folder / "day/cap1").write_bytes(pcap(whole[10:20])[:-1])
    assert rows("-r", "day", *DUMP, status=3) == dump(whole[:19] + whole[20:])


def test_a_folder_may_hold_other_files(folder):
    save(folder, [trace(5)])
    (folder / "day/notes.txt").write_text("taken on Monday")
    outcome = run("-r", "day", "-e", "agg count()", "--no-header")
    assert (outcome.status, outcome.stdout) == (0, "5\n")
    assert "day/notes.txt: is not a pcap, pcapng or ERF capture; skipped" in outcome.stderr


@pytest.mark.parametrize("inputs", [["day"], ["day/*"], ["day/zeroed.pcap", "day/cap0"]])
def test_a_file_whose_start_is_damaged_does_not_stop_the_rest(folder, inputs):
    save(folder, [trace(5)])
    (folder / "day/zeroed.pcap").write_bytes(bytes(1000))
    outcome = run("-r", *inputs, "-e", "agg count()", "--no-header")
    assert (outcome.status, outcome.stdout) == (3, "5\n")
    assert "day/zeroed.pcap: is not a pcap" in outcome.stderr


@pytest.mark.parametrize("name", ["absent.pcap", "absent*"])
def test_a_missing_input_stops_the_run_before_any_output(folder, name):
    outcome = run("-r", *save(folder, [trace(5)]), name)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert name in outcome.stderr


def test_a_fifo_merges_with_a_file(folder):
    whole = trace(4000)
    os.mkfifo("fifo")
    writer = threading.Thread(target=(folder / "fifo").write_bytes, args=[pcapng(whole[1::2])], daemon=True)
    writer.start()
    assert rows("-r", "fifo", *save(folder, [whole[::2]]), *DUMP) == dump(whole)
    writer.join()


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_a_quiet_pipe_gives_its_rows_and_can_be_interrupted(encode):
    command = [TQ, "-r", "-", "--no-header", "-e", "select len"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(encode(pcap(packets("1 udp len=100"))))
        process.stdin.flush()
        assert process.stdout.readline() == b"100\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 3
        assert b"interrupted" in process.stderr.read()


@pytest.mark.parametrize("encode", [pcap, pcapng])
def test_a_short_packet_does_not_wait_behind_a_long_one_that_came_in_pieces(encode):
    sent = packets("1 udp len=100\n2 udp len=1000\n3 udp len=80")
    data, first_end, second_end = encode(sent), len(encode(sent[:1])), len(encode(sent[:2]))
    command = [TQ, "-r", "-", "--no-header", "-e", "select len"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        pieces = [data[: first_end + 500], data[first_end + 500 : second_end], data[second_end:]]
        for piece, packet in zip(pieces, sent, strict=True):
            process.stdin.write(piece)
            assert select.select([process.stdout], [], [], 20)[0]
            assert process.stdout.readline() == b"%d\n" % packet.length


@pytest.mark.parametrize(
    ("flags", "first", "end"),
    [
        (["-c", 2500], 0, 2500),
        (["-c", 0], 0, 0),
        (["--from", "2023-11-14T22:13:21Z"], 1000, 5000),
        (["--to", seconds(START + 10**9)], 0, 1000),
        (["--from", "2023-11-14 23:13:21", "--tz", "Europe/Paris", "--duration", "1.5s"], 1000, 2500),
        (["--duration", "2s"], 0, 2000),
        (["--from", "2023-11-14T22:13:23Z", "-c", 7], 3000, 3007),
    ],
)
def test_where_to_start_and_stop(folder, flags, first, end):
    got = rows("-r", *save(folder, [trace(5000)]), "-e", "select frame.number", "--threads", 3, *flags)
    assert got == [[str(i + 1)] for i in range(first, end)]


@needs_programs("tcpdump")
@pytest.mark.parametrize("expression", ["tcp", "vlan and udp", "not port 53", "greater 600", "ip6 or icmp"])
def test_a_filter_means_what_it_does_to_tcpdump(folder, expression):
    data = (TQ.parent / "sample.pcap").read_bytes() + pcap(packets("1700000100 udp vlan=4\n1700000101 tcp snap=36"))[
        24:
    ]
    theirs = subprocess.run(["tcpdump", "-r", "-", "-w", "-", expression], input=data, capture_output=True, check=True)
    assert read_pcap(run("-r", "-", "-f", expression, "-w", "-", stdin=data).raw) == read_pcap(theirs.stdout)


def test_a_filter_is_compiled_for_each_link_type():
    data = pcapng(packets("1 udp\n2 tcp\n3 udp link=101 iface=1\n4 tcp link=101 iface=1"))
    assert rows("-r", "-", "-f", "udp", "-e", "select frame.number", stdin=data) == [["1"], ["3"]]


def test_the_broadcast_filter_is_tcpdumps():
    stream = packets("1 udp 10.0.0.1:68 > 255.255.255.255:67\n2 udp")
    assert tq("-r", "-", "-f", "ip broadcast", "-e", "select dport", stdin=pcap(stream)) == "dport\n67\n"


def test_linked_folders_are_read_and_what_is_passed_over_is_named(folder):
    for name in ("in", "other"):
        (folder / name).mkdir()
        (folder / name / "a.pcap").write_bytes(pcap(packets("1 udp")))
    for name in ("first", "second"):
        (folder / "in" / name).symlink_to("../other")
    os.mkfifo("in/pipe")
    outcome = run("-r", "in", "-e", "select frame.file", "--no-header")
    assert outcome.stdout.split() == ["in/a.pcap", "in/first/a.pcap"]
    assert "in/second: is the same folder as in/first" in outcome.stderr and "in/pipe: is no regular" in outcome.stderr


@pytest.mark.parametrize("kept", [0, 1])
def test_a_file_that_shrinks_before_its_turn(folder, kept):
    later = packets("100 udp repeat=2")
    (folder / "later").write_bytes(pcap(later))
    command = [TQ, "-r", "later", "-r", "-", "-e", "select len", "--no-header"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(pcap(packets("1 udp")))
        process.stdin.flush()
        process.stdout.readline()
        os.truncate("later", len(pcap(later[:1])) * kept)
        stdout, stderr = process.communicate()
    assert (process.returncode, len(stdout.split())) == (3, kept) and b"later: shrank" in stderr


def test_erf_on_a_pipe_that_pauses_inside_the_first_record():
    data = erf(packets("1 udp len=1400 repeat=3"))
    command = [TQ, "-r", "-", "-e", "agg count()", "--no-header"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(data[:1000])
        process.stdin.flush()
        time.sleep(0.3)
        assert process.communicate(data[1000:])[0] == b"3\n"


@needs_programs("lz4")
@pytest.mark.parametrize("source", ["in", "-"])
def test_lz4_that_starts_with_skippable_frames(folder, source):
    packed = subprocess.run(["lz4"], input=pcap(packets("1 udp repeat=3")), capture_output=True, check=True).stdout
    data = (b"\x5a\x2a\x4d\x18\x00\x20\0\0" + bytes(0x2000)) * 2 + packed
    (folder / "in").write_bytes(data)
    assert tq("-r", source, "-e", "agg count()", stdin=data) == "count\n3\n"
