"""From a clone to an installed copy and to a .deb, each of which must work with the checkout gone."""

import os
import re
import shutil

import pytest
from support import installed
from support.programs import ROOT, need, run

BUILD_SECONDS = 850


@pytest.fixture
def clone(tmp_path):
    need("git")
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git repository")
    run("git", "clone", "-q", "--depth", "1", f"file://{ROOT}", tmp_path / "clone")
    return tmp_path / "clone"


def check_without(clone, prefix, toy):
    shutil.rmtree(clone)
    installed.check_program(prefix, toy)
    installed.check_pkg_config(prefix, toy)
    installed.check_cmake_package(prefix, toy)
    assert (prefix / "share/man/man1/ksym-report.1").exists()
    assert "PATH" not in run("readelf", "-d", prefix / "bin/ksym").stdout


def test_make_and_install(clone, tmp_path, toy):
    run("make", "-C", clone, timeout=BUILD_SECONDS)
    run("cmake", "--install", clone / "build", "--prefix", "/opt/ksym",
        env={**os.environ, "DESTDIR": tmp_path / "stage"})
    check_without(clone, tmp_path / "stage/opt/ksym", toy)


def test_make_package(clone, tmp_path, toy):
    need("dpkg-deb", "dpkg-shlibdeps")
    run("make", "-C", clone, "package", timeout=BUILD_SECONDS)
    [package] = (clone / "build-package").glob("ksym_*.deb")
    depends = re.findall(r"(?:^|, )([^\s,]+)", run("dpkg-deb", "-f", package, "Depends").stdout)
    run("dpkg-deb", "-x", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"

    # Each library that is needed must come with a package that is asked for.
    provided = {os.path.basename(path) for path in run("dpkg", "-L", *depends).stdout.split()}
    for binary in (prefix / "bin/ksym", installed.library_folder(prefix) / "libksym.so"):
        needed = set(re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", binary).stdout))
        assert "libdw.so.1" in needed and needed <= provided
    assert not [name for name in depends if name.endswith("-dev")]
    check_without(clone, prefix, toy)
