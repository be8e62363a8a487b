"""Makes tests/data/architectures/ARCH: a recording by perf on Debian's kernel under QEMU. From tests/:

    /usr/bin/python3 -m data.make_architecture arm64|s390x FOLDER

It needs Debian's qemu-system-arm or qemu-system-misc.
"""

import base64
import io
import lzma
import re
import sys
import tarfile
import tempfile
from pathlib import Path

from support.debian_kernel import PATIENCE, cached, dependencies, unpack
from support.programs import run
from support.vm import write_initramfs

# The kernel's meta-package, its console, and the emulator.
MACHINES = {
    "arm64": ("linux-image-cloud-arm64", "ttyAMA0", "qemu-system-aarch64 -machine virt -cpu cortex-a57"),
    "s390x": ("linux-image-s390x", "ttysclp0", "qemu-system-s390x -machine s390-ccw-virtio -cpu max"),
}
MODULES = ["brd", "loop", "fat", "vfat", "nls_cp437", "nls_ascii"]
SECTION_MARKER = re.compile(r"_[se]?(text|inittext|data|end)|__\w+_(start|begin|end)")

# The kernel names the addresses itself: a kprobe prints its constant arguments of type "symbol" with %pS.
INIT = r"""#!/bin/sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tracefs tracefs /sys/kernel/tracing
for module in /modules/*; do insmod $module; done
truncate -s 8M /tmp/image
losetup /dev/loop0 /tmp/image
mkdosfs /dev/ram0 >/dev/null
mount -t vfat /dev/ram0 /mnt

cd /out
perf record -a -g -e cpu-clock -F 99 -o perf.data -- timeout 6 sh -c 'while :; do
    for file in 1 2 3 4; do dd if=/dev/zero of=/mnt/$file bs=512 count=600; done
    dd if=/dev/ram0 of=/dev/loop0 bs=4k count=100 iflag=direct oflag=direct
    ls -lR /mnt /sys/module/fat; rm /mnt/*
done' >/dev/null 2>&1
cat /proc/kallsyms >kallsyms
cat /proc/modules >modules
perf report -D -i perf.data 2>/dev/null |
    sed -nE 's/^\.\.\.\.\. +[0-9]+: ([0-9a-f]{16}).*/\1/p' | sort -u >/tmp/addresses

cd /sys/kernel/tracing
awk '{ if (NR % 20 == 1) printf "\np:ask/e%d ksys_sync", NR; printf " at_%s=\\0x%s:symbol", $1, $1 }
     END { print "" }' /tmp/addresses | while read -r line; do echo "$line" >>kprobe_events; done
echo 1 >events/ask/enable
sync
cat trace >/out/trace
echo BEGIN; tar -cz -C /out . | base64; echo END
sleep 2
poweroff -f
"""


def fetch(arch: str, folder: Path) -> None:
    for part in "lists/partial", "archives/partial", "root":
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    settings = {"Dir::State::Lists": folder / "lists", "Dir::State::status": folder / "status", "Dir::Cache": folder,
                "Dir::Cache::Archives": folder / "archives", "APT::Architecture": arch, "APT::Architectures": arch}
    options = tuple(word for name, value in settings.items() for word in ("-o", f"{name}={value}"))
    run("apt-get", *options, "update", timeout=PATIENCE, status=None)
    run("apt-get", *options, "install", "-y", "--download-only", "--no-install-recommends", "linux-perf",
        "busybox-static", timeout=PATIENCE)
    for package in (folder / "archives").glob("*.deb"):
        run("dpkg", "-x", package, folder / "root")
    unpack(dependencies(MACHINES[arch][0], options)[:1], folder / "root", options)


def libraries(root: Path, program: Path, found: dict[str, Path]) -> dict[str, Path]:
    for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program).stdout):
        if f"/lib/{name}" not in found:
            found[f"/lib/{name}"] = next(path for path in root.glob(f"**/lib/*-linux-gnu/{name}") if path.exists())
            libraries(root, found[f"/lib/{name}"], found)
    return found


def record(arch: str, scratch: Path) -> dict[str, bytes]:
    root = cached(f"system-{arch}", lambda folder: fetch(arch, folder)) / "root"
    perf = root / "usr/bin/perf"
    modules = [path for name in MODULES for path in root.rglob(f"{name}.ko")]
    write_initramfs(scratch / "initrd", {
        **dict.fromkeys(["/dev", "/mnt", "/out", "/proc", "/sys", "/tmp"]), **libraries(root, perf, {}),
        **{f"/modules/{number}{path.name}": path for number, path in enumerate(modules)},
        "/bin/busybox": root / "bin/busybox", "/bin/sh": root / "bin/busybox", "/bin/perf": perf,
        "/init": INIT.encode()})

    _, console, emulator = MACHINES[arch]
    run(*emulator.split(), "-m", 512, "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
        "-serial", "file:console", "-kernel", next(root.glob("boot/vmlinuz-*")), "-initrd", "initrd",
        "-append", f"console={console} loglevel=1 panic=-1", cwd=scratch, timeout=PATIENCE)
    output = (scratch / "console").read_text(errors="replace")
    print(output.partition("BEGIN")[0][-2000:])
    packed = base64.b64decode(output.partition("BEGIN\n")[2].rpartition("END\n")[0])
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(scratch / "out")
    return {path.name: path.read_bytes() for path in (scratch / "out").iterdir()}


def thinned(kallsyms: str, named: set[str]) -> str:
    """The modules' lines, the section markers, and each named symbol with its aliases and neighbours."""
    rows = [(line, line.split()) for line in kallsyms.splitlines(keepends=True)]
    starts = sorted({words[0] for _, words in rows})
    wanted = {words[0] for _, words in rows if words[2] in named}
    kept = {near for at, start in enumerate(starts) if start in wanted for near in starts[max(at - 1, 0):at + 2]}
    return "".join(line for line, words in rows
                   if len(words) > 3 or words[0] in kept or SECTION_MARKER.fullmatch(words[2]))


def main(arch: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = record(arch, Path(scratch))
    answers = sorted(re.findall(r"at_(\w+)=(\S+(?: \[\w+\])?)", files["trace"].decode()))
    kallsyms = thinned(files["kallsyms"].decode(), {name.partition("+")[0] for _, name in answers})

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "modules").write_bytes(files["modules"])
    for name, data in (("perf.data", files["perf.data"]), ("kallsyms", kallsyms.encode()),
                       ("answers", "".join(f"{address} {name}\n" for address, name in answers).encode())):
        (folder / f"{name}.xz").write_bytes(lzma.compress(data))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
