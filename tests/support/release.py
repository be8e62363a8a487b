"""The files that a release wrote, from tests/data/release-VERSION, and the ways in which they are read."""

import re
from pathlib import Path

from .programs import ROOT, run

FOLDER = ROOT / "tests/data/release-0.1"
RECORDINGS = ["plain", "compressed", "pipe", "self-contained", "injected"]
SCRIPT = "script", "--no-inline", "--ns", "-F", "comm,pid,tid,time,period,event,ip,sym,symoff,dso"
REPORT = "report", "--no-inline", "--stdio", "-n", "-t", ";", "-g", "none", "--sort", "comm,dso,sym"


def unpack(folder):
    run("tar", "-xf", FOLDER / "files.tar.xz", "--no-same-owner", "-C", folder)
    return folder


def read(program, folder, name, command, piped=False):
    """The output of a command, without its comments. Only two recordings may use the cache."""
    cache = "cache" if name in ("plain", "compressed") else "no-cache"
    source = {"input": (folder / f"{name}.data").read_bytes()} if piped else {}
    result = run(program, "--buildid-dir", folder / cache, *command, "-i", "-" if piped else f"{name}.data",
                 cwd=folder, text=False, **source)
    return "".join(line for line in result.stdout.decode().splitlines(keepends=True) if not line.startswith("#"))


def run_client(library_folder, folder):
    """Links client.c against a stand-in with the release's symbol versions, and runs it with another library."""
    functions = re.findall(r"(ksym_\w+);", (FOLDER / "libksym.map").read_text())
    Path(folder / "stand_in.c").write_text("".join(f"void {name}(void) {{}}\n" for name in functions))
    run("cc", "-shared", "-fpic", f"-Wl,--version-script={FOLDER}/libksym.map,-soname,libksym.so.0", "stand_in.c",
        "-o", "stand_in.so", cwd=folder)
    run("cc", FOLDER / "client.c", "stand_in.so", "-Wl,-z,now", "-o", "client", cwd=folder)
    return run(folder / "client", "plain.data", folder / "cache", "kallsyms", cwd=folder,
               env={"LD_LIBRARY_PATH": str(library_folder)})
