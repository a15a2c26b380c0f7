"""Queries far larger than usual, though within the limits, give the right answers."""

import pytest

from harness import packets, pcap, rows


@pytest.fixture
def answer(tmp_path):
    lines = [f"{port} udp 10.0.0.1:1 > 10.{port >> 8}.{port & 255}.9:{port}" for port in (5, 500, 9999, 20_000)]
    (tmp_path / "in.pcap").write_bytes(pcap(packets("\n".join(lines))))

    def of(query, *flags):
        (tmp_path / "q.tq").write_text(query)
        return [row for row in rows("q.tq", "-r", "in.pcap", *flags, cwd=tmp_path) if row and row[0][0] != "#"]

    return of


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]])
@pytest.mark.parametrize(
    ("term", "joiner", "count"),
    [("dport == {}", " or ", "3"), ("dport + sport == {} + 1", " or ", "3"), ("dport != {}", " and ", "1")],
)
def test_ten_thousand_terms(answer, term, joiner, count, flags):
    condition = joiner.join(term.format(i) for i in range(10_000))
    assert answer(f"where {condition} | agg count()", *flags) == [[count]]


def test_a_thousand_results(answer):
    found = answer("\n".join(f"out r{i} = where udp and dport > {i} | agg count()" for i in range(1000)))
    assert sorted(int(row[0]) for row in found) == [2] * 500 + [3] * 495 + [4] * 5


@pytest.mark.parametrize("form", ["agg {}", "agg {} by sport | sort sport"])
def test_thirty_thousand_aggregates(answer, form):
    found = answer(form.format(", ".join(f"a{i} = sum(dport + {i})" for i in range(30_000))))
    assert [int(cell) for cell in found[0][-30_000:]] == [30_504 + 4 * i for i in range(30_000)]


def test_a_mux_of_two_thousand_streams(answer):
    streams = ", ".join(f"(where dport > {i} | select dport)" for i in range(2000))
    assert answer(f"mux({streams}) | agg count(), count(where prev(dport) > dport)") == [["4505", "0"]]


def test_a_table_of_every_slash_24_in_a_slash_8(answer, tmp_path):
    nets = "".join(f"10.{i >> 8}.{i & 255}.0/24,{i}\n" for i in range(65_536))
    (tmp_path / "t.csv").write_text("net,id\n10.0.0.0/8,-1\n" + nets)
    found = answer('table t = "t.csv"\njoin one t on dst in t.net | select t.id')
    assert found == [["5"], ["500"], ["9999"], ["20000"]]


def repeated(count, term):
    return ", ".join(term.format(i) for i in range(count))


@pytest.mark.parametrize("flags", [[], ["--no-optimize"]])
def test_a_mux_of_two_thousand_filters_that_share_a_term(answer, flags):
    streams = repeated(2000, "(where udp and dport > {0} | select k = {0})")
    total = sum(k for port in (5, 500, 9999, 20_000) for k in range(min(port, 2000)))
    assert answer(f"mux({streams}) | agg count(), sum(k)", *flags) == [["4505", str(total)]]


def test_thirty_thousand_aggregates_of_one_name(answer):
    expected = [str(sum(port > i for port in (5, 500, 9999, 20_000))) for i in range(30_000)]
    query = "agg " + repeated(30_000, "count(where dport > {})")
    # A batch has room for every column of every row.
    assert answer(query, "--threads", 1, "--memory", "4GiB") == [expected]
