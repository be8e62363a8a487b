"""Makes small kernels with a linked kallsyms table in each layout, and the boot images around them."""

import gzip
import lzma
import struct

from .kernel_files import RELEASE, note
from .programs import need, run

LAYOUTS = ("4.4", "4.19", "5.10", "6.1", "6.12", "7.2")
BUILD_ID, VDSO_ID = "b0" * 20, "d5" * 20
TEXT, INIT, DATA = 0x1000, 0x9000, 0xa000
LONG_NAME = "_R" + "Long" * 70  # its length takes two bytes
NOTES = [(DATA + 0x400, "D", "__start_notes"), (DATA + 0x424, "D", "__stop_notes")]
TOKENS = {1: b"function_", 2: b"a_token_of_over_16_bytes", 0x80: b"text"}


def symbols(count=701):
    """Offsets from the image's start, with types and names."""
    functions = [(TEXT + 0x20 * n, "tT"[n % 2], f"function_{n}") for n in range(1, count)]
    return [(TEXT, "T", "_stext"), *functions, (0x8000, "t", LONG_NAME), (0x8100, "W", "a_token_of_over_16_bytes"),
            (0x8200, "T", "_etext"), (INIT, "T", "_sinittext"), (INIT + 0x40, "t", "rdinit_setup"),
            (INIT + 0x80, "T", "_einittext"), (DATA + 0x100, "D", "jiffies")]


def padded(data, alignment):
    return data + bytes(-len(data) % alignment)


def compress_name(name, tokens):
    for code, token in tokens.items():
        name = name.replace(token, bytes([code]))
    return (bytes([len(name)]) if len(name) < 128 else bytes([len(name) & 127 | 128, len(name) >> 7])) + name


def table_and_base(entries, at, layout, bits, order, relocated, percpu, wide=False, compressed=True):
    """The table for the address `at`, and the offset of its base. `entries` have addresses."""
    version = tuple(map(int, layout.split(".")))
    word = "Q" if bits == 64 else "I"
    alignment = 4 if version >= (7, 0) else 1 << bits // 8 if wide else bits // 8

    def array(kind, values):
        return padded(struct.pack(f"{order}{len(values)}{kind}", *values), alignment)

    entries = [(0x10, "A", "cpu_number"), *entries] if percpu else entries
    addresses = [address for address, _, _ in entries]
    names = [compress_name((kind + name).encode(), TOKENS if compressed else {}) for _, kind, name in entries]
    small = word if version < (4, 20) else "I"
    body = (array(small, [len(names)]) + padded(b"".join(names), alignment) +
            array(small, [len(b"".join(names[:n])) for n in range(0, len(names), 256)]))
    texts = [TOKENS.get(code, bytes([code]) if code else b"x") + b"\0" for code in range(256)]
    tokens = padded(b"".join(texts), alignment) + array("H", [len(b"".join(texts[:n])) for n in range(256)])
    tokens *= compressed
    by_name = padded(b"".join(n.to_bytes(3, "big") for n in sorted(range(len(names)), key=lambda n: entries[n][2])),
                     alignment)

    if version < (4, 6):
        return array(word, addresses) + body + tokens, 0
    if version >= (7, 0):
        at += len(body + tokens)
        return body + tokens + (array("I", addresses) if bits == 32 and not relocated else
                                array("i", [address - at - 4 * n for n, address in enumerate(addresses)])) + by_name, 0
    base = addresses[percpu]
    offsets = array("i", [address - base if not percpu else address if address < base else base - 1 - address
                          for address in addresses])
    base = array(word, [0 if relocated else base])
    if version >= (6, 4):
        return body + tokens + offsets + base + by_name, len(body + tokens + offsets)
    return offsets + base + body + (by_name if version >= (6, 1) else b"") + tokens, len(offsets)


def table(*args):
    return table_and_base(*args)[0]


def start_of(bits):
    return 0xffff800008000000 if bits == 64 else 0xc0208000


def raw(layout="6.12", bits=64, order="<", relocated=False, percpu=False, header=b"", has_table=True, text=TEXT,
        code=b"", thumb=False, btf=b"", more=(), **form):
    """A kernel as objcopy leaves it. If `relocated`, its pointers are zero and have relocations."""
    start, word = start_of(bits), "Q" if bits == 64 else "I"
    data = bytearray(DATA + 0x3000)
    data[:len(header)] = header
    base_at = 0
    for at, content in ((DATA, f"Linux version %s\0Linux version {RELEASE} (toy)\n\0".encode()),
                        (DATA + 0x203, b"rdinit=\0"), (DATA + 0x400, note(BUILD_ID, order)),
                        (DATA + 0x1000, b"\x7fELF"), (DATA + 0x1200, note(VDSO_ID, order)), (TEXT + 0x20, code)):
        data[at:at + len(content)] = content
    if has_table:
        entries = [(start + offset, kind, name) for offset, kind, name in [*symbols(), *more]]
        entries[0] = (start + text, *entries[0][1:])
        linked, base_at = table_and_base(entries, start + len(data), layout, bits, order, relocated, percpu, **form)
        base_at += start + len(data)
        data += linked
    data = padded(bytes(data) + btf, 16) + bytes(64)
    string, function, at = start + DATA + 0x203, start + INIT + 0x40 + thumb, start + DATA + 0x300
    relocations = (base_at, 1027, start + text if text % 0x1000 else 0,
                   at, 1027, string, at + bits // 8, 1027, function)
    pointers = relocations if relocated else (string, function, 0)
    return data + struct.pack(f"{order}{len(pointers)}{word}", *pointers) + bytes(64)


def stripped_elf(layout="6.1", percpu=False):
    """An x86-64 vmlinux without its symbol table, as in a bzImage."""
    body, start, names = raw(layout, percpu=percpu), start_of(64), b"\0.text\0.init.text\0.data\0.notes\0"
    at = 0x1000

    def section(name, kind, flags, offset, size):
        return struct.pack("<II4Q2I2Q", name, kind, flags, start + offset, at + offset, size, 0, 0, 4, 0)

    headers = (bytes(64) + section(1, 1, 6, TEXT, 0x8200 - TEXT) + section(7, 1, 6, INIT, 0x80) +
               section(18, 1, 3, DATA, len(body) - DATA) + section(24, 7, 0, DATA + 0x400, 36) +
               section(0, 3, 0, len(body), len(names)))
    tail = padded(body + names, 8)
    head = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 2, 62, 1, 0, 64, at + len(tail), 0, 64, 56, 1, 64, 6, 5)
    segment = struct.pack("<II6Q", 1, 7, at, start, start, len(body), len(body), 0x1000)
    return padded(head + segment, at) + tail + headers


def with_program(*command):
    def compress(data):
        need(command[0])
        return run(*command, input=data, text=False).stdout
    return compress


COMPRESSORS = {
    "gzip": gzip.compress,
    "xz": lambda data: lzma.compress(data, check=lzma.CHECK_CRC32, preset=0),
    "lzma": lambda data: lzma.compress(data, format=lzma.FORMAT_ALONE, preset=0),
    "lz4": with_program("lz4", "-lc"),
    "lz4-frame": with_program("lz4", "-c"),
    "zstd": with_program("zstd", "-c"),
}
ARM64_HEADER = bytes(0x38) + b"ARM\x64"


def sized(data, compressor):
    return COMPRESSORS[compressor](data) + struct.pack("<I", len(data))


def bzimage(payload):
    head = bytearray(0x500)
    head[0x1f1] = 1
    head[0x202:0x208] = b"HdrS\x0f\x02"
    head[0x248:0x250] = struct.pack("<II", 0x100, len(payload))
    return bytes(head) + payload + b"the decompressor"


def zimage(payload):
    """Its decompressor holds the magic of each format."""
    return bytes(0x24) + b"\x18\x28\x6f\x01\xfd7zXZ\0junk\x1f\x8b\x08junk" + payload + b"the rest"


def zboot(payload):
    return struct.pack("<4s4sII48x", b"MZ", b"zimg", 64, len(payload)) + payload + b"a signature"


def uimage(payload, multi=False):
    payload = struct.pack(">3I", len(payload), 4, 0) + padded(payload, 4) + b"more" if multi else payload
    return struct.pack(">I8xI12x4B32x", 0x27051956, len(payload), 5, 2, 4 if multi else 2, 0) + payload


def fit(*files):
    """Only the magic of the device tree, and files at the alignment of its properties."""
    return b"".join(padded(data, 8) for data in (b"\xd0\x0d\xfe\xed", *(bytes(4) + data for data in files)))


def unified(kernel):
    initrd = gzip.compress(bytes(range(256)) * 200)
    head = struct.pack("<2s58xI4sHH12xHH", b"MZ", 64, b"PE", 0x8664, 2, 0, 0)
    for name, data, at in ((b".initrd", initrd, 0x200), (b".linux", kernel, 0x200 + len(initrd))):
        head += struct.pack("<8s4I16x", name, len(data), 0, len(data), at)
    return padded(head, 0x200) + initrd + kernel
