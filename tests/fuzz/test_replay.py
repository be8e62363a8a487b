"""Each fuzz target, once over its seeds and over the inputs that once broke it."""

import pytest

from fuzz import seeds
from support.programs import ROOT, run


@pytest.mark.parametrize("target", sorted(path.stem[len("fuzz_"):] for path in ROOT.glob("tests/fuzz/fuzz_*.c")))
def test_no_input_breaks_the_target(target, tmp_path):
    inputs = seeds.write(target, tmp_path / "seeds", tmp_path) + seeds.findings(target)
    assert run(seeds.PROGRAMS / f"fuzz_{target}", *inputs).stderr.count("Running: ") == len(inputs)
