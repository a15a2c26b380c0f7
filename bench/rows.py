"""Flow records in files of rows, beside DuckDB and nfdump."""

import random
import shutil
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path

from measure import CACHE, Settings, agree, output, side_by_side

RECORDS = 5_000_000
START = 1_700_000_000
TOP_TEN = "agg total = sum(bytes) by src | top 10 by total"
# Its time counts Python's start, about 0.1 s.
DUCKDB = """
import duckdb, sys
duckdb.sql("set threads = 1; set enable_progress_bar = false")
query = f"select src, sum(bytes) n from '{sys.argv[1]}' group by src order by n desc limit 10"
for row in duckdb.sql(query).fetchall():
    print(*row, sep=",")
"""

# Its millisecond, source, destination, source port, destination port, packets and bytes.
Record = tuple[int, int, int, int, int, int, int]


def records() -> Iterator[Record]:
    chance = random.Random(1).random
    for i in range(RECORDS):
        packets = 1 + int(chance() ** 4 * 1000)
        source, destination = 0x0A000000 + int(chance() ** 3 * 100_000), 0xC6120000 + int(chance() * 65_536)
        yield i // 10, source, destination, 1024 + i % 60_000, 443, packets, packets * (40 + int(chance() * 1400))


def csv_line(record: Record) -> str:
    start = datetime.fromtimestamp(START + record[0] / 1000, timezone.utc).isoformat(timespec="milliseconds")
    source, destination = (socket.inet_ntoa(address.to_bytes(4, "big")) for address in record[1:3])
    return "{}Z,{},{},6,{},{},{},{}\n".format(start[:23], source, destination, *record[3:])


def datagram(batch: list[Record], sequence: int) -> bytes:
    """NetFlow v5, from an exporter that started at START."""
    header = struct.pack("!HHIIII4x", 5, len(batch), 1_000_000, START + 1000, 0, sequence)
    layout = struct.Struct("!II8xIIIIHH2xB9x")
    return header + b"".join(layout.pack(r[1], r[2], r[5], r[6], r[0], r[0], r[3], r[4], 6) for r in batch)


def make_files(folder: Path) -> None:
    """The same records as CSV and, through its collector on loopback, as nfdump's files."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "nfdump").mkdir(parents=True)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        "nfcapd",
        "-b",
        "127.0.0.1",
        "-p",
        str(port),
        "-B",
        "8000000",
        "-t",
        "86400",
        "-w",
        str(folder / "nfdump"),
    ]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as collector,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
        (folder / "flows.csv").open("w") as table,
    ):
        try:
            time.sleep(1)
            table.write("start,src,dst,proto,sport,dport,packets,bytes\n")
            rest = records()
            for sequence in range(0, RECORDS, 30):
                batch = list(islice(rest, 30))
                table.writelines(map(csv_line, batch))
                sender.sendto(datagram(batch, sequence), ("127.0.0.1", port))
            time.sleep(1)
        finally:
            collector.terminate()


def rows(settings: Settings) -> None:
    """the top ten sources of 5 million flow records, from CSV beside DuckDB and from Arrow beside nfdump"""
    folder = CACHE / "rows"
    table, arrow = folder / "flows.csv", folder / "flows.arrows"
    if not arrow.exists():
        make_files(folder)
        output(settings.query(f'write "{arrow}"', table))
    duckdb = [sys.executable, "-c", DUCKDB, table]
    nfdump = ["nfdump", "-R", folder / "nfdump", "-s", "srcip/bytes", "-n", 10, "-o", "csv", "-q"]
    listed = [line.split(",") for line in output(nfdump).splitlines() if line[:1].isdigit()]
    agree("DuckDB", output(settings.query(TOP_TEN, table)), output(duckdb))
    agree("nfdump", output(settings.query(TOP_TEN, arrow)).split(), [f"{row[4]},{row[9]}" for row in listed[:10]])
    side_by_side("CSV", settings.query(TOP_TEN, table), "DuckDB", duckdb, settings.runs)
    side_by_side("Arrow", settings.query(TOP_TEN, arrow), "nfdump", nfdump, settings.runs)
