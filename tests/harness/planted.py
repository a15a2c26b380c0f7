"""For each shipped query, a trace with a planted answer and a near miss, and the cells that it must give."""

import hashlib
import random
import struct
from dataclasses import dataclass, field

from harness.exports import netflow5
from harness.handshakes import certificate_message, server_hello, ssh_start
from harness.messages import client_hello, dns_query, dns_response, tls_record

A, B, C, V6, W6 = "10.0.0.1", "10.0.0.2", "10.0.1.3", "[2001:db8::1]", "[2001:db8:1::2]"
S, T = "192.0.2.1", "192.0.2.2"


@dataclass
class Planted:
    packets: list[str]  # in the notation of notation.py, in any order
    columns: str
    rows: list[str]  # the cells of those columns, with spaces between; `-` is null
    second_tap: list[str] = field(default_factory=list)
    flags: str = ""
    files: dict[str, str] = field(default_factory=dict)


def dns(
    time: float, client: str, ident: int, name: str, delay: float | None = 0.01, *answers: str, rcode: int = 0
) -> list[str]:
    response = f"udp {S}:53 > {client}:5000 hex={dns_response(ident, name, answers, rcode).hex()}"
    lines = [f"{time} udp {client}:5000 > {S}:53 hex={dns_query(ident, name).hex()}"]
    return lines if delay is None else [*lines, f"{time + delay:.6f} {response}"]


def talk(time: float, client: str, server: str, *segments: str, step: float = 0.01) -> list[str]:
    """Each segment is `>` from the client or `<` to it, then its flags and any other keys."""
    ends = {">": f"{client} > {server}", "<": f"{server} > {client}"}
    return [f"{time + i * step:.6f} tcp {ends[each[0]]} flags={each[1:]}" for i, each in enumerate(segments)]


def whole_connection(time: float, client: str, server: str, question: bytes, answer: bytes) -> list[str]:
    """A whole connection, in which each side speaks once."""
    asked, answered = 1 + len(question), 1 + len(answer)
    segments = [">S", "<SA ack=1", f">A seq=1 ack=1 hex={question.hex()}", f"<A seq=1 ack={asked} hex={answer.hex()}"]
    return talk(
        time, client, server, *segments, f">FA seq={asked} ack={answered}", f"<FA seq={answered} ack={asked + 1}"
    )


PDF = b"%PDF-1.4 planted"
PDF_SHA256 = hashlib.sha256(PDF).hexdigest()
# The second body lacks its end.
DOWNLOADS = [
    line
    for i, body in enumerate([PDF, PDF[:10]])
    for line in whole_connection(
        1 + i,
        f"{A}:400{i}",
        f"{S}:80",
        b"GET /%d.pdf HTTP/1.1\r\nHost: a.example\r\n\r\n" % i,
        b"HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n" + body,
    )
]


# The sampled exporter reports fewer bytes, which stand for more.
EXPORTS = [
    f"1 udp {S}:9 > {C}:2055 hex={netflow5((A, B, 10, 3000), (B, A, 2, 500), rate=100).hex()}",
    f"2 udp {T}:9 > {C}:2055 hex={netflow5((C, A, 30, 40000)).hex()}",
]


def crowd(count: int, line: str) -> list[str]:
    """`{}` counts from 1."""
    return [line.replace("{}", str(i + 1)) for i in range(count)]


def rtp(time: float, port: int, seq: int, stamp: int) -> str:
    header = struct.pack(">BBHII", 0x80, 0, seq % 65536, stamp, 7)
    return f"{time:.6f} udp {A}:{port} > {B}:6001 hex={header.hex()} pay=160"


def mold(time: float, seq: int, count: int) -> str:
    return f"{time} udp {A}:1 > 233.1.1.1:26400 hex={struct.pack('>10sQH', b'SESSION1  ', seq, count).hex()}"


def starts(times: list[float], client: str, server: str) -> list[str]:
    return [f"{time:.6f} tcp {client}:{1024 + i} > {server} flags=S" for i, time in enumerate(times)]


def services() -> list[str]:
    """The web follows Kerberos by 120 ms. Mail and a database are used as often, at unrelated times."""
    chance, lines = random.Random(1), []
    for client in (A, B, C):
        logins, mails, queries = ([chance.random() * 900 for _ in range(300)] for _ in range(3))
        lines += (
            starts(logins, client, f"{S}:88") + starts(mails, client, f"{S}:25") + starts(queries, client, f"{T}:5432")
        )
        lines += starts([time + 0.122 + chance.random() * 0.006 for time in logins], client, f"{T}:443")
    return lines


def sip(time: float, call: str, first_line: str, method: str, *, back: bool = False, port: int = 0) -> str:
    """`port` is where the sender's SDP asks for its audio."""
    src, dst = (B, A) if back else (A, B)
    body = f"v=0\r\nc=IN IP4 {src}\r\nm=audio {port} RTP/AVP 0\r\n" if port else ""
    head = [first_line, f"Call-ID: {call}", "From: <sip:ann@a>;tag=1", "To: <sip:bob@b>", f"CSeq: 1 {method}"]
    head += ["Content-Type: application/sdp"] * bool(body) + [f"Content-Length: {len(body)}", "", body]
    message = "\r\n".join(head)
    return f"{time} udp {src}:5060 > {dst}:5060 hex={message.encode().hex()}"


def dhcp(time: float, host: int, kind: int, given: int = 0, options: bytes = b"") -> str:
    """The host's number is in its MAC address and its exchange's id. `given` ends the address 10.0.0.x."""
    is_reply = kind in (2, 5, 6)
    your = bytes([10, 0, 0, given]) if given else b""
    fixed = struct.pack(">4BI8x4s8x16s192x", 1 + is_reply, 1, 6, 0, host, your, bytes([2, 0, 0, 0, 0, host]))
    ends = f"{S}:67 > 255.255.255.255:68" if is_reply else "0.0.0.0:68 > 255.255.255.255:67"
    return f"{time} udp {ends} hex={fixed.hex()}638253633501{kind:02x}{options.hex()}ff"


LEASE = [
    dhcp(1, 7, 1, 0, b"\x0c\x06laptop"),
    dhcp(1.1, 7, 2, 1),
    dhcp(1.2, 7, 3),
    dhcp(1.5, 7, 5, 1, b"\x33\4\0\0\x0e\x10"),
]


def bfd(time: float, state: int) -> str:
    return f"{time} udp {A}:50000 > {B}:3784 hex=20{state << 6:02x}0318 pay=20"


def vrrp(time: float, master: str) -> str:
    return f"{time} ip {master} > 224.0.0.18 proto=112 hex=2107640100010000c0000263 pay=8"


def exchange(time: float, client: str, server: str, request: bytes, response: bytes) -> list[str]:
    return talk(time, client, server, f">PA hex={request.hex()}", f"<PA ack={len(request)} hex={response.hex()}")


NAMED = [
    *dns(1, A, 1, "c.example", 0.01, T),
    *exchange(2, f"{A}:4000", f"{T}:8443", tls_record(client_hello("a.example")), tls_record(server_hello(0x1301))),
    *exchange(3, f"{A}:4001", f"{T}:2222", ssh_start("a", "aes256-ctr,aes128-ctr"), ssh_start("b", "aes128-ctr")),
    *exchange(
        4,
        f"{B}:4000",
        f"{S}:443",
        tls_record(client_hello("b.example")),
        tls_record(server_hello(0x2F, is_13=False) + certificate_message()),
    ),
    *exchange(5, f"{B}:4001", f"{T}:22", b"\xfe\xed" * 9, b"\xfe\xed"),
]
SYN_ACK = "<SA ack=1"
MIX = [
    f"1 tcp {A}:4000 > {S}:443 len=1000 repeat=3 step=0.1",
    f"1.5 tcp {S}:443 > {A}:4000 len=500",
    f"2 udp {B}:4000 > {C}:53 len=150 repeat=4 step=0.1",
    f"4 udp {V6}:4000 > {W6}:53 len=840",
    "5 eth type=0x0806 len=60",
]

PLANTED = {
    "connections": Planted(
        NAMED,
        "server_port service server_name dns_name",
        ["53 dns - -", "8443 tls a.example c.example", "2222 ssh - c.example", "443 tls b.example -", "22 - - -"],
    ),
    "services": Planted(NAMED, "service connections", ["tls 2", "ssh 1", "dns 1", "unknown tcp 1"]),
    "names": Planted(NAMED, "name client", [f"a.example {A}", f"b.example {B}", f"c.example {A}"]),
    "tls-handshakes": Planted(
        NAMED,
        "server_name version cipher",
        ["a.example TLS 1.3 TLS_AES_128_GCM_SHA256", "b.example TLS 1.2 TLS_RSA_WITH_AES_128_CBC_SHA"],
    ),
    "certificates": Planted(
        NAMED, "subject key odd", ["CN=a.example RSA 1024 not yet valid, self-signed, weak key, wrong name"]
    ),
    "ssh-sessions": Planted(NAMED, "server_port client_banner cipher", ["2222 SSH-2.0-a aes128-ctr"]),
    "summary": Planted(MIX, "packets bytes duration bits_per_second", ["10 5000 4 10000"]),
    "overview": Planted(MIX, "packets bytes senders", ["10 5000 4"], flags="--only summary"),
    "protocols": Planted(MIX, "protocol packets percent", ["TCP 4 70", "UDP 5 28.8", "ARP 1 1.2"]),
    "packet-sizes": Planted(MIX, "size packets", ["0 1", "100 4", "500 1", "800 1", "1000 3"]),
    "top-talkers": Planted(MIX, "src bytes", [f"{A} 3000", "2001:db8::1 840", f"{B} 600", f"{S} 500"]),
    "top-ports": Planted(MIX, "proto port bytes", ["TCP 443 3500", "UDP 53 1440"]),
    "subnets": Planted(MIX, "subnet hosts bytes", ["10.0.0.0/24 2 3600", "2001:db8::/48 1 840", "192.0.2.0/24 1 500"]),
    "throughput": Planted(MIX, "ts bits_per_second", ["1 28000", "2 4800", "3 0", "4 6720", "5 480"]),
    "in-and-out": Planted(
        MIX[:3], "upload_bits_per_second download_bits_per_second local_bits_per_second", ["24000 4000 0", "0 0 4800"]
    ),
    "heavy-hitters": Planted(
        [f"31 udp {A}:1 > {S}:1 len=100 repeat=9", f"45 udp {A}:1 > {T}:1 len=901"],
        "ts rank host",
        [f"10 1 {S}", f"20 1 {T}", f"20 2 {S}", f"30 1 {T}", f"30 2 {S}", f"40 1 {T}"],
    ),
    "microbursts": Planted(
        [
            "1 udp len=1000 repeat=50 step=0.01",
            "1.7 udp len=1000 repeat=5 step=0.00002",
            "1.80005 udp len=1000 repeat=6 step=0.00002",
        ],
        "peak_at peak_bytes peak_bits_per_second",
        ["1.7 5000 400000000"],
    ),
    "burstiness": Planted(
        ["10 udp len=100 repeat=10 step=0.1", "10.999 udp len=1000"],
        "scale windows mean_bytes peak_to_mean",
        ["0.001 1000 2 500", "0.01 100 20 50", "0.1 10 200 5.5", "1 1 2000 1", "10 1 2000 1"],
    ),
    "inter-arrival": Planted(
        ["1 udp repeat=10 step=0.0000001", "3.0000009 udp"], "gaps p50 longest", ["10 0.0000001 2"]
    ),
    "conversations": Planted(
        talk(1, f"{A}:4000", f"{S}:80", ">S", "<SA", ">A pay=100", "<FA", ">FA")
        + talk(2, f"{V6}:4000", f"{W6}:22", ">S", "<RA")
        + talk(3, f"{B}:4000", f"{S}:80", ">S", "<SA", "<FA"),
        "client client_bytes server_packets state",
        [f"{A} 262 2 closed", "2001:db8::1 74 1 rejected", f"{B} 54 2 half-closed"],
    ),
    "handshake-rtt": Planted(
        talk(1, f"{A}:1", f"{S}:80", ">S", SYN_ACK, step=0.02)
        + talk(2, f"{A}:2", f"{S}:80", ">S", ">S", "<SA ack=9")
        + talk(3, f"{V6}:1", f"{W6}:80", ">S", SYN_ACK, step=0.2),
        "server tries unanswered p50",
        [f"{S} 2 1 0.02", "2001:db8:1::2 1 0 0.2"],
    ),
    "retransmissions": Planted(
        talk(1, f"{A}:4000", f"{S}:80", ">A pay=100", ">A seq=100 pay=100", ">A pay=100", ">A seq=200 pay=100")
        + talk(1, f"{B}:4000", f"{S}:80", ">A pay=100", "<A pay=100", ">A seq=100", ">A seq=100"),
        "client segments resent percent",
        [f"{A} 4 1 25"],
    ),
    "tcp-health": Planted(
        talk(1, f"{A}:4000", f"{S}:80", ">S", SYN_ACK, ">PA seq=1 ack=1 pay=50", "<A seq=1 ack=51")
        + talk(1.53, f"{A}:4000", f"{S}:80", "<PA seq=1 ack=51 pay=500", ">A seq=51 ack=501"),
        "src verdict bytes duration min_rtt server_percent",
        [f"{A} server's answer 50 0.52 0.02 96", f"{S} server's answer 500 0.52 0.02 96"],
    ),
    "scans": Planted(
        [f"{i * 10} tcp {A}:9000 > {S}:{i} flags=S" for i in range(1, 31)]
        + [f"220.1 tcp {S}:22 > {A}:9000 flags=SA ack=1", *crowd(24, f"1 tcp {B}:9000 > 10.1.0.{{}}:445 flags=S")],
        "src kind host probed duration found",
        [f'{A} vertical {S} 30 290 ["22"]'],
    ),
    "zero-windows": Planted(
        talk(1, f"{A}:4000", f"{S}:80", ">S", ">A win=0", "<A", ">A win=9", step=0.25)
        + talk(1, f"{B}:4000", f"{S}:80", ">S", "<RA win=0"),
        "client by_client by_server stalled",
        [f"{A} 1 0 0.5"],
    ),
    "dns-top": Planted(
        dns(1, A, 1, "a.example.com") + dns(2, B, 2, "B.Example.COM") + dns(3, A, 3, "example.org"),
        "domain type queries clients",
        ["example.com A 2 2", "example.org A 1 1"],
    ),
    "dns-latency": Planted(
        dns(1, A, 1, "a.example", None) + dns(1.1, A, 2, "b.example", 0.03) + dns(2, A, 3, "c.example", 6),
        "server queries unanswered slowest",
        [f"{S} 3 2 0.03"],
    ),
    "dns-failures": Planted(
        dns(1, A, 1, "xq.example", rcode=3) + dns(2, A, 2, "a.example", rcode=2) + dns(3, B, 3, "a.example"),
        "client nxdomain servfail examples",
        [f'{A} 1 1 ["xq.example","a.example"]'],
    ),
    "tls-servers": Planted(
        talk(1, f"{A}:4000", f"{S}:443", f">A len=200 hex={tls_record(client_hello('a.example')).hex()}", "<A len=1500")
        + talk(1, f"{A}:4001", f"{S}:443", ">A len=200", "<A len=1500"),
        "name connections bytes_down",
        ["a.example 1 1500"],
    ),
    "http-requests": Planted(
        talk(
            1,
            f"{A}:4000",
            f"{S}:80",
            r'>A text="GET /a HTTP/1.1\nHost: a.example\n\n"',
            r'<A text="HTTP/1.1 100 Go\n\n"',
        )
        + talk(1.25, f"{A}:4000", f"{S}:80", r'<A seq=17 text="HTTP/1.1 404 No\n\n"')
        + talk(1.1, f"{B}:4000", f"{S}:80", r'>A text="PUT /b HTTP/1.0\n\n"'),
        "host method uri status delay",
        ["a.example GET /a 404 0.25", f"{S} PUT /b - -"],
    ),
    "rtp-quality": Planted(
        [rtp(1 + i / 50 + (0.016 if i == 49 else 0), 5004, 65520 + i, i * 160) for i in range(50) if i not in (7, 20)]
        + [rtp(1 + i / 50, 5006, i * 977, i) for i in range(50)],
        "sport packets lost loss_percent max_jitter",
        ["5004 48 2 4 0.001"],
    ),
    "new-connections": Planted(
        crowd(100, f"1 tcp 10.1.0.{{}}:1 > {S}:80 flags=S") + crowd(99, f"1 tcp {A}:{{}} > {T}:80 flags=S"),
        "host syns sources",
        [f"{S} 100 100"],
    ),
    "syn-flood": Planted(
        [line for i in range(100) for line in talk(1, f"10.1.0.{i}:1", f"{S}:80", ">S", SYN_ACK)]
        + [line for i in range(150) for line in talk(1, f"10.1.0.{i}:1", f"{T}:80", ">S", SYN_ACK, ">A")],
        "host syns syn_acks acks",
        [f"{S} 100 100 0"],
    ),
    "incomplete-connections": Planted(
        crowd(100, f"1 tcp {A}:{{}} > {S}:80 flags=S")
        + crowd(100, f"1 tcp {A}:{{}} > {T}:80 flags=S")
        + [f"2 tcp {A}:1 > {T}:80 flags=FA"],
        "host excess",
        [f"{S} 100"],
    ),
    "port-scan": Planted(
        crowd(100, f"1 tcp {V6}:9 > {W6}:{{}} flags=S")
        + crowd(200, f"1 udp {S}:53 > {A}:{{}}")
        + crowd(99, f"1 tcp {B}:9 > {S}:{{}} flags=S"),
        "src ports hosts",
        ["2001:db8::1 100 1"],
    ),
    "superspreaders": Planted(
        crowd(100, f"1 tcp {A}:9 > 10.1.0.{{}}:445 flags=S") + crowd(200, f"1 tcp {S}:80 > 10.1.0.{{}}:9 flags=SA"),
        "src hosts ports",
        [f"{A} 100 [445]"],
    ),
    "ddos-victims": Planted(
        crowd(100, f"1 udp 10.1.0.{{}}:9 > {S}:80") + crowd(99, f"1 udp 10.1.0.{{}}:9 > {T}:80 repeat=3"),
        "host sources",
        [f"{S} 100"],
    ),
    "ssh-brute-force": Planted(
        crowd(20, f"1 tcp 10.1.0.{{}}:9 > {S}:22 pay=84") + crowd(40, f"1 tcp 10.1.0.{{}}:9 > {T}:22 pay={{}}"),
        "server senders size",
        [f"{S} 20 84"],
    ),
    "slowloris": Planted(
        crowd(100, f"1 tcp {A}:4{{}} > {S}:80 pay=8 repeat=3 step=10")
        + crowd(100, f"1 tcp {B}:4{{}} > {T}:8 pay=8 repeat=3 step=10")
        + [f"2 tcp {T}:8 > {B}:41 pay=8"],
        "server connections clients",
        [f"{S} 100 1"],
    ),
    "beacons": Planted(
        starts([1, 61, 121, 181, 241, 301], A, f"{S}:443") + starts([1, 50, 130, 181, 260, 301], B, f"{S}:443"),
        "client connections period variation",
        [f"{A} 6 60 0"],
    ),
    "dns-unused-answers": Planted(
        dns(1, A, 1, "used.example", 0.01, "198.51.100.1", "2001:db8:1::2")
        + dns(2, A, 2, "idle.example", 0.01, "198.51.100.2", "198.51.100.3")
        + starts([1.5], V6, f"{W6}:443")
        + starts([40], A, "198.51.100.2:443"),
        "client name answers",
        [f"{A} idle.example 1"],
    ),
    "dns-reflection": Planted(
        [dns(1, A, i, "big.example")[1] for i in range(10)]
        + [line for i in range(20) for line in dns(1, B, i, "big.example")],
        "victim answers",
        [f"{A} 10"],
    ),
    "feed-gaps": Planted(
        [mold(1, 1, 2), mold(2, 3, 1), mold(3, 1, 2), mold(4, 4, 0), mold(5, 9, 1), mold(6, 10, 1)],
        "ts session first_missing missing",
        ["5 SESSION1 4 5"],
    ),
    "two-taps": Planted(
        [f"{i} udp id={i}" for i in range(1, 5)],
        "packets only_here max_delay",
        ["4 1 0.004", "3 0 -0.002"],
        second_tap=["1.002 udp id=1 ttl=63", "2.004 udp id=2 ttl=63", "4.002 udp id=4 ttl=63"],
    ),
    "calls": Planted(
        [
            sip(1, "one", "INVITE sip:bob@b SIP/2.0", "INVITE", port=5001),
            sip(2, "one", "SIP/2.0 180 Ringing", "INVITE", back=True),
            sip(3, "one", "SIP/2.0 200 OK", "INVITE", back=True, port=6001),
            *(rtp(4 + seq * 0.02, 5001, seq, seq * 160) for seq in range(10) if seq != 4),
            sip(9, "one", "BYE sip:bob@b SIP/2.0", "BYE"),
            sip(10, "two", "INVITE sip:bob@b SIP/2.0", "INVITE"),
            sip(11, "two", "SIP/2.0 486 Busy Here", "INVITE", back=True),
            sip(12, "three", "OPTIONS sip:bob@b SIP/2.0", "OPTIONS"),
        ],
        "call_id caller outcome setup duration ended_by media_packets lost max_jitter",
        ["one sip:ann@a answered 2 6 caller 9 1 0", "two sip:ann@a busy - - - 0 - -"],
    ),
    "dhcp-leases": Planted(
        [*LEASE, dhcp(2, 8, 3), dhcp(2.25, 8, 6, 0, b"\x38\x02no"), dhcp(3, 9, 1), dhcp(4, 9, 1)],
        "mac hostname outcome address lease requests took message",
        [
            f"02:00:00:00:00:07 laptop leased {A} 3600 2 0.5 -",
            "02:00:00:00:00:08 - refused - - 1 0.25 no",
            "02:00:00:00:00:09 - unanswered - - 2 - -",
        ],
    ),
    "routing-events": Planted(
        [bfd(1, 3), bfd(2, 3), bfd(3, 1), vrrp(1, A), vrrp(2, A), vrrp(5, B), vrrp(6, B)]
        + talk(4, f"{A}:4000", f"{B}:179", f">PA hex={'ff' * 16}0015030400"),
        "ts protocol router event detail",
        [
            f"3 BFD {A} session DOWN with {B}, was UP",
            f"4 BGP {A} session closed with {B}: HOLD_TIMER_EXPIRED",
            f"5 VRRP {B} new master of router 7, was {A}",
        ],
    ),
    "hosts": Planted(
        LEASE
        + talk(3, f"{A}:4000", f"{B}:21", ">S", "<SA ack=1", r'<PA seq=1 ack=1 text="220 ftp ready\r\n"')
        + talk(4, f"{A}:4000", f"{B}:21", r'>PA seq=1 ack=16 text="USER ann\r\nPASS secret\r\n"'),
        "address mac names users services packets",
        [f'{A} 02:00:00:00:00:07 ["laptop"] ["ann"] - 2', f'{B} - - - ["ftp/21"] 2', f"{S} - - - - 2"],
    ),
    "tcp-plot": Planted(
        talk(
            1,
            f"{A}:4000",
            f"{S}:80",
            ">S seq=4294967000",
            "<SA ack=4294967001 win=5000",
            ">A seq=4294967001 ack=1 pay=1000",
            step=1,
        )
        + talk(
            4,
            f"{A}:4000",
            f"{S}:80",
            ">A seq=705 ack=1 pay=1000",
            "<A seq=1 ack=705 win=4500",
            ">A seq=705 ack=1 pay=1000",
            step=1,
        )
        + talk(7, f"{B}:4000", f"{S}:80", ">A pay=9000"),
        "ts sent resent acknowledged window",
        ["2 - - 0 5000", "3 1000 - 0 5000", "4 2000 - 0 5000", "5 - - 1000 5500", "6 - 2000 1000 5500"],
    ),
    "split-connections": Planted(MIX, "client packets", [f"{A} 4", f"{B} 4", "2001:db8::1 1"]),
    "around": Planted(
        [
            f"{time} tcp len=60 flags={'R' if time in (10, 14, 40) else 'A'}"
            for time in (4, 8, 10, 12, 14, 17, 20, 34, 40, 46)
        ],
        "ts triggers packets bytes duration",
        ["8 2 5 300 9", "40 1 1 60 0"],
    ),
    "repeated-payloads": Planted(
        [
            f"{time} udp {A}:4000 > {S}:80 hex={start} pay=999"
            for time, start in [(1, "01"), (2, "01"), (3, "02"), (20, "01")]
        ],
        "port bytes repeated_bytes",
        ["80 4000 1000"],
    ),
    "files": Planted(
        DOWNLOADS,
        "name type size complete missing sha256 url",
        [
            f"0.pdf application/pdf 16 true 0 {PDF_SHA256} http://a.example/0.pdf",
            "1.pdf application/pdf 10 false 6 - http://a.example/1.pdf",
        ],
    ),
    "extract-files": Planted(
        DOWNLOADS, "name saved_as", [f"0.pdf {PDF_SHA256}"], flags="--only extracted -P partial=false"
    ),
    "zeek": Planted(
        DOWNLOADS[:6] + talk(2, f"{B}:5000", f"{S}:22", ">S", "<RA ack=1"),
        "id.orig_h id.resp_p service orig_bytes resp_bytes conn_state history",
        [f"{A} 80 http 40 55 SF ShDdFf", f"{B} 22 - 0 0 REJ Sr"],
        flags="--only conn --format csv",
    ),
    "indicators": Planted(
        DOWNLOADS + dns(3, B, 1, "WWW.Evil.example") + dns(4, B, 2, "notevil.example"),
        "client place seen entry",
        [f"{A} file {PDF_SHA256} {PDF_SHA256.upper()}", f"{B} dns query WWW.Evil.example evil[.]example"],
        flags="-P list=list.txt",
        files={"list.txt": f"evil[.]example\n{PDF_SHA256.upper()}\n192.0.2.128/25\n"},
    ),
    "cleartext-logins": Planted(
        whole_connection(1, f"{A}:4000", f"{S}:21", b"USER alice\r\nPASS secret\r\n", b"331 More\r\n230 In\r\n")
        + whole_connection(2, f"{B}:4000", f"{S}:21", b"USER bob\r\nQUIT\r\n", b"530 Use TLS\r\n221 Bye\r\n"),
        "client server protocol user exposed times",
        [f"{A} {S} ftp alice password 1"],
    ),
    "flow-summary": Planted(
        EXPORTS, "exporter flows packets bytes sampling_rate", [f"{S} 2 1200 350000 100", f"{T} 1 30 40000 1"]
    ),
    "flow-talkers": Planted(EXPORTS, "src packets bytes", [f"{A} 1000 300000", f"{B} 200 50000", f"{C} 30 40000"]),
    "dependencies": Planted(services(), "service depends_on delay", [f"tcp/{T}/443 tcp/{S}/88 0.12"]),
}
