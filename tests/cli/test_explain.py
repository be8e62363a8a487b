"""ksym explain: what it shows, and that its remedies work."""

import json
import os
import shutil
from pathlib import Path

from support.programs import BUILD, ksym, need_sampling, run
from support.toy_kernel import BPF, LINKED_AT, MODULE, SLIDE, VMM_PID


def explain(*args):
    return json.loads(ksym("explain", "--json", *args).stdout)


def shell(command, status=0):
    return run("sh", "-c", command, status=status, env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"})


def follow(remedy, machine=""):
    """`machine` is a folder that stands for the recorded machine's root."""
    # A kernel without module support has no /proc/modules.
    shell(remedy["prepare"].replace("/proc/", f"{machine}/proc/"), status=None)
    return shell(remedy["command"])


def unnamed(explanation):
    return {(miss["mode"], miss["dso"], miss["reason"]): miss for miss in explanation["reasons"]}


def test_a_recording_is_shown_with_its_kernel_images_and_files(toy):
    shown = explain("-i", toy / "perf.data", "-k", toy / "vmlinux")
    assert (shown["samples"], shown["unnamed"]) == (5, 2)
    assert set(unnamed(shown)) == {("kernel", "[toy_fs]", "no-symbols"), ("user", "[unknown]", "unmapped")}

    [kernel] = shown["kernels"]
    assert (kernel["release"], kernel["build_id"], kernel["slide"], kernel["running"]) == (
        "6.1.0-toy", toy.build_id, hex(SLIDE), False)
    core = kernel["images"][0]
    assert (core["dso"], core["samples"], core["unnamed"]) == ("[kernel.kallsyms]", 2, 0)
    assert core["regions"][0]["start"] == hex(LINKED_AT + SLIDE)
    assert [(file["path"], file["verdict"]) for file in core["files"] if file["used"]] == [
        (str(toy / "vmlinux"), "verified")]

    text = ksym("explain", "-i", toy / "perf.data", "-k", toy / "vmlinux").stdout
    assert "5 samples, 2 without a name" in text and toy.build_id in text
    assert "1 in [k] [toy_fs]: no-symbols" in text and "--module-path" in text


def test_a_rejected_file_is_shown_with_both_build_ids(toy):
    recording = toy.recording()
    recording.features.pop(2)
    recording.build_id("[kernel.kallsyms]", "ab" * 20)
    recording.sample(toy.address["schedule"], time=1)
    recording.write("perf.data")

    shown = explain("-k", toy / "vmlinux")
    assert set(unnamed(shown)) == {("kernel", "[kernel.kallsyms]", "rejected")}
    files = shown["kernels"][0]["images"][0]["files"]
    [file] = [file for file in files if file["path"] == str(toy / "vmlinux")]
    assert not file["used"] and toy.build_id in file["why"] and "ab" * 20 in file["why"]


def test_the_remedy_for_another_machine_gives_names(toy):
    shutil.copy(toy / "perf.data", "it's a $name")
    assert "vfs_read" not in ksym("report", "-i", "it's a $name").stdout

    misses = [miss for miss in explain("-i", "it's a $name")["reasons"] if miss["mode"] == "kernel"]
    assert [miss["dso"] for miss in misses] == ["[kernel.kallsyms]", "[toy_fs]"]
    for miss in misses:
        assert miss["remedy"]["command"] in ksym("explain", "-i", "it's a $name").stdout
        report = follow(miss["remedy"], toy.folder).stdout
        assert "[k] vfs_read" in report and "[k] toy_read" in report and "[k] 0x" not in report


def test_the_remedy_for_a_guest_gives_names(toy):
    shown = explain("-i", toy / "guest.data")
    assert [kernel["vmm_pid"] for kernel in shown["kernels"]] == [None, VMM_PID]
    remedies = {miss["mode"]: miss["remedy"] for miss in shown["reasons"]}
    assert "[g] schedule" in follow(remedies["guest-kernel"], toy.folder).stdout
    assert remedies["guest-user"]["command"] is None


def test_the_remedy_works_word_for_word_on_a_real_recording():
    need_sampling()
    run("perf", "record", "-B", "-o", "perf.data", "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "bs=64",
        "count=200000")
    # Without a build id or a release, ksym cannot tell that this is the recorded kernel.
    release = os.uname().release.encode()
    Path("perf.data").write_bytes(Path("perf.data").read_bytes().replace(release, bytes(len(release))))
    before = explain()
    [miss] = [miss for miss in before["reasons"] if miss["dso"] == "[kernel.kallsyms]"]
    assert miss["samples"] > before["samples"] / 2

    assert "[k] vfs_" in follow(miss["remedy"]).stdout
    after = shell(miss["remedy"]["command"].replace("ksym report", "ksym explain --json")).stdout
    assert json.loads(after)["kernels"][0]["images"][0]["unnamed"] == 0


def test_one_address_shows_all_that_ever_lay_there(toy):
    args = ["-i", toy / "perf.data", "--time", "1.5", hex(BPF + 4)]
    shown = explain(*args)
    assert shown["symbol"].endswith("_first") and shown["remedy"] is None
    assert [(region["from_ns"], region["until_ns"]) for region in shown["regions"]] == [
        (10**9, 2 * 10**9), (3 * 10**9, None)]
    assert "from 1.000000000, until 2.000000000" in ksym("explain", *args).stdout


def test_the_remedy_for_one_address_names_it(toy):
    shown = explain("-i", toy / "perf.data", "--time", "0.5", hex(MODULE + 0x110))
    assert (shown["reason"], shown["image"]["owner"]) == ("no-symbols", "toy_fs")
    assert "toy_read+0x10/0x100 [toy_fs]" in follow(shown["remedy"], toy.folder).stdout


def test_files_are_explained_without_a_recording(toy):
    shown = explain("--kallsyms", toy / "proc/kallsyms")
    assert shown["recording"] is None and shown["samples"] is None
    assert [image["owner"] for image in shown["kernels"][0]["images"]] == ["vmlinux", "toy_fs"]
    text = ksym("explain", "--kallsyms", toy / "proc/kallsyms", "toy_read").stdout
    assert f"named by {toy / 'proc/kallsyms'} (unrefuted)" in text


def test_a_missing_recording_is_an_error():
    assert "perf.data" in ksym("explain", status=255).stderr
