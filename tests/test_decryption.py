"""TLS between OpenSSL's and curl's own programs, decrypted with their key logs. tshark must find the same."""

import gzip
import hashlib
import hmac
import json
import random
import re
import struct
import subprocess
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import ROOT, pcap, pcapng, rows, run, tq
from harness.captures import block, section_block
from harness.conversations import Conversation, disturbed, timed
from harness.handshakes import CERTIFICATE, seal, server_hello, xor
from harness.loopback import Program, Recorder, free_port, make_certificate
from harness.marks import needs_programs
from harness.messages import client_hello, dns_query, dns_response, sized, tls_record

pytestmark = needs_programs("openssl", "curl", "tshark", "zstd")

SUITES_13 = [f"TLS_{name}" for name in "AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256".split()]
SUITES_13 += ["TLS_AES_128_CCM_SHA256", "TLS_AES_128_CCM_8_SHA256"]
CBC = ["AES128-SHA", "ECDHE-RSA-AES256-SHA", "ECDHE-RSA-AES128-SHA256", "AES256-SHA256", "ECDHE-RSA-AES256-SHA384"]
SUITES_12 = ["ECDHE-RSA-AES128-GCM-SHA256", "AES256-GCM-SHA384", "ECDHE-RSA-CHACHA20-POLY1305"]
SUITES_12 += ["AES128-CCM", "AES256-CCM", "AES128-CCM8", "AES256-CCM8", *CBC]
EXCHANGES = "messages(http) | where http.response | select dport, request.http.request.uri, http.response.code"
BODIES = "messages(file) | where decrypted | select dport, request.http.request.uri, file.sha256"


def body_of(path: str, size: int = 40_000) -> bytes:
    return random.Random(path).randbytes(size)


def request_for(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: tq.example\r\n\r\n".encode()


def response_for(path: str) -> bytes:
    return b"HTTP/1.1 200 OK\r\nContent-Length: 40000\r\n\r\n" + body_of(path)


@dataclass
class Traffic:
    recorder: Recorder
    folder: Path
    ports: dict[str, int]  # the client's, by the name of the case
    answered: list[tuple[int, str]]  # a client's port, and the path

    def conversation(self, name: str):
        return self.recorder.conversations[self.ports[name] - 40000]

    @property
    def keys(self) -> Path:
        return self.folder / "keys"

    @property
    def capture(self) -> Path:
        return self.folder / "all.pcap"

    def note(self, name: str, *paths: str) -> None:
        self.ports[name] = self.recorder.conversations[-1].client_port
        self.answered += [(self.ports[name], path) for path in paths]


def download_with_each_suite(traffic: Traffic, server: list[object]) -> None:
    """The server sends each file as a whole response."""
    cases = {name: ["--tlsv1.3", "--tls13-ciphers", name] for name in SUITES_13}
    cases |= {name: ["--tls-max", "1.2", "--ciphers", f"{name}:@SECLEVEL=0"] for name in SUITES_12}
    mac_first = {f"{name}-mac-first": cases[name] for name in CBC}
    offered = ["-cipher", "ALL:@SECLEVEL=0", "-ciphersuites", ":".join(SUITES_13)]
    for flags, chosen in (([], cases), (["-no_etm"], mac_first)):
        port = free_port()
        with Program(*server, "-accept", f"127.0.0.1:{port}", "-HTTP", *offered, *flags, cwd=traffic.folder):
            for name, options in chosen.items():
                (traffic.folder / name).write_bytes(response_for(f"/{name}"))
                with traffic.recorder.relay(port) as near:
                    command = ["curl", "-qsSk", "--noproxy", "*", *options, f"https://127.0.0.1:{near}/{name}"]
                    got = subprocess.check_output(command, env={"SSLKEYLOGFILE": traffic.keys, "PATH": "/usr/bin"})
                assert got == body_of(f"/{name}")
                traffic.note(name, f"/{name}")


def play_scripts(traffic: Traffic, server_command: list[object]) -> None:
    """The test types what both s_client and s_server send."""
    port = free_port()
    folder = traffic.folder

    def ask(path):
        return request_for(path), response_for(path)

    def play(name, flags, steps, shown_port=443):
        """A step is a request and its response, or a command of s_client and what that prints."""
        with traffic.recorder.relay(port, shown_port) as near:
            command = ["openssl", "s_client", "-connect", f"127.0.0.1:{near}", "-servername", "tq.example"]
            with Program(*command, "-keylogfile", traffic.keys, *flags, cwd=folder) as client:
                for first, second in steps:
                    if first == b"early":
                        server.await_output(request_for("/early"))
                    else:
                        client.say(first)
                        if len(first) == 2:
                            client.await_output(second)
                            continue
                        server.await_output(first)
                    server.say(second)
                    client.await_output(second)
                client.finish()
        paths = [first.split()[1].decode() for first, _ in steps if first.startswith(b"GET")]
        traffic.note(name, *["/early"] * (steps[0][0] == b"early"), *paths)

    (folder / "early").write_bytes(request_for("/early"))
    flags = ["-accept", f"127.0.0.1:{port}", "-early_data", "-client_renegotiation", "-alpn", "http/1.1"]
    with Program(*server_command, *flags) as server:
        for version, session in (("-tls1_2", "old"), ("-tls1_3", "new")):
            play(f"first{version}", [version, "-sess_out", session], [ask("/a"), ask("/b"), ask("/c")])
        play("resumed-1.2", ["-tls1_2", "-sess_in", "old"], [ask("/again")])
        play("early", ["-sess_in", "new", "-early_data", "early"], [(b"early", response_for("/early")), ask("/late")])
        # A ticket serves for early data only once.
        play("refused", ["-sess_in", "new", "-early_data", "early", "-sess_out", "newer"], [ask("/repeated")])
        play("resumed-1.3", ["-sess_in", "newer"], [ask("/again")])
        updates = [ask("/a"), (b"K\n", b"KEYUPDATE"), ask("/b"), (b"k\n", b"KEYUPDATE"), ask("/c")]
        play("updated", ["-alpn", "http/1.1"], updates)
        play("renegotiated", ["-tls1_2"], [ask("/a"), (b"R\n", b"RENEGOTIATING"), ask("/b"), ask("/c")])
        play("cbc", ["-tls1_2", "-cipher", CBC[0]], [ask("/a"), ask("/b"), ask("/c")])
        query, answer = dns_query(7, "dot.example"), dns_response(7, "dot.example", ["192.0.2.7"])
        play("dot", [], [(sized(2, query), sized(2, answer))], 853)
        play("declared", [], [(b"\xab\0\5hello\xab\0\2hi", b"\xab\0\3bye")], 7000)


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    made = Traffic(Recorder(), tmp_path_factory.mktemp("tls"), {}, [])
    key, certificate = make_certificate(made.folder)
    server = ["openssl", "s_server", "-quiet", "-key", key, "-cert", certificate]
    download_with_each_suite(made, server)
    play_scripts(made, server)
    made.capture.write_bytes(pcap(timed(made.recorder.frames())))
    return made


def decrypt(traffic, query, *flags, frames=None, keys=None):
    """The rows, the report's counts of TLS, the whole report, and stderr."""
    capture, stats = traffic.folder / "some.pcap", traffic.folder / "stats.json"
    capture.write_bytes(pcap(timed(frames)) if frames else traffic.capture.read_bytes())
    arguments = ["-r", capture, "--keylog", keys or traffic.keys, f"--stats={stats}", "--no-header", *flags]
    outcome = run(*arguments, "-e", query)
    assert outcome.status == 0, outcome.stderr
    report = json.loads(stats.read_text())
    counts = {name: count for name, count in report.get("tls", {}).items() if count}
    return [line.split(",") for line in outcome.stdout.splitlines()], counts, report, outcome.stderr


def expected_exchanges(traffic):
    return [[str(port), path, "200"] for port, path in traffic.answered]


def test_requests_statuses_and_bodies_are_those_that_were_sent(traffic):
    found, counts, report, _ = decrypt(traffic, EXCHANGES)
    assert found == expected_exchanges(traffic)
    assert (counts, report["incomplete_messages"]) == ({"decrypted": len(traffic.ports)}, 0)
    hashes = [[str(port), path, hashlib.sha256(body_of(path)).hexdigest()] for port, path in traffic.answered]
    assert decrypt(traffic, BODIES)[0] == hashes


def test_tshark_finds_the_same(traffic, tmp_path):
    command = ["tshark", "-n", "-r", traffic.capture, f"-otls.keylog_file:{traffic.keys}", "-Yhttp", "-Tfields"]
    fields = [f"-e{name}" for name in ("tcp.srcport", "tcp.dstport", "http.request.uri", "http.response.code")]
    theirs = subprocess.check_output([*command, *fields, "--export-objects", f"http,{tmp_path}"], text=True)
    ours = decrypt(traffic, "messages(http) | select sport, dport, http.request.uri, http.response.code")[0]
    assert ours == [line.split("\t") for line in theirs.splitlines()]
    exported = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.iterdir())
    assert sorted(row[2] for row in decrypt(traffic, BODIES)[0]) == exported


def test_the_scripts_did_what_their_names_say(traffic):
    query = "messages(tls) | unnest kind = tls.handshake.type | select if(from_client, sport, dport), kind, decrypted"
    found = decrypt(traffic, query)[0]

    def opened(name):
        return [int(kind) for port, kind, inside in found if int(port) == traffic.ports[name] and inside == "true"]

    assert 5 in opened("early") and 5 not in opened("refused") and opened("updated").count(24) == 3
    assert opened("renegotiated").count(20) == 4 and opened("resumed-1.2") == [20, 20]
    assert 11 in opened("first-tls1_3") and 11 not in opened("resumed-1.3")


def test_the_certificate_and_alpn_of_tls_13_are_seen(traffic):
    frames = traffic.conversation("updated").frames()
    der = subprocess.check_output(["openssl", "x509", "-in", traffic.folder / "certificate.pem", "-outform", "DER"])
    query = "messages(tls) | where x509 | select x509.subject[0], x509.sha256[0]"
    assert decrypt(traffic, query, frames=frames)[0] == [["CN=tq.example", hashlib.sha256(der).hexdigest()]]
    query = "tls_handshakes | select version, alpn, alert"
    assert decrypt(traffic, query, frames=frames)[0] == [["TLS 1.3", "http/1.1", ""]]


def test_the_service_stays_tls_and_another_field_names_what_is_inside(traffic):
    query = "agg last(service), last(inner_service) by port = least(sport, dport) | sort port"
    assert decrypt(traffic, query)[0] == [["443", "tls", "http"], ["853", "tls", "dns"], ["7000", "tls", ""]]


def test_fields_that_depend_on_the_request_work_behind_a_filter(traffic):
    query = "where tcp | messages(http) | where http.response | agg count(), count(where http.time > 0s)"
    assert decrypt(traffic, query)[0] == [[str(len(traffic.answered))] * 2]


def test_dns_over_tls(traffic):
    query = "messages(dns) | where dns.flags.response | select request.dns.qry.name, dns.a[0], dns.time > 0s"
    assert decrypt(traffic, query)[0] == [["dot.example", "192.0.2.7", "true"]]


def test_declared_types_work_inside_tls(traffic):
    fields = "mark: u8, length: u16, text: string(length)"
    framed = f"type note extends tcp {{ ports 7000\nframe 3 + length\ncheck mark == 0xab\n{fields} }}\n"
    found = decrypt(traffic, framed + "messages(note) | select note.text, inner_service")[0]
    assert found == [["hello", "note"], ["hi", "note"], ["bye", "note"]]
    plain = f"type note extends tcp when tcp.port == 7000 and mark == 0xab {{ {fields} }}\n"
    # A segment of ciphertext can start with the mark by chance.
    found = decrypt(traffic, plain + "messages | where decrypted and note | select note.text")[0]
    assert found == [["hello"], ["bye"]]


def test_stream_data_is_what_was_typed_where_there_is_a_key_and_else_the_records(traffic, tmp_path):
    (tmp_path / "keys").write_text("".join(lines_of(traffic, "updated")))
    query = "stream_data | select from_client, is_decrypted, missed, hex(data)"

    def said(name, pieces=None):
        found = decrypt(traffic, query, frames=traffic.conversation(name).frames(pieces), keys=tmp_path / "keys")[0]
        sides = [
            bytes.fromhex("".join(row[3].lstrip("'") for row in found if row[0] == side)) for side in ("true", "false")
        ]
        return sides, {row[1] for row in found}, sum(int(row[2]) for row in found)

    typed = [b"".join(map(text_for, ["/a", "/b", "/c"])) for text_for in (request_for, response_for)]
    assert said("updated") == (typed, {"true"}, 0)
    pieces = traffic.conversation("cbc").pieces
    sent = [b"".join(piece.data for piece in pieces if piece.side == side) for side in (0, 1)]
    assert said("cbc") == (sent, {"false"}, 0)
    for name, whole, kind in (("cbc", sent, "false"), ("updated", typed, "true")):
        pieces = traffic.conversation(name).pieces
        sides, kinds, missed = said(name, pieces[:20] + pieces[21:])
        assert missed and (sides[0], len(sides[1]) + missed, kinds) == (whole[0], len(whole[1]), {kind})


@pytest.mark.parametrize(
    "flags", [["--threads", 3, "--batch-size", 7, "--partitions", 3], ["--spill-after", 2], ["--no-optimize"]]
)
def test_the_result_is_the_same_however_it_is_run(traffic, flags):
    found, counts, *_ = decrypt(traffic, EXCHANGES, *flags)
    assert (found, counts) == (expected_exchanges(traffic), {"decrypted": len(traffic.ports)})


def test_repeated_and_reordered_segments_change_nothing(traffic):
    chance = random.Random(1)
    frames = []
    for each in traffic.recorder.conversations:
        frames += each.frames(disturbed(chance, each.pieces[:-2]) + each.pieces[-2:])
    assert sorted(decrypt(traffic, EXCHANGES, frames=frames)[0]) == sorted(expected_exchanges(traffic))


@pytest.mark.parametrize("name", ["first-tls1_3", "first-tls1_2", "cbc", "updated"])
def test_any_lost_segment_is_counted_and_costs_nothing_of_the_other_direction(traffic, name):
    """Each segment after the hellos is lost from one copy of the connection."""
    whole = traffic.conversation(name)
    hellos = [next(piece for piece in whole.pieces if piece.side == side) for side in (0, 1)]
    lost = [piece for piece in whole.pieces if piece.data and piece not in hellos]
    frames = []
    for port, piece in enumerate(lost, 2000):
        frames += replace(whole, client_port=port).frames([each for each in whole.pieces if each != piece])
    query = """messages(http) | select if(from_client, sport, dport), from_client, http.request.uri,
        http.response.code, request.http.request.uri, http.body_missed"""
    found, counts, *_ = decrypt(traffic, query, frames=frames)
    assert counts == {"partial": len(lost)}
    for port, piece in enumerate(lost, 2000):
        requests = [row[2] for row in found if row[:2] == [str(port), "true"]]
        responses = [row[3:] for row in found if row[:2] == [str(port), "false"]]
        assert requests == ["/a", "/b", "/c"] if piece.side else len(requests) >= 2
        assert len(responses) >= 2 if piece.side else [each[::2] for each in responses] == [["200", "0"]] * 3
        asked = [each[1] for each in responses]
        assert len(asked) == 2 or all(uri in ("", path) for uri, path in zip(asked, ["/a", "/b", "/c"], strict=True))
    true_hashes = {hashlib.sha256(body_of(path)).hexdigest() for path in ("/a", "/b", "/c")}
    assert {row[2] for row in decrypt(traffic, BODIES, frames=frames)[0]} == true_hashes | {""}


@pytest.mark.parametrize("name", ["first-tls1_3", "first-tls1_2", "cbc"])
def test_a_record_that_was_changed_is_never_shown(traffic, name):
    whole = traffic.conversation(name)
    request = [piece for piece in whole.pieces if piece.side == 0 and piece.received > 40_000][0]
    changed = replace(request, data=request.data[:-20] + bytes([request.data[-20] ^ 1]) + request.data[-19:])
    frames = whole.frames([changed if each == request else each for each in whole.pieces])
    found, counts, *_ = decrypt(traffic, "messages(http) | where from_client | select http.request.uri", frames=frames)
    assert (found, counts) == ([["/a"], ["/c"]], {"failed": 1})


def test_tls_13_needs_only_the_start_of_the_clients_hello(traffic):
    whole = traffic.conversation("first-tls1_3")
    hello, answer, *rest = whole.pieces
    query = "messages(http) | where from_client | select http.request.uri"
    for start in ([replace(hello, data=hello.data[:100]), answer], [hello]):
        found, counts, *_ = decrypt(traffic, query, frames=whole.frames(start + rest))
        assert (found, counts) == ([["/a"], ["/b"], ["/c"]], {"partial": 1})


def test_tls_after_a_proxys_connect(traffic):
    talk = Conversation(3128).say(0, b"CONNECT tq.example:443 HTTP/1.1\r\n\r\n").say(1, b"HTTP/1.1 200 OK\r\n\r\n")
    for piece in traffic.conversation("first-tls1_3").pieces[:-2]:
        talk.say(piece.side, piece.data)
    found = decrypt(traffic, EXCHANGES, frames=talk.frames())[0]
    assert [row[1] for row in found] == ["tq.example:443", "/a", "/b", "/c"]


def test_zeeks_logs_have_what_was_decrypted(tmp_path):
    example = ROOT / "docs" / "examples" / "secure"
    tq("zeek", "-r", f"{example}.pcap", "--keylog", f"{example}.keys", "--format", "json", "-o", tmp_path)
    http, ssl = ([*map(json.loads, (tmp_path / f"{name}.json").read_text().splitlines())] for name in ("http", "ssl"))
    assert [(row["uri"], row["status_code"]) for row in http[:2]] == [("/hello.txt", 200), ("/missing", 404)]
    assert http[0]["response_body_len"] == len("Hello.\n") and [row["next_protocol"] for row in ssl] == ["h2", "h2"]


def lines_of(traffic, name):
    hello = traffic.conversation(name).pieces[0].data
    return [line for line in traffic.keys.read_text().splitlines(True) if hello[11:43].hex() in line.lower()]


def test_the_report_tells_no_key_from_a_wrong_key(traffic, tmp_path):
    wrong = [line[:-9] + "00000000\n" for name in ("first-tls1_2", "updated") for line in lines_of(traffic, name)]
    only_traffic = [line for line in lines_of(traffic, "first-tls1_3") if "HANDSHAKE" not in line]
    (tmp_path / "keys").write_text("".join(wrong + only_traffic + lines_of(traffic, "cbc")))
    found, counts, *_ = decrypt(traffic, EXCHANGES, keys=tmp_path / "keys")
    assert {int(row[0]) for row in found} == {traffic.ports["first-tls1_3"], traffic.ports["cbc"]} and len(found) == 6
    assert counts == {"decrypted": 1, "partial": 1, "failed": 2, "no_key": len(traffic.ports) - 4}
    text = run("http-requests", "-r", traffic.capture, "--keylog", tmp_path / "keys").stderr
    assert "1 TLS connection decrypted\n" in text and "2 TLS connections failed" in text


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.encode("utf-16"),
    "typed": lambda text: ("# mine\n\n" + text.upper().replace(" ", " \t").replace("\n", " \n  ").strip()).encode(),
    "large": lambda text: ("".join(f"CLIENT_RANDOM {i:064x} {i:096x}\r\n" for i in range(9000)) + text).encode(),
    "returns": lambda text: ("# mine\n" + text).replace("\n", "\r").encode(),
    "large with returns": lambda text: SAVED["large"](text).replace(b"\r\n", b"\n").replace(b"\n", b"\r"),
    "long config": lambda text: (f"ECH_CONFIG {0:064} {0:02600}\n" + text).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_key_logs_as_people_save_them(traffic, tmp_path, form):
    (tmp_path / "keys").write_bytes(SAVED[form](traffic.keys.read_text()))
    found, _, _, stderr = decrypt(traffic, EXCHANGES, keys=tmp_path / "keys")
    assert (found, stderr) == (expected_exchanges(traffic), "")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_bad_line_is_named_by_its_number_only(traffic, tmp_path, newline):
    [good] = lines_of(traffic, "cbc")
    bad = [good[:-3] + "\n", good.replace("CLIENT", "CLEINT"), good[14:], good[:-2] + "g\n"]
    (tmp_path / "keys").write_text("".join([good, *bad]), newline=newline)
    found, _, _, stderr = decrypt(traffic, EXCHANGES, keys=tmp_path / "keys")
    assert len(found) == 3 and "keys: lines 2, 3, 4, 5 left out" in stderr
    assert not re.search("[0-9a-f]{12}", stderr)


def test_a_file_that_is_no_key_log_is_an_error(traffic):
    for name, cause in (("key.pem", "no line of it is of a key log"), ("absent", "No such file")):
        outcome = run("http-requests", "-r", traffic.capture, "--keylog", traffic.folder / name)
        assert (outcome.status, outcome.stdout) == (1, "") and cause in outcome.stderr


def test_the_key_log_is_never_written_to_and_an_unused_one_is_told_of(traffic):
    assert (
        run("-r", traffic.capture, "--keylog", traffic.keys, "--partial", traffic.keys, "-e", "agg count()").status == 2
    )
    assert "the key log was not used" in run("-r", traffic.capture, "--keylog", traffic.keys, "-Y", "http").stderr


def with_secrets(traffic, frames):
    secrets = traffic.keys.read_bytes()
    start = section_block()
    return (
        start + block(10, struct.pack("<II", 0x544C534B, len(secrets)) + secrets) + pcapng(timed(frames))[len(start) :]
    )


def test_secrets_in_a_pcapng_file_need_no_flag(traffic, tmp_path):
    data = with_secrets(traffic, traffic.recorder.frames())
    (tmp_path / "in.pcapng.gz").write_bytes(gzip.compress(data, 1))
    assert rows("-r", tmp_path / "in.pcapng.gz", "-e", EXCHANGES) == expected_exchanges(traffic)
    assert rows("-r", "-", "-e", EXCHANGES, stdin=data) == expected_exchanges(traffic)


def test_no_secret_is_in_a_plan_a_partial_state_or_a_report(traffic, tmp_path):
    common = ["-r", traffic.capture, "--keylog", traffic.keys, "-e", "messages(http) | agg count() by http.host"]
    stored = run(*common, "--partial", tmp_path / "part", "--share", "1/1", f"--stats={tmp_path}/stats")
    assert "tq.example" in dict(rows("merge", *common[-2:], tmp_path / "part"))
    part = (tmp_path / "part").read_bytes()
    seen = run("explain", "--analyze", *common).raw + stored.stderr.encode() + (tmp_path / "stats").read_bytes()
    seen += part + subprocess.check_output(["zstd", "-dc"], input=part[12:-128])
    for secret in re.findall(r" ([0-9a-fA-F]+)\n", traffic.keys.read_text()):
        assert secret.encode() not in seen and bytes.fromhex(secret) not in seen


def sealed_13(secret: bytes, number: int, content: bytes) -> bytes:
    """A record of TLS_AES_128_GCM_SHA256, by sections 5.2, 5.3 and 7.3 of RFC 8446."""

    def expand(label, size):
        return hmac.digest(secret, bytes([0, size]) + sized(1, b"tls13 " + label) + b"\0\1", "sha256")[:size]

    header = b"\x17\3\3" + (len(content) + 16).to_bytes(2)
    return header + seal(expand(b"key", 16), xor(expand(b"iv", 12), number.to_bytes(12)), header, content)


def stored_brotli(data: bytes) -> bytes:
    """One block that is not compressed, and an empty last one (RFC 7932)."""
    return ((len(data) - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\3"


@pytest.mark.parametrize("algorithm", [1, 2, 3])
def test_a_compressed_certificate_in_padded_records(tmp_path, algorithm):
    chain = b"\0" + sized(3, sized(3, CERTIFICATE) + sized(2, b"\0\5\0\0"))
    packers = [zlib.compress, stored_brotli, lambda data: subprocess.check_output(["zstd", "-c"], input=data)]
    body = algorithm.to_bytes(2) + len(chain).to_bytes(3) + sized(3, packers[algorithm - 1](chain))
    message, secret = b"\x19" + sized(3, body), bytes(range(32))
    talk = Conversation(443).say(0, tls_record(client_hello("a.example"))).say(1, tls_record(server_hello(0x1301)))
    talk.say(1, sealed_13(secret, 0, message[:2] + b"\x16\0\0\0") + sealed_13(secret, 1, message[2:] + b"\x16"))
    (tmp_path / "keys").write_text(f"SERVER_HANDSHAKE_TRAFFIC_SECRET {0:064} {secret.hex()}\n")
    query = "messages(tls) | where x509 | select length(x509.sha256), x509.sha256[0]"
    found = rows("-r", "-", "--keylog", tmp_path / "keys", "-e", query, stdin=pcap(timed(talk.frames())))
    assert found == [["1", hashlib.sha256(CERTIFICATE).hexdigest()]]


def test_close_notify_ends_a_body_that_has_no_length(tmp_path):
    secret = bytes(range(32))
    talk = Conversation(443).say(0, tls_record(client_hello("a.example"))).say(1, tls_record(server_hello(0x1301)))
    talk.say(1, sealed_13(secret, 0, b"HTTP/1.0 200 OK\r\n\r\nall\x17") + sealed_13(secret, 1, b"\1\0\x15"))
    (tmp_path / "keys").write_text(f"SERVER_TRAFFIC_SECRET_0 {0:064} {secret.hex()}\n")
    found = rows("-r", "-", "--keylog", tmp_path / "keys", "-e", BODIES, stdin=pcap(timed(talk.frames())))
    assert found == [["40000", "", hashlib.sha256(b"all").hexdigest()]]


def test_tls_12_after_a_hello_in_the_form_of_ssl_2_and_with_two_alerts_in_a_record(tmp_path):
    """By RFC 5246, sections 5, 6.2 and 6.3, and appendix E.2."""
    master, client_random = bytes(range(48)), bytes(16) + b"c" * 16
    chain = seed = b"key expansion" + bytes(32) + client_random
    keys = b"".join(hmac.digest(master, (chain := hmac.digest(master, chain, "sha256")) + seed, "sha256") for _ in "12")

    def sealed(number, kind, content):
        header = number.to_bytes(8) + tls_record(content, kind)[:5]
        return tls_record(header[:8] + seal(keys[16:32], keys[36:40] + header[:8], header, content), kind)

    talk = Conversation(443).say(0, bytes.fromhex("801c 01 0303 0003 0000 0010 00009c") + b"c" * 16)
    talk.say(1, tls_record(server_hello(0x9C, is_13=False)) + tls_record(b"\1", 20))
    talk.say(1, sealed(0, 22, b"\x14" + sized(3, bytes(12))) + sealed(1, 23, b"HTTP/1.0 200 OK\r\n\r\nall"))
    talk.say(1, sealed(2, 21, b"\1\x5a\1\0"))
    (tmp_path / "keys").write_text(f"CLIENT_RANDOM {client_random.hex()} {master.hex()}\n")
    source, data = ["-r", "-", "--keylog", tmp_path / "keys", "-e"], pcap(timed(talk.frames()))
    assert rows(*source, BODIES, stdin=data) == [["40000", "", hashlib.sha256(b"all").hexdigest()]]
    query = "messages(tls) | where tls.alert_message.desc is not null | select tls.alert_message.desc"
    assert rows(*source, query, stdin=data) == [["[90]"], ["[0]"]]
    assert rows(*source, "stream_data | select data", stdin=data) == [[b"HTTP/1.0 200 OK\r\n\r\nall".hex()]]


def test_a_cipher_that_tq_lacks_is_named(tmp_path):
    talk = Conversation(443).say(0, tls_record(client_hello("a.example")))
    talk.say(1, tls_record(server_hello(0x0005, is_13=False)) + tls_record(b"x" * 30, 23))
    (tmp_path / "keys").write_text(f"CLIENT_RANDOM {0:064} {1:096}\n")
    stderr = run("http-requests", "-r", "-", "--keylog", tmp_path / "keys", stdin=pcap(timed(talk.frames()))).stderr
    assert "uses TLS_RSA_WITH_RC4_128_SHA, which tq cannot decrypt" in stderr and "1 TLS connection failed" in stderr
