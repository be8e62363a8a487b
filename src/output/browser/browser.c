// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <limits.h>

#include "base/escape.h"
#include "output/browser/browser.h"
#include "output/browser/page.h"

enum {
	LINES_ABOVE = 2, /* the title and the page's heading */
	LINES_BELOW = 2, /* the status, and the hints, message or prompt */
	SHIFT_STEP = 16,
	MAX_SHIFT = 1 << 16,
	MAX_ANSWER = 1024,
	CONTROL_L = 12,
	CONTROL_U = 21,
};

struct ksym_error *ksym_browser_new(const struct ksym_browser_opts *opts, struct ksym_browser **out)
{
	KSYM_AUTO(ksym_browser_freep) struct ksym_browser *browser = calloc(1, sizeof(*browser));

	KSYM_TRY_ALLOC(browser);
	browser->opts = opts;
	KSYM_TRY(ksym_annotator_new(opts->replay, &opts->annotate, &browser->annotator));
	KSYM_TRY(ksym_screen_start(!opts->style->colour));
	*out = KSYM_TAKE(browser);
	return NULL;
}

void ksym_browser_free(struct ksym_browser *browser)
{
	if (!browser)
		return;
	ksym_screen_stop();
	while (browser->page)
		ksym_browser_pop(browser);
	ksym_annotator_freep(&browser->annotator);
	ksym_buf_free(&browser->status);
	ksym_buf_free(&browser->message);
	ksym_buf_free(&browser->prompt.answer);
	free(browser);
}

struct ksym_error *ksym_browser_push(struct ksym_browser *browser, struct ksym_page *page,
				     const struct ksym_page_ops *ops)
{
	struct ksym_error *err;

	*page = (struct ksym_page){ ops, browser, browser->page };
	browser->page = page;
	err = ops->refresh(page);
	if (err)
		ksym_browser_pop(browser);
	return err;
}

void ksym_browser_pop(struct ksym_browser *browser)
{
	struct ksym_page *page = browser->page;

	browser->page = page->below;
	page->ops->free(page);
}

void ksym_browser_ask(struct ksym_browser *browser, const char *question, const char *hint,
		      ksym_answer_fn *take)
{
	browser->prompt.question = question;
	browser->prompt.hint = hint;
	browser->prompt.take = take;
	browser->prompt.answer.len = 0;
}

void ksym_browser_tell(struct ksym_browser *browser, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&text, format, args);
	va_end(args);
	browser->message.len = 0;
	ksym_buf_put_printable(&browser->message, ksym_buf_string(&text));
}

static struct ksym_error *refresh_pages(struct ksym_browser *browser)
{
	browser->is_stale = true;
	for (struct ksym_page *page = browser->page; page; page = page->below)
		KSYM_TRY(page->ops->refresh(page));
	return NULL;
}

struct ksym_error *ksym_browser_show(struct ksym_browser *browser,
				     const struct ksym_profile *profile)
{
	browser->profile = profile;
	browser->status.len = 0;
	KSYM_TRY(ksym_status_put(profile->replay, &browser->status, &browser->has_losses));
	KSYM_TRY(refresh_pages(browser));
	if (!browser->page)
		KSYM_TRY(ksym_table_page_open(browser));
	browser->table = browser->table ? browser->table : browser->page;
	return NULL;
}

static size_t body_height(void)
{
	return (size_t)KSYM_MAX(ksym_screen_height() - LINES_ABOVE - LINES_BELOW, 1);
}

static void keep_in_view(struct ksym_page *page)
{
	size_t height = body_height(), last_first = page->count - KSYM_MIN(page->count, height);

	page->cursor = page->count ? KSYM_MIN(page->cursor, page->count - 1) : 0;
	if (!page->ops->has_cursor)
		page->first = page->cursor = KSYM_MIN(page->cursor, last_first);
	if (page->cursor >= page->first + height)
		page->first = page->cursor + 1 - height;
	page->first = KSYM_MIN(page->first, KSYM_MIN(page->cursor, last_first));
}

static void put_title(const struct ksym_browser *browser)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf left = { 0 }, right = { 0 };
	const struct ksym_browser_live *live = browser->opts->live;
	struct ksym_pen pen = { .cover = KSYM_INK_TITLE };

	ksym_buf_putc(&left, ' ');
	ksym_buf_put_printable(&left, browser->opts->title);
	ksym_buf_puts(&left, "   ");
	ksym_table_page_describe(browser->table, &left);

	if (live) {
		ksym_buf_puts(&right, live->hide_kernel ? " [no kernel]" : "");
		ksym_buf_puts(&right, live->hide_user ? " [no user]" : "");
		ksym_buf_puts(&right, live->zeroing ? " [zeroing]" : "");
		if (live->ended || live->paused)
			ksym_buf_puts(&right, live->ended ? " ENDED " : " PAUSED ");
		else
			ksym_buf_printf(&right, " %" PRIu64 "/s ", live->rate);
	}
	ksym_pen_put_fitted(&pen, KSYM_INK_TITLE, ksym_buf_string(&left),
			    ksym_screen_width() - (int)right.len);
	ksym_pen_put(&pen, KSYM_INK_TITLE, ksym_buf_string(&right));
}

static void put_page(struct ksym_page *page)
{
	struct ksym_pen pen = { 1, -page->shift };

	keep_in_view(page);
	page->ops->put_heading(page, &pen);
	for (size_t i = 0; i < body_height() && page->first + i < page->count; i++) {
		pen = (struct ksym_pen){ LINES_ABOVE + (int)i, -page->shift };
		if (page->ops->has_cursor && page->first + i == page->cursor)
			pen.cover = KSYM_INK_SELECTED;
		page->ops->put_line(page, page->first + i, &pen);
		ksym_pen_finish(&pen);
	}
}

static void put_hints(struct ksym_pen *pen, const char *hints)
{
	for (bool is_key = true; *hints; is_key = !is_key) {
		int len = (int)strcspn(hints, " ") + 1;

		ksym_pen_printf(pen, is_key ? KSYM_INK_STRONG : KSYM_INK_FAINT, "%.*s%s", len,
				hints, is_key ? "" : " ");
		hints += len;
	}
}

static void draw(struct ksym_browser *browser)
{
	struct ksym_pen above = { ksym_screen_height() - 2, 1 }, last = { above.y + 1, 1 };
	bool asks = browser->prompt.question;

	ksym_screen_begin();
	put_title(browser);
	put_page(browser->page);

	if (asks) {
		ksym_pen_put(&above, KSYM_INK_FAINT, browser->prompt.hint);
		ksym_pen_printf(&last, KSYM_INK_STRONG, "%s: ", browser->prompt.question);
		ksym_pen_put(&last, KSYM_INK_PLAIN, ksym_buf_string(&browser->prompt.answer));
	} else {
		ksym_pen_put(&above, browser->has_losses ? KSYM_INK_WARNING : KSYM_INK_WARM,
			     ksym_buf_string(&browser->status));
		if (browser->message.len)
			ksym_pen_put(&last, KSYM_INK_STRONG, ksym_buf_string(&browser->message));
		else
			put_hints(&last, browser->page->ops->hints);
	}
	ksym_screen_end(asks ? &last : NULL);
	browser->is_stale = false;
}

static struct ksym_error *edit_prompt(struct ksym_browser *browser, int key)
{
	struct ksym_buf *answer = &browser->prompt.answer;

	if (key == KSYM_KEY_ENTER || key == KSYM_KEY_ESCAPE)
		browser->prompt.question = NULL;
	if (key == KSYM_KEY_ENTER)
		return browser->prompt.take(browser->page, ksym_buf_string(answer));

	if (key == KSYM_KEY_ERASE) {
		while (answer->len && (answer->data[--answer->len] & 0xc0) == 0x80)
			;
	} else if (key == CONTROL_U) {
		answer->len = 0;
	} else if (key >= ' ' && key <= UCHAR_MAX && answer->len < MAX_ANSWER) {
		ksym_buf_putc(answer, (char)key);
	}
	return NULL;
}

static bool move_in_page(struct ksym_page *page, int key)
{
	size_t height = body_height();

	if (key == KSYM_KEY_UP) {
		page->cursor -= page->cursor > 0;
	} else if (key == KSYM_KEY_DOWN) {
		page->cursor++;
	} else if (key == KSYM_KEY_PAGE_UP) {
		page->cursor -= KSYM_MIN(page->cursor, height);
		page->first -= KSYM_MIN(page->first, height);
	} else if (key == KSYM_KEY_PAGE_DOWN || key == ' ') {
		page->cursor += height;
		page->first += height;
	} else if (key == KSYM_KEY_HOME || key == KSYM_KEY_END) {
		page->cursor = key == KSYM_KEY_END ? page->count : 0;
	} else if (key == KSYM_KEY_LEFT) {
		page->shift = KSYM_MAX(page->shift - SHIFT_STEP, 0);
	} else if (key == KSYM_KEY_RIGHT) {
		page->shift = KSYM_MIN(page->shift + SHIFT_STEP, MAX_SHIFT);
	} else {
		return false;
	}
	return true;
}

static bool *live_switch(struct ksym_browser_live *live, int key)
{
	switch (live ? key : KSYM_KEY_NONE) {
	case 'f':
	case 'p':
		return &live->paused;
	case 'z':
		return &live->zeroing;
	case 'K':
		return &live->hide_kernel;
	case 'U':
		return &live->hide_user;
	default:
		return NULL;
	}
}

static struct ksym_error *handle_key(struct ksym_browser *browser, int key)
{
	bool *setting = live_switch(browser->opts->live, key), handled = true;
	struct ksym_page *page = browser->page;

	if (browser->prompt.question)
		return edit_prompt(browser, key);
	browser->message.len = 0;
	if (move_in_page(page, key))
		return NULL;
	KSYM_TRY(page->ops->handle_key(page, key, &handled));
	if (handled)
		return NULL;

	if (setting)
		*setting = !*setting;
	else if (key == 'h' || key == '?' || key == KSYM_KEY_HELP)
		return ksym_help_page_open(browser);
	else if (page->below && (key == 'q' || key == KSYM_KEY_ESCAPE))
		ksym_browser_pop(browser);
	else if (key == 'q')
		browser->wants_quit = true;
	else if (key == CONTROL_L)
		ksym_screen_invalidate();
	else
		ksym_browser_tell(browser, "That key does nothing here; ? lists the keys.");
	return NULL;
}

static struct ksym_error *take_key(struct ksym_browser *browser, int key)
{
	struct ksym_error *err = NULL;

	browser->is_stale = true;
	if (key == KSYM_KEY_RESIZE)
		return refresh_pages(browser);
	if (key == KSYM_KEY_HANGUP)
		browser->wants_quit = true;
	else
		err = handle_key(browser, key);

	/* After a failed allocation a page may be incomplete, so the browser must end. */
	if (err && ksym_error_code(err) == ENOMEM)
		return err;
	if (err)
		ksym_browser_tell(browser, "%s", ksym_error_message(err));
	ksym_error_free(err);
	keep_in_view(browser->page);
	return NULL;
}

struct ksym_error *ksym_browser_step(struct ksym_browser *browser, int fd, int timeout_ms,
				     enum ksym_browser_wakeup *wakeup)
{
	int key;

	if (browser->is_stale)
		draw(browser);
	*wakeup = ksym_screen_wait(fd, timeout_ms) ? KSYM_BROWSER_INPUT : KSYM_BROWSER_NOTHING;
	while (!browser->wants_quit && (key = ksym_screen_key()))
		KSYM_TRY(take_key(browser, key));
	if (browser->wants_quit)
		*wakeup = KSYM_BROWSER_QUIT;
	return NULL;
}

struct ksym_error *ksym_browser_run(struct ksym_browser *browser)
{
	for (enum ksym_browser_wakeup wakeup = KSYM_BROWSER_NOTHING; wakeup != KSYM_BROWSER_QUIT;)
		KSYM_TRY(ksym_browser_step(browser, -1, INT_MAX, &wakeup));
	return NULL;
}
