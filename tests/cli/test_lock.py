"""`lock contention` and `lock report` on made-up recordings."""

import json
from pathlib import Path

import pytest

from support.programs import ksym
from support.recording import Recording
from support.terminal import ksym_in_terminal
from support.traced import LOCK_EVENTS, LOCKDEP_EVENTS, Traced

SPIN, READ, WRITE, MUTEX = 1, 2, 4, 32
HEAP = 0xffff888000001000
SYMBOLS = ["T open_file", "T close_file", "T timer_tick", "T download", "T kthread", "T raw_spin_rq_lock_nested",
           "T __sched_text_start", "T __schedule", "t __mutex_lock.constprop.0", "t __mutex_lock_slowpath",
           "T mutex_lock", "T novel_sleeping_lock", "T __sched_text_end",
           "T __lock_text_start", "T native_queued_spin_lock_slowpath", "T _raw_spin_lock", "T novel_spinlock",
           "T __lock_text_end", "T _etext", "D _sdata", "D file_lock", "D timer_lock", "D _edata"]
IN_MUTEX = ["__mutex_lock.constprop.0", "__mutex_lock_slowpath", "mutex_lock"]
IN_SPINLOCK = ["native_queued_spin_lock_slowpath", "_raw_spin_lock"]


class Locks(Traced):
    def __init__(self, **options):
        super().__init__("lock", LOCK_EVENTS, SYMBOLS, **options)
        self.comm(7, "reader")
        self.comm(8, "writer")

    def begin(self, time, flags=SPIN, lock=HEAP, tid=7, stack=(*IN_SPINLOCK, "open_file", "kthread"), **more):
        self.fire("contention_begin", time=time, tid=tid, lock_addr=lock, flags=flags, stack=stack, **more)

    def end(self, time, lock=HEAP, tid=7, **more):
        self.fire("contention_end", time=time, tid=tid, lock_addr=lock, **more)

    def wait(self, start, end, flags=SPIN, lock=HEAP, tid=7, **more):
        self.begin(start, flags, lock, tid, **more)
        self.end(end, lock, tid, cpu=more.get("cpu", 0))


def lock(*words, **options):
    return ksym("lock", *words, "--kallsyms", "kallsyms", **options)


def rows(*fields, flags=(), command="contention"):
    return [tuple(row[field] for field in fields)
            for row in map(json.loads, lock(command, "--json", *flags).stdout.splitlines())]


@pytest.fixture
def mixed():
    made = Locks()
    files, timers = made.address("file_lock"), made.address("timer_lock")
    made.begin(1000, MUTEX | SPIN, files, stack=[*IN_MUTEX, "open_file", "kthread"])
    made.begin(2000, MUTEX, files, stack=[*IN_MUTEX, "open_file", "kthread"])
    made.wait(3000, 3500, SPIN, timers, stack=[*IN_SPINLOCK, "timer_tick", *IN_MUTEX, "open_file"])
    made.end(2_001_000, files, cpu=1)
    made.wait(3_000_000, 3_004_000, MUTEX | SPIN, files, tid=8, stack=[*IN_MUTEX, "close_file"])
    made.wait(4_000_000, 4_000_100, READ, tid=8, stack=[*IN_MUTEX, "download"])
    made.begin(5_000_000, WRITE, stack=[*IN_MUTEX, "download"])
    made.end(5_000_300, ret=-4)
    made.write()


def test_the_tables_have_the_layout_of_perf(mixed):
    assert lock("contention", "-E", "3").stdout == (
        " contended   total wait     max wait     avg wait         type   caller\n\n"
        "         1      2.00 ms      2.00 ms      2.00 ms        mutex   open_file+0x10\n"
        "         1      4.00 us      4.00 us      4.00 us        mutex   close_file+0x10\n"
        "         1       500 ns       500 ns       500 ns     spinlock   timer_tick+0x10\n")
    assert lock("contention", "-lq", "-F", "contended", "-k", "wait_min").stdout == (
        "         2      4.00 us   ffffffff81001500   file_lock (mutex)\n"
        "         1       500 ns   ffffffff81001600   timer_lock (spinlock)\n"
        "         2       100 ns   ffff888000001000   [unknown] (rwsem)\n")
    assert lock("contention", "-t", "-x;").stdout.splitlines() == [
        "# output: contended; total wait; max wait; avg wait; pid; comm",
        "3; 2000800; 2000000; 666933; 7; reader", "2; 4100; 4000; 2050; 8; writer"]
    assert lock("report", "-k", "wait_min").stdout.splitlines()[-1].split() == (
        "ffff888000001000 1 2 200 ns 400 ns 300 ns 100 ns".split())


def test_verbose_has_a_row_for_each_call_chain(mixed):
    assert lock("contention", "-vq", "-E1", "--max-stack", "2").stdout.splitlines()[1:] == [
        "\t\t\t0xffffffff81000110  open_file+0x10", "\t\t\t0xffffffff81000510  kthread+0x10"]


@pytest.mark.parametrize("flags, waits", [
    (["-Y", "mutex"], [2_000_000, 4000]), (["-Y", "mutex:spin"], [4000]), (["-Y", "rwsem:W,spinlock"], [500, 300]),
    (["-L", "timer_lock"], [500]), (["-L", f"{HEAP:x}"], [300, 100]), (["-S", "open_"], [2_000_000, 500]),
    (["--symbols", "open_file"], [2_000_000]), (["--tid", "8"], [4000, 100]), (["-c", "writer"], [4000, 100]),
    (["--time", "0.000000500,0.000001500"], [2_000_000]), (["--time", "10%/1,10%/10"], [2_000_000, 500, 300]),
])
def test_filters_choose_waits_by_their_start(mixed, flags, waits):
    assert rows("wait_total_ns", flags=flags) == [(wait,) for wait in waits]


@pytest.mark.parametrize("stack, caller", [
    ([*IN_SPINLOCK, "novel_spinlock", "open_file"], "open_file"),
    ([*IN_SPINLOCK, *IN_MUTEX * 20, "novel_sleeping_lock", "download"], "download"),
    ([*IN_SPINLOCK, "raw_spin_rq_lock_nested", "__schedule", "open_file"], "__schedule"),
    (IN_MUTEX, None), ([], None),
])
def test_the_caller_is_the_first_frame_outside_the_locking_code(stack, caller):
    made = Locks()
    made.wait(1, 2, stack=stack)
    made.write()
    assert rows("caller") == [(caller,)]
    assert ("callers are unknown" in lock("contention").stderr) == (caller is None)


def test_exiting_threads_and_idle_tasks_are_told_apart():
    made = Locks()
    for start, tid, cpu in (10, 7, 0), (20, 8, 1), (30, 0, 2), (40, 0, 3):
        made.begin(start, tid=tid, cpu=cpu, seen_as=-bool(tid))
    for end, tid, cpu in (110, 7, 0), (220, 8, 1), (330, 0, 2), (440, 0, 3):
        made.end(end, tid=tid, cpu=cpu, seen_as=-bool(tid))
    made.write()
    assert rows("tid", "comm", "wait_total_ns", "wait_max_ns", flags=["-t"]) == [
        (0, "swapper", 700, 400), (8, "writer", 200, 200), (7, "reader", 100, 100)]


def test_a_thread_has_one_row_until_its_tid_is_reused():
    made = Locks()
    made.wait(10, 20)
    made.comm(7, "re\x1bnamed", time=30)
    made.wait(40, 50)
    made.fork(7, 8, time=60)
    made.wait(70, 71)
    made.write()
    assert rows("comm", "contended", flags=["-t"]) == [("re\x1bnamed", 2), ("writer", 1)]
    assert "\x1b" not in lock("contention", "-t").stdout + lock("report", "-t").stdout


@pytest.mark.parametrize("piped", [False, True])
def test_a_wait_across_lost_records_is_left_out_and_counted(piped):
    made = Locks()
    made.wait(10, 11)
    made.begin(20)
    made.begin(21, tid=8, cpu=1)
    made.lost(2, time=500)  # the end of the first, and the start of another
    made.end(500)
    made.end(521, tid=8, cpu=1)  # it was spinning on a CPU that lost nothing
    made.wait(600, 604)
    made.begin(700)
    result = lock("contention", "--json", "-i", "-" if piped else "perf.data",
                  input=made.write().read_bytes(), text=False)
    assert [(row["contended"], row["wait_total_ns"]) for row in map(json.loads, result.stdout.splitlines())] == [
        (3, 505)]
    assert b"2 waits are left out" in result.stderr


def test_a_loss_counts_from_before_its_record():
    """The thread moves to CPU 1, which loses its end and its next start, and says so only later."""
    made = Locks()
    made.wait(10, 12, READ, tid=8, cpu=1)
    made.begin(20, READ)
    made.end(400)
    made.lost(2, time=500, cpu=1)
    made.begin(500, MUTEX, tid=8, cpu=1)  # its spinning was lost too
    made.end(600, tid=8, cpu=1)
    made.write()
    assert rows("contended", "wait_total_ns") == [(1, 2)]


def test_lockdep_adds_classes_and_the_acquisitions_without_a_wait():
    made = Traced("lock", LOCKDEP_EVENTS, SYMBOLS)
    for time, address, events in [(100, HEAP, ["acquire", "acquired", "release"]),
                                  (200, HEAP, ["acquire", "contended", "acquired", "release"]),
                                  (300, HEAP + 64, ["acquire", "acquired", "release"])]:
        for step, event in enumerate(events):
            made.fire(f"lock_{event}", time=time + 10 * step, tid=7, lockdep_addr=address, name="&inode->i_lock")
    made.write()
    counts = "acquired", "contended", "avg_wait_ns", "wait_min_ns"
    assert rows("class", *counts, command="report") == [
        ("&inode->i_lock", 2, 1, 10, 10), ("&inode->i_lock", 1, 0, 0, 0)]
    assert rows("name", *counts, command="report", flags=["-c"]) == [("&inode->i_lock", 3, 1, 10, 10)]
    assert rows("contended", flags=["-l"]) == [(1,)]


def test_output_goes_to_a_file_but_never_over_the_recording(mixed):
    assert not lock("contention", "--output", "table").stdout
    assert Path("table").read_text() == lock("contention").stdout
    lock("contention", "--output", "perf.data", status=255)


@pytest.mark.parametrize("words, complaint", [
    ([], "is missing"), (["info"], "perf's 'lock info'"), (["contention", "-k", "acquired"], "'acquired' is no key"),
    (["contention", "-Y", "latch"], "'latch' is no type"), (["contention", "-lt"], "not both"),
    (["contention", "-a"], "-a needs -b"), (["report", "-F", "wait"], "'wait' is no key"),
])
def test_mistakes_are_named(words, complaint):
    assert complaint in ksym("lock", *words, status=129).stderr


def test_a_recording_of_other_events_is_refused():
    result = ksym("lock", "contention", "-i", Recording().write("clock.data"), status=255)
    assert all(part in result.stderr for part in ("clock.data", "lock:contention_begin", "ksym lock record"))


def test_the_browser_has_callers_with_their_stacks_locks_and_threads(mixed):
    with ksym_in_terminal("lock", "contention", "--tui", "--kallsyms", "kallsyms", columns=160) as window:
        window.wait_for(r"table 'caller' \(1 of 3\)", r"2\.00 ms +mutex +open_file\+0x10")
        window.press("Enter", "Down", "Enter")
        window.wait_for("kthread")
        window.press("Tab")
        window.wait_for("table 'lock'", "file_lock")
        window.press("Tab")
        window.wait_for("reader:7")
        window.press("q")
        window.wait_for_end()


@pytest.mark.parametrize("outer, inner, offset, expected", [
    (SPIN | WRITE, SPIN, 4, [(1, 900)]), (8 | READ, 8, 8, [(1, 900)]), (SPIN | WRITE, SPIN, 64, [(2, 1600)])])
def test_the_queue_inside_a_lock_is_no_second_wait(outer, inner, offset, expected):
    made = Locks()
    made.begin(100, outer)
    made.wait(200, 900, inner, HEAP + offset)
    made.end(1000)
    made.write()
    assert rows("contended", "wait_total_ns", flags=["-t"]) == expected
    assert "left out" not in lock("contention").stderr


@pytest.mark.parametrize("is_debug, waits", [(False, (4, 1550)), (True, (2, 1400))])
def test_a_kernel_that_traces_every_mutex_lock_counts_only_real_waits(is_debug, waits):
    made = Locks()
    if is_debug:
        made.symbols[made.symbols.index("T mutex_lock")] = "T mutex_lock_nested"
    stack = ["__mutex_lock.constprop.0", "open_file"]
    made.wait(1000, 1050, MUTEX | SPIN, stack=stack)
    made.begin(2000, MUTEX | SPIN, stack=stack)
    made.wait(2100, 2200, MUTEX | SPIN, tid=8, cpu=1, stack=stack)
    made.end(2400)
    made.begin(3000, MUTEX | SPIN, stack=stack)
    made.wait(3100, 4000, MUTEX, stack=stack)
    made.write()
    assert rows("contended", "wait_total_ns") == [waits]
    assert rows("acquired", "contended", command="report") == [(4, waits[0])]
    assert ("2 that show no sign of a wait" in lock("contention").stderr) == is_debug


def test_threads_in_a_pid_namespace_keep_their_waits_when_they_exit():
    made = Locks()
    for start, length, seen_as in (1000, 100, 7), (2000, 20, -1), (3000, 3, 8):
        made.begin(start, tid=507, seen_as=seen_as)
        made.end(start + length, tid=507, seen_as=seen_as)
    made.write()
    assert rows("comm", "tid", "wait_total_ns", flags=["-t"]) == [("reader", 7, 120), ("writer", 8, 3)]
