"""Arrow output and the Python package, checked with pyarrow."""

import importlib
import os
import re
import signal
import socket
import threading
from datetime import datetime, timedelta, timezone

import pytest

from harness import ROOT, TQ, packets, pcap, read_pcap, run
from harness.exports import netflow5
from harness.marks import needs_module
from harness.traces import trace

pytestmark = needs_module("pyarrow")
EVERY_TYPE = """select ts, d = 5ms, len, u = uint(len), f = len / 8, tcp, src, proto, payload, s = string(payload),
                       tcp.port, ip.addr, tcp.seq"""
STREAM = packets("1.000000001 tcp seq=7 text='a\\n\\xff'\n2 icmp 2001:db8::1 > 2001:db8::2")


@pytest.fixture
def pa():
    return importlib.import_module("pyarrow")


@pytest.fixture
def tq(folder, monkeypatch):
    if not (TQ.parent / "python" / "tq").is_dir():
        pytest.skip("needs a build with -DTQ_PYTHON=ON")
    monkeypatch.syspath_prepend(TQ.parent / "python")
    (folder / "in").write_bytes(pcap(STREAM))
    return importlib.import_module("tq")


def expected_table(pa):
    return pa.table(
        {
            "ts": pa.array([1_000_000_001, 2 * 10**9], pa.timestamp("ns", "UTC")),
            "d": pa.array([5 * 10**6] * 2, pa.duration("ns")),
            "len": [57, 62],
            "u": pa.array([57, 62], pa.uint64()),
            "f": [57 / 8, 62 / 8],
            "tcp": [True, False],
            "src": ["10.0.0.1", "2001:db8::1"],
            "proto": ["TCP", "ICMPV6"],
            "payload": [b"a\n\xff", None],
            "s": ["a\n\\xff", None],
            "tcp.port": [[1000, 2000], None],
            "ip.addr": [["10.0.0.1", "10.0.0.2"], None],
            "tcp.seq": [7, None],
        }
    )


def read_stream(pa, data):
    table = pa.ipc.open_stream(data).read_all()
    table.validate(full=True)
    return table


def test_every_type(pa, folder):
    printed = run("-r", "-", "-e", EVERY_TYPE, "--format", "arrow", stdin=pcap(STREAM)).raw
    assert read_stream(pa, printed) == expected_table(pa)
    run("-r", "-", "-e", EVERY_TYPE + ' | write "x.arrow"', stdin=pcap(STREAM))
    assert (folder / "x.arrow").read_bytes() == printed


@pytest.mark.parametrize("count", [0, 12000])
def test_no_batches_and_many(pa, count):
    stream = trace(count)
    table = read_stream(pa, run("-r", "-", "-e", "select len, payload", "--format", "arrow", stdin=pcap(stream)).raw)
    assert table.to_pydict() == {"len": [p.length for p in stream], "payload": [p.data[42:] for p in stream]}


def test_run_returns_a_table(pa, tq, folder):
    table = tq.run(EVERY_TYPE, folder / "in")
    table.validate(full=True)
    assert table == expected_table(pa)


def test_several_results_are_a_dict(tq):
    tables = tq.run("out a = agg count(); out none = where udp | select len", "in")
    assert {name: table.to_pydict() for name, table in tables.items()} == {"a": {"count": [2]}, "none": {"len": []}}


def test_a_query_may_be_a_path_or_a_shipped_name(tq, folder):
    (folder / "my query.tq").write_text("agg count()")
    assert tq.run("my query.tq", "in") == tq.run(folder / "my query.tq", ["in"]) == tq.run("agg count()", "in")
    assert tq.run("top-talkers", "in").num_rows == 2


def test_options_take_python_values(tq):
    query = "param gap = 1s; param on = false; select gap, on, len"
    params = {"gap": timedelta(milliseconds=3), "on": True}
    table = tq.run(query, "in", params=params, start=datetime.fromtimestamp(2, timezone.utc), memory=64 << 20)
    assert table.to_pylist() == [{"gap": timedelta(milliseconds=3), "on": True, "len": 62}]


def test_errors_are_exceptions(tq):
    with pytest.raises(tq.QueryError, match=r"1:7: error: no field `tcp.dport`(.|\n)*hint"):
        tq.run("where tcp.dport == 22", "in")
    with pytest.raises(tq.RunError, match="absent: cannot open"):
        tq.run("agg count()", "absent")
    with pytest.raises(TypeError, match="no option 'thread'"):
        tq.run("agg count()", "in", thread=1)


def test_an_incomplete_result_warns_with_the_report(tq, folder):
    (folder / "in").write_bytes(pcap(STREAM)[:-1])
    with pytest.warns(tq.IncompleteResultWarning, match="in: cut short") as caught:
        assert tq.run("agg count()", "in").to_pylist() == [{"count": 1}]
    assert caught[0].message.report["packets"] == 1


@pytest.fixture
def open_pipe(folder):
    """A FIFO that holds packets, and whose writer stays."""
    os.mkfifo("fifo")
    with open("fifo", "r+b", buffering=0) as fifo:
        fifo.write(pcap(STREAM))
        yield "fifo"


def test_batches_come_before_the_input_ends(tq, open_pipe):
    batches = tq.stream("select len", open_pipe)
    batch = next(batches)
    assert (batch.to_pydict(), batch.schema.metadata) == ({"len": [57, 62]}, {b"result": b"result"})
    batches.close()
    assert "tq" not in [thread.name for thread in threading.enumerate()]


def test_ctrl_c_cancels_and_other_threads_run(tq, open_pipe):
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        tq.run("agg count()", open_pipe)
    assert "tq" not in [thread.name for thread in threading.enumerate()]


def test_the_manual_examples_run(tq, folder):
    pytest.importorskip("pandas")
    pytest.importorskip("duckdb")
    (folder / "sample.pcap").symlink_to(TQ.parent / "sample.pcap")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "notebooks.md").read_text(), re.DOTALL):
        exec(example, names)
    written = importlib.import_module("pyarrow.parquet").read_table("packets.parquet")
    assert written.num_rows == len(read_pcap((folder / "sample.pcap").read_bytes()))


@pytest.mark.parametrize("count", [0, 2])
def test_feather_is_the_file_format_and_arrows_a_stream(pa, folder, count):
    for name in ("a.feather", "a.arrows"):
        assert run("-r", "-", "-e", f'{EVERY_TYPE} | head {count} | write "{name}"', stdin=pcap(STREAM)).status == 0
    expected = expected_table(pa).slice(0, count)
    assert importlib.import_module("pyarrow.dataset").dataset("a.feather", format="feather").to_table() == expected
    assert pa.ipc.open_stream("a.arrows").read_all() == expected


@pytest.mark.parametrize("kind", [list, set, iter])
def test_the_elements_of_a_param_stay_whole(tq, kind):
    words = sorted(["a, b", 'say "x", twice', " pad"])
    table = tq.run('param words = ["w"]; head 1 | select words', "in", params={"words": kind(words)})
    assert sorted(table["words"][0].as_py()) == words


def test_a_naive_datetime_is_in_the_zone_of_the_run(tq):
    table = tq.run(
        "param t = 2000-01-01; head 1 | select t", "in", params={"t": datetime(2023, 1, 1, 9)}, tz="Asia/Tokyo"
    )
    assert table["t"][0].as_py() == datetime(2023, 1, 1, tzinfo=timezone.utc)


def test_where_and_before(tq):
    assert tq.run("top-talkers", "in", where="icmpv6 or icmp", before="decap")["src"].to_pylist() == ["2001:db8::1"]


def test_python_listens(tq):
    has_ended = threading.Event()
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()

    def export():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not has_ended.wait(0.05):
                sender.sendto(netflow5(("10.0.0.1", "10.0.0.2", 1, 99)), address)

    threading.Thread(target=export).start()
    try:
        table = tq.run("flows | select bytes", listen=f"udp://127.0.0.1:{address[1]}", count=1)
    finally:
        has_ended.set()
    assert table["bytes"].to_pylist() == [99]


def test_python_takes_a_key_log(tq):
    examples = ROOT / "docs" / "examples"
    table = tq.run("http-requests", examples / "secure.pcap", keylog=examples / "secure.keys")
    assert table["uri"].to_pylist() == ["/hello.txt", "/missing", "/shop.Stock/Count"]


def test_parquet_goes_out_and_comes_back_with_its_types(tq, folder, pa):
    tq.to_parquet(EVERY_TYPE, folder / "in", folder / "out.parquet")
    assert importlib.import_module("pyarrow.parquet").read_table(folder / "out.parquet") == expected_table(pa)
    assert tq.run("where src in 10.0.0.0/8 | select len", folder / "out.parquet").to_pydict() == {"len": [57]}


def test_several_results_become_a_folder_of_parquet_files(tq, folder):
    tq.to_parquet("out all = select len; out none = where len > 99 | select len", folder / "in", folder / "out")
    assert sorted(os.listdir(folder / "out")) == ["all.parquet", "none.parquet"]
    assert tq.run("agg n = count(), bytes = sum(len)", folder / "out").to_pydict() == {"n": [2], "bytes": [119]}


def test_a_failed_run_leaves_no_parquet_file(tq, folder):
    (folder / "in.csv").write_text("a\n" + "1\n" * 100_000 + "x\n")
    with pytest.raises(tq.RunError, match=r"in\.csv:100002"):
        tq.to_parquet("select a", folder / "in.csv", folder / "out.parquet")
    assert not [name for name in os.listdir(folder) if "parquet" in name]


def test_tables_and_data_frames_are_inputs(tq, pa):
    table = pa.table({"key": ["a", "b"] * 50_000, "n": range(100_000)})
    expected = {"key": ["a", "b"], "total": [sum(range(0, 100_000, 2)), sum(range(1, 100_000, 2))]}
    for source in (table, table.to_pandas(), table.to_reader(1000), [table[:10], table[10:]]):
        assert tq.run("agg total = sum(n) by key | sort key", source).to_pydict() == expected
    assert tq.run("head 1 | select n", table).to_pydict() == {"n": [0]}


def test_a_damaged_parquet_file_is_named(tq, folder):
    (folder / "cut.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(tq.RunError, match=r"cut\.parquet"):
        tq.run("agg count()", folder / "cut.parquet")
