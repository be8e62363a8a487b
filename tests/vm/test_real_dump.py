"""Memory dumps of a real kernel give its own answers, and never those of another boot or moment."""

import contextlib
import json
import gzip
import mmap
import os
import random
import re
import shutil
import struct

import pytest

from support import dump
from support.oops import with_raw_addresses
from support.programs import ksym
from support.recording import GUEST_KERNEL, KERNEL, Recording

LINKED_TEXT = 0xffffffff81000000


@pytest.fixture(scope="module")
def boots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    yield dump.take(folder)
    shutil.rmtree(folder)


@contextlib.contextmanager
def edited(boot):
    """Makes "edited", a copy of the boot's dump, and yields its bytes."""
    with open(shutil.copyfile(boot.elf, "edited"), "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield data


def vmcoreinfo_at(data):
    """Where the pages lie that start with such a text."""
    first_page = struct.unpack_from("<Q", data, struct.unpack_from("<Q", data, 32)[0] + 56 + 8)[0]
    return [found.start() for found in re.finditer(rb"OSRELEASE=\d", data) if (found.start() - first_page) % 4096 == 0]


def code(text):
    rows = [line.split() for line in text.splitlines()]
    return {(int(row[0], 16), *row[2:]) for row in rows if row[1] in "tTwW" and row[-1] != "[bpf]"}


def functions(boot, *owner):
    """The address and name of each function that has no alias."""
    rows = [row for row in code(boot.read("kallsyms")) if row[2:] == owner]
    names = {}
    for address, name, *_ in rows:
        names.setdefault(address, []).append(name)
    end = boot.address("_etext") if not owner else 2**64
    return sorted((address, found[0]) for address, found in names.items() if len(found) == 1 and address < end)


def record(samples, mode=GUEST_KERNEL, recording=None):
    recording = recording or Recording()
    for time, (address, _) in enumerate(samples, 1):
        recording.sample(address, time=time, pid=7, mode=mode)
    recording.write("perf.data")
    return [name for _, name in samples]


def date_recording(boot, seconds):
    """Makes the recording end so long after the boot's dump."""
    os.utime("perf.data", (os.stat(boot.elf).st_mtime + seconds,) * 2)


def busy(boot):
    return random.Random(1).sample(functions(boot), 300)


def named(*flags):
    result = ksym("script", "--no-inline", "-F", "ip,sym", *flags)
    return [line.split()[-1] for line in result.stdout.splitlines() if line], result.stderr


def offset_of(boot):
    return boot.address("_text") - LINKED_TEXT


def need_two_offsets(boots):
    if offset_of(boots.first) == offset_of(boots.second):
        pytest.skip("KASLR chose the same offset twice")


@pytest.mark.parametrize("form", ["elf", "kdump"])
def test_a_dump_has_the_symbols_of_the_running_boot(boots, form):
    boot = boots.second
    printed = ksym("resolve", "--system-map", "--vmcore", getattr(boot, form))
    assert code(printed.stdout) == code(boot.read("kallsyms")) and not printed.stderr


def test_identity_offset_and_sections(boots):
    boot = boots.second
    text = ksym("explain", "--vmcore", boot.elf, "hot_noinstr").stdout
    core_id, module_id, *_ = re.findall(r"build id +(\w+)", text)
    assert bytes.fromhex(core_id) in (boot.out / "notes").read_bytes()
    assert module_id == ksym("buildid-list", boots.kernel.test_module("ksym_hot")).stdout.strip()
    assert boots.kernel.release in text and re.search(rf"\s0x{offset_of(boot):x}\n", text)
    assert re.search(rf"section +{boot.read('noinstr').strip()}-\S+ \.noinstr\.text", text)
    size, base = re.search(r"^ksym_hot (\d+) .* (0x\w+)", boot.read("modules"), re.MULTILINE).groups()
    assert f"[ksym_hot] {base}-{int(base, 16) + int(size):#x}" in text


def test_the_vmcoreinfo_of_an_earlier_boot_is_passed_over(boots):
    with edited(boots.first) as data:
        stale = [data[at:at + 4096] for at in vmcoreinfo_at(data)]
    with edited(boots.second) as data:
        free = (at for at in range(vmcoreinfo_at(data)[0] % 4096 + (1 << 20), len(data), 4096)
                if not any(data[at:at + 4096]))
        for text, at in zip(stale, free):
            data[at:at + 4096] = text
        assert len(vmcoreinfo_at(data)) > len(stale) > 0
    assert code(ksym("resolve", "--system-map", "--vmcore", "edited").stdout) == code(boots.second.read("kallsyms"))


def test_a_vmcoreinfo_note_is_used(boots):
    with edited(boots.second) as data:
        pages = vmcoreinfo_at(data)
        text = data[pages[0]:pages[0] + 4096].partition(b"\0")[0]
        note = struct.pack("<3I12s", 11, len(text), 0, b"VMCOREINFO") + text + bytes(-len(text) % 4)
        for at in pages:
            data[at:at + 4096] = note.ljust(4096, b"\0")
        struct.pack_into("<5Q", data, struct.unpack_from("<Q", data, 32)[0] + 8, pages[0], 0, 0, len(note), len(note))
    assert "hot_text+0x0" in ksym("resolve", "--vmcore", "edited", "hot_text").stdout


def test_a_kernel_that_no_cpu_runs_is_refused(boots):
    with edited(boots.second) as data:
        rip = data.find(b"CORE\0") + 8 + 112 + 16 * 8
        struct.pack_into("<Q", data, rip, 0xffffffff80000010)
    assert "left from an earlier boot" in ksym("resolve", "--vmcore", "edited", "schedule", status=None).stderr


def test_without_btf_only_the_modules_are_missing(boots):
    with edited(boots.second) as data:
        for found in [found.start() for found in re.finditer(rb"\x9f\xeb\x01\0\x18\0\0\0", data)]:
            data[found] = 0
    result = ksym("resolve", "--vmcore", "edited", "schedule")
    assert f"{boots.second.address('schedule'):#x}" in result.stdout and "has no BTF" in result.stderr


@pytest.mark.parametrize("form, size, cause", [("elf", 1 << 20, "cut short: it holds no VMCOREINFO"),
                                               ("elf", 3, "not a memory dump"), ("kdump", 1 << 20, "cut short")])
def test_a_dump_that_is_cut_short(boots, form, size, cause):
    with open(getattr(boots.second, form), "rb") as whole, open("cut", "wb") as cut:
        cut.write(whole.read(size))
    result = ksym("resolve", "--vmcore", "cut", "schedule", status=None)
    assert result.returncode and re.search(f"cut: not used: .*{cause}", result.stderr)


def test_no_module_is_partial_in_a_dump_that_is_cut_short(boots):
    whole = {row for row in code(boots.second.read("kallsyms")) if row[-1] == "[ksym_hot]"}
    with edited(boots.second) as data:
        ends = [found.start() for found in re.finditer(rb"\0hot_custom\0", data)]
    assert ends
    for end in reversed(ends):
        os.truncate("edited", end)
        result = ksym("resolve", "--system-map", "--vmcore", "edited", status=None)
        found = {row for row in code(result.stdout) if row[-1] == "[ksym_hot]"}
        assert found == whole or (not found and "cut short" in result.stderr)


def test_a_dump_with_overlapping_segments(boots):
    result = ksym("resolve", "--vmcore", boots.second.paged, "hot_text")
    assert f"{boots.second.address('hot_text'):#x}" in result.stdout


def test_a_dump_in_the_wrong_place_or_form(boots):
    assert "it is a memory dump" in ksym("resolve", "--vmlinux", boots.second.elf, "schedule", status=None).stderr
    with open(boots.second.elf, "rb") as whole, gzip.open("dump.gz", "wb") as packed:
        packed.write(whole.read(4096))
    assert "unpack it first" in ksym("resolve", "--vmcore", "dump.gz", "schedule", status=None).stderr


def test_a_guest_and_its_modules(boots):
    expected = record(busy(boots.second) + functions(boots.second, "[ksym_hot]"))
    date_recording(boots.second, -3600)
    assert named("--guestvmcore", boots.second.kdump)[0] == expected


def test_a_module_in_a_dump_from_before_the_recording_must_fit(boots):
    expected = record(busy(boots.second) + [(boots.second.address("hot_text") + 17, "hot_text")])
    date_recording(boots.second, 60)
    names, warnings = named("--guestvmcore", boots.second.elf)
    assert names == expected[:-1] + ["[unknown]"] and "older than the recording" in warnings
    assert named("--guestvmcore", boots.second.elf, "--trust-symbols")[0] == expected


def test_the_dump_of_another_boot_names_a_guest_only_with_its_offset(boots):
    need_two_offsets(boots)
    expected = record(busy(boots.second) + functions(boots.second, "[ksym_hot]")[:1])
    names, warnings = named("--guestvmcore", boots.first.elf)
    assert set(names) == {"[unknown]"} and "another b" in warnings.partition("not used")[2].splitlines()[0]
    assert named("--guestvmcore", boots.first.elf, "--guest-kaslr-offset",
                 f"{offset_of(boots.second):#x}")[0] == expected[:-1] + ["[unknown]"]


def test_a_few_samples_do_not_show_the_boot(boots):
    record([(boots.second.address("schedule") + 0x200000 + 17, None)])
    names, warnings = named("--guestvmcore", boots.second.elf)
    assert names == ["[unknown]"] and "too few to show that it is of the recorded boot" in warnings


def test_after_an_unload_a_module_must_fit(boots):
    expected = record(busy(boots.first) + [(boots.first.address("hot_text") + 17, "hot_text")])
    names, warnings = named("--guestvmcore", boots.first.elf)
    assert names == expected[:-1] + ["[unknown]"] and "a module was unloaded" in warnings
    assert named("--guestvmcore", boots.first.elf, "--trust-symbols")[0] == expected


def test_a_recorded_host_is_named_from_a_dump_of_any_boot(boots):
    boot, recording = boots.second, Recording(release=boots.kernel.release)
    recording.kernel_map(boot.address("_text"), boot.address("_etext") - boot.address("_text"))
    size, base = re.search(r"^ksym_hot (\d+) .* (0x\w+)", boot.read("modules"), re.MULTILINE).groups()
    recording.module_map("ksym_hot", int(base, 16), int(size))
    expected = record(busy(boot) + functions(boot, "[ksym_hot]"), KERNEL, recording)
    date_recording(boots.first, -3600)
    assert named("--vmcore", boots.first.elf)[0] == expected


def test_decode_names_raw_addresses_only_in_the_dumped_boot(boots):
    need_two_offsets(boots)
    log, names = with_raw_addresses(boots.second.read("warning"), boots.second.read("kallsyms"))
    output = ksym("decode", "--vmcore", boots.second.elf, input=log).stdout
    assert len(names) > 3 and all(name in output for name in names)
    assert "vfs_write" not in ksym("decode", "--vmcore", boots.first.elf, input=log, status=None).stdout


@pytest.fixture(params=["--guestvmlinux", "--guestkallsyms"])
def linked(request, boots):
    """The flags for a file with link-time addresses."""
    if request.param == "--guestvmlinux":
        return request.param, boots.kernel.vmlinuz
    with open("System.map", "w") as file:
        ksym("resolve", "--system-map", "--vmlinux", boots.kernel.vmlinuz, stdout=file)
    return request.param, "System.map"


def test_the_fit_test_finds_a_guests_offset(boots, linked):
    expected = record(busy(boots.second))
    assert named(*linked) == (expected, "")
    assert (f"offset 0x{offset_of(boots.second):x} is the only one that passes the fit test"
            in ksym("explain", *linked).stdout)


def test_a_few_samples_need_the_offset_from_the_console(boots, linked):
    expected, offset = record([(boots.second.address("schedule") + 17, "schedule")]), offset_of(boots.second)
    names, warnings = named(*linked)
    assert names == ["[unknown]"] and "--guest-kaslr-offset" in warnings
    for form in f"{offset:x}", f"[   3.1] Kernel Offset: {offset:#x} from {LINKED_TEXT:#x} (relocation range: ...)":
        assert named(*linked, "--guest-kaslr-offset", form)[0] == expected


def test_a_wrong_offset_is_rejected(boots, linked):
    record(busy(boots.second))
    for wrong in 0x200000, 0x1000:
        assert set(named(*linked, "--guest-kaslr-offset", f"{offset_of(boots.second) + wrong:#x}")[0]) == {"[unknown]"}
    assert "expected a hexadecimal" in ksym("script", *linked, "--guest-kaslr-offset", "1 2", status=255).stderr


def test_an_image_that_fits_at_no_offset_is_of_another_build(boots):
    record([(address + 0x1235, None) for address, _ in busy(boots.second)])
    names, warnings = named("--guestvmlinux", boots.kernel.vmlinuz)
    assert set(names) == {"[unknown]"} and "not used: it fits the samples at no KASLR offset" in warnings


def test_the_remedy_starts_with_the_boot_image(boots):
    recording, boot = Recording(release="6.1.0-1-amd64"), boots.second
    recording.kernel_map(boot.address("_text"), 0x1000000)
    recording.build_id("[kernel.kallsyms]", "12" * 20)
    record(busy(boot)[:1], KERNEL, recording)
    order = r"/boot/vmlinuz-6\.1\.0-1-amd64.*linux-image-6\.1\.0-1-amd64.*DEBUGINFOD_URLS.*--kallsyms"
    assert re.search(order, named()[1])
    assert re.search(order, json.dumps(json.loads(ksym("explain", "--json").stdout)))
    assert "ksym report -i perf.data --vmlinux vmlinuz-6.1.0-1-amd64\n" in ksym("explain").stdout
