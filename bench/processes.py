"""Times libksym on live processes, beside libdwfl and llvm-symbolizer."""

import json
import statistics
from typing import Any

from harness import Table, output_of, program

PEERS = "libdwfl", "llvm-symbolizer"


def medians(mode: str, runs: int) -> dict[str, Any]:
    """Each run is a new process, which has read nothing yet."""
    figures = [json.loads(output_of([program("process"), mode])) for _ in range(runs)]
    return {key: statistics.median_low(each[key] for each in figures) for key in figures[0]}


def processes(table: Table, runs: int) -> None:
    ours, *peers = (medians(name, runs) for name in ("ksym", *PEERS))
    table.title("Stacks of 16 frames in live processes", theirs="fastest")
    for job, key, unit, scale, target in (("first stack, nothing read before", "first", "us", 1e6, 2),
                                          ("first stack of a further process", "further", "us", 1e6, 2),
                                          ("a million warm frames", "million", "s", 1, 5)):
        table.row(job, ours[key] * scale, min(peer[key] for peer in peers) * scale, unit, target)
        print("    " + ", ".join(f"{name} {peer[key] * scale:.5g} {unit}" for name, peer in zip(PEERS, peers)))
    # Each has its own choice among libc's aliases.
    for name, peer in zip(PEERS, peers):
        equal = sum(a == b != "??" for a, b in zip(ours["names"].split(), peer["names"].split()))
        table.agree(f"processes, {name}", equal >= 12, f"{equal} names equal those of {name}")

    memory, kernel = medians("memory", 1), medians("refresh", runs)
    table.title("libksym against itself", theirs="allowed")
    table.row("1,000 processes, against twice one", memory["many"], 2 * memory["one"], "MB", 1)
    print(f"    {(memory['many'] - memory['one']) * 1024 / 999:.2f} KB for each further process")
    table.row("refresh, against a hundredth of an open", kernel["refresh"] * 1e6, kernel["open"] * 1e4, "us", 1)
