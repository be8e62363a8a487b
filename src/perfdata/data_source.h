/* SPDX-License-Identifier: MIT */
/* A sample's `data_src`: what kind of access it was, and where in the memory hierarchy it ended. */
#ifndef KSYM_PERFDATA_DATA_SOURCE_H
#define KSYM_PERFDATA_DATA_SOURCE_H

#include <linux/perf_event.h>

#include "base/buf.h"

/* The fields of union perf_mem_data_src, whatever the age of this host's kernel headers. */
struct ksym_data_source {
	uint16_t level;	      /* PERF_MEM_LVL_* */
	uint8_t op;	      /* PERF_MEM_OP_* */
	uint8_t snoop;	      /* PERF_MEM_SNOOP_*, and the two below */
	uint8_t lock;	      /* PERF_MEM_LOCK_* */
	uint8_t tlb;	      /* PERF_MEM_TLB_* */
	uint8_t level_number; /* PERF_MEM_LVLNUM_*; it supersedes `level` */
	uint8_t blocked;      /* PERF_MEM_BLK_* */
	uint8_t hops;	      /* PERF_MEM_HOPS_* */
	bool remote;
};

enum {
	KSYM_SNOOP_FORWARD = 1 << 5,
	KSYM_SNOOP_PEER = 1 << 6,
};

static inline struct ksym_data_source ksym_data_source_decode(uint64_t word)
{
	return (struct ksym_data_source){
		.op = word & 0x1f,
		.level = word >> 5 & 0x3fff,
		.snoop = (word >> 19 & 0x1f) | (word >> 38 & 3) << 5,
		.lock = word >> 24 & 3,
		.tlb = word >> 26 & 0x7f,
		.level_number = word >> 33 & 0xf,
		.remote = word >> 37 & 1,
		.blocked = word >> 40 & 7,
		.hops = word >> 43 & 7,
	};
}

/* Each appends one part in perf's words, such as "L1 hit". */
typedef void ksym_data_source_fn(struct ksym_buf *out, struct ksym_data_source source);
ksym_data_source_fn ksym_put_memory_op, ksym_put_memory_level, ksym_put_memory_snoop,
	ksym_put_memory_tlb, ksym_put_memory_lock, ksym_put_memory_blocked;

/* The word in hex and all its parts, as `perf script` prints them. */
void ksym_put_data_source(struct ksym_buf *out, uint64_t word);
/* As "4K" or "2M"; "N/A" for 0. */
void ksym_put_page_size(struct ksym_buf *out, uint64_t size);

#endif
