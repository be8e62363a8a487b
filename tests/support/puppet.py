"""A process that loads, unloads and generates code when it is told to, and says where that lies."""

import contextlib
import json
import subprocess

from .programs import KSYM, ROOT, run

SOURCE = ROOT / "tests/vm/programs/puppet.c"

# Runs "first" and then "other", both without PIE, under one pid. It needs a pid namespace of its own.
REUSED_PID = """
    start() {
        rm -f orders answers; mkfifo orders answers
        echo 4710 >/proc/sys/kernel/ns_last_pid
        $1 <orders >answers &
        exec 3>orders 4<answers
        echo self >&3; read address <&4
    }
    ask() { echo $address >&5; read answer <&6; echo $answer; }
    stop() { echo quit >&3; wait 4711; }
    mkfifo queries replies
    start first
    ksym resolve --pid 4711 <queries >replies &
    exec 5>queries 6<replies
    ask; stop; start other; ask; stop; ask; start first; ask; stop
"""
REUSED_PID_ANSWERS = [("first_function", ""), ("other_function", ""), ("", "exited"), ("first_function", "")]


def build(path, *flags, name="first"):
    """Its function NAME_function is what the command "self" gives."""
    run("gcc", "-g", "-O1", "-fno-omit-frame-pointer", "-pthread", f"-DFUNCTION={name}_function", *flags, SOURCE,
        "-o", path)
    return path


def library(path, name, *flags, padding=0):
    """All have one size and layout. The exported "entry" is in the function `name`, after inlined code."""
    source = (f"static inline __attribute__((always_inline)) int inner(volatile int *p) {{ return *p; }}\n"
              f"static int {name}(volatile int *p) {{ return inner(p) + 1; }}\n"
              f"void *entry = {name};\nchar padding[{padding + 1}] = {{ 1 }};\n")
    run("gcc", "-g", "-O2", "-fcf-protection=none", "-shared", "-fpic", *flags, "-xc", "-", "-o", path, input=source)
    return path


class Dialogue(contextlib.AbstractContextManager):
    """A program that answers each line with one."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, **options)

    def __call__(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"no answer to {words}"
        return answer.strip()

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.stdout.close()
        assert self.process.wait(timeout=60) in (0, 255)


class Resolver(Dialogue):
    """`ksym resolve --pid`, which keeps one resolver for all its queries."""

    def __init__(self, pid, *flags, prefix=()):
        super().__init__(*prefix, KSYM, "resolve", "--json", "--pid", pid, *flags)

    def reply(self, query):
        return json.loads(self(query))

    def name(self, query):
        """The symbol, or the reason in brackets."""
        reply = self.reply(query)
        return reply["symbol"] or f"[{reply['reason']}]"
