// SPDX-License-Identifier: MIT
#include "replay/sample_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/pages.h"
#include "perfdata/sample_inline.h"
#include "replay/sample_context.h"

enum {
	WAYS = 2,   /* Two entries fill a cache line, and either may hold a sample. */
	BATCH = 32, /* samples, whose cache misses overlap */
	CONTEXT_BITS = 8,
};

struct repeat {
	uint64_t check; /* the half of the fingerprint that did not choose the line */
	struct ksym_count *count;
	uint64_t period; /* of the repeats that are held back, like the next */
	uint32_t samples;
	uint32_t leaf;
};

struct ksym_sample_cache {
	struct repeat *entries;
	size_t line_mask;
	struct ksym_sample_context settings[1 << CONTEXT_BITS];
};

/* A sample on its way. */
struct lookup {
	const uint8_t *record;
	struct repeat *line; /* NULL if it cannot be told by a fingerprint */
	uint64_t check, period;
};

struct walk {
	const struct ksym_pass *pass;
	const struct ksym_perf_header *header;
	struct ksym_pass_worker *worker;
	const struct ksym_perf_chunk *chunk;
	const struct ksym_chunk_plan *plan;
};

static uint64_t position_of(const struct walk *walk, const uint8_t *record)
{
	return walk->plan->position + (uint64_t)(record - walk->chunk->data);
}

static uint64_t sort_time_of(const struct walk *walk, const uint8_t *record, uint64_t time)
{
	return ksym_sample_sort_time(walk->pass->replay, time, position_of(walk, record),
				     walk->plan->sort_times.last, &walk->worker->tie_cursor);
}

static __attribute__((noinline)) struct ksym_error *
refresh_context(const struct walk *walk, const uint8_t *data,
		struct ksym_sample_context *sample_context)
{
	struct ksym_perf_record record = ksym_perf_record_at(data, walk->header->swap);
	struct ksym_sample sample;

	if (!ksym_perf_sample_decode(walk->header, &record, &sample.fields))
		return ksym_replay_changed(walk->pass->replay);
	return ksym_sample_context_find(walk->pass, walk->worker, &sample,
					sort_time_of(walk, data, sample.fields.time),
					sample_context);
}

static inline struct ksym_error *find_context(const struct walk *walk,
					      const struct ksym_perf_record *record,
					      const struct ksym_perf_event *event, uint64_t time,
					      const struct ksym_sample_context **out)
{
	uint64_t event_and_mode =
		(uint64_t)event->index << 3 | (record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
	/* Fields that are only compared or hashed may stay in the file's byte order. */
	uint64_t task = ksym_perf_field(record->data, event->layout.tid, false);
	uint64_t cpu = ksym_perf_field(record->data, event->layout.cpu, false);
	uint64_t hash =
		(task + cpu * 0x10001 + event_and_mode * 0x101) * UINT64_C(0x9e3779b97f4a7c15);
	struct ksym_sample_context *sample_context =
		&walk->worker->sample_cache->settings[hash >> (64 - CONTEXT_BITS)];
	/* The exact moment may be one less, so this must lie strictly inside. */
	uint64_t sort_time =
		walk->pass->replay->traits.timed ? time : position_of(walk, record->data);

	*out = sample_context;
	if (likely(sample_context->event_and_mode == event_and_mode &&
		   sample_context->task == task && sample_context->cpu == cpu &&
		   sort_time > sample_context->after && sort_time < sample_context->before))
		return NULL;
	*sample_context = (struct ksym_sample_context){ event_and_mode, task, cpu };
	return refresh_context(walk, record->data, sample_context);
}

static inline struct ksym_error *
start_lookup(const struct walk *walk, const struct ksym_perf_record *record, struct lookup *out)
{
	const struct ksym_perf_header *header = walk->header;
	struct ksym_sample_cache *sample_cache = walk->worker->sample_cache;
	const struct ksym_perf_event *event;
	const struct ksym_sample_context *sample_context;
	struct ksym_perf_words chain;
	XXH128_hash_t print = { 0 };
	uint64_t time, ip;

	*out = (struct lookup){ record->data };
	event = ksym_perf_sample_peek(header, record, &time);
	if (!sample_cache || !event || !ksym_perf_sample_chain(header, record, event, &chain) ||
	    !ksym_intervals_want(&walk->pass->matcher.times, time))
		return NULL;
	KSYM_TRY(find_context(walk, record, event, time, &sample_context));
	if (!sample_context->is_plain)
		return NULL;

	if (walk->pass->visitor->max_depth && chain.count)
		print = XXH3_128bits(chain.data, (size_t)8 * chain.count);
	ip = ksym_perf_field(record->data, event->layout.ip, false);
	out->line = &sample_cache->entries[WAYS * (ksym_hash_u64(ip ^ sample_context->print[0] ^
								 print.low64) &
						   sample_cache->line_mask)];
	out->check = ip ^ sample_context->print[1] ^ print.high64;
	out->period = event->layout.period
			      ? ksym_perf_field(record->data, event->layout.period, header->swap)
			      : event->attr.sample_period;
	__builtin_prefetch(out->line, 1);
	return NULL;
}

static void release(struct ksym_pass_worker *worker, struct repeat *entry)
{
	if (!entry->samples)
		return;
	ksym_count_add_shared(entry->count, (struct ksym_count){ entry->samples, entry->period });
	worker->samples_by_leaf.at[entry->leaf] += entry->samples;
	entry->samples = 0;
	entry->period = 0;
}

static __attribute__((noinline)) struct ksym_error *visit_new(const struct walk *walk,
							      const struct lookup *lookup)
{
	struct ksym_perf_record record = ksym_perf_record_at(lookup->record, walk->header->swap);
	struct ksym_pass_worker *worker = walk->worker;
	struct repeat *entry = lookup->line;
	struct ksym_sample sample;

	if (!ksym_visit_decode(walk->pass, worker, &record, &sample))
		return NULL;
	worker->visible.count = NULL;
	KSYM_TRY(ksym_visit_sample(walk->pass, worker, &sample,
				   sort_time_of(walk, record.data, sample.fields.time)));
	if (!entry || !worker->visible.count ||
	    (walk->pass->visitor->max_depth && !ksym_sample_context_covers_chain(&sample.fields)))
		return NULL;

	/* The entry with fewer repeats gives way. */
	entry += entry[0].count && (!entry[1].count || entry[1].samples < entry[0].samples);
	release(worker, entry);
	*entry = (struct repeat){ lookup->check, worker->visible.count, .leaf = sample.leaf->id };
	return NULL;
}

static struct ksym_error *finish_lookups(const struct walk *walk, const struct lookup *lookups,
					 size_t count)
{
	for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		struct repeat *entry = lookup->line;

		if (entry)
			entry += entry->check != lookup->check;
		if (entry && entry->check == lookup->check && entry->count) {
			entry->period += lookup->period;
			if (unlikely(++entry->samples == UINT32_MAX))
				release(walk->worker, entry);
		} else {
			KSYM_TRY(visit_new(walk, lookup));
		}
	}
	return NULL;
}

static struct ksym_error *set_up(const struct ksym_replay *replay, struct ksym_sample_cache **out)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_sample_cache *sample_cache = calloc(1, sizeof(*sample_cache));

	KSYM_TRY_ALLOC(sample_cache);
	sample_cache->line_mask = replay->cache_entries / WAYS - 1;
	sample_cache->entries =
		ksym_pages_alloc(replay->cache_entries * sizeof(*sample_cache->entries));
	KSYM_TRY_ALLOC(sample_cache->entries);
	*out = KSYM_TAKE(sample_cache);
	return NULL;
}

struct ksym_error *ksym_sample_cache_visit(const struct ksym_pass *pass,
					   struct ksym_pass_worker *worker,
					   const struct ksym_perf_chunk *chunk,
					   const struct ksym_chunk_plan *plan)
{
	const struct walk walk = { pass, pass->replay->header, worker, chunk, plan };
	struct lookup lookups[BATCH];
	size_t count = 0;

	if (!worker->sample_cache && pass->visitor->counts) {
		KSYM_TRY(set_up(pass->replay, &worker->sample_cache));
		worker->locator.sees_no_repeats = !pass->visitor->max_depth;
	}
	for (size_t at = 0; at < chunk->size;) {
		struct ksym_perf_record record =
			ksym_perf_record_at(chunk->data + at, walk.header->swap);

		ksym_perf_read_ahead(&record);
		if (!ksym_record_fits(&record, chunk->size - at))
			return ksym_replay_changed(pass->replay);
		at += record.size;
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		KSYM_TRY(start_lookup(&walk, &record, &lookups[count]));
		if (++count == BATCH) {
			KSYM_TRY(finish_lookups(&walk, lookups, count));
			count = 0;
		}
	}
	return finish_lookups(&walk, lookups, count);
}

void ksym_sample_cache_finish(const struct ksym_pass *pass, struct ksym_pass_worker *worker)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_sample_cache *sample_cache = KSYM_TAKE(worker->sample_cache);
	size_t count = pass->replay->cache_entries;

	if (!sample_cache)
		return;
	for (size_t i = 0; i < count; i++) {
		if (i + BATCH < count && sample_cache->entries[i + BATCH].samples)
			__builtin_prefetch(sample_cache->entries[i + BATCH].count, 1);
		release(worker, &sample_cache->entries[i]);
	}
	free(sample_cache->entries);
}
