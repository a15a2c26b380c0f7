"""--metrics, scraped over the loopback interface of a network namespace that each test makes."""

import json
import re
import subprocess
import sys

import pytest

from harness import TQ, packets, pcap, run
from harness.marks import needs_programs
from harness.network import eventually, finish

pytestmark = needs_programs("ip", "tcpreplay", "curl", "prometheus", "promtool")
MIX = pcap(packets("1 udp 10.0.0.1:1 > 10.0.0.2:53 len=100 repeat=3\n1 tcp 10.0.0.3:1 > 10.0.0.2:80 len=70"))
SERVE = ["-i", "a1", "--metrics", 9464]


def fetch(network, *arguments):
    """It is empty while the server does not answer."""
    command = [*network.prefix, "curl", "-s", "--noproxy", "*", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def scrape(network, having="", address="127.0.0.1:9464"):
    """The first page that has this text, as values by series."""
    page = eventually(lambda: having in (text := fetch(network, f"{address}/metrics")) and text)
    subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True)
    return dict(line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))


def series_of(page, result):
    start = f'tq_result{{result="{result}",'
    return {name.removeprefix(start)[:-1]: float(value) for name, value in page.items() if name.startswith(start)}


def test_totals_with_keys_as_labels(network, capture):
    query = """out ports = agg count(), bytes = sum(len), web = any(dport == 80), none = max(vlan.id)
                 by dport, Job = src
                 | set each = bytes / count | top 5 by bytes | write "ports.csv"
               out rows = select len"""
    process = capture(*SERVE, "-e", query)
    network.replay(MIX)
    page = scrape(network, 'key_job="10.0.0.3"')
    dns, web = 'dport="53",key_job="10.0.0.1"', 'dport="80",key_job="10.0.0.3"'
    assert series_of(page, "ports") == {
        f'column="{column}",{labels}': value
        for labels, values in ((dns, [3, 300, 0, 100]), (web, [1, 70, 1, 70]))
        for column, value in zip(["count", "bytes", "web", "each"], values, strict=True)
    }
    assert (page["tq_packets_total"], page["tq_bytes_total"]) == ("4", "370")
    assert (page['tq_result_rows_total{result="rows"}'], page['tq_dropped_packets_total{by="kernel"}']) == ("4", "0")
    assert int(page["tq_state_memory_bytes"]) < int(page["tq_memory_limit_bytes"])
    stdout, stderr = finish(process)
    assert stdout == "100\n100\n100\n70\n" and "only counts the rows of `rows`" in stderr


@pytest.mark.parametrize("ending", ["| select ts, bytes, proto", "| mux | select ts, bytes, proto"])
def test_the_last_closed_window_and_then_an_empty_one(network, capture, ending):
    query = f"window 500ms | agg bytes = sum(len) by proto {ending}"
    process = capture(*SERVE, "--lateness", "0s", "--time", "epoch", "-e", query)
    shown = 'tq_result_timestamp_seconds{result="result"}'

    def page_from(start):
        return eventually(lambda: float((page := scrape(network)).get(shown, 0)) >= start and page)

    def catch_a_window():
        """On a busy machine the window may have passed by the time of the scrape."""
        network.replay(pcap(packets("1 udp len=100")))
        start = float(process.stdout.readline().split(b",")[0])
        return float((page := page_from(start))[shown]) == start and page

    page = eventually(catch_a_window)
    assert series_of(page, "result") == {'column="bytes",proto="UDP"': 100}
    assert not series_of(page_from(float(page[shown]) + 0.5), "result")
    finish(process)


def test_windows_of_rows_and_of_connections(network, capture):
    query = """out rows = window 3 rows | agg bytes = sum(len)
               out ended = where udp | conns idle 100ms | agg n = count() | window 200ms | agg most = max(n)"""
    process = capture(*SERVE, "--lateness", "0s", "-e", query)
    network.replay(MIX)
    page = scrape(network, 'column="most"')
    assert (series_of(page, "rows"), series_of(page, "ended")) == ({'column="bytes"': 300}, {'column="most"': 3})
    finish(process)


def test_the_cap_is_shared_and_what_it_cuts_is_counted(network, capture):
    query = "out many = agg n = count() by sport | sort sport; out twice = agg n = count() by sport | select n"
    process = capture(*SERVE, "--metrics-series", 6, "-e", query)
    network.replay(pcap(packets("\n".join(f"1 udp 10.0.0.1:{i} > 10.0.0.2:9" for i in range(10)))))
    page = scrape(network, 'tq_result_cut_series{result="many"} 7')
    assert list(series_of(page, "many")) == [f'column="n",sport="{i}"' for i in range(3)]
    assert series_of(page, "twice") == {'column="n"': 1} and page['tq_result_cut_series{result="twice"}'] == "9"
    finish(process)


def test_a_real_prometheus_gives_the_total_and_takes_packet_text_as_text(network, capture, folder):
    (folder / "prometheus.yml").write_text(
        'scrape_configs: [{job_name: tq, scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:9464"]}]}]'
    )
    process = capture(*SERVE, "-e", "agg bytes = sum(len) by text = string(payload)", "--format", "json")
    texts = [b'a"} 1\nforged 2', b"\\\xff\x1b[2J", b"x" * 300 + b"1", b"x" * 300 + b"2"]
    network.replay(pcap(packets("\n".join(f"1 udp hex={text.hex()}" for text in texts))))
    assert not any(name.startswith("forged") for name in scrape(network, "tq_packets_total 4"))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090"]

    def ask(query):
        answer = fetch(network, "-f", "127.0.0.1:9090/api/v1/query", "--data-urlencode", f"query={query}")
        return answer and json.loads(answer)["data"]["result"]

    with subprocess.Popen([*network.prefix, "prometheus", *flags], stderr=subprocess.DEVNULL) as server:
        try:
            (total,) = eventually(lambda: ask('sum(tq_result{column="bytes"})'))
            labels = sorted(series["metric"]["text"] for series in ask("tq_result"))
        finally:
            server.kill()
    printed = sum(json.loads(line)["bytes"] for line in finish(process)[0].splitlines())
    assert int(total["value"][1]) == printed == sum(42 + len(text) for text in texts)
    assert labels[:2] == [r"\\xff\x1b[2J", r'a"} 1\nforged 2']
    assert all(re.fullmatch("x{256}~[0-9a-f]{16}", label) for label in labels[2:]) and len(set(labels)) == 4


def test_stuck_scrapers_hold_up_neither_the_capture_nor_others(network, capture):
    query = (
        'out big = agg count() by sport, text = string(payload) | write "big.csv"; out last = where tcp | select len'
    )
    process = capture(*SERVE, "-e", query)
    lines = [f"1 udp 10.0.0.1:{i} > 10.0.0.2:9 text={'x' * 250}" for i in range(3000)]
    network.replay(pcap(packets("\n".join(lines))))
    scrape(network, 'sport="2999"')
    script = """if True:
        import socket, sys
        clients = [socket.socket() for _ in range(8)]
        for i, client in enumerate(clients):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", 9464))
            client.send(b"GET /metr" if i % 2 else b"GET /metrics HTTP/1.0\\r\\n\\r\\n")
        print(flush=True)
        sys.stdin.read()"""
    network.run("sh", "-c", "echo 4096 4096 4096 > /proc/sys/net/ipv4/tcp_wmem")
    with subprocess.Popen(
        [*network.prefix, sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as stuck:
        stuck.stdout.readline()
        network.replay(MIX)
        assert process.stdout.readline() == b"70\n"
        assert "200 OK" in fetch(network, "--head", "--max-time", "4", "127.0.0.1:9464/metrics")
        assert "0 packets dropped by the kernel" in finish(process)[1]


def test_addresses_paths_and_a_port_that_is_taken(network, capture):
    process = capture(*SERVE, "-e", "agg count()")
    assert series_of(scrape(network, "tq_result{"), "result") == {'column="count"': 0}
    assert re.findall(r"\S+:9464", network.run("ss", "-ltn")) == ["127.0.0.1:9464"]
    assert "404" in fetch(network, "-i", "127.0.0.1:9464/etc/passwd")
    assert "405" in fetch(network, "-i", "--data", "x", "127.0.0.1:9464/metrics")
    second = subprocess.run([*network.prefix, TQ, *map(str, SERVE)], capture_output=True, text=True, check=False)
    assert second.returncode == 1 and "--metrics 9464: cannot listen: Address already in use" in second.stderr
    elsewhere = capture("-i", "a1", "--metrics", "127.0.0.2:9464", "-e", "agg count()")
    assert scrape(network, "tq_", address="127.0.0.2:9464")["tq_packets_total"] == "0"
    finish(process)
    finish(elsewhere)


def test_an_ipv6_address_and_a_restart_on_its_port(network, capture):
    network.run("sh", "-c", "echo 0 > /proc/sys/net/ipv6/conf/lo/disable_ipv6")
    for host in ("[::1]", "[::]"):
        process = capture("-i", "a1", "--metrics", f"{host}:9464", "-e", "agg count()")
        assert scrape(network, "tq_", address="[::1]:9464")["tq_packets_total"] == "0"
        assert not fetch(network, "127.0.0.1:9464/metrics")
        finish(process)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-i lo --metrics 70000", "the port must be from 1 to 65535"),
        ("-i lo --metrics example.org:80", "in numbers"),
        ("-i lo --metrics :80", "needs an address and a port"),
        ("-i lo --metrics 9464 --overflow spill", "keeps on disk"),
        ("-i lo --metrics-series 5", "needs --metrics"),
        ("-r in.pcap --metrics 9464", "for a live run"),
    ],
)
def test_wrong_options(flags, message):
    outcome = run("-e", "agg count()", *flags.split())
    assert outcome.status == 2 and message in outcome.stderr
