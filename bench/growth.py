"""How the operators on packets grow with their input, and whether they keep to a small memory limit."""

from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path

from harness import Packet, pcap
from harness.exports import BASIC, data, flow_sample, message, sampled_header, sent, sflow, template
from measure import CACHE, Settings, agree, output
from memory import LIMIT, LIMIT_MIB, MIB, usage_of

ON_PACKETS = {
    "conns": "conns | agg count(), last(client_missed) | agg count()",
    "TCP analysis": "agg count(where tcp.analysis.retransmission), max(tcp.analysis.ack_rtt)",
    "tcp.stream": "agg max(tcp.stream), max(udp.stream)",
    "service, names": "agg count(service), count(server_name), count(dns_name)",
    "defrag, decap": "defrag | decap | agg count()",
    "tag_fragments": "tag_fragments | agg count(dport)",
    "reassemble": "reassemble | agg count(where tls)",
    "messages": "messages | agg count(), count(request.ts)",
    "message_heads": "message_heads | agg count()",
    "files": "messages(file) | agg count(file.md5)",
    "stream_data": "stream_data | agg count()",
    "transfers": "transfers | agg sum(data_bytes)",
    "zeek_conns": "zeek_conns | agg count()",
    "editing": "dedup | shift 1h | anonymize | truncate headers | agg sum(caplen)",
}
ON_EXPORTS = {"flows": "flows | agg sum(bytes)", "sampled_packets": "sampled_packets | agg sum(len)"}
EXPORTERS = 200_000


def exports() -> Iterator[Packet]:
    """Every message has a new exporter, so the state grows with the input."""
    records = data(256, BASIC, *[("10.0.0.1", "10.0.0.2", 6, 1024, 443, 2, 100)] * 10)
    ipfix = message(10, template(10, 256, BASIC), records)
    samples = [flow_sample(sampled_header(sent(b"").data))] * 4
    for i in range(EXPORTERS):
        exporter = str(ip_address("10.1.0.0") + i)
        yield sent(ipfix if i % 2 else sflow(*samples, agent=exporter), i / 1000, exporter)


def measure_growth(settings: Settings, queries: dict[str, str], trace: Path) -> None:
    tenth = int(output(settings.query("agg count()", trace))) // 10
    for name, query in queries.items():
        start, whole, tight = (
            usage_of(settings.query(query, trace, *flags))
            for flags in (["-c", tenth], ["--memory", "4GiB"], ["--memory", LIMIT])
        )
        agree(name, (tight.status, tight.digest, tight.peak <= LIMIT_MIB * MIB), (whole.status, whole.digest, True))
        print(
            f"{name:16} {whole.seconds:6.2f} s, {whole.seconds / start.seconds:4.1f} times a tenth's"
            f"   {whole.peak / MIB:4.0f} MiB, {whole.peak / start.peak:3.1f} times"
            f"   in {LIMIT}: {tight.peak / MIB:2.0f} MiB, {tight.seconds / whole.seconds:4.1f} times as long",
            flush=True,
        )


def growth(settings: Settings) -> None:
    """each operator on packets, on --capture beside its first tenth, and in 48 MiB beside 4 GiB"""
    measure_growth(settings, ON_PACKETS, settings.capture or settings.trace())
    trace = CACHE / "exports.pcap"
    if not trace.exists():
        trace.write_bytes(pcap(list(exports())))
    measure_growth(settings, ON_EXPORTS, trace)
