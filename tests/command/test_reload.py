"""SIGHUP makes a live run read its tables again."""

import signal

import pytest

from harness import packets, pcap
from harness.marks import needs_programs
from harness.network import finish

pytestmark = needs_programs("ip", "tcpreplay")
THREE = pcap(packets("\n".join(f"1 udp 10.0.0.{i}:{i} > 10.9.9.9:9" for i in (1, 2, 3))))


@pytest.fixture
def versions(network, capture, folder):
    """Gives the one column of three packets' rows under each version of the file `t`, and what each reload said."""

    def run(query, first, *later):
        (folder / "t").write_text(first)
        process = capture("-i", "a1", "--raw-strings", "-e", query)
        rows, messages = [], []
        for text in (first, *later):
            if rows:
                (folder / "t").unlink() if text is None else (folder / "t").write_text(text)
                process.send_signal(signal.SIGHUP)
                while not (line := process.stderr.readline().decode()).endswith(("read again\n", "as it was\n")):
                    assert line
                messages.append(line)
            network.replay(THREE)
            rows.append(" ".join(process.stdout.readline().decode().strip() for _ in range(3)))
        finish(process)
        return rows, messages

    return run


def test_a_join_takes_the_new_rows_and_a_broken_file_changes_nothing(versions):
    query = 'table t = "t"; left join one (t | where name != "no") as u on src in u.net | select u.name ?? "-"'
    rows, messages = versions(
        query,
        "net,name\n10.0.0.0/8,wide\n10.0.0.1/32,a\n",
        "extra,name,net\n1,7,10.0.0.2\n2,no,10.0.0.3\n",
        "net,name\n10.0.0.1,a\n10.0.0.256,b\n",
        "net,title\n10.0.0.1,a\n",
        None,
        "net,name\n",
    )
    assert rows == ["a wide wide", "- 7 -", "- 7 -", "- 7 -", "- 7 -", "- - -"]
    assert messages[0] == "tq: 1 table read again\n" and "t:3: `10.0.0.256` is no net" in messages[1]
    assert "no column `name`" in messages[2] and "No such file" in messages[3]


def test_a_list_may_start_empty_and_gain_nets(versions):
    query = 'table t = "t"; select concat(ip.addr in t, "/", src not in t)'
    rows, messages = versions(query, "", "10.0.0.1\n", "10.0.0.2/31\n", "words\n")
    hit, miss = "true/false", "false/true"
    assert rows == [f"{miss} {miss} {miss}", f"{hit} {miss} {miss}", f"{miss} {hit} {hit}", f"{miss} {hit} {hit}"]
    assert "stays as it was" in messages[2]


def test_a_list_of_text_may_come_to_look_like_numbers(versions):
    rows, _ = versions('table t = "t"; select string(sport) in t', "x\ny\n1\n", "2\n3\n")
    assert rows == ["true false false", "false true true"]


def test_indicators(versions):
    rows, messages = versions('select indicator(src, "t") ?? "-"', "10.0.0.1\n", "10.0.0.2/31\n", "")
    assert rows == ["10.0.0.1 - -", "- 10.0.0.2/31 10.0.0.2/31", "- 10.0.0.2/31 10.0.0.2/31"]
    assert "the list is empty" in messages[1]


def test_no_packet_and_no_state_is_lost(network, capture, folder):
    (folder / "t").write_text("port,name\n2000,a\n")
    (folder / "burst").write_bytes(pcap(packets("1 udp repeat=1000")))
    query = 'table t = "t"; where dport in t.port | join t on dport == t.port | conns | agg n = count() | select n'
    process = capture("-i", "a1", "--threads", 2, "-e", query)
    network.run(
        "sh", "-c", f"for i in $(seq 10); do kill -HUP {process.pid}; tcpreplay -q -t -K -l 5 -i a0 burst; done"
    )
    stdout, stderr = finish(process)
    assert stdout == "50000\n" and "table read again" in stderr
