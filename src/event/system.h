/* SPDX-License-Identifier: MIT */
/* The running machine: sysfs, procfs and perf_event_open(2). */
#ifndef KSYM_EVENT_SYSTEM_H
#define KSYM_EVENT_SYSTEM_H

#include <linux/perf_event.h>

#include "base/file.h"
#include "base/intervals.h"

/* numbers.c: sets of process, thread or CPU numbers. */

/* Sorted and distinct. All zeros is empty. */
KSYM_DEFINE_VEC(ksym_numbers, int);

KSYM_MUST_USE bool ksym_numbers_add(struct ksym_numbers *numbers, int number);
bool ksym_numbers_has(const struct ksym_numbers *numbers, int number);
/* Adds a list such as "0-3,8". */
struct ksym_error *ksym_numbers_parse(struct ksym_numbers *numbers, const char *list);

/* The arguments of perf_event_open(2) besides the attributes. */
struct ksym_open_request {
	int pid, cpu, group_fd;
	unsigned long flags;
};

/* Flags of the attributes that Linux 6.19 added, which older headers lack. */
enum ksym_attr_flag {
	KSYM_DEFER_CALLCHAIN = 38,
	KSYM_DEFER_OUTPUT,
};

bool ksym_attr_has_flag(const struct perf_event_attr *attr, enum ksym_attr_flag flag);
void ksym_attr_set_flag(struct perf_event_attr *attr, enum ksym_attr_flag flag, bool on);

/* Tests substitute their own directories and system call. */
struct ksym_system {
	const char *sysfs, *procfs;
	const char *tracefs; /* NULL: look for it */
	/* Gives a descriptor, or a negative errno value. */
	int (*open_event)(void *context, struct perf_event_attr *attr,
			  const struct ksym_open_request *request);
	void *context;
};

extern const struct ksym_system ksym_this_system;

/* The contents of a small file such as those of sysfs, without the line break at the end. */
struct ksym_sysfs_value {
	char text[4096];
};

/* Each takes the path as a format, and gives false with errno set if it cannot be read. */
bool ksym_sysfs_value_read(struct ksym_sysfs_value *out, const char *format, ...) KSYM_PRINTF(2, 3);
bool ksym_read_number(int64_t *out, const char *format, ...) KSYM_PRINTF(2, 3);

/* A number in /proc/sys/kernel, or `otherwise`. */
int64_t ksym_kernel_limit(const struct ksym_system *system, const char *name, int64_t otherwise);

/* A whole file, as a string. */
struct ksym_error *ksym_load_text(struct ksym_blob *out, const char *format, ...) KSYM_PRINTF(2, 3);

/* Strings from malloc(). All zeros is empty. */
KSYM_DEFINE_VEC(ksym_names, char *);

/* The sorted names in a directory, but for dot files. An unreadable directory has none. */
struct ksym_error *ksym_list_dir(struct ksym_names *out, const char *format, ...) KSYM_PRINTF(2, 3);
void ksym_names_free(struct ksym_names *names);
/* For sorting an array of strings. */
int ksym_compare_names(const void *a, const void *b);

/* Adds those names in a directory that are numbers. A directory that cannot be read has none. */
struct ksym_error *ksym_numbers_from_dir(struct ksym_numbers *numbers, const char *format, ...)
	KSYM_PRINTF(2, 3);

/* Adds the CPUs that sysfs lists as "present" or "possible", if it can be read. */
struct ksym_error *ksym_cpu_list(const struct ksym_system *system, const char *name,
				 struct ksym_numbers *out);
struct ksym_error *ksym_online_cpus(const struct ksym_system *system, struct ksym_numbers *out);

/* Where the first file system of a type is mounted, with `option` unless that is NULL. */
bool ksym_find_mount(const struct ksym_system *system, const char *type, const char *option,
		     struct ksym_sysfs_value *out);
/* Where the cgroups of the perf_event controller are mounted. */
struct ksym_error *ksym_find_cgroup_root(const struct ksym_system *system,
					 struct ksym_sysfs_value *out);

#endif
