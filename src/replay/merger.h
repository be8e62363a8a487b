/* SPDX-License-Identifier: MIT */
/*
 * Fills a reorder buffer from a file. The file plan has the earliest time still to come, so the
 * order is exact without FINISHED_ROUND records, and only overlapping chunks are held at once.
 */
#ifndef KSYM_REPLAY_MERGER_H
#define KSYM_REPLAY_MERGER_H

#include "replay/reorder_buffer.h"

/* It must not move. The buffer's `refill` reads and sorts the next chunks. */
struct ksym_merger {
	struct ksym_reorder_buffer buffer;
	struct ksym_chunk_plans plans; /* in the order of reading */
	size_t chunks_read;
	uint64_t complete_up_to; /* every record up to this sort time has been queued */
};

/* Needs ksym_merger_free() even if it fails. */
struct ksym_error *ksym_merger_init(struct ksym_merger *merger, struct ksym_pass *pass);
void ksym_merger_free(struct ksym_merger *merger);

#endif
