"""The inputs that each fuzz target starts from. Each function gives them as files or bytes."""

import gzip
import lzma
import struct
from pathlib import Path

from support import simpleperf as android
from support import boot_image as images
from support import kernel_files, switches, toy, toy_memory
from support.calls import Calls, Exits
from support.kernel_files import Section
from support.memory import HITM, STORE, MemoryRecording
from support.programs import BUILD, ROOT, need, run
from support.recording import ATTR, EVENT, GUEST_KERNEL, SAMPLE, USER, Recording, record

from support.traced import LOCK_EVENTS, LOCKDEP_EVENTS, SCHED_EVENTS, Traced
PROGRAMS = BUILD / "tests/fuzz"
PART = b"<PART>"
TEXT, MODULE = 0xffffffff81000000, 0xffffffffc0000000
BPF_PROG_INFO, BPF_BTF = 25, 26
NRCPUS, CPU_TOPOLOGY, STAT_FEATURE = 7, 13, 19
THREAD_MAP, CPU_MAP, STAT_CONFIG, STAT, STAT_ROUND, EVENT_UPDATE = range(73, 79)
BUILD_ID = "0123456789abcdef0123456789abcdef01234567"

KALLSYMS = f"""\
{TEXT:x} T _text
{TEXT:x} T _stext
{TEXT + 0x100:x} T schedule
{TEXT + 0x100:x} W alias
{TEXT + 0x180:x} t read.isra.0
{TEXT + 0x200:x} T _etext
{TEXT + 0x1000:x} D jiffies
{TEXT + 0x2000:x} T _sinittext
{TEXT + 0x2100:x} T _einittext
{MODULE:x} t toy_open\t[toy]
{MODULE + 0x40:x} T toy_read\t[toy]
{MODULE + 0x4000:x} t bpf_prog_0123456789abcdef_count\t[bpf]
{MODULE + 0x5000:x} t ftrace_trampoline\t[__builtin__ftrace]
"""
MODULES = f"toy 8192 1 other, Live {MODULE:#x} (OE)\nother 4096 0 - Loading {MODULE + 0x2000:#x}\n"


def parts(*items):
    return PART.join(item.encode() if isinstance(item, str) else item for item in items)


def every_sample_field():
    """A pipe with one sample, which has each field up to the page sizes and a user stack to unwind."""
    attr = struct.pack("<IIQQQQQ24xQQI36x", 0, 128, 0, 1, 0x1ffffff & ~(1 << 14), 0x1f, 1 << 18, 1 << 17 | 8, 0x1c0, 16)
    words = [9, 0x401000, 1 << 32 | 1, 1000, 0x1000, 9, 9, 0, 1,  # up to the period
             1, 5, 5, 100, 9, 0,  # a group's counters
             2, -128, TEXT, 4,  # the call chain and the raw data
             1, 0, 0x401000, 0x401010, 0,  # branches
             2, 0x7000, 0x7000, 0x401000, 16, 0x7010, 0x401020, 16,  # registers and stack
             *[0] * 9]
    setup = Recording()
    setup.map("/bin/toy", 0x400000, 0x2000, pid=1)
    sample = record(SAMPLE, USER, b"".join(struct.pack("<Q", word % 2**64) for word in words))
    maps = [record(1, USER, entry[8:-24] + struct.pack("<iiQ4Q", 1, 1, 0, 9, 9, 0, 9)) for entry in setup.records]
    setup.records = [*maps, sample]
    pipe = setup.as_pipe()
    return pipe[:16] + record(ATTR, 0, attr + struct.pack("<Q", 9)) + pipe[16 + 8 + len(attr):]


def topology_features():
    """The numbers of CPUs, and then the CPUs, NUMA nodes, caches, memory blocks and kinds of cores."""
    one, cpus = struct.pack("<I", 1), struct.pack("<I4s", 4, b"0")
    return {7: one * 2, 13: (one + cpus) * 2 + bytes(8) + one + cpus + bytes(4), 14: one + bytes(20) + cpus,
            20: one * 6 + cpus * 3, 22: struct.pack("<7Q", 1, 1 << 27, 1, 0, 4, 4, 0b1101), 30: one + cpus * 2}


def bpf_features():
    """One program with one function, whose name is in its BTF."""
    info, data = bytearray(232), struct.pack("<QI2I", MODULE + 0x4000, 0x80, 0, 1)
    for offset, value in {104: 1, 108: 1, 112: 0, 120: 8, 128: 5, 132: 8, 136: 12, 144: 1}.items():
        struct.pack_into("<I", info, offset, value)
    btf = struct.pack("<HBB5I3I8s", 0xeb9f, 1, 0, 24, 0, 12, 12, 8, 1, 12 << 24, 0, b"\0count")
    return {BPF_PROG_INFO: struct.pack("<3IQ", 1, len(info), len(data), 0x38) + info + data,
            BPF_BTF: struct.pack("<3I", 1, 5, len(btf)) + btf}


def waits():
    locks = Traced("lock", LOCK_EVENTS | LOCKDEP_EVENTS)
    for time, event in enumerate(["contention_begin", "contention_begin", "contention_end", *LOCKDEP_EVENTS], 1):
        locks.fire(event, time=time, tid=1, stack=["_text"] * 2, lock_addr=TEXT, flags=32 + time % 2, name="class")
    scheduler = Traced("sched", SCHED_EVENTS)
    for time, event in enumerate(list(SCHED_EVENTS)[1:], 1):
        scheduler.fire(event, time=time, tid=1, comm="worker", pid=2, runtime=1)
    scheduler.switch(("init", 1), "S", ("worker", 2), time=10, stack=["_text"] * 2)
    scheduler.switch(("worker", 2), "X", ("swapper/0", 0), time=20)
    for made in locks, scheduler:
        made.lost(1, time=30)
    return [locks.as_pipe(), scheduler.as_pipe()]


def recording(scratch):
    story = Recording()
    story.features |= bpf_features() | topology_features()
    story.build_id("[kernel.kallsyms]", BUILD_ID)
    story.build_id("/bin/toy", BUILD_ID, mode=USER)
    story.kernel_map(TEXT, 0x1000)
    story.module_map("toy", MODULE, 0x2000)
    story.exec(1, "init", time=1)
    for index, path in enumerate(["/bin/toy", "//anon", "[vdso]"]):
        story.map(path, 0x400000 + 0x1000 * index, 0x2000, pid=1, time=2)
    story.fork(2, 1, time=3)
    story.bpf_program("bpf_prog_0123456789abcdef_count", MODULE + 0x4000, 0x80, time=0)
    story.sample(MODULE + 0x4004, MODULE + 8, TEXT + 8, 2**64 - 640, 77, time=5, pid=2)
    story.deferred_chain(77, 0x400010, 0x401010, pid=2, time=6)
    story.end_round()
    story.sample(0x400010, 0x401010, 0x402010, time=7, pid=2, mode=USER)
    story.sample(TEXT, time=8, pid=3, mode=GUEST_KERNEL)
    story.bpf_program("bpf_prog_0123456789abcdef_count", MODULE + 0x4000, 0x80, time=9, removed=True)
    story.lost(3, time=10)
    story.sideband(19, 0, struct.pack("<Q8s", 7, b"/web"), time=10)  # a cgroup
    story.exit(2, time=11)

    accesses = MemoryRecording()
    accesses.kernel_map(TEXT, 0x1000)
    accesses.data_map("/dev/shm/queue", 0x7000, 0x1000, pid=1, shared=True)
    for address in (0x7000, TEXT + 0x1000):
        accesses.access(address, HITM, tid=1, weight=80)
        accesses.access(address + 8, STORE, tid=2, cpu=1)

    switched = switches.story(events=range(1, 6), marked=True)
    switched.stat_sleep(103, 3, 1)
    switched.switch_record(104, 3, out=True, other=0)
    switched.lose(105, cpu=1)
    perfs_waits = switches.Switches([switches.PERFS])
    perfs_waits.perfs_wait(0xffffffff << 32, 1, 1, 0x400010)

    syscalls, exits = Calls(), Exits()
    syscalls.call(257, -100, "/etc", result=3)
    syscalls.start(2)
    syscalls.call(33, 3, 4, result=4, tid=2)
    syscalls.start(3, pid=2, parent=2)
    syscalls.enter(59, "/bin/true", tid=3, pid=2)
    syscalls.replace(2, "true")
    syscalls.lose(syscalls.tick())
    syscalls.leave(59, tid=2)
    syscalls.end(2)
    exits.leave_guest(1, (30, 1), TEXT)
    exits.mmio(2, 0xd000, 2)
    exits.enter_guest(3)

    run(PROGRAMS / "make_recordings", scratch)
    return [*sorted(scratch.glob("story-*")), story.write(scratch / "file"), story.as_pipe(), every_sample_field(),
            *waits(), accesses.write(scratch / "accesses"), switched.as_pipe(),
            perfs_waits.as_pipe(),
            syscalls.as_pipe(), exits.as_pipe()]


def counts(_):
    """Two intervals of a task, and of two CPUs in each form of CPU map."""
    def stored(tid, cpu_map, cpus):
        made = Recording(event=EVENT + struct.pack("<Q", 1))
        made.features |= {STAT_FEATURE: b"", NRCPUS: struct.pack("<2I", 2, 2),
                          CPU_TOPOLOGY: struct.pack("<9I", 0, 0, 0, 0, 1, 0, 0, 0, 0)}
        made.records = [record(THREAD_MAP, 0, struct.pack("<Qq16s", 1, tid, b"toy")), record(CPU_MAP, 0, cpu_map),
                        record(STAT_CONFIG, 0, struct.pack("<5Q", 2, 0, 1, 1, 100)),
                        record(EVENT_UPDATE, 0, struct.pack("<2Q8s", 0, 1, b"msec")),
                        record(EVENT_UPDATE, 0, struct.pack("<2Qd", 1, 1, 1e-6)),
                        record(EVENT_UPDATE, 0, struct.pack("<2Q", 3, 1) + cpu_map)]
        for time in 100, 200:
            made.records += [record(STAT, 0, struct.pack("<Q2I3Q", 1, cpu, 0, time, time, 50)) for cpu in range(cpus)]
            made.records.append(record(STAT_ROUND, 0, struct.pack("<2Q", 0, time)))
        return made.as_pipe()

    maps = struct.pack("<4H", 0, 2, 0, 1), struct.pack("<3HI6x", 1, 1, 4, 3), struct.pack("<4H", 2, 0, 0, 1)
    return [stored(7, struct.pack("<3H2x", 0, 1, 0xffff), 1), *(stored(-1, cpu_map, 2) for cpu_map in maps)]


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def unit(kind, name, base, sections, symbols):
    """As docs/snapshot-format.md has it. The entries lie 0x100 apart."""
    def entries(names):
        steps = [base if index == 0 else 0x100 for index in range(len(names))]
        return b"".join(map(number, [len(names), *steps])) + bytes(2 * len(names)) + "".join(
            f"{name}\0" for name in names).encode()

    return (f"{kind:c}{name}\0\0\3\0\x14".encode() + bytes.fromhex(BUILD_ID) + number(base) + number(0x2000)
            + entries(sections) + entries(symbols))


def pieces(_):
    first = (f"\1\0\0{kernel_files.RELEASE}\0x86_64\0".encode()
             + unit(0, "vmlinux", TEXT, [], ["_text", "schedule", "_etext", "_sinittext", "_einittext"]) + b"\2"
             + unit(1, "old", MODULE, [".text", ".init.text"], ["old_open", "old_init"])
             + unit(2, "bpf", MODULE + 0x4000, [], ["bpf_prog_0123456789abcdef_count"]))
    load = b"\2\x14new\0" + unit(1, "new", MODULE, [".text"], ["new_open", "new_read"])
    symbols = (struct.pack("<I3Q6sI", 1, 0x1000, 0x401000, 0x100, b".text", 2)
               + struct.pack("<QQB5sQQB7s", 0x1000, 0x20, 17, b"main", 0x20, 0, 0, b"_Z3foov") + b"\0")
    return [parts(first, b"\3\x0aold\0", load), parts(first, "", load, "", b"\2\x1enew\0"),
            parts(b"\4/bin/toy\0" + bytes(26) + b"\6", symbols)]


def lists(_):
    quoted = "$ cat /proc/kallsyms\r\n" + "".join(f"> {line}\r\n" for line in KALLSYMS.splitlines())
    return [parts(KALLSYMS, MODULES), quoted, parts(KALLSYMS.encode("utf-16"), MODULES.encode("utf-16")),
            KALLSYMS.replace("ffffffff", ""), gzip.compress(KALLSYMS.encode(), mtime=0),
            lzma.compress(KALLSYMS.encode(), preset=0),
            "1000 80 LazyCompile:~main app.js:1\n0x1040 0x80 _ZN3toy4readEv\n1000 10 _RNvC3toy4main\n",
            "1000 10 _ZZ1fIJi1aIS0_S0_EEEvDpT_ENKUlvE_clEv\n"
            "2000 10 _RNvMINvCs1_1a1bFG0_RL0_eEuEDNtB4_1cEL_u8gdel_5qa\n"]


def simpleperf(scratch):
    for form in android.FORMATS:
        made = android.example(form)
        if form in ("records", "file2"):
            made.sized_record(android.KERNEL_SYMBOL, android.KALLSYMS.encode(), part=80)
        made.features[android.META_INFO] = b"event_type_info\0raw-l1d,1,0\0"
        made.features[android.INIT_MAP] = b"".join(made.records[:3])
        yield made.write(scratch / "simpleperf.data").read_bytes()


def boot_image(_):
    for index, layout in enumerate(images.LAYOUTS):
        yield images.raw(layout, (32, 64)[index % 2], "<>"[index // 2 % 2], relocated=index > 2)
        yield images.stripped_elf(layout)
    yield images.unified(images.uimage(images.raw(), multi=True))
    for compressor in images.COMPRESSORS:
        for container in images.bzimage, images.zboot, images.zimage:
            yield container(images.sized(images.raw(), compressor))


def dump(_):
    for layout, bits in ("6.1", 64), ("6.12", 32), ("7.2", 64):
        yield PART.join(toy_memory.build(layout, bits))
    yield b"makedumpfile".ljust(4096, b"\0") + struct.pack(">2q4s2q", 8, 4, b"page", -1, -1)


def jitdump(_):
    for order in "<>":
        load = struct.pack(f"{order}2I4Q8s4s", 1, 1, 0x1000, 0x1000, 4, 7, b"main", b"code")
        move = struct.pack(f"{order}2I5Q", 1, 1, 0x2000, 0x1000, 0x2000, 4, 7)
        yield struct.pack(f"{order}6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + b"".join(
            struct.pack(f"{order}IIQ", kind, 16 + len(body), 5) + body for kind, body in enumerate([load, move, b""]))


def compiled(scratch, name, *flags):
    need("clang", "ld.lld")
    run("clang", "-O2", "-ffreestanding", "-nostdlib", *flags, "toy.c", "-o", scratch / name, cwd=toy.SOURCES)
    return scratch / name


def library(scratch, arch, *flags):
    return compiled(scratch, f"{arch}{''.join(flags)}.so", f"--target={arch}-linux-gnu", "-fpic", "-shared",
                    "-fuse-ld=lld", "-Wl,--build-id,-z,max-page-size=16", *flags)


def go_program(scratch):
    """A pclntab with one function of four bytes, which fills .text."""
    (scratch / "go.s").write_text("""
        .text
        .long 0
        .section .gopclntab, "a"
        0: .long 0xfffffff1, 0x08010000
        .quad 1, 0, 0, 1f - 0b, 0, 0, 2f - 0b, 3f - 0b
        1: .asciz "main.main"
        2: .byte 0, 2, 4, 0
        3: .long 0, 4f - 3b, 4
        4: .long 0, 0, 0, 0, 1
    """)
    need("clang", "ld.lld")
    run("clang", "--target=x86_64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-s", scratch / "go.s",
        "-o", scratch / "go.so")
    return scratch / "go.so"


def elf(scratch):
    yield go_program(scratch)
    sections = [Section(".text", 0x80, {"toy_open": (0, 0x40), "toy_read": (0x40, 0x40)}),
                Section(".text.unlikely", 0x20, {"toy_read.cold": (0, 0x20)}),
                Section(".init.text", 0x20, {"init_module": (0, 0x20)})]
    symbols = {"_stext": (0, 0), "schedule": (0x100, 0x80), "read.isra.0": (0x180, 0x80)}
    for machine, (_, bits, _) in kernel_files.MACHINES.items():
        kallsyms, modules = (text if bits == 64 else text.replace("ffffffff", "") for text in (KALLSYMS, MODULES))
        module = kernel_files.module(scratch / "toy.ko", "toy", sections, BUILD_ID, machine).read_bytes()
        vmlinux = kernel_files.vmlinux(scratch / "vmlinux", TEXT % 2**bits, 0x200, symbols, BUILD_ID, machine)
        yield parts(module, kallsyms, modules)
        yield parts(module, "", modules)
        yield parts(vmlinux.read_bytes(), kallsyms)
    yield from (library(scratch, arch) for arch in ("x86_64", "i686", "aarch64", "armv7"))


def dwarf(scratch):
    return [library(scratch, "x86_64", "-gdwarf-5", "-gdwarf-aranges", "-funwind-tables"),
            library(scratch, "x86_64", "-gdwarf-4", "-gz", "-fno-unwind-tables"),
            library(scratch, "aarch64", "-gdwarf-3", "-funwind-tables", "-mbranch-protection=standard"),
            library(scratch, "x86_64", "-gline-tables-only", "-gdwarf64", "-funwind-tables"),
            *(compiled(scratch, f"{arch}.o", f"--target={arch}-linux-gnu", "-g", "-c")
              for arch in ("x86_64", "armv7", "riscv64", "s390x"))]


def tracepoint(_):
    fields = [("unsigned short common_type", 0, 2), ("int common_pid", 4, 4), ("unsigned long site", 8, 8),
              ("short n", 16, 2), ("char comm[6]", 18, 6), ("__data_loc char[] path", 24, 4),
              ("__rel_loc char[] near", 28, 4), ("const char * label", 32, 8), ("u8 ip[16]", 40, 16)]
    start = "name: toy\nID: 7\nformat:\n" + "".join(
        f"\tfield:{text};\toffset:{offset};\tsize:{size};\tsigned:{size < 4 < offset:d};\n"
        for text, offset, size in fields)
    raw = struct.pack("<QQh6sIIQ16s6s", 7, 0x1010, 2, b"sixsix", 5 << 16 | 56, 3 << 16 | 26, 0x500, b"\x20\1", b"/etc")
    return [parts(f"{start}\nprint fmt: {text}\n", raw, '0x500 : "constant"\n') for text in [
        '"%pS %ps %hd %s %-8s", (void *)REC->site, REC->site, REC->n, REC->comm, REC->label',
        '"%s %.*s %s", __get_str(path), 2, __get_rel_str(near), __get_bitmask(path)',
        '"%s", REC->n ? __print_flags(REC->site & ~3, "|", { (unsigned long)(1 << 4), "A" }, { 2, "B" }) : "none"',
        '"%s %d", __print_symbolic(REC->n, { -2, "B" }, { \'c\', "C" }), REC->comm[1] * 2 / sizeof(int)',
        '"%s %s", __print_hex(__get_dynamic_array(path), __get_dynamic_array_len(path)), '
        '__print_array(REC->ip, REC->n, 2)',
        '"%pI4 %pI6c %pISpc %pM %pUb %08llx %c", REC->ip, REC->ip, REC->ip, REC->comm, REC->ip, REC->site, REC->n']]


def oops(_):
    pc, lr = "schedule+0x1a/0x90", f"toy_open+0x10/0x100 [toy {BUILD_ID}]"
    return [
        parts(f"[    1.5] CPU: 0 PID: 7 Comm: sh Tainted: G OE {kernel_files.RELEASE} #1 {BUILD_ID}\n"
              f"RIP: 0010:{pc}\nCode: 55 48 <0f> 0b c3\nCall Trace:\n <TASK>\n ? read.isra.0+0x8/0x70\n {lr}\n",
              f"Modules linked in: toy(OE)\nKernel Offset: 0x0 from {TEXT:#x}\n---[ end trace 0 ]---\n"
              "Linux version 6.2.0 (toy) #2\n"),
        f"PC is at {pc}\r\n[<81000110>] (schedule) from [<c0000010>] ({lr})\r\nCode: e1a00000 (e5832000) \r\n",
        f"pstate: 60400005\npc : {pc}\nlr : {lr}\nCode: d503201f (b9000001) \nepc : {pc}\nCode: 0001 (a023) 00b7\n",
        f"NIP [{TEXT + 0x11a:x}] {pc}\nInstruction dump:\nXXXXXXXX 60000000 \n<90890000> 4e800020 \n",
        f"Krnl PSW : 0704c00180000000 {TEXT + 0x11a:x} ({pc})\n([<{MODULE + 0x10:x}>] {lr})\n",
        f"CPU: 0 Not tainted 5.10.127 team/project#0 1400000003000000474e5500{BUILD_ID[:16]}\n"
        f"epc   : {TEXT + 0x11a:x} {TEXT + 0x11a:#x}\nra    : 82b64874 0x82b64874 [toy@3e6ee6ae+0x96e0]\n"
        f"Cause : 8080000c\n[<{TEXT + 0x280:x}>] {TEXT + 0x280:#x}\n[<82b61000>] 0x82b61000 [toy@(ptrval)+0x2000]\n"
        "Code: 24010001  ac810000 <0c113600> ac000000 \nKernel relocated by 0x230000\n",
        f"   ra: {TEXT:x} {lr}\n  ERA: {TEXT:x} {pc}\nCode: 03400000 <2980008c>\n"
        f"Function entered at [<81000100>] from [<81000110>]\nRIP 10:<{TEXT:x}> {{{pc}}}\n",
        f"> [ 1.5] WARNING: CPU: 0 PID: 7 at drivers/net/wireless/vendor/main.c:1\n> {pc[:-2]}\n> 90\n> [toy]\n"
        f"[ 1.5] Code: 55 48 89\n&lt;0f&gt;=200b\n{'x' * 60} RIP:\u00a00010:sched=\nule&#43;0\u00d71a/0x90\n",
        f'{{"MESSAGE":"RIP: 0010:{pc}\\n {lr}\\"","A":"1"}}\n{{\n\t"msg" : "Code: <0f> 0b"\n}}\nA=1\nMESSAGE= {pc}\n']


def btf(scratch):
    need("gcc", "pahole", "zstd")
    for name, text in (("base", "struct s { int count : 3; union { char a[2]; long b; }; }; void f(struct s a) {}"),
                       ("split", "struct t { long a, b, c; }; struct t g(struct t a, const int *b) { return a; }")):
        run("gcc", "-g", "-xc", "-c", "-", "-o", f"{name}.o", input=text, cwd=scratch)
        run("pahole", "--btf_encode_detached", name, *["--btf_base=base"] * (name == "split"), f"{name}.o", cwd=scratch)
    yield scratch / "base"
    yield parts((scratch / "base").read_bytes(), (scratch / "split").read_bytes())
    program = struct.pack("<3I8sIQ2I4s5I", 7, 0, 8, b"a.c\0x++\0", 1, MODULE, 4, 4, b"\x90" * 4, 1, 0, 0, 4, 3 << 10)
    yield run("zstd", "-c", input=program, text=False).stdout


def sdt(scratch):
    need("gcc", "dtrace")
    run("gcc", "-O2", "-o", scratch / "markers", ROOT / "tests/vm/programs/markers.c")
    yield scratch / "markers"
    yield parts((scratch / "markers").read_bytes(), "8@[sp, 16] -4@$-1 8@totals+8(%rip) 1@%ah 8f@%xmm0 2@(%r8) @ 4@) %")


def expressions(_):
    return ["cs,{cycles:upp,L1-dcache-load-misses}:S,r1a8:k,sched:sched_*", parts("{cycles,LLC-stores}:W", "hybrid"),
            "cpu/event=0x1c2,umask=3,inv,name='a/b',period=9,call-graph=dwarf/,cpu/mem-loads/P,imc/reads/",
            "mem:0x1000/8:rw", "dwarf,4096", "any_call,u", "trace:+pid,-period", "1.5,2 10%/2 0%-10%", "0,4-7",
            "g:e=vfs_read@fs/read.c:12 n=file->f_path.dentry[3]:string +8(%di):u32 $params buf@user",
            "%sdt_a:b* n=arg1:string", "f%return $retval->a[1]", "f $arg*",
            "schedule+0x10%return $retval", "fs/read.c:10-20", "!(vfs_*|[a-c]?)&*read"]


TARGETS = {seeds.__name__: seeds
           for seeds in (recording, simpleperf, pieces, lists, jitdump, elf, dwarf, tracepoint, oops, expressions,
                         counts, btf, sdt, boot_image, dump)}
WORDS = {"tracepoint": """
    ( ) [0] [8000] {1,"a"} , "" 'c' ?1:2 - ~ ! /2 %3 *2 <<64 >> && || == 0 -1 0x8000000000000000 (int) (char*) (u8)
    REC->n REC->comm REC->path REC->label REC->site sizeof(int) __get_str(path) __get_cpumask(path) __print_hex_str(
    __get_dynamic_array(path) __get_dynamic_array_len(path) __get_rel_dynamic_array(near) __builtin_expect(
    %s %d %c %p %pS %pF %pI4 %pi6 %pI6c %pIS %pISpc %pM %pmR %pU %ph %12phC %.*s %lld %hhd %z %% \\ ,REC->ip"""}


def write(target, folder, scratch):
    """Puts a target's seeds into a folder, and returns their paths."""
    return [kernel_files.write(folder / f"seed-{index}", seed.read_bytes() if isinstance(seed, Path) else seed)
            for index, seed in enumerate(TARGETS[target](scratch))]


def words(target):
    """A dictionary for libFuzzer, which cannot see into libraries."""
    return [PART, *(word.encode() for word in WORDS.get(target, "").split())]


def findings(target):
    """The inputs that once broke a target."""
    return sorted((ROOT / "tests/data/fuzz" / target).glob("*"))
