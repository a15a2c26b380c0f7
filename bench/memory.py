"""The memory limit, measured from outside the process, and what the planner and the optimizer promise."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from measure import CACHE, HERE, Command, Settings, agree, output, program, show, side_by_side

MIB = 1 << 20
LIMIT_MIB = 48
LIMIT = f"{LIMIT_MIB}MiB"
BEYOND_THE_LIMIT = {
    "flows": (HERE / "flows.tq").read_text(),
    "conns": "conns | agg count(), sum(len)",
    "count_distinct, median": "agg count_distinct(src, dst, sport, dport, tcp.seq), median(ts)",
    "moving windows": "demux src | window 5s moving | agg sum(len)",
    "join": "left join one packets as b on flow == b.flow next 5s | agg count(b.ts), sum(b.len)",
    "sort": "sort len | select ts, src, dst, len",
}


@dataclass
class Usage:
    seconds: float
    peak: int
    status: int
    digest: str


def usage_of(command: Command, stdin: int | None = None, cwd: str | None = None) -> Usage:
    """GNU time forks the command, so that its peak does not include this interpreter's."""
    peak_file = CACHE / "peak"
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", str(peak_file), *map(str, command)]
    with subprocess.Popen(timed, stdin=stdin, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        digest = hashlib.sha256()
        while block := os.read(process.stdout.fileno(), MIB):
            digest.update(block)
    return Usage(time.perf_counter() - start, int(peak_file.read_text()) * 1024, process.returncode, digest.hexdigest())


def limit(settings: Settings) -> None:
    """queries that outgrow 48 MiB beside the same in 4 GiB"""
    for name, query in BEYOND_THE_LIMIT.items():
        small, large = (usage_of(settings.query(query, settings.trace(), "--memory", m)) for m in (LIMIT, "4GiB"))
        agree(name, (small.status, small.digest), (0, large.digest))
        show(f"{name}, {small.peak / MIB:.0f} MiB", small.seconds, f"in {large.peak / MIB:.0f} MiB", large.seconds)


def files_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        digest.update(str(path.relative_to(folder)).encode() + path.read_bytes())
    return digest.hexdigest()


def library_limit(settings: Settings) -> None:
    """each shipped query in 48 MiB, and all together in 256 MiB, beside the same in 4 GiB"""
    names = [line.split()[0] for line in output([settings.tq, "queries"]).splitlines() if "/" not in line.split()[0]]
    names.remove("indicators")  # It needs a list.
    trace = settings.capture.resolve() if settings.capture else settings.trace()

    def usage_in(queries: list[str], memory: str) -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-r", trace, "-o", "out", "--threads", settings.threads, "--memory", memory]
            used = usage_of([Path(settings.tq).resolve(), *queries, *flags], cwd=folder)
            return replace(used, digest=files_digest(Path(folder)))

    for name, queries, mib in [*((name, [name], LIMIT_MIB) for name in names), ("all together", names, 256)]:
        small, large = usage_in(queries, f"{mib}MiB"), usage_in(queries, "4GiB")
        agree(name, (small.status, small.digest, small.peak <= mib * MIB), (large.status, large.digest, True))
        show(f"{name}, {small.peak / MIB:.0f} MiB", small.seconds, f"in {large.peak / MIB:.0f} MiB", large.seconds)


def flood(settings: Settings) -> None:
    """five times as many one-packet flows as --packets, in 48 MiB, under each policy"""
    for policy in ("spill", "evict", "drop", "fail"):
        maker = [str(program("make_flood", "-O2")), str(5 * settings.packets)]
        with subprocess.Popen(maker, stdout=subprocess.PIPE) as source:
            assert source.stdout
            command = [settings.tq, HERE / "flows.tq", "-r", "-", "--memory", LIMIT, "--overflow", policy]
            used = usage_of([*command, "--threads", settings.threads], source.stdout.fileno())
            source.stdout.close()
        print(f"{policy:32} {used.seconds:7.3f} s   peak {used.peak / MIB:.0f} MiB   status {used.status}", flush=True)


def estimates(settings: Settings) -> None:
    """the peak memory that `explain -r` predicts beside the real one"""
    for name in ("count", "filter", "windows", "hosts", "ports", "flows", "batch"):
        query, trace = HERE / f"{name}.tq", settings.trace()
        explain = [settings.tq, "explain", query, "-r", trace, "--threads", settings.threads, "--format", "json"]
        predicted = json.loads(output(explain))["estimate"]["peak_memory"]
        peak = usage_of(settings.query(query, trace)).peak
        print(f"{name:32} {predicted / MIB:5.0f} MiB   measured {peak / MIB:5.0f} MiB   ratio {predicted / peak:.2f}")


def sharing(settings: Settings) -> None:
    """twenty queries with one key beside one of them, and eight filters on one table beside eight tables"""
    fields = ("len", "ip.ttl", "tcp.len", "sport")
    values = [f"{name}({field})" for name in ("sum", "max", "min", "mean", "last") for field in fields]
    queries = [f"out r{i} = where tcp | agg v = {value} by src | top 5 by v" for i, value in enumerate(values)]
    twenty, one = (settings.query("\n".join(some), settings.trace()) for some in (queries, queries[:1]))
    side_by_side("twenty queries", twenty, "one of them", one, settings.runs)
    filters = ("tcp", "udp", "ip", "len > 1000", "tcp.flags.ack", "dport == 443", "tcp.len > 0", "sport < 1024")
    totals = "window 10s | agg count(), bytes = sum(len) by src | top 10 by bytes"
    eight = "\n".join(f"out r{i} = where {each} | {totals}" for i, each in enumerate(filters))
    shared, apart = (
        settings.query(eight, settings.trace(), *flags) for flags in ([], ["--disable-pass", "share-tables"])
    )
    side_by_side("eight filters", shared, "eight tables", apart, settings.runs)
