"""A network namespace of our own, with two veth pairs: what is sent on `a0` arrives on `a1`, and on `b0` at `b1`."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


class Network:
    def __init__(self, name: str) -> None:
        self.prefix = ["ip", "netns", "exec", name]

    def run(self, *command: object, stdin: bytes = b"") -> str:
        done = subprocess.run([*self.prefix, *map(str, command)], input=stdin, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def replay(self, capture: bytes, interface: str = "a0", *flags: object) -> None:
        self.run("tcpreplay", "-q", "-i", interface, *(flags or ["--topspeed"]), "-", stdin=capture)

    def await_capture(self, process: "subprocess.Popen[bytes]", sockets: int = 1) -> None:
        """Waits until that many packet sockets are bound, and the process then sleeps in poll()."""
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline and process.poll() is None:
            with contextlib.suppress(OSError):
                lines = Path(f"/proc/{process.pid}/net/packet").read_text().splitlines()[1:]
                waits = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/wchan")]
                is_inside = os.readlink(f"/proc/{process.pid}/ns/net") != os.readlink("/proc/self/ns/net")
                is_polling = any("poll" in wait for wait in waits) or set(waits) == {"0"}
                if is_inside and is_polling and sum(line.split()[3] == "0003" for line in lines) >= sockets:
                    time.sleep(0.1)
                    return
            time.sleep(0.01)
        raise AssertionError("the capture did not start")


def eventually(look: Callable[[], T]) -> T:
    """The first true value that it gives."""
    deadline = time.monotonic() + 30
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.03)
    return found


def finish(process: "subprocess.Popen[bytes]", status: int = 0, stop: int | None = signal.SIGINT) -> tuple[str, str]:
    """Stops a capture, and returns its stdout and stderr."""
    if stop:
        process.send_signal(stop)
    stdout, stderr = process.communicate(timeout=30)
    assert process.returncode == status, stderr
    return stdout.decode(), stderr.decode()


@contextlib.contextmanager
def private_network() -> Iterator[Network]:
    """Raises PermissionError where a namespace may not be made."""
    name = f"tq-{os.getpid()}"
    made = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True, check=False)
    if made.returncode != 0:
        raise PermissionError(made.stderr.strip())
    try:
        network = Network(name)
        # Without IPv6 the links send nothing by themselves.
        script = "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6; set -e; ip link set lo up"
        for pair in "ab":
            script += (
                f"; ip link add {pair}0 type veth peer name {pair}1; ip link set {pair}0 up; ip link set {pair}1 up"
            )
        network.run("sh", "-c", script)
        yield network
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)
