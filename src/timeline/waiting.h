/* SPDX-License-Identifier: MIT */
/* Copies of the side-band records that have been found, until their moment comes. */
#ifndef KSYM_TIMELINE_WAITING_H
#define KSYM_TIMELINE_WAITING_H

#include "base/arena.h"
#include "perfdata/record.h"
#include "timeline/queue.h"

/* All zeros is empty. */
struct ksym_waiting {
	struct ksym_queue queue;
	struct ksym_arena copies;
};

struct ksym_error *ksym_waiting_add(struct ksym_waiting *waiting,
				    const struct ksym_perf_record *record, uint64_t position,
				    uint64_t moment);
uint64_t ksym_waiting_position(const struct ksym_queued *item);
/* Drops the first `count` of the queue. The other copies may move. */
struct ksym_error *ksym_waiting_drop(struct ksym_waiting *waiting, size_t count);
void ksym_waiting_free(struct ksym_waiting *waiting);

#endif
