"""A file without a build id names addresses only as far as the recording's own addresses bear it out."""

import json
import lzma
import os
import random
import select
import struct
import subprocess
from pathlib import Path

import pytest

from support import kernel_files as files
from support.kernel_files import RELEASE, Section
from support.programs import KSYM, ROOT, ksym
from support.recording import EVENT, GUEST_KERNEL, KERNEL, Recording
from support.simpleperf import SimpleperfRecording

LINKED, TEXT, OTHER_BOOT, SIZE = 0xffffffff81000000, 0xffffffff8aa00000, 0xffffffff8b000000, 0x400000
CORE_ID = "c0" * 20


def layout():
    sizes, at, functions = random.Random(1), 0x100, {}
    while at < SIZE - 0x4000:
        functions[f"f{len(functions)}"] = at
        at += 16 * sizes.randint(4, 60)
    return functions


RIGHT = layout()
STARTS = list(RIGHT.values())
# A neighbouring build: one function has grown, and the last third of the text has moved.
DRIFTED = {name: at + 0x1d0 * (at > SIZE * 2 // 3) for name, at in RIGHT.items()}


def record(count=1500, *, placed=True, starts=0.25, event=EVENT, mode=KERNEL, text=TEXT, rounds=50):
    """Samples in random functions. Returns the recording, and the right name of each sample."""
    rng, recording, names = random.Random(2), Recording(event=event), []
    if placed:
        recording.kernel_map(text, SIZE)
        recording.build_id("[kernel.kallsyms]", CORE_ID)
    for time in range(1, count + 1):
        index = rng.randrange(0, len(STARTS) - 1, 8)
        offset = 0 if rng.random() < starts else rng.randrange(1, STARTS[index + 1] - STARTS[index])
        recording.sample(text + STARTS[index] + offset, time=time, mode=mode, pid=7)
        names.append(f"f{index}")
        if time % rounds == 0:
            recording.end_round()
    recording.write("perf.data")
    return recording, names


def listing(path, functions, text=TEXT):
    lines = [f"{text:x} T _text", *(f"{text + at:x} t {name}" for name, at in functions.items()),
             f"{text + SIZE:x} T _etext", ""]
    return files.write(path, "\n".join(lines))


def vmlinux(path, functions, code=b"", machine="x86_64"):
    symbols = {"_text": (0, 0), "_etext": (SIZE, 0), **{name: (at, 0) for name, at in functions.items()}}
    return files.write(path, files.elf(files.EXECUTABLE, [Section(".text", SIZE, symbols, address=LINKED, data=code)],
                                       None, machine))


def cache(functions, text):
    Path("home/.debug/.build-id/c0").mkdir(parents=True, exist_ok=True)
    os.symlink(f"../../[kernel.kallsyms]/{CORE_ID}", f"home/.debug/.build-id/c0/{CORE_ID[2:]}")
    return listing(f"home/.debug/[kernel.kallsyms]/{CORE_ID}/kallsyms", functions, text)


def script(*flags, piped=None):
    result = ksym("script", "-G", "-F", "ip,sym", *flags, *(["-i", "-"] if piped else []), text=False,
                  **({"input": piped.as_pipe()} if piped else {}))
    return [line.split()[1] for line in result.stdout.decode().splitlines()], result.stderr.decode()


def verdict(path, *flags):
    image = json.loads(ksym("explain", "--json", *flags).stdout)["kernels"][0]["images"][0]
    return next(file for file in image["files"] if file["path"].endswith(str(path)))


FILES = {
    "kallsyms": lambda functions: ["--kallsyms", listing("list", functions)],
    "another boot": lambda functions: ["--kallsyms", listing("list", functions, OTHER_BOOT)],
    "System.map": lambda functions: ["--kallsyms", listing("System.map", functions, LINKED)],
    "tree": lambda functions: ["--symfs", listing(f"tree/boot/System.map-{RELEASE}", functions, LINKED).parts[0]],
    "vmlinux": lambda functions: ["--vmlinux", vmlinux("image", functions)],
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("piped", [False, True])
def test_a_file_that_fits_is_used_silently_and_one_that_drifts_names_nothing(kind, piped):
    recording, right = record()
    assert script(*FILES[kind](RIGHT), piped=piped and recording) == (right, "")
    found, stderr = script(*FILES[kind](DRIFTED), piped=piped and recording)
    assert set(found) == {"[unknown]"} and len(found) == len(right) and "does not fit the samples" in stderr


def test_explain_gives_the_figures_and_the_stretch_that_failed():
    record()
    fit = verdict("list", "--kallsyms", listing("list", RIGHT))["fit"]
    assert fit["outcome"] == "passed" and fit["in_code"]["agreed"] == fit["in_code"]["tested"] > 1000
    assert fit["starts"]["agreed"] > 5 * fit["starts"]["by_chance"] > 0
    assert f"{fit['starts']['agreed']} of {fit['starts']['tested']} functions have a sample at their start" in ksym(
        "explain", "--kallsyms", "list").stdout

    wrong = verdict("list", "--kallsyms", listing("list", DRIFTED))
    assert (wrong["verdict"], wrong["used"], wrong["fit"]["outcome"]) == ("rejected", False, "failed")
    assert abs(int(wrong["fit"]["start"], 16) - (TEXT + SIZE * 2 // 3)) < SIZE // 20
    assert verdict("list", "--kallsyms", "list", "--trust-symbols")["used"]


def test_a_build_id_needs_no_test():
    record()
    listing("tree/proc/kallsyms", RIGHT)
    files.identify("tree", CORE_ID)
    assert verdict("kallsyms", "--symfs", "tree")["fit"] is None


def test_with_too_few_samples_a_named_file_is_used_with_a_line_on_what_was_tested():
    _, right = record(3)
    found, stderr = script("--kallsyms", listing("list", RIGHT))
    assert found == right and "too few" in stderr and "3 of 3 sampled addresses lie in its code" in stderr


@pytest.mark.parametrize("kind, config", [(1, 2), (4, 0x1cd)], ids=["page faults", "memory loads"])
def test_an_event_that_cannot_hit_a_first_instruction_rejects_no_right_list(kind, config):
    _, right = record(starts=0, event=struct.pack("<IIQ", kind, 128, config) + EVENT[16:])
    assert script("--kallsyms", listing("list", RIGHT))[0] == right


def test_a_hot_loop_with_many_addresses_rejects_no_right_list():
    recording = Recording()
    recording.kernel_map(TEXT, SIZE)
    for offset in range(1, 0x3000):
        recording.sample(TEXT + STARTS[-1] + offset, time=offset)
    recording.write("perf.data")
    assert set(script("--kallsyms", listing("list", RIGHT))[0]) == {f"f{len(STARTS) - 1}"}


def tracepoint_with_chains(chains):
    recording = Recording(event=struct.pack("<IIQ", 1, 128, 3) + EVENT[16:])
    recording.kernel_map(TEXT, SIZE)
    for time, chain in enumerate(chains, 1):
        recording.sample(*(TEXT + at for at in (STARTS[0] + 5, *chain)), time=time)
    recording.write("perf.data")


def test_the_frames_beneath_a_call_site_must_lie_in_one_function():
    tracepoint_with_chains((at, STARTS[i - 500] + 9) for i in range(len(STARTS) - 900, len(STARTS) - 1, 9)
                           for at in (STARTS[i] + 9, STARTS[i + 1] - 9))
    assert verdict("list", "--kallsyms", listing("list", RIGHT))["fit"]["outcome"] == "passed"
    fit = verdict("list", "--kallsyms", listing("list", DRIFTED))["fit"]
    assert fit["outcome"] == "failed" and fit["callees"]["tested"] and not fit["starts"]["tested"]


def test_an_interrupt_at_a_first_instruction_rejects_no_right_list():
    tracepoint_with_chains((STARTS[i] + offset, STARTS[i - 500] + 9) for i in range(600, 900, 9) for offset in (0, 30))
    callees = verdict("list", "--kallsyms", listing("list", RIGHT))["fit"]["callees"]
    assert callees["agreed"] == callees["tested"] > 30


def test_a_handlers_tail_calls_do_not_count_against_its_stub():
    names = {10: "asm_sysvec_reschedule_ipi", 11: "asm_common_interrupt", 3000: "sysvec_reschedule_ipi",
             3010: "common_interrupt", 3020: "preempt_schedule_irq"}
    tracepoint_with_chains([(STARTS[3020] + 9, STARTS[11] + 9), (STARTS[3000] + 9, STARTS[10] + 9)])
    path = listing("list", {names.get(index, f"f{index}"): at for index, at in enumerate(STARTS)})
    entries = verdict("list", "--kallsyms", path)["fit"]["entries"]
    assert entries["agreed"] == entries["tested"] == 1


def test_an_entry_stub_must_call_its_handler():
    handlers = {"do_syscall_64": 3000, "exc_page_fault": 3010, "sysvec_apic_timer_interrupt": 3020}
    stubs = {"entry_SYSCALL_64_after_hwframe": 10, "asm_exc_page_fault": 11, "asm_sysvec_apic_timer_interrupt": 12}
    tracepoint_with_chains((STARTS[handler] + 9, STARTS[stub] + 9)
                           for handler, stub in zip(handlers.values(), stubs.values()))
    for shift, outcome in ((0, "undecided"), (1, "failed")):
        names = {index + shift: name for name, index in handlers.items()} | {at: name for name, at in stubs.items()}
        path = listing("list", {names.get(index, f"f{index}"): at for index, at in enumerate(STARTS)})
        fit = verdict("list", "--kallsyms", path)["fit"]
        assert (fit["outcome"], fit["entries"]["tested"], fit["entries"]["agreed"]) == (outcome, 3, 3 * (not shift))


def test_a_return_address_must_follow_a_call():
    sites = [start + 0x20 for start in STARTS[100:130]]
    tracepoint_with_chains([site] for site in sites)
    for shift, outcome in ((0, "passed"), (0x10, "failed")):
        code = bytearray(b"\x90" * SIZE)
        for site in sites:
            code[site + shift - 5] = 0xe8
        fit = verdict("image", "--vmlinux", vmlinux("image", RIGHT, bytes(code)))["fit"]
        assert fit["outcome"] == outcome and fit["returns"]["tested"] == len(sites)


@pytest.mark.parametrize("offset, in_file, returns_after", [
    (0x20, "e810203000", 2), (0x20, "e810203000", 3), (0x20, "2ee810203000", 3), (4, "0f1f440000", 5),
], ids=["call *%rax", "call *%r11", "with a prefix", "ftrace"])
def test_a_call_that_the_kernel_patched_in_rejects_no_right_vmlinux(offset, in_file, returns_after):
    code = bytearray(b"\x90" * SIZE)
    for start in STARTS[100:130]:
        code[start + offset:start + offset + len(in_file) // 2] = bytes.fromhex(in_file)
    tracepoint_with_chains([start + offset + returns_after] for start in STARTS[100:130])
    found = verdict("image", "--vmlinux", vmlinux("image", RIGHT, bytes(code)))
    assert found["used"] and found["fit"]["returns"]["agreed"] == found["fit"]["returns"]["tested"]


@pytest.mark.parametrize("machine, call, moved_back", [("x86_64", "e810203000", 1), ("aarch64", "01000094", 2)])
def test_simpleperfs_callers_are_tested_as_return_addresses(machine, call, moved_back):
    recording, code = SimpleperfRecording(machine), bytearray(SIZE)
    Recording.kernel_map(recording, TEXT, SIZE)
    for time, start in enumerate(STARTS[100:130], 1):
        code[start + 0x20 - len(call) // 2:start + 0x20] = bytes.fromhex(call)
        recording.sample(TEXT + STARTS[0], TEXT + start + 0x20 - moved_back, time=time)
    recording.write("perf.data")
    returns = verdict("image", "--vmlinux", vmlinux("image", RIGHT, bytes(code), machine))["fit"]["returns"]
    assert returns["agreed"] == returns["tested"] == 30


@pytest.mark.parametrize("identified", [False, True])
def test_an_offset_that_is_only_assumed_is_tested_even_if_the_build_is_proven(identified):
    recording, right = record(placed=False)
    if identified:
        recording.build_id("[kernel.kallsyms]", CORE_ID)
        recording.write("perf.data")
        files.identify("tree", CORE_ID)
    assert script("--kallsyms", listing("tree/proc/kallsyms", RIGHT)) == (right, "")
    for distance in (0x200000, -0x200000):
        assert set(script("--kallsyms", listing("tree/proc/kallsyms", RIGHT, TEXT + distance))[0]) == {"[unknown]"}


@pytest.mark.parametrize("piped", [False, True])
def test_a_guests_list_is_tested_against_that_guests_samples(piped):
    recording, right = record(placed=False, mode=GUEST_KERNEL)
    assert script("--guestkallsyms", listing("list", RIGHT), piped=piped and recording) == (right, "")
    assert set(script("--guestkallsyms", listing("list", DRIFTED), piped=piped and recording)[0]) == {"[unknown]"}


def test_samples_past_the_end_of_the_text_reject_a_list():
    recording = Recording()
    recording.kernel_map(TEXT, 0x3f000000 + (1 << 30))
    for time in range(1, 41):
        recording.sample(TEXT + (SIZE + 0x100 if time > 35 else STARTS[0]) + time, time=time)
    recording.write("perf.data")
    found, stderr = script("--kallsyms", listing("list", RIGHT))
    assert set(found) == {"[unknown]"} and "35 of 40 sampled addresses lie in its code" in stderr


def test_the_cache_of_another_kernel_names_nothing_and_refutes_nothing():
    _, right = record()
    cache(DRIFTED, TEXT)
    assert set(script()[0]) == {"[unknown]"} and verdict("kallsyms")["fit"]["outcome"] == "failed"
    assert script("--kallsyms", listing("list", RIGHT)) == (right, "")


def test_the_cache_of_another_boot_is_used_only_if_the_samples_bear_it_out():
    cache(RIGHT, OTHER_BOOT)
    _, right = record()
    assert script() == (right, "") and verdict("kallsyms")["verdict"] == "verified"
    record(3)
    assert script()[0] == ["[unknown]"] * 3 and "too few" in verdict("kallsyms")["why"]


@pytest.mark.parametrize("text, used", [(TEXT, True), (LINKED, False)])
def test_the_recorded_address_ties_the_cache_to_the_recording_only_under_kaslr(text, used):
    cache(RIGHT, text)
    _, right = record(3, text=text)
    assert (script()[0] == right) == used


def test_a_snapshot_of_an_untested_list_is_tested_when_it_is_read():
    record()
    ksym("inject", "--snapshot", "--kallsyms", listing("list", RIGHT), "-i", "perf.data", "-o", "copy.data")
    assert verdict("snapshot of list", "-i", "copy.data")["fit"]["outcome"] == "passed"


def test_a_list_without_the_static_functions_is_refused():
    record(3)
    text = listing("list", {**RIGHT, "start_kernel": SIZE - 16}).read_text()
    found, stderr = script("--kallsyms", files.write("list", text.replace(" t ", " T ")))
    assert set(found) == {"[unknown]"} and "static functions" in stderr


def test_live_output_is_not_held_back_for_ever_and_is_tested_again_later():
    recording, _ = record(5000, rounds=1)
    stream = recording.as_pipe()
    cut = stream.index(recording.records[9])
    command = [KSYM, "script", "-G", "-F", "ip,sym", "-i", "-", "--kallsyms", listing("list", DRIFTED)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(stream[:cut])
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        stdout, stderr = process.communicate(stream[cut:])
    assert stdout.split()[-1] == b"[unknown]" and b"too few" in stderr and b"does not fit" in stderr


@pytest.mark.parametrize("name", ["arm64", "s390x"])
def test_a_real_kernels_list_fits_its_recording_only_where_it_was(name):
    folder = ROOT / "tests/data/architectures" / name
    files.write("perf.data", lzma.decompress((folder / "perf.data.xz").read_bytes()))
    lines = lzma.decompress((folder / "kallsyms.xz").read_bytes()).decode().splitlines(keepends=True)
    assert verdict("list", "--kallsyms", files.write("list", "".join(lines)))["fit"]["outcome"] == "passed"

    moved = (line if line.split()[2] in ("_text", "_stext", "_etext") else f"{int(line[:16], 16) + 320:016x}{line[16:]}"
             for line in lines)
    assert verdict("list", "--kallsyms", files.write("list", "".join(moved)))["fit"]["outcome"] == "failed"
