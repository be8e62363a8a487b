// SPDX-License-Identifier: MIT
#include "user/process.h"

#include <fcntl.h>
#include <link.h>
#include <linux/kcmp.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>

#include "user/clock.h"

enum {
	STATUS_SIZE = 8192,
	/* In /proc/PID/stat, counted from the first field after the command's name. */
	PARENT_FIELD = 1,
	FLAGS_FIELD = 6,
	START_TIME_FIELD = 19,
	STACK_FIELD = 25,
	/* Among those flags: the process has not called exec since its fork. */
	PF_FORKNOEXEC = 0x40,
};

static bool read_proc_file(int32_t pid, const char *name, char text[STATUS_SIZE])
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	ssize_t size;

	snprintf(text, STATUS_SIZE, "/proc/%d/%s", pid, name);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? -1 : read(fd, text, STATUS_SIZE - 1);
	text[KSYM_MAX(size, 0)] = '\0';
	return size > 0;
}

bool ksym_process_stat_read(int32_t pid, struct ksym_process_stat *out)
{
	uint64_t values[STACK_FIELD + 1];
	char text[STATUS_SIZE];
	const char *field;

	if (pid <= 0 || !read_proc_file(pid, "stat", text))
		return false;
	field = strrchr(text, ')');
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		field = field ? strchr(field + 1, ' ') : NULL;
		if (!field)
			return false;
		values[i] = strtoull(field, NULL, 10);
	}
	*out = (struct ksym_process_stat){ values[START_TIME_FIELD], values[STACK_FIELD],
					   (int32_t)values[PARENT_FIELD],
					   !(values[FLAGS_FIELD] & PF_FORKNOEXEC) };
	return true;
}

uint64_t ksym_process_started_at(const struct ksym_process_stat *process)
{
	uint64_t tick = KSYM_NSEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK), now = ksym_wall_now();
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return now - KSYM_FILE_TIME(uptime) + process->start_ticks * tick;
}

bool ksym_process_is_running(int32_t pid, int64_t recorded_at)
{
	struct ksym_process_stat stat;

	return ksym_process_stat_read(pid, &stat) &&
	       (!recorded_at ||
		ksym_boot_time() + (int64_t)stat.start_ticks / sysconf(_SC_CLK_TCK) <= recorded_at);
}

bool ksym_process_may_borrow_memory(int32_t pid)
{
	struct ksym_process_stat stat;

	return !ksym_process_stat_read(pid, &stat) ||
	       (!stat.has_execed && syscall(SYS_kcmp, pid, stat.parent, KCMP_VM, 0, 0) <= 0);
}

int32_t ksym_process_inner_pid(int32_t pid)
{
	char text[STATUS_SIZE];
	char *line = read_proc_file(pid, "status", text) ? strstr(text, "\nNStgid:\t") : NULL;

	if (!line)
		return pid;
	*strchrnul(line + 1, '\n') = '\0';
	return (int32_t)strtol(strrchr(line, '\t'), NULL, 10);
}

/* The kernel maps the whole file, which ends with its section headers. */
struct ksym_error *ksym_own_vdso(struct ksym_blob *out)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	void *copy;

	if (!header)
		return ksym_error_coded(ENOENT, "this process has no vdso");
	size = ksym_align_up(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
			     (uint64_t)getpagesize());
	copy = malloc(size);
	KSYM_TRY_ALLOC(copy);
	*out = (struct ksym_blob){ .data = memcpy(copy, header, size), .size = size };
	return NULL;
}
