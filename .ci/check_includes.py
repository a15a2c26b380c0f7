"""Checks that includes go one way between folders."""

import re
import subprocess
import sys
from pathlib import Path

# Each folder may include these, and whatever they may.
USES = {
    "base": [],
    "queries": [],
    "types": ["base"],
    "plan": ["types"],
    "lang": ["plan"],
    "optimizer": ["plan"],
    "executor": ["plan"],
    "capture": ["types"],
    "output": ["types"],
    "engine": ["lang", "optimizer", "executor", "capture", "output", "queries"],
    "cli": ["engine"],
    "python": ["engine"],
}


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, USES[folder]))


def main() -> int:
    paths = subprocess.check_output(["git", "ls-files", *USES], text=True).splitlines()
    faults = [
        f"{path}: may not include {included}/"
        for path in paths
        for included in re.findall(r'^#include "(\w+)/', Path(path).read_text(), re.MULTILINE)
        if included not in allowed(path.split("/")[0])
    ]
    print(*faults, sep="\n", end="\n" if faults else "")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
