"""Boot images name a kernel, in every layout of the table, container and compression."""

import bz2
import gzip
import json
import random
import struct

import pytest

from support import boot_image as images
from support import kernel_files as files
from support.caps import capped, refusal
from support.programs import ksym
from support.recording import Recording

OFFSET = 0x600000


def table_of(data):
    return ksym("resolve", "--system-map", "--vmlinux", files.write("image", data)).stdout.splitlines()


def expected(bits=64):
    return [f"{images.start_of(bits) + offset:0{bits // 4}x} {kind} {name}" for offset, kind, name in images.symbols()]


def addresses_and_names(lines):
    return [(int(line.split()[0], 16), line.split()[2]) for line in lines]


@pytest.mark.parametrize("layout", images.LAYOUTS)
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("order", "<>")
def test_every_layout_gives_the_whole_table(layout, bits, order):
    for relocated in {False, layout != "4.4"}:
        assert addresses_and_names(table_of(images.raw(layout, bits, order, relocated))) == \
            addresses_and_names(expected(bits))
        assert ksym("buildid-list", "image").stdout.split()[0] == images.BUILD_ID


@pytest.mark.parametrize("layout", images.LAYOUTS)
@pytest.mark.parametrize("bits, order", [(32, "<"), (32, ">"), (64, "<"), (64, ">")])
def test_wide_alignment_and_uncompressed_names(layout, bits, order):
    for wide, compressed in [(False, False)] + [(True, True), (True, False)] * layout.startswith("4."):
        assert table_of(images.raw(layout, bits, order, wide=wide, compressed=compressed)) == expected(bits)


def test_a_relocated_base_may_lie_anywhere():
    table = table_of(images.raw("4.19", relocated=True, wide=True, text=0x800))
    assert table[0].endswith("0800 T _stext") and table[1:] == expected()[1:]


def test_only_the_kernels_own_notes_give_the_build_id():
    kernel = images.raw(more=images.NOTES).replace(b"\x7fELF", b"blob")
    assert ksym("buildid-list", files.write("image", kernel)).stdout.split()[0] == images.BUILD_ID
    stripped = kernel.replace(files.note(images.BUILD_ID, "<"), bytes(36))
    assert images.VDSO_ID not in ksym("buildid-list", files.write("image", stripped), status=None).stdout


@pytest.mark.parametrize("layout", images.LAYOUTS)
def test_a_stripped_vmlinux_gives_the_whole_table(layout):
    for percpu in {False, layout not in ("4.4", "7.2")}:
        assert table_of(images.stripped_elf(layout, percpu)) == expected()


@pytest.mark.parametrize("compressor", images.COMPRESSORS)
def test_every_container_and_compression(compressor):
    compress = images.COMPRESSORS[compressor]
    arm64, arm = images.raw(header=images.ARM64_HEADER), images.raw(bits=32)
    bzimage = images.bzimage(images.sized(images.stripped_elf(), compressor))
    for data in (compress(arm64), bzimage, images.unified(bzimage), images.zboot(images.sized(arm64, compressor)),
                 images.unified(arm64)):
        assert table_of(data) == expected()
    zimage = images.zimage(images.sized(arm, compressor))
    for data in (zimage, images.uimage(zimage), images.uimage(compress(arm)), images.uimage(arm, multi=True)):
        assert table_of(data) == expected(32)


def test_the_kernel_is_found_among_other_files():
    kernel, initrd = images.raw(header=images.ARM64_HEADER), gzip.compress(b"070701" + bytes(50000))
    for data in (images.fit(kernel, initrd), images.fit(initrd, gzip.compress(kernel)),
                 images.padded(b"ANDROID!", 2048) + kernel + initrd):
        assert table_of(data) == expected()


def test_a_banner_among_the_literals_of_a_stream_is_no_kernel():
    payload = images.sized(images.raw(bits=32).replace(b"Linux version %s", bytes(16)), "lz4")
    assert f"Linux version {files.RELEASE[0]}".encode() in payload
    assert table_of(images.zimage(payload)) == expected(32)


def recording(build_id=images.BUILD_ID, bits=64):
    text = images.start_of(bits) + images.TEXT + OFFSET
    made = Recording(machine="aarch64" if bits == 64 else "armv7l")
    made.map("[kernel.kallsyms]_stext", text, 0x7200, pid=-1, pgoff=text, mode=1)
    made.build_id("[kernel.kallsyms]", build_id)
    made.sample(text + 0x20 * 7 + 4, time=1)
    made.write("perf.data")


def name(*args):
    return ksym("script", "-F", "ip,sym,symoff", *args).stdout.split()[-1]


@pytest.mark.parametrize("place", ["boot/vmlinuz-%s", "usr/lib/modules/%s/vmlinuz", "lib/modules/%s/vmlinuz"])
def test_it_is_found_in_a_tree_and_verified(place):
    recording()
    files.write(f"root/{place % files.RELEASE}", images.COMPRESSORS["gzip"](images.raw(header=images.ARM64_HEADER)))
    assert name("--symfs", "root") == "function_7+0x4"
    answer = ksym("resolve", "--json", "-i", "perf.data", "--symfs", "root", "function_7")
    assert json.loads(answer.stdout)["trust"] == "verified" and not answer.stderr


def test_thumb_code_is_disassembled_as_such():
    recording(bits=32)
    kernel = images.raw(bits=32, thumb=True, code=b"\x70\x47" * 0x100)
    image = files.write("zImage", images.zimage(gzip.compress(kernel)))
    assert ksym("annotate", "--stdio", "--vmlinux", image).stdout.count("bx") == 16


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout", [b"", bytes(80)], ids=["plain", "layout"])
def test_its_btf_gives_a_probe_its_arguments(order, layout):
    strings = b"\0int\0count\0function_7\0"
    types = struct.pack(order + "12I", 1, 1 << 24, 4, 1 << 24 | 32, 0, 13 << 24 | 1, 1, 5, 1, 11, 12 << 24, 2)
    header = struct.pack(order + "HBB5I", 0xeb9f, 1, 0, 32 if layout else 24, 0, len(types), len(types + layout),
                         len(strings)) + struct.pack(order + "2I", len(types), len(layout)) * bool(layout)
    kernel = images.raw("7.2", order=order, header=images.ARM64_HEADER, btf=header + types + layout + strings)
    assert "count=%x0:s32" in ksym("probe", "-k", files.write("image", kernel), "-D", "function_7 count").stdout


def test_the_cache_takes_it():
    recording()
    image = files.write("vmlinuz", images.zboot(images.sized(images.raw(header=images.ARM64_HEADER), "gzip")))
    assert name() == "[unknown]"
    ksym("buildid-cache", "--add", image)
    image.unlink()
    assert name() == "function_7+0x4"


@pytest.mark.parametrize("build_id", [images.VDSO_ID, "12" * 20])
def test_another_build_names_nothing(build_id):
    recording(build_id)
    image = files.write("image", images.raw(header=images.ARM64_HEADER))
    assert name("--vmlinux", image) == "[unknown]"
    assert "build id" in ksym("script", "--vmlinux", image).stderr


def test_the_printed_table_is_a_system_map():
    recording()
    files.write("System.map", "\n".join(table_of(images.raw())) + "\n")
    assert ksym("resolve", "--system-map", "--kallsyms", "System.map").stdout.splitlines() == expected()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1:]


def test_each_fault_has_its_message():
    kernel = images.raw(header=images.ARM64_HEADER)
    payload = images.sized(kernel, "xz")
    for data, cause in (
            (images.zboot(images.sized(images.raw(has_table=False), "gzip")), "without CONFIG_KALLSYMS"),
            (images.bzimage(payload)[:-100], "the bzImage is cut short"),
            (images.bzimage(flipped(payload, len(payload) // 2)), "xz data is damaged"),
            (images.bzimage(bz2.compress(kernel)), "compressed with bzip2"),
            (images.zimage(b"\x89LZO" + bytes(1000)), "compressed with something other than"),
            (images.zimage(b"\x89LZO\0\r\n\x1a\n\x10\x40Linux version 6.1"), "compressed with something other than"),
            (images.zboot(images.COMPRESSORS["lz4-frame"](kernel)[:-9]), "LZ4 data is cut short"),
            (flipped(kernel, images.DATA + 0x3000), "table is damaged, or has an unknown layout"),
            (kernel[:-100], "cut short or damaged"),
            (b"some text\n", "not an ELF file or a boot image")):
        message = refusal("resolve", "--vmlinux", files.write("image", data), "function_7")
        assert "image: " in message and cause in message


def test_a_cut_image_gives_all_symbols_or_none():
    kernel = images.raw("6.1")
    for size in random.Random(1).sample(range(images.DATA, len(kernel)), 30):
        result = capped("resolve", "--system-map", "--vmlinux", files.write("image", kernel[:size]), status=None)
        assert (result.returncode, len(result.stdout.splitlines())) in ((255, 0), (0, len(expected())))


def test_layers_are_limited():
    data = images.raw()
    for _ in range(7):
        data = images.uimage(data)
    assert "limit of 6 layers" in refusal("resolve", "--vmlinux", files.write("image", data), "function_7")
