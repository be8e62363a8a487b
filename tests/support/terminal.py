"""A real terminal, by way of a tmux server of the test's own."""

import contextlib
import os
import re
import shlex
import tempfile
import time
from pathlib import Path

from support.programs import KSYM, need, run

# The shell outlives the command, to say how it ended and what it left of the terminal's modes.
WRAPPER = """
trap : INT QUIT
before=$(stty -g)
sh -c 'echo $$ >"$0"; exec "$@"' "$@"
status=$?
[ "$before" = "$(stty -g)" ] && modes=same || modes=changed
echo "ended: $status, modes $modes"
exec cat
"""


class Terminal:
    def __init__(self, folder):
        self.folder = Path(folder)

    def tmux(self, *words, **options):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *words,
                   env=os.environ | {"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}, encoding="utf-8", **options).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def variable(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        """Keys go by tmux's names, such as Enter; any other word is typed."""
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_until(self, condition, what="the condition", flags=()):
        deadline = time.monotonic() + 90
        while not condition(screen := self.screen(*flags)):
            assert time.monotonic() < deadline, f"waiting for {what}:\n{screen}"
            time.sleep(0.05)
        return screen

    def wait_for(self, *patterns, without=None):
        """The screen, once it matches all of these regular expressions, and not that one."""
        return self.wait_until(lambda screen: all(re.search(pattern, screen, re.M) for pattern in patterns)
                               and not (without and re.search(without, screen, re.M)), (patterns, without))

    def wait_selected(self, text):
        """Until the line in reverse video holds this text."""
        self.wait_until(lambda screen: re.search(r"\x1b\[(0;)?7m.*" + re.escape(text), screen), text, ["-e"])

    def kill(self, number):
        os.kill(int((self.folder / "pid").read_text()), number)

    def wait_for_end(self, status=0):
        """The command ends with this status, and leaves the terminal as it found it."""
        screen = self.wait_for("ended: ")
        assert f"ended: {status}, modes same" in screen and "Sanitizer" not in screen, screen
        assert [self.variable(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")] == list("010")
        return screen


@contextlib.contextmanager
def terminal(*command, columns=110, lines=30):
    need("tmux")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="ksym-") as folder:
        window = Terminal(folder)
        words = ["sh", "-c", WRAPPER, "sh", window.folder / "pid", *command]
        window.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", Path.cwd(), shlex.join(map(str, words)))
        try:
            yield window
        finally:
            window.tmux("kill-server", status=None)


def ksym_in_terminal(*args, **options):
    return terminal(KSYM, *args, **options)
