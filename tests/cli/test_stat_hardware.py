"""`ksym stat` on simulated PMUs, and the vendors' event names. A simulated event counts nanoseconds."""

import json
import re
from pathlib import Path

import pytest

from support.counting import counts, rows, value
from support.programs import ksym
from support.simulated_pmu import ATOM, CPU, Machine

SKYLAKE = {"LIBPFM_FORCE_PMU": "skl"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pmus")


@pytest.fixture
def skylake(folder):
    machine = Machine("intel", folder)
    if not machine.ksym("list", "--raw-dump", "pfm", env=SKYLAKE).stdout.strip():
        pytest.skip("libpfm4 is not installed")
    return machine


def stat(machine, *args, **options):
    return machine.ksym("stat", "-j", *args, "true", **options).stderr


def test_the_default_events_and_their_metrics(folder):
    table = rows(stat(Machine("intel", folder), "-d"))
    assert [(row["event"], row.get("metric-unit", "-").split()[-1]) for row in table[4:]] == [
        ("branch-misses", "branch_miss_rate"), ("branches", "branch_frequency"), ("cpu-cycles", "cycles_frequency"),
        ("instructions", "insn_per_cycle"), ("L1-dcache-load-misses", "l1d_miss_rate"), ("L1-dcache-loads", "-"),
        ("LLC-load-misses", "-")]
    cycles, instructions = table[6:8]
    assert float(instructions["metric-value"]) == pytest.approx(value(instructions) / value(cycles), abs=1e-6)


@pytest.mark.parametrize("name, pmus", [("intel-hybrid", ["cpu_core", "cpu_atom"]),
                                        ("arm", ["armv8_cortex_a55", "armv8_cortex_a76"]),
                                        ("apple", ["apple_icestorm_pmu", "apple_firestorm_pmu"])])
def test_each_kind_of_core_has_its_row_and_metric(folder, name, pmus):
    table = {row["event"]: row for row in rows(stat(Machine(name, folder))) if "event" in row}
    for pmu in pmus:
        ratio = value(table[f"{pmu}/instructions/"]) / value(table[f"{pmu}/cpu-cycles/"])
        assert float(table[f"{pmu}/instructions/"]["metric-value"]) == pytest.approx(ratio, abs=1e-6)


def test_an_event_that_one_kind_of_core_lacks(folder):
    found = counts(stat(Machine("intel-hybrid", folder), "-e", "L1-dcache-load-misses"))
    assert found["cpu_core/L1-dcache-load-misses/"] > 0
    assert found["cpu_atom/L1-dcache-load-misses/"] == "<not supported>"


def test_cputype_keeps_one_kind_of_core(folder):
    machine = Machine("intel-hybrid", folder)
    assert list(counts(stat(machine, "--cputype", "atom", "-e", "cycles,cs"))) == ["cpu_atom/cycles/", "cs"]
    assert CPU not in [event.pmu for event in machine.opened()] and ATOM in [event.pmu for event in machine.opened()]
    assert "no PMU or kind of core 'big'" in stat(machine, "--cputype", "big", status=255)


def test_a_large_group_is_split_only_if_it_is_weak(folder):
    machine, group = Machine("amd", folder), "{" + ",".join(["cycles"] * 10) + "}"
    text = stat(machine, "-e", group)
    assert "<not supported>" in text and ":W" in text
    assert [value(row) > 0 for row in rows(stat(machine, "-r", 2, "-e", group + ":W"))] == [True] * 10


@pytest.mark.parametrize("events", ["instructions,topdown-retiring,slots", "{cs,topdown-retiring},{cycles,slots}",
                                    "topdown-retiring"])
def test_topdown_events_count_under_slots(folder, events):
    found = counts(stat(Machine("intel", folder), "-e", events))
    assert "topdown-retiring" in found and "<not supported>" not in found.values()


def test_topdown_metrics_stay_with_slots_when_a_weak_group_is_split(folder):
    table = rows(stat(Machine("intel", folder), "-e", "{slots," + "cycles," * 9 + "topdown-retiring," + "cycles," * 9
                      + "topdown-bad-spec}:W"))
    assert [value(row) > 0 for row in table] == [True] * 21


def test_a_topdown_metric_has_the_levels_of_its_slots(folder):
    machine = Machine("intel", folder)
    stat(machine, "-e", "slots,topdown-retiring:u")
    metric, = (event for event in machine.opened() if event.encoding == 0x8000)
    assert "exclude_kernel" in metric.leader.flags
    assert "only count what 'slots' counts" in stat(machine, "-e", "{slots,topdown-retiring:u}", status=129)


@pytest.mark.parametrize("model, name, encoding, config1", [
    ("spr", "topdown.bad_spec_slots", 0x04a4, 0), ("spr", "spr::TOPDOWN:MEMORY_BOUND_SLOTS:u", 0x10a4, 0),
    ("spr", "uops_retired.ms", 0x04c2, 8), ("icl", "mem_load_misc_retired.uc", 0x04d4, 0),
    ("glm", "cpu_clk_unhalted.core_p", 0x3c, 0)])
def test_codes_that_libpfm4_has_wrong_are_corrected(skylake, model, name, encoding, config1):
    stat(skylake, "-e", name, env={"LIBPFM_FORCE_PMU": model})
    assert [(event.encoding, event.config1) for event in skylake.opened()] == [(encoding, config1)]


@pytest.mark.parametrize("command", ["stat", "record"])
@pytest.mark.parametrize("flag, name, encoding, config1, excluded", [
    ("-e", "mem_load_retired.l3_miss", 0x20d1, 0, ""),
    ("-e", "CYCLE_ACTIVITY.STALLS_TOTAL:u", 0x040004a3, 0, "kernel"),
    ("-e", "frontend_retired.dsb_miss", 0x01c6, 0x11, ""),
    ("-e", "inst_retired.any", 0xc0, 0, ""),
    ("-e", "cpu/br_inst_retired.near_call,cmask=2/k", 0x020002c4, 0, "user"),
    ("-e", "skl::INST_RETIRED:ANY_P:c=1:i=1", 0x018000c0, 0, ""),
    ("--pfm-events", "BR_MISP_RETIRED:ALL_BRANCHES:u", 0xc5, 0, "kernel")])
def test_vendor_names_give_the_codes_of_intels_manual(skylake, command, flag, name, encoding, config1, excluded):
    skylake.ksym(command, "-o", "out", flag, name, "true", env=SKYLAKE)
    event = next(event for event in skylake.opened() if event.pmu == CPU)
    assert (event.encoding, event.config1) == (encoding, config1)
    assert "".join(level for level in ("user", "kernel") if f"exclude_{level}" in event.flags) == excluded
    assert name.encode() in Path("out").read_bytes()


def test_a_vendor_name_of_one_kind_of_core_says_so(folder, skylake):
    machine = Machine("intel-hybrid", folder)
    assert list(counts(stat(machine, "-e", "inst_retired.any_p", env=SKYLAKE))) == ["cpu_core/inst_retired.any_p/"]
    assert "cpu_atom has no" in stat(machine, "-e", "cpu_atom/inst_retired.any_p/", env=SKYLAKE, status=129)


def test_wrong_vendor_names_are_refused(skylake):
    assert "ksym list mem_load_retired" in stat(skylake, "-e", "mem_load_retired.l9_hit", env=SKYLAKE, status=129)
    assert "no such event" in stat(skylake, "-e", "nothing.any", env=SKYLAKE, status=129)


def test_every_listed_vendor_name_can_be_counted(skylake):
    names = skylake.ksym("list", "--raw-dump", "pfm", env=SKYLAKE).stdout.split()
    assert len(names) > 300 and list(counts(stat(skylake, "-e", ",".join(names), env=SKYLAKE))) == names


def test_no_vendor_names_are_listed_without_a_pmu(skylake):
    assert skylake.ksym("list", "--raw-dump", "pfm", env={**SKYLAKE, "SIMULATED_PMUS": "none"}).stdout == "\n"


def test_libpfm4_is_loaded_only_for_its_names(skylake):
    def loads(events):
        return "libpfm" in stat(skylake, "-e", events, env={**SKYLAKE, "LD_DEBUG": "files"})

    assert loads("inst_retired.any_p") and not loads("cycles,cpu/event=0xc0,inv,no-inherit/,mem-stores")


def test_the_list_as_json(skylake):
    skylake.ksym("list", "-j", "-o", "list.json", env=SKYLAKE)
    listed = json.loads(Path("list.json").read_text())
    entries = {entry.get("EventName") or entry["MetricName"]: entry for entry in listed}
    assert entries["cpu/mem-stores/"] == {"Unit": "cpu", "EventName": "cpu/mem-stores/",
                                          "EventType": "Kernel PMU event", "Encoding": "cpu/event=0xcd,umask=0x2/"}
    assert entries["mem_load_retired.l3_miss"]["Encoding"] == "cpu/config=0x20d1/"
    assert re.search("(?i)L3", entries["mem_load_retired.l3_miss"]["BriefDescription"])
    assert entries["context-switches"]["EventAlias"] == "cs" and entries["duration_time"]["Unit"] == "tool"
    assert entries["insn_per_cycle"]["MetricExpr"] == "instructions / cpu-cycles"
    assert json.loads(ksym("list", "-j", "no such event").stdout) == []
    assert skylake.ksym("list", "--raw-dump", "--unit", "power").stdout == "power/energy-pkg/\n"
