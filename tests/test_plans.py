"""What the optimizer makes of a query, as `tq explain` shows it, and what `explain` says of memory."""

import json

import pytest

from harness import packets, pcap, run, tq


def explain(*arguments):
    return json.loads(tq("explain", *arguments, "--format", "json"))


def plan(query, *flags):
    return [each["operator"] for each in explain("-e", query, *flags)["operators"] if each["operator"] != "source"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        # Constants fold, and projections and muxes leave nothing behind.
        ("set n = len | demux src | mux | where n > 2 * 50 | select n", ["where len > 100"]),
        ("where len > 50 | where len > 100 and len > 70", ["where len > 100"]),
        ("where len > 100 and len < 50", ["where false"]),
        ("where dport == 1 or dport == 2 or dport == 3 or dport == 4", ["where dport in [1,2,3,4]"]),
        ('where payload matches "x+" and len == 60', ['where (len == 60) and (payload matches "x+")']),
        ("agg n = count(), max(len) by dport | select n", ["agg count() by dport"]),
        ("select len | sort len | head 3", ["top 3 by len asc", "running count(), ending after 3", "where count <= 3"]),
        # Windows that overlap are made of panes, if their states merge exactly.
        (
            "window 1m step 10s | agg sum(len)",
            ["compute len", "panes of 10s", "agg sum(len)", "window 1m step 10s", "agg sum(state)"],
        ),
        ("window 1m step 10s | agg median(len)", ["compute len", "window 1m step 10s", "agg median(len)"]),
        # A condition passes an aggregate only if it is on the keys, and never a window of rows.
        (
            "agg n = count() by dport | where dport == 80 and n > 5",
            ["where dport == 80", "agg count() by dport", "where count > 5"],
        ),
        ("window 1s | where udp | agg count()", ["where udp", "window 1s", "agg count()"]),
        ("window 5 rows | where udp | agg count()", ["compute udp", "window 5 rows", "where udp", "agg count()"]),
        ("sort len | select dport", ["compute dport", "sort len asc"]),
    ],
)
def test_rewrites(query, expected):
    assert plan(query) == [*expected, "result result"]


def test_queries_share_their_filter_and_their_table():
    queries = "\n".join(f"out r{i} = where tcp | agg sum(len + {i}) by dport" for i in range(20))
    operators = [each.split()[0] for each in plan(queries)]
    assert operators == ["where", "agg"] + ["result"] * 20


def test_filters_share_their_common_terms():
    found = plan("out a = where tcp and len > 99 | select len\nout b = where dport == 1 and tcp | select len")
    assert found == ["where tcp", "where len > 99", "result a", "where dport == 1", "result b"]


def test_moving_windows_of_one_extent_are_merged():
    found = plan("out a = window 9 rows moving | agg max(len)\nout b = window 9 rows moving | agg min(len)")
    assert [each for each in found if "moving" in each] == ["window 9 rows moving: max(len), min(len)"]


@pytest.mark.parametrize(
    ("condition", "method"),
    [("dport == t.port", "by hash of dport"), ("dst in t.net", "by prefix of dst"), ("dport > t.port", "nested loop")],
)
def test_join_methods(condition, method, tmp_path):
    (tmp_path / "t.csv").write_text("net,port\n10.0.0.0/8,80\n")
    assert any(method in each for each in plan(f'table t = "{tmp_path}/t.csv"\nsemi join t on {condition}'))


def test_a_pass_can_be_switched_off():
    assert "sort len asc" in plan("select len | sort len | head 3", "--disable-pass", "sort-to-top")
    assert "the passes are" in run("check", "-e", "packets", "--disable-pass", "none").stderr


def test_conditions_on_time_reach_the_index():
    text = tq("explain", "-e", "out a = where ts >= 2020-01-02 and ts < 2020-01-03\nout b = where ts == 2020-01-01")
    assert "from 2020-01-01T00:00:00.000000000Z before 2020-01-03T00:00:00.000000000Z" in text
    assert "index" not in tq("explain", "-e", "out a = where ts >= 2020-01-02\nout b = agg count()")


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("agg count()", "fixed"),
        ("window 1s | agg count()", "fixed"),
        ("agg count() by proto", "key"),
        ("agg count() by src", "data"),
        ("agg median(len)", "data"),
        ("select len | top 5 by len", "fixed"),
        ("select len | sort len", "data"),
        ("window 9 rows moving | agg max(len)", "fixed"),
        ("window 9s moving | agg max(len)", "data"),
    ],
)
def test_kind_of_memory(query, kind):
    assert explain("-e", query)["operators"][-2]["memory"] == kind


def test_text_from_the_query_stays_text_in_dot():
    dot = tq("explain", "-e", r'where string(payload) == "\"]; x -> y [\x1b"', "--format", "dot")
    assert r"string(payload) == \"\"]; x -> y [\\x1b\"" in dot
    assert dot.count("\n") == 9


def test_estimates_and_measurements_count_the_rows(tmp_path):
    (tmp_path / "in.pcap").write_bytes(pcap(packets("1 udp repeat=30 step=0.1\n5 tcp repeat=12 step=0.1")))
    report = explain("-e", "where tcp | agg count()", "-r", tmp_path / "in.pcap", "--analyze")
    aggregate = report["operators"][-2]
    assert (aggregate["estimated"]["rows"], aggregate["measured"]["rows"]) == (12, 12)
    assert (report["estimate"]["packets"], report["measured"]["packets"], report["estimate"]["fits"]) == (42, 42, True)


def test_a_coarse_window_is_made_from_a_fine_one():
    query = "out fine = window 1s | agg count() by src\nout coarse = window 1m | agg count(), max(ip.ttl) by src"
    assert plan(query)[1:3] == ["panes of 1s", "agg count(), max(ip.ttl) by src"]
    assert "The results `fine`, `coarse` share 3, 4.\n" in tq("explain", "-e", query)
    trace = pcap(packets("0.5 udp ttl=3 repeat=4 step=0.5\n61 udp ttl=9\n60.5 udp ttl=1"))
    printed = tq("-e", query, "-r", "-", "--no-header", "--time", "epoch", stdin=trace)
    counts = [line.split(",", 2)[2] for line in printed.splitlines() if "10.0.0.1" in line]
    assert counts == ["1", "2", "1", "1", "1", "4,3", "2,9"]


def test_different_filters_become_conditions_on_one_table():
    query = "out a = where tcp | agg count() by sport\nout b = agg count() by sport"
    assert sum(each.startswith("agg") for each in plan(query)) == 1
    trace = "1 udp 10.0.0.1:2 > 10.0.0.2:9\n2 tcp 10.0.0.1:1 > 10.0.0.2:9\n3 tcp 10.0.0.1:2 > 10.0.0.2:9"
    printed = tq("-e", query, "-r", "-", "--no-header", stdin=pcap(packets(trace)))
    assert [line for line in printed.splitlines() if "," in line] == ["1,1", "2,1", "2,2", "1,1"]


@pytest.mark.parametrize("filters", [("tcp", "udp"), ("ip", "dport == 22")])
@pytest.mark.parametrize("rest", ["agg count() by src", "conns | agg count()"])
def test_filters_that_pass_few_of_the_same_packets_keep_their_tables(filters, rest):
    query = "\n".join(f"out r{i} = where {each} | {rest}" for i, each in enumerate(filters))
    assert sum(each.startswith("agg") for each in plan(query)) == 2


def test_a_shared_table_keeps_the_bounds_on_time():
    query = "\n".join(f"out r{day} = where ts < 2020-01-0{day} | window 1m | agg count() by src" for day in range(1, 7))
    assert sum(each.startswith("agg") for each in plan(query)) == 1
    assert "all but the packets before 2020-01-06T00:00:00" in tq("explain", "-e", query)


def test_no_time_is_counted_for_two_operators(tmp_path):
    flows = "\n".join(f"1 udp 10.0.0.1:{port} > 10.0.0.2:9" for port in range(20_000))
    (tmp_path / "in.pcap").write_bytes(pcap(packets(flows)))
    query = "conns | agg n = count()" + " | sort client_port | sort n" * 10
    report = explain("-e", query, "-r", tmp_path / "in.pcap", "--analyze", "--threads", 1, "--no-optimize")
    parts = [each["measured"]["seconds"] for each in report["operators"] if "measured" in each]
    assert len(parts) > 20 and sum(parts) <= report["measured"]["seconds"]
