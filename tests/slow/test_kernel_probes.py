"""probe and decode on Debian's whole kernel, against perf and against the kernel's own symbol list."""

import re

import pytest

from support import vm
from support.programs import ksym, run


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return vm.boot(tmp_path_factory.mktemp("vm"), "cat /proc/kallsyms >kallsyms")


@pytest.fixture(scope="module")
def vmlinux(machine):
    return machine.kernel.debug_root() / f"usr/lib/debug/boot/vmlinux-{machine.kernel.release}"


@pytest.fixture(scope="module")
def symbols(machine):
    rows = [line.split() for line in machine.read("kallsyms").splitlines()]
    return [(int(row[0], 16), row[1], row[2]) for row in rows if len(row) == 3]


@pytest.mark.parametrize("probe", [
    "vfs_read count file->f_flags file->f_path.dentry->d_name.name:string", "vfs_read:8 file",
    "do_filp_open pathname->name:string", "file_start_write", "schedule%return $retval:x64",
])
def test_definitions_are_perfs(vmlinux, symbols, probe):
    addresses = {name: address for address, _, name in symbols}

    def read(output):
        rows = re.findall(r"^(\S+) ([\w.]+)\+(\d+)(.*)", output, re.MULTILINE)
        return sorted((event, addresses[name] + int(offset), rest) for event, name, offset, rest in rows)

    ours = read(ksym("probe", "-k", vmlinux, "-D", probe).stdout)
    assert ours and ours == read(run("perf", "probe", "-k", vmlinux, "-D", probe, timeout=600).stdout)


def test_every_size_that_the_kernel_prints_fits_its_vmlinux(vmlinux, symbols):
    starts = sorted({address for address, _, _ in symbols})
    ends = dict(zip(starts, starts[1:]))
    frames = [f" {name}+0x0/{ends[address] - address:#x}\n" for address, kind, name in symbols
              if kind in "tT" and address in ends and not name.startswith("__pfx_")]
    result = ksym("decode", "-k", vmlinux, input="".join(frames), timeout=600)
    assert "another build" not in result.stderr
    assert len(re.findall(r"/0x\w+ \S+:\d+$", result.stdout, re.MULTILINE)) > 0.9 * len(frames)


def test_parameters_are_fetched_as_they_are_on_entry(vmlinux):
    # The function sets pos to NULL without an instruction.
    assert "pos=%di" in ksym("probe", "-k", vmlinux, "-D", "css_rightmost_descendant pos").stdout
    # In most inlined copies of this one, the parameter's location starts one view after the entry.
    places = ksym("probe", "-k", vmlinux, "-D", "file_start_write $params").stdout.splitlines()
    assert sum("file=" in place for place in places) > 0.8 * len(places)
