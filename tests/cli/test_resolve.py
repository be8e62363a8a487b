"""ksym resolve: queries in every form, on files, recordings and the running kernel."""

import gzip
import json
import lzma
import select
import subprocess
from pathlib import Path

import pytest
from support.programs import KSYM, ksym, need_sampling, run
from support.toy_kernel import BPF, SLIDE, VMM_PID

KALLSYMS = """\
ffffffff81000000 T _stext
ffffffff81000100 t show
ffffffff81000140 t show
ffffffff810001d0 t pick.isra.0
ffffffff81000200 T add
ffffffff81000280 T _RNvNtCs1234_6kernel5print4call
ffffffff81000300 T _etext
ffffffff82000000 D jiffies
ffffffffc0001000 t show\t[usb_cam]
ffffffffc0001090 t cam_stop\t[usb_cam]
"""
MODULES = "usb_cam 8192 0 - Live 0xffffffffc0001000\n"
FILES = ("--kallsyms", "kallsyms", "--proc-modules", "modules")
ADDRESSES = "0xffffffff81000144\n0xffffffffc0001008\n0xffffffff81000300\n"
ANSWERS = """\
0xffffffff81000144 show+0x4/0x90
0xffffffffc0001008 show+0x8/0x90 [usb_cam]
0xffffffff81000300 [unknown] (unmapped: no known code lay at the address)
"""

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode("utf-16")),
    "zstd": lambda text: run("zstd", input=text.encode(), text=False).stdout,
    "mail": lambda text: "".join(f"> {line}\n>\n" for line in text.splitlines()).encode(),
    "comment": lambda text: f"# cat file\n\n{text.expandtabs().replace('ffffffff', 'FFFFFFFF')}".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.fixture(autouse=True)
def files(private_surroundings):
    Path("kallsyms").write_text(KALLSYMS)
    Path("modules").write_text(MODULES)


def replies(*args, **options):
    return [json.loads(line) for line in ksym("resolve", "--json", *args, **options).stdout.splitlines()]


def test_addresses_are_printed_as_the_kernel_would():
    assert ksym("resolve", *FILES, *ADDRESSES.split()).stdout == ANSWERS
    assert ksym("resolve", *FILES, input=ADDRESSES).stdout == ANSWERS
    pasted = "[<ffffffff81000144>] FFFFFFFFC0001008, 0XFFFFFFFF81000300:"
    assert ksym("resolve", *FILES, input=pasted).stdout == ANSWERS


def symbols(text, *addresses, modules=""):
    Path("kallsyms").write_text(text)
    Path("modules").write_text(modules)
    result = ksym("resolve", "--json", *FILES[:4 if modules else 2], *addresses, status=None)
    return [json.loads(line)["symbol"] for line in result.stdout.splitlines()], result.stderr


@pytest.mark.parametrize("kept", [
    "ffffffff81000ff0 T __pfx_vfs_read\nffffffff81001000 T vfs_read\nffffffff81001800 T vfs_write\n",
    "ffffffff81001000 T vfs_read\nffffffff81001800 T vfs_write\nffffffff81100000 T vfs_a\nffffffff81200000 T vfs_b\n",
])
def test_a_list_that_grep_has_filtered_names_nothing(kept):
    found, stderr = symbols(kept, "0xffffffff81001400")
    assert not any(found) and "it was filtered" in stderr


def test_the_last_function_of_a_cut_list_covers_only_its_first_byte():
    cut = "".join(KALLSYMS.splitlines(keepends=True)[:4])
    found, stderr = symbols(cut, "0xffffffff81000144", "0xffffffff810001d0", "0xffffffff81000204")
    assert found == ["show", "pick.isra.0", None] and "cut short" in stderr


@pytest.mark.parametrize("lines, with_modules, whole", [(9, True, True), (7, False, True), (5, False, False),
                                                        (6, True, False)])
def test_a_module_whose_lines_are_cut_short_names_nothing(lines, with_modules, whole):
    owners = {"new": 0xffffffffc0009000, "mid": 0xffffffffc0005000, "old": 0xffffffffc0001000}
    listed = [f"{owners[owner] + at:x} {symbol}\t[{owner}]\n" for owner, at, symbol in [
        ("new", 0, "t new_a"), ("new", 0x2000, "d __this_module"), ("new", 0x80, "T new_b"),
        ("mid", 0, "t mid_a"), ("mid", 0x100, "t mid_c"), ("mid", 0x2000, "d __this_module"), ("mid", 0x80, "T mid_b"),
        ("old", 0, "t old_a"), ("old", 0x2000, "d __this_module")]]
    modules = "".join(f"{owner} 16384 0 - Live {at:#x}\n" for owner, at in owners.items())
    found, stderr = symbols("".join(KALLSYMS.splitlines(keepends=True)[:8] + listed[:lines]), "0xffffffffc0009084",
                            "0xffffffffc0005084", modules=modules * with_modules)
    assert found == ["new_b", "mid_b" if whole else None]
    assert ("cut short in the symbols of mid" in stderr) != whole


def test_json_has_every_field():
    named, unnamed = replies(*FILES, "ffffffffc0001008", "0x1000")
    assert named == {
        "query": "ffffffffc0001008", "address": "0xffffffffc0001008", "symbol": "show", "offset": 8,
        "size": 0x90, "owner": "usb_cam", "section": None, "source": "kallsyms", "trust": "unrefuted",
        "reason": None, "why": None, "match": 1, "matches": 1}
    assert unnamed.keys() - named.keys() == {"memory", "member", "member_offset", "member_size", "type", "cpu"}
    assert named.keys() <= unnamed.keys()
    assert (unnamed["symbol"], unnamed["offset"], unnamed["reason"]) == (None, None, "unmapped")


@pytest.mark.parametrize("query, addresses", [
    ("show", [0x81000100, 0x81000140, 0xc0001000]),
    ("vmlinux:show", [0x81000100, 0x81000140]),
    ("usb-cam:show", [0xc0001000]),
    ("show [usb_cam]", [0xc0001000]),
    ("pick", [0x810001d0]),
    ("add", [0x81000200]),
    ("jiffies", [0x82000000]),
    ("show+0x1a/0x40", [0x8100011a]),
    ("? show+0x1a/0x90", [0x8100015a]),
    ("show+0x1a/0x90 [usb_cam]", [0xc000101a]),
    ("usb_cam:show+16", [0xc0001010]),
    ("show+0x40/0x40", [0x81000140]),
])
def test_names_lead_to_addresses(query, addresses):
    found = replies(*FILES, *query.split())
    assert [int(reply["address"], 16) & 0xffffffff for reply in found] == addresses
    assert [(reply["match"], reply["matches"]) for reply in found] == [
        (index + 1, len(addresses)) for index in range(len(addresses))]
    assert all(reply["symbol"].split(".")[0] in query for reply in found)


def test_a_return_address_stays_in_its_function():
    assert ksym("resolve", *FILES, "show+0x40/0x40").stdout == "0xffffffff81000140 show+0x40/0x40\n"


@pytest.mark.parametrize("query, reason", [
    ("absent", "no-such-symbol"), ("usb_cam:add", "no-such-symbol"), ("show+0x1/0x77", "other-build"),
    ("add+0x900", "past-end"), ("add+oops", "malformed"), ("0x1ffffffff81000100", "malformed"),
])
def test_a_query_without_a_place_says_why(query, reason):
    [reply] = replies(*FILES, query, status=255)
    assert (reply["query"], reply["address"], reply["symbol"], reply["reason"]) == (query, None, None, reason)
    assert len(replies(*FILES, query, "add")) == 2


def test_rust_names_are_demangled_unless_asked_not_to():
    assert replies(*FILES, "0xffffffff81000280")[0]["symbol"] == "kernel::print::call"
    assert replies(*FILES, "--no-demangle", "0xffffffff81000280")[0]["symbol"].startswith("_RNv")


def test_foreign_text_cannot_reach_the_terminal():
    Path("kallsyms").write_text(KALLSYMS.replace("pick", "\x1b[2J"))
    assert "\x1b" not in ksym("resolve", *FILES, "0xffffffff810001d0", "\x1b[2J").stdout


def test_each_line_is_answered_before_the_next_is_read():
    with subprocess.Popen([KSYM, "resolve", *FILES], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for query, answer in zip(ADDRESSES.splitlines(True), ANSWERS.splitlines(True)):
            child.stdin.write(query.encode())
            child.stdin.flush()
            assert select.select([child.stdout], [], [], 60)[0]
            assert child.stdout.readline().decode() == answer
    assert child.returncode == 0


@pytest.mark.parametrize("form", FORMS)
def test_files_and_queries_as_people_save_them(form):
    Path("kallsyms").write_bytes(FORMS[form](KALLSYMS))
    Path("modules").write_bytes(FORMS[form](MODULES))
    assert ksym("resolve", *FILES, input=FORMS[form](ADDRESSES), text=False).stdout.decode() == ANSWERS


def test_the_order_of_lines_does_not_matter():
    Path("kallsyms").write_text("".join(sorted(KALLSYMS.splitlines(True), key=lambda line: line[::-1])))
    assert ksym("resolve", *FILES, input=ADDRESSES).stdout == ANSWERS


@pytest.mark.parametrize("text, cause", [
    ("", "is empty"),
    (KALLSYMS[:70], "cut short"),
    ("".join(16 * "0" + line[16:] for line in KALLSYMS.splitlines(True)), "kptr_restrict"),
    (MODULES, "not a symbol list"),
])
def test_an_unfit_file_names_the_cause(text, cause):
    Path("kallsyms").write_text(text)
    result = ksym("resolve", "--json", *FILES, "0xffffffff81000104", status=None)
    assert "kallsyms" in result.stderr and cause in result.stderr
    assert result.returncode == (0 if cause == "kptr_restrict" else 255)
    assert all(json.loads(line)["symbol"] is None for line in result.stdout.splitlines())


def test_a_directory_is_refused():
    assert "is a directory" in ksym("resolve", "--kallsyms", ".", "add", status=255).stderr


def test_an_endless_line_is_refused():
    assert "limit" in ksym("resolve", *FILES, input="f" * (2 << 20), status=255).stderr


def test_flags_that_need_a_recording_are_refused_without_one():
    for flag in ("--time=1.5", "--guest=7", "--guestkallsyms=kallsyms"):
        assert "need a recording" in ksym("resolve", flag, "add", status=129).stderr
    assert "not a time" in ksym("resolve", "-i", "perf.data", "--time", "1,2", "add", status=129).stderr


def test_lines_show_inlined_calls(toy):
    address = toy.address["schedule"] - SLIDE
    lines = ksym("resolve", "--lines", "-k", toy / "vmlinux", hex(address)).stdout.splitlines()
    assert lines[1:] == ["    tick at toy.c:3 (inlined)", "    schedule at toy.c:6"]

    [reply] = replies("--lines", "-i", toy / "perf.data", "-k", toy / "vmlinux", "schedule")
    assert int(reply["address"], 16) == toy.address["schedule"] and reply["trust"] == "verified"
    assert [(line["function"], line["line"], line["inlined"]) for line in reply["lines"]] == [
        ("tick", 3, True), ("schedule", 6, False)]

    [reply] = replies("--lines", *FILES, "add")
    assert reply["lines"] == [] and reply["why_no_lines"]


def test_a_module_that_is_not_loaded_has_lines_but_no_address(toy):
    found = replies("--lines", "-k", toy / "vmlinux", "--module-path", toy / "spare.ko",
                    "spare_second", "spare:spare_second+0")
    assert [(reply["address"], reply["owner"], reply["lines"][0]["line"]) for reply in found] == [
        (None, "spare", 3)] * 2


@pytest.mark.parametrize("time, symbol, reason", [
    (["--time", "1.5"], "bpf_prog_1111111111111111_first", None),
    (["--time", "2.000000001:"], None, "unloaded"),
    ([], "bpf_prog_2222222222222222_second", None),
])
def test_time_chooses_among_the_tenants_of_an_address(toy, time, symbol, reason):
    result = ksym("resolve", "--json", "-i", toy / "perf.data", *time, hex(BPF + 4))
    reply = json.loads(result.stdout)
    assert (reply["symbol"], reply["reason"]) == (symbol, reason)
    assert ("--time" in result.stderr) == (not time)


def test_a_guest_is_chosen_by_its_vmm(toy):
    args = ["-i", toy / "guest.data", "--guestkallsyms", toy / "proc/kallsyms", hex(toy.address["schedule"])]
    assert replies(*args, "--guest", VMM_PID)[0]["symbol"] == "schedule"
    assert replies(*args)[0]["symbol"] is None
    assert f"it has {VMM_PID}" in ksym("resolve", *args, "--guest", 5, status=255).stderr


def test_the_running_kernel_is_the_default():
    need_sampling()
    with open("/proc/kallsyms") as kallsyms:
        address = next(int(line[:line.index(" ")], 16) for line in kallsyms if line.endswith(" vfs_read\n"))
    by_name, by_address = replies("vfs_read+0", hex(address + 1))
    assert int(by_name["address"], 16) == address
    assert (by_address["symbol"], by_address["offset"], by_address["trust"]) == ("vfs_read", 1, "verified")
