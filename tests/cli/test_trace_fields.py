"""Code addresses in the fields of tracepoints and probes are named, or counted with a reason."""

import json
import re
import struct
from pathlib import Path

import pytest
from support import crowds
from support.programs import ksym, run
from support.recording import IP_TID_TIME_CALLCHAIN_CPU_PERIOD, KERNEL, SAMPLE, SAMPLE_ID_ALL, USER, Recording, record

TEXT, FIRST, SECOND, CODE, NOWHERE = 0xffffffff81000000, 0xffffffffc0000000, 0xffffffffc0010000, 0x400000, 0xdead0000
READ, WRITE = TEXT + 0x100, TEXT + 0x200
RAW = 1 << 10
SOURCES = "--symfs", "tree", "--kallsyms", "tree/kallsyms"
RETURN_PROBE = ["__probe_func", "__probe_ret_ip"], '"(%lx <- %lx)", REC->__probe_func, REC->__probe_ret_ip'


def write(fields, print_fmt, *samples, system="toy", name="event", mode=KERNEL):
    """Each sample is a value for each field."""
    Path("tree/tmp").mkdir(parents=True)
    Path("tree/kallsyms").write_text(
        f"{TEXT:x} T _text\n{READ:x} T vfs_read\n{WRITE:x} T vfs_write\n{TEXT + 0x300:x} T _etext\n"
        f"{FIRST:x} t work_fn\t[first]\n{SECOND:x} t work_fn\t[second]\n")
    Path("tree/tmp/perf-1.map").write_text(f"{CODE:x} 100 main\n{CODE + 0x100:x} 100 parse\n")
    text = f"name: {name}\nID: 1\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    text += "".join(f"\tfield:unsigned long {field};\toffset:{4 + 8 * n};\tsize:8;\tsigned:0;\n"
                    for n, field in enumerate(fields))

    made = Recording(event=struct.pack("<IIQQQQQ80x", 2, 128, 1, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | RAW, 0,
                                       SAMPLE_ID_ALL))
    made.features[1] = crowds.tracing_data([f"{text}\nprint fmt: {print_fmt}\n".encode()], system)
    made.kernel_map(TEXT, 0x300)
    made.module_map("first", FIRST, 0x1000)
    made.module_map("second", SECOND, 0x1000)
    made.map("//anon", CODE, 0x1000, pid=1)
    for time, values in enumerate(samples, 1):
        made.records.append(record(SAMPLE, mode, struct.pack(
            f"<QiiQQQQII{len(values)}Q", READ if mode == KERNEL else CODE, 1, 1, time, 0, 1, 0, 4 + 8 * len(values), 1,
            *values)))
    made.write("perf.data")


def rows(keys):
    text = ksym("report", "--stdio", "-g", "none", "--no-children", "-t", ";", "-F", f"sample,{keys}", "-s", keys,
                *SOURCES).stdout
    return sorted([cell.strip() for cell in line.split(";")] for line in text.splitlines() if re.match(r" *\d", line))


def traces():
    return [line.strip() for line in ksym("script", "-F", "trace", *SOURCES).stdout.splitlines()]


@pytest.mark.parametrize("print_fmt, shown", [
    ('"work %p: function %ps", REC->work, REC->function', "vfs_read"),
    ('"function=%pf", REC->function', "vfs_read"),
    ('"100%% at %pS", (void *)(unsigned long)REC->function', "vfs_read+0x4"),
    ('"%.*s, " "%s (%pF)", 3, "a,b", __print_symbolic(REC->work, { 1, "x, (y" }), ((void *)REC->function)',
     "vfs_read+0x4"),
    ('"%s %ps", unknown_helper(REC->work, \',\'), REC->function', "vfs_read"),
    ('"%p %ps", REC->function, REC->work', hex(READ + 4)),
    ('"%ps", REC->work + REC->function', hex(READ + 4))])
def test_a_sort_key_is_named_however_the_field_is_printed(print_fmt, shown):
    write(["work", "function"], print_fmt, (1, READ + 4))
    assert rows("function") == [["1", shown]]


def test_functions_of_one_name_in_two_modules_are_two_rows():
    write(["function"], '"function %ps", REC->function', [FIRST], [SECOND], [SECOND])
    assert rows("function") == [["1", "work_fn [first]"], ["2", "work_fn [second]"]]


def test_a_return_probe():
    """The second caller's call is the last instruction of vfs_read."""
    write(*RETURN_PROBE, (FIRST, WRITE + 0x15), (FIRST, WRITE))
    wanted = ["(work_fn <- vfs_write+0x15)", "(work_fn <- vfs_read+0x100)"]
    assert traces() == wanted
    assert rows("__probe_func,__probe_ret_ip") == [["1", "work_fn [first]", "vfs_read+0x100"],
                                                   ["1", "work_fn [first]", "vfs_write+0x15"]]
    exported = ksym("export", "--format", "json", "-o", "-", *SOURCES).stdout
    assert [json.loads(line)["trace"] for line in exported.splitlines()] == wanted


def test_a_user_return_probe():
    write(*RETURN_PROBE, (CODE + 0x100, CODE + 0x25), mode=USER)
    assert traces() == ["(parse <- main+0x25)"]


def test_a_probe_keeps_the_text_of_perf():
    write(["__probe_ip"], '"(%lx)", REC->__probe_ip', [READ + 8])
    assert traces() == [f"({READ + 8:x})"] and rows("__probe_ip") == [["1", "vfs_read+0x8"]]


def test_the_call_site_of_an_old_kernel():
    write(["call_site"], '"call_site=%lx", REC->call_site', [READ + 8], system="kmem")
    assert rows("call_site") == [["1", "vfs_read+0x8"]]


def test_a_page_fault_in_user_code_lacks_no_name():
    write(["address", "ip"], '"address=%ps ip=%ps", (void *)REC->address, (void *)REC->ip', (NOWHERE, CODE + 4),
          system="exceptions", name="page_fault_user")
    result = ksym("script", "-F", "trace", *SOURCES)
    assert result.stdout.split() == [f"address={NOWHERE:#x}", "ip=main"] and "no name" not in result.stderr


@pytest.mark.parametrize("command", ["script", "script -F trace", "report --stdio", "report --stdio -s function",
                                     "report --stdio -s function,trace", "export --format json -o -"])
def test_addresses_without_a_name_are_counted_once(command):
    write(["function"], '"function %ps", REC->function', [READ], [NOWHERE], [NOWHERE], [WRITE], [0])
    result = ksym(*command.split(), *SOURCES)
    assert f"{NOWHERE:x}" in result.stdout
    assert re.search(r"2 of 4 addresses in tracepoint fields \(50.0%\) have no name.*\n +2: no known code",
                     result.stderr)


@pytest.mark.parametrize("command", ["script -F comm", "report --stdio -s work"])
def test_fields_that_are_not_shown_are_not_reported(command):
    write(["work", "function"], '"work=%lx function %ps", REC->work, REC->function', (1, NOWHERE))
    assert "no name" not in ksym(*command.split(), *SOURCES).stderr


def test_explain():
    write(["function"], '"function %ps", REC->function', [READ], [NOWHERE], [NOWHERE])
    result = ksym("explain", *SOURCES)
    assert re.search(r"in tracepoint fields without a name\n +2 in \[k\] \[unknown\]: unmapped", result.stdout)
    assert "no name" not in result.stderr
    explained = json.loads(ksym("explain", "--json", *SOURCES).stdout)
    assert explained["unnamed"] == 0
    assert [(miss["fields"], miss["reason"]) for miss in explained["field_reasons"]] == [(2, "unmapped")]


def test_a_pointer_names_the_outermost_part_at_its_address():
    run("gcc", "-g", "-nostdlib", "-static", "-fno-pic", "-mcmodel=kernel", f"-Wl,-e_text,-Ttext={TEXT:#x}",
        "-xc", "-", "-o", "vmlinux", input="""
        struct mutex { long owner, waiters; };
        struct { long count; struct mutex lock; union { struct mutex inner; }; } table[2] = { 1 };
        void _text(void) {}""")
    table = int(re.search(r"(\w+) D table", run("nm", "vmlinux").stdout)[1], 16)
    wanted = {0: "table", 8: "table[0].lock", 16: "table[0].lock.waiters", 17: "table[0].lock.waiters+0x1",
              24: "table[0].inner", 40: "table[1]"}
    write(["lock"], '"%p", REC->lock', *([table + offset] for offset in wanted))
    shown = ksym("script", "-F", "data_sym", "-k", "vmlinux").stdout
    assert shown.split() == [f"lock=&{path}" for path in wanted.values()]
