"""The parts of the manual that are made from the program, or copied from its source, are up to date.

Run `PYTHONPATH=tests python3 tests/test_references.py` to write the generated parts again.
"""

import re

import pytest

from harness import ROOT, tq

REFERENCE = ROOT / "docs" / "reference"
MARK = "<!-- The rest is written by tests/test_references.py. -->\n"


def entries(command):
    """The names and other cells of what `tq fields`, `tq functions` or `tq queries` lists."""
    return [re.split(r"  +", line.replace("|", r"\|")) for line in tq(command).splitlines()]


def table(heads, lines):
    cells = [heads, ["---"] * len(heads), *([f"`{name}`", *rest] for name, *rest in lines)]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in cells)


def fields():
    sections = {}
    listed = entries("fields")
    protocols = {name.partition(".")[0] for name, *_ in listed if "." in name} & {name for name, *_ in listed}
    for entry in listed:
        protocol = entry[0].partition(".")[0]
        sections.setdefault(protocol if protocol in protocols else "Short fields", []).append(entry)
    return "".join(f"\n## {name}\n" + table(["field", "type", "meaning"], lines) for name, lines in sections.items())


def functions():
    listed = entries("functions")
    sections = {"Functions and operators": "function", "Aggregates": "aggregate"}
    return "".join(
        f"\n## {title}\n" + table([kind, "result"], [(name, meaning) for name, each, meaning in listed if each == kind])
        for title, kind in sections.items()
    )


def queries():
    return "\n## The queries\n" + table(["name", "question"], entries("queries"))


GENERATED = {"fields.md": fields, "functions.md": functions, "queries.md": queries}


def up_to_date(name):
    return (REFERENCE / name).read_text().partition(MARK)[0] + MARK + GENERATED[name]()


@pytest.mark.parametrize("name", GENERATED)
def test_generated_page(name):
    assert (REFERENCE / name).read_text() == up_to_date(name), __doc__


def test_the_extension_is_quoted_as_it_is():
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs" / "extensions.md").read_text(), re.DOTALL)
    source = (ROOT / "tests" / "extension" / "sensor.cc").read_text()
    assert len(blocks) == 5 and [block for block in blocks if block not in source] == []


if __name__ == "__main__":
    for page in GENERATED:
        (REFERENCE / page).write_text(up_to_date(page))
