"""A KVM guest inside the test machine, recorded from its host, and named outside both."""

import bisect
import collections
import re
from pathlib import Path

import pytest

from support import vm
from support.debian_kernel import kernel
from support.programs import ksym

FIRMWARE = [Path("/usr/share/seabios/bios-256k.bin"), Path("/usr/share/qemu/linuxboot_dma.bin"),
            Path("/usr/share/qemu/kvmvapic.bin")]
SAMPLE = re.compile(r"\s*([0-9a-f]+) (\S+?)(?:\+0x([0-9a-f]+))? \((.*)\)$")

# The guest hands its files over on its disk, and then keeps its kernel and a module busy.
GUEST = """
    modprobe ksym_hot
    for file in /proc/kallsyms /proc/modules /proc/version /sys/kernel/notes \\
                /sys/module/ksym_hot/sections/.[a-z]* /sys/module/ksym_hot/notes/.note.gnu.build-id; do
        mkdir -p .$(dirname $file)
        cat $file >.$file
    done
    tar -cf /dev/vda .
    sync
    echo the guest is busy >/dev/console
    while :; do
        echo text 300 >/proc/ksym_hot
        echo noinstr 300 >/proc/ksym_hot
        dd if=/dev/urandom of=/dev/null bs=1M count=8
    done
"""

HOST = """
    modprobe kvm-amd
    truncate -s 64M /tmp/disk
    mkfifo /tmp/monitor.in /tmp/monitor.out
    qemu-system-x86_64 -accel kvm -cpu host -m 256 -nodefaults -display none -no-reboot -L /guest \\
        -monitor pipe:/tmp/monitor \\
        -serial file:guest.console -drive file=/tmp/disk,format=raw,if=virtio \\
        -kernel /guest/vmlinuz -initrd /guest/initrd -append "console=ttyS0 quiet panic=-1 no_timer_check" &
    vmm=$!
    until grep -qs 'the guest is busy' guest.console; do kill -0 $vmm; sleep 1; done
    echo $vmm >vmm
    mkdir -p guests/$vmm
    tar -xf /tmp/disk -C guests/$vmm

    step record ksym kvm --host --guestmount guests record -a -F 250 -o mounted.data sleep 5
    step record_list ksym kvm --guestkallsyms guests/$vmm/proc/kallsyms --guestmodules guests/$vmm/proc/modules \\
        record -p $vmm -F 250 -o listed.data sleep 5
    step top timeout 20 ksym kvm --guestmount guests top --stdio -F 250 -d 3
    step record_bare ksym kvm record -p $vmm -F 250 -o bare.data sleep 8
    cat /tmp/monitor.out >/dev/null &
    printf 'dump-guest-memory /out/guest.dump\\nquit\\n' >/tmp/monitor.in
    wait $vmm
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder, linux = tmp_path_factory.mktemp("vm"), kernel()
    vm.write_initramfs(folder / "guest", vm.system_files(GUEST) | vm.module_files(linux, ["virtio_pci", "virtio_blk"]))
    files = {f"/guest/{path.name}": path for path in FIRMWARE}
    files |= {"/guest/vmlinuz": linux.vmlinuz, "/guest/initrd": folder / "guest"}
    return vm.boot(folder, HOST, files=files, programs=["qemu-system-x86_64"], modules=["kvm-amd"],
                   cpu=vm.NESTING_CPU, timeout=1800)


def guest_symbols(machine):
    """The guest's own kallsyms, as {address: {(name, owner)}}."""
    symbols = collections.defaultdict(set)
    for line in machine.read(f"guests/{machine.read('vmm').strip()}/proc/kallsyms").splitlines():
        address, _, name, *module = line.split()
        symbols[int(address, 16)].add((name, module[0] if module else "[guest.kernel.kallsyms]"))
    return symbols


@pytest.mark.parametrize("step, recording, flags", [
    ("record", "mounted.data", []), ("record_list", "listed.data", []),
    ("record_bare", "bare.data", ["--guestvmcore", "guest.dump"])])
def test_guest_samples_have_the_names_in_the_guests_kallsyms(machine, step, recording, flags):
    machine.step(step)
    symbols = guest_symbols(machine)
    starts = sorted(symbols)
    lines = ksym("script", "--no-inline", "-F", "misc,ip,sym,symoff,dso", "-i", recording, *flags,
                 cwd=machine.out).stdout.splitlines()
    marked = [SAMPLE.search(line).groups() for line in lines if line.split()[0] == "G"]
    samples = [sample for sample in marked if int(sample[0], 16) >> 63]

    # KVM marks a few samples as the guest kernel's although their address is a program's.
    assert {name for _, name, _, _ in set(marked) - set(samples)} <= {"[unknown]"}
    for address, name, offset, dso in samples:
        start = starts[bisect.bisect_right(starts, int(address, 16)) - 1]
        assert (name, re.sub(r"kallsyms\.\d+", "kallsyms", dso)) in symbols[start], address
        assert int(offset, 16) == int(address, 16) - start
    names = {name for _, name, _, _ in samples}
    assert {"hot_text", "hot_noinstr"} < names and any("chacha" in name for name in names)


def test_the_boot_image_alone_names_the_guests_core_kernel(machine):
    def core(*flags):
        lines = ksym("script", "--no-inline", "-F", "ip,sym,symoff,dso", "-i", "bare.data", *flags,
                     cwd=machine.out).stdout
        return [line for line in lines.splitlines() if "guest.kernel" in line and "[unknown]" not in line]

    assert core("--guestvmlinux", machine.kernel.vmlinuz) == core("--guestvmcore", "guest.dump") != []


def test_the_host_is_named_beside_its_guest(machine):
    table = ksym("kvm", "--host", "report", "--stdio", "-i", machine.out / "mounted.data").stdout
    assert re.search(r"\[g\] hot_text$", table, re.MULTILINE) and re.search(r"\[k\] [a-z_]", table)
    assert not re.search(r"\[[gk]\] 0xffff", table)


def test_top_names_the_guest(machine):
    screens = machine.step("top", status=None).stdout
    assert re.search(r"\[g\] hot_text\b", screens) and "[k]" not in screens
