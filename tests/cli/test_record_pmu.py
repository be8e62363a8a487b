"""`ksym record` on simulated PMUs. slow/test_events_like_perf.py compares the ordinary cases with perf."""

import re

import pytest

from support.programs import ksym
from support.recorder import build_busy
from support.simulated_pmu import ARM_BIG, ARM_SMALL, ATOM, CPU, DUMMY, IBS_OP, SOFTWARE, Machine

SLOTS, RETIRING, MEM_LOADS, MEM_LOADS_AUX = 0x400, 0x8000, 0x1cd, 0x8203


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("machines")


def record(machine, flags, status=0):
    return machine.ksym("record", "-N", "-o", "perf.data", *flags.split(), "--", "true", status=status).stderr


def on_cpu(machine, cpu=0):
    return [event for event in machine.opened()
            if event.cpu == cpu and (event.pmu, event.encoding) != (SOFTWARE, DUMMY)]


def layout(machine, cpu=0):
    """Each event's encoding, that of its leader, and whether it samples."""
    return [(event.encoding, event.leader and event.leader.encoding, bool(event.period))
            for event in on_cpu(machine, cpu)]


@pytest.mark.parametrize("name,wanted", [
    ("intel", [(CPU, 3), (CPU, 3)]), ("intel-hybrid", [(CPU, 3), (ATOM, 3)]), ("amd", [(IBS_OP, 2), (IBS_OP, 2)]),
    ("arm", [(ARM_BIG, 3), (ARM_SMALL, 3)])])
def test_the_default_event_samples_every_cpu_as_precisely_as_it_can(folder, name, wanted):
    machine = Machine(name, folder)
    assert "ksym:" not in record(machine, "-g")
    events = on_cpu(machine, 0) + on_cpu(machine, 1)
    assert [(event.pmu, event.precise) for event in events] == wanted
    assert {event.regs_user for event in events} == {1 << 30 if name == "arm" else 0}


def test_a_hybrid_recording_gives_one_flame_graph(folder):
    machine, busy = Machine("intel-hybrid", folder), build_busy(folder)
    machine.ksym("record", "-N", "-g", "-o", "perf.data", "sh", "-c", f"taskset 1 {busy} 30; taskset 2 {busy} 30")
    events = ksym("script", "-G", "-F", "event").stdout.split()
    assert set(events) == {"cpu_core/cycles/:", "cpu_atom/cycles/:"}
    assert f"{len(events)} samples of cycles" in ksym("flamegraph", "--format", "svg", "-o", "-").stdout


@pytest.mark.parametrize("name,event,encoding", [
    ("intel", "cpu/cpu-cycles,in_tx=1/", 0x10000003c), ("intel", "cpu/in_tx,cycles/", 0x10000003c),
    ("intel", "cycles/cmask=2,inv/", 0x280003c), ("intel", "cpu/edge,r1a8/", 0x401a8), ("intel", "r1a8/edge/", 0x401a8),
    ("intel-hybrid", "branches/edge/", 0x400c4), ("amd", "cpu/cycles,edge/", 0x40076), ("arm", "cycles/long/", 0x11)])
def test_terms_change_the_bits_of_a_named_event(folder, name, event, encoding):
    machine = Machine(name, folder)
    record(machine, f"-e {event}")
    assert [event.encoding for event in on_cpu(machine, 0) + on_cpu(machine, 1)] == [encoding] * 2


@pytest.mark.parametrize("event,small", [
    ("L1-dcache-load-misses", []), ("cycles/in_tx/", []), ("cpu/event=0xc6,frontend=1/", []), ("slots", []),
    ("{L1-dcache-load-misses,cycles,instructions}:S", [(0x3c, None, True), (0xc0, 0x3c, False)])])
def test_a_kind_of_core_that_lacks_an_event_is_left_out_aloud(folder, event, small):
    machine = Machine("intel-hybrid", folder)
    assert "the PMU cpu_atom lacks it" in record(machine, f"-e {event}")
    assert layout(machine, 0)[0][2] and layout(machine, 1) == small
    ksym("script")


TOPDOWN = [(SLOTS, None, False), (0x3c, SLOTS, True), (RETIRING, SLOTS, False)]


@pytest.mark.parametrize("name", ["intel", "intel-hybrid"])
@pytest.mark.parametrize("group", ["{slots,cycles,topdown-retiring}:S", "{cycles,topdown-retiring,slots}:SP",
                                   "{cycles,topdown-retiring}:SD"])
def test_slots_leads_a_topdown_group_and_another_event_samples(folder, name, group):
    machine = Machine(name, folder)
    assert "precision" not in record(machine, f"-e {group}")
    assert layout(machine, 0) == TOPDOWN
    assert layout(machine, 1) == (TOPDOWN if name == "intel" else [(0x3c, None, True), (0xc2, 0x3c, False)])


@pytest.mark.parametrize("flags,wanted", [
    ("-d -e mem-loads:pp", [(MEM_LOADS_AUX, None, True), (MEM_LOADS, MEM_LOADS_AUX, True)]),
    ("-d -e {mem-loads-aux,mem-loads}:PS", [(MEM_LOADS_AUX, None, False), (MEM_LOADS, MEM_LOADS_AUX, True)]),
    ("-d -e {cycles,r1cd}", [(0x3c, None, True), (MEM_LOADS_AUX, 0x3c, True), (MEM_LOADS, 0x3c, True)]),
    ("-e mem-loads:pp", [(MEM_LOADS, None, True)])])
def test_a_load_with_its_data_source_gets_the_auxiliary_event(folder, flags, wanted):
    for name in "intel", "intel-hybrid":
        machine = Machine(name, folder)
        record(machine, flags)
        assert layout(machine) == wanted


@pytest.mark.parametrize("events,leaders", [
    ("topdown-retiring", 1), ("topdown-retiring,cycles,topdown-bad-spec,slots", 1),
    ("{slots,cycles},topdown-retiring", 1), ("{cycles,topdown-retiring},{instructions,topdown-bad-spec}", 2)])
def test_counted_metrics_share_a_slots_event_unless_they_have_groups(folder, events, leaders):
    machine = Machine("intel", folder)
    assert "<not" not in machine.ksym("stat", "-e", events, "true").stderr
    found = layout(machine, -1)
    assert found.count((SLOTS, None, False)) == leaders and (RETIRING, SLOTS, False) in found


def test_counting_works_where_guests_must_be_left_out(folder):
    assert "<not" not in Machine("apple", folder).ksym("stat", "-e", "cycles", "true").stderr


def test_a_group_stays_off_ibs(folder):
    machine = Machine("amd", folder)
    record(machine, "-e {cycles,instructions}:P")
    assert [event.pmu for event in on_cpu(machine)] == [CPU, CPU]


def test_a_pmu_may_insist_on_leaving_guests_out(folder):
    machine = Machine("apple", folder)
    assert "cannot sample inside guests" in record(machine, "--guest")
    assert [(event.pmu, "exclude_guest" in event.flags) for event in on_cpu(machine)] == [(ARM_BIG, True)]


@pytest.mark.parametrize("name,event,status,message", [
    ("intel", "intel_pt//u", 129, "intel_pt//u.* AUX area"),
    ("arm", "{cycles,arm_spe/ts_enable/}", 129, "arm_spe_0.* AUX area"),
    ("intel", "cycles/aux-output/", 129, "'aux-output' is for AUX"),
    ("intel", "topdown-retiring", 129, "counted, but not sampled"),
    ("intel", "{slots,topdown-retiring}:S", 129, "counted, but not sampled"),
    ("intel", "cpu/LLC-load-misses,edge/", 129, "does not list the encoding"),
    ("intel", "cpu/cycles,instructions/", 129, "both events"),
    ("intel-hybrid", "cycles/nonsense/", 129, "no event or term 'nonsense'"),
    ("intel-hybrid", "stalled-cycles-backend", 255, "does not have it"),
    ("intel-hybrid", "cpu_atom/L1-dcache-load-misses/", 255, "does not have it"),
    ("amd", "ibs_op//u", 255, "swfilt=1"),
    ("amd", "{r1,r2,r3,r4,r5,r6,r7}", 255, "'r7'.*more counters"),
    ("arm", "cycles:I", 255, "cannot leave out idle time"),
    ("apple", "cycles:G", 255, "cannot leave out the host")])
def test_what_cannot_be_recorded_is_refused_with_its_cause(folder, name, event, status, message):
    assert re.search(message, record(Machine(name, folder), f"-e {event}", status))


def test_an_event_has_its_own_choice_of_branches(folder):
    machine = Machine("intel", folder)
    record(machine, "-b -e cycles,cs/branch_type=no/")
    assert [bool(event.branch_sample_type) for event in on_cpu(machine)] == [True, False]
    assert "branch_type cannot go with" in record(machine, "--call-graph lbr -e cycles/branch_type=any/", status=255)
