"""How examples/example.data was made, in the tests' virtual machine. From tests/:

    /usr/bin/python3 -m data.make_example FILE

The shipped file is also the proof that snapshot format 1 still opens: keep it, and add others.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from support import vm

SCRIPT = """
    cat >/tmp/load <<'END'
        sleep 3
        modprobe ksym_hot
        sleep 2
        for loop in text noinstr unlikely; do echo $loop 400 >/proc/ksym_hot; done
        rmmod ksym_hot
        sleep 2
        modprobe ksym_next
        sleep 2
        echo 500 >/proc/ksym_next
        rmmod ksym_next
        hot_bpf 600 count_packets
        dd if=/dev/urandom of=/tmp/file bs=64k count=200
        for round in 1 2 3; do cp /tmp/file /tmp/copy; ls -lR /sys/devices/system; rm /tmp/copy; done
    END
    ksym record -g -z -e cpu-clock:k -o example.data --self-contained -F 500 -- sh /tmp/load >/dev/null
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        machine = vm.boot(Path(folder), SCRIPT)
        machine.step("script")
        shutil.copyfile(machine.out / "example.data", sys.argv[1])
