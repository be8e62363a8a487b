/* SPDX-License-Identifier: MIT */
/* Records that wait to be taken in time order. Ties go by position, then by order of arrival. */
#ifndef KSYM_REPLAY_QUEUE_H
#define KSYM_REPLAY_QUEUE_H

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "perfdata/sample_inline.h"

struct ksym_queued {
	uint64_t time;
	const uint8_t *record;
	uint64_t position; /* only for records that may arrive out of the file's order */
	struct ksym_perf_checked checked;
};

KSYM_DEFINE_VEC(ksym_queued_records, struct ksym_queued);

/* All zeros is empty. */
struct ksym_queue {
	struct ksym_queued_records items, spare;
	KSYM_VEC(size_t) run_ends; /* while sorting */
	size_t sorted;		   /* so many items at the start are known to be in order */
};

static inline bool ksym_queue_add(struct ksym_queue *queue, uint64_t time, const uint8_t *record)
{
	return ksym_vec_push(&queue->items, (struct ksym_queued){ time, record });
}

/* Sorts the items, and counts those up to and including `time`. */
struct ksym_error *ksym_queue_sort(struct ksym_queue *queue, uint64_t time, size_t *due);
void ksym_queue_drop(struct ksym_queue *queue, size_t count);
/* Moves the first `count` items to `out`, in place of what that holds. */
struct ksym_error *ksym_queue_take(struct ksym_queue *queue, size_t count,
				   struct ksym_queued_records *out);
void ksym_queue_free(struct ksym_queue *queue);

/* pending.c: copies of the side-band records that have been read, but not yet applied. */

/* All zeros is empty. */
struct ksym_pending {
	struct ksym_queue queue;
	struct ksym_arena copies;
};

struct ksym_error *ksym_pending_add(struct ksym_pending *pending,
				    const struct ksym_perf_record *record, uint64_t position,
				    uint64_t sort_time);
uint64_t ksym_pending_position(const struct ksym_queued *item);
/* Drops the first `count` of the queue. The other copies may move. */
struct ksym_error *ksym_pending_drop(struct ksym_pending *pending, size_t count);
void ksym_pending_free(struct ksym_pending *pending);

/* tiebreak.c: of a sample and a side-band record with the same time stamp, the earlier in the file
 * is first. */

struct ksym_stamp {
	uint64_t time;
	uint64_t position; /* of the first side-band record with that time */
};

/* By rising time: samples ask in nearly that order, so a hash table would miss the cache more. */
KSYM_DEFINE_VEC(ksym_tiebreak, struct ksym_stamp);

/* Cheap if times rise from call to call. False when memory is short. */
KSYM_MUST_USE bool ksym_tiebreak_add(struct ksym_tiebreak *tiebreak, struct ksym_stamp stamp);
void ksym_tiebreak_forget_before(struct ksym_tiebreak *tiebreak, uint64_t time);

/* Carries over from one sample to the next, while no stamp is added. All zeros is a start. */
struct ksym_tie_cursor {
	uint64_t from, count; /* so many times from that one on are free of stamps; never 0 or ~0 */
	size_t at;
};

static inline bool ksym_tie_cursor_is_clear(const struct ksym_tie_cursor *cursor, uint64_t time)
{
	return time - cursor->from < cursor->count;
}

/* Moves the cursor to the sample's time. */
bool ksym_tiebreak_sample_is_first(const struct ksym_tiebreak *tiebreak, struct ksym_stamp sample,
				   struct ksym_tie_cursor *cursor);

#endif
