/* SPDX-License-Identifier: MIT */
/* Private to event/. */
#ifndef KSYM_EVENT_INTERNAL_H
#define KSYM_EVENT_INTERNAL_H

#include "event/fds.h"

/* terms.c: what follows an event's name: /term=value,.../ and :modifiers. */

/* `event->pmu`, if it is set, gives the meaning of terms that not all events have. */
struct ksym_error *ksym_event_apply_terms(struct ksym_event *event, const char *terms,
					  struct ksym_arena *arena);
/* A second call, for the event's group, adds to the first. */
struct ksym_error *ksym_event_apply_modifiers(struct ksym_event *event, const char *modifiers);
bool ksym_are_modifiers(const char *text);

/* Turns a generic event into the event that its PMU lists in sysfs. False if there is none. */
bool ksym_event_use_own_encoding(struct ksym_event *event);

/* Like strsep(), but skips separators inside 'quotes', and trims blanks. */
char *ksym_next_token(char **text, const char *separators);
/* "r1a8" or "r0x1a8". */
bool ksym_raw_event_parse(const char *text, uint64_t *config);
/* "ADDRESS[/LENGTH][:rwx]" or "[MODULE:]SYMBOL...". Leaves `*text` at the modifiers, or NULL. */
struct ksym_error *ksym_breakpoint_parse(char **text, struct ksym_event *event);

/* How many of the terms only a PMU can give a meaning: its events, and those of its format. */
size_t ksym_count_pmu_terms(const char *terms);

/* groups.c: a group is a run of the list that starts with its leader. */

size_t ksym_group_end(const struct ksym_events *events, size_t leader);
/* A leader's place goes to its first member. */
void ksym_events_remove(struct ksym_events *events, size_t index);
bool ksym_is_topdown_metric(const struct ksym_events *events, const struct ksym_event *event);
/* Puts the topdown metrics of the latest expression under a slots event, which it may add. */
struct ksym_error *ksym_events_group_topdown(struct ksym_events *events);
/* Adds the event that some cores need before a mem-loads that records its data source. */
struct ksym_error *ksym_events_add_mem_loads_aux(struct ksym_events *events,
						 bool all_have_data_src);
/* With :S, the first event of the group that is able to sample; the group's end if none is. */
size_t ksym_group_sampler(const struct ksym_events *events, size_t leader);

/* replicas.c: asks the kernel, and warns of each event that does not cover all kinds of core. */
void ksym_events_drop_missing_replicas(struct ksym_events *events, struct ksym_log *log);

/* fallback.c: what to try when the kernel refuses an event, and what to tell the user. */

/* Set `events` and `target`, and zero the rest. It serves one event after another. */
struct ksym_fallback {
	struct ksym_events *events;
	const struct ksym_target *target;
	struct perf_event_attr wanted; /* of the current event */
	bool has_probed;
	unsigned int missing_features;
};

void ksym_fallback_begin(struct ksym_fallback *fallback, struct ksym_event *event);
/* Changes the event after a failure with this errno value. False if nothing is left to try. */
bool ksym_fallback_next(struct ksym_fallback *fallback, struct ksym_event *event, int code);
/* Once the event is open: renames it to match its attributes, and warns of what it lacks. */
struct ksym_error *ksym_fallback_accept(const struct ksym_fallback *fallback,
					struct ksym_event *event, struct ksym_log *log);
struct ksym_error *ksym_fallback_explain(const struct ksym_fallback *fallback,
					 const struct ksym_event *event, int code);

#endif
