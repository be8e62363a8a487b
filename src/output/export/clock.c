// SPDX-License-Identifier: MIT
/* The time of day of a sample, for exports. */
#include "output/export/export.h"

uint64_t ksym_wall_time(const struct ksym_perf_header *header, uint64_t time, uint64_t last_time)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CLOCK_DATA);
	uint64_t wall, clock;

	ksym_cursor_take(&in, 2 * sizeof(uint32_t)); /* a version, and the clock's id */
	wall = ksym_cursor_u64(&in);
	clock = ksym_cursor_u64(&in);
	if (in.failed) {
		wall = (uint64_t)header->recorded_at * KSYM_NSEC_PER_SEC;
		clock = last_time;
	}
	return wall && wall + time >= clock ? wall + time - clock : 0;
}
