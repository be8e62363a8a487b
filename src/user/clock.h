/* SPDX-License-Identifier: MIT */
/* Converts a recording's time stamps to the time of day, to compare them with those of files. */
#ifndef KSYM_USER_CLOCK_H
#define KSYM_USER_CLOCK_H

#include "base/buf.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/perf_clock.h"

/* One instant on the samples' clock and on the wall clock. Wall times are ns since 1970. */
struct ksym_clock_ref {
	uint64_t time, wall;
	uint64_t boot; /* the wall time at which the machine booted, or 0 */
};

/* What a recording tells of its clock. Anything may be unknown, and is then zero. */
struct ksym_recording_clock {
	struct ksym_clock_ref ref; /* from ksym's recorder, or perf's HEADER_CLOCK_DATA */
	uint64_t first_sample, last_sample;
	bool counts_from_boot; /* perf's default clock, or a monotonic one */
	bool is_perf_clock;    /* the former */

	uint64_t file_btime, file_mtime; /* of the recording; the latter is rounded up */

	/* Set by ksym_user_images_new(). */
	uint64_t host_offset; /* CLOCK_REALTIME minus CLOCK_MONOTONIC, if it is from this host */
	_Atomic uint64_t *perf_offset; /* with that: ksym_perf_clock_offset(), once it was needed */
};

/*
 * Bounds on the wall time of a time stamp; UINT64_MAX and 0 if there are none. Time 0 is that of
 * the records which are synthesized from /proc, and so lies between the boot and the first sample.
 */
uint64_t ksym_clock_latest(const struct ksym_recording_clock *clock, uint64_t time);
uint64_t ksym_clock_earliest(const struct ksym_recording_clock *clock, uint64_t time);

/* Whether a wall time is provably later than a time stamp. May measure this boot's clock. */
bool ksym_clock_is_later(const struct ksym_recording_clock *clock, uint64_t wall, uint64_t time);

/* A wall time before the first sample, if the recording is of the running boot; 0 if unknown. */
uint64_t ksym_clock_before_start(const struct ksym_recording_clock *clock);

/* The payload of a KSYM_PIECE_CLOCK. Decoding leaves `ref` alone if it is damaged. */
void ksym_clock_ref_encode(const struct ksym_clock_ref *ref, struct ksym_buf *piece);
void ksym_clock_ref_decode(struct ksym_bytes piece, struct ksym_clock_ref *ref);

#endif
