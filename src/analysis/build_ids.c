// SPDX-License-Identifier: MIT
#include "analysis/build_ids.h"

#include <inttypes.h>

#include "base/escape.h"
#include "elf/file.h"
#include "perfdata/branch.h"
#include "user/user.h"

static struct ksym_error *find_hits(struct ksym_replay *replay, ksym_progress_fn *progress,
				    struct ksym_cache_entries *hits)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };

	KSYM_TRY(ksym_replay_count_samples(replay, progress));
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

/* Appends the header's entries, or only those in `wanted`, and adds their ids to `listed`. */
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

struct ksym_error *ksym_build_ids_of_recording(struct ksym_replay *replay, bool only_hit,
					       ksym_progress_fn *progress,
					       struct ksym_cache_entries *out)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	KSYM_AUTO(ksym_vec_free) struct ksym_cache_entries hits = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map hit_ids = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map listed = { 0 };

	if (!only_hit && !header->is_pipe && header->build_ids.len)
		return add_table(header, NULL, &listed, out);

	KSYM_TRY(find_hits(replay, progress, &hits));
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

static struct ksym_error *locate_branches(void *context KSYM_UNUSED, struct ksym_worker *worker,
					  const struct ksym_sample *sample)
{
	for (uint32_t i = 0; i < ksym_branch_count(&sample->fields); i++) {
		struct ksym_branch_entry branch = ksym_branch_at(&sample->fields, i);
		struct ksym_frame *frame;

		KSYM_TRY(ksym_worker_locate_code(worker, sample, branch.from, &frame));
		KSYM_TRY(ksym_worker_locate_code(worker, sample, branch.to, &frame));
	}
	return NULL;
}

struct ksym_error *ksym_build_ids_of_chains(struct ksym_replay *replay, ksym_progress_fn *progress,
					    struct ksym_cache_entries *out)
{
	const struct ksym_visitor visitor = { .max_depth = KSYM_WHOLE_CHAIN,
					      .merges_unmapped = true,
					      .sample = locate_branches,
					      .progress = progress };
	KSYM_AUTO(ksym_map_free) struct ksym_map listed = { 0 };
	size_t count;

	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_replay_name_frames(replay, &count));
	for (uint32_t id = 0; id < count; id++) {
		struct ksym_image *image = ksym_replay_frame(replay, id)->location.image;
		struct ksym_cache_entry entry = { image->path, ksym_image_cache_id(image) };

		if (entry.id.size && !ksym_map_get(&listed, id_key(&entry.id)))
			KSYM_TRY_ALLOC(ksym_vec_push(out, entry) &&
				       ksym_map_put(&listed, id_key(&entry.id), image));
	}
	ksym_vec_sort(out, ksym_cache_entry_compare);
	return NULL;
}

void ksym_build_ids_put(struct ksym_buf *out, const struct ksym_cache_entries *entries)
{
	ksym_vec_for_each(entry, entries) {
		ksym_buf_printf_printable(out, "%-*s %s", 2 * KSYM_BUILD_ID_MAX,
					  ksym_build_id_format(&entry->id).hex, entry->name);
		ksym_buf_putc(out, '\n');
	}
}

/* The lowest and highest address of an image's regions; both 0 if it has none. */
static struct ksym_region image_extent(const struct ksym_kernel *kernel,
				       const struct ksym_image *image)
{
	struct ksym_region extent = { 0 };
	size_t count;
	const struct ksym_kernel_region *regions = ksym_kernel_regions(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (regions[i].region.image != image)
			continue;
		if (!extent.image)
			extent = regions[i].region;
		extent.end = KSYM_MAX(extent.end, regions[i].region.end);
	}
	return extent;
}

void ksym_build_ids_put_kernel_maps(struct ksym_buf *out, const struct ksym_kernel *kernel)
{
	size_t count;
	struct ksym_image *const *images = ksym_kernel_images(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		struct ksym_region extent;

		if (images[i]->kind != KSYM_IMAGE_KERNEL && images[i]->kind != KSYM_IMAGE_MODULE)
			continue;
		extent = image_extent(kernel, images[i]);
		ksym_buf_printf_printable(out, "%-*s %16" PRIx64 " %16" PRIx64 " %s",
					  2 * KSYM_BUILD_ID_MAX,
					  ksym_build_id_format(&images[i]->build_id).hex,
					  extent.start, extent.end, images[i]->path);
		ksym_buf_putc(out, '\n');
	}
}

static struct ksym_error *list_places_tried(const struct ksym_kernel_identity *identity,
					    const struct ksym_image *core)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf places = { 0 };

	ksym_vec_for_each(verdict, &core->verdicts) {
		if (ksym_streq(verdict->kind, "vmlinux"))
			ksym_buf_printf(&places, "\n%s: %s", verdict->path, verdict->why);
	}
	return ksym_error_coded(
		ENOENT, "no vmlinux matches kernel %s (build id %s)%s%s",
		identity->release ? identity->release : "of unknown release",
		identity->build_id.size ? ksym_build_id_format(&identity->build_id).hex : "unknown",
		places.len ? "; tried" : "", ksym_buf_string(&places));
}

struct ksym_error *ksym_matching_vmlinux(const struct ksym_kernel *kernel, const char **path)
{
	static const enum ksym_object_use uses[] = { KSYM_OBJECT_DEBUG, KSYM_OBJECT_CODE };
	size_t count;
	struct ksym_image *core = ksym_kernel_images(kernel, &count)[0];
	struct ksym_region text = image_extent(kernel, core);

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
		struct ksym_object object;
		struct ksym_error *err = ksym_image_object(core, text.start, uses[i], &object);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		/* The code may also have come from the kernel's memory. */
		if (!err && ksym_elf_section_of_type(object.elf, SHT_SYMTAB)) {
			*path = object.elf->path;
			return NULL;
		}
		ksym_error_free(err);
	}
	return list_places_tried(ksym_kernel_identity(kernel), core);
}
