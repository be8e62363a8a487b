"""Registers and dlfilters in `script`, and the list of tasks."""

import platform
import re
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling, run
from support.recorder import build_busy
from support.recording import Recording

# By the byte offsets of perf's ABI on 64-bit machines.
FILTER = r"""
#include <stdio.h>
#include <string.h>
struct { const char **(*resolve_ip)(void *); void *resolve_addr; char **(*args)(void *, int *); void *rest[125]; }
    perf_dlfilter_fns;
static char *wanted;
int start(void **data, void *context)
{
    int count;
    char **args = perf_dlfilter_fns.args(context, &count);
    wanted = count ? args[0] : NULL;
    return count ? 0 : -22;
}
int filter_event(void *data, const unsigned long *sample, void *context)
{
    const char *name = perf_dlfilter_fns.resolve_ip(context)[1];
    printf("saw %s at %lu\n", name, sample[3]);
    return strcmp(name, wanted) != 0;
}
int stop(void *data, void *context) { return puts("stop") < 0; }
"""


def test_a_dlfilter_chooses_samples_and_prints_among_them(toy):
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", "filter.so", input=FILTER)
    other = next(name for name in toy.address if name != "vfs_read" and not name.startswith("_"))
    recording = toy.recording()
    for time, name in enumerate(["vfs_read", other, "vfs_read"], 1):
        recording.sample(toy.address[name], time=time)
    recording.write("perf.data")
    words = ["script", "-G", "-F", "ip,sym", "--vmlinux", toy / "vmlinux", "--dlfilter", "filter.so"]
    assert re.sub(r" +f{8}\w+ ", "", ksym(*words, "--dlarg", "vfs_read").stdout).splitlines() == [
        "saw vfs_read at 1", "vfs_read", f"saw {other} at 2", "saw vfs_read at 3", "vfs_read", "stop"]
    assert "filter.so: its start() returned -22" in ksym(*words, status=255).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names the registers of x86-64")
@pytest.mark.parametrize("flags", [["-Iip,R8", "--user-regs=sp"], ["-I", "--user-regs=ax", "--call-graph=dwarf"]])
def test_registers_print_as_in_perf(flags):
    need_sampling()
    ksym("record", "-operf.data", "-e", "cpu-clock:u", "-F500", *flags, build_busy(Path.cwd()), 50)
    text = ksym("script", "-G", "-F", "ip,iregs,uregs").stdout
    assert text == run("perf", "script", "-G", "-F", "ip,iregs,uregs").stdout
    assert text and all(f" IP:0x{line.split()[0]} " in line for line in text.splitlines())
    assert "available registers: AX BX CX DX SI DI BP SP IP FLAGS CS SS R8 " in ksym("record", "-I?", status=129).stderr
    assert "'x0' is no register" in ksym("record", "--user-regs=ax,x0", "true", status=129).stderr


def test_tasks_are_a_tree_with_the_maps_of_their_last_program():
    recording = Recording()
    recording.comm(5, "sh")
    recording.map("/bin/sh", 0x1000, 0x1000, pid=5)
    recording.fork(9, 5, time=1)
    recording.fork(7, 5, time=2)
    recording.exec(7, "make", time=3)
    recording.map("/bin/make", 0x4000, 0x2000, pid=7, pgoff=0x1000, time=4)
    recording.fork(8, 7, time=5)
    recording.write("perf.data")
    assert ksym("report", "--tasks").stdout.splitlines() == [
        "#      pid      tid     ppid  comm",
        "         5        5       -1 |sh",
        "         7        7        5 | make",
        "         8        8        7 |  make",
        "         9        9        5 | sh"]
    assert re.findall(r"\w+-\w+ .*", ksym("report", "--mmaps").stdout) == [
        "1000-2000 r-xp 00000000 0 /bin/sh", *["4000-6000 r-xp 00001000 0 /bin/make"] * 2,
        "1000-2000 r-xp 00000000 0 /bin/sh"]
