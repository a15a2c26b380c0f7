"""Zeek's logs and format. Expected values are from Zeek's manual and scripts."""

import base64
import json
import random
import struct

import pytest

from harness import packets, pcap, rows, tq
from harness.carried import HANDLE, examples, smb2, smb2_open
from harness.conversations import Conversation, timed
from harness.handshakes import certificate_message, quic_initial, server_hello, ssh_start
from harness.marks import needs_module
from harness.messages import client_hello, dns_query, dns_response, sized, tls_record
from harness.planted import A, S, talk
from test_cases import VARIANTS

LOGS = "conn dns http ssl x509 ssh quic dhcp files smb_files kerberos ntlm".split()
OPEN = [">S", "<SA ack=1", ">A seq=1 ack=1"]
# The segments, a tenth of a second apart, and each row's state, history, bytes of each side and missed bytes.
CONNECTIONS = [
    ([">S", ">S"], "S0 S 0 0 0"),
    ([">S", "<RA ack=1", ">S", "<RA ack=1"], "REJ Sr 0 0 0, REJ Sr 0 0 0"),
    ([">S", ">R seq=1"], "RSTOS0 SR 0 0 0"),
    ([">S", ">F seq=1"], "SH SF 0 0 0"),
    (["<SA ack=1", "<R seq=1"], "RSTRH ^hr 0 0 0"),
    (["<SA ack=1", "<FA seq=1 ack=1"], "SHR ^hf 0 0 0"),
    ([">A seq=5 ack=9 pay=7", "<A seq=9 ack=12"], "OTH Da 7 0 0"),
    (OPEN, "S1 ShA 0 0 0"),
    ([*OPEN, ">FA seq=1 ack=1"], "S2 ShAF 0 0 0"),
    ([*OPEN, "<FA seq=1 ack=1"], "S3 ShAf 0 0 0"),
    ([*OPEN, ">R seq=1"], "RSTO ShAR 0 0 0"),
    ([*OPEN, "<R seq=1"], "RSTR ShAr 0 0 0"),
    ([*OPEN, ">FA seq=1 ack=1 pay=4", "<FA seq=1 ack=6 pay=2", ">R seq=6"], "SF ShAFfR 4 2 0"),
    ([*OPEN, *[">A seq=1 ack=1 pay=4"] * 11], "S1 ShADTT 4 0 0"),
    ([*OPEN, ">A seq=11 ack=1 pay=4", "<A seq=1 ack=15"], "S1 ShADaG 14 0 10"),
    ([*OPEN, ">A seq=11 ack=1 pay=4", ">A seq=1 ack=1 pay=10", "<A seq=1 ack=15"], "S1 ShADTa 14 0 0"),
    ([*OPEN, "<A seq=1 ack=1 win=0"], "S1 ShAaw 0 0 0"),
    ([">S", *[">A seq=1 ack=1 pay=1"] * 52], "S0 SDTT 1 0 0, OTH DT 1 0 0"),
]


def test_states_and_histories():
    lines = [
        line
        for i, (each, _) in enumerate(CONNECTIONS)
        for line in talk(1, f"{A}:{5000 + i}", f"{S}:80", *each, step=0.1)
    ]
    capture = pcap(sorted(packets("\n".join(lines)), key=lambda packet: packet.ts))
    query = "zeek_conns | sort conn.orig_p, ts"
    query += " | select conn.orig_p, conn_state, history, orig_bytes, resp_bytes, missed_bytes"
    expected = [[str(5000 + i), *row.split()] for i, (_, each) in enumerate(CONNECTIONS) for row in each.split(", ")]
    assert rows("-e", query, "-r", "-", stdin=capture) == expected


def test_each_packet_of_random_traffic_is_in_one_connection():
    chance, time, lines = random.Random(1), 0.0, []
    for _ in range(1000):
        time += chance.choice([0.001] * 20 + [0.5, 4, 70])
        ends = chance.sample([f"{A}:{chance.randrange(5000, 5004)}", f"{S}:{chance.choice([53, 80])}"], 2)
        numbers = f"seq={chance.randrange(3)} ack={chance.randrange(3)} pay={chance.randrange(3)}"
        rest = chance.choice(["", *(f"flags={each} {numbers}" for each in ["S", "SA", "A", "A", "A", "FA", "R", "SF"])])
        lines.append(f"{time:.3f} {'tcp' if rest else 'udp'} {ends[0]} > {ends[1]} {rest}")
    capture = pcap(packets("\n".join(lines)))
    query = "out a = where conn | agg count() by conn.uid | sort conn.uid\n"
    query += "out b = zeek_conns | select conn.uid, count = orig_pkts + resp_pkts"
    by_packets = rows("-e", query, "--only", "a", "-r", "-", stdin=capture)
    records, *others = (rows("-e", query, "--only", "b", "-r", "-", *each, stdin=capture) for each in VARIANTS)
    assert len(records) > 20 and sorted(records) == by_packets and others == [records] * len(others)


def ber(tag, *parts):
    body = b"".join(parts)
    return bytes([tag, 0x82]) + sized(2, body)


def kerberos():
    def number(tag, value):
        return ber(tag, ber(2, bytes([value])))

    def name(tag, *parts):
        return ber(tag, ber(0x30, number(0xA0, 1), ber(0xA1, ber(0x30, *(ber(0x1B, part) for part in parts)))))

    body = [ber(0xA0, ber(3, b"\0\x40\0\0\0")), name(0xA1, b"alice"), ber(0xA2, ber(0x1B, b"CORP"))]
    body += [name(0xA3, b"krbtgt", b"CORP"), ber(0xA5, ber(0x18, b"20200101000000Z"))]
    request = ber(0x6A, ber(0x30, number(0xA1, 5), number(0xA2, 10), ber(0xA4, ber(0x30, *body))))
    return request, ber(0x7E, ber(0x30, number(0xA0, 5), number(0xA1, 30), number(0xA6, 24)))


def ntlm_login():
    def place(data, offset):
        return struct.pack("<HHI", len(data), len(data), offset)

    domain, user, host, server = (each.encode("utf-16-le") for each in ("CORP", "bob", "PC1", "FS1"))
    info = struct.pack("<HH", 1, len(server)) + server + bytes(4)
    challenge = b"NTLMSSP\0\2\0\0\0" + bytes(8) + struct.pack("<I16x", 0x800001) + place(info, 48) + info
    answer = b"NTLMSSP\0\3\0\0\0" + bytes(16) + place(domain, 64) + place(user, 72) + place(host, 78) + bytes(8)
    answer += b"\1\0\0\0" + domain + user + host
    login = Conversation(445, client_port=5).say(1, smb2(1, 1, bytes(8) + challenge, True, 0xC0000016))
    return login.say(0, smb2(1, 2, bytes(24) + answer)).say(1, smb2(1, 2, bytes(8), True, 0xC000006D))


def everything():
    """Something for each log."""
    secure = Conversation(443, client_port=1).say(0, tls_record(client_hello("a.example")))
    secure.say(1, tls_record(server_hello(0xC02F, is_13=False) + certificate_message()))
    shell = Conversation(22, client_port=2).say(0, ssh_start("a", "aes128-ctr")).say(1, ssh_start("b", "aes128-ctr"))
    web = Conversation(80, client_port=3).say(
        0, b"GET /x\tz HTTP/1.1\r\nAuthorization: Basic " + base64.b64encode(b"al:pw") + b"\r\n\r\n"
    )
    share, new = smb2_open("old.txt", 9), "new.txt".encode("utf-16-le")
    for number, kind, data in [(3, 10, struct.pack("<16xI", len(new)) + new), (4, 13, b"\1")]:
        share.say(0, smb2(17, number, struct.pack("<HBBIH6x16s", 33, 1, kind, len(data), 96, HANDLE) + data))
    frames = examples(b"%PDF-1.4 and more")["chunked gzip"]
    frames += [frame for each in (secure, shell, web, share, ntlm_login()) for frame in each.frames()]

    def dhcp(kind, given):
        options = b"\x63\x82\x53\x63\x35\1" + bytes([kind]) + b"\x0c\2pc\x33\4\0\0\0\x3c\xff"
        return (struct.pack(">BBBxI8x4s8x6s202x", 1 + (kind == 5), 1, 6, 7, given, b"\2\0\0\0\0\7") + options).hex()

    request, refusal = kerberos()
    return timed(frames) + packets(f"""
        1 udp {A}:7 > {S}:53 hex={dns_query(9, "A.example").hex()}
        1.5 udp {S}:53 > {A}:7 hex={dns_response(9, "A.example", ["b.example", "192.0.2.9"]).hex()}
        2 udp {A}:8 > {S}:443 hex={quic_initial(0, [(0, client_hello("q.example"))]).hex()}
        3 udp 0.0.0.0:68 > 255.255.255.255:67 hex={dhcp(3, bytes(4))}
        4 udp {S}:67 > 255.255.255.255:68 hex={dhcp(5, bytes([10, 0, 0, 50]))}
        5 udp {A}:9 > {S}:88 hex={request.hex()}
        6 udp {S}:88 > {A}:9 hex={refusal.hex()}
    """)


def read_log(path):
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    return [dict(zip(lines[6][1:], line, strict=True)) for line in lines[8:-1]]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zeek")
    (folder / "in.pcap").write_bytes(pcap(everything()))
    tq("zeek", "-r", "in.pcap", "-o", "logs", cwd=folder)
    return folder / "logs"


@pytest.mark.parametrize(
    ("log", "columns", "expected"),
    [
        (
            "dns",
            "rtt query qtype_name rcode_name answers TTLs",
            ["0.500000 a.example A NOERROR b.example,192.0.2.9 300.000000,300.000000"],
        ),
        (
            "http",
            "trans_depth uri username status_code response_body_len resp_mime_types",
            ["1 /d/a b.bin?x=1 - 200 17 application/pdf", r"1 /x\x09z al - 0 -"],
        ),
        (
            "ssl",
            "version cipher server_name established",
            ["TLSv12 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 a.example F", "- - q.example F"],
        ),
        ("x509", "certificate.subject host_cert", ["CN=a.example T"]),
        ("ssh", "version client cipher_alg direction", ["2 SSH-2.0-a aes128-ctr OUTBOUND"]),
        ("quic", "version server_name client_protocol", ["1 q.example h2"]),
        (
            "dhcp",
            "mac host_name assigned_addr lease_time msg_types",
            ["02:00:00:00:00:07 pc 10.0.0.50 60.000000 REQUEST,ACK"],
        ),
        ("files", "source mime_type is_orig seen_bytes", ["HTTP application/pdf F 17"]),
        (
            "smb_files",
            "action path name size prev_name times.modified",
            [
                r"SMB::FILE_OPEN \\\\files\\share old.txt 9 - 1577836800.000000",
                r"SMB::FILE_RENAME \\\\files\\share new.txt 9 old.txt 1577836800.000000",
                r"SMB::FILE_DELETE \\\\files\\share new.txt 9 - 1577836800.000000",
            ],
        ),
        (
            "kerberos",
            "request_type client service success error_msg till forwardable renewable",
            ["AS alice/CORP krbtgt/CORP F KDC_ERR_PREAUTH_FAILED 1577836800.000000 T F"],
        ),
        ("ntlm", "username hostname domainname server_nb_computer_name success", ["bob PC1 CORP FS1 F"]),
    ],
)
def test_values(log, columns, expected, logs):
    assert [" ".join(row[each] for each in columns.split()) for row in read_log(logs / f"{log}.log")] == expected


def test_a_netbios_lookup_is_in_the_log_of_dns():
    name = "".join(chr(65 + (byte >> 4)) + chr(65 + (byte & 15)) for byte in b"FILES".ljust(16))
    capture = pcap(packets(f"1 udp {A}:137 > {S}:137 hex={dns_query(7, name, 33).hex()}"))
    assert rows("-e", "zeek.dns | select query, qtype_name", "-r", "-", stdin=capture) == [["FILES", "NBSTAT"]]


def test_only_a_handshake_is_read():
    secure = Conversation(443).say(0, tls_record(client_hello("a.example"))).say(1, tls_record(server_hello(0x1301)))
    for _ in range(3):
        secure.say(0, tls_record(bytes(60), 23))
    query = "out a = messages(handshakes) | agg count() by parsed_as; out b = messages(handshakes, tls) | agg count()"
    assert rows("-e", query, "-r", "-", stdin=pcap(timed(secure.frames()))) == [["# a"], ["tls", "3"], ["# b"], ["5"]]


def test_identifiers_tie_the_logs_together(logs):
    ends = ["id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"]
    read = {log: read_log(logs / f"{log}.log") for log in LOGS}
    connections = {row["uid"]: [row[each] for each in ends] for row in read["conn"]}
    assert len(connections) == len(read["conn"]) == 11
    assert all(
        connections[row["uid"]] == [row[each] for each in ends] for log in read.values() for row in log if "uid" in row
    )
    assert set(read["dhcp"][0]["uids"].split(",")) < connections.keys()
    assert read["http"][0]["resp_fuids"] == read["files"][0]["fuid"]
    assert read["ssl"][0]["cert_chain_fps"] == read["x509"][0]["fingerprint"]


def test_every_run_gives_the_same_bytes(logs, tmp_path):
    tq(
        "zeek",
        "-r",
        logs.parent / "in.pcap",
        "-o",
        tmp_path,
        "--threads",
        "3",
        "--batch-size",
        "2",
        "--spill-after",
        "2",
    )
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        f"{log}.log": (logs / f"{log}.log").read_bytes() for log in LOGS
    }


@needs_module("zat")
def test_another_program_reads_the_logs(logs, tmp_path):
    from zat.json_log_to_dataframe import JSONLogToDataFrame
    from zat.zeek_log_reader import ZeekLogReader

    read = {log: list(ZeekLogReader(str(logs / f"{log}.log")).readrows()) for log in LOGS}
    assert {log: len(each) for log, each in read.items()} == {log: len(read_log(logs / f"{log}.log")) for log in LOGS}
    (lookup,) = read["dns"]
    assert (lookup["ts"].timestamp(), lookup["rtt"].total_seconds(), lookup["id.resp_p"], lookup["RD"]) == (
        1,
        0.5,
        53,
        True,
    )
    tq("zeek", "-r", logs.parent / "in.pcap", "-o", tmp_path, "--format", "json", "--only", "dns")
    frame = JSONLogToDataFrame().create_dataframe(str(tmp_path / "dns.json"))
    assert (frame.index[0].timestamp(), frame["answers"].iloc[0]) == (1, ["b.example", "192.0.2.9"])


def test_cleartext_logins():
    def dialogue(port, *lines):
        made = Conversation(port)
        for line in lines:
            made.say(int(line[0] == "<"), line[1:].encode("latin-1"))
        return made.frames()

    def encoded(text):
        return base64.b64encode(text.encode()).decode() + "\r\n"

    bind = ber(0x30, b"\2\1\1", ber(0x60, b"\2\1\3", ber(4, b"cn=gil"), ber(0x80, b"s3cret"))).decode("latin-1")
    frames = [
        *dialogue(80, ">GET / HTTP/1.1\r\nAuthorization: basic " + encoded("ann:s3cret:x") + "\r\n"),
        *dialogue(
            25,
            "<220 a ESMTP\r\n",
            ">AUTH LOGIN\r\n",
            "<334 x\r\n",
            ">" + encoded("ben"),
            "<334 y\r\n",
            ">" + encoded("s3cret"),
        ),
        *dialogue(587, "<220 a ESMTP\r\n", ">AUTH PLAIN " + encoded("\0cy\0s3cret")),
        *dialogue(110, "<+OK\r\n", ">USER dee\r\n", "<+OK\r\n", ">PASS s3cret\r\n"),
        *dialogue(1143, "<* OK IMAP4 ready\r\n", '>a1 login "e d" s3cret\r\n'),
        *dialogue(23, "<login: ", ">f", "<f", ">o\r\n", "<o\r\nPassword: ", ">s3cret\r\n", "<\r\n$ "),
        *dialogue(2323, "<\xff\xfd\x01\xff\xfd\x03\r\nlogin: ", ">fi\r\n", "<Password:", ">s3cret\r\n", "<\r\n"),
        *dialogue(389, ">" + bind),
        *dialogue(5432, ">\0\0\0\x12\0\3\0\0user\0hal\0\0", "<R\0\0\0\x08\0\0\0\3", "<R\0\0\0\x08\0\0\0\0"),
        *dialogue(6379, ">*3\r\n$4\r\nAUTH\r\n$3\r\nida\r\n$6\r\ns3cret\r\n"),
    ]
    found = tq("cleartext-logins", "--format", "json", "-r", "-", stdin=pcap(timed(frames)))
    logins = [f"{row['protocol']} {row['user']} {row['exposed']}" for row in map(json.loads, found.splitlines())]
    expected = "http ann,smtp ben,smtp cy,pop3 dee,imap e d,telnet fo,telnet fi,ldap cn=gil,pgsql hal,redis ida"
    assert logins == [f"{each} password" for each in expected.split(",")] and "s3cret" not in found
