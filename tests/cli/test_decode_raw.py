"""ksym decode, on the logs of kernels without kallsyms."""

import re
from pathlib import Path

import pytest

from support import toy
from support.oops import HEADER, Crash
from support.programs import ksym, run

CALLS = {"x86-64": "call callee", "i386": "call *%eax", "arm": "bl callee", "arm64": "blr x1", "ppc64": "bctrl",
         "riscv64": "jal callee", "mips": "jal callee", "mips64": "jalr $2"}


@pytest.fixture(scope="module")
def crash(tmp_path_factory):
    return Crash(toy.kernel(tmp_path_factory.mktemp("toy")))


def callers(arch, first=0):
    """Eight functions of uneven sizes. Each has one call, which returns 16 bytes before its end."""
    return "callee: nop\n" + "".join(f"caller{i}: .rept {first + 11 + 13 * i}; nop; .endr; {CALLS[arch]}; .space 16\n"
                                     for i in range(8)) + "caller8: nop\n"


def returns(kernel):
    return [kernel.address(f"caller{i + 1}") - 16 for i in range(8)]


def trace(addresses, suffix=""):
    return "Call Trace:\n" + "".join(f"[<{address:08x}>] {address:#010x}{suffix}\n" for address in addresses)


def named(output):
    return re.findall(r"(\w+)\+0x\w+ \S+:\d+", output)


def test_raw_addresses(crash):
    def panic(kaslr, offset_line=True):
        log = f"RIP: 0010:{crash.store_at + kaslr:#x}\n [<{crash.lr_at + kaslr:x}>]\n ? 0xffffffffc0001000\n"
        return log + offset_line * f"Kernel Offset: {kaslr:#x} from 0xffffffff81000000 (relocation range: 0x0)\n"

    def names(output):
        return re.findall(r"(\w+\+\w+) (\S+)$", output, re.MULTILINE)

    wanted = [(crash.pc.split("/")[0], toy.place("crash")), (crash.lr.split("/")[0], toy.place("call"))]
    assert names(crash.decode(panic(0x1e000000) + panic(0x200000)).stdout) == wanted * 2
    assert names(crash.decode(panic(0x400000, False), "--kernel-offset", "400000").stdout) == wanted
    assert names(crash.decode(panic(0, False) + "Kernel Offset: disabled\n").stdout) == wanted

    paired = f" [<{crash.lr_at + 0x400000:x}>] {crash.lr}\n"
    assert names(crash.decode(panic(0x400000, False) + paired).stdout) == wanted

    unknown = crash.decode(panic(0x200000) + panic(0x200000, False))
    assert names(unknown.stdout) == wanted and "--kernel-offset" in unknown.stderr


@pytest.mark.parametrize("arch", CALLS)
def test_return_addresses_must_follow_calls(tmp_path, arch):
    kernel = toy.kernel(tmp_path, arch, assembly=callers(arch))
    log = HEADER + trace(returns(kernel))
    result = ksym("decode", "-k", kernel.path, input=log)
    assert named(result.stdout) == [f"caller{i}" for i in range(8)] and not result.stderr

    rebuilt = toy.kernel(tmp_path, arch, assembly=callers(arch, first=3))
    result = ksym("decode", "-k", rebuilt.path, input=log, status=255)
    assert result.stdout == log and "return addresses follow no call" in result.stderr
    assert named(ksym("decode", "-k", rebuilt.path, "--trust-symbols", input=log).stdout)


def test_a_short_trace_is_refused_or_named_with_its_counts(tmp_path):
    kernel = toy.kernel(tmp_path, "mips", assembly=callers("mips"))
    first, second, third, *_ = returns(kernel)
    assert "2 of 3" in ksym("decode", "-k", kernel.path, input=trace([first, second - 8, third - 8]), status=255).stderr
    result = ksym("decode", "-k", kernel.path, input=trace([first]))
    assert named(result.stdout) == ["caller0"] and "little to test" in result.stderr


def test_the_code_line_must_be_the_code_at_the_pc(tmp_path):
    kernel = toy.kernel(tmp_path, "mips", assembly="\n".join(["poke:", *(f"sw $2, {4 * i}($4)" for i in range(20))]))
    code = "Code: ac820000  ac820004  ac820008 <ac82000c> ac820010  ac820014 \n"

    def decode(offset):
        pc = kernel.address("poke") + offset
        return ksym("decode", "-k", kernel.path, input=f"epc   : {pc:08x} {pc:#x}\n{code}")

    assert "poke+0xc extra.s:5" in decode(0xc).stdout
    assert "poke" not in decode(0x20).stdout and "other code than the log's" in decode(0x20).stderr


def test_the_register_lines_of_each_architecture(tmp_path):
    crash = Crash(toy.kernel(tmp_path, "mips"))
    for pc, lr in (("epc   : {0:08x} {0:#x}", "ra    : {0:08x} {0:#x}"), ("pc : {:#x}", "lr : {:#x}"),
                   ("PC is at {:#x}", "kern.warn kernel:  {:#x}"),
                   ("Faulting instruction address: {:#x}", "WARNING: CPU: 0 PID: 1 at a.c:1 {:#x}")):
        output = crash.decode(f"{pc.format(crash.store_at)}\n{lr.format(crash.lr_at)}\n").stdout
        assert named(output) == ["toy_crash", "toy_read"] and toy.place("store") in output


def test_other_numbers_are_no_frames(crash):
    log = f" {crash.lr}\nKernel Offset: disabled\nPHYS_OFFSET: 0x80000000\nCPU features: {crash.lr_at:#x}\n"
    result = crash.decode(log)
    assert result.stdout.count("toy.c") == 1 and not result.stderr


def test_a_pointer_to_a_function_is_named_after_that_function(tmp_path):
    kernel = toy.kernel(tmp_path, "arm", assembly=callers("arm"))
    log = (f"Function entered at [<{kernel.address('caller3'):08x}>] from [<{returns(kernel)[5]:08x}>]\n"
           + trace([kernel.address("caller2")]))
    assert named(ksym("decode", "-k", kernel.path, input=log).stdout) == ["caller3", "caller5", "caller2"]


def test_the_frame_below_a_raw_interrupt_entry_is_an_instruction(tmp_path):
    kernel = toy.kernel(tmp_path, "mips", assembly="handle_int: jal victim; nop\nvictim: nop\nnop\nend: nop")
    log = trace([kernel.address("handle_int") + 8, kernel.address("victim") + 4])
    assert "victim+0x4 extra.s:3" in ksym("decode", "-k", kernel.path, input=log).stdout


def test_a_relocatable_kernel_needs_its_offset(tmp_path):
    kernel = toy.kernel(tmp_path, "mips", assembly=callers("mips") + "relocate_kernel: nop")
    assert "--kernel-offset" in ksym("decode", "-k", kernel.path, input=trace(returns(kernel)), status=255).stderr

    moved = trace(address + 0x230000 for address in returns(kernel))
    assert len(named(ksym("decode", "-k", kernel.path, input=moved + "Kernel relocated by 0x230000\n").stdout)) == 8
    hashed = ksym("decode", "-k", kernel.path, input=moved + "Kernel relocated by 0x3e6ee6ae\n", status=255)
    assert "--kernel-offset" in hashed.stderr


def test_a_kallsyms_with_kaslr_is_not_taken_to_be_of_the_same_boot():
    names = ["_text", "_stext", "first", "kaslr_get_random_long", "_etext"]
    Path("kallsyms").write_text("".join(f"{0xffffffff9a000000 + 0x100 * i:x} T {x}\n" for i, x in enumerate(names)))
    log = trace([0xffffffff9a000210])
    assert "--trust-symbols" in ksym("decode", "--kallsyms", "kallsyms", input=log, status=255).stderr
    assert "first+0x10" in ksym("decode", "--kallsyms", "kallsyms", "--trust-symbols", input=log).stdout


@pytest.mark.parametrize("base, frames, is_named", [
    ("82b60000", 1, True), ("3e6ee6ae", 8, True), ("(ptrval)", 8, True), ("3e6ee6ae", 1, False)])
def test_openwrts_modules(tmp_path, base, frames, is_named):
    """OpenWrt prints a module's size, and its base as a pointer, which is normally hashed."""
    kernel = toy.kernel(tmp_path, "mips", assembly="padding: .rept 3000; nop; .endr\n" + callers("mips"))
    run("ld.lld", "-r", "-o", "wifi.ko", "extra.o", cwd=tmp_path)
    offsets = returns(toy.read_symbols(tmp_path / "wifi.ko"))[:frames]
    log = HEADER + trace((0x82b60000 + offset for offset in offsets), f" [wifi@{base}+0x96e0]")
    result = ksym("decode", "-k", kernel.path, "--module-path", "wifi.ko", input=log, status=0 if is_named else 255)
    assert named(result.stdout) == [f"caller{i}" for i in range(frames * is_named)]
    assert is_named or "hides where it was loaded" in result.stderr
