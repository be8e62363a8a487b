// SPDX-License-Identifier: MIT
/*
 * A sample sort: splitters, chosen from a sorted sample, divide the items into buckets that fit a
 * core's cache. Each bucket is then merge-sorted on its own.
 */
#include "base/parallel_sort.h"

#include "base/hash.h"
#include "base/pages.h"
#include "base/parallel.h"

enum {
	BUCKET_SIZE = 2048, /* at least, on average */
	MOST_BUCKETS = 1024,
	OVERSAMPLING = 8,
	FETCH_AHEAD = 16,
};

struct entry {
	struct ksym_sort_prefix prefix;
	void *item;
};

struct sort {
	const struct ksym_sort_order *order;
	void **items;
	size_t count;
	size_t bucket_count;	 /* a power of two */
	struct entry *splitters; /* the first entry of each bucket but the first */
	uint16_t *bucket_of;
	struct ksym_buckets buckets;
	void **sorted;
};

struct ksym_error *ksym_buckets_fill(struct ksym_buckets *buckets, const uint16_t *bucket_of,
				     size_t count, size_t bucket_count)
{
	uint32_t *starts;

	KSYM_TRY_ALLOC(count < UINT32_MAX);
	KSYM_TRY_ALLOC(buckets->starts = starts = calloc(bucket_count + 2, sizeof(*starts)));
	KSYM_TRY_ALLOC(buckets->numbers = ksym_pages_alloc((count + 1) * sizeof(uint32_t)));

	/* While a bucket is filled, the element after its start runs up to its end. */
	for (size_t i = 0; i < count; i++)
		starts[bucket_of[i] + 2]++;
	for (size_t bucket = 2; bucket <= bucket_count; bucket++)
		starts[bucket] += starts[bucket - 1];
	for (size_t i = 0; i < count; i++)
		buckets->numbers[starts[bucket_of[i] + 1]++] = (uint32_t)i;
	return NULL;
}

void ksym_buckets_free(struct ksym_buckets *buckets)
{
	free(KSYM_TAKE(buckets->numbers));
	free(KSYM_TAKE(buckets->starts));
}

static struct entry entry_of(const struct ksym_sort_order *order, void *item)
{
	return (struct entry){ order->prefix ? order->prefix(item, order->context)
					     : (struct ksym_sort_prefix){ 0 },
			       item };
}

/* Its result is unpredictable, so it is computed without a branch. */
static inline bool precedes(const struct ksym_sort_order *order, const struct entry *a,
			    const struct entry *b)
{
	struct ksym_sort_prefix x = a->prefix, y = b->prefix;

	if (unlikely(!((x.high ^ y.high) | (x.low ^ y.low))))
		return order->compare(a->item, b->item, order->context) < 0;
	return (x.high < y.high) | ((x.high == y.high) & (x.low < y.low));
}

/* Sorts `entries`, and overwrites as many at `spare`. Returns which of the two holds the result. */
static struct entry *merge_sort(const struct ksym_sort_order *order, struct entry *entries,
				struct entry *spare, size_t count)
{
	for (size_t width = 1; width < count; width *= 2) {
		struct entry *out = spare;

		for (size_t first = 0; first < count; first += 2 * width) {
			struct entry *left = entries + first;
			struct entry *middle = entries + KSYM_MIN(first + width, count);
			struct entry *right = middle;
			struct entry *end = entries + KSYM_MIN(first + 2 * width, count);

			while (left < middle && right < end) {
				bool takes_right = precedes(order, right, left);

				*out++ = left[(right - left) & -(ptrdiff_t)takes_right];
				right += takes_right;
				left += !takes_right;
			}
			while (left < middle)
				*out++ = *left++;
			while (right < end)
				*out++ = *right++;
		}
		spare = entries;
		entries = out - count;
	}
	return entries;
}

static struct ksym_error *choose_splitters(struct sort *sort)
{
	size_t count = (sort->bucket_count - 1) * OVERSAMPLING;
	KSYM_AUTO(ksym_freep) struct entry *sample = calloc(2 * count + 1, sizeof(*sample));
	const struct entry *sorted;

	KSYM_TRY_ALLOC(sample);
	KSYM_TRY_ALLOC(sort->splitters = calloc(sort->bucket_count, sizeof(*sort->splitters)));
	for (size_t i = 0; i < count; i++)
		sample[i] = entry_of(sort->order, sort->items[ksym_hash_u64(i) % sort->count]);
	sorted = merge_sort(sort->order, sample, sample + count, count);
	for (size_t bucket = 1; bucket < sort->bucket_count; bucket++)
		sort->splitters[bucket] = sorted[bucket * OVERSAMPLING - OVERSAMPLING / 2];
	return NULL;
}

static struct ksym_error *classify(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				   size_t end)
{
	const struct sort *sort = context;

	for (size_t i = first; i < end; i++) {
		struct entry entry;
		size_t bucket = 0;

		if (i + FETCH_AHEAD < end)
			ksym_prefetch(sort->items[i + FETCH_AHEAD], 0, 128);
		entry = entry_of(sort->order, sort->items[i]);
		for (size_t step = sort->bucket_count / 2; step; step /= 2)
			bucket += step *
				  !precedes(sort->order, &entry, &sort->splitters[bucket + step]);
		sort->bucket_of[i] = (uint16_t)bucket;
	}
	return NULL;
}

static struct ksym_error *sort_bucket(void *context, unsigned int worker KSYM_UNUSED, size_t bucket)
{
	const struct sort *sort = context;
	size_t start = sort->buckets.starts[bucket];
	size_t count = sort->buckets.starts[bucket + 1] - start;
	KSYM_AUTO(ksym_freep) struct entry *entries = malloc((2 * count + 1) * sizeof(*entries));
	void **items = sort->sorted + start;
	const struct entry *sorted;

	KSYM_TRY_ALLOC(entries);
	for (size_t i = 0; i < count; i++)
		items[i] = sort->items[sort->buckets.numbers[start + i]];
	for (size_t i = 0; i < count; i++) {
		if (i + FETCH_AHEAD < count)
			ksym_prefetch(items[i + FETCH_AHEAD], 0, 128);
		entries[i] = entry_of(sort->order, items[i]);
	}
	sorted = merge_sort(sort->order, entries, entries + count, count);
	for (size_t i = 0; i < count; i++)
		items[i] = sorted[i].item;
	return NULL;
}

static void sort_free(struct sort *sort)
{
	free(sort->splitters);
	free(sort->bucket_of);
	ksym_buckets_free(&sort->buckets);
	free(sort->sorted);
}

struct ksym_error *ksym_parallel_sort(unsigned int jobs, void *array, size_t count,
				      const struct ksym_sort_order *order)
{
	KSYM_AUTO(sort_free) struct sort sort = { order, array, count, .bucket_count = 1 };

	if (count < 2)
		return NULL;
	while (sort.bucket_count < MOST_BUCKETS && 2 * sort.bucket_count * BUCKET_SIZE <= count)
		sort.bucket_count *= 2;
	KSYM_TRY(choose_splitters(&sort));
	KSYM_TRY_ALLOC(sort.bucket_of = calloc(count, sizeof(*sort.bucket_of)));
	if (sort.bucket_count > 1)
		KSYM_TRY(ksym_parallel_ranges(jobs, count, classify, &sort));
	KSYM_TRY(ksym_buckets_fill(&sort.buckets, sort.bucket_of, count, sort.bucket_count));
	KSYM_TRY_ALLOC(sort.sorted = malloc(count * sizeof(*sort.sorted)));
	ksym_pages_prefer_huge(sort.sorted, count * sizeof(*sort.sorted));
	KSYM_TRY(ksym_parallel_for(jobs, sort.bucket_count, sort_bucket, &sort));
	memcpy(array, sort.sorted, count * sizeof(*sort.sorted));
	return NULL;
}
