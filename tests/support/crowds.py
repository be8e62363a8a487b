"""Recordings with very many of one thing. Each has `count` samples."""

import struct

from . import snapshot
from .recording import ATTR, COMM, EVENT, GUEST_KERNEL, KERNEL, SAMPLE, USER, Recording, padded, record

TEXT, MODULES, BPF, CODE = 0xffffffff81000000, 0xffffffffa0000000, 0xffffffffc0000000, 0x10000000
PAGE = 0x1000
TRACING_DATA, BUILD_ID = 66, 67
USER_DEFERRED = 2**64 - 640
PID = 1 << 22  # no living process has it


def start(symbols=None):
    recording = Recording()
    recording.kernel_map(TEXT, 0x1000000)
    recording.records += snapshot.first({TEXT: "_text", TEXT + 16: "idle", TEXT + 0x1000000: "_etext",
                                         **(symbols or {})})
    return recording


def maps(recording, n):
    recording.map("/gone/one", CODE + n * PAGE, PAGE, pid=PID, time=n)
    recording.sample(CODE + n * PAGE, time=n, pid=PID, mode=USER)


def files(recording, n):
    recording.map(f"/gone/{n}", CODE + n * PAGE, PAGE, pid=PID, time=n)
    recording.sample(CODE + n * PAGE, time=n, pid=PID, mode=USER)


def threads(recording, n):
    recording.sideband(COMM, 0, struct.pack("<ii", 1, n) + padded(f"thread-{n}"), n, n)
    recording.sample(TEXT + 16, time=n, pid=n)


def forks_of_a_large_process(recording, n):
    recording.map("/gone/one", CODE + n * PAGE, PAGE, pid=PID, time=n)
    recording.fork(n + 1, PID, time=n)
    recording.sample(CODE + n * PAGE, time=n, pid=n + 1, mode=USER)


def bpf_programs(recording, n):
    recording.bpf_program(f"bpf_prog_{n:016x}_p", BPF + n * 64, 64, time=n)
    recording.sample(BPF + n * 64, time=n)


def bpf_reloads(recording, n):
    recording.bpf_program(f"bpf_prog_{n:016x}_p", BPF, 64, time=3 * n)
    recording.sample(BPF, time=3 * n + 1)
    recording.bpf_program(f"bpf_prog_{n:016x}_p", BPF, 64, time=3 * n + 2, removed=True)


def modules(recording, n):
    recording.module_map(f"m{n}", MODULES + n * PAGE, PAGE)
    recording.sample(MODULES + n * PAGE, time=n)


def module_reloads(recording, n):
    base = MODULES + n % 1000 * PAGE
    recording.records += snapshot.load("again", base, f"f{n}", time=3 * n)
    recording.sample(base, time=3 * n + 1)
    recording.records += snapshot.unload("again", time=3 * n + 2)


def events(recording, n):
    if n < 1 << 16:
        recording.records.append(record(ATTR, 0, EVENT + struct.pack("<Q", n)))
    recording.sample(TEXT + 16, time=n)


def guests(recording, n):
    recording.sample(TEXT + n, time=n, pid=1 + n % 1000, mode=GUEST_KERNEL)


def execs(recording, n):
    recording.exec(PID, f"p{n}", time=2 * n)
    recording.map("/gone/one", CODE, PAGE, pid=PID, time=2 * n)
    recording.sample(CODE, time=2 * n + 1, pid=PID, mode=USER)


def generations(recording, n):
    recording.fork(PID + n, PID + n - 1, time=n)
    recording.map("/gone/one", CODE + n * PAGE, PAGE, pid=PID + n, time=n)
    recording.exit(PID + n - 1, time=n)
    recording.sample(CODE + PAGE, time=n, pid=PID + n, mode=USER)


def children_that_map_over_everything(recording, n):
    forks_of_a_large_process(recording, n)
    recording.map("/gone/two", CODE, n * PAGE, pid=n + 1, time=n)


def nested_maps(recording, n):
    recording.map(f"/gone/{n % 2}", CODE + n * PAGE, (1 << 32) - 2 * n * PAGE, pid=PID, time=n)
    recording.sample(CODE + n * PAGE, time=n, pid=PID, mode=USER)


def nested_bpf_programs(recording, n):
    recording.bpf_program(f"bpf_prog_{n:016x}_p", BPF + n * 64, (1 << 28) - 128 * n, time=n)
    recording.sample(BPF + n * 64, time=n)


def falling_times(recording, n):
    recording.map("/gone/one", CODE + n * PAGE, PAGE, pid=PID, time=10**9 - n)
    recording.sample(CODE + n * PAGE, time=10**9 - n, pid=PID, mode=USER)


def one_moment(recording, n):
    recording.map("/gone/one", CODE + n * PAGE, PAGE, pid=PID, time=5)
    recording.sample(CODE + n * PAGE, time=5, pid=PID, mode=USER)


def build_ids(recording, n):
    for path, mode in (f"/gone/{n}", USER), ("/gone/one", USER), (f"[m{n}]", KERNEL):
        recording.records.append(record(BUILD_ID, mode, struct.pack("<iQ16x", -1, n) + padded(path)))
    recording.sample(TEXT + 16, time=n)


def deferred_chains(recording, n):
    recording.sample(TEXT + 16, USER_DEFERRED, n, time=n, pid=PID)
    recording.deferred_chain(n, CODE + n, pid=PID, time=n)


def jit_processes(recording, n):
    recording.map("//anon", CODE, PAGE, pid=PID + n, time=n)
    recording.sample(CODE, time=n, pid=PID + n, mode=USER)


def losses(recording, n):
    recording.lost(n, time=n)
    recording.sample(CODE + n, time=n, pid=PID, mode=USER)


def unhash(value):
    """The inverse of the hash function for numbers."""
    for shift, factor in (32, 0xbf58476d1ce4e5b9), (29, 0x9e3779b97f4a7c15):
        value ^= value >> shift ^ value >> 2 * shift
        value = value * INVERSES[factor] % 2**64
    return value ^ value >> 32


INVERSES = {factor: pow(factor, -1, 2**64) for factor in (0xbf58476d1ce4e5b9, 0x9e3779b97f4a7c15)}


def colliding_addresses(recording, n):
    recording.bpf_program("bpf_prog_p", unhash(n << 32), 1, time=n)
    recording.sample(TEXT + 16, time=n)


KINDS = [maps, files, threads, forks_of_a_large_process, bpf_programs, bpf_reloads, modules, module_reloads, events,
         guests, colliding_addresses]
RARER_KINDS = [execs, generations, children_that_map_over_everything, nested_maps, nested_bpf_programs, falling_times,
               one_moment, build_ids, deferred_chains, jit_processes, losses]


def crowd(kind, count):
    """Each step is a round of its own."""
    recording = start()
    for n in range(1, count + 1):
        kind(recording, n)
        recording.end_round()
    return recording


def trace_format(number, fields=2, size=0):
    """Blank lines bring it up to `size`."""
    start = f"name: t{number}\nID: {number}\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\n"
    start += "".join(f"\tfield:u16 f{n};\toffset:2;\tsize:2;\n" for n in range(1, fields))
    end = '\nprint fmt: "seven=%u", REC->f1\n'
    return (start.ljust(size - len(end), "\n") + end).encode()


def tracing_data(formats, system="toy"):
    data = b"".join([
        b"\x17\x08\x44tracing0.6\0\0\x08", struct.pack("<I", PAGE), b"header_page\0", bytes(8), b"header_event\0",
        bytes(8), struct.pack("<II", 0, 1), system.encode(), struct.pack("<xI", len(formats)),
        *(struct.pack("<Q", len(text)) + text for text in formats), bytes(16)])
    return data + bytes(-len(data) % 8)


def tracepoints(formats):
    """An event and a sample for each format, which are numbered from 1."""
    identifier_and_raw = 1 << 16 | 1 << 10
    events = [struct.pack("<IIQQQ96xQ", 2, 128, n, 1, identifier_and_raw, n) for n in range(1, len(formats) + 1)]
    data = tracing_data(formats)
    return b"".join([
        struct.pack("<8sQ", b"PERFILE2", 16), *(record(ATTR, 0, event) for event in events),
        record(TRACING_DATA, 0, struct.pack("<Q", len(data))), data,
        *(record(SAMPLE, KERNEL, struct.pack("<QIHH", n, 4, n, 7)) for n in range(1, len(formats) + 1))])


def deep_stacks(depth, count, functions):
    """Each sample leaves the same chain at another depth, so the tree forks again and again."""
    addresses = [TEXT + 32 + 16 * n for n in range(functions + 1)]
    recording = start({address: f"f{n}" for n, address in enumerate(addresses)})
    chain = [addresses[n % functions] + 1 for n in range(depth)]
    for n in range(count):
        recording.sample(addresses[-1], *chain[n * depth // count:], time=n + 1)
    return recording
