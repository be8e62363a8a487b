"""Makes the frames of an oops for the tiny kernel of toy.py."""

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
