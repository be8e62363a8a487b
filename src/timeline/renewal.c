// SPDX-License-Identifier: MIT
#include "timeline/renewal.h"

#include "timeline/replay.h"

enum {
	RENEW_ABOVE = 1 << 15
};

struct ksym_renewal {
	struct ksym_timeline *timeline;
	struct ksym_frames frames; /* the old ones, like the next two */
	struct ksym_strings comms, made_up_comms;
	struct ksym_frame **successors; /* by old id */
};

static void free_renewal(struct ksym_renewal *renewal)
{
	ksym_frames_free(&renewal->frames);
	ksym_strings_free(&renewal->comms);
	ksym_strings_free(&renewal->made_up_comms);
	free(renewal->successors);
}

static size_t size_of(const struct ksym_timeline *timeline)
{
	return timeline->frames.count + timeline->tasks.comms.index.count +
	       timeline->made_up_comms.index.count;
}

/* Nothing in the timeline points at a frame after this. */
static struct ksym_error *let_frames_go(struct ksym_timeline *timeline)
{
	struct ksym_tallies tallies = { 0 };

	KSYM_TRY(ksym_timeline_tally(timeline, &tallies));
	ksym_vec_free(&timeline->past_tallies);
	timeline->past_tallies = tallies;
	for (unsigned int i = 0; i < timeline->jobs; i++) {
		timeline->workers[i].samples_by_leaf.len = 0;
		ksym_locator_forget(&timeline->workers[i].locator);
	}
	return NULL;
}

struct ksym_error *ksym_timeline_renew(struct ksym_timeline *timeline, ksym_keeper_fn *keep,
				       void *context)
{
	KSYM_AUTO(free_renewal) struct ksym_renewal renewal = { timeline };

	if (size_of(timeline) < 2 * timeline->size_when_renewed + RENEW_ABOVE)
		return NULL;
	renewal.successors = calloc(timeline->frames.count + 1, sizeof(renewal.successors[0]));
	KSYM_TRY_ALLOC(renewal.successors);
	KSYM_TRY(let_frames_go(timeline));

	renewal.frames = timeline->frames;
	ksym_frames_init(&timeline->frames, renewal.frames.demangle);
	renewal.made_up_comms = timeline->made_up_comms;
	timeline->made_up_comms = (struct ksym_strings){ 0 };
	KSYM_TRY(ksym_tasks_renew_comms(&timeline->tasks, &renewal.comms));

	KSYM_TRY(keep(context, &renewal));
	timeline->size_when_renewed = size_of(timeline);
	return NULL;
}

struct ksym_error *ksym_renewal_keep_frame(struct ksym_renewal *renewal,
					   const struct ksym_frame **frame)
{
	const struct ksym_frame *old = *frame;
	struct ksym_frame **successor = &renewal->successors[old->id];

	if (!*successor) {
		const struct ksym_frame like = { .location = old->location,
						 .address = old->address,
						 .mode = old->mode,
						 .is_caller = old->is_caller };

		KSYM_TRY(ksym_frames_intern(&renewal->timeline->frames, 0, &like, successor));
	}
	*frame = *successor;
	return NULL;
}

struct ksym_error *ksym_renewal_keep_comm(struct ksym_renewal *renewal, const char **comm)
{
	struct ksym_timeline *timeline = renewal->timeline;
	struct ksym_strings *home = &timeline->tasks.comms;

	if (!*comm)
		return NULL;
	if (ksym_strings_hold(&renewal->made_up_comms, *comm))
		home = &timeline->made_up_comms;
	KSYM_TRY_ALLOC(*comm = ksym_strings_intern(home, *comm, strlen(*comm)));
	return NULL;
}
