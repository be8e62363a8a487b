"""Programs that the tests compile, and recordings of them: real ones by perf, and made-up ones."""

import collections
import re
from pathlib import Path

import pytest

from support.programs import ksym, need, run
from support.recording import USER, Recording

BASE = 0x7f000000
SPINNER = """
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) static void NAME(void) { for (volatile int i = 0; i < 2000000; i++); }
PADDING
int main(int argc, char **argv)
{
    while (clock() < CLOCKS_PER_SEC / 25)
        NAME();
    if (argc > 1 && write(1, "done\\n", 5) == 5)
        return read(0, argv[1], 1) < 0;
    return 0;
}
"""


def compile_c(path, source, *flags):
    run("gcc", "-O1", "-x", "c", "-", "-o", path, *flags, input=source)
    return Path(path).resolve()


def spinner(path, name="spin", *flags, pages=0):
    """Spins in a static function. With an argument it then says so, and waits for its input to end."""
    padding = f'__asm__(".text; .skip {4096 * pages + 1}");'
    return compile_c(path, SPINNER.replace("NAME", name).replace("PADDING", padding), *flags)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def split_debug(program, debug):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)


def need_user_sampling():
    need("perf")
    if run("perf", "stat", "-e", "cpu-clock:u", "true", status=None).returncode:
        pytest.skip("this user may not sample")


PERF_RECORD = ("perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data")


def perf_record(*words, **options):
    need_user_sampling()
    return run(*PERF_RECORD, *words, **options)


def hits(output, path):
    """The number of samples by symbol in one file, from `script -F ip,sym,dso`."""
    rows = re.findall(r"^\s*[0-9a-f]+ (.*) \((/.*|\[.*)\)$", output, re.MULTILINE)
    return collections.Counter(symbol for symbol, dso in rows if dso == str(path))


def script(*flags, **options):
    return ksym("script", "-G", "-F", "ip,sym,dso", *flags, **options)


def hottest(path, *flags, **options):
    return hits(script(*flags, **options).stdout, path).most_common(1)[0][0]


def code_segment(program):
    """The offset, address and size of the executable segment."""
    line = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R.E", run("readelf", "-lW", program).stdout)
    return [int(field, 16) for field in line.groups()]


def address_of(program, symbol):
    return int(re.search(rf"^(\w+) . {symbol}$", run("nm", program).stdout, re.MULTILINE)[1], 16)


def sample_at(program, addresses, *, path=None, machine="x86_64"):
    """Writes a perf.data from another machine, with a sample at each of the program's addresses."""
    offset, address, size = code_segment(program)
    recording = Recording(machine=machine)
    recording.build_id(path or program, build_id(program)[:40], mode=USER)
    recording.map(path or program, BASE, (address % 4096 + size + 4095) & -4096, pid=1, pgoff=offset & -4096)
    for time, wanted in enumerate(addresses, 1):
        recording.sample(BASE + wanted - (address & -4096), time=time, mode=USER)
    recording.write("perf.data")


def names(*flags, **options):
    """The symbol of each sample, and what was said about them."""
    result = ksym("script", "-G", "-F", "ip,sym", *flags, **options)
    return [line.split(None, 1)[1].strip() for line in result.stdout.splitlines()], result.stderr
