/* SPDX-License-Identifier: MIT */
/* The keys and columns for samples of memory accesses. */
#ifndef KSYM_TABLE_MEMORY_KEYS_H
#define KSYM_TABLE_MEMORY_KEYS_H

#include "replay/replay.h"
#include "table/view.h"

/* The sample fields that tell of a memory access. */
#define KSYM_MEMORY_FIELDS                                                   \
	(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE | \
	 PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

/* Ends with a column that has no name. */
extern const struct ksym_column ksym_memory_columns[];

/* The usual size on the recorded architecture. */
unsigned int ksym_cache_line_size(const struct ksym_perf_header *header);

/*
 * Fails unless one event has all the sample fields that `user` needs. The error names those that
 * are missing, and a command that records them.
 */
struct ksym_error *ksym_check_memory_fields(const struct ksym_perf_header *header, const char *path,
					    uint64_t fields, const char *user, const char *command);

/* The keys of `report --mem-mode`. It must outlive the view. */
struct ksym_memory_report {
	bool phys_addr, page_size; /* add these keys */
	char defaults[256], given[1024];
};

/* Checks that the recording has memory samples, and sorts by default by what they hold. */
struct ksym_error *ksym_memory_report_prepare(struct ksym_memory_report *report,
					      struct ksym_view *view,
					      const struct ksym_replay *replay);

#endif
