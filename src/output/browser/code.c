// SPDX-License-Identifier: MIT
/* The page with a function's instructions and their samples. */
#include <inttypes.h>

#include "base/escape.h"
#include "output/annotation.h"
#include "output/browser/page.h"
#include "symtab/demangle.h"

struct code_line {
	const struct ksym_annotated *row;
	bool is_source;
};

/* The page holds no frame, since top frees those. */
struct code_page {
	struct ksym_page page;
	struct ksym_buf name, search;
	struct ksym_hot_function function;
	struct ksym_annotation annotation;
	KSYM_VEC(struct code_line) lines;
	bool hides_source, shows_addresses, shows_counts;
};

static struct code_page *code_of(const struct ksym_page *page)
{
	return container_of(page, struct code_page, page);
}

static uint64_t offset_of(const struct code_page *code, const struct ksym_annotated *row)
{
	return row->address - code->annotation.start;
}

static struct ksym_error *refresh(struct ksym_page *page)
{
	const struct ksym_zoom zoom = ksym_table_page_zoom(page->browser->table);

	if (code_of(page)->annotation.function)
		ksym_annotation_count(&code_of(page)->annotation, page->browser->profile, &zoom);
	return NULL;
}

static void go_to(struct code_page *code, const struct ksym_annotated *row)
{
	struct ksym_page *page = &code->page;
	size_t height = (size_t)ksym_screen_height();

	for (size_t i = 0; i < code->lines.len; i++) {
		if (code->lines.at[i].row == row)
			page->cursor = i;
	}
	page->first = page->cursor - KSYM_MIN(page->cursor, height / 3);
}

static struct ksym_error *list_lines(struct code_page *code, const struct ksym_annotated *selected)
{
	code->lines.len = 0;
	ksym_vec_for_each(row, &code->annotation.instructions) {
		if (row->starts_line && !code->hides_source)
			KSYM_TRY_ALLOC(
				ksym_vec_push(&code->lines, (struct code_line){ row, true }));
		KSYM_TRY_ALLOC(ksym_vec_push(&code->lines, (struct code_line){ row, false }));
	}
	code->page.count = code->lines.len;
	go_to(code, selected);
	return NULL;
}

static bool is_hotter(const struct ksym_annotated *a, const struct ksym_annotated *b)
{
	return a->period != b->period ? a->period > b->period : a < b;
}

/* The next instruction after `after` in descending order of period; it wraps around. */
static const struct ksym_annotated *next_hottest(const struct code_page *code,
						 const struct ksym_annotated *after)
{
	const struct ksym_annotated *hottest = code->annotation.instructions.at, *next = NULL;

	ksym_vec_for_each(row, &code->annotation.instructions) {
		if (is_hotter(row, hottest))
			hottest = row;
		if (after && row->samples && is_hotter(after, row) &&
		    (!next || is_hotter(row, next)))
			next = row;
	}
	return next ? next : hottest;
}

static void put_text(const struct code_page *code, const struct code_line *line,
		     struct ksym_buf *out)
{
	const struct ksym_annotation_style style = {
		.mangled = !ksym_replay_symbol_opts(code->page.browser->opts->replay)->demangle,
	};

	if (line->is_source)
		ksym_annotation_put_source(line->row, &style, out);
	else
		ksym_buf_puts(out, line->row->text);
}

static void put_heading(const struct ksym_page *page, struct ksym_pen *pen)
{
	const struct code_page *code = code_of(page);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_buf_put_printable(&text, code->function.name);
	ksym_pen_printf(pen, KSYM_INK_STRONG, " %s  %s", code->shows_counts ? "Samples" : "Percent",
			ksym_buf_string(&text));
	text.len = 0;
	ksym_buf_put_printable(&text, code->annotation.origin);
	ksym_pen_printf(pen, KSYM_INK_FAINT, "  %" PRIu64 " samples  %s",
			code->annotation.total.samples, ksym_buf_string(&text));
}

/* This line's part of the arrow from the selected jump to its target. */
static const char *jump_mark(const struct code_page *code, const struct code_line *line)
{
	static const char *const marks[][2] = {
		{ "  ", "  " }, { "| ", "│ " }, { "+-", "┌─" }, { "+-", "└─" }
	};
	const struct ksym_annotated *from = code->lines.at[code->page.cursor].row;
	const struct ksym_annotated *to = from->jumps_to ? from->jumps_to : from;
	const struct ksym_annotated *first = KSYM_MIN(from, to), *last = KSYM_MAX(from, to);
	size_t mark = line->row > first && line->row <= last;

	if (first != last && !line->is_source && (line->row == first || line->row == last))
		mark = line->row == first ? 2 : 3;
	return marks[mark][ksym_screen_has_unicode()];
}

static void put_line(const struct ksym_page *page, size_t index, struct ksym_pen *pen)
{
	const struct code_page *code = code_of(page);
	const struct code_line *line = &code->lines.at[index];
	const struct ksym_annotated *row = line->row;
	double share =
		line->is_source ? 0 : ksym_percent(row->period, code->annotation.total.period);
	enum ksym_ink ink = ksym_ink_of_share(share);
	int width = code->shows_addresses ? 16 : 6;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	if (line->is_source || !row->samples)
		ksym_pen_skip(pen, 8);
	else if (code->shows_counts)
		ksym_pen_printf(pen, ink, "%8" PRIu64, row->samples);
	else
		ksym_pen_printf(pen, ink, "%8.2f", share);

	if (line->is_source)
		ksym_pen_skip(pen, width + 3);
	else
		ksym_pen_printf(pen, row->is_jump_target ? KSYM_INK_PLAIN : KSYM_INK_FAINT,
				" %*" PRIx64 ": ", width,
				code->shows_addresses ? row->address : offset_of(code, row));
	ksym_pen_put(pen, KSYM_INK_WARNING, jump_mark(code, line));
	put_text(code, line, &text);
	ksym_pen_put(pen, line->is_source ? KSYM_INK_KERNEL : ink, ksym_buf_string(&text));
}

static struct ksym_error *search_on(struct code_page *code)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const char *wanted = ksym_buf_string(&code->search);

	for (size_t step = 1; step <= code->lines.len; step++) {
		size_t index = (code->page.cursor + step) % code->lines.len;

		text.len = 0;
		put_text(code, &code->lines.at[index], &text);
		if (strstr(ksym_buf_string(&text), wanted)) {
			code->page.cursor = index;
			return NULL;
		}
	}
	return ksym_error_new("No line contains '%s'.", wanted);
}

static struct ksym_error *take_search(struct ksym_page *page, const char *answer)
{
	code_of(page)->search.len = 0;
	ksym_buf_puts(&code_of(page)->search, answer);
	return search_on(code_of(page));
}

static struct ksym_error *follow(struct code_page *code, const struct ksym_annotated *row)
{
	if (row->jumps_to) {
		go_to(code, row->jumps_to);
		return NULL;
	}
	if ((row->link != KSYM_LINK_CALL && row->link != KSYM_LINK_JUMP) || !row->target.image)
		return ksym_error_new("This is not a jump or call to a known address.");
	return ksym_code_page_open(code->page.browser, row->target);
}

static struct ksym_error *handle_key(struct ksym_page *page, int key, bool *handled)
{
	struct code_page *code = code_of(page);
	const struct ksym_annotated *row = code->lines.at[page->cursor].row;

	switch (key) {
	case KSYM_KEY_ENTER:
		return follow(code, row);
	case 'H':
	case '\t':
		go_to(code, next_hottest(code, key == 'H' ? NULL : row));
		return NULL;
	case 's':
		code->hides_source = !code->hides_source;
		return list_lines(code, row);
	case 'o':
		code->shows_addresses = !code->shows_addresses;
		return NULL;
	case 't':
		code->shows_counts = !code->shows_counts;
		return NULL;
	case '/':
		ksym_browser_ask(page->browser, "Search", "Text of an instruction or a source line",
				 take_search);
		return NULL;
	case 'n':
		return search_on(code);
	default:
		*handled = false;
		return NULL;
	}
}

static void free_page(struct ksym_page *page)
{
	struct code_page *code = code_of(page);

	ksym_annotation_free(&code->annotation);
	ksym_buf_free(&code->name);
	ksym_buf_free(&code->search);
	ksym_vec_free(&code->lines);
	free(code);
}

static struct ksym_error *load(struct code_page *code, struct ksym_location place)
{
	const struct ksym_browser *browser = code->page.browser;
	struct ksym_answer answer;
	struct ksym_error *err;

	KSYM_TRY(ksym_image_name(place.image, place.offset, &answer));
	if (!answer.symbol)
		return ksym_error_new("No known function is at this address.");
	if (!ksym_replay_symbol_opts(browser->opts->replay)->demangle ||
	    !ksym_demangle_signature(answer.symbol, &code->name))
		ksym_buf_puts(&code->name, answer.symbol);
	code->function = (struct ksym_hot_function){
		.start = { place.image, place.offset - answer.offset },
		.size = KSYM_MAX(answer.size, answer.offset + 1),
		.name = ksym_buf_string(&code->name),
		.symbol = answer.symbol,
		.event = ksym_table_page_event(browser->table),
	};

	err = ksym_annotate(browser->annotator, &code->function, &code->annotation);
	if (!err && !code->annotation.instructions.len)
		err = ksym_error_new("it has no instructions");
	if (err)
		return ksym_error_wrap(err, "cannot annotate %s", code->function.name);
	KSYM_TRY(refresh(&code->page));
	return list_lines(code, next_hottest(code, NULL));
}

struct ksym_error *ksym_code_page_open(struct ksym_browser *browser, struct ksym_location place)
{
	static const struct ksym_page_ops ops = {
		"? help q back Enter follow H hottest Tab next s source o addresses / search ",
		true,
		put_heading,
		put_line,
		handle_key,
		refresh,
		free_page,
	};
	struct code_page *code = calloc(1, sizeof(*code));
	struct ksym_error *err;

	KSYM_TRY_ALLOC(code);
	KSYM_TRY(ksym_browser_push(browser, &code->page, &ops));
	err = load(code, place);
	if (err)
		ksym_browser_pop(browser);
	return err;
}
