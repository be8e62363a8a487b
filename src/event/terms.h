/* SPDX-License-Identifier: MIT */
/* The parts of an event expression that follow the name: /term=value,.../ and :modifiers. */
#ifndef KSYM_EVENT_TERMS_H
#define KSYM_EVENT_TERMS_H

#include "event/event.h"

/* `event->pmu`, if it is set, gives the meaning of terms that not all events have. */
struct ksym_error *ksym_event_apply_terms(struct ksym_event *event, const char *terms,
					  struct ksym_arena *arena);
/* A second call, for the event's group, adds to the first. */
struct ksym_error *ksym_event_apply_modifiers(struct ksym_event *event, const char *modifiers);
bool ksym_are_modifiers(const char *text);

/* Like strsep(), but blind inside 'quotes', and it drops blanks around the piece. */
char *ksym_next_piece(char **text, const char *separators);
/* "r1a8" or "r0x1a8". */
bool ksym_raw_event_parse(const char *text, uint64_t *config);
/* "mem:ADDRESS[/LENGTH][:rwx]", after its "mem:". Leaves `*text` at the modifiers, or NULL. */
struct ksym_error *ksym_breakpoint_parse(char **text, struct perf_event_attr *attr);

#endif
