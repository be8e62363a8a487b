"""trace names the values of enum fields, but only from BTF of the traced kernel."""

import re
import struct
from pathlib import Path

import pytest
from support import crowds, toy_kernel
from support.programs import ksym, need, run
from support.recording import IP_TID_TIME_CALLCHAIN_CPU_PERIOD, KERNEL, SAMPLE, SAMPLE_ID_ALL, Recording, record

RAW = 1 << 10
SOURCE = """
enum mode { OFF, ON, ALSO_ON = 1, BROKEN = -1 } mode;
enum wide { LOW = 1, HIGH = 0x100000001 } wide;
enum twice { FIRST } first;
typedef void (*btf_trace_start)(void);
btf_trace_start start;
void expire(void) {}
"""
OTHER = "enum twice { SECOND } second;"
BUILD_ID = "12" * 20


@pytest.fixture(scope="module")
def vmlinux(tmp_path_factory):
    need("cc", "pahole", "objcopy")
    folder = tmp_path_factory.mktemp("enums")
    for name, text in ("a.c", SOURCE), ("b.c", OTHER), ("toy.lds", toy_kernel.SCRIPT):
        (folder / name).write_text(text)
    run("cc", "-g", "-fpie", "-nostdlib", "-static", f"-Wl,--build-id=0x{BUILD_ID},-T,toy.lds,-e,_text", "a.c", "b.c",
        "-o", "vmlinux", cwd=folder)
    run("pahole", "--btf_encode_detached", "btf", "vmlinux", cwd=folder)
    run("objcopy", "--strip-debug", "--add-section", ".BTF=btf", "vmlinux", cwd=folder)
    return folder / "vmlinux"


def shown(vmlinux, declaration, size, *values, event="toy:start", other="void * function", build_id=BUILD_ID):
    """The text of a sample for each value of the declared field. The field after it points to expire()."""
    system, name = event.split(":")
    expire = toy_kernel.LINKED_AT + 64
    text = (f"name: {name}\nID: 1\nformat:\n\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n"
            f"\tfield:{declaration} value;\toffset:4;\tsize:{size};\tsigned:0;\n"
            f"\tfield:{other};\toffset:12;\tsize:8;\tsigned:0;\n\n"
            'print fmt: "value=%d function=%ps", REC->value, REC->function\n')
    made = Recording(event=struct.pack("<IIQQQQQ80x", 2, 128, 1, 1, IP_TID_TIME_CALLCHAIN_CPU_PERIOD | RAW, 0,
                                       SAMPLE_ID_ALL))
    made.features[1] = crowds.tracing_data([text.encode()], system)
    made.build_id("[kernel.kallsyms]", build_id)
    made.kernel_map(toy_kernel.LINKED_AT, toy_kernel.TEXT_SIZE)
    for time, value in enumerate(values, 1):
        made.records.append(record(SAMPLE, KERNEL, struct.pack("<QiiQQQQIIQQ", expire, 1, 1, time, 0, 1, 0, 20, 1,
                                                               value, expire)))
    made.write("perf.data")
    flags = ["--vmlinux", vmlinux] if vmlinux else []
    return re.findall(r"\((.*)\)$", ksym("trace", "-i", "perf.data", "-e", event, *flags).stdout, re.M)


def test_a_value_has_its_first_enumerator_or_stays_a_number(vmlinux):
    assert shown(vmlinux, "enum mode", 4, 0, 1, 0xffffffff, 7) == [
        f"value: {value}, function: expire" for value in ("OFF", "ON", "BROKEN", 7)]
    assert shown(vmlinux, "enum wide", 8, 1, 0x100000001) == [
        f"value: {value}, function: expire" for value in ("LOW", "HIGH")]


def test_an_argument_is_named_without_the_rest_of_its_register(vmlinux):
    texts = shown(vmlinux, "const enum mode", 8, 0, 0xdead00000001, 7, event="syscalls:sys_enter_toy")
    assert [text.split(",")[0] for text in texts] == ["value: OFF", "value: ON", "value: 0x7"]


@pytest.mark.parametrize("declaration, size, more", [
    ("enum twice", 4, {}), ("enum unknown", 4, {}), ("enum mode *", 8, {}), ("enum wide", 4, {}),
    ("enum mode", 4, {"event": "toy:of_a_module"}), ("enum mode", 4, {"other": "__u8 function[8]"}),
    ("enum mode", 4, {"build_id": "34" * 20})])
def test_the_kernels_format_stays(vmlinux, declaration, size, more):
    assert re.match(r"value=(0x)?0 ", shown(vmlinux, declaration, size, 0, **more)[0])


def test_the_running_kernels_btf_does_not_serve_another_kernel():
    assert shown(None, "enum hrtimer_mode", 4, 1, event="timer:hrtimer_start")[0].startswith("value=1 ")


def test_a_live_trace_uses_the_running_kernels_btf():
    need("perf")
    if run("perf", "stat", "-e", "timer:hrtimer_start", "true", status=None).returncode:
        pytest.skip("this user may not open tracepoints")
    btf = Path("/sys/kernel/btf/vmlinux")
    if not btf.exists() or b"\0btf_trace_hrtimer_start\0" not in btf.read_bytes():
        pytest.skip("the running kernel has no BTF of its tracepoints")
    text = ksym("trace", "-e", "timer:hrtimer_start", "sleep", "0.01").stderr
    assert re.search(r"hrtimer_start\(hrtimer: 0x\w+, function: \w+, .*mode: HRTIMER_MODE_(ABS|REL)\b", text)
