"""A recording of a guest's exits, for a machine that cannot run guests: perf's own header, and made-up samples."""

import random
import re
import struct
from pathlib import Path

from harness import WORK, output_of

SAMPLE, KERNEL, FINISHED_ROUND = 9, 1, struct.pack("<IHH", 68, 0, 8)
IP_TID_TIME_ID_CPU_PERIOD_RAW = 0x5c7
REASONS = {1: [1, 10, 12, 30, 31, 32, 48, 49], 2: [0x60, 0x72, 0x78, 0x7b, 0x7c, 0x400]}  # by `isa`: Intel, AMD
VCPUS = 4


def raw_data(name: str, **values: int) -> bytes:
    """A sample's data in this kernel's format, with its size before it."""
    text = Path(f"/sys/kernel/tracing/events/kvm/{name}/format").read_text()
    fields = {field: (int(offset), int(size))
              for field, offset, size in re.findall(r"(\w+);\toffset:(\d+);\tsize:(\d+)", text)}
    data = bytearray((max(offset + size for offset, size in fields.values()) + 11) // 8 * 8 - 4)
    for field, value in {"common_type": int(text.split()[3]), **values}.items():
        offset, size = fields[field]
        data[offset:offset + size] = value.to_bytes(size, "little")
    return struct.pack("<I", len(data)) + data


def samples(count: int, exit_id: int, entry_id: int) -> bytes:
    isa = 1 if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else 2
    exits = [raw_data("kvm_exit", exit_reason=reason, isa=isa, guest_rip=0xffffffff81000000 + 64 * (reason + site))
             for reason in REASONS[isa] for site in range(8)]
    entries = [raw_data("kvm_entry", vcpu_id=vcpu) for vcpu in range(VCPUS)]
    chance, time, records = random.Random(1), 10**17, []
    for i in range(count):
        vcpu, is_entry = i % VCPUS, i // VCPUS % 2 == 0
        raw = entries[vcpu] if is_entry else chance.choice(exits)
        time += chance.randrange(200, 2000)
        records.append(struct.pack("<IHHQiiQQQQ", SAMPLE, KERNEL, 56 + len(raw), 0xffffffff81000000, 100, 101 + vcpu,
                                   time, entry_id if is_entry else exit_id, vcpu, 1) + raw)
        if i % 10000 == 0:
            records.append(FINISHED_ROUND)
    return b"".join(records)


def recording(count: int) -> Path:
    path = WORK / "exits.data"
    if path.exists():
        return path
    empty = WORK / "no-exits.data"
    output_of(["perf", "record", "-o", empty, "-c", "1", "-R", "-e", "kvm:kvm_exit,kvm:kvm_entry", "true"])
    file = bytearray(empty.read_bytes())
    attr_size, attrs, _, start, size = struct.unpack_from("<5Q", file, 16)
    assert struct.unpack_from("<Q", file, attrs + 24)[0] == IP_TID_TIME_ID_CPU_PERIOD_RAW
    ids = [struct.unpack_from("<Q", file, struct.unpack_from("<Q", file, attrs + n * attr_size - 16)[0])[0]
           for n in (1, 2)]
    more = samples(count, *ids)

    struct.pack_into("<Q", file, 48, size + len(more))
    for feature in range(int.from_bytes(file[72:104], "little").bit_count()):
        place = start + size + 16 * feature
        struct.pack_into("<Q", file, place, struct.unpack_from("<Q", file, place)[0] + len(more))
    path.write_bytes(file[:start + size] + more + file[start + size:])
    return path
