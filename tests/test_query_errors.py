"""A wrong query is status 2, with its place, its cause and a hint that leads to a query that works."""

import re
import resource
import shlex
import subprocess

import pytest

from harness import ROOT, TQ, pcap, run
from harness.marks import needs_plain_build

# What someone used to tshark, SQL or tcpdump writes; part of the hint; and the query that the hint leads to.
HABITS = [
    ("tcp.port == 80", "goes after `where`", "where tcp.port == 80"),
    ("dns", "write `where dns`", "where dns"),
    ("where tcp.dport == 22", "`tcp.dstport` or `dport`", "where tcp.dstport == 22"),
    ("where ip.src = 10.0.0.1", "write `==`", "where ip.src == 10.0.0.1"),
    ("select http.request_in", "request.frame.number", "messages | select request.frame.number"),
    ("where tcp.port == 80 or 443", "x in [a, b]", "where tcp.port in [80, 443]"),
    ("tcp port 80", "where tcp.port == 80", "where tcp.port == 80"),
    ("host 10.0.0.1", "where src == 10.0.0.1 or dst == 10.0.0.1", "where src == 10.0.0.1 or dst == 10.0.0.1"),
    ("where src net 10.0.0.0/8", "where src in 10.0.0.0/8", "where src in 10.0.0.0/8"),
    ("select * from packets", "leave `select` out", "packets"),
    ("select src from packets", "-r FILE", "select src"),
    ("SELECT src", "lower case", "select src"),
    ("where tcp AND len > 5", "lower case", "where tcp and len > 5"),
    ("agg count(*)", "count()", "agg count()"),
    ("agg count() group by src", "agg count() by src", "agg count() by src"),
    ("select src, count()", "agg n = count() by src", "agg n = count() by src"),
    ("agg src, count()", "add `by src`", "agg count() by src"),
    ("agg count(distinct src)", "count_distinct", "agg count_distinct(src)"),
    ("agg avg(len)", "mean(x)", "agg mean(len)"),
    ("agg sum(len) as total", "total = sum(len)", "agg total = sum(len)"),
    ("agg n = count() by src having n > 1", "| where n > 10", "agg n = count() by src | where n > 1"),
    ("select len order by len", "sort x desc", "select len | sort len desc"),
    ("select len | limit 5", "head 10", "select len | head 5"),
    ("sort by len", "sort bytes desc", "sort len"),
    ("top 10", "top 10 by", "top 10 by len"),
    ("where len between 1 and 5", "len in [100..200]", "where len in [1..5]"),
    ("where 1 < len < 5", "do not chain", "where 1 < len and len < 5"),
    ("where dport in (80, 443)", "square brackets", "where dport in [80, 443]"),
    ("where dport <> 80", "write `!=`", "where dport != 80"),
    ("where http.host == 'a'", "double quotes", 'where http.host == "a"'),
    ('where http.host like "%a"', "contains", 'where http.host contains "a"'),
    ("where tcp select src", "put `|` before `select`", "where tcp | select src"),
    ("window 5min | agg count()", "write `5m`", "window 5m | agg count()"),
    ("window 5 | agg count()", "`5s`", "window 5s | agg count()"),
    ("agg count(tcp)", "count(where", "agg count(where tcp)"),
    ("select hex(src)", "`hex(x)`: An integer", "select hex(bytes(src))"),
    ("agg sum(tcp.port)", "unnest", "unnest p = tcp.port | agg sum(p)"),
    ("count()", "agg count()", "agg count()"),
    ("-- talkers\nagg count()", "a comment starts with `#`", "# talkers\nagg count()"),
    ("where http.host == “a”", "curly quote", 'where http.host == "a"'),
    ("demux src | agg n = count() | top 3 by n", "add `| mux`", "demux src | agg n = count() | mux | top 3 by n"),
]

# The query; the line and column; part of the message.
MISTAKES = [
    ("select len - sport ?? 0", "1:20", "`??` and arithmetic need parentheses"),
    ("set ts = ts + 1s", "1:5", "`ts` cannot be assigned"),
    ("select a = 1, a = 2", "1:15", "named twice"),
    ("select len | where src == 10.0.0.1", "1:20", "no column `src`"),
    ("def f(x) = f(x)\nselect f(1)", "1:12", "`f` uses itself"),
    ("def a = b\ndef b = a\nselect a", "2:9", "`a` uses itself"),
    ("op o = o\no", "1:8", "`o` uses itself"),
    ("def f(x) = x\nselect f(1, 2)", "2:8", "takes 1 argument, not 2"),
    ("stream a = b\nstream b = a\na", "1:8", "`a` reads itself"),
    ("stream top = where tcp", "1:8", "the name of an operator"),
    ("param n = 1\nparam n = 2", "2:7", "defined twice"),
    ('import "missing.tq"', "1:8", "missing.tq"),
    ("where (tcp", "1:7", "never closed"),
    ("where tcp)", "1:10", "closes nothing"),
    ('where http.host == "a', "1:20", "not closed"),
    (r'where http.host matches "\d"', "1:26", "unknown escape"),
    ('where http.host matches "("', "1:25", "regular expression"),
    ("where src == 10.0.0.256", "1:14", "no valid addr"),
    ("where src == 80", "1:7", "does not take addr and int"),
    ("where proto == TPC", "1:16", "no member of"),
    ("where len > 99999999999999999999", "1:13", "does not fit in 64 bits"),
    ("window 0s | agg count()", "1:8", "above zero"),
    ("window 5s rows | agg count()", "1:8", "a whole number"),
    ("window 5s idle 1s | agg count()", "1:11", "takes no `idle`"),
    ("window 5s moving", "1:1", "needs an `agg`"),
    ("window 5s moving | top 1 by len", "1:20", "between a moving window and its `agg`"),
    ("select len | conns", "1:14", "needs packets"),
    ("where from_client", "1:7", "comes from `conns`"),
    ("demux src | mux dst", "1:17", "no key of an open `demux`"),
    ("mux((select src), (select dst))", "1:1", "the same columns"),
    ("join packets as b on src == b.dst", "1:1", "needs a range"),
    ("semi join packets as b last 1s | select b.len", "1:41", "no field `b.len`"),
    ("join (agg count()) all", "1:6", "needs a name"),
    ("unnest x = len", "1:12", "takes a list"),
    ('select len | write "a.pcap"', "1:20", "takes packets"),
    ('write "{nothing}.csv"', "1:7", "is no key"),
    ('write "a.csv" | head 1', "1:17", "nothing can follow `write`"),
    ("type t extends udpp { a: u8 }", "1:16", "no type `udpp`"),
    ("type t extends t2 { a: u8 }\ntype t2 extends t { b: u8 }", "1:6", "depends on itself"),
    ("type t extends udp { a: u9 }", "1:25", "no field type `u9`"),
    ("type t extends udp { a: bits(65) }", "1:30", "at most 64 bits"),
    ("type t extends udp { a: bytes }", "1:25", "needs a size"),
    ("type t extends udp { a: u8, a: u8 }", "1:29", "defined twice"),
    ("type t extends udp { a: bytes(b), b: u8 }", "1:22", "depends on itself"),
    ("type t extends udp { a: u8 as Side }", "1:31", "no enum `Side`"),
    ('type t extends tcp { frame 1, remember "a" }\nmessages(t)', "1:40", "`remember` takes an int"),
    ("type t extends tcp { remember 1, a = _remembered }\nselect t.a", "1:22", "goes with `frame`"),
    ("type t { a: t }", "1:10", "depends on itself"),
    ("type r record 4 { ts: ipv4 }", "1:19", "`ts` must be a time"),
    ("type r record 4 { a: u32 }\nselect r.a", "2:8", "describes the records of a raw file"),
    ("decode dnss when udp", "1:8", "no protocol `dnss`"),
    ("stream_qual {s1.len.gt 5}", "1:1", "malformed"),
    ("stream_qual {s1.len.gte} p1", "1:14", "takes one argument"),
    ("stream_qual {s1.len.ge 5} p1", "1:14", "no function `ge`"),
    ("stream_qual {s1.http.host.eq “a”} p1", "1:30", "unexpected"),
    ("stream_proj {s1.lenn} p1", "1:14", "no field `lenn`"),
    ("stream_proj {p9.len} p1", "1:14", "no stream `p9`"),
    ("stream_proj {s1.len} p1\nstream_proj {s1.ts} p1", "2:21", "written twice"),
    ("stream_proj {s1.len} p1\nstream_agg {p1.count s1.len.max} p2", "2:22", "can read no other stream"),
    ("result_stream r1 is {stdout}", "1:15", "no statement writes `r1`"),
]


def check(query):
    return run("check", "--expr=" + query)


def test_the_whole_form_of_a_message(tmp_path):
    (tmp_path / "scan.tq").write_text("# SSH\nwhere tcp\n| where tcp.dport == 22\n")
    result = run("check", "scan.tq", cwd=tmp_path)
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr == (
        "scan.tq:3:9: error: no field `tcp.dport`\n"
        "  | where tcp.dport == 22\n"
        "          ^^^^^^^^^\n"
        "hint: did you mean `tcp.dstport` or `dport`?\n"
    )


@pytest.mark.parametrize(("wrong", "hint", "right"), HABITS, ids=[habit[0] for habit in HABITS])
def test_a_habit_gets_a_hint(wrong, hint, right):
    result = check(wrong)
    assert result.status == 2
    assert hint in result.stderr.partition("\nhint: ")[2], result.stderr
    assert check(right).status == 0


@pytest.mark.parametrize(("query", "place", "message"), MISTAKES, ids=[mistake[0] for mistake in MISTAKES])
def test_a_mistake_is_located(query, place, message):
    result = check(query)
    first_line = result.stderr.partition("\n")[0]
    assert result.status == 2
    assert first_line.startswith(f"-e:{place}: error: "), result.stderr
    assert message in first_line


def doubling(kind, first, next_one, use):
    lines = [f"{kind} d0{first}"] + [f"{kind} d{i}{next_one.format(f'd{i - 1}')}" for i in range(1, 60)]
    return "\n".join([*lines, use])


TOO_LARGE = {
    "brackets": ("where " + "(" * 100_000 + "tcp" + ")" * 100_000, "nest more than 256"),
    "sums": ("select " + " + ".join(["len"] * 100_000), "nests more than 256"),
    "negations": ("where " + "not " * 100_000 + "tcp", "nests more than 256"),
    "defs": (doubling("def", "(x) = x", "(x) = {0}(x) + {0}(x + 1)", "select d59(len)"), "expands to more than"),
    "ops": (doubling("op", " = set x = 1", " = {0} | {0}", "d59"), "expands to more than"),
    "sets": ("set x = len" + " | set x = x + len" * 5000, "nests more than 1000"),
    "stages": ("where tcp" + " | head 5" * 5000, "more than 1000 operators"),
    "results": ("".join(f"out r{i} = where len > {i}\n" for i in range(20_000)), "more than 20000 operators"),
    "range": ("select [0..4000000000]", "65536 values"),
    "text": ("# " + "x" * 5_000_000, "at most 4 MiB"),
}


@needs_plain_build
@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_query_past_a_limit_is_refused_within_a_cap_on_time(kind, tmp_path):
    text, message = TOO_LARGE[kind]
    (tmp_path / "q.tq").write_text(text)
    result = subprocess.run(
        [TQ, "check", tmp_path / "q.tq"],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (30, 30)),
    )
    assert result.returncode == 2
    assert message in result.stderr
    assert len(result.stderr) < 1000


RELEASED_PROTOCOLS = """AtmTrace arp atm chdlc dhcp dns erspan eth fr frame geneve gre gtp http icmp icmpv6 ip ipv6
    llc mpls ntp ppp pppoe radiotap rtp sctp sll tcp tls udp vlan vxlan wlan""".split()


def test_a_new_protocol_takes_no_name_from_a_query():
    names = {line.split()[0].partition(".")[0] for line in run("fields").stdout.splitlines() if "." in line.split()[0]}
    new = sorted(names - set(RELEASED_PROTOCOLS))
    assert {"ssh", "quic", "bgp"} <= set(new)
    for declaration in ("param {0} = 22\n", "enum Of_{0} {{ {0} = 22 }}\n"):
        query = (
            "".join(map(declaration.format, new)) + "where " + " or ".join(f"int({name}) - 1 == len" for name in new)
        )
        done = run("explain", "-e", query)
        assert (done.status, done.stderr) == (0, "") and "21" in done.stdout


def hints_in_the_source():
    """What the hints quote, where that is an example and no pattern with placeholders."""
    for path in sorted((ROOT / "lang").rglob("*.cc")):
        if path.parent.name == "tribeca":
            continue
        for line in path.read_text().splitlines():
            for text in re.findall(r"`([^`]+)`", line.partition("write `")[1][-1:] + line.partition("write `")[2]):
                is_pattern = re.search(r"[A-Z]{2}|\b[AB]\b|\{\d?\}|\.\.\.|\" \+", text)
                if not line.lstrip().startswith("//") and not is_pattern and re.search(r"\w[ (]", text):
                    yield text.replace('\\"', '"')


@pytest.mark.parametrize("text", sorted(set(hints_in_the_source())))
def test_an_example_in_a_hint_compiles(text, tmp_path):
    """It is a whole query, or else an operator or a value where the usual placeholders are columns."""
    columns = [
        "set x = len, a = len, b = len, n = len, d = 1s, bytes = len, offset = 1, length = 1, condition = tcp",
        'set x = "", a = "", b = "", then = 1, otherwise = 2, condition = tcp, offset = 1, length = 1',
    ]
    uses = ["{} | {}", "{} | select {}", "{} | agg {}", "{} | {} | agg count()", "{} | conns | {}"]
    forms = [text, f"{text}; agg count()", *(use.format(each, text) for use in uses for each in columns)]
    forms += [f"type t {text} {{ size: u8 }}; agg count()", f"type t extends udp {{ size: u8, {text} }}; agg count()"]
    forms += [f"type t record 4 {text} {{ size: u8 }}; agg count()", f"where len {text}", f"{columns[0]} {text}"]
    (tmp_path / "file.tq").write_text("def one = 1")
    (tmp_path / "bad.txt").write_text("10.0.0.1")
    if text.startswith("-f "):
        assert run(*shlex.split(text), "-r", "-", stdin=pcap([])).status == 0
    else:
        assert any(run("check", "--expr=" + form, cwd=tmp_path).status == 0 for form in forms)


@pytest.mark.parametrize(
    "name",
    """tcp.dport tpc.port tpc.nonsense ip.scr ip6.src ip6.nonsense https.handshake.type ssl.handshake.typ sorce host
    dns.qry.nam http.hots udp.sport bootp.option.hostnam frame.length icmp6.type ipv4.src sip.call_id
    servise""".split(),
)
def test_a_suggested_name_compiles(name):
    result = check(f"select {name}")
    assert result.status == 2
    for suggestion in re.findall(r"`(.*?)`", result.stderr.partition("did you mean")[2]):
        assert check(f"select {suggestion}").status == 0
