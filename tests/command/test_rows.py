"""Files of rows as input: what tq and pyarrow write, as people save it, through pipes, and in bounded memory."""

import csv
import gzip
import io
import json
import random
from datetime import date, datetime, timezone
from decimal import Decimal

import pytest

from harness import TQ, rows, run, tq
from harness.marks import needs_module

SAMPLE = TQ.parent / "sample.pcap"
COLUMNS = "select ts, src, net = prefix(src, 24, 48), eth.src, dport, syn = tcp.flags.syn, half = len / 2, dns.qry.name"
QUESTION = "window 10s | agg count(where src in net and syn), sum(dport), sum(half), min(eth.src), max(dns.qry.name)"


@pytest.mark.parametrize("form", ["csv", "tsv", "json", "arrow", "feather", "zeek"])
@pytest.mark.parametrize("way", ["file", "compressed pipe"])
def test_tq_reads_its_own_output_back(form, way, tmp_path):
    (tmp_path / "out").write_bytes(run("-r", SAMPLE, "-e", COLUMNS, "--format", form).raw)
    source = {"stdin": gzip.compress((tmp_path / "out").read_bytes())} if way != "file" else {}
    found = tq("-r", "-" if source else tmp_path / "out", "-e", QUESTION, **source)
    assert found == tq("-r", SAMPLE, "-e", f"{COLUMNS} | {QUESTION}")


def test_arrow_keeps_every_type(tmp_path):
    query = 'select flow, gap = frame.time_delta, data = slice(payload, 0, 3), dns.a, dns.qry.names, text = "10.0.0.1"'
    tq("-r", SAMPLE, "-e", query + ' | write "out.arrows"', cwd=tmp_path)
    assert tq("check", "-e", "packets", "-r", tmp_path / "out.arrows") == tq("check", "-e", query)
    assert tq("-r", tmp_path / "out.arrows") == tq("-r", SAMPLE, "-e", query)


def test_a_query_that_fits_packets_too_finds_rows_in_a_pipe():
    assert rows("-r", "-", "-e", "agg count(), min(src)", stdin=b"src,n\nb,1\na,2\n") == [["2", "a"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_over_many_blocks(encoding, line_end, tmp_path):
    chance = random.Random(1)
    names = ["café", "a, b", 'say "x"', "two\nlines", "plain"]
    table = [(i, chance.choice(names)) for i in range(12_000)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("n", "name"), *table])
    (tmp_path / "in.csv").write_bytes(text.getvalue().replace("\n", line_end).encode(encoding))
    found = tq("-r", tmp_path / "in.csv", "-e", "agg total = sum(n) by name", "--format", "json").splitlines()
    expected = {name: sum(i for i, each in table if each == name) for name in names}
    assert {row["name"]: row["total"] for row in map(json.loads, found)} == expected


def test_json_after_a_remark_is_sampled_as_far_as_any(tmp_path):
    (tmp_path / "in.json").write_text("# a remark\n" + '{"a": 1}\n' * 40_000 + '{"a": 1, "late": 7}\n')
    assert rows("-r", "in.json", "-e", "agg sum(a), sum(late)", cwd=tmp_path) == [["40001", "7"]]


def test_a_misfit_far_beyond_the_sample_is_located(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n" + "1,2\n" * 100_000 + "1.5,2\n")
    done = run("-r", "in.csv", "-e", "agg sum(a)", cwd=tmp_path)
    assert done.status == 1 and "in.csv:100002: `1.5` is no int" in done.stderr
    assert rows("-r", "in.csv", "-e", "agg sum(a)", "--column", "a=float", cwd=tmp_path) == [["100001.5"]]
    assert rows("-r", "in.csv", "-e", "agg sum(b)", cwd=tmp_path) == [["200002"]]


@pytest.mark.parametrize("text", ['{"a": 1}\n{"a": 2}\n{"a', "a,b\n1,1\n2,2\n3", 'a,b\n1,1\n2,2\n3,"x'])
def test_a_log_that_ends_inside_a_row_gives_the_rest_and_says_so(text):
    done = run("-r", "-", "-e", "agg sum(a)", "--no-header", stdin=text.encode())
    assert (done.status, done.stdout) == (3, "3\n") and "cut short in line" in done.stderr


def test_a_query_of_sources_alone_needs_no_other_input(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    assert rows("-e", 'source a = "a.csv"; a | select y', cwd=tmp_path) == [["2"]]


def test_partial_states_of_rows_merge(tmp_path):
    for name in "12":
        (tmp_path / f"{name}.csv").write_text(f"k,v\na,{name}\n")
        tq("-e", "agg sum(v) by k", "-r", f"{name}.csv", "--partial", name, cwd=tmp_path)
    assert rows("merge", "-e", "agg sum(v) by k", "--rows-like", "1.csv", "1", "2", cwd=tmp_path) == [["a", "3"]]


def arrow_table():
    import pyarrow as pa

    return pa.table(
        {
            "time": pa.array(
                [datetime(1970, 1, 1, 0, 0, i, tzinfo=timezone.utc) for i in (1, 2)], pa.timestamp("ms", "UTC")
            ),
            "small": pa.array([-1, None], pa.int8()),
            "wide": pa.array([4_000_000_000, 1], pa.uint32()),
            "ratio": pa.array([0.5, None], pa.float32()),
            "price": pa.array([Decimal("1.25"), Decimal("-2")]),
            "day": [date(1970, 1, 2), None],
            "kind": pa.array(["a", None]).dictionary_encode(),
            "long": pa.array(["x", ""], pa.large_string()),
            "view": pa.array(["short", "more than twelve bytes"], pa.string_view()),
            "host": ["10.0.0.1", "::1"],
            "nested": [{"port": 80, "up": True}, None],
            "sizes": [[1, 2], []],
            "nothing": pa.nulls(2),
        }
    )


ARROW_ROWS = [
    [
        "1.000000000",
        "-1",
        "4000000000",
        "0.5",
        "1.25",
        "86400.000000000",
        "a",
        "x",
        "short",
        "10.0.0.1",
        "80",
        "true",
        "[1,2]",
        "",
    ],
    ["2.000000000", "", "1", "", "-2", "", "", "", "more than twelve bytes", "::1", "", "", "[]", ""],
]


@needs_module("pyarrow")
@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_what_pyarrow_writes(compression, tmp_path):
    from pyarrow import feather

    feather.write_feather(arrow_table(), tmp_path / "in.feather", compression=compression, chunksize=1)
    assert rows("-r", tmp_path / "in.feather") == ARROW_ROWS
    assert rows("-r", tmp_path / "in.feather", "-e", "where host in 10.0.0.0/8 | select ts") == [["1.000000000"]]
    whole = (tmp_path / "in.feather").read_bytes()
    done = run(
        "-r", "-", "-e", "agg count()", stdin=whole[: whole.rindex(b"\xff\xff\xff\xff", 0, len(whole) * 2 // 3) + 20]
    )
    assert done.status == 3 and "cut short inside a batch" in done.stderr


def arrow_file(**columns) -> bytes:
    import pyarrow as pa

    table, sink = pa.table(columns), io.BytesIO()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def json_rows(data: bytes, *flags: str) -> list[dict]:
    text = tq("-r", "-", "-e", "packets", "--format", "json", "--time", "epoch", *flags, stdin=data)
    return [json.loads(line) for line in text.splitlines()]


@needs_module("pyarrow")
@pytest.mark.parametrize("writer", ["arrow-rs", "Polars"])
def test_arrow_files_that_start_otherwise_than_the_format_says(writer):
    """The one pads the magic number to 64 bytes, and the other leaves out the schema's mark and size."""
    whole = arrow_file(n=[1, 2], name=["a", "b"])
    data = whole[:8] + (bytes(56) + whole[8:] if writer == "arrow-rs" else whole[16:])
    assert json_rows(data) == [{"n": 1, "name": "a"}, {"n": 2, "name": "b"}]


@needs_module("pyarrow")
def test_arrows_numbers_of_every_width():
    import pyarrow as pa

    values = [1.25, -2.5, 0, None]
    decimals = [None if each is None else Decimal(each) for each in values]
    types = pa.decimal32(9, 2), pa.decimal64(18, 2), pa.decimal128(38, 2), pa.decimal256(76, 2), pa.decimal256(76, 50)
    columns = {f"d{i}": pa.array(decimals, each) for i, each in enumerate(types)}
    found = json_rows(arrow_file(half=pa.array(values).cast(pa.float16()), **columns))
    assert found == [pytest.approx(dict.fromkeys(["half", *columns], each)) for each in values]


@needs_module("pyarrow")
def test_what_is_empty_in_arrow_is_not_null():
    import pyarrow as pa

    data = arrow_file(
        map=pa.array([[], None], pa.map_(pa.string(), pa.int8())),
        lists=pa.array([[], None], pa.list_(pa.list_(pa.int8()))),
        coded=pa.array([b"", None]).dictionary_encode(),
    )
    empty = {"map.key": [], "map.value": [], "lists": [], "coded": ""}
    assert json_rows(data) == [empty, dict.fromkeys(empty)]


@needs_module("pyarrow")
def test_arrows_dates_and_times_with_no_zone_are_those_of_the_run():
    import pyarrow as pa

    naive = pa.array([datetime(1970, 1, 2)])
    zoned = [datetime(1970, 1, 2, tzinfo=timezone.utc)]
    data = arrow_file(naive=naive, coded=naive.dictionary_encode(), day=[date(1970, 1, 2)], zoned=zoned)
    assert json_rows(data, "--tz", "+01:00") == [{"naive": 82800, "coded": 82800, "day": 82800, "zoned": 86400}]


def test_zeeks_seconds_with_an_exponent_or_a_sign():
    lines = ["#separator \\x09", "#fields\tuntil\tttl", "#types\ttime\tinterval"]
    lines += ["2.385642157e+09\t4.294967295e+09", "-315619200.500000\t-0.500000", "253402300799.000000\t1.000000"]
    expected = [(2385642157, 4294967295), (-315619200.5, -0.5), (2**63 // 10**9, 1)]
    assert [tuple(row.values()) for row in json_rows("\n".join([*lines, ""]).encode())] == expected


def test_a_json_row_behind_zero_bytes_is_not_lost_in_silence():
    done = run("-r", "-", "-e", "agg sum(n)", stdin=b'{"n": 1000000}\n{"n": 2}\0\0{"n": 3}\n')
    assert done.status == 1 and "stdin:2: not JSON at byte 9" in done.stderr


@pytest.mark.parametrize("text", ['n,x\n"120,000",0.5\n3,1\n', "n;x\n120.000;0,5\n3;1\n"])
def test_a_mark_that_may_be_between_thousands_is_not_guessed_at(text, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    done = run("-r", "in.csv", "-e", "agg sum(n)", cwd=tmp_path)
    assert done.status == 2 and "`n` is text, since the mark in `120" in done.stderr
    assert rows("-r", "in.csv", "-e", "agg sum(n), sum(x)", "--column", "n=int", cwd=tmp_path) == [["120003", "1.5"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "in.csv: is empty"), ("n,x\n", "no value of it was seen"), ("ts,n\n,1\n5,2\n", "first row has no time")],
)
def test_what_a_file_lacks_is_named(text, message, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    assert message in run("-r", "in.csv", "-e", "agg sum(n)", cwd=tmp_path).stderr


def test_whole_numbers_in_one_file_and_fractions_in_another(tmp_path):
    tq("-r", "-", "-e", 'write "a.arrows"', stdin=b"n,x\n1,a\n", cwd=tmp_path)
    tq("-r", "-", "-e", 'write "b.arrows"', stdin=b"n,x\n0.5,a\n", cwd=tmp_path)
    assert rows("-r", "a.arrows", "b.arrows", "-e", "agg sum(n)", cwd=tmp_path) == [["1.5"]]


def test_what_only_looks_like_an_address_is_refused():
    chance = random.Random(2)
    good = [".".join(str(chance.choice([0, 9, 10, 99, 100, 255])) for _ in range(4)) for _ in range(2000)]
    assert tq("-r", "-", stdin="\n".join(["a,b", *(f"{each},1" for each in good), ""]).encode()).split()[1:] == [
        f"{each},1" for each in good
    ]
    for bad in [
        "1.2.3.256",
        "1.2.3.04",
        "1..2.3.4",
        "1.2.3.4.",
        "1.2.3.4.5",
        "1.2.3.1000",
        "1.2.3.:",
        "1.2.3 4",
        ".1.2.3.4",
    ]:
        done = run("-r", "-", "-e", "agg max(a)", "--column", "a=addr", stdin=f"a,b\n{bad},1\n".encode())
        assert done.status == 1 and f"`{bad}` is no addr" in done.stderr


def test_a_column_that_is_a_number_in_one_row_and_text_in_another_is_text(tmp_path):
    (tmp_path / "in.json").write_text('{"id": 7}\n{"id": "007"}\n')
    assert tq("-r", "in.json", "-e", "select id", "--format", "json", cwd=tmp_path) == '{"id":"7"}\n{"id":"007"}\n'


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-r in.csv --column n=number", "is declared `number`, which is no type"),
        ("-r in.csv --time-column when", "has no column `when`"),
        ("-r in.csv --time-column day", "--column 'day=dmy'"),
        ("-r in.csv -f tcp", "-f tests packets"),
        (f"-r {SAMPLE} --time-column day", "are for files of rows"),
    ],
)
def test_flags_that_do_not_fit_the_input(flags, message, tmp_path):
    (tmp_path / "in.csv").write_text("day,n\n03/04/2023,1\n05/04/2023,2\n")
    done = run("-e", "agg count()", *flags.split(), cwd=tmp_path)
    assert done.status == 2 and message in done.stderr
