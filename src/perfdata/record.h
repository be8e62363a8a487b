/* SPDX-License-Identifier: MIT */
/* The records of a recording, decoded. Pointers lead into the record, and last as long. */
#ifndef KSYM_PERFDATA_RECORD_H
#define KSYM_PERFDATA_RECORD_H

#include "perfdata/header.h"

struct ksym_perf_record {
	const uint8_t *data; /* its first byte; in the recording's byte order, and not aligned */
	uint32_t type;
	uint16_t misc, size;
};

/* The record at `data`, which is whole, as all in a chunk are. */
static inline struct ksym_perf_record ksym_perf_record_at(const uint8_t *data, bool swap)
{
	return (struct ksym_perf_record){ data, ksym_load_u32(data, swap),
					  ksym_load_u16(data + 4, swap),
					  ksym_load_u16(data + 6, swap) };
}

static inline struct ksym_cursor ksym_perf_record_body(const struct ksym_perf_record *record,
						       bool swap)
{
	return ksym_cursor_make(record->data + KSYM_PERF_RECORD_HEADER_SIZE,
				record->size - KSYM_PERF_RECORD_HEADER_SIZE, swap);
}

static inline bool ksym_perf_is_switch(uint32_t type)
{
	return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

/* Prefetches for a pass over small records, where each address depends on the previous size. */
static inline void ksym_perf_read_ahead(const struct ksym_perf_record *record)
{
	ksym_prefetch(record->data, 1536, 192);
}

/* An array of 64-bit words inside a record. */
struct ksym_perf_words {
	const uint8_t *data;
	uint32_t count;
	bool swap;
};

static inline uint64_t ksym_perf_word(const struct ksym_perf_words *words, size_t index)
{
	return ksym_load_u64(words->data + 8 * index, words->swap);
}

/* Fields that the event lacks are zero, but pid, tid and cpu are -1, and period is the event's. */
struct ksym_perf_sample {
	const struct ksym_perf_event *event;
	uint64_t ip, time, period, id, addr;
	int32_t pid, tid, cpu;
	int32_t machine_pid; /* the VMM, if `perf inject` brought it from a guest; or 0 */
	uint16_t misc;
	struct ksym_perf_words callchain; /* with its context markers */
	struct ksym_perf_words read;	  /* laid out as `attr.read_format` says */
	struct ksym_perf_words branches;  /* three words each: from, to, flags */
	struct ksym_perf_words user_regs; /* one for each bit of `attr.sample_regs_user` */
	struct ksym_perf_words intr_regs; /* likewise, of `attr.sample_regs_intr` */
	uint64_t user_regs_abi;
	struct ksym_bytes raw;
	struct ksym_bytes user_stack; /* the part that was filled */
	uint64_t weight, data_src, phys_addr, cgroup, data_page_size, code_page_size;
	uint16_t ins_lat, retire_lat; /* the second and third part of a split weight */
};

struct ksym_perf_layout ksym_perf_layout_of(const struct perf_event_attr *attr);

/* False if the record is shorter than its fields, or belongs to no known event. */
bool ksym_perf_sample_decode(const struct ksym_perf_header *header,
			     const struct ksym_perf_record *record, struct ksym_perf_sample *out);

/* Any other record that the kernel writes. */
struct ksym_perf_sideband {
	uint32_t type; /* MMAP2 is given as PERF_RECORD_MMAP, with `mmap.is_mmap2` */
	uint16_t misc;
	const struct ksym_perf_event *event; /* by the trailing sample id, like the next; or NULL */
	uint64_t time;			     /* 0 if absent or ~0 */
	int32_t id_pid, id_tid, cpu, machine_pid;
	int32_t pid, tid; /* of the body, where it has them; else those of the sample id */
	union {
		struct {
			uint64_t start, size, pgoff, inode, inode_generation;
			uint32_t major, minor, prot, flags;
			struct ksym_build_id build_id;
			const char *path;
			bool is_mmap2;
		} mmap;
		struct {
			const char *name;
		} comm;
		struct {
			int32_t ppid, ptid;
			uint64_t time;
		} task; /* FORK and EXIT */
		struct {
			uint64_t id, count;
		} lost; /* LOST and LOST_SAMPLES */
		struct {
			uint64_t start;
			uint32_t size;
			uint16_t type, flags;
			const char *name;
		} ksymbol;
		struct {
			uint16_t type, flags;
			uint32_t id;
			uint64_t tag;
		} bpf;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
		struct {
			int32_t pid, tid;
		} other; /* SWITCH_CPU_WIDE: the next thread, or the previous */
		struct {
			uint64_t cookie;
			struct ksym_perf_words callchain;
		} deferred;
	};
};

/* False if the record is malformed. Of other types, only the common fields are filled. */
bool ksym_perf_sideband_decode(const struct ksym_perf_header *header,
			       const struct ksym_perf_record *record,
			       struct ksym_perf_sideband *out);

#endif
