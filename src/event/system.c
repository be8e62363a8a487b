// SPDX-License-Identifier: MIT
#include "event/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdarg.h>
#include <sys/syscall.h>

static int call_kernel(void *context KSYM_UNUSED, struct perf_event_attr *attr,
		       const struct ksym_open_request *request)
{
	long fd = syscall(SYS_perf_event_open, attr, request->pid, request->cpu, request->group_fd,
			  request->flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

const struct ksym_system ksym_this_system = {
	.sysfs = "/sys",
	.procfs = "/proc",
	.open_event = call_kernel,
};

/* Formats the calling function's variable arguments into the array `path`. */
#define FORMAT_PATH(path, format)                            \
	do {                                                 \
		va_list args;                                \
                                                             \
		va_start(args, format);                      \
		vsnprintf(path, sizeof(path), format, args); \
		va_end(args);                                \
	} while (0)

static bool read_value(const char *path, struct ksym_sysfs_value *out)
{
	KSYM_AUTO(ksym_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, out->text, sizeof(out->text) - 1);

	if (len < 0)
		return false;
	if (len && out->text[len - 1] == '\n')
		len--;
	out->text[len] = '\0';
	return true;
}

bool ksym_sysfs_value_read(struct ksym_sysfs_value *out, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return read_value(path, out);
}

bool ksym_read_number(int64_t *out, const char *format, ...)
{
	struct ksym_sysfs_value value;
	char path[PATH_MAX], *end;

	FORMAT_PATH(path, format);
	if (!read_value(path, &value))
		return false;
	*out = strtoll(value.text, &end, 0);
	errno = EINVAL;
	return end != value.text;
}

int64_t ksym_kernel_limit(const struct ksym_system *system, const char *name, int64_t otherwise)
{
	int64_t value;

	return ksym_read_number(&value, "%s/sys/kernel/%s", system->procfs, name) ? value
										  : otherwise;
}

struct ksym_error *ksym_load_text(struct ksym_blob *out, const char *format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	return ksym_file_load(path, KSYM_FILE_STRING, out);
}

int ksym_compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct ksym_error *ksym_list_dir(struct ksym_names *out, const char *format, ...)
{
	KSYM_AUTO(closedirp) DIR *dir = NULL;
	const struct dirent *entry;
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	KSYM_TRY(ksym_folder_open(path, &dir));
	while (dir && (entry = readdir(dir))) {
		if (entry->d_name[0] != '.')
			KSYM_TRY_ALLOC(ksym_vec_push(out, strdup(entry->d_name)) &&
				       *ksym_vec_last(out));
	}
	ksym_vec_sort(out, ksym_compare_names);
	return NULL;
}

void ksym_names_free(struct ksym_names *names)
{
	ksym_vec_for_each(name, names)
		free(*name);
	ksym_vec_free(names);
}

struct ksym_error *ksym_numbers_from_dir(struct ksym_numbers *numbers, const char *format, ...)
{
	KSYM_AUTO(closedirp) DIR *dir = NULL;
	const struct dirent *entry;
	char path[PATH_MAX];

	FORMAT_PATH(path, format);
	dir = opendir(path);
	while (dir && (entry = readdir(dir))) {
		const char *name = entry->d_name;
		uint64_t number;

		if (ksym_take_decimal(&name, &number) && !*name && number < INT_MAX)
			KSYM_TRY_ALLOC(ksym_numbers_add(numbers, (int)number));
	}
	return NULL;
}

struct ksym_error *ksym_cpu_list(const struct ksym_system *system, const char *name,
				 struct ksym_numbers *out)
{
	struct ksym_sysfs_value list;

	if (ksym_sysfs_value_read(&list, "%s/devices/system/cpu/%s", system->sysfs, name))
		return ksym_numbers_parse(out, list.text);
	return NULL;
}

struct ksym_error *ksym_online_cpus(const struct ksym_system *system, struct ksym_numbers *out)
{
	KSYM_TRY(ksym_cpu_list(system, "online", out));
	/* A chroot may lack sysfs. */
	for (long cpu = 0, count = out->len ? 0 : sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
		KSYM_TRY_ALLOC(ksym_numbers_add(out, (int)cpu));
	return NULL;
}

bool ksym_find_mount(const struct ksym_system *system, const char *type, const char *option,
		     struct ksym_sysfs_value *out)
{
	char path[PATH_MAX], line[4 * PATH_MAX];
	struct mntent entry;
	bool found = false;
	FILE *table;

	snprintf(path, sizeof(path), "%s/mounts", system->procfs);
	table = setmntent(path, "re");
	if (!table)
		return false;
	while (!found && getmntent_r(table, &entry, line, sizeof(line)))
		found = ksym_streq(entry.mnt_type, type) && (!option || hasmntopt(&entry, option));
	if (found)
		snprintf(out->text, sizeof(out->text), "%s", entry.mnt_dir);
	endmntent(table);
	return found;
}

/* The bit fields follow `read_format`. A big-endian compiler fills each byte from the top. */
static size_t flag_byte(enum ksym_attr_flag flag)
{
	return offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t) + flag / 8;
}

static uint8_t flag_mask(enum ksym_attr_flag flag)
{
	return BYTE_ORDER == BIG_ENDIAN ? 0x80 >> flag % 8 : 1 << flag % 8;
}

bool ksym_attr_has_flag(const struct perf_event_attr *attr, enum ksym_attr_flag flag)
{
	return ((const uint8_t *)attr)[flag_byte(flag)] & flag_mask(flag);
}

void ksym_attr_set_flag(struct perf_event_attr *attr, enum ksym_attr_flag flag, bool on)
{
	uint8_t *byte = (uint8_t *)attr + flag_byte(flag);

	*byte = on ? *byte | flag_mask(flag) : *byte & ~flag_mask(flag);
}

struct ksym_error *ksym_find_cgroup_root(const struct ksym_system *system,
					 struct ksym_sysfs_value *out)
{
	if (ksym_find_mount(system, "cgroup", "perf_event", out) ||
	    ksym_find_mount(system, "cgroup2", NULL, out))
		return NULL;
	return ksym_error_coded(ENOENT, "no cgroup file system is mounted");
}
