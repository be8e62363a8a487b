"""Text as mailers and editors leave it, and the limits on text input, under caps on memory and time."""

import contextlib
import gzip
import http.server
import json
import subprocess
import threading
from pathlib import Path

import pytest

from support import kernel_files as files
from support.caps import capped, refusal
from support.programs import ksym
from support.recording import Recording

TEXT, BASE, MIB = 0xffffffff81000000, 0xffffffffc0100000, 1 << 20
KALLSYMS = (f"{TEXT:x} T _text\n{TEXT + 0x100:x} T schedule\n{TEXT + 0x200:x} T _etext\n"
            f"{BASE:x} t first\t[disk]\n{BASE + 0x80:x} t second\t[disk]\n")
MODULES = f"disk 8192 0 - Live {BASE:#x}\nnet 4096 0 - Live {BASE + 0x8000:#x}\n"
QUERIES = f"{TEXT + 0x104:#x}\nfirst+0x4/0x80 [disk]\n{BASE + 0x8000:x}\n"


def resolve(kallsyms=KALLSYMS, modules=MODULES, queries=QUERIES):
    result = ksym("resolve", "--kallsyms", files.write("kallsyms", kallsyms), "--proc-modules",
                  files.write("modules", modules), input=queries.encode(), text=False, status=None)
    return result.stdout.decode(), result.stderr.decode()


@pytest.mark.parametrize("old, new", [(" ", "\xa0"), ("\t", "\xa0 \xa0 "), ("\n", "\xa0\n"), ("\n", "\n\f")])
def test_other_blanks_are_blanks(old, new):
    clean = resolve()
    assert "schedule+0x4" in clean[0] and "first+0x4/0x80 [disk]" in clean[0] and "[net]" in clean[0]
    assert resolve(*(text.replace(old, new) for text in (KALLSYMS, MODULES, QUERIES))) == clean


def test_a_spreadsheets_quotes_are_no_part_of_a_query():
    assert resolve(queries="".join(f'"{line}"\n' for line in QUERIES.splitlines())) == resolve()


def test_quoted_printable_does_not_turn_a_modules_symbols_into_the_kernels():
    stdout, stderr = resolve(KALLSYMS.replace("\t", "=09"), queries=hex(BASE))
    assert "first" not in stdout and "kallsyms: not used: line 4 is damaged" in stderr


@pytest.mark.parametrize("prefix", ["+", '"', "/proc/modules:", "\x1b[0m"])
def test_a_prefix_is_no_part_of_a_modules_name(prefix):
    stdout, stderr = resolve(modules="".join(prefix + line for line in MODULES.splitlines(keepends=True)))
    assert "first+0x4/0x80 [disk]" in stdout and "modules: line 1 is damaged" in stderr


@pytest.mark.parametrize("text", ["", "\n\n"])
def test_an_empty_list_is_pointed_out(text):
    assert "modules: is empty" in resolve(modules=text)[1]
    assert resolve(queries=text) == ("", "ksym: nothing to resolve: no address or name was given\n")


@pytest.mark.parametrize("save", [lambda text: text.encode("utf-8-sig"), lambda text: text.encode("utf-16"),
                                  lambda text: gzip.compress(text.replace("\n", " \r\n").encode())])
def test_a_list_of_symbols_to_select(save, toy):
    command = "script", "-i", toy / "perf.data", "--kallsyms", toy / "proc/kallsyms", "-G", "-F", "ip,sym", "-S"
    Path("list").write_bytes(save("schedule\nvfs_read\n"))
    selected = ksym(*command, "file://list").stdout
    assert set(selected.split()[1::2]) == {"schedule", "vfs_read"}
    assert selected == ksym(*command, "schedule,vfs_read").stdout


@pytest.mark.parametrize("command", ["resolve --kallsyms saved schedule", "resolve -k {toy}/vmlinux",
                                     "decode saved", "report --stdio -i {toy}/perf.data -S file://saved"])
def test_utf16_without_a_mark_is_named_as_the_cause(command, toy):
    Path("saved").write_bytes(KALLSYMS.encode("utf-16-le"))
    with open("saved") as saved:
        said = ksym(*command.format(toy=toy.folder).split(), stdin=saved, status=None).stderr
    assert "UTF-16 without a byte order mark" in said


def test_a_missing_file_is_named_before_it_is_needed():
    assert "--vmlinux absent: No such file" in ksym("decode", "--vmlinux", "absent", status=255).stderr


def test_a_boot_image_is_not_taken_for_a_vmlinux():
    path = files.write("vmlinuz-6.1.0", b"MZ" + bytes(1000))
    assert "boot image" in ksym("resolve", "--vmlinux", path, "schedule", status=255).stderr


@pytest.fixture
def flags():
    return "--kallsyms", files.write("kallsyms", KALLSYMS)


def test_a_line_of_queries_may_fill_its_limit(flags):
    assert "schedule+0x0" in capped("resolve", *flags, input="schedule".rjust(MIB)).stdout
    assert "limit of 1 MiB" in refusal("resolve", *flags, input="schedule".rjust(MIB + 1))


def test_endless_utf16_queries(flags):
    with subprocess.Popen(["sh", "-c", r"printf '\377\376'; exec cat /dev/zero"], stdout=subprocess.PIPE) as source:
        assert "limit of 256 MiB" in refusal("resolve", *flags, stdin=source.stdout, seconds=10, megabytes=1024)


def test_compressed_queries(flags):
    """They are stored in part, so that they stay within the limit on the ratio."""
    Path("queries").write_bytes(gzip.compress(b"\n" * 2 * MIB, 0) + gzip.compress(b"\n" * MIB) * 256)
    with open("queries") as queries:
        assert "limit of 256 MiB" in refusal("resolve", *flags, stdin=queries, seconds=10, megabytes=1024)


@pytest.mark.parametrize("length, is_name", [(511, True), (512, False), (100000, False)])
def test_the_length_of_a_name(length, is_name):
    name = "n" * length
    # The name that a longer one would be cut to is there too.
    flags = "--kallsyms", files.write("kallsyms", KALLSYMS.replace("schedule", name[:511]))
    reply = json.loads(capped("resolve", "--json", *flags, input=f"{name}\n", status=None).stdout)
    assert (reply["symbol"], reply["reason"]) == ((name, None) if is_name else (None, "malformed"))

    log = f" {name}+0x4/0x100\n"
    result = capped("decode", *flags, input=log, status=None)
    assert result.stdout == log and ("nothing to decode" in result.stderr) != is_name


@pytest.fixture
def slow_server(monkeypatch):
    """It promises a large file, and then sends its `drip` again and again."""
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(1024 * MIB))
            self.end_headers()
            with contextlib.suppress(OSError):
                while not over.wait(0.02):
                    self.wfile.write(server.drip)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("fetched").resolve()))
        yield server
        over.set()
        server.shutdown()


@pytest.mark.parametrize("drip, silence, total", [(b"", 1, 0), (bytes(4096), 0, 1)], ids=["silent", "endless"])
def test_a_wait_for_a_server(slow_server, monkeypatch, drip, silence, total):
    slow_server.drip = drip
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", str(silence))
    monkeypatch.setenv("DEBUGINFOD_MAXTIME", str(total))
    recording = Recording()
    recording.kernel_map(TEXT, 0x200)
    recording.build_id("[kernel.kallsyms]", "c0" * 20)
    recording.write("perf.data")
    result = capped("resolve", "-i", "perf.data", hex(TEXT), seconds=5, megabytes=1024)
    assert "(no-symbols" in result.stdout and result.stderr.count("time limit") == 1
