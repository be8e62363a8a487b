// SPDX-License-Identifier: MIT
/* The status line: how many samples were lost or have no name, and the main reason. */
#include "output/browser/browser.h"

#include <inttypes.h>

#include "base/escape.h"
#include "space/reason.h"
#include "table/rows.h"

struct ksym_error *ksym_status_put(struct ksym_replay *replay, struct ksym_buf *out,
				   bool *has_losses)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };
	struct ksym_totals totals = ksym_replay_totals(replay);
	uint64_t by_reason[KSYM_REASON_COUNT] = { 0 }, unnamed;
	const struct ksym_miss_stat *main_cause = NULL;

	KSYM_TRY(ksym_replay_miss_stats(replay, &miss_stats));
	ksym_vec_for_each(miss_stat, &miss_stats)
		by_reason[miss_stat->reason] += miss_stat->samples;
	ksym_vec_for_each(miss_stat, &miss_stats) {
		if (miss_stat->reason != KSYM_REASON_NONE &&
		    (!main_cause || by_reason[miss_stat->reason] > by_reason[main_cause->reason]))
			main_cause = miss_stat;
	}
	unnamed = totals.samples - by_reason[KSYM_REASON_NONE];

	ksym_buf_printf(out, "%" PRIu64 " lost; %" PRIu64 " of %" PRIu64 " samples unnamed",
			totals.lost_samples, unnamed, totals.samples);
	if (main_cause) {
		ksym_buf_printf(out, " (%.1f%%)%s: %s", ksym_percent(unnamed, totals.samples),
				by_reason[main_cause->reason] < unnamed ? ", mainly" : "",
				ksym_reason_text(main_cause->reason));
		if (main_cause->image->kind != KSYM_IMAGE_UNKNOWN)
			ksym_buf_printf_printable(out, " (%s%s)",
						  main_cause->samples < unnamed ? "e.g. " : "",
						  main_cause->image->dso);
	}
	*has_losses = unnamed || totals.lost_samples;
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
