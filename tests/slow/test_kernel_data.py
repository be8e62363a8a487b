"""The variables and members of Debian's kernel agree with gdb's."""

import json
import random
import re

import pytest

from support.debian_kernel import kernel
from support.programs import ksym, need, run

ADDRESSES = 10000

# Runs in gdb. For each address, writes the paths of all that holds the byte, each with whether it
# has parts that hold it too. Writes null if gdb has no type for the variable at that place.
GDB_SCRIPT = """
import json

def paths(kind, offset, path):
    kind, inner = kind.strip_typedefs(), []
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof:
        index, rest = divmod(offset, kind.target().sizeof)
        inner = paths(kind.target(), rest, f"{path}[{index}]")
    elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        for field in kind.fields():
            start, member = field.bitpos // 8, field.type.strip_typedefs()
            end = (field.bitpos + (field.bitsize or 8 * member.sizeof) + 7) // 8
            is_flexible = member.code == gdb.TYPE_CODE_ARRAY and not member.sizeof and offset >= kind.sizeof
            if start <= offset and (offset < end or is_flexible):
                inner += paths(member, offset - start, f"{path}.{field.name}" if field.name else path)
    return [(path, bool(inner) and kind.code != gdb.TYPE_CODE_UNION)] + inner

def type_at(name, start):
    for symbol in [gdb.lookup_global_symbol(name), *gdb.lookup_static_symbols(name)]:
        if symbol and symbol.addr_class == gdb.SYMBOL_LOC_STATIC and int(symbol.value().address) == start:
            return symbol.type

types, answers = {}, []
for name, start, offset in json.load(open("places.json")):
    if start not in types:
        types[start] = type_at(name, start)
    answers.append(None if types[start] is None else paths(types[start], offset, ""))
json.dump(answers, open("answers.json", "w"))
"""


@pytest.fixture(scope="module")
def vmlinux():
    need("gdb", "nm")
    return kernel().debug_root() / f"usr/lib/debug/boot/vmlinux-{kernel().release}"


def test_random_data_addresses(vmlinux, tmp_path):
    rows = [line.split() for line in run("nm", "-S", "--defined-only", vmlinux).stdout.splitlines()]
    variables = [(row[3], int(row[0], 16), int(row[1], 16)) for row in rows
                 if len(row) == 4 and row[2] in "bBdDrR" and int(row[0], 16) >> 63]
    names = {}
    for name, start, _ in variables:
        names.setdefault(start, set()).add(name)

    # gdb finds a function's static variable only from inside it, and the tables of exports and of
    # BTF ids have no type.
    typed = [variable for variable in variables if not re.search(r"\.|^__(ksymtab|kstrtab|crc|BTF_ID)", variable[0])]
    chance = random.Random(1)
    places = [(name, start, chance.randrange(size)) for name, start, size in chance.choices(typed, k=ADDRESSES)]
    (tmp_path / "places.json").write_text(json.dumps(places))
    (tmp_path / "members.py").write_text(GDB_SCRIPT)
    run("gdb", "-batch", "-nx", "-iex", "set auto-load off", "-x", "members.py", vmlinux, cwd=tmp_path, timeout=1200)
    theirs = json.loads((tmp_path / "answers.json").read_text())
    addresses = [hex(start + offset) for _, start, offset in places]
    output = ksym("resolve", "--json", "-k", vmlinux, *addresses, timeout=600)
    ours = [json.loads(line) for line in output.stdout.splitlines()]
    assert len(ours) == len(theirs) == ADDRESSES
    assert sum(paths is not None for paths in theirs) > 0.95 * ADDRESSES

    wrong = []
    for (name, start, offset), answer, paths in zip(places, ours, theirs):
        path = re.sub(r"^[^.[]*", "", answer.get("member") or "")
        # A path may stop at a union, or at a structure's padding, but nowhere else.
        if answer["symbol"] not in names[start] or answer["offset"] != offset or (paths and [path, False] not in paths):
            wrong.append((name, offset, answer["symbol"], answer.get("member"), paths))
    assert not wrong, f"{len(wrong)} differ: {wrong[:10]}"
