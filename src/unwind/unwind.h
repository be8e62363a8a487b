/* SPDX-License-Identifier: MIT */
/*
 * User stacks from the registers and stack bytes of --call-graph dwarf samples, by the call frame
 * information of the mapped files. A stack that cannot be finished is cut, never guessed.
 */
#ifndef KSYM_UNWIND_UNWIND_H
#define KSYM_UNWIND_UNWIND_H

#include "perfdata/record.h"
#include "space/space.h"
#include "symtab/arch.h"

/* One for each worker. It remembers the rule for each address that it has met. */
struct ksym_unwinder;

/* On an architecture that it cannot unwind, every stack is cut after its first frame. */
struct ksym_error *ksym_unwinder_new(const struct ksym_arch *arch, struct ksym_unwinder **out);
/* Accepts NULL. Call it before the images are freed. */
void ksym_unwinder_free(struct ksym_unwinder *unwinder);

struct ksym_unwound_frame {
	uint64_t address;
	bool exact; /* an instruction that was interrupted, rather than a return address */
};

/* The first frame is the user IP; there is none if the sample has no user registers. */
struct ksym_unwound {
	const struct ksym_unwound_frame *frames; /* valid until the next call */
	uint32_t depth;
	bool cut; /* it ended before the outermost frame, and not because of `max_depth` */
};

/* `layout` is the process's at the time of the sample. Fails only when memory is short. */
struct ksym_error *ksym_unwind(struct ksym_unwinder *unwinder,
			       const struct ksym_perf_sample *sample,
			       const struct ksym_layout *layout, uint32_t max_depth,
			       struct ksym_unwound *out);

/* What the link register of arm64 or ppc64 holds at one instruction. */
struct ksym_link_register {
	enum ksym_link_state {
		KSYM_LINK_UNKNOWN,
		KSYM_LINK_LIVE,	 /* the function's return address, which is not on the stack */
		KSYM_LINK_SAVED, /* anything: the return address is on the stack */
	} state;
	bool has_frame;	  /* the function has moved the stack pointer */
	uint64_t address; /* the register's value, if the sample has it; else 0 */
};

/* `location` is that of the instruction at which the sample's user code stood. */
struct ksym_error *ksym_unwind_link(struct ksym_unwinder *unwinder,
				    const struct ksym_perf_sample *sample,
				    const struct ksym_layout *layout, struct ksym_location location,
				    struct ksym_link_register *out);

#endif
