"""Builds tests/data/probe as a tiny vmlinux for any architecture, or as a program."""

from dataclasses import dataclass
from pathlib import Path

from .programs import ROOT, need, run

SOURCES = ROOT / "tests/data/probe"
RELEASE = "6.1.0-toy"

# clang's target, the linker with its flags, and the address of _text
TARGETS = {
    "x86-64": ("x86_64-linux-gnu", ["x86_64-linux-gnu-ld"], 0xffffffff81000000),
    "i386": ("i686-linux-gnu", ["x86_64-linux-gnu-ld", "-melf_i386"], 0xc1000000),
    "arm": ("armv7-linux-gnueabihf", ["arm-linux-gnueabihf-ld"], 0xc0008000),
    "arm64": ("aarch64-linux-gnu", ["aarch64-linux-gnu-ld"], 0xffff800008000000),
    "ppc64": ("powerpc64le-linux-gnu", ["powerpc64-linux-gnu-ld", "-melf64lppc"], 0xc000000000000000),
    "s390x": ("s390x-linux-gnu", ["s390x-linux-gnu-ld"], 0x100000),
    "riscv64": ("riscv64-linux-gnu", ["riscv64-linux-gnu-ld"], 0xffffffff80000000),
    "mips": ("mips-linux-gnu", ["ld.lld"], 0x80000400),
    "mips64": ("mips64el-linux-gnuabi64", ["ld.lld"], 0xffffffff80100000),
}
FLAGS = {"x86-64": ["-mcmodel=kernel"], "riscv64": ["-mcmodel=medany", "-mno-relax"],
         **dict.fromkeys(["mips", "mips64"], ["-mno-abicalls", "-G0", "-mllvm", "-disable-mips-delay-filler"])}


@dataclass(frozen=True)
class Toy:
    path: Path
    symbols: list  # (address, name), as kallsyms would have them

    def addresses(self, name):
        return [address for address, own in self.symbols if own == name]

    def address(self, name):
        return self.addresses(name)[0]

    def frame(self, address):
        """The address as the kernel prints it: the size is the distance to the next symbol."""
        start, name = max(symbol for symbol in self.symbols if symbol[0] <= address and symbol[1][0] != "_")
        end = min(other for other, _ in self.symbols if other > start)
        return f"{name}+{address - start:#x}/{end - start:#x}"

    def line_range(self, function, mark):
        """The first and the last byte of that line's code in a function, by elfutils' word."""
        start = function if isinstance(function, int) else self.address(function)
        span = range(start, min(other for other, _ in self.symbols if other > start))
        lines = run("eu-addr2line", "-e", self.path, *map(hex, span)).stdout.splitlines()
        hits = [address for address, line in zip(span, lines) if f"/{place(mark)}:" in f"/{line}:"]
        return hits[0], hits[-1]


def place(mark):
    """"FILE:LINE" of the line that ends in "/* mark: MARK */"."""
    return next(f"{path.name}:{number}" for path in sorted(SOURCES.iterdir())
                for number, line in enumerate(path.read_text().splitlines(), 1) if f"mark: {mark} */" in line)


def read_symbols(path):
    rows = [line.split() for line in run("nm", "-n", "--defined-only", path).stdout.splitlines()]
    mask = 2**32 - 1 if Path(path).read_bytes()[4] == 1 else 2**64 - 1  # nm extends the sign for 32-bit MIPS
    return Toy(path, [(int(row[0], 16) & mask, row[2]) for row in rows if len(row) == 3 and row[2][0] not in "$."])


def kernel(folder, arch="x86-64", build_id=None, assembly=""):
    """`assembly` is linked after the C files."""
    target, linker, address = TARGETS[arch]
    need("clang", "eu-addr2line", linker[0])
    for name in ("toy", "other"):
        run("clang", f"--target={target}", *FLAGS.get(arch, []), "-O2", "-g", "-gdwarf-aranges", "-fno-pic",
            "-ffreestanding", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-c", f"{name}.c",
            "-o", folder / f"{name}.o", cwd=SOURCES)
    extra = ["extra.o"] * bool(assembly)
    if extra:
        (folder / "extra.s").write_text(assembly + "\n")
        run("clang", f"--target={target}", *FLAGS.get(arch, []), "-fno-pic", "-g", "-c", "extra.s", cwd=folder)
    run(*linker, "-T", SOURCES / "kernel.lds", f"-Ttext={address:#x}", "-o", "vmlinux",
        f"--build-id=0x{build_id}" if build_id else "--build-id=none", "toy.o", "other.o", *extra, cwd=folder)
    return read_symbols(folder / "vmlinux")


def module(path, build_id):
    """The same code as a .ko for x86-64, made of what kernel() left in its folder."""
    run("x86_64-linux-gnu-ld", "-r", f"--build-id=0x{build_id}", "-o", path, "toy.o", cwd=path.parent)
    return read_symbols(path)


def program(path, compiler="gcc", flags=("-O2",)):
    need(compiler)
    run(compiler, *flags, "-g", "toy.c", "other.c", "-o", path, cwd=SOURCES)
    return read_symbols(path)
