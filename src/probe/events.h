/* SPDX-License-Identifier: MIT */
/* The running kernel's probe events, in tracefs. Other programs have theirs in the same files. */
#ifndef KSYM_PROBE_EVENTS_H
#define KSYM_PROBE_EVENTS_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* The default group; for a user file, followed by "_" and its name. */
#define KSYM_PROBE_GROUP "probe"
/* That of an SDT marker is this, followed by its provider. */
#define KSYM_PROBE_SDT_GROUP "sdt_"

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
const struct ksym_probe_definition *
ksym_probe_find_event(const struct ksym_probe_definitions *definitions, const char *group,
		      const char *event);
/* `owner` is a module or a file's path, `pattern` is "[GROUP:]EVENT" with globs; NULL means any. */
bool ksym_probe_matches(const struct ksym_probe_definition *definition, const char *owner,
			const char *pattern);
/*
 * Moves the matching events from `existing` to `out`, one definition for each. An event outside the
 * default groups may be another program's, and matches only if the pattern spells its group out.
 */
struct ksym_error *ksym_probe_take_deleted(struct ksym_probe_definitions *existing,
					   const char *owner, const char *pattern,
					   struct ksym_probe_definitions *out);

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
