"""Tables with enough stacks that threads count, sum, merge and sort them in parts. The rows are worked out here."""

import json
import random
from collections import Counter

import pytest

from support.programs import ksym
from support.toy_profile import ToyKernel, rows_of

FUNCTIONS = [f"function_with_a_long_name_{n}" for n in range(2500)]
COMMANDS = {1: "one", 2: "another", **{pid: f"rare{pid}" for pid in range(3, 40)}}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """One command has most stacks, so its rows come from several parts. Each stack recurs megabytes later."""
    folder, chance = tmp_path_factory.mktemp("large"), random.Random(1)
    kernel = ToyKernel(["main", "left", "right", *FUNCTIONS])
    recording = kernel.recording()
    for pid in range(3, 40):
        recording.comm(pid, COMMANDS[pid])
    stacks = [(1 if chance.random() < 0.8 else chance.randrange(2, 40), chance.choice((1, 1, 7, 2**40)),
               ("main", chance.choice(("left", "right")), *chance.choices(FUNCTIONS, k=chance.randrange(1, 6))))
              for _ in range(12000)]
    samples = stacks + stacks[::2] + stacks
    for pid, period, chain in samples:
        kernel.add(recording, chain, pid=pid, period=period)
    return samples, ["report", "-i", recording.write(folder / "data"), "--trust-symbols", "--kallsyms",
                     kernel.write_kallsyms(folder / "kallsyms")]


@pytest.mark.parametrize("jobs", [1, 2, 9])
def test_rows_have_their_sums_and_their_order(large, jobs):
    samples, report = large
    own, children = Counter(), Counter()
    for pid, period, chain in samples:
        own[COMMANDS[pid], chain[-1]] += period
        children.update({(COMMANDS[pid], name): period for name in chain})
    total = sum(own.values())

    def rows(*flags):
        return list(map(json.loads, ksym(*report, "--json", "--jobs", jobs, *flags).stdout.splitlines()))

    assert [((row["comm"], row["symbol"]), row["period"]) for row in rows("--no-children")] == \
        sorted(own.items(), key=lambda row: (-row[1], row[0]))
    found = rows("--children")
    assert [(row["comm"], row["symbol"]) for row in found] == \
        sorted(children, key=lambda row: (-children[row], -own[row], row))
    assert [row["period"] for row in found] == [own[row["comm"], row["symbol"]] for row in found]
    assert found[0]["overhead_children"] == pytest.approx(100 * children["one", "main"] / total, abs=0.01)


@pytest.mark.parametrize("jobs", [1, 9])
def test_a_call_graph_has_the_paths_of_every_part(large, jobs):
    samples, report = large
    wanted = Counter(";".join(chain) for pid, _, chain in samples if pid == 1)
    text = ksym(*report, "--stdio", "-q", "-g", "folded,0,caller,count", "--sort", "comm,sym", "--comms", "one",
                "--symbol-filter", "main", "--jobs", jobs).stdout
    row, *chains = rows_of(text)
    assert row[-1] == "main" and {chain: int(count) for count, chain in chains} == wanted


@pytest.mark.parametrize("flags", ["", "--hierarchy", "-g fractal,5 --percent-limit 0.1", "--sort sym,pid -n"])
def test_threads_do_not_change_the_text(large, flags):
    one, many = (ksym(*large[1], "--stdio", *flags.split(), "--jobs", jobs).stdout for jobs in (1, 9))
    assert one.count("\n") > 500 and one == many
