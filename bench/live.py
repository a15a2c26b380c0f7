"""Live capture on a veth pair, in a network namespace made for the purpose. Needs root."""

import json
import signal
import subprocess
import time
from pathlib import Path

from harness.network import Network, private_network
from measure import CACHE, HERE, Command, Settings, generated, program
from peers import number_in


def start_capture(network: Network, command: Command) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen([*network.prefix, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    network.await_capture(process)
    return process


def stop_capture(process: "subprocess.Popen[bytes]") -> str:
    process.send_signal(signal.SIGINT)
    return process.communicate()[1].decode()


def drops(settings: Settings) -> None:
    """drops of the `batch` query beside those of tcpdump -w /dev/null, at tcpreplay's top speed"""
    trace, stats = settings.trace(1_000_000), CACHE / "stats.json"
    commands: dict[str, Command] = {
        "tq": [
            settings.tq,
            HERE / "batch.tq",
            "-i",
            "a1",
            "-B",
            "64MiB",
            "--threads",
            settings.threads,
            f"--stats={stats}",
        ],
        "tcpdump": ["tcpdump", "-i", "a1", "-B", 64 << 10, "-w", "/dev/null"],
    }
    with private_network() as network:
        for name, command in commands.items():
            process = start_capture(network, command)
            sent = network.run("tcpreplay", "-K", "-t", "-l", max(1, settings.packets // 10**6), "-i", "a0", trace)
            # tcpdump would miss the packets that the kernel has not yet handed over.
            time.sleep(1.5)
            report = stop_capture(process)
            if name == "tq":
                taken, dropped = (json.loads(stats.read_text())[key] for key in ("packets", "kernel_drops"))
            else:
                taken, dropped = (number_in(report, rf"(\d+) packets? {word}") for word in ("captured", "dropped"))
            count, rate = number_in(sent, r"Actual: (\d+)"), number_in(sent, r"(\d+)\.\d+ pps")
            print(f"{name:8} {count} packets sent at {rate} a second: {taken} taken, {dropped} dropped")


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
