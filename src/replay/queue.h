/* SPDX-License-Identifier: MIT */
/* Records that wait to be taken in time order. Equal times keep the order of arrival. */
#ifndef KSYM_REPLAY_QUEUE_H
#define KSYM_REPLAY_QUEUE_H

#include "base/error.h"
#include "base/vec.h"

struct ksym_queued {
	uint64_t time;
	const uint8_t *record;
};

/* All zeros is empty. */
struct ksym_queue {
	KSYM_VEC(struct ksym_queued) items, spare;
};

static inline bool ksym_queue_add(struct ksym_queue *queue, uint64_t time, const uint8_t *record)
{
	return ksym_vec_push(&queue->items, (struct ksym_queued){ time, record });
}

/* Sorts the items, and counts those up to and including `time`. */
struct ksym_error *ksym_queue_sort(struct ksym_queue *queue, uint64_t time, size_t *due);
void ksym_queue_drop(struct ksym_queue *queue, size_t count);
void ksym_queue_free(struct ksym_queue *queue);

#endif
