"""QUIC, DTLS, certificates and SSH, and the naming of services."""

import hashlib
import itertools

import pytest

from harness import packets, pcap, rows, tq
from harness.conversations import Conversation, timed
from harness.handshakes import (
    CERTIFICATE,
    QUIC_1_ALIAS,
    QUIC_2,
    certificate_message,
    dtls_client_hello,
    dtls_fragment,
    quic_initial,
    server_hello,
    ssh_start,
)
from harness.messages import client_hello, sized, tls_record

HELLO = client_hello("a.example", 100)
# From appendix A.3 of RFC 9001 and of RFC 9369.
SERVER_INITIALS = {
    1: "cf000000010008f067a5502a4262b5004075c0d95a482cd0991cd25b0aac406a5816b6394100f37a1c69797554780bb38cc5a99f5ede"
    "4cf73c3ec2493a1839b3dbcba3f6ea46c5b7684df3548e7ddeb9c3bf9c73cc3f3bded74b562bfb19fb84022f8ef4cdd93795d77d06edbb"
    "7aaf2f58891850abbdca3d20398c276456cbc42158407dd074ee",
    QUIC_2: "dc6b3343cf0008f067a5502a4262b5004075d92faaf16f05d8a4398c47089698baeea26b91eb761d9b89237bbf87263017915358"
    "230035f7fd3945d88965cf17f9af6e16886c61bfc703106fbaf3cb4cfa52382dd16a393e42757507698075b2c984c707f0a0812d8cd5a6"
    "881eaf21ceda98f4bd23f6fe1a3e2c43edd9ce7ca84bed8521e2e140",
}


@pytest.fixture
def ask(tmp_path):
    def run(query, transport, *payloads):
        """Each payload is from the client, unless it is given as (bytes,)."""
        ends, lines, sent = ["10.0.0.1:4000", "192.0.2.1:4433"], [], [0, 0]
        for i, payload in enumerate(payloads):
            side, data = (1, payload[0]) if isinstance(payload, tuple) else (0, payload)
            numbers = f"seq={sent[side]} ack={sent[1 - side]}" if transport == "tcp" else ""
            lines.append(f"{i + 1} {transport} {ends[side]} > {ends[1 - side]} {numbers} hex={data.hex()}")
            sent[side] += len(data)
        (tmp_path / "a.pcap").write_bytes(pcap(packets("\n".join(lines))))
        return tq("-e", query, "-r", "a.pcap", cwd=tmp_path).splitlines()[1:]

    return run


@pytest.mark.parametrize("version", SERVER_INITIALS)
def test_the_servers_initial_packets_of_the_rfcs(ask, version):
    query = "messages | select service, server_name, tls.handshake.type[0], tls.session.cipher_name"
    found = ask(query, "udp", quic_initial(0, [(0, HELLO)], version), (bytes.fromhex(SERVER_INITIALS[version]),))
    assert found == ["quic,a.example,1,", "quic,a.example,2,TLS_AES_128_GCM_SHA256"]


def test_a_quic_hello_in_pieces_of_any_order(ask):
    pieces = [[(60, HELLO[60:90]), (0, HELLO[:20])], [(10, HELLO[10:60])], [(90, HELLO[90:])]]
    query = "messages | where tls.handshake.type == 1 | select frame.number, tls.handshake.extensions_server_name"
    for order in itertools.permutations(quic_initial(i, each) for i, each in enumerate(pieces)):
        assert ask(query, "udp", *order) == ["3,a.example"]


@pytest.mark.parametrize(("first", "second"), [(700, 701), (767, 768), (768, 767), (0, 129), (0, 255)])
def test_a_quic_packet_that_has_only_the_low_byte_of_its_number(ask, first, second):
    """Firefox starts at a random number below 1,024."""
    pieces = quic_initial(first, [(0, HELLO[:50])], width=2), quic_initial(second, [(50, HELLO[50:])])
    assert ask("messages | agg last(server_name)", "udp", *pieces) == ["a.example"]


def test_metas_other_name_for_quic_1(ask):
    initial = quic_initial(0, [(0, HELLO)], QUIC_1_ALIAS)
    assert ask("messages | select server_name", "udp", initial) == ["a.example"]


def test_dtls_from_before_the_standard(ask):
    hellos = dtls_client_hello(HELLO, b"\1\0"), server_hello(0x35, is_13=False).replace(b"\3\3", b"\1\0", 1)
    client, server = (b"\x16\1\0" + dtls_fragment(0, each, 0, 999)[3:] for each in hellos)
    query = "messages | select dtls.handshake.extensions_server_name, dtls.session.version_name, dtls.session.cipher"
    assert ask(query, "udp", client, (server,)) == ["a.example,,", ",DTLS 0.9,53"]


@pytest.mark.parametrize("by_server", [False, True])
def test_dtls_13_is_established_by_data_that_follows_the_clients_answer(ask, by_server):
    """The server's first data proves nothing, since it may come before the client's Finished (RFC 9147)."""
    hello = server_hello(0x1301).replace(b"\3\3", b"\xfe\xfd", 1).replace(b"\3\4", b"\xfe\xfc", 1)
    hellos = dtls_fragment(0, dtls_client_hello(HELLO), 0, 999), (dtls_fragment(0, hello, 0, 999),)
    handshake, data = (bytes([0x2C | epoch, 0, 0]) + sized(2, bytes(24)) for epoch in (2, 3))
    sent = [*hellos, (handshake,), (data,), handshake, (data,) if by_server else data]
    assert ask("messages(dtls) | select dtls.session.established", "udp", *sent) == ["false"] * 5 + ["true"]


@pytest.mark.parametrize("identifier", [b"\xee", b"\0\0\0\7", b"\0\x09" + bytes(6), b"\xc1" * 20])
def test_dtls_12_with_a_connection_id(ask, identifier):
    """A resumed session, whose encrypted records have the ID before their length (RFC 9146, section 4)."""
    change = b"\x14\xfe\xfd" + bytes(8) + sized(2, b"\1")
    sealed = b"\x19\xfe\xfd\0\1" + bytes(6) + identifier + sized(2, b"\xab" * 41)
    client = dtls_fragment(0, dtls_client_hello(HELLO), 0, 999)
    server = dtls_fragment(0, server_hello(0xC0A8, is_13=False).replace(b"\3\3", b"\xfe\xfd", 1), 0, 999)
    sent = client, (server + change + sealed,), change + sealed, sealed * 2
    found = ask("select dtls.handshake.type, dtls.record.content_type", "udp", *sent)
    assert found == ["[1],[22]", '[2],"[22,20,25]"', ',"[20,25]"', ',"[25,25]"']
    found = ask("messages(dtls) | select dtls.record.content_type[0], dtls.session.established", "udp", *sent)
    assert found == ["22,false", "22,false", "20,false", "25,false", "20,true", *["25,true"] * 3]


SSL_2_HELLO = bytes.fromhex("8022 01 0303 0009 0000 0010 00002f 010080 00c013") + b"c" * 16


@pytest.mark.parametrize("start", ["", "messages(tls) |", "reassemble |"])
def test_a_hello_in_the_form_of_ssl_2(ask, start):
    """The suites and the random are by RFC 5246, appendix E.2, and the other values are tshark's."""
    query = f"""{start} select tls.record.content_type, tls.record.version, tls.record.length, tls.handshake.type,
        tls.handshake.version, tls.handshake.ja3, tls.handshake.ja4, tls.handshake.session_id_length,
        tls.handshake.ciphersuite, hex(tls.handshake.random)"""
    assert ask(query, "tcp", SSL_2_HELLO) == [f',[2],[34],[1],771,,,0,"[47,49171]",{"00" * 16}{"63" * 16}']


@pytest.mark.parametrize("handshake", [False, True])
def test_a_hello_in_the_form_of_ssl_2_in_pieces_and_its_answer(handshake):
    query = "messages(tls) | select src, tls.handshake.type, tls.session.cipher"
    for cuts in ([], [1], [2], [5], [10], [11], list(range(1, len(SSL_2_HELLO)))):
        talk = Conversation(4433).say(0, SSL_2_HELLO, cuts).say(1, tls_record(server_hello(0x2F, is_13=False)))
        found = rows("-r", "-", "-e", query, stdin=pcap(timed(talk.frames(handshake=handshake))))
        assert found == [["10.0.0.1", "[1]", ""], ["192.0.2.1", "[2]", "47"]]


def test_only_lengths_that_add_up_make_a_hello_of_ssl_2(ask):
    query = "conns | agg service = last(service), hellos = count(tls.handshake.type) | select service, hellos"
    assert ask(query, "tcp", SSL_2_HELLO) == ["tls,1"]
    for at in (1, 2, 3, 6, 8, 10):
        assert ask(query, "tcp", SSL_2_HELLO[:at] + b"\x30" + SSL_2_HELLO[at + 1 :]) == [",0"]


@pytest.mark.parametrize("minor", [5, 255])
def test_a_clients_hello_in_a_record_of_any_minor_version(ask, minor):
    """RFC 5246, appendix E.1."""
    record = bytes([22, 3, minor]) + sized(2, HELLO)
    query = "select tls.handshake.extensions_server_name"
    assert ask(query, "tcp", record) == ["a.example"]
    for cut in (3, 5, 6, 9, 50):
        assert ask(f"messages(tls) | {query}", "tcp", record[:cut], record[cut:]) == ["a.example"]


def test_a_certificate_url_hides_no_message_after_it(ask):
    url = b"\x15" + sized(3, b"\0" + sized(2, sized(2, b"http://a.example/") + b"\1" + bytes(20)))
    record = tls_record(url + b"\x10" + sized(3, sized(1, bytes(32))))
    for start in ("", "messages(tls) |"):
        assert ask(f"{start} select tls.handshake.type", "tcp", record) == ['"[21,16]"']


def test_alerts_that_share_a_record(ask):
    """RFC 5246, section 6.2.1. The second record is long enough to be an encrypted alert."""
    query = "select tls.alert_message.level, tls.alert_message.desc"
    assert ask(query, "tcp", tls_record(b"\1\x70\2\x28", 21), tls_record(b"\1\0" * 6, 21)) == [
        '"[1,2]","[112,40]"',
        ",",
    ]


@pytest.mark.parametrize(
    ("cipher", "parameters", "group"),
    [
        (0xC02F, b"\3\0\x1d" + sized(1, bytes(32)), "x25519"),
        (0xC035, sized(2, b"hint") + b"\3\0\x17" + sized(1, bytes(65)), "secp256r1"),
        (0x009E, sized(2, b"\xff" * 768) + sized(2, b"\2"), "none"),
        (0x008C, sized(2, b"h" * 768), "none"),
    ],
    ids=["ECDHE", "ECDHE_PSK", "DHE of 6144 bits", "PSK with a long hint"],
)
def test_the_group_of_a_servers_key_exchange(ask, cipher, parameters, group):
    reply = tls_record(server_hello(cipher, is_13=False) + b"\x0c" + sized(3, parameters))
    assert ask('messages | agg last(tls.session.group_name) ?? "none"', "tcp", tls_record(HELLO), (reply,)) == [group]


def test_a_dtls_hello_in_pieces_of_any_order(ask):
    hello = dtls_client_hello(HELLO)
    pieces = [dtls_fragment(i, hello, *span) for i, span in enumerate([(0, 50), (40, 120), (120, 999)])]
    query = "messages | where dtls.handshake.extensions_server_name is not null | select service, server_name"
    for order in itertools.permutations(pieces):
        assert ask(query, "udp", *order) == ["dtls,a.example"]


def test_webrtc_has_stun_dtls_and_rtcp_in_one_flow(ask):
    request, response = (kind + b"\0\0\x21\x12\xa4\x42" + bytes(12) for kind in (b"\0\1", b"\1\1"))
    hello = dtls_client_hello(HELLO)
    report = b"\x80\xc9\0\1" + bytes(4)
    halves = dtls_fragment(0, hello, 0, 50), dtls_fragment(1, hello, 50, 999)
    sent = [request, halves[0], (response,), halves[1], report]

    def frames(operator, condition="true", sent=sent):
        return [int(each) for each in ask(f"{operator} | where {condition} | select frame.number", "udp", *sent)]

    assert frames("messages(stun, dtls, rtcp)") == [1, 2, 3, 4, 5]
    assert frames("messages(stun, dtls)", "dtls.handshake.extensions_server_name is not null") == [4]
    assert frames("messages(stun, dtls)", "request.stun") == [3]
    assert frames("messages", "stun or dtls.handshake.extensions_server_name is not null") == [1, 3, 4]
    assert frames("messages(rtcp)") == [5]
    assert frames("messages(stun)", sent=sent[1:]) == [2]
    assert ask("agg last(service), last(server_name)", "udp", *sent) == ["stun,a.example"]


def test_a_certificate_across_segments(ask):
    reply = tls_record(server_hello(0x2F, is_13=False)) + tls_record(certificate_message())
    query = """messages | where x509 | select x509.subject[0], x509.key_bits[0], x509.self_signed[0], x509.sha256[0],
        certifies(x509.certificate[0], "a.example"), certifies(x509.certificate[0], "b.example")"""
    found = ask(query, "tcp", tls_record(HELLO), (reply[:200],), (reply[200:],))
    assert found == [f"CN=a.example,1024,true,{hashlib.sha256(CERTIFICATE).hexdigest()},true,false"]


def test_ssh_agrees_on_the_clients_first_choice(ask):
    query = "messages | agg last(service), first(ssh.session.cipher), first(ssh.kex.hassh)"
    found = ask(query, "tcp", ssh_start("a", "x,aes256-ctr,aes128-ctr"), (ssh_start("b", "aes128-ctr,aes256-ctr"),))
    hassh = hashlib.md5(b"curve25519-sha256;x,aes256-ctr,aes128-ctr;hmac-sha2-256;none").hexdigest()
    assert found == [f"ssh,aes256-ctr,{hassh}"]


@pytest.mark.parametrize(
    ("transport", "payloads", "service"),
    [
        ("tcp", [b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"], "http"),
        ("tcp", [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"], "http2"),
        ("tcp", [b"\x13BitTorrent protocol" + bytes(48)], "bittorrent"),
        ("udp", [bytes([0x80, 0, 0, i]) + bytes(7) + b"\7" + bytes(160) for i in (1, 2)], "rtp"),
        ("udp", [bytes([0x80, 0, 0, i]) + bytes(7) + bytes([i]) + bytes(160) for i in (1, 2)], "none"),
        ("tcp", [hashlib.sha512(b"noise").digest()], "none"),
    ],
)
def test_a_service_goes_by_content(ask, transport, payloads, service):
    assert ask('agg last(service) ?? "none"', transport, *payloads) == [service]


def test_the_guess_at_rtp_leaves_bacnet_and_quic(tmp_path):
    bacnet, initial = bytes.fromhex("810b000c0120ffff00ff1008"), quic_initial(0, [(0, HELLO)])
    payloads = [bacnet, bytes([initial[0] & 0xBF]) + initial[1:], bacnet + b"\0"]
    lines = [f"1 udp 10.0.0.1:47808 > 10.0.0.2:47808 hex={each.hex()}" for each in payloads]
    found = tq("-e", "select rtp", "-r", "-", stdin=pcap(packets("\n".join(lines))))
    assert found.split()[1:] == ["false", "false", "true"]
