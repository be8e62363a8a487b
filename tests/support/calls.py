"""Makes recordings of system calls and of guests' exits, on any architecture. Times are in microseconds."""

import struct

from support.crowds import TRACING_DATA, tracing_data
from support.recording import (ATTR, COMM, COMM_EXEC, EXIT, FEATURE, FORK, KERNEL, LOST, SAMPLE, SAMPLE_ID_ALL,
                               Recording, padded, record)
from support.switches import EVENT_UPDATE, IDENTIFIER, IP_TID_TIME_CPU_PERIOD, RAW, tracepoint_format

INHERIT, ENTRY, LEAVE, STRINGS = 1 << 1, 1, 2, 9
CWD = -100


class Tracepoints(Recording):
    """An event for each format, numbered from 1, and one for strings."""

    def __init__(self, system, formats, machine):
        super().__init__(machine=machine)
        self.system, self.formats = system, formats
        self.comm(1, "one")

    def sideband(self, kind, misc, body, pid=0, time=0, cpu=0):
        self.records.append(record(kind, misc, body + struct.pack("<iiQQQ", pid, pid, 1000 * time, cpu, 1)))

    def add(self, event, time, raw, tid=1, pid=None, cpu=0):
        raw += bytes(-(len(raw) + 4) % 8)
        self.records.append(record(SAMPLE, KERNEL, struct.pack(
            "<QQiiQQQI", event, 0xffffffff81000010, pid or tid, tid, 1000 * time, cpu, 1, len(raw)) + raw))

    def lose(self, time, cpu=0):
        self.sideband(LOST, 0, struct.pack("<QQ", 0, 9), time=time, cpu=cpu)

    def as_pipe(self):
        events = [*((2, n, n) for n in range(1, len(self.formats) + 1)), (1, 10, STRINGS)]
        formats = tracing_data(self.formats, self.system)
        return b"".join([
            struct.pack("<8sQ", b"PERFILE2", 16),
            *(record(ATTR, 0, struct.pack("<IIQQQQQ80xQ", kind, 128, config, 1,
                                          IDENTIFIER | IP_TID_TIME_CPU_PERIOD | RAW, 0, SAMPLE_ID_ALL | INHERIT, n))
              for kind, config, n in events),
            *(record(FEATURE, 0, struct.pack("<Q", feature) + section) for feature, section in self.features.items()),
            record(EVENT_UPDATE, 0, struct.pack("<QQ16s", 2, STRINGS, b"syscall_strings")),
            record(TRACING_DATA, 0, struct.pack("<Q", len(formats))), formats, *self.records])

    def write(self, path="perf.data"):
        with open(path, "wb") as file:
            file.write(self.as_pipe())
        return path


class Calls(Tracepoints):
    def __init__(self, machine="x86_64", word=8):
        formats = [tracepoint_format("sys_enter", ENTRY, ("long id", word), ("unsigned long args[6]", 6 * word)),
                   tracepoint_format("sys_exit", LEAVE, ("long id", word), ("long ret", word))]
        super().__init__("raw_syscalls", formats, machine)
        self.word, self.now = word, 0

    def tick(self, took=1):
        self.now += took
        return self.now

    def words(self, *values):
        return bytes(8) + b"".join((value % 256**self.word).to_bytes(self.word, "little") for value in values)

    def enter(self, number, *args, **task):
        """A string among the arguments gets an address and a sample, as from ksym's recorder."""
        args = [*args, *[0] * (6 - len(args))]
        for i, arg in enumerate(args):
            if isinstance(arg, str):
                args[i] = 0x1000 * (i + 1)
                self.add(STRINGS, self.tick(), struct.pack("<Q", args[i]) + arg.encode() + b"\0", **task)
        self.add(ENTRY, self.tick(), self.words(number, *args), **task)

    def leave(self, number, result=0, took=1, **task):
        self.add(LEAVE, self.tick(took), self.words(number, result), **task)

    def call(self, number, *args, result=0, took=1, **task):
        self.enter(number, *args, **task)
        self.leave(number, result, took, **task)

    def start(self, tid, pid=None, parent=1):
        self.sideband(FORK, 0, struct.pack("<iiiiQ", pid or tid, parent, tid, parent, 0), parent, self.tick())

    def replace(self, pid, name):
        self.sideband(COMM, COMM_EXEC, struct.pack("<ii", pid, pid) + padded(name), pid, self.tick())

    def end(self, tid):
        self.sideband(EXIT, 0, struct.pack("<iiiiQ", tid, 1, tid, 1, 0), tid, self.tick())


def with_print_fmt(name, number, print_fmt, *fields):
    return tracepoint_format(name, number, *fields).replace(f'"{name}"'.encode(), print_fmt.encode())


X86_EXIT = ('"reason %s%s%s rip 0x%lx", (REC->isa == 1) ? __print_symbolic(REC->exit_reason & 0xffff, { 12, "HLT" }, '
            '{ 30, "IO_INSTRUCTION" }, { 33, "INVALID_STATE" }) : __print_symbolic(REC->exit_reason, '
            '{ 0x040 + 14, "PF excp" }, { 0x07b, "io" }), (REC->isa == 1 && REC->exit_reason & ~0xffff) ? " " : "", '
            '(REC->isa == 1) ? __print_flags(REC->exit_reason & ~0xffff, " ", { 0x80000000, "FAILED_VMENTRY" }) : "", '
            'REC->guest_rip')
ARM64_EXIT = ('"%s: HSR_EC: 0x%04x (%s), PC: 0x%016lx", __print_symbolic(REC->ret, {0, "IRQ" }, {2, "TRAP" }), '
              'REC->esr_ec, __print_symbolic(REC->esr_ec, { (0x00), "UNKNOWN" }, { ((0x01UL)), "WFx" }, '
              '{ (0x24), "DABT_LOW" }), REC->vcpu_pc')


class Exits(Tracepoints):
    """A code is a reason and an `isa` on x86, and an exception type and class on arm64."""

    def __init__(self, machine="x86_64", marks_nested=False):
        x86 = machine == "x86_64"
        names = ("exit_reason", "isa", "guest_rip") if x86 else ("ret", "esr_ec", "vcpu_pc")
        formats = [
            with_print_fmt("kvm_exit", 1, X86_EXIT if x86 else ARM64_EXIT,
                           *((f"u{8 * size} {name}", size) for name, size in zip(names, (4, 4, 8)))),
            tracepoint_format("kvm_entry", 2, ("u32 vcpu_id" if x86 else "u32 vcpu_pc", 4),
                              *[("u32 pad", 4), ("u64 rip", 8)] * x86),
            tracepoint_format("kvm_mmio", 3, ("u64 gpa", 8), ("u32 type", 4)),
            tracepoint_format("kvm_pio", 4, ("u64 port", 8), ("u32 rw", 4)),
            tracepoint_format("kvm_fast_mmio", 5, ("u64 gpa", 8)),
            tracepoint_format("kvm_nested_vmexit", 6, ("u32 vcpu_id", 4)),
        ]
        super().__init__("kvm", formats[:3 + 2 * x86 + marks_nested], machine)

    def leave_guest(self, time, code, address=0, **task):
        self.add(1, time, struct.pack("<8xIIQ", *code, address), **task)

    def enter_guest(self, time, vcpu=0, address=0, **task):
        self.add(2, time, struct.pack("<8xI4xQ", vcpu, address), **task)

    def handle(self, time, took, code, address=0, vcpu=0, **task):
        self.leave_guest(time, code, address, **task)
        self.enter_guest(time + took, vcpu, address, **task)

    def handle_nested(self, time, took, code, address):
        self.leave_guest(time, code, address)
        self.add(6, time, bytes(12))
        self.enter_guest(time + took, 0, address)

    def mmio(self, time, address, kind):
        self.add(3, time, struct.pack("<8xQI", address, kind))

    def port(self, time, port, is_write):
        self.add(4, time, struct.pack("<8xQI", port, is_write))
