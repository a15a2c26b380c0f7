"""Very many inputs and outputs, and large rows, within the memory limit."""

import gzip
import json
import os
import struct

import pytest

from harness import Packet, packets, pcap, pcapng, read_pcap, rows, run, tq
from harness.marks import needs_module, needs_plain_build

pytestmark = needs_plain_build
FRAME = packets("0 udp len=60")[0].data


def sent_by(host, microseconds, padding=0):
    return Packet(microseconds * 1000, FRAME[:26] + struct.pack("!I", 0x0B000000 + host) + FRAME[30:] + bytes(padding))


def within(folder, mib, *arguments):
    output = tq(*arguments, "--memory", f"{mib}MiB", "--stats=stats.json", "--no-header")
    assert json.loads((folder / "stats.json").read_text())["peak_memory"] <= mib << 20
    return output


def test_a_file_for_each_of_50000_keys(folder):
    stream = [sent_by(i % 50_000, i) for i in range(100_000)]
    (folder / "in").write_bytes(pcap(stream))
    within(folder, 48, "-r", "in", "-e", 'demux src | write "out/{src}.pcap"')
    assert len(os.listdir("out")) == 50_000
    for host in range(0, 50_000, 499):
        assert read_pcap((folder / f"out/11.0.{host >> 8}.{host & 255}.pcap").read_bytes()) == stream[host::50_000]


def test_a_failed_run_leaves_none_of_the_files_that_waited(folder):
    (folder / "in").write_bytes(pcap([sent_by(i, i) for i in range(200)]))
    (folder / "out/11.0.0.199.html").mkdir(parents=True)
    outcome = run("-r", "in", "-e", 'demux src | select len | write "out/{src}.html"', "--memory", "32MiB")
    assert outcome.status == 1 and os.listdir("out") == ["11.0.0.199.html"]


@pytest.mark.parametrize(("form", "pack"), [(pcap, bytes), (pcap, gzip.compress), (pcapng, gzip.compress)])
def test_a_thousand_inputs_that_overlap(folder, form, pack):
    """Those that are compressed are unpacked to a temporary file, in which pcapng is encrypted."""
    (folder / "in").mkdir()
    for i in range(1000):
        (folder / "in" / str(i)).write_bytes(pack(form([sent_by(i, 1000 * n + i, n % 7 * 240) for n in range(100)])))
    query = "set gap = ts - prev(ts) | agg count(), min(gap), max(gap)"
    assert within(folder, 48, "-r", "in", "-e", query) == "100000,0.000001000,0.000001000\n"


@needs_module("pyarrow")
def test_long_rows_in_many_arrow_results(folder):
    from pyarrow import feather

    (folder / "in").write_bytes(pcap(packets("1 udp len=60000 repeat=100")))
    query = "\n".join(f"out r{i} = select n = {i}, payload" for i in range(40))
    within(folder, 48, "-r", "in", "-e", query, "--format", "feather", "-o", "out")
    assert feather.read_table("out/r39.feather")["payload"].to_pylist() == [bytes(60000 - 42)] * 100


def test_many_html_results(folder):
    (folder / "in").write_bytes(pcap([sent_by(i % 60, i * 1000) for i in range(30_000)]))
    query = "\n".join(f"out r{i} = select ts, src, name = hex(payload), n = len + {i}" for i in range(40))
    page = within(folder, 40, "-r", "in", "-e", query, "--format", "html")
    assert page.count("of 30,000 rows") == 40


def test_a_page_for_each_key(folder):
    (folder / "in").write_bytes(pcap([sent_by(i % 100, i) for i in range(100_000)]))
    within(folder, 32, "-r", "in", "-e", 'demux src | select ts, dst, hex(payload), len | write "out/{src}.html"')
    assert [page.read_text().count("<tr>") for page in (folder / "out").iterdir()] == [1001] * 100


def test_null_and_the_word_null_have_a_file_each(folder):
    (folder / "in").write_bytes(pcap(packets("1 udp text=null\n2 icmp")))
    rows("-r", "in", "-e", 'demux k = if(udp, string(payload), null) | select len | write "{k}.csv"')
    assert sorted(path.name for path in folder.glob("*.csv")) == ["%6Eull.csv", "null.csv"]
