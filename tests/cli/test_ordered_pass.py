"""The pass in time order over a file of many chunks, and the answers that it keeps from one sample to the next."""

import json
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

from support.programs import KSYM, ksym
from support.recording import CONTEXTS, KSYMBOL, MMAP, USER, Recording, padded
from support.traced import LOCK_EVENTS, SCHED_EVENTS, Traced

BPF, PROGRAM = 0xffffffffc0000000, 0x400000
FIRST, SECOND = ("first", 7), ("second", 8)


class Changing(Traced):
    """A frame may also be given as a word of the call chain."""

    def address(self, name):
        return name - 0x10 if isinstance(name, int) else super().address(name)

    def bpf_program(self, name, *, time, removed=False):
        self.sideband(KSYMBOL, struct.pack("<QIHH", BPF, 0x100, 1, removed) + padded(name), time=time)

    def replace_bpf_program(self, old, new, *, time):
        self.bpf_program(old, time=time, removed=True)
        self.bpf_program(new, time=time + 1)


def objects(*words):
    return [json.loads(line) for line in ksym(*words, "--json", "--kallsyms", "kallsyms").stdout.splitlines()]


def ping_pong(switches, symbols=("T _etext",), stack_of=lambda n: ()):
    made = Traced("sched", SCHED_EVENTS, symbols)
    for n in range(1, switches + 1):
        made.switch(*((FIRST, "S", SECOND) if n % 2 else (SECOND, "S", FIRST)), time=1000 * n, stack=stack_of(n))
    return made


def test_rings_of_several_chunks_merge_by_time_and_then_by_position():
    chance, made, written = random.Random(1), Recording(), []
    for start in (1, 60_000):
        for pid in (1, 2, 3):
            for time in sorted(chance.choices(range(start, start + 60_000), k=30_000)):
                written.append((time, pid))
                made.sample(0x1000, time=time, pid=pid, mode=USER)
    made.write("perf.data")
    expected = [f"{pid}0.{time:09}:" for time, pid in sorted(written, key=lambda sample: sample[0])]
    for jobs in (1, 5):
        lines = ksym("script", "-F", "tid,time", "--ns", "--jobs", jobs).stdout.replace(" ", "").splitlines()
        assert lines == expected


def test_lines_that_another_thread_writes_are_all_there_and_in_order():
    """The long name makes some deliveries pass the limit for unwritten text."""
    ping_pong(99_999, ["T short", "T " + "long" * 100, "T _etext"],
              lambda n: ["long" * 100 if 30_000 < n < 60_000 else "short"]).write()
    alone, shared = (ksym("sched", "timehist", "--kallsyms", "kallsyms", "--jobs", jobs).stdout for jobs in (1, 2))
    assert [line.split()[0] for line in shared.splitlines()[3:]] == [f"0.{n:06}" for n in range(1, 100_000)]
    assert alone == shared


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_write_that_fails_on_the_other_thread_ends_the_command(jobs):
    ping_pong(60_000).write()
    with Path("/dev/full").open("w") as full:
        result = ksym("sched", "timehist", "--jobs", jobs, stdout=full, status=None)
    assert result.returncode > 0 and result.stderr.count("No space left") == 1


def test_the_lines_before_a_change_in_the_file_are_written():
    """Until its lines are read, ksym cannot get near the change. The batch that has it is at most 3 MB."""
    made = ping_pong(200_000)
    path, size = made.write(), len(made.records[-1])
    with subprocess.Popen([KSYM, "sched", "timehist", "--jobs", "2"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as process:
        process.stdout.read(1)
        with path.open("r+b") as file:
            file.seek(-20_000 * size, 2)
            file.write(bytes(8))
        lines, errors = process.communicate(timeout=120)
    assert process.returncode == 255 and b"changed while it was being read" in errors
    assert 180_000 - (3 << 20) // size <= lines.count(b"\n") - 3 <= 180_000


@pytest.mark.parametrize("command", ["script", "sched timehist"])
def test_a_file_that_is_cut_while_it_is_read_is_named(command):
    """Until its lines are read, ksym cannot reach the end of the file."""
    path = ping_pong(119_999).write().resolve()
    with subprocess.Popen([KSYM, *command.split(), "--jobs", "2"], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          bufsize=0) as process:
        process.stdout.read(1)
        os.truncate(path, 4096)
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 255 and f"ksym: {path}: was cut short while in use".encode() in errors


def test_equal_call_chains_follow_the_code_that_is_there_at_their_time():
    made = Changing("sched", SCHED_EVENTS, ["T pipe_read", "T _etext"])

    def switch_out(time):
        made.switch(FIRST, "S", SECOND, time=time, stack=["pipe_read", BPF + 8, CONTEXTS[USER] % 2**64, PROGRAM + 8])
        made.switch(SECOND, "S", FIRST, time=time + 1)

    made.bpf_program("bpf_prog_old", time=10)
    switch_out(100)
    switch_out(200)
    made.replace_bpf_program("bpf_prog_old", "bpf_prog_new", time=250)
    switch_out(300)
    made.sideband(MMAP, struct.pack("<iiQQQ", 7, 7, PROGRAM, 0x1000, 0x2000) + padded("/gone"), misc=USER, time=350)
    switch_out(400)
    made.write()
    assert [line["stack"][1:] for line in objects("sched", "timehist") if line["tid"] == 7] == [
        ["bpf_prog_old", "0x400008"], ["bpf_prog_old", "0x400008"], ["bpf_prog_new", "0x400008"],
        ["bpf_prog_new", "0x2008"]]


@pytest.mark.parametrize("flags, key, expected", [
    (["-l"], "symbol", {"bpf_prog_old": 2, "bpf_prog_new": 1}), (["-t", "--comms", "late"], "comm", {"late": 1})])
def test_equal_waits_follow_the_names_of_their_time(flags, key, expected):
    made = Changing("lock", LOCK_EVENTS)
    made.comm(7, "early")
    made.bpf_program("bpf_prog_old", time=10)
    made.replace_bpf_program("bpf_prog_old", "bpf_prog_new", time=250)
    made.comm(7, "late", time=260)
    for time in (100, 200, 300):
        made.fire("contention_begin", time=time, tid=7, lock_addr=BPF + 8, flags=1)
        made.fire("contention_end", time=time + 5, tid=7, lock_addr=BPF + 8)
    made.write()
    assert {row[key]: row["contended"] for row in objects("lock", "contention", *flags)} == expected
