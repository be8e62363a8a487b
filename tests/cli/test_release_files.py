"""Recordings and a build-id cache that release 0.1 wrote read as that release read them. See tests/data/README.md."""

import hashlib
import re

import pytest
from support import release
from support.programs import KSYM


@pytest.fixture
def folder(tmp_path):
    return release.unpack(tmp_path)


def test_the_files_are_the_ones_that_the_release_wrote():
    assert hashlib.sha256((release.FOLDER / "files.tar.xz").read_bytes()).hexdigest() == \
        "bc270ea16cc5f5f68ac07ae1885534e9d7dc8762c6d24c7fb4135ced86a20934"


@pytest.mark.parametrize("name, piped", [*((name, False) for name in release.RECORDINGS), ("pipe", True)])
def test_script(folder, name, piped):
    wanted = (folder / f"{name}.script").read_text()
    assert all(f" {symbol}" in wanted for symbol in ("hot_noinstr+", "do_syscall_64+", "bpf_prog_", "inner+"))
    assert release.read(KSYM, folder, name, release.SCRIPT, piped).splitlines() == wanted.splitlines()


@pytest.mark.parametrize("name", release.RECORDINGS)
def test_report(folder, name):
    wanted = (folder / f"{name}.report").read_text()
    assert "hot_noinstr" in wanted
    # The release did not number functions of one name.
    report = re.sub(r" \(\d+ of \d+\)$", "", release.read(KSYM, folder, name, release.REPORT), flags=re.M)
    assert sorted(report.splitlines()) == sorted(wanted.splitlines())
