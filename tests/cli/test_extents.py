"""Which symbols of a kallsyms, a vmlinux or a .ko name code, and how far each reaches."""

import json
import struct

import pytest

from support import kernel_files
from support.kernel_files import Section
from support.programs import ksym

TEXT, MODULE = 0xffffffff81000000, 0xffffffffc0400000
CORE = f"{TEXT:x} T _stext\n{TEXT + 0x100:x} T seq_printf\n{TEXT + 0x1000:x} T _etext\n"
RELA, WRITABLE, R_PPC64_ADDR64 = 4, 3, 38


def resolve(*words):
    """(symbol, offset, owner) of each answer. A number is an address."""
    done = ksym("resolve", "--json", *(hex(word) if isinstance(word, int) else word for word in words), status=None)
    return [(row["symbol"], row.get("offset"), row.get("owner")) for row in map(json.loads, done.stdout.splitlines())]


def names(*words):
    return [symbol for symbol, _, _ in resolve(*words)]


def kallsyms(*lines):
    """The flag for a list with these modules' lines, each an address, a type, a name and an owner."""
    text = CORE + "".join(f"{address:x} {kind} {name}\t[{owner}]\n" for address, kind, name, owner in lines)
    return "--kallsyms", kernel_files.write("kallsyms", text.encode("latin-1"))


@pytest.mark.parametrize("kind", ["\0", "\x01", "\x1d", "1", "\x80", "\xff"])
def test_any_byte_may_be_the_type_of_a_modules_symbol(kind):
    listed = kallsyms((MODULE, kind, "$x", "fat"), (MODULE, "t", "fat_open", "fat"))
    assert names(*listed, TEXT + 0x104, MODULE + 4) == ["seq_printf", "fat_open"]


@pytest.mark.parametrize("kind, name", [("u", "seq_printf"), ("w", "seq_printf"),
                                        ("?", ".klp.sym.vmlinux.seq_printf,0")])
def test_a_livepatchs_imports_are_not_its_symbols(kind, name):
    listed = kallsyms((MODULE, "t", "patched", "patch"), (TEXT + 0x100, kind, name, "patch"))
    assert resolve(*listed, "seq_printf", MODULE + 4) == [("seq_printf", 0, "vmlinux"), ("patched", 4, "patch")]
    assert "patch" not in [owner for _, _, owner in resolve(*listed, name)]


@pytest.mark.parametrize("init", [MODULE - 0x2000, MODULE - 0x800000, MODULE + 0x13000])
def test_freed_init_code_names_nothing(init):
    listed = kallsyms((MODULE, "t", "raid_submit", "raid"), (MODULE + 0x100, "t", "raid_done", "raid"),
                      (MODULE + 0x10000, "t", "tape_open", "tape"), (init, "t", "tape_probe", "tape"),
                      (init + 0x80, "t", "init_module", "tape"))
    assert names(*listed, MODULE + 4, MODULE + 0x10004, init + 4, init + 0x84) == [
        "raid_submit", "tape_open", None, None]


def test_an_init_function_among_the_other_code_is_named():
    listed = kallsyms((MODULE, "t", "init_module", "tape"), (MODULE + 0x2040, "t", "tape_open", "tape"))
    assert names(*listed, MODULE + 4, MODULE + 0x2044) == ["init_module", "tape_open"]


@pytest.mark.parametrize("prefix", ["__kvm_nvhe_", "__pi_", "__efistub_"])
def test_mapping_symbols_with_a_prefix_name_no_code(prefix):
    markers = {f"{prefix}$d": 0x44, f"{prefix}$x.3": 0x48, f"{prefix}.Ltmp0": 0x4c}
    symbols = {f"{prefix}leave": (0x40, 0x10), **{name: (offset, 0) for name, offset in markers.items()}}
    vmlinux = kernel_files.vmlinux("vmlinux", TEXT, 0x100, symbols, machine="aarch64")
    listed = kernel_files.write("kallsyms", "".join(f"{TEXT + offset:x} t {name}\n" for name, (offset, _) in {
        "_stext": (0, 0), **symbols, "_etext": (0x100, 0)}.items()))
    for flags in (["-k", vmlinux], ["--kallsyms", listed]):
        assert set(names(*flags, *(TEXT + offset for offset in markers.values()))) == {f"{prefix}leave"}


def test_ppc64_functions_are_found_through_their_descriptors():
    text = Section(".text", 0x100, {"_stext": (0, 0), ".dotted": (0x80, 0x10), "_etext": (0x100, 0)}, address=TEXT)
    opd = Section(".opd", 48, {"plain": (0, 0x20), "dotted": (24, 24)}, address=TEXT + 0x1000, flags=WRITABLE,
                  data=struct.pack(">Q16xQ16x", TEXT + 0x40, TEXT + 0x80))
    kernel_files.write("vmlinux", kernel_files.elf(kernel_files.EXECUTABLE, [text, opd], None, "ppc64"))
    assert names("-k", "vmlinux", TEXT + 0x48, TEXT + 0x60, TEXT + 0x88, TEXT + 0x90) == [
        ".plain", None, ".dotted", None]

    # A separate debug file has the symbols, and not what they point at.
    opd.kind, opd.symbols = 8, {"plain": (0, 0x20), "other": (24, 0x10)}
    del text.symbols[".dotted"]
    kernel_files.write("vmlinux", kernel_files.elf(kernel_files.EXECUTABLE, [text, opd], None, "ppc64"))
    assert names("-k", "vmlinux", TEXT + 0x48) == [None]


def test_ppc64_descriptors_of_a_module_are_relocated():
    sections = [Section(".text", 0x100, {"start": (0, 0)}), Section(".opd", 24, {"poll": (0, 0x20)}, flags=WRITABLE),
                Section(".rela.opd", 24, flags=0, kind=RELA, info=2,
                        data=struct.pack(">QIIQ", 0, 1, R_PPC64_ADDR64, 0x40))]
    module = kernel_files.module("card.ko", "card", sections, machine="ppc64")
    modules = kernel_files.write("modules", f"card 4096 0 - Live {MODULE:#x}\n")
    assert names(*kallsyms(), "--proc-modules", modules, "--module-path", module, MODULE + 0x48) == [".poll"]


@pytest.mark.parametrize("mangled", [
    "_RNvNtCs1EKtwoKEMO2_6kernel5print11call_printk",
    "_RNvXs_NtCs1EKtwoKEMO2_6kernel3strNtB4_4CStrNtNtCs9WvNKsmaIx9_4core3fmt5Debug3fmt",
    "_RINvNtCs9WvNKsmaIx9_4core3ptr13drop_in_placeThmEECs1EKtwoKEMO2_6kernel",
    "_ZN6kernel5print11call_printk17h0123456789abcdefE",
])
def test_a_demangled_answer_can_be_asked_again(mangled):
    listed = "--kallsyms", kernel_files.write("kallsyms", CORE.replace("seq_printf", mangled))
    (name, _, _), = resolve(*listed, TEXT + 0x100)
    assert "::" in name
    assert resolve(*listed, name, f"vmlinux:{name}", f"{name}+0x10") == [
        (name, 0, "vmlinux"), (name, 0, "vmlinux"), (name, 16, "vmlinux")]
