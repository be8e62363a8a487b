"""Programs written for release 0.1 run with today's shared library, and compile with today's header."""

import re
from pathlib import Path

from support import release
from support.programs import BUILD, ROOT, need, run

RELEASED, CURRENT = release.FOLDER / "ksym.h", ROOT / "include/ksym.h"


def code_of(header):
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)


def test_an_old_program_gets_the_answers_of_the_old_library(tmp_path):
    wanted = (release.unpack(tmp_path) / "client.output").read_text()
    assert all(text in wanted for text in (" hot_text+0/", " inner+", "line step /src/spin.c", " bpf_prog_"))
    assert release.run_client(BUILD, tmp_path).stdout.splitlines() == wanted.splitlines()

    needed = re.findall(r" U (ksym_\w+)@KSYM_0.1$", run("nm", "-D", "client").stdout, re.MULTILINE)
    assert sorted(needed) == sorted(re.findall(r"^KSYM_API [^(]*?(\w+)\(", code_of(RELEASED), re.MULTILINE))


def layouts(header):
    """The members of each structure, as lines of offset, type and name."""
    dump = run("clang", "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete", "-xc", header).stdout
    found = re.findall(r"0 \| struct (ksym_\w+)\n(.*?)\n +\| \[sizeof", dump, re.DOTALL)
    return {name: members.splitlines() for name, members in found}


def test_structures_only_grow_at_their_end():
    need("clang")
    released, current = layouts(RELEASED), layouts(CURRENT)
    assert len(released) == 5
    assert {name: current[name][:len(members)] for name, members in released.items()} == released


def test_constants_keep_their_values():
    names = sorted(set(re.findall(r"\bKSYM_\w+", code_of(RELEASED))) - {"KSYM_H", "KSYM_API"})
    prints = "".join(f'printf("{name} %lld\\n", (long long){name});\n' for name in names)
    Path("constants.c").write_text(f"#include <stdio.h>\n#include <ksym.h>\nint main(void) {{\n{prints}}}\n")

    def values(header):
        run("cc", "-I", header.parent, "constants.c", "-o", "constants")
        return run("./constants").stdout.splitlines()

    assert len(names) > 25 and values(CURRENT) == values(RELEASED)


def test_functions_and_callbacks_keep_their_types():
    """C refuses a second declaration with another type."""
    declarations = re.findall(r"^(?:KSYM_API|typedef) [^;]*;", code_of(RELEASED), re.MULTILINE)
    assert len(declarations) == 21
    run("cc", "-fsyntax-only", "-Werror", "-include", CURRENT, "-xc", "-", input="\n".join(declarations))
