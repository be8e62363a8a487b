"""trace beside strace, with its BPF programs for paths, and kvm stat on a guest whose exits are known."""

import codecs
import json
import re

import pytest

from support import vm
from support.programs import ROOT, ksym, run

LONG = "/tmp/tree/" + "d" * 200 + "/grüße"
PROGRAMS = {
    "ls": "ls -lR /tmp/tree /missing",
    "tar": "tar -cf /tmp/tree.tar -C /tmp tree",
    "cp": "cp -a /tmp/tree /tmp/copy",
    "sed": f"sed -n p /etc/passwd {LONG}",
}
SCRIPT = f'''
    mkdir -p {LONG.rpartition("/")[0]}
    echo text >{LONG}
    ln -s nowhere /tmp/tree/link
    compare() {{
        name=$1
        shift
        rm -rf /tmp/copy /tmp/tree.tar
        step $name-strace strace -s 4096 -y -o $name.strace "$@"
        rm -rf /tmp/copy /tmp/tree.tar
        step $name ksym trace --json -o $name.json "$@"
    }}
    {"; ".join(f"compare {name} /usr/bin/{line}" for name, line in PROGRAMS.items())}

    step record ksym trace record -B -o calls.data sh -c 'calls32; calls32_in_64; late_paths; exit 3'
    perf trace record -q -B -N -o perf.data calls32
    step perf_reads perf trace -i calls.data -s
    step namespace unshare -pf --mount-proc ksym trace -e openat sh -c 'cat /etc/group; true'

    mkfifo /tmp/go
    sh -c 'read line </tmp/go; cat /etc/group; echo done' >/tmp/log &
    sleeper=$!
    ksym trace -p $sleeper -o attached.txt &
    tracer=$!
    until grep -qs 'continued\\|/tmp/go' attached.txt; do
        kill -0 $tracer
        kill -STOP $sleeper
        kill -CONT $sleeper
        sleep 0.3
    done
    cat /test.sh >/dev/null
    echo >/tmp/go
    wait $tracer
    step everything ksym trace -a --json -o everything.json cat /etc/group

    modprobe kvm-amd
    step kvm ksym kvm stat record -B tiny_guest
'''
# Their results are addresses, ids or times, or depend on those.
UNSTEADY = {"mmap", "brk", "set_tid_address", "getpid"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("vm"), ROOT / "tests/vm/programs"
    bare = ["-nostdlib", "-static", "-fno-pie", sources / "calls32.c"]
    run("gcc", "-m32", "-o", folder / "calls32", *bare)
    run("gcc", "-o", folder / "calls32_in_64", *bare)
    for name in ("late_paths", "tiny_guest"):
        run("gcc", "-pthread", "-o", folder / name, sources / f"{name}.c")
    built = [folder / name for name in ("calls32", "calls32_in_64", "late_paths", "tiny_guest")]
    return vm.boot(folder, SCRIPT, programs=["strace", *PROGRAMS, *built], modules=["kvm-amd"], cpu=vm.NESTING_CPU)


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def unescaped(text):
    return codecs.escape_decode(text)[0].decode(errors="replace")


@pytest.mark.parametrize("name", PROGRAMS)
def test_calls_results_and_paths_are_those_of_strace(machine, name):
    assert machine.step(name, None).returncode == machine.step(f"{name}-strace", None).returncode
    theirs = re.findall(r"^(\w+)\((.*)\) += (\S+)(?: (E[A-Z]+))?", machine.read(f"{name}.strace"), re.MULTILINE)
    ours = objects(machine.read(f"{name}.json"))
    assert [call["syscall"] for call in ours] == [call[0] for call in theirs]

    strings = descriptors = 0
    for call, (syscall, args, result, error) in list(zip(ours, theirs))[1:-1]:
        assert call.get("errno", "") == error, call
        if not error and syscall not in UNSTEADY and "</proc/" not in args:
            assert call["result"] == int(result.partition("<")[0], 0), call
        quoted = [unescaped(text) for text in re.findall(r'"((?:[^"\\]|\\.)*)"', args)]
        for key in {"filename", "pathname", "path", "oldname", "newname"} & call["args"].keys():
            assert call["args"][key] in quoted or (call["args"][key] is None and "NULL" in args), call
            strings += 1
        # strace gives a descriptor's real path, and ksym the one that it was opened by.
        for key, path in call.get("paths", {}).items():
            real = unescaped(re.search(rf"\b{call['args'][key]}<([^>]*)>", args)[1]).replace("-strace.std", ".std")
            assert real.rpartition("/")[2] == path.rstrip("/").rpartition("/")[2], call
            descriptors += 1
    assert strings > 10 and descriptors > 10


def test_a_long_path_is_whole(machine):
    assert any(call["syscall"] == "read" and call.get("paths") == {"fd": LONG}
               for call in objects(machine.read("sed.json")))


def recorded(machine, comm, path="calls.data"):
    return objects(ksym("trace", "--json", "-i", machine.out / path, "--comms", comm).stdout)


@pytest.mark.parametrize("comm", ["calls32", "calls32_in_64"])
def test_i386_calls_have_their_own_names(machine, comm):
    machine.step("record", 3)
    calls = recorded(machine, comm)
    assert [(call["abi"], call["syscall"]) for call in calls] == [
        ("i386", name) for name in ("getpid", "open", "close", "unlink", "exit")]
    assert calls[2]["paths"] == {"fd": "/etc/passwd"}
    assert (calls[3]["args"], calls[3]["errno"]) == ({"pathname": "/missing"}, "ENOENT")


def test_a_32_bit_program_is_known_in_perfs_recording_too(machine):
    assert [call["syscall"] for call in recorded(machine, "calls32", "perf.data")] == [
        "execve", "getpid", "open", "close", "unlink", "exit"]


def test_perf_reads_the_recording(machine):
    assert re.search(r"late_paths \(\d+\), \d+ events", machine.step("perf_reads").stderr)


def test_a_path_is_read_once_it_is_in_memory(machine):
    calls = recorded(machine, "late_paths")
    assert {"fd": "/etc/group"} in [call.get("paths") for call in calls if call["syscall"] == "close"]
    assert [(call["args"]["filename"], call["result"]) for call in calls if call["syscall"] == "execve"] == [
        ("/missing/program", -2), ("/bin/true", 0)]
    assert [call["result"] for call in calls if call["syscall"] == "pause"] in ([], [None], [-514])


def test_paths_are_found_in_a_pid_namespace(machine):
    lines = machine.step("namespace").stderr
    assert re.search(r'cat/\d+ openat\(dfd: CWD, filename: "/etc/group", flags: RDONLY\) += 3', lines)
    assert all(" openat(" in line for line in lines.splitlines())


def test_a_running_process_and_its_children_are_traced_and_no_others(machine):
    lines = machine.read("attached.txt")
    assert re.search(r'cat/\d+ openat\(dfd: CWD, filename: "/etc/group"', lines)
    assert re.search(r"sh/\d+ write\(fd: 1</tmp/log>, ", lines)
    assert "/test.sh" not in lines and "ksym" not in lines


def test_the_whole_system_is_traced_without_ksym_itself(machine):
    machine.step("everything")
    calls = objects(machine.read("everything.json"))
    assert any(call["comm"] == "cat" and (call["args"] or {}).get("filename") == "/etc/group" for call in calls)
    assert {call["syscall"] for call in calls if call["comm"].startswith("ksym")} <= {"execve"}


def test_the_exits_of_a_guest_are_counted(machine):
    def rows(event, key):
        return {row[key]: row for row in objects(ksym("kvm", "stat", "report", "--json", "--event", event,
                                                      cwd=machine.out).stdout)}

    machine.step("kvm")
    exits, ports = rows("vmexit", "reason"), rows("ioport", "access")
    assert (exits["io"]["samples"], exits["cpuid"]["samples"]) == (31, 1)
    assert {port: row["samples"] for port, row in ports.items()} == {"0x80:POUT": 30, "0x71:PIN": 1}
    assert ports["0x71:PIN"]["total_ns"] >= 50_000_000
    assert rows("mmio", "access").keys() == {"0x8040:W", "0x8044:R"}
    # Events start and stop in this order, so no exit with an entry lacks the mark of a nested guest.
    events = re.findall(r"kvm:(\w+)", ksym("evlist", "-i", machine.out / "perf.data.guest").stdout)
    assert (events[0], events[-1]) == ("kvm_entry", "kvm_exit")
