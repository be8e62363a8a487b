/* SPDX-License-Identifier: MIT */
/* What a recording says about itself: its events and its feature sections, in host byte order. */
#ifndef KSYM_PERFDATA_HEADER_H
#define KSYM_PERFDATA_HEADER_H

#include "base/build_id.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/vec.h"
#include "btf/program.h"
#include "perfdata/format.h"
#include "perfdata/simpleperf.h"

/* Where an event's records hold their fixed fields, in bytes. 0: they lack that field. */
struct ksym_perf_layout {
	uint8_t ip, tid, time, addr, id, cpu, period; /* from the start of a sample */
	uint8_t fixed_size;
	bool has_more;	    /* than the fixed fields and a call chain */
	bool is_tracepoint; /* has just the fields that perf records for a tracepoint */
	uint8_t trailer_tid, trailer_time, trailer_id, trailer_cpu; /* from the end of the others */
	uint8_t trailer_size;
};

struct ksym_perf_event {
	struct perf_event_attr attr; /* cut or zero-filled to this build's size */
	const char *name;	     /* never NULL: made from `attr` if the recording has none */
	uint32_t index;
	uint32_t leader;	/* the index of its group's leader; its own if it has no group */
	const char *group_name; /* of a leader with members; else NULL */
	KSYM_VEC(uint64_t) ids;
	uint32_t cpu_count; /* that ID_INDEX records list for it; see perfdata/coverage.h */
	struct ksym_perf_layout layout;
	bool has_branch_counters; /* it or another of its group asks for them */
	struct ksym_bytes stored_attr;

	bool is_named;				 /* by the recording, rather than from `attr` */
	struct ksym_perf_event *same_tracepoint; /* an earlier event of the same tracepoint */
};

struct ksym_perf_build_id {
	const char *path;
	struct ksym_build_id id;
	int32_t pid;	 /* -1 for the host, else a guest's VMM */
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL and its kin */
};

/* From a pipe it grows as records are read: entries are only appended, and never move. */
struct ksym_perf_header {
	bool swap; /* the records' byte order is not the host's */
	bool is_pipe;
	bool is_partial;		 /* it is cut short, as far as it has been read */
	uint64_t data_offset, data_size; /* as the file claims them */
	KSYM_VEC(struct ksym_perf_event *) events;
	struct ksym_map events_by_id;
	/* Part of that map, by an id's low bits. The kernel hands out ids in sequence. */
	struct ksym_perf_id_slot {
		uint64_t id;
		const struct ksym_perf_event *event;
	} id_slots[512];
	struct ksym_map events_by_tracepoint; /* the last of each */
	struct ksym_map events_by_cpu;	      /* by an event's index << 32 | each of its CPUs */
	struct ksym_map machines_by_id;	      /* to an int32_t: see `machine_pid` of a sample */
	size_t id_count;

	const char *hostname, *release, *machine; /* each may be NULL */
	int64_t recorded_at;		 /* seconds since 1970 by the file's time stamp, or 0 */
	uint64_t file_btime, file_mtime; /* nanoseconds since 1970, or 0 */
	uint64_t first_sample_time, last_sample_time; /* 0 if not given */
	KSYM_VEC(struct ksym_perf_build_id *) build_ids;
	KSYM_VEC(const struct ksym_bpf_function *) bpf_functions;
	struct ksym_bytes tracing_data;
	struct ksym_simpleperf simpleperf;
	struct ksym_bytes features[KSYM_PERF_FEATURE_COUNT]; /* as stored, known or not */

	struct ksym_arena arena;
};

/* A dummy event has no samples, and only carries the records of tasks and maps. */
static inline bool ksym_perf_event_is_dummy(const struct ksym_perf_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether its samples hold running totals, as with leader sampling. */
static inline bool ksym_event_reads_counters(const struct ksym_perf_event *event)
{
	return (event->attr.sample_type & PERF_SAMPLE_READ) &&
	       (event->attr.read_format & PERF_FORMAT_ID);
}

/* Whether some event records one of these sample fields. */
static inline bool ksym_perf_any_event_has(const struct ksym_perf_header *header, uint64_t fields)
{
	ksym_vec_for_each(event, &header->events) {
		if ((*event)->attr.sample_type & fields)
			return true;
	}
	return false;
}

/* An empty feature section has data, too. */
static inline bool ksym_perf_has_feature(const struct ksym_perf_header *header,
					 unsigned int feature)
{
	return header->features[feature].data;
}

static inline struct ksym_cursor ksym_perf_feature_cursor(const struct ksym_perf_header *header,
							  unsigned int feature)
{
	return ksym_cursor_make(header->features[feature].data, header->features[feature].size,
				header->swap);
}

/* The rest is for building a header. All zeros is empty. */

struct ksym_perf_record;

struct ksym_error *ksym_perf_check_attr_size(uint64_t size);
/* `attr` and `ids` are as stored, in the header's byte order. */
struct ksym_error *ksym_perf_header_add_event(struct ksym_perf_header *header,
					      struct ksym_bytes attr, struct ksym_bytes ids);
struct ksym_error *ksym_perf_header_add_ids(struct ksym_perf_header *header,
					    struct ksym_perf_event *event, struct ksym_bytes ids);
struct ksym_error *ksym_perf_header_name_event(struct ksym_perf_header *header,
					       struct ksym_perf_event *event, const char *name);
/* Names those events of a tracepoint that have no name yet. */
struct ksym_error *ksym_perf_header_name_tracepoint(struct ksym_perf_header *header, uint64_t id,
						    const char *name, size_t len);
/* Copies a feature section, and takes in what it says. The first of each kind counts. */
struct ksym_error *ksym_perf_header_add_feature(struct ksym_perf_header *header,
						unsigned int feature, struct ksym_bytes bytes);
struct ksym_error *ksym_perf_header_add_build_id(struct ksym_perf_header *header,
						 const struct ksym_perf_record *record);
/* Fills `bpf_functions`, once all the features are there. */
struct ksym_error *ksym_perf_header_read_bpf(struct ksym_perf_header *header);
/* Takes in a record that describes the recording, and passes over any other. */
struct ksym_error *ksym_perf_header_add_record(struct ksym_perf_header *header,
					       const struct ksym_perf_record *record);
/* Fails if `size` more bytes would take the header past its limit. */
struct ksym_error *ksym_perf_header_check_room(const struct ksym_perf_header *header,
					       uint64_t size);
void ksym_perf_header_free(struct ksym_perf_header *header);

#endif
