"""Reduces the tools' outputs to what must be equal, for a timing to mean anything."""

import re
from collections import Counter
from pathlib import Path

REPORT_ROW = re.compile(r" +([\d.]+)% +(?:([\d.]+)% +)?(\S+) +(\S+) +\[.\] (.*?) *")
SCRIPT_FRAME = re.compile(r"\t *[0-9a-f]+ (.*?)(?:\+0x[0-9a-f]+)? \(.*\)")


def plain(name: str) -> str:
    """Without the known differences: aliases, labels, PLT stubs, and the caller of the loader's start."""
    if name.endswith("@plt"):
        return "@plt"
    name = re.sub(r"^__pi_|^__GI_(__)?|^__libc_|@.*| \(\d+ of \d+\)$", "", name)
    return "_start" if name == "_dl_start_user" else name


def shares(report: Path) -> dict[tuple[str, ...], float]:
    """The first percentage of each named row that is large enough to compare."""
    rows: dict[tuple[str, ...], float] = {}
    with open(report, errors="replace") as lines:
        for row in filter(None, (REPORT_ROW.fullmatch(line.rstrip("\n")) for line in lines)):
            if not re.match(r"0x|0+$", row[5]):
                key = row[3], row[4], plain(row[5])
                rows[key] = rows.get(key, 0) + float(row[1])
    return rows


def compare_reports(ours: Path, theirs: Path) -> tuple[bool, str]:
    a, b = shares(ours), shares(theirs)
    least = min([0.1, *sorted(b.values(), reverse=True)[99:100]])  # lower, if fewer than 100 rows have that
    large = [row for row in b if b[row] >= least]
    equal = sum(row in a and abs(a[row] - b[row]) < 0.025 for row in large)
    return equal >= 0.97 * len(large) > 0, f"{equal} of perf's {len(large)} named rows above {least}% are equal"


def stacks_of_script(script: Path) -> Counter[str]:
    """Folded stacks, as flame graph tools make them."""
    stacks: Counter[str] = Counter()
    names: dict[str, str] = {}
    frames: list[str] = []
    with open(script, errors="replace") as lines:
        for line in lines:
            if line == "\n":
                stacks[";".join(reversed(frames))] += 1
                frames = []
            elif line[0] == "\t" and not line.endswith("([cut])\n"):
                if line not in names:
                    frame = SCRIPT_FRAME.match(line)
                    names[line] = plain(frame[1]) if frame else line
                frames.append(names[line])
    return stacks


def compare_scripts(ours: Path, theirs: Path, least_share: float = 0.98) -> tuple[bool, str]:
    a, b = stacks_of_script(ours), stacks_of_script(theirs)
    equal, total = sum((a & b).values()), sum(b.values())
    return (sum(a.values()) == total and equal >= least_share * total,
            f"{sum(a.values())} and {total} samples, {equal} with equal stacks")


def samples_of_folded(folded: Path) -> int:
    with open(folded, errors="replace") as lines:
        return sum(int(line.rsplit(" ", 1)[1]) for line in lines)


def count_lines(output: Path) -> int:
    """Those that are neither comments nor blank."""
    with open(output, "rb") as lines:
        return sum(line[:1] not in b"#\n" for line in lines)
