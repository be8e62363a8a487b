/* SPDX-License-Identifier: MIT */
/* The full-screen view of a profile, for report and top. It never blocks, so top can go on reading.
 */
#ifndef KSYM_OUTPUT_BROWSER_BROWSER_H
#define KSYM_OUTPUT_BROWSER_BROWSER_H

#include "annotate/annotate.h"
#include "output/columns.h"

/* The state that top and the browser share. */
struct ksym_browser_live {
	bool paused, zeroing, hide_kernel, hide_user; /* the user's choices */
	bool ended;
	uint64_t rate; /* samples a second */
};

/* The options, and all that they point to, must outlive the browser. */
struct ksym_browser_opts {
	struct ksym_replay *replay;
	const char *title;
	struct ksym_tables tables; /* at least one; the profile was counted by them and by thread */
	const struct ksym_table_style *style;
	const char *search; /* or NULL */
	struct ksym_annotate_opts annotate;
	struct ksym_browser_live *live; /* NULL for a recording */

	/* Appends a hint on how to get names for such samples. */
	void (*advise)(void *context, const struct ksym_miss_stat *miss_stat, struct ksym_buf *out);
	void *context;
};

struct ksym_browser;

/* Takes the terminal over, until it is freed. */
struct ksym_error *ksym_browser_new(const struct ksym_browser_opts *opts,
				    struct ksym_browser **out);
void ksym_browser_free(struct ksym_browser *browser);
KSYM_DEFINE_CLEANUP(struct ksym_browser, ksym_browser_free);

/*
 * Shows this profile from now on, with the same rows selected and unfolded. It does not read the
 * previous profile, whose frames may be freed. Call this and the functions below while no worker
 * runs.
 */
struct ksym_error *ksym_browser_show(struct ksym_browser *browser,
				     const struct ksym_profile *profile);

enum ksym_browser_wakeup {
	KSYM_BROWSER_NOTHING,
	KSYM_BROWSER_INPUT, /* `fd` can be read */
	KSYM_BROWSER_QUIT,
};

/* Draws, waits at most that long for keys or for `fd`, which may be -1, and handles the keys. */
struct ksym_error *ksym_browser_step(struct ksym_browser *browser, int fd, int timeout_ms,
				     enum ksym_browser_wakeup *wakeup);
/* Runs until the user quits. */
struct ksym_error *ksym_browser_run(struct ksym_browser *browser);

/* Appends the status line. `*has_losses`: a sample was lost or has no name. */
struct ksym_error *ksym_status_put(struct ksym_replay *replay, struct ksym_buf *out,
				   bool *has_losses);

#endif
