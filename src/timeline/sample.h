/* SPDX-License-Identifier: MIT */
/* A sample as commands see it: with its thread known and its addresses located. */
#ifndef KSYM_TIMELINE_SAMPLE_H
#define KSYM_TIMELINE_SAMPLE_H

#include "perfdata/record.h"
#include "space/image.h"

/* The cpumode in a record's `misc`. */
static inline enum ksym_mode ksym_mode_of(uint16_t misc)
{
	static const uint8_t modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		KSYM_MODE_UNKNOWN,    KSYM_MODE_KERNEL,	      KSYM_MODE_USER,
		KSYM_MODE_HYPERVISOR, KSYM_MODE_GUEST_KERNEL, KSYM_MODE_GUEST_USER,
		KSYM_MODE_UNKNOWN,    KSYM_MODE_UNKNOWN,
	};

	return modes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

/* The letter in perf's "[k]". */
static inline char ksym_mode_mark(enum ksym_mode mode)
{
	return "k.guH?"[mode];
}

/* The mode's name in JSON output. */
static inline const char *ksym_mode_name(enum ksym_mode mode)
{
	static const char *const names[] = {
		"kernel", "user", "guest-kernel", "guest-user", "hypervisor", "unknown",
	};

	return names[mode];
}

/*
 * One distinct place in the code. Equal places are one frame, which lives as long as the replay.
 * Ids count from 0, to index arrays by. They depend on thread timing: never sort by them.
 */
struct ksym_frame {
	/* What is looked up: for a caller, one byte before the return address. */
	struct ksym_location location;
	/* As perf prints it: at run time for kernel code, else the image's offset. */
	uint64_t address;
	uint32_t id;
	uint8_t mode; /* enum ksym_mode */
	bool is_caller;
	atomic_bool named;
	atomic_schar irq_entry; /* private to the locator: 1 if it is one, -1 if not; 0 at first */

	/* Valid once it is named. */
	struct ksym_answer answer; /* its offset is that of `address` */
	const char *name;	   /* the symbol as shown, demangled if wanted; or NULL */
	const char *label; /* NULL, unless another function has that name: see replay/labels.h */
	int8_t line_delta; /* see ksym_frame_line_location() */

	const struct ksym_lines *_Atomic lines; /* NULL at first; use replay/lines.h */
	void *_Atomic memo; /* NULL at first; for the command to keep what it made of the frame */
};

/* The name to show in a table; NULL if it has none. */
static inline const char *ksym_frame_shown_name(const struct ksym_frame *frame)
{
	return frame->label ? frame->label : frame->name;
}

/* For a frame with a name: the offset in its image at which its function starts. */
static inline uint64_t ksym_frame_function_start(const struct ksym_frame *frame)
{
	return frame->location.offset + frame->is_caller - frame->answer.offset;
}

/* Where the source lines of a named frame are looked up. */
static inline struct ksym_location ksym_frame_line_location(const struct ksym_frame *frame)
{
	return (struct ksym_location){ frame->location.image,
				       frame->location.offset + (uint64_t)frame->line_delta };
}

/* Valid only during the callback that receives it; `comm` and the frames stay valid. */
struct ksym_sample {
	struct ksym_perf_sample fields;
	const char *comm; /* equal names are equal pointers */
	struct ksym_frame *leaf;
	/* The call chain from the leaf outwards, without markers; empty if none was recorded. */
	struct ksym_frame **frames;
	const uint64_t *addresses; /* of those frames, at run time */
	uint32_t depth;
	bool cut;			    /* the unwinder could not reach the outermost frame */
	const struct ksym_wait_share *wait; /* NULL, unless it is off-CPU time: replay/off_cpu.h */
};

#endif
