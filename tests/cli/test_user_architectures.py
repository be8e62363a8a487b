"""Functions and PLT stubs in libraries that real linkers made for each architecture, against objdump."""

import re
from pathlib import Path

import pytest

from support.programs import need, run
from support.user_code import code_segment, names, sample_at

LIBRARY = """
int first(void), second(void), taken(void);
static int chosen(void) { return 1; }
static void *choose(void) { return chosen; }
__attribute__((ifunc("choose"))) int indirect(void);
int (*pointer(void))(void) { return taken; }
int calls(void) { return first() + second() + taken() + indirect(); }
"""
LAST_INSTRUCTION = re.compile(r"ret|blr|br\s|bx\s+lr|(bnd )?jmp|ldr\s+pc|jalr\s+t1|pop.*pc")

# The target, its binutils, the compiler's flags, and the linker with its flags.
TARGETS = {
    "x86_64": ("x86_64-linux-gnu", "x86_64-linux-gnu", [], ["ld"]),
    "x86_64-now": ("x86_64-linux-gnu", "x86_64-linux-gnu", [], ["ld", "-z", "now"]),
    "x86_64-ibt": ("x86_64-linux-gnu", "x86_64-linux-gnu", ["-fcf-protection"], ["ld", "-z", "ibtplt"]),
    "x86_64-lld": ("x86_64-linux-gnu", "x86_64-linux-gnu", [], ["ld.lld"]),
    "i686": ("i686-linux-gnu", "x86_64-linux-gnu", [], ["ld", "-m", "elf_i386"]),
    "i686-ibt": ("i686-linux-gnu", "x86_64-linux-gnu", [], ["ld", "-m", "elf_i386", "-z", "ibtplt"]),
    "aarch64": ("aarch64-linux-gnu", "aarch64-linux-gnu", [], ["ld"]),
    "aarch64-bti": ("aarch64-linux-gnu", "aarch64-linux-gnu", [], ["ld", "-z", "force-bti", "-z", "pac-plt"]),
    "armv7l": ("armv7-linux-gnueabihf", "arm-linux-gnueabihf", [], ["ld"]),
    "armv7l-thumb": ("armv7-linux-gnueabihf", "arm-linux-gnueabihf", ["-mthumb"], ["ld", "--long-plt"]),
    "riscv64": ("riscv64-linux-gnu", "riscv64-linux-gnu", [], ["ld"]),
    "s390x": ("s390x-linux-gnu", "s390x-linux-gnu", [], ["ld"]),
    "ppc64": ("powerpc64-linux-gnu", "powerpc64-linux-gnu", [], ["ld"]),
}


def instructions_by_label(disassembly):
    wanted, label = {}, None
    for line in disassembly.splitlines():
        if start := re.fullmatch(r"\w+ <\.?(.*)>:", line):
            label = start[1] if re.fullmatch(r"(first|second|taken)@plt|calls|pointer", start[1]) else None
        elif label and (code := re.match(r" *(\w+):\t[^\t]*\t(.*)", line)):
            wanted[int(code[1], 16)] = label
            label = None if LAST_INSTRUCTION.match(code[2]) else label
    return wanted


@pytest.mark.parametrize("case", TARGETS)
def test_names_agree_with_objdump(case):
    target, tools, flags, (linker, *link_flags) = TARGETS[case]
    linker = f"{tools}-ld" if linker == "ld" else linker
    need("clang", linker, f"{tools}-objdump")
    library, machine = Path("lib.so").resolve(), case.split("-")[0]
    run("clang", f"--target={target}", "-O1", "-fPIC", *flags, "-c", "-xc", "-", "-o", "lib.o", input=LIBRARY)
    Path("exports").write_text("{ local: indirect; };")
    run(linker, "-shared", "--build-id=sha1", "--version-script=exports", *link_flags, "lib.o",
        "-o", library)

    wanted = instructions_by_label(run(f"{tools}-objdump", "-d", library).stdout)
    if case == "ppc64":  # objdump makes up names inside the lazy-binding code
        wanted = {address: name for address, name in wanted.items() if "@plt" not in name}
    sample_at(library, wanted, machine=machine)
    assert names()[0] == list(wanted.values())
    assert {"calls", "pointer"} <= set(wanted.values())

    if case != "ppc64":
        _, start, size = code_segment(library)
        sample_at(library, range(start, start + size, 4), machine=machine)
        assert {"first@plt", "second@plt"} <= set(wanted.values())
        assert {name for name in names()[0] if "@plt" in name} == {
            "first@plt", "second@plt", "taken@plt", "indirect@plt"}
