"""The corpus's recordings, held to more than their names: offsets, owners, call chains and sections."""

import json
import re
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import pytest

from support import kernel_files as files
from support.injected import script_checks
from support.programs import KSYM, SHARED, corpus_case, ksym, run, shared

CASES = sorted(path.parent.name for path in SHARED.glob("corpus/*/case.json")) or ["none"]
FOREIGN = ["arm32-interleaved", "arm64", "i386", "ppc64el", "s390x"]
SAMPLE = re.compile(r"\s*(\d+)\.(\d{9}):\s+([0-9a-f]+) (.*?)(?:\+0x([0-9a-f]+))? \((.*)\)$")
FRAME = re.compile(r"\t\s*([0-9a-f]+) (.*?)(?:\+0x([0-9a-f]+))? \((.*)\)$")
FIELDS = ["script", "--ns", "--no-demangle", "--no-inline", "-F", "time,ip,sym,symoff,dso"]


def rows(path):
    return [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]


def owner_of(dso):
    return "vmlinux" if re.fullmatch(r"\[(guest\.)?kernel\.kallsyms(\.\d+)?\]", dso) else dso.strip("[]")


def samples(case, args):
    matches = filter(None, map(SAMPLE.match, ksym(*FIELDS, "-G", *args, cwd=case).stdout.splitlines()))
    return {(int(match[1] + match[2]), match[3]): (match[4], match[5], owner_of(match[6])) for match in matches}


@pytest.mark.parametrize("folder", ["corpus", "lookups"])
def test_every_check_of_the_score_holds(folder):
    run(shared("corpus/score"), "--tool", KSYM, "-v", *sorted(shared(folder).iterdir()), timeout=800)


@pytest.mark.parametrize("name", CASES)
def test_offsets_and_owners(name):
    case = corpus_case(name)
    for check in script_checks(case):
        given, compared = samples(case, check["args"]), 0
        for time, ip, side, owner, aliases, offset in rows(case / check.get("truth", "truth.tsv")):
            symbol, given_offset, given_owner = given[int(time), ip.lstrip("0")]
            if check.get("side", side) != side:
                continue
            if symbol == "[unknown]":
                is_required = check["expect"] == "names" or owner in check.get("named_owners", ())
                assert aliases == "-" or not is_required, (check["name"], ip, aliases)
                continue
            assert symbol in aliases.split(",") and (given_owner, given_offset) == (owner, offset), (check["name"], ip)
            compared += 1
        assert compared or check["expect"] == "no-wrong", check["name"]


@pytest.mark.parametrize("name, recording, flags", [
    (name, recording, flags) for name in ("formats-6.1", "formats-new")
    for recording, flags in (("plain.data", ["--kallsyms", "root/proc/kallsyms"]), ("kcore.data", []),
                             ("pipe.data", ["--symfs", "ko-only"]))
] + [(name, "page.data", ["--kallsyms", "root/proc/kallsyms"]) for name in ("kmem-6.1", "kmem-new")])
def test_call_chains(name, recording, flags):
    case = corpus_case(name)
    truth = {address: rest for address, *rest in rows(case / "frames.tsv")}
    output = ksym(*FIELDS, "-i", recording, *flags, cwd=case).stdout
    # A chain's user part may hold any number, a kernel address too.
    frames = set()
    for sample in output.split("\n\n"):
        matches = filter(None, map(FRAME.match, sample.splitlines()))
        frames.update(match.groups() for match in takewhile(lambda match: match[1] in truth, matches))

    assert len(frames) > 20
    for address, symbol, offset, dso in frames:
        owner, aliases, true_offset = truth[address]
        # A call that never returns may end its function: the caller is then the symbol before.
        if true_offset != "0":
            assert symbol in aliases.split(",") and (owner_of(dso), offset) == (owner, true_offset), address


def placed_sections(case, *args):
    report = json.loads(ksym("explain", "--json", *args, cwd=case).stdout)
    return [(image["owner"], section) for image in report["kernels"][0]["images"] if image["kind"] == "module"
            for section in image.get("sections", []) if section["placed_by"]]


@pytest.mark.parametrize("name", [*FOREIGN, "module-sections-6.1", "module-sections-new"])
def test_the_replay_agrees_with_sysfs(name):
    case = corpus_case(name)
    sysfs = case / ("root" if name in FOREIGN else "ko-sysfs") / "sys/module"
    sections = placed_sections(case, "-i", "perf.data", "--symfs", "ko-only")

    assert len([section for _, section in sections if section["name"] != ".text"]) >= 8
    for owner, section in sections:
        assert section["placed_by"] == "replay"
        assert int(section["start"], 16) == int((sysfs / owner / "sections" / section["name"]).read_text(), 16)


@pytest.mark.parametrize("name", ["module-sections-6.1", "module-sections-new"])
def test_the_replay_agrees_with_the_layouts_of_many_modules(name):
    """Each module is rebuilt from its section headers, with one function in each section."""
    modules, bases, wanted = defaultdict(list), {}, {}
    for module, base, _, section, size, align, address in rows(corpus_case(name) / "layout.tsv"):
        size, function = int(size, 16), f"in_{len(wanted)}"
        modules[module].append(files.Section(section, size, {function: (0, size)}, int(align)))
        bases[module] = int(base, 16)
        if size and bases[module] and not section.startswith(".init"):
            wanted[f"0x{address}"] = function

    for module, sections in modules.items():
        files.module(f"build/{module}.ko", module, sections)
    Path("modules").write_text("".join(f"{module} 16777216 0 - Live {base:#018x}\n" for module, base in bases.items()))
    output = ksym("resolve", "--json", "--proc-modules", "modules", "--module-path", "build", *wanted).stdout
    assert len(wanted) > 300
    assert [json.loads(line)["symbol"] for line in output.splitlines()] == list(wanted.values())


@pytest.mark.parametrize("name", ["arm64", "ppc64el"])
def test_a_lone_kallsyms_gives_no_stub_a_name(name):
    case = corpus_case(name)
    copy = files.write(Path("list").resolve(), (case / "root/proc/kallsyms").read_bytes())
    given = samples(case, ["-i", "perf.data", "--kallsyms", copy])
    truth = [(given[int(time), ip.lstrip("0")][0], aliases) for time, ip, _, _, aliases, _ in rows(case / "truth.tsv")]
    assert all(symbol in aliases.split(",") for symbol, aliases in truth if aliases != "-")
    stubs = [symbol for symbol, aliases in truth if aliases == "-"]
    # What remains lies behind a last function that does run.
    assert stubs.count("[unknown]") > 0.8 * len(stubs)


def test_the_remedy_for_init_code_gives_names():
    case = corpus_case("module-reload")
    flags = ["script", "-i", "traced.data", "--kallsyms", "traced-after/proc/kallsyms"]
    assert "in [tenant_b]: the code had been unloaded; add --module-path" in ksym(*flags, cwd=case).stderr
    assert "[tenant_b]" not in ksym(*flags, "--module-path", "ko-only", cwd=case).stderr
