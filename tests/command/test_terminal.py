"""What a terminal gets, and the help."""

import os
import re
import subprocess

import pytest

from harness import ROOT, TQ, packets, pcap, tq
from harness.marks import needs_programs
from harness.terminal import Terminal

SAMPLE = TQ.parent / "sample.pcap"


def on_terminal(*arguments, **options):
    with Terminal([TQ, *arguments], **options) as terminal:
        return terminal.read_all()


def test_a_table_fits_the_width_and_clips_only_text():
    lines = on_terminal(
        "-r", SAMPLE, "-e", "where paylen > 99 | head 3 | select payload, src", NO_COLOR="1"
    ).splitlines()
    assert len(lines) == 4 and max(map(len, lines)) <= 60
    assert all(re.fullmatch(r"[0-9a-f]+…  [0-9a-f.:]+", line) for line in lines[1:])


def test_colour_honours_no_color():
    assert "\x1b[1m" in on_terminal("summary", "-r", SAMPLE)
    assert "\x1b" not in on_terminal("summary", "-r", SAMPLE, NO_COLOR="1")


def test_binary_output_is_refused():
    assert "stdout is a terminal" in on_terminal("-r", SAMPLE, "-w", "-")


def test_the_progress_bar_is_erased_before_the_result():
    with Terminal([TQ, "-r", "-", "-e", "agg count()"], NO_COLOR="1") as terminal:
        terminal.process.stdin.write(pcap(packets("1 udp repeat=5")))
        terminal.process.stdin.flush()
        terminal.read_until("5 packets")
        terminal.process.stdin.close()
        assert terminal.read_all().endswith("\r\x1b[Kcount\n    5\n")


def test_a_time_series_keeps_its_peak():
    data = pcap(packets("0 udp repeat=9000 step=1\n9000 udp repeat=50\n9001 udp repeat=9000 step=1"))
    lines = tq("-r", "-", "-e", "window 1s | agg n = count()", "--format", "chart", stdin=data).splitlines()
    plot = [line[4:] for line in lines[1:14]]
    # Twelve lines span 60, and 76 columns span five hours.
    assert lines[1] == "60 ┤" and plot[1] == "" and abs(len(plot[2]) - 38) <= 1
    assert lines[-1].split() == ["1970-01-01T00:00:00Z", "to", "1970-01-01T05:00:00Z"]


def test_the_manual_names_every_flag():
    page = (ROOT / "docs" / "reference" / "command.md").read_text()
    flags = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", tq("--help"), re.MULTILINE)
    assert len(flags) > 30
    assert [name for letter, name in flags if f"`{letter or name}" not in page] == []


def test_the_man_page_has_every_flag():
    page = tq("help", "man").replace("\\-", "-")
    assert all(flag in page for flag in re.findall(r"--[\w-]+", tq("--help")))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("top-tal", "top-talkers"),
        ("run --form", "--format"),
        ("--format js", "json"),
        ("fields udp.dstp", "udp.dstport"),
    ],
)
def test_bash_completion(line, expected):
    script = f'COMP_WORDS=("$0" {line}); COMP_CWORD={len(line.split())}; _tq; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", tq("help", "bash") + script, TQ], text=True) == expected + "\n"


@needs_programs("zsh")
def test_zsh_completion(folder):
    (folder / "_tq").write_text(tq("help", "zsh"))
    (folder / ".zshrc").write_text("PS1='ready> '; fpath=($PWD $fpath); autoload compinit; compinit -u -D")
    path = f"{TQ.parent}:{os.environ['PATH']}"
    with Terminal(["zsh", "-d"], is_interactive=True, ZDOTDIR=str(folder), PATH=path) as terminal:
        terminal.read_until("ready> ")
        terminal.type("tq top-tal\t--overfl\tsp\t")
        terminal.read_until("ill")
        assert "kers" in terminal.text
