"""--header and tracepoint text beside perf's, on recordings that perf makes."""

import os

import pytest

from support.programs import ksym, need_sampling, run


@pytest.mark.parametrize("flags", [[], ["-z", "-k", "mono", "-e", "{cpu-clock,task-clock}"]])
def test_the_header_has_the_lines_of_perf(flags):
    need_sampling()
    run("perf", "record", "-Noperf.data", "--no-bpf-event", *flags, "true")
    ours, perfs = (set(text.replace(", use -I to display", "").splitlines()) for text in
                   (ksym("script", "--header-only").stdout, run("perf", "report", "--header-only").stdout))
    stable = ("# captured", "# data", "# host", "# os", "# arch", "# nrcpus", "# cmdline", "# group", "# compr")
    assert {line for line in ours if line.startswith(stable)} == {line for line in perfs if line.startswith(stable)}
    assert len(ours & perfs) > 15


def test_tracepoints_print_as_in_perf():
    need_sampling()
    if not os.access("/sys/kernel/tracing/events/sched/sched_process_exec/id", os.R_OK):
        pytest.skip("this user may not read tracepoints")
    run("perf", "record", "-Noperf.data", "--no-bpf-event",
        "-e", "sched:sched_process_*,raw_syscalls:*,kmem:mm_page_alloc",
        "sh", "-c", "ls; ls")
    ours, perfs = ([line.split() for line in text.splitlines()] for text in
                   (ksym("script", "-F", "event,trace").stdout, run("perf", "script", "-F", "event,trace").stdout))
    # perf takes the kernel's vmemmap for 0, and so prints a page's frame number as its address.
    perfs = [["page=?" if word.startswith("page=0x") else word for word in line] for line in perfs]
    assert len(ours) > 100 and ours == perfs
