"""After inject --snapshot, each recording of the corpus needs none of its files."""

import pytest

from support.injected import check_snapshot, script_checks
from support.programs import SHARED, corpus_case

CASES = sorted(path.parent.name for path in SHARED.glob("corpus/*/case.json")) or ["none"]


@pytest.mark.parametrize("name", CASES)
def test_a_snapshot_stands_in_for_the_files(name, tmp_path):
    case = corpus_case(name)
    for check in script_checks(case):
        check_snapshot(case, check, tmp_path / "copy.data")
