"""Recordings from other people's machines give perf's rows, and no name from this machine's kernel."""

import pytest

from support.programs import KSYM, SHARED, run


def test_public_recordings():
    if not (SHARED / "public").is_dir():
        pytest.skip("../shared is not there")
    result = run(SHARED / "public/compare", "--tool", KSYM, status=None, timeout=600)
    assert result.returncode == 0, result.stdout
