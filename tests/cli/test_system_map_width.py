"""The System.map of a MIPS32 kernel has sign-extended addresses."""

from pathlib import Path

import pytest

from support.programs import ksym
from support.recording import Recording


@pytest.mark.parametrize("machine, function, text", [("mips", "get_jiffies_64", 0x80100000),
                                                     ("mips64", "do_timer", 0xffffffff80100000)])
def test_addresses_have_the_kernels_width(machine, function, text):
    Path("System.map").write_text("".join(f"{0xffffffff80100000 + 0x400 * index:x} T {name}\n" for index, name in
                                          enumerate(["_text", "_stext", function, "schedule", "_etext"])))
    assert "schedule+0x8" in ksym("resolve", "--kallsyms", "System.map", hex(text + 0xc08)).stdout

    recording = Recording(machine=machine)
    recording.kernel_map(text, 0x1000)
    recording.sample(text + 0xc08, time=1)
    assert "schedule" in ksym("report", "--kallsyms", "System.map", "-i", recording.write("perf.data")).stdout
