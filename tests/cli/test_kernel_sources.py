"""Which files name a recorded kernel, how each is checked, and where a module's sections are put."""

import gzip
import json
import lzma
import os
from pathlib import Path

import pytest

from support import kernel_files as files
from support.kernel_files import RELEASE, Section
from support.programs import ksym
from support.recording import GUEST_KERNEL, KERNEL, RELEASE_FEATURE, USER, Recording

LINKED, TEXT, SIZE, BASE = 0xffffffff81000000, 0xffffffff8aa00000, 0x1000, 0xffffffffc0100000
CORE_ID, MODULE_ID, OTHER_ID = "c0" * 20, "d1" * 20, "e2" * 20
CORE = {"start": (0, 0x80), "inner_label": (0x40, 0), "schedule": (0x100, 0x80)}
SECTIONS = [Section(".text", 0x110, {"hot": (0, 0x110)}), Section(".init.text", 0x40, {"hot_init": (0, 0x40)}),
            Section(".noinstr.text", 0x30, {"quiet": (0, 0x20)}, align=256)]
KO = f"/lib/modules/{RELEASE}/kernel/hot-mod.ko"


def record(core_id=CORE_ID, module_id=MODULE_ID, machine="x86_64", base=BASE):
    recording = Recording(machine=machine)
    recording.kernel_map(TEXT, SIZE)
    recording.map(KO, base, 0x4000, pid=-1, mode=KERNEL)
    for path, build_id in (("[kernel.kallsyms]", core_id), (KO, module_id)):
        if build_id:
            recording.build_id(path, build_id)
    recording.sample(TEXT, time=1)
    recording.write("perf.data")


def kallsyms(path, text=TEXT, size=SIZE, base=BASE, owner="hot_mod", name="schedule"):
    return files.write(path, f"{text:x} T _text\n{text + 0x100:x} T {name}\n{text + size:x} T _etext\n"
                             f"{base:x} t hot\t[{owner}]\n{base + 0x200:x} t quiet\t[{owner}]\n")


def cache_kallsyms(text):
    Path("home/.debug/.build-id/c0").mkdir(parents=True)
    os.symlink(f"../../[kernel.kallsyms]/{CORE_ID}", f"home/.debug/.build-id/c0/{CORE_ID[2:]}")
    return files.write(f"home/.debug/[kernel.kallsyms]/{CORE_ID}/kallsyms", text)


def ask(*queries, flags=(), recording=("-i", "perf.data")):
    result = ksym("resolve", "--json", *recording, *flags, *(q if isinstance(q, str) else hex(q) for q in queries),
                  status=None)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def names(*addresses, **options):
    answers, stderr = ask(*addresses, **options)
    return [answer["symbol"] or f"({answer['reason']})" for answer in answers], stderr


@pytest.mark.parametrize("place", ["vmlinux", f"boot/vmlinux-{RELEASE}", f"usr/lib/debug/boot/vmlinux-{RELEASE}",
                                   f"usr/lib/debug/lib/modules/{RELEASE}/vmlinux",
                                   f"lib/modules/{RELEASE}/build/vmlinux",
                                   f"usr/lib/debug/.build-id/c0/{CORE_ID[2:]}.debug"])
def test_a_vmlinux_in_a_usual_place_is_slid_and_gives_sizes(place):
    record()
    files.vmlinux(f"tree/{place}", LINKED, SIZE, CORE, CORE_ID)
    assert names(TEXT + 0x3f, TEXT + 0x7f, TEXT + 0x80, TEXT + 0x100, LINKED, flags=["--symfs", "tree"]) == (
        ["start", "inner_label", "(gap)", "schedule", "(unmapped)"], "")


@pytest.mark.parametrize("place, pack", [(KO, bytes), (KO + ".xz", lzma.compress),
                                         (f"/lib/modules/{RELEASE}/updates/hot_mod.ko.gz", gzip.compress),
                                         (f"/usr/lib/debug{KO}.debug", bytes)])
def test_a_module_is_found_under_its_release(place, pack):
    record()
    path = files.module(f"tree{place}", "hot_mod", SECTIONS, MODULE_ID)
    path.write_bytes(pack(path.read_bytes()))
    answers, stderr = ask(BASE + 0x204, flags=["--symfs", "tree"])
    assert [answers[0][key] for key in ("symbol", "offset", "owner", "section", "trust")] == [
        "quiet", 4, "hot_mod", ".noinstr.text", "verified"]
    assert stderr == ""


def test_a_build_tree_may_hold_stale_twins_loops_and_fifos():
    record()
    files.module("build/a/hot-mod.ko", "hot_mod", [Section(".text", 0x300, {"stale": (0, 0x300)})], OTHER_ID)
    files.module("build/z/deep/hot-mod.ko", "hot_mod", SECTIONS, MODULE_ID)
    os.symlink("..", "build/a/loop")
    os.mkfifo("build/hot_mod.ko")
    assert names(BASE, flags=["--module-path", "build"])[0] == ["hot"]


@pytest.mark.parametrize("flag, address, name, recorded", [("--vmlinux", TEXT + 0x100, "schedule", CORE_ID),
                                                           ("--module-path", BASE, "hot", MODULE_ID)])
def test_another_build_is_refused_with_both_ids_unless_forced(flag, address, name, recorded):
    record()
    path = (files.vmlinux("vmlinux.new", LINKED, SIZE, CORE, OTHER_ID) if flag == "--vmlinux" else
            files.module("renamed.ko", "hot_mod", SECTIONS, OTHER_ID))
    found, stderr = names(address, flags=[flag, path])
    assert found == ["(rejected)"] and OTHER_ID in stderr and recorded in stderr and "not found" not in stderr

    answers, stderr = ask(address, flags=[flag, path, "--trust-symbols"])
    assert (answers[0]["symbol"], answers[0]["trust"]) == (name, "rejected") and "--trust-symbols" in stderr


@pytest.mark.parametrize("change, cause", [({"size": 0x3000}, "0x3000 bytes long"),
                                           ({"text": TEXT + 0x1000}, "KASLR offset")])
def test_a_lone_kallsyms_is_refuted_by_its_shape(change, cause):
    record()
    found, stderr = names(TEXT + 0x100, BASE, flags=["--kallsyms", kallsyms("list", **change)])
    assert found == ["(rejected)"] * 2 and cause in stderr


def test_a_tree_speaks_for_its_kallsyms():
    record()
    flags = ["--kallsyms", kallsyms("tree/proc/kallsyms")]
    found, stderr = names(TEXT + 0x100, BASE, flags=flags)
    assert found == ["schedule", "hot"] and len(stderr.splitlines()) == 1 and "unverified" in stderr

    files.identify("tree", release="6.2.0-other")
    assert names(TEXT + 0x100, flags=flags)[0] == ["(rejected)"]
    files.identify("tree", CORE_ID)
    assert names(TEXT + 0x100, BASE, flags=flags) == (["schedule", "hot"], "")

    files.sysfs_module("tree", "hot_mod", {".text": BASE}, OTHER_ID)
    found, stderr = names(TEXT + 0x100, BASE, flags=flags)
    assert found == ["schedule", "(rejected)"] and OTHER_ID in stderr


@pytest.mark.parametrize("sections, options, cause", [
    (SECTIONS, {"release": "6.2.0-other"}, "6.2.0-other"),
    (SECTIONS, {"machine": "aarch64"}, "arm64"),
    ([Section(".text", 0x5000, {"hot": (0, 0x5000)})], {}, "only 0x4000"),
])
def test_a_module_without_an_id_to_compare_is_refuted_by_the_rest(sections, options, cause):
    record(module_id=None)
    found, stderr = names(BASE, flags=["--module-path", files.module("hot.ko", "hot_mod", sections, **options)])
    assert found == ["(rejected)"] and cause in stderr


def test_a_module_file_that_disagrees_with_kallsyms_leaves_the_naming_to_it():
    record(module_id=None)
    path = files.module("hot.ko", "hot_mod", [Section(".text", 0x400, {"hot": (0, 0x300), "quiet": (0x300, 0x20)})])
    found, stderr = names(BASE + 0x200, flags=["--module-path", path, "--kallsyms", kallsyms("list")])
    assert found == ["quiet"] and "hot.ko: not used" in stderr


def test_modules_beside_another_builds_vmlinux_are_not_taken_on_trust():
    record(module_id=None)
    files.module(f"tree{KO}", "hot_mod", SECTIONS)
    assert names(BASE, flags=["--symfs", "tree"])[0] == ["hot"]
    files.vmlinux("tree/vmlinux", LINKED, SIZE, CORE, OTHER_ID)
    assert names(BASE, flags=["--symfs", "tree"])[0] != ["hot"]


def test_a_system_map_in_the_tree_serves_the_core():
    record()
    files.write(f"tree/boot/System.map-{RELEASE}",
                f"{LINKED:x} T _text\n{LINKED + 0x100:x} T schedule\n{LINKED + SIZE:x} T _etext\n")
    assert names(TEXT + 0x100, BASE, flags=["--symfs", "tree"])[0] == ["schedule", "(no-symbols)"]


def test_link_addresses_place_nothing_in_a_recording_without_a_map():
    recording = Recording()
    recording.sample(LINKED + 0x100, time=1)
    recording.write("perf.data")
    for flags in (["--vmlinux", files.vmlinux("vmlinux", LINKED, SIZE, CORE)],
                  ["--kallsyms", kallsyms("System.map", text=LINKED)]):
        assert names(LINKED + 0x100, flags=flags)[0] == ["(unplaced)"]
        assert names(LINKED + 0x100, flags=flags, recording=())[0] == ["schedule"]


def test_the_caches_kallsyms_vouches_only_for_the_kernels_own_modules():
    record()
    os.utime(cache_kallsyms(kallsyms("list", base=BASE + 0x8000).read_text()), (0, 0))
    assert names(TEXT + 0x100, BASE + 0x200) == (["schedule", "quiet"], "")

    Path("perf.data").write_bytes(Path("perf.data").read_bytes().replace(b"/kernel/hot", b"/extras/hot"))
    assert names(TEXT + 0x100, BASE + 0x200)[0] == ["schedule", "(no-symbols)"]


def test_a_newcomer_in_a_recorded_modules_place_silences_both():
    record()
    flags = ["--kallsyms", kallsyms("list", owner="newcomer"),
             "--module-path", files.module("hot.ko", "hot_mod", SECTIONS, MODULE_ID)]
    found, stderr = names(BASE, flags=flags)
    assert found == ["(ambiguous)"] and "newcomer" in stderr


@pytest.mark.parametrize("machine, base, expected", [
    ("x86_64", BASE, ["hot", "quiet", "(gap)"]),
    ("i686", 0xf0800000, ["hot", "quiet", "(gap)"]),
    ("armv7l", 0xbf000000, ["hot", "quiet", "(stub)"]),
    ("aarch64", BASE, ["hot", "quiet", "(stub)"]),
    ("ppc64le", BASE, ["hot", "quiet", "(stub)"]),
    ("s390x", 0x3ff80000000, ["(unplaced)"] * 3),  # the base is that of the GOT
    ("riscv64", BASE, ["hot", "(unplaced)", "(unplaced)"]),
])
def test_the_loader_is_replayed_only_where_its_rule_is_known(machine, base, expected):
    record(machine=machine, base=base)
    flags = ["--module-path", files.module("hot.ko", "hot_mod", SECTIONS, MODULE_ID, machine)]
    assert names(base, base + 0x200, base + 0x240, flags=flags)[0] == expected


def test_code_behind_the_loaders_stubs_needs_sysfs():
    record(machine="aarch64")
    sections = [SECTIONS[0], Section(".plt", 1), SECTIONS[2]]
    files.module(f"tree{KO}", "hot_mod", sections, MODULE_ID, "aarch64")
    assert names(BASE + 0x200, BASE + 0x400, flags=["--symfs", "tree"])[0] == ["(unplaced)"] * 2

    files.sysfs_module("tree", "hot_mod", {".text": BASE, ".plt": BASE + 0x140, ".noinstr.text": BASE + 0x400,
                                           ".init.text": BASE + 0x800})
    assert names(BASE + 0x200, BASE + 0x400, BASE + 0x800, flags=["--symfs", "tree"])[0] == ["(stub)", "quiet", "(gap)"]


def test_a_thumb_function_starts_at_its_even_address():
    record(machine="armv7l", base=0xbf000000)
    sections = [Section(".text", 0x40, {"first": (1, 0x20), "$t": (0, 0), "second": (0x21, 0x20)})]
    flags = ["--module-path", files.module("hot.ko", "hot_mod", sections, MODULE_ID, "armv7l")]
    assert names(0xbf00001f, 0xbf000020, flags=flags)[0] == ["first", "second"]


def test_a_lone_module_is_looked_up_by_name():
    flags = ["--module-path", files.module("hot.ko", "hot_mod", SECTIONS), "--kallsyms", kallsyms("list", owner="x")]
    answers, _ = ask("hot-mod:quiet", "hot_init", flags=flags, recording=())
    assert [f"{answer['owner']}:{answer['symbol']}" for answer in answers] == ["hot_mod:quiet", "hot_mod:hot_init"]


def test_each_guest_has_its_own_tree_before_the_shared_list_and_never_the_hosts():
    recording = Recording()
    for pid in (7, 8):
        recording.sample(TEXT + 0x100, time=pid, pid=pid, mode=GUEST_KERNEL)
    recording.write("perf.data")
    kallsyms("mount/7/proc/kallsyms", name="own")
    kallsyms("host/proc/kallsyms", name="hosts")

    def named(*flags):
        output = ksym("script", "-G", "-F", "ip,sym", "--symfs", "host", "--guestmount", "mount", *flags).stdout
        return [line.split()[1] for line in output.splitlines()]

    assert named() == ["own", "[unknown]"]
    assert named("--guestkallsyms", kallsyms("list", name="shared")) == ["own", "shared"]


def test_a_file_with_the_build_id_of_a_refuted_tree_is_refuted_too():
    record(core_id=None, module_id=None)
    files.write("tree/sys/kernel/notes", files.note(OTHER_ID))
    files.vmlinux("tree/vmlinux", LINKED, 3 * SIZE, CORE, OTHER_ID)
    files.module(f"tree{KO}", "hot_mod", SECTIONS, MODULE_ID)
    files.sysfs_module("tree", "hot_mod", {".text": BASE}, MODULE_ID)
    found, stderr = names(TEXT + 0x100, BASE, flags=["--symfs", "tree"])
    assert found == ["(rejected)"] * 2 and "not used" in stderr and "--trust-symbols" not in stderr


def test_a_list_of_the_same_length_is_refuted_by_a_verified_one():
    record()
    right = kallsyms("right").read_text()
    cache_kallsyms(right)
    files.write("other", right.replace(f"{TEXT + 0x100:x} T schedule", f"{TEXT + 0xc0:x} T wrong"))
    found, stderr = names(TEXT + 0x100, flags=["--kallsyms", "other"])
    assert found == ["schedule"] and "other: not used" in stderr and "has none" in stderr
    assert names(TEXT + 0x100, flags=["--kallsyms", "other", "--trust-symbols"])[0] == ["wrong"]
    assert names(TEXT + 0x100, flags=["--kallsyms", kallsyms("edited", name="renamed")])[0] == ["renamed"]


def test_a_list_that_lacks_one_function_of_the_verified_one_is_rejected():
    record()
    lines = [f"{TEXT:x} T _text\n", *(f"{TEXT + 0x20 * i:x} {'tT'[i % 2]} f{i}\n" for i in range(1, 100)),
             f"{TEXT + SIZE:x} T _etext\n"]
    cache_kallsyms("".join(lines))
    files.write("filtered", "".join(lines[:50] + lines[51:]))
    found, stderr = names(TEXT + 0x20 * 50, flags=["--kallsyms", "filtered"])
    assert found == ["f50"] and "it lacks f50" in stderr


def test_a_filtered_copy_of_this_boots_kallsyms_is_rejected_without_a_recording():
    lines = Path("/proc/kallsyms").read_text().splitlines(keepends=True)
    address = next((line.split()[0] for line in lines if line.endswith(" T vfs_read\n")), "0")
    if not int(address, 16):
        pytest.skip("the kernel hides its addresses")
    files.write("whole", "".join(lines))
    files.write("filtered", "".join(line for line in lines if not line.startswith(address)))
    assert names(int(address, 16), flags=["--kallsyms", "whole"], recording=())[0] == ["vfs_read"]
    found, stderr = names(int(address, 16), flags=["--kallsyms", "filtered"], recording=())
    assert found in ([], ["(rejected)"]) and "so it was filtered" in stderr


def test_samples_between_functions_cast_doubt_on_an_unverified_file():
    for build_id, advice in ((None, "may be another build's"), (CORE_ID, "nothing to do")):
        recording = Recording()
        recording.kernel_map(TEXT, SIZE)
        if build_id:
            recording.build_id("[kernel.kallsyms]", build_id)
        recording.sample(TEXT + 0x90, time=1)
        recording.write("perf.data")
        assert advice in ksym("script", "--vmlinux", files.vmlinux("image", LINKED, SIZE, CORE, CORE_ID)).stderr


def module_list(base, *symbols):
    core = f"{TEXT:x} T _text\n{TEXT + SIZE:x} T _etext\n"
    return files.write("list", core + "".join(f"{base + at:x} t {name}\t[hot_mod]\n" for at, name in symbols))


@pytest.mark.parametrize("machine, last, expected", [("aarch64", "cleanup_module", "(ambiguous)"),
                                                     ("ppc64le", "init_module", "(ambiguous)"),
                                                     ("aarch64", "busy", "(ambiguous)"),
                                                     ("x86_64", "cleanup_module", "cleanup_module")])
def test_stubs_do_not_take_the_name_of_the_last_function(machine, last, expected):
    record(machine=machine)
    flags = ["--kallsyms", module_list(BASE, (0, "hot"), (0x200, last))]
    assert names(BASE + 0x1f0, BASE + 0x300, flags=flags)[0] == ["hot", expected]
    if expected == "(ambiguous)":
        assert "--module-path" in ksym("explain", "-i", "perf.data", *flags, hex(BASE + 0x300)).stdout


def test_stubs_before_the_first_symbol_are_no_move_of_the_module():
    record(machine="aarch64")
    symbols = [(0x1540, "first"), (0x1600, "second"), (0x2600, "third"), (0x2700, "fourth")]
    queries = [BASE + 0x600, BASE + 0x1600]
    assert names(*queries, flags=["--kallsyms", module_list(BASE, *symbols)])[0] == ["(gap)", "second"]

    moved = ["--kallsyms", module_list(BASE + 0x80000, *symbols)]
    assert names(*queries, flags=moved)[0] == ["(no-symbols)"] * 2
    files.write("modules", f"hot_mod 16384 0 - Live {BASE + 0x80000:#x}\n")
    assert names(*queries, flags=[*moved, "--proc-modules", "modules"])[0] == ["(gap)", "second"]


def test_sysfs_with_stubs_before_text_is_not_shifted():
    record(machine="aarch64")
    files.module(f"tree{KO}", "hot_mod", [Section(".plt", 1), SECTIONS[0]], MODULE_ID, "aarch64")
    files.sysfs_module("tree", "hot_mod", {".plt": BASE, ".text": BASE + 0x1540})
    assert names(BASE + 0x540, BASE + 0x1540, flags=["--symfs", "tree"])[0] == ["(stub)", "hot"]


def test_without_a_build_id_the_running_kernel_needs_the_release_and_the_boot():
    with open("/proc/kallsyms") as lines:
        marks = {name: int(address, 16) for address, _, name, *_ in map(str.split, lines)
                 if name in ("_text", "_etext", "schedule")}
    if not marks.get("_text"):
        pytest.skip("the running kernel's addresses are hidden")
    recording = Recording(release=os.uname().release, machine=os.uname().machine)
    recording.kernel_map(marks["_text"], marks["_etext"] - marks["_text"])
    recording.write("perf.data")
    assert names(marks["schedule"]) == (["schedule"], "")

    os.utime("perf.data", (1, 1))
    assert names(marks["schedule"])[0] == ["(no-symbols)"]  # no sample shows that it was not rebuilt

    del recording.features[RELEASE_FEATURE]
    recording.write("perf.data")
    found, stderr = names(marks["schedule"])
    assert found == ["(no-symbols)"] and "--kallsyms /proc/kallsyms" in stderr
    assert names(marks["schedule"], flags=["--kallsyms", "/proc/kallsyms"])[0] == ["schedule"]


def test_explain_says_that_a_list_needs_no_slide():
    record()
    output = ksym("explain", "-i", "perf.data", "--kallsyms", kallsyms("list")).stdout
    assert f"placed by _text at {TEXT:#x}" in output and "KASLR     offset not needed" in output


@pytest.mark.parametrize("path, advice", [("[vdso]", "~/.debug"), ("[uprobes]", "no file holds"),
                                          ("/absent", "--symfs")])
def test_symfs_is_advised_only_for_code_that_a_tree_can_hold(path, advice):
    recording = Recording()
    recording.map(path, 0x7f0000000000, 0x1000, pid=1)
    recording.sample(0x7f0000000010, time=1, mode=USER)
    recording.write("perf.data")
    assert advice in ksym("script").stderr


def test_a_tree_speaks_for_a_kallsyms_in_the_working_folder(monkeypatch):
    record()
    kallsyms("tree/proc/kallsyms")
    files.identify("tree", OTHER_ID)
    monkeypatch.chdir("tree/proc")
    found, stderr = names(TEXT + 0x100, flags=["--kallsyms", "kallsyms"], recording=("-i", "../../perf.data"))
    assert found == ["(rejected)"] and OTHER_ID in stderr


def test_a_list_of_two_boots_is_refused():
    record()
    one, other = (kallsyms("list", text=text).read_text() + f"{text:x} T _stext\n" for text in (TEXT, LINKED))
    assert names(TEXT + 0x100, flags=["--kallsyms", files.write("list", one + one)])[0] == ["schedule"]
    found, stderr = names(TEXT + 0x100, flags=["--kallsyms", files.write("list", one + other)])
    assert found == ["(unreadable)"] and "two addresses" in stderr


def test_a_recording_that_is_cut_short_says_how_many_samples_are_left():
    recording = Recording()
    for time in range(1, 4):
        recording.sample(TEXT, time=time)
    whole = recording.write("perf.data").read_bytes()
    Path("perf.data").write_bytes(whole[:whole.index(recording.records[-1]) + 8])
    assert "2 of its samples are used" in ksym("script").stderr


def test_init_code_below_a_loading_module_is_no_move_of_it():
    record()
    path = module_list(BASE, (-0x5000, "init_module"), (0, "hot"), (0x200, "quiet"))
    assert names(BASE + 0x10, flags=["--kallsyms", path])[0] == ["hot"]


def test_a_map_that_starts_at_its_symbol_needs_no_offset():
    recording = Recording()
    recording.map("[kernel.kallsyms]_text", TEXT, 2**64 - 1 - TEXT, pid=-1, mode=KERNEL)  # as simpleperf writes it
    recording.write("perf.data")
    assert names(TEXT + 0x100, flags=["--kallsyms", kallsyms("list", text=LINKED)])[0] == ["schedule"]


def test_debians_placeholder_for_a_system_map_is_called_one():
    files.write("System.map", "ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n")
    stderr = ask("schedule", flags=["--kallsyms", "System.map"], recording=())[1]
    assert "placeholder" in stderr and "-dbg package" in stderr


@pytest.mark.parametrize("stale", [f"second 90000 0 - Live {BASE:#x}",
                                   f"gone 16384 0 - Live {BASE:#x}",
                                   f"second 90000 0 - Live {BASE + 0x1000:#x}\nfirst 8192 0 - Live {BASE - 0x8000:#x}"])
def test_a_list_of_modules_from_another_boot_takes_no_name_away(stale):
    files.write("list", f"{TEXT:x} T _text\n{TEXT + SIZE:x} T _etext\n{BASE:x} t one\t[first]\n"
                        f"{BASE + 0x1100:x} t two\t[first]\n{BASE + 0x5000:x} t three\t[second]\n")
    flags = ["--kallsyms", "list", "--proc-modules", files.write("modules", stale + "\n")]
    found, stderr = names(BASE, BASE + 0x1100, BASE + 0x5000, flags=flags, recording=())
    assert found == ["one", "two", "three"] and "elsewhere" in stderr
