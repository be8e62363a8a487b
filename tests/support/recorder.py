"""Workloads for `ksym record`, and ways to look at what it wrote."""

import collections
import contextlib
import json
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

from .programs import KSYM, ksym, run

# usage: busy MILLISECONDS [THREADS]. It counts CPU time, so a busy machine gives as many samples.
BUSY = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static long limit;
__attribute__((noinline)) void busy_loop(void) { for (volatile int i = 0; i < 2000; i++) ; }
static void *work(void *unused)
{
    struct timespec used;
    do {
        busy_loop();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < limit);
    return unused;
}
int main(int argc, char **argv)
{
    int others = argc > 2 ? atoi(argv[2]) - 1 : 0;
    pthread_t threads[others + 1];
    limit = atol(argv[1]);
    for (int i = 0; i < others; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    puts("running");
    fflush(stdout);
    work(NULL);
    for (int i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
"""

SAMPLE, PIECE, ROUND, COMPRESSED = 9, 65, 68, 81


def build_busy(folder):
    run("gcc", "-O1", "-fno-omit-frame-pointer", "-pthread", "-Wl,--build-id", "-xc", "-", "-o",
        folder / "busy", input=BUSY)
    return folder / "busy"


def captured(stderr):
    """The number of samples that the recorder says it wrote."""
    return int(re.search(r"^\[ perf record: Captured and wrote [\d.]+ MB \S+ \((\d+) samples\) \]$", stderr,
                         re.MULTILINE)[1])


def symbols(path="perf.data", *flags):
    """How many samples ksym finds for each (symbol, object)."""
    rows = ksym("script", "-i", path, "-G", "-F", "ip,sym,dso", *flags).stdout.splitlines()
    return collections.Counter(re.fullmatch(r"\s*\w+ (.*) \((.*)\)", row).groups() for row in rows)


def count_unlisted(path="perf.data", *flags):
    """The samples in code that the kernel does not list. Any recording of a real kernel may have a few."""
    reasons = json.loads(ksym("explain", "--json", "-i", path, *flags).stdout)["reasons"]
    return sum(row["samples"] for row in reasons if row["reason"] == "unlisted")


def assert_all_named(path="perf.data", *flags):
    """Samples in a PLT or the vdso may lack a symbol; only unlisted code may lack its object or a kernel symbol."""
    counts = symbols(path, *flags)
    assert counts and not counts["[unknown]", "[kernel.kallsyms]"]
    assert counts["[unknown]", "[unknown]"] == count_unlisted(path, *flags)


def records(path):
    """The type and bytes of each whole record of a file without tracepoints, finished or not."""
    data = Path(path).read_bytes()
    at, end = 16, len(data)
    if len(data) >= 104 and struct.unpack_from("=Q", data, 8)[0] == 104:
        at, size = struct.unpack_from("=QQ", data, 40)
        end = at + size if size else end
    while at + 8 <= end:
        kind, _, size = struct.unpack_from("=IHH", data, at)
        if at + size > end:
            return
        yield kind, data[at:at + size]
        at += size


def count_samples(path="perf.data"):
    return sum(kind == SAMPLE for kind, _ in records(path)) if os.path.exists(path) else 0


def so_far(fields):
    """What `script` shows of a recording that is still being made."""
    return ksym("script", "-G", "-F", fields, status=None).stdout


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def started(*command, **options):
    """A program that runs beside the test. It ends with the block, as do its children."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in command], text=True, start_new_session=True,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def recording(*args, **options):
    return started(KSYM, "record", *args, **options)


def record(*args, **options):
    """Standard output is no pipe here, as that would get the recording."""
    return ksym("record", *args, **{"stdout": subprocess.DEVNULL, **options})
