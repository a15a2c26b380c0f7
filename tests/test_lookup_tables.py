"""A table gives the same cells however it was saved, or else a message with the line and the cause."""

import pytest

from harness import packets, pcap, rows, run

CLEAN = "net,name,weight\n10.0.0.0/8,Zoë,1.5\n192.0.2.1,lab,2.25\n"
CELLS = [["10.0.0.0/8", "Zoë", "3"], ["192.0.2.1/32", "lab", "4.5"]]
QUERY = 'table t = "t.csv"\njoin t on dst in t.net | select t.net, t.name, t.weight * 2'
PACKETS = pcap(packets("1 udp 1.1.1.1:1 > 10.0.0.2:80\n2 udp 1.1.1.1:1 > 192.0.2.1:443\n3 udp 1.1.1.1:1 > 8.8.8.8:53"))

SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian without a bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.strip().encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2.25", "2,25").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "sep line": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "title": ("Our sites, by net\n\n" + CLEAN).encode(),
    "padded title": ("Our sites,,\n,,\n" + CLEAN).encode(),
    "export details": ("Exported,today,by hand\nRows,2,\n\n" + CLEAN).encode(),
    "blank and comment lines": ("# sites\n" + CLEAN.replace("\n", "\n\n  # a, b\n") + ",,\n \n").encode(),
    "spaces": CLEAN.replace(",", " ,\u00a0").replace("\n", " \n").encode(),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()).encode(),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()).encode(),
}

REFUSED = {
    "t.csv:4: `10.0.0.256` is no net": CLEAN + "10.0.0.256,x,1\n",
    "t.csv:4: `heavy` is no float": CLEAN + "10.0.0.9,x,heavy\n",
    "t.csv:4: `1,234` is no float": CLEAN + '10.0.0.9,x,"1,234"\n',
    "t.csv:4: this row has 4 cells": CLEAN + "10.0.0.9,x,y,1\n",
    "t.csv:4: this row has 2 cells": CLEAN + "10.0.0.9,x\n",
    "t.csv:4: a quoted cell must end": CLEAN + '10.0.0.9,"x,1\n',
    "t.csv:1: a table of several columns needs a header": CLEAN.partition("\n")[2],
    "t.csv:1: two columns are named `net`": CLEAN.replace("name", "net"),
    "t.csv:1: cells may be separated by": "a,b;c\nd,e;f\n",
    "t.csv:1: `10.0.0.256` is no addr": "10.0.0.256\n10.0.0.1\n10.0.0.2\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_form(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    found = rows("-e", QUERY, "-r", "-", stdin=PACKETS, cwd=tmp_path)
    assert [[net, name, f"{float(weight):g}"] for net, name, weight in found] == CELLS


@pytest.mark.parametrize("message", REFUSED)
def test_refusal(message, tmp_path):
    (tmp_path / "t.csv").write_text(REFUSED[message])
    outcome = run("-e", QUERY, "-r", "-", stdin=PACKETS, cwd=tmp_path)
    assert outcome.status == 2 and message in outcome.stderr


@pytest.mark.parametrize(
    "text", ["80\n53", "port\n80\n53\n", "Allowed ports\n\n80 # web\n# 443\n\n 53\t\n", "80,\n53,\n"]
)
def test_one_column_list(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    query = 'table t = "t.txt"\nwhere dport in t | select dport'
    assert rows("-e", query, "-r", "-", stdin=PACKETS, cwd=tmp_path) == [["80"], ["53"]]


@pytest.mark.parametrize("cell", ["1234,5", "1,234.5", "1.234,5", "1\u00a0234,5", "1'234.5", "1.2345e3"])
def test_spellings_of_a_number(cell, tmp_path):
    (tmp_path / "t.csv").write_text(f"port;cost\n80;{cell}\n1;2\n")
    query = 'table t = "t.csv"\njoin t on dport == t.port | select t.cost + 1'
    assert rows("-e", query, "-r", "-", stdin=PACKETS, cwd=tmp_path) == [["1235.5"]]


def test_one_quoted_cell_makes_a_column_text(tmp_path):
    (tmp_path / "t.txt").write_text('10.0.0.2\n10.0.0.3\n"a.example"\n')
    query = 'table t = "t.txt"\nwhere string(dst) in t | select dport'
    assert rows("-e", query, "-r", "-", stdin=PACKETS, cwd=tmp_path) == [["80"]]


def test_many_nets(tmp_path):
    (tmp_path / "t.txt").write_text("".join(f"{8 + i % 2 * 3}.{i >> 9}.{i >> 1 & 255}.0/24\n" for i in range(100_000)))
    query = 'table t = "t.txt"\nwhere dst in t | select dst'
    assert rows("-e", query, "-r", "-", stdin=PACKETS, cwd=tmp_path) == [["8.8.8.8"]]


@pytest.mark.parametrize(
    ("cells", "key", "expected"),
    [
        ("80\n-1\n", "uint(dport) + 0xffffffffffffffaf", []),
        ("18446744073709551615\n443\n", "dport - 81 + int(dport == 443) * 81", [["443"]]),
        ("80.0\n53.5\n", "dport", [["80"]]),
        ("9007199254740993\n9007199254740992\n", "9007199254740992.0 * (dport - 52)", [["53"]]),
    ],
)
def test_a_join_on_numbers_of_two_types_is_hashed_and_exact(cells, key, expected, tmp_path):
    (tmp_path / "t.txt").write_text(cells)
    query = f'table t = "t.txt"\njoin t on {key} == t.value | select dport'
    assert rows("-e", query, "-r", "-", stdin=PACKETS, cwd=tmp_path) == expected
    assert "hash" in run("explain", "-e", query, cwd=tmp_path).stdout


def with_table(folder, text, query):
    (folder / "t.csv").write_text(text)
    return run("-e", 'table t = "t.csv"\n' + query, "-r", "-", "--no-header", stdin=PACKETS, cwd=folder)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("join t on dst in t.net | select t.name", "lab\n"),
        ("where dst in t.net | select dport", "80\n"),
        ("t | select name", "lab\n"),
        ('param name = "mine"; t | select name', "mine\n"),
    ],
)
def test_a_column_in_another_letter_case(query, expected, tmp_path):
    assert with_table(tmp_path, "NET,Name\n10.0.0.0/8,lab\n11.0.0.0/8,\n", query + " | head 1").stdout == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2023/4/3"], "2023-04-03T00:00:00"),
        (["3 Apr 2023"], "2023-04-03T00:00:00"),
        (["03-Apr-23"], "2023-04-03T00:00:00"),
        (["April 3, 2023 12:05 am"], "2023-04-03T00:05:00"),
        (["03.04.2023 17:30"], "2023-04-03T17:30:00"),
        (["03/04/2023", "25/10/2023"], "2023-04-03T00:00:00"),
        (["3/4/2023 5:30:01 PM", "n/a", "10/25/2023"], "2023-03-04T17:30:01"),
        (["04/04/2023", "2023-10-25"], "2023-04-04T00:00:00"),
    ],
)
@pytest.mark.parametrize("is_list", [False, True])
def test_dates_that_can_be_read_in_one_way(cells, expected, is_list, tmp_path):
    text = "".join(f'"{cell}"\n' if is_list else f"{cell};x\n" for cell in ["day", *cells])
    outcome = with_table(tmp_path, text, "t | head 1 | select day + 0s")
    assert outcome.stdout.startswith(expected), outcome.stderr


def test_ambiguous_dates_stay_text_and_are_named(tmp_path):
    text, doubt = "n,day\n1,03/04/2023\n", "`03/04/2023` could be day/month/year or month/day/year"
    printed = with_table(tmp_path, text, "t | select day")
    assert printed.stdout == "03/04/2023\n" and doubt in printed.stderr
    compared = with_table(tmp_path, text, "join t on t.day < ts")
    assert compared.status == 2 and doubt in compared.stderr


def test_versions_are_no_dates(tmp_path):
    assert with_table(tmp_path, "n,v\n1,1.2.10\n", "t | select v").stdout == "1.2.10\n"


@pytest.mark.parametrize("policy", ["evict", "drop"])
def test_the_longest_prefix_wins_when_memory_is_tight(folder, policy):
    hosts = "".join(f"10.{i >> 16}.{i >> 8 & 255}.{i & 255}/32,host\n" for i in range(60_000, 1, -1))
    (folder / "nets.csv").write_text(f"net,name\n10.0.0.0/8,wide\n{hosts}")
    (folder / "in").write_bytes(pcap(packets("1 udp 10.0.0.1:1 > 10.0.0.2:2")))
    query = 'table t = "nets.csv"; join one t on dst in t.net | select t.name'
    flags = ["--memory", "32MiB", "--overflow", policy, "--threads", 1]
    assert rows("-r", "in", "-e", query, *flags) == [["host"]]
