"""Files that tq writes, and what a failure leaves."""

import os
import resource
import subprocess
from dataclasses import replace

import pytest

from harness import TQ, Packet, erf, packets, pcap, pcapng, read_pcap, rows, run, tq
from harness.marks import needs_programs
from harness.traces import DUMP, START, dump, seconds, trace

TRACE = trace(3000)


@pytest.fixture(autouse=True)
def capture(folder):
    (folder / "in").write_bytes(pcap(TRACE))


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def tshark(path, *fields):
    command = ["tshark", "-r", path, "-T", "fields", *(word for field in fields for word in ("-e", field))]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in output.splitlines()]


@pytest.mark.parametrize("nano", [False, True])
def test_a_pcap_is_copied_byte_for_byte(nano):
    data = pcap([replace(packet, length=2000) for packet in TRACE], nano=nano)
    assert run("-r", "-", "-w", "-", stdin=data).raw == data


@needs_programs("tshark", "tcpdump", "zstd")
@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng", "out.pcap.zst", "out.pcapng.zst"])
def test_peers_read_what_tq_writes(folder, name):
    stream = trace(500, start=4_000_000_000_000_000_001, step=7)
    tq("-r", "-", "-w", name, stdin=pcapng(stream))
    assert rows("-r", name, *DUMP) == dump(stream)
    (folder / "plain").write_bytes(subprocess.check_output(["zstd", "-dcf", name]))
    assert tshark("plain", "frame.time_epoch", "frame.len") == [[seconds(p.ts), str(p.length)] for p in stream]
    copy = subprocess.run(["tcpdump", "--nano", "-r", "plain", "-w", "-"], capture_output=True, check=True).stdout
    assert read_pcap(copy) == stream


@needs_programs("tshark")
def test_pcapng_keeps_link_types_names_and_comments():
    tq("-r", "-", "-w", "out.pcapng", stdin=pcapng(packets("1 udp comment=odd\n2 udp link=101 iface=1"), order=">"))
    assert tshark("out.pcapng", "frame.protocols", "frame.interface_name", "frame.comment") == [
        ["eth:ethertype:ip:udp", "if0", "odd"],
        ["raw:ip:udp", "if1", ""],
    ]


@needs_programs("tshark")
def test_atm_cells_are_written_as_erf_records():
    cell = bytes.fromhex("00000642 aaaa030000000800") + TRACE[0].data[14:54]
    record = erf([Packet(START, b"")])[:8] + bytes(4) + cell
    tq("-r", "-", "--type", "AtmTrace", "-w", "out.pcap", stdin=record)
    assert tshark("out.pcap", "frame.time_epoch", "atm.vci") == [[seconds(START), "100"]]
    assert rows("-r", "out.pcap", "-e", "select atm.vci, dport") == [["100", "9"]]


def test_pcap_refuses_a_second_link_type(folder):
    outcome = run("-r", "-", "-w", "out.pcap", stdin=pcapng(packets("1 udp\n2 udp link=101 iface=1")))
    assert (outcome.status, listing(folder)) == (1, ["in"])
    assert "hint: write to a .pcapng file" in outcome.stderr


def test_a_later_file_may_need_nanoseconds(folder):
    (folder / "later").write_bytes(pcap(trace(1, start=START + 10**10 + 1)))
    assert read_pcap(run("-r", "in", "later", "-w", "-").raw)[-1].ts == START + 10**10 + 1


@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng", "out.pcap.zst"])
def test_no_packets_make_a_valid_file(name):
    tq("-r", "in", "-e", "where tcp", "-w", name)
    assert rows("-r", name, "-e", "agg count()") == [["0"]]


@pytest.mark.parametrize("extension", ["pcap", "pcapng.zst"])
def test_a_file_for_each_key_under_a_descriptor_limit(folder, extension):
    by_port = [trace(3, start=START + port * 1000, step=10**9, port=port) for port in range(1000)]
    stream = sorted((packet for part in by_port for packet in part), key=lambda packet: packet.ts)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    tq("-r", "-", "-e", f'demux sport | write "by/{{sport}}.{extension}"', stdin=pcap(stream), preexec_fn=limit)
    assert len(listing(folder / "by")) == 1000
    assert rows("-r", f"by/777.{extension}", *DUMP) == dump(by_port[777])
    assert rows("-r", "by", *DUMP) == dump(stream)


def test_keys_cannot_leave_their_folder(folder):
    names = ["../up", "..", "/root", "-rf", "a b", "x" * 300, "x" * 301]
    stream = packets("\n".join(f"1 udp text='{name}'" for name in names))
    tq("-r", "-", "-e", 'demux name = string(payload) | write "by/{name}/p.pcap"', stdin=pcap(stream))
    folders = sorted(os.listdir("by"))
    assert folders[:5] == ["%2Drf", "%2E.", "%2E.%2Fup", "%2Froot", "a%20b"]
    assert listing(folder) == [f"by/{name}/p.pcap" for name in sorted(folders, key=lambda name: name + "/")] + ["in"]
    assert len(folders) == len(names)


def test_a_file_for_each_window(folder):
    tq("-r", "in", "-e", 'window 2s | write "{ts}.pcap"')
    assert read_pcap((folder / "2023-11-14T22:13:20Z.pcap").read_bytes()) == TRACE[:2000]
    assert read_pcap((folder / "2023-11-14T22:13:22Z.pcap").read_bytes()) == TRACE[2000:]


@pytest.mark.parametrize("flags", [["-w", "in"], ["-w", "link"], ["--stats=in"], ["-e", 'write "./in"']])
def test_an_input_is_never_overwritten(folder, flags):
    os.symlink("in", "link")
    outcome = run("-r", "in", *flags)
    assert (outcome.status, (folder / "in").read_bytes()) == (2, pcap(TRACE))
    assert "is an input" in outcome.stderr


def test_a_table_is_an_input_too(folder):
    (folder / "ports.csv").write_text("9\n")
    tq("-r", "in", "-e", 'table t = "ports.csv"; out ports = where dport in t | agg count()', "-o", ".", status=2)
    assert (folder / "ports.csv").read_text() == "9\n"


def test_a_key_cannot_name_an_input(folder):
    os.rename("in", "1.pcap")
    tq("-r", "1.pcap", "-e", 'demux sport | head 1 | write "{sport}.pcap"', status=1)
    assert (folder / "1.pcap").read_bytes() == pcap(TRACE)


@pytest.mark.parametrize("big", ['write "big.pcap"', 'demux sport | write "{sport}.pcap"'])
def test_a_failed_write_leaves_every_earlier_file(folder, big):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    for name in ("small.csv", "big.pcap", "1.pcap"):
        (folder / name).write_text("earlier")
    outcome = run("-r", "in", "-e", f'out a = agg count() | write "small.csv"; out b = {big}', preexec_fn=limit)
    assert outcome.status == 1 and ".pcap: cannot write" in outcome.stderr
    assert [(folder / name).read_text() for name in listing(folder) if name != "in"] == ["earlier"] * 3


def test_a_full_stdout_is_a_failure():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([TQ, "-r", "in"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"stdout: cannot write: No space left" in done.stderr


def test_a_kill_leaves_nothing(folder):
    with subprocess.Popen([TQ, "-r", "-", "-w", "out.pcap"], stdin=subprocess.PIPE) as process:
        process.stdin.write(pcap(TRACE * 10))
        process.stdin.flush()
        process.kill()
    assert listing(folder) == ["in"]


def test_a_replaced_file_keeps_its_mode_and_its_link(folder):
    (folder / "real.pcap").touch(0o600)
    os.symlink("real.pcap", "link.pcap")
    tq("-r", "in", "-w", "link.pcap")
    assert (folder / "link.pcap").is_symlink() and (folder / "real.pcap").stat().st_mode & 0o777 == 0o600
    assert (folder / "real.pcap").read_bytes() == pcap(TRACE)


def test_other_outputs_are_finished_when_the_reader_leaves(folder):
    command = [TQ, "-r", "in", "-e", 'out a = select payload; out b = write "all.pcap"']
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert (folder / "all.pcap").read_bytes() == pcap(TRACE)


def test_long_results_share_stdout_in_whole_blocks():
    payloads = "".join(packet.data[42:].hex() + "\n" for packet in TRACE)
    output = tq("-r", "in", "-e", "out a = select payload; out b = select p = payload")
    assert output == f"# a\npayload\n{payloads}# b\np\n{payloads}"


def test_a_tsv_cell_cannot_open_a_quote():
    trace = pcap(packets("1 udp text='\"=1+1'\n2 udp text='a\"b'"))
    arguments = ["-r", "-", "-e", "select string(payload)", "--format", "tsv", "--no-header"]
    assert tq(*arguments, stdin=trace) == '\'"=1+1\na"b\n'
    assert tq(*arguments, "--raw-strings", stdin=trace) == '"=1+1\na"b\n'
