"""Machines with hardware PMUs, for any program that is dynamically linked: ksym, and perf beside it.

    machine = Machine("intel-hybrid", folder)
    machine.ksym("record", "-e", "cycles", "true")
    machine.opened()

pmu/rules.c decides which events open, and ties each rule to the kernel's source. An event that opens is the real
kernel's cpu-clock, so it counts nanoseconds and takes samples; one with CPU -1 does so on every kind of core. On a
hybrid machine, CPU 0 is the big core.
"""

import collections
import os
import struct
from pathlib import Path

import pytest

from .programs import KSYM, need_sampling, run

SOFTWARE, TRACEPOINT, CPU, BREAKPOINT, ARM_SMALL, ARM_BIG, ATOM, TRACER, IBS_OP, POWER = 1, 2, 4, 5, *range(8, 14)
DUMMY = 9  # the config of a software event

# A PMU is its type, its CPUs ("big", "small" or None for all), its format and its events.
Pmu = collections.namedtuple("Pmu", "type cpus format events")

# intel_arch_formats_attr[], hsw_format_attr[] and glc_events_attrs[] in arch/x86/events/intel/core.c
X86_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
              "cmask": "config:24-31"}
ATOM_FORMAT = {**X86_FORMAT, "ldlat": "config1:0-15", "offcore_rsp": "config1:0-63"}
CORE_FORMAT = {**ATOM_FORMAT, "in_tx": "config:32", "frontend": "config1:0-23"}
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "branch-instructions": "event=0xc4",
                "branch-misses": "event=0xc5", "cache-misses": "event=0x2e,umask=0x41",
                "cache-references": "event=0x2e,umask=0x4f"}
CORE_EVENTS = {**INTEL_EVENTS, "slots": "event=0x00,umask=0x4", "topdown-retiring": "event=0x00,umask=0x80",
               "topdown-bad-spec": "event=0x00,umask=0x81", "mem-loads": "event=0xcd,umask=0x1,ldlat=3",
               "mem-stores": "event=0xcd,umask=0x2", "mem-loads-aux": "event=0x03,umask=0x82"}
# adl_hybrid_events_attrs[] and adl_hybrid_mem_attrs[], there too
ATOM_EVENTS = {**INTEL_EVENTS, "topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73,umask=0x0",
               "mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6"}
# armv8_pmuv3_format_attrs[] and armv8_pmuv3_event_attrs[] in drivers/perf/arm_pmuv3.c
ARM = ({"event": "config:0-15", "long": "config1:0"},
       {"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008", "l1d_cache": "event=0x0004"})
# m1_pmu_format_attrs[] and m1_pmu_event_attrs[] in drivers/perf/apple_m1_cpu_pmu.c
APPLE = {"event": "config:0-7"}, {"cycles": "event=0x0002", "instructions": "event=0x008c"}
INTEL_OTHERS = {"intel_pt": Pmu(TRACER, None, {"pt": "config:0", "tsc": "config:10"}, {}),
                "power": Pmu(POWER, None, {"event": "config:0-7"}, {"energy-pkg": "event=0x02"})}

MACHINES = {
    "intel": {"cpu": Pmu(CPU, None, CORE_FORMAT, CORE_EVENTS), **INTEL_OTHERS},
    "intel-hybrid": {"cpu_core": Pmu(CPU, "big", CORE_FORMAT, CORE_EVENTS),
                     "cpu_atom": Pmu(ATOM, "small", ATOM_FORMAT, ATOM_EVENTS), **INTEL_OTHERS},
    # amd_format_attr[] in arch/x86/events/amd/core.c; ibs_op's attributes in amd/ibs.c
    "amd": {"cpu": Pmu(CPU, None, {**X86_FORMAT, "event": "config:0-7,32-35"},
                       {"cpu-cycles": "event=0x76", "instructions": "event=0xc0"}),
            "ibs_op": Pmu(IBS_OP, None, {"cnt_ctl": "config:19", "swfilt": "config2:0"}, {})},
    "arm": {"armv8_cortex_a76": Pmu(ARM_BIG, "big", *ARM), "armv8_cortex_a55": Pmu(ARM_SMALL, "small", *ARM),
            "arm_spe_0": Pmu(TRACER, None, {"ts_enable": "config:0"}, {})},
    "apple": {"apple_firestorm_pmu": Pmu(ARM_BIG, "big", *APPLE),
              "apple_icestorm_pmu": Pmu(ARM_SMALL, "small", *APPLE)},
}

FLAGS = ("disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
         "inherit_stat enable_on_exec task watermark precise_low precise_high mmap_data sample_id_all exclude_host "
         "exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch "
         "write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread "
         "remove_on_exec sigtrap defer_callchain defer_output").split()
# `pmu` and `encoding` are what the kernel makes of the type and config. `leader` is an Event, or None.
Event = collections.namedtuple("Event", "pid cpu leader pmu encoding precise flags period sample_type read_format "
                                        "bp_type config1 config2 branch_sample_type regs_user stack_user max_stack")


class Machine:
    def __init__(self, name, folder):
        """`folder` may serve several machines, which then share the compiled library."""
        need_sampling()
        if not {0, 1} <= os.sched_getaffinity(0) or os.uname().machine != "x86_64":
            pytest.skip("the simulated PMUs need CPUs 0 and 1 of an x86-64 machine")
        library, source = Path(folder, "simulated_pmu.so"), Path(__file__).parent / "pmu"
        if not library.exists():
            run("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library, source / "preload.c", source / "rules.c")
        self.log, pmus = Path(folder, f"{name}.log"), Path(folder, name)
        self.environment = {"LD_PRELOAD": library, "SIMULATED_MACHINE": name, "SIMULATED_PMUS": pmus,
                            "SIMULATED_LOG": self.log,
                            "SIMULATED_UNAME": "aarch64" if name in ("arm", "apple") else "x86_64"}

        files = {"software/type": SOFTWARE, "tracepoint/type": TRACEPOINT, "breakpoint/type": BREAKPOINT}
        cpus = {"big": "0", "small": ",".join(map(str, sorted(os.sched_getaffinity(0) - {0})))}
        for pmu_name, pmu in MACHINES[name].items():
            files[f"{pmu_name}/type"] = pmu.type
            files.update({f"{pmu_name}/cpus": cpus[pmu.cpus]} if pmu.cpus else {})
            files.update({f"{pmu_name}/cpumask": "0"} if pmu.type == POWER else {})
            files.update({f"{pmu_name}/format/{term}": bits for term, bits in pmu.format.items()})
            files.update({f"{pmu_name}/events/{event}": terms for event, terms in pmu.events.items()})
        for path, text in files.items():
            (pmus / path).parent.mkdir(parents=True, exist_ok=True)
            (pmus / path).write_text(f"{text}\n")

    def run(self, *command, env=(), **options):
        self.log.write_text("")
        return run(*command, env={**os.environ, **self.environment, **dict(env)}, **options)

    def ksym(self, *args, **options):
        return self.run(KSYM, *args, **options)

    def opened(self):
        """The events that the last run opened on its workload, once for each CPU. Failed attempts are left out."""
        events = {}
        for line in self.log.read_text().splitlines():
            *numbers, attr = line.split()
            number, code, pid, cpu, leader, pmu, encoding = map(int, numbers)
            period, sample_type, read_format, bits, *rest = struct.unpack("<16x4Q4xI4QI16xH18x",
                                                                          bytes.fromhex(attr))
            flags = frozenset(flag for bit, flag in enumerate(FLAGS) if bits >> bit & 1 and "precise" not in flag)
            if not code:
                events[number] = Event(pid, cpu, events.get(leader), pmu, encoding, bits >> 15 & 3, flags, period,
                                       sample_type, read_format, *rest)
        workload = [event.pid for event in events.values() if "enable_on_exec" in event.flags][-1:]
        return [event for event in events.values() if event.pid in workload]
