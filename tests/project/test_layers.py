"""Dependencies between directories point one way, through public headers, and the library keeps to itself."""

import json
import re

from support.programs import BUILD, ROOT, run

# A folder may use these, and whatever they may use.
USES = {
    "base": [],
    "symtab": ["base"],
    "elf": ["symtab"],
    "boot": ["elf"],
    "dwarf": ["elf"],
    "type": ["dwarf", "btf"],
    "space": ["type"],
    "find": ["elf"],
    "dump": ["boot", "btf"],
    "kernel": ["space", "find", "dump"],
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
    "stat": ["record"],
    "table": ["replay"],
    "analysis": ["table", "api"],
    "annotate": ["table"],
    "oops": ["annotate", "api"],
    "probe": ["annotate", "api"],
    "inject": ["replay"],
    "output": ["analysis", "annotate"],
    "cli": ["api", "output", "inject", "oops", "probe", "stat"],
    "manual": ["cli"],
}

# The headers that other directories may include. All of base/ is public.
PUBLIC = {
    "symtab": "alias arch banner call demangle entries fit jit_map kallsyms proc_modules spans symtab",
    "elf": "file go_functions opd plt",
    "boot": "boot kallsyms raw",
    "dump": "dump",
    "dwarf": "cfi die dwarf encoding line line_index supplement",
    "btf": "btf enum program",
    "type": "catalog path type",
    "space": "data image lines reason return_address space variables verdict",
    "find": "cache debug_file debuginfod identity source_file symbol_opts",
    "kernel": "data/data embedded kernel live/watch module/index snapshot/snapshot symref",
    "user": "cache_add clock data live_process mapping maps process shared_files stamp user",
    "perfdata": "branch compose coverage data_source encode event_name format header hybrid off_cpu piece prescan "
                "reader record registers sample_inline simpleperf tracing writer",
    "tracepoint": "syntax tracepoint",
    "unwind": "unwind",
    "timeline": "frames machines sample tasks timeline",
    "replay": "cgroups filter frame_gc gaps guest_exits labels lines off_cpu replay sample_log scheduler trace_fields",
    "api": "resolver result",
    "event": "catalog event fds hotplug memory pmu sampling system target tool tracefs vendor",
    "record": "control destination host_features recorder syscall_strings workload",
    "stat": "counts metrics print recording schedstat stat topology",
    "table": "call_tree column data_keys diff memory_keys profile renames rows sample_reader stack_counter "
             "user_files value view wait_keys",
    "analysis": "stack_column "
                "activity analysis branches build_ids c2c durations explain export_filter "
                "folded_stacks function_set hints kmem kvm_stat kwork latency live lock query sched shared_memory "
                "syscall/abi syscall/call syscall/constants syscall/descriptors syscall/enums syscall/signature "
                "syscall/tasks syscall/trace row_cache stack_functions thread_key tracks",
    "annotate": "annotate disassemble subprocess",
    "oops": "decode lines match oops registers",
    "probe": "debug events expression filter instance plan prototype sdt show sites target",
    "inject": "inject",
    "output": "annotation browser/browser browser/screen c2c columns describe diff_text explain export/ctf "
              "export/export flame/flame kmem kvm_stat kwork lock record_stats reply "
              "sched sched_map script summary system_map "
              "table_text tasks thread_counts trace",
    "cli": "command options program",
}
LIBRARY = "api"  # libksym is this directory, and what it uses
SOURCES = sorted((ROOT / "src").rglob("*.[ch]"))


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


def includes():
    """Each pair of a file and a header that it includes, as paths under src/."""
    return [(str(source.relative_to(ROOT / "src")), header) for source in SOURCES
            for header in re.findall(r'^#include "([^/"]+/.*)"', source.read_text(), re.MULTILINE)]


def top(path):
    return path.partition("/")[0]


def is_public(path):
    folder, _, name = path.partition("/")
    return path.endswith(".h") and (folder == "base" or name.removesuffix(".h") in PUBLIC.get(folder, "").split())


def test_includes_point_one_way():
    assert len(includes()) > 500
    assert [(source, header) for source, header in includes() if top(header) not in reach(top(source))] == []


def test_private_headers_stay_in_their_directory():
    """A public header may not include one either, or its users would get it that way."""
    assert [(source, header) for source, header in includes()
            if not is_public(header) and (top(source) != top(header) or is_public(source))] == []


def test_the_public_headers_exist():
    assert [(folder, name) for folder, names in PUBLIC.items() for name in names.split()
            if not (ROOT / "src" / folder / f"{name}.h").exists()] == []


def test_library_holds_nothing_of_the_program():
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    built = {re.search(r"ksym_core.dir/src/(\w+)/", entry["command"])[1] for entry in commands
             if "ksym_core.dir/" in entry["command"]}
    assert built == reach(LIBRARY) and not built & {"oops", "analysis", "table", "output", "cli"}


def test_library_never_prints_exits_or_starts_a_program():
    called = set(re.findall(r" U (\w+)", run("nm", BUILD / "libksym.a").stdout))
    banned = {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "abort", "system", "popen",
              "fork", "posix_spawn", "posix_spawnp", "execve", "execvp", "__assert_fail"}
    assert "malloc" in called and not called & banned


def test_library_has_no_global_state():
    table = run("objdump", "-t", BUILD / "libksym.a").stdout
    variables = re.findall(r" [O ] \.t?(?:data|bss)(?!\.rel\.ro)\S*\s+\w+ (?:\.hidden )?(\w\S*)", table)
    assert {name for name in variables if not name.startswith("__")} == {
        "libbpf_print_lock",  # libbpf's print callback is global
        "innermost_guard",  # thread-local: libdw's out-of-memory handler takes no argument
        "current_download",  # thread-local: libdebuginfod's progress callback finds its download here
    }


def test_the_architecture_page_agrees():
    page = (ROOT / "docs/architecture.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)` \|.*\| ?([\w, ]*) \|$", page, re.MULTILINE))
    assert listed == {folder: ", ".join(used) for folder, used in USES.items()} | {"cli": "all of the above"}

    paths = [path for path in re.findall(r"`(\w+/[\w/.]*)`", page) if top(path) in USES and "NAME" not in path]
    assert len(paths) > 30 and [path for path in paths if not (ROOT / "src" / path).exists()] == []
