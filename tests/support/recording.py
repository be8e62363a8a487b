"""Makes small perf.data files with exactly the records that a test needs.

    recording = Recording(release="6.1.0-toy")
    recording.kernel_map(0xffffffff81000000, 0x1000)
    recording.sample(0xffffffff81000010, time=1000)
    recording.write("perf.data")
"""

import struct
from pathlib import Path

KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
CONTEXTS = {KERNEL: -128, USER: -512, GUEST_KERNEL: -2176, GUEST_USER: -2560}
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, KSYMBOL, DEFERRED_CHAIN = 1, 2, 3, 4, 7, 9, 17, 22
ATTR, FINISHED_ROUND, FEATURE = 64, 68, 80
COMM_EXEC = 1 << 13
IP_TID_TIME_CALLCHAIN_CPU_PERIOD = 0x1a7
SAMPLE_ID_ALL = 1 << 18
BUILD_ID_FEATURE, RELEASE_FEATURE, MACHINE_FEATURE = 2, 4, 6
EVENT = struct.pack("<IIQQQQQ80x", 1, 128, 0, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD, 0, SAMPLE_ID_ALL)


def padded(text):
    data = text.encode(errors="surrogateescape")
    return data + bytes(8 - len(data) % 8)


def string_feature(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Recording:
    """One cpu-clock event. Times are in nanoseconds, and a guest's pid is that of its VMM."""

    def __init__(self, release="6.1.0-toy", machine="x86_64", event=EVENT):
        self.event = event
        self.records = []
        self.features = {RELEASE_FEATURE: string_feature(release), MACHINE_FEATURE: string_feature(machine)}

    def sideband(self, kind, misc, body, pid=0, time=0):
        self.records.append(record(kind, misc, body + struct.pack("<iiQQ", pid, pid, time, 0)))

    def map(self, path, start, size, *, pid, pgoff=0, mode=USER, time=0):
        self.sideband(MMAP, mode, struct.pack("<iiQQQ", pid, pid, start, size, pgoff) + padded(str(path)),
                      pid, time)

    def kernel_map(self, start, size):
        self.map("[kernel.kallsyms]_text", start, size, pid=-1, pgoff=start, mode=KERNEL)

    def module_map(self, name, start, size):
        self.map(f"[{name}]", start, size, pid=-1, mode=KERNEL)

    def build_id(self, path, hex_id, *, pid=-1, mode=KERNEL):
        entry = record(0, mode, struct.pack("<i24s", pid, bytes.fromhex(hex_id)) + padded(str(path)))
        self.features[BUILD_ID_FEATURE] = self.features.get(BUILD_ID_FEATURE, b"") + entry

    def bpf_program(self, name, start, size, *, time, removed=False):
        self.sideband(KSYMBOL, 0, struct.pack("<QIHH", start, size, 1, removed) + padded(name), time=time)

    def comm(self, pid, name, *, time=0):
        self.sideband(COMM, 0, struct.pack("<ii", pid, pid) + padded(name), pid, time)

    def exec(self, pid, name, *, time):
        self.sideband(COMM, COMM_EXEC, struct.pack("<ii", pid, pid) + padded(name), pid, time)

    def fork(self, pid, parent, *, time):
        self.sideband(FORK, 0, struct.pack("<iiiiQ", pid, parent, pid, parent, time), parent, time)

    def exit(self, pid, *, time):
        self.sideband(EXIT, 0, struct.pack("<iiiiQ", pid, 1, pid, 1, time), pid, time)

    def deferred_chain(self, cookie, *frames, pid, time):
        self.sideband(DEFERRED_CHAIN, 0, struct.pack(f"<QQ{len(frames)}Q", cookie, len(frames), *frames), pid, time)

    def end_round(self):
        self.records.append(record(FINISHED_ROUND, 0, b""))

    def lost(self, count, *, time):
        self.sideband(LOST, 0, struct.pack("<QQ", 0, count), time=time)

    def sample(self, ip, *callers, time, pid=1, mode=KERNEL, period=1):
        body = struct.pack("<QiiQQQ", ip, pid, pid, time, 0, period)
        chain = struct.pack(f"<Qq{1 + len(callers)}Q", 2 + len(callers), CONTEXTS[mode], ip, *callers)
        self.records.append(record(SAMPLE, mode, body + chain))

    def as_pipe(self):
        features = [record(FEATURE, 0, struct.pack("<Q", feature) + section)
                    for feature, section in self.features.items()]
        return b"".join([struct.pack("<8sQ", b"PERFILE2", 16), record(ATTR, 0, self.event), *features, *self.records])

    def write(self, path):
        attr, data = self.event + bytes(16), b"".join(self.records)
        bits = sum(1 << feature for feature in self.features)
        header = struct.pack("<8s8Q4Q", b"PERFILE2", 104, len(attr), 104, len(attr), 104 + len(attr),
                             len(data), 0, 0, *(bits >> 64 * word & 2**64 - 1 for word in range(4)))

        table, sections = b"", b""
        start = len(header + attr + data) + 16 * len(self.features)
        for _, section in sorted(self.features.items()):
            table += struct.pack("<QQ", start + len(sections), len(section))
            sections += section
        Path(path).write_bytes(header + attr + data + table + sections)
        return Path(path)
