/* SPDX-License-Identifier: MIT */
/* The full-screen view of a profile, for report and top. It reacts to keys, and never blocks. */
#ifndef KSYM_OUTPUT_BROWSER_BROWSER_H
#define KSYM_OUTPUT_BROWSER_BROWSER_H

#include "annotate/annotate.h"
#include "output/columns.h"

/* What top and its browser tell each other. */
struct ksym_browser_live {
	bool paused, zeroing, hide_kernel, hide_user; /* the user's choices */
	bool ended;
	uint64_t rate; /* samples a second */
};

KSYM_DEFINE_VEC(ksym_event_ranges, struct ksym_event_range);

/* It outlives the browser, with all that it points to. */
struct ksym_browser_opts {
	struct ksym_replay *replay;
	const char *title;
	const struct ksym_view *view;
	const struct ksym_table_style *style;
	const struct ksym_field_flags *fields; /* that made the view */
	unsigned int details;		       /* that the profile tells apart */
	struct ksym_event_ranges events;       /* one table each, and at least one */
	const char *search;		       /* or NULL */
	unsigned int max_rows;		       /* 0: all */
	struct ksym_annotate_opts annotate;
	struct ksym_browser_live *live; /* NULL for a recording */

	/* Puts a clause that says how to get names for such samples. */
	void (*advise)(void *context, const struct ksym_miss_stat *miss_stat, struct ksym_buf *out);
	void *context;
};

/* The details with which a profile can be zoomed, and sorted by any of a thread's keys. */
enum {
	KSYM_BROWSER_DETAILS = KSYM_BY_COMM | KSYM_BY_PID | KSYM_BY_TID
};

struct ksym_browser;

/* Takes the terminal over, until it is freed. */
struct ksym_error *ksym_browser_new(const struct ksym_browser_opts *opts,
				    struct ksym_browser **out);
void ksym_browser_free(struct ksym_browser *browser);
KSYM_DEFINE_CLEANUP(struct ksym_browser, ksym_browser_free);

/*
 * Shows this profile from now on, with the same rows selected and unfolded. It touches nothing of
 * the one before, whose frames may be gone. Like the next two, it runs while no worker does.
 */
struct ksym_error *ksym_browser_show(struct ksym_browser *browser,
				     const struct ksym_profile *profile);

enum ksym_browser_news {
	KSYM_BROWSER_NOTHING,
	KSYM_BROWSER_INPUT, /* `fd` can be read */
	KSYM_BROWSER_QUIT,
};

/* Draws, waits at most that long for keys or for `fd`, which may be -1, and obeys the keys. */
struct ksym_error *ksym_browser_step(struct ksym_browser *browser, int fd, int timeout_ms,
				     enum ksym_browser_news *news);
/* Until the user quits. */
struct ksym_error *ksym_browser_run(struct ksym_browser *browser);

#endif
