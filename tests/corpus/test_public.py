"""Recordings from other people's machines give perf's rows, and no name from this machine's kernel."""

from support.programs import KSYM, run, shared


def test_public_recordings():
    result = run(shared("public/compare"), "--tool", KSYM, status=None, timeout=600)
    assert result.returncode == 0, result.stdout
