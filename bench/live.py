"""Live capture on a veth pair, in a network namespace made for the purpose. Needs root."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.network import Network, private_network
from measure import CACHE, HERE, Command, Settings, agree, generated, program
from peers import number_in

STATS = CACHE / "stats.json"


def start_capture(network: Network, command: Command) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen([*network.prefix, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    network.await_capture(process)
    return process


def stop_capture(process: "subprocess.Popen[bytes]") -> str:
    process.send_signal(signal.SIGINT)
    return process.communicate()[1].decode()


def send(network: Network, trace: Path, packets: int, rate: float = 0) -> float:
    """Returns the packets that were sent each second."""
    return packets / float(network.run(program("send", "-O2"), "a0", trace, packets, rate).split()[1])


def cpu_seconds(process: "subprocess.Popen[bytes]") -> float:
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


@dataclass
class Trial:
    rate: float
    nanoseconds: float  # of the receiver's CPU time, for each packet that it took
    dropped: int


def receivers(settings: Settings, buffer_mib: int = 64) -> dict[str, Command]:
    flags = ["-i", "a1", "-B", f"{buffer_mib}MiB", "--threads", settings.threads, f"--stats={STATS}"]
    return {
        "tcpdump": ["tcpdump", "-i", "a1", "-B", buffer_mib << 10, "-w", "/dev/null"],
        "count": [settings.tq, "-e", "agg count()", *flags],
        "top-talkers": [settings.tq, "top-talkers", *flags],
        "connections": [settings.tq, "connections", *flags],
    }


def trial(
    network: Network, command: Command, trace: Path, packets: int, rate: float = 0, is_throttled: bool = False
) -> Trial:
    """The CPU time leaves out the start, and includes the results that are written at the end."""
    process = start_capture(network, command)
    before = cpu_seconds(process)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, network, trace, packets, rate)
        while is_throttled and not sending.done():
            for each, seconds in ((signal.SIGSTOP, 0.0248), (signal.SIGCONT, 0.0002)):
                process.send_signal(each)
                time.sleep(seconds)
    # tcpdump would miss the packets that the kernel has not yet handed over.
    time.sleep(1.5 if "tcpdump" in command else 0)
    process.send_signal(signal.SIGINT)
    report = process.stderr.read().decode() if process.stderr else ""
    usage = os.wait4(process.pid, 0)[2]
    if "tcpdump" in command:
        taken, dropped = (number_in(report, rf"(\d+) packets? {word}") for word in ("captured", "dropped"))
    else:
        taken, dropped = (json.loads(STATS.read_text())[key] for key in ("packets", "kernel_drops"))
        agree("sent, and counted or dropped", packets, taken + dropped)
    return Trial(sending.result(), (usage.ru_utime + usage.ru_stime - before) / taken * 1e9, dropped)


@contextlib.contextmanager
def wide_network() -> Iterator[Network]:
    """Its link takes the frames of captures that were made with segmentation offload."""
    with private_network() as network:
        network.run("sh", "-c", "ip link set a0 mtu 65535; ip link set a1 mtu 65535")
        yield network


def rate(settings: Settings) -> None:
    """CPU time for each packet, and drops, beside tcpdump -w /dev/null, with the sender flat out"""
    trace = settings.capture or settings.trace(1_000_000)
    commands = receivers(settings)
    with wide_network() as network:
        rounds = [
            {name: trial(network, command, trace, settings.packets) for name, command in commands.items()}
            for _ in range(settings.runs)
        ]
    best = {name: min((each[name] for each in rounds), key=lambda one: one.nanoseconds) for name in commands}
    for name, one in best.items():
        ratio = one.nanoseconds / best["tcpdump"].nanoseconds
        print(
            f"{name:12} {one.rate:9.0f} a second, {one.dropped} dropped, {one.nanoseconds:5.0f} ns, ratio {ratio:.2f}"
        )


def ceiling(settings: Settings) -> None:
    """the highest rate with no drop, of receivers that run for 0.2 ms in every 25, so that the sender is faster"""
    trace = settings.capture or settings.trace(1_000_000)
    with wide_network() as network:
        fastest = send(network, trace, 10**6)
        for name, command in receivers(settings, buffer_mib=4).items():
            low, high = fastest / 256, fastest
            for _ in range(settings.runs):
                middle = (low * high) ** 0.5
                has_drops = trial(network, command, trace, int(middle * 2), middle, is_throttled=True).dropped
                low, high = (low, middle) if has_drops else (middle, high)
            print(f"{name:12} from {low:.0f} to {high:.0f} a second, of the sender's {fastest:.0f}", flush=True)


def soak_queries(folder: Path) -> Command:
    (folder / "own.tq").write_text("""
        table sites = "sites.csv"
        table watched = "watched.txt"
        out by_site = left join one sites on dst in sites.net | window 10s | agg sum(len) by site = sites.name
        out seen = agg packets = count(), watched = count(where dst in watched)
    """)
    shipped = "zeek connections top-talkers protocols dns-latency http-requests tls-servers port-scan syn-flood"
    return [*shipped.split(), "handshake-rtt", folder / "own.tq", "-P", "interval=10s"]


def write_tables(folder: Path, minute: int) -> None:
    """Every fifth table of sites is broken."""
    nets = [f"{1 + (i + minute) % 223}.{i // 223}.0.0/16,site{i % 50}\n" for i in range(20_000)]
    (folder / "sites.csv").write_text("".join(["net,name\n", *nets, "10.0.0.256/8,typo\n" * (minute % 5 == 4)]))
    (folder / "watched.txt").write_text("".join(f"10.{minute}.{i >> 8}.{i & 255}\n" for i in range(20_000)))


def soak(settings: Settings) -> None:
    """`zeek` and ten other queries for 30 minutes in 256 MiB, with floods, reloads, scrapes and rotation"""
    trace = settings.capture or settings.tq.parent / "sample.pcap"
    flood = generated("flood.pcap", lambda: [program("make_flood", "-O2"), 10**6])
    with wide_network() as network, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tables(folder, 0)
        flags = ["--memory", "256MiB", "--threads", settings.threads, "--metrics", 9464, f"--stats={folder}/stats"]
        flags += ["-o", folder / "out", "--rotate", "1m", "--keep-size", "200MiB"]
        with (folder / "stderr").open("w") as stderr:
            command = [*network.prefix, settings.tq, *soak_queries(folder), "-i", "a1", *flags]
            process = subprocess.Popen(list(map(str, command)), stderr=stderr)
        network.await_capture(process)
        sent = 0
        try:
            for minute in range(1, 31):
                bursts = (
                    [(trace, 550_000, 10_000), (flood, 10**6, 200_000)]
                    if minute % 5 == 0
                    else [(trace, 600_000, 10_000)]
                )
                for file, packets, speed in bursts:
                    send(network, file, packets, speed)
                    sent += packets
                write_tables(folder, minute)
                process.send_signal(signal.SIGHUP)
                page = network.run("curl", "-sSf", "--noproxy", "*", "127.0.0.1:9464/metrics")
                resident, state = (
                    number_in(page, rf"\ntq_{kind}_memory_bytes (\d+)") >> 20 for kind in ("resident", "state")
                )
                disk = sum(path.stat().st_size for path in folder.glob("out/*Z.*") if path.suffix != ".part") >> 20
                print(
                    f"minute {minute:2}: {resident} MiB resident, {state} MiB of state, {disk} MiB of files", flush=True
                )
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
            print((folder / "stderr").read_text(), end="")
        stats = json.loads((folder / "stats").read_text())
        agree("sent, and counted or dropped", sent, stats["packets"] + stats["kernel_drops"])
        print(f"{sent} packets sent, and all counted or dropped; status {process.returncode}")


def live_flood(settings: Settings) -> None:
    """a million one-packet flows on an interface, in 48 MiB, under each policy"""
    trace = generated("flood.pcap", lambda: [program("make_flood", "-O2"), 10**6])
    with private_network() as network:
        for policy in ("spill", "evict", "drop", "fail"):
            command = [settings.tq, HERE / "flows.tq", "-i", "a1", "--memory", "48MiB", "--overflow", policy]
            process = start_capture(network, command)
            network.run("tcpreplay", "-K", "-t", "-i", "a0", trace)
            if process.poll() is None:
                peak = number_in(Path(f"/proc/{process.pid}/status").read_text(), r"VmHWM:\s+(\d+)")
                print(f"{policy:8} peak {peak / 1024:.0f} MiB")
            print(stop_capture(process), f"status {process.returncode}", flush=True)


def steady(settings: Settings) -> None:
    """the memory of `conns idle 10s` over a five-minute replay of ever-new flows"""
    query = "conns idle 10s | agg count(), sum(len)"
    replay = [
        "tcpreplay",
        "-K",
        "--unique-ip",
        "--pps=20000",
        "--pps-multi=100",
        "--timer=nano",
        "--loop=0",
        "-i",
        "a0",
    ]
    with private_network() as network:
        process = start_capture(network, [settings.tq, "-i", "a1", "--threads", settings.threads, "-e", query])
        with subprocess.Popen([*network.prefix, *replay, settings.trace(100_000)], stdout=subprocess.DEVNULL) as sender:
            for second in range(30, 301, 30):
                time.sleep(30)
                resident = number_in(Path(f"/proc/{process.pid}/status").read_text(), r"VmRSS:\s+(\d+)")
                print(f"after {second:3} s: {resident / 1024:.1f} MiB resident", flush=True)
            sender.terminate()
        print(stop_capture(process), end="")
