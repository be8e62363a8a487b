"""Runs libFuzzer targets, each on a core of its own, for `make fuzz`. From tests/:

    KSYM_BUILD=../build-fuzz /usr/bin/python3 -m fuzz.search SECONDS [TARGET...]

What a target learns stays in the build's fuzz/TARGET/corpus, beside its log and its findings.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz import seeds
from support.programs import BUILD, run

FLAGS = ["-max_len=32768", "-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=512", "-close_fd_mask=3",
         "-len_control=20", "-entropic=0", "-print_final_stats=1"]


def quote(word):
    return "".join(f"\\x{byte:02x}" for byte in word)


def add_recordings_by_perf(corpus):
    """Only perf writes every feature. With another release, they lead to none of this machine's symbols."""
    release = os.uname().release.encode()
    for index, flags in enumerate(["-e {cpu-clock,task-clock}:S -k mono -s -d --switch-events --namespaces",
                                   "-e cpu-clock -F 9999 -z --call-graph dwarf,64"]):
        path = corpus / f"by-perf-{index}"
        if not run("perf", "record", "-qBN", "-o", path, *flags.split(), "true", status=None).returncode:
            path.write_bytes(path.read_bytes().replace(release, b"9" * len(release)))


def start(target, seconds):
    folder = BUILD / "fuzz" / target
    with tempfile.TemporaryDirectory() as scratch:
        seeds.write(target, folder / "corpus", Path(scratch))
    if target == "recording":
        add_recordings_by_perf(folder / "corpus")
    for finding in seeds.findings(target):
        (folder / "corpus" / finding.name).write_bytes(finding.read_bytes())
    (folder / "words").write_text("".join(f'"{quote(word)}"\n' for word in seeds.words(target)))
    with open(folder / "log", "w") as log:
        return subprocess.Popen(["nice", "-n", "10", seeds.PROGRAMS / f"fuzz_{target}", *FLAGS,
                                 f"-max_total_time={seconds}", "-dict=words", "corpus"],
                                cwd=folder, stderr=log)


def finish(target, fuzzer):
    _, status, usage = os.wait4(fuzzer.pid, 0)
    log = BUILD / "fuzz" / target / "log"
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or ["?"]
    print(f"{target:12} {runs[-1]:>10} inputs in {usage.ru_utime + usage.ru_stime:5.0f} CPU seconds: "
          + (f"FOUND SOMETHING, see {log}" if status else "nothing found"), flush=True)
    return status


if __name__ == "__main__":
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as cores:
        statuses = cores.map(lambda target: finish(target, start(target, sys.argv[1])), sys.argv[2:] or seeds.TARGETS)
    sys.exit(any(statuses))
