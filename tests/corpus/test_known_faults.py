"""Sets of checks with known answers, and faults that were reported against profilers and oops decoders."""

import pytest

from support.caps import is_sanitized
from support.programs import KSYM, SHARED, run, shared


def checks(kind):
    return sorted(f"{kind}/{path.parent.name}" for path in SHARED.glob(f"faults/{kind}/*/check")) or [f"{kind}/none"]


SETS = ["corpus/score -v --set misfit", "corpus/score -v --set boot-image", "data-and-waits/score"]
if not is_sanitized():  # this script caps the address space below what a sanitizer needs
    SETS.append("hardware/compare memory")


@pytest.mark.parametrize("command", SETS)
def test_the_set_of_checks_holds(command):
    program, *args = command.split()
    result = run(shared(program), *args, "--tool", KSYM, status=None, timeout=800)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("fault", [check for kind in ("names", "oops", "data", "waits", "hardware")
                                   for check in checks(kind)])
def test_the_fault_is_absent(fault):
    result = run(shared(f"faults/{fault}/check"), KSYM, status=None, timeout=600)
    assert result.returncode == 0, shared(f"faults/{fault}/README.md").read_text() + result.stdout + result.stderr
