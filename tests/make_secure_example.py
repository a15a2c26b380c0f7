"""Records docs/examples/secure.pcap and its key log: curl and nghttpd, over loopback. Run it to make them anew."""

import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, pcap
from harness.conversations import timed
from harness.loopback import Program, Recorder, free_port, make_certificate

keys = ROOT / "docs" / "examples" / "secure.keys"
keys.unlink(missing_ok=True)
recorder = Recorder()
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "hello.txt").write_text("Hello.\n")
    (folder / "shop.Stock").mkdir()
    (folder / "shop.Stock" / "Count").touch()
    trailers = ["--trailer=grpc-status: 5", "--trailer=grpc-message: no such item"]
    call = ["-H", "content-type: application/grpc", "-d", "", "https://tq.example/shop.Stock/Count"]
    identity = make_certificate(folder)
    for flags, requests in (([], ["https://tq.example/hello.txt", "https://tq.example/missing"]), (trailers, call)):
        port = free_port()
        with Program("nghttpd", "-a", "127.0.0.1", "-d", folder, *flags, port, *identity), recorder.relay(port) as near:
            command = ["curl", "-qsSk", "--connect-to", f"tq.example:443:127.0.0.1:{near}", *requests]
            subprocess.check_output(command, env={"SSLKEYLOGFILE": keys, "PATH": "/usr/bin"})
keys.with_suffix(".pcap").write_bytes(pcap(timed(recorder.frames())))
