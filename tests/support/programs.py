"""Where things are, and how a test runs a program."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KSYM_BUILD", ROOT / "build")).resolve()
KSYM = BUILD / "ksym"
SHARED = ROOT.parent / "shared"


def run(*command, status=0, text=True, timeout=120, **options):
    """Run a program and capture its output. `status` is the one it must have, or None for any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, timeout=timeout,
                            text=text, errors="surrogateescape" if text else None, **options)
    stderr = result.stderr if text else result.stderr.decode(errors="replace")
    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
    assert status is None or result.returncode == status, f"{command}: status {result.returncode}\n{stderr}"
    return result


def ksym(*args, **options):
    return run(KSYM, *args, **options)


def need(*programs):
    """Skip the test, and say why, unless these programs are installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_sampling():
    """Skip the test unless it may sample the kernel and see its addresses."""
    with open("/proc/kallsyms") as kallsyms:
        hidden = all(int(next(kallsyms).split()[0], 16) == 0 for _ in range(2000))
    need("perf")
    if hidden or run("perf", "stat", "-e", "cpu-clock:k", "true", status=None).returncode:
        pytest.skip("this user may not sample the kernel")


def shared(path):
    """A file or folder of ../shared. The test skips only if all of that is missing."""
    if not SHARED.is_dir():
        pytest.skip("../shared is not there")
    assert (SHARED / path).exists(), f"../shared has no {path}"
    return SHARED / path


def corpus_case(name):
    """An unpacked copy of one of the corpus's cases."""
    case = shared(f"corpus/{name}")
    return Path(run(SHARED / "corpus/score", "--tool", KSYM, "--unpack", case, timeout=600).stdout.strip())
