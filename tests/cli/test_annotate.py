"""ksym annotate, on a program whose hot line is known, and on modules of every architecture."""

import collections
import os
import re
import shutil
from pathlib import Path

import pytest

from support.annotation import instructions
from support.programs import ROOT, ksym, need, need_sampling, run
from support.recording import Recording

SOURCE = ROOT / "tests/data/source/hot.c"
HOT, CALLER = (next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                    if f"mark: {mark}" in line) for mark in ("hot", "caller"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A recorded program that was built in /nowhere/src, and its source in tree/src."""
    need_sampling()
    folder = tmp_path_factory.mktemp("annotate")
    (folder / "tree/src").mkdir(parents=True)
    shutil.copy(SOURCE, folder / "tree/src")
    run("gcc", "-O2", "-g", f"-fdebug-prefix-map={folder}/tree=/nowhere", "src/hot.c", "-o", "../hot",
        cwd=folder / "tree")
    run("perf", "record", "-o", "perf.data", "-N", "-e", "cpu-clock:u", "./hot", cwd=folder)
    return folder


def annotate(folder, *args, **options):
    return ksym("annotate", "-i", folder / "perf.data", *args, **options)


def test_each_instruction_has_the_samples_that_perf_saw_there(folder):
    script = run("perf", "script", "-i", folder / "perf.data", "-F", "ip,sym,symoff").stdout
    wanted = collections.Counter(int(offset, 16) for offset in re.findall(r" hot\+(\w+)", script))
    rows = instructions(annotate(folder, "--stdio", "-n", "hot").stdout)
    assert wanted and {row.address - rows[0].address: row.weight for row in rows if row.weight} == wanted

    listing = run("objdump", "--disassemble=hot", "--no-show-raw-insn", folder / "hot").stdout
    assert [(row.address, row.text.split()[0]) for row in rows] == [
        (int(address, 16), mnemonic) for address, mnemonic in re.findall(r"(\w+):\t(\S+)", listing)]


@pytest.mark.parametrize("flags", ["--source {}/tree", "--prefix-map /nowhere={}/tree"])
def test_source_lines_are_interleaved(folder, flags):
    result = annotate(folder, "-s", "hot", *flags.format(folder).split())
    rows = instructions(result.stdout)
    by_line = collections.Counter()
    for row in rows:
        by_line[row.source] += row.weight
    assert re.fullmatch(rf"{HOT} +return ~value .* // hot.c:{HOT} in divide, inlined at hot.c:{CALLER}",
                        by_line.most_common(1)[0][0])
    assert sum(row.weight for row in rows) == pytest.approx(100, abs=0.2)
    assert "not found" not in result.stderr


def test_without_the_source_file_the_lines_are_still_named(folder):
    result = annotate(folder, "-P", "--prefix-map", f"/now={folder}/tree", "hot")
    assert f"// /nowhere/src/hot.c:{HOT} in divide" in result.stdout and "~value" not in result.stdout
    assert "/nowhere/src/hot.c: source file not found; use --source" in result.stderr


def test_a_source_file_with_another_md5_is_passed_over():
    need("clang")
    need_sampling()
    text = SOURCE.read_text()
    Path("hot.c").write_text(text)
    run("clang", "-O0", "-gdwarf-5", "hot.c", "-o", "hot")
    ksym("record", "-o", "perf.data", "-e", "cpu-clock:u", "./hot")
    Path("hot.c").write_text(f"/* a new line */\n{text}")
    result = ksym("annotate", "hot")
    assert "~value" not in result.stdout and f"hot.c:{HOT} in divide" in result.stdout
    assert "hot.c: is not the source that was compiled" in result.stderr
    assert "its MD5 differs" in ksym("probe", "-x", "./hot", "-L", "hot", status=255).stderr
    assert "hot.c:0>" in ksym("probe", "-x", "./hot", "-L", "hot", "--trust-symbols").stdout

    os.renames("hot.c", "newer/hot.c")
    Path("hot.c").write_bytes(text.replace("\n", "\r\n").encode())
    assert re.search(rf"{HOT} +return ~value", ksym("annotate", "--source", "newer", "hot").stdout)


def test_a_source_file_that_is_newer_than_the_program_is_passed_over():
    need_sampling()
    Path("hot.c").write_text(SOURCE.read_text())
    run("gcc", "-O0", "-gdwarf-4", "hot.c", "-o", "hot")
    ksym("record", "-o", "perf.data", "-e", "cpu-clock:u", "./hot")
    assert "~value" in ksym("annotate", "hot").stdout
    os.utime("hot.c", (Path("perf.data").stat().st_mtime + 60,) * 2)
    result = ksym("annotate", "hot")
    assert "~value" not in result.stdout and f"hot.c:{HOT} in divide" in result.stdout
    assert "hot.c: was written after" in result.stderr
    assert "was written after" in ksym("probe", "-x", "./hot", "-L", "hot", status=255).stderr
    for flags in ["--trust-symbols"], ["--source", "."]:
        assert "~value" in ksym("annotate", *flags, "hot").stdout


def test_a_fifo_is_no_source_file(folder):
    os.mkdir("src")
    os.mkfifo("src/hot.c")
    assert "not found" in annotate(folder, "--source", ".", "hot", timeout=30).stderr


def test_targets_are_named(folder):
    output = annotate(folder, "--no-source", "hot").stdout
    assert re.search(r"(call|bl) +0x\w+ <seldom>", output) and re.search(r" <hot\+0x\w+>", output)
    assert "hot.c" not in output


def test_the_summary_starts_with_the_hot_line(folder):
    share, place = re.search(r"Sorted summary.*\n-+\n\n +(\S+) (\S+)", annotate(folder, "-l", "hot").stdout).groups()
    assert place == f"hot.c:{HOT}" and float(share) > 60


def test_stdio2_marks_jumps_and_their_targets(folder):
    output = annotate(folder, "--stdio2", "hot").stdout
    offset = re.search(r"↑ .*<hot\+0x(\w+)>", output)[1]
    assert re.search(rf" {offset}: ", output) and re.search(r"→ .*<seldom>", output)


def test_without_a_name_the_hottest_function_comes_first(folder):
    assert re.search(r"<(\w+)>:", annotate(folder, "-d", "hot").stdout)[1] == "hot"
    assert annotate(folder, "--percent-limit", "50").stdout.count(">:\n") == 1


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the style is one of x86")
def test_style_and_raw_bytes(folder):
    output = annotate(folder, "-M", "intel", "--asm-raw", "hot").stdout
    assert re.search(r":   48 f7 f\w +div +r", output) and re.search(r"call +0x\w+ <seldom>", output)


def test_failures_say_what_is_missing(folder):
    assert "no samples in absent" in annotate(folder, "absent", status=255).stderr
    assert "install the package binutils" in annotate(folder, "hot", status=255, env={"PATH": "/nowhere"}).stderr
    assert "cannot run a;b" in annotate(folder, "--objdump", "a;b", "hot", status=255).stderr
    assert "false failed" in annotate(folder, "--objdump", "false", "hot", status=255).stderr
    annotate(folder, "hot", "main", status=129)


def test_damaged_debug_information_costs_only_the_lines(folder):
    copy = Path("copy") / str(folder).lstrip("/") / "hot"
    copy.parent.mkdir(parents=True)
    Path("junk").write_bytes(b"\x7f" * 64)
    run("objcopy", "--update-section", ".debug_line=junk", folder / "hot", copy)
    result = annotate(folder, "--symfs", "copy", "hot")
    assert "<seldom>" in result.stdout and "hot.c" not in result.stdout
    assert f"{copy}: the debug information is damaged" in result.stderr


@pytest.mark.parametrize("target, machine", [
    ("x86_64", "x86_64"), ("i686", "i686"), ("aarch64", "aarch64"), ("armv7", "armv7l"),
    ("powerpc64le", "ppc64le"), ("s390x", "s390x"), ("riscv64", "riscv64"),
])
def test_a_modules_targets_are_named_from_its_relocations(target, machine):
    need("clang")
    Path("toy.c").write_text("""
        void imported(void);
        static __attribute__((noinline, section(".text.cold"))) void before(void) { imported(); imported(); }
        static __attribute__((noinline, section(".text.cold"))) void aside(void) { before(); before(); }
        int caller(void) { before(); aside(); imported(); return 1; }
    """)
    run("clang", f"--target={target}-linux-gnu", "-O1", "-g", "-fno-pic", "-c", "toy.c", "-o", "toy.ko")
    base = 0xbf000000 if machine in ("i686", "armv7l") else 0xffffffffc0000000
    Path("kallsyms").write_text(f"{base - 0x100000:x} T _text\n{base - 0x1000:x} T _etext\n{base:x} t caller\t[toy]\n")
    recording = Recording(machine=machine)
    recording.kernel_map(base - 0x100000, 0xff000)
    recording.module_map("toy", base, 0x1000)
    recording.sample(base, time=1)
    recording.write("perf.data")

    result = ksym("annotate", "--kallsyms", "kallsyms", "--module-path", "toy.ko", "caller", status=None)
    if "install the package" in result.stderr:
        pytest.skip(result.stderr)
    rows = instructions(result.stdout)
    assert rows and rows[0].weight == 100, result.stderr
    calls = [row for row in rows if re.search(r"<(before|aside|imported)", row.text)]
    assert [re.search(r"<(.*)>", row.text)[1] for row in calls] == ["before", "aside", "imported"]
    assert all(row.source.endswith("// toy.c:5") for row in calls)
