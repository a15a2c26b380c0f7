"""What the tests share: builders of packets and captures, and a way to run tq."""

from harness.captures import erf, pcap, pcapng, read_pcap
from harness.command import ROOT, SHARED, TQ, rows, run, tq
from harness.notation import packets
from harness.wire import Packet, ethernet, icmp, ip, tcp, udp

__all__ = [
    "ROOT",
    "SHARED",
    "TQ",
    "Packet",
    "erf",
    "ethernet",
    "icmp",
    "ip",
    "packets",
    "pcap",
    "pcapng",
    "read_pcap",
    "rows",
    "run",
    "tcp",
    "tq",
    "udp",
]
