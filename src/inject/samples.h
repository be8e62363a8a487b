/* SPDX-License-Identifier: MIT */
/* Takes stack copies and registers out of samples, and stores the call chains that they gave. */
#ifndef KSYM_INJECT_SAMPLES_H
#define KSYM_INJECT_SAMPLES_H

#include "inject/edits.h"
#include "replay/replay.h"

/* Set the first two fields, and zero the rest. */
struct ksym_sample_editor {
	struct ksym_replay *replay;
	bool strips_all_registers; /* not just those that go with a stack copy */

	pthread_mutex_t lock;
	struct ksym_map chains; /* the user part of each, by a hash of what it was unwound from */
	struct ksym_arena arena;
};

/* Unwinds the samples, and changes the copy's events. `editor` must outlive `edits`. */
struct ksym_error *ksym_inject_callchains(struct ksym_sample_editor *editor,
					  void (*progress)(void *, uint64_t, uint64_t),
					  struct ksym_edits *edits);
void ksym_sample_editor_free(struct ksym_sample_editor *editor);

#endif
