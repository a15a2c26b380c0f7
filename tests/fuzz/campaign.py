"""Builds the fuzz targets with Clang, and runs each until it has used some minutes of CPU time without a finding.

Corpora, logs and findings stay in build-fuzz/runs/TARGET, and the next campaign goes on from there. It needs build/tq.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from fuzz.seeds import SEEDS, write_seeds
from harness import ROOT, tq

BUILD = ROOT / "build-fuzz"
CONFIGURATION = [
    *("-DCMAKE_CXX_COMPILER=clang++", "-DTQ_FUZZ=ON", "-DTQ_SANITIZE=address,undefined"),
    *("-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O1 -g1"),
    "-DCMAKE_UNITY_BUILD=ON",
]
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=4:allocator_release_to_os_interval_ms=-1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


@dataclass
class Tally:
    """Since the last finding."""

    seconds: float = 0
    executions: int = 0
    edges: int = 0


def build() -> None:
    subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *CONFIGURATION], check=True)
    subprocess.run(["cmake", "--build", BUILD, "--target", "tq_fuzz"], check=True)


def write_dictionary(path: Path) -> None:
    """The words of the language."""
    grammar = (ROOT / "lang" / "syntax" / "grammar.y").read_text()
    words = set(re.findall(r'"([\w.<>=!?/]+)"', grammar)) | set(re.findall(r"(?m)^(\w+\()", tq("functions")))
    words |= {line.split()[0] for line in tq("fields").splitlines() if "." not in line.split()[0]}
    words |= {"9223372036854775807", "18446744073709551615", "1e308", "1ns", "100000d", "::/0", "2262-01-01", "[]"}
    path.write_text("".join(f'" {word}"\n' for word in sorted(words)))


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(target: str, folder: Path, seconds: float) -> Tally | None:
    """None after a finding."""
    write_seeds(target, folder / "fixtures", folder / "corpus")
    command = [str(BUILD / "tq_fuzz"), "../corpus", "-artifact_prefix=../", "-max_len=2048", "-print_final_stats=1"]
    command.append("-entropic=0")  # with so many edges, that schedule takes most of the time
    command.append("-malloc_limit_mb=2100")  # zstd reserves a window of up to 2 GiB, and touches only what it fills
    if target in ("query", "types"):
        write_dictionary(folder / "words")
        command.append("-dict=../words")
    environment = os.environ | SANITIZER_OPTIONS | {"TQ_FUZZ_TARGET": target}
    with (folder / "log").open("w") as log:
        fuzzer = subprocess.Popen(command, cwd=folder / "fixtures", env=environment, stdout=log, stderr=log)
        while (used := cpu_seconds(fuzzer.pid)) < seconds and fuzzer.poll() is None:
            time.sleep(0.5)
        fuzzer.send_signal(signal.SIGUSR1)  # it then ends after the current input
        if fuzzer.wait() != 0:
            return None
    text = (folder / "log").read_text(errors="replace")
    executions, edges = (int(re.findall(rf"{name}: (\d+)", text)[-1]) for name in ("executed_units", "cov"))
    return Tally(used, executions, edges)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(SEEDS), help=" ".join(SEEDS))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--resume", action="store_true", help="count earlier runs' time, and do not build again")
    arguments = parser.parse_args()
    if not arguments.resume:
        build()
    has_findings = False
    for target in arguments.targets:
        folder = BUILD / "runs" / target
        saved = folder / "tally.json"
        tally = Tally(**json.loads(saved.read_text())) if arguments.resume and saved.exists() else Tally()
        if (wanted := arguments.minutes * 60 - tally.seconds) > 0:
            more = fuzz(target, folder, wanted)
            if not more:
                has_findings = True
                saved.unlink(missing_ok=True)
                print(f"{target}: a finding; see {folder}/log", flush=True)
                continue
            tally = Tally(tally.seconds + more.seconds, tally.executions + more.executions, more.edges)
            saved.write_text(json.dumps(asdict(tally)))
        print(f"{target}: {tally.seconds / 60:.1f} min, {tally.executions} executions, {tally.edges} edges", flush=True)
    return int(has_findings)


if __name__ == "__main__":
    sys.exit(main())
