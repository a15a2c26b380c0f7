"""A program on a pseudo-terminal of 60 columns."""

import contextlib
import os
import select
import struct
import subprocess
import termios
from collections.abc import Sequence
from fcntl import ioctl


class Terminal:
    def __init__(self, command: Sequence[object], is_interactive: bool = False, **environment: str) -> None:
        """Unless it `is_interactive`, the program's stdin is a pipe."""
        self.master, slave = os.openpty()
        ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=slave if is_interactive else subprocess.PIPE,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment,
            start_new_session=True,
        )
        os.close(slave)
        self.received = b""

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()
        os.close(self.master)

    @property
    def text(self) -> str:
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read_more(self) -> bool:
        assert select.select([self.master], [], [], 30)[0], f"nothing more after {self.text!r}"
        with contextlib.suppress(OSError):
            self.received += os.read(self.master, 65536)
            return True
        return False

    def read_until(self, text: str) -> None:
        while text not in self.text:
            assert self.read_more(), self.text

    def read_all(self) -> str:
        while self.read_more():
            pass
        return self.text
