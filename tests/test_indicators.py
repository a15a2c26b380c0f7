"""Lists of indicators: the ways in which people write them, and the places in which they are looked for."""

import hashlib
import ipaddress
import json

import pytest

from harness import packets, pcap, rows, run, tq
from harness.carried import sized_download
from harness.conversations import Conversation, timed
from harness.handshakes import certificate_message
from harness.messages import client_hello, dns_query, dns_response, tls_record

MD5, JA4 = "0123456789abcdef" * 2, "t13d1516h2_8daaf6152771_02713d6af862"
# A line of a list, what it matches, and what it does not.
SPELLINGS = [
    ("192.0.2.7", "192.0.2.7 192.0.2.7:80", "192.0.2.70 ::ffff:192.0.2.7"),
    ("192[.]0[.]2[.]7:8443", "192.0.2.7", "192.0.2.8"),
    ("192.0.2.9/29", "192.0.2.8 192.0.2.15", "192.0.2.7 192.0.2.16"),
    ("192.0.2.5-192.0.2.17", "192.0.2.5 192.0.2.12 192.0.2.17", "192.0.2.4 192.0.2.18"),
    ("2001:DB8::/32", "2001:db8:1::1 [2001:db8::2]:80", "2001:db9::1"),
    ("[2001:db8::1]:443", "2001:db8::1", "2001:db8::2"),
    ("Evil.Example.", "evil.example A.B.EVIL.example. evil.example:8080", "notevil.example evil.example.org example"),
    ("*.evil.example", "a.evil.example evil.example", "aevil.example"),
    ("evil(dot)example  # a note on other.example", "evil.example", "other.example"),
    ("0.0.0.0 evil.example", "evil.example", "0.0.0.0"),
    ("||evil.example^", "a.evil.example", "example"),
    ("\u2022\u00a0\u201cevil[.]example\u201d", "evil.example", "example"),
    ("1. a.example, b.example; 192.0.2.7", "a.example b.example 192.0.2.7", "c.example"),
    ('17,"evil.example",reported by good.example,x.example', "evil.example", "good.example x.example"),
    ("hxxps[://]evil[.]example/", "evil.example", "example"),
    (
        "hXXp://user@EVIL[.]example:80/a/B.exe#top",
        "http://evil.example/a/B.exe http://Evil.example:80/a/B.exe?x=1",
        "evil.example http://evil.example/a/b.exe http://evil.example/a/B.exe2 http://a.evil.example/a/B.exe",
    ),
    ("192.0.2.7:81/get?id=1,2", "http://192.0.2.7:81/get?id=1,2&b", "http://192.0.2.7/get?id=1,2 192.0.2.7"),
    ("MD5: " + MD5.upper(), MD5, MD5[1:]),
    ("sha256:" + MD5 * 2, MD5 * 2, MD5),
    ("- " + JA4, JA4, JA4.replace("t", "q")),
]
ONE = pcap(packets("1 udp 192.0.2.7:1 > 10.0.0.1:2"))


def look_up(folder, text, *values):
    (folder / "list.txt").write_bytes(text)
    query = f'unnest x = {json.dumps(values)} | select indicator(x, "list.txt")'
    return run("-e", query, "--no-header", "--raw-strings", "--format", "tsv", "-r", "-", stdin=ONE, cwd=folder)


@pytest.mark.parametrize(("line", "hits", "misses"), SPELLINGS)
def test_spellings(line, hits, misses, tmp_path):
    outcome = look_up(tmp_path, line.encode(), *hits.split(), *misses.split())
    assert outcome.stderr == ""
    entries = outcome.stdout.splitlines()
    assert [bool(entry) for entry in entries] == [True] * len(hits.split()) + [False] * len(misses.split())
    assert all(entry in line for entry in entries)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_saved_files(encoding, end, tmp_path):
    text = end.join(["a.example\u00a0", "", "# caf\u00e9", " 192.0.2.0/24"]).encode(encoding)
    outcome = look_up(tmp_path, text, "a.example", "192.0.2.1")
    assert (outcome.stdout, outcome.stderr) == ("a.example\n192.0.2.0/24\n", "")


def test_the_narrowest_entry_is_given(tmp_path):
    text = b"10.0.0.0/8\n10.1.0.0/16\nb.example\na.b.example\n"
    assert look_up(tmp_path, text, "10.1.1.1", "x.a.b.example").stdout == "10.1.0.0/16\na.b.example\n"


def test_unused_lines_are_named(tmp_path):
    bad = [
        "Indicators from good.example",
        "10.0.0.256",
        "10.0.0.0/33",
        "bad@mail.example",
        MD5[1:],
        "010.1.1.1, a.example",
    ]
    outcome = look_up(tmp_path, "\n".join([*bad, "b.example"]).encode(), "b.example", "good.example", "a.example")
    assert (outcome.status, outcome.stdout) == (0, "b.example\n\n\n")
    assert outcome.stderr.splitlines()[1:-1] == [f"  list.txt:{i}: {line}" for i, line in enumerate(bad, 1)]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [([], 2, "-P list=FILE"), (["-P", "list=none.txt"], 1, "none.txt: "), (["-P", "list=/dev/null"], 2, "is empty")],
)
def test_a_list_is_needed(flags, status, cause):
    outcome = run("indicators", "-r", "-", *flags, stdin=ONE)
    assert outcome.status == status and cause in outcome.stderr


def test_a_long_list_keeps_to_the_memory_limit(tmp_path):
    first = int(ipaddress.ip_address("192.0.0.0"))
    (tmp_path / "list.txt").write_text("".join(f"{ipaddress.ip_address(first + i)}\n" for i in range(1, 400_000, 2)))
    command = ["-e", 'select indicator(src, "list.txt"), indicator(dst, "list.txt")', "-r", "-"]
    assert rows(*command, stdin=ONE, cwd=tmp_path) == [["192.0.2.7", ""]]
    (tmp_path / "list.txt").write_text("a.example\n" * 2_000_000)
    outcome = run(*command, "--memory", "32MiB", stdin=ONE, cwd=tmp_path)
    assert outcome.status == 2 and "raise --memory" in outcome.stderr


def test_each_place(tmp_path):
    secure = Conversation(443, client_port=1).say(0, tls_record(client_hello("www.sni.example")))
    secure.say(1, tls_record(certificate_message()))
    lookup = packets(f"""
        9 udp 10.0.0.5:7 > 10.0.0.53:53 hex={dns_query(1, "q.example").hex()}
        9 udp 10.0.0.53:53 > 10.0.0.5:7 hex={dns_response(1, "q.example", ["c.example", "198.51.100.1"]).hex()}
        9 icmp 203.0.113.9 > 10.0.0.5
    """)
    (tmp_path / "in.pcap").write_bytes(pcap(timed(secure.frames() + sized_download(b"abc").frames()) + lookup))
    ((ja4,),) = rows("-e", "where tls.handshake.type == 1 | select tls.handshake.ja4", "-r", tmp_path / "in.pcap")
    expected = {
        "sni.example": "server name",
        hashlib.md5(b"771,4865,21-0-16-43,,").hexdigest(): "ja3",
        ja4: "ja4",
        hashlib.sha1(certificate_message()[10:]).hexdigest(): "certificate",
        "a.example": "http host",
        "http://a.example/d/": "url",
        hashlib.md5(b"abc").hexdigest(): "file",
        "q.example": "dns query",
        "c.example": "dns answer",
        "198.51.100.0/24": "dns answer",
        "10.0.0.53": "server",
        "203.0.113.9": "client",
    }
    (tmp_path / "list.txt").write_text("\n".join(expected))
    found = tq("indicators", "-P", "list=list.txt", "-r", "in.pcap", "--format", "json", cwd=tmp_path)
    assert sorted((row["entry"], row["place"]) for row in map(json.loads, found.splitlines())) == sorted(
        expected.items()
    )
