"""Runs ksym under caps on CPU time and memory, for input that might make it use no end of either.

The caps catch work that grows out of proportion to the input. They do not measure speed.
"""

import functools
import os
import resource
import tempfile
from pathlib import Path

from .programs import KSYM, ksym
from .recording import Recording

SANITIZER_SLOWDOWN = 10
REFERENCE_SECONDS = 0.05  # what reference_job() takes where a cap is exactly the seconds that a test gives
THREAD_STACK = 8 << 20


@functools.cache
def is_sanitized():
    program = Path(KSYM).read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def reference_job():
    """The CPU time that this build takes on this machine to print an ordinary recording."""
    recording = Recording()
    for time in range(1000):
        recording.sample(*range(time, time + 10), time=time)
    recording.records *= 100
    with tempfile.TemporaryDirectory() as folder:
        path = recording.write(Path(folder) / "perf.data")
        before = children_seconds()
        ksym("script", "--jobs", 1, "-i", path, text=False)
        return children_seconds() - before


@functools.cache
def slowdown():
    return max(SANITIZER_SLOWDOWN if is_sanitized() else 1, reference_job() / REFERENCE_SECONDS)


def capped(*args, seconds=2, megabytes=512, open_files=None, **options):
    """`seconds` grows on a slower machine. A cap that is hit shows in the status: SIGXCPU, or "out of memory"."""
    environment = dict(os.environ)
    seconds = round(seconds * slowdown())
    if is_sanitized():
        # Sanitizers map terabytes, so they watch the resident size themselves.
        for name in "ASAN_OPTIONS", "TSAN_OPTIONS":
            environment[name] = f"{environment.get(name, '')}:hard_rss_limit_mb={4 * megabytes + 512}"

    def lower(limit, value):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))

    def set_caps():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each thread's stack counts
        lower(resource.RLIMIT_STACK, THREAD_STACK)
        lower(resource.RLIMIT_CORE, 0)
        lower(resource.RLIMIT_CPU, seconds)
        if open_files:
            lower(resource.RLIMIT_NOFILE, open_files)
        if not is_sanitized():
            # Unlike RLIMIT_AS, this leaves out shared libraries and addresses that an allocator only reserves.
            lower(resource.RLIMIT_DATA, megabytes << 20)

    return ksym(*args, preexec_fn=set_caps, env=environment, timeout=60 + 30 * seconds, **options)


def refusal(*args, **options):
    """What ksym says as it fails."""
    return capped(*args, status=255, **options).stderr
