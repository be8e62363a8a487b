"""Holds a corpus recording's copy with a snapshot to the answers that its files gave."""

import json
import re
import shutil

from .programs import ksym, run

FIELDS = ["script", "--ns", "--no-inline", "-F", "time,ip,sym,symoff,dso"]


def script_checks(case):
    return [check for check in json.loads((case / "case.json").read_text())["checks"] if check["kind"] == "script"]


def perf_samples(recording, cwd=None):
    """The samples as perf reads them, or None if it does not."""
    result = run("perf", "script", "-f", "-G", "-F", "tid,ip", "-i", recording, cwd=cwd, status=None)
    return None if result.returncode else result.stdout


def kernel_names(case, *args):
    """Each frame with a name in a kernel, by its line in the output."""
    text = ksym(*FIELDS, *args, cwd=case).stdout
    lines = re.sub(r"kallsyms\.\d+", "kallsyms", text).splitlines()  # only --guestmount adds the pid
    return {number: line for number, line in enumerate(lines) if line.endswith("])") and "[unknown] (" not in line}


def check_snapshot(case, check, copy):
    args = check["args"]
    before = kernel_names(case, *args)
    injection = ksym("inject", "--snapshot", *args, "-o", copy, cwd=case, status=None)
    if injection.returncode:
        assert check["expect"] == "no-wrong" and "no kernel symbols to add" in injection.stderr, check["name"]
        assert not copy.exists() and not any(line.endswith("kallsyms])") for line in before.values())
        return

    different = set(before.items()) ^ set(kernel_names(None, "-i", copy).items())
    assert not sorted(different)[:4], check["name"]
    if shutil.which("perf") and (samples := perf_samples(args[args.index("-i") + 1], case)) is not None:
        assert sorted(perf_samples(copy).splitlines()) == sorted(samples.splitlines()), check["name"]
    copy.unlink()
