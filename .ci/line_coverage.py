"""Prints the line coverage of a build tree whose tests have run, by folder, and fails if the total is below 90%.

Generated code and the tests are left out. The lines that never ran are listed in uncovered.txt in that tree.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from check_structure import USES

ROOT = Path(__file__).resolve().parents[1]


def lines_run(build: Path) -> dict[tuple[Path, int], bool]:
    """A line of a header or template has run if any copy of it has."""
    has_run: dict[tuple[Path, int], bool] = {}
    for notes in build.rglob("*.gcno"):
        if notes.relative_to(build).parts[0] not in USES:
            continue
        report = subprocess.run(["gcov", "--json-format", "--stdout", notes], capture_output=True, check=True).stdout
        for file in json.loads(report)["files"]:
            path = (build / file["file"]).resolve()
            if not path.is_relative_to(ROOT) or path.relative_to(ROOT).parts[0] not in USES:
                continue
            if path.suffix not in (".cc", ".h"):  # the scanner's tables claim lines of its source
                continue
            path = path.relative_to(ROOT)
            for line in file["lines"]:
                place = (path, line["line_number"])
                has_run[place] = has_run.get(place, False) or line["count"] > 0
    return has_run


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    has_run = lines_run(build)
    (build / "uncovered.txt").write_text("".join(f"{p}:{n}\n" for (p, n), ran in sorted(has_run.items()) if not ran))
    lines = Counter(path.parts[0] for path, _ in has_run)
    covered = Counter(path.parts[0] for (path, _), ran in has_run.items() if ran)
    lines["total"], covered["total"] = lines.total(), covered.total()
    for name in [*USES, "total"]:
        if lines[name]:
            print(f"{name:10} {covered[name]:6} of {lines[name]:6} lines  {covered[name] / lines[name]:6.1%}")
    return int(covered["total"] < 0.9 * lines["total"])


if __name__ == "__main__":
    sys.exit(main())
