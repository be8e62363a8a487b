import pytest
from support.programs import SHARED


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """With ../shared present, a skipped corpus test fails: nothing else would cover its recordings."""
    report = (yield).get_result()
    if report.skipped and SHARED.is_dir():
        report.outcome, report.longrepr = "failed", f"skipped although ../shared is there: {report.longrepr[2]}"
