"""Checks that an installed copy of ksym does its job by itself."""

import os
from pathlib import Path

from .programs import run


def library_folder(prefix):
    [shared] = prefix.rglob("libksym.so.0")
    return shared.parent


def check_program(prefix, toy):
    report = run(prefix / "bin/ksym", "report", "-i", toy / "perf.data", "--symfs", toy.folder).stdout
    assert "[k] vfs_read" in report and "[k] toy_read" in report


def check_examples(lookup, stacks, toy, **options):
    assert run(lookup, "-k", toy / "proc/kallsyms", hex(toy.address["vfs_read"] + 2), "0x10",
               **options).stdout == "vfs_read+0x2 [vmlinux]\nno name: unmapped\n"
    assert run(stacks, toy / "perf.data", toy / "proc/kallsyms", **options).stdout.splitlines()[:3] == [
        "init;vfs_read;schedule", "init;vfs_read", "init;toy_read"]


def check_pkg_config(prefix, toy, static=False):
    folder = library_folder(prefix)
    env = {**os.environ, "PKG_CONFIG_LIBDIR": str(folder / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "ksym", env=env).stdout.split()
    for name in ("lookup", "stacks"):
        run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", *["-static"] * static,
            prefix / f"share/doc/ksym/examples/{name}.c", *flags, "-o", name)

    if not static:
        env["LD_LIBRARY_PATH"] = str(folder)
    check_examples(Path.cwd() / "lookup", Path.cwd() / "stacks", toy, env=env)


def check_cmake_package(prefix, toy):
    run("cmake", "-S", prefix / "share/doc/ksym/examples", "-B", "examples", "-G", "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "examples")
    check_examples(Path.cwd() / "examples/lookup", Path.cwd() / "examples/stacks", toy)
    assert "libksym" not in run("readelf", "-d", "examples/stacks").stdout
