/* SPDX-License-Identifier: MIT */
/* The kernel's ring buffers: one for each CPU or, for descriptors with CPU -1, for each thread. */
#ifndef KSYM_RECORD_RING_H
#define KSYM_RECORD_RING_H

#include "base/buf.h"
#include "event/fds.h"
#include "perfdata/record.h"

struct ksym_ring {
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	size_t size; /* of the data; a power of two */
	int fd, cpu, tid;
	bool is_backward; /* the kernel fills it downwards, and overwrites its oldest records */
	uint64_t dumped;  /* if so: the head at its last dump */
	bool has_reader;  /* one of ring_readers.h drains it, through a copy of this */
	bool was_full;	  /* at its last drain, so the kernel may yet report a loss */
};

/* All zeros is empty. */
KSYM_DEFINE_VEC(ksym_rings, struct ksym_ring);

/*
 * Redirects the descriptors on `cpus` (NULL: on any) to their ring, mapping it if it is new.
 */
struct ksym_error *ksym_rings_map(struct ksym_rings *rings, const struct ksym_event_fds *counters,
				  const struct ksym_numbers *cpus, size_t size);
/* The ring that a descriptor writes to, or NULL. */
const struct ksym_ring *ksym_rings_find(const struct ksym_rings *rings,
					const struct ksym_event_fd *counter);
void ksym_rings_unmap(struct ksym_rings *rings);

/* Moves the waiting records of the forward rings to `out`. If memory is short, they stay where they
 * are. */
void ksym_rings_drain(struct ksym_rings *rings, struct ksym_buf *out);
/* Copies what the backward rings hold that no earlier dump had, oldest first. */
void ksym_rings_dump(struct ksym_rings *rings, struct ksym_buf *out);
bool ksym_rings_were_full(const struct ksym_rings *rings);

/* Iterates over the records that were drained. */
static inline bool ksym_next_record(const struct ksym_buf *records, size_t *offset,
				    struct ksym_perf_record *out)
{
	if (*offset >= records->len)
		return false;
	*out = ksym_perf_record_at((const uint8_t *)records->data + *offset, false);
	*offset += out->size;
	return out->size;
}

/* Sets `record`, which the caller declared, to each in turn. */
#define ksym_records_for_each(record, records) \
	for (size_t offset_ = 0; ksym_next_record(records, &offset_, &(record));)

#endif
