"""Runs commands in turn, and prints their medians beside the targets."""

import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence, Union

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("KSYM_BUILD", ROOT / "build")).resolve()
KSYM = BUILD / "ksym"
WORK = Path(os.environ.get("KSYM_BENCH_DATA", BUILD / "bench-data")).resolve()
PERFS = ["perf", *filter(None, [os.environ.get("KSYM_BENCH_PERF")])]

Command = Sequence[Union[str, Path]]


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: Path  # of the last run


def program(name: str) -> Path:
    return BUILD / "bench" / f"bench_{name}"


def environment() -> dict[str, str]:
    """A home of its own, whose build-id cache both tools share; and no symbol server."""
    return {"PATH": os.environ["PATH"], "HOME": str(WORK), "LC_ALL": "C"}


def output_of(command: Command) -> str:
    result = subprocess.run(command, env=environment(), cwd=WORK, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"bench: {' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def run_once(command: Command, output: Path, source: Union[Path, str], piped: bool) -> list[float]:
    figures = WORK / "figures"
    output.unlink(missing_ok=True)
    with open(source) as stdin, open(output, "w") as stdout, open(WORK / "stderr", "w") as stderr:
        process = subprocess.Popen([program("measure"), figures, *command], env=environment(), cwd=WORK,
                                   stdin=stdin, stdout=subprocess.PIPE if piped else stdout, stderr=stderr)
        if process.stdout:
            with process.stdout:
                subprocess.run(["wc", "-l"], stdin=process.stdout, stdout=stdout, check=True)
        if process.wait():
            sys.exit(f"bench: {' '.join(map(str, command))} failed:\n{(WORK / 'stderr').read_text()}")
    return [float(word) for word in figures.read_text().split()]


def measure(*commands: Command, runs: int, source: Union[Path, str] = os.devnull,
            piped: bool = False) -> list[Cost]:
    """Each command's medians. The commands take turns, so that a busy moment costs all alike."""
    outputs = [WORK / f"output.{index}" for index in range(len(commands))]
    rounds = [[run_once(command, output, source, piped) for command, output in zip(commands, outputs)]
              for _ in range(runs)]
    costs = []
    for figures, output in zip(zip(*rounds), outputs):
        wall, cpu, kibibytes = (statistics.median(map(float, column)) for column in zip(*figures))
        costs.append(Cost(wall, cpu, kibibytes / 1024, output))
    return costs


def race(args: list[str], recording: Path, runs: int, piped: bool = False) -> tuple[Cost, Cost]:
    """The cost of ksym, and that of the fastest perf with the output of the first."""
    commands: list[Command] = [[tool, *args, "--no-inline", "-i", str(recording)] for tool in (str(KSYM), *PERFS)]
    ours, *theirs = measure(*commands, runs=runs, piped=piped)
    return ours, replace(min(theirs, key=lambda cost: cost.wall), output=theirs[0].output)


def seconds_by_thread(command: Command) -> list[float]:
    """The CPU time of each of a command's threads, by sampling."""
    profile = WORK / "threads.data"
    run_once(["perf", "record", "-o", profile, "-B", "-N", "-e", "task-clock", "-c", "250000", "--", *command],
             WORK / "output.0", os.devnull, False)
    rows = output_of([KSYM, "report", "--json", "--sort", "pid", "-i", profile]).splitlines()
    seconds: Counter[int] = Counter()
    for row in map(json.loads, rows):
        seconds[row["tid"]] += row["period"]
    return [nanoseconds / 1e9 for nanoseconds in seconds.values()]


class Table:
    """Prints a row as soon as it is known, and remembers what fell short."""

    def __init__(self) -> None:
        self.faults: list[str] = []

    @staticmethod
    def title(text: str, ours: str = "ksym", theirs: str = "perf") -> None:
        print(f"\n{text:46}{ours:>12}{theirs:>12}{'ratio':>8}{'target':>8}", flush=True)

    def row(self, job: str, ours: float, theirs: float, unit: str, target: float = 0) -> None:
        """The ratio is theirs to ours, and should be at least the target."""
        missed = theirs / ours < target
        digits = 4 if unit == "s" else 1
        print(f"  {job:44}{ours:9.{digits}f} {unit:2}{theirs:9.{digits}f} {unit:2}{theirs / ours:8.2f}"
              f"{f'{target:.3g}' if target else '':>8}{'  MISSED' if missed else ''}", flush=True)
        if missed:
            self.faults.append(f"{job}: missed its target")

    def costs(self, job: str, ours: Cost, theirs: Cost, target: float = 0, half_memory: bool = True) -> None:
        self.row(job, ours.wall, theirs.wall, "s", target)
        self.row("  peak memory", ours.megabytes, theirs.megabytes, "MB", 2 if target and half_memory else 0)

    def agree(self, job: str, agreed: bool, detail: str) -> None:
        print(f"    {'agree' if agreed else 'DISAGREE'}: {detail}", flush=True)
        if not agreed:
            self.faults.append(f"{job}: the answers disagree")
