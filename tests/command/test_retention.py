"""--keep-for and --keep-size delete rotated files, and only those that the same pattern made."""

import os

import pytest

from harness import packets, pcap, read_pcap, run
from harness.marks import needs_programs
from harness.network import eventually, finish

pytestmark = needs_programs("ip", "tcpreplay")
EACH_PACKET = ["-i", "a1", "-e", 'window 1 rows | write "out/{ts}/packet.pcap"']


def sizes_in(folder):
    return [len(read_pcap(path.read_bytes())[0].data) for path in sorted(folder.glob("out/2*/packet.pcap"))]


def replay(network, *sizes):
    network.replay(pcap(packets("\n".join(f"1 udp len={size}" for size in sizes))))


def test_the_oldest_go_across_runs_and_no_other_file_does(network, capture, folder):
    # A file has 40 bytes beside its packet.
    process = capture(*EACH_PACKET)
    replay(network, 100)
    finish(process)
    process = capture(*EACH_PACKET, "--keep-size", 3200)
    replay(network, 1001, 1002, 1003, 1004, 1005)
    finish(process)
    assert sizes_in(folder) == [100, 1003, 1004, 1005] and len(list(folder.glob("out/2*"))) == 4

    os.utime(sorted(folder.glob("out/2*/packet.pcap"))[1])
    process = capture(*EACH_PACKET, "--keep-size", 3200)
    replay(network, 1006, 1007)
    finish(process)
    assert sizes_in(folder) == [100, 1003, 1005, 1006, 1007]

    process = capture("-i", "a1", "-e", 'window 1 rows | write "out/{ts}.pcap"', "--keep-size", 1)
    replay(network, 200)
    finish(process)
    assert sizes_in(folder) == [100, 1003, 1005, 1006, 1007] and not list(folder.glob("out/*.pcap"))


def test_a_ledger_reaches_nothing_outside_its_folder(network, capture, folder):
    process = capture(*EACH_PACKET, "--keep-size", "1MB")
    replay(network, 100)
    finish(process)
    (folder / "mine").write_text("precious")
    status = (folder / "mine").stat()
    (ledger,) = folder.glob("out/.tq-made-*")
    with ledger.open("a") as lines:
        lines.write(f"nonsense\n{status.st_ino} {status.st_size} {status.st_mtime_ns} ../mine\n")
    finish(capture(*EACH_PACKET, "--keep-size", 1))
    assert sizes_in(folder) == [] and (folder / "mine").exists()


def test_files_age_on_a_silent_link(capture, folder):
    (folder / "out").mkdir()
    lookalike = folder / "out/result.2001-01-01T00:00:00Z.csv"
    lookalike.touch()
    os.utime(lookalike, (0, 0))
    process = capture("-i", "a1", "-e", "select len", "-o", "out", "--rotate", "1s", "--keep-for", "1500ms")
    first = min(eventually(lambda: set(folder.glob("out/result.*.csv")) - {lookalike}))
    eventually(lambda: not first.exists())
    finish(process)
    assert lookalike.exists() and len(list(folder.glob("out/*.csv"))) >= 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-i lo -o out --keep-for 1d", "this run has none"),
        ("-r in.pcap --keep-size 1GiB", "this run has none"),
        ("-i lo -o out --rotate 1h --keep-for 0s", "more than 0"),
        ("-i lo -o out --rotate 1h --keep-size much", "--keep-size"),
    ],
)
def test_wrong_options(flags, message):
    outcome = run("-e", "select len", *flags.split())
    assert outcome.status == 2 and message in outcome.stderr
