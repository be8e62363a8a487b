"""Seeded recordings of many threads, locks and objects, against plain models. A file and a pipe are read differently.

The analyses keep recent answers in small tables, so the tids, CPUs and addresses here are made to share slots.
"""

import json
import random
import statistics
from collections import Counter, defaultdict

import pytest

from support.programs import ksym
from support.traced import LOCK_EVENTS, SCHED_EVENTS, Traced

TIDS = [7 + 256 * n for n in range(6)] + [8, 9]
CPUS = [0, 1, 256]
WORD = "unsigned long"
KMEM_EVENTS = {"kmalloc": {"call_site": WORD, "ptr": WORD, "bytes_req": WORD, "bytes_alloc": WORD},
               "kfree": {"call_site": WORD, "ptr": WORD}}


@pytest.fixture(params=["file", "filtered", "pipe"])
def rows(request):
    """The filter wants every sample."""
    def read(made, command, *keys):
        made.write()
        words = [*command.split(), "--json", "--kallsyms", "kallsyms"]
        if request.param == "filtered":
            words += ["--time", "0.000000001,"]
        if request.param == "pipe":
            text = ksym(*words, "-i", "-", input=made.as_pipe(), text=False).stdout
        else:
            text = ksym(*words).stdout
        return sorted(tuple(row[key] for key in keys) for row in map(json.loads, text.splitlines()))
    return read


def test_waits_for_locks(rows):
    chance, made, time = random.Random(1), Traced("lock", LOCK_EVENTS), 0
    locks = [0xffff888000000000 + 64 * n for n in range(1500)]
    waiting, by_thread, by_lock = {}, defaultdict(list), defaultdict(list)
    for tid in TIDS:
        made.comm(tid, f"thread{tid}")
    for _ in range(20_000):
        tid, time = chance.choice(TIDS), time + chance.randrange(1, 100)
        if tid not in waiting:
            waiting[tid] = chance.choice(locks), time
            made.fire("contention_begin", time=time, tid=tid, lock_addr=waiting[tid][0], flags=1)
            continue
        lock, start = waiting.pop(tid)
        made.fire("contention_end", time=time, tid=tid, lock_addr=lock)
        by_thread[tid, f"thread{tid}"].append(time - start)
        by_lock[hex(lock), ].append(time - start)

    for command, keys, model in ("contention -t", ["tid", "comm"], by_thread), ("report", ["address"], by_lock):
        assert rows(made, f"lock {command}", *keys, "contended", "wait_total_ns", "wait_min_ns", "wait_max_ns") == (
            sorted((*key, len(waits), sum(waits), min(waits), max(waits)) for key, waits in model.items()))


def test_allocations_by_caller(rows):
    callers = ["open_file", "make_route", "bind"]
    symbols = [f"T {name}" for name in (*callers, "kmemdup", "_etext")]
    chance, made = random.Random(2), Traced("kmem", KMEM_EVENTS, symbols)
    live, sizes, times, pingpongs = {}, defaultdict(list), defaultdict(list), Counter()
    for time in range(1, 20_000):
        ptr, cpu = 0x1000 * chance.randrange(1, 500), chance.choice(CPUS)
        if chance.random() < 0.45:
            made.fire("kfree", time=time, tid=7, cpu=cpu, call_site=made.address("bind") + 0x10, ptr=ptr)
            caller, first_cpu = live.pop(ptr, (None, cpu))
            pingpongs[caller] += first_cpu != cpu
            continue
        stack, size = ["kmemdup"] * chance.randrange(2) + [chance.choice(callers)], chance.randrange(1, 64)
        made.fire("kmalloc", time=time, tid=7, cpu=cpu, stack=stack, call_site=made.address(stack[0]) + 0x10, ptr=ptr,
                  bytes_req=size, bytes_alloc=64)
        live[ptr] = stack[-1], cpu
        sizes[stack[-1]].append(size)
        times[stack[-1]].append(time)

    assert rows(made, "kmem stat --caller", "symbol", "hit", "bytes", "requested", "pingpong", "first", "last") == (
        sorted((name, len(sizes[name]), 64 * len(sizes[name]), sum(sizes[name]), pingpongs[name], times[name][0],
                times[name][-1]) for name in callers))


def test_runs_of_threads_that_change_their_names(rows):
    chance, made, time = random.Random(3), Traced("sched", SCHED_EVENTS), 0
    names = {0: "swapper"} | {tid: "new" for tid in TIDS}
    running, runs, last_names = {cpu: (0, 0) for cpu in CPUS}, defaultdict(list), {}
    for _ in range(20_000):
        cpu, time = chance.choice(CPUS), time + 10**9 + chance.randrange(1000)
        old, since = running[cpu]
        new = chance.choice([tid for tid in names if all(tid != other for other, _ in running.values())])
        if old and chance.random() < 0.1:
            names[old] = "a_name_of_16_bys"[:chance.randrange(1, 17)]
        made.switch((names[old], old), "S", (names[new], new), time=time, cpu=cpu)
        running[cpu], last_names[old] = (new, time), names[old]
        if old:
            runs[old].append(time - since)

    found = rows(made, "sched timehist -s", "tid", "comm", "runs", "runtime_ns", "min_run_ns", "max_run_ns", "stddev")
    assert found == sorted(
        (tid, last_names[tid], len(each), sum(each), min(each), max(each),
         pytest.approx(100 * statistics.stdev(each) / len(each) ** 0.5 / statistics.mean(each), abs=0.01))
        for tid, each in runs.items())
