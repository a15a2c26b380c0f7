"""Queries as people save them, their paths and surroundings; and text from packets wherever it is shown."""

import json
import os

import pytest

from harness import packets, pcap, run, tq

TRACE = pcap(packets("1700000000.5 udp len=1234 text=café\n1700000001 udp len=1000 text=cafe"))
QUERY = """# Zoë's query
param least = 100
where len > least and
  payload contains "café"  # an accent
  | select ts, share = len / 1000
stream_agg {s1.count} r1
"""
RESULT = "# q\nts,share\n2023-11-14T22:13:20.500000000Z,1.234\n# r1\ncount\n2\n"

SAVED = {
    "clean": QUERY.encode(),
    "bom": QUERY.encode("utf-8-sig"),
    "utf-16": QUERY.encode("utf-16"),
    "utf-16 without a bom": QUERY.encode("utf-16-le"),
    "latin-1": QUERY.encode("latin-1"),
    "crlf": QUERY.replace("\n", "\r\n").encode(),
    "cr": QUERY.replace("\n", "\r").encode(),
    "no last line end": QUERY.strip().encode(),
    "non-breaking spaces": QUERY.replace(" ", "\u00a0").encode(),
    "narrow spaces": QUERY.replace(" ", "\u202f").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_query_gives_the_clean_result(form, folder):
    (folder / "q.tq").write_bytes(SAVED[form])
    assert tq("q.tq", "-r", "-", stdin=TRACE) == RESULT


def test_an_import_may_be_saved_otherwise(folder):
    (folder / "lib.tq").write_bytes('def word = "café"\r\n'.encode("utf-16"))
    assert (
        tq("-e", 'import "lib.tq"; where payload contains word | select len', "-r", "-", stdin=TRACE) == "len\n1234\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_curly_quotes_are_named_with_their_place(encoding, folder):
    (folder / "q.tq").write_bytes(QUERY.replace('"café"', "“café”").replace("\n", "\r\n").encode(encoding))
    outcome = run("check", "q.tq")
    assert outcome.status == 2 and outcome.stderr.startswith("q.tq:4:20: ") and "curly quote" in outcome.stderr


def test_paths_with_spaces_and_accents(folder):
    home = folder / "Zoë's données [1]"
    home.mkdir()
    (home / "a b.pcap").write_bytes(TRACE)
    (home / "tailles é.txt").write_text("1234\n")
    (home / "mes déf.tq").write_text('table sizes = "tailles é.txt"')
    (home / "ma requête.tq").write_text('import "mes déf.tq"\nwhere len in sizes | select len')
    tq(home / "ma requête.tq", "-r", home / "a b.pcap", "-o", home / "mes résultats")
    assert (home / "mes résultats" / "ma requête.csv").read_text() == "len\n1234\n"


@pytest.mark.parametrize("form", ["csv", "table", "json", "chart"])
def test_the_locale_and_tz_change_nothing(form):
    query = (
        "where ts > 2023-11-14T22:00 | window 1d | agg x = sum(len) * 1000.5 by s = upper(string(slice(payload, 0, 5)))"
    )
    places = [{"LC_ALL": "C", "TZ": "UTC"}, {"LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo"}, {"LC_ALL": "de_DE.UTF-8"}]
    outputs = {tq("-e", query, "-r", "-", "--format", form, stdin=TRACE, env=os.environ | place) for place in places}
    assert len(outputs) == 1 and "2023-11-14T00:00:00" in outputs.pop()


HOSTILE = b"\x1b]0;x\x07\x9b2J\xc2\x9b\xe2\x80\xae\r\n\t\0\x7f\xff<b>"


def is_plain(data):
    return data.decode().replace("\n", "").isprintable()


@pytest.mark.parametrize("form", ["table", "csv", "tsv", "json", "chart", "html"])
@pytest.mark.parametrize("window", ["", "window 1s | "], ids=["ranking", "series"])
def test_packet_text_stays_text(form, window):
    trace = pcap(packets(f"1 udp hex={HOSTILE.hex()} repeat=3 step=1"))
    query = window + "agg n = count(), all = collect(string(payload), 1) by text = string(payload)"
    output = run("-e", query, "-r", "-", "--format", form, stdin=trace).raw
    assert b"]0;x" in output and is_plain(output.replace(b"\t", b"", output.count(b"\n") * 3 * (form == "tsv")))
    assert form != "html" or b"\\xff&lt;b&gt;" in output
    assert form != "json" or all(json.loads(line) for line in output.splitlines())


def test_a_file_name_stays_text_in_a_message(folder):
    name = os.fsdecode(HOSTILE.replace(b"\0", b"").replace(b"\t", b""))
    (folder / name).write_bytes(TRACE[:-1])
    outcome = run("-r", name, "-e", "agg count()")
    assert outcome.status == 3 and r"\x1b]0;x\x07\x9b2J\xc2\x9b" in outcome.stderr and is_plain(outcome.stderr.encode())


@pytest.mark.parametrize(
    ("name", "text", "is_run"),
    [
        ("hosts", "agg mine = count()", True),
        ("hosts", "127.0.0.1 localhost\n", False),
        ("hosts", "", False),
        ("summary", "agg mine = count()", False),
    ],
)
def test_a_query_file_keeps_a_name_that_was_shipped_later(folder, name, text, is_run):
    (folder / name).write_text(text)
    assert tq(name, "-r", "-", stdin=pcap(packets("1 udp"))).startswith("mine\n") == is_run
