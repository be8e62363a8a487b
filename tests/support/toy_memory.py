"""The memory of a made-up kernel with BTF and one module, as the fuzz target for dumps maps it."""

import struct

from . import boot_image as images

BASE = 0xc0000000
TABLE, BTF, UTS, HEAD, MODULE, REST, SIZE = 0x2000, 0x7000, 0x8000, 0x8200, 0x8400, 0x8800, 0x9000


def btf(word, structs):
    """`structs` maps names to members. Each is a word, or of the earlier structure after its colon."""
    strings = bytearray(b"\0")

    def text(name):
        strings.extend(name.encode() + b"\0")
        return len(strings) - len(name) - 1

    types, known = struct.pack("<4I", text("long"), 1 << 24, word, 8 * word), {"": (1, word)}
    for name, members in structs.items():
        body, size = b"", 0
        for member, _, kind in (member.partition(":") for member in members.split()):
            body += struct.pack("<3I", text(member), known[kind][0], 8 * size)
            size += known[kind][1]
        types += struct.pack("<3I", text(name), 4 << 24 | len(members.split()), size) + body
        known[name] = len(known) + 1, size
    return struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(strings)) + types + strings


def build(layout, bits):
    """Its VMCOREINFO, and its bytes."""
    word, data = bits // 8, bytearray(SIZE)

    def put(at, *values):
        form = f"<{len(values)}{'IQ'[word // 8]}"
        content = values[0] if isinstance(values[0], bytes) else struct.pack(form, *values)
        data[at:at + len(content)] = content
        return BASE + at

    entries = [(BASE, "T", "_stext"), *((BASE + 4 * n, "t", f"f{n}") for n in range(1, 600)),
               (BASE + 0xa00, "T", "register_module_notifier"), (BASE + 0xb00, "T", "_etext"),
               (BASE + HEAD, "d", "modules"), (BASE + HEAD + 0x40, "b", "last_unloaded_module")]
    put(TABLE, images.table(entries, BASE + TABLE, layout, bits, "<", False, False))
    put(BTF, bytes(btf(word, {
        "list_head": "next prev", "module_memory": "base size", "attribute": "name", "group": "bin_attrs",
        "bin_attribute": "attr:attribute private", "module_sect_attrs": "grp:group",
        "mod_kallsyms": "symtab num_symtab strtab typetab",
        "module": "state list:list_head name mem:module_memory kallsyms sect_attrs"})))
    put(UTS, b"".join(field.ljust(65, b"\0") for field in (b"Linux", b"", b"6.1.0-toy", b"", b"x86_64")))

    symbol = struct.pack("<IBBHQQ", 1, 0x12, 0, 1, BASE + SIZE, 16) if word == 8 else struct.pack(
        "<3IBBH", 1, BASE + SIZE, 16, 0x12, 0, 1)
    kallsyms = put(REST, put(REST + 0x40, bytes(len(symbol)) + symbol), 2, put(REST + 0x80, b"\0toy_read"),
                   put(REST + 0xa0, b"\0t"))
    attribute = put(REST + 0x100, put(REST + 0x120, b".note.gnu.build-id"),
                    put(REST + 0x140, images.note(images.BUILD_ID, "<")))
    put(MODULE, 0, BASE + HEAD, BASE + HEAD, int.from_bytes(b"toy", "little"), BASE + SIZE, 0x1000, kallsyms,
        put(REST + 0x200, put(REST + 0x220, attribute, 0)))
    put(HEAD, BASE + MODULE + word, BASE + MODULE + word)
    return (f"OSRELEASE=6.1.0-toy\nBUILD-ID={'34' * 20}\nSYMBOL(init_uts_ns)={BASE + UTS:x}\n"
            f"SYMBOL(_stext)={BASE:x}\nKERNELOFFSET=0\n").encode(), bytes(data)
