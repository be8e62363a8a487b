"""All headers can be included in one file, and no name in them means two things."""

import json
import re
import shlex
from collections import defaultdict
from pathlib import Path

from support.programs import BUILD, ROOT, run

HEADERS = [ROOT / "include/ksym.h", *sorted((ROOT / "src").rglob("*.h"))]


def compiler_with_flags():
    """The command that compiles the program's files, without its input and output."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in commands if entry["file"].endswith("/cli/commands.c")))
    return words[:words.index("-o")]


def test_all_headers_compile_together():
    Path("all.c").write_text("".join(f'#include "{header}"\n' for header in HEADERS))
    assert len(HEADERS) > 100
    run(*compiler_with_flags(), "-Werror", "-fsyntax-only", "all.c")


def test_each_guard_is_the_headers_path():
    """Two headers with one guard would hide each other from the test above."""
    guards = {header: "KSYM_" + re.sub(r"\W", "_", str(header.relative_to(ROOT / "src"))).upper()
              for header in HEADERS[1:]}
    assert [(header, guard) for header, guard in guards.items()
            if f"#ifndef {guard}\n#define {guard}\n" not in header.read_text()] == []


def test_no_type_has_two_definitions():
    """The compiler cannot tell when one of the two is in a .c file."""
    places = defaultdict(list)
    for path in [*HEADERS, *(ROOT / "src").rglob("*.c")]:
        for match in re.finditer(r"\b(?:struct|union|enum) (ksym_\w+) \{|^KSYM_DEFINE_VEC\((ksym_\w+)",
                                 path.read_text(), re.MULTILINE):
            places[match[1] or match[2]].append(str(path.relative_to(ROOT)))
    assert len(places) > 100 and {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_function_has_two_definitions():
    """The linker takes the first from an archive, and says nothing of the second."""
    listing = run("nm", "--defined-only", "-g", BUILD / "libksym.a", BUILD / "libksym_tool.a").stdout
    names = re.findall(r"^\w+ [A-Z] (ksym_\w+)$", listing, re.MULTILINE)
    assert len(names) > 100 and {name for name in names if names.count(name) > 1} == set()


def test_each_file_says_what_it_does():
    """In a comment after the licence line. A .c file may leave that to its header."""
    sources = [path for path in (ROOT / "src").rglob("*.c") if not path.with_suffix(".h").exists()]
    assert len(sources) > 100
    assert [path for path in sources + HEADERS if not path.read_text().split("\n")[1].startswith("/*")] == []
