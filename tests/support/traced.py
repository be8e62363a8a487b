"""Makes recordings of several tracepoints, in the format of a pipe.

    made = Traced("lock", LOCK_EVENTS)
    made.fire("contention_begin", time=1000, tid=7, stack=["mutex_lock", "open_file"], lock_addr=0x10, flags=32)
    made.write("perf.data")
"""

import struct
from pathlib import Path

from support import crowds
from support.recording import (ATTR, COMM, FEATURE, FORK, KERNEL, LOST, MMAP, SAMPLE, SAMPLE_ID_ALL, CONTEXTS, padded,
                               record, string_feature)

TEXT, FUNCTION_SIZE = 0xffffffff81000000, 0x100
IDENTIFIER_IP_TID_TIME_CALLCHAIN_CPU_PERIOD_RAW = 1 << 16 | 0x5a7
TYPES = {"int": "i", "long": "q", "unsigned long": "Q", "char": "16s"}

LOCK_EVENTS = {
    "contention_begin": {"lock_addr": "unsigned long", "flags": "int"},
    "contention_end": {"lock_addr": "unsigned long", "ret": "int"},
}
LOCKDEP_EVENTS = {name: {"lockdep_addr": "unsigned long", "name": "char"}
                  for name in ("lock_acquire", "lock_contended", "lock_acquired", "lock_release")}
WAKEUP = {"comm": "char", "pid": "int", "prio": "int"}
SCHED_EVENTS = {
    "sched_switch": {"prev_comm": "char", "prev_pid": "int", "prev_prio": "int", "prev_state": "long",
                     "next_comm": "char", "next_pid": "int", "next_prio": "int"},
    "sched_waking": WAKEUP,
    "sched_wakeup_new": WAKEUP,
    "sched_stat_runtime": {"comm": "char", "pid": "int", "runtime": "unsigned long"},
    "sched_migrate_task": WAKEUP | {"orig_cpu": "int", "dest_cpu": "int"},
}


def format_of(number, name, fields):
    lines, offset = [], 0
    common = {"common_type": "unsigned short", "common_flags": "unsigned char",
              "common_preempt_count": "unsigned char", "common_pid": "int"}
    for field, kind in (common | fields).items():
        size = struct.calcsize({"unsigned short": "H", "unsigned char": "B", **TYPES}[kind])
        lines.append(f"\tfield:{kind} {field}{'[16]' * (kind == 'char')};\toffset:{offset};\tsize:{size};"
                     f"\tsigned:{int(kind in ('int', 'long'))};\n" + "\n" * (field == "common_pid"))
        offset += size
    return f'name: {name}\nID: {number}\nformat:\n{"".join(lines)}\nprint fmt: "{name}"\n'.encode()


class Traced:
    """`symbols` are lines of kallsyms without their addresses, such as "T schedule"; each takes 0x100 bytes."""

    def __init__(self, system, events, symbols=("T _etext",), release="6.1.0-toy"):
        self.system, self.events, self.release = system, events, release
        self.symbols = ["T _text", *symbols]
        self.records, self.flags = [], SAMPLE_ID_ALL
        size = self.address("_etext") - TEXT
        self.sideband(MMAP, struct.pack("<iiQQQ", -1, -1, TEXT, size, TEXT) + padded("[kernel.kallsyms]_text"),
                      misc=KERNEL)

    def address(self, name):
        return TEXT + FUNCTION_SIZE * [symbol[2:] for symbol in self.symbols].index(name)

    def sideband(self, kind, body, *, misc=0, time=0, cpu=0, tid=0):
        self.records.append(record(kind, misc, body + struct.pack("<iiQQQ", tid, tid, time, cpu, 1)))

    def comm(self, tid, name, *, pid=None, time=0):
        self.sideband(COMM, struct.pack("<ii", pid or tid, tid) + padded(name), time=time)

    def fork(self, tid, parent, *, time):
        self.sideband(FORK, struct.pack("<iiiiQ", tid, parent, tid, parent, time), time=time)

    def switched(self, tid, *, time, cpu=0):
        """The record of --switch-events with which a followed task comes onto a CPU."""
        self.sideband(14, b"", time=time, cpu=cpu, tid=tid)

    def lost(self, count, *, time, cpu=0):
        self.sideband(LOST, struct.pack("<QQ", 1, count), time=time, cpu=cpu)

    def fire(self, event, /, *, time, tid, cpu=0, stack=(), seen_as=None, process=None, **fields):
        """`seen_as` is the sample's own tid: -1 for a thread that exits. Missing fields are zero."""
        number, kinds = list(self.events).index(event) + 1, self.events[event]
        values = (fields.get(field, "").encode() if kind == "char" else fields.get(field, 0)
                  for field, kind in kinds.items())
        raw = struct.pack("<HHi" + "".join(TYPES[kind] for kind in kinds.values()), number, 0, tid, *values)
        raw += bytes(-(len(raw) + 4) % 8)
        frames = [self.address(name) + 0x10 for name in stack]
        chain = struct.pack(f"<Qq{len(frames)}Q", len(frames) + 1, CONTEXTS[KERNEL], *frames)
        head = struct.pack("<QQiiQQQ", number, (frames or [TEXT])[0], process or seen_as or tid, seen_as or tid,
                           time, cpu, 1)
        self.records.append(record(SAMPLE, KERNEL, head + chain + struct.pack("<I", len(raw)) + raw))

    def switch(self, prev, state, next_, *, time, cpu=0, prio=120, **more):
        """Each thread is a name and a tid."""
        self.fire("sched_switch", time=time, cpu=cpu, tid=prev[1], prev_comm=prev[0], prev_pid=prev[1], prev_prio=prio,
                  prev_state={"R": 0x100, "S": 1, "D": 2, "X": 0x10}[state], next_comm=next_[0], next_pid=next_[1],
                  next_prio=prio, **more)

    def as_pipe(self):
        numbered = list(enumerate(self.events.items(), 1))
        formats = crowds.tracing_data([format_of(number, *event) for number, event in numbered], self.system)
        return b"".join([
            struct.pack("<8sQ", b"PERFILE2", 16),
            *(record(ATTR, 0, struct.pack("<IIQQQQQ80xQ", 2, 128, number, 1,
                                          IDENTIFIER_IP_TID_TIME_CALLCHAIN_CPU_PERIOD_RAW, 0, self.flags, number))
              for number, _ in numbered),
            *(record(FEATURE, 0, struct.pack("<Q", feature) + string_feature(text))
              for feature, text in ((4, self.release), (6, "x86_64"))),
            record(crowds.TRACING_DATA, 0, struct.pack("<Q", len(formats))), formats, *self.records])

    def write(self, path="perf.data"):
        """Also writes the file `kallsyms` beside it."""
        Path(path).with_name("kallsyms").write_text("".join(
            f"{TEXT + FUNCTION_SIZE * index:x} {symbol}\n" for index, symbol in enumerate(self.symbols)))
        Path(path).write_bytes(self.as_pipe())
        return Path(path)
