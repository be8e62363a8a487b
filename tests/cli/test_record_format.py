"""What a reader can tell from the bytes of a recording: where each record lies, and whether all came."""

import re
import struct
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling
from support.recorder import COMPRESSED, SAMPLE, build_busy, record, records


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


@pytest.mark.parametrize("form", ["file", "pipe", "pipe from a file"])
@pytest.mark.parametrize("flags", ["", "-z", "-e sched:sched_process_exit"])
def test_a_dump_gives_the_offsets_in_the_file(busy, form, flags):
    """The snapshot alone fills more than one of the reader's chunks."""
    with open("out.data", "wb") as output:
        record("-e", "cpu-clock", *flags.split(), "-o", "out.data" if form == "file" else "-", busy, 30,
               **({} if form == "file" else {"stdout": output}))
    data = Path("out.data").read_bytes()
    source = {"input": data} if form == "pipe" else {}
    dump = ksym("script", "-D", "-i", "-" if source else "out.data", text=False, **source).stdout
    dumped = [(int(offset, 16), int(size, 16), int(kind))
              for offset, size, kind in re.findall(rb"^(0x\w+) \[(0x\w+)\]: event: (\d+)$", dump, re.MULTILINE)]
    assert any(kind == SAMPLE for *_, kind in dumped)
    for offset, size, kind in dumped:
        stored_kind, _, stored_size = struct.unpack_from("=IHH", data, offset)
        assert (stored_kind, stored_size) == (kind, size) or (flags == "-z" and stored_kind == COMPRESSED)


@pytest.mark.parametrize("writer", ["record", "inject"])
def test_a_pipe_that_is_cut_between_two_records_says_so(busy, writer):
    with open("out.data", "wb") as output:
        record("-e", "cpu-clock", "-o", "-", busy, 30, stdout=output)
    if writer == "inject":
        Path("out.data").write_bytes(ksym("inject", "-b", "-i", "out.data", "-o", "-", text=False).stdout)
    whole = Path("out.data").read_bytes()
    assert b"cut short" not in ksym("script", input=whole, text=False).stderr

    stored = list(records("out.data"))
    last_sample = max(number for number, (kind, _) in enumerate(stored) if kind == SAMPLE)
    Path("cut.data").write_bytes(whole[:16] + b"".join(data for _, data in stored[:last_sample]))
    assert b"cut short" in ksym("script", input=Path("cut.data").read_bytes(), text=False).stderr
    assert "cut short" in ksym("script", "-i", "cut.data").stderr
