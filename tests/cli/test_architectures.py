"""Real recordings of other architectures, against the names that their kernels gave. See tests/data/README.md."""

import lzma
import re
from collections import Counter
from pathlib import Path

import pytest
from support.programs import ROOT, ksym

SOURCES = "--kallsyms", "kallsyms", "--proc-modules", "modules"
FIELDS = "-F", "ip,sym,symoff,dso"
FRAME = re.compile(r"^\s*(\w+) (\S+) \(\[(?!unknown|vdso)([\w.]+)\]\)$", re.MULTILINE)
ANSWER = re.compile(r"^0*(\w+) (\S+)\+0x(\w+)/\w+(?: \[(\w+)\])?$", re.MULTILINE)
LOADER_STUBS = {"arm64": 5, "s390x": 2}  # samples in a module's PLT, which the kernel calls by a neighbour's name
CALL_AT_THE_END = {"arm64": ("ffffc9b89c29b6f0", "__arm64_sys_exit_group+0x20"),
                   "s390x": ("a29658", "kcore_callback+0x20")}


@pytest.fixture(params=LOADER_STUBS)
def arch(request):
    for path in (ROOT / "tests/data/architectures" / request.param).iterdir():
        Path(path.stem).write_bytes(lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())
    return request.param


def kernel_answers():
    """For each address, its owner and the right names: the kernel's, and its aliases."""
    starts = {}
    for address, _, name, *_ in map(str.split, Path("kallsyms").read_text().splitlines()):
        starts.setdefault(int(address, 16), []).append(name)
    answers = {}
    for address, name, offset, module in ANSWER.findall(Path("answers").read_text()):
        aliases = starts[int(address, 16) - int(offset, 16)]
        assert name in aliases
        answers[address] = module or "kernel.kallsyms", {f"{alias}+0x{offset}" for alias in aliases}
    return answers


def check(frames):
    answers = kernel_answers()
    named = [(address, name, owner) for address, name, owner in frames if name != "[unknown]"]
    assert [frame for frame in named if frame[2] != answers[frame[0]][0] or frame[1] not in answers[frame[0]][1]] == []
    return len(frames) - len(named)


def test_samples_have_the_kernels_names(arch):
    frames = FRAME.findall(ksym("script", "-G", *FIELDS, *SOURCES).stdout)
    assert len(frames) > 450 and {"fat", "loop", "kernel.kallsyms"} <= {owner for _, _, owner in frames}
    assert check(frames) == LOADER_STUBS[arch]


def test_call_chains_have_the_kernels_names(arch):
    """The kernel's %pS gives a return address at the very end of a function to the next function."""
    frames = FRAME.findall(ksym("script", *FIELDS, *SOURCES).stdout)
    address, caller = CALL_AT_THE_END[arch]
    assert {name for at, name, _ in frames if at == address} == {caller}
    assert len(frames) > 3000 and check([frame for frame in frames if frame[0] != address]) == LOADER_STUBS[arch]


def test_report_counts_the_same_samples(arch):
    frames = FRAME.findall(ksym("script", "-G", "-F", "ip,sym,dso", *SOURCES).stdout)
    report = ksym("report", "--stdio", "-n", "--no-children", "-g", "none", "--sort", "sym", *SOURCES).stdout
    counted = Counter()
    for count, name in re.findall(r"(\d+) +\[k\] (?!0x)(\S+)", report):
        counted[name] += int(count)
    assert counted and counted == Counter(name for _, name, _ in frames if name != "[unknown]")


def test_a_snapshot_stands_in_for_the_lists(arch):
    ksym("inject", "--snapshot", "-o", "copy.data", *SOURCES)
    frames = FRAME.findall(ksym("script", "-G", *FIELDS, "-i", "copy.data").stdout)
    assert len(frames) > 450 and check(frames) == LOADER_STUBS[arch]


def test_without_the_lists_no_kernel_sample_is_named(arch):
    frames = FRAME.findall(ksym("script", "-G", *FIELDS).stdout)
    assert len(frames) > 450 and {name for _, name, _ in frames} == {"[unknown]"}
