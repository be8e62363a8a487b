"""The benchmark's recordings, made by perf and kept between runs."""

import functools
import shutil
import struct
import subprocess
from pathlib import Path

from harness import ROOT, WORK, Command, output_of, program

LEAST_SAMPLES = 400_000
PERIOD_NS = 25_000


def workload(kind: str, seconds: float) -> Command:
    (WORK / "scratch").mkdir(exist_ok=True)
    # A copy, since a rebuilt program no longer names the recordings that were kept.
    if not (WORK / "bench_workload").exists():
        shutil.copy(program("workload"), WORK)
    return [WORK / "bench_workload", kind, str(seconds), WORK / "scratch"]


@functools.cache
def samples_in(recording: Path) -> int:
    return int(output_of([program("floor"), recording]).split()[0])


def record(name: str, flags: list[str], kind: str, seconds: float, least: int = 0) -> Path:
    """Records for longer if the machine gave fewer than `least` samples."""
    path = WORK / f"{name}.data"
    while not path.exists():
        print(f"  recording {path.name} for {seconds:.0f} s", flush=True)
        new = path.with_suffix(".new")
        new.unlink(missing_ok=True)
        output_of(["perf", "record", "-o", new, "-e", "cpu-clock", "-m", "4M", *flags, "--",
                   *workload(kind, seconds)])
        samples = samples_in.__wrapped__(new)
        if samples >= least:
            new.rename(path)
        seconds *= 1.1 * least / max(samples, 1)
    return path


def mixed() -> Path:
    return record("mixed", ["-g", "-c", str(PERIOD_NS)], "mixed", 6.2, LEAST_SAMPLES)


def million() -> Path:
    return record("million", ["-g", "-c", str(PERIOD_NS)], "mixed", 14, 1_000_000)


def large() -> Path:
    return record("large", ["-g", "-c", str(PERIOD_NS)], "mixed", 62, 9 * samples_in(mixed()))


def processes() -> Path:
    return record("processes", ["-g", "-F", "10000"], "processes", 6)


def compressed() -> Path:
    return record("compressed", ["-z", "-g", "-c", str(PERIOD_NS)], "mixed", 6.2)


def dwarf() -> Path:
    return record("dwarf", ["--call-graph", "dwarf"], "mixed", 5)


def tiny() -> Path:
    return record("tiny", ["-g"], "mixed", 0.02)


def kallsyms() -> Path:
    """This kernel's list, filled up to 120,000 lines with made-up modules."""
    lines = Path("/proc/kallsyms").read_text().splitlines()[:120_000]
    lines += [f"{0xffffffffc8000000 + 64 * n:016x} t filler_function_{n}\t[filler_{n // 200}]"
              for n in range(120_000 - len(lines))]
    (WORK / "kallsyms").write_text("\n".join(lines) + "\n")
    return WORK / "kallsyms"


def boot_image(series: str) -> tuple[Path, Path, str]:
    """The bzImage of one of Debian's cloud kernels, its payload, and the program that unpacks that."""
    code = f"from support.debian_kernel import kernel; print(kernel({series!r}).vmlinuz)"
    image = Path(subprocess.run(["/usr/bin/python3", "-c", code], cwd=ROOT / "tests", stdout=subprocess.PIPE,
                                text=True, check=True).stdout.strip())
    data = image.read_bytes()
    offset, size = struct.unpack_from("<II", data, 0x248)
    payload = data[(data[0x1f1] + 1) * 512 + offset:][:size - 4]  # without the plain size at its end
    (WORK / "payload").write_bytes(payload)
    return image, WORK / "payload", "lz4" if payload[0] == 2 else "zstd"


def vmlinux() -> Path:
    """Debian's cloud kernel with its debug information, from the cache that the tests use."""
    code = "from support.debian_kernel import kernel; print(kernel().debug_root())"
    root = subprocess.run(["/usr/bin/python3", "-c", code], cwd=ROOT / "tests", stdout=subprocess.PIPE,
                          text=True, check=True).stdout.strip()
    return next(Path(root).glob("usr/lib/debug/boot/vmlinux-*"))
