"""The limits on symbol files in docs/limits.md, under caps on memory and time. See also test_limits.py."""

import lzma
import os
import struct
import zlib
from pathlib import Path

import pytest

from support import kernel_files, oversized, toy
from support.caps import capped, is_sanitized, refusal
from support.kernel_files import ALLOCATED, RELOCATABLE, Section
from support.oversized import TEXT, data_section, names, resolve_lines
from support.user_code import address_of, compile_c, sample_at

COMPRESSED, RELA, ZLIB, ZSTD = 0x800, 4, 1, 2
MAPPING = 4096  # megabytes: the private mapping of a hole counts against the cap, though it takes no memory


def packed_info(method, size, data):
    return data_section(".debug_info", struct.pack("<IIQQ", method, 0, size, 1) + data, COMPRESSED)


@pytest.mark.parametrize("method, size, said", [
    (ZLIB, (2 << 30) + 1, "larger than the limit of 2048 MiB"),
    (ZSTD, 1 << 62, "larger than the limit of 2048 MiB"),
    (ZLIB, 16 << 20, "more than the limit of 256 times its size"),
    (ZLIB, 1 << 20, "the zlib data is damaged"),
])
def test_a_compressed_debug_section_costs_only_the_lines(method, size, said):
    oversized.vmlinux(packed_info(method, size, zlib.compress(bytes(16 << 20))))
    name, why = resolve_lines(megabytes=128).splitlines()
    assert " only+0x0" in name and "vmlinux: .debug_info: " in why and said in why


def test_a_debug_section_to_relocate():
    relocations = Section(".rela.debug_info", 24, flags=0, kind=RELA)
    sections = [Section(".text", 64, {"only": (0, 64)}), data_section(".debug_info", b"\0"), relocations]
    data = bytearray(kernel_files.elf(RELOCATABLE, sections, None, "x86_64"))
    struct.pack_into("<I", data, oversized.header_of(data, ".rela.debug_info") + 44, 2)  # its target
    Path("big.ko").write_bytes(data)
    oversized.stretch("big.ko", ".debug_info", (2 << 30) + 1)
    said = capped("resolve", "--lines", "--module-path", "big.ko", "only", megabytes=2 * MAPPING).stdout
    assert " only+0x0" in said and ".debug_info: it is larger than the limit of 2048 MiB" in said


@pytest.mark.parametrize("code, fits", [(31, True), (33, False)], ids=["192 MiB", "384 MiB"])
def test_the_window_of_xz(code, fits):
    data = bytearray(lzma.compress(f"{TEXT:x} T wide\n{TEXT + 16:x} T _etext\n".encode(), preset=0))
    data[16] = code  # the dictionary's size, in the first block's header
    struct.pack_into("<I", data, 20, zlib.crc32(data[12:20]))
    Path("list.xz").write_bytes(data)
    result = capped("resolve", "--kallsyms", "list.xz", hex(TEXT), status=0 if fits else 255)
    assert " wide+" in result.stdout if fits else "window above the limit of 256 MiB" in result.stderr


TABLES = [(".symtab", 24 * ((1 << 25) + 1), "more than the limit of 33554432 symbols"),
          (".strtab", (1 << 30) + 1, "symbol names take more than the limit of 1024 MiB")]


@pytest.mark.parametrize("section, size, said", TABLES)
def test_the_symbols_of_a_vmlinux(section, size, said):
    oversized.stretch(oversized.vmlinux(), section, size)
    assert said in refusal("resolve", "-k", "vmlinux", hex(TEXT), megabytes=MAPPING)


@pytest.mark.parametrize("section, size, said", TABLES)
def test_the_symbols_of_a_program(section, size, said):
    oversized.program(Section(".text", 64, {"only": (0, 64)}))
    oversized.sample_program(0)
    assert names() == (["only"], "")
    oversized.stretch("app", section, size)
    found, warning = names(megabytes=MAPPING)
    assert found == ["[unknown]"] and said in warning
    assert said in capped("explain", megabytes=MAPPING).stdout


def test_segments():
    data = bytearray(oversized.vmlinux().read_bytes())
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<HH", data, 54, 56, 0xffff)  # so the count is in the first section's header
    struct.pack_into("<I", data, struct.unpack_from("<Q", data, 40)[0] + 44, (1 << 22) + 1)
    with open("vmlinux", "wb") as file:
        file.write(data)
        file.truncate(256 << 20)
    assert "limit of 4194304 segments" in refusal("resolve", "-k", "vmlinux", hex(TEXT))


def test_mini_debug_info_is_a_compressed_file_like_any_other():
    bomb = data_section(".gnu_debugdata", lzma.compress(bytes(1 << 20), preset=0) * 40)
    oversized.strip(oversized.program(Section(".text", 64), bomb))
    oversized.sample_program(0)
    found, warning = names(megabytes=128)
    assert found == ["[unknown]"] and "(minidebuginfo): not used" in warning and "256 times its size" in warning


def test_plt_stubs():
    """Each stub jumps through a slot of its own, which an indirect function fills."""
    limit, irelative = 1 << 18, 37
    slots = [oversized.FIRST_OFFSET + 8 * n + 6 for n in (limit - 1, limit)]
    relocations = b"".join(struct.pack("<3Q", slot, irelative, 0x42) for slot in slots)
    oversized.program(Section(".plt", 8 * (limit + 2), data=b"\xff\x25\0\0\0\0\x66\x90" * (limit + 2)),
                      Section(".rela.plt", len(relocations), flags=ALLOCATED, kind=RELA, data=relocations))
    oversized.sample_program(8 * (limit - 1), 8 * limit)
    assert names()[0] == ["*ABS*+0x42@plt", "[unknown]"]


def cplus(size):
    return f"_ZN1a{size - 11}{'b' * (size - 11)}Ev"


def rust(size):
    return f"_RNvC1a{size - 11}{'b' * (size - 11)}"


def repeated(times):
    """A C++ name that spells one argument of 504 letters many times."""
    return f"_Z1fI504{'b' * 504}{'S0_' * (times - 1)}Evv"


@pytest.mark.parametrize("within, past", [(cplus(1024), cplus(1025)), (rust(4095), rust(4096)),
                                          (repeated(129), repeated(130))], ids=["C++", "Rust", "result"])
def test_a_name_to_demangle(within, past):
    Path("kallsyms").write_text(f"{TEXT:x} T {within}\n{TEXT + 16:x} T {past}\n{TEXT + 32:x} T _etext\n")
    first, second = capped("resolve", "--kallsyms", "kallsyms", hex(TEXT), hex(TEXT + 16)).stdout.splitlines()
    assert first.split()[1].startswith(("a::bbb", "f<bbb")) and f" {past}+" in second


def nested(depth):
    """A program that inlines `inner` so many blocks deep into `main`."""
    source = ("static inline __attribute__((always_inline)) void inner(volatile int *at) { ++*at; }\n"
              f"int main(void) {{ {'{ volatile int a = 0;' * depth} inner(&a); {'}' * depth} }}\n")
    return compile_c("app", source, "-O0", "-g")


@pytest.mark.parametrize("depth, has_lines", [(500, True), (513, False)])
def test_entries_inside_one_another(depth, has_lines):
    sample_at(nested(depth), [address_of("app", "main")])
    result = capped("script", "-F", "ip,sym,srcline")
    assert " main" in result.stdout and ("stdin>:2" in result.stdout) == has_lines
    assert ("nest deeper than the limit of 512" in result.stderr) != has_lines


def test_entries_inside_one_another_for_a_probe():
    assert "p:probe_app/inner " in capped("probe", "-x", nested(120), "-D", "inner").stdout
    assert "has no function inner" in refusal("probe", "-x", nested(129), "-D", "inner")


def test_a_source_file():
    Path("app.c").write_text("int main(void) { return 0; /* the text */ }\n")
    sample_at(compile_c("app", '#include "app.c"\n', "-g"), [address_of("app", "main")])
    assert "the text" in capped("annotate").stdout

    with open("app.c", "ab") as file:
        file.truncate((64 << 20) + 1)
    os.utime("app.c", (0, 0))  # a source that is newer than its program is not read
    result, said = capped("annotate"), "app.c: larger than the limit of 64 MiB"
    assert "ret" in result.stdout and "the text" not in result.stdout and said in result.stderr
    assert said in refusal("probe", "-x", "app", "-L", "main")


def test_a_function_to_annotate():
    size = (4 << 20) + 1
    oversized.program(Section(".text", 16 + size, {"small": (0, 1), "huge": (16, size)}, data=b"\xc3"))
    oversized.sample_program(0, 16)
    result = capped("annotate")
    assert "small" in result.stdout and "huge" not in result.stdout
    assert "huge is larger than the limit of 4 MiB" in result.stderr


STARVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
void *__libc_realloc(void *, size_t);
/* libdw starts each thread's pool by making room in a list. */
void *realloc(void *old, size_t size)
{
    Dl_info caller;
    if (!dladdr(__builtin_return_address(0), &caller) || !strstr(caller.dli_fname, "/libdw."))
        return __libc_realloc(old, size);
    errno = ENOMEM;
    return NULL;
}
"""


@pytest.mark.parametrize("command", [["resolve", "--lines", "toy_read"], ["probe", "-D", "toy_read:1"],
                                     ["probe", "-L", "toy_read"], ["probe", "-V", "toy_read"]], ids=" ".join)
def test_libdw_out_of_memory(monkeypatch, command):
    if is_sanitized():
        pytest.skip("a sanitizer has an allocator of its own")
    kernel = toy.kernel(Path.cwd())
    monkeypatch.setenv("LD_PRELOAD", str(compile_c("starver.so", STARVER, "-shared", "-fPIC")))
    assert "out of memory" in refusal(*command, "-k", kernel.path)
