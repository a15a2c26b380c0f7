"""`messages` on generated conversations, whose segments are cut, reordered, repeated and dropped."""

import json
import random
import struct
from dataclasses import dataclass

import pytest

from harness import Packet, ethernet, ip, pcap, pcapng, rows, run, tcp, tq
from harness.conversations import Conversation, disturbed, random_cuts, timed
from harness.marks import needs_plain_build
from harness.messages import client_hello, dns_query, dns_response, sized, tls_record

DECOYS = [b"GET /decoy HTTP/1.1\r\nHost: d\r\n\r\n", b"HTTP/1.1 599 Decoy\r\nContent-Length: 2\r\n\r\n", b"0\r\n\r\n"]
HTTP = "select name = http.request.uri ?? http.response.phrase, http.body_length, request.http.request.uri"


@dataclass
class Sent:
    side: int
    name: str
    start: int
    head_end: int
    end: int
    body: int
    request: str = ""
    has_decoy: bool = False


def http_body(chance, may_decoy):
    """The fields that announce it, its bytes on the wire, and its length."""
    body = b"".join(
        chance.choices(DECOYS if may_decoy else [b"plain text ", b"\0\1\2", b"more\n"], k=chance.randrange(4))
    )
    if chance.random() < 0.7:
        return b"Content-Length: %d\r\n" % len(body), body, len(body)
    parts = [part for part in (body[:5], body[5:]) if part]
    chunks = b"".join(b"%x;x=1\r\n%s\r\n" % (len(part), part) for part in parts)
    return b"Transfer-Encoding: chunked\r\n", chunks + chance.choice([b"0\r\n\r\n", b"0\r\nSum: 1\r\n\r\n"]), len(body)


def http_conversation(chance, decoys=0.5, **options):
    talk, sent = Conversation(80, **options), []

    def say(side, messages):
        at, data = talk.sent[side], b""
        for name, head, wire, length, *rest in messages:
            start = at + len(data)
            data += head + wire
            sent.append(Sent(side, name, start, start + len(head), at + len(data), length, *rest))
        talk.say(side, data, random_cuts(chance, len(data)))

    for turn in range(chance.randrange(2, 7)):
        requests, responses = [], []
        for i in range(chance.choice([1, 1, 3])):
            method, uri = chance.choice(["GET", "POST", "HEAD", "QUERY"]), f"/{turn}.{i}"
            has_decoy = chance.random() < decoys
            fields, wire, length = http_body(chance, has_decoy) if method in ("POST", "QUERY") else (b"", b"", 0)
            requests.append(
                (uri, f"{method} {uri} HTTP/1.1\r\n".encode() + fields + b"\r\n", wire, length, "", has_decoy)
            )
            status = chance.choice([200, 200, 404, 304])
            fields, wire, length = http_body(chance, has_decoy)
            if method == "HEAD" or status == 304:
                wire, length = b"", 0
            if chance.random() < 0.2:
                responses.append((f"early{uri}", f"HTTP/1.1 100 early{uri}\r\n\r\n".encode(), b"", 0, uri))
            head = f"HTTP/1.1 {status} to{uri}\r\n".encode() + fields + b"\r\n"
            responses.append((f"to{uri}", head, wire, length, uri, has_decoy))
        say(0, requests)
        say(1, responses)
    return talk, sent


def messages(query, frames, folder, *flags):
    found = rows("-e", f"messages | {query}", "-r", "-", f"--stats={folder}/stats", *flags, stdin=pcap(timed(frames)))
    return found, json.loads((folder / "stats").read_text())["incomplete_messages"]


@pytest.mark.parametrize("seed", range(60))
def test_http_however_it_is_cut_reordered_and_repeated(seed, tmp_path):
    chance = random.Random(seed)
    talk, sent = http_conversation(chance)
    found, incomplete = messages(HTTP, talk.frames(disturbed(chance, talk.pieces)), tmp_path)
    assert (sorted(found), incomplete) == (sorted([each.name, str(each.body), each.request] for each in sent), 0)


def overlaps(piece, side, start, end):
    return piece.side == side and piece.start < end and start < piece.end


def is_decidable(piece, sent, stream):
    """Nothing can tell a decoy from a message once the framing before it is lost, nor a HEAD's response from one that
    has a body once the request is. Nor can a rare method be told from the end of a longer one."""
    for each in sent:
        framing_end = each.head_end if b"chunked" not in stream[each.side][each.start : each.head_end] else each.end
        if not overlaps(piece, each.side, each.start, framing_end):
            continue
        is_head = stream[0][next(x.start for x in sent if x.name == (each.request or each.name)) :].startswith(b"HEAD")
        if each.has_decoy or is_head or (each.side == 0 and each.start < piece.end < each.start + 3):
            return False
    return True


@pytest.mark.parametrize("seed", range(150))
def test_http_messages_that_survive_a_loss(seed, tmp_path):
    chance = random.Random(seed)
    talk, sent = http_conversation(chance, decoys=0.3)
    stream = [b"".join(piece.data for piece in talk.pieces if piece.side == side) for side in (0, 1)]
    droppable = [piece for piece in talk.pieces if is_decidable(piece, sent, stream)]
    dropped = chance.sample(droppable, min(len(droppable), 1))
    kept = [piece for piece in talk.pieces if piece not in dropped]
    found, _ = messages(HTTP, talk.frames(disturbed(chance, kept) if seed % 2 else kept), tmp_path)

    survivors = [x for x in sent if not any(overlaps(piece, x.side, x.start, x.head_end) for piece in dropped)]
    assert sorted(name for name, *_ in found) == sorted(each.name for each in survivors)
    requests = {each.name: each.request for each in survivors}
    assert all(request in ("", requests[name]) for name, _, request in found)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("protocol", ["dns", "tls"])
def test_framed_messages_that_survive_a_loss(protocol, seed, tmp_path):
    chance = random.Random(seed)
    if protocol == "dns":
        parts = {str(i): sized(2, dns_query(i, f"n{i}.example")) for i in range(1, 25)}
    else:
        parts = {f"[{size}]": tls_record(bytes([65]) * size, 23) for size in chance.sample(range(20, 300), 24)}
    stream = b"".join(parts.values())
    talk = Conversation(53 if protocol == "dns" else 443).say(
        0, stream, sorted(chance.sample(range(1, len(stream)), 30))
    )
    dropped = chance.sample(talk.pieces[4:-1], seed % 3)
    kept = [piece for piece in talk.pieces if piece not in dropped]
    field = "dns.id" if protocol == "dns" else "tls.record.length"
    found, incomplete = messages(f"select {field}", talk.frames(disturbed(chance, kept)), tmp_path)

    def survives(part):
        return not any(overlaps(piece, 0, stream.index(part), stream.index(part) + len(part)) for piece in dropped)

    assert [name for (name,) in found] == [name for name, part in parts.items() if survives(part)]
    assert bool(incomplete) == bool(dropped) and incomplete <= len(parts) - len(found)


def crowd(seed):
    """Many conversations at once, with losses, pauses and a clock that steps back."""
    chance, packets = random.Random(seed), []
    for i in range(30):
        talk, _ = http_conversation(chance, client=f"10.0.{i % 3}.{i}")
        kept = [piece for piece in talk.pieces if chance.random() < 0.93]
        time = chance.randrange(200 * 10**6) * 1000
        for frame in talk.frames(disturbed(chance, kept), handshake=chance.random() < 0.8):
            time += chance.choice([10**6, 10**6, 10**6, 3 * 10**8, 2 * 10**9, 150 * 10**9 * (i % 7 == 0)])
            packets.append(Packet(time, frame))
    packets.sort(key=lambda packet: packet.ts)
    for packet in packets[: len(packets) // 2 * (seed % 2)]:
        packet.ts += 1000 * 10**9
    return pcap(packets)


CHAINS = [
    "messages | select ts, frame.number, src, http.request.uri, exchange, request.ts, http.time, http.body_missed",
    "set n = running(count()) | message_heads | select n, from_client, http.response.code, tcp.stream",
    "messages | window 10s | agg n = count(), last(http.body_length)",
    "window 30s | messages | agg n = count() by src",
    "demux half = int(src) % 2 | reassemble | where http | select frame.number, http.request.uri",
    "conns idle 20s | messages | agg n = count(), last(client_payload), last(server_missed)",
    "conns idle 1s | agg n = count(where from_client), last(service), last(server_name)",
    "select tcp.stream, tcp.analysis.flags, tcp.analysis.ack_rtt, tcp.time_relative, tcp.seq_rel, http.time",
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("query", CHAINS)
def test_every_way_of_running_agrees(query, seed):
    ways = [
        "--threads 1",
        "--threads 3 --batch-size 7 --partitions 3",
        "--no-optimize --batch-size 1",
        "--spill-after 3 --batch-size 5",
    ]
    first, *others = [run("-e", query, "-r", "-", "-q", *way.split(), stdin=crowd(seed)) for way in ways]
    assert first.status in (0, 3) and first.stdout.count("\n") > 10, first.stderr
    assert [(other.status, other.stdout) for other in others] == [(first.status, first.stdout)] * 3


def test_a_window_waits_for_messages_behind_a_gap():
    found = rows("-e", "messages | window 5s | agg count()", "-r", "-", "-q", stdin=crowd(0))
    times = [float(ts) for ts, _ in found]
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    "query",
    [
        "http-requests",
        "conversations",
        "-e defrag|reassemble|agg count(where http)",
        "-e agg count(where tcp.analysis.flags)",
    ],
)
def test_shares_merge_to_the_whole(query, tmp_path):
    (tmp_path / "in.pcap").write_bytes(crowd(0))
    words = query.split(" ", 1)
    for i in (1, 2, 3):
        tq(*words, "-r", "in.pcap", "--share", f"{i}/3", "--partial", f"{i}.tqp", cwd=tmp_path)
    merged = tq("merge", *words, "1.tqp", "2.tqp", "3.tqp", cwd=tmp_path)
    assert sorted(merged.splitlines()) == sorted(tq(*words, "-r", "in.pcap", cwd=tmp_path).splitlines())


@pytest.mark.parametrize("operator", ["reassemble", "messages"])
def test_comments_are_written_with_their_packets(operator, tmp_path):
    hello = tls_record(client_hello("a.example"))
    packets = timed(Conversation(443).say(0, hello, [20]).frames(handshake=False))
    packets[0].comment, packets[1].comment = "first", "second"
    tq("-e", operator, "-r", "-", "-w", "out.pcapng", stdin=pcapng(packets), cwd=tmp_path)
    comments = rows("-e", "select frame.comment", "-r", "out.pcapng", cwd=tmp_path)
    assert comments == [["first"], ["second"]][operator == "messages" :]


def test_dns_pairs_by_identifier_in_any_order(tmp_path):
    talk = Conversation(53).say(0, b"".join(sized(2, dns_query(i, f"n{i}.example")) for i in (1, 2, 3)))
    talk.say(1, b"".join(sized(2, dns_response(i, "other.example")) for i in (3, 1, 9)))
    found, _ = messages(
        "where dns.flags.response | select dns.id, request.dns.qry.name, dns.time", talk.frames(), tmp_path
    )
    assert found == [["3", "n3.example", "0.001000000"], ["1", "n1.example", "0.001000000"], ["9", "", ""]]


def test_pipelined_commands_are_answered_in_order(tmp_path):
    """After the example of RFC 2920."""
    talk = Conversation(25).say(1, b"220 a ESMTP\r\n").say(0, b"EHLO b\r\n").say(1, b"250-a\r\n250 PIPELINING\r\n")
    talk.say(0, b"MAIL FROM:<c>\r\nRCPT TO:<d>\r\nDATA\r\n").say(1, b"250 sender\r\n251 forward\r\n354 go\r\n")
    talk.say(0, b"text\r\n.\r\nQUIT\r\n").say(1, b"552 too long\r\n221 bye\r\n")
    query = "where smtp.rsp | select smtp.response.code, request.smtp.req.command"
    found, _ = messages(query, talk.frames(), tmp_path)
    assert ",".join(map(" ".join, found)) == "220 ,250 EHLO,250 EHLO,250 MAIL,251 RCPT,354 DATA,552 DATA,221 QUIT"


@pytest.mark.parametrize("refusal", [b"554 no valid recipients\r\n", b"451-not\r\n451 now\r\n"])
def test_no_mail_follows_a_refused_data(refusal, tmp_path):
    """RFC 5321, 3.3, and the second example of RFC 2920, where only the refusal of a recipient comes before the 354."""
    talk = Conversation(25).say(1, b"220 a ESMTP\r\n").say(0, b"MAIL FROM:<c>\r\nRCPT TO:<d>\r\nDATA\r\n")
    talk.say(1, b"250 sender\r\n550 unknown\r\n" + refusal).say(0, b"RSET\r\n").say(1, b"250 OK\r\n")
    talk.say(0, b"MAIL FROM:<c>\r\nRCPT TO:<e>\r\nRCPT TO:<d>\r\nDATA\r\n")
    talk.say(1, b"250 sender\r\n250 OK\r\n550 unknown\r\n354 go\r\n")
    talk.say(0, b"Content-Type: image/png\r\n\r\nNOOP\r\n.\r\nQUIT\r\n").say(1, b"552 too long\r\n221 bye\r\n")
    found, _ = messages("where smtp.req | select smtp.req.command", talk.frames(), tmp_path)
    assert " ".join(row[0] for row in found) == "MAIL RCPT DATA RSET MAIL RCPT RCPT DATA QUIT"
    found = rows("-e", "messages(file) | select file.problem is null", "-r", "-", stdin=pcap(timed(talk.frames())))
    assert found == [["true"]]


@pytest.mark.parametrize(
    ("status", "body"),
    [(b"417 Failed", b""), (b"401 Who", b"x" * 40), (b"100 Continue", b"GET /in HTTP/1.1\r\n\r\n" * 2)],
)
def test_a_refused_request_need_not_send_its_body(status, body, tmp_path):
    """RFC 9110, 10.1.1."""
    talk = Conversation(80).say(0, b"PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 40\r\n\r\n")
    talk.say(1, b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % status).say(0, body + b"GET /b HTTP/1.1\r\n\r\n")
    found, _ = messages("where http.request | select http.request.uri, http.body_length", talk.frames(), tmp_path)
    assert found == [["/a", str(len(body))], ["/b", "0"]]


@pytest.mark.parametrize(
    ("reply", "codes"),
    [(b"230_text", [""]), (b"230-one\r\n2300 files\r\n230 two", ["230", "", "230"]), (b"230", ["230"])],
)
def test_an_odd_ftp_reply_does_not_shift_the_later_ones(tmp_path, reply, codes):
    talk = Conversation(21).say(1, b"220 FTP\r\n").say(0, b"PASS b\r\n").say(1, reply + b"\r\n")
    talk.say(0, b"QUIT\r\n").say(1, b"221 text\r\n")
    query = "where request.ftp | select ftp.response.code, request.ftp.request.command"
    found, _ = messages(query, talk.frames(), tmp_path)
    assert found == [*([code, "PASS"] for code in codes), ["221", "QUIT"]]


def test_a_lost_response_does_not_shift_the_later_ones(tmp_path):
    talk = Conversation(21).say(1, b"220 FTP\r\n")
    for command, code in [(b"USER a", 331), (b"PASS b", 230), (b"SYST", 215), (b"QUIT", 221)]:
        talk.say(0, command + b"\r\n").say(1, b"%d text\r\n" % code)
    query = "where request.ftp | select ftp.response.code, request.ftp.request.command"
    found, _ = messages(query, talk.frames(talk.pieces[:4] + talk.pieces[5:]), tmp_path)
    assert found[-1] == ["221", "QUIT"] and {*map(" ".join, found)} <= {"331 USER", "215 SYST", "221 QUIT"}


def test_mysql_packets_that_look_like_others(tmp_path):
    """Lengths of 790 and 791 start as TLS does, and a row that has the number 0 again starts as a greeting does."""
    talk = Conversation(3306)
    for size in (789, 790, 791):
        talk.say(0, struct.pack("<I", size) + b"\3" + b"x" * (size - 1))
    talk.say(1, struct.pack("<I", 12) + b"\x0a2024-01-01\0")
    found, incomplete = messages("select length(mysql.query), mysql.version", talk.frames(), tmp_path)
    assert (found, incomplete) == ([["788", ""], ["789", ""], ["790", ""], ["", ""]], 0)


def mysql_packet(number, body):
    return struct.pack("<I", number << 24 | len(body)) + body


@pytest.mark.parametrize("port", [3306, 3307, 50000])
@pytest.mark.parametrize("operator", ["", "messages | "])
def test_mysql_on_any_port_without_its_greeting(port, operator):
    login = struct.pack("<IIB23x", 0x8200, 1 << 24, 33) + b"ann\0\0"
    talk = Conversation(port).say(0, mysql_packet(1, login)).say(0, mysql_packet(0, b"\3SELECT 1"))
    talk.say(1, mysql_packet(1, b"\xff" + struct.pack("<H", 1064) + b"#42000no"))
    query = operator + "where mysql | select service, mysql.user, mysql.query, mysql.error_code"
    found = rows("-e", query, "-r", "-", stdin=pcap(timed(talk.frames())))
    assert found == [["mysql", "ann", "", ""], ["mysql", "", "SELECT 1", ""], ["mysql", "", "", "1064"]]


@pytest.mark.parametrize("port", [3306, 3307])
def test_a_mysql_row_with_the_number_0_is_no_command(port, tmp_path):
    row = b"\3abc" + b"\xfb" + b"\xfc" + struct.pack("<H", 300) + b"x" * 300
    talk = Conversation(port).say(0, mysql_packet(0, b"\3SELECT 1")).say(1, mysql_packet(0, row))
    found, _ = messages("select mysql.packet_length, mysql.query", talk.frames(), tmp_path)
    assert found == [["9", "SELECT 1"], [str(len(row)), ""]]


@needs_plain_build
def test_a_million_connections_that_never_close(tmp_path):
    count = 1_000_000
    frame = ethernet(ip("10.0.0.0", "192.0.2.1", 6, tcp(40000, 80, b"GET /", seq=1, ack=1)))
    with (tmp_path / "in.pcap").open("wb") as out:
        out.write(pcap([]))
        for turn in range(2):
            for i in range(0, count, 1 + 9 * turn):
                out.write(struct.pack("<4I", 3600 * turn, i, len(frame), len(frame)))
                out.write(frame[:27] + i.to_bytes(3, "big") + frame[30:])
    query = "agg count(where tcp.analysis.retransmission), max(tcp.time_delta), sum(tcp.analysis.bytes_in_flight)"
    outputs = []
    for memory in (48, 4096):
        flags = ["--memory", f"{memory}MiB", "--stats=stats", "--no-header"]
        outputs.append(tq("-e", query, "-r", "in.pcap", *flags, cwd=tmp_path))
        assert json.loads((tmp_path / "stats").read_text())["peak_memory"] <= memory << 20
    assert outputs == [f"{count // 10},3600.000000000,{5 * (count + count // 10)}\n"] * 2
