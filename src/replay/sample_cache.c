// SPDX-License-Identifier: MIT
/*
 * Most samples repeat an earlier one. Each worker caches the counters that its recent samples went
 * to, by a 128-bit hash of their context and addresses, so that a repeat is neither decoded nor
 * located.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/pages.h"
#include "perfdata/off_cpu.h"
#include "replay/internal.h"

enum {
	WAYS = 2,	   /* Two entries fill a cache line, and either may hold a sample. */
	BATCH = 32,	   /* samples, whose cache misses overlap */
	CONTEXT_BITS = 13, /* a server has thousands of threads */
};

/* Where a sample's own address lies: in a kernel, or else in a process's layout, if it has one. */
struct leaf_space {
	const struct ksym_kernel *kernel;
	const struct ksym_layout *layout;
};

/*
 * All that decides where a sample is counted, but for its addresses: its event, its thread, and
 * the address spaces at its time. Thousands of samples in a row share one context.
 */
struct context {
	/* The context holds for samples with these three values, strictly between the two times. */
	uint64_t event_and_mode, task, cpu;
	uint64_t after, before;

	XXH128_hash_t hash; /* of its struct context_key */
	const char *comm;   /* NULL if its samples are not cacheable */
	struct leaf_space space;
};

struct context_key {
	uint64_t event_and_mode, comm, pid, tid, cpu;
	uint64_t kernel_epoch;
	uint64_t layout, before_exec, loading, incomplete, inherited;
};

struct entry {
	uint64_t check; /* the half of the hash that did not choose the line */
	struct ksym_count *count;
	uint64_t period; /* not yet added to `count`, like `samples` */
	uint64_t samples;
};

struct ksym_sample_cache {
	struct entry *entries;
	size_t line_mask;
	struct context contexts[1 << CONTEXT_BITS];
};

/* A sample whose cache line is being prefetched. */
struct lookup {
	const uint8_t *record;
	struct entry *line; /* NULL if the sample is not cacheable */
	uint64_t check, time, period, ip;
	const char *comm;
	struct leaf_space space;
};

struct walk {
	const struct ksym_pass *pass;
	const struct ksym_perf_header *header;
	struct ksym_pass_worker *worker;
	const struct ksym_perf_chunk *chunk;
	const struct ksym_chunk_plan *plan;
	bool by_cpu; /* the visitor counts or filters by CPU */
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

static void valid_until(struct context *context, uint64_t sort_time)
{
	context->before = KSYM_MIN(context->before, sort_time);
}

static struct ksym_error *add_kernel(struct ksym_replay *replay, struct context *context,
				     struct context_key *key)
{
	struct ksym_machine *host;

	KSYM_TRY(ksym_machines_get(&replay->timeline.machines, KSYM_HOST, &host));
	context->space.kernel = host->kernel;
	key->kernel_epoch = ksym_kernel_epoch(host->kernel, context->after);
	valid_until(context, ksym_kernel_next_epoch(host->kernel, context->after));
	return NULL;
}

static void add_process(const struct ksym_replay *replay, int32_t pid, struct context *context,
			struct context_key *key)
{
	struct ksym_process_view view =
		ksym_tasks_view(&replay->timeline.tasks, pid, context->after);
	uint64_t first_loss = replay->timeline.first_loss;

	context->space.layout = view.layout;
	key->layout = (uintptr_t)view.layout;
	key->before_exec = (uintptr_t)view.before_exec;
	key->inherited = (uintptr_t)(view.inherited ?: view.inherited_before_exec);
	key->loading = view.loading;
	key->incomplete = view.incomplete || context->after >= first_loss;
	valid_until(context, ksym_tasks_next_view(&replay->timeline.tasks, pid, context->after));
	if (context->after < first_loss)
		valid_until(context, first_loss);
}

/*
 * The size of the user registers that directly follow a chain, if they are as few as those of -g on
 * arm64. More registers would seldom repeat.
 */
static size_t size_of_few_registers(const struct perf_event_attr *attr)
{
	uint64_t wanted = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	uint64_t others = PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_STACK_USER;
	size_t count;

	if (likely((attr->sample_type & (wanted | others)) != wanted))
		return 0;
	count = (size_t)__builtin_popcountll(attr->sample_regs_user);
	return count <= 2 ? 8 * (1 + count) : 0;
}

/* The hash covers neither guests nor stacks that are unwound or rebuilt from branches. */
static bool is_cacheable(const struct ksym_pass *pass, const struct ksym_perf_sample *fields)
{
	enum ksym_mode mode = ksym_mode_of(fields->misc);
	uint64_t more = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_BRANCH_STACK;

	return (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_USER) &&
	       !pass->replay->header->machines_by_id.index.count &&
	       (!pass->visitor->max_depth || !(fields->event->attr.sample_type & more) ||
		size_of_few_registers(&fields->event->attr));
}

/* Whether the chain stays within the address spaces that the sample's context covers. */
static bool context_covers_chain(const struct ksym_perf_sample *fields)
{
	bool in_kernel = ksym_mode_of(fields->misc) == KSYM_MODE_KERNEL;

	for (uint32_t i = 0; i < fields->callchain.count; i++) {
		uint64_t word = ksym_perf_word(&fields->callchain, i);

		if (word >= PERF_CONTEXT_MAX && word != PERF_CONTEXT_USER &&
		    (word != PERF_CONTEXT_KERNEL || !in_kernel))
			return false;
	}
	return true;
}
/* Fills in the context's times and hash from one sample. */
static KSYM_NOINLINE struct ksym_error *
refresh_context(const struct walk *walk, const uint8_t *data, struct context *context)
{
	struct ksym_perf_record record = ksym_perf_record_at(data, walk->header->swap);
	const struct ksym_pass *pass = walk->pass;
	struct ksym_replay *replay = pass->replay;
	unsigned int details = pass->visitor->counts_by;
	struct context_key key = { .event_and_mode = context->event_and_mode };
	bool in_kernel = ksym_mode_of(record.misc) == KSYM_MODE_KERNEL;
	struct ksym_perf_sample fields;
	const char *comm;

	if (!ksym_perf_sample_decode(walk->header, &record, &fields))
		return ksym_replay_changed(replay);
	context->after = sort_time_of(walk, data, fields.time);
	context->before = ksym_tasks_next_comm(&replay->timeline.tasks, fields.tid, context->after);
	KSYM_TRY(ksym_timeline_comm(&replay->timeline, fields.tid, context->after, &comm));
	if (!is_cacheable(pass, &fields) ||
	    !ksym_visit_wants_place(&pass->matcher, fields.misc, fields.cpu) ||
	    !ksym_matcher_wants_task(&pass->matcher, fields.pid, fields.tid, comm))
		return NULL;

	context->comm = comm;
	key.comm = details & KSYM_BY_COMM ? (uintptr_t)comm : 0;
	key.pid = details & KSYM_BY_PID ? (uint32_t)fields.pid : 0;
	key.tid = details & KSYM_BY_TID ? (uint32_t)fields.tid : 0;
	key.cpu = details & KSYM_BY_CPU ? (uint32_t)fields.cpu : 0;
	if (in_kernel)
		KSYM_TRY(add_kernel(replay, context, &key));
	if (!in_kernel || pass->visitor->max_depth)
		add_process(replay, fields.pid, context, &key);
	context->hash = XXH3_128bits(&key, sizeof(key));
	return NULL;
}

static inline struct ksym_error *find_context(const struct walk *walk,
					      const struct ksym_perf_record *record,
					      const struct ksym_perf_event *event, uint64_t time,
					      const struct context **out)
{
	uint64_t event_and_mode =
		(uint64_t)event->index << 16 |
		(record->misc & (PERF_RECORD_MISC_CPUMODE_MASK | PERF_RECORD_MISC_EXACT_IP));
	/* Fields that are only compared or hashed may stay in the file's byte order. */
	uint64_t task = ksym_perf_field(record->data, event->layout.tid, false);
	uint64_t cpu = walk->by_cpu ? ksym_perf_field(record->data, event->layout.cpu, false) : 0;
	uint64_t hash = (task + cpu * 0x10001 + event_and_mode * 0x101) * KSYM_GOLDEN_RATIO_64;
	struct context *context =
		&walk->worker->sample_cache->contexts[hash >> (64 - CONTEXT_BITS)];
	/* The sort time may be one less than this, so the bounds are exclusive. */
	uint64_t sort_time =
		walk->pass->replay->traits.timed ? time : position_of(walk, record->data);

	*out = context;
	if (likely(context->event_and_mode == event_and_mode && context->task == task &&
		   context->cpu == cpu && sort_time > context->after &&
		   sort_time < context->before))
		return NULL;
	*context = (struct context){ event_and_mode, task, cpu };
	return refresh_context(walk, record->data, context);
}

static inline struct ksym_error *
start_lookup(const struct walk *walk, const struct ksym_perf_record *record, struct lookup *out)
{
	const struct ksym_perf_header *header = walk->header;
	struct ksym_sample_cache *cache = walk->worker->sample_cache;
	const struct ksym_perf_event *event;
	const struct context *context;
	struct ksym_perf_words chain;
	XXH128_hash_t chain_hash = { 0 };
	uint64_t time, ip;

	*out = (struct lookup){ record->data };
	event = ksym_perf_sample_peek(header, record, &time);
	if (!cache || !event || ksym_event_is_perfs_off_cpu(event) ||
	    !ksym_perf_sample_chain(header, record, event, &chain) ||
	    !ksym_intervals_want(&walk->pass->matcher.times, time))
		return NULL;
	KSYM_TRY(find_context(walk, record, event, time, &context));
	if (!context->comm)
		return NULL;

	if (walk->pass->visitor->max_depth && chain.count) {
		size_t size = (size_t)8 * chain.count + size_of_few_registers(&event->attr);
		size_t rest = (size_t)(record->data + record->size - chain.data);

		chain_hash = XXH3_128bits(chain.data, KSYM_MIN(size, rest));
	}
	ip = ksym_perf_field(record->data, event->layout.ip, false);
	out->line =
		&cache->entries[WAYS * (ksym_hash_u64(ip ^ context->hash.low64 ^ chain_hash.low64) &
					cache->line_mask)];
	out->check = ip ^ context->hash.high64 ^ chain_hash.high64;
	out->time = time;
	out->ip = ksym_load_u64(&ip, header->swap);
	out->comm = context->comm;
	out->space = context->space;
	out->period = event->layout.period
			      ? ksym_perf_field(record->data, event->layout.period, header->swap)
			      : event->attr.sample_period;
	__builtin_prefetch(out->line, 1);
	return NULL;
}

static void flush_entry(struct entry *entry)
{
	if (!entry->samples)
		return;
	ksym_count_add_shared(entry->count, (struct ksym_count){ entry->samples, entry->period });
	entry->samples = 0;
	entry->period = 0;
}

static KSYM_NOINLINE struct ksym_error *visit_new(const struct walk *walk,
						  const struct lookup *lookup)
{
	struct ksym_perf_record record = ksym_perf_record_at(lookup->record, walk->header->swap);
	struct ksym_pass_worker *worker = walk->worker;
	struct entry *entry = lookup->line;
	struct ksym_sample sample;

	if (!ksym_visit_decode(walk->pass, worker, &record, &sample))
		return NULL;
	worker->visible.count = NULL;
	sample.comm = lookup->comm;
	KSYM_TRY((entry ? ksym_visit_wanted_task : ksym_visit_sample)(
		walk->pass, worker, &sample, sort_time_of(walk, record.data, sample.fields.time)));
	if (!entry || !worker->visible.count ||
	    (walk->pass->visitor->max_depth && !context_covers_chain(&sample.fields)))
		return NULL;

	/* Evict the entry with fewer repeats. */
	entry += entry[0].count && (!entry[1].count || entry[1].samples < entry[0].samples);
	flush_entry(entry);
	*entry = (struct entry){ lookup->check, worker->visible.count };
	return NULL;
}

/* For the samples that the cache lacks. Their frames are often in another core's cache. */
static void prefetch_leaves(const struct walk *walk, const struct lookup *lookups, size_t count)
{
	struct ksym_location in_kernel[BATCH], in_user[BATCH];
	size_t kernel_count = 0, user_count = 0;

	for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		const struct ksym_region *region;

		if (!lookup->line || lookup->line[0].check == lookup->check ||
		    lookup->line[1].check == lookup->check)
			continue;
		if (lookup->space.kernel)
			in_kernel[kernel_count++] =
				ksym_kernel_locate(lookup->space.kernel, lookup->time, lookup->ip);
		else if ((region = ksym_layout_find(lookup->space.layout, lookup->ip)))
			in_user[user_count++] = ksym_region_locate(region, lookup->ip);
	}
	ksym_frames_prefetch(&walk->pass->replay->frames, KSYM_MODE_KERNEL, in_kernel,
			     kernel_count);
	ksym_frames_prefetch(&walk->pass->replay->frames, KSYM_MODE_USER, in_user, user_count);
}

static struct ksym_error *finish_lookups(const struct walk *walk, const struct lookup *lookups,
					 size_t count)
{
	prefetch_leaves(walk, lookups, count);
	for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		struct entry *entry = lookup->line;

		if (entry)
			entry += entry->check != lookup->check;
		if (entry && entry->check == lookup->check && entry->count) {
			KSYM_TRY(ksym_visit_log(walk->pass, walk->worker, entry->count,
						lookup->time, lookup->period));
			entry->period += lookup->period;
			entry->samples++;
		} else {
			KSYM_TRY(visit_new(walk, lookup));
		}
	}
	return NULL;
}

static struct ksym_error *set_up(const struct ksym_replay *replay, struct ksym_sample_cache **out)
{
	KSYM_AUTO(ksym_freep)
	struct ksym_sample_cache *cache = calloc(1, sizeof(*cache));

	KSYM_TRY_ALLOC(cache);
	cache->line_mask = replay->plan.cache_entries / WAYS - 1;
	cache->entries = ksym_pages_alloc(replay->plan.cache_entries * sizeof(*cache->entries));
	KSYM_TRY_ALLOC(cache->entries);
	*out = KSYM_TAKE(cache);
	return NULL;
}

struct ksym_error *ksym_sample_cache_visit(const struct ksym_pass *pass,
					   struct ksym_pass_worker *worker,
					   const struct ksym_perf_chunk *chunk,
					   const struct ksym_chunk_plan *plan)
{
	const struct walk walk = {
		pass,	pass->replay->header,
		worker, chunk,
		plan,	pass->visitor->counts_by & KSYM_BY_CPU || pass->visitor->filter.cpus
	};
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
	struct ksym_sample_cache *cache = KSYM_TAKE(worker->sample_cache);
	size_t count = pass->replay->plan.cache_entries;

	if (!cache)
		return;
	for (size_t i = 0; i < count; i++) {
		if (i + BATCH < count && cache->entries[i + BATCH].samples)
			__builtin_prefetch(cache->entries[i + BATCH].count, 1);
		flush_entry(&cache->entries[i]);
	}
	free(cache->entries);
}
