"""Live capture, on veth pairs in a network namespace that each test makes."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from harness import ROOT, TQ, packets, pcap, read_pcap, tq
from harness.marks import needs_programs
from harness.messages import dns_query
from harness.network import eventually, finish
from harness.terminal import Terminal
from harness.traces import trace

pytestmark = needs_programs("ip", "tcpreplay")
ONE = pcap(packets("1 udp len=100"))
COUNT = ["-e", "agg count()"]


@pytest.mark.parametrize(
    "query",
    [
        "agg count(), sum(len), sum(paylen) by vlan.id, proto",
        "conns | agg n = count(), bytes = sum(len) | select client, client_port, server, n, bytes",
        "agg count(), sum(caplen) by dns.qry.name, tls.handshake.extensions_server_name",
    ],
)
def test_a_replay_gives_what_its_file_gives(network, capture, query):
    data = (TQ.parent / "sample.pcap").read_bytes() + pcap(packets("1700000030 tcp vlan=7\n1700000030 udp vlan=8,9"))[
        24:
    ]
    process = capture("-i", "a1", "-e", query)
    network.replay(data)
    live, report = finish(process)
    assert sorted(live.splitlines()) == sorted(tq("-r", "-", "--no-header", "-e", query, stdin=data).splitlines())
    assert "0 packets dropped by the kernel" in report


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_no_packet_is_missing_after_a_signal(network, capture, folder, stop):
    (folder / "burst").write_bytes(pcap(packets("1 udp repeat=1000")))
    process = capture("-i", "a1", *COUNT)
    network.run("sh", "-c", f"tcpreplay -q -t -K -l 200 -i a0 burst && kill -{int(stop)} {process.pid}")
    assert finish(process, stop=None)[0] == "200000\n"


@pytest.mark.parametrize("interface", ["lo", "any"])
def test_loopback_packets_count_once(network, capture, interface):
    process = capture("-i", interface, "-e", "agg count(where dport == 9)")
    script = "import socket; [socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', 9)) for _ in range(5)]"
    network.run(sys.executable, "-c", script)
    assert finish(process)[0] == "5\n"


@pytest.mark.parametrize("window", ["100ms", "idle 100ms"])
def test_silence_closes_a_window(network, capture, window):
    process = capture("-i", "a1", "--lateness", "100ms", "-e", f"window {window} | agg n = sum(len) | select n")
    network.replay(ONE)
    assert process.stdout.readline() == b"100\n"
    assert finish(process)[0] == ""


def test_interfaces_merge_in_time_order(network, capture):
    process = capture("-i", "a1", "-i", "b1", "-e", "select frame.interface_id, frame.interface_name")
    for interface in ("b0", "a0", "b0"):
        network.replay(ONE, interface)
    assert finish(process)[0] == "1,b1\n0,a1\n1,b1\n"


def test_filter_count_and_snap_length(network, capture):
    process = capture("-i", "a1", "-f", "tcp", "-c", 2, "-s", 60, "-p", "-e", "select proto, len, caplen")
    network.replay(pcap(packets("1 udp\n1 tcp len=500 repeat=3")))
    assert finish(process, stop=None)[0] == "TCP,500,60\n" * 2


def test_a_duration_ends_on_a_silent_link(network):
    assert network.run(TQ, "-i", "a1", "--duration", "200ms", *COUNT) == "count\n0\n"


def test_sigusr1_reports_so_far(network, capture):
    process = capture("-i", "a1", "-e", "select len")
    network.replay(ONE)
    assert process.stdout.readline() == b"100\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stderr.readline().startswith(b"tq: 1 packet, 100 B")
    finish(process)


def test_a_slow_reader_shows_as_counted_drops(network, capture, folder):
    process = capture("-i", "a1", "-B", "1MiB", "-e", "select payload", "--stats=stats.json")
    network.replay(pcap(packets("1 udp len=1000 repeat=20000")))
    stdout, stderr = finish(process, status=3)
    stats = json.loads((folder / "stats.json").read_text())
    assert stats["kernel_drops"] > 0 and "packets dropped\nhint" in stderr
    assert stats["kernel_drops"] + stdout.count("\n") == 20000


def test_a_second_signal_stops_at_once(network, capture):
    process = capture("-i", "a1", "-e", "select payload")
    network.replay(pcap(packets("1 udp len=1000 repeat=500")))
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        time.sleep(0.1)
    assert process.returncode == -signal.SIGINT


def test_files_rotate_while_the_run_goes_on(network, capture, folder):
    process = capture("-i", "a1", "--lateness", "50ms", "-e", 'window 200ms | write "out/{ts}.pcap"')
    stream = trace(10, step=10**8)
    network.replay(pcap(stream), "a0", "--timer=nano")
    finished = []
    for _ in range(300):
        finished = [packet for path in folder.glob("out/*.pcap") for packet in read_pcap(path.read_bytes())]
        if len(finished) == len(stream):
            break
        time.sleep(0.1)
    finished.sort(key=lambda packet: packet.ts)
    assert [packet.data for packet in finished] == [packet.data for packet in stream]
    assert len(os.listdir("out")) > 2
    finish(process)


def test_zeek_logs_rotate_by_the_wall_clock(network, capture, folder):
    process = capture("-i", "a1", "zeek", "-o", "out", "--rotate", "1s", "--only", "conn", "--only", "dns")
    network.replay(pcap(packets(f"1 udp 10.0.0.1:7 > 10.0.0.2:53 hex={dns_query(1, 'a.example').hex()}")))
    for _ in range(300):
        if len(list(folder.glob("out/conn.*Z.log"))) >= 2:
            break
        time.sleep(0.1)
    assert len(list(folder.glob("out/conn.*Z.log"))) >= 2
    finish(process)
    assert not list(folder.glob("out/*.part"))
    # The test's `capture` leaves out the header lines.
    (conn,), (dns,) = (
        "".join(map(Path.read_text, folder.glob(f"out/{log}.*"))).splitlines() for log in ("conn", "dns")
    )
    assert conn.split("\t")[:6] == dns.split("\t")[:6] and "\ta.example\t" in dns


def test_an_interface_that_goes_down_is_waited_for(network, capture):
    process = capture("-i", "a1", *COUNT)
    for state, message in (("down", b"is down; waiting"), ("up", b"is up again")):
        network.run("ip", "link", "set", "a1", state)
        assert message in process.stderr.readline()
    network.replay(ONE)
    assert finish(process)[0] == "1\n"


def test_an_interface_that_is_removed_ends_the_run(network, capture):
    process = capture("-i", "a1", *COUNT)
    network.replay(ONE)
    network.run("ip", "link", "delete", "a1")
    stdout, stderr = finish(process, status=3, stop=None)
    assert stdout == "1\n" and "a1: the interface was removed" in stderr


def test_a_terminal_sees_an_aggregate_redrawn(network):
    with Terminal([*network.prefix, TQ, "-i", "a1", "-e", "agg bytes = sum(len)"], NO_COLOR="1") as terminal:
        network.await_capture(terminal.process)
        for total in ("100 B", "200 B"):
            network.replay(ONE)
            terminal.read_until(total)
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.read_all().rpartition("\x1b[2A\x1b[J")[2].startswith("bytes\n200 B\ntq: 2 packets")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [(["-i", "nope0"], 1, "a1"), (["-i", "a1", "-f", "port"], 2, "-f 'port'"), (["-i", "a1", "-Z", "?"], 2, "no user")],
)
def test_wrong_options(network, flags, status, message):
    done = subprocess.run([*network.prefix, TQ, *flags], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_interfaces_are_listed(network):
    assert {"a0", "a1", "any", "lo"} <= {line.split()[0] for line in network.run(TQ, "interfaces").splitlines()}


@pytest.fixture
def open_folder():
    """One that every user may reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_outputs_belong_to_the_user_that_tq_becomes(network, open_folder):
    # LeakSanitizer cannot inspect a process that has changed its user.
    arguments = ["-i", "a1", "-Z", "nobody", "--duration", "10ms", "-w", open_folder / "out.pcap"]
    network.run("env", "ASAN_OPTIONS=detect_leaks=0", TQ, *arguments)
    assert (open_folder / "out.pcap").stat().st_uid == pwd.getpwnam("nobody").pw_uid


def test_no_permission_says_how_to_grant_it(network, open_folder):
    program = shutil.copy(TQ, open_folder)
    command = [*network.prefix, "setpriv", "--reuid=65534", "--inh-caps=-all", program, "-i", "a1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and f"setcap cap_net_raw=ep {program}" in done.stderr


def test_a_filter_may_read_past_the_snap_length(network, capture):
    process = capture("-i", "a1", "-f", "udp[1000] == 7", "-e", "agg count(), max(len)")
    network.replay(pcap(packets(f"1 udp hex={'07' * 1100} repeat=5\n2 udp len=1200")))
    assert finish(process)[0] == "5,1142\n"


def test_a_run_that_fails_still_reports(network, capture):
    process = capture("-i", "a1", "-w", "/dev/full")
    network.replay(ONE)
    report = finish(process, status=1, stop=None)[1]
    assert "dropped by the kernel" in report and "No space left" in report


@pytest.mark.skipif(os.environ.get("TQ_SANITIZE") == "thread", reason="ThreadSanitizer's own thread takes no signal")
def test_no_thread_keeps_a_capability(network, open_folder):
    program = shutil.copy(TQ, open_folder)
    as_user = ["setpriv", "--reuid=65534", "--inh-caps=+net_raw", "--ambient-caps=+net_raw"]
    with subprocess.Popen([*network.prefix, *as_user, program, "-i", "a1", "-Z", "nobody", *COUNT]) as process:
        try:
            network.await_capture(process)
            threads = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status")]
        finally:
            process.kill()
    assert len(threads) > 1 and all("CapPrm:\t0000000000000000" in status for status in threads)


def test_stats_that_the_user_cannot_write_stop_the_run_at_once(network, open_folder):
    (open_folder / "closed").mkdir(0o700)
    command = [*network.prefix, TQ, "-i", "a1", "-Z", "nobody", f"--stats={open_folder}/closed/stats.json"]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30, env=environment)
    assert done.returncode == 1 and "stats.json: cannot write" in done.stderr


def test_a_connection_waits_for_keys_that_are_written_after_its_packets(network, capture, folder):
    """The datagram comes after both connections, so its row shows that tq has read them without their keys."""
    examples = ROOT / "docs" / "examples"
    lines = (examples / "secure.keys").read_text().splitlines(True)
    (folder / "keys").write_text(lines[0][:100])
    query = "messages | where udp or http.request | select http.request.uri ?? string(dport)"
    process = capture("-i", "a1", "--keylog", "keys", "-e", query)
    network.replay((examples / "secure.pcap").read_bytes() + pcap(packets("9 udp 10.0.0.1:1 > 10.0.0.2:9"))[24:])
    assert process.stdout.readline() == b"9\n"
    with (folder / "keys").open("a") as keys:
        keys.write("".join(lines[:5])[100:])
    assert [process.stdout.readline() for _ in range(2)] == [b"/hello.txt\n", b"/missing\n"]
    rest, report = finish(process)
    assert not rest and "1 TLS connection decrypted\n  1 TLS connection with no key" in report and "line" not in report


def test_any_tells_the_interface_and_keeps_the_vlan(network, capture):
    query = "where sll.pkttype != 4 | select sll.ifindex, vlan.id, dport, len"
    process = capture("-i", "any", "-f", "not tcp", "-e", query)
    network.replay(pcap(packets("1 udp len=100 vlan=7\n1 tcp")), "a0")
    network.replay(ONE, "b0")
    a, b = (int(network.run("cat", f"/sys/class/net/{name}/ifindex")) for name in ("a1", "b1"))
    # The cooked header has 20 bytes in place of Ethernet's 14.
    assert finish(process)[0] == f"{a},7,2000,106\n{b},,2000,106\n"


@pytest.mark.parametrize("flags", [["--threads", 2], ["-B", "2MiB"]], ids=["rings", "libpcap"])
def test_every_way_in_gives_the_bytes_in_their_order(network, capture, folder, flags):
    lines = []
    for i in range(100):
        ends = f"10.0.0.{i} > 10.0.1.1 proto=17 id={i}"
        lines += [
            f"1 tcp 10.0.0.1:{i} > 10.0.0.2:80 vlan={i + 1},9",
            f"1 ip {ends} more=1 pay=16",
            f"1 ip {ends} offset=16 pay=8",
        ]
    stream = packets("\n".join(lines))
    process = capture("-i", "a1", "-w", "out.pcap", "--fanout", 3, *flags)
    sockets = network.run("cat", "/proc/net/packet").count("\n") - 1
    network.replay(pcap(stream))
    is_libpcap = "read through libpcap" in finish(process)[1]
    assert (is_libpcap, sockets) == ((True, 1) if "-B" in flags else (False, 3))
    assert [packet.data for packet in read_pcap((folder / "out.pcap").read_bytes())] == [each.data for each in stream]


@pytest.mark.parametrize("flags", [[], ["--fanout", 2]], ids=["ring", "libpcap"])
def test_a_tiny_buffer_loses_nothing_on_a_quiet_link(network, capture, flags):
    """Each packet has a block to itself, as the block times out before the next one comes."""
    process = capture("-i", "a1", "-B", "4KiB", *flags, *COUNT)
    process.send_signal(signal.SIGSTOP)
    for _ in range(3):
        network.replay(ONE)
        time.sleep(0.1)
    process.send_signal(signal.SIGCONT)
    assert finish(process)[0] == "3\n"


def test_the_drops_of_all_rings_are_added_up(network, capture, folder):
    process = capture("-i", "a1", "--fanout", 2, "-B", "2MiB", "-s", 0, *COUNT, "--stats=stats.json")
    process.send_signal(signal.SIGSTOP)
    network.replay(pcap(packets("\n".join(f"1 udp 10.0.0.1:{i} > 10.0.0.2:9 len=1000 repeat=100" for i in range(100)))))
    process.send_signal(signal.SIGCONT)
    counted = int(finish(process, status=3)[0])
    assert counted < 2100 and counted + json.loads((folder / "stats.json").read_text())["kernel_drops"] == 10000


@pytest.mark.parametrize("flags", [COUNT, [*COUNT, "--partial", "part"]])
def test_a_ring_is_used_round_and_round(network, capture, flags):
    process = capture("-i", "a1", "-B", "3MiB", "-s", 0, "--threads", 4, *flags)

    def count_so_far():
        process.send_signal(signal.SIGUSR1)
        lines = [process.stderr.readline() for _ in range(3)]
        assert lines[1].startswith(b"  0 packets dropped")
        return int(lines[0].split()[1].replace(b",", b""))

    for sent in range(700, 7001, 700):
        network.replay(pcap(packets("1 udp len=1400 repeat=700")))
        eventually(lambda sent=sent: count_so_far() == sent)
    finish(process)


def test_waiting_for_an_interface(network):
    command = [*network.prefix, TQ, "-i", "c1", "--wait", "--no-header", *COUNT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"c1: the interface is not up yet" in process.stderr.readline()
            network.run("sh", "-c", "ip link add c0 type veth peer name c1; ip link set c0 up; ip link set c1 up")
            network.await_capture(process)
            network.replay(ONE, "c0")
            assert finish(process)[0] == "1\n"
        finally:
            process.kill()


def test_an_event_gets_its_file_while_the_run_goes_on(network, capture, folder):
    spans = ["-P", "before=500ms", "-P", "after=500ms", "--lateness", "50ms"]
    process = capture("-i", "a1", "around", "-P", "trigger=dport == 9", *spans)
    stream = packets("1 udp len=61\n2 udp len=62\n2 udp 10.0.0.1:1 > 10.0.0.2:9 len=63\n2 udp len=64")
    network.replay(pcap(stream), "a0", "--timer=nano")
    assert b",1,3,189," in process.stdout.readline()
    (file,) = eventually(lambda: list(folder.glob("events/*.pcapng")))
    assert tq("-r", file, "--no-header", "-e", "select len") == "62\n63\n64\n"
    finish(process)
