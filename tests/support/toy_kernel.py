"""A kernel of a few functions, built with the host's compiler, and a recording of one of its boots."""

import re
from dataclasses import dataclass
from pathlib import Path

from .programs import need, run
from .recording import GUEST_KERNEL, GUEST_USER, USER, Recording

LINKED_AT = 0xffffffff81000000
SLIDE = 0x1a00000
TEXT_SIZE = 0x1000
MODULE, BPF = 0xffffffffc0400000, 0xffffffffc0200000
VMM_PID = 77

SOURCE = """\
volatile int ticks;
static inline __attribute__((always_inline)) void tick(void) {
    ticks = 7;
}
__attribute__((noinline)) void schedule(void) {
    tick();
}
void vfs_read(void) {
    schedule();
    ticks++;
}
"""
MODULE_SOURCE = """\
const char info[] __attribute__((section(".modinfo"))) = "name=spare";
int spare_first(int n) { return n + 1; }
int spare_second(int n) { return n + 2; }
"""
SCRIPT = f"""SECTIONS {{
    . = {LINKED_AT:#x};
    .text : {{ _text = .; _stext = .; . += 64; *(.text*) . = ALIGN({TEXT_SIZE}); _etext = .; }}
    .notes : {{ *(.note.gnu.build-id) }}
    .rodata : {{ linux_banner = .; LONG(0) }}
    .data : {{ *(.data .bss) _edata = .; }}
}}"""


@dataclass(frozen=True)
class ToyKernel:
    """`folder` holds vmlinux, spare.ko (not loaded), proc/kallsyms, proc/modules, perf.data and guest.data."""
    folder: Path
    build_id: str
    address: dict  # of each symbol, at run time

    def __truediv__(self, name):
        return self.folder / name

    def recording(self):
        recording = Recording()
        recording.build_id("[kernel.kallsyms]", self.build_id)
        recording.kernel_map(LINKED_AT + SLIDE, TEXT_SIZE)
        recording.module_map("toy_fs", MODULE, 0x2000)
        recording.comm(1, "init")
        return recording


def write_recordings(toy):
    host = toy.recording()
    host.sample(toy.address["schedule"], toy.address["vfs_read"] + 5, time=1000)
    host.sample(toy.address["vfs_read"] + 1, time=2000)
    host.sample(MODULE + 0x110, time=3000)
    host.bpf_program("bpf_prog_1111111111111111_first", BPF, 0x80, time=10**9)
    host.sample(BPF + 4, time=15 * 10**8)
    host.bpf_program("bpf_prog_1111111111111111_first", BPF, 0x80, time=2 * 10**9, removed=True)
    host.bpf_program("bpf_prog_2222222222222222_second", BPF, 0x80, time=3 * 10**9)
    host.sample(0x401000, time=4 * 10**9, mode=USER)
    host.write(toy / "perf.data")

    guest = Recording()
    guest.sample(toy.address["schedule"], time=1000, pid=VMM_PID, mode=GUEST_KERNEL)
    guest.sample(0x401000, time=2000, pid=VMM_PID, mode=GUEST_USER)
    guest.write(toy / "guest.data")


def build(folder):
    need("cc", "nm", "readelf")
    (folder / "toy.c").write_text(SOURCE)
    (folder / "toy.lds").write_text(SCRIPT)
    run("cc", "-g", "-O1", "-fpie", "-fcf-protection=none", "-fno-asynchronous-unwind-tables", "-nostdlib",
        "-static", "-Wl,--build-id,-T,toy.lds,-e,_text", "toy.c", "-o", "vmlinux", cwd=folder)
    (folder / "spare.c").write_text(MODULE_SOURCE)
    run("cc", "-g", "-O1", "-c", "spare.c", "-o", "spare.ko", cwd=folder)

    symbols = [(int(value, 16) + SLIDE, kind, name) for value, kind, name in
               map(str.split, run("nm", "-n", folder / "vmlinux").stdout.splitlines())]
    (folder / "proc").mkdir()
    (folder / "proc/kallsyms").write_text(
        "".join(f"{address:016x} {kind} {name}\n" for address, kind, name in symbols)
        + "".join(f"{MODULE + 0x100 * index:016x} t {name}\t[toy_fs]\n"
                  for index, name in enumerate(["toy_open", "toy_read", "toy_close"])))
    (folder / "proc/modules").write_text(f"toy_fs 8192 0 - Live {MODULE:#x}\n")

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", folder / "vmlinux").stdout)[1]
    toy = ToyKernel(folder, build_id, {name: address for address, _, name in symbols})
    write_recordings(toy)
    return toy
