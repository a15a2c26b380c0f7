"""Compressed captures, made by the formats' own programs."""

import gzip
import subprocess

import pytest

from harness import pcap, rows, run
from harness.marks import needs_programs
from harness.traces import DUMP, dump, trace

TRACE = trace(6000)
PLAIN = pcap(TRACE)
COMMANDS = ["zstd", "zstd --long=31", "pzstd -p2", "gzip -1", "xz -0", "lz4 -B4", "lz4 -BD", "bzip2 -1"]
each_command = pytest.mark.parametrize(
    "command", [pytest.param(command, marks=needs_programs(command.split()[0])) for command in COMMANDS]
)


def compressed(command, data=PLAIN):
    return subprocess.run([*command.split(), "-c"], input=data, capture_output=True, check=True).stdout


@each_command
def test_from_a_file_and_a_pipe(folder, command):
    (folder / "in").write_bytes(compressed(command))
    assert rows("-r", "in", *DUMP) == dump(TRACE)
    assert rows("-r", "-", *DUMP, stdin=(folder / "in").read_bytes()) == dump(TRACE)


@each_command
def test_members_follow_one_another(command):
    data = b"".join(compressed(command, part) for part in (PLAIN[:7], b"", PLAIN[7:131072], PLAIN[131072:]))
    assert rows("-r", "-", *DUMP, stdin=data + bytes(512)) == dump(TRACE)


@each_command
def test_a_cut_stream_gives_what_its_own_program_recovers(folder, command):
    data = compressed(command)
    (folder / "in").write_bytes(data[: len(data) * 3 // 4])
    program = command.removeprefix("p").split()[0]
    flags = ["--long=31"] if program == "zstd" else []
    recovered = subprocess.run([program, "-dc", *flags], input=data[: len(data) * 3 // 4], capture_output=True).stdout
    got = rows("-r", "in", *DUMP, status=3)
    assert got == dump(TRACE[: len(got)])
    assert len(pcap(TRACE[: len(got) + 1])) > len(recovered)
    assert f"in: the {program} stream is cut short at byte {len(data) * 3 // 4}" in run("-r", "in", *DUMP).stderr


@each_command
def test_garbage_after_a_member_is_damage(command):
    outcome = run("-r", "-", "-e", "agg count()", "--no-header", stdin=compressed(command) + b"garbage" * 10)
    assert (outcome.status, outcome.stdout) == (3, "6000\n")
    assert "stream is damaged near byte" in outcome.stderr


def test_a_wrong_checksum_is_damage():
    data = bytearray(gzip.compress(PLAIN, 1))
    data[-6] ^= 1
    assert rows("-r", "-", "-e", "agg count()", stdin=bytes(data), status=3) == [["6000"]]


@needs_programs("zstd")
def test_a_window_beyond_the_memory_limit_is_refused(folder):
    (folder / "in").write_bytes(compressed("zstd -1 --long=27", PLAIN + PLAIN[24:] * 50))
    outcome = run("-r", "in", "-e", "agg count()", "--memory", "32MiB")
    assert outcome.status == 1
    assert "decompressing in needs" in outcome.stderr
