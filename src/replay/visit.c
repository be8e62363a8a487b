// SPDX-License-Identifier: MIT
/* Filters and locates one record, and calls the visitor. */
#include "replay/internal.h"
#include "replay/trace_fields.h"

static inline bool is_in_view(const struct ksym_matcher *matcher, uint16_t misc, uint64_t time,
			      int32_t cpu)
{
	return ksym_visit_wants_place(matcher, misc, cpu) &&
	       ksym_intervals_want(&matcher->times, time);
}

static struct ksym_error *count_leaf(struct ksym_pass_worker *worker, uint32_t id)
{
	__auto_type counts = &worker->samples_by_leaf;

	if (unlikely(id >= counts->len)) {
		KSYM_TRY_ALLOC(ksym_vec_reserve(counts, (size_t)id + 1));
		memset(counts->at + counts->len, 0, (id + 1 - counts->len) * sizeof(*counts->at));
		counts->len = (size_t)id + 1;
	}
	counts->at[id]++;
	return NULL;
}

static struct ksym_error *skip(const struct ksym_visitor *visitor, struct ksym_pass_worker *worker,
			       const struct ksym_sample *sample)
{
	return visitor->skipped
		       ? visitor->skipped(visitor->context, &worker->visible, &sample->fields)
		       : NULL;
}

struct ksym_error *ksym_visit_sample(const struct ksym_pass *pass, struct ksym_pass_worker *worker,
				     struct ksym_sample *sample, uint64_t sort_time)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct ksym_visitor *visitor = pass->visitor;

	if (!visitor->sample ||
	    !is_in_view(&pass->matcher, fields->misc, fields->time, fields->cpu))
		return NULL;
	if (visitor->is_lazy) {
		memset(&sample->comm, 0, sizeof(*sample) - offsetof(struct ksym_sample, comm));
		return ksym_visit_lazily(visitor, worker, sample, sort_time);
	}
	KSYM_TRY(ksym_lookup_comm(&worker->lookups, pass->replay, fields->tid, sort_time,
				  &sample->comm));
	if (!ksym_matcher_wants_task(&pass->matcher, fields->pid, fields->tid, sample->comm))
		return skip(visitor, worker, sample);
	return ksym_visit_wanted_task(pass, worker, sample, sort_time);
}

struct ksym_error *ksym_visit_wanted_task(const struct ksym_pass *pass,
					  struct ksym_pass_worker *worker,
					  struct ksym_sample *sample, uint64_t sort_time)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct ksym_visitor *visitor = pass->visitor;

	KSYM_TRY(ksym_locator_leaf(&worker->locator, sample, sort_time));
	if (ksym_matcher_asks_for_code(&pass->matcher)) {
		bool wanted;

		KSYM_TRY(ksym_frames_name(&pass->replay->frames, sample->leaf));
		KSYM_TRY(ksym_matcher_wants_code(&pass->matcher, sample->leaf, &wanted));
		if (!wanted)
			return skip(visitor, worker, sample);
	}
	if (!visitor->counts)
		ksym_prefetch(sample->leaf, 0, sizeof(*sample->leaf) + 63);

	sample->frames = NULL;
	sample->depth = 0;
	sample->cut = false;
	sample->wait = NULL;
	if (visitor->max_depth)
		KSYM_TRY(ksym_locator_chain(&worker->locator, sample, visitor->max_depth));
	if (!visitor->counts)
		KSYM_TRY(count_leaf(worker, sample->leaf->id));
	worker->visible.count = NULL;
	KSYM_TRY(visitor->sample(visitor->context, &worker->visible, sample));
	return ksym_visit_log(pass, worker, worker->visible.count, fields->time, fields->period);
}

struct ksym_error *ksym_visit_sideband(const struct ksym_pass *pass,
				       struct ksym_pass_worker *worker,
				       const struct ksym_perf_sideband *record, uint64_t sort_time)
{
	const struct ksym_visitor *visitor = pass->visitor;
	const char *comm;

	if (record->time && !is_in_view(&pass->matcher, 0, record->time, record->cpu))
		return NULL;
	if (visitor->is_lazy)
		return visitor->sideband(visitor->context, &worker->visible, record, NULL);
	KSYM_TRY(ksym_lookup_comm(&worker->lookups, pass->replay, record->tid, sort_time, &comm));
	if (!ksym_matcher_wants_task(&pass->matcher, record->pid, record->tid, comm))
		return NULL;
	return visitor->sideband(visitor->context, &worker->visible, record, comm);
}

struct ksym_error *ksym_worker_locate_in(struct ksym_worker *worker, struct ksym_image *image,
					 enum ksym_mode mode, uint64_t address,
					 struct ksym_frame **out)
{
	struct ksym_locator *locator =
		&container_of(worker, struct ksym_pass_worker, visible)->locator;
	const struct ksym_frame like = { { image, address }, address, .mode = mode };

	KSYM_TRY(ksym_frames_intern(&locator->replay->frames, locator->worker, &like, out));
	return ksym_frames_name(&locator->replay->frames, *out);
}

struct ksym_error *ksym_worker_comm(struct ksym_worker *worker, int32_t tid, const char **out)
{
	struct ksym_pass_worker *own = container_of(worker, struct ksym_pass_worker, visible);

	return ksym_lookup_comm(&own->lookups, own->locator.replay, tid, own->locator.sort_time,
				out);
}

struct ksym_error *ksym_worker_locate_chain(struct ksym_worker *worker, struct ksym_sample *sample,
					    unsigned int max_depth)
{
	struct ksym_pass_worker *own = container_of(worker, struct ksym_pass_worker, visible);

	return ksym_lookup_chain(&own->lookups, &own->locator, sample, max_depth);
}

uint64_t ksym_worker_kernel_generation(const struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	const struct ksym_locator *locator =
		&container_of(worker, struct ksym_pass_worker, visible)->locator;

	if (ksym_mode_of(sample->fields.misc) != KSYM_MODE_KERNEL || sample->fields.machine_pid ||
	    !ksym_locator_keeps_context(locator, &sample->fields, KSYM_MODE_KERNEL))
		return 0;
	return locator->kept[KSYM_MODE_KERNEL].lifetime.until;
}

struct ksym_error *ksym_worker_locate_code(struct ksym_worker *worker,
					   const struct ksym_sample *sample, uint64_t address,
					   struct ksym_frame **out)
{
	struct ksym_locator *locator =
		&container_of(worker, struct ksym_pass_worker, visible)->locator;

	KSYM_TRY(ksym_locator_code(locator, sample, address, out));
	return ksym_frames_name(&locator->replay->frames, *out);
}

struct ksym_error *ksym_worker_name_data(struct ksym_worker *worker,
					 const struct ksym_sample *sample, uint64_t address,
					 struct ksym_data_result *out)
{
	struct ksym_pass_worker *own = container_of(worker, struct ksym_pass_worker, visible);

	return ksym_lookup_data(&own->lookups, &own->locator, sample, address, out);
}

void ksym_visit_progress(const struct ksym_pass *pass, size_t chunks_read)
{
	const struct ksym_visitor *visitor = pass->visitor;
	uint64_t chunks = pass->replay->plan.chunks.len;

	if (visitor->progress)
		visitor->progress(visitor->context,
				  chunks + (uint64_t)chunks_read * (KSYM_PROGRESS_PARTS - 1),
				  chunks * KSYM_PROGRESS_PARTS);
}

struct ksym_error *ksym_visit_between(const struct ksym_pass *pass)
{
	return pass->visitor->between ? pass->visitor->between(pass->visitor->context) : NULL;
}
