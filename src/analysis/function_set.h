/* SPDX-License-Identifier: MIT */
/*
 * The functions of a flame graph or an export: frames without their addresses. They are
 * identified by name and object, so that those of two recordings pair up.
 */
#ifndef KSYM_ANALYSIS_FUNCTION_SET_H
#define KSYM_ANALYSIS_FUNCTION_SET_H

#include "replay/labels.h"
#include "replay/scheduler.h"
#include "table/renames.h"

enum ksym_code_kind {
	KSYM_CODE_NONE, /* no code: a thread's name, or the mark of a cut stack */
	KSYM_CODE_USER,
	KSYM_CODE_KERNEL,
	KSYM_CODE_MODULE,
	KSYM_CODE_BPF,
	KSYM_CODE_GUEST,
	/* No code either: the leaves of off-CPU stacks, in the order of enum ksym_wait_state. */
	KSYM_CODE_SLEEPING,
	KSYM_CODE_UNINTERRUPTIBLE,
	KSYM_CODE_RUNNABLE,
	KSYM_CODE_BLOCKED,
	KSYM_CODE_KINDS,
};

struct ksym_code_style {
	const char *word;	 /* "bpf" */
	const char *title;	 /* "BPF" */
	uint32_t colour;	 /* 0xRRGGBB, for black text */
	const char *colour_name; /* the closest of the Firefox Profiler's */
};

extern const struct ksym_code_style ksym_code_styles[KSYM_CODE_KINDS];

enum ksym_code_kind ksym_code_kind_of(const struct ksym_frame *frame);

/* A function as it is shown: the strings are escaped. */
struct ksym_function {
	const char *name;   /* "[libc.so.6]" or "[unknown]" if the code has no name */
	const char *object; /* "" for none */
	enum ksym_code_kind kind;
	enum ksym_reason reason;
	bool inlined;
	/* One of its frames, and the replay that it is from. NULL for one that is no code. */
	const struct ksym_frame *frame;
	struct ksym_replay *replay;
	const struct ksym_line *line; /* for one that is inlined */
	uint32_t id;		      /* its place in the list */
};

/* The functions of one frame: those that were inlined there, and last the symbol's own. */
struct ksym_function_chain {
	uint32_t count;
	uint32_t ids[];
};

/* All zeros is empty. */
struct ksym_function_set {
	enum ksym_inlines inlines;
	bool names_only;		    /* identify functions by name and object alone */
	const struct ksym_renames *renames; /* only when recordings are compared */

	KSYM_VEC(struct ksym_function *) list;

	struct ksym_inline_labels inline_labels;
	struct ksym_replay *replay;
	KSYM_VEC(const struct ksym_function_chain *) by_frame;
	struct ksym_map by_symbol; /* to the first frame that was seen in it */
	struct ksym_index index;
	struct ksym_buf scratch;
	struct ksym_arena arena;
};

void ksym_function_set_free(struct ksym_function_set *functions);

/* Before any frame is added: labels the functions that share a name in these recordings. */
struct ksym_error *ksym_function_set_label(struct ksym_function_set *functions,
					   struct ksym_replay *const *replays, size_t count);

/* Sets the replay that the following frames belong to. */
void ksym_function_set_use(struct ksym_function_set *functions, struct ksym_replay *replay);

struct ksym_error *ksym_function_set_add_frame(struct ksym_function_set *functions,
					       const struct ksym_frame *frame,
					       const struct ksym_function_chain **out);

/* The frame is named. */
static inline struct ksym_error *ksym_function_set_of_frame(struct ksym_function_set *functions,
							    const struct ksym_frame *frame,
							    const struct ksym_function_chain **out)
{
	*out = frame->id < functions->by_frame.len ? functions->by_frame.at[frame->id] : NULL;
	return likely(*out) ? NULL : ksym_function_set_add_frame(functions, frame, out);
}

/* The root of a stack that could not be unwound to its end. */
#define KSYM_CUT_MARK "[cut]"

/* A pseudo-function, such as a thread's name. */
struct ksym_error *ksym_function_set_of_mark(struct ksym_function_set *functions, const char *text,
					     uint32_t *id);

/* The pseudo-function at the end of an off-CPU stack, such as "[sleeping]". */
struct ksym_error *ksym_function_set_of_wait(struct ksym_function_set *functions,
					     enum ksym_wait_state state, uint32_t *id);

/* Sorts the list by name. `*new_ids`, from malloc(), maps each old id to the new one. */
struct ksym_error *ksym_function_set_sort(struct ksym_function_set *functions, uint32_t **new_ids);

#endif
