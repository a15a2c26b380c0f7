"""Messages of application and routing protocols, built from their standards, in forms that are easy to misread."""

import json
import struct
import subprocess
import zlib

import pytest

from harness import Packet, ethernet, ip, pcap, run, tcp, udp

H = bytes.fromhex
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"


def datagram(port, payload):
    return [ip(CLIENT, SERVER, 17, udp(40000, port, payload))]


def dialogue(port, *turns):
    """The client and the server send a segment each in turn. The capture starts amid their connection."""
    ends, sent, packets = [(CLIENT, 40000), (SERVER, port)], [1, 1], []
    for turn, payload in enumerate(turns):
        own, other = turn % 2, 1 - turn % 2
        segment = tcp(ends[own][1], ends[other][1], payload, flags="A", seq=sent[own], ack=sent[other])
        packets.append(ip(ends[own][0], ends[other][0], 6, segment))
        sent[own] += len(payload)
    return packets


def values(query, packets):
    trace = pcap([Packet(i, ethernet(packet)) for i, packet in enumerate(packets)])
    outcome = run("-e", query, "-r", "-", "--format", "json", stdin=trace)
    assert outcome.status == 0, outcome.stderr
    return [list(json.loads(line).values()) for line in outcome.stdout.splitlines()]


def ber(tag, *parts):
    return bytes([tag, len(b"".join(parts))]) + b"".join(parts)


def bgp(body):
    return b"\xff" * 16 + struct.pack(">H", 18 + len(body)) + body


def bgp_open(*capabilities, is_extended=False):
    """RFC 4271, 4.2, with a parameter for each capability. The extended form is that of RFC 9072."""
    size = ">H" if is_extended else "B"
    parameters = b"".join(b"\x02" + struct.pack(size, len(H(each))) + H(each) for each in capabilities)
    start = H("01 04 fde8 00b4 0a000001") + b"\xff\xff" * is_extended
    return bgp(start + struct.pack(size, len(parameters)) + parameters)


def bgp_update(attributes, announced=b"", opens=()):
    return dialogue(179, *opens, bgp(struct.pack(">BHH", 2, 0, len(attributes)) + attributes + announced))


@pytest.mark.parametrize(
    ("announced", "expected"),
    [
        ("00001240 18c00002", ["192.0.2.0"]),
        ("000a1241 18c00002", ["192.0.2.0"]),
        ("000a1240 18c00002", None),  # also 0.0.0.0/0, 18.64.0.0/10 and 192.0.2.0/24
        ("00101234 18c00002", None),
        ("00 18c00002 18c63364", ["0.0.0.0", "192.0.2.0", "198.51.100.0"]),
        ("00000001 20c000", None),
        ("000000", None),
    ],
)
def test_bgp_prefixes_that_may_have_path_identifiers(announced, expected):
    assert values("select bgp.nlri_prefix", bgp_update(b"", H(announced))) == [[expected]]


@pytest.mark.parametrize(
    ("path", "as2", "as4"),
    [
        ("0202 0064 00c8 0101 012c", [100, 200, 300], None),
        ("0203 00000064 00000202 0000012c", None, [100, 514, 300]),
        ("0203 00020064 00020202 0002012c", None, [131172, 131586, 131372]),
    ],
)
def test_an_as_path_that_both_lengths_of_number_fill(path, as2, as4):
    query = "select bgp.update.path_attribute.as_path_segment.as2, bgp.update.path_attribute.as_path_segment.as4"
    assert values(query, bgp_update(b"\x40" + ber(2, H(path)))) == [[as2, as4]]


BGP_KEEPALIVE = bgp(b"\x04")
SENDS_IDS, TAKES_IDS, WIDE_AS = "4504 00010102", "4504 00010101", "4104 0000fde8"


@pytest.mark.parametrize(
    ("opens", "has_ids"),
    [
        ((bgp_open(WIDE_AS, SENDS_IDS), bgp_open(TAKES_IDS)), True),
        ((bgp_open(WIDE_AS + "4508 00020101 00010103"), bgp_open("4504 00010103", is_extended=True)), True),
        ((bgp_open(TAKES_IDS), bgp_open(SENDS_IDS)), False),
        ((bgp_open(SENDS_IDS), bgp_open("4504 00020103")), False),
        ((bgp_open(), BGP_KEEPALIVE), False),
        ((BGP_KEEPALIVE, bgp_open(SENDS_IDS)), False),
    ],
)
@pytest.mark.parametrize(("first", "plain"), [("18c63364", ["198.51.100.0"]), ("000a1240", ["0.0.0.0", "18.64.0.0"])])
def test_the_opens_decide_whether_prefixes_have_path_identifiers(opens, has_ids, first, plain):
    """RFC 7911, 5. The first four bytes are an identifier, or prefixes."""
    update = bgp_update(b"", H(first + "18c00002"), opens)
    rows = values("messages(bgp) | where bgp.type == UPDATE | select bgp.nlri_prefix", update)
    assert rows == [[([] if has_ids else plain) + ["192.0.2.0"]]]


def test_path_identifiers_are_agreed_for_each_family():
    opens = bgp_open("4504 00020102"), bgp_open("4508 00010103 00020101")
    update = bgp_update(b"\x80" + ber(15, H("0002 01 18200100 2020010db8")), H("18c63364 18c00002"), opens)
    query = "messages(bgp) | where bgp.type == UPDATE | select bgp.mp_unreach_nlri_ipv6_prefix, bgp.nlri_prefix"
    assert values(query, update) == [[["2001:db8::"], ["198.51.100.0", "192.0.2.0"]]]


@pytest.mark.parametrize(
    ("opens", "aggregator", "is_wide"),
    [
        ((bgp_open(WIDE_AS), bgp_open(WIDE_AS)), "", True),
        ((bgp_open(WIDE_AS), bgp_open()), "", False),
        ((), "c00706 fde9 0a000001", False),
        ((), "c00708 0000fde9 0a000001", True),
    ],
)
def test_a_private_as_path_that_ends_in_a_set(opens, aggregator, is_wide):
    """RFC 6793, 4.1: the OPENs agree on the size of a number, and AGGREGATOR has one of that size."""
    update = bgp_update(H("40020e 0203 fde9 fdea fdeb 0102 fdec fded" + aggregator), opens=opens)
    query = """messages(bgp) | where bgp.type == UPDATE
               | select bgp.update.path_attribute.as_path_segment.as2, bgp.update.path_attribute.as_path_segment.as4"""
    wide, narrow = [None, [0xFDE9FDEA, 0xFDEB0102, 0xFDECFDED]], [[65001, 65002, 65003, 65004, 65005], None]
    assert values(query, update) == [wide if is_wide else narrow]


def test_ipv4_prefixes_with_a_next_hop_of_ipv6():
    reached = ber(14, H("0001 01 10 20010db8000000000000000000000001 00 18c00002"))
    update = bgp_update(b"\x80" + reached + b"\x80" + ber(15, H("0001 01 080a")))
    query = "select bgp.nlri_prefix, bgp.prefix_length, bgp.withdrawn_prefix, bgp.withdrawn_prefix_length"
    assert values(query, update) == [[["192.0.2.0"], [24], ["10.0.0.0"], [8]]]


def test_do_not_age_is_no_part_of_an_ospf_age():
    packet = H("0205 002c 01010101 00000000 0000 0000") + bytes(8) + H("8005 2201 01010101 01010101 80000001 0000 0024")
    assert values("select ospf.lsa.age", [ip(CLIENT, SERVER, 89, packet)]) == [[[5]]]


def test_dvmrp_is_no_version_of_igmp():
    packets = [ip(CLIENT, SERVER, 2, H(each)) for each in ("1301 0000 000e ff03", "1700 0000 e0000109")]
    assert values("select igmp.version", packets) == [[None], [2]]


REPORT = H("81c8000c 00000007") + struct.pack(">QIII", 1, 2, 30, 4000) + struct.pack(">6I", 9, 5, 0, 6, 0, 0)
CLEAR = [30, [5]]


@pytest.mark.parametrize(
    ("payload", "types", "counts"),
    [
        (REPORT, [200], CLEAR),
        (REPORT + H("81cb0001 00000007"), [200, 203], CLEAR),
        (REPORT + H("81cb0001 00000007 00000001") + b"t" * 10, [200, 203], CLEAR),
        (REPORT + H("80000001") + b"t" * 10, [200], [None, None]),
        (REPORT + b"t" * 16 + H("80000001"), [200], [None, None]),
        (REPORT + H("9ac9e1f2 5d0c33a1 80000001") + b"t" * 10, [200], [None, None]),
    ],
    ids=["alone", "compound", "only signed", "encrypted", "with gcm", "cipher text like a header"],
)
def test_rtcp_reports_are_not_read_from_cipher_text(payload, types, counts):
    query = "select int(rtcp.pt), rtcp.senderssrc, rtcp.sender.packetcount, rtcp.ssrc.cum_nr"
    assert values(query, datagram(5005, payload)) == [[types, [7], *counts]]


@pytest.mark.parametrize(
    ("trailer", "sender"),
    [(H("80000001") + b"t" * 10, [7]), (b"t" * 16 + H("80000001"), [7]), (b"t" * 14, None)],
    ids=["with a tag", "with gcm", "no trailer"],
)
def test_encrypted_rtcp_feedback_without_a_report(trailer, sender):
    assert values("select rtcp.senderssrc", datagram(5005, H("81ce0002 00000007 5d0c33a1") + trailer)) == [[sender]]


@pytest.mark.parametrize(("size", "counter", "found"), [(1420, 5, True), (96, 3_000_000, True), (99, 5, False)])
def test_wireguard_data_away_from_its_port(size, counter, found):
    packet = struct.pack("<IIQ", 4, 0x12345678, counter) + b"c" * (size + 16)
    assert values("select wg", datagram(41641, packet)) == [[found]]


def test_only_a_hardware_address_of_6_bytes_is_a_mac_address():
    over_infiniband = H("01200000") + bytes(232) + H("63825363 350101 ff")
    assert values("select dhcp.option.dhcp, dhcp.hw.mac_addr", datagram(67, over_infiniband)) == [[1, None]]


@pytest.mark.parametrize(
    ("line", "uri", "full_uri"),
    [
        ("GET /a?b c HTTP/1.1", "/a?b c", "http://h/a?b c"),
        ("GET  /a  HTTP/1.1", "/a", "http://h/a"),
        ("GET ftp://f/a HTTP/1.1", "ftp://f/a", "ftp://f/a"),
        ("CONNECT h:443 HTTP/1.1", "h:443", "h:443"),
        ("OPTIONS * HTTP/1.1", "*", "http://h"),
    ],
)
def test_http_targets(line, uri, full_uri):
    request = dialogue(80, f"{line}\r\nHost: h\r\n\r\n".encode())
    query = "select http.request.uri, http.request.full_uri, http.request.version"
    assert values(query, request) == [[uri, full_uri, "HTTP/1.1"]]


def test_a_reply_of_socks_is_no_remote_call():
    greeting, connect = [H("050100"), H("0500")], [H("05010001 c0000201 0050"), H("05000001 00000000 0438")]
    packets = dialogue(1080, *greeting, *connect, b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 204 No\r\n\r\n")
    assert values("messages | select dcerpc, http.response.code", packets) == [[False, None], [False, 204]]


def test_ftp_data_ports():
    lines = [b"EPRT |2|2001:db8::1|5282|\r\n", b"229 Entering (|||6446|)\r\n", b"PORT 10,0,0,1,4,1\r\n"]
    found = values("select ftp.active.port, ftp.passive.port", dialogue(21, *lines))
    assert found == [[5282, None], [None, 6446], [1025, None]]


def test_rdp_after_a_routing_token():
    token = "tsv://MS Terminal Services Plugin.1.Pool"
    body = H("e0 0000 0000 00") + token.encode() + H("0d0a 01000800 03000000")
    request = dialogue(3389, struct.pack(">HHB", 0x300, 5 + len(body), len(body)) + body)
    assert values("select rdp.rt_cookie, rdp.neg_type, rdp.negReq.requestedProtocols", request) == [[token, 1, 3]]


def test_sip_names_and_hops():
    head = [
        "BYE sip:b@x SIP/2.0",
        "Via: SIP/2.0/UDP proxy",
        "v: SIP/2.0/UDP phone",
        'From: "<unknown>" <sip:a@x;tag=no>;tag=1',
        "To: sip:b@x ; tag = 2",
        "\r\nVia: in the body",
    ]
    query = "select sip.from.addr, sip.from.user, sip.from.tag, sip.to.addr, sip.to.tag, sip.Via"
    assert values(query, datagram(5060, "\r\n".join(head).encode())) == [
        ["sip:a@x;tag=no", "a", "1", "sip:b@x", "2", ["SIP/2.0/UDP proxy", "SIP/2.0/UDP phone"]]
    ]


def test_sdp_on_the_second_port_of_rtsp():
    assert values("select sdp.media.media", dialogue(8554, b"v=0\r\nm=video 0 RTP/AVP 96\r\n")) == [[["video"]]]


def ldap(operation):
    return ber(0x30, H("020107"), operation)


SEARCH = ldap(ber(0x63, ber(4), H("0a0100 0a0100 020100 020100 010100"), ber(0x87, b"cn"), ber(0x30)))
ENTRY, DONE = ldap(ber(0x64, ber(4, b"cn=a"), ber(0x30))), ldap(ber(0x65, H("0a0104"), ber(4), ber(4, b"limit")))


def signed(messages):
    """As RFC 4121 wraps them, with no rotation."""
    token = H("0504 00 ff 000c 0000") + bytes(8) + messages + b"s" * 12
    return struct.pack(">I", len(token)) + token


@pytest.mark.parametrize(
    ("packets", "operations"),
    [
        ([*datagram(389, SEARCH), ip(SERVER, CLIENT, 17, udp(389, 40000, ENTRY + DONE))], [4, 5]),
        (dialogue(389, signed(SEARCH), signed(ENTRY + DONE)), [4, 5]),
        (dialogue(389, SEARCH, ENTRY + DONE), [5]),
    ],
    ids=["datagram", "signed", "stream"],
)
def test_an_ldap_result_that_follows_an_entry(packets, operations):
    query = """messages(ldap) | where ldap.resultCode is not null
               | select int(ldap.protocolOp), ldap.resultCode, ldap.errorMessage, request.ldap.scope"""
    assert values(query, packets) == [[operations, 4, "limit", 0]]


def test_a_kerberos_error_in_a_token():
    name = ber(6, H("2a864886f712010202"))
    error = ber(0x7E, ber(0x30, H("a003020105 a10302011e a603020125")))
    answer = ber(0xA1, ber(0x30, ber(0xA1, name), ber(0xA2, ber(4, ber(0x60, name, H("0300"), error)))))
    assert values("select int(kerberos.error_code)", dialogue(445, answer)) == [[37]]


def test_mqtt_amid_a_connection_on_another_port():
    packets = dialogue(17501, ber(0x32, b"\0\x05a/b/c\0\x01on"), ber(0x32, b"\0\x05a/\x01/c\0\x01on"))
    assert values("select service, mqtt.topic", packets) == [["mqtt", ["a/b/c"]], ["mqtt", None]]


def mysql(body, number=0):
    return struct.pack("<I", len(body) | number << 24) + body


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (b"", "select 1"),
        (H("0001"), "select 1"),
        (H("0101 00 01 fe000161 0131"), "select 1"),
        (
            H("0401 02 01 08800161 03000162 0a000163 fe000164 0100000000000000 04c3070a12 fc0001") + bytes(256),
            "select 1",
        ),
        (H("0101 00 01 fe000161 fa"), None),
        (H("fa01"), None),
    ],
    ids=["old client", "none", "text", "number, null, date and long text", "cut value", "cut bits"],
)
def test_a_mysql_statement_follows_its_attributes(attributes, expected):
    assert values("select mysql.query", dialogue(3306, mysql(b"\x03" + attributes + b"select 1"))) == [[expected]]


def test_mysql_errors_and_a_change_of_user():
    errors = [mysql(b"\xff\x10\x04Too many connections"), mysql(b"\xff\x15\x04#28000Access denied", 1)]
    packets = dialogue(3306, b"", errors[0], mysql(b"\x11root\0\0"), errors[1])
    assert values(
        "where mysql | select mysql.user, mysql.error_code, mysql.sqlstate, mysql.error.message", packets
    ) == [
        [None, 1040, None, "Too many connections"],
        ["root", None, None, None],
        [None, 1045, "28000", "Access denied"],
    ]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def compressed(contents, number=0, compress=None):
    body = compress(contents) if compress else contents
    return mysql(body, number)[:4] + (len(contents) * bool(compress)).to_bytes(3, "little") + body


MYSQL_ERROR = b"\xff\x1e\x04#42S22Unknown column"
MYSQL_ROWS = b"".join(mysql(b"\x03abc", number) for number in range(1, 40))
MYSQL_FIELDS = "mysql.query, mysql.error_code, mysql.error.message, request.mysql.query"
MYSQL_EVENTS = (
    f"messages(mysql) | where mysql.command is not null or mysql.error_code is not null | select {MYSQL_FIELDS}"
)


@pytest.mark.parametrize("compress", [None, zlib.compress, zstd], ids=["stored", "zlib", "zstd"])
@pytest.mark.parametrize("is_bytewise", [False, True])
def test_compressed_mysql(compress, is_bytewise):
    """The capture starts with an answer. The last answer is cut amid a row, and ends in an error."""
    turns = [
        b"",
        compressed(mysql(H("00000003000000"), 1), 1, compress),
        compressed(mysql(b"\x03select a"), 0, compress),
        compressed(mysql(MYSQL_ERROR, 1), 1, compress),
        compressed(mysql(b"\x03select b"), 0, compress),
        compressed(MYSQL_ROWS[:-2], 1, compress) + compressed(MYSQL_ROWS[-2:] + mysql(MYSQL_ERROR, 40), 2, compress),
    ]
    if is_bytewise:
        pieces = [(side % 2, bytes([byte])) for side, turn in enumerate(turns) for byte in turn]
        turns = [turn for side, piece in pieces for turn in ((b"", piece) if side else (piece, b""))]
    assert values(MYSQL_EVENTS, dialogue(3306, *turns)) == [
        ["select a", None, None, None],
        [None, 1054, "Unknown column", "select a"],
        ["select b", None, None, None],
        [None, 1054, "Unknown column", None],
    ]


@pytest.mark.parametrize(
    "answer",
    [H("00000003000000"), H("fc0001 789c") + bytes(254)],
    ids=["OK in a transaction", "row with a blob of zlib"],
)
def test_a_plain_mysql_answer_is_not_taken_for_a_compressed_one(answer):
    packets = dialogue(3306, mysql(b"\x03begin"), mysql(answer, 1), mysql(b"\x03commit"))
    assert values("messages(mysql) | select mysql.compressed, mysql.query", packets) == [
        [False, "begin"],
        [False, None],
        [False, "commit"],
    ]


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        (compressed(mysql(b"\x03select 12")[:-1], 0, zlib.compress) + compressed(b"2", 1), "select 1"),
        (compressed(mysql(b"\x03select 1") * 2, 0, zlib.compress), "select 1"),
        (compressed(mysql(b"\x03select 1"), 0, lambda data: zlib.compress(data)[:-4] + bytes(4)), None),
        (compressed(mysql(b"\x03" + b" " * 200_000), 0, zlib.compress), None),
    ],
    ids=["goes on", "two", "damaged", "too large"],
)
def test_a_compressed_mysql_command_that_is_not_read_whole_is_counted(turn, expected):
    trace = pcap([Packet(0, ethernet(dialogue(3306, turn)[0]))])
    query = "messages(mysql) | where mysql.packet_number == 0 | select mysql.command, mysql.query"
    outcome = run("-e", query, "-r", "-", "--format", "json", stdin=trace)
    assert json.loads(outcome.stdout)["mysql.query"] == expected
    assert " 1 incomplete message " in outcome.stderr


def pgsql(letter, body=b""):
    return letter.encode() + struct.pack(">I", 4 + len(body)) + body


COLUMNS, ROW = pgsql("T", b"\0\1a\0" + bytes(18)), pgsql("D", H("0001 00000001 31"))
READY = pgsql("C", b"SELECT 1\0") + pgsql("Z", b"I")


@pytest.mark.parametrize(
    "turns",
    [
        [pgsql("Q", b"select 1\0"), COLUMNS + ROW + READY],
        [pgsql("Q", b"select 1\0"), COLUMNS + ROW, b"", READY],
        [pgsql("P", b"\0select 1\0\0\0") + pgsql("S"), pgsql("1") + pgsql("Z", b"I")],
    ],
    ids=["simple", "long result", "extended"],
)
def test_postgresql_amid_a_connection_on_another_port(turns):
    packets = dialogue(6432, *turns)
    assert values("head 1 | select service, pgsql.query", packets) == [["pgsql", "select 1"]]
    asked = values("messages(pgsql) | where pgsql.status | select request.pgsql.type", packets)
    assert asked == [["Q" if turns[0].startswith(b"Q") else "S"]]


def test_a_letter_and_a_length_are_not_yet_postgresql():
    assert values("select pgsql", dialogue(6432, pgsql("Q", b"\1\0\2\0"), pgsql("D", bytes(9)))) == [[False], [False]]


def netbios(message):
    return struct.pack(">I", len(message)) + message


def smb2(command, body, flags=0, status=0):
    return netbios(b"\xfeSMB" + struct.pack("<HHIHHIIQ", 64, 0, status, command, 0, flags, 0, 7) + bytes(32) + body)


def listing(start, names, padding=0, short_name=b""):
    """`start` is where the form has the name."""
    entries = []
    for left, name in zip(range(len(names), 0, -1), names, strict=True):
        text = name.encode("utf-16-le")
        size = struct.pack("<I", len(text))
        fixed = size if start == 12 else b"t" * 52 + size + short_name.rjust(start - 64, b"\0")
        rest = bytes(4) + fixed + text + bytes([padding]) * (-(start + len(text)) % 8 if left > 1 else 0)
        entries.append(struct.pack("<I", 4 + len(rest) if left > 1 else 0) + rest)
    return smb2(14, struct.pack("<HHI", 9, 72, len(b"".join(entries))) + b"".join(entries), flags=1)


@pytest.mark.parametrize(
    ("start", "options"),
    [
        *((start, {}) for start in (12, 64, 68, 80, 88, 94, 96, 104, 106, 114, 122)),
        *((start, {"padding": 0x55}) for start in (12, 68, 80, 94, 104)),
        (106, {"short_name": b"\x18\0" + "LONGNA~1.TXT".encode("utf-16-le")}),
    ],
)
def test_each_form_of_an_smb2_listing(start, options):
    names = [".", "..", "abc", "abcd", "last.txt"]
    assert values("select smb2.filename", dialogue(445, b"", listing(start, names, **options)))[1] == [names]


@pytest.mark.parametrize(("command", "at"), [(6, 8), (7, 8), (10, 8), (14, 8), (15, 8), (16, 24)])
def test_the_file_of_an_smb2_request(command, at):
    request = smb2(command, bytes(at) + b"f" * 16 + bytes(24))
    assert values("select string(smb2.fid)", dialogue(445, request)) == [["f" * 16]]


def test_an_smb2_response_is_not_to_a_cancel():
    packets = dialogue(445, smb2(15, bytes(32)), b"", smb2(12, bytes(4)), smb2(15, bytes(9), 1, 0xC0000120))
    assert values("messages(smb2) | where smb2.flags.response | select int(request.smb2.cmd)", packets) == [[[15]]]


def smb(command, flags, words, data):
    """`words` are those before the offset of the data."""
    count = {(0x25, 0): 16, (0x25, 0x80): 10, (0x2E, 0x80): 12, (0x2F, 0): 14}[command, flags]
    fields = (words + struct.pack("<H", 35 + 2 * count)).ljust(2 * count, b"\0")
    header = b"\xffSMB" + struct.pack("<BIB", command, 0, flags) + bytes(22)
    return netbios(header + bytes([count]) + fields + struct.pack("<H", len(data)) + data)


CALL = H("05000001 10000000 1800 0000 09000000") + bytes(8)


@pytest.mark.parametrize(
    "message",
    [
        smb(0x25, 0, bytes(24), CALL),
        smb(0x25, 0x80, bytes(14), CALL),
        smb(0x2E, 0x80, bytes(12), CALL),
        smb(0x2F, 0, bytes(22), CALL),
        smb(0x2F, 0, bytes(14) + H("0c00") + bytes(6), H("1800") + CALL),
        smb2(8, H("1100 5000") + bytes(12) + CALL, 1, 0x80000005),
    ],
    ids=["transaction", "its response", "read", "write", "raw write", "read that overflows"],
)
def test_a_first_fragment_in_a_named_pipe(message):
    assert values("select dcerpc.cn_call_id", dialogue(445, message)) == [[9]]
