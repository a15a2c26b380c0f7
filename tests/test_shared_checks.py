"""The checks of ../shared, where that is there: what was released still works, and what was wrong stays mended."""

import subprocess
import sys

import pytest

from harness import SHARED, TQ
from harness.marks import needs_plain_build, needs_shared

pytestmark = [needs_shared, needs_plain_build]


@pytest.mark.parametrize(
    "check", ["released", "faults engine", "faults queries", "faults connections", "faults protocols"]
)
def test_all_hold(check):
    folder, *groups = check.split()
    command = [sys.executable, SHARED / folder / "check", "--tq", TQ, *groups]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    held, _, total, _ = done.stdout.splitlines()[-1].split()
    assert done.returncode == 0 and held == total != "0", done.stdout + done.stderr


# Most of what TCP lacks of 100 is a text dump that tq does not read, and the differences that the manual lists.
@pytest.mark.parametrize(
    ("group", "least"),
    {
        "tcp": 96.9,
        "web": 98.6,
        "services": 96.5,
        "protocols": 97.0,
        "zeek": 96.0,
        "filters": 96.3,
        "flows": 100,
    }.items(),
)
def test_agreement_with_other_tools(group, least):
    command = [sys.executable, SHARED / "agreement" / "score", group, "--tq", TQ, "--at-least", str(least)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and f"{group}: mean of" in done.stdout, done.stdout + done.stderr
