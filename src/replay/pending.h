/* SPDX-License-Identifier: MIT */
/* Copies of the side-band records that have been read, but not yet applied. */
#ifndef KSYM_REPLAY_PENDING_H
#define KSYM_REPLAY_PENDING_H

#include "base/arena.h"
#include "perfdata/record.h"
#include "replay/queue.h"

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

#endif
