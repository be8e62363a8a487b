"""Data addresses: variables, members and per-CPU symbols, from a list, a vmlinux and a program."""

import json
import re
from pathlib import Path

import pytest
from support.programs import ksym, need, need_sampling, run

KALLSYMS = """\
0000000000000000 A __per_cpu_start
0000000000000040 A queues
0000000000001000 A __per_cpu_end
ffffffff81000000 T _stext
ffffffff81000100 T _etext
ffffffff81800000 D __start_rodata
ffffffff81800010 d table_of_names
ffffffff81801000 D __end_rodata
ffffffff82000000 D _sdata
ffffffff82000000 D first
ffffffff82000040 d __key.1
ffffffff82000040 d second
ffffffff82000040 D lock_key
ffffffff82000070 D __tracepoint_timer_start
ffffffff82000080 D __start___jump_table
ffffffff82000100 d busylock_class_key.1
ffffffff82000100 d event_lock
ffffffff82000108 D table_end
ffffffff82000108 d canary
ffffffff82000110 D enabled_key
ffffffff82000120 D __tracepoint_contention_end
ffffffff82001000 D _edata
ffffffffc0001000 t cam_stop\t[cam]
0000000000001000 a frames\t[cam]
ffffffffc0002000 r modes\t[cam]
ffffffffc0009000 d count\t[cam]
ffffffffc0009020 b last\t[cam]
"""

TYPES = """
typedef struct { union { int word; char bytes[4]; }; } lock_t;
struct slot { long hits; lock_t lock; short tags[3]; };
struct depot { char open; struct slot slots[2];
               unsigned low : 3, wide : 12, : 1, high : 8; union { char c; long l; } u; };
struct depot depot = { 1 };
int grid[4][6];
struct { int count; char mark[0]; int flags; short items[]; } list = { 3, .items = { 1, 2, 3 } };
const char greeting[5] = "hey";
"""
KERNEL = TYPES + "int _stext(void) { static long ticket[2]; return ticket[grid[0][0]]++; }\n"
PROGRAM = TYPES + """
struct slot large[1 << 16];
int main(void) { *(volatile short *)&large[40000].tags[2] = 1; return 0; }
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kallsyms").write_text(KALLSYMS)


def replies(*args, **options):
    return [json.loads(line) for line in ksym("resolve", "--json", *args, **options).stdout.splitlines()]


@pytest.mark.parametrize("address, symbol, offset, memory", [
    (0xffffffff82000000, "first", 0, "static"),
    (0xffffffff8200003f, "first", 0x3f, "static"),
    (0xffffffff82000044, "second", 4, "static"),
    (0xffffffff82000078, "__tracepoint_timer_start", 8, "static"),
    (0xffffffff82000088, None, None, "static"),
    (0xffffffff82000100, "event_lock", 0, "static"),
    (0xffffffff82000108, "canary", 0, "static"),
    (0xffffffff82000118, "enabled_key", 8, "static"),
    (0xffffffff82000128, "__tracepoint_contention_end", 8, "static"),
    (0xffffffff81800010, "table_of_names", 0, "static"),
    (0xffffffff81800011, None, None, "static"),
    (0xffffffffc0002000, "modes", 0, "static"),
    (0xffffffffc0009018, "count", 0x18, "static"),
    (0xffffffffc0009028, "last", 8, "static"),
    (0x40, None, None, "null-page"),
    (0x7ffc00001000, None, None, "user"),
])
def test_a_list_names_writable_data_up_to_the_next_symbol(address, symbol, offset, memory):
    [reply] = replies("--kallsyms", "kallsyms", hex(address))
    assert (reply["symbol"], reply["offset"], reply["memory"]) == (symbol, offset, memory)


@pytest.mark.parametrize("address", ["0xffffffffc0002001", "0xffffffffc000a000"])
def test_a_constant_has_one_byte_and_the_last_variable_its_page(address):
    assert replies("--kallsyms", "kallsyms", address)[0]["symbol"] is None


def test_a_name_with_an_offset_may_be_a_variables():
    assert ksym("resolve", "--kallsyms", "kallsyms", "first+0x10").stdout == "0xffffffff82000010 first+0x10/0x40\n"


def test_a_per_cpu_symbol_has_no_address_without_the_bases():
    found = replies("--kallsyms", "kallsyms", "queues", "cam:frames")
    assert [(reply["address"], reply["per_cpu_offset"]) for reply in found] == [(None, "0x40"), (None, "0x1000")]


@pytest.fixture(scope="module", params=[("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-2"), ("clang", "-gdwarf-5")], ids=str)
def vmlinux(request, tmp_path_factory):
    need(request.param[0])
    path = tmp_path_factory.mktemp("kernel") / "vmlinux"
    run(*request.param, "-nostdlib", "-static", "-fno-pic", "-mcmodel=kernel", "-Wl,-e_stext,--build-id",
        "-Wl,-Ttext-segment=0xffffffff81000000", "-xc", "-", "-o", path, input=KERNEL)
    return path


@pytest.mark.parametrize("variable, offset, member, within, type", [
    ("depot", 0, "depot.open", 0, "char"),
    ("depot", 1, None, None, "struct depot"),
    ("depot", 42, "depot.slots[1].lock", 2, "lock_t"),
    ("depot", 48, "depot.slots[1].tags[2]", 0, "short"),
    ("depot", 50, "depot.slots[1]", 18, "struct slot"),
    ("depot", 56, "depot.low", 0, "unsigned int"),
    ("depot", 57, "depot.wide", 1, "unsigned int"),
    ("depot", 58, "depot.high", 0, "unsigned int"),
    ("depot", 65, "depot.u.l", 1, "long"),
    ("list", 12, "list.items[2]", 0, "short"),
    ("grid", 88, "grid[3][4]", 0, "int"),
    ("greeting", 4, "greeting[4]", 0, "char"),
    ("ticket", 8, "ticket[1]", 0, "long"),
])
def test_an_address_leads_to_its_member_and_back(vmlinux, variable, offset, member, within, type):
    start, symbol = re.search(rf"^(\w+) . ((?:\w+\.)?{variable}\b.*)", run("nm", vmlinux).stdout, re.MULTILINE).groups()
    address = int(start, 16) + offset
    [reply] = replies("-k", vmlinux, hex(address))
    assert (reply["symbol"], reply["offset"]) == (symbol, offset)
    assert (reply["member"], reply["member_offset"]) == (member, within)
    assert reply["type"].startswith(type)
    if member and symbol.startswith(variable):
        assert [int(back["address"], 16) for back in replies("-k", vmlinux, member)] == [address - within]


@pytest.mark.parametrize("path, why", [
    ("depot.shut", "struct depot has no member shut"),
    ("depot.slots[2]", "has no element [2]"),
    ("depot.open[0]", "char has no element [0]"),
    ("grid@1", "grid is not a per-CPU variable"),
])
def test_a_wrong_path_is_refused(vmlinux, path, why):
    assert why in replies("-k", vmlinux, path, status=255)[0]["why"]


def test_a_variables_name_gives_its_type(vmlinux):
    [depot] = replies("-k", vmlinux, "depot")
    assert (depot["type"], depot["member"], depot["offset"]) == ("struct depot", None, 0)


def test_a_variable_ends_at_its_size(vmlinux):
    [greeting] = replies("-k", vmlinux, "greeting")
    assert replies("-k", vmlinux, hex(int(greeting["address"], 16) + 5))[0]["symbol"] is None


def test_a_32_bit_kernel_may_start_below_three_gigabytes():
    run("gcc", "-m32", "-g", "-nostdlib", "-static", "-fno-pic", "-Wl,-e_stext,-Ttext-segment=0x80000000",
        "-xc", "-", "-o", "vmlinux", input=KERNEL)
    [element] = replies("-k", "vmlinux", "grid[1][2]")
    assert replies("-k", "vmlinux", element["address"])[0]["member"] == "grid[1][2]"


def test_explain_names_the_source_of_a_variable():
    text = ksym("explain", "--kallsyms", "kallsyms", "0xffffffff82000044").stdout
    assert "second+0x4/0x30\n  kind of memory: static\n  in section .data\n  named by kallsyms" in text


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_a_page_fault_in_the_bss_of_a_program(linking):
    need_sampling()
    run("gcc", "-g", linking, "-xc", "-", "-o", "program", input=PROGRAM)
    ksym("record", "-e", "page-faults:u", "-c", "1", "-d", "-o", "perf.data", "./program")
    assert " large[40000].tags[2] [program]\n" in ksym("script", "-F", "data_sym").stdout
    assert re.search(r" large\[40000\]\.tags\[2\] +\w+ main\n", ksym("script", "-F", "addr,ip,sym").stdout)
