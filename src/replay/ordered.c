// SPDX-License-Identifier: MIT
/* The second pass over a file, in time order, on every worker. */
#include "replay/merger.h"

struct ksym_error *ksym_pass_ordered(struct ksym_pass *pass)
{
	KSYM_AUTO(ksym_merger_free) struct ksym_merger merger = { 0 };

	KSYM_TRY(ksym_merger_init(&merger, pass));
	KSYM_TRY(merger.buffer.refill(&merger.buffer));
	for (uint64_t up_to = 0; up_to != UINT64_MAX;) {
		up_to = merger.complete_up_to;
		ksym_visit_progress(pass, merger.chunks_read);
		KSYM_TRY(ksym_reorder_buffer_deliver(&merger.buffer, up_to));
	}
	return NULL;
}
