// SPDX-License-Identifier: MIT
#include "analysis/live.h"

#include "replay/frame_gc.h"
#include "replay/labels.h"

enum {
	/* With more stacks, old samples decay faster. This bounds the memory, and the time of an
	 * update. */
	MOST_OLD_STACKS = 1 << 18,
	WHOLE = 1 << 16, /* 1.0 as a fixed-point fraction */
};

struct ksym_error *ksym_live_init(struct ksym_live *live, struct ksym_replay *replay,
				  const struct ksym_profile_opts *opts)
{
	live->replay = replay;
	KSYM_TRY(ksym_stack_counter_new(replay, opts, &live->counter));
	return ksym_stack_counter_take(live->counter, &live->profile);
}

void ksym_live_free(struct ksym_live *live)
{
	ksym_profile_free(live->profile);
	ksym_stack_counter_free(live->counter);
}

/*
 * Most stacks have one sample. Rounding down would wipe them out at once, and so understate code
 * with varied callers; rounding up at random keeps every row's share.
 */
static struct ksym_count decay(struct ksym_live *live, struct ksym_count count, uint64_t fraction)
{
	uint64_t samples =
		(count.samples * fraction + ksym_hash_u64(++live->draws) % WHOLE) / WHOLE;

	if (!samples)
		return (struct ksym_count){ 0 };
	return (struct ksym_count){ samples, count.period / count.samples * samples };
}

static struct ksym_error *add_old_samples(struct ksym_live *live, struct ksym_profile *old)
{
	uint64_t fraction = WHOLE / 8 * 7;

	if (old->stacks.len > MOST_OLD_STACKS)
		fraction = fraction * MOST_OLD_STACKS / old->stacks.len;
	ksym_vec_for_each(stack, &old->stacks) {
		struct ksym_count count = decay(live, (*stack)->count, fraction);

		if (count.samples)
			KSYM_TRY(ksym_stack_counter_add_stack(live->counter, *stack, count, NULL));
	}
	ksym_vec_for_each(skipped, &old->skipped)
		*skipped = decay(live, *skipped, fraction);
	return NULL;
}

static struct ksym_error *keep_stacks(void *context, struct ksym_frame_gc *gc)
{
	struct ksym_profile *profile = context;
	KSYM_AUTO(ksym_freep) bool *is_kept = calloc(profile->chain_count + 1, sizeof(*is_kept));

	KSYM_TRY_ALLOC(is_kept);
	ksym_vec_for_each(entry, &profile->stacks) {
		struct ksym_stack *stack = *entry;

		KSYM_TRY(ksym_frame_gc_keep_comm(gc, &stack->comm));
		KSYM_TRY(ksym_frame_gc_keep_frame(gc, &stack->leaf));
		if (!stack->depth || is_kept[ksym_stack_chain(stack)->id])
			continue;
		is_kept[ksym_stack_chain(stack)->id] = true;
		for (uint32_t i = 0; i < stack->depth; i++)
			KSYM_TRY(ksym_frame_gc_keep_frame(gc, &stack->frames[i]));
	}
	KSYM_TRY(ksym_replay_name_frames(profile->replay, &profile->frame_count));
	return ksym_replay_label_frames(&profile->replay, 1);
}

struct ksym_error *ksym_live_update(struct ksym_live *live, enum ksym_live_step step)
{
	struct ksym_profile *old = live->profile, *next;

	if (step != KSYM_LIVE_HOLD)
		KSYM_TRY(ksym_replay_reload_jit_maps(live->replay));
	if (step == KSYM_LIVE_DECAY)
		KSYM_TRY(add_old_samples(live, old));
	KSYM_TRY(ksym_stack_counter_take(live->counter, &next));
	for (size_t i = 0; step == KSYM_LIVE_DECAY && i < old->skipped.len; i++)
		ksym_count_add(&next->skipped.at[i], old->skipped.at[i]);

	live->profile = step == KSYM_LIVE_HOLD ? old : next;
	ksym_profile_free(step == KSYM_LIVE_HOLD ? next : old);
	return ksym_replay_collect_frames(live->replay, keep_stacks, live->profile);
}
