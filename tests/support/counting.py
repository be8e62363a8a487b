"""A workload with known counts, and a reader for the output of `ksym stat -j`."""

import json

from .programs import ROOT, run

GETPPID = "syscalls:sys_enter_getppid"
THREADS = 6  # of the workload


def build_counted(folder):
    """`counted N`: each of its threads makes N calls of getppid() and N page faults."""
    run("gcc", "-O1", "-static", "-pthread", "-o", folder / "counted", ROOT / "tests/vm/programs/counted.c")
    return folder / "counted"


def rows(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def value(row):
    text = row["counter-value"]
    return text if text.startswith("<") else float(text)


def counts(text):
    return {row["event"]: value(row) for row in rows(text) if "event" in row}
