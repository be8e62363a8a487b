// SPDX-License-Identifier: MIT
#include "capture/tracefs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/mount.h>

#include "base/cursor.h"
#include "base/file.h"

static bool has_events(const char *root)
{
	char path[PATH_MAX + 16];

	snprintf(path, sizeof(path), "%s/events", root);
	return access(path, F_OK) == 0 || errno == EACCES;
}

bool ksym_tracefs_is_mounted(const struct ksym_system *system, struct ksym_setting *root)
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

struct ksym_error *ksym_tracefs_find(const struct ksym_system *system, struct ksym_setting *root)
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

	KSYM_TRY(ksym_list_folder_if_any(&names, "%s/events/%s", root, system));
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

	KSYM_TRY(ksym_list_folder(&systems, "%s/events", root));
	ksym_vec_for_each(found, &systems) {
		if (fnmatch(system, *found, 0) == 0)
			KSYM_TRY(match_in_system(root, *found, name, out));
	}
	return NULL;
}

static int system_length(const char *tracepoint)
{
	return (int)strcspn(tracepoint, ":");
}

static struct ksym_error *load_part(const char *root, const char *tracepoint, const char *part,
				    struct ksym_blob *out)
{
	int len = system_length(tracepoint);
	KSYM_AUTO(ksym_freep)
	char *path = ksym_format("%s/events/%.*s/%s/%s", root, len, tracepoint,
				 tracepoint + len + (tracepoint[len] == ':'), part);

	KSYM_TRY_ALLOC(path);
	return ksym_file_load(path, KSYM_FILE_STRING, out);
}

struct ksym_error *ksym_tracepoint_id(const char *root, const char *tracepoint, uint64_t *id)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	KSYM_TRY(load_part(root, tracepoint, "id", &text));
	*id = strtoull((const char *)text.data, NULL, 10);
	return NULL;
}

bool ksym_tracepoint_field(const char *root, const char *tracepoint, const char *field,
			   uint32_t *offset)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob format = { 0 };
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = load_part(root, tracepoint, "format", &format);
	KSYM_AUTO(ksym_freep) char *wanted = ksym_format(" %s;\toffset:", field);
	const char *found = err || !wanted ? NULL : strstr((const char *)format.data, wanted);

	if (found)
		*offset = (uint32_t)strtoul(found + strlen(wanted), NULL, 10);
	return found;
}

static void put_u32(struct ksym_buf *out, size_t value)
{
	ksym_buf_put(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void put_u64(struct ksym_buf *out, uint64_t value)
{
	ksym_buf_put(out, &value, sizeof(value));
}

static struct ksym_error *load_file(const char *root, const char *name, struct ksym_blob *out)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/%s", root, name);

	KSYM_TRY_ALLOC(path);
	return ksym_file_load(path, KSYM_FILE_STRING, out);
}

static struct ksym_error *put_ring_format(const char *root, const char *path, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	const char *name = ksym_basename(path);

	KSYM_TRY(load_file(root, path, &text));
	ksym_buf_put(out, name, strlen(name) + 1);
	put_u64(out, text.size);
	ksym_buf_put(out, text.data, text.size);
	return NULL;
}

/* The number of tracepoints at the start of a sorted list that share one system. */
static size_t count_in_system(const char *const *tracepoints, size_t count)
{
	size_t len = (size_t)system_length(tracepoints[0]) + 1, same = 1;

	while (same < count && strncmp(tracepoints[0], tracepoints[same], len) == 0)
		same++;
	return same;
}

static struct ksym_error *put_formats(const char *root, const char *const *tracepoints,
				      size_t count, struct ksym_buf *out)
{
	put_u32(out, count);
	for (size_t i = 0; i < count; i++) {
		KSYM_AUTO(ksym_blob_free) struct ksym_blob format = { 0 };

		KSYM_TRY(load_part(root, tracepoints[i], "format", &format));
		put_u64(out, format.size);
		ksym_buf_put(out, format.data, format.size);
	}
	return NULL;
}

static struct ksym_error *put_systems(const char *root, const char *const *sorted, size_t count,
				      struct ksym_buf *out)
{
	size_t systems = 0;

	for (size_t i = 0; i < count; i += count_in_system(sorted + i, count - i))
		systems++;
	put_u32(out, systems);

	for (size_t i = 0, same; i < count; i += same) {
		same = count_in_system(sorted + i, count - i);
		ksym_buf_put(out, sorted[i], (size_t)system_length(sorted[i]));
		ksym_buf_putc(out, '\0');
		KSYM_TRY(put_formats(root, sorted + i, same, out));
	}
	return NULL;
}

/* Some tracepoints record a constant string as its address. */
static void put_strings(const char *root, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };

	ksym_error_free(load_file(root, "printk_formats", &text));
	put_u32(out, text.size);
	ksym_buf_put(out, text.data, text.size);
}

struct ksym_error *ksym_tracing_data(const char *root, const char *const *tracepoints, size_t count,
				     struct ksym_buf *out)
{
	static const char magic_and_version[] = "\027\010\104tracing0.6";
	KSYM_AUTO(ksym_freep) const char **sorted = calloc(count + 1, sizeof(*sorted));
	size_t distinct = 0;

	KSYM_TRY_ALLOC(sorted);
	memcpy(sorted, tracepoints, count * sizeof(*sorted));
	ksym_sort(sorted, count, sizeof(*sorted), ksym_compare_names);
	for (size_t i = 0; i < count; i++) {
		if (!distinct || !ksym_streq(sorted[distinct - 1], sorted[i]))
			sorted[distinct++] = sorted[i];
	}

	ksym_buf_put(out, magic_and_version, sizeof(magic_and_version));
	ksym_buf_putc(out, KSYM_HOST_BIG_ENDIAN);
	ksym_buf_putc(out, sizeof(long));
	put_u32(out, (size_t)sysconf(_SC_PAGESIZE));
	KSYM_TRY(put_ring_format(root, "events/header_page", out));
	KSYM_TRY(put_ring_format(root, "events/header_event", out));
	put_u32(out, 0); /* ftrace's own events go with the other systems */
	KSYM_TRY(put_systems(root, sorted, distinct, out));
	put_u32(out, 0); /* kallsyms */
	put_strings(root, out);
	put_u64(out, 0); /* saved command names */
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
