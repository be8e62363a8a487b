"""`report -b` on recordings from real LBRs, against perf 7.2."""

import collections
import lzma
from pathlib import Path

import pytest

from support.programs import KSYM, run, shared


def user_branches(program, key, *flags):
    """perf looks for the kernel's objects on the machine that reads the file, so they are left out."""
    text = run(program, "report", "-b", "-g", "none", "--no-children", "--stdio", "-n", "-t", ";", "--sort",
               f"dso_from,dso_to,{key}", *flags).stdout
    counts = collections.Counter()
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(";")]
        if len(cells) == 5 and cells[1].isdigit() and not any(cell.startswith("[") for cell in cells[2:4]):
            counts[tuple(cells[2:])] += int(cells[1])
    return counts


@pytest.mark.parametrize("key", ["mispredict", "cycles"])
@pytest.mark.parametrize("name", ["branch-4.14", "callgraph_and_branch-3.4"])
def test_branches_are_counted_as_in_perf(name, key):
    Path("perf.data").write_bytes(lzma.decompress(shared(f"public/perf.data.{name}.xz").read_bytes()))
    # Without the widths, perf cuts the name of an object whose branches have no symbols.
    wanted = user_branches(shared("tools/newer-perf"), key, "-w", "0,0,60,60")
    assert wanted and user_branches(KSYM, key) == wanted
