// SPDX-License-Identifier: MIT
/* What became of the samples. Warnings are made from these counts, never from guesses. */
#include "timeline/replay.h"

struct ksym_totals ksym_timeline_totals(const struct ksym_timeline *timeline)
{
	const struct ksym_sideband *sideband = &timeline->sideband;
	struct ksym_totals totals = {
		/* Since Linux 6.0, the counters' totals repeat what the rings have reported. */
		.lost_samples = KSYM_MAX(sideband->lost_in_rings, sideband->lost_by_counters),
		.lost_chunks = sideband->lost_chunks,
		.malformed = sideband->malformed,
	};

	for (unsigned int i = 0; i < timeline->jobs; i++) {
		totals.malformed += timeline->workers[i].malformed;
		ksym_vec_for_each(count, &timeline->workers[i].samples_by_leaf)
			totals.samples += *count;
	}
	ksym_vec_for_each(past, &timeline->past_tallies)
		totals.samples += past->samples;
	return totals;
}

static uint64_t samples_at(const struct ksym_timeline *timeline, size_t id)
{
	uint64_t samples = 0;

	for (unsigned int i = 0; i < timeline->jobs; i++) {
		if (id < timeline->workers[i].samples_by_leaf.len)
			samples += timeline->workers[i].samples_by_leaf.at[id];
	}
	return samples;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct ksym_tally *a = left, *b = right;

	if (a->samples != b->samples)
		return KSYM_COMPARE(b->samples, a->samples);
	if (a->reason != b->reason || a->mode != b->mode)
		return KSYM_COMPARE(a->reason << 8 | a->mode, b->reason << 8 | b->mode);
	return strcmp(a->image->path, b->image->path);
}

static struct ksym_error *add_tally(struct ksym_index *index, struct ksym_arena *arena,
				    const struct ksym_tally *more)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)more->image, more->reason << 8 | more->mode);
	struct ksym_tally *tally;

	ksym_index_for_each(tally, index, hash) {
		if (tally->image == more->image && tally->mode == more->mode &&
		    tally->reason == more->reason) {
			tally->samples += more->samples;
			return NULL;
		}
	}
	tally = ksym_arena_copy(arena, more, sizeof(*more));
	KSYM_TRY_ALLOC(tally && ksym_index_add(index, hash, tally));
	return NULL;
}

struct ksym_error *ksym_timeline_tally(struct ksym_timeline *timeline, struct ksym_tallies *out)
{
	KSYM_AUTO(ksym_arena_free) struct ksym_arena arena = { 0 };
	KSYM_AUTO(ksym_index_free) struct ksym_index index = { 0 };
	struct ksym_tally *tally;
	size_t count;

	KSYM_TRY(ksym_timeline_name_frames(timeline, &count));
	ksym_vec_for_each(past, &timeline->past_tallies)
		KSYM_TRY(add_tally(&index, &arena, past));
	for (size_t id = 0; id < count; id++) {
		const struct ksym_frame *frame = timeline->frames.by_id.at[id];
		struct ksym_tally more = { frame->location.image, frame->mode, frame->answer.reason,
					   samples_at(timeline, id), frame->answer.trust };

		if (more.samples)
			KSYM_TRY(add_tally(&index, &arena, &more));
	}

	*out = (struct ksym_tallies){ 0 };
	KSYM_TRY_ALLOC(ksym_vec_reserve(out, index.count));
	ksym_map_for_each(tally, &index)
		out->at[out->len++] = *tally;
	ksym_vec_sort(out, compare_tallies);
	return NULL;
}
