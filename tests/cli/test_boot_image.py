"""Boot images name a kernel, in every layout of the table, container and compression."""

import bz2
import json
import random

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


def recording(build_id=images.BUILD_ID):
    text = images.start_of(64) + images.TEXT + OFFSET
    made = Recording(machine="aarch64")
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
