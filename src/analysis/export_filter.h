/* SPDX-License-Identifier: MIT */
/* Which samples of a recording go into a flame graph or an export, and how much of their stacks. */
#ifndef KSYM_ANALYSIS_EXPORT_FILTER_H
#define KSYM_ANALYSIS_EXPORT_FILTER_H

#include "dwarf/line.h"
#include "perfdata/hybrid.h"
#include "table/profile.h"

struct ksym_export_filter {
	struct ksym_filter filter;
	const char *event; /* its name, with or without modifiers; NULL: all */
	unsigned int max_depth;
	enum ksym_inlines inlines;
	bool merges_unmapped; /* as in struct ksym_visitor, like the next */
	struct ksym_sample_log *logs;
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

bool ksym_export_filter_has_event(const struct ksym_export_filter *filter,
				  const struct ksym_perf_event *event);

/*
 * The selected replicas of a hybrid CPU's event are exported as one, under the first of them.
 * Sets `*is_merged` if there are several.
 */
const struct ksym_perf_event *ksym_export_merged_event(const struct ksym_export_filter *filter,
						       const struct ksym_perf_header *header,
						       const struct ksym_perf_event *event,
						       bool *is_merged);
/* The event's name, without the core PMU if it stands for several. */
const char *ksym_export_event_name(const struct ksym_export_filter *filter,
				   const struct ksym_perf_header *header,
				   const struct ksym_perf_event *event,
				   struct ksym_perf_plain_name *room);

/* After the replay: fails if no event matches, with a message that lists the events. */
struct ksym_error *ksym_export_filter_check_event(const struct ksym_export_filter *filter,
						  const struct ksym_replay *replay);

/* Counts the selected stacks, with replicas merged. `details` are of enum ksym_sample_detail. */
struct ksym_error *ksym_export_filter_collect(const struct ksym_export_filter *filter,
					      struct ksym_replay *replay, unsigned int details,
					      struct ksym_profile **out);

/* A visitor with this filter and depth. Its `sample` must still check the sample's event. */
struct ksym_visitor ksym_export_filter_visitor(const struct ksym_export_filter *filter,
					       enum ksym_order order, void *context);

static inline struct ksym_frame *const *ksym_sample_frames(const struct ksym_sample *sample,
							   uint32_t *depth)
{
	*depth = sample->depth ? sample->depth : 1;
	return sample->depth ? sample->frames : &sample->leaf;
}

#endif
