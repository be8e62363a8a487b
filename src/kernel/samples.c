// SPDX-License-Identifier: MIT
#include "kernel/samples.h"

enum {
	/* With this many samples at this many addresses, more would not change a test's outcome. */
	ENOUGH_SAMPLES = 8 << 10,
	ENOUGH_DISTINCT = 2 << 10,
	/* A recording of one hot loop never gets there. */
	MOST_SAMPLES = 1 << 20,
	MOST_CHAINS = 4 << 10,
	MOST_ADDRESSES = 1 << 17,
};

struct ksym_kernel_samples *ksym_kernel_samples_new(void)
{
	return calloc(1, sizeof(struct ksym_kernel_samples));
}

void ksym_kernel_samples_free(struct ksym_kernel_samples *samples)
{
	if (!samples)
		return;
	ksym_vec_free(&samples->addresses);
	ksym_map_free(&samples->indexes);
	free(samples);
}

static uint64_t key_of(const struct ksym_sampled_address *entry)
{
	return ksym_hash_mix(entry->callee * 2 + entry->callee_is_leaf +
				     ((uint64_t)entry->vmm_pid << 40),
			     entry->address);
}

static struct ksym_error *add(struct ksym_kernel_samples *samples,
			      struct ksym_sampled_address entry)
{
	uint64_t key = key_of(&entry);
	size_t index = (uintptr_t)ksym_map_get(&samples->indexes, key);

	if (index) {
		struct ksym_sampled_address *known = &samples->addresses.at[index - 1];

		known->first_time = KSYM_MIN(known->first_time, entry.first_time);
		known->last_time = KSYM_MAX(known->last_time, entry.last_time);
		known->trigger = KSYM_MAX(known->trigger, entry.trigger);
	} else if (samples->addresses.len < MOST_ADDRESSES) {
		KSYM_TRY_ALLOC(
			ksym_vec_push(&samples->addresses, entry) &&
			ksym_map_put(&samples->indexes, key, (void *)samples->addresses.len));
		samples->distinct += !entry.callee;
	}
	return NULL;
}

struct ksym_error *ksym_kernel_samples_add(struct ksym_kernel_samples *samples,
					   const struct ksym_kernel_sample *sample)
{
	struct ksym_sampled_address entry = { sample->ip,      0,
					      sample->time,    sample->time,
					      sample->vmm_pid, sample->trigger };

	samples->samples++;
	KSYM_TRY(add(samples, entry));
	if (!sample->depth || samples->chains++ >= MOST_CHAINS)
		return NULL;
	for (size_t i = 0; i < sample->depth && entry.address; i++) {
		entry.callee = entry.address;
		entry.callee_is_leaf = !i;
		entry.address = sample->callers[i];
		KSYM_TRY(add(samples, entry));
	}
	return NULL;
}

bool ksym_kernel_samples_suffice(const struct ksym_kernel_samples *samples)
{
	if (samples->addresses.len == MOST_ADDRESSES)
		return true;
	return samples->wanted != KSYM_SAMPLES_ALL &&
	       samples->samples >=
		       (samples->distinct >= ENOUGH_DISTINCT ? ENOUGH_SAMPLES : MOST_SAMPLES);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct ksym_sampled_address *a = left, *b = right;

	return KSYM_COMPARE(a->vmm_pid, b->vmm_pid) ?: KSYM_COMPARE(a->address, b->address) ?: KSYM_COMPARE(a->callee, b->callee) ?: a->callee_is_leaf - b->callee_is_leaf;
}

struct ksym_error *ksym_kernel_samples_finish(struct ksym_kernel_samples *samples)
{
	ksym_vec_sort(&samples->addresses, compare_addresses);
	for (size_t i = 0; i < samples->addresses.len; i++)
		KSYM_TRY_ALLOC(ksym_map_put(&samples->indexes, key_of(&samples->addresses.at[i]),
					    (void *)(i + 1)));
	samples->sorted = samples->addresses.len;
	samples->at_hand = KSYM_MAX(samples->wanted, KSYM_SAMPLES_SOME);
	return NULL;
}

void ksym_kernel_samples_offer(struct ksym_kernel_samples *samples, bool offered)
{
	samples->offered = offered;
}

void ksym_kernel_samples_want_all(struct ksym_kernel_samples *samples)
{
	samples->wanted = KSYM_SAMPLES_ALL;
}

void ksym_kernel_samples_set_partial(struct ksym_kernel_samples *samples, bool is_partial)
{
	samples->is_partial = is_partial;
}

struct ksym_error *ksym_kernel_samples_need(const struct ksym_kernel_facts *facts,
					    enum ksym_sample_amount amount)
{
	struct ksym_kernel_samples *samples = facts->samples;

	if (!samples || !samples->offered || amount <= samples->at_hand)
		return NULL;
	samples->wanted = amount;
	return ksym_error_coded(EAGAIN,
				"the kernel's symbols have yet to be tested against the samples");
}

static size_t first_from(const struct ksym_kernel_samples *samples, int32_t vmm_pid,
			 uint64_t address)
{
	struct ksym_sampled_address wanted = { address, .vmm_pid = vmm_pid };
	size_t low = 0, high = samples->sorted;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_addresses(&samples->addresses.at[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct ksym_sampled_address *ksym_kernel_samples_in(const struct ksym_kernel_facts *facts,
							  uint64_t start, uint64_t end,
							  size_t *count)
{
	const struct ksym_kernel_samples *samples = facts->samples;
	int32_t vmm_pid = facts->role == KSYM_KERNEL_GUEST ? facts->vmm_pid : -1;
	size_t first;

	*count = 0;
	if (!samples || !samples->sorted || start >= end)
		return NULL;
	first = first_from(samples, vmm_pid, start);
	*count = first_from(samples, vmm_pid, end) - first;
	return &samples->addresses.at[first];
}
