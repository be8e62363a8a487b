"""`kwork` on made-up recordings."""

import json

import pytest

from support.programs import ksym
from support.traced import SCHED_EVENTS, Traced

MS = 1_000_000
IRQ_EVENTS = {"irq_handler_entry": {"irq": "int", "name": "char"}, "irq_handler_exit": {"irq": "int"},
              **{f"softirq_{step}": {"vec": "int"} for step in ("raise", "entry", "exit")}}
WORKQUEUE_EVENTS = {f"workqueue_{step}": {"work": "unsigned long", "function": "unsigned long"}
                    for step in ("activate_work", "execute_start", "execute_end")}


def kwork(words, **options):
    return ksym("kwork", *words.split(), "--kallsyms", "kallsyms", **options)


def rows(words, *fields):
    return [tuple(row[field] for field in fields)
            for row in map(json.loads, kwork(f"{words} --json").stdout.splitlines())]


def interrupts():
    made = Traced("irq", IRQ_EVENTS)
    for time, cpu, event in [(10, 0, "irq_handler_entry"), (11, 0, "softirq_raise"), (11, 1, "irq_handler_entry"),
                             (12, 0, "irq_handler_exit"), (13, 0, "softirq_raise"), (14, 0, "softirq_entry"),
                             (18, 1, "irq_handler_exit"), (19, 0, "softirq_exit"), (20, 0, "irq_handler_entry"),
                             (24, 0, "irq_handler_exit"), (25, 0, "softirq_entry")]:
        made.fire(event, time=time * MS, tid=0, cpu=cpu, irq=9, name="eth0", vec=3)
    return made


def test_each_cpu_pairs_its_own_entries_and_exits():
    interrupts().write()
    assert rows("report", "name", "on_cpu", "count", "total_ns", "max_ns", "max_start_ns") == [
        ("eth0:9", 1, 1, 7 * MS, 7 * MS, 11 * MS), ("eth0:9", 0, 2, 6 * MS, 4 * MS, 20 * MS),
        ("(s):3", 0, 1, 5 * MS, 5 * MS, 14 * MS)]
    assert "  eth0:9                         | 0000 |      6.000 ms |         2 |      4.000 ms |" in \
        kwork("report").stdout


@pytest.mark.parametrize("words, totals", [("-k softirq report", [5]), ("report -n eth0 -s count", [6, 7]),
                                           ("report -C 1", [7]), ("report --time 0.015,", [4])])
def test_filters_and_orders(words, totals):
    interrupts().write()
    assert rows(words, "total_ns") == [(total * MS,) for total in totals]


def test_a_softirq_waits_from_its_first_raise_once_entries_are_known_to_be_recorded():
    made = interrupts()
    for time, step in [(26, "raise"), (27, "exit"), (28, "raise"), (31, "entry"), (32, "exit")]:
        made.fire(f"softirq_{step}", time=time * MS, tid=0, vec=3)
    made.write()
    assert rows("latency", "name", "count", "avg_ns") == [("(s):3", 2, 3 * MS)]
    assert rows("timehist -n (s):3", "start_ns", "delay_ns") == [(14 * MS, MS), (25 * MS, None), (31 * MS, 5 * MS)]


def test_the_entry_of_one_softirq_does_not_confirm_an_early_raise_of_another():
    made = Traced("irq", IRQ_EVENTS)
    for time, step, vec in [(1, "raise", 3), (5, "entry", 1), (6, "exit", 1), (100, "raise", 3), (101, "entry", 3)]:
        made.fire(f"softirq_{step}", time=time * MS, tid=0, vec=vec)
    made.write()
    assert rows("latency", "name", "avg_ns") == [("(s):3", MS)]


def test_a_run_across_lost_records_is_left_out():
    made = interrupts()
    made.lost(5, time=90 * MS)
    made.fire("softirq_exit", time=91 * MS, tid=0, vec=3)
    made.write()
    assert rows("-k softirq report", "count") == [(1,)]
    assert "1 wait is left out" in kwork("report").stderr


def test_work_items_are_named_by_their_function_and_may_change_cpus():
    made = Traced("workqueue", WORKQUEUE_EVENTS, ["T flush_disk", "T _etext"])
    for step, time, work, tid, cpu in [("activate_work", 1, 0x10, 1, 0), ("execute_start", 3, 0x10, 5, 0),
                                       ("execute_start", 4, 0x20, 6, 0), ("execute_end", 5, 0x20, 6, 0),
                                       ("execute_end", 9, 0x10, 5, 1)]:
        made.fire(f"workqueue_{step}", time=time * MS, tid=tid, cpu=cpu, work=work, function=made.address("flush_disk"))
    made.write()
    assert rows("report", "name", "count", "total_ns") == [("(w)flush_disk", 2, 7 * MS)]
    assert rows("latency", "count", "max_ns") == [(1, 2 * MS)]


def test_top_divides_the_time_among_threads():
    made = Traced("sched", SCHED_EVENTS)
    idle, one, two = ("swapper/0", 0), ("one", 7), ("two", 8)
    made.switch(idle, "R", one, time=10 * MS)
    made.switch(one, "S", idle, time=13 * MS)
    made.switch(idle, "R", one, time=14 * MS)
    made.switch(two, "S", ("swapper/1", 0), time=20 * MS, cpu=1)
    made.write()
    assert rows("top", "name", "total_ns") == [("two", 10 * MS), ("one", 9 * MS), ("swapper/0", MS)]
    assert "Total  :     20.000 ms, 2 cpus\n%Cpu(s):   5.00% id," in kwork("top").stdout
    assert "'ksym kwork record' records them" in kwork("report", status=255).stderr
