"""Messages of the protocols above TCP and UDP, as bytes."""

import struct
from collections.abc import Sequence
from ipaddress import ip_address


def sized(width: int, data: bytes) -> bytes:
    return len(data).to_bytes(width, "big") + data


def dns_name(name: str) -> bytes:
    return b"".join(sized(1, label.encode()) for label in name.split(".") if label) + b"\0"


def dns_query(ident: int, name: str, kind: int = 1) -> bytes:
    return struct.pack(">HHH6x", ident, 0x0100, 1) + dns_name(name) + struct.pack(">HH", kind, 1)


def dns_response(ident: int, name: str, answers: Sequence[str] = (), rcode: int = 0) -> bytes:
    """Each answer is an address, or else a canonical name."""
    message = struct.pack(">HHHH4x", ident, 0x8180 | rcode, 1, len(answers)) + dns_query(ident, name)[12:]
    for answer in answers:
        try:
            data = ip_address(answer).packed
            kind = 1 if len(data) == 4 else 28
        except ValueError:
            data, kind = dns_name(answer), 5
        message += struct.pack(">HHHI", 0xC00C, kind, 1, 300) + sized(2, data)
    return message


def client_hello(name: str, padding: int = 0) -> bytes:
    """Offers TLS 1.3 and 1.2, and h2 and http/1.1. The padding comes before the name."""
    extensions = {
        21: bytes(padding),
        0: sized(2, b"\0" + sized(2, name.encode())),
        16: sized(2, sized(1, b"h2") + sized(1, b"http/1.1")),
        43: sized(1, b"\3\4\3\3"),
    }
    body = b"".join(struct.pack(">H", kind) + sized(2, value) for kind, value in extensions.items())
    return b"\1" + sized(3, b"\3\3" + bytes(33) + sized(2, b"\x13\x01") + b"\1\0" + sized(2, body))


def tls_record(body: bytes, kind: int = 22) -> bytes:
    return bytes([kind, 3, 3]) + sized(2, body)
