"""The shipped recording, in snapshot format 1. Every later version must open it, whole."""

import hashlib
import re
from collections import Counter

from support.programs import BUILD, ROOT, ksym, run

EXAMPLE = ROOT / "examples/example.data"


def test_the_file_is_the_one_that_was_released():
    assert hashlib.sha256(EXAMPLE.read_bytes()).hexdigest() == \
        "d518045647790581946b035fee8ec9a15ff7613dc6617d596af6c8851f117395"


def test_every_sample_is_named_with_no_other_file():
    result = ksym("script", "-f", "-i", EXAMPLE, "-G", "-F", "ip,sym,dso")
    counts = Counter(line.split(maxsplit=1)[1] for line in result.stdout.splitlines())
    assert result.stderr == "" and counts.total() == 1562
    assert {name: count for name, count in counts.items() if "[kernel.kallsyms]" not in name} == {
        "hot_unlikely ([ksym_hot])": 106, "hot_noinstr ([ksym_hot])": 93, "hot_text ([ksym_hot])": 78,
        "hot_load ([ksym_hot])": 1, "next_text ([ksym_next])": 98,
        "bpf_prog_237eece1330a0397_count_packets ([bpf])": 47}


def test_the_demo_shows_it(monkeypatch, tmp_path):
    (tmp_path / "ksym").symlink_to(BUILD / "ksym")
    monkeypatch.setenv("KSYM_BUILD", str(tmp_path))
    shown = run(ROOT / "scripts/demo").stdout
    assert re.search(r"\[ksym_hot\] +\[k\] hot_noinstr", shown) and "Next, try" in shown
