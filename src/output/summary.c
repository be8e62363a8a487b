// SPDX-License-Identifier: MIT
#include "output/summary.h"

#include <inttypes.h>

#include "analysis/hints.h"
#include "space/reason.h"

enum {
	SUMMARY_LINES = 4,
	IMAGES_A_LINE = 3
};

/* Unnamed samples with one reason and one hint. */
struct cause {
	const struct ksym_miss_stat *largest;
	uint64_t samples;
	size_t images;
	const char *names[IMAGES_A_LINE];
};

KSYM_DEFINE_VEC(causes, struct cause);

static void add_image(struct cause *cause, const char *name)
{
	for (size_t i = 0; i < cause->images && i < IMAGES_A_LINE; i++) {
		if (ksym_streq(cause->names[i], name))
			return;
	}
	if (cause->images < IMAGES_A_LINE)
		cause->names[cause->images] = name;
	cause->images++;
}

static bool add_miss_stat(struct ksym_replay *replay, struct causes *causes,
			  const struct ksym_miss_stat *miss_stat)
{
	struct cause *found = NULL;

	ksym_vec_for_each(cause, causes) {
		if (cause->largest->reason == miss_stat->reason &&
		    ksym_hint_find(replay, cause->largest) == ksym_hint_find(replay, miss_stat))
			found = cause;
	}
	if (!found && !ksym_vec_push(causes, (struct cause){ .largest = miss_stat }))
		return false;
	if (!found)
		found = ksym_vec_last(causes);
	found->samples += miss_stat->samples;
	if (miss_stat->image->kind != KSYM_IMAGE_UNKNOWN)
		add_image(found, miss_stat->image->dso);
	return true;
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->samples != b->samples ? KSYM_COMPARE(b->samples, a->samples)
					: KSYM_COMPARE(a->largest, b->largest);
}

static void put_cause(struct ksym_buf *text, struct ksym_replay *replay, const struct cause *cause)
{
	ksym_buf_printf(text, "\n%" PRIu64, cause->samples);
	for (size_t i = 0; i < cause->images && i < IMAGES_A_LINE; i++)
		ksym_buf_printf(text, "%s%s", i ? ", " : " in ", cause->names[i]);
	if (cause->images > IMAGES_A_LINE)
		ksym_buf_printf(text, " and %zu more", cause->images - IMAGES_A_LINE);
	ksym_buf_printf(text, ": %s; ", ksym_reason_text(cause->largest->reason));
	ksym_hint_put(text, ksym_replay_symbol_opts(replay), replay, cause->largest);
}

static struct ksym_error *put_summary(struct ksym_buf *out, struct ksym_replay *replay,
				      const struct ksym_miss_stats *miss_stats, const char *what,
				      bool suggest_explain)
{
	KSYM_AUTO(ksym_vec_free) struct causes causes = { 0 };
	uint64_t all = 0, unnamed = 0;

	ksym_vec_for_each(miss_stat, miss_stats) {
		all += miss_stat->samples;
		if (miss_stat->reason == KSYM_REASON_NONE)
			continue;
		KSYM_TRY_ALLOC(add_miss_stat(replay, &causes, miss_stat));
		unnamed += miss_stat->samples;
	}
	if (!unnamed)
		return NULL;

	ksym_buf_printf(out, "%" PRIu64 " of %" PRIu64 " %s (%.1f%%) have no name%s", unnamed, all,
			what, 100.0 * (double)unnamed / (double)all,
			suggest_explain ? "; 'ksym explain' says more" : "");
	ksym_vec_sort(&causes, compare_causes);
	for (size_t i = 0; i < causes.len && i < SUMMARY_LINES; i++)
		put_cause(out, replay, &causes.at[i]);
	if (causes.len > SUMMARY_LINES)
		ksym_buf_printf(out, "\nthe rest for %zu other reason%s",
				causes.len - SUMMARY_LINES,
				causes.len > SUMMARY_LINES + 1 ? "s" : "");
	return NULL;
}

struct ksym_error *ksym_summary_put_unnamed(struct ksym_buf *out, struct ksym_replay *replay,
					    bool suggest_explain)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats stats = { 0 };

	KSYM_TRY(ksym_replay_miss_stats(replay, &stats));
	return put_summary(out, replay, &stats, "samples", suggest_explain);
}

struct ksym_error *ksym_summary_put_unnamed_fields(struct ksym_buf *out, struct ksym_replay *replay,
						   const char *what, bool suggest_explain)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats stats = { 0 };

	KSYM_TRY(ksym_replay_field_stats(replay, &stats));
	return put_summary(out, replay, &stats, what, suggest_explain);
}
