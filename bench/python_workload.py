"""Keeps two cores busy as a build or a test suite does: with Python, files and short processes.

usage: python_workload.py SECONDS FOLDER
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
import zlib
from pathlib import Path


def step(path: Path, number: int) -> None:
    text = json.dumps([{"id": n, "name": f"item {n * number}"} for n in range(40)])
    path.write_bytes(zlib.compress(text.encode()))
    items = json.loads(zlib.decompress(path.read_bytes()))
    sorted(hashlib.sha256(re.sub(r"\d", "#", item["name"]).encode()).digest() for item in items)
    for entry in os.scandir("/etc"):
        entry.stat(follow_symlinks=False)
    path.unlink()
    if number % 4 == 0:
        subprocess.run([("true", "uname", "date", "ls")[number // 4 % 4]], stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    until = time.monotonic() + float(sys.argv[1])
    child = os.fork()
    number = 0
    while time.monotonic() < until:
        step(Path(sys.argv[2], str(os.getpid())), number)
        number += 1
    if child:
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
