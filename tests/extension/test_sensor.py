"""The extensions of docs/extensions.md, as they were released. The build links them into tq-extended."""

import hashlib
import struct
import subprocess

from harness import ROOT, TQ

SOURCE = (ROOT / "tests" / "extension" / "sensor.cc").read_text()


def test_the_source_is_the_released_one():
    """It shows that what users wrote still compiles, so a new example goes in a file of its own."""
    digest = hashlib.sha256(SOURCE.encode()).hexdigest()
    assert digest == "c6742b2472af1e5739dba9a41c15efe77697ecf531b44bce458ec2478065c835"


def extended(*arguments):
    return subprocess.run([TQ.with_name("tq-extended"), *arguments], capture_output=True, text=True, check=False)


def write_reports(path, readings, first_second=0):
    """Each report is a connection of its own."""
    data = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101)
    for i, reading in enumerate(readings, first_second):
        data += struct.pack("<4I", i, 0, 30, 30)
        data += struct.pack(">BxH5xB10xHHH2xh", 0x45, 30, 17, 1000 + i, 7000, 10, reading)
    path.write_bytes(data)


def test_an_aggregate_that_says_nothing_is_not_merged_across_shares(folder):
    # The readings only fall, so any other order of them has a rise.
    write_reports(folder / "in", range(2000, 1000, -100))
    query = "conns | agg r = first(sensor.reading) | agg rise(r)"
    assert extended("-r", "in", "-e", query, "--no-header").stdout == "0.00C\n"
    outcome = extended("-r", "in", "-e", query, "--share", "1/2", "--partial", "part")
    assert outcome.returncode == 2 and "depends on the order of the records" in outcome.stderr


def test_it_is_merged_across_parts_of_the_input(folder):
    query = "agg rise(sensor.reading)"
    for name, readings, start in [("a", [2000, 1900], 0), ("b", [2100, 2400], 2)]:
        write_reports(folder / name, readings, start)
        assert extended("-r", name, "-e", query, "--partial", f"{name}.tqp").returncode == 0
    assert extended("merge", "-e", query, "a.tqp", "b.tqp", "--no-header").stdout == "5.00C\n"
