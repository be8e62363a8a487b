"""Copies of real recordings. tests/slow/test_every_snapshot.py takes the whole corpus."""

import lzma
from pathlib import Path

import pytest

from support.injected import check_snapshot, script_checks
from support.programs import corpus_case, ksym, need, run, shared


@pytest.mark.parametrize("name, wanted", [("kvm-guest", "bare-guestmount"), ("module-sections-6.1", "ko-only"),
                                          ("s390x", "ko-only")])
def test_a_snapshot_stands_in_for_the_files(name, wanted, tmp_path):
    case = corpus_case(name)
    [check] = [check for check in script_checks(case) if check["name"] == wanted]
    check_snapshot(case, check, tmp_path / "copy.data")


def unpack_public(name):
    packed = shared(f"public/perf.data.{name}.xz")
    need("perf")
    Path("original").write_bytes(lzma.decompress(packed.read_bytes()))


def test_perf_decodes_the_same_trace_from_a_copy():
    unpack_public("intel_pt-4.14")
    pipe = ksym("inject", "-i", "original", text=False).stdout
    ksym("inject", "-i", "-", "-o", "copy", input=pipe, text=False)

    def decoded(recording, **options):
        result = run("perf", "script", "--itrace=e", "-D", "-i", recording, text=False, **options)
        return [line for line in result.stdout.splitlines() if b" TIP" in line or b" TNT" in line]

    packets = decoded("original")
    assert len(packets) > 1000 and decoded("copy") == packets and decoded("-", input=pipe) == packets


def test_perf_reads_the_pipe_of_a_file_with_an_empty_feature():
    unpack_public("armv7.perf_3.14-3.8")
    pipe = ksym("inject", "-i", "original", text=False).stdout
    assert run("perf", "script", "-i", "-", input=pipe, text=False).stdout.count(b" cycles") == 700
