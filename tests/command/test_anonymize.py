"""Anonymized copies, as tshark reads them."""

import subprocess

import pytest

from harness import SHARED, packets, pcap, rows, run, tq
from harness.captures import block, interface_block, packet_block, section_block
from harness.marks import needs_plain_build, needs_programs, needs_shared

ADDRESSES = """ip.addr ipv6.addr eth.addr wlan.addr sll.src.eth arp.src.proto_ipv4 arp.dst.proto_ipv4 arp.src.hw_mac
    arp.dst.hw_mac icmp.redir_gw icmpv6.nd.ns.target_address icmpv6.nd.na.target_address icmpv6.opt.linkaddr""".split()
NAMES = """dns.qry.name http.host tls.handshake.extensions_server_name wlan.ssid dhcp.option.hostname frame.comment
    frame.interface_description""".split()
PROTOCOLS = ["ip", "tcp", "udp", "icmp", "icmpv6", "gre"]
SHARED_MACS = ("00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff", "01:80:c2:00:00:")


def dissect(path):
    """What is private in the capture, and the checksums that are bad, by frame and protocol."""
    fields = [f"{name}.checksum.status" for name in PROTOCOLS] + ADDRESSES + NAMES
    command = ["tshark", "-nr", path, "-Tfields", *(f"-e{name}" for name in fields)]
    command += [f"-o{name}.check_checksum:true" for name in ("ip", "tcp", "udp")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = [line.split("\t") for line in done.stdout.splitlines()]
    private = {value for line in lines for cell in line[len(PROTOCOLS) :] for value in cell.split(",")}
    bad = {
        (number, name)
        for number, line in enumerate(lines)
        for name, cell in zip(PROTOCOLS, line, strict=False)
        if "0" in cell
    }
    return {value for value in private if value and not value.startswith(SHARED_MACS)}, bad, len(lines)


@needs_shared
@needs_plain_build
@needs_programs("tshark")
def test_nothing_private_is_left_of_real_captures_and_no_checksum_is_bad(tmp_path):
    (tmp_path / "key").write_text("5e" * 32)
    inputs = sorted(SHARED.glob("captures/*.pcap*"))
    for name, query in (("before.pcapng", "packets"), ("after.pcapng", 'anonymize "key"')):
        run(
            "-e",
            f"demux frame.file | head 300 | mux | {query}".removesuffix(" | packets"),
            "-r",
            *inputs,
            "-w",
            name,
            cwd=tmp_path,
        )
    (before, _, count), (after, bad, kept) = dissect(tmp_path / "before.pcapng"), dissect(tmp_path / "after.pcapng")
    assert len(before) > 500 and len(after) > 300 and count == kept
    assert (before & after, bad) == (set(), set())


@pytest.mark.parametrize("condition", ["true", "false"])
def test_comments_interface_names_and_secrets_stay_behind(condition, tmp_path):
    [packet] = packets("1 udp text=private")
    secrets = block(10, b"KSLT" + (8).to_bytes(4, "little") + b"private!")
    data = (
        section_block() + secrets + interface_block(options={2: b"private0"}) + packet_block(packet, 1, {1: b"private"})
    )
    tq("-r", "-", "-e", f"where {condition} | anonymize", "-w", tmp_path / "out.pcapng", stdin=data)
    assert b"private" not in (tmp_path / "out.pcapng").read_bytes()
    assert rows("-r", tmp_path / "out.pcapng", "-e", "agg count()") == [[str(int(condition == "true"))]]


def test_a_checksum_tells_nothing_of_the_payload_that_was_cut_off(tmp_path):
    (tmp_path / "key").write_text("32-char-str-for-AES-key-and-pad.\r\n")
    trace = pcap(packets("1 tcp 192.0.2.1:1 > 10.0.0.1:23 text=a\n2 tcp 192.0.2.1:1 > 10.0.0.1:23 text=b"))
    first, second = rows("-r", "-", "-e", 'anonymize "key" | select src, frame.data', stdin=trace, cwd=tmp_path)
    # The address is the example of yacryptopan's manual.
    assert first == second and first[0] == "192.0.125.244"


def test_no_plan_shows_the_key_and_states_of_two_keys_do_not_merge(tmp_path):
    query = ["-e", 'agg count() by host = anonymize(src, "key")']
    (tmp_path / "key").write_text("ab" * 32)
    assert "abab" not in tq("explain", *query, cwd=tmp_path)
    tq(*query, "-r", "-", "--partial", "part", stdin=pcap(packets("1 udp")), cwd=tmp_path)
    assert len(tq("merge", *query, "part", cwd=tmp_path).splitlines()) == 2
    (tmp_path / "key").write_text("cd" * 32)
    assert run("merge", *query, "part", cwd=tmp_path).status != 0
