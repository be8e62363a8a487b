// SPDX-License-Identifier: MIT
#include "output/browser/table.h"

static const struct ksym_outline_line *selected(const struct ksym_table_page *table)
{
	return table->page.cursor < table->page.count ? &table->outline.lines.at[table->page.cursor]
						      : NULL;
}

static const struct ksym_table *current(const struct ksym_table_page *table)
{
	return &table->page.browser->opts->tables.at[table->current];
}

uint32_t ksym_table_page_event(const struct ksym_page *page)
{
	return current(ksym_table_page_of(page))->events.first;
}

struct ksym_zoom ksym_table_page_zoom(const struct ksym_page *page)
{
	const struct ksym_table_page *table = ksym_table_page_of(page);

	return (struct ksym_zoom){ table->comm, table->by_thread, table->tid, table->dso,
				   table->search };
}

/* The cursor follows its row as the order changes, unless it is on the first line. */
static struct ksym_error *lay_out(struct ksym_table_page *table)
{
	struct ksym_page *page = &table->page;
	const struct ksym_outline_line *line = selected(table);
	bool follows = line && (page->cursor || line->fold >= KSYM_FOLD_OPEN ||
				page->browser->page != page);
	uint64_t id = follows ? line->id : 0;

	page->count = 0;
	KSYM_TRY(ksym_outline_lay_out(&table->outline, table->rows, &table->style,
				      current(table)->max_rows));
	page->count = table->outline.lines.len;
	ksym_table_page_fit(table);
	if (table->outline.is_cut)
		ksym_browser_tell(page->browser,
				  "Too many lines to unfold; hide some with L or /.");

	for (size_t i = 0; follows && i < page->count; i++) {
		if (table->outline.lines.at[i].id == id) {
			page->cursor = i;
			return NULL;
		}
	}
	page->cursor = 0;
	return NULL;
}

static struct ksym_error *refresh(struct ksym_page *page)
{
	struct ksym_table_page *table = ksym_table_page_of(page);
	const struct ksym_zoom zoom = ksym_table_page_zoom(page);
	struct ksym_rows *rows;

	table->view.graph.from_row = table->view.children;
	KSYM_TRY(ksym_rows_new(page->browser->profile, &table->view, current(table)->events, &zoom,
			       &rows));
	ksym_rows_free(table->rows);
	table->rows = rows;
	ksym_outline_forget_table(&table->outline);
	table->fitted_to = 0;
	return lay_out(table);
}

/* An empty text sets the field to NULL. */
static struct ksym_error *set_text(char **field, const char *text)
{
	char *copy = text && *text ? strdup(text) : NULL;

	KSYM_TRY_ALLOC(copy || !text || !*text);
	free(*field);
	*field = copy;
	return NULL;
}

static const struct ksym_value *selected_value(const struct ksym_table_page *table, const char *key)
{
	return selected(table) ? ksym_row_key(&table->view, selected(table)->row, key) : NULL;
}

/* NULL unless the line stands for one function, or with `of_object`, at least for one object. */
static const struct ksym_frame *selected_frame(const struct ksym_table_page *table, bool of_object)
{
	const struct ksym_outline_line *line = selected(table);

	if (!line || line->branch)
		return line ? line->branch->frame : NULL;
	ksym_fields_for_each(key, &table->view.keys) {
		if (key->column->type == KSYM_TYPE_FRAME && ksym_row_value(line->row, key->index))
			return ksym_row_frame(line->row);
	}
	if (selected_value(table, "srcline") || (of_object && selected_value(table, "dso")))
		return ksym_row_frame(line->row);
	return NULL;
}

static struct ksym_error *set_sort(struct ksym_table_page *table, const char *sort, bool children)
{
	const struct ksym_field_flags *given = &current(table)->view->flags;
	struct ksym_view view = table->view;

	view.flags = *given;
	if (sort && *sort) {
		view.flags.sort = sort;
		view.flags.fields = NULL;
	}
	view.children = children;
	view.is_counted = true;
	KSYM_TRY(ksym_view_set_fields(&view));
	view.flags = *given;
	KSYM_TRY(set_text(&table->sort, sort));

	/* The widths were given for other columns. */
	memset(table->style.widths, 0, sizeof(table->style.widths));
	table->view = view;
	return refresh(&table->page);
}

static struct ksym_error *take_sort(struct ksym_page *page, const char *answer)
{
	struct ksym_table_page *table = ksym_table_page_of(page);

	return set_sort(table, answer, table->view.children);
}

static struct ksym_error *take_search(struct ksym_page *page, const char *answer)
{
	KSYM_TRY(set_text(&ksym_table_page_of(page)->search, answer));
	return refresh(page);
}

static struct ksym_error *take_limit(struct ksym_page *page, const char *answer)
{
	struct ksym_table_page *table = ksym_table_page_of(page);
	char *end;
	double limit = strtod(answer, &end);

	if (*end || !(limit >= 0 && limit <= 100))
		return ksym_error_new("'%s' is not a number from 0 to 100", answer);
	table->style.percent_limit = limit;
	table->fitted_to = 0;
	return lay_out(table);
}

static struct ksym_error *zoom_thread(struct ksym_table_page *table)
{
	const struct ksym_value *thread = selected_value(table, "pid");
	const struct ksym_value *comm = selected_value(table, "comm");

	if (table->by_thread || (table->comm && !thread)) {
		table->by_thread = false;
		KSYM_TRY(set_text(&table->comm, NULL));
	} else if (thread) {
		table->by_thread = true;
		table->tid = (int32_t)thread->number;
	} else if (comm) {
		KSYM_TRY(set_text(&table->comm, comm->name));
	} else {
		ksym_browser_tell(table->page.browser,
				  "Now sorted by command; press t again to zoom.");
		return set_sort(table, "comm,dso,symbol", table->view.children);
	}
	return refresh(&table->page);
}

static struct ksym_error *zoom_object(struct ksym_table_page *table, const char *dso)
{
	if (!dso && !table->dso)
		return ksym_error_new("This row covers several objects; sort by dso.");
	KSYM_TRY(set_text(&table->dso,
			  table->dso && (!dso || ksym_streq(dso, table->dso)) ? NULL : dso));
	return refresh(&table->page);
}

static struct ksym_error *zoom_out(struct ksym_table_page *table)
{
	if (table->search)
		free(KSYM_TAKE(table->search));
	else if (table->dso)
		free(KSYM_TAKE(table->dso));
	else if (table->by_thread)
		table->by_thread = false;
	else if (table->comm)
		free(KSYM_TAKE(table->comm));
	else
		return ksym_error_new("Nothing is zoomed; q quits.");
	return refresh(&table->page);
}

static struct ksym_error *annotate(struct ksym_table_page *table)
{
	const struct ksym_frame *frame = selected_frame(table, false);
	struct ksym_location start;

	if (!frame)
		return ksym_error_new("This row covers several functions; sort by symbol.");
	if (!frame->name)
		return ksym_error_new("No known function is at this address; w says why.");
	start = (struct ksym_location){ frame->location.image, ksym_frame_function_start(frame) };
	return ksym_code_page_open(table->page.browser, start);
}

static struct ksym_error *open_menu(struct ksym_table_page *table)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf menu = { 0 };
	const struct ksym_frame *function = selected_frame(table, false);
	const struct ksym_frame *object = selected_frame(table, true);

	if (function && function->name)
		ksym_put_line(&menu, "a  Annotate %s", ksym_frame_shown_name(function));
	ksym_put_line(&menu, "w  Explain %s", function ? "its name" : "the missing names");
	ksym_put_line(&menu, "t  Zoom %s the thread",
		      table->by_thread || table->comm ? "out of" : "into");
	if (table->dso)
		ksym_put_line(&menu, "d  Zoom out of %s", table->dso);
	else if (object)
		ksym_put_line(&menu, "d  Zoom into %s", object->location.image->dso);
	ksym_buf_puts(&menu, "/  Filter the symbols\ns  Sort by other keys\n");
	return ksym_menu_page_open(table->page.browser, "Menu", &menu);
}

static struct ksym_error *toggle_fold(struct ksym_table_page *table, enum ksym_fold_state opened)
{
	const struct ksym_outline_line *line = selected(table);

	if (!line || !line->fold)
		return ksym_error_new("There is nothing to unfold here.");
	KSYM_TRY(ksym_outline_fold(&table->outline, table->page.cursor,
				   line->fold >= opened ? KSYM_FOLD_CLOSED : opened));
	return lay_out(table);
}

static struct ksym_error *change_trees(struct ksym_table_page *table, int key)
{
	struct ksym_view *view = &table->view;

	if (!ksym_view_needs_chains(current(table)->view))
		return ksym_error_new("There are no call chains; sample with -g.");
	if (key == 'o' && view->hierarchy)
		return ksym_error_new("A hierarchy has no Children column.");
	if (key == 'o') {
		/* A row's own samples have callers, but no callees. */
		view->graph.callers_first = !view->children;
		return set_sort(table, table->sort, !view->children);
	}
	view->graph.callers_first = !view->graph.callers_first;
	return refresh(&table->page);
}

static struct ksym_error *change_event(struct ksym_table_page *table, int key)
{
	size_t count = table->page.browser->opts->tables.len;

	if (key >= '0' && key <= '9') {
		if ((uint32_t)(key - '0') >= current(table)->events.count)
			return ksym_error_new("This table has no event %c; they count from 0.",
					      key);
		table->view.sort_event = (unsigned int)(key - '0');
	} else if (count > 1) {
		const struct ksym_view *before = current(table)->view;

		table->current = (table->current + (key == '\t' ? 1 : count - 1)) % count;
		if (current(table)->view != before) {
			table->view = *current(table)->view;
			free(KSYM_TAKE(table->sort));
		}
		table->view.sort_event = 0;
	} else {
		return ksym_error_new("There is no other event or table.");
	}
	return refresh(&table->page);
}

static bool ask(struct ksym_browser *browser, int key)
{
	if (key == '/')
		ksym_browser_ask(browser, "Filter", "Symbols that contain this; nothing shows all",
				 take_search);
	else if (key == 's')
		ksym_browser_ask(browser, "Sort by",
				 "Any of comm,pid,tgid,dso,symbol,symoff,srcline,srcfile",
				 take_sort);
	else if (key == 'L')
		ksym_browser_ask(browser, "Percent limit", "Hide the rows below this share",
				 take_limit);
	return browser->prompt.question;
}

static struct ksym_error *handle_key(struct ksym_page *page, int key, bool *handled)
{
	struct ksym_table_page *table = ksym_table_page_of(page);
	const struct ksym_frame *object = selected_frame(table, true);

	switch (key) {
	case KSYM_KEY_ENTER:
		return selected(table) && selected(table)->fold ? toggle_fold(table, KSYM_FOLD_OPEN)
								: open_menu(table);
	case '+':
	case 'e':
		return toggle_fold(table, key == 'e' ? KSYM_FOLD_DEEP : KSYM_FOLD_OPEN);
	case 'E':
	case 'C':
		ksym_outline_fold_all(&table->outline, key == 'E');
		return lay_out(table);
	case 'c':
	case 'o':
		return change_trees(table, key);
	case '\t':
	case KSYM_KEY_BACK_TAB:
	case '0' ... '9':
		return change_event(table, key);
	case 't':
		return zoom_thread(table);
	case 'd':
		return zoom_object(table,
				   object && !table->dso ? object->location.image->dso : NULL);
	case 'k':
		return zoom_object(table, "[kernel.kallsyms]");
	case KSYM_KEY_ESCAPE:
		return zoom_out(table);
	case 'F':
		table->view.relative = !table->view.relative;
		return refresh(page);
	case 'V':
		table->shows_objects = !table->shows_objects;
		return NULL;
	case 'a':
		return annotate(table);
	case 'w':
		return ksym_why_page_open(page->browser, selected_frame(table, false));
	case 'i':
		return ksym_header_page_open(page->browser);
	case 'm':
		return open_menu(table);
	default:
		*handled = ask(page->browser, key);
		return NULL;
	}
}

static void free_page(struct ksym_page *page)
{
	struct ksym_table_page *table = ksym_table_page_of(page);

	ksym_outline_free(&table->outline);
	ksym_rows_free(table->rows);
	free(table->sort);
	free(table->comm);
	free(table->dso);
	free(table->search);
	free(table);
}

struct ksym_error *ksym_table_page_open(struct ksym_browser *browser)
{
	static const struct ksym_page_ops ops = {
		"? help q quit Enter unfold a annotate w why / filter s sort t,d zoom c callers ",
		true,
		ksym_table_page_put_heading,
		ksym_table_page_put_line,
		handle_key,
		refresh,
		free_page,
	};
	KSYM_AUTO(ksym_freep) struct ksym_table_page *table = calloc(1, sizeof(*table));

	KSYM_TRY_ALLOC(table);
	table->view = *browser->opts->tables.at[0].view;
	table->style = *browser->opts->style;
	table->style.colour = false;
	KSYM_TRY(set_text(&table->search, browser->opts->search));
	return ksym_browser_push(browser, &KSYM_TAKE(table)->page, &ops);
}
