"""The flags of `inject` that rewrite records: -B, --convert-callchain and --aslr."""

import re
import struct
from pathlib import Path

import pytest

from support.programs import ksym, need_sampling, run
from support.recorder import build_busy

CHAINS = ["script", "-F", "tid,time,ip,sym,symoff,dso"]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    need_sampling()
    return build_busy(tmp_path_factory.mktemp("busy"))


def chains(path):
    return re.sub(r".*\(\[cut\]\)\n", "", ksym(*CHAINS, "-i", path).stdout)


def test_converted_chains_are_the_unwound_ones(busy):
    ksym("record", "-operf.data", "-e", "cpu-clock", "-F500", "--call-graph", "dwarf", "-Iip", "-d", busy, 100)
    ksym("inject", "--convert-callchain", "-o", "copy.data")
    assert "busy_loop" in chains("copy.data") and chains("copy.data") == chains("perf.data")
    assert len({ksym("script", "-F", "addr,iregs", "-i", path).stdout for path in ("perf.data", "copy.data")}) == 1
    assert "STACK_USER" not in ksym("evlist", "-v", "-i", "copy.data").stdout
    assert re.search(r"work\+.*\n.*main\+", run("perf", "script", "-i", "copy.data").stdout)
    assert "has no stack copies" in ksym("inject", "--convert-callchain", "-i", "copy.data", status=255).stderr


@pytest.mark.parametrize("how", ["fp", "dwarf"])
def test_aslr_keeps_the_names_and_none_of_the_addresses(busy, how):
    ksym("record", "-operf.data", "-e", "cpu-clock:u", "-F500", "--call-graph", how, "--user-regs", "-I", busy, 100, 2)
    ksym("inject", "--aslr", "-o", "copy.data")

    def names(path):
        return [line.split()[1:] for line in chains(path).splitlines()]

    assert names("copy.data") == names("perf.data") and "busy_loop" in chains("copy.data")
    maps = re.findall(r"MMAP2 \d+/\d+: \[(\w+)\((\w+)\)", ksym("script", "--show-mmap-events").stdout)
    ranges = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in maps]

    def leaks(path):
        data = Path(path).read_bytes()
        return {word for word, in struct.iter_unpack("<Q", data[:len(data) // 8 * 8])
                if word >> 40 and any(word in each for each in ranges)}

    assert leaks("perf.data") and not leaks("copy.data")


def test_aslr_moves_the_kernel(toy):
    recording = toy.recording()
    recording.sample(toy.address["vfs_read"] + 1, time=1000)
    recording.write("perf.data")
    ksym("inject", "--aslr", "-o", "copy.data")
    text = ksym("script", "-i", "copy.data", "-F", "ip,sym,symoff", "--vmlinux", toy / "vmlinux").stdout
    address, name = text.split()
    assert name == "vfs_read+0x1" and 0 <= int(address, 16) - 0xffffffff81000000 < 2 << 20
    assert int(address, 16) != toy.address["vfs_read"] + 1


def test_aslr_refuses_raw_data(busy):
    ksym("record", "-operf.data", "-e", "cpu-clock", "-R", busy, 1)
    assert "cannot find all addresses" in ksym("inject", "--aslr", "-o", "copy.data", status=255).stderr
    assert not Path("copy.data").exists()


@pytest.mark.parametrize("flag", ["-B", "--mmap2-buildid-all"])
def test_build_ids_go_into_the_maps(busy, flag):
    run("perf", "record", "-B", "--no-buildid-mmap", "-e", "cpu-clock:u", "-o", "perf.data", busy, 50)
    ksym("inject", flag, "-o", "copy.data")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", busy).stdout)[1]
    assert f"<{build_id}>]: r-xp {busy}\n" in ksym("script", "--show-mmap-events", "-i", "copy.data").stdout
    assert chains("copy.data") == chains("perf.data")
