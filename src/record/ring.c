// SPDX-License-Identifier: MIT
#include "record/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

static struct ksym_error *map_ring(struct ksym_rings *rings, const struct ksym_event_fd *counter,
				   size_t size)
{
	void *memory;

	KSYM_TRY_ALLOC(ksym_vec_reserve(rings, rings->len + 1));
	memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, counter->fd,
		      0);
	if (memory == MAP_FAILED && errno == EPERM)
		return ksym_error_coded(
			EPERM,
			"this user may not lock %zu KiB for each CPU; use a smaller "
			"-m, or:\nsudo sysctl kernel.perf_event_mlock_kb=%zu",
			size >> 10, (size + getpagesize()) >> 10);
	if (memory == MAP_FAILED)
		return ksym_error_os(errno, "cannot map a buffer of %zu KiB for CPU %d", size >> 10,
				     counter->cpu);
	rings->at[rings->len++] = (struct ksym_ring){ memory, (uint8_t *)memory + getpagesize(),
						      size, counter->fd, counter->cpu };
	return NULL;
}

const struct ksym_ring *ksym_rings_find(const struct ksym_rings *rings, int cpu)
{
	ksym_vec_for_each(ring, rings) {
		if (ring->cpu == cpu)
			return ring;
	}
	return NULL;
}

struct ksym_error *ksym_rings_map(struct ksym_rings *rings, const struct ksym_event_fds *counters,
				  const struct ksym_numbers *cpus, size_t size)
{
	/* All are mapped before any is shared, so that the caller can try another size. */
	ksym_vec_for_each(counter, counters) {
		if ((!cpus || ksym_numbers_has(cpus, counter->cpu)) &&
		    !ksym_rings_find(rings, counter->cpu))
			KSYM_TRY(map_ring(rings, counter, size));
	}
	ksym_vec_for_each(counter, counters) {
		int owner;

		if (cpus && !ksym_numbers_has(cpus, counter->cpu))
			continue;
		owner = ksym_rings_find(rings, counter->cpu)->fd;
		if (owner != counter->fd && ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, owner))
			return ksym_error_os(errno, "the events cannot share CPU %d's buffer",
					     counter->cpu);
	}
	return NULL;
}

void ksym_rings_unmap(struct ksym_rings *rings)
{
	ksym_vec_for_each(ring, rings)
		munmap(ring->page, getpagesize() + ring->size);
	ksym_vec_free(rings);
}

void ksym_rings_drain(struct ksym_rings *rings, struct ksym_buf *out)
{
	ksym_vec_for_each(ring, rings) {
		uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		uint64_t tail = ring->page->data_tail;
		size_t size = (size_t)(head - tail), start = (size_t)tail & (ring->size - 1);
		size_t before_wrap = KSYM_MIN(size, ring->size - start);

		if (!size || !ksym_buf_reserve(out, size))
			continue;
		ring->was_full = ring->size - size <= KSYM_MIN(ring->size / 2, (size_t)UINT16_MAX);
		ksym_buf_put(out, ring->data + start, before_wrap);
		ksym_buf_put(out, ring->data, size - before_wrap);
		__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
	}
}

bool ksym_rings_were_full(const struct ksym_rings *rings)
{
	ksym_vec_for_each(ring, rings) {
		if (ring->was_full)
			return true;
	}
	return false;
}
