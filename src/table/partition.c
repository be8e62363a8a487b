// SPDX-License-Identifier: MIT
/* Divides a profile's stacks into parts that share no row, so that threads can sum them. */
#include "table/paths.h"

enum {
	BUCKETS = 1024,
	STACKS_PER_THREAD = 4096,
};

struct bucket {
	size_t stacks;
	uint16_t number;
};

/* Stacks in different buckets differ in one of these details, and so belong to different rows. */
static uint16_t bucket_of(unsigned int details, const struct ksym_stack *stack)
{
	uint64_t hash = details & KSYM_BY_COMM ? ksym_hash_u64((uintptr_t)stack->comm) : 0;

	if (details & KSYM_BY_TID)
		hash = ksym_hash_mix(hash, (uint32_t)stack->tid);
	if (details & KSYM_BY_PID)
		hash = ksym_hash_mix(hash, (uint32_t)stack->pid);
	if (details & KSYM_BY_CPU)
		hash = ksym_hash_mix(hash, (uint32_t)stack->cpu);
	return hash % BUCKETS;
}

static int compare_buckets(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct bucket *)b)->stacks, ((const struct bucket *)a)->stacks);
}

/* The largest bucket first, each to the part with the fewest stacks so far. */
static struct ksym_error *assign_buckets(struct ksym_partition *partition, struct bucket *buckets,
					 size_t most_parts, uint8_t *part_of)
{
	size_t loads[KSYM_MAX_JOBS] = { 0 };

	ksym_sort(buckets, BUCKETS, sizeof(*buckets), compare_buckets);
	partition->count = 1;
	for (size_t i = 0; i < BUCKETS && buckets[i].stacks; i++) {
		unsigned int least = 0;

		for (unsigned int part = 1; part < most_parts; part++)
			least = loads[part] < loads[least] ? part : least;
		loads[least] += buckets[i].stacks;
		part_of[buckets[i].number] = (uint8_t)least;
		partition->count = KSYM_MAX(partition->count, least + 1);
	}

	for (size_t part = 0; part < partition->count; part++)
		KSYM_TRY_ALLOC(ksym_vec_reserve(&partition->parts[part], loads[part]));
	return NULL;
}

static size_t stacks_before(const struct ksym_profile *profile, uint32_t event)
{
	size_t low = 0, high = profile->stacks.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (profile->stacks.at[middle]->event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct ksym_error *ksym_partition_init(struct ksym_partition *partition,
				       const struct ksym_profile *profile,
				       const struct ksym_view *view, struct ksym_event_range events)
{
	size_t first = stacks_before(profile, events.first);
	size_t count = stacks_before(profile, events.first + events.count) - first;
	KSYM_AUTO(ksym_freep) uint16_t *numbers = calloc(count + 1, sizeof(*numbers));
	size_t most_parts =
		KSYM_MIN(1 + count / STACKS_PER_THREAD, ksym_replay_jobs(profile->replay));
	struct bucket buckets[BUCKETS] = { 0 };
	uint8_t part_of[BUCKETS] = { 0 };
	unsigned int details = 0;

	/* The top level of a hierarchy has only the first key. */
	for (size_t i = 0; i < (view->hierarchy ? 1 : view->keys.len); i++)
		details |= view->keys.at[i].column->details;

	KSYM_TRY_ALLOC(numbers);
	for (size_t i = 0; i < count; i++) {
		numbers[i] = bucket_of(details, profile->stacks.at[first + i]);
		buckets[numbers[i]].number = numbers[i];
		buckets[numbers[i]].stacks++;
	}
	KSYM_TRY(assign_buckets(partition, buckets, most_parts, part_of));

	for (size_t i = 0; i < count; i++)
		KSYM_TRY_ALLOC(ksym_vec_push(&partition->parts[part_of[numbers[i]]],
					     profile->stacks.at[first + i]));
	return NULL;
}

void ksym_partition_free(struct ksym_partition *partition)
{
	for (size_t i = 0; i < partition->count; i++)
		ksym_vec_free(&partition->parts[i]);
}
