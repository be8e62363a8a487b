"""Dependencies between folders point one way, and the library keeps to itself."""

import re

from support.programs import BUILD, ROOT, run

# A folder may use these, and whatever they may use.
USES = {
    "base": [],
    "symtab": ["base"],
    "elf": ["symtab"],
    "dwarf": ["elf"],
    "space": ["dwarf"],
    "find": ["elf"],
    "kernel": ["space", "find"],
    "user": ["space", "find"],
    "btf": ["base"],
    "perfdata": ["btf"],
    "tracepoint": ["perfdata"],
    "unwind": ["space", "perfdata"],
    "timeline": ["perfdata", "kernel", "user"],
    "replay": ["timeline", "tracepoint", "unwind"],
    "api": ["replay"],
    "event": ["perfdata"],
    "record": ["event", "timeline", "tracepoint"],
    "table": ["replay"],
    "analysis": ["table", "api"],
    "annotate": ["table"],
    "oops": ["annotate", "api"],
    "probe": ["api"],
    "inject": ["replay"],
    "output": ["analysis", "annotate"],
    "cli": ["api", "output", "inject", "oops", "probe", "record"],
    "manual": ["cli"],
}


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


def test_includes_point_one_way():
    sources = sorted((ROOT / "src").rglob("*.[ch]"))
    wrong = []
    for source in sources:
        folder = source.relative_to(ROOT / "src").parts[0]
        for used in re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE):
            if used not in reach(folder):
                wrong.append(f"{source.relative_to(ROOT)} uses {used}")
    assert sources and not wrong


def test_library_never_prints_exits_or_starts_a_program():
    called = set(re.findall(r" U (\w+)", run("nm", BUILD / "libksym.a").stdout))
    banned = {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "abort", "system", "popen",
              "fork", "posix_spawn", "posix_spawnp", "execve", "execvp", "__assert_fail"}
    assert "malloc" in called and not called & banned


def test_library_has_no_global_state():
    table = run("objdump", "-t", BUILD / "libksym.a").stdout
    variables = re.findall(r" [O ] \.t?(?:data|bss)(?!\.rel\.ro)\S*\s+\w+ (?:\.hidden )?(\w\S*)", table)
    assert {name for name in variables if not name.startswith("__")} == {
        "parser_lock",  # libtraceevent's parser has global state
        "libbpf_print_lock",  # libbpf's print callback is global
        "innermost_guard",  # thread-local: libdw's out-of-memory handler takes no argument
        "current_download",  # thread-local: libdebuginfod's progress callback finds its download here
    }
