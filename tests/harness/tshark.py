"""Runs tshark on one of the real captures, set to read TCP as tq does."""

import subprocess

from harness.command import SHARED

PREFERENCES = ["tcp.relative_sequence_numbers:false", "tcp.reassemble_out_of_order:true"]


def tshark(capture: str, *arguments: str) -> str:
    command = ["tshark", "-n", "-r", str(SHARED / "captures" / capture), *(f"-o{each}" for each in PREFERENCES)]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True).stdout
