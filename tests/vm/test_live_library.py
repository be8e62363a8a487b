"""libksym follows a real kernel's modules and BPF programs, and the libbpf example agrees with `ksym record`."""

import collections
import re
import shlex

import pytest

from support import puppet, vm
from support.debian_kernel import MODULE_SOURCES, kernel
from support.programs import BUILD, ROOT, need, run

# load NAME BUILD, and bpf_load NAME, each leave an address in /tmp/NAME.
FUNCTIONS = """
    load() { insmod /builds/$2/ksym_$1.ko; echo $(cat /sys/module/ksym_$1/sections/.text.unlikely) >/tmp/$1; }
    start_init() {
        (modprobe ksym_hot init_ms=2000; : >/tmp/hot.done) &
        until cat /sys/module/ksym_hot/sections/.text.unlikely >/tmp/hot 2>/dev/null; do sleep 0.1; done
    }
    await_init() { until [ -e /tmp/hot.done ]; do sleep 0.1; done; }
    bpf_load() {
        mkfifo /tmp/$1.fifo
        hot_bpf 600000 $1 >/tmp/$1.fifo &
        echo $! >/tmp/$1.pid
        read line </tmp/$1.fifo
        echo 0x${line%% *} >/tmp/$1
        kill -STOP $!
    }
    address() { grep "$1.*bpf]" /proc/kallsyms | sed 's/^/0x/; s/ .*//' >/tmp/$1; }
    bpf_unload() {
        kill -KILL $(cat /tmp/$1.pid)
        while echo $(cat /tmp/$1) >/proc/ksym_oracle && grep -q _$1 /proc/ksym_oracle; do sleep 0.1; done
    }
"""

# Each stage is the queries of library_tour. All go to one resolver.
STAGES = {
    "start": ["!state", "stack:</tmp/oracle", "stack:</tmp/early", "!refresh"],
    "module loaded": ["$load left 0", "!state", "stack:</tmp/left", "stack:</tmp/oracle", "stack:</tmp/early",
                      "!refresh", "!state", "stack:</tmp/left"],
    "module replaced": ["$cp /tmp/left /tmp/old; rmmod ksym_left; load left 1", "stack:</tmp/old",
                        "ksym_left:left_0_cold", "!refresh", "stack:</tmp/left"],
    "another module": ["$rmmod ksym_left; load right 2", "stack:</tmp/left", "!refresh", "stack:</tmp/right"],
    "module unloaded": ["$rmmod ksym_right", "stack:</tmp/right", "!refresh", "stack:</tmp/right"],
    "module in init": ["$rmmod ksym_hot", "!refresh", "$start_init", "stack:</tmp/hot", "!refresh", "stack:</tmp/hot",
                       "$await_init", "!refresh"],
    "bpf loaded": ["$bpf_load later", "!state", "stack:</tmp/later", "stack:</tmp/early", "!refresh", "!state",
                   "stack:</tmp/later"],
    "bpf unloaded": ["$bpf_unload later", "stack:</tmp/later", "!refresh", "stack:</tmp/later", "stack:</tmp/early"],
    "trampoline": ["$trampoline; for name in _above bpf_trampoline; do address $name; done", "!refresh",
                   "stack:</tmp/_above", "stack:</tmp/bpf_trampoline"],
    "hardened": ["$echo 1 >/proc/sys/net/core/bpf_jit_harden; load right 2", "!refresh", "stack:</tmp/early",
                 "$echo 0 >/proc/sys/net/core/bpf_jit_harden; rmmod ksym_right"],
    "records lost": ["$taskset 1 many_programs; bpf_load flooded", "stack:</tmp/early", "!refresh",
                     "stack:</tmp/early", "stack:</tmp/flooded"],
    "new cpu": ["$for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done",
                "stack:</tmp/early", "!refresh", "$taskset -p 2 $$ >/dev/null; bpf_load on_cpu", "stack:</tmp/on_cpu",
                "!refresh", "stack:</tmp/on_cpu"],
    "forked": ["!fork", "stack:</tmp/oracle", "stack:</tmp/early", "!refresh", "stack:</tmp/early"],
    "privileges dropped": ["!unprivileged", "$load left 0; bpf_load last", "!refresh", "stack:</tmp/oracle",
                           "stack:</tmp/last", "stack:</tmp/left"],
    "without records": ["$echo 1 >/proc/sys/kernel/perf_event_paranoid", "!fork", "!refresh", "stack:</tmp/last",
                        "$bpf_unload last; sleep 0.1", "stack:</tmp/last", "stack:</tmp/early",
                        "$bpf_load newest", "!refresh", "stack:</tmp/newest"],
}

MANY_PROGRAMS = """
#include <bpf/bpf.h>
int main(void)
{
    const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
    for (int i = 0; i < 500; i++)
        if (bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "brief", "Dual MIT/GPL", code, 2, NULL) < 0)
            return 1;
}
"""

# Since Linux 6.8, the trampoline takes the hole below a program.
TRAMPOLINE = """
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>
int main(void)
{
    const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
    LIBBPF_OPTS(bpf_prog_load_opts, opts, .expected_attach_type = BPF_TRACE_FENTRY,
                .attach_btf_id = libbpf_find_vmlinux_btf_id("vfs_mknod", BPF_TRACE_FENTRY));
    int entry = bpf_prog_load(BPF_PROG_TYPE_TRACING, "entry", "Dual MIT/GPL", code, 2, &opts), programs[16];

    for (int i = 0; i < 16; i++)
        programs[i] = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, i < 15 ? "hole" : "above", "MIT", code, 2, NULL);
    for (int i = 0; i < 15; i++)
        close(programs[i]);
    usleep(300000);
    return bpf_raw_tracepoint_open(NULL, entry) < 0 || daemon(0, 0) || pause();
}
"""

WORKLOAD = """
    . /functions
    mkfifo /tmp/orders /tmp/answers
    first <>/tmp/orders >/tmp/answers &
    echo $! >/tmp/workload.pids
    exec 3</tmp/answers
    for order in 'spin 1500' 'write /proc/ksym_hot text 1500'; do echo $order >/tmp/orders; read answer <&3; done
    bpf_load hot_filter
    kill -CONT $!; sleep 1.5; kill -STOP $!
    echo $! >>/tmp/workload.pids
"""

SCRIPT = """
    . /functions
    modprobe ksym_hot
    example_profile /profile.bpf.o >bpf.folded &
    profiler=$!
    until [ -s bpf.folded ]; do :; done
    ksym record -a -g -e cpu-clock -F 199 -- sh /workload.sh
    # The workload stays until the profiler has printed a later sample.
    sh -c 'printf marker >/proc/$$/comm; until grep -q ^marker bpf.folded; do :; done'
    kill -KILL $profiler $(cat /tmp/workload.pids); wait
    step folded ksym export --format folded --no-inline

    cat /sys/module/ksym_oracle/sections/.text >/tmp/oracle
    bpf_load early
    step tour library_tour once {queries}
    echo 1 >/proc/sys/kernel/perf_event_paranoid
    step unprivileged su user -c 'library_tour once "stack:</tmp/early" !state !warnings'
    step reused sh -c 'cd /root; sh /reused.sh'
"""


def query(word):
    return shlex.quote("$. /functions; " + word[1:] if word.startswith("$") else word)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    need("clang")
    folder = tmp_path_factory.mktemp("vm")
    sources = [*sorted((ROOT / "tests/vm/reloaded").iterdir()), MODULE_SOURCES / "spin.h"]
    files = {f"/builds/{build}/{name}": kernel().build_modules(sources, f"BUILD={build}") / name
             for build, name in ((0, "ksym_left.ko"), (1, "ksym_left.ko"), (2, "ksym_right.ko"))}
    run("clang", "-target", "bpf", "-O2", "-g", "-I/usr/include/x86_64-linux-gnu", "-c",
        ROOT / "examples/profile.bpf.c", "-o", folder / "profile.bpf.o")
    run("gcc", "-O2", "-xc", "-", "-o", folder / "many_programs", "-lbpf", input=MANY_PROGRAMS)
    run("gcc", "-O2", "-xc", "-", "-o", folder / "trampoline", "-lbpf", input=TRAMPOLINE)
    programs = [puppet.build(folder / name, "-no-pie", name=name) for name in ("first", "other")]
    programs += [BUILD / "tests/example_profile", BUILD / "tests/library_tour", folder / "many_programs",
                 folder / "trampoline"]
    files |= {"/profile.bpf.o": folder / "profile.bpf.o", "/functions": FUNCTIONS.encode(),
              "/workload.sh": WORKLOAD.encode(), "/reused.sh": puppet.REUSED_PID.encode()}
    queries = " ".join(query(word) for name, words in STAGES.items() for word in (f"#{name}", *words))
    return vm.boot(folder, SCRIPT.replace("{queries}", queries), files, programs, cpus=2)


@pytest.fixture(scope="module")
def stages(machine):
    """Each stage's answers: a name, a reason in brackets, a state, or whether a refresh read kallsyms."""
    def shorten(words):
        if words[0] == "state":
            return " ".join(words[1:])
        if words[0] == "refreshed":
            return "read kallsyms" if int(words[1]) > 1500 else "read little"
        name = re.sub(r"^(bpf_prog_[0-9a-f]{16}|__pfx)_", "", words[1].partition("+")[0])
        return "oracle" if words[2] == "ksym_oracle" else name if name != "-" else f"[{words[3]}]"

    parts = [part.splitlines() for part in machine.step("tour").stdout.split("# ")[1:]]
    return {name: [shorten(line.split()) for line in lines if not line.startswith(" ")] for name, *lines in parts}


def test_a_new_module_is_stale_until_a_refresh(stages):
    assert stages["start"] == ["current quiet", "oracle", "early", "read little"]
    assert stages["module loaded"] == ["stale readable", "[stale]", "oracle", "early", "read kallsyms",
                                       "current quiet", "left_0_cold"]


def test_a_module_is_named_while_its_init_runs(stages):
    assert stages["module in init"][1:4] == ["[stale]", "read kallsyms", "hot_unlikely"]


def test_a_replaced_module_never_has_its_old_names(stages):
    assert stages["module replaced"] == ["[stale]", "read kallsyms", "left_1_cold"]
    assert stages["another module"] == ["[stale]", "read kallsyms", "right_2_cold"]
    assert stages["module unloaded"][:2] == ["[stale]", "read little"]
    assert stages["module unloaded"][2] in ("[unmapped]", "[gap]")


def test_bpf_programs_are_followed_without_kallsyms(stages):
    assert stages["bpf loaded"] == ["stale readable", "[stale]", "early", "read little", "current quiet", "later"]
    assert stages["bpf unloaded"] == ["[stale]", "read little", "[unmapped]", "early"]


def test_a_trampoline_leaves_the_programs_in_its_page_their_names(stages):
    assert stages["trampoline"][:2] == ["read little", "above"]
    assert stages["trampoline"][2].startswith("bpf_trampoline_")


def test_a_new_module_leaves_the_programs_that_kallsyms_hides_their_names(stages):
    assert stages["hardened"] == ["read kallsyms", "early"]


def test_without_records_an_unloaded_program_loses_its_name_too(stages):
    assert stages["without records"] == ["read kallsyms", "last", "[stale]", "early", "read kallsyms", "newest"]


def test_records_that_may_be_missing(stages):
    assert stages["records lost"] == ["[stale]", "read kallsyms", "early", "flooded"]
    assert stages["new cpu"] == ["[stale]", "read kallsyms", "[stale]", "read little", "on_cpu"]
    assert stages["forked"] == ["oracle", "[stale]", "read kallsyms", "early"]


def test_a_caller_that_drops_its_privileges_keeps_what_it_can(stages):
    assert stages["privileges dropped"][1:3] == ["oracle", "last"]
    assert stages["privileges dropped"][3] in ("[unmapped]", "[gap]")


def test_a_user_who_may_not_watch_bpf_is_told(machine):
    answers = machine.step("unprivileged").stdout
    assert "_early+0x0 bpf" in answers and "state stale" in answers and "without CAP_PERFMON" in answers


def test_a_reused_pid(machine):
    assert re.findall(r" (\w+)\+0x0|(exited):", machine.step("reused").stdout) == puppet.REUSED_PID_ANSWERS


def workload_stacks(lines):
    """Samples by stack, without the frames that have no name. Interrupts differ between two samples."""
    stacks = collections.Counter()
    for stack, count in lines:
        stack = re.sub(r";asm_sysvec_.*|;\[[^;]*\]", "", stack)
        if stack.startswith(("first;", "hot_bpf;")):
            stacks[stack] += count
    return stacks


def test_the_example_agrees_with_record(machine):
    folded = machine.step("folded").stdout
    recorded = workload_stacks((stack, int(count)) for stack, count in re.findall(r"(.*) (\d+)\n", folded))
    example = workload_stacks((line, 1) for line in machine.read("bpf.folded").splitlines())

    for leaf in r";main;serve;.*first_function$", r";vfs_write;.*;hot_text$", r";bpf_prog_\w+_hot_filter$":
        hottest = [max((stack for stack in stacks if re.search(leaf, stack)), key=stacks.get)
                   for stacks in (example, recorded)]
        assert hottest[0] == hottest[1]
    in_both = sum(min(example[stack] / example.total(), recorded[stack] / recorded.total()) for stack in example)
    assert in_both > 0.75
