"""Checks that includes go one way between folders, and that no two headers define a type of the same name."""

import re
import subprocess
import sys
from pathlib import Path

# Each folder may include these, and whatever they may.
USES = {
    "base": [],
    "queries": [],
    "types": ["base"],
    "functions": ["types"],
    "protocols": ["functions"],
    "connections": ["protocols"],
    "records": ["types"],
    "plan": ["protocols", "records"],
    "lang": ["plan", "connections"],
    "optimizer": ["plan"],
    "executor": ["plan", "connections"],
    "capture": ["types"],
    "output": ["types"],
    "engine": ["lang", "optimizer", "executor", "capture", "output", "queries"],
    "cli": ["engine"],
    "python": ["engine"],
}

# The first line of a header that only forwards to the place to which it has moved.
FORWARDING = "// A released path, kept for extensions."


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, USES[folder]))


def wrong_includes(texts: dict[str, str]) -> list[str]:
    return [
        f"{path}: may not include {included}/"
        for path, text in texts.items()
        for included in re.findall(r'^#include "(\w+)/', text, re.MULTILINE)
        if included not in allowed(path.split("/")[0]) and not text.startswith(FORWARDING)
    ]


def clashing_types(texts: dict[str, str]) -> list[str]:
    """The linker would silently keep one of the two types' inline functions."""
    homes: dict[str, str] = {}
    faults = []
    for path, text in texts.items():
        scopes: list[str] = []
        for line in text.splitlines():
            if opened := re.fullmatch(r"namespace (\S*) ?\{", line):
                scopes.append(opened[1] or path)
            elif line.startswith("}  // namespace"):
                scopes.pop()
            elif defined := re.match(r"(?:struct|class|enum class|enum) (\w+) [^;]*\{", line):
                name = "::".join([*scopes, defined[1]])
                if homes.setdefault(name, path) != path:
                    faults.append(f"{path}: {name} is also defined in {homes[name]}")
    return faults


def main() -> int:
    paths = subprocess.check_output(["git", "ls-files", *USES], text=True).splitlines()
    texts = {path: Path(path).read_text() for path in paths}
    faults = wrong_includes(texts) + clashing_types(texts)
    print(*faults, sep="\n", end="\n" if faults else "")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
