"""ksym decode, on logs in each architecture's form that are made for a tiny kernel."""

import gzip
import os
import re
import select
import subprocess

import pytest

from support import toy
from support.oops import HEADER, Crash
from support.programs import KSYM, ksym, run
from support.recording import Recording

# {pc} is a faulting instruction and {lr} a return address; _at gives the address for the name.
FORMS = {
    "x86-64": ("RIP: 0010:{pc}\nCode: 55 48 89 e5 <0f> 0b c3\nCall Trace:\n <TASK>\n ? {pc}\n {lr}\n", "ud2"),
    "i386": ("EIP: {pc}\nCode: 55 89 e5 <40> c3\nCall Trace:\n {lr}\n", "inc"),
    "arm": ("PC is at {pc}\nLR is at {lr}\npc : [<{pc_at:08x}>]    lr : [<{lr_at:08x}>]    psr: 60000013\n"
            " toy_crash from {lr}\n[<{pc_at:08x}>] (toy_crash) from [<{lr_at:08x}>] ({lr})\n"
            "Code: e1a00000 e3a03000 (e5832000) e12fff1e \n", "str"),
    "arm64": ("pstate: 60400005 (nZCv daif)\npc : {pc}\nlr : {lr}\nCall trace:\n {pc}\n {lr}\n"
              "Code: d503201f d2800000 (b9000001) d65f03c0 \n", "str"),
    "ppc64": ("NIP:  {pc_at:016x} LR: {lr_at:016x} CTR: 0\nNIP [{pc_at:016x}] {pc}\nLR [{lr_at:016x}] {lr}\n"
              "[c00000000cafe000] [{lr_at:016x}] {lr} (unreliable)\nInstruction dump:\n"
              "XXXXXXXX XXXXXXXX 60000000 60000000 60000000 60000000 60000000 60000000 \n"
              "60000000 60000000 60000000 39200000 <90890000> 4e800020 60000000 60000000 \n", "stw"),
    "s390x": ("Krnl PSW : 0704c00180000000 {pc_at:016x} ({pc})\nKrnl Code: {pc_at:016x}: 50302000\tst\n"
              "Call Trace:\n [<{pc_at:016x}>] {pc} \n([<{lr_at:016x}>] {lr})\n", None),
    "riscv64": ("epc : {pc}\n ra : {lr}\nepc : {pc_at:016x} ra : {lr_at:016x} sp : ffffffc80cafe000\n"
                "[<{pc_at:016x}>] {pc}\n[<{lr_at:016x}>] {lr}\nCode: 0001 4781 (a023) 00b7 8082 \n", "sw"),
    "mips": ("epc   : {pc_at:08x} {pc}\nra    : {lr_at:08x} {lr}\nCause : 0080000c (ExcCode 03)\nCall Trace:\n"
             "[<{pc_at:08x}>] {pc}\n[<{lr_at:08x}>] {lr}\nCode: 00000000  24010002 <ac810004> 03e00008 \n", "sw"),
    "mips64": ("epc   : {pc_at:016x} {pc}\nra    : {lr_at:016x} {lr}\nCause : 8080000c (ExcCode 03)\n"
               "Code: 00000000 <03e00008> fc850000  00000000 \n", "sd"),
}


@pytest.fixture(scope="module")
def crash(tmp_path_factory):
    return Crash(toy.kernel(tmp_path_factory.mktemp("toy")))


def functions(*sizes):
    """x86 assembly with one function on each line."""
    return "\n".join(f'.type "{name}", @function; "{name}": {"nop; " * size}.size "{name}", {size}'
                     for name, size in sizes)


def without_additions(output):
    output = re.sub(rb"(?m)^(?:[> \t]*\w+ \w+\.[ch]:\d+ \[inline\]|[> ]+[0-9a-f]+:  [0-9a-f].*)\r?\n", b"", output)
    return re.sub(rb" \w+\.[ch]:\d+", b"", output)


@pytest.mark.parametrize("arch", FORMS)
def test_each_architecture(tmp_path, arch):
    crash = Crash(toy.kernel(tmp_path, arch))
    form, mnemonic = FORMS[arch]
    log = "".join(f"[   12.345678] {line}" for line in (HEADER + crash.fill(form)).splitlines(True))
    result = crash.decode(log)

    assert not result.stderr
    assert result.stdout.count(f"{crash.pc} {toy.place('crash')}") >= form.count("{pc}")
    assert result.stdout.count(f" store {toy.place('store')} [inline]\n") >= form.count("{pc}")
    assert result.stdout.count(f"{crash.lr} {toy.place('call')}") == form.count("{lr}")
    assert result.stdout.count("<-- faulting") == bool(mnemonic)
    assert not mnemonic or re.search(rf" {mnemonic}\s.*<-- faulting instruction", result.stdout)


def test_loongarch(tmp_path):
    """The toy is arm64 code under LoongArch's machine number, as clang 14 has no such target."""
    crash = Crash(toy.kernel(tmp_path, "arm64"))
    with open(crash.kernel.path, "r+b") as file:
        file.seek(18)
        file.write((258).to_bytes(2, "little"))
    result = crash.decode(HEADER + crash.fill(
        "   ra: {lr_at:016x} {lr}\n  ERA: {pc_at:016x} {pc}\n CRMD: 000000b0 (PLV0 -IE)\nCall Trace:\n"
        "[<{pc_at:016x}>] {pc}\n[<{lr_at:016x}>] {lr}\nCode: 03400000  0280040c <2980008c> 4c000020 \n"))
    assert result.stdout.count(f"{crash.pc} {toy.place('crash')}") == 2
    assert result.stdout.count(f"{crash.lr} {toy.place('call')}") == 2
    if "<-- faulting" in result.stdout:
        assert re.search(r" st\.w\s.*<-- faulting", result.stdout)
    else:
        assert "install the package binutils-loongarch64-linux-gnu" in result.stderr


def test_a_return_on_mips_gives_the_line_of_the_call_and_not_of_its_delay_slot(tmp_path):
    kernel = toy.kernel(tmp_path, "mips", assembly=".set noreorder\ncaller: nop\njal toy_crash\nnop\nnop\nend: nop")
    frame = kernel.frame(kernel.address("caller") + 12)
    output = ksym("decode", "-k", kernel.path, input=f"WARNING: CPU: 0 PID: 1 at a.c:1 {frame}\n {frame}\n").stdout
    assert re.findall(r"extra\.s:(\d+)", output) == ["3", "3"]


@pytest.mark.parametrize("log, mnemonic", [
    ("Code: 24010001  ac810000  24010002 <ac810004> 24010003", None),  # MIPS or LoongArch
    ("Code: 4e71 4e71 <2080> 4e75", None),  # m68k
    ("lbeg: 400a1b2c\nCode: 36 41 00 <22> 22 00", None),  # Xtensa
    ("Code: e1a00000 e3a03000 (e5832000) e12fff1e", "str"),
    ("PrId  : 00019300 (MIPS 24Kc)\nCode: 24010002 <ac810004> 24010003", "sw"),
])
def test_code_is_never_disassembled_as_another_architecture(log, mnemonic):
    result = ksym("decode", input=log + "\n")
    assert re.findall(r" (\w+) +\S+ ?\S* +<-- faulting", result.stdout) == [mnemonic] * bool(mnemonic)
    assert ("not disassembled" in result.stderr) == (not mnemonic)


def test_code_that_starts_inside_an_instruction(tmp_path):
    kernel = toy.kernel(tmp_path, assembly="wide: .rept 3; movabs $0x5050505050505050, %rax; .endr; ud2\nend: ret")
    move = "48 b8" + " 50" * 8
    log = f"RIP: 0010:{kernel.frame(kernel.address('wide') + 30)}\nCode: 50 50 50 {move} <0f> 0b\n"
    output = ksym("decode", "-k", kernel.path, input=log).stdout
    assert re.findall(r"(?m)^ +(\w+):  [0-9a-f ]+? +(movabs|push|ud2)", output) == [("3", "movabs"), ("d", "ud2")]


def test_thumb_code():
    output = ksym("decode", input="pc : 0 psr: 60000033\nCode: bf00 2300 (f8c3) 2004 4770\n").stdout
    assert re.search(r"f8c3 2004 +str\.w\s+r2, \[r3, #4\].*<-- faulting", output)


@pytest.mark.parametrize("form, exact", [
    ("RIP: 0010:{}", True), ("pc : {}", True), ("NIP [c000000000001234] {}", True),
    ("WARNING: CPU: 0 PID: 1 at a.c:1 {}", True), ("--- interrupt: 900 at {}", True), (" {} (P)", True),
    ("  cat-12 [000] ..... 5.1: myprobe: ({}) arg1=0x1", True), (" end_repeat_nmi+0xf/0x53\n {}", True),
    ("RIP: 0010:{0}\nCall Trace:\n ? {0}", True), (" => asm_sysvec_apic_timer_interrupt+0x1/0x2\n => {}", True),
    ("Faulting instruction address: {}", True), ("BUG: KFENCE: use-after-free read in {}", True),
    ("[<c0000b78>] (__dabt_svc) from [<c0001234>] ({})", True), (" __irq_svc from {}", True),
    ("mce: [Hardware Error]: RIP 10:<ffffffff9a000046> {{{}}}", True),
    ("mce: [Hardware Error]: RIP !INEXACT! 10:<ffffffff9a000046> {{{}}}", True), ("RIP  [<ffffffff9a000046>] {}", True),
    ("unchecked MSR access error: RDMSR from 0x10 at rIP: 0xffffffff9a000046 ({})", True), ("TPC: <{}>", True),
    ("NMI backtrace for cpu 1 skipped: idling at {}", True), ("CPU 1 self-detected hard LOCKUP @ {}", True),
    (" IAOQ[0]: {}", True), ("TSTATE: 0000004411001605\nCall Trace:\n[<0000000000456789>] {}", True),
    ("WARNING: a.c:1 at {}, CPU#0: sh/1", True), (" end_repeat_nmi+0xf/0x53\n\n {}", True),
    ("RIP: 0010:{0}\nlr : {0}", False), ("RPC: <{}>", False),
    ("Last Breaking-Event-Address:\n {}", True),
    (" {}", False), ("lr : {}", False), ("[<0>] {}", False), (" => {}", False),
    ("BUG: KASAN: use-after-free in {}", False), (" #0: ffff8880 (&lock){{+.+.}}-{{3:3}}, at: {}", False),
    ("kmalloc: call_site={} ptr=0", False), (" ? asm_exc_page_fault+0x22/0x30\n {}", False),
    ("WARNING: CPU: 0 PID: 1 at a.c:1 {}()", False), (" el1h_64_irq_handler+0x18/0x24\n {}", False),
    ("hardirqs last  enabled at (7): asm_sysvec_call_function+0x1a/0x20\nhardirqs last disabled at (8): {}", False),
    (" asm_exc_page_fault+0x22/0x30\nRIP: 0033:0x7f0000001000\n\n {}", False),
])
def test_a_return_address_gives_the_line_of_the_call(crash, form, exact):
    last = crash.decode(form.format(crash.lr) + "\n").stdout.splitlines()[-1]
    line = re.search(rf"{re.escape(crash.lr)} (toy\.c:\d+)", last)[1]
    assert (line == toy.place("call")) != exact


@pytest.mark.parametrize("arch, machine, entry, is_entry", [
    ("mips", "mips", "handle_int", True),
    ("x86-64", "x86_64", "asm_fred_entrypoint_kernel", True), ("x86-64", "x86_64", "handle_exception", False),
    ("i386", "i686", "handle_exception", True), ("arm64", "aarch64", "el1h_64_error", True),
    ("arm64", "aarch64", "el1_irq", True), ("arm", "armv7l", "__und_svc_finish", True),
    ("s390x", "s390x", "io_int_handler", True), ("s390x", "s390x", "pgm_check_handler", True),
    ("ppc64", "ppc64le", "decrementer_common_virt", True),
    ("riscv64", "riscv64", "_new_vmalloc_restore_context_a0", True),
    ("s390x", "s390x", "mcck_int_handler", True), ("arm", "armv7l", "__fiq_svc", True),
    ("x86-64", "x86_64", "general_protection", True), ("x86-64", "x86_64", "common_interrupt", False),
])
def test_oopses_and_recordings_know_the_same_interrupt_entries(tmp_path, arch, machine, entry, is_entry):
    crash = Crash(toy.kernel(tmp_path, arch))
    assert (toy.place("call") in crash.decode(f" {entry}+0x10/0x20\n {crash.lr}\n").stdout) != is_entry

    text = toy.TARGETS[arch][2]
    names = ["_text", "handler", entry, "before", "victim", "_etext"]
    (tmp_path / "kallsyms").write_text("".join(f"{text + 0x100 * i:08x} T {name}\n" for i, name in enumerate(names)))
    recording = Recording(machine=machine)
    recording.kernel_map(text, 0x500)
    recording.sample(text + 0x100, text + 0x210, text + 0x400, time=1)
    output = ksym("script", "-i", "-", "--kallsyms", "kallsyms", "-F", "ip,sym,symoff", input=recording.as_pipe(),
                  text=False).stdout
    assert output.split()[-1] == (b"victim+0x0" if is_entry else b"before+0x100")


@pytest.mark.parametrize("machine, text, in_front, label, shown", [
    ("riscv64", 0xffffffff80000000, "ret_from_syscall_rejected", "ret_from_exception", "ret_from_exception+0x0"),
    ("mips", 0x80100000, "other", "ret_from_irq", "ret_from_irq+0x0"),
    ("x86_64", 0xffffffff81000000, "common_interrupt", "ret_from_intr", "common_interrupt+0x100"),
])
def test_a_handler_that_returns_to_a_label_was_entered_by_an_interrupt(tmp_path, machine, text, in_front, label, shown):
    names = ["_text", "handler", in_front, label, "before", "victim", "_etext"]
    (tmp_path / "kallsyms").write_text("".join(f"{text + 0x100 * i:08x} T {name}\n" for i, name in enumerate(names)))
    recording = Recording(machine=machine)
    recording.kernel_map(text, 0x600)
    recording.sample(text + 0x100, text + 0x300, text + 0x500, time=1)
    output = ksym("script", "-i", "-", "--kallsyms", "kallsyms", "-F", "ip,sym,symoff", input=recording.as_pipe(),
                  text=False).stdout
    assert output.decode().split()[1::2] == ["handler+0x0", shown, "victim+0x0"]


def test_the_psw_of_s390_is_past_all_but_a_fault(tmp_path):
    crash = Crash(toy.kernel(tmp_path, "s390x"))
    psw = (f"Krnl PSW : 0704c00180000000 {crash.lr_at:016x} ({crash.lr})\nCall Trace:\n"
           f" pgm_check_handler+0x11c/0x170\n {crash.lr}\n")
    for cause, is_past in (("monitor event: 0040 ilc:2 [#1] SMP\n", True), ("WARNING: CPU: 0 PID: 1\n", True),
                           ("illegal operation: 0001 ilc:1 [#1]\n", True), ("Oops: 0038 ilc:3 [#1]\n", False),
                           ("WARNING: CPU: 0 PID: 1\nCall Trace:\nwatchdog: BUG: soft lockup\n", False)):
        assert crash.decode(cause + HEADER + psw).stdout.count(toy.place("call")) == 2 * is_past, cause


def test_a_return_to_thumb_code_gives_the_line_of_the_call(tmp_path):
    crash = Crash(toy.kernel(tmp_path, "arm"))
    log = f"LR is at {crash.kernel.frame(crash.lr_at + 1)}\nlr : [<{crash.lr_at + 1:08x}>]\n"
    assert crash.decode(log).stdout.count(toy.place("call")) == 2


def test_a_frame_that_a_mailer_broke_gets_no_line_and_costs_no_other(crash):
    broken = f" {crash.lr[:-1]}=\n toy_read+0x1=\n toy_read+0x12/0x1\n"
    result = crash.decode(f"{broken} {crash.lr}\n")
    assert result.stdout == f"{broken} {crash.lr} {toy.place('call')}\n" and not result.stderr


def test_user_addresses_and_the_end_of_a_stack_raise_no_warning(crash):
    assert not crash.decode(f" {crash.lr}\nRIP: 0033:0x7f0000001000\n [<0000000000000000>] 0x0\n").stderr


@pytest.mark.parametrize("prefix", [
    b"", b"<4>[    5.123456][  T123] ", b"> > [ 5.1] ", b"Dec 25 08:00:01 h\xc3\xb6st kernel: [ 5.1] ",
    b"4,512,5123456,-;", b"2026-12-25T08:00:01+0000 host kernel: ", b"\xef\xbb\xbf", b"\xff\x00\x80 ",
    b"\x1b[32m[    5.123456] \x1b[0m",
])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_every_other_byte_passes_through(crash, prefix, ending):
    lines = ["", *(HEADER + crash.fill(FORMS["x86-64"][0])).splitlines(), crash.lr, "the end"]
    log = ending.join(prefix + line.encode() for line in lines)
    output = crash.decode(log, text=False).stdout

    assert output.count(f"{crash.lr} {toy.place('call')}".encode()) == 2 and b"<-- faulting" in output
    assert without_additions(output) == log
    assert output.count(b"\n") == output.count(ending)
    assert not prefix.startswith(b">") or all(line.startswith(b"> > ") for line in output.splitlines())


@pytest.mark.parametrize("save", [gzip.compress, lambda log: log.decode().encode("utf-16"),
                                  lambda log: gzip.compress(b"\xfe\xff" + log.decode().encode("utf-16-be"))])
def test_saved_forms(crash, tmp_path, save):
    log = f"{HEADER} {crash.lr}\n"
    (tmp_path / "log").write_bytes(save(log.encode()))
    assert crash.decode("", "log").stdout.lstrip("\ufeff") == f"{HEADER} {crash.lr} {toy.place('call')}\n"


def test_utf16_that_ends_inside_a_character(crash, tmp_path):
    (tmp_path / "log").write_bytes(f"{HEADER} {crash.lr}\nKernel panic".encode("utf-16")[:-1])
    assert crash.decode("", "log").stdout.startswith(f"{HEADER} {crash.lr} {toy.place('call')}\nKernel pani")


def test_the_size_chooses_among_namesakes(crash):
    frames = [crash.kernel.frame(start) for start in crash.kernel.addresses("twin")]
    assert frames[0] != frames[1]
    result = crash.decode(f" {frames[1]}\n {frames[0]}\n twin+0x0\n")
    assert re.findall(r" (\w+\.c):", result.stdout) == ["other.c", "toy.c"]
    assert "any of 2 functions" in result.stderr


@pytest.mark.parametrize("evidence, message", [
    (" other_entry+0x1/0x777\n", "other_entry was printed with size 0x777"),
    (HEADER.replace("toy", "else"), "for release 6.1.0-toy, but the kernel that ran is 6.1.0-else"),
    ("CPU: 0 PID: 7 Comm: sh Not tainted 6.5.0-9-generic #9~22.04.1-Ubuntu\n", "ran is 6.5.0-9-generic"),
    ("CPU: 0 PID: 1 Comm: init Not tainted 6.6.25 team/project#20\n", "ran is 6.6.25"),
    ("CPU: 0 PID: 1 Comm: init Not tainted 6.6.25 [#20](https://tracker.example/20)\n", "ran is 6.6.25"),
    ("CPU: 0 PID: 1 Comm: init Not tainted 6.6.25 !20\n", "ran is 6.6.25"),
    ("CPU: 0    Not tainted  (3.4.113 #1)\n", "ran is 3.4.113"),
    ("epc   : 8000044c\n", "ran on mips"),
    ("pstate: 60400005\n", "ran on arm64"),
])
def test_files_of_another_build_give_no_line(crash, evidence, message):
    log = f" {crash.lr}\n{evidence}"
    result = crash.decode(log, status=255)
    assert result.stdout == log and "another build" in result.stderr and message in result.stderr
    assert toy.place("call") in crash.decode(log, "--trust-symbols").stdout


@pytest.mark.parametrize("symbol", ["poke.llvm.8123456789012345678", "poke.26829", "poke.cfi", "poke$" + "0a" * 16])
def test_suffixes_that_the_kernel_does_not_print(tmp_path, symbol):
    kernel = toy.kernel(tmp_path, assembly=functions(("poke", 1), (symbol, 2), ("poke.cold", 3), ("end", 1)))
    assert ksym("decode", "-k", kernel.path, input="RIP: 0010:poke+0x1/0x2\nRIP: 0010:poke+0x0/0x1\n").stdout == (
        "RIP: 0010:poke+0x1/0x2 extra.s:2\nRIP: 0010:poke+0x0/0x1 extra.s:1\n")
    assert "another build" in ksym("decode", "-k", kernel.path, input=" poke+0x1/0x3\n", status=255).stderr


@pytest.mark.parametrize("stub, is_listed", [
    ("__far_veneer", False), ("__far_from_thumb", False), ("__AArch64ADRPThunk_far", False),
    ("00000001.long_branch.far", False), ("plain", True)])
def test_a_size_may_run_over_a_linkers_veneer(tmp_path, stub, is_listed):
    kernel = toy.kernel(tmp_path, assembly=functions(("early", 2), (stub, 2), ("late", 2)))
    result = ksym("decode", "-k", kernel.path, input=" early+0x1/0x4\n", status=255 * is_listed)
    assert ("extra.s:1" in result.stdout) != is_listed


BUILD_ID = "0123456789abcdef" * 2 + "01234567"


@pytest.mark.parametrize("own, printed, fits", [
    (BUILD_ID, "1400000003000000474e5500" + BUILD_ID[:16], True),
    (BUILD_ID, "0000001400000003474e5500" + BUILD_ID[:16], True),
    (BUILD_ID, "1400000003000000474e5500" + "ab" * 8, False),
    (BUILD_ID, "00" * 20, True), (BUILD_ID, "ab" * 20, False), (BUILD_ID[:16], BUILD_ID[:16] + "00" * 12, True),
])
def test_build_ids_as_kernels_print_them(tmp_path, own, printed, fits):
    crash = Crash(toy.kernel(tmp_path, build_id=own))
    module = toy.module(tmp_path / "toy.ko", own)
    for log in f"{HEADER[:-1]} {printed}\n {crash.lr}\n", f" {crash.lr} [toy {printed}]\n":
        result = crash.decode(log, "--module-path", module.path, status=0 if fits else 255)
        assert (toy.place("call") in result.stdout) == fits


def test_a_matching_build_id_outweighs_a_size(tmp_path):
    crash = Crash(toy.kernel(tmp_path, build_id=BUILD_ID))
    result = crash.decode(f"{HEADER[:-1]} {BUILD_ID}\n {crash.lr}0\n {crash.lr}\n")
    assert result.stdout.count(toy.place("call")) == 2 and not result.stderr


@pytest.mark.parametrize("modinfo, header, printed_id, fits", [
    ("vermagic=5.0.0-else SMP", "", f" {BUILD_ID}", True),
    ("vermagic=5.0.0-else SMP", "", "", True),
    ("vermagic=5.0.0-else SMP", HEADER, "", False),
    ("vermagic=5.0.0-else SMP modversions ", HEADER, "", True),
    ("vermagic=5.0.0-else SMP modversions \0intree=Y", HEADER, "", False),
    ("vermagic=5.0.0-else SMP modversions \0intree=Y", HEADER, f" {BUILD_ID}", True),
])
def test_a_module_of_another_release_in_a_folder(tmp_path, modinfo, header, printed_id, fits):
    crash = Crash(toy.kernel(tmp_path))
    toy.module(tmp_path / "toy.ko", BUILD_ID)
    (tmp_path / "modinfo").write_text(f"name=toy\0{modinfo}\0")
    (tmp_path / "versions").write_bytes(bytes(64))
    run("objcopy", "--add-section", ".modinfo=modinfo", *["--add-section", "__versions=versions"] * ("modv" in modinfo),
        "toy.ko", cwd=tmp_path)
    result = ksym("decode", "--module-path", tmp_path, input=f"{header} {crash.lr} [toy{printed_id}]\n",
                  status=0 if fits else 255)
    assert (toy.place("call") in result.stdout) == fits


def test_each_boot_is_judged_by_itself(crash):
    report = f"------------[ cut here ]------------\nBUG: in {crash.lr}\n{{}} {crash.lr}\n"
    other = report.format(HEADER.replace("toy", "else"))
    result = crash.decode(other + report.format(HEADER) + other)
    decoded = [toy.place("call") in line for line in result.stdout.splitlines() if crash.lr in line]
    assert decoded == [False, False, True, True, False, False]


def test_a_log_that_is_cut_keeps_its_lines(crash):
    assert toy.place("call") in crash.decode(f" {crash.lr}\n {crash.lr[:-1]}").stdout


def test_a_pipe_is_decoded_as_it_comes(crash):
    with subprocess.Popen([KSYM, "decode", "-k", crash.kernel.path], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as decoder:
        for _ in range(2):
            os.write(decoder.stdin.fileno(), f" {crash.lr}\n".encode())
            assert select.select([decoder.stdout], [], [], 60)[0]
            assert toy.place("call") in decoder.stdout.readline().decode()
    assert decoder.returncode == 0


def test_what_is_missing_is_named(crash):
    result = crash.decode(f" {crash.lr}\n f+0x1/0x2 [absent]\nCode: <0f> 0b\n", "--objdump", "/none")
    assert "absent" in result.stderr and "not disassembled" in result.stderr
    unknown = ksym("decode", input=f"{HEADER} {crash.lr}\n {crash.pc}\n", status=255).stderr
    assert unknown.count(f"no symbols of kernel {toy.RELEASE} were found") == 1
    assert "nothing to decode" in ksym("decode", input="hello\n").stderr
    assert "none.txt" in ksym("decode", "none.txt", status=255).stderr
    assert "nowhere" in ksym("decode", "-k", "nowhere", input=f" {crash.lr}\n", status=255).stderr
