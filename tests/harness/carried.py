"""Conversations that carry a file, written from each protocol's standard."""

import gzip
import struct
import zlib
from email.message import EmailMessage
from email.policy import SMTP

from harness.conversations import Conversation, Piece
from harness.wire import ethernet, ip, udp

CLIENT, SERVER = "10.0.0.1", "192.0.2.1"
HANDLE = bytes(range(16))


def say(talk: Conversation, side: int, data: bytes, size: int = 700) -> Conversation:
    return talk.say(side, data, list(range(size, len(data), size)))


def closed(talk: Conversation) -> Conversation:
    for side in (1, 0):
        talk.pieces.append(Piece(side, talk.sent[side], b"", talk.sent[1 - side], "FA"))
    return talk


def chunked(body: bytes, size: int = 333) -> bytes:
    chunks = [body[at : at + size] for at in range(0, len(body), size)] + [b""]
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)


def stored_brotli(content: bytes) -> bytes:
    """One block that is not compressed, and an empty last one (RFC 7932)."""
    return (max(len(content) - 1, 0) << 4 | 1 << 20).to_bytes(3, "little") + content + b"\3"


def download(body: bytes, *lines: bytes, status: bytes = b"200 OK") -> Conversation:
    talk = Conversation(80).say(0, b"GET /d/a%20b.bin?x=1 HTTP/1.1\r\nHost: a.example\r\n\r\n")
    return say(talk, 1, b"\r\n".join([b"HTTP/1.1 " + status, *lines, b"", body]))


def sized_download(body: bytes, *lines: bytes, status: bytes = b"200 OK") -> Conversation:
    return download(body, b"Content-Length: %d" % len(body), *lines, status=status)


def upload(content: bytes) -> Conversation:
    parts = [b'name="note"\r\n\r\nhello', b'name="f"; filename="../up.bin"\r\n\r\n' + content]
    body = b"".join(b"--B\r\nContent-Disposition: form-data; " + part + b"\r\n" for part in parts) + b"--B--\r\n"
    head = b"POST /u HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=B\r\nContent-Length: %d\r\n\r\n"
    return say(Conversation(80), 0, head % len(body) + body)


def mail(content: bytes, encoding: str = "base64", chunks: bool = False) -> Conversation:
    message = EmailMessage(SMTP)
    message.set_content("Hello.\n.\nThis is no attachment.\n")
    message.add_attachment(content, "application", "octet-stream", filename="größe " + "x" * 80 + ".bin", cte=encoding)
    text = message.as_bytes()
    talk = Conversation(25).say(1, b"220 a ESMTP\r\n").say(0, b"EHLO b\r\n").say(1, b"250 OK\r\n")
    if chunks:
        return say(talk, 0, b"BDAT 500\r\n" + text[:500] + b"BDAT %d LAST\r\n" % len(text[500:]) + text[500:])
    talk.say(0, b"DATA\r\n").say(1, b"354 Go on\r\n")
    return say(talk, 0, text.replace(b"\n.", b"\n..") + b".\r\nQUIT\r\n")


def smb2(command: int, number: int, body: bytes, response: bool = False, status: int = 0, tree: int = 1) -> bytes:
    header = struct.pack("<4sHHIHHIIQIIQ16x", b"\xfeSMB", 64, 1, status, command, 1, response, 0, number, 0, tree, 7)
    return struct.pack(">I", len(header + body)) + header + body


def smb2_open(name: str, size: int) -> Conversation:
    path, wide = "\\\\files\\share".encode("utf-16-le"), name.encode("utf-16-le")
    talk = Conversation(445).say(0, smb2(3, 1, struct.pack("<HHHH", 9, 0, 72, len(path)) + path, tree=0))
    talk.say(1, smb2(3, 1, struct.pack("<HB13x", 16, 1), True))
    talk.say(0, smb2(5, 2, struct.pack("<H42xHH8x", 57, 120, len(wide)) + wide))
    # 2020-01-01, in tenths of a microsecond since 1601.
    times = [132223104000000000] * 4
    return talk.say(1, smb2(5, 2, struct.pack("<H6x4Q8xQ8x16s8x", 89, *times, size, HANDLE), True))


def smb2_transfer(content: bytes, order: list[int], writes: bool = False) -> Conversation:
    """The file is in three blocks, of which those in `order` are sent."""
    talk, size = smb2_open("dir\\plan.bin", 0 if writes else len(content)), len(content) // 3 + 1
    for number, block in enumerate(order, 3):
        data = content[block * size :][:size]
        if writes:
            say(talk, 0, smb2(9, number, struct.pack("<HHIQ16s16x", 49, 112, len(data), block * size, HANDLE) + data))
        else:
            talk.say(0, smb2(8, number, struct.pack("<HHIQ16s17x", 49, 0, size, block * size, HANDLE)))
            say(talk, 1, smb2(8, number, struct.pack("<HBxI8x", 17, 80, len(data)) + data, True))
    return talk.say(0, smb2(6, 99, struct.pack("<H6x16s", 24, HANDLE)))


def smb2_chain(*commands: bytes) -> bytes:
    """One message of related commands, each but the last padded to 8 bytes (MS-SMB2, 3.2.4.1.4)."""
    parts = [bytearray(command[4:]) for command in commands]
    for part, following in zip(parts, parts[1:], strict=False):
        part += bytes(-len(part) % 8)
        part[20:24] = struct.pack("<I", len(part))
        following[16] |= 4
    return struct.pack(">I", sum(map(len, parts))) + b"".join(parts)


def smb2_chained_read(content: bytes) -> Conversation:
    """CREATE, QUERY_INFO, READ and CLOSE in one message, where a handle of all ones means that of the first."""
    same, name = b"\xff" * 16, "dir\\plan.bin".encode("utf-16-le")
    asked = [
        smb2(5, 2, struct.pack("<H42xHH", 57, 120, len(name)) + bytes(8) + name),
        smb2(16, 3, struct.pack("<HBBI16x16s", 41, 1, 5, 24, same)),
        smb2(8, 4, struct.pack("<HHIQ16s17x", 49, 0, len(content), 0, same)),
        smb2(6, 5, struct.pack("<H6x16s", 24, same)),
    ]
    answers = [
        smb2(5, 2, struct.pack("<H46xQ8x16s8x", 89, len(content), HANDLE), True),
        smb2(16, 3, struct.pack("<HHI24x", 9, 72, 24), True),
        smb2(8, 4, struct.pack("<HBxI8x", 17, 80, len(content)) + content, True),
        smb2(6, 5, struct.pack("<H58x", 60), True),
    ]
    return say(Conversation(445).say(0, smb2_chain(*asked)), 1, smb2_chain(*answers))


def ftp(content: bytes, *commands: bytes) -> list[bytes]:
    control = Conversation(21).say(1, b"220 FTP\r\n").say(0, b"PASV\r\n")
    control.say(1, b"227 Entering Passive Mode (172,16,0,1,200,10)\r\n")
    for command in commands:
        control.say(0, command + b"\r\n")
    return control.frames() + closed(say(Conversation(200 * 256 + 10, client_port=40001), 1, content)).frames()


def tftp(content: bytes, size: int = 512) -> list[bytes]:
    """Each block is sent twice."""
    option = b"" if size == 512 else b"blksize\0%d\0" % size
    blocks = [struct.pack(">HH", 3, i + 1) + content[i * size :][:size] for i in range(len(content) // size + 1)]
    answers = [b"\0\6" + option] * bool(option) + [block for block in blocks for _ in range(2)]
    request = ethernet(ip(CLIENT, SERVER, 17, udp(5000, 69, b"\0\1boot.bin\0octet\0" + option)))
    return [request] + [ethernet(ip(SERVER, CLIENT, 17, udp(6000, 5000, each))) for each in answers]


def talks(content: bytes) -> dict[str, Conversation]:
    half = len(content) // 2
    members = gzip.compress(content[:half], mtime=0) + gzip.compress(content[half:], mtime=0)
    return {
        "sized": sized_download(content),
        "until closed": closed(download(content)),
        "chunked": download(chunked(content), b"Transfer-Encoding: chunked"),
        "chunked gzip": download(chunked(members), b"Transfer-Encoding: chunked", b"Content-Encoding: GZIP"),
        "deflate": sized_download(zlib.compress(content), b"Content-Encoding: deflate"),
        "bare deflate": sized_download(zlib.compress(content)[2:-4], b"Content-Encoding: deflate"),
        "br": sized_download(stored_brotli(content), b"Content-Encoding: br"),
        "form": upload(content),
        "mail": mail(content),
        "quoted mail": mail(content, "quoted-printable"),
        "mail in chunks": mail(content, chunks=True),
        "smb read": smb2_transfer(content, [2, 0, 1]),
        "smb chain": smb2_chained_read(content),
        "smb write": smb2_transfer(content, [0, 2, 1], writes=True),
    }


def examples(content: bytes) -> dict[str, list[bytes]]:
    others = {"ftp": ftp(content, b"RETR a.bin"), "tftp": tftp(content), "tftp with options": tftp(content, 50)}
    return {name: talk.frames() for name, talk in talks(content).items()} | others
