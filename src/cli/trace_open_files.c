// SPDX-License-Identifier: MIT
/* The descriptors that the target of a live trace has at its start, from /proc. */
#include <dirent.h>
#include <limits.h>

#include "cli/trace_events.h"

/* `pid` 0 is ksym, whose standard descriptors a workload inherits. False if it is not open. */
static bool read_path(int32_t pid, int32_t fd, char path[PATH_MAX])
{
	char link[64];
	ssize_t len;

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid ?: getpid(), fd);
	len = readlink(link, path, PATH_MAX - 1);
	path[KSYM_MAX(len, 0)] = '\0';
	return len > 0;
}

static struct ksym_error *add_file(struct ksym_open_files *files, int32_t pid, int32_t fd)
{
	struct ksym_open_file file = { pid, fd };
	char path[PATH_MAX];

	if (!read_path(pid, fd, path))
		return NULL;
	file.path = ksym_arena_strdup(&files->arena, path);
	KSYM_TRY_ALLOC(file.path && ksym_vec_push(&files->list, file));
	return NULL;
}

static struct ksym_error *add_process(struct ksym_open_files *files, int32_t pid)
{
	struct ksym_error *err = NULL;
	const struct dirent *entry;
	char name[64];
	DIR *directory;

	snprintf(name, sizeof(name), "/proc/%d/fd", pid);
	directory = opendir(name);
	if (!directory)
		return NULL;
	while (!err && (entry = readdir(directory))) {
		if (entry->d_name[0] != '.')
			err = add_file(files, pid, (int32_t)strtol(entry->d_name, NULL, 10));
	}
	closedir(directory);
	return err;
}

struct ksym_error *trace_open_files_read(struct ksym_open_files *files, const char *pids)
{
	uint64_t pid;

	for (int32_t fd = 0; !pids && fd <= STDERR_FILENO; fd++)
		KSYM_TRY(add_file(files, 0, fd));
	for (; pids && ksym_take_decimal(&pids, &pid); pids += *pids == ',') {
		if (pid && pid <= INT32_MAX)
			KSYM_TRY(add_process(files, (int32_t)pid));
	}
	return NULL;
}

void trace_open_files_confirm(struct ksym_open_files *files)
{
	char path[PATH_MAX];

	ksym_vec_for_each(file, &files->list) {
		if (file->pid &&
		    (!read_path(file->pid, file->fd, path) || !ksym_streq(path, file->path)))
			file->path = NULL;
	}
}
