// SPDX-License-Identifier: MIT
/* Pages of plain text, and menus. */
#include "base/escape.h"
#include "output/browser/page.h"

enum {
	MARGIN = 1,
	HANGING_INDENT = 4,
	NARROWEST = 16,
};

struct text_line {
	const char *text;
	int size, indent;
	bool is_subheading;
};

struct text_page {
	struct ksym_page page;
	struct ksym_buf heading;
	struct ksym_buf text; /* printable lines, each with a NUL; a subheading starts with a tab */
	KSYM_VEC(struct text_line) lines;
};

static struct text_page *text_of(const struct ksym_page *page)
{
	return container_of(page, struct text_page, page);
}

static struct ksym_error *wrap(struct text_page *page, const char *text)
{
	struct text_line line = { .indent = MARGIN, .is_subheading = *text == '\t' };
	int hanging = MARGIN + HANGING_INDENT;

	text += line.is_subheading;
	do {
		int room = KSYM_MAX(ksym_screen_width() - line.indent - MARGIN, NARROWEST);
		size_t size = ksym_text_fit(text, room);
		const char *blank = text[size] ? memrchr(text, ' ', size + 1) : NULL;

		if (blank && blank > text + size / 2)
			size = (size_t)(blank - text);
		line.text = text;
		line.size = (int)size;
		KSYM_TRY_ALLOC(ksym_vec_push(&page->lines, line));
		text += size + strspn(text + size, " ");
		line.indent = hanging;
	} while (*text);
	return NULL;
}

static struct ksym_error *refresh(struct ksym_page *base)
{
	struct text_page *page = text_of(base);

	KSYM_TRY_ALLOC(!page->text.failed && !page->heading.failed);
	page->lines.len = 0;
	for (size_t at = 0; at < page->text.len; at += strlen(page->text.data + at) + 1)
		KSYM_TRY(wrap(page, page->text.data + at));
	base->count = page->lines.len;
	return NULL;
}

static void put_heading(const struct ksym_page *page, struct ksym_pen *pen)
{
	ksym_pen_skip(pen, MARGIN);
	ksym_pen_put(pen, KSYM_INK_STRONG, ksym_buf_string(&text_of(page)->heading));
}

static void put_line(const struct ksym_page *page, size_t index, struct ksym_pen *pen)
{
	const struct text_line *line = &text_of(page)->lines.at[index];

	ksym_pen_skip(pen, line->indent);
	ksym_pen_printf(pen, line->is_subheading ? KSYM_INK_KERNEL : KSYM_INK_PLAIN, "%.*s",
			line->size, line->text);
}

static void free_page(struct ksym_page *base)
{
	struct text_page *page = text_of(base);

	ksym_buf_free(&page->heading);
	ksym_buf_free(&page->text);
	ksym_vec_free(&page->lines);
	free(page);
}

static struct ksym_error *handle_text_key(struct ksym_page *page, int key, bool *handled)
{
	*handled = key == KSYM_KEY_ENTER || key == '?' || key == 'h' || key == KSYM_KEY_HELP;
	if (*handled)
		ksym_browser_pop(page->browser);
	return NULL;
}

static struct ksym_error *handle_menu_key(struct ksym_page *base, int key, bool *handled)
{
	const struct text_page *page = text_of(base);
	struct ksym_page *below = base->below;
	size_t chosen = base->cursor;

	while (chosen && page->lines.at[chosen].indent != MARGIN)
		chosen--;
	if (key == KSYM_KEY_ENTER)
		key = (unsigned char)page->lines.at[chosen].text[0];

	ksym_vec_for_each(line, &page->lines) {
		if (line->indent == MARGIN && line->text[0] == key) {
			ksym_browser_pop(base->browser);
			return below->ops->handle_key(below, key, handled);
		}
	}
	*handled = false;
	return NULL;
}

static struct ksym_error *open_page(struct ksym_browser *browser, const struct ksym_page_ops *ops,
				    const char *heading, struct ksym_buf *text)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(ksym_buf_string(text));
	struct text_page *page;

	KSYM_TRY_ALLOC(copy && !text->failed && (page = calloc(1, sizeof(*page))));
	ksym_buf_put_printable(&page->heading, heading);
	for (char *rest = copy; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		if (*line == '\t')
			ksym_buf_putc(&page->text, *line++);
		ksym_buf_put_printable(&page->text, line);
		ksym_buf_putc(&page->text, '\0');
	}
	return ksym_browser_push(browser, &page->page, ops);
}

struct ksym_error *ksym_text_page_open(struct ksym_browser *browser, const char *heading,
				       struct ksym_buf *text)
{
	static const struct ksym_page_ops ops = {
		"Up/Down scroll q back ", false,   put_heading, put_line,
		handle_text_key,	  refresh, free_page,
	};

	return open_page(browser, &ops, heading, text);
}

struct ksym_error *ksym_menu_page_open(struct ksym_browser *browser, const char *heading,
				       struct ksym_buf *text)
{
	static const struct ksym_page_ops ops = {
		"Enter choose q back ", true,	 put_heading, put_line,
		handle_menu_key,	refresh, free_page,
	};

	return open_page(browser, &ops, heading, text);
}
