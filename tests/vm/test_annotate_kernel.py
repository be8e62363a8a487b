"""ksym annotate puts a module's samples on its known hot instructions, in any section."""

import lzma
import re
from pathlib import Path

import pytest

from support import vm
from support.annotation import instructions
from support.debian_kernel import MODULE_SOURCES, kernel
from support.programs import ksym, run

SCRIPT = """
    modprobe ksym_hot
    work='echo noinstr 2000 >/proc/ksym_hot; echo text 1000 >/proc/ksym_hot
          timeout 1 dd if=/dev/zero of=/dev/null || true'
    ksym record -e cpu-clock -F 1000 -- sh -c "$work"
    perf script -F ip | oracle >sampled
    perf record --kcore -o with-kcore -e cpu-clock -F 1000 -- sh -c "$work"

    find /lib/modules -name 'ksym_hot.ko*' | xargs rm
    rm -rf ~/.debug
    step live ksym annotate -d '[kernel.kallsyms]' --percent-limit 0.5
    step live_module ksym annotate -n hot_noinstr
    rmmod ksym_hot
    modprobe ksym_next
    step replaced ksym annotate hot_text
    step copy ksym annotate -i with-kcore hot_noinstr
    rm -r with-kcore
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT, programs=["objdump"])


def samples_by_offset(rows):
    return {row.address - rows[0].address: row.weight for row in rows if row.weight}


def sampled(machine, function):
    """By the kernel's own word."""
    offsets = [int(offset, 16) for offset in re.findall(rf" {function}\+(\w+)", machine.read("sampled"))]
    assert offsets
    return {offset: offsets.count(offset) for offset in set(offsets)}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("function", ["hot_noinstr", "hot_text"])
def test_samples_lie_on_the_loop(machine, function, packed):
    module = plain = kernel().test_module("ksym_hot")
    if packed:
        module = Path("ksym_hot.ko.xz")
        module.write_bytes(lzma.compress(plain.read_bytes(), preset=0))
    output = ksym("annotate", "-i", machine.out / "perf.data", "--module-path", module, "--source",
                  MODULE_SOURCES, "-n", function).stdout
    rows = instructions(output)
    assert samples_by_offset(rows) == sampled(machine, function)

    listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", plain).stdout
    assert [row.text.split()[0] for row in rows] == re.findall(r"\w+:\t(\S+)", listing)
    in_loop = [row for row in rows if re.search(r"value|for \(|barrier", row.source) and "in churn" in row.source]
    assert sum(row.weight for row in in_loop) > 0.9 * sum(row.weight for row in rows)
    assert re.search(r"jmp +<__x86_return_thunk>", output) and f"<{function}+0x" in output


def test_kcore_serves_where_there_is_no_file(machine):
    core = machine.step("live").stdout
    assert "Disassembly of kcore" in core and re.search(r"call +0x\w+ <\w+>", core)
    module = machine.step("live_module").stdout
    assert "Disassembly of kcore" in module
    assert samples_by_offset(instructions(module)) == sampled(machine, "hot_noinstr")


def test_a_recordings_kcore_outlasts_the_module(machine):
    output = machine.step("copy").stdout
    assert "Disassembly of kcore" in output and "<hot_noinstr+0x" in output


def test_kcore_never_shows_code_that_took_the_place(machine):
    assert "cannot annotate hot_text" in machine.step("replaced", status=255).stderr
