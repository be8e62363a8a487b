// SPDX-License-Identifier: MIT
#include "analysis/explain.h"

#include <inttypes.h>

#include "api/result.h"
#include "replay/trace_fields.h"
#include "space/data.h"

static struct ksym_explained_image *find_image(const struct ksym_explanation *explanation,
					       const struct ksym_image *image)
{
	return ksym_map_get(&explanation->by_image, (uintptr_t)image);
}

/* NULL if out of memory. */
static struct ksym_explained_image *add_image(struct ksym_explanation *explanation,
					      struct ksym_explained_images *list,
					      struct ksym_image *image)
{
	struct ksym_explained_image *added = ksym_arena_alloc(&explanation->arena, sizeof(*added));

	if (!added || !ksym_map_put(&explanation->by_image, (uintptr_t)image, added) ||
	    !ksym_vec_push(list, added))
		return NULL;
	added->image = image;
	return added;
}

static struct ksym_error *add_kernel(struct ksym_explanation *explanation, int32_t vmm_pid,
				     const struct ksym_kernel *kernel)
{
	struct ksym_explained_kernel added = { vmm_pid, ksym_kernel_identity(kernel) };
	size_t image_count, region_count;
	struct ksym_image *const *images = ksym_kernel_images(kernel, &image_count);
	const struct ksym_kernel_region *regions = ksym_kernel_regions(kernel, &region_count);

	KSYM_TRY_ALLOC(ksym_vec_push(&explanation->kernels, added));
	for (size_t i = 0; i < image_count; i++)
		KSYM_TRY_ALLOC(add_image(explanation, &ksym_vec_last(&explanation->kernels)->images,
					 images[i]));

	for (size_t i = 0; i < region_count; i++) {
		struct ksym_explained_image *owner =
			find_image(explanation, regions[i].region.image);

		if (owner)
			KSYM_TRY_ALLOC(ksym_vec_push(&owner->regions, &regions[i]));
	}
	return NULL;
}

/* An image's sections and verdicts are complete only once it is loaded. */
static struct ksym_error *load_image(struct ksym_explained_image *explained)
{
	struct ksym_image *image = explained->image;

	if (image->kind != KSYM_IMAGE_KERNEL && image->kind != KSYM_IMAGE_MODULE)
		return ksym_image_load(image);
	return ksym_kernel_image_sections(image, &explained->sections, &explained->section_count);
}

static struct ksym_error *keep_text(struct ksym_explanation *explanation, struct ksym_buf *text,
				    const char **out)
{
	*out = ksym_arena_strdup(&explanation->arena, ksym_buf_string(text));
	KSYM_TRY_ALLOC(*out && !text->failed);
	text->len = 0;
	return NULL;
}

/* Suggests `report`, or for a reply `resolve`, with the user's flags and the hint's files. */
static struct ksym_error *make_fix(struct ksym_explanation *explanation,
				   const struct ksym_miss_stat *miss_stat,
				   const struct ksym_reply *reply, struct ksym_explained_fix *fix)
{
	const struct ksym_resolver *resolver = explanation->resolver;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_hint *hint = ksym_hint_find(explanation->replay, miss_stat);

	*fix = (struct ksym_explained_fix){ .where = hint->where, .command = hint->command };
	ksym_hint_put(&text, explanation->symbol_opts, explanation->replay, miss_stat);
	KSYM_TRY(keep_text(explanation, &text, &fix->advice));
	if (!hint->where)
		return NULL;

	if (!reply)
		ksym_hint_put_boot_image(&text, explanation->symbol_opts, explanation->replay,
					 explanation->input, hint);
	if (text.len || text.failed)
		KSYM_TRY(keep_text(explanation, &text, &fix->with_boot_image));
	ksym_hint_put_copying(&text, hint);
	KSYM_TRY(keep_text(explanation, &text, &fix->copying));

	ksym_buf_puts(&text, reply ? "ksym resolve" : "ksym report");
	ksym_hint_put_flags(&text, explanation->symbol_opts, explanation->input, hint);
	if (reply && resolver->vmm_pid != KSYM_HOST)
		ksym_buf_printf(&text, " --guest %d", resolver->vmm_pid);
	if (reply && resolver->time != KSYM_TIME_END) {
		ksym_buf_puts(&text, " --time ");
		ksym_buf_put_seconds(&text, resolver->time);
	}
	if (reply)
		ksym_buf_printf(&text, " 0x%" PRIx64, reply->result.address);
	return keep_text(explanation, &text, &fix->command);
}

static struct ksym_error *add_miss_stat(struct ksym_explanation *explanation,
					const struct ksym_miss_stat *miss_stat)
{
	struct ksym_explained_image *image = find_image(explanation, miss_stat->image);
	struct ksym_explained_miss miss = { .miss_stat = *miss_stat };

	if (!image && miss_stat->image->kind != KSYM_IMAGE_UNKNOWN) {
		image = add_image(explanation, &explanation->user_images, miss_stat->image);
		KSYM_TRY_ALLOC(image);
	}
	if (image) {
		image->samples += miss_stat->samples;
		image->unnamed += miss_stat->reason ? miss_stat->samples : 0;
		KSYM_TRY(load_image(image));
	}
	if (!miss_stat->reason)
		return NULL;

	explanation->unnamed += miss_stat->samples;
	KSYM_TRY(make_fix(explanation, miss_stat, NULL, &miss.fix));
	KSYM_TRY_ALLOC(ksym_vec_push(&explanation->misses, miss));
	return NULL;
}

static struct ksym_error *add_recorded_kernel(struct ksym_explanation *explanation, int32_t vmm_pid)
{
	struct ksym_kernel *kernel;
	struct ksym_explained_images *images;

	KSYM_TRY(ksym_replay_kernel(explanation->replay, vmm_pid, &kernel));
	KSYM_TRY(add_kernel(explanation, vmm_pid, kernel));

	/* Of the modules, only those with samples are worth opening. */
	images = &ksym_vec_last(&explanation->kernels)->images;
	return images->len ? load_image(images->at[0]) : NULL;
}

static struct ksym_error *count_fields(void *replay, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	struct ksym_tracepoint *tracepoint;

	KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(replay), sample->fields.event,
				      &tracepoint));
	return tracepoint ? ksym_worker_count_code_fields(worker, sample, tracepoint) : NULL;
}

static struct ksym_error *add_field_misses(struct ksym_explanation *explanation)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats stats = { 0 };

	KSYM_TRY(ksym_replay_field_stats(explanation->replay, &stats));
	ksym_vec_for_each(stat, &stats) {
		struct ksym_explained_miss miss = { .miss_stat = *stat };

		if (!stat->reason)
			continue;
		KSYM_TRY(make_fix(explanation, stat, NULL, &miss.fix));
		KSYM_TRY_ALLOC(ksym_vec_push(&explanation->field_misses, miss));
	}
	return NULL;
}

struct ksym_error *ksym_explanation_of_recording(struct ksym_explanation *explanation,
						 ksym_progress_fn *progress)
{
	struct ksym_replay *replay = explanation->replay;
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };
	const struct ksym_visitor visitor = { KSYM_ORDER_ANY, .context = replay,
					      .sample = count_fields, .progress = progress };
	const int32_t *guests;
	size_t guest_count;

	KSYM_TRY(ksym_replay_run(replay, &visitor));
	KSYM_TRY(ksym_replay_miss_stats(replay, &miss_stats));
	explanation->recording = ksym_replay_path(replay);
	explanation->totals = ksym_replay_totals(replay);

	KSYM_TRY(add_recorded_kernel(explanation, KSYM_HOST));
	guests = ksym_replay_guests(replay, &guest_count);
	for (size_t i = 0; i < guest_count; i++)
		KSYM_TRY(add_recorded_kernel(explanation, guests[i]));

	ksym_vec_for_each(miss_stat, &miss_stats)
		KSYM_TRY(add_miss_stat(explanation, miss_stat));
	return add_field_misses(explanation);
}

static struct ksym_error *fill_reply(struct ksym_explanation *explanation,
				     struct ksym_explained_reply *out)
{
	const struct ksym_result *result = &out->reply->result;
	const struct ksym_resolver *resolver = explanation->resolver;
	const struct ksym_miss_stat miss_stat = {
		.image = out->reply->is_data ? ksym_data_image(&out->reply->data)
					     : ksym_result_location(result).image,
		.mode = resolver->vmm_pid == KSYM_HOST ? KSYM_MODE_KERNEL : KSYM_MODE_GUEST_KERNEL,
		.reason = result->reason,
		.trust = result->trust,
	};
	size_t count;
	const struct ksym_kernel_region *regions = ksym_kernel_regions(resolver->kernel, &count);

	for (size_t i = 0; out->reply->has_address && i < count; i++) {
		if (regions[i].region.start <= result->address &&
		    result->address < regions[i].region.end)
			KSYM_TRY_ALLOC(ksym_vec_push(&out->history, &regions[i]));
	}

	/* For an unmapped address, show vmlinux: its verdicts may give the cause. */
	out->image = find_image(explanation, miss_stat.image);
	if (!out->image && !result->symbol && !out->reply->is_data && !out->history.len &&
	    explanation->kernels.at[0].images.len)
		out->image = explanation->kernels.at[0].images.at[0];
	if (out->image)
		KSYM_TRY(load_image(out->image));

	/* Without a recording, do not advise to record again. */
	if (!result->reason || out->reply->is_data ||
	    (!explanation->recording && ksym_hint_find(explanation->replay, &miss_stat)->command))
		return NULL;
	return make_fix(explanation, &miss_stat, out->reply, &out->fix);
}

struct ksym_error *ksym_explanation_of_kernel(struct ksym_explanation *explanation,
					      const struct ksym_replies *replies)
{
	const struct ksym_resolver *resolver = explanation->resolver = replies->resolver;

	if (explanation->replay)
		explanation->recording = ksym_replay_path(explanation->replay);
	KSYM_TRY(add_kernel(explanation, resolver->vmm_pid, resolver->kernel));

	ksym_vec_for_each(reply, &replies->list) {
		KSYM_TRY_ALLOC(ksym_vec_push(&explanation->replies,
					     (struct ksym_explained_reply){ reply }));
		KSYM_TRY(fill_reply(explanation, ksym_vec_last(&explanation->replies)));
	}
	if (!replies->list.len) {
		ksym_vec_for_each(image, &explanation->kernels.at[0].images)
			KSYM_TRY(load_image(*image));
	}
	return NULL;
}

void ksym_explanation_free(struct ksym_explanation *explanation)
{
	struct ksym_explained_image *image;

	ksym_map_for_each(image, &explanation->by_image.index)
		ksym_vec_free(&image->regions);
	ksym_vec_for_each(kernel, &explanation->kernels)
		ksym_vec_free(&kernel->images);
	ksym_vec_for_each(reply, &explanation->replies)
		ksym_vec_free(&reply->history);

	ksym_vec_free(&explanation->kernels);
	ksym_vec_free(&explanation->user_images);
	ksym_vec_free(&explanation->misses);
	ksym_vec_free(&explanation->field_misses);
	ksym_vec_free(&explanation->replies);
	ksym_map_free(&explanation->by_image);
	ksym_arena_free(&explanation->arena);
}
