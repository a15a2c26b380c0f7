"""The conformance groups, where ../shared is there."""

import os
import subprocess
import sys

import pytest

from harness import SHARED, TQ
from harness.marks import needs_shared

WAYS = [
    ("avx2", "--threads 1"),
    ("avx2", "--threads 2 --batch-size 3 --partitions 2"),
    ("avx2", "--threads 7 --partitions 7"),
    ("portable", "--threads 1"),
    ("portable", "--threads 2 --no-optimize --batch-size 1"),
    ("portable", "--threads 7"),
]
if os.environ.get("TQ_SANITIZE"):
    WAYS = [("avx2", "--threads 2 --partitions 2")]


@needs_shared
@pytest.mark.parametrize(("cpu", "flags"), WAYS)
@pytest.mark.parametrize("group", ["core", "streams", "types", "tribeca", "headers"])
def test_group(group, cpu, flags):
    command = [sys.executable, SHARED / "conformance" / "check", "--tq", TQ, group, "--", *flags.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | {"TQ_CPU": cpu})
    *failures, score = done.stdout.splitlines()
    assert not failures and score.startswith(group) and not score.endswith("/0"), done.stdout + done.stderr
