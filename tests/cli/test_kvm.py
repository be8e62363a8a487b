"""kvm chooses the machines and the files, and takes its flags on either side of the subcommand."""

import shutil
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling
from support.toy_profile import ToyKernel, rows_of

HOST, GUEST = ToyKernel(["host_work"]), ToyKernel(["guest_work", "guest_idle"])
FLAT = ("--stdio", "--no-children", "-g", "none", "-s", "sym")
BOTH = [["75.00%", "[k]", "host_work"], ["25.00%", "[g]", "guest_work"]]


def record(path, guest_function):
    recording = HOST.recording()
    recording.build_id("/bin/vmm", "ab" * 20, mode=2)
    HOST.add(recording, "host_work", 3)
    GUEST.add(recording, guest_function, guest=True, pid=2)
    recording.write(path)


@pytest.fixture(autouse=True)
def machines(private_surroundings):
    HOST.write_kallsyms("host.txt")
    GUEST.write_kallsyms("guest.txt")
    record("mixed.data", "guest_work")


@pytest.mark.parametrize("line", [
    "--host --kallsyms host.txt --guestkallsyms guest.txt -i mixed.data report",
    "report --host --guest --kallsyms=host.txt --guestkallsyms guest.txt -imixed.data",
    "--guestkallsyms guest.txt -o mixed.data rep --host --kallsyms host.txt",
])
def test_flags_go_on_either_side(line):
    assert rows_of(ksym("kvm", *line.split(), *FLAT).stdout) == BOTH


@pytest.mark.parametrize("flags, file, rows", [
    ([], "perf.data.guest", [["100.00%", "[g]", "guest_work"]]),
    (["--host"], "perf.data.kvm", BOTH),
    (["--host", "--no-guest"], "perf.data.host", [["100.00%", "[k]", "host_work"]]),
])
def test_machines_and_their_default_files(flags, file, rows):
    shutil.copy("mixed.data", file)
    result = ksym("kvm", *flags, "--kallsyms", "host.txt", "--guestkallsyms", "guest.txt", "report", *FLAT)
    assert rows_of(result.stdout) == rows
    assert "ab" * 20 in ksym("kvm", "buildid-list", *flags).stdout


def test_a_guest_is_not_named_from_the_host():
    result = ksym("kvm", "--kallsyms", "host.txt", "-i", "mixed.data", "report", *FLAT)
    assert rows_of(result.stdout) == [["100.00%", "[g]", hex(GUEST.address("guest_work"))]]
    assert "--guest" in result.stderr


def test_diff_compares_guests():
    record("perf.data.guest.old", "guest_work")
    record("perf.data.guest", "guest_idle")
    rows = rows_of(ksym("kvm", "--guestkallsyms", "guest.txt", "diff", "--no-noise", "-s", "sym").stdout)
    assert rows == [["100.00%", "-100.00%", "[g]", "guest_work"], ["+100.00%", "[g]", "guest_idle"]]


def record_guests(path, pids):
    recording = HOST.recording()
    for pid in pids:
        Path(f"mount/{pid}/proc").mkdir(parents=True)
        GUEST.write_kallsyms(f"mount/{pid}/proc/kallsyms")
        GUEST.add(recording, "guest_work", guest=True, pid=pid)
    recording.write("plain.data")
    ksym("inject", "--snapshot", "--guestmount", "mount", "-i", "plain.data", "-o", path)


def test_guests_with_their_own_snapshots_stay_apart():
    record_guests("perf.data.guest", [7, 8])
    assert rows_of(ksym("kvm", "report", "-g", "none", "--no-children", "-s", "dso,sym").stdout) == [
        ["50.00%", f"[guest.kernel.kallsyms.{pid}]", "[g]", "guest_work"] for pid in (7, 8)]


def test_a_guest_pairs_with_its_next_boot():
    record_guests("old.data", [7])
    record_guests("new.data", [8])
    assert rows_of(ksym("kvm", "diff", "--no-noise", "old.data", "new.data").stdout) == [
        ["100.00%", "+0.00%", "[guest.kernel.kallsyms]", "[g]", "guest_work"]]
    assert "kallsyms.8" not in ksym("flamegraph", "old.data", "new.data", "-o", "-").stdout


def test_record_leaves_the_workloads_words_alone():
    need_sampling()
    assert ksym("kvm", "record", "--host", "-q", "echo", "--no-guest").stdout == "--no-guest\n"
    assert "COMM events" in ksym("kvm", "--host", "report", "--stats").stdout


def test_a_mount_without_the_guests_files_says_what_is_missing(tmp_path):
    (tmp_path / "mount").mkdir()
    result = ksym("kvm", "--guestmount", "mount", "report", "-i", "mixed.data")
    assert "mount/2/proc/kallsyms is missing" in result.stderr
    need_sampling()
    assert "mount holds no guest" in ksym("kvm", "--guestmount", "mount", "record", "true").stderr


@pytest.mark.parametrize("words, message", [
    ([], "subcommand"),
    (["stat", "live"], "kvm stat live"),
    (["--no-guest", "report"], "--host"),
    (["report", "--colour"], "--colour"),
    (["-i", "a", "diff", "b", "c"], "-i"),
])
def test_mistakes_are_named(words, message):
    assert message in ksym("kvm", *words, status=129).stderr
