"""The table in real boot images equals their System.map.

$KSYM_KERNELS names a directory with one directory for each kernel. Each holds a file vmlinu* and a whole
System.map*, at any depth: for Debian, unpack the image's package and the map of its -dbg package there.
"""

import os
import re
from pathlib import Path

import pytest

from support.programs import ksym

KERNELS = sorted(Path(os.environ["KSYM_KERNELS"]).iterdir()) if "KSYM_KERNELS" in os.environ else []
# Names that the kernel's build keeps out of the table or the map, and ksym's markers.
LEFT_OUT = re.compile(r"\$|\.L|L0|__efistub_|__kvm_nvhe_|__crc_|__kstrtab|__pi_|.*_veneer$|"
                      r".*_from_(arm|thumb)$|.*\.(long|plt)_branch\.")


def entries(text):
    """Only the low half of an address counts: the map of a 32-bit MIPS kernel extends its sign."""
    rows = re.findall(r"^(\w+) (\S) (\S+)$", text, re.M)
    return {(int(address[-8:], 16), name): kind for address, kind, name in rows}


@pytest.mark.parametrize("root", KERNELS or [pytest.param(None, marks=pytest.mark.skip("KSYM_KERNELS is not set"))],
                         ids=lambda root: root and root.name)
def test_table_equals_system_map(root):
    image = next(path for path in root.rglob("vmlinu*") if path.is_file())
    known = entries(max(root.rglob("System.map*"), key=lambda path: path.stat().st_size).read_text())
    printed = entries(ksym("resolve", "--system-map", "--vmlinux", image).stdout)
    marks = {name: address for address, name in known}

    assert not [entry for entry in printed if entry not in known and not LEFT_OUT.match(entry[1])]
    # The build also drops whatever shares the address of _etext.
    functions = [(address, name) for (address, name), kind in known.items()
                 if kind in "tTW" and address != marks["_etext"] and
                 any(marks[start] <= address < marks[end] for start, end in
                     (("_stext", "_etext"), ("_sinittext", "_einittext")))]
    assert len(functions) > 10000
    assert not [entry for entry in functions if entry not in printed and not LEFT_OUT.match(entry[1])]
