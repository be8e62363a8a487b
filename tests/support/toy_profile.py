"""A made-up kernel, and recordings of it whose tables can be worked out by hand."""

from pathlib import Path

from support.recording import GUEST_KERNEL, KERNEL, Recording

FUNCTION_SIZE = 0x100


class ToyKernel:
    """Its functions lie one after the other, above `base`."""

    def __init__(self, names, base=0xffffffff81000000):
        self.base = base
        self.starts = {name: base + FUNCTION_SIZE * (i + 1) for i, name in enumerate(names)}
        self.end = base + FUNCTION_SIZE * (len(names) + 1)

    def address(self, name, offset=0x10):
        """A number stands for itself."""
        return name if isinstance(name, int) else self.starts[name] + offset

    def write_kallsyms(self, path):
        symbols = [("_text", self.base), ("_stext", self.base), *self.starts.items(), ("_etext", self.end)]
        Path(path).write_text("".join(f"{start:016x} T {name}\n" for name, start in symbols))
        return path

    def recording(self):
        recording = Recording()
        recording.kernel_map(self.base, self.end - self.base)
        recording.comm(1, "one")
        recording.comm(2, "another")
        return recording

    def add(self, recording, chain, count=1, *, guest=False, **fields):
        """Adds samples of a chain such as "main;work", outermost first."""
        names = chain.split(";") if isinstance(chain, str) else chain
        for _ in range(count):
            fields["time"] = 10**9 + 10**6 * len(recording.records)
            recording.sample(*map(self.address, reversed(names)), mode=GUEST_KERNEL if guest else KERNEL,
                             **fields)

    def record(self, path, counts):
        recording = self.recording()
        for chain, count in counts.items():
            self.add(recording, chain, count)
        return recording.write(path)


def rows_of(text):
    """The words of each line of a table that is not a comment."""
    return [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]
