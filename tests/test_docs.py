"""Runs the examples in the README and the manual.

A `console` block is a session: each `$ COMMAND` runs in bash, in a folder that holds `sample.pcap`, and what follows is
its stdout and stderr. A line `...` stands for any lines, and `...` within a line for any text. A `tq` block must pass
`tq check`. A block marked `file=NAME`, as in ```tq file=scan.tq, is saved under that name for the blocks after it.
Other blocks, such as `sh`, are not run.
"""

import os
import re
import subprocess

import pytest

from harness import ROOT, TQ, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def pattern_of(expected):
    lines = [line.rstrip() for line in expected.splitlines()]
    return "".join(r"(.*\n)*?" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n" for line in lines)


def check_session(session, folder):
    environment = os.environ | {"PATH": f"{TQ.parent}:{os.environ['PATH']}"}
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        # A command goes on after a backslash, and inside single quotes.
        command, expected = re.fullmatch(r"((?:'[^']*'|\\\n|[^\n])*)\n(.*)", step, re.DOTALL).groups()
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"], cwd=folder, env=environment, capture_output=True, check=False
        )
        output = "".join(line.rstrip() + "\n" for line in done.stdout.decode().splitlines())
        assert re.fullmatch(pattern_of(expected), output), f"$ {command}\n{output}\nexpected:\n{expected}"


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_examples(page, tmp_path):
    (tmp_path / "sample.pcap").write_bytes((TQ.parent / "sample.pcap").read_bytes())
    (tmp_path / "build").symlink_to(TQ.parent)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for info, text in re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE):
        language, _, name = info.partition(" file=")
        if name or language == "tq":
            (tmp_path / (name or "example.tq")).write_text(text)
        if language == "tq" and not name:
            outcome = run("check", "example.tq", cwd=tmp_path)
            assert outcome.status == 0, outcome.stderr
        if language == "console":
            check_session(text, tmp_path)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_of(page):
    """The file and the anchor of each link within the project."""
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    links = links_of(page)
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in links if anchor and anchor not in anchors_of(path)] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links_of(PAGES[0])} == set()
