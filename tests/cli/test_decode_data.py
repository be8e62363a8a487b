"""ksym decode, on the registers, faulting addresses and variables in a log."""

import json
import re

import pytest

from support import toy
from support.oops import HEADER
from support.programs import ksym, run

SOURCE = """\
struct slot { int key; short flags[2]; };
struct slot table[12] = { { 1 } };
int probe(int i) { return table[i].key; }
int after(void) { return 1; }
"""
OFFSET = 0x200000

# {a} is table[3].flags[1], {b} the start of table, and {z} zero. Each form has {a} and then {b}.
DUMPS = {
    "x86-64": ["RAX: {z} RBX: {a} R08: {b}", "CR2: {a} CR3: {a} CR4: {z}\nRBP: {b}",
               "BUG: unable to handle page fault for address: {a}\nRDI: {b}",
               "Read of size 2 at addr {a} by task sh/1\nRDI: {b}",
               "write to 0x{a} of 2 bytes by task 1 on cpu 0:\nRDI: {b}"],
    "i386": ["EAX: {z} EBX: {a} ESI: {b}"],
    "arm": ["r10: {z}  r9 : {a}  r8 : {b}",
            "Unable to handle kernel paging request at virtual address {a} when read\nfp : {b}"],
    "arm64": ["x11: {z} x10: {a} x9 : {b}"],
    "ppc64": ["GPR04: {z} {a} {z} {b}", "BUG: Unable to handle kernel data access on read at 0x{a}\nGPR28: {b}"],
    "s390x": ["Failing address: {b} TEID: {a}\nKrnl GPRS: {z} {a} {z} {z}\n  {z} {z} {z} {z}\n  {z} {z} {z} {z}\n"
              "  {z} {z} {z} {b}\n  {a}\nUser GPRS: {a}"],
    "riscv64": [" gp : {z} tp : {a} s11: {b}"],
    "mips64": ["$ 8   : {z} {a} {b} {z}"],
    "mips": ["$ 4   : {z} {a} {z} {z}\n$28   : {b}",
             "paging request at virtual address {a}, epc == {z}\n$12   : {b}"],
}


class Kernel:
    def __init__(self, folder, arch):
        target, linker, text = toy.TARGETS[arch]
        (folder / "data.c").write_text(SOURCE)
        run("clang", f"--target={target}", *toy.FLAGS.get(arch, []), "-O2", "-g", "-fno-pic", "-ffreestanding",
            "-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-c", "data.c", cwd=folder)
        run(*linker, "-T", toy.SOURCES / "kernel.lds", f"-Ttext={text:#x}", "-o", "vmlinux", "data.o", cwd=folder)
        self.file = toy.read_symbols(folder / "vmlinux")
        self.width = 8 if arch in ("i386", "arm", "mips") else 16
        self.frame = f" {self.file.frame(self.file.address('probe'))}\n"
        self.offset = f"Kernel Offset: {OFFSET:#x} from {text:#x}\n"

    def fill(self, form):
        table = self.file.address("table") + OFFSET
        return form.format(a=f"{table + 30:0{self.width}x}", b=f"{table:0{self.width}x}", z="0" * self.width) + "\n"

    def decode(self, log, *flags, status=0):
        return ksym("decode", "-k", self.file.path, *flags, input=log, status=status)

    def names(self, log, *flags, status=0):
        return re.findall(r" <([^<>]+)>", self.decode(log, *flags, status=status).stdout)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return Kernel(tmp_path_factory.mktemp("data"), "x86-64")


BOTH = ["table[3].flags[1]", "table"]


@pytest.mark.parametrize("arch", DUMPS)
def test_registers_and_faulting_addresses(tmp_path, arch):
    kernel = Kernel(tmp_path, arch)
    dumps = kernel.fill("\n".join(DUMPS[arch]) + "\nmapped {a} for DMA")
    log = "".join(f"[   15.701350] {line}\n" for line in dumps.splitlines())
    output = kernel.decode(HEADER + log + kernel.frame + kernel.offset).stdout
    assert re.findall(r" <([^<>]+)>", output) == BOTH * len(DUMPS[arch])
    assert log in re.sub(r" <[^<>]+>", "", output)


def test_the_offset_must_be_known(kernel):
    log = kernel.fill("RBX: {a} R08: {b}") + kernel.frame
    paired = f" [<{kernel.file.address('probe') + OFFSET:x}>]{kernel.frame}"
    assert kernel.names(log) == []
    assert kernel.names(log, "--kernel-offset", hex(OFFSET)) == kernel.names(log + paired) == BOTH
    assert kernel.names(log + f" [<{kernel.file.address('probe'):x}>]{kernel.frame}" + kernel.offset) == []
    assert kernel.names(f"[  90.000001] {log}[   5.000001] {log}{kernel.offset}") == []
    assert kernel.names(log + kernel.offset + log) == BOTH


def test_the_build_must_be_confirmed(kernel):
    log = HEADER + kernel.fill("RBX: {a} R08: {b}")
    assert kernel.names(log + " other+0x1/0x10 [other]\n" + kernel.offset, status=255) == []
    assert kernel.names(log + kernel.frame + " after+0x1/0x990\n" + kernel.offset, status=255) == []


def test_json_stays_valid(kernel):
    lines = (kernel.fill("RBX: {a}") + kernel.frame + kernel.offset).splitlines()
    output = kernel.decode("".join(json.dumps({"MESSAGE": line}) + "\n" for line in lines)).stdout
    assert json.loads(output.splitlines()[0])["MESSAGE"] == f"{lines[0]} <{BOTH[0]}>"


@pytest.mark.parametrize("line, wanted", [
    ("The buggy address belongs to the variable:\n table+0x1e/0x80", BOTH[:1]),
    ("The buggy address belongs to the variable:\n table+0x68/0x80",
     ["8 bytes after the end of the variable, which has 96"]),
    ("The buggy address belongs to the variable:\n table+0x8/0x20", []),
    ("The buggy address belongs to the variable:\n slots+0x8/0x20 [absent]", []),
    (" lock: table+0x8/0x60, .magic: 00000000", ["table[1].key"]),
])
def test_a_variable_that_the_kernel_named(kernel, line, wanted):
    result = kernel.decode(f"{kernel.frame}{line}\n")
    assert re.findall(r" <([^<>]+)>", result.stdout) == wanted
    assert "data.c:3" in result.stdout and not result.stderr
