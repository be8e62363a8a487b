// SPDX-License-Identifier: MIT
#include "timeline/repeats.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/pages.h"

/* Two entries fill a cache line, and either may hold a sample. */
enum {
	WAYS = 2
};

struct ksym_repeat {
	uint64_t check; /* the half of the fingerprint that did not choose the line */
	struct ksym_count *count;
	uint64_t period; /* of the repeats that are held back, like the next */
	uint32_t samples;
	uint32_t leaf;
};

struct lookup {
	struct ksym_repeat *line; /* NULL if the sample cannot be told by a fingerprint */
	uint64_t check;
};

static size_t line_count(const struct ksym_replay *replay)
{
	return replay->timeline->cache_entries / WAYS;
}

static void release(struct ksym_replay_worker *worker, struct ksym_repeat *entry)
{
	if (!entry->samples)
		return;
	ksym_count_add_shared(entry->count, (struct ksym_count){ entry->samples, entry->period });
	worker->samples_by_leaf.at[entry->leaf] += entry->samples;
	entry->samples = 0;
	entry->period = 0;
}

/* All that tells samples apart but their addresses. Those in a batch mostly share it. */
struct context {
	uint64_t event_and_mode, comm, task, cpu, keys[2];
};

struct context_print {
	struct context context;
	XXH128_hash_t print;
	bool known;
};

static inline XXH128_hash_t print_context(struct context_print *last, struct context context)
{
	const struct context *old = &last->context;

	if (!last->known || old->event_and_mode != context.event_and_mode ||
	    old->comm != context.comm || old->task != context.task || old->cpu != context.cpu ||
	    old->keys[0] != context.keys[0] || old->keys[1] != context.keys[1]) {
		last->context = context;
		last->print = XXH3_128bits(old, sizeof(*old));
		last->known = true;
	}
	return last->print;
}

static struct ksym_error *start_lookup(const struct ksym_replay *replay,
				       struct ksym_replay_worker *worker,
				       const struct ksym_decoded_sample *decoded,
				       struct context_print last[2], struct lookup *out)
{
	const struct ksym_perf_sample *fields = &decoded->sample.fields;
	unsigned int details = replay->visitor->counts_by,
		     mode = fields->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool with_chain = replay->visitor->max_depth, simple;
	struct context context = {
		.event_and_mode = (uint64_t)fields->event->index << 32 | mode,
		.comm = details & KSYM_BY_COMM ? (uintptr_t)decoded->sample.comm : 0,
		.task = (uint64_t)(details & KSYM_BY_PID ? (uint32_t)fields->pid : 0) << 32 |
			(details & KSYM_BY_TID ? (uint32_t)fields->tid : 0),
		.cpu = details & KSYM_BY_CPU ? (uint32_t)fields->cpu : 0,
	};
	XXH128_hash_t print, chain = { 0 };

	KSYM_TRY(ksym_locator_keys(&worker->locator, fields, decoded->moment, with_chain,
				   context.keys, &simple));
	if (!simple)
		return NULL;
	print = print_context(&last[mode == PERF_RECORD_MISC_USER], context);
	if (with_chain && fields->callchain.count)
		chain = XXH3_128bits(fields->callchain.data, (size_t)8 * fields->callchain.count);
	out->line = &worker->repeats[(ksym_hash_u64(fields->ip ^ print.low64 ^ chain.low64) &
				      (line_count(replay) - 1)) *
				     WAYS];
	out->check = fields->ip ^ print.high64 ^ chain.high64;
	__builtin_prefetch(out->line, 1);
	return NULL;
}

static struct ksym_error *finish_lookup(const struct ksym_replay *replay,
					struct ksym_replay_worker *worker,
					struct ksym_decoded_sample *decoded, struct lookup lookup)
{
	struct ksym_repeat *line = lookup.line;

	for (struct ksym_repeat *entry = line; line && entry < line + WAYS; entry++) {
		if (entry->check != lookup.check || !entry->count)
			continue;
		entry->period += decoded->sample.fields.period;
		if (++entry->samples == UINT32_MAX)
			release(worker, entry);
		return NULL;
	}

	worker->visible.count = NULL;
	KSYM_TRY(ksym_visit_wanted(replay, worker, &decoded->sample, decoded->moment));
	if (!line || !worker->visible.count)
		return NULL;
	/* The entry with fewer repeats gives way. */
	line += line[0].count && (!line[1].count || line[1].samples < line[0].samples);
	release(worker, line);
	*line = (struct ksym_repeat){ lookup.check, worker->visible.count,
				      .leaf = decoded->sample.leaf->id };
	return NULL;
}

struct ksym_error *ksym_repeats_visit(const struct ksym_replay *replay,
				      struct ksym_replay_worker *worker,
				      struct ksym_decoded_sample *batch, size_t count)
{
	struct lookup lookups[KSYM_REPEATS_BATCH] = { 0 };
	struct context_print last[2] = { 0 }; /* of kernel samples, and of user ones */
	bool wanted[KSYM_REPEATS_BATCH];

	if (!worker->repeats && replay->visitor->counts) {
		worker->repeats =
			ksym_pages_alloc(line_count(replay) * WAYS * sizeof(*worker->repeats));
		KSYM_TRY_ALLOC(worker->repeats);
	}
	for (size_t i = 0; i < count; i++) {
		KSYM_TRY(ksym_visit_screen(replay, worker, &batch[i].sample, batch[i].moment,
					   &wanted[i]));
		if (wanted[i] && worker->repeats)
			KSYM_TRY(start_lookup(replay, worker, &batch[i], last, &lookups[i]));
	}
	for (size_t i = 0; i < count; i++) {
		if (wanted[i])
			KSYM_TRY(finish_lookup(replay, worker, &batch[i], lookups[i]));
	}
	return NULL;
}

void ksym_repeats_finish(const struct ksym_replay *replay, struct ksym_replay_worker *worker)
{
	for (size_t i = 0; worker->repeats && i < line_count(replay) * WAYS; i++)
		release(worker, &worker->repeats[i]);
	free(KSYM_TAKE(worker->repeats));
}
