"""Without DWARF: a BPF program's hot line is found, and probes through BTF and at SDT markers fire."""

import re

import pytest

from support import vm
from support.programs import ROOT, ksym, need, run

PROGRAMS = ROOT / "tests/vm/programs"
SOURCE = (PROGRAMS / "lines.bpf.c").read_text().splitlines()
HOT, CALLER = (next(number for number, line in enumerate(SOURCE, 1) if f"mark: {mark} " in line)
               for mark in ("hot", "caller"))

SCRIPT = """
    run_bpf /lines.o '
        ksym record -a -g -o ksym-before.data sleep 1
        perf record -a -g --no-buildid -o perf-before.data sleep 1
        perf record -a -o - sleep 1 | ksym report -i - --sort dso,srcline >perf-pipe
        ksym resolve --lines $(grep _churn /proc/kallsyms | cut -d" " -f1) >live
        grep bpf_prog_.*bpf] /proc/kallsyms | cut -d" " -f1 >/proc/ksym_oracle
        cat /proc/ksym_oracle >sizes.kernel
        ksym resolve $(cut -d" " -f1 sizes.kernel) >sizes.ksym'
    ksym record -g -o - run_bpf /lines.o 'sleep 1' >ksym-during.data
    perf record -a -g --no-buildid -o perf-during.data run_bpf /lines.o 'sleep 1'

    modprobe loop
    printf %08192d 0 >/tmp/disk
    ksym probe -a 'vfs_write count file->f_flags name=file->f_path.dentry->d_name.name:string' \\
        -a 'vfs_mkdir%return $retval' -a 'do_filp_open%return inode=$retval->f_inode->i_size' \\
        -a 'ksys_write $arg*' -a 'loop_set_status_from_info lo->lo_number info->lo_offset:u' \\
        -a 'chown_common user:u group:u'
    ksym probe -x markers -a '%sdt_toy:guarded' -a 'sdt_toy:twice' -a 'text=%guarded label=arg2:string'
    step list ksym probe -l 'sdt*:*'
    ksym record -o probes.data -e 'probe:*' -e 'sdt_toy:*' sh -c '
        echo 123456 >>/tmp/written; mkdir /proc/sys/no /sys/no; losetup -o 4096 /dev/loop3 /tmp/disk; markers
        chown 12:34 /tmp/written; true'
    ksym script -i probes.data -F event,trace >hits
    step variables ksym probe -V loop_set_status_from_info
    ksym probe -d '*'
    cat /sys/kernel/tracing/[ku]probe_events >left
"""
RECORDINGS = ["ksym-before", "ksym-during", "perf-before", "perf-during"]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    need("clang", "dtrace")
    folder = tmp_path_factory.mktemp("vm")
    # The source is gone when the recordings are read, so its text can only come from BTF.
    (folder / "lines.bpf.c").write_text("\n".join(SOURCE))
    run("clang", "-target", "bpf", "-O2", "-g", "-I/usr/include/x86_64-linux-gnu", "-c", "lines.bpf.c",
        "-o", "lines.o", cwd=folder)
    (folder / "lines.bpf.c").unlink()
    run("gcc", "-O2", "-o", folder / "run_bpf", PROGRAMS / "run_bpf.c", "-lbpf")
    run("gcc", "-O2", "-o", folder / "markers", PROGRAMS / "markers.c")
    return vm.boot(folder, SCRIPT, {"/lines.o": folder / "lines.o"}, [folder / "run_bpf", folder / "markers"],
                   modules=["loop"], timeout=500)


def hottest_line(recording):
    report = ksym("report", "-i", recording, "--no-children", "-g", "none", "--sort", "dso,srcline").stdout
    return re.search(r"\[bpf\] +(\S+)", report)[1]


@pytest.mark.parametrize("name", RECORDINGS)
def test_report_finds_the_hot_line(machine, name):
    assert hottest_line(machine.out / f"{name}.data") == f"lines.bpf.c:{HOT}"


@pytest.mark.parametrize("name", RECORDINGS)
def test_script_gives_the_line_of_the_call(machine, name):
    script = ksym("script", "-i", machine.out / f"{name}.data", "-F", "ip,sym,srcline").stdout
    callers = re.findall(r"_churn\n.*\n.*_filter\n *(\S+)", script)
    assert max(callers, key=callers.count) == f"lines.bpf.c:{CALLER}"


@pytest.mark.parametrize("name", RECORDINGS)
def test_annotate_shows_instructions_and_source(machine, name):
    recording = machine.out / f"{name}.data"
    symbol = re.search(r"bpf_prog_\w+_churn", ksym("report", "-i", recording).stdout)[0]
    result = ksym("annotate", "-i", recording, symbol)
    below = result.stdout.partition(SOURCE[HOT - 1].strip())[2]
    assert re.search(r": +div ", below) and "lines.bpf.c" not in result.stderr


def test_resolve_asks_the_running_kernel(machine):
    assert re.search(r"lines\.bpf\.c:\d+", machine.read("live"))


def test_a_running_program_has_its_own_size(machine):
    kernels, ours = (re.findall(r"bpf_prog_\S+", machine.read(f"sizes.{name}")) for name in ("kernel", "ksym"))
    assert len(kernels) == 2 and ours == kernels


def test_annotate_takes_the_name_in_the_source(machine):
    output = ksym("annotate", "-i", machine.out / "ksym-before.data", "churn").stdout
    assert re.search(r"<bpf_prog_\w+_churn>:", output) and "_filter>:" not in output


def test_a_pipe_from_perf_gets_lines_from_the_running_kernel(machine):
    assert re.search(r"\[bpf\] +(\S+)", machine.read("perf-pipe"))[1] == f"lines.bpf.c:{HOT}"


def test_perf_reads_what_ksym_stored(machine):
    assert "_churn" in run("perf", "script", "-f", "-i", machine.out / "ksym-before.data", "-F", "ip,sym").stdout


@pytest.mark.parametrize("name", ["ksym-before", "perf-before"])
def test_lines_survive_a_pipe(machine, name, tmp_path):
    with open(tmp_path / "pipe.data", "wb") as pipe:
        ksym("inject", "-i", machine.out / f"{name}.data", "-o", "-", stdout=pipe)
    assert hottest_line(tmp_path / "pipe.data") == f"lines.bpf.c:{HOT}"


def hits(machine, event):
    """The fields of each sample of the event."""
    return re.findall(rf"{event}: \(.*?\) ?(.*)", machine.read("hits"))


def test_arguments_and_members_in_the_kernel(machine):
    assert 'count=0x7 f_flags=0x8401 name="written"' in hits(machine, "probe:vfs_write")
    assert any(re.fullmatch(r"fd=0x1 buf=0x\w+ count=0x7", hit) for hit in hits(machine, "probe:ksys_write"))
    assert hits(machine, "probe:chown_common") == ["user_u=12 group_u=34"]


def test_results_have_their_types(machine):
    assert "arg1=-1" in hits(machine, "probe:vfs_mkdir__return")
    assert "inode=8192" in hits(machine, "probe:do_filp_open__return")


def test_arguments_and_members_in_a_module(machine):
    assert hits(machine, "probe:loop_set_status_from_info")[-1] == "lo_number=3 lo_offset=4096"
    assert "\t\tstruct loop_device*\tlo\n" in machine.step("variables").stdout


def test_the_installed_files_give_the_same_types(machine):
    files = "-k", machine.kernel.vmlinuz, "-m", machine.kernel.stock_modules["loop"]
    assert ksym("probe", *files, "-V", "loop_set_status_from_info").stdout == machine.step("variables").stdout
    assert "count=%dx:x64" in ksym("probe", *files[:2], "-D", "vfs_write count").stdout


def test_markers_fire_with_their_arguments(machine):
    [guarded] = hits(machine, "sdt_toy:guarded")
    assert re.fullmatch(r"arg1=-3 arg2=\d+ arg3=-2 arg4=200 arg5=-5 arg6=30", guarded)
    assert hits(machine, "sdt_toy:text") == ['label="a label"']
    assert hits(machine, "sdt_toy:twice") == ["arg1=-3", "arg1=-2"]
    assert "(on work+" in machine.step("list").stdout and machine.read("left") == ""
