// SPDX-License-Identifier: MIT
#include "user/process.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

enum {
	STATUS_SIZE = 8192,
	/* In /proc/PID/stat, counted from the first field after the command's name. */
	START_TIME_FIELD = 19,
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

bool ksym_process_is_running(int32_t pid, int64_t recorded_at)
{
	char text[STATUS_SIZE];
	const char *field;

	if (pid <= 0 || !read_proc_file(pid, "stat", text))
		return false;
	field = strrchr(text, ')');
	for (int i = 0; field && i <= START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');

	return field &&
	       (!recorded_at ||
		ksym_boot_time() + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) <= recorded_at);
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
