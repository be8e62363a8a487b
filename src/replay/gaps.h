/* SPDX-License-Identifier: MIT */
/*
 * The times at which records were lost. The kernel writes a LOST record only once a CPU's buffer
 * has room again, so a gap starts at that CPU's previous record. With --overwrite, all before a
 * CPU's first sample is a gap too. So is, on all CPUs, a LOST_SAMPLES record with a time and a
 * count of 0, which ksym's recorder writes when it disables the events for a while.
 */
#ifndef KSYM_REPLAY_GAPS_H
#define KSYM_REPLAY_GAPS_H

#include "replay/replay.h"

enum {
	KSYM_ANY_CPU = -1
};

/* All zeros is empty. */
struct ksym_gaps {
	struct ksym_intervals all; /* sorted and disjoint */
	struct ksym_map cpus;
	struct ksym_arena arena;
	bool is_complete; /* of a file; a pipe's gaps are known only once they have ended */
	bool stamps_late; /* a LOST record is stamped later than the record after it */
};

static inline bool ksym_record_marks_pause(const struct ksym_perf_sideband *record)
{
	return record->type == PERF_RECORD_LOST_SAMPLES && !record->lost.count && record->time;
}

enum ksym_loss {
	KSYM_LOST_NOTHING,
	KSYM_LOST_IN_RING,
	KSYM_LOST_BY_COUNTER, /* a total of the losses in rings, which the recorder read at the end
			       */
	KSYM_LOST_DROPPED,    /* other losses, such as of PEBS */
};

static inline enum ksym_loss ksym_record_loss(const struct ksym_perf_sideband *record)
{
	const unsigned int by_bpf_filter = 1 << 15; /* PERF_RECORD_MISC_LOST_SAMPLES_BPF */

	if (record->type == PERF_RECORD_LOST)
		return KSYM_LOST_IN_RING;
	if (record->type != PERF_RECORD_LOST_SAMPLES || record->misc & by_bpf_filter)
		return KSYM_LOST_NOTHING;
	/* The recorder's own records have neither a time nor a thread. */
	return !record->time && record->id_tid <= 0 ? KSYM_LOST_BY_COUNTER : KSYM_LOST_DROPPED;
}

/* After ksym_replay_scan(). Finds all gaps of a file, with one more pass if it has any. */
struct ksym_error *ksym_gaps_find(struct ksym_gaps *gaps, struct ksym_replay *replay);
void ksym_gaps_free(struct ksym_gaps *gaps);

/* Unless the gaps are complete, these two must get every record, in time order. */
struct ksym_error *ksym_gaps_note_sample(struct ksym_gaps *gaps, const struct ksym_sample *sample);
struct ksym_error *ksym_gaps_note_sideband(struct ksym_gaps *gaps,
					   const struct ksym_perf_sideband *record);

bool ksym_gaps_search(const struct ksym_gaps *gaps, int32_t cpu, uint64_t from, uint64_t to);

/* Whether records of that CPU, or of KSYM_ANY_CPU, may be missing between the two times. */
static inline bool ksym_gaps_overlap(const struct ksym_gaps *gaps, int32_t cpu, uint64_t from,
				     uint64_t to)
{
	return unlikely(gaps->all.len) && ksym_gaps_search(gaps, cpu, from, to);
}

#endif
