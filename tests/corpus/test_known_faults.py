"""Symbols that do not fit their recordings, and faults that were reported against profilers and oops decoders."""

import pytest

from support.programs import KSYM, SHARED, run, shared


def checks(kind):
    return sorted(f"{kind}/{path.parent.name}" for path in SHARED.glob(f"faults/{kind}/*/check")) or [f"{kind}/none"]


def test_symbols_that_do_not_fit_give_no_wrong_name():
    result = run(shared("corpus/score"), "--tool", KSYM, "-v", "--set", "misfit", status=None, timeout=800)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("fault", [*checks("names"), *checks("oops")])
def test_the_fault_is_absent(fault):
    result = run(shared(f"faults/{fault}/check"), KSYM, status=None, timeout=600)
    assert result.returncode == 0, shared(f"faults/{fault}/README.md").read_text() + result.stdout + result.stderr
