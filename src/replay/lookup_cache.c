// SPDX-License-Identifier: MIT
#include "replay/lookup_cache.h"

#include "kernel/data/data.h"
#include "replay/internal.h"

enum {
	CHAIN_SLOTS = 256,
	VARIABLE_SLOTS = 256,
	MOST_WORDS = 48,
	USUAL_MARKERS = 2, /* in a chain: the kernel's and the process's */
};

struct ksym_known_chain {
	struct ksym_lifetime lifetime;
	struct chain_key {
		const struct ksym_perf_event *event;
		uint64_t ip;
		int32_t pid;
		uint32_t misc, max_depth, count;
	} key;
	uint32_t depth;
	struct ksym_frame *leaf;
	uint64_t words[MOST_WORDS], addresses[MOST_WORDS];
	struct ksym_frame *frames[MOST_WORDS];
};

struct ksym_known_variable {
	struct ksym_lifetime lifetime;
	struct ksym_data_result data;
};

void ksym_lookup_cache_free(struct ksym_lookup_cache *cache)
{
	free(cache->chains);
	free(cache->variables);
	*cache = (struct ksym_lookup_cache){ 0 };
}

struct ksym_error *ksym_known_comm_fill(struct ksym_known_comm *known, struct ksym_replay *replay,
					int32_t tid, uint64_t sort_time)
{
	*known = (struct ksym_known_comm){ .tid = tid };
	KSYM_TRY(ksym_timeline_comm(&replay->timeline, tid, sort_time, &known->comm));
	if (replay->plan.complete)
		known->lifetime = (struct ksym_lifetime){
			sort_time, ksym_tasks_next_comm(&replay->timeline.tasks, tid, sort_time)
		};
	return NULL;
}

static bool is_in_host_kernel(const struct ksym_locator *locator,
			      const struct ksym_perf_sample *fields)
{
	return locator->replay->plan.complete && !fields->machine_pid &&
	       ksym_mode_of(fields->misc) == KSYM_MODE_KERNEL;
}

/* After a lookup of one of this sample's kernel addresses. */
static struct ksym_lifetime kernel_lifetime(const struct ksym_locator *locator)
{
	const struct ksym_kernel *kernel = locator->contexts[KSYM_MODE_KERNEL].kernel;

	return (struct ksym_lifetime){ locator->sort_time,
				       ksym_kernel_next_epoch(kernel, locator->sort_time) };
}

/* Whether the frames follow from the sample's first words, its process and its time alone. */
static bool is_plain_chain(const struct ksym_perf_sample *fields, uint32_t count)
{
	unsigned int markers = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t word = ksym_perf_word(&fields->callchain, i);

		if (word >= PERF_CONTEXT_MAX && word != PERF_CONTEXT_KERNEL &&
		    word != PERF_CONTEXT_USER)
			return false;
		markers += word >= PERF_CONTEXT_MAX;
	}
	return markers <= USUAL_MARKERS;
}

static struct ksym_error *locate_chain(struct ksym_locator *locator, struct ksym_sample *sample,
				       uint32_t max_depth)
{
	if (!sample->leaf) {
		KSYM_TRY(ksym_locator_frame(locator, sample, ksym_mode_of(sample->fields.misc),
					    sample->fields.ip, false, &sample->leaf));
		KSYM_TRY(ksym_frames_name(&locator->replay->frames, sample->leaf));
	}
	return ksym_locator_chain(locator, sample, max_depth);
}

static struct ksym_error *fill_chain(struct ksym_known_chain *known, const struct chain_key *key,
				     struct ksym_locator *locator, struct ksym_sample *sample)
{
	const struct ksym_timeline *timeline = &locator->replay->timeline;
	uint64_t now = locator->sort_time;
	uint64_t until = ksym_tasks_next_view(&timeline->tasks, key->pid, now);

	KSYM_TRY(locate_chain(locator, sample, key->max_depth));
	if (!sample->depth || ksym_locator_repairs_chain(locator, &sample->fields) ||
	    !is_plain_chain(&sample->fields, key->count))
		return NULL;
	KSYM_TRY(ksym_locator_frame(locator, sample, KSYM_MODE_KERNEL, key->ip, false,
				    &known->leaf));
	KSYM_TRY(ksym_frames_name(&locator->replay->frames, known->leaf));
	if (now < timeline->first_loss)
		until = KSYM_MIN(until, timeline->first_loss);
	known->lifetime =
		(struct ksym_lifetime){ now, KSYM_MIN(until, kernel_lifetime(locator).until) };
	known->key = *key;
	known->depth = sample->depth;
	memcpy(known->words, sample->fields.callchain.data, key->count * sizeof(*known->words));
	memcpy(known->addresses, sample->addresses, sample->depth * sizeof(*known->addresses));
	memcpy(known->frames, sample->frames, sample->depth * sizeof(*known->frames));
	return NULL;
}

static bool is_key_of(const struct chain_key *key, const struct ksym_perf_sample *fields)
{
	return key->event == fields->event && key->ip == fields->ip && key->pid == fields->pid &&
	       key->misc == fields->misc;
}

struct ksym_error *ksym_lookup_chain(struct ksym_lookup_cache *cache, struct ksym_locator *locator,
				     struct ksym_sample *sample, uint32_t max_depth)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	uint32_t count =
		(uint32_t)KSYM_MIN(fields->callchain.count, (uint64_t)max_depth + USUAL_MARKERS);
	uint64_t hash = (uint64_t)fields->pid + max_depth;
	struct ksym_known_chain *known;

	if (!count || count > MOST_WORDS || fields->user_regs.count || fields->branches.count ||
	    !is_in_host_kernel(locator, fields))
		return locate_chain(locator, sample, max_depth);
	if (unlikely(!cache->chains))
		KSYM_TRY_ALLOC(cache->chains = calloc(CHAIN_SLOTS, sizeof(*cache->chains)));
	for (uint32_t i = 0; i < count; i++)
		hash += ksym_load_u64(fields->callchain.data + 8 * i, false);
	known = &cache->chains[ksym_hash_u64(hash) % CHAIN_SLOTS];

	if (!ksym_lifetime_holds(known->lifetime, locator->sort_time) ||
	    !is_key_of(&known->key, fields) || known->key.max_depth != max_depth ||
	    known->key.count != count ||
	    memcmp(known->words, fields->callchain.data, count * sizeof(*known->words)) != 0)
		return fill_chain(known,
				  &(struct chain_key){ fields->event, fields->ip, fields->pid,
						       fields->misc, max_depth, count },
				  locator, sample);
	sample->leaf = sample->leaf ?: known->leaf;
	sample->frames = known->frames;
	sample->addresses = known->addresses;
	sample->depth = known->depth;
	return NULL;
}

struct ksym_error *ksym_lookup_data(struct ksym_lookup_cache *cache, struct ksym_locator *locator,
				    const struct ksym_sample *sample, uint64_t address,
				    struct ksym_data_result *out)
{
	struct ksym_known_variable *known;

	if (!is_in_host_kernel(locator, &sample->fields))
		return ksym_locator_data(locator, sample, address, out);
	if (unlikely(!cache->variables))
		KSYM_TRY_ALLOC(cache->variables =
				       calloc(VARIABLE_SLOTS, sizeof(*cache->variables)));
	known = &cache->variables[ksym_hash_u64(address) % VARIABLE_SLOTS];
	if (known->data.address == address &&
	    ksym_lifetime_holds(known->lifetime, locator->sort_time)) {
		*out = known->data;
		return NULL;
	}
	KSYM_TRY(ksym_locator_data(locator, sample, address, out));
	if (!ksym_kernel_is_user_address(locator->contexts[KSYM_MODE_KERNEL].kernel, address))
		*known = (struct ksym_known_variable){ kernel_lifetime(locator), *out };
	return NULL;
}
