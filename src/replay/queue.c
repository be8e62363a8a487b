// SPDX-License-Identifier: MIT
/* Records arrive as a few sorted runs, one for each ring and round, so sorting is merging. */
#include "replay/queue.h"

#include "space/space.h"

static inline bool precedes(const struct ksym_queued *a, const struct ksym_queued *b)
{
	return unlikely(a->time == b->time) ? a->position < b->position : a->time < b->time;
}

/* The first item that `item` precedes, or `end`. */
static struct ksym_queued *first_after(struct ksym_queued *first, const struct ksym_queued *end,
				       const struct ksym_queued *item)
{
	for (size_t count = (size_t)(end - first); count;) {
		size_t half = count / 2;

		if (precedes(item, first + half)) {
			count = half;
		} else {
			first += half + 1;
			count -= half + 1;
		}
	}
	return first;
}

/* Merges two adjacent runs in place. Only the items where they overlap are moved. */
static void merge(struct ksym_queued *first, const struct ksym_queued *right,
		  const struct ksym_queued *end, struct ksym_queued *spare)
{
	struct ksym_queued *out = first_after(first, right, right);
	const struct ksym_queued *left = spare;
	const struct ksym_queued *left_end =
		mempcpy(spare, out, (size_t)(right - out) * sizeof(*out));

	/* Without branches, since the records of two CPUs alternate at random. */
	while (left < left_end && right < end) {
		size_t take_right = precedes(right, left);
		const struct ksym_queued *const heads[] = { left, right };

		*out++ = *heads[take_right];
		right += take_right;
		left += 1 - take_right;
	}
	memcpy(out, left, (size_t)(left_end - left) * sizeof(*out));
}

static struct ksym_error *find_runs(struct ksym_queue *queue)
{
	const struct ksym_queued *items = queue->items.at;
	size_t count = queue->items.len;

	queue->run_ends.len = 0;
	for (size_t i = KSYM_MAX(queue->sorted, (size_t)1); i < count; i++) {
		if (unlikely(precedes(&items[i], &items[i - 1])))
			KSYM_TRY_ALLOC(ksym_vec_push(&queue->run_ends, i));
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&queue->run_ends, count));
	return NULL;
}

struct ksym_error *ksym_queue_sort(struct ksym_queue *queue, uint64_t time, size_t *due)
{
	struct ksym_queued *items = queue->items.at;
	size_t *ends, runs;

	KSYM_TRY(find_runs(queue));
	ends = queue->run_ends.at;
	runs = queue->run_ends.len;
	KSYM_TRY_ALLOC(runs == 1 || ksym_vec_reserve(&queue->spare, queue->items.len));
	for (size_t width = 1; width < runs; width *= 2) {
		for (size_t run = 0; run + width < runs; run += 2 * width)
			merge(items + (run ? ends[run - 1] : 0), items + ends[run + width - 1],
			      items + ends[KSYM_MIN(run + 2 * width, runs) - 1], queue->spare.at);
	}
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
	ksym_vec_free(&queue->run_ends);
	queue->sorted = 0;
}
