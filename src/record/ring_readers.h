/* SPDX-License-Identifier: MIT */
/*
 * --threads: more threads that empty the rings, each for a group of CPUs and running on them. They
 * hold the records until the recorder's next pass, so the output is the same as without them.
 */
#ifndef KSYM_RECORD_RING_READERS_H
#define KSYM_RECORD_RING_READERS_H

#include "record/ring.h"

/* All zeros is none. */
KSYM_DEFINE_VEC(ksym_ring_readers, struct ksym_ring_reader *);

/*
 * `layout` is "cpu", "core", "package", "numa", or "CPUS/AFFINITY:...". The rings must stay mapped
 * until the readers are freed.
 */
struct ksym_error *ksym_ring_readers_new(struct ksym_ring_readers *readers, const char *layout,
					 const struct ksym_system *system, struct ksym_rings *rings,
					 const struct ksym_event_fds *counters);
/* `priority` is for SCHED_FIFO, or 0. */
struct ksym_error *ksym_ring_readers_start(struct ksym_ring_readers *readers,
					   unsigned int priority);
/* Like ksym_rings_drain(), with what the readers have taken first. */
void ksym_ring_readers_drain(struct ksym_ring_readers *readers, struct ksym_rings *rings,
			     struct ksym_buf *out);
void ksym_ring_readers_free(struct ksym_ring_readers *readers);

#endif
