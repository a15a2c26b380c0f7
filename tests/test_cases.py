"""Runs the text cases in cases/*.txt. A file holds many, each like this:

    === what the case shows
    flags: --lateness 0s         optional, as are all the lines and parts
    status: 3
    command: check               instead of `run`; no input or flags are added
    --- query
    agg count()
    --- packets                  see harness/notation.py; without this part, those of the case before
    1 udp
    --- file ports.csv           in the folder where tq runs; `--- hex NAME` gives its bytes in hex
    --- stdout                   all of it
    --- stderr                   each line must occur in it, in this order; without this part it must be empty
    --- output out.csv           all of a file that the run must leave

The query is `q.tq`, the packets are `in.pcap`, and times are printed in seconds. A `-r` in the flags replaces those.
Lines between a title and its first part that start with `#` are comments. Each run is repeated with tiny batches,
without the optimizer, on several threads and with forced spilling, unless the case says `variants: no`.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import packets, pcap, pcapng, run

VARIANTS = [
    ["--threads", "1"],
    ["--threads", "1", "--batch-size", "1"],
    ["--threads", "1", "--no-optimize"],
    ["--threads", "3", "--batch-size", "3", "--partitions", "3"],
    ["--threads", "1", "--batch-size", "2", "--spill-after", "2"],
]


@dataclass
class Case:
    name: str
    settings: dict[str, str]
    parts: dict[str, str]


def parse_cases(path):
    cases, inherited = [], ""
    for text in re.split(r"^=== ", path.read_text(), flags=re.MULTILINE)[1:]:
        head, *rest = re.split(r"^--- (.*)\n", text.rstrip("\n") + "\n", flags=re.MULTILINE)
        title, *lines = head.splitlines()
        settings = dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))
        parts = {name.strip(): body for name, body in zip(rest[::2], rest[1::2], strict=True)}
        assert set(settings) <= {"flags", "status", "command", "variants"}, title
        assert {name.split()[0] for name in parts} <= {"query", "packets", "file", "hex", "stdout", "stderr", "output"}
        inherited = parts.setdefault("packets", inherited)
        cases.append(Case(f"{path.stem}: {title}", settings, parts))
    return cases


def write_inputs(case, folder):
    stream = packets(case.parts["packets"])
    needs_pcapng = any(packet.interface or packet.comment for packet in stream)
    files = {"in.pcap": pcapng(stream) if needs_pcapng else pcap(stream), "q.tq": case.parts.get("query", "").encode()}
    for part, body in case.parts.items():
        kind, _, name = part.partition(" ")
        if kind in ("file", "hex"):
            files[name] = bytes.fromhex(body) if kind == "hex" else body.encode()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def command_lines(case):
    flags = shlex.split(case.settings.get("flags", ""))
    query = ["q.tq"] if "query" in case.parts else []
    if "command" in case.settings:
        return [shlex.split(case.settings["command"]) + query + flags]
    base = ["run", *query, *([] if "-r" in flags else ["-r", "in.pcap"]), "--time", "epoch"]
    is_single = case.settings.get("variants") == "no" or case.settings.get("status") == "2"
    return [base + variant + flags for variant in (VARIANTS[:1] if is_single else VARIANTS)]


CASES = [case for path in sorted((Path(__file__).parent / "cases").glob("*.txt")) for case in parse_cases(path)]


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_case(case, tmp_path):
    write_inputs(case, tmp_path)
    for arguments in command_lines(case):
        outcome = run(*arguments, cwd=tmp_path)
        context = f"tq {shlex.join(arguments)}\n{outcome.stdout}{outcome.stderr}"
        assert outcome.status == int(case.settings.get("status", 0)), context
        # Blank lines at the end cannot be told from those between cases.
        assert outcome.stdout.rstrip("\n") == case.parts.get("stdout", "").rstrip("\n"), context
        expected = [re.escape(line) for line in case.parts.get("stderr", "").splitlines() if line]
        assert re.search(".*".join(expected) or r"\A\Z", outcome.stderr, re.DOTALL), context
        for part, body in case.parts.items():
            if part.startswith("output "):
                assert (tmp_path / part.removeprefix("output ")).read_text().rstrip("\n") == body.rstrip("\n"), context
