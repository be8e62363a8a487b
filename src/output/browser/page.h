/* SPDX-License-Identifier: MIT */
/* The browser is a stack of pages. Each is a list of lines; browser.c scrolls it and draws the
 * rest. */
#ifndef KSYM_OUTPUT_BROWSER_PAGE_H
#define KSYM_OUTPUT_BROWSER_PAGE_H

#include "output/browser/browser.h"
#include "output/browser/screen.h"

struct ksym_page;

/* An error from `handle_key` goes to the message line. */
struct ksym_page_ops {
	const char *hints; /* pairs of a key and its meaning, with a blank after each word */
	bool has_cursor;
	void (*put_heading)(const struct ksym_page *page, struct ksym_pen *pen);
	void (*put_line)(const struct ksym_page *page, size_t index, struct ksym_pen *pen);
	/* Sets `*handled`, which starts as true, to false for a key that it has no use for. */
	struct ksym_error *(*handle_key)(struct ksym_page *page, int key, bool *handled);
	/* Called when the profile or the screen's size has changed. */
	struct ksym_error *(*refresh)(struct ksym_page *page);
	void (*free)(struct ksym_page *page);
};

/* Each kind of page embeds it in a structure of its own. */
struct ksym_page {
	const struct ksym_page_ops *ops;
	struct ksym_browser *browser;
	struct ksym_page *below;
	size_t count, cursor, first; /* lines: all, the selected and the first on the screen */
	int shift;		     /* columns that are scrolled out at the left */
};

typedef struct ksym_error *ksym_answer_fn(struct ksym_page *page, const char *answer);

struct ksym_browser {
	const struct ksym_browser_opts *opts;
	const struct ksym_profile *profile;
	struct ksym_page *page;	 /* the one in view */
	struct ksym_page *table; /* the one at the bottom */
	struct ksym_annotator *annotator;
	struct ksym_buf status, message;
	bool has_losses, is_stale, wants_quit;

	struct {
		const char *question; /* NULL: there is none */
		const char *hint;
		ksym_answer_fn *take;
		struct ksym_buf answer;
	} prompt;
};

/* Takes the page over, also on failure, and refreshes it. */
struct ksym_error *ksym_browser_push(struct ksym_browser *browser, struct ksym_page *page,
				     const struct ksym_page_ops *ops);
void ksym_browser_pop(struct ksym_browser *browser);
/* Prompts for a line of input to the current page. The two texts are not copied. */
void ksym_browser_ask(struct ksym_browser *browser, const char *question, const char *hint,
		      ksym_answer_fn *take);
/* Shows a message until the next key. */
void ksym_browser_tell(struct ksym_browser *browser, const char *format, ...) KSYM_PRINTF(2, 3);

static inline enum ksym_ink ksym_ink_of_share(double percent)
{
	return percent >= KSYM_HOT_PERCENT   ? KSYM_INK_HOT
	       : percent > KSYM_WARM_PERCENT ? KSYM_INK_WARM
					     : KSYM_INK_PLAIN;
}

/* table.c: the rows and their call trees. */

struct ksym_error *ksym_table_page_open(struct ksym_browser *browser);
/* For the title: the event, the zoom and the filter. */
void ksym_table_page_describe(const struct ksym_page *page, struct ksym_buf *out);
uint32_t ksym_table_page_event(const struct ksym_page *page);
struct ksym_zoom ksym_table_page_zoom(const struct ksym_page *page);

/* code.c: the instructions of the function at that location. */

struct ksym_error *ksym_code_page_open(struct ksym_browser *browser, struct ksym_location place);

/* text.c: a line that starts with a tab is a subheading. Long lines wrap. Both texts are copied. */

struct ksym_error *ksym_text_page_open(struct ksym_browser *browser, const char *heading,
				       struct ksym_buf *text);
/* Each line starts with a key, and choosing the line sends that key to the page below. */
struct ksym_error *ksym_menu_page_open(struct ksym_browser *browser, const char *heading,
				       struct ksym_buf *text);

/* topics.c: the help, header and "why" pages. */

struct ksym_error *ksym_help_page_open(struct ksym_browser *browser);
struct ksym_error *ksym_header_page_open(struct ksym_browser *browser);
/* Where the frame's name came from, or why it has none. Without a frame, only the totals. */
struct ksym_error *ksym_why_page_open(struct ksym_browser *browser, const struct ksym_frame *frame);

#endif
