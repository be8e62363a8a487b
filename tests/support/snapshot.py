"""Writes snapshot pieces as docs/snapshot-format.md describes them, and compressed records."""

import ctypes
import struct

from .recording import record

ZSTD, XXHASH = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
ZSTD.ZSTD_compress.restype = ctypes.c_size_t
XXHASH.XXH3_64bits.restype = ctypes.c_uint64

PART, COMPRESSED = 65, 81
KERNEL_SYMBOLS, USER_SYMBOLS = 1, 2
FIRST, LOAD, UNLOAD = 1, 2, 3
CORE, MODULE = 0, 1
VERIFIED, GLOBAL_FUNCTION = 3, 5
LARGEST_PART = 60 << 10


def zstd(data):
    room = ctypes.create_string_buffer(len(data) + len(data) // 100 + 1000)
    size = ZSTD.ZSTD_compress(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), 1)
    return ctypes.string_at(room, size)


def compressed(packed):
    return [record(COMPRESSED, 0, packed[at:at + LARGEST_PART]) for at in range(0, len(packed), LARGEST_PART)]


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def string(text):
    return text.encode() + b"\0"


def checksum(data):
    return struct.pack("<Q", XXHASH.XXH3_64bits(data, ctypes.c_size_t(len(data))))


def unit(kind, name, symbols, base=0, size=0):
    """`symbols` maps addresses to names."""
    addresses = sorted(symbols)
    steps = b"".join(number(address - before) for before, address in zip([0, *addresses], addresses))
    return (number(kind) + string(name) + string("") + bytes([VERIFIED, 0, 0]) + number(base) + number(size)
            + number(0) + number(len(symbols)) + steps + bytes(len(symbols)) + bytes([GLOBAL_FUNCTION] * len(symbols))
            + b"".join(string(symbols[address]) for address in addresses))


def piece(kind, contents=b"", *, time=0, module="", claimed_size=None, part_size=LARGEST_PART, machine=-1):
    """The records of one piece."""
    packed = zstd(contents) if contents else b""
    header = (number(1) + number(kind) + number(time) + string(module) + number(claimed_size or len(contents))
              + number(len(packed)) + checksum(packed))
    return parts(KERNEL_SYMBOLS, header + checksum(header) + packed, part_size, machine)


def parts(kind, whole, part_size=LARGEST_PART, machine=-1):
    slices = [(at, whole[at:at + part_size]) for at in range(0, len(whole), part_size)]
    return [record(PART, 0, (struct.pack("<8sIiIII", b"ksympart", kind, machine, len(whole), at, len(part))
                             + part + bytes(-(len(part) + 4) % 8)).ljust(72, b"\0")) for at, part in slices]


def first(symbols, *modules, **options):
    return piece(FIRST, string("6.1.0-toy") + string("x86_64") + unit(CORE, "vmlinux", symbols)
                 + number(len(modules)) + b"".join(modules), **options)


def module_unit(name, base, function):
    return unit(MODULE, name, {base: function}, base, 0x1000)


def load(name, base, function, *, time, **options):
    return piece(LOAD, module_unit(name, base, function), time=time, module=name, **options)


def unload(name, *, time):
    return piece(UNLOAD, time=time, module=name)
