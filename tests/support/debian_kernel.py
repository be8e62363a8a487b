"""Debian's cloud kernels and the test modules built for them, in a cache. Nothing is installed."""

import fcntl
import functools
import hashlib
import os
import platform
import pwd
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from .programs import ROOT, need, run

# Not from $HOME, which each test changes.
CACHE = Path(pwd.getpwuid(os.getuid()).pw_dir) / ".cache/ksym"
MODULE_SOURCES = ROOT / "tests/vm/modules"
PATIENCE = 1800


def cached(name, fill):
    """The cache's folder of that name. If it is new, `fill(folder)` runs first, in one process only."""
    folder, done = CACHE / name, CACHE / name / ".done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


def dependencies(package, apt_options):
    listing = run("apt-cache", *apt_options, "depends", "--important", package, status=None,
                  env={**os.environ, "LC_ALL": "C"})
    return re.findall(r"Depends: (\S+)", listing.stdout)


def unpack(packages, folder, apt_options):
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        run("apt-get", *apt_options, "download", *packages, cwd=downloads, timeout=PATIENCE)
        for package in Path(downloads).glob("*.deb"):
            run("dpkg", "-x", package, folder, timeout=PATIENCE)


@dataclass(frozen=True)
class Kernel:
    release: str
    root: Path
    apt_options: tuple

    @property
    def vmlinuz(self):
        return self.root / f"boot/vmlinuz-{self.release}"

    @functools.cached_property
    def stock_modules(self):
        """The paths of Debian's modules, by name."""
        return {path.name.split(".")[0].replace("-", "_"): path for path in self.root.rglob("*.ko*")}

    def build_modules(self, sources, *variables):
        """The directory of the modules that make builds from these files, with these variables."""
        text = b"".join(path.read_bytes() for path in sources) + "".join(variables).encode()

        def build(folder):
            for path in sources:
                shutil.copy(path, folder)
            environment = {"PATH": os.environ["PATH"]}  # no flags of an outer make
            run("make", "-j2", "-C", self.root / f"usr/src/linux-headers-{self.release}", f"M={folder}",
                "CONFIG_DEBUG_INFO_BTF_MODULES=", *variables, "modules", env=environment, timeout=PATIENCE)

        return cached(f"modules-{self.release}-{hashlib.sha256(text).hexdigest()[:12]}", build)

    def test_module(self, name):
        """The .ko file of one of tests/vm/modules, with debug information."""
        return self.build_modules(sorted(MODULE_SOURCES.iterdir())) / f"{name}.ko"

    def debug_root(self):
        """A tree with usr/lib/debug for this kernel. It takes gigabytes: for tests/slow only."""
        return cached(f"debug-{self.release}",
                      lambda folder: unpack([f"linux-image-{self.release}-dbg"], folder, self.apt_options))


def fetch(series, apt_options):
    """The kernel that the series' meta-package names, or None if apt knows of none."""
    meta = f"linux-headers-{series}-cloud-amd64" if series else "linux-headers-cloud-amd64"
    headers = next((name for name in dependencies(meta, apt_options) if "-headers-" in name), None)
    if not headers:
        return None
    release = headers.removeprefix("linux-headers-")

    def fill(folder):
        parts = [name for name in dependencies(headers, apt_options) if re.search("-headers-|-kbuild-", name)]
        unpack([f"linux-image-{release}", headers, *parts], folder, apt_options)
        makefile = folder / "usr/src" / headers / "Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {folder}/usr/src/"))

    return Kernel(release, cached(f"kernel-{release}", fill), apt_options)


def fresh_lists():
    """Options that make apt use up-to-date package lists of our own, which need no root."""
    options = ("-o", f"Dir::State::Lists={CACHE}/apt", "-o", f"Dir::Cache={CACHE}/apt")
    (CACHE / "apt/partial").mkdir(parents=True, exist_ok=True)
    run("flock", CACHE / "apt.lock", "apt-get", *options, "update", timeout=PATIENCE)
    return options


@functools.cache
def kernel(series=None):
    """The kernel of a series such as "6.12"; by default, that of $KSYM_VM_KERNEL, or Debian's usual one."""
    if platform.machine() != "x86_64":
        pytest.skip("the test modules are built on x86-64 only")
    need("apt-get", "apt-cache", "dpkg", "make", "gcc")
    if series is None:
        series = os.environ.get("KSYM_VM_KERNEL", "")

    try:
        found = fetch(series, ())
    except AssertionError:  # stale lists name packages that the archive has dropped
        found = None
    return found or fetch(series, fresh_lists()) or pytest.skip(f"apt offers no cloud kernel {series}")


def marked_line(mark):
    """The number of the line of ksym_hot.c that ends in "/* mark: MARK */"."""
    lines = (MODULE_SOURCES / "ksym_hot.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* mark: {mark} */" in line)
