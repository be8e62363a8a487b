"""Symbol files with one part that is too large. Most of their bytes are holes."""

import struct
from pathlib import Path

from . import kernel_files
from .caps import capped
from .kernel_files import EXECUTABLE, Section
from .recording import USER, Recording, record

TEXT, BASE, BUILD_ID = 0xffffffff81000000, 0x7f000000, "ab" * 20
FIRST_OFFSET = 64  # of the first section of a made-up file
OFFSET_AT = 24  # in a section's header
TIME_CONV = 79


def data_section(name, data, flags=0):
    return Section(name, len(data), flags=flags, data=data)


def vmlinux(*sections):
    """Its one function, `only`, starts at TEXT."""
    text = Section(".text", 64, {"_text": (0, 0), "only": (0, 64), "_etext": (64, 0)}, address=TEXT)
    return kernel_files.write("vmlinux", kernel_files.elf(EXECUTABLE, [text, *sections], None, "x86_64"))


def resolve_lines(**caps):
    return capped("resolve", "--lines", "-k", "vmlinux", hex(TEXT), **caps).stdout


def program(*sections):
    """The file "app", whose first section has the address FIRST_OFFSET too."""
    sections[0].address = FIRST_OFFSET
    return kernel_files.write("app", kernel_files.elf(EXECUTABLE, list(sections), BUILD_ID, "x86_64"))


def sample_program(*offsets):
    recording = Recording()
    recording.build_id(Path("app").resolve(), BUILD_ID, mode=USER)
    recording.map(Path("app").resolve(), BASE, 1 << 24, pid=1)
    for time, offset in enumerate(offsets, 1):
        recording.sample(BASE + FIRST_OFFSET + offset, time=time, mode=USER)
    recording.write("perf.data")


def names(*flags, **caps):
    """The symbol of each sample, and what was said about them."""
    result = capped("script", "-G", "-F", "ip,sym", *flags, **caps)
    return [line.split(None, 1)[1].strip() for line in result.stdout.splitlines()], result.stderr


def header_of(data, name):
    """Where the header of a section lies in a 64-bit file."""
    table, = struct.unpack_from("<Q", data, 40)
    count, names_index = struct.unpack_from("<HH", data, 60)
    strings, = struct.unpack_from("<Q", data, table + 64 * names_index + OFFSET_AT)
    return next(at for at in range(table, table + 64 * count, 64)
                if data.startswith(name.encode() + b"\0", strings + struct.unpack_from("<I", data, at)[0]))


def stretch(path, name, size):
    """Moves a section to the end of the file, and lengthens it with a hole."""
    data = bytearray(Path(path).read_bytes())
    at = header_of(data, name) + OFFSET_AT
    offset, old_size = struct.unpack_from("<QQ", data, at)
    struct.pack_into("<QQ", data, at, len(data), size)
    with open(path, "wb") as file:
        file.write(data + data[offset:offset + old_size])
        file.truncate(len(data) + size)


def strip(path):
    """Makes the symbol table a section of no type."""
    data = bytearray(Path(path).read_bytes())
    struct.pack_into("<I", data, header_of(data, ".symtab") + 4, 0)
    Path(path).write_bytes(data)


def zstd_zeros(size):
    """Frames of run-length blocks, padded so that the limit on the ratio does not come first."""
    block = (128 << 13 | 2).to_bytes(3, "little") + b"\0"
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + block * 7 + (128 << 13 | 3).to_bytes(3, "little") + b"\0"
    return (frame + struct.pack("<II4096x", 0x184d2a50, 4096)) * (size >> 20)


def jitdump(records, hole=0):
    """Writes a dump with these records, and a recording that maps it."""
    path = Path("jit-7.dump").resolve()
    with open(path, "wb") as file:
        file.write(struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 7, 0, 1))
        file.writelines(records)
        file.truncate(file.tell() + hole)
    recording = Recording()
    recording.records.append(record(TIME_CONV, 0, struct.pack("<3Q", 0, 1, 0)))
    recording.map(path, 0x10000, 0x1000, pid=7, time=1)
    recording.write("perf.data")


def jit_load(size):
    """The record of a function, without its code."""
    return struct.pack("<IIQ2I4Q2s", 0, 58 + size, 2, 7, 7, BASE, BASE, size, 1, b"f")
