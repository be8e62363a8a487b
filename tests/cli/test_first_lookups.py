"""resolve answers its first few addresses without building a vmlinux's table. That must not show."""

from pathlib import Path

import pytest

from support import kernel_files
from support.programs import ksym

TEXT, SIZE = 0xc1000000, 0x30000


@pytest.mark.parametrize("machine, thumb, kaslr_offset", [("x86_64", 0, 0), ("armv7l", 1, 0), ("s390x", 0, 0x200000)])
def test_the_first_answers_equal_later_ones(machine, thumb, kaslr_offset):
    symbols = {"first": (0x10 + thumb, 0x40), "alias": (0x10 + thumb, 0x60), "label": (0x20, 0), "$t": (0x28, 0),
               "long": (0x100 + thumb, 0x18000), "inside": (0x10000 + thumb, 8), "behind": (0x10100 + thumb, 8),
               "far": (0x20000, 0)}
    files = ["-k", kernel_files.vmlinux("vmlinux", TEXT, SIZE, symbols, machine=machine)]
    if kaslr_offset:
        Path("kallsyms").write_text(f"{TEXT + kaslr_offset:016x} T _text\n{TEXT + kaslr_offset + SIZE:016x} T _etext\n")
        files += ["--kallsyms", "kallsyms"]
    offsets = [0, 0x10, 0x1f, 0x28, 0x50, 0x70, 0x100, 0xf000, 0x10000, 0x10008, 0x18100, 0x2ffff]
    addresses = [hex(TEXT + kaslr_offset + offset) for offset in offsets]

    def answers(*queries):
        """The answers, and whether they took the whole table."""
        done = ksym("resolve", "-v", "--json", *files, *queries)
        return done.stdout.splitlines(), "reading all symbols" in done.stderr

    lines, whole = answers(*addresses, *addresses)
    later = lines[len(addresses):]
    assert whole and '"far"' in later[-1] and '"gap"' in later[-2]

    alone = [answers(address) for address in addresses]
    assert [lines[0] for lines, _ in alone] == later
    # These are too far from a symbol on one side.
    assert [offset for offset, (_, whole) in zip(offsets, alone) if whole] == [0x100, 0xf000, 0x2ffff]
