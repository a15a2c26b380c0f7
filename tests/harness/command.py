"""Runs the tq that $TQ names, or else build/tq."""

import csv
import io
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
TQ = Path(os.environ.get("TQ", ROOT / "build" / "tq")).resolve()
# With sanitizers or coverage, tq is not optimized, and takes ten times as long and more memory than it can plan for.
IS_INSTRUMENTED = bool(os.environ.get("TQ_SANITIZE")) or os.environ.get("TQ_COVERAGE") == "ON"
SECONDS_OF_A_HANG = 600 if IS_INSTRUMENTED else 60


@dataclass
class Outcome:
    status: int
    raw: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.raw.decode()


def run(*arguments: object, stdin: bytes = b"", **options: Any) -> Outcome:
    """`options` go to subprocess.run."""
    command = [str(TQ), *map(str, arguments)]
    if "preexec_fn" in options:
        # Under a limit on the size of files, a build with coverage would cut short the counts that all runs share.
        options.setdefault("env", os.environ | {"GCOV_PREFIX": os.devnull, "GCOV_ERROR_FILE": os.devnull})
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=SECONDS_OF_A_HANG, check=False, **options)
    stderr = done.stderr.decode(errors="replace")
    has_crashed = done.returncode not in (0, 1, 2, 3) or "Sanitizer" in stderr or "runtime error" in stderr
    assert not has_crashed, (done.returncode, stderr)
    return Outcome(done.returncode, done.stdout, stderr)


def tq(*arguments: object, status: int = 0, **options: Any) -> str:
    """The output of a run that must end with `status`."""
    outcome = run(*arguments, **options)
    assert outcome.status == status, outcome.stderr
    return outcome.stdout


def rows(*arguments: object, **options: Any) -> list[list[str]]:
    """As tq(), parsed, with no header and with times in seconds."""
    return list(csv.reader(io.StringIO(tq(*arguments, "--no-header", "--time", "epoch", **options))))
