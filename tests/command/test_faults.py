"""Whatever fails, earlier outputs stay whole, nothing temporary stays behind, and the status says what happened.

test_outputs.py and test_memory.py have the faults of plain output files and of spilling.
"""

import gzip
import os
import resource
import signal
import socket
import subprocess

import pytest

from harness import TQ, pcap, pcapng, run, tq
from harness.marks import needs_plain_build, needs_programs
from harness.traces import START, seconds, trace

TRACE = trace(20_000)
WHOLE = pcap(TRACE)
TIMES = [seconds(packet.ts) for packet in TRACE]
# Each kind of file that tq writes: the command, and the file.
WRITERS = {
    "capture": (["-r", "in", "-w", "out.pcap.zst"], "out.pcap.zst"),
    "rows": (["-r", "in", "-e", "select payload", "-o", "."], "result.csv"),
    "arrow": (["-r", "in", "-e", "select payload", "-o", ".", "--format", "arrow"], "result.arrow"),
    "html": (["-r", "in", "-e", 'select payload | write "out.html"'], "out.html"),
    "partial": (["-r", "in", "-e", "agg count() by payload", "--partial", "out.tqp"], "out.tqp"),
    "pack": (["pack", "in", "-o", "out.pcap.zst"], "out.pcap.zst"),
    "index": (["index", "in", "--every", "1KiB"], "in.tqi"),
}


@pytest.fixture(autouse=True)
def capture(folder):
    (folder / "in").write_bytes(WHOLE)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "in"}


def limited(kind, soft, hard=None):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (soft, hard or soft))}


def from_stdin(arguments):
    return [TQ, *("-" if word == "in" else word for word in arguments)]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_full_disk(folder, kind):
    arguments, name = WRITERS[kind]
    (folder / name).write_text("earlier")
    outcome = run(*arguments, **limited(resource.RLIMIT_FSIZE, 20_000))
    assert outcome.status == 1 and f"{name}: cannot write" in outcome.stderr
    assert contents(folder) == {name: b"earlier"}


def test_a_full_disk_under_the_report():
    outcome = run("-r", "in", "-e", "agg count()", "--stats=/dev/full")
    assert outcome.status == 1 and "/dev/full: cannot write" in outcome.stderr


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", ["capture", "partial", "pack"])
def test_a_read_that_fails_midway(folder, kind, encode):
    arguments, name = WRITERS[kind]
    (folder / name).write_text("earlier")
    ours, theirs = socket.socketpair()
    theirs.send(b"x")  # a socket that is closed with data unread resets its peer
    with ours, theirs, subprocess.Popen(from_stdin(arguments), stdin=theirs, stderr=subprocess.PIPE) as process:
        ours.sendall(encode(WHOLE[:500_000])[:300_000])
        ours.close()
        assert b"stdin: cannot read: Connection reset" in process.stderr.read()
    assert (process.returncode, contents(folder)) == (1, {name: b"earlier"})


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "index"])
def test_a_kill_while_writing(folder, kind):
    arguments, name = WRITERS[kind]
    (folder / name).write_text("earlier")
    with subprocess.Popen(from_stdin(arguments), stdin=subprocess.PIPE) as process:
        process.stdin.write(WHOLE)
        process.stdin.flush()
        process.kill()
    assert contents(folder) == {name: b"earlier"}


def test_a_kill_while_writing_more_files_than_the_usual_descriptors(folder):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 2048:
        pytest.skip("too few descriptors are allowed")
    (folder / "999.pcap").write_text("earlier")
    keys = [trace(1, start=START - 1, port=port)[0] for port in range(1500)]
    command = [TQ, "-r", "-", "-e", 'demux sport | write "{sport}.pcap"']
    with subprocess.Popen(command, stdin=subprocess.PIPE, **limited(resource.RLIMIT_NOFILE, 256, hard)) as process:
        process.stdin.write(pcap(keys + TRACE * 2))
        process.stdin.flush()
        assert process.poll() is None
        process.kill()
    assert contents(folder) == {"999.pcap": b"earlier"}


def read_while(change, threads):
    """Changes the input while tq waits for the reader of its rows. Gives the status, the times and the messages."""
    command = [TQ, "-r", "in", "-e", "select ts, payload", "--time", "epoch", "--no-header", "--threads", threads]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.buffer.peek(1)
        change()
        times = [line.partition(",")[0] for line in process.stdout]
        return process.wait(), times, process.stderr.read()


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("form", ["pcap at a record", "pcap in a record", "pcapng", "emptied", "packed"])
def test_a_file_that_shrinks(folder, form, threads):
    stream = TRACE + trace(30_000, start=TRACE[-1].ts)
    (folder / "in").write_bytes(pcapng(stream) if form == "pcapng" else pcap(stream))
    if form == "packed":
        tq("pack", "in", "-o", "packed.zst")
        os.rename("packed.zst", "in")
    size = {"pcap at a record": len(pcap(stream[:45_000])), "emptied": 0}.get(form, os.path.getsize("in") * 9 // 10)
    status, times, messages = read_while(lambda: os.truncate("in", size), threads)
    assert status == 3 and "in: " in messages and "byte" in messages
    assert 0 < len(times) < len(stream) and times == [seconds(packet.ts) for packet in stream[: len(times)]]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_file_that_grows(folder, threads):
    more = trace(5000, start=TRACE[-1].ts)

    def grow():
        with open("in", "ab") as file:
            file.write(pcap(more)[24:])

    status, times, messages = read_while(grow, threads)
    assert (status, messages) == (0, "")
    assert times in (TIMES, TIMES + [seconds(packet.ts) for packet in more])


def test_a_file_that_is_deleted_is_still_read():
    assert read_while(lambda: os.unlink("in"), "2") == (0, TIMES, "")


@pytest.mark.parametrize(
    "arguments",
    [["-r", "in", "-w", "-"], ["-r", "in", "--format", "arrow"], ["pack", "in", "-o", "-"], ["fields"], ["--help"]],
    ids=" ".join,
)
def test_a_closed_pipe_ends_the_run_silently(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([TQ, *arguments], stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_messages_that_nobody_reads_do_not_stop_the_run(folder):
    (folder / "in").write_bytes(WHOLE[:-1])
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([TQ, "-r", "in", "-e", "agg count()"], stdout=subprocess.PIPE, stderr=pipe, check=False)
    assert (done.returncode, done.stdout) == (3, b"count\n19999\n")


@needs_plain_build
@pytest.mark.parametrize("threads", [1, 3])
def test_an_allocation_that_fails(folder, threads):
    """The address space grows by steps, so that each allocation in turn is the one that fails."""
    (folder / "in").write_bytes(gzip.compress(WHOLE, 1))
    query = 'out a = agg count() by payload | sort payload | write "a.csv.zst"; out b = reassemble | write "b.pcap"'
    arguments = ["-r", "in", "-e", query, "--threads", str(threads), "--temp-dir", "."]
    tq(*arguments)
    expected = contents(folder)
    failures = 0
    for mib in range(8, 1000):
        options = limited(resource.RLIMIT_AS, mib << 20)
        if not failures and subprocess.run([TQ, "--version"], capture_output=True, check=False, **options).returncode:
            continue
        outcome = run(*arguments, **options)
        assert contents(folder) == expected
        if outcome.status == 0:
            break
        assert outcome.status == 1 and "memory" in outcome.stderr, (mib, outcome.stderr)
        failures += 1
    assert failures > 0 and outcome.status == 0


@needs_plain_build
def test_memory_that_fails_as_the_program_starts():
    """With the least of it the loader fails, which is not tq's doing."""
    for kib in range(4096, 1 << 18, 32):
        done = subprocess.run(
            [TQ, "queries"], capture_output=True, check=False, **limited(resource.RLIMIT_AS, kib << 10)
        )
        assert done.returncode != -signal.SIGABRT, (kib, done.stderr)
        if done.returncode == 0:
            break
    assert done.returncode == 0


@needs_plain_build
@needs_programs("zstd")
def test_a_window_that_cannot_be_allocated_is_not_damage():
    stream = subprocess.check_output(["zstd", "--long=29"], input=WHOLE)
    outcome = run("-r", "-", "--threads", 1, stdin=stream, **limited(resource.RLIMIT_AS, 400 << 20))
    assert outcome.status == 1 and "out of memory" in outcome.stderr
