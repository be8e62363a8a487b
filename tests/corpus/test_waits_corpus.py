"""Waits on a real kernel, against the answers of that kernel and of the workloads."""

import re

import pytest

from support.programs import KSYM, run, shared


@pytest.fixture(scope="module")
def score():
    return run(shared("data-and-waits/score"), "--tool", KSYM, "--part", "waits", "-v", status=None).stdout


@pytest.mark.parametrize("check", ["locks", "off_cpu", "run_times"])
def test_the_check_holds(score, check):
    assert re.search(rf"^{check} .* ok$", score, re.M), score
