"""Memory dumps of a real kernel, taken through QEMU's monitor."""

import json
import re
import socket
import subprocess
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from . import vm
from .debian_kernel import Kernel, kernel
from .programs import need

# Each boot hands its own answers over on the disk, and then waits. Only the first unloads a module.
SCRIPT = """
    modprobe -a ksym_hot ksym_next
    head -c 512 /dev/vda | grep -q ustar || rmmod ksym_next
    echo warn >/proc/ksym_hot
    dmesg | sed -n '/cut here/,$p' >warning
    cat /proc/kallsyms >kallsyms
    cat /proc/modules >modules
    cat /sys/kernel/notes >notes
    cat /sys/module/ksym_hot/sections/.noinstr.text >noinstr
    tar -cf /dev/vda .
    sync
    echo ready to be dumped >/dev/console
    sleep 1000
"""


@dataclass(frozen=True)
class Boot:
    """Its dumps, `paged` with a segment for each mapping, and the files that it wrote."""
    elf: Path
    kdump: Path
    paged: Path
    out: Path

    def read(self, name):
        return (self.out / name).read_text()

    def address(self, symbol):
        return int(re.search(rf"^(\w+) . {symbol}\s", self.read("kallsyms"), re.MULTILINE)[1], 16)


@dataclass(frozen=True)
class Boots:
    kernel: Kernel
    first: Boot
    second: Boot


def take(folder, timeout=600):
    """Boots twice in the same memory, so that the second dump also holds what the first boot left."""
    need("qemu-system-x86_64", "busybox")
    linux, deadline = kernel(), time.monotonic() + timeout
    vm.write_initramfs(folder / "initrd",
                       vm.system_files(SCRIPT) | vm.module_files(linux, ["virtio_pci", "virtio_blk"]))
    with open(folder / "disk", "wb") as disk:
        disk.truncate(32 << 20)
    (folder / "console").touch()
    ours, theirs = socket.socketpair()
    ours.settimeout(timeout)
    qemu = subprocess.Popen(
        ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "max,la57=off", "-m", "256", "-nic", "none",
         "-display", "none", "-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control",
         "-serial", "file:console", "-drive", "file=disk,format=raw,if=virtio", "-kernel", linux.vmlinuz,
         "-initrd", "initrd", "-append", "console=ttyS0 quiet tsc=reliable no_timer_check"],
        cwd=folder, pass_fds=[theirs.fileno()])
    theirs.close()

    def command(name, **arguments):
        ours.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
        reply = next(reply for reply in map(json.loads, replies) if reply.keys() & {"return", "error"})
        assert "return" in reply, reply

    def dump_boot(number):
        while (folder / "console").read_bytes().count(b"ready to be dumped") < number:
            assert qemu.poll() is None and time.monotonic() < deadline, vm.console(folder)
            time.sleep(0.2)
        with tarfile.open(folder / "disk") as disk:
            boot = Boot(*(folder / f"{number}.{suffix}" for suffix in ("elf", "kdump", "paged", "out")))
            disk.extractall(boot.out)
        command("dump-guest-memory", paging=False, protocol=f"file:{boot.elf}")
        command("dump-guest-memory", paging=False, protocol=f"file:{boot.kdump}", format="kdump-zlib")
        command("dump-guest-memory", paging=True, protocol=f"file:{boot.paged}")
        return boot

    try:
        with ours, ours.makefile() as replies:
            command("qmp_capabilities")
            first = dump_boot(1)
            command("system_reset")
            return Boots(linux, first, dump_boot(2))
    finally:
        qemu.kill()
        qemu.wait()
