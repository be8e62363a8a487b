/* SPDX-License-Identifier: MIT */
/* Sets the attributes of events for sampling, from the options of `ksym record`. */
#ifndef KSYM_EVENT_SAMPLING_H
#define KSYM_EVENT_SAMPLING_H

#include "base/log.h"
#include "event/event.h"
#include "event/target.h"

enum {
	KSYM_DEFAULT_FREQUENCY = 4000
};

/* As a frequency: the highest that the kernel allows. */
#define KSYM_MAX_FREQUENCY UINT64_MAX

/* All zeros is the default. */
struct ksym_sampling {
	uint64_t frequency, period;
	bool strict_frequency; /* fail rather than lower it */
	struct ksym_call_graph call_graph;
	bool kernel_callchains, user_callchains; /* record only that part */
	uint64_t branches;			 /* a branch_sample_type */
	uint64_t user_regs, intr_regs;		 /* masks of registers */

	/* More fields for each sample. */
	bool raw, cpu, with_period, identifier, data, phys_data, weight, transaction;
	bool data_page_size, code_page_size, running_time, data_src, cgroups;
	/* More kinds of records. */
	bool switch_events, namespaces, data_maps;
	bool thread_counts; /* a READ record for each thread that exits */
	bool no_samples;
	bool overwrite; /* keep only the latest samples, in rings that the kernel overwrites */

	bool no_inherit;
	bool all_kernel, all_user;
	bool guest, no_host; /* for events without :G or :H */
	bool no_buffering;   /* wake for each sample */
	bool no_mmap_build_ids;
	bool use_clock;
	int clock;
	bool starts_disabled; /* the events wait for a delay or a command */
};

/*
 * Completes the events' attributes. It adds the default event to an empty list, and an event
 * that only tracks maps and tasks unless the first one can do that.
 */
struct ksym_error *ksym_events_configure(struct ksym_events *events,
					 const struct ksym_sampling *sampling,
					 const struct ksym_target *target, struct ksym_log *log);

/* Fails if an event cannot be sampled on any kernel, as far as its name and its group tell. */
struct ksym_error *ksym_events_check_sampling(const struct ksym_events *events);
/* After ksym_events_configure(): whether some event's ring is overwritten rather than drained. */
bool ksym_events_overwrite(const struct ksym_events *events);

/* Adds the most precise "cycles" to an empty list. */
struct ksym_error *ksym_events_add_default(struct ksym_events *events);

/* Before ksym_events_configure(): adds what off-CPU time needs, after the default event. */
struct ksym_error *ksym_events_add_off_cpu(struct ksym_events *events,
					   struct ksym_sampling *sampling);

/* The event that reports maps and tasks. */
struct ksym_event *ksym_events_tracker(const struct ksym_events *events);

#endif
