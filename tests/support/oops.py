"""Makes the frames of an oops for the tiny kernel of toy.py."""

import re

from . import toy
from .programs import ksym

HEADER = f"CPU: 0 PID: 7 Comm: sh Tainted: G           OE      {toy.RELEASE} #1 Debian 6.1.0-1\n"


class Crash:
    """A log of toy_crash, called from toy_read. The return address is the first byte of another line."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.lr_at = kernel.line_range("toy_read", "call")[1] + 1
        self.store_at = kernel.line_range("toy_crash", "store")[0]
        self.pc, self.lr = kernel.frame(self.store_at), kernel.frame(self.lr_at)

    def fill(self, form):
        return form.format(pc=self.pc, lr=self.lr, pc_at=self.store_at, lr_at=self.lr_at)

    def decode(self, log, *flags, **options):
        return ksym("decode", "-k", self.kernel.path, *flags, input=log, **options)


def with_raw_addresses(log, kallsyms, modules=""):
    """An x86 log as a kernel without kallsyms prints it, and the frames that it hides.

    With /proc/modules, the frames in modules become raw too, as OpenWrt prints them.
    """
    starts, hidden = {}, []
    for address, _, name, *_ in map(str.split, kallsyms.splitlines()):
        starts.setdefault(name, []).append(int(address, 16))
    places = {row[0]: f" [{row[0]}@{row[5][2:]}+{int(row[1]):#x}]" for row in map(str.split, modules.splitlines())}

    def raw(frame):
        name, offset, module = frame.groups()
        if len(starts.get(name, ())) != 1 or (module and module not in places):
            return frame[0]
        hidden.append(f"{name}+{offset}")
        return f"{starts[name][0] + int(offset, 16):#x}{places.get(module, '')}"

    return re.sub(r"(?:(?<=\]  )|(?<=0010:))([\w.]+)\+(0x\w+)/0x\w+(?: \[(\w+)\])?", raw, log), hidden
