"""Fetching by build id, from a real debuginfod and from servers that misbehave, all on loopback."""

import http.server
import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from support.programs import ksym, need
from support.recording import USER, Recording
from support.user_code import BASE, address_of, build_id, names, sample_at, spinner, split_debug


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


def wait_for(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            return opener.open(url).close()
        except OSError:
            time.sleep(0.1)
    pytest.fail(f"{url} was never served")


@pytest.fixture
def debuginfod(program, monkeypatch):
    need("debuginfod")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(["debuginfod", "-p", str(port), "-d", "index", "-F", Path("served").resolve()],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for kind in "debuginfo", "executable":
                wait_for(f"http://127.0.0.1:{port}/buildid/{build_id(program)}/{kind}")
            monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
            yield
        finally:
            server.kill()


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
            self.wfile.write(server.reply)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], None
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        yield server
        over.set()
        server.shutdown()


def test_names_and_lines_come_from_the_server(program, debuginfod, monkeypatch):
    assert names() == (["spin"], "")
    assert "stdin>:" in ksym("script", "-F", "ip,sym,srcline").stdout
    program.unlink()
    assert names() == (["spin"], "")

    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert names()[0] == ["[unknown]"]


def test_a_file_that_the_server_lacks(debuginfod):
    other = spinner("other", "elsewhere", pages=1)
    sample_at(other, [address_of(other, "elsewhere")])
    other.unlink()
    assert names()[0] == ["[unknown]"]
    assert "no symbol server has it" in ksym("explain").stdout


def test_a_wrong_file_is_refused_and_not_remembered(program, impostor):
    impostor.reply = spinner("other", "wrong", pages=1).read_bytes()
    found, said = names()
    assert found == ["[unknown]"] and build_id("other") in said and build_id(program) in said

    impostor.reply = b"<html>Please log in</html>"
    found, said = names()
    assert found == ["[unknown]"] and "damaged" in said

    impostor.reply = Path("served/app.debug").read_bytes()
    assert names() == (["spin"], "")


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
