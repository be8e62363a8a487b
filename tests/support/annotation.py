"""Reads what `ksym annotate --stdio` prints."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Instruction:
    weight: float
    address: int
    text: str
    source: str  # the source row above it


def instructions(output):
    found, source = [], ""
    for line in output.splitlines():
        if match := re.fullmatch(r" *([\d.]+) :   (\w+):   (.*)", line):
            found.append(Instruction(float(match[1]), int(match[2], 16), match[3], source))
        elif "// " in line:
            source = line.split(" : ", 1)[1]
    return found
