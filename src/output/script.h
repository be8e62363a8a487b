/* SPDX-License-Identifier: MIT */
/* A recording's samples as text, in time order, in the format of `perf script`. */
#ifndef KSYM_OUTPUT_SCRIPT_H
#define KSYM_OUTPUT_SCRIPT_H

#include "output/script_fields.h"
#include "replay/replay.h"

/* How a frame is shown. */
struct ksym_script_style {
	bool inlines;
	bool full_source_path;
};

/* Which of the kernel's other records are shown among the samples. */
struct ksym_script_shown {
	bool maps, tasks, losses;
};

struct ksym_script_opts {
	struct ksym_script_fields fields;
	struct ksym_filter filter;
	struct ksym_script_style style;
	struct ksym_script_shown shown;
	unsigned int max_depth; /* of call chains; 0 hides them */
	bool nanoseconds;

	void *context;
	struct ksym_error *(*emit)(void *context, const char *text, size_t size);
	void (*progress)(void *context, uint64_t done, uint64_t total);
};

/* Call it once for a replay. `*shows_names` tells whether any event's fields include a symbol. */
struct ksym_error *ksym_script_write(struct ksym_replay *replay,
				     const struct ksym_script_opts *opts, bool *shows_names);

#endif
