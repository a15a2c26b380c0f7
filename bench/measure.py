"""What the benchmarks share: generated traces, kept between runs, and timing side by side."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(tempfile.gettempdir()) / "tq-bench"

Command = Sequence[object]


@dataclass
class Settings:
    tq: Path
    threads: int
    packets: int
    snaplen: int
    seed: int
    runs: int
    capture: Path | None = None

    def trace(self, packets: int = 0) -> Path:
        numbers = [packets or self.packets, self.snaplen, 50000, self.seed]
        return generated("{0}-{1}-{3}.pcap".format(*numbers), lambda: [program("make_trace", "-O2"), *numbers])

    def query(self, query: str | Path, trace: Path, *flags: object) -> Command:
        source = ["-e", query] if isinstance(query, str) else [query]
        return [self.tq, "run", *source, "-r", trace, "--no-header", "--threads", self.threads, *flags]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tq", type=Path, default=HERE.parent / "build" / "tq")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--packets", type=int, default=10_000_000)
    parser.add_argument("--snaplen", type=int, default=96)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=4, help="of each program; the best counts")
    parser.add_argument("--capture", type=Path, help="for the suites that want real payloads, and the live ones")
    return parser


def settings_of(arguments: argparse.Namespace) -> Settings:
    CACHE.mkdir(exist_ok=True)
    numbers = arguments.threads, arguments.packets, arguments.snaplen, arguments.seed, arguments.runs
    return Settings(arguments.tq.resolve(), *numbers, arguments.capture)


def program(name: str, *flags: str) -> Path:
    source, binary = HERE / f"{name}.cc", CACHE / name
    if not binary.exists() or binary.stat().st_mtime < source.stat().st_mtime:
        subprocess.run(["g++", "-std=c++20", *flags, "-o", binary, source], check=True)
    return binary


def generated(name: str, command: Callable[[], Command]) -> Path:
    """The file that the command writes to its stdout."""
    path, part = CACHE / name, CACHE / f"{name}.part"
    if not path.exists():
        with part.open("wb") as out:
            subprocess.run(list(map(str, command())), stdout=out, check=True)
        part.rename(path)
    return path


def output(command: Command, keep: bool = True) -> str:
    stdout = subprocess.PIPE if keep else subprocess.DEVNULL
    done = subprocess.run(list(map(str, command)), stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))}: status {done.returncode}\n{done.stderr}")
    return done.stdout or ""


def numeric_rows(command: Command) -> list[str]:
    return sorted(line for line in output(command).splitlines() if line[:1].isdigit())


def agree(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"{what}: the answers differ: {str(ours)[:200]} against {str(theirs)[:200]}")


def elapsed(command: Command) -> float:
    start = time.perf_counter()
    output(command, keep=False)
    return time.perf_counter() - start


def show(what: str, ours: float, other: str, theirs: float) -> float:
    print(f"{what:32} {ours:7.3f} s   {other:22} {theirs:7.3f} s   ratio {ours / theirs:.3g}", flush=True)
    return ours / theirs


def best(command: Command, runs: int) -> float:
    return min(elapsed(command) for _ in range(runs))


def side_by_side(what: str, ours: Command, other: str, theirs: Command, runs: int) -> float:
    """Prints and returns the ratio of the best of alternating runs."""
    times = [(elapsed(ours), elapsed(theirs)) for _ in range(runs)]
    return show(what, min(pair[0] for pair in times), other, min(pair[1] for pair in times))
