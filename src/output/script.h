/* SPDX-License-Identifier: MIT */
/* A recording's samples as text, in time order, in the format of `perf script`. */
#ifndef KSYM_OUTPUT_SCRIPT_H
#define KSYM_OUTPUT_SCRIPT_H

#include "dwarf/line.h"
#include "replay/replay.h"

enum ksym_script_field {
	KSYM_SCRIPT_COMM = 1 << 0,
	KSYM_SCRIPT_PID = 1 << 1,
	KSYM_SCRIPT_TID = 1 << 2,
	KSYM_SCRIPT_CPU = 1 << 3,
	KSYM_SCRIPT_MISC = 1 << 4,
	KSYM_SCRIPT_TIME = 1 << 5,
	KSYM_SCRIPT_PERIOD = 1 << 6,
	KSYM_SCRIPT_EVENT = 1 << 7,
	KSYM_SCRIPT_TRACE = 1 << 8,
	KSYM_SCRIPT_ADDR = 1 << 9,
	KSYM_SCRIPT_WEIGHT = 1 << 10,
	KSYM_SCRIPT_IP = 1 << 11,
	KSYM_SCRIPT_SYM = 1 << 12,
	KSYM_SCRIPT_SYMOFF = 1 << 13,
	KSYM_SCRIPT_DSO = 1 << 14,
	KSYM_SCRIPT_DSOFF = 1 << 15,
	KSYM_SCRIPT_SRCLINE = 1 << 16,
	KSYM_SCRIPT_BRSTACK = 1 << 17,
	KSYM_SCRIPT_BRSTACKSYM = 1 << 18,
	KSYM_SCRIPT_PHYS_ADDR = 1 << 19,
	KSYM_SCRIPT_DATA_SRC = 1 << 20,
	KSYM_SCRIPT_INS_LAT = 1 << 21,
	KSYM_SCRIPT_RETIRE_LAT = 1 << 22,
	KSYM_SCRIPT_DATA_PAGE_SIZE = 1 << 23,
	KSYM_SCRIPT_CODE_PAGE_SIZE = 1 << 24,
	KSYM_SCRIPT_DATA_SYM = 1 << 25,
	KSYM_SCRIPT_CGROUP = 1 << 26,
	KSYM_SCRIPT_BRSTACKOFF = 1 << 27,
	KSYM_SCRIPT_IREGS = 1 << 28,
	KSYM_SCRIPT_UREGS = 1 << 29,
};

enum {
	KSYM_SCRIPT_EVENT_KINDS = PERF_TYPE_BREAKPOINT + 1
};

/* By the type of event. All zeros is the default. */
struct ksym_script_fields {
	struct ksym_script_choice {
		bool replaced; /* `added` is the whole list */
		unsigned int added, removed;
	} by_kind[KSYM_SCRIPT_EVENT_KINDS];
};

/* Takes one -F: "comm,pid", "+pid,-period", or either after "trace:", "sw:", "hw:" and the like. */
struct ksym_error *ksym_script_fields_parse(struct ksym_script_fields *fields, const char *text);

/*
 * The fields for one event, without those that it did not record. `has_chain` is whether its call
 * chains are shown. Fails if a field was asked for by name that no event of the recording has.
 */
struct ksym_error *ksym_script_fields_for(const struct ksym_script_fields *fields,
					  const struct ksym_perf_header *header,
					  const struct ksym_perf_event *event, bool has_chain,
					  unsigned int *out);

struct ksym_script_opts {
	struct ksym_script_fields fields;
	struct ksym_filter filter;
	unsigned int max_depth; /* of call chains; 0 hides them */
	enum ksym_inlines inlines;
	bool nanoseconds, full_source_path;
	/* Times count from the line before. With a relative filter, they count from the first. */
	bool delta_times;
	/* The kernel's other records, among the samples. */
	bool show_maps, show_tasks, show_losses, show_switches, show_cgroups;
	const char *dlfilter; /* the path of a shared object, or NULL */
	KSYM_VEC(const char *) dlfilter_args;

	/* As in struct ksym_visitor. Their context is not the caller's. */
	struct ksym_error *(*emit)(void *context, const char *text, size_t size);
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

/* Call it once for a replay. `*shows_names` tells whether any event's fields include a symbol. */
struct ksym_error *ksym_script_write(struct ksym_replay *replay,
				     const struct ksym_script_opts *opts, bool *shows_names);

#endif
