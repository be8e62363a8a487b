// SPDX-License-Identifier: MIT
/* Copies of the side-band records that have been read, but not yet applied. */
#include "replay/queue.h"

enum {
	SPARE_BYTES = 256 << 10, /* garbage below this size is not worth compacting */
};

struct copy {
	uint64_t position;
	size_t size; /* of all this, with its padding */
	uint8_t record[];
};

static const struct copy *copy_of(const struct ksym_queued *item)
{
	return (const struct copy *)(item->record - offsetof(struct copy, record));
}

struct ksym_error *ksym_pending_add(struct ksym_pending *pending,
				    const struct ksym_perf_record *record, uint64_t position,
				    uint64_t sort_time)
{
	size_t size = ksym_align_up(sizeof(struct copy) + record->size, _Alignof(struct copy));
	struct copy *copy = ksym_arena_alloc(&pending->copies, size);

	KSYM_TRY_ALLOC(copy && ksym_queue_add(&pending->queue, sort_time, copy->record));
	*copy = (struct copy){ position, size };
	memcpy(copy->record, record->data, record->size);
	return NULL;
}

uint64_t ksym_pending_position(const struct ksym_queued *item)
{
	return copy_of(item)->position;
}

static struct ksym_error *move_copies(struct ksym_pending *pending, size_t bytes)
{
	struct ksym_arena fresh = { 0 };
	uint8_t *next = ksym_arena_alloc(&fresh, bytes);

	KSYM_TRY_ALLOC(next);
	ksym_vec_for_each(item, &pending->queue.items) {
		const struct copy *copy = copy_of(item);

		item->record = next + offsetof(struct copy, record);
		next = mempcpy(next, copy, copy->size);
	}
	ksym_arena_free(&pending->copies);
	pending->copies = fresh;
	return NULL;
}

struct ksym_error *ksym_pending_drop(struct ksym_pending *pending, size_t count)
{
	size_t bytes = 0;

	ksym_queue_drop(&pending->queue, count);
	ksym_vec_for_each(item, &pending->queue.items)
		bytes += copy_of(item)->size;
	/* Compact the arena, since a pipe may be endless. */
	return pending->copies.total > 4 * bytes + SPARE_BYTES ? move_copies(pending, bytes) : NULL;
}

void ksym_pending_free(struct ksym_pending *pending)
{
	ksym_queue_free(&pending->queue);
	ksym_arena_free(&pending->copies);
}
