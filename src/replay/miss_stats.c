// SPDX-License-Identifier: MIT
/* Counts of samples by image and by the reason for a missing name, for the warnings. */
#include "replay/internal.h"

struct ksym_totals ksym_replay_totals(const struct ksym_replay *replay)
{
	const struct ksym_sideband *sideband = &replay->sideband;
	struct ksym_totals totals = {
		.lost_samples = ksym_add_saturated(
			KSYM_MAX(sideband->lost_in_rings, sideband->lost_by_counters),
			sideband->dropped),
		.lost_chunks = sideband->lost_chunks,
		.malformed = sideband->malformed,
	};

	for (unsigned int i = 0; i < replay->jobs; i++) {
		const struct ksym_miss_stat *stat;

		totals.malformed += replay->workers[i].malformed;
		totals.samples += replay->workers[i].lazy_samples;
		ksym_map_for_each(stat, &replay->workers[i].leaf_stats)
			totals.samples += stat->samples;
		ksym_vec_for_each(count, &replay->workers[i].samples_by_leaf)
			totals.samples += *count;
	}
	ksym_vec_for_each(past, &replay->past_miss_stats)
		totals.samples += past->samples;
	return totals;
}

static uint64_t samples_at(const struct ksym_replay *replay, size_t id)
{
	uint64_t samples = 0;

	for (unsigned int i = 0; i < replay->jobs; i++) {
		if (id < replay->workers[i].samples_by_leaf.len)
			samples += replay->workers[i].samples_by_leaf.at[id];
	}
	return samples;
}

static int compare_miss_stats(const void *left, const void *right)
{
	const struct ksym_miss_stat *a = left, *b = right;

	if (a->samples != b->samples)
		return KSYM_COMPARE(b->samples, a->samples);
	if (a->reason != b->reason || a->mode != b->mode)
		return KSYM_COMPARE(a->reason << 8 | a->mode, b->reason << 8 | b->mode);
	return strcmp(a->image->path, b->image->path);
}

static struct ksym_error *add_miss_stat(struct ksym_index *index, struct ksym_arena *arena,
					const struct ksym_miss_stat *more)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)more->image, more->reason << 8 | more->mode);
	struct ksym_miss_stat *miss_stat;

	ksym_index_for_each(miss_stat, index, hash) {
		if (miss_stat->image == more->image && miss_stat->mode == more->mode &&
		    miss_stat->reason == more->reason) {
			miss_stat->samples += more->samples;
			return NULL;
		}
	}
	miss_stat = ksym_arena_copy(arena, more, sizeof(*more));
	KSYM_TRY_ALLOC(miss_stat && ksym_index_add(index, hash, miss_stat));
	return NULL;
}

static struct ksym_error *add_frame(struct ksym_index *index, struct ksym_arena *arena,
				    const struct ksym_frame *frame, uint64_t samples)
{
	return add_miss_stat(index, arena,
			     &(struct ksym_miss_stat){ frame->location.image, frame->mode,
						       frame->answer.reason, samples,
						       frame->answer.trust });
}

struct ksym_error *ksym_replay_count_leaf(struct ksym_replay *replay, unsigned int worker,
					  const struct ksym_frame *leaf, uint64_t samples)
{
	struct ksym_pass_worker *own = &replay->workers[worker];

	return add_frame(&own->leaf_stats, &own->stat_arena, leaf, samples);
}

static struct ksym_error *list_sorted(const struct ksym_index *index, struct ksym_miss_stats *out)
{
	const struct ksym_miss_stat *miss_stat;

	*out = (struct ksym_miss_stats){ 0 };
	KSYM_TRY_ALLOC(ksym_vec_reserve(out, index->count));
	ksym_map_for_each(miss_stat, index)
		out->at[out->len++] = *miss_stat;
	ksym_vec_sort(out, compare_miss_stats);
	return NULL;
}

struct ksym_error *ksym_replay_miss_stats(struct ksym_replay *replay, struct ksym_miss_stats *out)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_index_free) struct ksym_index index = { 0 };
	const struct ksym_miss_stat *stat;
	size_t count, counted = 0;

	KSYM_TRY(ksym_replay_name_frames(replay, &count));
	ksym_vec_for_each(past, &replay->past_miss_stats)
		KSYM_TRY(add_miss_stat(&index, &arena, past));
	for (unsigned int i = 0; i < replay->jobs; i++) {
		counted = KSYM_MAX(counted, replay->workers[i].samples_by_leaf.len);
		ksym_map_for_each(stat, &replay->workers[i].leaf_stats)
			KSYM_TRY(add_miss_stat(&index, &arena, stat));
	}
	for (size_t id = 0; id < counted; id++) {
		uint64_t samples = samples_at(replay, id);

		if (samples)
			KSYM_TRY(add_frame(&index, &arena, replay->frames.by_id.at[id], samples));
	}
	return list_sorted(&index, out);
}

struct ksym_error *ksym_count_field(struct ksym_pass_worker *worker, const struct ksym_frame *frame)
{
	return add_frame(&worker->field_stats, &worker->stat_arena, frame, 1);
}

struct ksym_error *ksym_replay_field_stats(struct ksym_replay *replay, struct ksym_miss_stats *out)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_index_free) struct ksym_index index = { 0 };
	const struct ksym_miss_stat *miss_stat;

	for (unsigned int i = 0; i < replay->jobs; i++) {
		ksym_map_for_each(miss_stat, &replay->workers[i].field_stats)
			KSYM_TRY(add_miss_stat(&index, &arena, miss_stat));
	}
	return list_sorted(&index, out);
}
