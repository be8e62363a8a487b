// SPDX-License-Identifier: MIT
/* Writes perf's "tracing data", which perfdata/tracing.h reads. */
#include "event/tracefs.h"
#include "perfdata/encode.h"
#include "record/internal.h"

static int system_length(const char *tracepoint)
{
	return (int)strcspn(tracepoint, ":");
}

static struct ksym_error *put_ring_format(const char *root, const char *path, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	const char *name = ksym_basename(path);

	KSYM_TRY(ksym_load_text(&text, "%s/%s", root, path));
	ksym_buf_put(out, name, strlen(name) + 1);
	ksym_put_u64(out, text.size, false);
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
	ksym_put_u32(out, count, false);
	for (size_t i = 0; i < count; i++) {
		KSYM_AUTO(ksym_blob_free) struct ksym_blob format = { 0 };

		KSYM_TRY(ksym_tracepoint_load(root, tracepoints[i], "format", &format));
		ksym_put_u64(out, format.size, false);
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
	ksym_put_u32(out, systems, false);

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

	ksym_error_free(ksym_load_text(&text, "%s/printk_formats", root));
	ksym_put_u32(out, text.size, false);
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
	ksym_put_u32(out, (size_t)sysconf(_SC_PAGESIZE), false);
	KSYM_TRY(put_ring_format(root, "events/header_page", out));
	KSYM_TRY(put_ring_format(root, "events/header_event", out));
	ksym_put_u32(out, 0, false); /* ftrace's own events go with the other systems */
	KSYM_TRY(put_systems(root, sorted, distinct, out));
	ksym_put_u32(out, 0, false); /* kallsyms */
	put_strings(root, out);
	ksym_put_u64(out, 0, false); /* saved command names */
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
