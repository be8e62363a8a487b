/* SPDX-License-Identifier: MIT */
/* A function's instructions with their samples, source lines and targets, for any view to show. */
#ifndef KSYM_ANNOTATE_ANNOTATE_H
#define KSYM_ANNOTATE_ANNOTATE_H

#include "annotate/disassemble.h"
#include "dwarf/line.h"
#include "table/rows.h"

/* One function, and one event's samples in it. */
struct ksym_hot_function {
	struct ksym_location start;
	uint64_t size;
	const char *name;   /* as shown */
	const char *symbol; /* as its file spells it */
	uint32_t event;
	uint64_t samples, period;
	const struct ksym_frame *frame; /* one of its frames, or NULL */
	uint64_t offsets;		/* the sum of its samples' offsets */
};

KSYM_DEFINE_VEC(ksym_hot_functions, struct ksym_hot_function);

/* Lists the functions that have samples: by event, and then the hottest first. */
struct ksym_error *ksym_hot_functions_collect(const struct ksym_profile *profile,
					      struct ksym_hot_functions *out);

/* Whether `name` means this function: as shown, mangled, without a compiler's suffix, or by label.
 */
struct ksym_error *ksym_hot_function_is(const struct ksym_hot_function *function, const char *name,
					bool *out);

/* All zeros is the default. */
struct ksym_annotate_opts {
	const char *objdump, *style; /* as in struct ksym_code */
	bool no_lines;		     /* open no debug information */
	bool no_source;		     /* open no source file */
};

/* Only `text` is escaped; names and source lines are as their files have them. */
struct ksym_annotated {
	uint64_t address;
	struct ksym_bytes bytes;
	const char *text; /* printable, with the target's name: "call   0x1139 <leaf>" */
	uint64_t samples, period;

	enum ksym_link link;
	struct ksym_location target; /* `image` is NULL if the target is known by name alone */
	const struct ksym_annotated *jumps_to; /* if the target is one of these instructions */
	bool is_jump_target;

	const struct ksym_lines *lines; /* NULL if it has none */
	bool starts_line;		/* the instruction before it came from another line */
	const char *source;		/* the text of its own line, or NULL */
};

/* All zeros is empty. It must not outlive its annotator. */
struct ksym_annotation {
	const struct ksym_hot_function *function;
	const char *origin; /* the file that the bytes came from */
	uint64_t start;	    /* the address of its first byte */
	KSYM_VEC(struct ksym_annotated) instructions;
	struct ksym_count total;
	struct ksym_arena arena;
};

/* Caches the source files that it has read. Not thread-safe. */
struct ksym_annotator;

struct ksym_error *ksym_annotator_new(struct ksym_replay *replay,
				      const struct ksym_annotate_opts *opts,
				      struct ksym_annotator **out);
void ksym_annotator_free(struct ksym_annotator *annotator);
KSYM_DEFINE_CLEANUP(struct ksym_annotator, ksym_annotator_free);

/*
 * Fails if the code or objdump is missing. Missing lines and source files are only
 * logged. Free `out` after a failure too.
 */
struct ksym_error *ksym_annotate(struct ksym_annotator *annotator,
				 const struct ksym_hot_function *function,
				 struct ksym_annotation *out);
/* Sets the samples of each instruction, and their total, from the zoom's threads in a profile. */
void ksym_annotation_count(struct ksym_annotation *annotation, const struct ksym_profile *profile,
			   const struct ksym_zoom *zoom);
void ksym_annotation_free(struct ksym_annotation *annotation);

#endif
