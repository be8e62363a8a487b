"""Output is byte for byte the same for any number of threads. This file also runs under ThreadSanitizer."""

import os
import re
from pathlib import Path

import pytest

from support.caps import is_sanitized
from support.programs import KSYM, ksym, need, need_sampling, run
from support.workloads import perf_record

KINDS = {
    "chains": ["-g", "-c", "30000"],
    "compressed": ["-g", "-c", "30000", "-z"],
    "threads": ["-g", "-c", "30000", "--threads"],
    "dwarf": ["--call-graph", "dwarf", "-F", "2000"],
    "traced": ["-g", "-F", "2000", "-e", "kmem:kmalloc"],
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Each is several chunks long, so that every thread has work."""
    need_sampling()
    folder = tmp_path_factory.mktemp("recordings")
    for name, flags in KINDS.items():
        perf_record(folder / name, "-e", "cpu-clock", *flags, env={"PATH": os.environ["PATH"], "HOME": str(folder)})
    return folder


@pytest.mark.parametrize("kind, command", [
    ("chains", "report -n"), ("chains", "report -g none --no-children --sort pid,sym"), ("chains", "script"),
    ("chains", "export --format folded"), ("chains", "export --format json"), ("chains", "export --format pprof -o -"),
    ("chains", "flamegraph -o -"), ("chains", "explain"), ("compressed", "report -g folded"), ("threads", "script"),
    ("dwarf", "script --inline -F +srcline"), ("dwarf", "report -g none --sort srcline"), ("traced", "script"),
])
def test_any_number_of_threads_gives_the_same_bytes(recordings, kind, command):
    one, many = (ksym(*command.split(), "-i", recordings / kind, "--jobs", jobs, text=False) for jobs in (1, 7))
    assert len(one.stdout) > 500 and one.stdout == many.stdout
    assert sorted(one.stderr.splitlines()) == sorted(many.stderr.splitlines())


@pytest.mark.parametrize("command", ["report", "script"])
def test_one_job_starts_no_thread(recordings, command):
    """The library reads with one job. These recordings are long enough for the kernel to be preloaded."""
    def calls(jobs):
        run("strace", "-f", "-o", "trace", "-e", "trace=clone,clone3,sched_setaffinity", KSYM, command,
            "-i", recordings / "chains", "--jobs", jobs)
        return re.findall(r"(\w+)\(", Path("trace").read_text())

    need("strace")
    if is_sanitized() or run("strace", "-o", os.devnull, "true", status=None).returncode:
        pytest.skip("strace may not trace here, or a sanitizer has threads of its own")
    assert calls(1) == []
    assert set(calls(2)) in ({"clone"}, {"clone3"}, {"clone", "clone3"})


def test_a_pipe_gives_what_its_file_gives():
    need_sampling()
    with open("piped.data", "wb") as output:
        perf_record("-", "-e", "cpu-clock", *KINDS["chains"], stdout=output)
    for command in ("script", "report"):
        from_file = ksym(command, "-i", "piped.data", "--jobs", 1, text=False).stdout
        assert ksym(command, "--jobs", 7, input=Path("piped.data").read_bytes(), text=False).stdout == from_file
