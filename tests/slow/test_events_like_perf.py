"""On each simulated machine, ksym programs the PMUs as a recent perf does, for every event in the manual."""

import re

import pytest

from support.programs import ROOT, shared
from support.simulated_pmu import DUMMY, MACHINES, SOFTWARE, Machine

MORE = ["", "-g", "--call-graph dwarf", "--call-graph lbr", "--call-graph fp,defer", "-b", "-j any_call,u", "-d -W",
        "-c 100000", "-s", "--overwrite", "--per-thread", "--all-cgroups", "--all-user", "-e cycles:ppp",
        "-e instructions:P", "-e cycles:uH", "-e cycles:kG", "-e cycles:ID", "-e {cycles,instructions}:S",
        "-e {cycles,instructions}:ue", "-e cycles/period=20000/", "-e cycles/freq=99,call-graph=dwarf,stack-size=64/",
        "-e cycles/max-stack=5/", "-e cycles/no-inherit/", "-e cycles/overwrite/", "-e cycles/branch_type=any/",
        "-e cpu/config=0x1a8,config1=2/", "-e cpu/event=0x1c0/", "-e ibs_op/cnt_ctl=1/", "-e L1-dcache-load-misses",
        "-e mem:0x400000/8:w"]
# Flags that say which side-band records an event carries, or when it starts.
TRACKING = {"mmap", "mmap2", "mmap_data", "comm", "comm_exec", "task", "ksymbol", "bpf_event", "build_id", "cgroup",
            "defer_output"}
TIME, ADDR, ID, PERIOD, REGS_USER, DATA_SRC, IDENTIFIER = (1 << bit for bit in (2, 3, 6, 8, 12, 15, 16))


def manual_events():
    """The examples of the table of events, and whatever follows a -e. Probes and symbols need a special kernel."""
    pages = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
    table = pages["record.md"].split("| Form | Example |")[1].split("| modifiers")[0]
    found = re.findall(r"`([\w{][^` ]+)`", table)
    found += [event for text in pages.values() for event in re.findall(r"record [^\n`]*?-e '?([^\s`']+)", text)]
    return sorted({event for event in found if not re.match(r"probe|sdt_|mem:[^0]|[A-Z]+$", event)})


def summary(events, ignored=0):
    """ksym always records the time, and leaves guests out unless it is told otherwise."""
    def describe(event):
        return event._replace(
            pid=0, read_format=0, leader=event.leader and event.leader.encoding,
            flags=event.flags - TRACKING - (set() if "exclude_host" in event.flags else {"exclude_guest"}),
            sample_type=event.sample_type & ~(TIME | ID | IDENTIFIER | ignored))
    return {describe(event) for event in events if (event.pmu, event.encoding) != (SOFTWARE, DUMMY)}


def without_link_register(event):
    """This perf is built for x86-64, and so does not ask for it."""
    if event.regs_user != 1 << 30:
        return event
    return event._replace(regs_user=0, sample_type=event.sample_type & ~REGS_USER)


@pytest.mark.parametrize("name", ["intel", "intel-hybrid", "amd", "arm"])
def test_attributes(name, tmp_path):
    machine, perf = Machine(name, tmp_path), shared("tools/newer-perf")
    is_hybrid = any(pmu.cpus for pmu in MACHINES[name].values())
    compared = 0
    for flags in (*(f"-e {event}" for event in manual_events()), *MORE):
        words = "record", "-N", "-B", "--no-bpf-event", "-o", "perf.data", *flags.split(), "--", "true"
        if machine.run(perf, *words, env={"PERF_CPUID": "none-0-0-0"}, status=None).returncode:
            continue
        # To get the maps of data for the term call-graph=dwarf, perf records data addresses too.
        # For a breakpoint, ksym records the period.
        ignored = ADDR | DATA_SRC if "call-graph=dwarf" in flags else PERIOD if "mem:" in flags else 0
        theirs = summary(machine.opened(), ignored)
        machine.ksym(*words)
        ours = summary(map(without_link_register, machine.opened()), ignored)
        if is_hybrid and flags == "-e r1a8":  # perf opens a raw event on one kind of core only
            assert theirs < ours
        elif is_hybrid and flags.endswith(":ue"):  # perf makes only one kind's group exclusive
            assert {event._replace(flags=event.flags - {"exclusive"}) for event in theirs ^ ours} < theirs
        else:
            assert ours == theirs, flags
        compared += 1
    print(f"{name}: {compared} command lines")
    assert compared >= 30
