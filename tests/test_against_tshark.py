"""Compares fields and rewritten packets with tshark's, on real captures."""

import json
from collections import Counter

import pytest

from harness import SHARED, rows, run
from harness.marks import needs_programs, needs_shared
from harness.tshark import tshark

pytestmark = [needs_shared, needs_programs("tshark")]

ENUMS = {"ip.proto", "ipv6.nxt", "dns.qry.type"}
IP = "ip.src ip.dst ip.id ip.len ip.ttl ip.proto ip.hdr_len ip.dsfield.dscp ip.flags.df ip.flags.mf ip.frag_offset"
TCP = """tcp.srcport tcp.dstport tcp.seq tcp.ack tcp.nxtseq tcp.len tcp.flags tcp.flags.push tcp.window_size_value
    tcp.options.mss_val tcp.options.wscale.shift tcp.options.timestamp.tsval tcp.options.sack_le tcp.options.sack_re"""
DNS = """dns.id dns.flags.response dns.flags.rcode dns.flags.authoritative dns.count.answers dns.qry.name dns.qry.type
    dns.a dns.aaaa dns.cname dns.ns dns.ptr.domain_name dns.mx.mail_exchange dns.resp.type dns.resp.ttl"""
HELLO = """tls.handshake.version tls.handshake.ciphersuite tls.handshake.extension.type tls.handshake.random
    tls.handshake.extensions_server_name tls.handshake.extensions_alpn_str tls.handshake.extensions.supported_version"""
REQUEST = "http.request.method http.request.uri http.request.full_uri http.host http.user_agent http.referer"
WLAN = """wlan.fc.type_subtype wlan.fc.retry wlan.fc.protected wlan.ra wlan.ta wlan.sa wlan.da wlan.seq
    radiotap.channel.freq"""
INNER = "ip.src ip.dst ip.len ip.ttl"
IS_HELLO = "tls.handshake.type == 1 or tls.handshake.type == 2"

# The captures, the operators before the fields, a condition that both programs read alike, and the fields.
COMPARISONS = [
    ("eth-vlan-mixed.pcap", "", "vlan", "eth.src eth.dst eth.type vlan.id vlan.priority vlan.etype"),
    ("eth-arp-cdp.pcapng", "", "eth", "eth.len llc.dsap llc.oui arp.opcode arp.src.hw_mac arp.dst.proto_ipv4"),
    ("ppp-mpls-traceroute.pcap", "", "ppp", "ppp.protocol mpls.label mpls.ttl mpls.bottom"),
    ("eth-pppoe-dual-stack.pcap", "", "ppp", "pppoe.session_id ppp.protocol"),
    ("sll-mixed.pcap sll2-icmp-arp.pcap", "", "sll", "sll.pkttype sll.hatype sll.etype sll.src.eth sll.ifindex"),
    ("radiotap-http.pcap radiotap-wpa2-linkup.pcap", "", "wlan", WLAN),
    ("fr-ospf-lmi-arp.pcap", "", "fr", "fr.dlci fr.fecn fr.de"),
    ("large-fragments-nfs.pcap", "", "ip", IP),
    ("ipv6-mixed.pcap", "", "ipv6", "ipv6.src ipv6.flow ipv6.plen ipv6.nxt ipv6.hlim icmpv6.type icmpv6.code"),
    ("icmp-path-mtu.pcap", "", "icmp", "icmp.type icmp.code icmp.mtu"),
    ("tcp-sack-retransmission.pcap http-browsing.pcap", "", "tcp", TCP),
    ("sctp-http.pcap", "", "sctp", "sctp.srcport sctp.dstport sctp.verification_tag communityid"),
    ("dns-udp-mixed.pcap large-laptop-vpn.pcap", "", "dns and udp.port == 53 and not icmp", DNS),
    ("dns-tcp-axfr.pcap dns-tcp-one-connection.pcap", "reassemble", "dns", DNS),
    ("tls-chrome.pcap tls-split-client-hello.pcap large-tls-v4-v6.pcap", "reassemble", f"tcp and ({IS_HELLO})", HELLO),
    ("http-browsing.pcap large-web-browsing.pcap", "reassemble", 'tcp and http.request.method != ""', REQUEST),
    (
        "dhcp-cisco.pcap",
        "",
        "dhcp",
        """dhcp.type dhcp.id dhcp.ip.your dhcp.hw.mac_addr dhcp.option.dhcp dhcp.option.hostname dhcp.option.router
        dhcp.option.ip_address_lease_time dhcp.option.request_list_item dhcp.option.domain_name_server""",
    ),
    ("ntp-sync.pcap", "", "ntp", "ntp.flags.mode ntp.flags.vn ntp.stratum ntp.refid"),
    ("rtp-sip-call.pcap", "", "rtp", "rtp.p_type rtp.seq rtp.timestamp rtp.ssrc rtp.marker"),
    ("ipv4-fragments-icmp.pcap", "defrag", "icmp", "icmp.type icmp.seq icmp.checksum"),
    ("ipv6-fragments-udp.pcap", "defrag", "udp", "udp.length dns.count.answers dns.ptr.domain_name dns.aaaa"),
    ("large-fragments-nfs.pcap", "defrag", "udp", "udp.srcport udp.length udp.payload"),
    ("raw-ipv4-dns-fragments.pcap", "defrag", "dns", DNS),
    ("vxlan-http.pcap geneve-tcp.pcap", "decap", "tcp", f"eth.src {INNER} {TCP}"),
    ("gtp-fragments-http.pcap", "defrag | decap", "tcp", f"{INNER} {TCP}"),
    ("erspan-type1.pcap erspan-type3.pcap ipip-4in4.pcap", "decap", "icmp", f"{INNER} icmp.seq"),
    ("gre-in-gre.pcap gre-mixed.pcap", "decap | decap", "ip and (tcp or udp) and not icmp", INNER),
    ("ipip-6in4.pcap", "decap", "ipv6 and not icmpv6", "ipv6.src ipv6.dst ipv6.plen"),
]


def plain(value):
    if isinstance(value, bool) or str(value).startswith("0x"):
        return str(int(value) if isinstance(value, bool) else int(value, 16))
    return str(value)


@pytest.mark.parametrize(
    ("capture", "operators", "condition", "fields"),
    [pytest.param(name, *rest, id=name) for names, *rest in COMPARISONS for name in names.split()],
)
def test_fields(capture, operators, condition, fields):
    fields = ["frame.number", *fields.split()]
    options = [f"-oip.defragment:{'defrag' in operators}", "--enable-protocol=communityid", "-Y", condition, "-Tjson"]
    theirs = [each["_source"]["layers"] for each in json.loads(tshark(capture, *options, *(f"-e{f}" for f in fields)))]
    columns = ", ".join(f"`{field} ` = {f'int({field})' if field in ENUMS else field}" for field in fields)
    query = f"{operators or 'packets'} | where {condition} | select {columns}"
    output = run("-e", query, "-r", SHARED / "captures" / capture, "--format", "json").stdout
    ours = [{name.strip(): value for name, value in json.loads(line).items()} for line in output.splitlines()]
    assert theirs and [row["frame.number"] for row in ours] == [int(row["frame.number"][0]) for row in theirs]

    # tshark lists a field of every layer; tq gives the outermost, which after decap is tshark's innermost.
    differences = {}
    for mine, other in zip(ours, theirs, strict=True):
        for field, value in mine.items():
            expected = [plain(each) for each in other.get(field, [])]
            if not isinstance(value, list):
                expected = expected[-1:] if "decap" in operators else expected[:1]
                value = [] if value is None else [value]
            if [plain(each) for each in value] != expected and field not in differences:
                differences[field] = f"frame {mine['frame.number']}: {value} is not {expected}"
    assert not differences, "\n".join(f"{field}, {difference}"[:300] for field, difference in differences.items())


@pytest.mark.parametrize("capture", ["http-browsing.pcap", "large-web-browsing.pcap"])
def test_http_responses(capture):
    """tshark waits for the body, so it has other packet numbers, and lacks the responses whose bodies have gaps."""
    fields = ["tcp.dstport", "http.response.code", "http.response.phrase", "http.content_length", "http.server"]
    options = ["-Y", "tcp and http.response", "-Tfields", "-Eoccurrence=f", *(f"-e{field}" for field in fields)]
    theirs = Counter(tshark(capture, "-otcp.reassemble_out_of_order:false", *options).splitlines())
    query = f"reassemble | where http.response | select {', '.join(fields)}"
    ours = Counter("\t".join(row) for row in rows("-e", query, "-r", SHARED / "captures" / capture))
    assert not theirs - ours and (ours - theirs).total() < 0.05 * theirs.total()
