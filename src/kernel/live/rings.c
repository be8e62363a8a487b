// SPDX-License-Identifier: MIT
#include "kernel/live/rings.h"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum {
	/* Room for some 400 records. It counts against the memory that the user may lock. */
	RING_SIZE = 32 << 10,
	MAX_RECORD = 1024,
	MAX_PASSES = 100,
};

/* The name and the time follow. */
struct ksymbol_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
};

static size_t ring_size(void)
{
	return KSYM_MAX((size_t)RING_SIZE, (size_t)getpagesize());
}

/* The mapping keeps the event and its entry in the epoll set, so no descriptor stays open. */
static bool open_ring(struct ksym_code_rings *rings, int cpu, int epoll_fd)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = 1,
		.ksymbol = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	KSYM_AUTO(ksym_closep)
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *page;

	if (fd < 0)
		return errno == ENODEV; /* the CPU is offline */
	page = mmap(NULL, getpagesize() + ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return false;
	rings->rings.at[rings->rings.len++] = (struct ksym_code_ring){ page };
	return !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN });
}

struct ksym_error *ksym_code_rings_open(struct ksym_code_rings *rings, int epoll_fd)
{
	int cpus = (int)KSYM_MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	bool is_open;
	char *owned;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&rings->rings, (size_t)cpus));
	owned = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	KSYM_TRY_ALLOC(owned != MAP_FAILED);
	*owned = 1;
	rings->owned = owned;
	is_open = !madvise(owned, 1, MADV_WIPEONFORK);
	for (int cpu = 0; is_open && cpu < cpus; cpu++)
		is_open = open_ring(rings, cpu, epoll_fd);
	if (!is_open)
		ksym_code_rings_close(rings);
	return NULL;
}

void ksym_code_rings_close(struct ksym_code_rings *rings)
{
	ksym_vec_for_each(ring, &rings->rings) {
		if (*rings->owned)
			munmap(ring->page, getpagesize() + ring_size());
	}
	if (rings->owned)
		munmap((void *)rings->owned, 1);
	ksym_vec_free(&rings->rings);
	*rings = (struct ksym_code_rings){ 0 };
}

static uint64_t head_of(const struct ksym_code_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* The kernel reports a loss only with the next record that fits, which may never come. */
static bool may_be_full(const struct ksym_code_ring *ring, uint64_t tail)
{
	return head_of(ring) - tail > ring_size() - MAX_RECORD;
}

bool ksym_code_rings_have_lost(const struct ksym_code_rings *rings)
{
	if (rings->has_lost || (rings->owned && !*rings->owned))
		return true;
	ksym_vec_for_each(ring, &rings->rings) {
		if (may_be_full(ring, ring->page->data_tail))
			return true;
	}
	return false;
}

bool ksym_code_rings_have_records(const struct ksym_code_rings *rings)
{
	if (ksym_code_rings_have_lost(rings))
		return true;
	ksym_vec_for_each(ring, &rings->rings) {
		if (head_of(ring) != ring->page->data_tail)
			return true;
	}
	return false;
}

static void copy_out(const struct ksym_code_ring *ring, uint64_t position, void *out, size_t size)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	size_t start = (size_t)(position & (ring->page->data_size - 1));
	size_t before_wrap = KSYM_MIN(size, (size_t)ring->page->data_size - start);

	memcpy(out, data + start, before_wrap);
	memcpy((char *)out + before_wrap, data, size - before_wrap);
}

bool ksym_code_rings_touch(const struct ksym_code_rings *rings, uint64_t address)
{
	struct ksymbol_record record;

	if (ksym_code_rings_have_lost(rings))
		return true;
	ksym_vec_for_each(ring, &rings->rings) {
		uint64_t head = head_of(ring);

		for (uint64_t at = ring->page->data_tail; at < head; at += record.header.size) {
			copy_out(ring, at, &record, sizeof(record));
			if (record.header.type != PERF_RECORD_KSYMBOL ||
			    address - record.address < record.size)
				return true;
		}
	}
	return false;
}

/*
 * A load on one CPU must not be missed while its unload on another is seen, so the heads are read
 * until none has moved.
 */
static bool read_heads(struct ksym_code_rings *rings)
{
	bool has_moved = true;

	for (int pass = 0; has_moved && pass < MAX_PASSES; pass++) {
		has_moved = false;
		ksym_vec_for_each(ring, &rings->rings) {
			uint64_t head = head_of(ring);

			has_moved |= head != ring->taken;
			ring->taken = head;
		}
	}
	return !has_moved;
}

static struct ksym_error *take_record(const struct ksym_code_ring *ring, uint64_t at,
				      const struct ksymbol_record *record, struct ksym_arena *names,
				      struct ksym_kernel_codes *out)
{
	struct ksym_kernel_code code = {
		.start = record->address,
		.size = record->size,
		.is_bpf = record->type == PERF_RECORD_KSYMBOL_TYPE_BPF,
		.removed = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER,
	};
	size_t name_size = record->header.size - sizeof(*record) - sizeof(code.time);
	char *name = ksym_arena_alloc(names, name_size + 1);

	KSYM_TRY_ALLOC(code.name = name);
	copy_out(ring, at + sizeof(*record), name, name_size);
	copy_out(ring, at + sizeof(*record) + name_size, &code.time, sizeof(code.time));
	/* A coarse clock may give the records of one CPU the same time. */
	if (at != ring->page->data_tail)
		code.time = KSYM_MAX(code.time, ksym_vec_last(out)->time + 1);
	KSYM_TRY_ALLOC(ksym_vec_push(out, code));
	return NULL;
}

static int compare_times(const void *left, const void *right)
{
	const struct ksym_kernel_code *a = left, *b = right;

	return KSYM_COMPARE(a->time, b->time);
}

struct ksym_error *ksym_code_rings_take(struct ksym_code_rings *rings, struct ksym_arena *names,
					struct ksym_kernel_codes *out)
{
	struct ksymbol_record record;

	rings->has_lost = ksym_code_rings_have_lost(rings) || !read_heads(rings);
	ksym_vec_for_each(ring, &rings->rings) {
		if (rings->has_lost)
			break;
		for (uint64_t at = ring->page->data_tail; at < ring->taken;
		     at += record.header.size) {
			copy_out(ring, at, &record, sizeof(record));
			rings->has_lost = record.header.type != PERF_RECORD_KSYMBOL;
			if (rings->has_lost)
				break;
			KSYM_TRY(take_record(ring, at, &record, names, out));
		}
	}
	ksym_vec_sort(out, compare_times);
	return NULL;
}

void ksym_code_rings_consume(struct ksym_code_rings *rings)
{
	ksym_vec_for_each(ring, &rings->rings) {
		uint64_t tail = ring->page->data_tail;

		__atomic_store_n(&ring->page->data_tail, ring->taken, __ATOMIC_SEQ_CST);
		rings->has_lost |= may_be_full(ring, tail);
	}
}
