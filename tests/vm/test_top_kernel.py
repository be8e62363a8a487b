"""`ksym top` on a whole machine, while one module replaces another."""

import re
from pathlib import Path

import pytest

from support import vm

SCRIPT = r"""
    wait_for() {
        tries=0
        until eval "$1"; do
            tries=$((tries + 1))
            [ $tries -lt 400 ] || { eval "$2"; return 1; }
            sleep 0.5
        done
    }
    on_screen() {
        wait_for "$2; tmux capture-pane -p >$1; grep -q '$3' $1" "cat $1 >&2"
    }
    mkdir -p /dev/pts
    mountpoint -q /dev/pts || mount -t devpts devpts /dev/pts
    export LC_ALL=C.UTF-8

    ksym top --stdio -F 200 -d 1 -z >text 2>text-errors &
    text=$!
    tmux -f /dev/null new-session -d -x 120 -y 40 'TERM=screen ksym top -F 200 -d 1; echo "ended: $?"; cat'
    on_screen started : 'samples unnamed'
    wait_for 'grep -q Overhead text' 'cat text-errors >&2'

    modprobe ksym_hot
    on_screen first 'echo text 500 >/proc/ksym_hot' hot_text
    wait_for 'echo text 500 >/proc/ksym_hot; grep -q hot_text text' :
    rmmod ksym_hot
    modprobe ksym_next
    on_screen second 'echo 500 >/proc/ksym_next' next_text
    wait_for 'echo 500 >/proc/ksym_next; grep -q next_text text' :
    tmux send-keys q
    on_screen ended : 'ended: '
    tmux kill-server
    kill $text
    wait $text

    ksym kvm --host top -F 200 -d 1 >kvm 2>kvm-errors &
    wait_for 'echo 500 >/proc/ksym_next; grep -q next_text kvm' 'cat kvm-errors >&2'
    kill $!
    wait $!
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    wanted = [*Path("/usr/lib/locale/C.utf8").rglob("*"), *Path("/lib/terminfo").rglob("screen")]
    return vm.boot(tmp_path_factory.mktemp("vm"), SCRIPT, programs=["tmux"],
                   files={str(path): path for path in wanted if path.is_file()})


def test_the_screen_follows_modules(machine):
    assert re.search(r"\[ksym_hot\] +\[k\] hot_text", machine.read("first"))
    assert re.search(r"\[ksym_next\] +\[k\] next_text", machine.read("second"))
    assert "ended: 0" in machine.read("ended")


def test_no_name_comes_from_the_other_module(machine):
    rows = set(re.findall(r"\[ksym_(hot|next)\] +\[k\] (hot|next)_text", machine.read("text")))
    assert rows == {("hot", "hot"), ("next", "next")}


def test_kvm_top_can_include_the_host(machine):
    assert re.search(r"\[ksym_next\] +\[k\] next_text", machine.read("kvm"))
