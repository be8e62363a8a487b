// SPDX-License-Identifier: MIT
#include "base/perf_clock.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

/* Without a stable counter, the clocks of two CPUs may be a timer tick apart. */
#define MAX_SKEW (KSYM_NSEC_PER_SEC / 100)

uint64_t ksym_wall_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return KSYM_FILE_TIME(now);
}

/* The event reports the mapping of its own ring buffer, in a record that ends with the time. */
uint64_t ksym_perf_clock_offset(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap_data = 1,
		.sample_id_all = 1,
	};
	KSYM_AUTO(ksym_closep)
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct perf_event_mmap_page *ring =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	uint64_t wall = ksym_wall_now(), time = wall;

	if (ring == MAP_FAILED)
		return 0;
	if (ring->data_head >= sizeof(time) && ring->data_head <= page)
		memcpy(&time, (char *)ring + page + ring->data_head - sizeof(time), sizeof(time));
	munmap(ring, 2 * page);
	return wall - time;
}

uint64_t ksym_perf_clock_error(uint64_t wall)
{
	uint64_t now = ksym_wall_now();

	return MAX_SKEW + KSYM_MAX_DRIFT(now > wall ? now - wall : 0);
}
