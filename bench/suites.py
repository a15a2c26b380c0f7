"""tq beside hand-written programs, and beside itself."""

import json
import statistics
from dataclasses import replace
from pathlib import Path

from measure import CACHE, HERE, Settings, agree, best, generated, numeric_rows, output, program, show, side_by_side

HANDSHAKES = """
stream syns = where tcp.flags.syn and not tcp.flags.ack | conns | head 1 | mux
stream acks = where tcp.flags.syn and tcp.flags.ack
syns | left join one acks on flow == acks.flow and acks.tcp.ack == (tcp.seq + 1) % 0x100000000 next 3s
     | agg tries = count(), unanswered = count(where acks.ts is null), p99 = quantile(acks.ts - ts, 0.99) by dst
"""
CONNECTIONS = "conns | agg count(), sum(len)"
TOTALS = "agg count(), sum(len)"
SUMMARY = "agg n = count(), bytes = sum(len) | mux | agg count(), max(n), max(bytes)"
PAPER_QUERIES = {
    "fr-count": TOTALS,
    "fr-one": f"where proto == TCP | {TOTALS}",
    "fr-three": f"where proto == TCP and dport == 443 and len > 100 | {TOTALS}",
    "fr-five": f"where proto == TCP and dport == 443 and len > 100 and ip.ttl > 60 and sport > 40000 | {TOTALS}",
    "fr-ports": f"where tcp or udp | demux sport, dport | {SUMMARY}",
    "fr-channels": f"demux fr.dlci | {SUMMARY}",
    "atm-vci": f"demux atm.vci | {SUMMARY}",
    "atm-vci-vpi": f"demux atm.vci, atm.vpi | {SUMMARY}",
    "atm-circuit": f"where atm.vci == 40 | {TOTALS}",
}


def by_hand(query: str, trace: Path) -> list[object]:
    return [program("by_hand", "-O3", "-march=native"), query, trace]


def hand_written_ratios(settings: Settings) -> list[float]:
    ratios = []
    for name in ("count", "filter", "windows", "hosts", "ports", "flows", "batch"):
        ours, theirs = settings.query(HERE / f"{name}.tq", settings.trace()), by_hand(name, settings.trace())
        agree(name, numeric_rows(ours), numeric_rows(theirs))
        ratios.append(side_by_side(name, ours, "by hand", theirs, settings.runs))
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")
    return ratios


def hand(settings: Settings) -> None:
    """the seven queries beside by_hand.cc"""
    hand_written_ratios(settings)


def reading(settings: Settings) -> None:
    """counting beside only reading the file"""
    trace = settings.trace()
    # `by_hand read` would flatter tq: its buffer lies 16 bytes into a page, where some processors copy slowly.
    read = ["dd", f"if={trace}", "of=/dev/null", "bs=256K"]
    side_by_side("count", settings.query(TOTALS, trace), "plain reading", read, settings.runs)


def paper(settings: Settings) -> None:
    """the Tribeca paper's Frame Relay and ATM queries beside paper_by_hand.cc"""
    source = settings.trace()
    for name, query in PAPER_QUERIES.items():
        link = name.split("-")[0]
        trace = generated(f"{source.stem}.{link}", lambda: [program("convert_trace", "-O2"), link, source])  # noqa: B023
        ours = settings.query(query, trace, *(["--type", "AtmTrace"] if link == "atm" else []))
        theirs = [program("paper_by_hand", "-O3", "-march=native"), name, trace]
        agree(name, numeric_rows(ours), numeric_rows(theirs))
        side_by_side(name, ours, "by hand", theirs, settings.runs)


def streams(settings: Settings) -> None:
    """a join beside the hand-written `flows`, and a long moving window beside a short one"""
    trace = settings.trace()
    side_by_side(
        "handshake join", settings.query(HANDSHAKES, trace), "flows by hand", by_hand("flows", trace), settings.runs
    )
    moving = "window {} rows moving | agg a = sum(len), b = min(len), c = max(len) | agg max(a), max(b), min(c)"
    long, short = (settings.query(moving.format(rows), trace) for rows in (100000, 10))
    side_by_side("100000 rows moving", long, "10 rows moving", short, settings.runs)


def scaling(settings: Settings) -> None:
    """the whole trace beside a tenth as many packets"""
    for name, query in {"count": TOTALS, "conns": CONNECTIONS, "handshake join": HANDSHAKES}.items():
        whole, tenth = (settings.query(query, settings.trace(count)) for count in (0, settings.packets // 10))
        side_by_side(name, whole, "a tenth", tenth, settings.runs)


def declared(settings: Settings) -> None:
    """a filter on a user's declared field beside one on a built-in field"""
    own = f"type mine extends ip when ip.proto == 17 {{ a: u16, b: u16 }}; where mine.b == 4500 | {TOTALS}"
    ours, theirs = (settings.query(q, settings.trace()) for q in (own, f"where ip and udp.dstport == 4500 | {TOTALS}"))
    agree("declared field", output(ours), output(theirs))
    side_by_side("declared field", ours, "built-in field", theirs, settings.runs)


def files(settings: Settings) -> None:
    """pcapng, zstd, packed files and skipping by time"""
    trace = settings.trace()
    pcapng = generated(f"{trace.stem}.pcapng", lambda: ["editcap", "-F", "pcapng", trace, "-"])
    stream = generated(f"{trace.name}.zst", lambda: ["zstd", "-c", trace])
    packed = generated(f"{trace.stem}.packed.zst", lambda: [settings.tq, "pack", trace, "-o", "-"])
    plain = settings.query(TOTALS, trace)
    for copy in (pcapng, stream, packed):
        agree(copy.name, output(settings.query(TOTALS, copy)), output(plain))
    side_by_side("count, pcapng", settings.query(TOTALS, pcapng), "count, pcap", plain, settings.runs)
    side_by_side("count, zstd", settings.query(TOTALS, stream), "zstd -t", ["zstd", "-t", stream], settings.runs)
    two = replace(settings, threads=2)
    side_by_side(
        "count, packed, 2 threads", two.query(TOTALS, packed), "zstd -t", ["zstd", "-t", packed], settings.runs
    )

    first, last = map(float, output(settings.query("agg min(ts), max(ts)", trace, "--time", "epoch")).split(","))
    span = ["--from", f"{first + (last - first) * 0.5:.6f}", "--to", f"{first + (last - first) * 0.51:.6f}"]
    indexed, stats = CACHE / "indexed.pcap", CACHE / "stats.json"
    indexed.unlink(missing_ok=True)
    indexed.symlink_to(trace)
    output([settings.tq, "index", indexed])
    for name, copy in {"indexed": indexed, "packed": packed}.items():
        got = output(settings.query(TOTALS, copy, *span, f"--stats={stats}"))
        agree(name, got, output(settings.query(TOTALS, trace, *span)))
        share = json.loads(stats.read_text())["bytes_read"] / copy.stat().st_size
        print(f"1% of the time span, {name}: reads {share:.2%}")


def library(settings: Settings) -> None:
    """the shipped queries in one pass beside one at a time, on a tenth of the trace"""
    trace = settings.capture or settings.trace(settings.packets // 10)
    # Two would time the making of many files, and `indicators` needs a list.
    left_out = {"split-connections", "extract-files", "indicators"}
    names = sorted({path.stem for path in (HERE.parent / "queries").glob("*.tq")} - left_out)
    command = [settings.tq, "run", "-r", trace, "--threads", settings.threads]
    alone = sum(best([*command, name], min(settings.runs, 2)) for name in names)
    show(f"{len(names)} queries in one pass", best([*command, *names], settings.runs), "one at a time", alone)
