"""Boots a real kernel under QEMU, with no network, and runs a shell script in it as root.

    @pytest.fixture(scope="module")
    def machine(tmp_path_factory):
        return vm.boot(tmp_path_factory.mktemp("vm"), '''
            modprobe ksym_hot
            step record ksym record -a -- sh -c 'echo text 500 >/proc/ksym_hot'
        ''')

    def test_record(machine):
        assert "Captured" in machine.step("record").stderr
        assert "hot_text" in ksym("report", "-i", machine.out / "perf.data").stdout

The machine has ksym, perf, busybox, hot_bpf, the modules of tests/vm/modules, the shell functions of
tests/vm/init.sh, and a user called "user". The script runs in /out, and stops at the first failure.
A boot takes seconds, so let one serve many tests.
"""

import lzma
import os
import re
import shutil
import stat
import subprocess
import tarfile
import textwrap
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pytest

from .debian_kernel import Kernel, kernel
from .programs import KSYM, ROOT, need, run

TEST_MODULES = ("ksym_hot", "ksym_next", "ksym_oracle")
NESTING_CPU = "EPYC,+svm,+npt"  # with this one, kvm_amd loads


@dataclass(frozen=True)
class Machine:
    """What a boot left behind. `out` is a copy of /out, with the kernel's log added as "dmesg"."""
    kernel: Kernel
    out: Path

    def read(self, name):
        return (self.out / name).read_text(errors="surrogateescape")

    def step(self, name, status=0):
        """The outcome of `step NAME ...`, or of "script". `status` is the one it must have, or None."""
        result = subprocess.CompletedProcess(name, int(self.read(f"{name}.status")),
                                             self.read(f"{name}.stdout"), self.read(f"{name}.stderr"))
        assert status in (None, result.returncode), f"{name}: status {result.returncode}\n{result.stderr}"
        return result


def write_initramfs(path, files):
    """A cpio archive. `files` maps each path to a file's path, to its bytes, or to None for a folder."""
    folders = {str(parent): None for name in files for parent in PurePosixPath(name).parents[:-1]}
    entries = [*sorted({**folders, **files}.items()), ("TRAILER!!!", b"")]
    with open(path, "wb") as archive:
        for inode, (name, source) in enumerate(entries, 1):
            data = source.read_bytes() if isinstance(source, Path) else source or b""
            mode = 0o755 | (stat.S_IFDIR if source is None else stat.S_IFREG)
            name = name.lstrip("/").encode() + b"\0"
            fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
            for part in (b"070701" + b"%08x" * 13 % fields + name, data):
                archive.write(part)
                archive.write(bytes(-len(part) % 4))


def program_files(program):
    """A program as /usr/bin/NAME, and its libraries."""
    path = Path(shutil.which(program))
    libraries = re.findall(r"(/\S+) \(0x", run("ldd", path, status=None).stdout)
    return {f"/usr/bin/{path.name}": path, **{library: Path(library) for library in libraries}}


def module_files(linux, names):
    """The test modules, the named ones of Debian's with all that they need, and a modules.dep."""
    places = {name: "kernel/" + str(path).rpartition(f"{linux.release}/kernel/")[2]
              for name, path in linux.stock_modules.items()}
    needs = {}

    def add(name):
        name = name.replace("-", "_")
        if name not in needs:
            path = linux.stock_modules[name]
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            direct = re.search(rb"\0depends=([^\0]*)", data)[1].decode().split(",")
            chain = [place for other in direct if other for place in add(other)]
            needs[name] = list(dict.fromkeys(reversed(chain)))[::-1]  # modprobe loads from the end
        return [places[name], *needs[name]]

    builtin = next(linux.root.rglob("modules.builtin"))
    for name in names:
        if f"/{name}.ko\n".replace("-", "_") not in builtin.read_text().replace("-", "_"):
            add(name)
    files = {places[name]: linux.stock_modules[name] for name in needs}
    files |= {f"extra/{name}.ko": linux.test_module(name) for name in TEST_MODULES}
    lines = [" ".join([f"{places[name]}:", *needs[name]]) for name in needs]
    lines += [f"extra/{name}.ko:" for name in TEST_MODULES]
    files["modules.builtin"] = builtin
    files["modules.dep"] = "\n".join([*lines, ""]).encode()
    return {f"/lib/modules/{linux.release}/{place}": source for place, source in files.items()}


def system_files(script):
    busybox = Path(shutil.which("busybox"))
    return {
        **dict.fromkeys(["/dev", "/out", "/proc", "/root", "/sys", "/tmp"]),
        "/bin/busybox": busybox,
        "/bin/sh": busybox,
        "/etc/passwd": b"root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n",
        "/etc/group": b"root:x:0:\nuser:x:1000:\n",
        "/init": ROOT / "tests/vm/init.sh",
        "/test.sh": textwrap.dedent(script).encode(),
    }


def emulate(folder, linux, cpus, cpu, memory, append, timeout, disks):
    drives = [word for disk in disks for word in ("-drive", f"file={disk},format=raw,if=virtio,snapshot=on")]
    try:
        run("qemu-system-x86_64", "-accel", "tcg,thread=single", "-machine", "pc,hpet=off", "-cpu", cpu,
            "-smp", cpus, "-m", memory, "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
            "-serial", "file:console", "-drive", "file=disk,format=raw,if=virtio", *drives,
            "-kernel", linux.vmlinuz, "-initrd", "initrd",
            "-append", f"console=ttyS0 quiet panic=-1 tsc=reliable no_timer_check {append}",
            cwd=folder, timeout=timeout)
    except subprocess.TimeoutExpired:
        pytest.fail(f"the machine still ran after {timeout} s\n{console(folder)}")


def console(folder):
    return (folder / "console").read_text(errors="replace")[-8000:]


def boot(folder, script, files=None, programs=(), modules=(), cpus=1, cpu="max,la57=off", memory=1536,
         append="", timeout=800, disks=()):
    """Run `script` in a new machine, and keep what it wrote under `folder`.

    `files` maps paths in the machine to a Path or to bytes. `programs` are names or paths, which go to
    /usr/bin with their libraries. `modules` are Debian's, for modprobe. `append` is for the kernel.
    `disks` are images, for /dev/vdb and on, which stay unchanged.

    The CPUs take turns on one thread of QEMU. With a thread each, one may run stale code while another
    patches the kernel, which then panics or hangs.
    """
    need("qemu-system-x86_64", "busybox", "perf", *programs)
    linux = kernel()
    run("gcc", "-O2", "-o", folder / "hot_bpf", ROOT / "tests/vm/programs/hot_bpf.c")

    contents = system_files(script) | module_files(linux, ["virtio_pci", "virtio_blk", *modules])
    for program in (KSYM, "perf", folder / "hot_bpf", *programs):
        contents |= program_files(program)
    write_initramfs(folder / "initrd", contents | (files or {}))
    (folder / "disk").touch()
    os.truncate(folder / "disk", memory << 20)

    emulate(folder, linux, cpus, cpu, memory, append, timeout, disks)
    with tarfile.open(folder / "disk") as disk:
        assert disk.getnames(), f"the machine died\n{console(folder)}"
    (folder / "out").mkdir()
    run("tar", "-xf", folder / "disk", "--no-same-owner", "-C", folder / "out")
    (folder / "initrd").unlink()
    (folder / "disk").unlink()

    machine = Machine(linux, folder / "out")
    machine.step("script")
    return machine
