"""Every fuzz target passes on its seeds, and on the inputs that once found a fault."""

import os
import subprocess

import pytest

from fuzz.seeds import SEEDS, write_seeds
from harness import TQ
from harness.marks import needs_programs

PROGRAM = TQ.parent / "tq_fuzz"


@pytest.mark.skipif(not PROGRAM.exists(), reason="tq_fuzz is not installed; build the target of that name")
@needs_programs("zstd", "lz4")
@pytest.mark.parametrize("target", SEEDS)
def test_corpus(target, tmp_path):
    write_seeds(target, tmp_path, tmp_path / "corpus")
    inputs = sorted((tmp_path / "corpus").iterdir())
    environment = os.environ | {"TQ_FUZZ_TARGET": target}
    done = subprocess.run([PROGRAM, *inputs], cwd=tmp_path, env=environment, capture_output=True, check=False)
    assert done.returncode == 0 and str(inputs[-1]).encode() in done.stderr, done.stderr[-4000:].decode("latin-1")
