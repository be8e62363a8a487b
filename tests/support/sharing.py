"""Recordings for the tests of flame graphs and exports."""

from support.programs import ksym, need_sampling, run
from support.recording import USER
from support.toy_profile import ToyKernel

KERNEL = ToyKernel(["entry", "read", "copy", "write", "lock"])
COUNTS = {"entry;read;copy": 40, "entry;read": 10, "entry;write;copy": 20, "entry;write;lock": 30}

HOSTILE = ["</script><script>document.title='owned'</script>", "<!--<script>", '"><img src=http://ksym.invalid/x>',
           "a;b", "two\nlines", "\x1b[2J", "bad\udcff\udcc0", "quote\"'\\&amp;", "ends in 7", "# note", "{{script}}",
           "\uffff]]>", "__proto__"]

PROGRAM = """
volatile unsigned sink;
static inline __attribute__((always_inline)) void stir(void)
{
    for (unsigned i = 0; i < 1000; i++) sink += i;
}
__attribute__((noinline)) void work(void)
{
    stir();
}
int main(void)
{
    volatile char padding[4096];
    for (padding[0] = 0; clock() < CLOCKS_PER_SEC / 5;)
        for (int i = 0; i < 1000; i++) work();
}
"""


def toy(path="perf.data", counts=COUNTS):
    """Writes a recording of the toy kernel, and gives the flags that name it."""
    KERNEL.record(path, counts)
    return "--kallsyms", KERNEL.write_kallsyms("kallsyms")


def hostile():
    """One sample for each hostile name, which is its thread's, its function's and its file's."""
    recording = KERNEL.recording()
    for pid, name in enumerate(HOSTILE, 10):
        recording.comm(pid, name)
        recording.map(f"/nowhere/{name.replace('/', '')}", 0x1000, 0x1000, pid=pid)
        recording.bpf_program(name, 0xffffffffc0000000 + 0x1000 * pid, 0x100, time=1)
    for pid, _ in enumerate(HOSTILE, 10):
        recording.sample(0xffffffffc0000010 + 0x1000 * pid, time=10**9 + pid, pid=pid)
        recording.sample(0x1010, time=2 * 10**9 + pid, pid=pid, mode=USER)
    recording.write("perf.data")
    return "--kallsyms", KERNEL.write_kallsyms("kallsyms")


def record_program(folder, *flags):
    """A real recording of PROGRAM, built with debug information."""
    need_sampling()
    (folder / "program.c").write_text(PROGRAM)
    run("gcc", "-O1", "-g", "-fno-omit-frame-pointer", "-include", "time.h", "-o", "program", "program.c", cwd=folder)
    ksym("record", "-N", "-o", "perf.data", *flags, "--", "./program", cwd=folder)
    return folder / "perf.data"
