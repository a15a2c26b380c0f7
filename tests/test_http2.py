"""HTTP/2, gRPC, DNS over HTTPS and WebSocket, between nghttp2's programs, curl and a browser, and as made by hand."""

import base64
import hashlib
import http.server
import json
import os
import random
import ssl
import struct
import subprocess
import threading
import zlib
from dataclasses import replace

import pytest

from harness import pcap, rows, run
from harness.conversations import Conversation, random_cuts, timed
from harness.loopback import Program, Recorder, free_port, make_certificate
from harness.marks import needs_programs
from harness.messages import dns_query, dns_response

pytestmark = needs_programs("openssl", "curl", "nghttp", "nghttpd", "tshark")

FILES = {f"/{i}.txt": random.Random(i).randbytes(size).hex().encode() for i, size in enumerate([50_000, 30, 20_000])}
PAGE = "".join(f'<script src="{path}"></script>' for path in FILES).encode()
EXCHANGES = """messages(http) | where http.response.code >= 200
    | select dport, request.http.request.uri, http.response.code, http.body_length"""
BODIES = "messages(file) | where not from_client | select dport, request.http.request.uri, file.sha256"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for path, data in (FILES | {"/page.html": PAGE}).items():
        (folder / path[1:]).write_bytes(data)
    make_certificate(folder)
    return folder


def serve(site, port, *flags):
    secure = [] if "--no-tls" in flags else [site / "key.pem", site / "certificate.pem"]
    return Program("nghttpd", "-a", "127.0.0.1", "-d", site, *flags, port, *secure)


def call(site, *command):
    environment = {"SSLKEYLOGFILE": str(site / "keys"), "PATH": os.environ["PATH"], "HOME": str(site)}
    return subprocess.run([*map(str, command)], env=environment, capture_output=True, timeout=120, check=True).stdout


def browse(site, url):
    """No name resolves, so the browser can reach only the address in the URL."""
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update".split()
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["--ignore-certificate-errors", *["--no-sandbox"] * (os.geteuid() == 0)]
    call(site, "chromium", *flags, f"--user-data-dir={site}/profile", "--dump-dom", url)


def save(site, frames):
    (site / "keys").touch()
    (site / "in.pcap").write_bytes(pcap(timed(frames)))
    return ["-r", site / "in.pcap", "--keylog", site / "keys"]


def tshark_layers(site, protocol):
    """Each frame or message of the protocol, as its client's port and a list for each field."""
    command = ["tshark", "-n", "-r", site / "in.pcap", f"-otls.keylog_file:{site}/keys", "-dtcp.port==8000,http2"]
    text = subprocess.check_output([*command, f"-Y{protocol}", "-Tjson"])
    found = []

    def walk(pairs, fields):
        for name, value in pairs:
            if name == ("http2.stream" if protocol == "http2" else protocol):
                found.append((min(map(int, fields["tcp.port"]), key=lambda port: port < 40000), own := {}))
                walk(value, own)
            elif isinstance(value, list):
                walk(value, fields)
            else:
                fields.setdefault(name, []).append(value)

    for packet in json.loads(text, object_pairs_hook=list):
        walk(packet, {})
    return found


def check_against_tshark(site, source):
    frames = [(port, fields) for port, fields in tshark_layers(site, "http2") if "http2.type" in fields]
    names = ["type", "streamid", "length", "headers.method", "headers.path", "headers.status", "rst_stream.error"]
    names += ["settings.max_concurrent_streams", "window_update.window_size_increment", "headers.content_length"]
    query = f"messages(http2) | select if(from_client, sport, dport), {', '.join(f'http2.{name}' for name in names)}"
    theirs = [[str(port), *(fields.get(f"http2.{name}", [""])[0] for name in names)] for port, fields in frames]
    assert rows(*source, "-e", query) == theirs
    bodies = []
    for _, fields in frames:
        if fields.get("http2.flags.end_stream") == ["1"] and "http2.data.data" in fields:
            # tshark 4.0 leaves the padding on a body that is one frame. These bodies are text.
            bodies.append(bytes.fromhex(fields["http2.data.data"][-1].replace(":", "")).rstrip(b"\0"))
    ours = rows(*source, "-e", "messages(file) | select file.sha256")
    assert sorted(row[0] for row in ours) == sorted(map(sha256, bodies))


def check_downloads(source, port, files):
    def of_port(query):
        return sorted(row[1:] for row in rows(*source, "-e", query) if row[0] == str(port) and row[1] in files)

    assert of_port(EXCHANGES) == sorted([path, "200", str(len(data))] for path, data in files.items())
    assert of_port(BODIES) == sorted([path, sha256(data)] for path, data in files.items())


@pytest.fixture(scope="module")
def recorded(site):
    recorder, secure, clear = Recorder(), free_port(), free_port()
    with serve(site, secure, "--echo-upload"), recorder.relay(secure) as near:
        call(site, "curl", "-qsSk", "-Z", *(f"https://127.0.0.1:{near}{path}" for path in FILES))
        call(
            site, "curl", "-qsSk", "--tls-max", "1.2", "--data-binary", f"@{site}/0.txt", f"https://127.0.0.1:{near}/up"
        )
    with serve(site, clear, "--no-tls", "-b", 200, "-p/1.txt=/2.txt"), recorder.relay(clear, 8000) as near:
        call(
            site, "nghttp", "-n", "--continuation", *(f"http://127.0.0.1:{near}/{name}" for name in ("0.txt", "1.txt"))
        )
    return recorder


def test_streams_are_what_was_sent_and_what_tshark_finds(site, recorded):
    """At once over TLS; an upload; and in the clear with padding, CONTINUATION and a push."""
    source = save(site, recorded.frames())
    check_downloads(source, 40000, FILES)
    check_downloads(source, 40001, {"/up": FILES["/0.txt"]})
    check_downloads(source, 40002, FILES)
    check_against_tshark(site, source)
    listed = [row[1:2] + row[3:5] + row[6:] for row in rows("http-requests", *source)]
    expected = [["10.0.0.1", "GET", "200", path] for path in [*FILES, "/0.txt", "/1.txt"]]
    expected += [["10.0.0.1", "POST", "200", "/up"]]
    assert sorted(listed) == sorted(expected)
    query = (
        "conns | agg last(service), last(inner_service), last(server_name) | select last_service, last_inner_service"
    )
    assert rows(*source, "-e", query) == [["tls", "http2"], ["tls", "http2"], ["http2", ""]]


def test_a_lost_segment_leaves_the_other_direction_and_gives_no_wrong_body(site, recorded):
    frames, ports = [], []
    for whole in recorded.conversations[::2]:
        for piece in [each for each in whole.pieces if each.side == 1 and each.start > 5000 and each.data][::4]:
            ports.append(str(2000 + len(ports)))
            copy = replace(whole, client_port=int(ports[-1]))
            frames += copy.frames([each for each in whole.pieces if each != piece])
    source = save(site, frames)
    requests = rows(
        *source, "-e", "messages(http) | where http.request and from_client | select sport, http.request.uri"
    )
    assert all([port, path] in requests for port in ports for path in ("/0.txt", "/1.txt"))
    found = rows(*source, "-e", BODIES)
    assert all(digest in ("", sha256(FILES[path])) for _, path, digest in found) and any(row[2] for row in found)


def test_grpc_has_its_method_and_the_status_of_its_trailers(site):
    (site / "shop.Stock").mkdir()
    (site / "shop.Stock" / "Count").write_bytes(b"\0\0\0\0\2\x08\1")
    recorder, port = Recorder(), free_port()
    trailers = ["--trailer=grpc-status: 5", "--trailer=grpc-message: no%20such item"]
    with serve(site, port, *trailers), recorder.relay(port) as near:
        options = ["-H", "content-type: application/grpc", "--data-binary", f"@{site}/shop.Stock/Count"]
        call(site, "curl", "-qsSk", *options, f"https://127.0.0.1:{near}/shop.Stock/Count")
    query = """messages(http) | where grpc and http.response
        | select request.grpc.service, request.grpc.method, grpc.status, grpc.message, request.http.request.full_uri"""
    uri = f"https://127.0.0.1:{near}/shop.Stock/Count"
    assert rows(*save(site, recorder.frames()), "-e", query) == [
        ["shop.Stock", "Count", "NOT_FOUND", "no such item", uri]
    ]


def web_socket_frame(first, payload, mask=b""):
    size = len(payload)
    length = struct.pack(">BQ", 127, size) if size > 65535 else struct.pack(">BH", 126, size) if size > 125 else [size]
    masked = bytes(byte ^ mask[i % 4] for i, byte in enumerate(payload)) if mask else payload
    return bytes([first, length[0] | 0x80 * bool(mask), *length[1:]]) + mask + masked


class Chat(http.server.BaseHTTPRequestHandler):
    """A page whose image does not come until its WebSocket has said all."""

    protocol_version = "HTTP/1.1"
    script = """<script>const s = new WebSocket(`wss://${location.host}/chat`); s.onopen = () => s.send("hi");
        s.onmessage = e => { s.send(e.data.repeat(50)); s.send(e.data.repeat(50)); s.close(1000, "done") }</script>"""

    def do_GET(self):
        if self.path != "/chat":
            assert self.path == "/" or self.server.has_closed.wait(60)
            page = f'{self.script}<img src="/wait">'.encode()
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n" % len(page) + page
            )
            return
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.wfile.write(
            b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n"
            b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
            % base64.b64encode(hashlib.sha1(key.encode()).digest())
        )
        # The client speaks first, as tshark misses a frame that shares a segment with the upgrade.
        for i in range(4):
            self.rfile.read(4 + (self.rfile.read(2)[1] & 0x7F))
            if i == 0:
                self.wfile.write(web_socket_frame(0x81, b"hello "))
        self.close_connection = True
        self.server.has_closed.set()

    def log_message(self, *arguments):
        pass


@needs_programs("chromium")
def test_a_browser(site):
    """It loads a page over HTTP/2, which frames one that opens a WebSocket."""
    recorder, port = Recorder(), free_port()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(site / "certificate.pem", site / "key.pem")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Chat) as chat, serve(site, port):
        chat.socket = context.wrap_socket(chat.socket, server_side=True, do_handshake_on_connect=False)
        chat.has_closed, chat.handle_error = threading.Event(), lambda *_: None
        threading.Thread(target=chat.serve_forever, args=[0.05], daemon=True).start()
        with recorder.relay(port) as near, recorder.relay(chat.server_port) as chat_port:
            page = PAGE + b'<iframe src="https://127.0.0.1:%d/"></iframe>' % chat_port
            (site / "page.html").write_bytes(page)
            browse(site, f"https://127.0.0.1:{near}/page.html")
        chat.shutdown()
    source = save(site, recorder.frames())
    query = """messages(websocket)
        | select websocket.opcode, websocket.pmc, websocket.payload.text ?? websocket.payload.close.reason"""
    said = [["1", "true", "hi"], ["1", "false", "hello "], *[["1", "true", "hello " * 50]] * 2, ["8", "false", "done"]]
    assert rows(*source, "-e", query) == said
    assert [fields["websocket.opcode"][0] for _, fields in tshark_layers(site, "websocket")] == [
        each[0] for each in said
    ]
    [[page_port]] = rows(*source, "-e", 'messages(http) | where http.request.uri == "/page.html" | select sport')
    source = save(site, recorder.conversations[int(page_port) - 40000].frames())
    check_downloads(source, page_port, FILES | {"/page.html": page})
    check_against_tshark(site, source)


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def literal(name, value, first=0x00):
    """0x40 also adds it to the table."""
    return bytes([first, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()


def opened():
    return Conversation(8000).say(0, PREFACE + frame(4, 0, 0)).say(1, frame(4, 0, 0))


def results(conversation, query, pieces=None, handshake=True):
    return rows("-r", "-", "-e", query, stdin=pcap(timed(conversation.frames(pieces, handshake))))


GET, POST, OK = b"\x82", b"\x83", b"\x88"


def test_the_header_blocks_of_rfc_7541_appendix_c_4_however_they_are_cut():
    blocks = ["828684418cf1e3c2e5f23a6ba0ab90f4ff", "828684be5886a8eb10649cbf"]
    blocks += ["828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf"]
    data = PREFACE + b"".join(frame(1, 5, 2 * i + 1, bytes.fromhex(each)) for i, each in enumerate(blocks))
    query = "messages(http2) | select http2.request.full_uri, http2.header.count, http2.header.value[4]"
    site = "://www.example.com/"
    for cuts in ([], list(range(1, len(data))), random_cuts(random.Random(3), len(data))):
        assert results(Conversation(8000).say(0, data, cuts), query) == [
            [f"http{site}", "4", ""],
            [f"http{site}", "5", "no-cache"],
            [f"https{site}index.html", "5", "custom-value"],
        ]


def test_the_full_uri_has_the_scheme_that_the_request_states():
    def head(scheme, method, path):
        fields = {":method": method, ":scheme": scheme, ":authority": "a.example", ":path": path}
        return b"".join(literal(*each) for each in fields.items())

    talk = opened().say(0, frame(1, 5, 1, head("https", "GET", "/a")) + frame(1, 4, 3, head("https", "PUT", "/b")))
    talk.say(0, frame(0, 1, 3, b"body") + frame(1, 5, 5, head("http", "OPTIONS", "*")))
    talk.say(1, b"".join(frame(1, 5, stream, literal(":status", "200")) for stream in (1, 3, 5)))
    for query in (
        "messages(http) | where http.request | select http.request.full_uri",
        "messages(http) | where http.response | select request.http.request.full_uri",
        "messages(http2) | where http2.headers.method is not null | select http2.request.full_uri",
    ):
        assert results(talk, query) == [["https://a.example/a"], ["https://a.example/b"], ["http://a.example"]]


def test_a_field_that_a_lost_block_set_is_unknown_and_never_another():
    talk = opened().say(0, frame(1, 5, 1, GET + literal(":path", "/first", 0x40)))
    talk.say(0, frame(1, 5, 3, GET + literal(":path", "/lost", 0x40))).say(0, frame(1, 5, 5, GET + b"\xbe"))
    talk.say(0, frame(1, 5, 7, GET + literal(":path", "/new", 0x40))).say(0, frame(1, 5, 9, GET + b"\xbe"))
    query = "messages(http2) | where http2.type == 1 | select http2.streamid, http2.header.value[1]"
    later = [["5", "<unknown>"], ["7", "/new"], ["9", "/new"]]
    assert results(talk, query, talk.pieces[:3] + talk.pieces[4:]) == [["1", "/first"], *later]
    assert results(talk, query, talk.pieces[4:], handshake=False) == later
    found = results(talk, "messages(http) | select http.request.uri", talk.pieces[4:], handshake=False)
    assert found == [[target] for _, target in later]


def test_a_query_of_packets_is_told_that_it_needs_messages():
    for name in ("http2", "grpc.status", "websocket.opcode"):
        assert f"`{name}` is of messages" in run("check", "-e", f"select {name}").stderr
        assert "warning" not in run("check", "-e", f"messages | select {name}, request.{name}").stderr


def test_a_field_cannot_pose_as_another_and_cookies_are_joined():
    fields = literal(":path", "/a b") + literal("x", "1\r\nuser-agent: forged") + literal("referer: x\ny", "z")
    talk = opened().say(0, frame(1, 5, 1, GET + fields + literal("cookie", "a=1") + literal("cookie", "b=2")))
    query = "messages(http) | select http.request.uri, http.request.version, http.user_agent, http.referer, http.cookie"
    assert results(talk, query) == [["/a%20b", "HTTP/2", "", "", "a=1; b=2"]]


def test_interim_responses_resets_and_streams_that_never_end():
    talk = opened().say(0, b"".join(frame(1, 5, i, GET + literal(":path", f"/{i}")) for i in (1, 3, 5)))
    talk.say(1, frame(1, 4, 5, OK) + frame(1, 4, 3, OK + literal("content-length", "10")) + frame(0, 0, 3, b"abc"))
    talk.say(1, frame(1, 4, 1, literal(":status", "103")) + frame(1, 4, 1, OK) + frame(0, 9, 1, b"\2ab\0\0"))
    talk.say(0, frame(3, 0, 3, b"\0\0\0\x08"))
    query = """messages(http) | where http.response
        | select request.http.request.uri, http.stream_id, http.response.code, http.body_length, http.body_missed"""
    assert results(talk, query) == [
        ["/1", "1", "103", "0", "0"],
        ["/1", "1", "200", "2", "0"],
        ["/3", "3", "200", "10", "7"],
        ["/5", "5", "200", "", ""],
    ]


def test_a_request_with_only_a_host_field_names_the_server():
    """RFC 9113, section 8.3.1, lets an intermediary send one, and puts `:authority` first."""
    for fields, name in (
        (literal("host", "a.example:80"), "a.example"),
        (literal(":authority", "b.example") + literal("host", "a.example"), "b.example"),
    ):
        talk = opened().say(0, frame(1, 5, 1, GET + literal(":path", "/") + fields))
        talk.say(1, frame(1, 5, 1, OK + literal("host", "c.example")))
        assert results(talk, "conns | agg name = last(server_name) | select name") == [[name]]


def test_the_last_value_of_a_setting_holds():
    """RFC 9113, section 6.5."""
    names = {1: "header_table_size", 2: "enable_push", 3: "max_concurrent_streams", 4: "initial_window_size"}
    names |= {5: "max_frame_size", 6: "max_header_list_size", 8: "extended_connect"}
    settings = b"".join(struct.pack(">HI", i, last + (i == 5) * 16384) for last in (0, 1) for i in names)
    query = f"messages(http2) | select {', '.join(f'http2.settings.{name}' for name in names.values())}"
    assert results(opened().say(0, frame(4, 0, 0, settings)), query) == [[""] * 7] * 2 + [[*"1111", "16385", *"11"]]


@pytest.mark.parametrize("more", [[], [frame(8, 0, 0, b"\0\1\0\0")]])
def test_a_server_that_speaks_first_with_no_settings(more):
    """RFC 9113, section 3.4."""
    talk = Conversation(8000).say(1, b"".join([frame(4, 0, 0), *more])).say(0, PREFACE + frame(4, 0, 0))
    found = results(talk, "messages(http2) | select frame.number, http2.type, from_client")
    assert found == [["4", "4", "false"], *[["4", "8", "false"]] * len(more), ["5", "4", "true"]]


def test_bodies_beyond_the_limit_are_counted():
    streams = range(1, 2 * 1030, 2)
    talk = opened().say(1, b"".join(frame(1, 4, i, OK) for i in streams))
    talk.say(1, b"".join(frame(0, 1, i, b"abc") for i in streams))
    for query in ("messages(http) | agg count(http.body_length)", "messages(file) | agg count()"):
        outcome = run("-r", "-", "-e", query, stdin=pcap(timed(talk.frames())))
        assert outcome.stdout.split()[1] == "1024" and " 6 incomplete messages" in outcome.stderr


def test_the_first_stream_answers_the_request_that_upgraded():
    talk = Conversation(80).say(0, b"GET /up HTTP/1.1\r\nUpgrade: h2c\r\n\r\n")
    talk.say(1, b"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n" + frame(4, 0, 0)).say(0, PREFACE + frame(4, 0, 0))
    assert results(talk.say(1, frame(1, 5, 1, OK)), EXCHANGES) == [["40000", "/up", "200", "0"]]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_dns_over_http(version, method):
    question, answer = dns_query(0, "doh.example"), dns_response(0, "doh.example", ["192.0.2.8"])
    path = "/q?dns=" + base64.urlsafe_b64encode(question).decode().rstrip("=") if method == "GET" else "/q"
    body, kind = question * (method == "POST"), "application/dns-message"
    if version == 1:
        rest = f"\r\nContent-Type: {kind}\r\nContent-Length: %d\r\n\r\n".encode()
        talk = Conversation(80).say(0, f"{method} {path} HTTP/1.1".encode() + rest % len(body) + body)
        talk.say(1, b"HTTP/1.1 200 OK" + rest % len(answer) + answer, [90])
    else:
        head = literal(":method", method) + literal(":path", path) + literal("content-type", kind)
        talk = opened().say(0, frame(1, 4, 1, head) + frame(0, 1, 1, body) if body else frame(1, 5, 1, head))
        talk.say(1, frame(1, 4, 1, OK + literal("content-type", kind)) + frame(0, 1, 1, answer), [70])
    query = "messages(dns) | select dns.qry.name, request.dns.qry.name, dns.a[0]"
    assert results(talk, query) == [["doh.example", "", ""], ["doh.example", "doh.example", "192.0.2.8"]]


def upgraded():
    talk = Conversation(80).say(0, b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")
    return talk.say(1, b"HTTP/1.1 101 OK\r\nUpgrade: WebSocket\r\n\r\n")


MESSAGES = """messages(websocket) | select websocket.opcode, websocket.fragment.count, websocket.whole,
    length(websocket.payload), string(slice(websocket.payload, 0, 5))"""


@pytest.mark.parametrize("version", [1, 2])
def test_the_web_socket_frames_of_rfc_6455_and_7692(version):
    """Masked; in fragments with a ping between; compressed, then by reference to that; with a final block; and long."""
    data = bytes.fromhex("818537fa213d7f9f4d5158 010348656c 890548656c6c6f 80026c6f c107f248cdc9c90700 c105f200110000")
    data += bytes.fromhex("c108f348cdc9c9070000") + web_socket_frame(0x82, b"x" * 140_000)
    talk = upgraded()
    if version == 2:
        talk = opened().say(0, frame(1, 4, 1, literal(":method", "CONNECT") + literal(":protocol", "websocket")))
        data = frame(1, 4, 1, OK) + b"".join(frame(0, 0, 1, data[at : at + 9000]) for at in range(0, len(data), 9000))
    talk.say(1, data, [*range(1, 70), *range(70, len(data), 1400)])
    hello = ["true", "5", "Hello"]
    expected = [["1", "1", *hello], ["9", "1", *hello], ["1", "2", *hello], *[["1", "1", *hello]] * 3]
    assert results(talk, MESSAGES) == [*expected, ["2", "1", "false", str(128 << 10), "xxxxx"]]


def test_compressed_web_socket_messages_that_lack_their_last_byte():
    """Some senders give a whole DEFLATE stream for each message, or no bytes for an empty one."""
    payloads = [
        zlib.compress(b"first")[2:-4],
        zlib.compress(b"other")[2:-4],
        b"",
        bytes.fromhex("000500faff48656c6c6f00"),
    ]
    talk = upgraded().say(1, b"".join(web_socket_frame(0xC1, each) for each in payloads))
    assert [row[2:] for row in results(talk, MESSAGES)] == [
        ["true", str(len(text)), text] for text in ("first", "other", "", "Hello")
    ]


def test_a_web_socket_goes_on_after_gaps_but_never_decompresses_by_lost_bytes():
    packer = zlib.compressobj(wbits=-15)
    talk = upgraded().say(1, web_socket_frame(0x82, b"y" * 300), [100, 200])
    for text in (b"first", b"other words", b"other words", b"12345"):
        talk.say(1, web_socket_frame(0xC1, (packer.compress(text) + packer.flush(zlib.Z_SYNC_FLUSH))[:-4]))
    pieces = [each for i, each in enumerate(talk.pieces) if i not in (3, 6)]
    found = results(talk, MESSAGES, pieces)
    assert [row[2] for row in found] == ["false", "true", "false", "true"]
    assert [row[4] for row in found[:2] + found[3:]] == ["yyyyy", "first", "12345"] and found[2][4] in "other"
    assert "3 incomplete messages" in run("-r", "-", "-e", MESSAGES, stdin=pcap(timed(talk.frames(pieces)))).stderr
