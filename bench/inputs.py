"""The benchmark's recordings, made by perf or made up, and kept between runs."""

import functools
import shutil
import struct
import subprocess
from pathlib import Path

from harness import ROOT, WORK, Command, output_of, program

LEAST_SAMPLES = 400_000
PERIOD_NS = 25_000


def workload(kind: str, seconds: float) -> Command:
    """`kind` is mixed, processes, python, or bare: mixed, but built without frame pointers."""
    (WORK / "scratch").mkdir(exist_ok=True)
    if kind == "python":
        return ["/usr/bin/python3", ROOT / "bench" / "python_workload.py", str(seconds), WORK / "scratch"]
    built = program("bare_workload" if kind == "bare" else "workload")
    # A copy, since a rebuilt program no longer names the recordings that were kept.
    if not (WORK / built.name).exists():
        shutil.copy(built, WORK)
    return [WORK / built.name, "mixed" if kind == "bare" else kind, str(seconds), WORK / "scratch"]


@functools.cache
def samples_in(recording: Path) -> int:
    return int(output_of([program("floor"), recording]).split()[0])


def record(name: str, flags: list[str], kind: str, seconds: float, least: int = 0,
           events: str = "cpu-clock") -> Path:
    """Records for longer if the machine gave fewer than `least` samples."""
    path = WORK / f"{name}.data"
    while not path.exists():
        print(f"  recording {path.name} for {seconds:.1f} s", flush=True)
        new = path.with_suffix(".new")
        new.unlink(missing_ok=True)
        output_of(["perf", "record", "-o", new, "-e", events, "-m", "4M", *flags, "--",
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


def python() -> Path:
    return record("python", ["-g", "-c", str(PERIOD_NS)], "python", 5, 350_000)


def python_compressed() -> Path:
    return record("python-z", ["-z", "-g", "-c", str(PERIOD_NS)], "python", 5, 350_000)


def bare() -> Path:
    return record("bare", ["-g", "-c", str(PERIOD_NS)], "bare", 5.5, LEAST_SAMPLES)


def tracepoints() -> Path:
    return record("tracepoints", [], "mixed", 0.3, 500_000,
                  "raw_syscalls:*,sched:sched_switch,kmem:kmem_cache_alloc,kmem:kmem_cache_free")


def made_up(name: str, samples: int, stacks: int, depth: int) -> Path:
    """It is made again after a reboot, which may have moved the kernel."""
    path, stamp = WORK / f"{name}.data", WORK / f"{name}.boot"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    if not (path.exists() and stamp.exists() and stamp.read_text() == boot):
        with open(path, "wb") as out:
            subprocess.run([program("server"), str(samples), str(stacks), str(depth)], stdout=out, check=True)
        stamp.write_text(boot)
    return path


def server() -> Path:
    return made_up("server", 1_000_000, 300_000, 24)


def steady_server(samples: int) -> Path:
    """So few stacks that a million samples already show each under nearly every thread name."""
    return made_up(f"steady-{samples}", samples, 500, 24)


def deep() -> Path:
    """Made up, since the kernel's default limit is 127 frames."""
    return made_up("deep", 20_000, 2_000, 1_000)


def kallsyms(shift: int) -> Path:
    """This kernel's list at a lower address, filled up to 120,000 lines with made-up modules."""
    lines = [f"{max(int(line[:16], 16) - shift, 0):016x}{line[16:]}"
             for line in Path("/proc/kallsyms").read_text().splitlines()[:120_000]]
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
