"""Every thread of a target is sampled, and only once, whenever it starts."""

import collections
import os
import re
import subprocess

import pytest

from support.programs import ksym, need_sampling, run
from support.recorder import build_busy, record, recording, started, wait_until

PAGES = 5

# usage: breeder IDLE_THREADS. In each of three lines of descent, a thread starts
# the next every millisecond or so, and then lives for half a second. Once standard input closes,
# each living one takes PAGES page faults in touch(), and prints its id.
BREEDER = r"""
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
static pthread_attr_t small;
static int is_time(int wait_ms) { return poll(&(struct pollfd){ 0, POLLIN }, 1, wait_ms) > 0; }
__attribute__((noinline)) void touch(volatile char *memory, int pages, int size)
{
    for (int i = 0; i < pages; i++)
        memory[i * size] = 1;
}
static void finish(void)
{
    int size = getpagesize();
    char *memory = mmap(NULL, PAGES * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char line[16];
    touch(memory, PAGES, size);
    write(1, line, sprintf(line, "%d\n", gettid()));
}
static void *idle(void *unused) { is_time(-1); return unused; }
static void *breed(void *unused)
{
    pthread_t next;
    if (!is_time(1))
        pthread_create(&next, &small, breed, NULL);
    if (is_time(500))
        finish();
    return unused;
}
int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, &small, breed, NULL);
    for (int i = atoi(argv[1]); i > 0; i--)
        pthread_create(&thread, &small, idle, NULL);
    write(1, "running\n", 8);
    pthread_exit(NULL);
}
"""


@pytest.fixture(scope="module")
def breeder(tmp_path_factory):
    need_sampling()
    program = tmp_path_factory.mktemp("breeder") / "breeder"
    run("gcc", "-O1", "-pthread", f"-DPAGES={PAGES}", "-xc", "-", "-o", program, input=BREEDER)
    return program


@pytest.mark.parametrize("events", ["page-faults:u", "{minor-faults,page-faults}:u"])
@pytest.mark.parametrize("idle_threads", [0, 100])
def test_threads_that_start_while_attaching_are_sampled_once(breeder, events, idle_threads):
    with started(breeder, idle_threads, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "running\n"
        with recording("-e", events, "-c", 1, "-m", "4M", "-p", target.pid) as recorder:
            wait_until(lambda: os.path.exists("perf.data") or recorder.poll() is not None)
            tids = target.communicate()[0].split()
            stderr = recorder.communicate()[1]
    assert recorder.returncode == 0 and "may not be sampled" not in stderr and "lost" not in stderr, stderr
    text = ksym("script", "-F", "tid,event,ip,sym").stdout
    faults = collections.Counter(re.findall(r"(\d+) +page-faults\S* +\w+ touch$", text, re.MULTILINE))
    assert len(tids) >= 3 and faults == dict.fromkeys(tids, PAGES)


@pytest.mark.parametrize("target", ["workload", "process"])
def test_leader_sampling_follows_new_threads_or_says_that_it_cannot(tmp_path, target):
    need_sampling()
    busy = build_busy(tmp_path)
    flags = ["-e", "{cpu-clock,task-clock}:S", "-F", 1000]
    if target == "workload":
        stderr = record(*flags, busy, 100, 3).stderr
    else:
        with started("sh", "-c", f"read go; exec {busy} 100 3", stdin=subprocess.PIPE) as shell:
            with recording(*flags, "-p", shell.pid) as recorder:
                wait_until(lambda: os.path.exists("perf.data"))
                shell.communicate("\n")
                stderr = recorder.communicate()[1]

    totals = collections.Counter()
    for tid, period in re.findall(r"(\d+) +(\d+) +task-clock", ksym("script", "-F", "tid,period,event").stdout):
        totals[tid] += int(period)
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if "are not sampled" in stderr:
        assert release < (6, 12) and len(totals) == 1
    else:
        # Each thread runs for up to 100 ms. Totals that were mixed up would give far more.
        assert len(totals) == 3 and max(totals.values()) > 50e6 and sum(totals.values()) < 1e9
