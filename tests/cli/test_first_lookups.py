"""resolve answers its first few addresses without building a vmlinux's table. That must not show."""

from pathlib import Path

import pytest

from support import kernel_files
from support.programs import ksym

SCANNED = 4
TEXT, SIZE = 0xc1000000, 0x30000


@pytest.mark.parametrize("machine, thumb, slide", [("x86_64", 0, 0), ("armv7l", 1, 0), ("s390x", 0, 0x200000)])
def test_the_first_answers_equal_later_ones(machine, thumb, slide):
    symbols = {"first": (0x10 + thumb, 0x40), "alias": (0x10 + thumb, 0x60), "label": (0x20, 0), "$t": (0x28, 0),
               "long": (0x100 + thumb, 0x18000), "inside": (0x10000 + thumb, 8), "far": (0x20000, 0)}
    files = ["-k", kernel_files.vmlinux("vmlinux", TEXT, SIZE, symbols, machine=machine)]
    if slide:
        Path("kallsyms").write_text(f"{TEXT + slide:016x} T _text\n{TEXT + slide + SIZE:016x} T _etext\n")
        files += ["--kallsyms", "kallsyms"]
    offsets = [0, 0x10, 0x1f, 0x28, 0x50, 0x70, 0x100, 0xf000, 0x10000, 0x10008, 0x18100, 0x2ffff]
    addresses = [hex(TEXT + slide + offset) for offset in offsets]

    def answers(*queries):
        return ksym("resolve", "--json", *files, *queries).stdout.splitlines()

    later = answers(*addresses, *addresses)[len(addresses):]
    assert '"far"' in later[-1] and '"gap"' in later[-2]
    assert later == [line for at in range(0, len(addresses), SCANNED) for line in answers(*addresses[at:at + SCANNED])]
