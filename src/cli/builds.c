// SPDX-License-Identifier: MIT
#include "cli/builds.h"

#include "api/resolver.h"
#include "base/escape.h"
#include "cli/terminal.h"

static struct ksym_error *find_hits(struct ksym_replay *replay, struct ksym_cache_entries *hits)
{
	struct ksym_visitor visitor = ksym_idle_visitor;
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };

	visitor.progress = progress_show;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_replay_miss_stats(replay, &miss_stats));
	ksym_vec_for_each(miss_stat, &miss_stats) {
		const struct ksym_image *image = miss_stat->image;
		struct ksym_cache_entry hit = { image->path, image->build_id };

		if (image->kind != KSYM_IMAGE_UNKNOWN)
			KSYM_TRY_ALLOC(ksym_vec_push(hits, hit));
	}
	ksym_vec_sort(hits, ksym_cache_entry_compare);
	return NULL;
}

static uint64_t id_key(const struct ksym_build_id *id)
{
	return ksym_hash_bytes(id->bytes, sizeof(id->bytes), 0);
}

/* With `wanted`, only the entries whose id is in it. Each id that is given goes into `listed`. */
static struct ksym_error *add_table(const struct ksym_perf_header *header,
				    const struct ksym_map *wanted, struct ksym_map *listed,
				    struct ksym_cache_entries *out)
{
	ksym_vec_for_each(at, &header->build_ids) {
		struct ksym_cache_entry entry = { (*at)->path, (*at)->id };

		if (!wanted || ksym_map_get(wanted, id_key(&entry.id)))
			KSYM_TRY_ALLOC(ksym_vec_push(out, entry) &&
				       ksym_map_put(listed, id_key(&entry.id), *at));
	}
	return NULL;
}

struct ksym_error *builds_of_recording(struct session *session, bool only_hit,
				       struct ksym_cache_entries *out)
{
	const struct ksym_perf_header *header = ksym_replay_header(session->replay);
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries hits = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map hit_ids = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map listed = { 0 };

	session->shows_no_names = true;
	session->symbols.symbol_opts.debuginfod_urls = NULL;
	if (!only_hit && !header->is_pipe && header->build_ids.len)
		return add_table(header, NULL, &listed, out);

	KSYM_TRY(find_hits(session->replay, &hits));
	ksym_vec_for_each(hit, &hits) {
		if (hit->id.size)
			KSYM_TRY_ALLOC(ksym_map_put(&hit_ids, id_key(&hit->id), hit));
	}

	/* The table goes first: it has perf's order, and the paths of modules. */
	KSYM_TRY(add_table(header, only_hit ? &hit_ids : NULL, &listed, out));
	ksym_vec_for_each(hit, &hits) {
		bool repeats = hit > hits.at && ksym_cache_entry_compare(hit - 1, hit) == 0;

		if (!repeats && !(hit->id.size && ksym_map_get(&listed, id_key(&hit->id))))
			KSYM_TRY_ALLOC(ksym_vec_push(out, *hit));
	}
	return NULL;
}

struct ksym_error *builds_print(const struct ksym_cache_entries *builds)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_vec_for_each(build, builds) {
		ksym_buf_printf(&text, "%-*s ", 2 * KSYM_BUILD_ID_MAX,
				ksym_build_id_format(&build->id).hex);
		ksym_buf_put_printable(&text, build->name);
		ksym_buf_putc(&text, '\n');
	}
	return stdout_drain(&text);
}
