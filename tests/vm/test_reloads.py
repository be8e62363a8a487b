"""Modules are loaded, unloaded, rebuilt and reloaded in a random order, before and during recordings.

Each step is a process of its own, so a sample's pid says which load of which build it ran in. The
kernel gives the names of each load. KSYM_RELOAD_SEED picks another order.
"""

import collections
import os
import random
import re
import subprocess

import pytest

from support import vm
from support.debian_kernel import MODULE_SOURCES, kernel
from support.programs import ROOT, ksym

SEED = int(os.environ.get("KSYM_RELOAD_SEED", 1))
SIDES, BUILDS = ("left", "right"), (0, 1, 2)
MODULE_AREA = 0xffffffffc0000000
TRACED = "-e cpu-clock/freq=700/ -e module:module_load -e module:module_free"

# The recorders of a round run one inside the other, and each samples the whole machine.
ROUNDS = [
    {"ksym_file": "ksym record -N -a -F 700 -o $out", "perf_pipe": "perf record -N -a -F 700 -o -",
     "perf_traced_pipe": f"perf record -N -a {TRACED} -o -"},
    {"ksym_pipe": "ksym record -N -a -F 700 -o -", "perf_traced": f"perf record -N -a {TRACED} -o $out",
     "perf_file": "perf record -N -a -F 700 -o $out"},
]

FUNCTIONS = """
    set -e -o pipefail
    # as LOAD COMMAND...: runs a command, and notes that its process works in that load.
    as() { sh -c 'echo $$ $0 $1 >>/out/pids; exec "$@"' "$@"; }
    load() {
        as $1 insmod /builds/$3/ksym_$2.ko
        echo $(cat /sys/module/ksym_$2/sections/.text) 800 >/proc/ksym_oracle
        cat /proc/ksym_oracle >/out/load.$1
    }
    spin() { as $1 sh -c "echo >/sys/module/ksym_$2/parameters/run"; }
    unload() { as $1 rmmod ksym_$2; }
    copy() {
        mkdir -p $1/proc $1/sys/kernel
        for file in /proc/kallsyms /proc/modules /proc/version /sys/kernel/notes; do cat $file >$1$file; done
        for dir in /sys/module/ksym_*; do cp -r --parents $dir/sections $dir/notes $1; done
    }
"""

# Read in the machine itself. With --buildid-mmap, the running kernel's module has the recorded build id.
SAME_BOOT = """
    for name in ksym_left ksym_right; do rmmod $name 2>/dev/null || true; done
    whole=-a
    record() {
        perf record -N $whole -e cpu-clock -F 500 --buildid-mmap -o $1.data -- sh -c "$2"
        step $1 ksym script --no-inline -i $1.data -F comm,ip,sym
    }
    printf '#!/bin/sh\\necho text 200 >/proc/ksym_hot' >/tmp/in_hot
    printf '#!/bin/sh\\necho 200 >/proc/ksym_next' >/tmp/in_next
    chmod +x /tmp/in_*
    modprobe ksym_hot; lsmod; ls /sys/module/ksym_hot; sleep 0.1
    record stayed '/tmp/in_hot; modprobe ksym_next; rmmod ksym_next; modprobe ksym_next; rmmod ksym_next; /tmp/in_hot'
    record swapped 'modprobe -r ksym_hot; modprobe ksym_next; /tmp/in_next; modprobe -r ksym_next; modprobe ksym_hot'

    # A process that perf does not record swaps the modules. `ls` stands in for udev.
    whole=
    mkfifo /tmp/ask /tmp/done
    (cat /tmp/ask; rmmod ksym_hot; modprobe ksym_next; ls /sys/module/ksym_next; echo >/tmp/done) &
    record unseen '/tmp/in_hot; echo >/tmp/ask; cat /tmp/done; /tmp/in_next; /tmp/in_next'
    rmmod ksym_next; modprobe ksym_hot; ls /sys/module/ksym_hot
    perf record -N -e cpu-clock -F 500 -o later.data /tmp/in_hot
    rmmod ksym_hot; modprobe ksym_next; ls /sys/module/ksym_next
    step later ksym script --module-path /lib/modules --no-inline -i later.data -F comm,ip,sym

    # Nothing has looked this module up before perf does.
    rmmod ksym_next; insmod /builds/0/ksym_left.ko
    printf '#!/bin/sh\\necho >/sys/module/ksym_left/parameters/run' >/tmp/in_left; chmod +x /tmp/in_left
    record fresh '/tmp/in_left; /tmp/in_left'
    (cat /tmp/ask; rmmod ksym_left; insmod /builds/1/ksym_left.ko; echo >/tmp/done) &
    record rebuilt '/tmp/in_left; echo >/tmp/ask; cat /tmp/done; /tmp/in_left'

    # Neither has the module's build id. Another build is loaded after both have ended.
    perf record -B -e cpu-clock -F 500 -o old.data /tmp/in_left
    perf record -e cpu-clock -F 500 -o - /tmp/in_left >old.pipe
    read_both() {
        step file_$1 ksym script --no-inline -i old.data -F comm,ip,sym
        step pipe_$1 sh -c 'cat old.pipe | ksym script --no-inline -F comm,ip,sym'
    }
    read_both before
    rmmod ksym_left; insmod /builds/2/ksym_left.ko
    read_both after
"""


class Plan:
    """The shell commands of the steps, and the module and build of each load."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loads, self.loaded = [], {}

    def change(self, side):
        if side in self.loaded:
            return [f"unload {self.loaded.pop(side)} {side}"]
        earlier = [build for other, build in self.loads if other == side][-1:]
        self.loaded[side] = len(self.loads)
        self.loads.append((side, self.random.choice([build for build in BUILDS if build not in earlier])))
        return [f"load {self.loaded[side]} {side} {self.loads[-1][1]}"]

    def spin(self):
        return [f"spin {load} {side}" for side, load in self.loaded.items()]

    def before(self):
        steps = [step for _ in range(self.random.randrange(2, 6)) for step in self.change(self.random.choice(SIDES))]
        return steps if self.loaded else steps + self.change(self.random.choice(SIDES))

    def during(self):
        """Besides random changes, a module that was there at the start is always rebuilt."""
        sides = [self.random.choice(sorted(self.loaded))] * 2 + self.random.choices(SIDES, k=6)
        self.random.shuffle(sides)
        return self.spin() + [step for side in sides for step in self.change(side) + self.spin()]


def nested(recorders, command):
    for name, recorder in reversed(recorders.items()):
        if recorder.endswith(" -"):  # the inner command must not write to the pipe
            command = f"{recorder} -- sh /tmp/{name} | cat >{name}.data", command
        else:
            command = f"{recorder.replace('$out', name + '.data')} -- sh /tmp/{name}", command
        yield f"cat >/tmp/{name} <<'END'\n. /functions\n{command[1]}\nEND\n"
        command = command[0]
    yield command + "\n"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    sources = [*sorted((ROOT / "tests/vm/reloaded").iterdir()), MODULE_SOURCES / "spin.h"]
    builds = [kernel().build_modules(sources, f"BUILD={build}") for build in BUILDS]
    files = {f"/builds/{build}/ksym_{side}.ko": builds[build] / f"ksym_{side}.ko" for build in BUILDS for side in SIDES}

    plan, script, at_start = Plan(SEED), ". /functions\n", []
    for number, recorders in enumerate(ROUNDS):
        script += "\n".join([*plan.before(), f"copy before{number}", ""])
        at_start.append([plan.loads[load] for load in plan.loaded.values()])
        script += "".join(nested(recorders, "\n".join(plan.during()))) + f"copy after{number}\n"
    machine = vm.boot(tmp_path_factory.mktemp("vm"), script + SAME_BOOT,
                      files={**files, "/functions": FUNCTIONS.encode()})
    return World(machine, plan.loads, builds, at_start)


class World:
    def __init__(self, machine, loads, builds, at_start):
        self.out, self.loads, self.builds, self.at_start = machine.out, loads, builds, at_start
        self.pids = {int(pid): (int(load), command)
                     for pid, load, command in map(str.split, machine.read("pids").splitlines())}
        self.symbols = [re.findall(r"(\w+) (\w+)\+0x0/(\w+) \[ksym_(?:left|right)\]", machine.read(f"load.{load}"))
                        for load in range(len(loads))]

    def truth(self, pid, address):
        """The kernel's name and offset for an address in the load that a process ran in, or None."""
        load, _ = self.pids[pid]
        for start, name, size in self.symbols[load]:
            if 0 <= address - int(start, 16) < int(size, 16):
                return name.replace("cleanup_module", "%s_%d_unload" % self.loads[load]), address - int(start, 16)
        return None

    def check(self, name, *flags, piped):
        """Fails on any wrong name. Counts the samples in the modules' code that are "named" and "unnamed"."""
        words, path = ["script", "-G", "-F", "tid,ip,sym,symoff,dso", *flags], self.out / f"{name}.data"
        with subprocess.Popen(["cat", path if piped else os.devnull], stdout=subprocess.PIPE) as feeder:
            text = ksym(*words, "-i", "-" if piped else path, stdin=feeder.stdout).stdout

        counts = collections.Counter()
        for pid, address, symbol, offset, dso in re.findall(r"(?m)^ *(\d+) +(\w+) ([^+ ]+)\+?(\w*) \((.*)\)$", text):
            pid, address = int(pid), int(address, 16)
            truth = self.truth(pid, address) if address >= MODULE_AREA and pid in self.pids else None
            if truth:
                assert symbol == "[unknown]" or (symbol, int(offset, 16)) == truth, (flags, hex(address))
                counts["unnamed" if symbol == "[unknown]" else "named"] += 1
            elif symbol.startswith(SIDES) and re.search("ksym_(left|right)", dso):
                load, command = self.pids[pid]
                assert (symbol, command) == ("%s_%d_load" % self.loads[load], "insmod"), (flags, hex(address))
        assert counts.total() > 20
        return counts


@pytest.mark.parametrize("name, piped", [("ksym_file", False), ("ksym_pipe", False), ("ksym_pipe", True)])
def test_ksyms_recordings_have_every_name_whatever_files_are_offered(world, name, piped):
    number = name == "ksym_pipe"
    offers = [[], *(["--module-path", build] for build in world.builds),
              *([flag, world.out / f"{when}{number:d}{path}"] for when in ("before", "after")
                for flag, path in (("--symfs", ""), ("--kallsyms", "/proc/kallsyms")))]
    for flags in offers:
        assert not world.check(name, *flags, piped=piped)["unnamed"], flags


@pytest.mark.parametrize("name, piped", [("perf_file", False), ("perf_traced", False), ("perf_pipe", False),
                                         ("perf_pipe", True), ("perf_traced_pipe", False), ("perf_traced_pipe", True)])
def test_perfs_recordings_have_no_wrong_name(world, name, piped, tmp_path):
    number = int(name in ROUNDS[1])
    first_builds = [word for side, build in world.at_start[number]
                    for word in ("--module-path", world.builds[build] / f"ksym_{side}.ko")]
    offers = [[], first_builds, *(["--module-path", build] for build in world.builds)]
    for when in ("before", "after"):
        tree = world.out / f"{when}{number}"
        alone = tmp_path / f"kallsyms.{when}"
        alone.write_bytes((tree / "proc/kallsyms").read_bytes())
        offers += [["--kallsyms", alone], ["--symfs", tree], ["--symfs", tree, *first_builds]]
    counts = [world.check(name, *flags, piped=piped) for flags in offers]
    # Only a file has the build ids that tie the first builds to the samples before the first unload.
    assert counts[1]["named"] or "pipe" in name


def names_in_modules(world, step, comm):
    rows = re.findall(rf"(?m)^ *{comm} +(\w+) (\S+)", (world.out / f"{step}.stdout").read_text())
    return {name for address, name in rows if int(address, 16) >= MODULE_AREA}


def test_a_module_that_stayed_keeps_its_names_while_others_come_and_go(world):
    assert names_in_modules(world, "stayed", "in_hot") - {"hot_write", "spin_for"} == {"hot_text"}


def test_a_module_that_was_restored_in_place_does_not_name_the_one_in_between(world):
    assert names_in_modules(world, "swapped", "in_next") == {"[unknown]"}


def test_sysfs_shows_a_swap_that_perf_did_not_record(world):
    assert names_in_modules(world, "unseen", "in_next") == {"[unknown]"}
    assert "ksym_next was loaded in place of the recorded ksym_hot" in (world.out / "unseen.stderr").read_text()


def test_a_swap_after_the_recording_costs_no_names(world):
    assert "hot_text" in names_in_modules(world, "later", "in_hot")


def test_sysfs_tells_a_reload_from_perfs_own_look_at_the_module(world):
    assert names_in_modules(world, "fresh", "in_left") - {"[unknown]"}
    assert names_in_modules(world, "rebuilt", "in_left") == {"[unknown]"}
    assert "ksym_left was loaded in place of" in (world.out / "rebuilt.stderr").read_text()


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_a_build_that_was_loaded_after_the_recording_lends_no_names(world, form):
    right = names_in_modules(world, f"{form}_before", "in_left")
    assert right - {"[unknown]"}
    assert names_in_modules(world, f"{form}_after", "in_left") == {"[unknown]"}
