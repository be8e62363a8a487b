"""Call chains whose start the kernel gets wrong: after the skid of a precise event, and around a link register."""

import json
import re
import struct
from pathlib import Path

import pytest

from support.programs import ksym, need, run
from support.recording import (CONTEXTS, IP_TID_TIME_CALLCHAIN_CPU_PERIOD, KERNEL, SAMPLE, SAMPLE_ID_ALL, USER,
                               Recording, record)
from support.user_code import BASE, build_id, code_segment

TEXT = 0xffffffff81000000
PRECISE, NO_KERNEL_CHAIN, EXACT_IP = 2 << 15, 1 << 21, 1 << 14
BRANCH_STACK, REGS_USER, CALL_STACK = 1 << 11, 1 << 12, 1 << 11
SOURCES = "--kallsyms", "kallsyms"


def functions(**bodies):
    """Each `@name` in a body marks an address."""
    text = "".join(f".globl {name}; .type {name},@function; {name}: .cfi_startproc; {body}; .cfi_endproc;"
                   f".size {name}, .-{name}\n" for name, body in bodies.items())
    return re.sub(r"(?<!,)@(\w+)", r".pushsection .marks; \1: .quad 1f; .popsection; 1: ", text).replace(";", "\n")


X86 = functions(leaf="@in_leaf nop; @later_in_leaf ret",
                other="@in_other ret",
                hidden="@in_hidden ret",
                mid="call leaf; @after_leaf call other; @after_other call *%rax; @in_mid ret",
                main="call mid; @in_main ret")
ARM64 = functions(leaf="@in_leaf ret",
                  mid="@prologue stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -8; mov x29, sp;"
                      "bl leaf; @after_leaf bl mid; @after_self ldp x29, x30, [sp], 16; .cfi_restore 30;"
                      ".cfi_def_cfa_offset 0; @epilogue ret",
                  main=".cfi_offset 30, -8; bl mid; @in_main ret")
PPC64 = functions(leaf="@in_leaf stdu 1, -32(1); .cfi_def_cfa_offset 32; @with_frame blr",
                  mid="mflr 0; std 0, 16(1); .cfi_offset lr, 16; @prologue stdu 1, -32(1); .cfi_def_cfa_offset 32;"
                      "@before_leaf bl leaf; nop; @after_leaf addi 1, 1, 32; .cfi_def_cfa_offset 0; @epilogue mtlr 0;"
                      ".cfi_restore lr; @restored blr",
                  main="bl mid; @in_main nop; blr",
                  start="bl main; @in_start nop")


class Profile:
    """Addresses are given by their marks; those that start with "k", and "zero", are in the kernel."""

    def __init__(self, machine, source, flags=0, fields=0, branch_type=0, registers=0):
        need("clang", "ld.lld")
        program = Path("app").resolve()
        run("clang", f"--target={machine}-linux-gnu", "-c", "-xassembler", "-", "-o", "app.o", input=source)
        run("ld.lld", "--build-id=sha1", "-e", "main", "app.o", "-o", program)
        offset, address, size = code_segment(program)
        marks_at = int(re.search(r"\.marks +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1], 16)
        self.at = {"k": TEXT + 0x210, "kcall": TEXT + 0x120, "k_after_call": TEXT + 0x220, "zero": 0}
        for place, name in re.findall(r"^(\w+) [nN?] (\w+)$", run("nm", program).stdout, re.MULTILINE):
            value, = struct.unpack_from("<Q", program.read_bytes(), marks_at + int(place, 16))
            self.at[name] = BASE + value - (address & -4096)
        Path("kallsyms").write_text("".join(f"{TEXT + 0x100 * n:x} T {name}\n" for n, name in
                                            enumerate(["_text", "entry", "vfs_read", "_etext"])))
        self.recording = Recording(machine=machine, event=struct.pack(
            "<IIQQQQQ24xQQ40x", 0, 128, 0, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | fields, 0, SAMPLE_ID_ALL | flags,
            branch_type, registers))
        self.recording.kernel_map(TEXT, 0x300)
        self.recording.comm(1, "app")
        self.recording.build_id(program, build_id(program), mode=USER)
        self.recording.map(program, BASE, (address % 4096 + size + 4095) & -4096, pid=1, pgoff=offset & -4096)

    def sample(self, ip, chain, *more, misc=0):
        words = []
        for mode in KERNEL, USER:
            part = [self.at[mark] for mark in chain.split() if (0 < self.at[mark] < TEXT) == (mode == USER)]
            words += [CONTEXTS[mode] % 2**64, *part] if part else []
        words = [len(words), *words, *(self.at.get(word, word) for word in more)]
        body = struct.pack(f"<QiiQQQ{len(words)}Q", self.at[ip], 1, 1, len(self.recording.records), 0, 1, *words)
        self.recording.records.append(record(SAMPLE, misc | (KERNEL if self.at[ip] > TEXT else USER), body))

    def check(self, *wanted, flags=()):
        """`script` locates each sample, while a folded export counts repeats by their hash."""
        self.recording.records += [each for each in self.recording.records if each[0] == SAMPLE] * 40
        self.recording.write("perf.data")
        script = ksym("script", "-F", "tid,ip,sym", *SOURCES, *flags).stdout.strip().split("\n\n")
        assert [" ".join(re.findall(r"^\t\s*\w+ (\S+)", each, re.MULTILINE)) for each in script[::41]] == list(wanted)
        folded = ksym("export", "--format", "folded", *SOURCES, *flags).stdout.splitlines()
        assert set(folded) == {f"app;{';'.join(stack.split()[::-1])} {41 * wanted.count(stack)}" for stack in wanted}


SKIDS = {
    "within the function": ("in_leaf", "later_in_leaf after_leaf in_main", "leaf mid main"),
    "into a callee": ("after_leaf", "in_other after_other in_main", "mid main"),
    "back to the caller": ("in_leaf", "after_leaf in_main", "leaf mid main"),
    "into the caller's next callee": ("in_leaf", "in_other after_other in_main", "leaf mid main"),
    "back from an indirect call": ("in_hidden", "in_mid in_main", "hidden mid main"),
    "into the kernel": ("in_leaf", "k kcall later_in_leaf after_leaf in_main", "leaf mid main"),
    "out of the kernel": ("k", "in_leaf after_leaf in_main", "vfs_read leaf mid main"),
    "back within the kernel": ("k", "kcall in_main", "vfs_read entry main"),
}


def test_a_precise_chain_starts_with_the_sampled_instruction():
    profile = Profile("x86_64", X86, PRECISE)
    for ip, chain, _ in SKIDS.values():
        profile.sample(ip, chain)
    profile.check(*(stack for _, _, stack in SKIDS.values()))

    ksym("data", "convert", "--to-json", "out.json", *SOURCES)
    chain = json.loads(Path("out.json").read_text())["samples"][3 * 41]["callchain"]
    assert [(int(entry["ip"], 16), entry["symbol"]) for entry in chain] == [
        (profile.at["in_leaf"], "leaf"), (profile.at["after_other"], "mid"), (profile.at["in_main"], "main")]


def test_frames_of_the_skid_do_not_count_as_depth():
    profile = Profile("x86_64", X86, PRECISE)
    profile.sample(*SKIDS["into the kernel"][:2])
    profile.check("leaf mid", flags=("--max-stack", 2))


def test_ibs_marks_its_samples_rather_than_its_event():
    profile = Profile("x86_64", X86)
    profile.sample("in_leaf", "after_leaf in_main", misc=EXACT_IP)
    profile.sample("in_leaf", "after_leaf in_main")
    profile.check("leaf mid main", "mid main")


def test_user_callchains_stay_without_the_kernel():
    profile = Profile("x86_64", X86, PRECISE | NO_KERNEL_CHAIN)
    profile.sample("k", "in_mid in_main")
    profile.check("mid main")


def test_the_lbr_follows_the_sampled_instruction_and_no_kernel_thread():
    profile = Profile("x86_64", X86, PRECISE, BRANCH_STACK, CALL_STACK)
    calls = 2, "after_leaf", "in_other", 0, "in_main", "in_mid", 0
    for ip, chain in ("in_other", "in_main"), ("in_other", "k in_main"), ("k", "k kcall"), ("k", "in_other"):
        profile.sample(ip, chain, *calls)
    profile.check("other mid main", "other mid main", "vfs_read entry", "vfs_read other mid main")


@pytest.mark.parametrize("signature", [0, 0x2d << 48])
def test_arm64_takes_the_link_register_where_it_holds_the_return_address(signature):
    profile = Profile("aarch64", ARM64, fields=REGS_USER, registers=1 << 30)
    cases = [("in_leaf in_main", "after_leaf", "leaf mid main"),
             ("in_leaf in_main", "in_main", "leaf main"),
             ("after_leaf in_main", "after_leaf", "mid main"),
             ("prologue", "in_main", "mid main"),
             ("epilogue", "in_main", "mid main"),
             ("prologue after_self in_main", "after_self", "mid mid mid main"),
             ("k kcall in_leaf in_main", "after_leaf", "vfs_read entry leaf mid main")]
    for chain, link, _ in cases:
        profile.sample(chain.split()[0], chain, 2, profile.at[link] | signature)
    profile.check(*(stack for _, _, stack in cases))


def test_ppc64_drops_the_stale_one_of_its_first_two_callers():
    profile = Profile("ppc64le", PPC64)
    cases = {"in_leaf after_leaf in_main in_start": "leaf mid main start",
             "with_frame after_leaf in_start in_main in_start": "leaf mid main start",
             "prologue in_main in_start": "mid main start",
             "before_leaf in_main in_main in_start": "mid main start",
             "after_leaf after_leaf in_main in_start": "mid main start",
             "restored in_main in_start": "mid main start",
             "epilogue after_leaf in_start": "mid start"}  # the kernel's chain has no trace of main
    for chain in cases:
        profile.sample(chain.split()[0], chain)
    profile.check(*cases.values())


def test_ppc64_drops_the_stale_callers_in_the_kernel():
    profile = Profile("ppc64le", PPC64)
    cases = {"k kcall zero": "vfs_read entry",
             "k zero kcall": "vfs_read entry",
             "k k_after_call kcall": "vfs_read entry",
             "k k_after_call zero kcall": "vfs_read vfs_read entry",
             "k kcall kcall in_leaf after_leaf in_main": "vfs_read entry entry leaf mid main"}
    for chain in cases:
        profile.sample("k", chain)
    profile.check(*cases.values())
