"""A real warning and a real oops decode to the lines that raised them."""

import re

import pytest

from support import vm
from support.debian_kernel import marked_line
from support.oops import with_raw_addresses
from support.programs import ksym

SCRIPT = """
    modprobe ksym_hot
    dmesg -c >/dev/null
    echo warn >/proc/ksym_hot
    dmesg -c >warning
    step inside ksym decode warning
    step crash sh -c 'echo oops >/proc/ksym_hot'
    dmesg -c >oops
    cat /proc/kallsyms >kallsyms
    cat /proc/modules >modules
    cat /sys/kernel/notes >notes

    mkfifo queries replies
    ksym resolve <queries >replies &
    exec 3>queries 4<replies
    ask() { echo "$1" >&3; read -r reply <&4; echo "$reply" >>answers; }
    ask ksym_next:next_write
    modprobe ksym_next
    ask ksym_next:next_write
    address=${reply%% *}
    rmmod ksym_next
    ask "$address"
    exec 3>&- 4<&-
    rm queries replies
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT, programs=["objdump"])


def decode(machine, log, **options):
    module = machine.kernel.test_module("ksym_hot")
    return ksym("decode", "--kallsyms", machine.out / "kallsyms", "--module-path", module, input=log, **options)


def check(output, kind, inlined, instruction):
    def at(mark):
        return rf"\S*ksym_hot\.c:{marked_line(mark)}"

    assert re.search(rf" {inlined} {at(kind)} \[inline\]\n"
                     rf".*RIP: 0010:hot_{kind}\+\S+ \[ksym_hot\] {at(kind + '-caller')}\n", output)
    assert re.search(rf"\] +hot_write\+\S+ \[ksym_hot\] {at('call-' + kind)}\n", output)
    assert re.search(rf" {instruction}\s.*<-- faulting instruction", output)


def test_warning(machine):
    check(decode(machine, machine.read("warning")).stdout, "warn", "hot_check", "ud2")


def test_warning_on_its_own_machine_needs_no_flag(machine):
    check(machine.step("inside").stdout, "warn", "hot_check", "ud2")


def test_oops(machine):
    machine.step("crash", status=137)
    result = decode(machine, machine.read("oops"))
    check(result.stdout, "oops", "hot_store", "mov")
    assert "another build" not in result.stderr


def test_the_module_file_alone_is_enough(machine):
    module = machine.kernel.test_module("ksym_hot")
    check(ksym("decode", "--module-path", module, machine.out / "oops").stdout, "oops", "hot_store", "mov")
    frame = re.search(r"hot_write\+.*", machine.read("oops"))[0]
    assert "ksym_hot.c:" in ksym("decode", "--module-path", module, input=f"{frame}\n").stdout


def test_another_build_of_the_module_gives_no_line(machine):
    log = re.sub(r"(hot_write\+\w+/0x)", r"\g<1>1", machine.read("oops"))
    result = decode(machine, log)
    assert "ksym_hot.c" not in result.stdout and "files of ksym_hot are from another build" in result.stderr


def test_the_build_id_of_a_module_is_compared(machine):
    log = machine.read("oops").replace("[ksym_hot]", f"[ksym_hot {'12' * 20}]")
    result = decode(machine, log)
    assert "ksym_hot.c" not in result.stdout and f"build id {'12' * 20}" in result.stderr


def test_resolve_as_a_coprocess_follows_modules(machine):
    before, loaded, after = machine.read("answers").splitlines()
    assert "no-such-symbol" in before and "next_write+0x0" in loaded and "[unknown]" in after


def test_the_boot_image_has_the_table_and_build_id_of_the_booted_kernel(machine):
    def entries(text):
        rows = [line.split() for line in text.splitlines()]
        start = next(int(row[0], 16) for row in rows if row[2] == "_stext")
        return {(int(row[0], 16) - start, row[2]) for row in rows if len(row) == 3 and row[1] != "A"}

    printed = ksym("resolve", "--system-map", "--vmlinux", machine.kernel.vmlinuz).stdout
    assert entries(printed) == entries(machine.read("kallsyms"))
    assert bytes.fromhex(ksym("buildid-list", machine.kernel.vmlinuz).stdout) in (machine.out / "notes").read_bytes()


def test_raw_addresses_are_named_from_the_boot_image_and_the_modules(machine):
    kallsyms = machine.read("kallsyms")
    log, hidden = with_raw_addresses(machine.read("oops"), kallsyms, machine.read("modules"))
    assert not re.search(r"\] +(vfs|hot)_write\+", log) and len(hidden) > 5
    offset = int(re.search(r"(\w+) T _text\n", kallsyms)[1], 16) - 0xffffffff81000000
    output = ksym("decode", "--vmlinux", machine.kernel.vmlinuz, "--kernel-offset", f"{offset:x}", "--module-path",
                  machine.kernel.test_module("ksym_hot"), input=log).stdout
    assert [frame for frame in hidden if frame not in output] == []
    assert re.search(rf"hot_write\+.*ksym_hot\.c:{marked_line('call-oops')}\n", output)
