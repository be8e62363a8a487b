/* SPDX-License-Identifier: MIT */
/* Finds the cache lines that CPUs take from each other, and who reads and writes what in them. */
#ifndef KSYM_ANALYSIS_C2C_H
#define KSYM_ANALYSIS_C2C_H

#include "analysis/analysis.h"
#include "analysis/shared_memory.h"

enum ksym_c2c_table {
	KSYM_C2C_LINES,
	KSYM_C2C_ACCESSES,
};

/* What is counted of the samples. A HITM is a load that found its line modified in another cache.
 */
enum ksym_c2c_count {
	KSYM_C2C_LOADS,
	KSYM_C2C_STORES,
	KSYM_C2C_HITM,
	KSYM_C2C_LOCAL_HITM,
	KSYM_C2C_REMOTE_HITM,
	KSYM_C2C_PEER,
	KSYM_C2C_LOCAL_PEER,
	KSYM_C2C_REMOTE_PEER,
	KSYM_C2C_LOCKED,
	KSYM_C2C_FILL_BUFFER,
	KSYM_C2C_L1,
	KSYM_C2C_L2,
	KSYM_C2C_LLC,
	KSYM_C2C_REMOTE_HIT,
	KSYM_C2C_LOCAL_DRAM,
	KSYM_C2C_REMOTE_DRAM,
	KSYM_C2C_STORE_L1_HIT,
	KSYM_C2C_STORE_L1_MISS,
	KSYM_C2C_STORE_NO_LEVEL,
	KSYM_C2C_LOAD_CYCLES,
	KSYM_C2C_CONTENDED_CYCLES, /* of the loads that the display counts */
	KSYM_C2C_SUMS,		   /* those above are cells; the rest are only in the totals */

	KSYM_C2C_RECORDS = KSYM_C2C_SUMS,
	KSYM_C2C_LOAD_UNCACHED,
	KSYM_C2C_LOAD_IO,
	KSYM_C2C_LOAD_MISS,
	KSYM_C2C_LOAD_NO_ADDRESS,
	KSYM_C2C_EXCLUSIVE,
	KSYM_C2C_SHARED,
	KSYM_C2C_BLOCKED_BY_DATA,
	KSYM_C2C_BLOCKED_BY_ADDRESS,
	KSYM_C2C_STORE_UNCACHED,
	KSYM_C2C_STORE_NO_ADDRESS,
	KSYM_C2C_OTHER, /* neither a load nor a store */
	KSYM_C2C_COUNTS,
};

struct ksym_c2c_counts {
	uint64_t of[KSYM_C2C_COUNTS];
};

/* c2c_count.c: what one sample adds. Without KSYM_C2C_CONTENDED_CYCLES. */
void ksym_c2c_classify(const struct ksym_perf_sample *sample, struct ksym_c2c_counts *out);

/* Bits. The parties are threads; for the kernel's memory they are CPUs, if those were recorded. */
enum ksym_sharing {
	KSYM_SHARING_FALSE =
		1 << 0, /* a party uses the line, but not a member that another writes */
	KSYM_SHARING_TRUE = 1 << 1, /* a member that is written is used by several parties */
};

enum {
	KSYM_C2C_LISTED_PARTIES = 6
};

/* Who did one kind of access. */
struct ksym_c2c_parties {
	uint32_t count;
	int32_t first[KSYM_C2C_LISTED_PARTIES]; /* the lowest thread ids or CPUs */
};

/* A member or variable in a line; where the address has no name, one offset. */
struct ksym_c2c_member {
	const char *name; /* printable, or NULL */
	uint32_t offset;  /* the lowest that was sampled */
	int64_t variable; /* as in struct ksym_c2c_access */
	struct ksym_c2c_parties readers, writers;
};

/* The samples of one party, stack and offset. */
struct ksym_c2c_access {
	const struct ksym_stack *stack;
	const char *member; /* equal names are equal pointers; or NULL */
	int64_t variable;   /* its start, from the line's; tells statics of one name apart */
	uint32_t offset;
	int32_t party;
	uint64_t samples, sums[KSYM_C2C_SUMS];
	bool writes;
};

struct ksym_c2c_line {
	/* Its identity: a process's address, an offset in a shared mapping, or a kernel address. */
	const void *segment;
	uint64_t place;
	int32_t pid; /* -1 if it is not private to a process */

	uint64_t address; /* in its first sample */
	bool by_cpu;	  /* its parties are CPUs */
	struct ksym_c2c_counts counts;
	KSYM_VEC(struct ksym_c2c_access *) accesses;
	KSYM_VEC(struct ksym_c2c_member) members; /* by offset */
	unsigned int sharing;			  /* enum ksym_sharing */
};

/* c2c_sharing.c: sets a line's members and sharing from its accesses. */
struct ksym_error *ksym_c2c_find_sharing(struct ksym_c2c_line *line);

/* The state of a run. It must not move. */
struct ksym_c2c {
	/* Options. All zeros is the default. */
	enum ksym_c2c_count display; /* the count of HITMs or peer hits that ranks the lines */
	const char *coalesce;	     /* a list of pid, tid, cpu, iaddr and dso */
	bool show_all, double_line, no_source, totals_only;

	/* Results. */
	struct ksym_c2c_counts totals, contended_totals;
	size_t contended_count;
	KSYM_VEC(struct ksym_c2c_line *) lines; /* by rank; the first `shown_count` have rows */
	size_t shown_count;
	unsigned int line_size;

	struct ksym_analysis analysis;
	char access_columns[256];
	struct ksym_map candidates; /* of the addresses and offsets of lines to follow */
	struct ksym_shared_memory shared;
	struct ksym_strings names;
	struct ksym_index line_index, access_index;
	struct ksym_buf text;
	struct ksym_arena arena;
};

/* Checks the options, and sets up `run`. The recording must be one that can be read twice. */
struct ksym_error *ksym_c2c_init(struct ksym_c2c *c2c, struct ksym_analysis_run *run);
void ksym_c2c_free(struct ksym_c2c *c2c);

#endif
