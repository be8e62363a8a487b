"""Makes the files of a made-up kernel, for any architecture: vmlinux, modules, /proc and /sys."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

RELEASE = "6.1.0-toy"
# By uname's word: the ELF machine, the width of an address, and the byte order.
MACHINES = {"x86_64": (62, 64, "<"), "i686": (3, 32, "<"), "armv7l": (40, 32, "<"), "aarch64": (183, 64, "<"),
            "ppc64le": (21, 64, "<"), "s390x": (22, 64, ">"), "riscv64": (243, 64, "<"),
            "ppc64": (21, 64, ">")}
PROGBITS, SYMTAB, STRTAB, NOTE = 1, 2, 3, 7
ALLOCATED, CODE = 2, 6
RELOCATABLE, EXECUTABLE = 1, 2
LABEL, FUNCTION = 0, 2


@dataclass
class Section:
    """`symbols` maps a name to its offset and size. One of size 0 is a label."""
    name: str
    size: int
    symbols: dict = field(default_factory=dict)
    align: int = 16
    address: int = 0
    flags: int = CODE
    kind: int = PROGBITS
    data: bytes = b""
    info: int = 0


def note(build_id, order="<"):
    return struct.pack(f"{order}III4s", 4, len(build_id) // 2, 3, b"GNU") + bytes.fromhex(build_id)


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def symbol_tables(sections, bits, order):
    table, names = bytes(24 if bits == 64 else 16), b"\0"
    for index, section in enumerate(sections, 1):
        for name, (offset, size) in section.symbols.items():
            kind, value = FUNCTION if size else LABEL, section.address + offset
            table += (struct.pack(f"{order}IBBHQQ", len(names), kind, 0, index, value, size) if bits == 64 else
                      struct.pack(f"{order}IIIBBH", len(names), value, size, kind, 0, index))
            names += name.encode() + b"\0"
    return [Section(".symtab", len(table), flags=0, kind=SYMTAB, data=table),
            Section(".strtab", len(names), flags=0, kind=STRTAB, data=names)]


def elf(kind, sections, build_id, machine):
    number, bits, order = MACHINES[machine]
    word = "Q" if bits == 64 else "I"
    header, entry = struct.Struct(f"{order}16sHHI3{word}I6H"), struct.Struct(f"{order}II4{word}II2{word}")
    if build_id:
        data = note(build_id, order)
        sections = [*sections, Section(".note.gnu.build-id", len(data), align=4, flags=0, kind=NOTE, data=data)]
    sections = [*sections, *symbol_tables(sections, bits, order)]
    names = b"\0" + b"".join(section.name.encode() + b"\0" for section in sections) + b".shstrtab\0"
    sections.append(Section(".shstrtab", len(names), flags=0, kind=STRTAB, data=names))

    body, table, name = b"", bytes(entry.size), 1
    for index, section in enumerate(sections, 1):
        is_table = section.kind == SYMTAB
        table += entry.pack(name, section.kind, section.flags, section.address, header.size + len(body), section.size,
                            index + 1 if is_table else 0, section.info, section.align,
                            (24 if bits == 64 else 16) * is_table)
        body += section.data.ljust(section.size + -section.size % 8, b"\0")
        name += len(section.name) + 1
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1])
    return header.pack(ident, kind, number, 1, 0, 0, header.size + len(body), 0, header.size, 0, 0, entry.size,
                       len(sections) + 1, len(sections)) + body + table


def vmlinux(path, address, size, symbols, build_id=None, machine="x86_64"):
    text = Section(".text", size, {"_text": (0, 0), "_etext": (size, 0), **symbols}, address=address)
    return write(path, elf(EXECUTABLE, [text], build_id, machine))


def module(path, name, sections, build_id=None, machine="x86_64", release=RELEASE, features="", intree=False):
    info = f"name={name}\0vermagic={release} SMP mod_unload {features}\0".encode() + b"intree=Y\0" * intree
    modinfo = Section(".modinfo", len(info), flags=ALLOCATED, data=info)
    return write(path, elf(RELOCATABLE, [*sections, modinfo], build_id, machine))


def identify(root, build_id=None, release=RELEASE):
    write(f"{root}/proc/version", f"Linux version {release} (toy) #1 SMP\n")
    if build_id:
        write(f"{root}/sys/kernel/notes", note(build_id))


def sysfs_module(root, name, sections, build_id=None):
    for section, address in sections.items():
        write(f"{root}/sys/module/{name}/sections/{section}", f"{address:#018x}\n")
    if build_id:
        write(f"{root}/sys/module/{name}/notes/.note.gnu.build-id", note(build_id))
