"""Holds a corpus recording's copy with a snapshot to the answers that its files gave."""

import json
import shutil

from .programs import ksym, run

FIELDS = ["script", "--ns", "--no-inline", "-F", "time,ip,sym,symoff,dso"]


def script_checks(case):
    return [check for check in json.loads((case / "case.json").read_text())["checks"] if check["kind"] == "script"]


def perf_samples(recording, cwd=None):
    """The samples as perf reads them, or None if it does not."""
    result = run("perf", "script", "-f", "-G", "-F", "tid,ip", "-i", recording, cwd=cwd, status=None)
    return None if result.returncode else result.stdout


def check_snapshot(case, check, copy):
    args = check["args"]
    before = ksym(*FIELDS, *args, cwd=case, status=None)
    injection = ksym("inject", "--snapshot", *args, "-o", copy, cwd=case, status=None)
    if injection.returncode:
        assert check["expect"] == "no-wrong" and not check.get("named_owners"), (check["name"], injection.stderr)
        assert not copy.exists()
        return

    after = ksym(*FIELDS, "-i", copy).stdout
    different = [pair for pair in zip(before.stdout.splitlines(), after.splitlines(), strict=True) if len(set(pair)) > 1]
    assert not different[:3], check["name"]
    if shutil.which("perf") and (samples := perf_samples(args[args.index("-i") + 1], case)) is not None:
        assert sorted(perf_samples(copy).splitlines()) == sorted(samples.splitlines()), check["name"]
    copy.unlink()
