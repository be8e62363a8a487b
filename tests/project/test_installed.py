"""An installed copy: its libraries, their exports, its manual pages and its completions."""

import os
import re
from pathlib import Path

import pytest
from support import installed
from support.programs import BUILD, ROOT, ksym, need, run

# Programs out there need each of these under this version. Only add to it, under a new version.
EXPORTS = {
    "KSYM_0.1": """
        ksym_error_code ksym_error_free ksym_error_message ksym_readable_name ksym_reason_name
        ksym_recording_close ksym_recording_each_sample ksym_recording_open ksym_recording_resolver
        ksym_recording_warning ksym_resolve ksym_resolve_batch ksym_resolve_name ksym_resolver_close
        ksym_resolver_open ksym_resolver_refresh ksym_resolver_warning ksym_result_lines""",
    "KSYM_0.2": "ksym_memory_name ksym_resolve_data ksym_resolve_data_name",
    "KSYM_0.3": """
        ksym_files_close ksym_files_open ksym_resolve_build_ids ksym_resolve_stack ksym_resolver_fd
        ksym_resolver_is_stale ksym_resolver_open_build_ids ksym_resolver_open_elf ksym_resolver_open_process
        ksym_to_build_ids""",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged with DESTDIR, and then moved, so that no recorded path can be right."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", "/opt/elsewhere", env={**os.environ, "DESTDIR": folder})
    return (folder / "opt/elsewhere").rename(folder / "moved")


def commands(words=()):
    """Each command's words with its help, from the program itself."""
    text = ksym(*words, "--help").stdout
    yield words, text
    listed = re.search(r"^Commands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)
    for line in listed[1].splitlines() if listed else ():
        yield from commands(tuple(line.split()[:len(words) + 1]))


def flags_in(help_text):
    pairs = re.findall(r"^  (?:(-\w)|  )(?:[, ] (--[\w-]+))?", help_text.split("\nFlags:\n")[1], re.MULTILINE)
    return {flag for pair in pairs for flag in pair if flag}


def test_the_program_works(prefix, toy):
    installed.check_program(prefix, toy)


@pytest.mark.parametrize("static", [False, True])
def test_examples_build_with_pkg_config(prefix, toy, static):
    installed.check_pkg_config(prefix, toy, static)


def test_examples_build_with_cmake(prefix, toy):
    installed.check_cmake_package(prefix, toy)


def test_the_header_is_cpp_too(prefix):
    run("c++", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-xc++", prefix / "include/ksym.h")


def test_exports_are_the_released_ones(prefix):
    shared = installed.library_folder(prefix) / "libksym.so"
    exported = set(re.findall(r" [^AUw] (\w+)@*(\S*)$", run("nm", "-D", shared).stdout, re.MULTILINE))
    assert exported == {(name, version) for version, names in EXPORTS.items() for name in names.split()}

    declared = re.findall(r"^KSYM_API [^(]*?(\w+)\(", (ROOT / "include/ksym.h").read_text(), re.MULTILINE)
    assert set(declared) == {name for name, _ in exported}
    assert "Library soname: [libksym.so.0]" in run("readelf", "-d", shared).stdout


def test_the_static_library_keeps_to_its_prefix(prefix):
    defined = run("nm", "-g", "--defined-only", installed.library_folder(prefix) / "libksym.a").stdout
    names = re.findall(r"^\w+ \w (\w+)$", defined, re.MULTILINE)
    assert names and not [name for name in names if not name.startswith(("ksym_", "__"))]


def test_each_command_has_a_page_with_all_its_flags(prefix):
    need("groff")
    pages = set()
    for words, help_text in commands():
        page = prefix / "share/man/man1" / ("-".join(("ksym", *words)) + ".1")
        shown = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
        assert not shown.stderr
        assert flags_in(help_text) <= set(re.findall(r"-[\w-]+", shown.stdout))
        pages.add(page)
    assert len(pages) > 3 and pages == set((prefix / "share/man/man1").iterdir())


def complete_in_bash(prefix, *words):
    script = 'source "$0"; COMP_WORDS=(ksym "$@"); COMP_CWORD=$#; _ksym; printf "%s\\n" "${COMPREPLY[@]}"'
    return set(run("bash", "-c", script, prefix / "share/bash-completion/completions/ksym",
                   *words).stdout.split())


def test_bash_completes_commands_flags_and_files(prefix):
    for words, help_text in commands():
        assert complete_in_bash(prefix, *words, "-") == flags_in(help_text) | {"--help"}
        assert not words or words[-1] in complete_in_bash(prefix, *words[:-1], "")

    Path("tree").mkdir()
    Path("trace.data").touch()
    assert complete_in_bash(prefix, "--buildid-dir", "report", "reso") == {"resolve"}
    assert complete_in_bash(prefix, "resolve", "-i", "tr") == {"tree", "trace.data"}
    assert complete_in_bash(prefix, "resolve", "--symfs", "=", "tr") == {"tree"}
    assert complete_in_bash(prefix, "resolve", "--time", "") == set()


ZSH_SESSION = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; ksym() { print -r -- got:\$*:; }"
shift
for line; do
    zpty -w shell "ksym $line"
    zpty -r shell seen '*got:[a-z]*:*'
    print -r -- $seen
done
"""


def test_zsh_completes_commands_flags_and_files(prefix):
    need("zsh")
    Path("tree").mkdir()
    Path("trace.data").touch()
    [script] = prefix.glob("share/zsh/*/_ksym")
    shown = run("zsh", "-fc", ZSH_SESSION, "zsh", script.parent, "reso\t--proc-m\ttra\t",
                "resolve --symfs=tr\t").stdout
    assert "got:resolve --proc-modules trace.data:" in shown
    assert re.search("got:resolve --symfs=tree/?:", shown)
