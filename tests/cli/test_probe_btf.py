"""ksym probe without DWARF: arguments through BTF and the calling conventions, and SDT markers."""

import functools
import re

import pytest

from support import toy
from support.programs import ROOT, ksym, need, run

SOURCE = """
typedef struct { unsigned int val; } id_t;
struct pair { long a, b; };
struct large { long a, b, c; };
struct __attribute__((packed)) odd { char a; int b; };
struct node { int first; union { struct { short x, y; }; long z; }; unsigned int low : 3, high : 5;
              char grid[2][3]; struct node *next; const char *name; };
#define KEEP __attribute__((noinline, used))
volatile long sink;
KEEP int walk(struct node *node, id_t id, int count) { return node->first + id.val + count; }
KEEP struct node *find(struct node *node) { return node->next; }
KEEP void many(long a, long b, long c, long d, long e, long f, long g, long h, long i) { sink = i; }
KEEP void pairs(int a, struct pair pair, long after) { sink = after; }
KEEP void spill(long a, long b, long c, long d, long e, struct pair pair, long after) { sink = after; }
KEEP void larges(struct large large, long after) { sink = after; }
KEEP struct large makes(long a) { return (struct large){ a }; }
KEEP void odds(long before, struct odd odd, long after) { sink = after; }
static KEEP void twin(long a) { sink = a; }
KEEP void special(long a, long b) { sink = b; }
KEEP void clone(long b) __asm__("special.isra.0");
KEEP void clone(long b) { sink = b + 1; }
"""
OTHER = "static __attribute__((used)) int twin(char *other, long a) { return other[a]; }"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Gives an architecture's vmlinux with BTF alone. The one with DWARF is "full" beside it."""
    @functools.cache
    def build(arch):
        folder = tmp_path_factory.mktemp("btf")
        target, linker, address = toy.TARGETS[arch]
        need("clang", "pahole", "llvm-objcopy", linker[0])
        for name, text in ("a", SOURCE), ("b", OTHER):
            run("clang", f"--target={target}", *toy.FLAGS.get(arch, []), "-O2", "-g", "-fno-pic", "-ffreestanding",
                "-xc", "-c", "-", "-o", f"{name}.o", input=text, cwd=folder)
        run(*linker, "-T", toy.SOURCES / "kernel.lds", f"-Ttext={address:#x}", "-e0", "-o", "full", "a.o", "b.o",
            cwd=folder)
        run("pahole", "--btf_encode_detached", "btf", "full", cwd=folder)
        run("llvm-objcopy", "--strip-debug", "--add-section", ".BTF=btf", "full", "vmlinux", cwd=folder)
        return folder / "vmlinux"
    return build


def fetches(vmlinux, probe):
    return ksym("probe", "-k", vmlinux, "-D", probe).stdout.strip().split(" ", 2)[2]


@pytest.mark.parametrize("arch", [arch for arch in toy.TARGETS if "mips" not in arch])
def test_btf_agrees_with_dwarf(kernels, arch):
    probe = "walk count node->y node->high node->grid node->next->name:string"
    vmlinux = kernels(arch)
    if arch == "i386":
        assert "BTF does not tell where" in ksym("probe", "-k", vmlinux, "-D", probe, status=255).stderr
    else:
        assert fetches(vmlinux, probe) == fetches(vmlinux.with_name("full"), probe)


@pytest.mark.parametrize("probe, x86, arm64", [
    ("walk $arg*", "node=%di:x64 id=%si:x32 count=%dx:s32", "node=%x0:x64 id=%x1:x32 count=%x2:s32"),
    ("walk id.val", "val=%si:x32", "val=%x1:x32"),
    ("many f g i", "f=%r9:s64 g=+8(%sp):s64 i=+24(%sp):s64", "f=%x5:s64 g=%x6:s64 i=+0(%sp):s64"),
    ("pairs after", "after=%cx:s64", "after=%x3:s64"),
    ("spill after", "after=%r9:s64", "after=%x7:s64"),
    ("larges large.b after", "b=+16(%sp):s64 after=%di:s64", "b=+8(%x0):s64 after=%x1:s64"),
    ("makes a", "a=%si:s64", "a=%x0:s64"),
    ("odds before", "before=%di:s64", "before=%x0:s64"),
    ("walk%return $retval", "$retval:s32", "$retval:s32"),
    ("find%return $retval->y", "y=+10($retval):s16", "y=+10($retval):s16"),
])
def test_calling_conventions(kernels, probe, x86, arm64):
    assert (fetches(kernels("x86-64"), probe), fetches(kernels("arm64"), probe)) == (x86, arm64)


@pytest.mark.parametrize("probe, reason", [
    ("walk+2 count", "only at a function's entry"), ("walk+2 $arg*", "only at a function's entry"),
    ("special.isra.0 b", "clone"), ("twin a", "several functions"), ("pairs pair.a", "two registers"),
    ("odds after", "how argument 2 is passed"), ("walk sink", "is no parameter"),
    ("walk node->none", "struct node has no member none"), ("many%return $retval", "returns void"),
    ("makes%return $retval", "larger than the register"),
])
def test_a_value_that_could_be_wrong_is_refused(kernels, probe, reason):
    assert reason in ksym("probe", "-k", kernels("x86-64"), "-D", probe, status=255).stderr


def test_what_is_left_out_is_named(kernels):
    result = ksym("probe", "-k", kernels("x86-64"), "-D", "pairs $arg*", "-D", "special b")
    assert "pair is split over two registers" in result.stderr and "at special.isra.0+0, b needs DWARF" in result.stderr
    assert [line.split(" ")[2:] for line in result.stdout.splitlines()] == [
        ["a=%di:s32", "after=%cx:s64"], ["b=%si:s64"], []]


def test_variables(kernels):
    assert ksym("probe", "-k", kernels("x86-64"), "-V", "walk").stdout.splitlines()[1:] == [
        "\t@<walk+0>", "\t\tid_t\tid", "\t\tint\tcount", "\t\tstruct node*\tnode"]
    assert "--externs" in ksym("probe", "-k", kernels("x86-64"), "-V", "walk", "--externs", status=255).stderr


def test_the_members_of_a_result_through_dwarf(kernels):
    assert fetches(kernels("x86-64").with_name("full"), "find%return $retval->y") == "y=+10($retval):s16"


def test_dwarf_that_holds_only_after_the_prologue_is_not_used_at_the_entry(tmp_path):
    need("x86_64-linux-gnu-gcc", "pahole", "llvm-objcopy")
    run("x86_64-linux-gnu-gcc", "-O2", "-g", "-fno-var-tracking", "-xc", "-c", "-", "-o", "a.o", cwd=tmp_path,
        input="long keeps(long value, long (*call)(void)) { call(); return call() + value; }")
    run("x86_64-linux-gnu-ld", "-T", toy.SOURCES / "kernel.lds", "-Ttext=0xffffffff81000000", "-e0", "-o", "vmlinux",
        "a.o", cwd=tmp_path)
    assert "after the prologue" in ksym("probe", "-k", tmp_path / "vmlinux", "-D", "keeps value", status=255).stderr
    run("pahole", "--btf_encode_detached", "btf", "vmlinux", cwd=tmp_path)
    run("llvm-objcopy", "--add-section", ".BTF=btf", "vmlinux", cwd=tmp_path)
    assert fetches(tmp_path / "vmlinux", "keeps value") == "value=%di:s64"


def test_damaged_btf_is_named(kernels, tmp_path):
    (tmp_path / "cut").write_bytes(kernels("x86-64").with_name("btf").read_bytes()[:-40])
    run("llvm-objcopy", "--update-section", ".BTF=cut", kernels("x86-64"), "vmlinux", cwd=tmp_path)
    assert "vmlinux: its BTF is damaged" in ksym("probe", "-k", tmp_path / "vmlinux", "-D", "walk count",
                                                 status=255).stderr


def with_markers(path, compiler):
    need(compiler, "dtrace")
    (path.parent / "sys").mkdir()
    for header in run("sh", "-c", "ls /usr/include/*/sys/sdt*.h").stdout.split():
        (path.parent / "sys" / header.rpartition("/")[2]).symlink_to(header)
    run(compiler, "-O2", "-I", path.parent, "-o", path, ROOT / "tests/vm/programs/markers.c")
    return path


def test_markers_are_listed_and_found(tmp_path):
    program = with_markers(tmp_path / "markers", "x86_64-linux-gnu-gcc")
    assert ksym("probe", "-x", program, "--sdt").stdout == "sdt_toy:guarded\nsdt_toy:indexed\nsdt_toy:twice\n"
    assert ksym("probe", "-x", program, "--sdt=*:tw*").stdout == "sdt_toy:twice\n"
    for form in "%sdt_toy:twice", "sdt_toy:twice", "%toy:twice", "%twice", "%sdt_t*:tw*":
        lines = ksym("probe", "-x", program, "-D", form).stdout
        assert len(re.findall(r"^p:sdt_toy/twice \S+:0x\w+\(0x\w+\) arg1=%\w+:s32$", lines, re.MULTILINE)) == 2

    indexed = ksym("probe", "-x", program, "-D", "%indexed")
    assert "arg1 is -2@" in indexed.stderr and indexed.stdout.count("arg") == 1 and " arg2=" in indexed.stdout
    assert "\t\ts32\targ1\n" in ksym("probe", "-x", program, "-V", "%twice").stdout
    assert "no SDT marker toy:none" in ksym("probe", "-x", program, "-D", "%toy:none", status=255).stderr
    assert "has no SDT markers" in ksym("probe", "-x", "/bin/true", "--sdt", status=255).stderr


def test_markers_of_arm64(tmp_path):
    program = with_markers(tmp_path / "markers", "aarch64-linux-gnu-gcc")
    assert "arg1=%x0:s32 arg2=%x1:u64 arg3=+2(%x2):s16 arg4=%x3:u8 arg5=\\-5:s32 " in ksym(
        "probe", "-x", program, "-D", "%guarded").stdout
