"""Recordings of a real kernel whose code comes and goes, read outside it with no flag."""

import collections
import functools
import re

import pytest

from support import vm
from support.programs import ksym, run
from support.recorder import assert_all_named, build_busy, captured, count_unlisted, symbols

LONG_NAME = "a_filter_with_a_very_long_name"
MODULE_AREA = 0xffffffffc0000000

# Each phase notes the time, and the kernel's name for every address of the code that it has loaded.
# The pauses are for the recorder: under emulation, it takes seconds to get through /proc/kallsyms.
SCRIPT = f"""
    export NEAR_MODULES=$(($(grep -v ']$' /proc/kallsyms | wc -c) - 8192))
    cat >/tmp/phases <<'END'
        ask() {{ cat >/proc/ksym_oracle; cat /proc/ksym_oracle; }}
        ask_module() {{ echo $(cat /sys/module/$1/sections/.text) 2000 | ask; }}
        recorder_is_ready() {{
            for pid in $(pidof ksym); do
                for fd in $(ls -l /proc/$pid/fd | awk '/kallsyms$/ {{ print $9 }}'); do
                    awk "/^pos:/ && \\$2 > $NEAR_MODULES" /proc/$pid/fdinfo/$fd | grep -q . && return
                done
            done
            false
        }} 2>/dev/null
        until recorder_is_ready; do sleep 0.3; done
        modprobe ksym_hot init_ms=${{INIT_MS:-0}}
        sleep 2
        for loop in text noinstr unlikely custom; do echo $loop 200 >/proc/ksym_hot; done
        ask_module ksym_hot >$1.ksym_hot
        until recorder_is_ready; do sleep 0.3; done
        rmmod ksym_hot
        modprobe ksym_next
        sleep 2
        echo 400 >/proc/ksym_next
        ask_module ksym_next >$1.ksym_next
        rmmod ksym_next
    END
    hot_bpf 600000 {LONG_NAME} >early &
    early=$!
    until [ -s early ]; do sleep 0.1; done
    kill -STOP $early
    INIT_MS=300 step moving ksym record -a -g -F 500 -k mono -o moving.data -- sh -c "
        kill -CONT $early; sleep 0.5; kill -STOP $early
        sh /tmp/phases moving; hot_bpf 500 late_filter >late"
    perf script -G -F ip,sym -i moving.data >moving.perf 2>moving.perf.stderr
    grep -o 'ffffffff[0-9a-f]*' moving.perf | sort -u | oracle >moving.core
    cat /proc/kallsyms >moving.kallsyms
    kill -KILL $early

    ksym record -F 500 -o - -- sh /tmp/phases piped | tee piped.data | ksym script -F ip,sym,symoff,dso >piped.txt
    step switched ksym record -F 500 --switch-output=1s -o switched.data -- sh /tmp/phases switched
    ksym buildid-cache -l >cached

    step kmem ksym kmem --slab --page record -o kmem.data -- sh -c '
        dd if=/dev/vda of=/dev/null bs=1M count=2; echo 0 >/proc/ksym_oracle; cat /proc/ksym_oracle'
    step kmem_stat ksym kmem stat --slab --caller -i kmem.data
    ksym kmem stat --slab --caller --raw-ip -i kmem.data | grep -o 'ffffffff[0-9a-f]*' | oracle >kmem.sites

    mv /lib/modules /lib/hidden
    step cached_code ksym annotate --no-source -i moving.data hot_noinstr
    mv /lib/hidden /lib/modules

    loaded=$(cut -d ' ' -f 1 /proc/modules)
    rmmod $loaded
    step brief taskset 1 ksym record -F 500 -o brief.data -- sh -c '
        for round in 1 2; do modprobe ksym_next; echo 500 >/proc/ksym_next; rmmod ksym_next; done'
    step first ksym record -F 500 -o first.data -- sh -c 'sleep 2; modprobe ksym_next; echo 900 >/proc/ksym_next'
    rmmod ksym_next
    modprobe -a $loaded

    umount /sys/kernel/tracing /sys/kernel/debug
    mount -t tmpfs none /sys/kernel/debug
    sysctl -w kernel.perf_event_paranoid=1
    mkfifo /tmp/go
    step polled su user -c "ksym record -N -F 500 -o polled.data -- sh -c 'cat /tmp/go; echo 500 >/proc/ksym_next'" &
    modprobe ksym_hot
    exec 3>/tmp/go
    rmmod ksym_hot
    modprobe ksym_next
    sleep 3
    exec 3>&-
    wait $!
    echo $(cat /sys/module/ksym_next/sections/.text) 2000 | oracle >polled.ksym_next
    step user_all su user -c 'ksym record -a -o denied.data true'
    step user_tracepoint su user -c 'ksym record -e sched:sched_switch -o denied.data true'

    perf record -F 500 -o stock.data -- sh -c 'echo 300 >/proc/ksym_next'
    step stock ksym report --stdio -i stock.data
    step kcore ksym record -F 500 --kcore -o kcore.data -- sh -c 'echo 300 >/proc/ksym_next'
    step kcore_perf perf report -v --stdio -i kcore.data

    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control  # this brings the perf_event controller along
    mkdir /sys/fs/cgroup/chosen
    step cgroup ksym record -F 500 -e cpu-clock -G chosen -o cgroup.data -- sh -c '
        busy 300; echo $$ >/sys/fs/cgroup/chosen/cgroup.procs; echo 300 >/proc/ksym_next'

    su user -c 'exec busy 600000' >running &
    busy=$!
    until [ -s running ]; do sleep 0.1; done
    step uid ksym record -F 500 -u user --self-contained -o uid.data sleep 0.5
    kill $busy

    step offline ksym record -a -F 500 -o offline.data -- sh -c '
        taskset 2 busy 200; echo 0 >/sys/devices/system/cpu/cpu1/online; echo 300 >/proc/ksym_next'
    step one_cpu ksym record -a -F 500 -o one_cpu.data busy 100
    step gone_cpu ksym record -C 1 -o denied.data true

    sysctl -w kernel.kptr_restrict=2
    step hidden ksym record -F 500 -o hidden.data -- sh -c 'echo 300 >/proc/ksym_next'
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    busy = build_busy(folder)
    booted = vm.boot(folder, SCRIPT, programs=[busy, "objdump"], cpus=2)
    busy.unlink()
    return booted


@functools.cache
def answers(text):
    """The oracle's lines, as {address: (symbol, offset)} for all the addresses of each symbol."""
    names = {}
    for address, name, offset, size in re.findall(r"^(\w+) (\S+)\+(0x\w+)/(0x\w{1,4})\b", text, re.MULTILINE):
        start = int(address, 16) - int(offset, 16)
        if start not in names:
            names.update({start + at: (name, hex(at)) for at in range(int(size, 16))})
    return names


def aliases(kallsyms):
    """{address: names}. The kernel prints the first name at an address, and ksym the best."""
    names = collections.defaultdict(set)
    for address, _, name, *_ in map(str.split, kallsyms.splitlines()):
        names[int(address, 16)].add(name)
    return names


def kernel_samples(text):
    """From `script`: the address, (symbol, offset) and object of each sample in the kernel."""
    for address, name, dso in re.findall(r"^ *(ffff\w{12}) (\S+) \((.*)\)$", text, re.MULTILINE):
        yield int(address, 16), tuple(name.split("+")), dso


def script(path, *flags):
    return ksym("script", "-i", path, "-G", "-F", "ip,sym,symoff,dso", *flags).stdout


def in_init_code(machine, address):
    loops = re.findall(r"init loop at (\w+)", machine.read("dmesg"))
    return address >> 12 in {int(loop, 16) >> 12 for loop in loops}


def check_modules(machine, name, text):
    """Compare each sample in a test module with the kernel's word, and count them by function."""
    counts = collections.Counter()
    for address, found, dso in kernel_samples(text):
        module = re.search(r"ksym_(hot|next)", dso)
        if in_init_code(machine, address):
            assert re.fullmatch(r"(hot|next)_(init|load)|init_module|\[unknown\]", found[0])
            continue
        if module:
            symbol, offset = answers(machine.read(f"{name}.{module[0]}"))[address]
            assert found[1:] == (offset,)
            assert found[0] == symbol or {found[0], symbol} == {f"{module[1]}_unload", "cleanup_module"}
        counts[found[0]] += 1
    return counts


def test_every_sample_has_the_kernels_own_name(machine):
    text = script(machine.out / "moving.data")
    counts = check_modules(machine, "moving", text)
    assert all(counts[name] for name in ("hot_text", "hot_noinstr", "hot_unlikely", "hot_custom", "next_text"))

    core = answers(machine.read("moving.core"))
    names_at = aliases(machine.read("moving.kallsyms"))
    filters = {line[2]: int(line[0], 16) for line in (machine.read(name).split() for name in ("early", "late"))}
    for address, found, dso in kernel_samples(text):
        if re.match(r"bpf_prog_[0-9a-f]{16}", found[0]):
            assert address - int(found[1], 16) == filters[found[0]]
        elif dso == "[unknown]" and not in_init_code(machine, address):
            assert address >= MODULE_AREA and address not in core  # a thunk: the kernel has no name either
        elif not re.search(r"ksym_(hot|next)", dso) and not in_init_code(machine, address):
            name, offset = core[address]
            assert found[1] == offset and {found[0], name} <= names_at[address - int(offset, 16)]
    assert all(counts[name] for name in filters)


def test_a_successor_never_gets_the_samples_of_its_addresses_earlier_owner(machine):
    hot, successor = (answers(machine.read(f"moving.{module}")) for module in ("ksym_hot", "ksym_next"))
    samples = [sample for sample in kernel_samples(script(machine.out / "moving.data")) if "ksym_" in sample[2]]
    assert any(address in successor for address, _, dso in samples if "ksym_hot" in dso)
    assert any(address in hot for address, _, dso in samples if "ksym_next" in dso)
    owners = [dso for _, _, dso in samples if "oracle" not in dso]
    assert owners == sorted(owners)


def test_perf_reads_it_with_the_full_name_of_an_earlier_bpf_program(machine):
    assert machine.read("moving.perf.stderr") == ""
    assert len(machine.read("moving.perf").splitlines()) == captured(machine.step("moving").stderr)
    name = machine.read("early").split()[2]
    assert name.endswith(LONG_NAME) and f" {name}\n" in machine.read("moving.perf")


def test_a_pipes_reader_has_each_piece_in_time(machine):
    counts = check_modules(machine, "piped", machine.read("piped.txt"))
    assert counts["hot_text"] and counts["next_text"]
    assert counts["[unknown]"] <= count_unlisted(machine.out / "piped.data")
    assert counts == check_modules(machine, "piped", script(machine.out / "piped.data"))


def test_each_switched_file_knows_the_modules_loaded_before_it(machine):
    files = sorted(machine.out.glob("switched.data.*"))
    counts = check_modules(machine, "switched", "".join(map(script, files)))
    assert len(files) > 1 and counts["hot_custom"] and counts["next_text"]
    assert counts["[unknown]"] <= sum(map(count_unlisted, files))


def test_modules_that_were_hit_are_cached(machine):
    assert re.search(r"^\w{40} /lib/modules/\S+/ksym_hot\.ko$", machine.read("cached"), re.MULTILINE)
    assert "virtio_blk" not in machine.read("cached")
    assert "Disassembly of elf " in machine.step("cached_code").stdout  # its name in the cache


def test_a_module_that_is_soon_gone_is_named_from_its_file_at_the_worst(machine):
    machine.step("brief")
    text = script(machine.out / "brief.data", "--module-path", machine.kernel.test_module("ksym_next"))
    pages = {address >> 12 for address, found, _ in kernel_samples(text) if found[0] == "next_text"}
    unnamed = [address for address, found, _ in kernel_samples(text) if found == ("[unknown]",)]
    # That leaves the module's init code, which may be gone before anyone can ask where it was.
    assert pages and not [address for address in unnamed if address < MODULE_AREA or address >> 12 in pages]


def test_the_first_module_of_a_kernel_that_had_none(machine):
    machine.step("first")
    assert symbols(machine.out / "first.data")["next_text", "[ksym_next]"]


def test_without_tracepoints_modules_are_still_followed(machine):
    machine.step("polled")
    assert check_modules(machine, "polled", script(machine.out / "polled.data"))["next_text"]


def test_a_user_is_given_the_command_that_would_help(machine):
    assert "sudo sysctl kernel.perf_event_paranoid=0" in machine.step("user_all", status=255).stderr
    assert "sudo mount" in machine.step("user_tracepoint", status=129).stderr
    assert not list(machine.out.glob("denied*"))


def test_perfs_own_recording_gets_module_names_too(machine):
    assert re.search(r"\[k\] next_text$", machine.step("stock").stdout, re.MULTILINE)


def test_kcore_is_copied_for_perf(machine):
    machine.step("kcore")
    assert "kcore_dir/kcore for kernel" in machine.step("kcore_perf").stderr
    assert "next_text" in machine.step("kcore_perf").stdout and "next_text" in script(machine.out / "kcore.data")
    start = min(address for address, found in answers(machine.read("polled.ksym_next")).items()
                if found[0] == "next_text")
    code = run("objdump", "-d", f"--start-address={start}", f"--stop-address={start + 200}",
               machine.out / "kcore.data/kcore_dir/kcore").stdout
    assert re.search(r"\tj\w+ ", code)


def test_only_the_chosen_cgroup_is_sampled(machine):
    text = script(machine.out / "cgroup.data")
    assert "next_text" in text and "busy_loop" not in text and "/busy)" not in text


def test_a_users_processes_with_their_symbols(machine):
    assert symbols(machine.out / "uid.data")["busy_loop", "/usr/bin/busy"] > 0


def test_a_cpu_that_goes_offline(machine):
    rows = ksym("script", "-i", machine.out / "offline.data", "-F", "cpu,ip,sym").stdout
    assert len(rows.splitlines()) == captured(machine.step("offline").stderr)
    assert "[001]" in rows and re.search(r"\[000\] +\w+ next_text", rows)
    assert_all_named(machine.out / "one_cpu.data")
    assert "CPU 1 is offline" in machine.step("gone_cpu", status=255).stderr


def test_hidden_addresses_are_explained_and_never_guessed(machine):
    assert re.search(r"kptr_restrict is 2.* no names.*\n *sudo sysctl kernel.kptr_restrict=1",
                     machine.step("hidden").stderr)
    assert {found for _, found, _ in kernel_samples(script(machine.out / "hidden.data"))} == {("[unknown]",)}


def call_sites(table):
    return set(re.findall(r"^ *(\S+)\+([0-9a-f]+) +\|", table, re.MULTILINE))


def test_kmem_names_call_sites_in_the_core_and_in_modules(machine):
    machine.step("kmem")
    truth = machine.read("kmem.sites")
    outside = ksym("kmem", "stat", "--slab", "--caller", "-i", machine.out / "kmem.data").stdout

    assert "[ksym_oracle]" in truth and re.search(r"/0x\w+$", truth, re.MULTILINE)
    names_at = aliases(machine.read("moving.kallsyms"))
    sites = [{(name, offset) for name in names_at[int(address, 16) - int(offset, 16)]}
             for address, offset in re.findall(r"^(\w+) \S+\+0x(\w+)/", truth, re.MULTILINE)]
    assert call_sites(outside) <= set().union(*sites) and all(site & call_sites(outside) for site in sites)
    assert outside == machine.step("kmem_stat").stdout

    pages = ksym("kmem", "stat", "--page", "--caller", "-i", machine.out / "kmem.data").stdout
    assert "SUMMARY (page allocator)" in pages and "page_cache_ra" in pages and "ffffffff" not in pages
