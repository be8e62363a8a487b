/* SPDX-License-Identifier: MIT */
/* Events in perf's syntax, such as "cycles:u,sched:sched_*,{cpu/event=0x3c/,r1a8}:S". */
#ifndef KSYM_EVENT_EVENT_H
#define KSYM_EVENT_EVENT_H

#include "base/arena.h"
#include "event/pmu.h"

enum ksym_call_graph_mode {
	KSYM_CALL_GRAPH_UNSET,
	KSYM_CALL_GRAPH_NONE,
	KSYM_CALL_GRAPH_FP,
	KSYM_CALL_GRAPH_DWARF,
	KSYM_CALL_GRAPH_LBR,
};

struct ksym_call_graph {
	enum ksym_call_graph_mode mode;
	uint32_t stack_size; /* bytes of the user stack, for DWARF; 0: the default */
	uint16_t max_stack;  /* frames; 0: the kernel's limit */
	bool defers; /* the kernel walks the user stack once, when it returns to user code */
};

/* "fp[,FRAMES][,defer]", "dwarf[,BYTES]", "lbr" or "no". */
struct ksym_error *ksym_call_graph_parse(const char *text, struct ksym_call_graph *out);
/* A list such as "any_call,u" to a `branch_sample_type`. */
struct ksym_error *ksym_branch_filter_parse(const char *text, uint64_t *out);

/* An event's own terms and modifiers, which override the global options. Zero is unset. */
struct ksym_event_terms {
	uint64_t period, frequency, branches;
	struct ksym_call_graph call_graph;
	bool no_branches;
	bool inherit, no_inherit;
	bool overwrite, no_overwrite;
	bool names_levels;   /* :u, :k or :h */
	bool names_machine;  /* :G or :H */
	bool most_precise;   /* :P */
	bool leader_samples; /* :S */
	bool weak_group;     /* :W */
};

struct ksym_event {
	struct perf_event_attr attr;
	struct ksym_event_terms terms;
	const char *name;
	const char *typed;	    /* the events that one name gave share this pointer */
	const char *sysfs_name;	    /* of the PMU's event that its terms name, or NULL */
	const char *modifiers;	    /* as they were typed; never NULL */
	const char *tracepoint;	    /* "system:name", or NULL */
	const struct ksym_pmu *pmu; /* or NULL, if the kernel is to choose */
	const char
		*symbol; /* of mem:SYMBOL: the caller sets `bp_addr`, and `bp_len` if that is 0 */
	const char *filter, *cgroup;
	size_t leader;	  /* the index of its group's leader; its own if it has no group */
	size_t ring_size; /* of a ring that it is the first to use; 0: as for all */
	bool is_replica;  /* one of the copies of an event, one for each core PMU */
	/* Sees all tasks whatever the target is, if the user may do that. It leads no group. */
	bool is_cpu_wide;
	bool is_tracking; /* a dummy event, for side-band records only */
};

/* An event that counts nothing and needs no privilege. */
static inline struct perf_event_attr ksym_dummy_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = PERF_ATTR_SIZE_VER7,
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_period = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

/* All zeros, with `system` set, is empty. */
struct ksym_events {
	const struct ksym_system *system;
	KSYM_VEC(struct ksym_event) list;
	size_t last_parsed; /* where the events of the latest expression start */
	struct ksym_pmus pmus;
	bool has_pmus;
	bool takes_pfm_syntax;		 /* within ksym_events_parse_pfm() */
	bool only_counts;		 /* for stat, which also takes tool events */
	bool starts_in_reverse;		 /* each event then runs whenever those before it do */
	struct ksym_sysfs_value tracefs; /* "" until a tracepoint needs it */
	struct ksym_arena arena;
};

/* Appends the events of one -e. On a hybrid CPU, a hardware event gives one for each core PMU. */
struct ksym_error *ksym_events_parse(struct ksym_events *events, const char *text);
/* The same for --pfm-events, where each event is in the syntax of libpfm4. */
struct ksym_error *ksym_events_parse_pfm(struct ksym_events *events, const char *text);
/* Sets a filter on the events of the latest expression, on top of any that they have. */
struct ksym_error *ksym_events_filter(struct ksym_events *events, const char *filter);
/* Gives the events the cgroups of a list, one each; a single one serves all. */
struct ksym_error *ksym_events_set_cgroups(struct ksym_events *events, const char *list);
void ksym_events_free(struct ksym_events *events);

#endif
