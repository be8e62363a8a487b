/* SPDX-License-Identifier: MIT */
/* The running kernel's tracepoints. */
#ifndef KSYM_EVENT_TRACEFS_H
#define KSYM_EVENT_TRACEFS_H

#include "base/file.h"
#include "event/system.h"

/*
 * Where tracefs is. If it is not mounted, this mounts it in its usual place when it may. The
 * error says what is missing, and gives the command that fixes it.
 */
struct ksym_error *ksym_tracefs_find(const struct ksym_system *system,
				     struct ksym_sysfs_value *root);
/* The same, but it mounts nothing. */
bool ksym_tracefs_is_mounted(const struct ksym_system *system, struct ksym_sysfs_value *root);

/* Appends "system:name" for each tracepoint that matches both shell patterns. */
struct ksym_error *ksym_tracepoints_match(const char *root, const char *system, const char *name,
					  struct ksym_names *out);

/* `tracepoint` is "system:name", and `part` a file in its folder. */
struct ksym_error *ksym_tracepoint_load(const char *root, const char *tracepoint, const char *part,
					struct ksym_blob *out);
/* The id is an event's `config`. */
struct ksym_error *ksym_tracepoint_id(const char *root, const char *tracepoint, uint64_t *id);
/* Where a field starts in the tracepoint's raw data; false if there is none. */
bool ksym_tracepoint_field(const char *root, const char *tracepoint, const char *field,
			   uint32_t *offset);

#endif
