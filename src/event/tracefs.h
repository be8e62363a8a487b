/* SPDX-License-Identifier: MIT */
/*
 * The running kernel's tracepoints. This does not use libtracefs: only a few files are read, their
 * root must be a parameter for the tests (libtracefs keeps it in a global), and a failure must tell
 * the user which mount or permission is missing.
 */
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

/* `tracepoint` is "system:name", and `part` a file in its directory. */
struct ksym_error *ksym_tracepoint_load(const char *root, const char *tracepoint, const char *part,
					struct ksym_blob *out);
/* The id is an event's `config`. */
struct ksym_error *ksym_tracepoint_id(const char *root, const char *tracepoint, uint64_t *id);

#endif
