"""Frames built by hand from each protocol's specification: link layers, tunnels, upper protocols and damaged ones."""

import random
import struct

import pytest

from harness import ROOT, Packet, ethernet, ip, pcap, pcapng, rows, run, tcp, tq, udp
from harness.messages import client_hello, dns_name, dns_query, dns_response, sized, tls_record

H = bytes.fromhex
V4 = ip("192.0.2.1", "192.0.2.2", 17, udp(1111, 2222, b"data"))
V6 = ip("2001:db8::1", "2001:db8::2", 17, udp(1111, 2222, b"data"))
SNAP = H("aaaa03 000000 0800")
WLAN = H("0000 0a0000000001 0a0000000002 0a0000000003 3012")

# The link type, the frame, and a condition on its own fields.
LINKS = {
    "two vlan tags": (1, ethernet(H("2005 8100 0006 0800") + V4, 0x88A8), "vlan.id == 5 and vlan.priority == 1"),
    "snap": (1, ethernet(SNAP + V4, 40), "eth.len == 40 and eth.type is null and llc.type == 0x800"),
    "mpls": (1, ethernet(H("00010040 00020140") + V6, 0x8847), "mpls.label[0] == 16 and mpls.label[1] == 32"),
    "pseudowire": (1, ethernet(H("00010140 00000000") + ethernet(V4, vlans=[9]), 0x8847), "vlan.id == 9"),
    "pseudowire without a word": (1, ethernet(H("00010140") + ethernet(V4), 0x8847), "mpls.ttl == 64"),
    **{
        f"pseudowire of {name} to {first}": (
            1,
            ethernet(H(f"00010140 {first}7b") + frame[2:], 0x8847),
            "mpls.ttl == 64",
        )
        for first in ("10", "1c", "40", "48", "4c", "64")
        for name, frame in [("ipv4", ethernet(V4)), ("ipv6", ethernet(V6)), ("a vlan", ethernet(V4, vlans=[9]))]
    },
    "pseudowire whose addresses look like IPv6's": (
        1,
        ethernet(H("00010140 647b00000001 0a0020000002") + ethernet(V4, vlans=[9])[12:], 0x8847),
        "vlan.id == 9",
    ),
    **{
        f"mpls from {source}": (
            1,
            ethernet(H("00010140") + ip(source, source, 17, udp(1111, 2222, b"data")), 0x8847),
            f"src == {source}",
        )
        for source in ("8.0.69.0", "134.221.96.0", "2001:db8:800:4500::", "fd00:0:86dd:6000::")
    },
    # Juniper's numbers are read as tshark reads them.
    **{
        f"juniper's protocol {number}": (178, b"MGC\2" + number.to_bytes(4, "little") + body, condition)
        for numbers, body, condition in [
            ((2, 3), V4, "not mpls"),
            ((6, 7), V6, "not mpls"),
            ((4, 5, 8), H("00010140") + V6, "mpls.label == 16"),
        ]
        for number in numbers
    },
    "pppoe": (1, ethernet(H("1100 0007 0036 0057") + V6, 0x8864), "pppoe.session_id == 7 and ppp.protocol == 0x57"),
    "vn-tag": (1, ethernet(H("00000001 8100 0006 0800") + V4, 0x8926), "vlan.id == 6"),
    "802.1br": (1, ethernet(H("000000010000 0800") + V4, 0x893F), "not vlan"),
    "trustsec": (1, ethernet(H("0101 0001 0007 86dd") + V6, 0x8909), "ipv6"),
    "token ring with a route": (6, H("1040 0a0000000002 8a0000000001 0630 00110020") + SNAP + V4, "llc"),
    "isl": (1, H("01000c0000 00 0a0000000001 0050 aaaa03 00000c 000a 0000 0000") + ethernet(V4) + bytes(4), "eth"),
    "jumbo llc": (1, ethernet(SNAP + V4, 0x8870), "llc"),
    "signed macsec": (1, ethernet(H("2000 00000001 0a00000000010001 0800") + V4 + bytes(16), 0x88E5), "ip"),
    "trill": (1, ethernet(H("0045 0001 0002 00000000") + ethernet(V4, vlans=[3]), 0x22F3), "vlan.id == 3"),
    "fabricpath": (1, ethernet(H("0045") + ethernet(V4), 0x8903), "ip"),
    "arista timestamp": (1, ethernet(H("0001 0020 0001 00000002 0800") + V4, 0xD28B), "ip"),
    "netanalyzer": (240, H("00040000") + ethernet(V4) + bytes(4), "eth"),
    "multilink ppp": (9, H("ff03 003d c0000001 0021") + V4, "ppp.protocol == 0x3d"),
    "multilink ppp with a class": (9, H("ff03 003d c4000001 0021") + V4, "ppp.protocol == 0x3d"),
    "ppp as null": (0, H("ff03 0021") + V4, "ppp"),
    "radiotap in sll": (113, H("0000 0323") + bytes(10) + H("0004 0000080000000000 0801") + WLAN + SNAP + V4, "wlan"),
    **{
        f"frame relay in sll with protocol {protocol}": (
            113,
            H("0000 0302") + bytes(10) + H(protocol + "6001 03cc") + V4,
            "fr.dlci == 384",
        )
        for protocol in ("0003", "0800")
    },
    "infiniband with no pseudo-header": (242, H("86dd 0000") + V6, "ipv6"),
    "infiniband": (242, bytes(40) + H("86dd 0000") + V6, "ipv6"),
    "firewire": (138, bytes(16) + H("0800") + V4, "ip"),
    "fddi": (10, H("50 0a0000000002 0a0000000001") + SNAP + V4, "llc"),
    "pktap": (258, H("6c000000 01000000 01000000") + bytes(96) + ethernet(V4), "eth"),
    "pktap 2": (258, H("2c 00 00 28 00 00 0100") + bytes(28) + H("01000800") + b"en0\0" + ethernet(V4), "eth"),
    "enc": (109, H("02000000 00000001 000c0000") + V4, "ip"),
    "ipnet": (226, H("01 1a 0000") + bytes(20) + V6, "ipv6"),
    "802.11 mesh": (105, H("8802") + WLAN + H("0001 01 1f 00000000 0a0000000009") + SNAP + V4, "wlan"),
    "null": (0, H("02000000") + V4, "not eth"),
    "null from a big-endian macOS": (0, H("0000001e") + V6, "ipv6"),
    "loop": (108, H("00000018") + V6, "ipv6"),
    **{f"raw {link}": (link, V4, "ip") for link in (12, 14, 101, 228)},
    "raw 229": (229, V6, "ipv6"),
    "ppp": (9, H("ff03 0021") + V4, "ppp.protocol == 0x21"),
    "compressed ppp": (9, H("21") + V4, "ppp.protocol == 0x21"),
    "cisco hdlc": (104, H("0f00 0800") + V4, "chdlc.protocol == 0x800"),
    "cisco hdlc as ppp": (50, H("0f00 86dd") + V6, "chdlc"),
    "sll": (
        113,
        H("0004 0001 0006 0a00000000010000 0800") + V4,
        "sll.pkttype == 4 and sll.src.eth == 0a:00:00:00:00:01",
    ),
    "sll2": (276, H("86dd 0000 00000003 0001 04 06 0a00000000010000") + V6, "sll.ifindex == 3 and sll.pkttype == 4"),
    "nflog": (239, H("02000000 0800 0100 08000100 2400 0900") + V4, "ip"),
    "nflog of the netdev family": (239, H("05000000 0800 0100 08000000 2400 0900") + V4, "ip"),
    "big-endian nflog with a nested attribute": (
        239,
        H("07000000 0008 0001 08000000 0014 8014 0006 0002 00050000 0006 0001 81000000 0024 0009") + V4,
        "ip",
    ),
    "802.11": (105, H("0801") + WLAN + SNAP + V4, "wlan.bssid == 0a:00:00:00:00:01 and wlan.seq == 0x123"),
    "radiotap with padding": (
        127,
        H("0000 0a00 22000000 20 c4 8802") + WLAN + H("0000 0000") + SNAP + V4,
        "radiotap.dbm_antsignal == -60 and wlan.sa == 0a:00:00:00:00:03",
    ),
    "routed frame relay": (107, H("1841 03cc") + V4, "fr.dlci == 100 and fr.is_routed_ip and not fr.is_bridged_ip"),
    "bridged frame relay": (
        107,
        H("184b 0300 80 0080c2 0007") + ethernet(V4),
        "fr.is_bridged_ip and fr.fecn and fr.de",
    ),
    "cisco frame relay": (107, H("1841 86dd") + V6, "fr.is_routed_ip"),
    "frame relay with a long address": (107, H("0400 0205 03cc") + V4, "fr.dlci == (16 << 13) + 65"),
    "classical ip": (106, SNAP + V4, "llc"),
    "sunatm": (123, H("02 05 0021") + SNAP + V4, "atm.vpi == 5 and atm.vci == 33"),
    "bridged atm": (100, H("aaaa03 0080c2 0007 0000") + ethernet(V4), "eth.type == 0x800"),
}


def over_ip(proto, body):
    return ethernet(ip("10.0.0.1", "10.0.0.2", proto, body))


def over_udp(port, body):
    return over_ip(17, udp(40000, port, body))


def over_tcp(port, body):
    return over_ip(6, tcp(40000, port, body))


TUNNELS = {
    "4in4": (over_ip(4, V4), "proto == IPIP"),
    "6in4": (over_ip(41, V6), "proto == IPV6"),
    "gre": (over_ip(47, H("b000 0800 00000000 00000007 00000009") + V4), "gre.key == 7 and gre.sequence_number == 9"),
    "gre bridge": (over_ip(47, H("0000 6558") + ethernet(V6)), "gre.key is null"),
    "pptp": (over_ip(47, H("3081 880b 00000000 00000000 00000000 ff03 0021") + V4), "gre.flags.version == 1"),
    "erspan 1": (over_ip(47, H("0000 88be") + ethernet(V4)), "not erspan"),
    "erspan 2": (over_ip(47, H("1000 88be 00000000 1005 0003 00000000") + ethernet(V4)), "erspan.spanid == 3"),
    "erspan 3": (
        over_ip(47, H("0000 22eb 2005 0003 00000000 0000 0001") + bytes(8) + ethernet(V4)),
        "erspan.vlan == 5",
    ),
    "vxlan": (over_udp(4789, H("08000000 00002a00") + ethernet(V4)), "vxlan.vni == 42"),
    "geneve": (over_udp(6081, H("0100 6558 00002a00 00000000") + ethernet(V6)), "geneve.vni == 42"),
    "vxlan from a low port": (over_ip(17, udp(53, 4789, H("08000000 00002a00") + ethernet(V4))), "vxlan.vni == 42"),
    "nsh in gre": (over_ip(47, H("0000 894f 0fc2 0201 000001ff") + V4), "gre"),
    "nsh in geneve": (over_udp(6081, H("0000 894f 00002a00 0fc2 0203 000001ff") + ethernet(V4)), "geneve.vni == 42"),
    "gtp": (over_udp(2152, H("30ff 0020 00000005") + V4), "gtp.teid == 5"),
    "gtp with an extension": (over_udp(2152, H("34ff 0028 00000005 0000 00 85 01100900") + V4), "gtp.message == 255"),
}

ANSWER = dns_response(7, "a.example", ["b.example", "192.0.2.1", "192.0.2.2", "2001:db8::1"])
DHCP = H("01010600 0000002a 0003 8000") + bytes(16) + H("0a0000000001") + bytes(202) + H("63825363")
# The frame, and the values of some fields.
FIELDS = {
    "arp": (
        ethernet(H("0001 0800 06 04 0001 0a0000000001 0a000001 000000000000 0a000002"), 0x0806),
        {"arp.opcode": "1", "arp.src.hw_mac": "0a:00:00:00:00:01", "arp.dst.proto_ipv4": "10.0.0.2", "src": ""},
    ),
    "padded ack": (over_tcp(80, b"") + bytes(6), {"tcp.len": "0", "length(payload)": "0", "iplen": "40"}),
    "segmentation offload": (
        over_tcp(80, bytes(3000))[:16] + bytes(2) + over_tcp(80, bytes(3000))[18:],
        {"ip.len": "3040", "paylen": "3000"},
    ),
    "first fragment": (
        ethernet(ip("10.0.0.1", "10.0.0.2", 6, tcp(1, 2, b"data"), more=True)),
        {"dport": "2", "tcp.len": "", "paylen": "4", "tcp.payload": "64617461"},
    ),
    "later fragment": (
        ethernet(ip("10.0.0.1", "10.0.0.2", 6, bytes(40), offset=80)),
        {"proto": "TCP", "tcp": "false", "sport": "", "flow": "", "ip.frag_offset": "10"},
    ),
    "ipv6 extension headers": (
        ethernet(ip("::2", "::1", 0, H("3c00 000000000000 0601") + bytes(14) + tcp(5, 6, b"x"))),
        {"proto": "TCP", "ipv6.nxt": "HOPOPT", "flow": "tcp [::1]:6-[::2]:5", "paylen": "1"},
    ),
    "icmp error": (over_ip(1, H("0304 0000 0000 05dc") + V4), {"icmp.mtu": "1500", "icmp.seq": "", "udp": "false"}),
    **{
        f"icmpv6 error about {name}": (
            ethernet(ip("::2", "::1", 58, H("0200 0000 00000500") + ip("::1", "::3", first, H(headers) + V6[40:]))),
            {"icmpv6.quoted.proto": "UDP", "icmpv6.quoted.dport": port, "icmpv6.quoted.dst": "::3"},
        )
        for name, first, headers, port in [
            ("a datagram", 17, "", "2222"),
            ("a first fragment", 0, "2c00 000000000000 1100 0001 00000007", "2222"),
            ("a later fragment", 44, "1100 04d0 00000007", ""),
        ]
    },
    "sctp": (
        over_ip(132, H("0050 0051 00000009 00000000")),
        {"dport": "81", "sctp.verification_tag": "9", "paylen": ""},
    ),
    "tcp options": (
        over_ip(6, tcp(1, 2, options=H("020405b4 01 030307 0402 080a0000000100000002 050a0000000300000004"))),
        {
            "tcp.options.mss_val": "1460",
            "tcp.options.wscale.multiplier": "128",
            "tcp.options.sack_perm": "true",
            "tcp.options.timestamp.tsecr": "2",
            "tcp.options.sack_re": "[4]",
        },
    ),
    "tcp option of length 0": (
        over_ip(6, tcp(1, 2, options=H("0800 020405b4"))),
        {"tcp.options.mss_val": "", "tcp.len": "0"},
    ),
    "dns": (
        over_udp(53, ANSWER),
        {
            "dns.id": "7",
            "dns.qry.name": "a.example",
            "dns.qry.type": "A",
            "dns.flags.rcode": "0",
            "dns.cname": '["b.example"]',
            "dns.a": '["192.0.2.1","192.0.2.2"]',
            "dns.aaaa": '["2001:db8::1"]',
        },
    ),
    "dns over tcp": (over_tcp(53, struct.pack(">H", len(ANSWER)) + ANSWER), {"dns.id": "7", "dns.a[1]": "192.0.2.2"}),
    "dns without its length": (over_tcp(53, ANSWER + bytes(33200)), {"dns": "false"}),
    "dns query that asks about validation": (
        over_udp(53, H("0007 0120") + dns_query(7, "a")[4:]),
        {"dns.flags.authenticated": "true", "dns.flags.recavail": ""},
    ),
    "dns query": (over_udp(53, dns_query(7, "")), {"dns.qry.name": "<Root>", "dns.flags.rcode": "", "dns.a": ""}),
    "dns pointer loop": (
        over_udp(53, H("0007 0100 0001 0000 0000 0000 c00c 0001 0001")),
        {"dns.qry.name": "", "dns.id": "7"},
    ),
    "dns name too long": (
        over_udp(53, dns_query(7, "")[:12] + dns_name("abc." * 70)),
        {"dns.qry.name": "", "dns.id": "7"},
    ),
    "tls": (
        over_tcp(8443, tls_record(client_hello("a.example"))),
        {
            "tls.handshake.type": "[1]",
            "tls.handshake.extensions_server_name": "a.example",
            "tls.handshake.extensions_alpn_str": '["h2","http/1.1"]',
            "tls.handshake.extensions.supported_version": "[772,771]",
        },
    ),
    "http request": (
        over_tcp(81, b"GET /x HTTP/1.1\r\nhOsT:  a.example \r\nX-Y: z\r\n\r\nCookie: body"),
        {"http.request.full_uri": "http://a.example/x", "http.cookie": "", 'http_header(http.head, "x-y")': "z"},
    ),
    "http response": (
        over_tcp(80, b"HTTP/1.0 404 Not Found\nContent-Length: 5\n\nhello"),
        {"http.response.code": "404", "http.response.phrase": "Not Found", "http.content_length": "5"},
    ),
    "rtsp is not http": (over_tcp(554, b"OPTIONS * RTSP/1.0\r\n\r\n"), {"http": "false"}),
    "dhcp": (
        over_udp(67, DHCP + H("00 350103 0c03706331 32040a000009 ff")),
        {"dhcp.id": "42", "dhcp.option.dhcp": "3", "dhcp.option.hostname": "pc1", "dhcp.option.router": ""},
    ),
    "ntp": (
        over_udp(123, H("2402 06ec 00008000") + bytes(32) + H("83aa7e85 80000000")),
        {"ntp.flags.mode": "4", "ntp.precision": "-20", "ntp.rootdelay": "0.500000000", "ntp.xmt": "5.500000000"},
    ),
    "rtp": (
        over_udp(5004, H("9188 0005 000000a0 00000009 00000001 bede0001 00000000 abcd")),
        {"rtp.marker": "true", "rtp.p_type": "8", "rtp.seq": "5", "rtp.payload": "abcd"},
    ),
}


def select(query, frame, link=1):
    return rows("-e", query, "-r", "-", stdin=pcap([Packet(0, frame, link=link)]))


@pytest.mark.parametrize("name", LINKS)
def test_link_layer(name):
    link, frame, condition = LINKS[name]
    assert select(f"select sport, dport, string(payload), {condition}", frame, link) == [
        ["1111", "2222", "data", "true"]
    ]


def test_arp_in_nflog():
    frame = H("03000000 0800 0100 08060000 2000 0900") + FIELDS["arp"][0][14:]
    assert select("select arp.dst.proto_ipv4", frame, 239) == [["10.0.0.2"]]


def test_slarp_is_not_reverse_arp():
    assert select("select arp, chdlc.protocol", H("8f00 8035 00000002") + bytes(14), 104) == [["false", "32821"]]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (H("e400 0000 ffffffffffff 0a0000000002"), ["true", "0a:00:00:00:00:02", ""]),
        (H("0000") + WLAN + H("0000 0000 00 02 6869"), ["true", "0a:00:00:00:00:03", "hi"]),
        (H("0080") + WLAN + H("00000000 0000 0000 00 02 6869"), ["true", "0a:00:00:00:00:03", "hi"]),
        (H("0a01") + WLAN, ["false", "", ""]),
    ],
    ids=["cf-end", "association request", "with HT Control", "unknown version"],
)
def test_wlan_without_ip(frame, expected):
    assert select("select wlan, wlan.bssid, wlan.ssid", frame, 105) == [expected]


SUBFRAME = H("0a0000000005 0a0000000006 0028") + SNAP + V4


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (H("8801") + WLAN + H("8000") + SUBFRAME, "2 5 2 1 291"),
        (H("8802") + WLAN + H("8000") + SUBFRAME, "2 1 6 2 291"),
        (H("8802") + WLAN + H("8000 0000") + SUBFRAME, "2 1 6 2 291"),
        (H("8803") + WLAN + H("0a0000000004 8000") + SUBFRAME, "2 5 6 3 291"),
        (H("8841") + WLAN + H("8000") + SUBFRAME, "2 - 2 1 291"),
        (H("8803") + WLAN + H("0a0000000004 0000") + SNAP + V4, "2 3 4 - 291"),
        (H("0c00") + WLAN + bytes(8), "- - - 1 -"),
        (H("1c00") + WLAN + bytes(8), "- - 1 - -"),
    ],
    ids=["a-msdu up", "a-msdu down", "padded", "a-msdu across", "encrypted", "across", "dmg beacon", "s1g beacon"],
)
def test_wlan_addresses(frame, expected):
    """The expected values are tshark's; each address is given by its last digit."""
    [row] = select("select wlan.ta, wlan.da, wlan.sa, wlan.bssid, wlan.seq", frame, 105)
    assert " ".join(cell.removeprefix("0a:00:00:00:00:0") or "-" for cell in row) == expected


def test_a_comment_ends_at_a_zero_byte():
    trace = pcapng([Packet(0, ethernet(V4), comment="seen\0junk")])
    assert rows("-e", "select frame.comment", "-r", "-", stdin=trace) == [["seen"]]


def test_a_first_cell_has_the_tcp_length_of_its_packet():
    record = bytes(12) + H("00000210") + (SNAP + ip("10.0.0.1", "10.0.0.2", 6, tcp(1, 2, bytes(500))))[:48]
    assert rows("-e", "select tcp.len, paylen", "--type", "AtmTrace", "-r", "-", stdin=record) == [["500", "500"]]


@pytest.mark.parametrize(
    ("field", "count"),
    [("tls.handshake.extensions_server_name", 1), ("tls.handshake.type", 2), ("tls.record.length", 3), ("dns.id", 1)],
)
def test_a_message_is_incomplete_only_to_the_fields_that_read_it(field, count):
    certificate = b"\x0b" + sized(3, bytes(3000))
    records = [tls_record(client_hello("a", 3000)), tls_record(certificate), tls_record(bytes(3000), 23)]
    frames = [*(over_tcp(443, record[:1400]) for record in records), over_tcp(53, H("0020"))]
    outcome = run("-e", f"select {field}", "-r", "-", stdin=pcap([Packet(0, frame) for frame in frames]))
    assert f"  {count} incomplete message" in outcome.stderr


def test_other_traffic_is_no_incomplete_message_of_a_framed_protocol():
    frames = [over_tcp(443, tls_record(random.Random(seed).randbytes(500), 23)) for seed in range(50)]
    declared = [path.stem for path in (ROOT / "protocols").rglob("*.tq") if "\n  frame " in path.read_text()]
    assert {"bgp", "ftp", "mysql"} <= set(declared)
    for condition in [*declared, 'ftp.request.command == "USER"', "mysql.packet_length > 0", "bgp.prefix_length == 24"]:
        outcome = run("-e", f"where {condition} | agg count()", "-r", "-", stdin=pcap([Packet(0, f) for f in frames]))
        assert (outcome.stdout.split(), outcome.stderr) == (["count", "0"], ""), condition


@pytest.mark.parametrize("port", [2152, 4789, 4790, 6081, 6635, 8472])
def test_a_client_that_chose_a_tunnels_port(port):
    for ports in ((53, port), (port, 53)):
        query = "decap | select dport, dns.id, vxlan or geneve or gtp"
        assert select(query, over_ip(17, udp(*ports, ANSWER))) == [[str(ports[1]), "7", "false"]]


@pytest.mark.parametrize("port", [2152, 4789, 4790, 6081, 8472])
@pytest.mark.parametrize("payload", [H("000100002112a442") + b"transaction!", H("80080001000000a0") + b"sound" * 34])
def test_a_client_that_chose_a_tunnels_port_toward_a_high_one(port, payload):
    for ports in ((3478, port), (port, 3478)):
        query = "decap | select dport, vxlan or geneve or gtp"
        assert select(query, over_ip(17, udp(*ports, payload))) == [[str(ports[1]), "false"]]


@pytest.mark.parametrize(
    ("frame", "field"),
    [
        (over_ip(17, udp(2152, 2152, H("3201 0004 0000002a 0001 0000"))), "gtp.teid"),
        (over_ip(17, udp(50000, 6081, H("0080 8902 00002a00") + bytes(8))), "geneve.vni"),
        (over_ip(17, udp(50000, 4789, H("08000000 00002a00") + ethernet(b"data", 0x88B5))), "vxlan.vni"),
        (over_ip(17, udp(50000, 4789, H("00000000 00002a01") + ethernet(V4))), "vxlan.vni"),
        (over_ip(17, udp(50000, 4789, H("08000000 00002a00") + ethernet(V4)))[:49], "vxlan.vni"),
    ],
    ids=["echo request", "unknown payload", "unknown ethertype", "odd header", "cut header"],
)
def test_a_tunnel_needs_only_its_header_or_its_contents(frame, field):
    assert select(f"select {field}", frame) == [["42"]]


@pytest.mark.parametrize("name", TUNNELS)
def test_tunnel(name):
    frame, condition = TUNNELS[name]
    query = f"where src == 10.0.0.1 and {condition} | decap | select dport, string(payload), len == caplen"
    assert select(query, frame + bytes(4)) == [["2222", "data", "true"]]


def test_decap_removes_one_tunnel():
    frame = over_ip(4, ip("10.1.1.1", "10.1.1.2", 4, V4))
    found = [select("decap | " * times + "select src", frame)[0][0] for times in range(4)]
    assert found == ["10.0.0.1", "10.1.1.1", "192.0.2.1", "192.0.2.1"]


@pytest.mark.parametrize("name", FIELDS)
def test_fields(name):
    frame, expected = FIELDS[name]
    assert select("select " + ", ".join(expected), frame) == [list(expected.values())]


def test_only_what_the_snap_length_cut_off_is_null():
    frame = over_ip(6, tcp(1, 2, bytes(100), seq=3))
    ends = {"ip.len": 18, "ip.ttl": 23, "proto": 24, "src": 30, "dst": 34, "sport": 36, "flow": 38, "tcp.seq": 42}
    ends |= {"tcp.len": 47, "tcp.flags": 48}
    trace = pcap([Packet(0, frame[:size], len(frame)) for size in range(60)])
    found = rows("-e", "select len, " + ", ".join(ends), "-r", "-", stdin=trace)
    for size, row in enumerate(found):
        assert row == [value if size >= end else "" for value, end in zip(found[-1], [0, *ends.values()], strict=True)]
    assert found[-1][:3] == ["154", "140", "64"] and found[-1][-2] == "100"


def test_no_field_reads_beyond_a_damaged_packet():
    """The bytes after a packet differ between the two runs, so a result that depended on them would too."""
    chance = random.Random(1)
    samples = [(link, frame) for link, frame, _ in LINKS.values()]
    samples += [(1, frame[:400]) for frame, _ in [*TUNNELS.values(), *FIELDS.values()]]
    damaged = []
    for link, frame in samples * 40:
        data = bytearray(frame)
        for _ in range(chance.randrange(4)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 0xC0, 0xFF, chance.randrange(256)])
        damaged.append((link, bytes(data[: chance.randrange(len(data) * 2)]), len(data)))
    links = sorted({link for link, _ in samples})
    names = [line.split()[0] for line in tq("fields").splitlines()]
    fields = ", ".join(name for name in names if "." in name and not name.startswith(("frame.", "AtmTrace.")))
    assert fields.count(",") > 200
    query = f"stream inner = defrag | decap | reassemble\nout a = select {fields}\nout b = inner | select {fields}"
    outputs = []
    for filler in ("\x01", "\x7f"):
        trace = [Packet(0, data, size, link, links.index(link), filler * 200) for link, data, size in damaged]
        outputs.append(run("-e", query, "-r", "-", "--threads", 1, stdin=pcapng(trace)))
    assert outputs[0].status == 0 and sorted(outputs[0].raw.split(b"\n")) == sorted(outputs[1].raw.split(b"\n"))
