/* SPDX-License-Identifier: MIT */
/*
 * An analysis turns a recording's samples into rows with columns of its own, as kmem does with
 * allocations. Its result is a profile, which text, JSON, the browser and flame graphs can show.
 */
#ifndef KSYM_ANALYSIS_ANALYSIS_H
#define KSYM_ANALYSIS_ANALYSIS_H

#include "replay/gaps.h"
#include "table/stack_counter.h"

enum {
	KSYM_MAX_EVENT_SETS = 3,
	KSYM_MAX_ANALYSIS_TABLES = 9,
	KSYM_MAX_ANALYSIS_FIELDS = 8,
};

struct ksym_analysis_run;

/* Sets `word` and `len` to each word of a list with commas or blanks, which may be NULL. */
#define ksym_for_each_word(word, len, list)               \
	for (size_t len = 0, once_ = 1; once_; once_ = 0) \
		for (const char *word = (list);           \
		     word && (word += strspn(word, ", "), len = strcspn(word, ", ")); word += len)

/* A kprobe that `ksym NAME record` adds in this group for the length of the recording. */
#define KSYM_ANALYSIS_PROBE_GROUP "ksym_record"

struct ksym_analysis_probe {
	const char *event, *function;
	const char *arguments; /* as in kprobe_events, each with a blank before it */
	bool on_return;
};

struct ksym_analysis_format;

/* As the analysis's `sample`, for one tracepoint. */
typedef struct ksym_error *ksym_tracepoint_fn(struct ksym_analysis_run *run,
					      struct ksym_worker *worker,
					      const struct ksym_sample *sample,
					      const struct ksym_analysis_format *format);

/* A tracepoint that an analysis reads. A recording whose format lacks one of the fields fails. */
struct ksym_analysis_tracepoint {
	const char *system, *name;
	const char *fields[KSYM_MAX_ANALYSIS_FIELDS];
	ksym_tracepoint_fn *take; /* optional: gets its samples in place of `sample` */
};

/* How to read one of the recording's events. */
struct ksym_analysis_format {
	struct ksym_tracepoint *tracepoint; /* NULL if the analysis does not read the event */
	ksym_tracepoint_fn *take;	    /* NULL: the samples go to the analysis's `sample` */
	unsigned int kind;		    /* an index into the analysis's `tracepoints` */
	const struct ksym_trace_field *fields[KSYM_MAX_ANALYSIS_FIELDS];
};

struct ksym_analysis {
	/* What `ksym NAME record` opens, with a period of 1 and raw data. The first is a default.
	 */
	struct ksym_event_set {
		const char *events; /* as for -e */
		bool needs_chains;
		/* Optional, and used only where the kernel has kprobes. The last has no event. */
		const struct ksym_analysis_probe *probes;
		bool probes_replace_events; /* they are only for a kernel that lacks the events */
		bool is_default;	    /* joins the first set, if no flag names any */
		const char *without_chains; /* optional: a pattern of events that need none */
	} event_sets[KSYM_MAX_EVENT_SETS];
	bool follows_workload; /* `record` takes the whole system only with -a, or without a target
				*/
	bool needs_switches;   /* if `record` follows tasks, it adds --switch-events */
	const struct ksym_analysis_tracepoint *tracepoints; /* optional; the last has no name */

	const struct ksym_column *columns;    /* those with a cell first; the last has no name */
	const char *aggregates, *lead, *ties; /* as in struct ksym_field_flags, for every table */
	const char *browser_aggregates; /* optional: fewer, so that the keys stay in the window */
	struct ksym_table_spec {
		const char *name, *columns, *default_order;
		const char *tie_keys; /* sort keys that are no column, and ask for the order of
					 `ties` */
	} tables[KSYM_MAX_ANALYSIS_TABLES];

	enum ksym_order order;
	size_t thread_size;	/* of its state for each thread: see ksym_analysis_thread() */
	unsigned int max_depth; /* frames that `sample` reads, even if no table shows call chains */
	bool finds_chains; /* samples come without call chains: see ksym_analysis_add_chain() */
	bool is_lazy;	   /* with `finds_chains`: as in struct ksym_visitor */
	/*
	 * For KSYM_ORDER_SERIAL: the run finds the `gaps`, and `sample` also gets the samples
	 * outside the time range, which ksym_analysis_wants() then refuses.
	 */
	bool pairs_events;
	/* It pairs each thread's tracepoints, and so needs all: see ksym_analysis_was_away(). */
	bool pairs_by_thread;
	/* Its sets list starts before ends, and no start may be recorded without its end. */
	bool starts_in_reverse;
	const char *unpaired[2]; /* optional: in place of "wait is left out" and of its plural */

	/* First, and whenever a pipe may have brought more events. It sets each table's `event`. */
	struct ksym_error *(*prepare)(struct ksym_analysis_run *run);
	/*
	 * Optional. Gets every sample in the time range, whatever the other filters say: one thread
	 * may end what another began. It may add any number of rows to the counter, at once or
	 * later.
	 */
	struct ksym_error *(*sample)(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample);
	/* Optional: the kernel's other records, such as context switches, in order with the
	 * samples. */
	struct ksym_error *(*sideband)(struct ksym_analysis_run *run,
				       const struct ksym_perf_sideband *record);
	struct ksym_error *(*finish)(struct ksym_analysis_run *run); /* optional */
};

/* A run must not move. The caller sets the members above `replay`, and zeroes the rest. */
struct ksym_analysis_run {
	const struct ksym_analysis *analysis;
	void *state; /* the analysis's own */
	struct ksym_table_request {
		bool wanted;
		const char *order; /* the user's sort keys, or NULL */
		size_t max_rows;
		const struct ksym_perf_event *event; /* of its rows; NULL if it was not recorded */
	} requests[KSYM_MAX_ANALYSIS_TABLES];
	bool browsable;	      /* also count by thread and call chain */
	bool keeps_chains;    /* count by call chain, though no table shows one */
	unsigned int details; /* enum ksym_sample_detail: count by these too */
	/* Optional: takes what `sample` appends to its worker's text, in time order. */
	struct ksym_error *(*emit)(void *context, const char *text, size_t size);

	struct ksym_replay *replay;
	struct ksym_stack_counter *counter; /* takes the rows */
	struct ksym_matcher matcher;
	bool asks_for_code;	 /* by -d or -S; unlike the matcher, the first `prepare` has it */
	bool is_filtered;	 /* the matcher refuses some samples */
	_Atomic bool any_wanted; /* a sample has passed the filters */
	KSYM_VEC(struct ksym_analysis_format) formats; /* by the events' index */
	struct ksym_gaps gaps;
	const struct ksym_perf_event *partial_event; /* a paired one, if it misses CPUs */
	struct ksym_map absences; /* by tid: when a thread was last on such a CPU */
	uint64_t unpaired; /* waits that the analysis left out, as their start or end is missing */
	unsigned int chain_depth;
	const struct ksym_view *counted_view; /* during the replay */
	bool counts_by_leaf; /* samples with one event and one leaf are one stack */
	bool ignores_kernel; /* as in struct ksym_visitor; the first `prepare` may set it */
	bool tracks_gaps_or_absences;
	struct ksym_map threads;
	struct ksym_recent_thread {
		int32_t tid;
		void *state;
	} recent_threads[256];	 /* of ksym_analysis_thread(), by tid: no hash's latency is spent */
	struct ksym_arena arena; /* for the analysis to use too */
	struct ksym_view views[KSYM_MAX_ANALYSIS_TABLES];
	struct ksym_tables tables; /* those that are wanted and were recorded */
	struct ksym_profile *profile;
};

/* Replays the recording. Without a view in `opts`, it makes the views of the requested tables. */
struct ksym_error *ksym_analysis_collect(struct ksym_analysis_run *run, struct ksym_replay *replay,
					 struct ksym_profile_opts opts);
void ksym_analysis_run_free(struct ksym_analysis_run *run);

/* Fails unless each key of a list is a column of a table: before the replay, of any table. */
struct ksym_error *ksym_analysis_check_order(const struct ksym_analysis_run *run, const char *keys);

/* From `prepare`: the first event that is the analysis's tracepoint of that kind, or NULL. */
const struct ksym_perf_event *ksym_analysis_event(const struct ksym_analysis_run *run,
						  unsigned int kind);

static inline const struct ksym_analysis_format *
ksym_analysis_format(const struct ksym_analysis_run *run, const struct ksym_sample *sample)
{
	return &run->formats.at[sample->fields.event->index];
}

/* With `finds_chains`: gives a copy of the sample as much of its call chain as is needed. */
static inline struct ksym_error *ksym_analysis_add_chain(const struct ksym_analysis_run *run,
							 struct ksym_worker *worker,
							 struct ksym_sample *sample)
{
	return run->chain_depth ? ksym_worker_locate_chain(worker, sample, run->chain_depth) : NULL;
}

/* The slow path of ksym_analysis_thread(). */
void *ksym_analysis_find_thread(struct ksym_analysis_run *run, int32_t tid);

/* A thread's state, zeroed at first; NULL when memory is short. Only for KSYM_ORDER_SERIAL. */
static inline void *ksym_analysis_thread(struct ksym_analysis_run *run, int32_t tid)
{
	const struct ksym_recent_thread *recent =
		&run->recent_threads[(uint32_t)tid % ARRAY_SIZE(run->recent_threads)];

	return likely(recent->tid == tid && recent->state) ? recent->state
							   : ksym_analysis_find_thread(run, tid);
}

/* With `pairs_by_thread`: whether the thread has since run on a CPU that was not recorded. */
static inline bool ksym_analysis_was_away(const struct ksym_analysis_run *run, int32_t tid,
					  uint64_t since)
{
	const uint64_t *time =
		unlikely(run->partial_event) ? ksym_map_get(&run->absences, (uint32_t)tid) : NULL;

	return time && *time > since;
}

/* Whether the filters for CPUs, the host and guests want the sample. If not, it is in no total. */
bool ksym_analysis_wants_cpu(const struct ksym_analysis_run *run, const struct ksym_sample *sample);
/* Whether all the filters want a row for this sample, whose leaf is named. */
struct ksym_error *ksym_analysis_wants(struct ksym_analysis_run *run,
				       const struct ksym_sample *sample, bool *out);

#endif
