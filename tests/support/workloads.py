"""A small mixed workload, for the tests that compare ksym with perf on a real recording."""

from .programs import run

MIXED = """
for round in 1 2 3; do
    ls -lR /usr/include >/dev/null &
    dd if=/dev/urandom bs=64k count=100 status=none | gzip -1 >/dev/null
    for n in 1 2 3 4 5 6 7 8; do uname >/dev/null; done
    wait
done"""


def perf_record(path, *flags, workload=MIXED, **options):
    run("perf", "record", "-o", path, *flags, "--", "sh", "-c", workload, **options)
    return path
