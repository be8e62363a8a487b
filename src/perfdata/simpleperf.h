/* SPDX-License-Identifier: MIT */
/*
 * What Android's simpleperf adds to perf.data: the recorded kernel's kallsyms, and for each file
 * that was sampled, the symbols of the sampled functions.
 */
#ifndef KSYM_PERFDATA_SIMPLEPERF_H
#define KSYM_PERFDATA_SIMPLEPERF_H

#include "base/buf.h"
#include "base/hash.h"
#include "base/vec.h"
#include "perfdata/format.h"

enum {
	KSYM_SIMPLEPERF_FIRST_RECORD = 32768,
	KSYM_SIMPLEPERF_FIRST_FEATURE = 128,
	KSYM_SIMPLEPERF_PROT_JIT = 0x4000, /* in an MMAP2 record: the map is one JIT function */
	KSYM_SIMPLEPERF_MAX_FILES = 1 << 20,
	KSYM_SIMPLEPERF_MAX_SYMBOLS = 1 << 23, /* of all files together */
	KSYM_SIMPLEPERF_MAX_JOINED_SIZE = 256 << 20,
};

/* These numbers are on disk. */
enum ksym_simpleperf_file_type {
	KSYM_SIMPLEPERF_KERNEL,	    /* addresses at run time; a name may end in " [module]" */
	KSYM_SIMPLEPERF_MODULE,	    /* addresses in the .ko; `offset` is from the module's base */
	KSYM_SIMPLEPERF_ELF,	    /* addresses as linked; `offset` is in the file */
	KSYM_SIMPLEPERF_DEX,	    /* offsets in the file */
	KSYM_SIMPLEPERF_SYMBOL_MAP, /* addresses at run time */
};

#define KSYM_SIMPLEPERF_NO_OFFSET UINT64_MAX

struct ksym_simpleperf_symbol {
	const char *name;
	uint64_t address;
	uint32_t size;
};

struct ksym_simpleperf_file {
	const char *path;
	uint32_t type;		    /* enum ksym_simpleperf_file_type, or an unknown one */
	uint64_t min_vaddr, offset; /* where its code starts; old versions give no offset */
	KSYM_VEC(struct ksym_simpleperf_symbol) symbols;
};

/* Part of a recording's header, whose arena holds the files, the strings and the bytes. */
struct ksym_simpleperf {
	bool is_recorder; /* simpleperf wrote the recording */
	bool is_damaged;  /* some of its symbols could not be read */
	struct ksym_bytes kallsyms;
	KSYM_VEC(struct ksym_simpleperf_file *) files;
	struct ksym_buf initial_records; /* whole MMAP and COMM records that precede the data */

	size_t symbol_count;
	struct ksym_map files_by_id; /* of DSO records */
	struct ksym_buf split;	     /* the parts so far of a record above 64 KiB */
};

struct ksym_perf_header;
struct ksym_perf_record;

/* Whether a TRACING_DATA record holds its data. In perf's, the data follows the record. */
bool ksym_simpleperf_holds_tracing_data(const struct ksym_perf_record *record, bool swap);

/* Each ignores what it does not know. Damage sets `is_damaged`; passing a limit is an error. */
struct ksym_error *ksym_simpleperf_add_record(struct ksym_perf_header *header,
					      const struct ksym_perf_record *record);
struct ksym_error *ksym_simpleperf_add_feature(struct ksym_perf_header *header,
					       unsigned int feature);
void ksym_simpleperf_free(struct ksym_simpleperf *simpleperf);

#endif
