"""Carried files: their hashes beside Python's and tshark's, what is said of missing bytes, and their extraction."""

import csv
import gzip
import hashlib
import io
import random
import resource
import stat
import struct
from dataclasses import replace

import pytest

from harness import SHARED, pcap, run, tq
from harness.carried import (
    HANDLE,
    closed,
    download,
    examples,
    ftp,
    sized_download,
    smb2,
    smb2_open,
    smb2_transfer,
    talks,
    tftp,
    upload,
)
from harness.conversations import Conversation, disturbed, timed
from harness.marks import needs_programs, needs_shared
from harness.tshark import tshark
from test_cases import VARIANTS

# Its lines that start with a dot or like a boundary test SMTP and MIME.
CONTENT = b"%PDF-1.4\r\n.\r\n--B-\r\n" + random.Random(1).randbytes(6000) + b"\r\n"
EXAMPLES = examples(CONTENT)
NAMES = {
    "form": "../up.bin",
    "smb": "dir\\plan.bin",
    "ftp": "a.bin",
    "tftp": "boot.bin",
    "mail": f"größe {'x' * 80}.bin",
}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def files(frames, *flags):
    return list(csv.DictReader(io.StringIO(tq("files", "-r", "-", *flags, stdin=pcap(timed(frames))))))


@pytest.mark.parametrize("way", EXAMPLES)
def test_each_way_of_carrying(way):
    (found,) = [row for row in files(EXAMPLES[way]) if row["name"] != "u"]
    name = next((NAMES[word] for word in way.split() if word in NAMES), "a b.bin")
    hashes = [hashlib.new(kind, CONTENT).hexdigest() for kind in ("md5", "sha1", "sha256")]
    columns = ["name", "type", "size", "complete", "missing", "md5", "sha1", "sha256"]
    assert [found[each] for each in columns] == [name, "application/pdf", str(len(CONTENT)), "true", "0", *hashes]


@pytest.mark.parametrize("seed", range(3))
def test_random_traffic(seed):
    """Many connections at once, whose segments are repeated and reordered, give each file once, however tq runs."""
    chance, queues, expected = random.Random(seed), [], []
    for port, way in enumerate(talks(b""), 50000):
        content = chance.randbytes(chance.randrange(1000, 5000))
        talk = replace(talks(content)[way], client_port=port)
        ends = [piece for piece in talk.pieces if not piece.data]
        queues.append(talk.frames(disturbed(chance, [piece for piece in talk.pieces if piece.data]) + ends))
        expected.append(sha256(content))
    frames = []
    while queues := [queue for queue in queues if queue]:
        frames.append(chance.choice(queues).pop(0))
    found, *others = (files(frames, *variant) for variant in VARIANTS)
    assert sorted(row["sha256"] for row in found if row["name"] != "u") == sorted(expected)
    assert others == [found] * len(others)


def without(frames, index):
    return frames[:index] + frames[index + 1 :]


SQUEEZED = gzip.compress(CONTENT)
GZIP = b"Content-Encoding: gzip"
FAULTS = {
    "a lost segment": (without(EXAMPLES["sized"], 6), "gap", 700),
    "a lost end": (EXAMPLES["sized"][:-1], "cut short", len(EXAMPLES["sized"][-1]) - 54),
    "no close": (download(CONTENT).frames(), "cut short", 0),
    "no last chunk": (EXAMPLES["chunked"][:-2], "cut short", 0),
    "a gap in gzip": (without(sized_download(SQUEEZED, GZIP).frames(), 6), "gap", 700),
    "a wrong checksum": (sized_download(SQUEEZED[:-8] + bytes(8), GZIP).frames(), "bad compression", 0),
    "a gap in a mail": (without(EXAMPLES["mail"], 12), "gap", 0),
    "a block that is not read": (smb2_transfer(CONTENT, [0, 2]).frames(), "gap", len(CONTENT) // 3 + 1),
    "a file that is half read": (smb2_transfer(CONTENT[:2999], [0, 1]).frames(), "cut short", 999),
    "a block that is written again": (smb2_transfer(CONTENT, [0, 1, 2, 0], writes=True).frames(), "cut short", 0),
    "a gap in FTP": (without(EXAMPLES["ftp"], 12), "gap", 700),
    "a lost block of TFTP": (tftp(CONTENT)[:3] + tftp(CONTENT)[5:], "gap", 512),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_file_that_is_not_whole_has_no_hash(fault):
    frames, problem, missing = FAULTS[fault]
    (found,) = files(frames)
    assert [found[each] for each in ("complete", "problem", "missing", "sha256")] == [
        "false",
        problem,
        str(missing),
        "",
    ]


@pytest.mark.parametrize(
    ("frames", "problem"),
    [
        (sized_download(b"abc", b"Content-Range: bytes 0-2/9", status=b"206 Part").frames(), "range"),
        (sized_download(b"abc", b"Content-Range: bytes 0-2/3", status=b"206 Part").frames(), ""),
        (ftp(b"abc", b"REST 6", b"RETR a"), "range"),
        (sized_download(b"abc", b"Content-Encoding: zstd").frames(), "encoded"),
    ],
)
def test_what_was_sent_in_full_has_its_hash(frames, problem):
    assert [(row["problem"], row["sha256"]) for row in files(frames)] == [(problem, sha256(b"abc"))]


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        (b'filename="Plan =?utf-8?Q?f=C3=BCr?= =?utf-8?B?IE1haQ==?=.pdf"', "Plan für Mai.pdf"),
        (b'filename*0="=?utf-8?Q?f=C3"; filename*1="=BCr?=.pdf"', "für.pdf"),
        (b'filename="a=?b?c?=d"', "a=?b?c?=d"),
        (b"".join(b"filename*%d=ab; " % i for i in range(20)) + b"filename*20=.exe", "ab" * 20 + ".exe"),
    ],
    ids=["encoded words after text", "an encoded word in pieces", "no encoded word", "many pieces"],
)
def test_a_files_name(parameters, name):
    frames = sized_download(b"abc", b"Content-Disposition: attachment; " + parameters).frames()
    assert [row["name"] for row in files(frames)] == [name]


def test_the_pipes_of_one_smb_session_hide_no_share_of_another():
    """A tree's number is unique only within its session (MS-SMB2, 3.3.1.9)."""
    pipes = bytearray(smb2(3, 50, struct.pack("<HB13x", 16, 2), True))
    pipes[44:52] = struct.pack("<Q", 8)
    talk = smb2_open("a.bin", 3).say(1, bytes(pipes))
    talk.say(0, smb2(8, 3, struct.pack("<HHIQ16s17x", 49, 0, 3, 0, HANDLE)))
    talk.say(1, smb2(8, 3, struct.pack("<HBxI8x", 17, 80, 3) + b"abc", True))
    assert [(row["name"], row["sha256"]) for row in files(talk.frames())] == [("a.bin", sha256(b"abc"))]


def test_a_listing_and_an_empty_body_are_no_files():
    assert files(ftp(b"a.bin\r\n", b"LIST") + closed(download(b"")).frames()) == []


def test_an_announced_port_hides_no_other_connection():
    control = Conversation(21, client_port=9).say(1, b"227 (1,2,3,4,0,80)\r\n").frames()
    later = replace(sized_download(b"abc"), port=200 * 256 + 10)
    found = files(control + EXAMPLES["sized"] + EXAMPLES["ftp"] + later.frames())
    assert [row["source"] for row in found] == ["HTTP", "FTP_DATA", "HTTP"]


def test_decompression_stops_at_its_cap():
    bomb = gzip.compress(bytes(96 << 20), 6)
    query = "messages(file) | select file.size, file.problem"
    found = tq(
        "-e",
        query,
        "--no-header",
        "--memory",
        "48MiB",
        "-r",
        "-",
        stdin=pcap(timed(sized_download(bomb, GZIP).frames())),
    )
    size, problem = found.strip().split(",")
    assert problem == "too large" and 64 << 20 < int(size) <= (64 << 20) + 100 * len(bomb)


def test_a_window_that_does_not_fit_is_no_bad_compression():
    """The stream asks for a window of 16 MiB, and starts a stored block of that size (RFC 7932, 9.1 and 9.2)."""
    start = (0b1111 | 2 << 5 | 0xFFFFFF << 7 | 1 << 31).to_bytes(4, "little")
    talk = download(start + bytes(100), b"Content-Encoding: br")
    frames = [frame for port in range(1, 5) for frame in replace(talk, client_port=port).frames()]
    outcome = run("files", "-r", "-", "--memory", "48MiB", "--overflow", "fail", stdin=pcap(timed(frames)))
    assert outcome.status == 1 and "more memory" in outcome.stderr


def test_shares_by_hosts_merge(tmp_path):
    query = ["-e", "messages(file) | agg files = count(), bytes = sum(file.size)"]
    other = replace(sized_download(b"abc"), client="10.0.0.9")
    (tmp_path / "in.pcap").write_bytes(pcap(timed(EXAMPLES["ftp"] + EXAMPLES["tftp"] + other.frames())))
    for share in "123":
        tq(*query, "-r", "in.pcap", "--partial", f"{share}.tqp", "--share", f"{share}/3", cwd=tmp_path)
    assert tq("merge", *query, "1.tqp", "2.tqp", "3.tqp", cwd=tmp_path) == f"files,bytes\n3,{2 * len(CONTENT) + 3}\n"


class TestExtraction:
    @staticmethod
    def extract(folder, frames, *flags, **options):
        outcome = run("extract-files", "-r", "-", "-o", "out", *flags, stdin=pcap(timed(frames)), cwd=folder, **options)
        return outcome, {path.name: path for path in folder.rglob("*") if path.is_file()}

    @pytest.mark.parametrize("variant", VARIANTS[3:])
    def test_files_are_named_by_their_hashes(self, variant, tmp_path):
        script = b"#!/bin/sh\necho hello\n"
        frames = EXAMPLES["chunked gzip"] + EXAMPLES["smb read"] + replace(upload(script), client_port=9).frames()
        _, found = self.extract(tmp_path, frames, *variant, "-P", "types=pdf|shell")
        assert found.keys() == {"extracted.csv", sha256(CONTENT), sha256(script)}
        for name, path in found.items():
            assert path.parent == tmp_path / "out" and not path.stat().st_mode & (
                stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH
            )
            assert name == "extracted.csv" or sha256(path.read_bytes()) == name

    def test_what_there_is_of_a_file_is_marked(self, tmp_path):
        _, found = self.extract(tmp_path, download(CONTENT).frames())
        assert found[sha256(CONTENT) + ".partial"].read_bytes() == CONTENT

    def test_a_name_from_the_wire_cannot_leave_the_folder(self, tmp_path):
        query = "messages(file_piece) | select file.uid, file.piece, save_as = file.name"
        tq("-e", query, "-r", "-", "-o", "out", stdin=pcap(timed(EXAMPLES["form"])), cwd=tmp_path)
        assert [path.name for path in tmp_path.rglob("*")] == ["out", "%2E.%2Fup.bin"]

    def test_a_failed_write_leaves_nothing(self, tmp_path):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        outcome, found = self.extract(tmp_path, EXAMPLES["sized"], preexec_fn=limit)
        assert (outcome.status, found) == (1, {}) and "File too large" in outcome.stderr

    def test_it_needs_a_folder(self):
        outcome = run("extract-files", "-r", "-")
        assert outcome.status == 2 and "-o DIR" in outcome.stderr


@needs_shared
@needs_programs("tshark")
@pytest.mark.parametrize(
    ("capture", "protocol"),
    [
        ("large-web-browsing.pcap", "http"),
        ("large-desktop-mixed.pcap", "http"),
        ("vxlan-http.pcap", "http"),
        ("../agreement/captures/zeek-smb-smb2readwrite.pcap", "smb"),
        ("../agreement/captures/zeek-ftp-ipv6.pcap", "ftp-data"),
        ("../agreement/captures/ndpi-tftp.pcap", "tftp"),
    ],
)
def test_beside_tshark(capture, protocol, tmp_path):
    tshark(capture, "-Q", "--export-objects", f"{protocol},{tmp_path}")
    theirs = {sha256(path.read_bytes()) for path in tmp_path.iterdir() if path.stat().st_size}
    ours = csv.DictReader(io.StringIO(run("files", "-r", SHARED / "captures" / capture).stdout))
    assert theirs and {row["sha256"] for row in ours} - {""} == theirs
