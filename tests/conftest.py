import pytest
from support import toy_kernel


@pytest.fixture(autouse=True)
def private_surroundings(tmp_path, monkeypatch):
    """Each test runs in its own folder, with no cache, server or pager of the user's."""
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "PERF_PAGER", "PAGER", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return toy_kernel.build(tmp_path_factory.mktemp("toy"))
