// SPDX-License-Identifier: MIT
#include "record/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

static const char *owner_of(const struct ksym_event_fd *counter)
{
	return counter->cpu < 0 ? "thread" : "CPU";
}

static int number_of(const struct ksym_event_fd *counter)
{
	return counter->cpu < 0 ? counter->tid : counter->cpu;
}

static struct ksym_error *map_ring(struct ksym_rings *rings, const struct ksym_event_fd *counter,
				   size_t size)
{
	/* The kernel overwrites a ring whose reader cannot move the tail. */
	int access = counter->is_backward ? PROT_READ : PROT_READ | PROT_WRITE;
	void *memory;

	KSYM_TRY_ALLOC(ksym_vec_reserve(rings, rings->len + 1));
	memory = mmap(NULL, getpagesize() + size, access, MAP_SHARED, counter->fd, 0);
	if (memory == MAP_FAILED && errno == EPERM)
		return ksym_error_coded(EPERM,
					"this user may not lock %zu KiB for each %s; use a smaller "
					"-m, or:\nsudo sysctl kernel.perf_event_mlock_kb=%zu",
					size >> 10, owner_of(counter),
					(size + getpagesize()) >> 10);
	if (memory == MAP_FAILED)
		return ksym_error_os(errno, "cannot map a buffer of %zu KiB for %s %d", size >> 10,
				     owner_of(counter), number_of(counter));
	rings->at[rings->len++] = (struct ksym_ring){ .page = memory,
						      .data = (uint8_t *)memory + getpagesize(),
						      .size = size,
						      .fd = counter->fd,
						      .cpu = counter->cpu,
						      .tid = counter->tid,
						      .is_backward = counter->is_backward };
	return NULL;
}

const struct ksym_ring *ksym_rings_find(const struct ksym_rings *rings,
					const struct ksym_event_fd *counter)
{
	ksym_vec_for_each(ring, rings) {
		if (ring->cpu == counter->cpu && (ring->cpu >= 0 || ring->tid == counter->tid) &&
		    ring->is_backward == counter->is_backward)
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
		    !ksym_rings_find(rings, counter))
			KSYM_TRY(map_ring(rings, counter, counter->ring_size ?: size));
	}
	ksym_vec_for_each(counter, counters) {
		int owner;

		if (cpus && !ksym_numbers_has(cpus, counter->cpu))
			continue;
		owner = ksym_rings_find(rings, counter)->fd;
		if (owner != counter->fd && ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, owner))
			return ksym_error_os(errno, "the events cannot share %s %d's buffer",
					     owner_of(counter), number_of(counter));
	}
	return NULL;
}

void ksym_rings_unmap(struct ksym_rings *rings)
{
	ksym_vec_for_each(ring, rings)
		munmap(ring->page, getpagesize() + ring->size);
	ksym_vec_free(rings);
}

static uint64_t head_of(const struct ksym_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static void copy_out(const struct ksym_ring *ring, uint64_t from, size_t size, struct ksym_buf *out)
{
	size_t start = (size_t)from & (ring->size - 1);
	size_t before_wrap = KSYM_MIN(size, ring->size - start);

	ksym_buf_put(out, ring->data + start, before_wrap);
	ksym_buf_put(out, ring->data, size - before_wrap);
}

void ksym_rings_drain(struct ksym_rings *rings, struct ksym_buf *out)
{
	ksym_vec_for_each(ring, rings) {
		uint64_t head, tail;
		size_t size;

		if (ring->is_backward || ring->has_reader)
			continue;
		head = head_of(ring);
		tail = ring->page->data_tail;
		size = (size_t)(head - tail);
		if (!size || !ksym_buf_reserve(out, size))
			continue;
		ring->was_full = ring->size - size <= KSYM_MIN(ring->size / 2, (size_t)UINT16_MAX);
		copy_out(ring, tail, size, out);
		__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
	}
}

/* Appends the whole records of `newest_first` in reverse. The last may be partly overwritten. */
static void put_reversed(const struct ksym_buf *newest_first, struct ksym_buf *out)
{
	const uint8_t *data = (const uint8_t *)newest_first->data;
	size_t whole = 0, size;

	for (; whole + KSYM_PERF_RECORD_HEADER_SIZE <= newest_first->len; whole += size) {
		size = ksym_perf_record_at(data + whole, false).size;
		if (size < KSYM_PERF_RECORD_HEADER_SIZE || size > newest_first->len - whole)
			break;
	}
	if (!whole || !ksym_buf_reserve(out, whole))
		return;
	out->len += whole;
	for (size_t at = 0; at < whole; at += size) {
		size = ksym_perf_record_at(data + at, false).size;
		memcpy(out->data + out->len - at - size, data + at, size);
	}
}

/* While a ring is paused, the kernel counts its records as lost. */
static void dump_ring(struct ksym_ring *ring, struct ksym_buf *copy)
{
	uint64_t head, late;

	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	head = head_of(ring);
	copy_out(ring, head, (size_t)KSYM_MIN(ring->dumped - head, (uint64_t)ring->size), copy);
	/* A record that was under way at the pause has replaced the oldest bytes. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	late = KSYM_MIN(head - head_of(ring), (uint64_t)ring->size);
	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	copy->len = KSYM_MIN(copy->len, ring->size - (size_t)late);
	ring->dumped = head;
}

void ksym_rings_dump(struct ksym_rings *rings, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf copy = { 0 };

	ksym_vec_for_each(ring, rings) {
		if (!ring->is_backward || head_of(ring) == ring->dumped)
			continue;
		copy.len = 0;
		dump_ring(ring, &copy);
		put_reversed(&copy, out);
	}
	out->failed |= copy.failed;
}

bool ksym_rings_were_full(const struct ksym_rings *rings)
{
	ksym_vec_for_each(ring, rings) {
		if (ring->was_full)
			return true;
	}
	return false;
}
