"""Two boots of one kernel lie at different addresses, and still compare function by function."""

import re

from support import vm
from support.programs import ksym

SCRIPT = """
    modprobe ksym_hot
    grep -e ' _text$' -e ' hot_text' /proc/kallsyms >places
    ksym record -F 500 -e cpu-clock:k -- sh -c '
        for loop in text noinstr unlikely; do echo $loop 1500 >/proc/ksym_hot; done
        dd if=/dev/urandom of=/dev/null bs=1M count=32'
"""


def functions(recording):
    table = ksym("report", "--stdio", "--sort", "dso,symbol", "-i", recording).stdout
    return set(re.findall(r"(\S+) +\[k\] (\S+)", table))


def test_diff_pairs_every_function(tmp_path_factory):
    boots = [vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT) for _ in range(2)]
    recordings = [boot.out / "perf.data" for boot in boots]
    before, after = map(functions, recordings)
    rows = re.findall(r"^(.*?)(\S+) +\[k\] (\S+)", ksym("diff", *recordings).stdout, re.MULTILINE)

    assert boots[0].read("places") != boots[1].read("places")
    assert sorted((dso, name) for _, dso, name in rows) == sorted(before | after)
    assert not [name for _, _, name in rows if name.startswith("0x")]

    # A function that only the first boot has loses all of its share.
    shares = {(dso, name): [*map(float, re.findall(r"(\S+)%", numbers))] for numbers, dso, name in rows}
    paired = {function for function, numbers in shares.items() if len(numbers) == 2 and sum(numbers)}
    assert paired == before & after
    assert {("[ksym_hot]", f"hot_{loop}") for loop in ("text", "noinstr", "unlikely")} < paired
    assert any("chacha" in name for _, name in paired)
