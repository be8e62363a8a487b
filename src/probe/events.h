/* SPDX-License-Identifier: MIT */
/* The running kernel's probe events, in tracefs. Other programs have theirs in the same files. */
#ifndef KSYM_PROBE_EVENTS_H
#define KSYM_PROBE_EVENTS_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* A line of kprobe_events or uprobe_events. An event with several places has several. */
struct ksym_probe_definition {
	const char *group, *event;
	const char *place;
	const char *arguments; /* each with a blank before it */
	bool is_user, on_return;
};

/* All zeros is empty. */
struct ksym_probe_definitions {
	KSYM_VEC(struct ksym_probe_definition) list;
	struct ksym_arena arena;
};

void ksym_probe_definitions_free(struct ksym_probe_definitions *definitions);
/* Appends the line, without its end. */
void ksym_probe_put_definition(const struct ksym_probe_definition *definition,
			       struct ksym_buf *out);
bool ksym_probe_is_defined(const struct ksym_probe_definitions *definitions, const char *group,
			   const char *event);
/* Whether no earlier definition in the list is of the same event. */
bool ksym_probe_is_first(const struct ksym_probe_definitions *definitions,
			 const struct ksym_probe_definition *definition);
/* `pattern` is "[GROUP:]EVENT", with shell patterns on both sides. */
bool ksym_probe_matches(const struct ksym_probe_definition *definition, const char *pattern);

/* `root` is where tracefs is mounted. Appends the probes of all programs. */
struct ksym_error *ksym_probe_events_read(const char *root, struct ksym_probe_definitions *out);
/* Whether one event may have several places, as since Linux 5.4. */
bool ksym_probe_events_can_share(const char *root);
/* Adds all of them or none. Their events must not exist yet. */
struct ksym_error *ksym_probe_events_add(const char *root,
					 const struct ksym_probe_definitions *definitions);
/* Removes the definition's event, with all its places. */
struct ksym_error *ksym_probe_events_remove(const char *root,
					    const struct ksym_probe_definition *definition);

#endif
