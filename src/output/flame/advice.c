// SPDX-License-Identifier: MIT
/* What a flame graph tells its reader to do about a frame without a name, or a broken stack. */
#include "analysis/hints.h"
#include "output/flame/flame.h"

void ksym_flame_put_advice(struct ksym_buf *out, const struct ksym_function *function)
{
	if (function->reason) {
		const struct ksym_frame *frame = function->frame;
		const struct ksym_miss_stat miss = { frame->location.image, frame->mode,
						     function->reason, 1, frame->answer.trust };

		ksym_buf_puts(out, "Remedy: ");
		ksym_hint_put(out, ksym_replay_symbol_opts(function->replay), function->replay,
			      &miss);
		ksym_buf_putc(out, '.');
	} else if (function->kind == KSYM_CODE_NONE && ksym_streq(function->name, KSYM_CUT_MARK)) {
		ksym_buf_puts(
			out,
			"The outer callers are missing, since the stack could not be unwound to its "
			"end. Record more of it with --call-graph dwarf,65528, or build with frame "
			"pointers (-fno-omit-frame-pointer) and record with -g.");
	}
}

const char *ksym_flame_caller_advice(const struct ksym_function *function)
{
	if (function->reason != KSYM_REASON_UNMAPPED || function->kind != KSYM_CODE_USER)
		return NULL;
	return "This caller is probably not real: code without frame pointers breaks the stack walk. "
	       "Build with -fno-omit-frame-pointer, or record with --call-graph dwarf.";
}
