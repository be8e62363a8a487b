#!/usr/bin/python3
"""Runs the scripts of perf's tools/perf/tests/shell in the virtual machine, with perf and with ksym as `perf`.

Prints both outcomes of each script. Fails if ksym does not pass one that perf passes, unless docs/perf.md
names it as an exception. Outcomes and logs stay in RESULTS; remove one to have its script run again.
"""

import argparse
import hashlib
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from support import vm  # noqa: E402
from support.debian_kernel import cached  # noqa: E402
from support.programs import ROOT, run  # noqa: E402

PACKAGES = """base-files bash bc binutils binutils-multiarch coreutils dash debianutils diffutils findutils gawk gcc
    grep hostname iproute2 iputils-ping jq libc-bin libc6-dev libpfm4 perl procps python3 sed tar util-linux
    xz-utils""".split()
LINKS = {"awk": "gawk", "cc": "gcc", "python": "python3", "which": "which.debianutils"}
WORKLOADS = {"brstack": "-O0", "datasym": "-O0", "inlineloop": "-O2", "landlock": "-O2", "leafloop": "-O0",
             "noploop": "-O2", "sqrtloop": "-O0", "thloop": "-O2", "traploop": "-O0"}
SCRIPTS_IN_A_BOOT = 12
OUTCOMES = {0: "pass", 2: "skip", 124: "timeout", 137: "timeout"}

GUEST = """
    mkdir /mnt
    mount -t ext4 /dev/vdb /mnt
    for folder in dev proc sys; do mount -o rbind /$folder /mnt/$folder; done
    for library in $(find /lib/x86_64-linux-gnu -type f); do [ -e /mnt$library ] || cp $library /mnt$library; done
    cp /etc/passwd /etc/group /mnt/etc
    cp -r /opt /mnt
    cp /usr/bin/ksym /mnt/opt/ksym
    ln -s {tool} /mnt/opt/tool/perf
    ip link set lo up
    hostname vm
    for script in {scripts}; do
        name=$(basename $script .sh)
        mkdir /mnt/tmp/$name
        step $name chroot /mnt /usr/bin/env -C /tmp/$name PATH=/opt/bin:/usr/bin:/usr/sbin \\
            timeout -k 5 {limit} /perf/tests/shell/$script -v
    done
"""


def package_files():
    """Those of PACKAGES and of all that they depend on, as installed here, without their documentation."""
    listing = run("apt-cache", "depends", "--recurse", "--installed", "--important", *PACKAGES).stdout
    names = run("dpkg-query", "-L", *re.findall(r"^\w\S+", listing, re.M), status=None).stdout.splitlines()
    paths = [Path(name) for name in names if name.startswith("/") and not re.match("/usr/share/(doc|man|locale)", name)]
    return {path.parent.resolve() / path.name for path in paths if path.is_file()}


def build_workloads(source, program):
    with tempfile.TemporaryDirectory() as objects:
        for name, level in WORKLOADS.items():
            run("gcc", "-c", "-g", level, "-fno-omit-frame-pointer", "-D_GNU_SOURCE", f"-I{source}",
                f"-I{source}/../include", source / f"tests/workloads/{name}.c", cwd=objects)
        run("gcc", "-g", "-fno-omit-frame-pointer", "-D_GNU_SOURCE", "-rdynamic", "-o", program, HERE / "workloads.c",
            *Path(objects).iterdir(), "-lm")


def root_image(source, copied):
    """A disk with the programs that the scripts use, the scripts themselves, and perf."""
    def fill(folder):
        root = folder / "root"
        for name in ("dev", "proc", "sys", "tmp", "root", "etc", "opt/workloads", "usr/bin", "perf/tests"):
            (root / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        run("bash", "-o", "pipefail", "-c", 'tar -c -T - | tar -x -C "$0"', root, timeout=900,
            input="\n".join(map(str, [*package_files(), *copied])))
        for name, target in LINKS.items():
            (root / "usr/bin" / name).symlink_to(target)
        for name in ("tests/shell", "include", "scripts"):
            shutil.copytree(source / name, root / "perf" / name)
        build_workloads(source, root / "opt/workloads/perf")
        run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, folder / "image", "3G", timeout=900)
        shutil.rmtree(root)

    key = repr((source, copied, PACKAGES, LINKS, WORKLOADS, (HERE / "workloads.c").read_text()))
    return cached(f"perf-suite-{hashlib.sha256(key.encode()).hexdigest()[:12]}", fill) / "image"


def run_missing(scripts, tool, results, image, limit):
    """Leaves NAME.status, NAME.stdout and NAME.stderr in `results` for each script."""
    results.mkdir(parents=True, exist_ok=True)
    missing = [script for script in scripts if not (results / f"{script.stem}.status").exists()]
    for start in range(0, len(missing), SCRIPTS_IN_A_BOOT):
        batch = missing[start:start + SCRIPTS_IN_A_BOOT]
        guest = GUEST.format(tool=shlex.quote(str(tool)), scripts=shlex.join(map(str, batch)), limit=limit)
        with tempfile.TemporaryDirectory() as folder:
            machine = vm.boot(Path(folder), guest, files={"/opt/bin/perf": HERE / "perf", "/opt/tool": None},
                              disks=[image], cpus=2, memory=3072,
                              timeout=300 + len(batch) * (limit + 5))
            for script in batch:
                for kind in ("stdout", "stderr", "status"):
                    shutil.copy(machine.out / f"{script.stem}.{kind}", results)


def outcome(results, script):
    status = results / f"{script.stem}.status"
    return OUTCOMES.get(int(status.read_text()), "fail") if status.exists() else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="tools/perf in the source of Linux")
    parser.add_argument("results", type=Path, help="a folder for outcomes and logs")
    parser.add_argument("scripts", nargs="*", type=Path, help="such as record.sh (default: all)")
    parser.add_argument("--perf", type=Path, required=True, help="the perf of that source")
    parser.add_argument("--copy", type=Path, action="append", default=[], help="a file or folder that it needs")
    parser.add_argument("--only", choices=("perf", "ksym"), help="run just this tool")
    parser.add_argument("--limit", type=int, default=600, help="seconds for each script (default: 600)")
    args = parser.parse_intermixed_args()

    source = args.source.resolve()
    shell = source / "tests/shell"
    scripts = args.scripts or sorted(path.relative_to(shell) for path in shell.rglob("*.sh")
                                     if not re.match("base_|common|lib", path.parent.name))
    image = root_image(source, [path.absolute() for path in (args.perf, *args.copy)])
    for name, tool in (("perf", args.perf.absolute()), ("ksym", "/opt/ksym")):
        if args.only in (None, name):
            run_missing(scripts, tool, args.results / name, image, args.limit)

    rows = [(script.name, outcome(args.results / "perf", script), outcome(args.results / "ksym", script))
            for script in scripts]
    for row in [("script", "perf", "ksym"), *rows]:
        print("{:44} {:8} {}".format(*row))
    passed = [row for row in rows if row[1] == "pass"]
    behind = [name for name, _, ours in passed if ours != "pass"]
    unexplained = [name for name in behind if f"`{name}`" not in (ROOT / "docs/perf.md").read_text()]
    print(f"\nperf passes {len(passed)} of {len(rows)}; ksym passes {len(passed) - len(behind)} of those")
    sys.exit(f"not among the exceptions: {' '.join(unexplained)}" if unexplained else 0)


if __name__ == "__main__":
    main()
