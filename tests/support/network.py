"""A network of its own, with loopback alone, for a server that cannot be told where to listen."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from pathlib import Path

import pytest

LIBC = ctypes.CDLL(None, use_errno=True)
NEW_USER, NEW_NETWORK = 0x10000000, 0x40000000
SET_FLAGS, UP = 0x8914, 1


def check(status):
    if status:
        raise OSError(ctypes.get_errno(), "cannot change namespaces")


def make_network():
    user = os.geteuid()
    check(LIBC.unshare(NEW_USER | NEW_NETWORK))
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))


def join_network(pid):
    for kind in "user", "net":
        with open(f"/proc/{pid}/ns/{kind}") as namespace:
            check(LIBC.setns(namespace.fileno(), 0))


@contextlib.contextmanager
def isolated(command):
    """Runs the server for the block. Gives the options with which run() puts a client beside it."""
    try:
        server = subprocess.Popen(command, preexec_fn=make_network, stdout=subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL)
    except subprocess.SubprocessError:
        pytest.skip("this user may not make a network namespace")
    with server:
        try:
            yield {"preexec_fn": lambda: join_network(server.pid)}
        finally:
            server.kill()
