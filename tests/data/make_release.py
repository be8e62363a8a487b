"""Makes tests/data/release-0.1/files.tar.xz with that release's program and library. From tests/:

    KSYM_BUILD=BUILD_OF_THE_RELEASE /usr/bin/python3 -m data.make_release
"""

import shutil
import tempfile
from pathlib import Path

from support import release, vm
from support.debian_kernel import kernel
from support.programs import BUILD, KSYM, ROOT, run

# A snapshot of all the kernel's symbols is large. So a first run finds the functions that the workload
# uses, and /proc/kallsyms is covered with a list in which each run of the others is one symbol, "omitted".
SCRIPT = r"""
    modprobe ksym_hot
    cat >/tmp/load <<'END'
        /load/spin
        for loop in text noinstr unlikely; do echo $loop 100 >/proc/ksym_hot; done
        /load/hot_bpf 150 count_packets >/dev/null
    END
    flags='-g -e cpu-clock -F 200'
    ksym record -N -g -e cpu-clock -F 1000 -o /tmp/first.data -- /load/sh /tmp/load
    ksym script -i /tmp/first.data -F ip,sym | awk '{ print $2 }' >/tmp/used
    awk 'NR == FNR { used[$1]; next }
         NF > 3 || $3 in used || $3 ~ /^_[se]?(text|inittext|data|end)$|^__.*_text_(start|end)$/ {
             print; run = 0; next
         }
         $2 ~ /[tTwW]/ && !run && $1 "" != last { print $1, "t", "omitted"; run = 1 }
         { last = $1 "" }' /tmp/used /proc/kallsyms >kallsyms
    mount -o bind kallsyms /proc/kallsyms

    ksym --buildid-dir /out/cache record $flags -o plain.data -- /load/sh /tmp/load
    ksym record $flags -z -o compressed.data -- /load/sh /tmp/load
    ksym record $flags --self-contained -o - -- /load/sh /tmp/load | cat >pipe.data
    ksym record $flags --self-contained -o self-contained.data -- /load/sh /tmp/load
    perf record $flags -o /tmp/perf.data -- /load/sh /tmp/load
    ksym inject --snapshot -i /tmp/perf.data -o injected.data
"""


def record(scratch: Path) -> Path:
    run("cc", "-g", "-O1", "-fno-omit-frame-pointer", f"-ffile-prefix-map={release.FOLDER}=/src", "-static",
        "-nostdlib", "-Wl,--build-id,-e,outer", "spin.c", "-o", scratch / "spin", cwd=release.FOLDER)
    run("cc", "-O2", "-static", "-s", ROOT / "tests/vm/programs/hot_bpf.c", "-o", scratch / "static_bpf")
    module, copy = kernel().test_module("ksym_hot"), scratch / "ksym_hot.ko"
    run("strip", "--strip-debug", module, "-o", copy)
    built_in = bytes(module.parent)  # __FILE__ would show a path of the host
    copy.write_bytes(copy.read_bytes().replace(built_in, b"/" * len(built_in)))
    return vm.boot(scratch, SCRIPT, files={
        "/load/spin": scratch / "spin", "/load/hot_bpf": scratch / "static_bpf",
        "/load/sh": Path(str(shutil.which("busybox"))),
        f"/lib/modules/{kernel().release}/extra/ksym_hot.ko": copy}).out


def prune_cache(cache: Path) -> None:
    """Keeps the project's own code: spin and the test module."""
    for link in list(cache.glob(".build-id/*/*")):
        entry = link.resolve()
        if entry.parent.name not in ("spin", "ksym_hot.ko"):
            shutil.rmtree(entry)
            link.unlink()
    run("find", cache, "-type", "d", "-empty", "-delete")


def main(scratch: Path) -> None:
    out = record(scratch)
    prune_cache(out / "cache")
    for name in release.RECORDINGS:
        for command in release.SCRIPT, release.REPORT:
            (out / f"{name}.{command[0]}").write_text(release.read(KSYM, out, name, command))
    (out / "client.output").write_text(release.run_client(BUILD, out).stdout)
    kept = [f"{name}.{kind}" for kind in ("data", "script", "report") for name in release.RECORDINGS]
    run("tar", "-cJf", release.FOLDER / "files.tar.xz", "--owner=0", "--group=0", "--numeric-owner", *kept, "cache",
        "kallsyms", "client.output", cwd=out)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
