// SPDX-License-Identifier: MIT
#include "event/tracefs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/mount.h>

static bool has_events(const char *root)
{
	char path[PATH_MAX + 16];

	snprintf(path, sizeof(path), "%s/events", root);
	return access(path, F_OK) == 0 || errno == EACCES;
}

bool ksym_tracefs_is_mounted(const struct ksym_system *system, struct ksym_sysfs_value *root)
{
	if (system->tracefs) {
		snprintf(root->text, sizeof(root->text), "%s", system->tracefs);
		return has_events(root->text);
	}
	if (ksym_find_mount(system, "tracefs", NULL, root))
		return true;
	if (!ksym_find_mount(system, "debugfs", NULL, root))
		return false;
	strncat(root->text, "/tracing", sizeof(root->text) - strlen(root->text) - 1);
	return has_events(root->text);
}

struct ksym_error *ksym_tracefs_find(const struct ksym_system *system,
				     struct ksym_sysfs_value *root)
{
	char events[PATH_MAX + 16];

	if (!ksym_tracefs_is_mounted(system, root)) {
		snprintf(root->text, sizeof(root->text), "%s/kernel/tracing", system->sysfs);
		if (system->tracefs ||
		    mount("nodev", root->text, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
			return ksym_error_coded(ENOENT,
						"tracefs is not mounted; to mount it:\n"
						"sudo mount -t tracefs nodev %s",
						root->text);
	}

	snprintf(events, sizeof(events), "%s/events", root->text);
	if (faccessat(AT_FDCWD, events, R_OK | X_OK, AT_EACCESS))
		return ksym_error_coded(EACCES,
					"this user may not read %s; run ksym with sudo, or:\n"
					"sudo mount -o remount,mode=750,gid=%u %s",
					events, (unsigned int)getgid(), root->text);
	return NULL;
}

static struct ksym_error *match_in_system(const char *root, const char *system, const char *pattern,
					  struct ksym_names *out)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	KSYM_TRY(ksym_list_dir(&names, "%s/events/%s", root, system));
	ksym_vec_for_each(name, &names) {
		int64_t id;

		if (fnmatch(pattern, *name, 0) != 0)
			continue;
		/* Beside the events lie control files, and events that only ftrace can use. */
		if (!ksym_read_number(&id, "%s/events/%s/%s/id", root, system, *name) &&
		    errno != EACCES)
			continue;
		KSYM_TRY_ALLOC(ksym_vec_push(out, ksym_format("%s:%s", system, *name)) &&
			       *ksym_vec_last(out));
	}
	return NULL;
}

struct ksym_error *ksym_tracepoints_match(const char *root, const char *system, const char *name,
					  struct ksym_names *out)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names systems = { 0 };

	KSYM_TRY(ksym_list_dir(&systems, "%s/events", root));
	ksym_vec_for_each(found, &systems) {
		if (fnmatch(system, *found, 0) == 0)
			KSYM_TRY(match_in_system(root, *found, name, out));
	}
	return NULL;
}

struct ksym_error *ksym_tracepoint_load(const char *root, const char *tracepoint, const char *part,
					struct ksym_blob *out)
{
	int len = (int)strcspn(tracepoint, ":");

	return ksym_load_text(out, "%s/events/%.*s/%s/%s", root, len, tracepoint,
			      tracepoint + len + (tracepoint[len] == ':'), part);
}

struct ksym_error *ksym_tracepoint_id(const char *root, const char *tracepoint, uint64_t *id)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	KSYM_TRY(ksym_tracepoint_load(root, tracepoint, "id", &text));
	*id = strtoull((const char *)text.data, NULL, 10);
	return NULL;
}
