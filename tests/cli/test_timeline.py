"""A sample is named by what was mapped when it was taken, from a file and from a pipe alike."""

import random
from pathlib import Path

import pytest

from support.programs import ksym
from support.recording import CONTEXTS, GUEST_USER, KERNEL, USER, Recording

TEXT, BPF = 0xffffffff81000000, 0xffffffffc0000000
IN_USER, DEFERRED = CONTEXTS[USER] % 2**64, -640 % 2**64
KERNEL_SYMBOLS = ["_text", "handler", "asm_sysvec_apic_timer_interrupt", "never_returns", "interrupted",
                  "__pfx_ret_from_fork_asm", "ret_from_fork_asm", "_etext"]


def at(symbol):
    return TEXT + 0x100 * KERNEL_SYMBOLS.index(symbol)


@pytest.fixture(params=["file", "pipe"])
def script(request):
    Path("kallsyms").write_text("".join(f"{at(name):x} T {name}\n" for name in KERNEL_SYMBOLS))

    def run(recording, *flags):
        flags = ["script", "--kallsyms", "kallsyms", *flags]
        if request.param == "file":
            result = ksym(*flags, "-i", recording.write("perf.data"), text=False)
        else:
            result = ksym(*flags, input=recording.as_pipe(), text=False)
        run.stderr = result.stderr.decode()
        return [" ".join(line.split()) for line in result.stdout.decode().splitlines() if line]
    return run


@pytest.fixture
def recording():
    made = Recording()
    made.kernel_map(TEXT, at("_etext") - TEXT)
    return made


def last_words(lines):
    return [line.split()[-1] for line in lines]


def random_history(seed, steps):
    """A recording whose rings overlap in time, and by a naive model, what each sample hit."""
    chance, recording, wanted = random.Random(seed), Recording(), []
    maps = {pid: [] for pid in range(1, 6)}
    comms = {pid: f":{pid}" for pid in maps}
    rings, written = [[], [], []], []
    for time in range(1, steps):
        pid, start = chance.choice(list(maps)), chance.randrange(1, 30) * 0x1000
        action = chance.choices(["sample", "map", "fork", "exec", "exit"], [70, 20, 3, 3, 4])[0]
        recording.records = chance.choice(rings)
        if action == "sample":
            recording.sample(start, time=time, pid=pid, mode=USER)
            path = next((path for low, high, path in reversed(maps[pid]) if low <= start < high), "[unknown]")
            wanted.append(f"{comms[pid]} {pid} {start:x} ({path})")
        elif action == "map":
            maps[pid] = maps[pid] + [(start, start + chance.randrange(1, 9) * 0x1000, f"/gone/{time}")]
            recording.map(f"/gone/{time}", start, maps[pid][-1][1] - start, pid=pid, time=time)
        elif action == "fork":
            parent = chance.choice([other for other in maps if other != pid])
            maps[pid], comms[pid] = maps[parent], comms[parent] if comms[parent][0] != ":" else f":{pid}"
            recording.fork(pid, parent, time=time)
        elif action == "exec":
            maps[pid], comms[pid] = [], f"program{time}"
            recording.exec(pid, comms[pid], time=time)
        else:
            recording.exit(pid, time=time)
        if chance.random() < 0.01 or time == steps - 1:
            recording.records = written
            for ring in rings:
                written += ring
                ring.clear()
            recording.end_round()
    return recording, wanted


@pytest.mark.parametrize("seed, steps", [(1, 500), (2, 2000), (3, 2000), (4, 90_000)])
def test_random_histories_agree_with_a_naive_model(script, seed, steps):
    recording, wanted = random_history(seed, steps)
    assert script(recording, "-G", "-F", "comm,pid,ip,dso", "--jobs", seed) == wanted


def repetitive_history(seed):
    """A few samples again and again, while all that decides their names changes, often at a sample's very time."""
    chance, recording, bpf = random.Random(seed), Recording(), None
    recording.kernel_map(TEXT, at("_etext") - TEXT)
    time = 1
    for step in range(12_000):
        pid = chance.randrange(1, 4)
        time += chance.random() < 0.8
        action = chance.choices(["sample", "map", "vdso", "comm", "exec", "fork", "bpf"], [300, 2, 1, 1, 1, 1, 2])[0]
        if step == 9000:
            recording.lost(1, time=time)
        elif action == "sample" and chance.random() < 0.5:
            recording.sample(chance.choice([0x1800, 0x9000]), 0x1900, time=time, pid=pid, mode=USER, period=pid)
        elif action == "sample":
            recording.sample(chance.choice([at("handler"), BPF]), IN_USER, 0x1800, time=time, pid=pid)
        elif action in ("map", "vdso"):
            recording.map(*((f"/gone/{step}", 0x1000) if action == "map" else ("[vdso]", 0x7000)), 0x1000,
                          pid=pid, time=time)
        elif action in ("comm", "exec"):
            getattr(recording, action)(pid, f"name{step}", time=time)
        elif action == "fork":
            recording.fork(pid, pid % 3 + 1, time=time)
        else:
            recording.bpf_program(bpf or f"bpf_prog_{step}", BPF, 0x100, time=time, removed=bool(bpf))
            bpf = None if bpf else f"bpf_prog_{step}"
    return recording


@pytest.mark.parametrize("command", ["report -n -g none --no-children", "report -n -g folded --sort pid,dso",
                                     "export --format folded", "report -g none --time 0.000002,0.000005 --pid 2"])
def test_repeats_are_counted_as_if_each_were_looked_up(command):
    """A file's samples go through the table of repeats, and a pipe's do not."""
    Path("kallsyms").write_text("".join(f"{at(name):x} T {name}\n" for name in KERNEL_SYMBOLS))
    recording, flags = repetitive_history(len(command)), [*command.split(), "--kallsyms", "kallsyms"]
    from_file = ksym(*flags, "-i", recording.write("perf.data"), text=False)
    from_pipe = ksym(*flags, input=recording.as_pipe(), text=False)
    assert from_file.stdout.count(b"bpf") > 1 and from_file.stdout == from_pipe.stdout
    assert from_file.stderr.replace(b"perf.data", b"standard input") == from_pipe.stderr


@pytest.mark.parametrize("round_ends", [False, True])
def test_a_record_at_the_same_time_counts_by_its_position(script, recording, round_ends):
    recording.map("/old", 0x1000, 0x1000, pid=1)
    recording.sample(0x1800, time=60, mode=USER)
    if round_ends:
        recording.end_round()
    recording.map("/new", 0x1000, 0x1000, pid=1, time=60)
    recording.sample(0x1800, time=60, mode=USER)
    assert last_words(script(recording, "-G", "-F", "ip,dso")) == ["(/old)", "(/new)"]


def test_a_time_stamp_may_come_again_after_its_round(script, recording):
    recording.map("/old", 0x1000, 0x1000, pid=1, time=10)
    recording.map("/new", 0x1000, 0x1000, pid=1, time=60)
    recording.end_round()
    recording.end_round()
    recording.sample(0x1800, time=60, mode=USER)
    recording.comm(2, "other", time=60)
    assert last_words(script(recording, "-G", "-F", "ip,dso")) == ["(/new)"]


@pytest.mark.parametrize("mode, maps_first", [(USER, True), (KERNEL, True), (KERNEL, False)])
def test_warnings_are_true_for_any_number_of_jobs(mode, maps_first):
    Path("kallsyms").write_text("".join(f"{at(name):x} T {name}\n" for name in KERNEL_SYMBOLS))
    recording = Recording()
    for time in range(1, 50_000):
        if time == (1 if maps_first else 49_000):
            recording.kernel_map(TEXT, at("_etext") - TEXT)
        recording.sample(at("handler") if mode == KERNEL else 0x1000, time=time, mode=mode)
    recording.write("perf.data")
    alone, shared = (ksym("report", "--kallsyms", "kallsyms", "--jobs", jobs).stderr for jobs in (1, 2))
    assert alone == shared and "does not say where" not in shared
    assert ("used unverified" in shared) == (mode == KERNEL)


def test_the_opening_records_of_a_folder_come_first(recording):
    Path("perf.data").mkdir()
    recording.write("perf.data/data")
    part = Recording()
    for time in range(1, 200_000):
        part.sample(0x1000, time=time, mode=USER)
    Path("perf.data/data.0").write_bytes(b"".join(part.records))
    assert "PERF_RECORD_MMAP" in ksym("script", "-G", "--show-mmap-events").stdout.partition("\n")[0]


def test_samples_inside_execve_have_the_old_programs_frames(script, recording):
    recording.map("/old", 0x400000, 0x1000, pid=1)
    recording.exec(1, "new", time=10)
    recording.sample(at("handler"), IN_USER, 0x400010, time=11)
    recording.map("/new", 0x400000, 0x1000, pid=1, time=12)
    recording.sample(at("handler"), IN_USER, 0x400010, time=13)
    recording.map("[vdso]", 0x7000000, 0x1000, pid=1, time=14)
    recording.sample(at("handler"), IN_USER, 0x400010, time=15)
    assert last_words(script(recording, "-F", "ip,dso"))[1::2] == ["(/old)", "(/old)", "(/new)"]


def test_a_caller_is_named_by_its_call_and_an_interrupted_frame_exactly(script, recording):
    recording.sample(at("handler"), at("asm_sysvec_apic_timer_interrupt") + 0x16, at("interrupted"),
                     at("interrupted"), at("ret_from_fork_asm"), time=1)
    assert last_words(script(recording, "-F", "ip,sym,symoff")) == [
        "handler+0x0", "asm_sysvec_apic_timer_interrupt+0x16", "interrupted+0x0", "never_returns+0x100",
        "ret_from_fork_asm+0x0"]


def test_deferred_user_frames_join_their_sample(script, recording):
    recording.map("/program", 0x1000, 0x1000, pid=1)
    recording.sample(at("handler"), DEFERRED, 77, time=5)
    recording.sample(at("handler"), DEFERRED, 78, time=6)
    recording.deferred_chain(77, 0x1010, 0x1020, pid=1, time=9)
    assert script(recording, "-F", "ip,dso") == [
        f"{at('handler'):x} ([kernel.kallsyms])", "10 (/program)", "20 (/program)",
        f"{at('handler'):x} ([kernel.kallsyms])"]
    assert "lack their deferred user frames" in script.stderr


def test_a_guests_user_address_is_not_looked_up_in_its_vmm(script, recording):
    recording.map("/usr/bin/qemu", 0x1000, 0x1000, pid=1)
    recording.sample(0x1010, time=1, mode=GUEST_USER)
    assert script(recording, "-G", "-F", "ip,sym,dso") == ["1010 [unknown] ([unknown])"]
    assert "guest's processes" in script.stderr


def test_lost_records_are_counted_and_are_a_reason(script, recording):
    recording.sample(0x1010, time=1, mode=USER)
    recording.lost(7, time=2)
    recording.sample(0x1010, time=3, mode=USER)
    recording.sample(0x1010, time=4, mode=USER)
    script(recording)
    assert "7 records were lost" in script.stderr and "3 of 3 samples" in script.stderr
    assert "2: the record of its mapping may be lost" in script.stderr
    assert "1: no known code" in script.stderr


def test_a_long_pipe_forgets_only_the_processes_that_have_ended(script, recording):
    recording.comm(1, "daemon")
    recording.map("/daemon", 0x1000, 0x1000, pid=1)
    for pid in range(2, 20_000):
        time = pid * 10**7
        recording.fork(pid, 1, time=time)
        recording.map("/library", 0x5000, 0x1000, pid=pid, time=time + 1)
        recording.exit(pid, time=time + 2)
        recording.sample(0x5010, time=time + 3, pid=pid, mode=USER)
        recording.sample(0x1010, time=time + 4, pid=1, mode=USER)
        if pid % 50 == 0:
            recording.end_round()
    assert script(recording, "-G", "-F", "comm,ip,dso") == ["daemon 5010 (/library)", "daemon 1010 (/daemon)"] * 19_998


@pytest.mark.parametrize("in_rings, read_by_perf, by_kernel, total", [
    (7, 0, 5, 12), (7, 9, 0, 9), (7, 9, 5, 14), (7, 3, 5, 12),
])
def test_the_kernels_lost_samples_add_to_ring_losses_and_perfs_repeat_them(
        script, recording, in_rings, read_by_perf, by_kernel, total):
    lost_samples = 13
    recording.sample(at("handler"), time=1)
    recording.lost(in_rings, time=2)
    recording.sideband(lost_samples, 0, by_kernel.to_bytes(8, "little"), time=3)
    recording.sideband(lost_samples, 0, read_by_perf.to_bytes(8, "little"))
    script(recording)
    assert f": {total} records were lost" in script.stderr


def sleeper(recording, rounds, callers=0):
    """A sample whose task returns to user space only after many rounds of another task's samples."""
    recording.map("/program", 0x1000, 0x1000, pid=1)
    recording.sample(at("handler"), DEFERRED, 77, time=5)
    for time in range(10, 10 + rounds):
        recording.sample(at("handler"), *[at("handler") + 8] * callers, time=time, pid=2)
        recording.end_round()
    recording.deferred_chain(77, 0x1010, 0x1020, pid=1, time=10 + rounds)
    for time in range(11 + rounds, 15 + rounds):
        recording.sample(at("handler"), time=time, pid=2)
        recording.end_round()


def test_deferred_user_frames_may_come_many_rounds_later(script, recording):
    sleeper(recording, rounds=50)
    assert script(recording, "-F", "ip,dso")[:3] == [
        f"{at('handler'):x} ([kernel.kallsyms])", "10 (/program)", "20 (/program)"]
    assert "deferred" not in script.stderr


def test_a_pipe_goes_on_without_a_long_sleeper_and_gives_its_whole_stack_later(recording):
    sleeper(recording, rounds=400, callers=8000)
    text = ksym("script", "-F", "tid,ip,dso", "--max-stack", 3, input=recording.as_pipe(), text=False).stdout.decode()
    stacks = [block.split() for block in text.strip().split("\n\n")]
    [late] = [number for number, stack in enumerate(stacks) if stack[0] == "1"]
    assert len(stacks) == 405 and late > 300 and stacks[late][3:] == ["10", "(/program)", "20", "(/program)"]


def test_a_pipe_keeps_the_deferred_chains_that_are_still_needed(recording):
    recording.map("/program", 0x1000, 0x1000, pid=1)
    for cookie in range(1, 60_001):
        recording.sample(at("handler"), DEFERRED, cookie, time=2 * cookie)
        recording.deferred_chain(cookie, 0x1010, pid=1, time=2 * cookie + 1)
        if cookie % 9000 == 0:
            recording.end_round()
    assert ksym("script", "-F", "ip,dso", input=recording.as_pipe(), text=False).stdout.count(b"/program") == 60_000


@pytest.mark.parametrize("release, name", [("6.1.0-toy", "kthreadd"), ("6.12.0-toy", ":50")])
def test_a_new_kernel_thread_has_the_name_of_kthreadd_only_before_linux_6_4(release, name):
    made = Recording(release=release)
    made.comm(2, "kthreadd")
    made.fork(50, 2, time=1)
    made.sample(TEXT, time=2, pid=50)
    assert ksym("script", "-F", "comm", "-i", made.write("perf.data")).stdout.split() == [name]
