"""Runs ksym under caps on CPU time and memory, for input that might make it use no end of either."""

import functools
import os
import resource
from pathlib import Path

from .programs import KSYM, ksym

SANITIZER_SLOWDOWN = 10


@functools.cache
def is_sanitized():
    program = Path(KSYM).read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def capped(*args, seconds=2, megabytes=512, open_files=None, **options):
    """CPU time does not depend on how busy the machine is. A cap that is hit shows in the status."""
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    if is_sanitized():
        # Sanitizers reserve terabytes of addresses, so they watch the resident size themselves.
        seconds *= SANITIZER_SLOWDOWN
        for name in "ASAN_OPTIONS", "TSAN_OPTIONS":
            environment[name] = f"{environment.get(name, '')}:hard_rss_limit_mb={4 * megabytes + 512}"

    def set_caps():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # each thread's stack counts
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        if not is_sanitized():
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    return ksym(*args, preexec_fn=set_caps, env=environment, timeout=60 + 30 * seconds, **options)


def refusal(*args, **options):
    """What ksym says as it fails."""
    return capped(*args, status=255, **options).stderr
