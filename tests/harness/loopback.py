"""Real clients and servers on the loopback interface, and a relay between them that records what they send."""

import contextlib
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE, STDOUT

from harness.conversations import Conversation, Piece

PATIENCE = 60


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """The files of a key, and of its certificate for tq.example."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tq.example"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], capture_output=True, check=True)
    return key, certificate


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Program:
    """A program that the test talks to. It is killed at the end of a `with`."""

    def __init__(self, *command: object, cwd: Path | None = None) -> None:
        self.process = subprocess.Popen([*map(str, command)], 0, stdin=PIPE, stdout=PIPE, stderr=STDOUT, cwd=cwd)
        self.unread = b""

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.__exit__(None, None, None)

    def say(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)

    def await_output(self, text: bytes) -> None:
        assert self.process.stdout
        while text not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], self.unread[-2000:]
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            assert more, self.unread[-2000:]
            self.unread += more
        self.unread = self.unread.partition(text)[2]

    def finish(self) -> None:
        self.process.communicate(timeout=PATIENCE)


def connect(port: int) -> socket.socket:
    """Waits for a server that is still starting."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.02)


class Recorder:
    """Its conversations have client ports from 40000 on, in the order in which they were opened."""

    def __init__(self) -> None:
        self.conversations: list[Conversation] = []

    @contextlib.contextmanager
    def relay(self, server_port: int, shown_port: int = 443) -> Iterator[int]:
        """Gives a port that leads to the server. The end of the `with` waits until its clients have closed."""
        threads: list[threading.Thread] = []

        def accept() -> None:
            with contextlib.suppress(OSError):
                while True:
                    client = listener.accept()[0]
                    self.conversations.append(Conversation(shown_port, client_port=40000 + len(self.conversations)))
                    arguments = (client, server_port, self.conversations[-1])
                    threads.append(threading.Thread(target=self.carry, args=arguments, daemon=True))
                    threads[-1].start()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            acceptor = threading.Thread(target=accept, daemon=True)
            acceptor.start()
            yield listener.getsockname()[1]
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
        for thread in threads:
            thread.join(PATIENCE)

    @staticmethod
    def carry(client: socket.socket, server_port: int, conversation: Conversation) -> None:
        with client, connect(server_port) as server, contextlib.suppress(ConnectionError):
            ends = [client, server]
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := ends[side := ends.index(select.select(ends, [], [])[0][0])].recv(1 << 16):
                conversation.say(side, data, list(range(1400, len(data), 1400)))
                ends[1 - side].sendall(data)
        sent = conversation.sent
        conversation.pieces += [Piece(side, sent[side], b"", sent[1 - side], "FA") for side in (0, 1)]

    def frames(self) -> list[bytes]:
        return [frame for conversation in self.conversations for frame in conversation.frames()]
