"""Finding one connection or host in an archive of indexed files."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

from measure import CACHE, Command, Settings, agree, elapsed, output, program

FILES = 100
# Whole packets of the generated trace make a little over 10 GB. `--packets` scales it: this is for its default.
PACKETS = 15_500_000
CONNECTIONS = 5
MOST_READ = 0.02
LARGEST_INDEX = 0.005


def make_archive(settings: Settings, folder: Path) -> list[Path]:
    packets = PACKETS * settings.packets // 10_000_000
    generate = [program("make_trace", "-O2"), packets, 65535, 50000, settings.seed]
    query = f'window {-(-packets // FILES)} rows | write "{folder}/{{ts}}.pcap"'
    with subprocess.Popen(list(map(str, generate)), stdout=subprocess.PIPE) as trace:
        subprocess.run([settings.tq, "-r", "-", "-e", query], stdin=trace.stdout, check=True)
    return sorted(folder.glob("*.pcap"))


def bytes_read_by(command: Command) -> int:
    """As the kernel counts them, so indexes and libraries are included. A shell inherits the counts of its child."""
    counts = output(["sh", "-c", '"$@" && cat /proc/$$/io', "sh", *command])
    return int(counts.split()[1])


def archive(settings: Settings) -> None:
    """one connection, and one host, from 10 GB in 100 indexed files, which it deletes afterwards"""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        folder, ours, theirs, names = (Path(scratch, name) for name in ("archive", "ours", "theirs", "names"))
        folder.mkdir()
        files = make_archive(settings, folder)
        names.write_text("".join(f"{file}\n" for file in files))
        size = sum(file.stat().st_size for file in files)
        seconds = elapsed([settings.tq, "index", folder])
        share = sum(index.stat().st_size for index in folder.glob("*.tqi")) / size
        print(f"{size / 1e9:.1f} GB in {len(files)} files; indexed in {seconds:.1f} s; the index is {share:.2%} of it")
        failures = ["the index is too large"] * (share >= LARGEST_INDEX)

        chance = random.Random(settings.seed)
        opening = "where ip and not vlan and tcp.flags == 2 | head 1000 | select src, sport, dst, dport"
        searches = []
        for file in chance.sample(files, CONNECTIONS):
            a, p, b, q = chance.choice(output(settings.query(opening, file)).splitlines()).split(",")
            there, back = (
                f"(src {x} and src port {y} and dst {z} and dst port {w})"
                for x, y, z, w in ((a, p, b, q), (b, q, a, p))
            )
            searches.append((f"flow == tcp {a}:{p}-{b}:{q}", f"tcp and ({there} or {back})"))
        # The commonest hosts are in every stretch, where no index can help.
        rare = "where ip and src in 10.0.0.0/8 | agg n = count() by src | top 1 by n asc | select src"
        host = output(settings.query(rare, chance.choice(files))).strip()
        searches.append((f"ip.addr == {host}", f"ip host {host}"))

        for condition, bpf in searches:
            command = [settings.tq, "-r", folder, "-Y", condition, "-w", ours, "--threads", settings.threads]
            start = time.perf_counter()
            share = bytes_read_by(command) / size
            seconds = time.perf_counter() - start
            scan = elapsed(["tcpdump", "-Z", "root", "-V", names, "-w", theirs, f"({bpf}) or (vlan and {bpf})"])
            agree(condition, ours.read_bytes()[24:], theirs.read_bytes()[24:])
            count = output(settings.query("agg count()", ours)).strip()
            print(f"{condition:56} {count:>5} packets   reads {share:.2%} in {seconds:.2f} s   tcpdump {scan:.1f} s")
            failures += [f"{condition} reads too much"] * (condition.startswith("flow") and share >= MOST_READ)
        if failures:
            raise SystemExit("; ".join(failures))
