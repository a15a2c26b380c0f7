"""The closing report, as JSON and as text, and the progress bar."""

import json
import time

from harness import TQ, packets, pcap, run
from harness.terminal import Terminal

KEYS = """packets bytes kernel_drops interface_drops undecoded late clock_restarts incomplete_messages evicted dropped
    overflows skipped_bytes spilled_bytes bytes_read peak_memory seconds""".split()
TRACE = pcap(packets("1 udp 10.0.0.1:1 > 10.0.0.9:9 len=100 snap=60\n2 udp 10.0.0.2:1 > 10.0.0.9:9 len=200"))


def report_of(folder, data, *arguments):
    (folder / "in").write_bytes(data)
    outcome = run("-r", "in", "--stats=stats.json", "-e", *arguments)
    return outcome, json.loads((folder / "stats.json").read_text())


def test_a_whole_run_has_just_the_usual_keys_and_says_nothing(folder):
    outcome, report = report_of(folder, TRACE, "agg count()")
    assert (outcome.status, outcome.stderr, list(report)) == (0, "", KEYS)
    assert (report["packets"], report["bytes"], report["bytes_read"]) == (2, 300, len(TRACE))
    assert [key for key in KEYS if report[key]] == ["packets", "bytes", "bytes_read", "peak_memory", "seconds"]


def test_a_cut_input_is_marked(folder):
    outcome, report = report_of(folder, TRACE[:-1], "agg count()")
    assert (outcome.status, report["packets"], report["input_incomplete"]) == (3, 1, True)


def test_an_overflow_is_counted_but_leaves_the_status(folder):
    outcome, report = report_of(folder, TRACE, "select len << 56")
    assert (outcome.status, report["overflows"]) == (0, 1) and "1 overflow gave null" in outcome.stderr


def test_refused_records_are_given_by_operator(folder):
    flags = ["--overflow", "drop", "--spill-after", 1, "--batch-size", 1]
    outcome, report = report_of(folder, TRACE, "agg count() by src", *flags)
    assert (outcome.status, report["dropped"], report["dropped_by"]) == (3, 1, {"agg at -e:1:1": 1})


def test_quiet_shows_no_progress():
    with Terminal([TQ, "-q", "-r", "-", "-e", "agg count()"], NO_COLOR="1") as terminal:
        terminal.process.stdin.write(TRACE)
        terminal.process.stdin.flush()
        time.sleep(1.5)
        terminal.process.stdin.close()
        assert terminal.read_all() == "count\n    2\n"
