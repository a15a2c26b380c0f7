"""The conformance groups, where ../shared is there."""

import subprocess
import sys

import pytest

from harness import SHARED, TQ
from harness.marks import needs_shared

FLAGS = ["--threads 1", "--threads 2 --batch-size 3", "--threads 7", "--no-optimize --batch-size 1"]


@needs_shared
@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("group", ["core", "streams", "types", "tribeca", "headers"])
def test_group(group, flags):
    command = [sys.executable, SHARED / "conformance" / "check", "--tq", TQ, group, "--", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
