#!/bin/sh
# The first process of a test machine. It runs /test.sh in /out, and writes that folder to the disk.
# The functions here are for /test.sh to use.

# step NAME COMMAND...: runs a command that may fail, and keeps its output and status for the test.
step() {
	step_name=/out/$1 step_status=0
	shift
	"$@" >"$step_name.stdout" 2>"$step_name.stderr" || step_status=$?
	echo $step_status >"$step_name.status"
}

# oracle: reads addresses, or pairs of address and size, and prints the kernel's names for them.
oracle() {
	cat >/proc/ksym_oracle
	cat /proc/ksym_oracle
}

/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin HOME=/root
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tracefs tracefs /sys/kernel/tracing
mount -t debugfs debugfs /sys/kernel/debug
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /dev/pts /dev/shm
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
chmod 1777 /tmp /out /dev/shm
modprobe -a virtio_pci virtio_blk ksym_oracle

cd /out || exit
(
	set -e
	# shellcheck source=/dev/null
	. /test.sh
) </dev/null >script.stdout 2>script.stderr
echo $? >script.status

dmesg >/out/dmesg
tar -cf /dev/vda .
sync
poweroff -f
