"""Symbols of another build whose text is just as long: only other evidence at hand can tell."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support import kernel_files as files
from support.kernel_files import RELEASE, Section
from support.programs import ksym
from support.recording import KERNEL, Recording

LINKED, TEXT, LATER, SIZE, BASE = 0xffffffff81000000, 0xffffffff8aa00000, 0xffffffff8b000000, 0x4000, 0xffffffffc0100000
CORE_ID, MODULE_ID, OTHER_ID = "c0" * 20, "d1" * 20, "e2" * 20
RIGHT = {f"f{i}": 0x100 * i for i in range(1, 60)}
WRONG = {**RIGHT, "f59": RIGHT["f59"] + 0x40}  # so little differs that no count would show it
DISPUTED = TEXT + RIGHT["f59"] + 0x10


def record(core_id=CORE_ID, placed=True):
    recording = Recording()
    recording.comm(1, "init")
    if placed:
        recording.kernel_map(TEXT, SIZE)
        recording.map("/gone/hot.ko", BASE, 0x4000, pid=-1, mode=KERNEL)
        recording.build_id("/gone/hot.ko", MODULE_ID)
    if core_id:
        recording.build_id("[kernel.kallsyms]", core_id)
    recording.write("perf.data")


def listing(path, functions, text=LATER, module=(("hot", 0),)):
    core = {"_text": 0, **functions, "_etext": SIZE}
    return files.write(path, "".join(f"{text + at:x} T {name}\n" for name, at in core.items())
                       + "".join(f"{BASE + at:x} t {name}\t[hot]\n" for name, at in module))


def vmlinux(path, functions, build_id):
    return files.vmlinux(path, LINKED, SIZE, {name: (at, 0xc0) for name, at in functions.items()}, build_id)


def names(*flags, at=(DISPUTED, BASE), recording=("-i", "perf.data")):
    result = ksym("resolve", "--json", *recording, *flags, *map(hex, at))
    answers = map(json.loads, result.stdout.splitlines())
    return [answer["symbol"] or f"({answer['reason']})" for answer in answers], result.stderr


@pytest.mark.parametrize("place", ["named", "cache", "working folder"])
def test_the_recorded_vmlinux_refutes_a_list_with_its_modules(place):
    record()
    path = vmlinux("vmlinux" if place == "working folder" else "image", RIGHT, CORE_ID)
    if place == "cache":
        ksym("buildid-cache", "--add", path)
    flags = ["--vmlinux", path] * (place == "named")

    assert names(*flags, "--kallsyms", listing("list", RIGHT))[0] == ["f59", "hot"]
    found, stderr = names(*flags, "--kallsyms", listing("list", WRONG))
    assert found == ["f59", "(rejected)"] and "list: not used" in stderr and "f59 in different places" in stderr
    found, stderr = names(*flags, "--kallsyms", "list", "--trust-symbols")
    assert found == ["f59", "hot"] and "list: used by --trust-symbols" in stderr


def test_explain_shows_a_refuted_list_as_unused():
    record()
    flags = ["--vmlinux", vmlinux("image", RIGHT, CORE_ID), "--kallsyms", listing("list", WRONG)]
    verdicts = json.loads(ksym("explain", "--json", *flags).stdout)["kernels"][0]["images"][0]["files"]
    assert [(file["verdict"], file["used"]) for file in verdicts if file["path"] == "list"] == [("rejected", False)]


def test_a_refuted_list_does_not_place_the_recorded_vmlinux():
    record(placed=False)
    flags = ["--vmlinux", vmlinux("image", RIGHT, CORE_ID), "--kallsyms"]
    assert names(*flags, listing("list", RIGHT, TEXT), at=[DISPUTED])[0] == ["f59"]
    assert names(*flags, listing("list", WRONG, TEXT), at=[DISPUTED])[0] == ["(unplaced)"]


@pytest.mark.parametrize("functions, cause", [(WRONG, "different places"), ({"f1": 0x100}, "list has none")])
def test_a_verified_tree_refutes_a_list_that_is_wrong_or_filtered(functions, cause):
    record()
    listing("tree/proc/kallsyms", RIGHT, TEXT)
    files.identify("tree", CORE_ID)
    found, stderr = names("--symfs", "tree", "--kallsyms", listing("list", functions))
    assert found == ["f59", "hot"] and "list: not used" in stderr and cause in stderr


@pytest.mark.parametrize("name, text, expected", [("System.map", LINKED, "(rejected)"), ("list", LATER, "(rejected)"),
                                                  ("list", TEXT, "f58")])
def test_a_list_shares_the_fate_of_its_vmlinux_unless_it_has_the_recorded_addresses(name, text, expected):
    record()
    flags = ["--vmlinux", vmlinux("image", WRONG, OTHER_ID), "--kallsyms"]
    assert names(*flags, listing(name, WRONG, text), at=[DISPUTED])[0] == [expected]
    assert names(*flags, listing(name, RIGHT, text), at=[DISPUTED])[0] == ["f59"]


def test_of_two_unproven_files_that_disagree_only_a_list_of_the_recorded_boot_is_used():
    record(core_id=None)
    flags = ["--vmlinux", vmlinux("image", WRONG, OTHER_ID), "--kallsyms"]
    found, stderr = names(*flags, listing("list", RIGHT, TEXT))
    assert found == ["f59", "hot"] and "image: not used" in stderr
    assert names(*flags, "list", recording=())[0] == ["f59", "hot"]
    assert names(*flags, listing("list", RIGHT))[0] == ["(rejected)"] * 2


def test_with_nothing_to_check_it_by_a_list_gets_one_warning():
    record()
    [warning] = names("--kallsyms", listing("list", RIGHT))[1].splitlines()
    assert "list: used unverified" in warning and "too few" in warning


def test_a_list_of_landmarks_still_places_a_vmlinux():
    flags = ["--vmlinux", vmlinux("image", RIGHT, CORE_ID), "--kallsyms", listing("list", {}, TEXT)]
    assert names(*flags, recording=()) == (["f59", "hot"], "")


@pytest.mark.parametrize("name, used", [(RELEASE, True), (f"{RELEASE}.gz", True), ("6.1.0", True), ("good", True),
                                        ("2024.01.05", True), ("6.1.0-top", False), ("6.1.01-toy", False),
                                        (f"{RELEASE}-rt", False), ("6.2.0-toy", False)])
def test_the_name_of_a_system_map_tells_its_release(name, used):
    record()
    found, stderr = names("--kallsyms", listing(f"System.map-{name}", RIGHT, LINKED), at=[DISPUTED])
    assert found == ["f59" if used else "(rejected)"] and (f"is for release {name}," in stderr) != used


def test_the_recorded_module_refutes_a_list_that_would_misplace_it():
    record()
    path = files.module("hot.ko", "hot", [Section(".text", 0x300, {"first": (0, 0x100), "hot": (0x100, 0x200)})],
                        MODULE_ID)
    flags = ["--kallsyms", listing("list", RIGHT, module=[("added", 0), ("first", 0x80), ("hot", 0x180)])]
    found, stderr = names(*flags, "--module-path", path, at=[BASE + 0x10, BASE + 0x110])
    assert found == ["first", "hot"] and "symbols of hot do not fit hot.ko" in stderr

    ksym("buildid-cache", "--add", path)
    assert names(*flags, at=[BASE + 0x10, BASE + 0x110])[0] == ["first", "hot"]


@pytest.fixture
def running():
    """The addresses of some of the running kernel's symbols, with a copy of its list in "copy"."""
    shutil.copyfile("/proc/kallsyms", "copy")
    marks = {name: int(address, 16) for address, _, name, *_ in map(str.split, Path("copy").read_text().splitlines())
             if name in ("_text", "_etext", "schedule")}
    if not marks.get("_text"):
        pytest.skip("the running kernel's addresses are hidden")
    return marks


def test_a_copy_from_the_reading_machine_does_not_name_another_kernel(running):
    recording = Recording(release="5.0.0-elsewhere", machine=os.uname().machine)
    recording.kernel_map(running["_text"], running["_etext"] - running["_text"])
    recording.write("perf.data")
    found, stderr = names("--kallsyms", "copy", at=[running["schedule"]])
    assert found == ["(rejected)"] and "it lists the running kernel" in stderr and "5.0.0-elsewhere" in stderr


def test_the_running_kernel_refutes_a_list_if_it_is_the_recorded_build(running):
    build_id = ksym("buildid-list", "-k", status=None).stdout.strip()
    if not build_id:
        pytest.skip("the running kernel has no build id")
    recording = Recording(release=os.uname().release, machine=os.uname().machine)
    recording.kernel_map(running["_text"], running["_etext"] - running["_text"])
    recording.build_id("[kernel.kallsyms]", build_id)
    recording.write("perf.data")
    line = f"{running['schedule']:x} T schedule\n"
    files.write("other", Path("copy").read_text().replace(line, f"{running['schedule'] + 1:x} T schedule\n"))
    found, stderr = names("--kallsyms", "other", at=[running["schedule"]])
    assert found == ["schedule"] and "other: not used" in stderr


def test_the_running_kernel_does_not_place_a_recording_of_an_earlier_boot(running):
    recording = Recording(release=os.uname().release, machine=os.uname().machine)
    recording.comm(1, "init")
    recording.write("perf.data")
    assert names("--kallsyms", "/proc/kallsyms", at=[running["schedule"]])[0] == ["schedule"]
    os.utime("perf.data", (1, 1))
    found, stderr = names("--kallsyms", "/proc/kallsyms", at=[running["schedule"]])
    assert found == ["(unplaced)"] and "later boot" in stderr
