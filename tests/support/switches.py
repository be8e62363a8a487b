"""Makes recordings of a made-up scheduler. Times are in milliseconds after the first second."""

import struct
from pathlib import Path

from support.crowds import TRACING_DATA, tracing_data
from support.recording import ATTR, CONTEXTS, FEATURE, KERNEL, LOST, SAMPLE, SAMPLE_ID_ALL, USER, Recording, record
from support.toy_profile import ToyKernel

KERNEL_CODE = ToyKernel(["main", "work", "nap", "read_disk", "await_lock", "unlock", "tick", "schedule", "__schedule",
                         "try_to_wake_up"])
MS = 10**6
CLOCK, SWITCH, WAKING, STAT_SLEEP, COUNTER, PERFS = range(1, 7)  # the events' ids
RUNNING, SLEEPING, UNINTERRUPTIBLE, DEAD, PREEMPTED = 0, 1, 2, 0x10, 0x100
HARDIRQ = 0x08
IDENTIFIER, IP_TID_TIME_CPU_PERIOD, CALLCHAIN, RAW = 1 << 16, 0x187, 0x20, 0x400
CONTEXT_SWITCH, ENABLE_ON_EXEC = 1 << 26, 1 << 12
MARK = int.from_bytes(b"off-cpu", "little")
EVENT_UPDATE = 78


def tracepoint_format(name, number, *fields):
    lines, offset = [], 0
    for declaration, size in (("unsigned short common_type", 2), ("unsigned char common_flags", 1),
                              ("unsigned char common_preempt_count", 1), ("int common_pid", 4), *fields):
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n" + "\n" * (offset == 4))
        offset += size
    return f'name: {name}\nID: {number}\nformat:\n{"".join(lines)}\nprint fmt: "{name}"\n'.encode()


FORMATS = [
    tracepoint_format("sched_switch", SWITCH, ("pid_t prev_pid", 4), ("pid_t next_pid", 4), ("long prev_state", 8)),
    tracepoint_format("sched_waking", WAKING, ("pid_t pid", 4), ("int prio", 4)),
    tracepoint_format("sched_stat_sleep", STAT_SLEEP, ("pid_t pid", 4), ("int prio", 4), ("u64 delay", 8)),
]


def nanoseconds(time):
    return 10**9 + round(time * MS)


class Switches(Recording):
    """Threads 1, 2 and 3 are called "one", "two" and "three". A chain is given as "main;nap"."""

    def __init__(self, events=(CLOCK, SWITCH, WAKING), *, marked=False, flags=0, release="6.1.0-toy", pid_offset=0):
        super().__init__(release)
        self.events, self.marked, self.flags = events, marked, flags
        self.pid_offset = pid_offset  # from a pid in the recorder's namespace to the kernel's
        self.kernel_map(KERNEL_CODE.base, KERNEL_CODE.end - KERNEL_CODE.base)
        for pid, name in enumerate(["one", "two", "three"], 1):
            self.comm(pid, name)

    def sideband(self, kind, misc, body, pid=0, time=0, cpu=0):
        self.records.append(record(kind, misc, body + struct.pack("<iiQQQ", pid, pid, time, cpu, self.events[0])))

    def add(self, event, time, pid, chain, raw=None, cpu=0, period=1):
        addresses = [KERNEL_CODE.address(name) for name in reversed(chain.split(";"))]
        body = struct.pack(f"<QQiiQQQQq{len(addresses)}Q", event, addresses[0], pid, pid, nanoseconds(time), cpu,
                           period, 1 + len(addresses), CONTEXTS[KERNEL], *addresses)
        if raw:
            body += struct.pack("<I", len(raw) + 4) + raw + bytes(4)
        self.records.append(record(SAMPLE, KERNEL, body))

    def kernel_pid(self, pid):
        return pid and pid + self.pid_offset

    def switch(self, time, out, into, chain="main", state=RUNNING, cpu=0, exiting=False):
        raw = struct.pack("<HBBiiiq", SWITCH, 0, 0, 0, self.kernel_pid(out), self.kernel_pid(into), state)
        self.add(SWITCH, time, -1 if exiting else out, f"{chain};schedule;__schedule", raw, cpu)

    def wake(self, time, waker, target, chain="main;unlock", flags=0, cpu=0):
        raw = struct.pack("<HBBiii", WAKING, flags, 0, 0, self.kernel_pid(target), 120)
        self.add(WAKING, time, waker, f"{chain};try_to_wake_up", raw, cpu)

    def stat_sleep(self, time, target, delay):
        self.add(STAT_SLEEP, time, 0, "tick", struct.pack("<HBBiiiQ", STAT_SLEEP, 0, 0, 0, target, 0, delay * MS))

    def switch_record(self, time, pid, *, out=False, preempted=False, other=None):
        body = b"" if other is None else struct.pack("<ii", other, other)
        self.sideband(14 if other is None else 15, out << 13 | preempted << 14, body, pid, nanoseconds(time))

    def lose(self, time, cpu):
        self.sideband(LOST, 0, struct.pack("<QQ", 0, 9), time=nanoseconds(time), cpu=cpu)

    def perfs_wait(self, time_stamp, ids, length, *addresses):
        """As a recent `perf record --off-cpu` writes it."""
        raw = struct.pack(f"<QQQq{len(addresses)}QQ4x", ids, length * MS, 1 + len(addresses), CONTEXTS[USER],
                          *addresses, 0)
        self.records.append(record(SAMPLE, KERNEL, struct.pack("<QQQQQQI", PERFS, 0, 0, time_stamp, 0, 0, len(raw))
                                   + raw))

    def attr(self, event):
        kind, config = {CLOCK: (1, 0), COUNTER: (1, 3), PERFS: (1, 10)}.get(event, (2, event))
        fields = RAW if event == PERFS else CALLCHAIN | RAW * (kind == 2)
        return struct.pack("<IIQQQQQ16xQ56xQ", kind, 128, config, 1, IDENTIFIER | IP_TID_TIME_CPU_PERIOD | fields, 0,
                           SAMPLE_ID_ALL | self.flags, MARK * (self.marked and kind == 2), event)

    def as_pipe(self):
        formats = tracing_data(FORMATS, "sched")
        name = record(EVENT_UPDATE, 0, struct.pack("<QQ16s", 2, PERFS, b"offcpu-time"))
        return b"".join([
            struct.pack("<8sQ", b"PERFILE2", 16), *(record(ATTR, 0, self.attr(event)) for event in self.events),
            *(record(FEATURE, 0, struct.pack("<Q", feature) + section) for feature, section in self.features.items()),
            name * (PERFS in self.events), record(TRACING_DATA, 0, struct.pack("<Q", len(formats))), formats,
            *self.records])

    def write(self, path="perf.data"):
        Path(path).write_bytes(self.as_pipe())
        KERNEL_CODE.write_kallsyms(Path(path).with_name("kallsyms"))
        return Path(path)


def story(disk_wait=20, **options):
    """Thread 1 waits often but briefly, thread 2 once and long, and thread 3 only for the CPU."""
    recording = Switches(**options)
    recording.switch(0, 2, 1, "main;await_lock", SLEEPING)
    for time in (10, 12, 14):
        recording.switch(time, 1, 0, "main;nap", SLEEPING)
        recording.wake(time + 1, 0, 1, "tick", HARDIRQ)
        recording.switch(time + 1, 0, 1)
    recording.add(CLOCK, 30, 1, "main;work", period=27 * MS)
    recording.switch(30, 1, 3, "main;read_disk", UNINTERRUPTIBLE)
    recording.wake(30 + disk_wait, 3, 1, "main;work;tick", HARDIRQ)
    recording.wake(90, 3, 2)
    recording.switch(95, 3, 1, "main;work", PREEMPTED)
    recording.switch(100, 1, 2, state=DEAD, exiting=True)
    recording.switch(102, 2, 3, state=DEAD, exiting=True)
    return recording
