"""`ksym record` with --overwrite, --per-thread, --threads, -s, --all-cgroups, --synth and deferred call chains."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.programs import KSYM, ksym, need_sampling, run
from support.recorder import build_busy, captured, symbols
from support.user_code import compile_c

# Each thread takes a known number of page faults in `touch`, at consecutive addresses.
TOUCHER = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
__attribute__((noinline)) void *touch(void *pages)
{
    char *memory = mmap(0, 4096 * (size_t)pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 4096 * (size_t)pages, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < (size_t)pages; i++)
        memory[4096 * i] = 1;
    return memory;
}
int main(int argc, char **argv)
{
    pthread_t thread;
    long pages;
    for (int i = 2; i < argc; i++) {
        pthread_create(&thread, 0, touch, (void *)atol(argv[i]));
        pthread_join(thread, 0);
    }
    printf("%p\n", touch((void *)atol(argv[1])));
    while (fflush(stdout), scanf("%ld", &pages) == 1)
        printf("%p\n", touch((void *)pages));
}
"""
FAULTS = "-N", "-o", "perf.data", "-e", "page-faults:u", "-c", 1, "-d"
ONE_CPU = "taskset", "-c", min(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def toucher(tmp_path_factory):
    need_sampling()
    if os.sysconf("SC_PAGESIZE") != 4096:
        pytest.skip("pages are not of 4 KiB")
    return compile_c(tmp_path_factory.mktemp("toucher") / "toucher", TOUCHER, "-pthread", "-fno-omit-frame-pointer")


def touched(path="perf.data", program=KSYM):
    """The data address of each sample in `touch`."""
    text = run(program, "script", "-G", "-i", path, "-F", "addr,ip,sym").stdout
    return [int(line.split()[0], 16) for line in text.splitlines() if line.endswith(" touch")]


def last_pages(start, count, kept):
    return [int(start, 16) + 4096 * page for page in range(count - kept, count)]


def test_a_flight_recorder_keeps_the_latest_samples_with_their_names(toucher):
    """The program has exited by the time that its samples leave the buffer."""
    result = run(*ONE_CPU, KSYM, "record", *FAULTS, "--overwrite", "-m", 2, "sh", "-c", f"{toucher} 3000; exit 0")
    kept = touched()
    assert 8192 // 48 - 40 < len(kept) <= captured(result.stderr) <= 8192 // 48
    assert kept == touched(program="perf") == last_pages(result.stdout, 3000, len(kept))
    assert "lost" not in result.stderr


def test_a_flight_recorder_writes_to_a_pipe(toucher):
    with open("piped.data", "w") as output:
        run(*ONE_CPU, KSYM, "record", *FAULTS, "-o", "-", "--overwrite", toucher, 500, stdout=output)
    assert len(touched("piped.data")) == 500


def test_only_the_event_with_the_term_is_overwritten(toucher):
    run(*ONE_CPU, KSYM, "record", "-N", "-o", "perf.data", "-c", 1, "-m", 16, "-e",
        "faults/overwrite/u,minor-faults/period=10/u", toucher, 5000)
    events = ksym("script", "-F", "event").stdout.split()
    assert events.count("faults/overwrite/u:") <= 65536 // 40 and events.count("minor-faults/period=10/u:") >= 500


@contextlib.contextmanager
def recording(*words):
    process = subprocess.Popen([str(word) for word in (*ONE_CPU, KSYM, "record", *words)], text=True,
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        process.stdout.readline()
        yield process
    finally:
        process.communicate(timeout=60)
    assert process.returncode == 0


def ask(process, pages):
    print(pages, file=process.stdin, flush=True)
    return process.stdout.readline()


def next_dump(process):
    return next(found[1] for line in process.stderr if (found := re.search(r"Dump (\S+)", line)))


def test_each_signal_dumps_what_is_new(toucher):
    with recording(*FAULTS, "--overwrite", "-m", 2, "--switch-output", toucher, 1) as process:
        for pages in 2000, 30, 1000:
            start = ask(process, pages)
            process.send_signal(signal.SIGUSR2)
            kept = touched(next_dump(process))
            assert kept == last_pages(start, pages, len(kept)) and len(kept) >= min(pages, 120)


def test_an_event_triggers_a_dump(toucher):
    with recording(*FAULTS, "--overwrite", "--switch-output-event", "faults/period=3000/u", toucher, 100) as process:
        time.sleep(0.2)
        assert not list(Path().glob("perf.data.2*"))
        ask(process, 3000)
        assert len(touched(next_dump(process))) > 2500


@pytest.mark.parametrize("layout", ["", "=core", "=package", "=numa", "=0/0:1-999/1-999"])
def test_more_threads_empty_the_buffers_and_miss_nothing(toucher, layout):
    with recording(*FAULTS, f"--threads{layout}", toucher, 1) as process:
        start, deadline = ask(process, 9000), time.monotonic() + 60
        while "ksym-ring" not in run("sh", "-c", f"cat /proc/{process.pid}/task/*/comm", status=None).stdout:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert touched()[1:] == last_pages(start, 9000, 9000)


@pytest.mark.parametrize("layout,message", [("socket", "none of cpu, core"), ("0-1/0:1/1", "CPU 1 is given to two")])
def test_a_bad_layout_of_threads_is_refused(toucher, layout, message):
    assert message in ksym("record", *FAULTS, f"--threads={layout}", toucher, 1, status=255).stderr


def test_per_thread_leaves_new_threads_out(toucher):
    ksym("record", *FAULTS, "--per-thread", toucher, 70, 500)
    assert len(touched()) == len(touched(program="perf")) == 70
    assert "override --per-thread" in ksym("record", "--per-thread", "-a", "--dry-run").stderr


def test_per_thread_samples_each_running_thread(tmp_path):
    need_sampling()
    with subprocess.Popen([build_busy(tmp_path), "60000", "3"], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            for flags, named in ((), True), (("--synth=task",), False):
                with recording("-N", "-o", "perf.data", "--per-thread", "-p", busy.pid, *flags, "sh", "-c",
                               "echo; cat") as process:
                    while len(set(ksym("script", "-F", "tid", status=None).stdout.split())) < 3:
                        assert process.poll() is None and busy.poll() is None
                        time.sleep(0.1)
                assert any(symbol == "busy_loop" for symbol, _ in symbols()) == named
                assert set(ksym("script", "-F", "comm").stdout.split()) == {"busy"}
        finally:
            busy.kill()


@pytest.mark.parametrize("flags", [(), ("-n",)])
def test_each_threads_count_is_stored_and_reported(toucher, flags):
    """On one CPU the kernel would swap the contexts of the threads, and mix their counts up."""
    run(*ONE_CPU, KSYM, "record", "-Ns", *flags, "-o", "perf.data", "-e", "faults:u,minor-faults:u", toucher, 1, 1000,
        3000)
    heading, *rows = map(str.split, ksym("report", "-T").stdout.split("# ")[-1].splitlines())
    assert heading == ["PID", "TID", "faults:u", "minor-faults:u"]
    assert [[round(int(count), -2) for count in row[2:]] for row in rows] == [[1000, 1000], [3000, 3000]]
    if not flags:
        theirs = run("perf", "report", "-T").stdout.split("# ")[-1].splitlines()
        assert sorted(sorted(line.split()) for line in theirs) == sorted(map(sorted, [heading, *rows]))


def test_thread_counts_need_their_flag(toucher):
    ksym("record", *FAULTS, toucher, 1)
    assert "record with -s" in ksym("report", "-T", status=255).stderr


def test_samples_have_their_cgroup(toucher):
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    if not own or "perf_event" in Path("/proc/self/cgroup").read_text():
        pytest.skip("the perf_event controller is not in the unified hierarchy")
    result = ksym("record", *FAULTS, "--all-cgroups", toucher, 10, status=None)
    if "CONFIG_CGROUP_PERF" in result.stderr:
        pytest.skip("this kernel does not sample cgroups")
    rows = run("perf", "report", "-q", "--sort", "cgroup").stdout.split()
    assert rows == ["100.00%", own[1]]


def test_deferred_chains_have_their_user_frames(toucher):
    """An older kernel gives whole chains instead. A file's symbols are stored even if only such a chain hits it."""
    ksym("record", "--call-graph", "fp,defer", "-e", "cpu-clock:k", "-F", 10000, "-o", "perf.data", "--self-contained",
         toucher, 20000)
    folded = ksym("export", "--format", "folded", "--symfs", ".", "--buildid-dir", ".").stdout
    assert re.search(r";touch;\w+.* \d+$", folded, re.MULTILINE)
