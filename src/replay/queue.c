// SPDX-License-Identifier: MIT
/* Records arrive as a few sorted runs, one for each ring and round, so sorting is merging. */
#include "replay/queue.h"

#include "space/space.h"

/* Without branches, since the records of two CPUs alternate at random. */
static inline bool precedes(const struct ksym_queued *a, const struct ksym_queued *b)
{
	return (a->time < b->time) | ((a->time == b->time) & (a->position < b->position));
}

static const struct ksym_queued *end_of_run(const struct ksym_queued *item,
					    const struct ksym_queued *end)
{
	if (item == end)
		return end;
	while (++item < end && !precedes(item, item - 1))
		;
	return item;
}

static struct ksym_queued *merge(const struct ksym_queued *left, const struct ksym_queued *middle,
				 const struct ksym_queued *end, struct ksym_queued *out)
{
	const struct ksym_queued *right = middle;

	while (left < middle && right < end) {
		bool take_right = precedes(right, left);

		*out++ = *(take_right ? right : left);
		right += take_right;
		left += !take_right;
	}
	out = mempcpy(out, left, (size_t)(middle - left) * sizeof(*out));
	return mempcpy(out, right, (size_t)(end - right) * sizeof(*out));
}

/* Merges each pair of runs into the spare array, and swaps the two. False if there was one run. */
static bool merge_pass(struct ksym_queue *queue)
{
	const struct ksym_queued *left = queue->items.at, *end = left + queue->items.len;
	__auto_type merged = queue->spare;
	struct ksym_queued *out = merged.at;

	while (left < end) {
		const struct ksym_queued *middle = end_of_run(left, end);
		const struct ksym_queued *next = end_of_run(middle, end);

		if (left == queue->items.at && middle == end)
			return false;
		out = merge(left, middle, next, out);
		left = next;
	}
	merged.len = queue->items.len;
	queue->spare = queue->items;
	queue->items = merged;
	return true;
}

struct ksym_error *ksym_queue_sort(struct ksym_queue *queue, uint64_t time, size_t *due)
{
	KSYM_TRY_ALLOC(ksym_vec_reserve(&queue->spare, queue->items.len));
	while (queue->sorted < queue->items.len && merge_pass(queue))
		;
	queue->sorted = queue->items.len;
	*due = ksym_upper_bound_by_time(&queue->items, time);
	return NULL;
}

void ksym_queue_drop(struct ksym_queue *queue, size_t count)
{
	queue->items.len -= count;
	queue->sorted -= KSYM_MIN(queue->sorted, count);
	if (count)
		memmove(queue->items.at, queue->items.at + count,
			queue->items.len * sizeof(*queue->items.at));
}

struct ksym_error *ksym_queue_take(struct ksym_queue *queue, size_t count,
				   struct ksym_queued_records *out)
{
	struct ksym_queued_records all = queue->items;
	size_t rest = all.len - count;

	KSYM_TRY_ALLOC(ksym_vec_reserve(out, rest));
	if (rest)
		memcpy(out->at, all.at + count, rest * sizeof(*all.at));
	queue->items = *out;
	queue->items.len = rest;
	queue->sorted -= KSYM_MIN(queue->sorted, count);
	*out = all;
	out->len = count;
	return NULL;
}

void ksym_queue_free(struct ksym_queue *queue)
{
	ksym_vec_free(&queue->items);
	ksym_vec_free(&queue->spare);
	queue->sorted = 0;
}
