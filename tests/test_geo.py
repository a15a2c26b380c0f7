"""Look-ups in a small database, written here from the MaxMind DB format's specification."""

import struct
from ipaddress import ip_network

import pytest

from harness import packets, pcap, run

NETS = {
    "::192.0.2.0/120": {"country": {"iso_code": "NZ"}, "autonomous_system_number": 64500},
    "2001:db8::/32": {"country": {"iso_code": "SE"}, "autonomous_system_organization": "Example"},
}


def encoded(value):
    if isinstance(value, dict):
        return bytes([0xE0 | len(value)]) + b"".join(encoded(key) + encoded(item) for key, item in value.items())
    if isinstance(value, str):
        return (bytes([0x40 | len(value)]) if len(value) < 29 else bytes([0x5D, len(value) - 29])) + value.encode()
    return value if isinstance(value, bytes) else b"\xc4" + struct.pack(">I", value)


def database(nets=NETS, **changes):
    nodes, data = [[None, None]], b""
    for text, record in nets.items():
        net, node = ip_network(text), nodes[0]
        *path, last = map(int, f"{int(net.network_address):0128b}"[: net.prefixlen])
        for bit in path:
            if node[bit] is None:
                node[bit] = len(nodes)
                nodes.append([None, None])
            node = nodes[node[bit]]
        node[last] = -16 - len(data)
        data += encoded(record)
    links = [len(nodes) if link is None else link if link > 0 else len(nodes) - link for node in nodes for link in node]
    metadata = {
        "node_count": len(nodes),
        "record_size": b"\xa1\x18",
        "ip_version": b"\xa1\x06",
        "database_type": "Test",
        "languages": b"\x00\x04",
        "binary_format_major_version": b"\xa1\x02",
        "binary_format_minor_version": b"\xa0",
        "build_epoch": b"\x01\x02\x01",
        "description": {},
    } | changes
    size = metadata["record_size"][1]
    pairs = zip(links[::2], links[1::2], strict=True)
    # With 28 bits, the top four of the left link follow its other 24.
    whole = [((left & 0xFFFFFF) << 4 | left >> 24 if size == 28 else left) << size | right for left, right in pairs]
    tree = b"".join(node.to_bytes(size // 4, "big") for node in whole)
    return tree + bytes(16) + data + b"\xab\xcd\xefMaxMind.com" + encoded(metadata)


def look_up(contents, folder):
    (folder / "geo.mmdb").write_bytes(contents)
    query = 'param db = "geo.mmdb"\nselect geo_country(src, db), geo_asn(src, db), geo_org(src, db)'
    trace = pcap(packets("1 ip 192.0.2.9 > 1.1.1.1\n2 ip 2001:db8::1 > ::1\n3 ip 192.0.3.9 > 1.1.1.1\n4 eth pay=50"))
    outcome = run("-e", query, "-r", "-", "--no-header", stdin=trace, cwd=folder)
    if "libmaxminddb" in outcome.stderr:
        pytest.skip("built without libmaxminddb")
    return outcome


def test_look_ups(tmp_path):
    assert look_up(database(), tmp_path).stdout == "NZ,64500,\nSE,,Example\n,,\n,,\n"


@pytest.mark.parametrize("count", [2**32 // 6 + 1, 2**32 - 1])
@pytest.mark.parametrize("version", [4, 6])
def test_a_tree_whose_size_wraps_in_32_bits_is_refused(count, version, tmp_path):
    outcome = look_up(database({"::/1": {}}, node_count=count, ip_version=bytes([0xA1, version])), tmp_path)
    assert outcome.status == 2 and "geo.mmdb: The MaxMind DB file contains invalid metadata" in outcome.stderr


def test_a_count_behind_a_pointer_is_checked_too(tmp_path):
    head, marker, metadata = database({"::/1": {}}, node_count=b"\x20?").partition(b"MaxMind.com")
    metadata = metadata.replace(b"\x20?", bytes([0x20, len(metadata)]))
    outcome = look_up(head + marker + metadata + encoded(2**32 // 6 + 1), tmp_path)
    assert outcome.status == 2 and "geo.mmdb: The MaxMind DB file contains invalid metadata" in outcome.stderr
    assert "no record has" in look_up(head + marker + metadata + encoded(1), tmp_path).stderr


def test_a_foreign_file_is_named(tmp_path):
    outcome = look_up(b"net,country\n", tmp_path)
    assert outcome.status == 2 and "geo.mmdb" in outcome.stderr


def test_a_database_of_the_wrong_kind_is_named(tmp_path):
    outcome = look_up(database({"::192.0.2.0/120": {"country": {"iso_code": "NZ"}}}), tmp_path)
    assert outcome.status == 2 and "no record has `autonomous_system_number`" in outcome.stderr
