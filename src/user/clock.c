// SPDX-License-Identifier: MIT
#include "user/clock.h"

#include <endian.h>
#include <zlib.h>

/* perf's default clock and CLOCK_MONOTONIC start at slightly different points of the boot. */
#define MAX_START_DIFFERENCE (KSYM_NSEC_PER_SEC / 10)
/* perf's starts first, and the kernel may take this long to start the other. */
#define MAX_EARLY_BOOT (60 * KSYM_NSEC_PER_SEC)
/* The time that perf may take after the last sample to finish its file. */
#define MAX_FINISH_TIME (30 * KSYM_NSEC_PER_SEC)
/* Some file systems round time stamps down to two seconds. */
#define FILE_TIME_STEP (2 * KSYM_NSEC_PER_SEC)

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* Converts by a reference, and gives the error that drift may have caused since. */
static uint64_t convert(struct ksym_clock_ref ref, uint64_t time, uint64_t *error)
{
	*error = KSYM_MAX_DRIFT(KSYM_MAX(time, ref.time) - KSYM_MIN(time, ref.time));
	return time >= ref.time ? ksym_add_saturated(ref.wall, time - ref.time)
				: minus(ref.wall, ref.time - time);
}

static uint64_t latest_by(struct ksym_clock_ref ref, uint64_t time)
{
	uint64_t error, wall = convert(ref, time, &error);

	return ksym_add_saturated(wall, error);
}

uint64_t ksym_clock_latest(const struct ksym_recording_clock *clock, uint64_t time)
{
	uint64_t bound = clock->file_mtime ?: UINT64_MAX;

	/* perf takes its reference before it reads /proc, so the first sample is the safer bound.
	 */
	if (!time)
		time = clock->first_sample ?: clock->ref.time;
	if (clock->ref.wall)
		return KSYM_MIN(bound, latest_by(clock->ref, time));
	if (!time)
		return bound;

	/* The file was written after its last sample. A copy only makes this bound later. */
	if (clock->file_mtime && time <= clock->last_sample)
		bound = latest_by((struct ksym_clock_ref){ clock->last_sample, bound }, time);
	/* A reboot or a suspend since the recording only makes this one later. */
	if (clock->host_offset && time >= KSYM_NSEC_PER_SEC) {
		struct ksym_clock_ref boot = { 0, clock->host_offset + MAX_START_DIFFERENCE };

		bound = KSYM_MIN(bound, latest_by(boot, time));
	}
	return bound;
}

/* A time stamp that this boot has yet to reach is of an earlier one. */
static uint64_t latest_by_offset(uint64_t offset, uint64_t time)
{
	uint64_t wall = ksym_add_saturated(offset, time);

	if (wall > ksym_wall_now() + KSYM_NSEC_PER_SEC)
		wall = offset;
	return wall + ksym_perf_clock_error(wall);
}

bool ksym_clock_is_later(const struct ksym_recording_clock *clock, uint64_t wall, uint64_t time)
{
	uint64_t offset;

	if (wall > ksym_clock_latest(clock, time))
		return true;
	time = time ?: clock->first_sample;
	if (clock->ref.wall || !clock->is_perf_clock || !clock->perf_offset ||
	    time < KSYM_NSEC_PER_SEC)
		return false;
	/* Most files are far older, which shows without measuring. */
	if (ksym_add_saturated(wall, MAX_EARLY_BOOT + KSYM_MAX_DRIFT(time)) <
	    latest_by_offset(clock->host_offset, time))
		return false;
	offset = *clock->perf_offset;
	if (!offset)
		*clock->perf_offset = offset = ksym_perf_clock_offset();
	return offset && wall > latest_by_offset(offset, time);
}

/* If this boot's clock dates the last sample just before the file, it is the recording's clock. */
static bool is_from_this_boot(const struct ksym_recording_clock *clock)
{
	uint64_t error;
	uint64_t end = convert((struct ksym_clock_ref){ 0, clock->host_offset }, clock->last_sample,
			       &error);

	return clock->host_offset && clock->last_sample && clock->file_mtime >= minus(end, error) &&
	       minus(clock->file_mtime, end) <= error + MAX_FINISH_TIME;
}

uint64_t ksym_clock_earliest(const struct ksym_recording_clock *clock, uint64_t time)
{
	struct ksym_clock_ref ref = clock->ref;
	uint64_t error = 0, wall;

	if (!ref.wall && is_from_this_boot(clock))
		ref = (struct ksym_clock_ref){ clock->last_sample,
					       minus(clock->file_mtime, MAX_FINISH_TIME),
					       (uint64_t)ksym_boot_time() * KSYM_NSEC_PER_SEC };
	if (!ref.wall)
		return 0;
	wall = time ? convert(ref, time, &error) : ref.boot;
	return minus(wall, error + FILE_TIME_STEP);
}

uint64_t ksym_clock_before_start(const struct ksym_recording_clock *clock)
{
	struct ksym_clock_ref boot = { 0, (uint64_t)ksym_boot_time() * KSYM_NSEC_PER_SEC };
	uint64_t error, start, before;

	if (!clock->first_sample || !clock->counts_from_boot)
		return 0;
	start = convert(boot, clock->first_sample, &error);
	before = minus(start, error + MAX_EARLY_BOOT);

	/* The recorder's own file is older than the samples, and took as long as they to write. */
	if (clock->file_btime <= ksym_add_saturated(start, KSYM_NSEC_PER_SEC) &&
	    minus(clock->file_mtime, clock->file_btime) >= clock->last_sample - clock->first_sample)
		return KSYM_MAX(before, clock->file_btime);
	return before;
}

void ksym_clock_ref_encode(const struct ksym_clock_ref *ref, struct ksym_buf *piece)
{
	const uint64_t fields[] = { htole64(ref->time), htole64(ref->wall), htole64(ref->boot) };
	uint32_t checksum = htole32((uint32_t)crc32_z(0, (const void *)fields, sizeof(fields)));

	ksym_buf_put(piece, fields, sizeof(fields));
	ksym_buf_put(piece, &checksum, sizeof(checksum));
}

void ksym_clock_ref_decode(struct ksym_bytes piece, struct ksym_clock_ref *ref)
{
	struct ksym_cursor in = ksym_cursor_make(piece.data, piece.size, KSYM_HOST_BIG_ENDIAN);
	struct ksym_clock_ref found = { .time = ksym_cursor_u64(&in) };
	uint32_t checksum;

	found.wall = ksym_cursor_u64(&in);
	found.boot = ksym_cursor_u64(&in);
	checksum = ksym_cursor_u32(&in);
	if (!in.failed && checksum == crc32_z(0, piece.data, 3 * sizeof(uint64_t)))
		*ref = found;
}
