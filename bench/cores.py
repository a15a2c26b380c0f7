"""What a second thread gains, and how much of a query no number of threads can divide."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from measure import Settings, output, side_by_side

ON_HEADERS = "conversations handshake-rtt retransmissions beacons port-scan heavy-hitters syn-flood zero-windows"
ON_PAYLOADS = "tls-servers http-requests dns-latency overview connections"


def serial_share(settings: Settings, query: str, trace: Path) -> float:
    explain = [settings.tq, "explain", query, "--memory", "4GiB"]
    divided = re.findall(r"\d+", " ".join(re.findall(r"Threads can divide ([\d, ]+)", output(explain))))
    plan = json.loads(output([*explain, "-r", trace, "--analyze", "--threads", 1, "--format", "json"]))
    serial = [each for each in plan["operators"] if each["inputs"] and str(each["id"]) not in divided]
    return float(sum(each.get("measured", {}).get("seconds", 0) for each in serial) / plan["measured"]["seconds"])


def cores(settings: Settings) -> None:
    """shipped queries on two threads beside one, with their serial share; those that need payloads read --capture"""
    work = [(query, settings.trace(3 * settings.packets // 10)) for query in ON_HEADERS.split()]
    if settings.capture:
        work += [(query, settings.capture) for query in ON_PAYLOADS.split()]
    for query, trace in work:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            flags = ["-q", "--memory", "4GiB", "-o", folder]
            two, one = (replace(settings, threads=n).query(Path(query), trace, *flags) for n in (2, 1))
            what = f"{query}, {serial_share(settings, query, trace):.0%} serial"
            side_by_side(what, two, "one thread", one, settings.runs)
