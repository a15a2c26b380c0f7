"""What `cmake --install` and the .deb give, used from outside the checkout."""

import subprocess

from harness import ROOT, TQ, packets, pcap
from harness.marks import needs_plain_build, needs_programs

pytestmark = needs_plain_build
BUILD = TQ.parent


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example_builds_against_the_installed_library(folder):
    (folder / "in").write_bytes(pcap(packets("1 udp len=100 repeat=2\n2 tcp len=70")))
    output_of("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    output_of("cmake", "-S", ROOT / "examples" / "cpp", "-B", "example", f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    output_of("cmake", "--build", "example")
    assert output_of("example/bytes_by_protocol", "in") == "protocol 17: 200 bytes\nprotocol 6: 70 bytes\n"
    assert (folder / "prefix/share/zsh/site-functions/_tq").is_file()


@needs_programs("dpkg-shlibdeps", "file")
def test_the_deb_runs_and_names_its_libraries(folder):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("*.deb")
    assert "libpcap" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, "root")
    assert "198.51.100.7" in output_of("root/usr/bin/tq", "top-talkers", "-r", "root/usr/share/tq/sample.pcap")
    assert (folder / "root/usr/share/man/man1/tq.1").is_file()
    assert (folder / "root/usr/share/zsh/vendor-completions/_tq").is_file()
    unit = (folder / "root/usr/lib/systemd/system/tq@.service").read_text()
    assert "ExecStart=/usr/bin/tq run /etc/tq/%I.tq -i %I --wait" in unit and "RestartSec=5s" in unit
    notices = (folder / "root/usr/share/doc/tq/copyright").read_text()
    assert "libflatbuffers-dev" in notices and "Regents of the University of California" in notices
