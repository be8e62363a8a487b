"""The reports on waits, each beside perf's, on a million events."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, Optional

import exits
import inputs
from harness import KSYM, PERFS, WORK, Command, Cost, Table, measure, output_of, program

EVENTS = 1_000_000
TARGET = 5
SCHEDULER_EVENTS = ("sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new,sched:sched_stat_runtime,"
                    "sched:sched_migrate_task,sched:sched_process_fork")


def ping_pong(loops: int) -> Command:
    """Two processes that wake each other through pipes, on one CPU: two switches a loop."""
    return ["taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-l", str(loops)]


def recorded(name: str, flags: list[str], events_per_loop: int,
             workload: Callable[[int], Command] = ping_pong, wanted: int = EVENTS) -> Path:
    """perf's recording of a workload, with at least that many events."""
    path, loops = WORK / f"{name}-{wanted}.data", wanted // events_per_loop + 1
    while not path.exists():
        print(f"  recording {path.name}", flush=True)
        new = path.with_suffix(".new")
        new.unlink(missing_ok=True)
        output_of(["perf", "record", "-o", new, "-m", "64M", "-c", "1", "-R", *flags, "--", *workload(loops)])
        events = inputs.samples_in.__wrapped__(new)
        if events >= wanted:
            new.rename(path)
        loops = int(1.05 * loops * wanted / max(events, 1))
    return path


def scheduler_recording(events: int = EVENTS) -> Path:
    return recorded("scheduler", ["-g", "--switch-events", "-e", SCHEDULER_EVENTS], 6, wanted=events)


def lock_recording(events: int = EVENTS) -> Path:
    return recorded("lock", ["--call-graph", "fp,8", "-e", "lock:contention_begin,lock:contention_end"], 4,
                    lambda loops: [program("contend"), str(loops)], events)


def syscall_recording(events: int = EVENTS) -> Path:
    return recorded("syscalls", ["-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"], 8, wanted=events)


def race(table: Table, job: str, args: list[str], recording: Path, runs: int,
         perf_args: Optional[list[str]] = None) -> tuple[Cost, Cost]:
    """Prints a row for ksym beside the fastest perf, and gives the costs of both."""
    perfs: list[Command] = [[perf, *(perf_args or args), "-i", recording] for perf in PERFS]
    ours, *peers = measure([KSYM, *args, "-i", recording], *perfs, runs=runs)
    theirs = min(peers, key=lambda cost: cost.wall)
    table.row(job, ours.wall, theirs.wall, "s", TARGET)
    table.row("  peak memory", ours.megabytes, theirs.megabytes, "MB")
    return ours, theirs


def off_cpu(table: Table, runs: int) -> None:
    """perf cannot weigh switches, so its report only counts them."""
    recording = scheduler_recording()
    report = ["report", "--stdio", "--no-inline"]
    table.title(f"Off-CPU time, {inputs.samples_in(recording)} events")
    race(table, "report --off-cpu, against perf report", [*report, "--off-cpu"], recording, runs, report)
    race(table, "the same, against its report by symbol", [*report, "--off-cpu"], recording, runs,
         [*report, "--no-children", "--sort", "comm,symbol"])
    race(table, "folded stacks, against perf script", ["export", "--format", "folded", "--off-cpu"], recording, runs,
         ["script", "--no-inline"])

    # The two processes take turns, so their waits add up to the length of the recording.
    rows = output_of([KSYM, "report", "--json", "--off-cpu", "--sort", "comm", "-i", recording]).splitlines()
    waited = sum(json.loads(row)["period"] for row in rows) / 1e9
    header = output_of(["perf", "report", "--header-only", "-i", recording])
    length = float(header.partition("sample duration :")[2].split()[0]) / 1e3
    table.agree("off-CPU time", 0.9 < waited / length < 2, f"{waited:.2f} s of waits in {length:.2f} s")


def off_cpu_cost(table: Table, runs: int) -> None:
    """Naming sched_waking keeps the rest of the system's wake-ups out of the figures."""
    loops = 100_000
    record: Command = [KSYM, "record", "--off-cpu", "-e", "cpu-clock,sched:sched_waking", "-m", "64M", "-o",
                       WORK / "off-cpu.data", "--", *ping_pong(loops)]
    plain, watched = measure(ping_pong(loops), record, runs=runs)
    before, after = (float(cost.output.read_text().partition("usecs/op")[0].split()[-1]) / 2
                     for cost in (plain, watched))
    size = (WORK / "off-cpu.data").stat().st_size / (2 * loops)
    print(f"  record --off-cpu: a wait takes {after:.2f} us in place of {before:.2f} us, and {size:.0f} bytes")


def objects(*args: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output_of([KSYM, *map(str, args), "--json"]).splitlines()]


def sched(table: Table, runs: int) -> None:
    recording = scheduler_recording()
    table.title(f"sched, {inputs.samples_in(recording)} events")
    _, theirs = race(table, "sched latency", ["sched", "latency"], recording, runs)
    expected = float(theirs.output.read_text().partition("TOTAL:")[2].split()[1])
    runtime = sum(row["runtime_ns"] for row in objects("sched", "latency", "-i", recording)) / 1e6
    table.agree("runtime", abs(runtime - expected) < expected / 100, f"{runtime:.1f} ms, and perf {expected:.1f} ms")
    race(table, "sched timehist", ["sched", "timehist"], recording, runs)
    race(table, "sched timehist -s", ["sched", "timehist", "-s"], recording, runs)


def lock(table: Table, runs: int) -> None:
    recording = lock_recording()
    table.title(f"lock, {inputs.samples_in(recording)} events")
    for words in ["contention"], ["contention", "-t"], ["report"]:
        race(table, " ".join(["lock", *words]), ["lock", *words], recording, runs)

    ends = output_of([KSYM, "script", "-F", "event", "-i", recording]).count("contention_end")
    counted = sum(row["contended"] for row in objects("lock", "contention", "-i", recording))
    table.agree("waits", 0.99 * ends <= counted <= ends, f"{counted} waits, and {ends} ends of waits")


def allocations(table: Table, runs: int) -> None:
    recording = recorded("kmem", ["-e", "kmem:kmalloc,kmem:kmem_cache_alloc,kmem:kfree,kmem:kmem_cache_free"], 10,
                         lambda loops: [sys.executable, "-c",
                                        f"import os\nfor _ in range({loops}): [*map(os.close, os.pipe())]"])
    table.title(f"kmem, {inputs.samples_in(recording)} events")
    words: Command = ["kmem", "--caller", "-i", recording, "stat"]
    ours, *peers = measure([KSYM, *words], *([perf, *words] for perf in PERFS), runs=runs)
    theirs = min(peers, key=lambda cost: cost.wall)
    table.row("kmem stat --caller", ours.wall, theirs.wall, "s", TARGET)
    table.row("  peak memory", ours.megabytes, theirs.megabytes, "MB")


def system_calls(table: Table, runs: int) -> None:
    """With -o, both write to the same kind of file; perf's standard error would be unbuffered."""
    recording = syscall_recording()
    table.title(f"System calls, {inputs.samples_in(recording)} events")
    race(table, "trace", ["trace", "-o", "/dev/null"], recording, runs)
    race(table, "trace -s", ["trace", "-s", "-o", "/dev/null"], recording, runs)
    tables = [output_of([tool, "trace", "-s", "-o", "/dev/stdout", "-i", recording]) for tool in (str(KSYM), "perf")]
    ours, theirs = (sorted(line.split() for line in text.splitlines() if line.split()[:1] in (["read"], ["write"]))
                    for text in tables)
    table.agree("reads and writes", bool(ours) and ours == theirs, f"{len(ours)} rows")


def guest_exits(table: Table, runs: int) -> None:
    if not Path("/sys/kernel/tracing/events/kvm/kvm_pio").exists():
        print("  kvm stat is left out: this kernel lacks the tracepoints of KVM for x86")
        return
    report: Command = ["kvm", "-i", exits.recording(EVENTS), "stat", "report"]
    table.title(f"Exits of a guest, {EVENTS} made-up events")
    # Only a perf with a browser for this table has --stdio.
    peers: list[Command] = [[perf, *report, "--stdio"] for perf in PERFS]
    peers = [peer[:-1] if subprocess.run(peer, capture_output=True).returncode else peer for peer in peers]
    ours, *others = measure([KSYM, *report], *peers, runs=runs)
    theirs = min(others, key=lambda cost: cost.wall)
    table.row("kvm stat report", ours.wall, theirs.wall, "s", TARGET)
    table.row("  peak memory", ours.megabytes, theirs.megabytes, "MB")
    totals = [line for line in subprocess.run(peers[0], capture_output=True, text=True).stderr.splitlines()
              if line.startswith("Total")]
    table.agree("the totals", bool(totals) and totals[0] in ours.output.read_text(), "".join(totals))


def growth(table: Table, runs: int) -> None:
    """A recording has no exact number of events, so the allowed time follows from those that it has."""
    table.title("Waits, against a tenth of the events", "large", "allowed")
    for job, recording in (("report --stdio --off-cpu", scheduler_recording), ("sched latency", scheduler_recording),
                           ("sched timehist", scheduler_recording), ("lock contention", lock_recording),
                           ("lock report", lock_recording), ("trace -o /dev/null", syscall_recording)):
        small, large = recording(EVENTS // 10), recording(EVENTS)
        before, after = measure([KSYM, *job.split(), "-i", small], [KSYM, *job.split(), "-i", large], runs=runs)
        table.row(job, after.wall, 1.1 * before.wall * inputs.samples_in(large) / inputs.samples_in(small), "s", 1)
        table.row("  peak memory", after.megabytes, 1.5 * before.megabytes, "MB", 1)


def waits(table: Table, runs: int) -> None:
    for job in (off_cpu, off_cpu_cost, sched, lock, allocations, system_calls, guest_exits, growth):
        job(table, runs)
