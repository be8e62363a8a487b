"""Makes recordings in the format of Android's simpleperf, with each of the ways in which it stores symbols."""

import struct
from dataclasses import dataclass

from .recording import KERNEL, USER, Recording, padded, record

KERNEL_FILE, MODULE_FILE, ELF_FILE, DEX_FILE, SYMBOL_MAP = range(5)
KERNEL_SYMBOL, DSO, SYMBOL, SPLIT, SPLIT_END, EVENT_ID = range(32769, 32775)
OLD_TRACING_DATA, TRACING_DATA = 66, 32777
FILE, META_INFO, FILE2, INIT_MAP = 128, 129, 132, 134
MMAP2, JIT_SYMFILE = 10, 0x4000
FORMATS = ["records", "file without offsets", "file", "file2"]  # oldest first


@dataclass
class File:
    path: str
    type: int
    symbols: dict  # name: (address, size)
    min_vaddr: int = 0
    offset: int = 0


def varint(value):
    return bytes([value & 0x7f | 0x80]) + varint(value >> 7) if value > 0x7f else bytes([value])


def message(*fields):
    """A protobuf message, from pairs of a number and an integer or bytes. Zeros are left out."""
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else
                    varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields if value != 0)


def entry2(file):
    symbols = [(4, message((1, address), (2, size), (3, name.encode())))
               for name, (address, size) in file.symbols.items()]
    details = {DEX_FILE: [(5, message((1, varint(64))))], ELF_FILE: [(6, message((1, file.offset)))],
               MODULE_FILE: [(7, message((1, file.offset)))]}.get(file.type, [])
    return message((1, file.path.encode()), (2, file.type), (3, file.min_vaddr), *symbols, *details)


def entry(file, with_offset):
    data = file.path.encode() + struct.pack("<xIQI", file.type, file.min_vaddr, len(file.symbols))
    for name, (address, size) in file.symbols.items():
        data += struct.pack("<QI", address, size) + name.encode() + b"\0"
    if file.type == DEX_FILE:
        return data + struct.pack("<IQ", 1, 64)
    return data + struct.pack("<Q", file.offset) * (with_offset and file.type in (ELF_FILE, MODULE_FILE))


class SimpleperfRecording(Recording):
    def __init__(self, machine="aarch64", **options):
        super().__init__(release="4.19.0-android", machine=machine, **options)
        self.features[META_INFO] = b"simpleperf_version\0" b"1.0\0"

    def kernel_map(self, start=0, size=2**64 - 1):
        self.map("[kernel.kallsyms]", start, size, pid=-1, mode=KERNEL)

    def jit_map(self, path, start, size, pgoff):
        self.sideband(MMAP2, 2, struct.pack("<iiQQQ24xII", 1, 1, start, size, pgoff, JIT_SYMFILE, 0) + padded(path), 1)

    def sized_record(self, kind, data, part=65527):
        """A record that starts with the size of its data. A large one is split into parts."""
        body = struct.pack("<I", len(data)) + data + bytes(-len(data) % 64)
        whole = struct.pack("<IHH", kind, (8 + len(body)) >> 16, (8 + len(body)) & 0xffff) + body
        if len(whole) <= part:
            self.records.append(whole)
        else:
            self.records += [record(SPLIT, 0, whole[at:at + part]) for at in range(0, len(whole), part)]
            self.records.append(record(SPLIT_END, 0, b""))

    def files(self, form, *files):
        if form != "records":
            entries = [entry2(file) if form == "file2" else entry(file, form == "file") for file in files]
            self.features[FILE2 if form == "file2" else FILE] = b"".join(
                struct.pack("<I", len(data)) + data for data in entries)
            return
        for number, file in enumerate(files):
            self.records.append(record(DSO, 0, struct.pack("<3Q", file.type, number, file.min_vaddr)
                                       + padded(file.path)))
            self.records += [record(SYMBOL, 0, struct.pack("<3Q", address, size, number) + padded(name))
                             for name, (address, size) in file.symbols.items()]


TEXT, WLAN, AUDIO = 0xffffffc010080000, 0xffffffc008e00000, 0xffffffc008f00000
LIBC, JIT, DEX = 0x7000000000, 1 << 31, 1 << 33
KALLSYMS = (f"{TEXT:x} T _stext\n{TEXT + 0x100:x} T vfs_read\n{TEXT + 0x180:x} t unsampled\n"
            f"{TEXT + 0x200:x} T el0_svc\n{TEXT + 0x300:x} T _etext\n"
            f"{WLAN + 0x40:x} t wlan_rx\t[wlan]\n{WLAN + 0x80:x} t wlan_tx\t[wlan]\n"
            f"{AUDIO + 0x10:x} t mix\t[audio]\n{AUDIO + 0x90:x} t mute\t[audio]\n")


def example(form):
    """Samples in the kernel, two modules, a library, JIT code and DEX code, in that order."""
    has_offsets = form in ("file", "file2")
    made = SimpleperfRecording()
    made.kernel_map(TEXT if has_offsets else 0, 2**64 - 1 - TEXT * has_offsets)
    made.map("[wlan]", WLAN, 0x4000, pid=-1, mode=KERNEL)
    made.map("/vendor/lib/modules/audio.ko", AUDIO, 0x4000, pid=-1, mode=KERNEL)
    made.comm(1, "app")
    made.map("/apex/bionic/libc.so", LIBC, 0x8000, pid=1, pgoff=0x3000)
    made.jit_map("perf.data_jit_app_cache:64-900", JIT + 0x20, 0x60, 64)
    made.map("[anon:dalvik-classes.dex extracted in memory]", DEX, 0x2000, pid=1, pgoff=0x1000, mode=USER | 1 << 13)
    made.sample(TEXT + 0x104, TEXT + 0x200, time=1)
    for time, (address, mode) in enumerate([(WLAN + 0x44, KERNEL), (AUDIO + 0x18, KERNEL), (LIBC + 0x148, USER),
                                            (JIT + 0x30, USER), (DEX + 0x204, USER)], 2):
        made.sample(address, time=time, mode=mode)

    made.files(form,
               File("[kernel.kallsyms]", KERNEL_FILE, {
                   "wlan_rx [wlan]" if has_offsets else "wlan_rx": (WLAN + 0x40, 0x40),
                   "vfs_read": (TEXT + 0x100, 0x80), "el0_svc": (TEXT + 0x200, 0x100)}),
               File("/vendor/lib/modules/audio.ko", MODULE_FILE, {"mix": (0x500 if has_offsets else 0x10, 0x80)},
                    0x500 * has_offsets, 0x10),
               File("/apex/bionic/libc.so", ELF_FILE, {"_ZN7android4readEv": (0x4140, 0x20)}, 0x4100, 0x3100),
               File("perf.data_jit_app_cache:64-900", ELF_FILE, {"java.lang.String.hashCode": (JIT + 0x20, 0x60)}),
               File("[anon:dalvik-classes.dex extracted in memory]", DEX_FILE, {"com.example.Main.run": (0x1200, 16)}))
    return made
