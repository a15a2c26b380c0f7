"""tq beside the tools that it replaces. The slow ones run once, and tshark on a shorter trace."""

import random
import re
import shutil
import struct
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness.captures import pcap
from harness.wire import Packet, ethernet, ip, udp
from measure import CACHE, HERE, Settings, agree, best, elapsed, output, show, side_by_side
from suites import CONNECTIONS

TSHARK_PACKETS = 300_000
SYN_TO_443 = "(ip and tcp dst port 443 and tcp[13] & 0x12 = 2) or (ip6 and tcp dst port 443 and ip6[53] & 0x12 = 2)"


def number_in(text: str, pattern: str = r"(\d+)") -> int:
    return int(re.findall(pattern, text, re.MULTILINE)[0])


def counters(settings: Settings) -> None:
    """`count` and `filter` beside tcpdump and libtrace's tracestats"""
    trace = settings.trace()
    for name, bpf in {"count": "", "filter": f"{SYN_TO_443} or (vlan and ({SYN_TO_443}))"}.items():
        ours = settings.query(HERE / f"{name}.tq", trace)
        tcpdump = ["tcpdump", "-r", trace, "--count", bpf]
        tracestats = ["tracestats", *(["-f", bpf] if bpf else []), f"pcapfile:{trace}"]
        agree(name, number_in(output(ours)), number_in(output(tcpdump)))
        agree(name, number_in(output(ours)), number_in(output(tracestats), r":\s+(\d+)\s+\d+"))
        side_by_side(name, ours, "tcpdump", tcpdump, settings.runs)
        side_by_side(name, ours, "tracestats", tracestats, min(settings.runs, 2))


def flows(settings: Settings) -> None:
    """connections to CSV beside nfpcapd and argus"""
    trace, folder = settings.trace(), CACHE / "flows"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "nfdump").mkdir(parents=True)
    ours = min(elapsed(settings.query(CONNECTIONS, trace, "-o", folder)) for _ in range(settings.runs))
    nfpcapd = elapsed(["nfpcapd", "-r", trace, "-w", folder / "nfdump"])
    argus = elapsed(["argus", "-X", "-r", trace, "-w", folder / "argus"])
    # Each tool splits flows by its own rules, so it is the packets in them that must agree.
    rows = [line.split(",") for line in (folder / "result.csv").read_text().splitlines()]
    packets = sum(int(row[-2]) for row in rows if row[1] == "TCP")
    summary = output(["nfdump", "-R", folder / "nfdump", "-N", "-n", 1, "-s", "proto", "proto tcp"])
    agree("nfpcapd", packets, number_in(summary, r"total packets: (\d+)"))
    agree("argus", packets, number_in(output(["racount", "-r", folder / "argus", "-", "tcp"]), r"sum\s+\d+\s+(\d+)"))
    show("conns", ours, "nfpcapd", nfpcapd)
    show("conns", ours, "argus", argus)
    shutil.rmtree(folder)


def timed_output(command: list[object]) -> tuple[float, list[list[str]]]:
    start = time.perf_counter()
    text = output(command)
    return time.perf_counter() - start, [line.split("\t") for line in text.splitlines()]


def tshark_fields(trace: Path, names: str) -> list[object]:
    return ["tshark", "-n", "-r", trace, "-T", "fields", *(word for name in names.split() for word in ("-e", name))]


def fields(settings: Settings) -> None:
    """six fields of every packet to CSV, alone and beside tshark"""
    query = "select ts, src, dst, sport, dport, len"
    rate = settings.packets / best(settings.query(query, settings.trace()), settings.runs)
    print(f"select: {rate / 1e6:.1f} million rows a second")
    trace = settings.trace(TSHARK_PACKETS)
    ours = settings.query(query, trace, "--time", "epoch")
    names = "frame.time_epoch ip.src ipv6.src ip.dst ipv6.dst tcp.srcport udp.srcport tcp.dstport udp.dstport frame.len"
    seconds, rows = timed_output([*tshark_fields(trace, names), "-E", "occurrence=f"])
    theirs = [[row[0], *(row[i] or row[i + 1] for i in (1, 3, 5, 7)), row[9]] for row in rows]
    agree("select", output(ours).splitlines(), [",".join(row) for row in theirs])
    show("select", best(ours, settings.runs), "tshark", seconds)


def dns_trace() -> Path:
    path, chance = CACHE / "dns.pcap", random.Random(1)

    def question(i: int) -> Packet:
        labels = [b"host%d" % int(5000 ** chance.random()), b"example", b"com", b""]
        message = (
            struct.pack(">HHH6x", i % 65536, 0x100, 1) + b"".join(bytes([len(x)]) + x for x in labels) + b"\0\1\0\1"
        )
        return Packet(i * 10**5, ethernet(ip("10.0.0.1", "10.0.0.2", 17, udp(40000 + i % 1000, 53, message))))

    if not path.exists():
        path.write_bytes(pcap([question(i) for i in range(TSHARK_PACKETS)]))
    return path


def dns(settings: Settings) -> None:
    """counting DNS names beside tshark"""
    ours = settings.query("where dns | agg count() by dns.qry.name", dns_trace())
    seconds, rows = timed_output(tshark_fields(dns_trace(), "dns.qry.name"))
    agree("dns", output(ours).splitlines(), [f"{name},{n}" for name, n in Counter(row[0] for row in rows).items()])
    show("DNS names", best(ours, settings.runs), "tshark", seconds)


def best_call(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def python(settings: Settings) -> None:
    """tq.run beside the command; needs the Python package"""
    sys.path.append(str(settings.tq.parent / "python"))
    import tq

    trace = settings.trace()
    for name, query in {"batch": (HERE / "batch.tq").read_text(), "conns": CONNECTIONS}.items():
        ours = best_call(lambda: tq.run(query, trace, threads=settings.threads), settings.runs)  # noqa: B023
        show(f"tq.run, {name}", ours, "the command", best(settings.query(query, trace), settings.runs))


def dataframe(settings: Settings) -> None:
    """conversations into a DataFrame beside NFStream; needs the Python package, pandas and nfstream"""
    sys.path.append(str(settings.tq.parent / "python"))
    from nfstream import NFStreamer

    import tq

    trace = settings.trace(min(settings.packets, 1_000_000))
    frames = {}

    def with_tq() -> None:
        frames["tq"] = tq.run("conversations", trace, threads=settings.threads).to_pandas()  # type: ignore[union-attr]

    def with_nfstream() -> None:
        frames["nfstream"] = NFStreamer(str(trace), n_dissections=0, decode_tunnels=False).to_pandas()

    ours, theirs = best_call(with_tq, settings.runs), best_call(with_nfstream, 1)
    mine, other = frames["tq"], frames["nfstream"]
    agree("servers", set(mine[mine.proto == "TCP"].server), set(other[other.protocol == 6].dst_ip))
    show("conversations", ours, "NFStream", theirs)
