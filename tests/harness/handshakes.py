"""The first messages of TLS's server, QUIC, DTLS and SSH, as bytes."""

import hmac
import struct
import subprocess
from pathlib import Path

from harness.messages import sized

QUIC_2 = 0x6B3343CF
SALTS = {1: "38762cf7f55934b34d179ae6a4c80cadccbb7f0a", QUIC_2: "0dede3def700a6db819381be6e269dcbf9bd2ed9"}
# Meta's mvfst has this other name for version 1.
QUIC_1_ALIAS = 0xFACEB003
RFC_DCID = bytes.fromhex("8394c8f03e515708")
# For a.example, self-signed, with an RSA key of 1,024 bits.
CERTIFICATE = (Path(__file__).parent / "certificate.der").read_bytes()


def server_hello(cipher: int, is_13: bool = True) -> bytes:
    extensions = b"\0\x2b" + sized(2, b"\3\4") + b"\0\x33" + sized(2, b"\0\x1d" + sized(2, bytes(32)))
    return b"\2" + sized(3, b"\3\3" + bytes(33) + struct.pack(">Hx", cipher) + sized(2, extensions * is_13))


def certificate_message() -> bytes:
    return b"\x0b" + sized(3, sized(3, sized(3, CERTIFICATE)))


def aes(key: bytes, blocks: bytes) -> bytes:
    return subprocess.check_output(["openssl", "enc", "-aes-128-ecb", "-nopad", "-K", key.hex()], input=blocks)


def xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=False))


def seal(key: bytes, nonce: bytes, header: bytes, plain: bytes) -> bytes:
    """AES-GCM."""
    stream = aes(key, bytes(16) + b"".join(nonce + struct.pack(">I", i + 1) for i in range(len(plain) // 16 + 2)))
    hidden = xor(plain, stream[32:])
    data = b"".join(part + bytes(-len(part) % 16) for part in (header, hidden))
    data += struct.pack(">QQ", 8 * len(header), 8 * len(hidden))
    digest = 0
    for at in range(0, len(data), 16):
        block, factor, digest = digest ^ int.from_bytes(data[at : at + 16]), int.from_bytes(stream[:16]), 0
        for bit in range(127, -1, -1):
            digest ^= factor * (block >> bit & 1)
            factor = factor >> 1 ^ (0xE1 << 120) * (factor & 1)
    return hidden + xor(digest.to_bytes(16), stream[16:32])


def quic_initial(number: int, pieces: list[tuple[int, bytes]], version: int = 1, width: int = 1) -> bytes:
    """A client's packet, with a CRYPTO frame for each offset and its bytes, and `width` bytes of its number."""

    def expand(secret: bytes, label: bytes, size: int) -> bytes:
        return hmac.digest(secret, struct.pack(">H", size) + sized(1, b"tls13 " + label) + b"\0\1", "sha256")[:size]

    salt, prefix, first = (SALTS[QUIC_2], b"quicv2 ", 0xD0) if version == QUIC_2 else (SALTS[1], b"quic ", 0xC0)
    secret = expand(hmac.digest(bytes.fromhex(salt), RFC_DCID, "sha256"), b"client in", 32)
    key, iv, hp = (expand(secret, prefix + label, size) for label, size in ((b"key", 16), (b"iv", 12), (b"hp", 16)))
    frames = b"".join(struct.pack(">BBHH", 1, 6, 0x4000 | at, 0x4000 | len(data)) + data for at, data in pieces)
    frames = frames.ljust(1170, b"\0")
    header = struct.pack(">BI", first | width - 1, version) + sized(1, RFC_DCID)
    header += struct.pack(">2xH", 0x4000 | len(frames) + 16 + width) + number.to_bytes(8)[-width:]
    sealed = seal(key, xor(iv, number.to_bytes(12)), header, frames)
    mask = aes(hp, sealed[4 - width :][:16])
    return bytes([header[0] ^ mask[0] & 15]) + header[1:-width] + xor(header[-width:], mask[1:]) + sealed


def dtls_fragment(number: int, message: bytes, start: int, end: int) -> bytes:
    """Part of a handshake message that is given in TLS's form."""
    fragment = message[:4] + bytes(2) + start.to_bytes(3) + sized(3, message[4:][start:end])
    return b"\x16\xfe\xfd" + number.to_bytes(8) + sized(2, fragment)


def dtls_client_hello(hello: bytes, version: bytes = b"\xfe\xfd") -> bytes:
    """Adds an empty cookie to a hello of TLS with no session."""
    return b"\1" + sized(3, version + hello[6:39] + b"\0" + hello[39:])


def ssh_start(software: str, ciphers: str) -> bytes:
    lists = ["curve25519-sha256", "ssh-ed25519", ciphers, ciphers, "hmac-sha2-256", "hmac-sha2-256", "none", "none"]
    offer = b"\x14" + bytes(16) + b"".join(sized(4, each.encode()) for each in [*lists, "", ""]) + bytes(5)
    padding = -(len(offer) + 9) % 8 + 4
    return f"SSH-2.0-{software}\r\n".encode() + sized(4, bytes([padding]) + offer + bytes(padding))
