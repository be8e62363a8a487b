"""Fetching by build id, from a real debuginfod and from servers that misbehave, all on loopback."""

import contextlib
import http.server
import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from support import network, toy
from support.caps import capped
from support.programs import BUILD, ksym, need, run
from support.recording import USER, Recording
from support.user_code import BASE, address_of, build_id, names, sample_at, spinner, split_debug

CORE_ID, MODULE_ID = "c0" * 20, "d1" * 20
SLIDE, MODULE_BASE = 0x9a00000, 0xffffffffc0100000


@pytest.fixture(autouse=True)
def private_client(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "fetched"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("DEBUGINFOD_TIMEOUT", "DEBUGINFOD_MAXTIME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def program():
    """A recorded program, of which this machine has only the stripped file."""
    path = spinner("app", "spin", "-g")
    sample_at(path, [address_of(path, "spin")])
    split_debug(path, "served/app.debug")
    shutil.copy(path, "served/app")
    return path


FETCH = """
import sys, time, urllib.request
for _ in range(600):
    try:
        sys.exit(urllib.request.urlopen(sys.argv[1]).close())
    except OSError:
        time.sleep(0.1)
sys.exit("never served")
"""


@contextlib.contextmanager
def serving(monkeypatch, *ids):
    """A real server of the folder "served", once it has these builds. Gives the options that reach it."""
    need("debuginfod")
    url = "http://127.0.0.1:8002"
    with network.isolated(["debuginfod", "-p", "8002", "-d", "index", "-F", Path("served").resolve()]) as inside:
        for wanted in ids:
            for kind in ["debuginfo"] + ["executable"] * (wanted != MODULE_ID):  # a .ko is none
                run(sys.executable, "-c", FETCH, f"{url}/buildid/{wanted}/{kind}", **inside)
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        yield inside


@pytest.fixture
def debuginfod(program, monkeypatch):
    with serving(monkeypatch, build_id(program)) as inside:
        yield inside


@pytest.fixture
def kernel():
    """A sample in a moved kernel and one in a module, of which this machine has no file at all."""
    served = Path("served").resolve()
    served.mkdir()
    core = toy.kernel(served, build_id=CORE_ID)
    module = toy.module(served / "toy.ko", MODULE_ID)

    recording = Recording()
    recording.kernel_map(core.address("_text") + SLIDE, core.address("_etext") - core.address("_text"))
    recording.module_map("toy", MODULE_BASE, 0x4000)
    recording.build_id("[kernel.kallsyms]", CORE_ID)
    recording.build_id("[toy]", MODULE_ID)
    store = core.line_range("toy_crash", "store")[0]
    recording.sample(store + SLIDE, time=1)
    recording.sample(store - core.address("toy_crash") + module.address("toy_crash") + MODULE_BASE, time=2)
    recording.write("perf.data")
    return core


@pytest.fixture
def impostor(monkeypatch):
    """A server that sends its `reply` to every request, or with None, never answers."""
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            if server.reply is None:
                over.wait()
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.reply)))
            self.end_headers()
            if not server.trickles:
                self.wfile.write(server.reply)
            with contextlib.suppress(OSError):
                while server.trickles and not over.wait(0.1):
                    self.wfile.write(b"x")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply, server.trickles = [], None, False
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        yield server
        over.set()
        server.shutdown()


def test_names_and_lines_come_from_the_server(program, debuginfod, monkeypatch):
    assert names(**debuginfod) == (["spin"], "")
    assert "stdin>:" in ksym("script", "-F", "ip,sym,srcline", **debuginfod).stdout
    program.unlink()
    assert names(**debuginfod) == (["spin"], "")

    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert names(**debuginfod)[0] == ["[unknown]"]


def test_a_file_that_the_server_lacks(debuginfod):
    other = spinner("other", "elsewhere", pages=1)
    sample_at(other, [address_of(other, "elsewhere")])
    other.unlink()
    assert names(**debuginfod)[0] == ["[unknown]"]
    assert "no symbol server has it" in ksym("explain", **debuginfod).stdout


def test_a_wrong_file_is_refused_and_not_remembered(program, impostor):
    impostor.reply = spinner("other", "wrong", pages=1).read_bytes()
    found, said = names()
    assert found == ["[unknown]"] and build_id("other") in said and build_id(program) in said

    impostor.reply = b"<html>Please log in</html>"
    found, said = names()
    assert found == ["[unknown]"] and "damaged" in said

    impostor.reply = Path("served/app.debug").read_bytes()
    assert names() == (["spin"], "")


def ask_library(identity, offset, servers, **options):
    return run(BUILD / "tests/library_tour", "once", "files=", *[f"servers={servers}"] * bool(servers),
               f"frames:{identity.ljust(40, '0')}+{offset:x}", "!warnings", **options).stdout


def test_the_library_asks_the_servers_of_its_option_alone(program, debuginfod, monkeypatch):
    query = build_id(program), address_of("served/app.debug", "spin")
    url = os.environ["DEBUGINFOD_URLS"]
    assert "no-symbols" in ask_library(*query, None, **debuginfod)
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert ask_library("ab" * 20, 0, url, **debuginfod).splitlines()[0].endswith("no-symbols")
    assert " spin+0x0 " in ask_library(*query, f"{url}/lacks/it {url}/", **debuginfod)
    assert sorted(path.name for path in Path("fetched", query[0]).iterdir()) == ["debuginfo", "executable"]


def test_a_silent_server_does_not_keep_the_library_from_the_next(program, impostor):
    served = Path("mirror/buildid", build_id(program))
    served.mkdir(parents=True)
    shutil.copy("served/app", served / "executable")
    shutil.copy("served/app.debug", served / "debuginfo")
    urls = f"{os.environ['DEBUGINFOD_URLS']} {Path('mirror').resolve().as_uri()}"
    assert " spin+0x0 " in ask_library(build_id(program), address_of("served/app.debug", "spin"), urls)


def test_the_library_refuses_a_wrong_file_and_a_silent_server(program, impostor, monkeypatch):
    query = build_id(program), 0, os.environ["DEBUGINFOD_URLS"] + "/option"
    impostor.reply = spinner("other", "wrong", pages=1).read_bytes()
    assert f"sent a file with build id {build_id('other')}" in ask_library(*query)
    impostor.reply = None
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    assert "ran into the time limit" in ask_library(*query)
    assert {request.split("/")[1] for request in impostor.requests} == {"option"}
    assert not list(Path("fetched", query[0]).iterdir())


def test_vmlinux_and_modules_come_from_the_server(kernel, monkeypatch):
    assert names()[0] == ["[unknown]"] * 2
    with serving(monkeypatch, CORE_ID, MODULE_ID) as inside:
        assert names(**inside) == (["toy_crash"] * 2, "")
        lines = ksym("script", "--no-inline", "-F", "ip,sym,srcline", **inside).stdout
        assert lines.count(toy.place("store")) == 2
        assert ksym("annotate", "toy_crash", **inside).stdout.count("100.00") == 2
        assert Path(ksym("buildid-list", "--find-vmlinux", "-i", "perf.data", **inside).stdout.strip()).samefile(
            next(Path("fetched").glob(f"{CORE_ID}/debuginfo")))


def test_inline_frames_of_the_kernel_and_modules_need_no_flag(kernel):
    files = "--vmlinux", "served/vmlinux", "--module-path", "served"
    assert ksym("script", "-F", "ip,sym", *files).stdout.count(" store (inlined)\n") == 2
    assert "store" not in ksym("script", "-F", "ip,sym", "--no-inline", *files).stdout


def test_inline_frames_alone_start_a_download_only_on_request(impostor):
    path = spinner("app", "spin")
    recording = Recording()
    recording.build_id(path, build_id(path), mode=USER)
    recording.map(path, BASE, 0x100000, pid=1)
    recording.sample(BASE + address_of(path, "spin"), time=1, mode=USER)
    recording.write("perf.data")
    impostor.reply = b""
    assert " spin+" in ksym("script").stdout and "spin" in ksym("report").stdout
    assert not impostor.requests
    ksym("script", "--inline")
    assert impostor.requests


def test_a_log_with_build_ids_is_decoded_from_the_server(kernel, monkeypatch):
    frame = kernel.frame(kernel.line_range("toy_crash", "store")[0])
    log = (f"CPU: 0 PID: 7 Comm: sh Not tainted {toy.RELEASE} #1 {CORE_ID}\n"
           f"RIP: 0010:{frame}\nRIP: 0010:{frame} [toy {MODULE_ID}]\n")
    with serving(monkeypatch, CORE_ID, MODULE_ID) as inside:
        assert ksym("decode", input=log, **inside).stdout.count(toy.place("crash")) == 2


def test_another_kernel_from_the_server_gives_no_name(kernel, impostor):
    impostor.reply = toy.kernel(Path.cwd(), build_id="e2" * 20).path.read_bytes()
    found, said = names()
    assert found == ["[unknown]"] * 2 and "e2" * 20 in said and CORE_ID in said


def test_nothing_is_asked_for_a_file_that_has_its_names(impostor):
    path = spinner("app")
    sample_at(path, [address_of(path, "spin")])
    assert names() == (["spin"], "") and not impostor.requests


def test_a_stalled_server_costs_one_wait(impostor, monkeypatch):
    recording = Recording()
    for pid in range(1, 30):
        recording.build_id(f"/gone/{pid}", f"{pid:02x}" * 20, mode=USER)
        recording.map(f"/gone/{pid}", BASE, 4096, pid=pid)
        recording.sample(BASE, time=pid, pid=pid, mode=USER)
    recording.write("perf.data")

    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    found, said = names("--jobs", "1")
    assert found == ["[unknown]"] * 29 and said.count("time limit") == 1
    assert len(set(impostor.requests)) <= 1


@pytest.mark.parametrize("limit", ["DEBUGINFOD_TIMEOUT", "DEBUGINFOD_MAXTIME"])
def test_a_wait_is_limited_and_not_remembered_as_a_miss(program, impostor, monkeypatch, limit):
    if limit == "DEBUGINFOD_MAXTIME":
        impostor.reply, impostor.trickles = bytes(1 << 20), True
    monkeypatch.setenv(limit, "1")
    result = capped("script", "-G", "-F", "ip,sym")
    assert "[unknown]" in result.stdout and "time limit" in result.stderr

    monkeypatch.delenv(limit)
    impostor.reply, impostor.trickles = Path("served/app.debug").read_bytes(), False
    assert names() == (["spin"], "")
