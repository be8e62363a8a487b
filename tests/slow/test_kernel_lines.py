"""Lines and inline frames of Debian's kernel and modules agree with llvm-symbolizer's."""

import collections
import json
import os
import random

import pytest

from support.debian_kernel import kernel
from support.programs import ksym, need, run

ADDRESSES = 10000


@pytest.fixture(scope="module")
def debug():
    need("llvm-symbolizer", "ld", "nm")
    return kernel().debug_root() / "usr/lib/debug"


def functions(path):
    """(name, address, size) of each function whose name no other symbol has."""
    rows = [line.split() for line in run("nm", "-S", "--defined-only", path).stdout.splitlines()]
    uses = collections.Counter(row[-1] for row in rows)
    return [(row[3], int(row[0], 16), int(row[1], 16)) for row in rows
            if len(row) == 4 and row[2] in "tTW" and uses[row[3]] == 1]


def pick(path, count):
    """Each byte of code is as likely as any other."""
    chance, found = random.Random(1), functions(path)
    return [(name, start, chance.randrange(size))
            for name, start, size in chance.choices(found, [size for _, _, size in found], k=count)]


def our_chains(queries, *flags):
    output = ksym("resolve", "--json", "--lines", *flags, input="\n".join(queries) + "\n", timeout=600).stdout
    return [[(line["function"] or "", os.path.normpath(line["path"]), line["line"], line["column"])
             for line in json.loads(reply).get("lines", [])] for reply in output.splitlines()]


def their_chains(path, addresses):
    output = run("llvm-symbolizer", "-e", path, "--output-style=JSON", "--functions=short", timeout=600,
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    return [[(line["FunctionName"], os.path.normpath(line["FileName"]), line["Line"], line["Column"])
             for line in json.loads(reply)["Symbol"] if line["FileName"]] for reply in output.splitlines()]


def compare(queries, ours, theirs):
    assert len(ours) == len(theirs) == len(queries)
    assert not [case for case in zip(queries, ours, theirs) if case[1] != case[2]]
    assert sum(map(bool, ours)) > 0.8 * len(ours) and max(map(len, ours)) > 1  # static calls have no lines


def test_vmlinux(debug):
    vmlinux = debug / f"boot/vmlinux-{kernel().release}"
    addresses = [start + offset for _, start, offset in pick(vmlinux, ADDRESSES)]
    queries = [f"{address:#x}" for address in addresses]
    compare(queries, our_chains(queries, "--vmlinux", vmlinux), their_chains(vmlinux, addresses))


@pytest.mark.parametrize("name", ["kvm", "xfs", "btrfs", "nf_conntrack", "aesni-intel"])
def test_modules_in_every_section(debug, name):
    """llvm-symbolizer takes every section of a module to start at 0, so it gets a linked copy."""
    module = next(debug.rglob(f"{name}.ko"))
    run("ld", "--unresolved-symbols=ignore-all", "--noinhibit-exec", "-e", "0", module, "-o", "linked")
    places = pick("linked", ADDRESSES // 5) + [(name, start, 0) for name, start, _ in functions("linked")]
    queries = [f"{function}+{offset:#x} [{name}]" for function, _, offset in places]
    ours = our_chains(queries, "--vmlinux", debug / f"boot/vmlinux-{kernel().release}", "--module-path", module)
    compare(queries, ours, their_chains("linked", [start + offset for _, start, offset in places]))
