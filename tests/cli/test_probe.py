"""ksym probe, without adding any: -D, -F, -L and -V, from files of every architecture."""

import re

import pytest

from support import toy
from support.programs import ksym, run


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return toy.kernel(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return toy.program(tmp_path_factory.mktemp("toy") / "toy-prog")


def define(kernel, *probes, flags=()):
    """The definitions as (event, address, arguments)."""
    output = ksym("probe", "-k", kernel.path, *flags, *(f"-D{probe}" for probe in probes)).stdout
    rows = re.findall(r"^[pr]:(\S+) (\w+)\+(\d+) ?(.*)$", output, re.MULTILINE)
    assert len(rows) == len(output.splitlines())
    return [(event, kernel.address(name) + int(offset), rest) for event, name, offset, rest in rows]


def kallsyms(tmp_path, *lines):
    names = ["T _text", "T _stext", *lines, "T _etext"]
    (tmp_path / "kallsyms").write_text("".join(
        f"{0xffffffff81000000 + 0x100 * max(i - 1, 0):x} {name}\n" for i, name in enumerate(names)))
    return "--kallsyms", tmp_path / "kallsyms"


def test_function_offset_return_and_names(kernel):
    start = kernel.address("toy_read")
    assert define(kernel, "toy_read", "g:e=toy_read+4 n=%si:u32 +8(%di)", "toy_read%return $retval",
                  hex(start + 1)) == [
        ("probe/toy_read", start, ""), ("g/e", start + 4, "n=%si:u32 +8(%di)"),
        ("probe/toy_read__return", start, "$retval"), ("probe/toy_read_1", start + 1, "")]
    assert ksym("probe", "-k", kernel.path, "-D", "toy_read%return").stdout.startswith("r:")


def test_each_function_of_a_name_gets_a_probe(kernel):
    first, second = kernel.addresses("twin")
    assert define(kernel, "twin") == [("probe/twin", first, ""), ("probe/twin", second, "")]
    assert define(kernel, "twin@other.c") == [("probe/twin", second, "")]


def test_a_pattern_leaves_out_what_is_banned(kernel):
    assert [row[0] for row in define(kernel, "toy_*")] == ["probe/toy_read", "probe/toy_crash"]


@pytest.mark.parametrize("name, wanted", [
    ("whole", ["whole _text+256", "whole _text+768"]),
    ("special", ["special _text+1280"]),
    ("split", ["split _text+1536"]),
    ("whole.part.0", ["whole _text+512"]),
])
def test_compilers_copies(tmp_path, name, wanted):
    source = kallsyms(tmp_path, "T whole", "t whole.part.0", "t whole.constprop.0", "t whole.cold",
                      "t special.isra.0", "t split.part.0")
    result = ksym("probe", *source, "-D", name)
    assert result.stdout.splitlines() == [f"p:probe/{line}" for line in wanted]
    assert ("exists only as split.part.0" in result.stderr) == (name == "split")


@pytest.mark.parametrize("probe, reason", [
    ("toy_setup", "init code"),
    ("toy_idle", "blacklist for probes, as it lies in .noinstr.text"),
    ("toy_read+4000", "ends before offset 4000"),
    ("read", "no function read; it has toy_read"),
    ("total", "no function total"),
    ("account%return", "exists only inlined"),
    ("toy_read:3", "line 3 of toy_read has no code"),
    ("none.c:3", "no code of none.c"),
    ("0x1000", "no function is known at 0x1000"),
])
def test_refusals_give_the_reason(kernel, probe, reason):
    result = ksym("probe", "-k", kernel.path, "-D", "toy_read", "-D", probe, status=255)
    assert reason in result.stderr and not result.stdout


def test_a_function_marked_in_the_source_is_refused(tmp_path):
    source = kallsyms(tmp_path, "T guarded", "d _kbl_addr_guarded")
    assert "blacklist" in ksym("probe", *source, "-D", "guarded", status=255).stderr


def test_lines_and_variables_need_debug_information(tmp_path):
    source = kallsyms(tmp_path, "T plain")
    for probe in ("plain:1", "plain count"):
        assert "vmlinux" in ksym("probe", *source, "-D", probe, status=255).stderr


def test_namesakes_in_a_module_count_from_a_unique_symbol(tmp_path):
    source = kallsyms(tmp_path, "T core")
    with open(source[1], "a") as file:
        for i, name in enumerate(["same", "single", "same", "last"]):
            file.write(f"{0xffffffffc0000000 + 0x40 * i:x} t {name}\t[my_mod]\n")
    assert ksym("probe", *source, "-m", "my-mod", "-D", "same", "-D", "single+4").stdout.splitlines() == [
        "p:probe/same 0xffffffffc0000000", "p:probe/same my_mod:single+64", "p:probe/single my_mod:single+4"]
    assert ksym("probe", *source, "-D", "single").stdout == "p:probe/single my_mod:single+0\n"
    assert ksym("probe", *source, "-m", "my_mod", "-F").stdout.split() == ["last", "same", "single"]


# The caret stands under the first wrong byte, which "^" precedes here.
@pytest.mark.parametrize("probe", [
    "^", "^+4", "f+^", "f+^1z", "f:^x", "f^%retur", "f+4^%return", "f:2^%return", "f%return^x", "f@^", "a.c^",
    "f^;x=*", "^1a=f", "a^-b=f", "a:^=f", "%sdt_a:^", "%sdt_a:b^+4", "f ^$retval", "f%return ^x", "f %^", "f +8^%di",
    "f +8(%di^", "f a->^", "f a[^]", "f a[1^", "f a:^u7", "f %di:u^", "f a^)", "f a ^a", "f a=^", "f a=^$vars",
    "f+^99999999999999999999999", "f " + "n" * 32 + "^n=%di",
])
def test_a_mistake_is_shown_with_its_position(probe):
    text = probe.replace("^", "")
    lines = ksym("probe", "-D", text, status=129).stderr.splitlines()
    assert lines[1:3] == [f"  {text}", "  " + " " * probe.index("^") + "^"]


@pytest.mark.parametrize("argument, message", [
    ("^nothing", "nothing is not in scope"), ("file->^nope", "struct file has no member nope"),
    ("file^.flags", "use ->"), ("file[0]^->flags", "use a dot"), ("size^->x", "has no members"),
    ("size^[1]", "neither an array nor a pointer"), ("^size:string", "needs a pointer"),
    ("^file[0]", "too large"), ("file->secret->^x", "only declared"),
])
def test_a_wrong_variable_is_shown_with_its_position(kernel, argument, message):
    probe = f"toy_read {argument}"
    lines = ksym("probe", "-k", kernel.path, "-D", probe.replace("^", ""), status=255).stderr.splitlines()
    assert message in lines[0] and lines[2] == "  " + " " * probe.index("^") + "^"


def test_variables(kernel):
    wanted = {
        "size": "size=%si:s64",
        "size:x": "size_x=%si:x64",
        "file->flags": "flags=+4(%di):x32",
        "n=file->inode->number": "n=+0(+8(%di)):s64",
        "file->inode->mode:u16": "mode=+8(+8(%di)):u16",
        "file->inode->tag": "tag=+8(+8(%di)):s8[4]",
        "t=file->inode->tag:string": "t=+8(+8(%di)):string",
        "file->name:string": "name=+0(+16(%di)):string",
        "label:string": "label_string=+0(%dx):string",
        "label[2]@user": "label=+u2(%dx):s8",
        "file->grid[1][2]": "grid=+44(%di):s32",
        "file[1].count": "count=+64(%di):s32",
        "file->high": "high=+48(%di):b5@3/32",
        "total": "total=@total+0:s64",
    }
    assert define(kernel, "toy_read " + " ".join(wanted))[0][2].split() == list(wanted.values())
    assert define(kernel, "toy_read $params")[0][2] == "file=%di:x64 size=%si:s64 label=%dx:x64"


@pytest.mark.parametrize("arch, arguments", [
    ("arm", "size=%r1:s32 high=+40(%r0):b5@3/32"),
    ("arm64", "size=%x1:s64 high=+48(%x0):b5@3/32"),
    ("ppc64", "size=%gpr4:s64 high=+48(%gpr3):b5@3/32"),
    ("s390x", "size=%r3:s64 high=+48(%r2):b5@24/32"),
    ("riscv64", "size=%a1:s64 high=+48(%a0):b5@3/32"),
])
def test_other_architectures(tmp_path, arch, arguments):
    kernel = toy.kernel(tmp_path, arch)
    assert define(kernel, "toy_read size file->high") == [
        ("probe/toy_read", kernel.address("toy_read"), arguments)]


def test_lines(kernel):
    first, last = kernel.line_range("toy_read", "middle")
    (event, address, _), = define(kernel, "toy_read:5")
    assert event == "probe/toy_read_L5" and first <= address <= last
    assert define(kernel, toy.place("middle"))[0][1] == address


def test_each_inlined_copy_gets_a_probe(kernel):
    for probe in ("account", toy.place("account")):
        addresses = [hex(address) for _, address, _ in define(kernel, probe)]
        chains = run("eu-addr2line", "-e", kernel.path, "-f", *addresses).stdout
        callers = re.findall(r"^account inlined at \S+/(\w+\.c:\d+)", chains, re.MULTILINE)
        assert len(addresses) == len(set(callers)) == 3
    assert "no function" in ksym("probe", "-k", kernel.path, "--no-inlines", "-Daccount", status=255).stderr
    assert "has 3 places" in ksym("probe", "-k", kernel.path, "--max-probes=2", "-Daccount", status=255).stderr


def test_functions_and_filters(kernel):
    def functions(*flags):
        return ksym("probe", "-k", kernel.path, *flags).stdout.split()

    assert functions("-F") == ["other_entry", "toy_crash", "toy_idle", "toy_read", "toy_setup", "twin"]
    assert functions("-F", "tw*") == ["twin"]
    assert functions("-F", "--filter", "!toy_* & t* | (*_read | *_idle) & !*d?e") == ["toy_read", "twin"]
    for wrong in ("a &", "(a", "a b", "(" * 500):
        assert "^" in ksym("probe", "-F", wrong, status=129).stderr


def test_source_listing(program, tmp_path):
    listing = ksym("probe", "-x", program.path, "-L", "toy_read").stdout.splitlines()
    assert listing[0] == f"<toy_read@{toy.SOURCES}/toy.c:0>" and listing[-1].endswith("}")
    numbers = [int(line[:7]) for line in listing[1:] if line[:7].strip()]
    assert {0, 2, 4, 5, 6} <= set(numbers) and 3 not in numbers
    for number in numbers:
        ksym("probe", "-x", program.path, "-D", f"toy_read:{number}")

    assert ksym("probe", "-x", program.path, "-L", "toy_read:4+2").stdout.splitlines()[1:] == listing[5:7]
    middle = toy.place("middle")
    number = middle.split(":")[1]
    line, = ksym("probe", "-x", program.path, "-L", f"{middle}-{number}").stdout.splitlines()[1:]
    assert line.split()[0] == number and "mark: middle" in line


def test_variable_listing(program):
    assert ksym("probe", "-x", program.path, "-V", "toy_read").stdout == (
        "Available variables at toy_read\n\t@<toy_read+0>\n"
        "\t\tchar*\tlabel\n\t\tlong int\tsize\n\t\tstruct file*\tfile\n")
    assert ksym("probe", "-x", program.path, "-V", "toy_read", "--externs", "--filter", "t*").stdout.endswith(
        ">\n\t\tlong int\ttotal\n")


def test_a_user_probe_is_at_the_offset_in_the_file(tmp_path):
    program = toy.program(tmp_path / "toy-fixed", flags=("-O2", "-no-pie"))
    offset = re.search(r"<toy_read> \(File Offset: (\w+)\):", run("objdump", "-dF", program.path).stdout)[1]
    assert int(offset, 16) != program.address("toy_read")
    assert ksym("probe", "-x", "toy-fixed", "-D", "toy_read").stdout == (
        f"p:probe_toy/toy_read {program.path}:{offset}\n")


def test_a_user_probe_inside_an_instruction_is_refused(program):
    listing = run("objdump", "--disassemble=toy_read", "--no-show-raw-insn", program.path).stdout
    starts = [int(address, 16) - program.address("toy_read") for address in re.findall(r"(?m)^ +(\w+):", listing)]
    start, end = next(pair for pair in zip(starts[1:], starts[2:]) if pair[1] - pair[0] > 1)
    assert ksym("probe", "-x", program.path, "-D", f"toy_read+{end}").stdout.startswith("p:")
    refusal = ksym("probe", "-x", program.path, "-D", f"toy_read+{start + 1}", status=255).stderr
    assert f"inside the instruction at toy_read+{start}" in refusal


@pytest.mark.parametrize("link", [["-r"], ["-T", toy.SOURCES / "kernel.lds", "-Ttext=0xffffffff81000000"]])
def test_a_per_cpu_variable_is_refused(tmp_path, link):
    toy.kernel(tmp_path)
    run("objcopy", "--rename-section", ".bss=.data..percpu", "toy.o", cwd=tmp_path)
    file = "./toy.ko" if link == ["-r"] else "./vmlinux"
    run("x86_64-linux-gnu-ld", *link, "-o", file, "toy.o", "other.o", cwd=tmp_path)
    flags = ["-m" if link == ["-r"] else "-k", file]
    assert "is a per-CPU variable" in ksym("probe", *flags, "-D", "toy_read total", status=255).stderr
    if link != ["-r"]:
        assert "total is a per-CPU variable" in ksym("probe", *flags, "-D", "toy_read +0(@total+8)", status=255).stderr
    listing = ksym("probe", *flags, "--externs", "-V", "toy_read").stdout
    assert "label" in listing and "total" not in listing


@pytest.mark.parametrize("lines, is_refused", [
    (["D jiffies_64", "D total"], False), (["D jiffies_64"], True),
    (["D __per_cpu_start", "D total", "D __per_cpu_end"], True)])
def test_a_per_cpu_variable_of_the_kernel_is_refused_in_a_module(tmp_path, lines, is_refused):
    (tmp_path / "user.c").write_text("extern long total; long get(void) { return total; }\n")
    run("gcc", "-g", "-O2", "-c", "user.c", "-o", "user.ko", cwd=tmp_path)
    result = ksym("probe", *kallsyms(tmp_path, "T first", *lines), "-m", "./user.ko", "-D", "get total",
                  status=255 * is_refused)
    assert ("per-CPU" in result.stderr) == is_refused


def test_a_dry_run_takes_the_operands_as_one_probe(kernel):
    result = ksym("probe", "-n", "-k", kernel.path, "offline=toy_read", "size", "%ax")
    assert "  probe:offline        (on toy_read with size %ax)" in result.stderr.splitlines()


@pytest.mark.parametrize("flags", [(), ("-F", "-l"), ("-Df", "-m", "a", "-x", "b"), ("-Df", "--externs"),
                                   ("-Df", "--filter=a"), ("-l", "--cache"), ("-Lf:5-2",)])
def test_flags_that_do_not_go_together(flags):
    ksym("probe", *flags, status=129)


VIEWS = """\
long sink(long, long);
static inline long inner(long v) {
    long w = v;
    v = 7;
    return sink(v, w);
}
long outer(long pos) {
    long last = pos;
    pos = 0;
    pos = 3;
    return sink(pos, last);
}
long caller(long x) { return inner(x); }
"""


@pytest.mark.parametrize("version", [4, 5])
def test_a_variable_has_its_value_before_later_statements_at_the_same_address(tmp_path, version):
    (tmp_path / "views.c").write_text(VIEWS)
    run("x86_64-linux-gnu-gcc", f"-gdwarf-{version}", "-O2", "-fcf-protection=none", "-c", "views.c",
        "-o", "views.ko", cwd=tmp_path)
    wanted = {"outer pos": "%di", "outer+0 pos": "%di", "outer:2 pos": "%di", "outer:3 pos": "\\0",
              "outer:4 pos": "\\3", "inner v": "%di", "inner:3 v": "\\7"}
    output = ksym("probe", *kallsyms(tmp_path, "T first"), "-m", "./views.ko",
                  *(f"-De{i}={probe}" for i, probe in enumerate(wanted))).stdout
    assert re.findall(r"=(\S+):s64", output) == list(wanted.values())
