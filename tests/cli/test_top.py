"""`ksym top`, on processes of the test's own."""

import re
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from support.programs import KSYM, ksym, need_sampling, run
from support.recorder import build_busy, started
from support.terminal import ksym_in_terminal
from support.toy_profile import rows_of


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


def samples_seen(screen):
    return int(re.search(r"of (\d+) samples", screen)[1])


def test_full_screen(busy):
    with started(busy, 600000) as work, ksym_in_terminal("top", "-p", work.pid, "-g", "-d", 0.2) as window:
        window.wait_for(r"\d+/s", r"busy +\[\.\] busy_loop$", r"\d+ lost; \d+ of \d+ samples unnamed")
        window.press("/", "busy_l", "Enter", "c", "Enter")
        window.wait_for(r"\] busy_loop\n.*% (work|main|__libc_start_call_main|0x\w+)$")
        window.press("C", "a")
        first = window.wait_for(r"Percent +busy_loop +[1-9]\d* samples", "hottest").splitlines()[1]
        window.wait_until(lambda screen: screen.splitlines()[1] != first)
        window.press("q", "t", "t")
        window.wait_for("Command: busy")

        window.press("p")
        paused = window.wait_for("PAUSED", "quit")
        later = window.wait_until(lambda screen: samples_seen(screen) > samples_seen(paused) + 100)
        assert later.splitlines()[:-2] == paused.splitlines()[:-2]
        window.press("p", "z")
        window.wait_for(r"\[zeroing\] \d+/s")

        work.kill()
        window.wait_for("ENDED")
        window.press("q")
        window.wait_for_end()


def test_keys_work_without_samples():
    need_sampling()
    with started("sleep", 600) as idle, ksym_in_terminal("top", "-p", idle.pid, "-d", 3600) as window:
        window.wait_for("ksym top", "help")
        window.press("?")
        window.wait_for("pause, or go on")
        window.resize(70, 15)
        window.press("q", "a")
        window.wait_for("covers several functions")
        window.kill(signal.SIGTERM)
        window.wait_for_end(128 + signal.SIGTERM)


def test_text_ends_with_the_process(busy):
    with started(busy, 600000) as work, started(KSYM, "top", "-p", work.pid, "-d", 0.2, "-E", 2, "-n", "-K",
                                                stdout=PIPE) as top:
        text = ""
        while text.count("busy_loop") < 2:
            text += top.stdout.readline() or pytest.fail(top.stderr.read())
        work.kill()
        text += top.stdout.read()
        assert top.wait() == 0
    assert re.search(r"^# Overhead +Samples +Shared Object +Symbol", text, re.M) and "[k]" not in text
    assert max(len(rows_of("#" + picture)) for picture in text.split("ksym top: ")) <= 2


def test_text_fits_a_terminal(busy):
    with started(busy, 600000) as work, ksym_in_terminal("top", "--stdio", "-g", "-p", work.pid, "-d", 0.2,
                                                         lines=10, columns=160) as window:
        window.wait_for(r"\A# ksym top: ", "Children +Self", r"\d% .*\[[k.]\] ")
        window.press("C-c")
        window.wait_for_end()


def test_text_counts_unnamed_samples_and_ends_at_an_interrupt(busy, tmp_path):
    run("strip", "-o", tmp_path / "bare", busy)
    run("objcopy", "-R", ".note.gnu.build-id", tmp_path / "bare")
    with started(tmp_path / "bare", 600000) as work, \
            started(KSYM, "top", "-p", work.pid, "-d", 0.2, stdout=PIPE) as top:
        while not re.search(r"[1-9]\d* of \d+ samples unnamed .*: the file is stripped .*bare",
                            top.stdout.readline() or pytest.fail(top.stderr.read())):
            pass
        top.send_signal(signal.SIGINT)
        assert "in bare: the file is stripped" in top.communicate()[1] and top.returncode == 0


@pytest.mark.parametrize("flags, message", [
    (["-d", "0"], "-d takes"), (["--tui", "--stdio"], "--tui cannot"), (["-f", "5"], "--percent-limit"),
    (["-e", "no-such-event"], "no-such-event"), (["-F", "9", "-c", "9"], "not both"), (["word"], "word")])
def test_mistakes(flags, message):
    assert message in ksym("top", "-p", 2**31 - 1, *flags, status=129).stderr


def test_failures_after_the_flags():
    need_sampling()
    assert "2147483647" in ksym("top", "-p", 2**31 - 1, status=255).stderr
    with started("sleep", 600) as idle:
        assert "'nonsense'" in ksym("top", "-p", idle.pid, "-s", "nonsense", status=129).stderr


JIT = r"""
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t stage;
static void advance(int number) { stage++; }

__attribute__((section("template"))) void count(void) { for (volatile int i = 0; i < 1000000; i++); }
extern char __start_template[], __stop_template[];

int main(void)
{
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];

    signal(SIGUSR1, advance);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    for (int compiled = 0;; compiled++, code += 256) {
        memcpy(code, __start_template, __stop_template - __start_template);
        __builtin___clear_cache(code, code + 256);
        if (compiled) {
            FILE *map = fopen(path, compiled == 1 ? "w" : "a");
            fprintf(map, "%lx 100 compiled_%d\n", (long)code, compiled);
            fclose(map);
        }
        while (stage == compiled)
            ((void (*)(void))code)();
    }
}
"""


def test_functions_that_a_jit_compiles_later_are_named(busy):
    run("cc", "-xc", "-O1", "-fno-stack-protector", "-o", "jit", "-", input=JIT)
    with started("./jit") as work, started(KSYM, "top", "-p", work.pid, "-d", 0.1, "-z", stdout=PIPE) as top:
        try:
            for row in r"\[JIT] .* 0x", "compiled_1$", "compiled_2$":
                lines = (top.stdout.readline() for _ in range(5000))
                assert any(re.search(row, line) for line in lines)
                work.send_signal(signal.SIGUSR1)
        finally:
            work.kill()
            work.wait()
            Path(f"/tmp/perf-{work.pid}.map").unlink(missing_ok=True)
