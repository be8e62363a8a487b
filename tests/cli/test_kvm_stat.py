"""kvm stat report on made-up exits of Intel, AMD and arm64. tests/vm records a real guest."""

import json
import struct

import pytest

from support.calls import Calls, Exits
from support.programs import ksym
from support.toy_profile import ToyKernel

HLT, IO = (12, 1), (30, 1)
BUS_LOCK = 1 << 26


def report(recording, *flags, **options):
    return ksym("kvm", "-i", recording.write(), "stat", "report", *flags, **options)


def rows(recording, *flags, key="reason"):
    return [(row[key], row["samples"], row["total_ns"] // 1000)
            for row in map(json.loads, report(recording, "--json", *flags).stdout.splitlines())]


@pytest.mark.parametrize("machine, code, name", [
    ("x86_64", HLT, "HLT"), ("x86_64", (0x80000021, 1), "INVALID_STATE FAILED_VMENTRY"), ("x86_64", (99, 1), "0x63"),
    ("x86_64", (0x7b, 2), "io"), ("x86_64", (0x4e, 2), "PF excp"),
    ("aarch64", (0, 0), "IRQ"), ("aarch64", (2, 1), "WFx"), ("aarch64", (2, 0x24), "DABT_LOW"),
])
def test_an_exit_lasts_until_the_next_entry_and_has_its_kernels_name(machine, code, name):
    recording = Exits(machine)
    recording.enter_guest(1)
    recording.handle(100, 7, code)
    assert rows(recording) == [(name, 1, 7)]


def two_vcpus():
    recording = Exits()
    recording.leave_guest(5, HLT, tid=3, pid=2)
    recording.handle(10, 10, IO)
    recording.handle(30, 30, IO)
    recording.enter_guest(105, 1, tid=3, pid=2)
    return recording


def test_the_table_is_perfs():
    assert report(two_vcpus()).stdout.splitlines() == [
        "", "", "Analyze events for all VMs, all VCPUs:", "",
        f"{'VM-EXIT':>40}    Samples  Samples%     Time%    Min Time    Max Time         Avg time ", "",
        f"{'IO_INSTRUCTION':>40}          2    66.67%    28.57%     10.00us     30.00us     20.00us ( +-  50.00% )",
        f"{'HLT':>40}          1    33.33%    71.43%    100.00us    100.00us    100.00us ( +-   0.00% )", "",
        "Total Samples:3, Total events handled time:140.00us.", ""]


@pytest.mark.parametrize("flags, names", [
    (["-k", "time"], ["HLT", "IO_INSTRUCTION"]), (["-k", "mean_t"], ["HLT", "IO_INSTRUCTION"]),
    (["--vcpu", "1"], ["HLT"]), (["-p", "1"], ["IO_INSTRUCTION"]), (["--tid", "3"], ["HLT"]),
])
def test_flags_choose_and_order_the_rows(flags, names):
    assert [name for name, *_ in rows(two_vcpus(), *flags)] == names


def test_a_read_is_timed_from_its_exit_and_each_access_of_an_exit_counts():
    recording = Exits()
    recording.leave_guest(10, IO)
    recording.port(60, 0x71, False)
    recording.enter_guest(62)
    recording.leave_guest(100, IO)
    recording.mmio(101, 0xd000, 0)
    recording.mmio(120, 0xd000, 1)
    recording.mmio(125, 0xd004, 2)
    recording.mmio(130, 0xd004, 2)
    recording.enter_guest(133)
    assert rows(recording, "--event", "ioport", key="access") == [("0x71:PIN", 1, 52)]
    assert rows(recording, "--event", "mmio", key="access") == [("0xd004:W", 2, 8), ("0xd000:R", 1, 20)]


def test_exits_without_their_entries_are_left_out_and_counted():
    recording = Exits()
    recording.leave_guest(10, HLT)
    recording.lose(500)
    recording.enter_guest(900)
    recording.leave_guest(910, HLT)
    recording.handle(920, 3, IO)
    recording.leave_guest(930, HLT)
    assert rows(recording) == [("IO_INSTRUCTION", 1, 3)]
    assert "3 exits are left out" in report(recording).stderr


def test_exits_are_charged_to_the_guests_functions_and_never_to_the_hosts():
    guest = ToyKernel(["halt", "serial_out"])
    recording = Exits()
    recording.kernel_map(guest.base, guest.end - guest.base)
    recording.handle(10, 50, HLT, guest.address("halt"))
    recording.handle(70, 2, IO, guest.address("serial_out"))
    recording.handle(80, 3, IO, guest.address("serial_out", 0x20))
    symbols = guest.write_kallsyms("kallsyms")

    lines = report(recording, "--guestkallsyms", symbols).stdout.partition("Guest function")[2].strip().splitlines()
    assert [(*line.split()[:2], line.split()[-1]) for line in lines] == [
        ("IO_INSTRUCTION", "2", "serial_out"), ("HLT", "1", "halt")]
    assert rows(recording, "--guestkallsyms", symbols, "-S", "halt") == [("HLT", 1, 50)]
    assert "serial_out" not in report(recording, "--kallsyms", symbols, "--functions").stdout


@pytest.mark.parametrize("piped", [False, True])
def test_the_kallsyms_of_another_boot_names_no_exit(piped):
    names = [f"function_{n}" for n in range(400)]
    guest = ToyKernel(names)
    recording = Exits()
    for time, name in enumerate(names):
        recording.handle(10 * time + 1, 2, HLT, guest.address(name))
    symbols = ToyKernel(names, guest.base + 0x10000).write_kallsyms("kallsyms")
    result = ksym("kvm", "-i", "-" if piped else recording.write(), "stat", "report", "--guestkallsyms", symbols,
                  input=recording.as_pipe(), text=False)
    assert b"function_" not in result.stdout and b"kallsyms" in result.stderr


def test_missing_events_are_named():
    assert "no kvm:kvm_exit event; 'ksym kvm stat record'" in report(Calls(), status=255).stderr
    assert "no kvm:kvm_pio event" in report(Exits("aarch64"), "--event", "ioport", status=255).stderr
    assert "use --tid" in report(Exits("aarch64"), "--vcpu", "0", status=255).stderr


def test_a_write_that_needs_no_emulation_counts_from_its_exit():
    recording = Exits()
    recording.leave_guest(10, (49, 1))
    recording.add(5, 14, struct.pack("<8xQ", 0xfe003000))
    recording.enter_guest(15)
    assert rows(recording, "--event", "mmio", key="access") == [("0xfe003000:W", 1, 5)]


def test_vcpus_outside_the_pid_namespace_are_told_apart():
    recording = Exits()
    recording.add(1, 10, struct.pack("<4xiIIQ", 70, *HLT, 0), tid=0)
    recording.add(1, 20, struct.pack("<4xiIIQ", 71, *IO, 0), tid=0)
    recording.add(2, 30, struct.pack("<4xiI", 70, 0), tid=0)
    recording.add(2, 31, struct.pack("<4xiI", 71, 1), tid=0)
    assert sorted(rows(recording)) == [("HLT", 1, 20), ("IO_INSTRUCTION", 1, 11)]


def functions(recording, guest, *flags):
    """The microseconds of each function, or of each reason for having none."""
    result = report(recording, "--json", "--functions", "--guestkallsyms", guest.write_kallsyms("kallsyms"), *flags)
    times = {}
    for row in map(json.loads, result.stdout.splitlines()):
        if "exit" in row:
            name = row["symbol"] or row["reason"]
            times[name] = times.get(name, 0) + row["total_ns"] // 1000
    return times


def test_a_nested_guests_exits_get_no_names_from_the_outer_guest():
    guest = ToyKernel(["halt", "run_vcpu"])
    halt, timer = guest.address("halt"), (52, 1)
    recording = Exits(marks_nested=True)
    recording.handle(100, 1, timer, halt)
    recording.handle(200, 2, HLT, halt)
    recording.handle(300, 4, timer, halt)
    recording.handle(400, 8, (24, 1), guest.address("run_vcpu"))
    recording.handle_nested(500, 16, HLT, halt)
    recording.handle(600, 16, timer, halt)
    recording.handle(650, 16, (52 | BUS_LOCK, 1), halt)
    recording.handle(700, 64, HLT, halt)
    assert functions(recording, guest) == {"halt": 70, "run_vcpu": 8, "no-symbols": 16, "ambiguous": 33}
    assert functions(recording, guest, "-S", "halt") == {"halt": 70}
    assert ("HLT", 3, 82) in rows(recording)


@pytest.mark.parametrize("code", [(20, 1), (24, 1), (0x80, 2)])
def test_without_marks_a_guest_that_nests_has_no_names(code):
    guest = ToyKernel(["halt", "run_vcpu"])
    recording = Exits()
    recording.handle(100, 1, HLT, guest.address("halt"))
    recording.handle(200, 2, code, guest.address("run_vcpu"))
    recording.handle(300, 4, HLT, guest.address("halt"))
    recording.handle(400, 8, HLT, guest.address("halt"), tid=5)
    recording.handle(500, 16, HLT, guest.address("halt"), vcpu=1, tid=2, pid=1)
    assert functions(recording, guest) == {"halt": 8, "ambiguous": 23}
    assert functions(recording, guest, "-S", "halt") == {"halt": 8}


def test_a_nested_guests_addresses_do_not_refute_the_outer_guests_symbols():
    names = [f"function_{n}" for n in range(400)]
    guest = ToyKernel(names)
    recording = Exits(marks_nested=True)
    recording.handle(1, 2, HLT, guest.address("function_0"))
    for time, name in enumerate(names, 1):
        recording.handle_nested(10 * time, 1, HLT, guest.address(name) - 0x10000)
    assert functions(recording, guest) == {"function_0": 2, "no-symbols": 400}
