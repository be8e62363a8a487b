// SPDX-License-Identifier: MIT
#include "output/annotation.h"

#include <inttypes.h>

#include "output/columns.h"

enum {
	TAB_WIDTH = 8,
	SOURCE_WIDTH = 64,
	RAW_BYTES_SHOWN = 7, /* longer instructions push their text to the right */
};

struct writer {
	const struct ksym_annotation *annotation;
	const struct ksym_annotation_style *style;
	const char *event;
	uint64_t total; /* the count that is 100% */
	int weight_width;
	struct ksym_buf *out;
};

static uint64_t weight_of(const struct writer *writer, const struct ksym_annotated *row)
{
	return writer->style->by_samples ? row->samples : row->period;
}

static double percent_of(const struct writer *writer, uint64_t weight)
{
	return ksym_percent(weight, writer->total);
}

static void put_file_line(const struct ksym_line *line, const struct ksym_annotation_style *style,
			  struct ksym_buf *out)
{
	ksym_buf_printf_printable(out, "%s:%" PRIu32,
				  style->full_paths ? line->path : ksym_basename(line->path),
				  line->line);
}

static void put_without_tabs(const char *text, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf spaced = { 0 };

	for (; *text; text++) {
		if (*text == '\t')
			ksym_buf_fill(&spaced, ' ', TAB_WIDTH - spaced.len % TAB_WIDTH);
		else
			ksym_buf_putc(&spaced, *text);
	}
	ksym_buf_put_printable(out, ksym_buf_string(&spaced));
	out->failed |= spaced.failed;
}

void ksym_annotation_put_source(const struct ksym_annotated *row,
				const struct ksym_annotation_style *style, struct ksym_buf *out)
{
	const struct ksym_lines *lines = row->lines;
	const char *function = ksym_line_function(lines->at, !style->mangled);
	size_t end = out->len + SOURCE_WIDTH;

	if (row->source) {
		ksym_buf_printf(out, "%-5" PRIu32 " ", lines->at->line);
		put_without_tabs(row->source, out);
		ksym_buf_fill(out, ' ', out->len < end ? end - out->len : 1);
	}
	ksym_buf_puts(out, "// ");
	put_file_line(lines->at, style, out);
	if (lines->count > 1) {
		ksym_buf_printf_printable(out, " in %s, inlined at ", function ?: "??");
		put_file_line(&lines->at[lines->count - 1], style, out);
	}
}

struct hot_line {
	const struct ksym_line *line;
	uint64_t weight;
};

static int by_line(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;

	return strcmp(a->line->path, b->line->path) ?: KSYM_COMPARE(a->line->line, b->line->line);
}

static int by_weight(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;

	return KSYM_COMPARE(b->weight, a->weight) ?: by_line(a, b);
}

static struct ksym_error *put_summary(const struct writer *writer)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct hot_line) lines = { 0 };
	struct ksym_buf *out = writer->out;

	ksym_vec_for_each(row, &writer->annotation->instructions) {
		if (row->lines && row->samples)
			KSYM_TRY_ALLOC(
				ksym_vec_push(&lines, (struct hot_line){ row->lines->at,
									 weight_of(writer, row) }));
	}
	ksym_vec_sort(&lines, by_line);
	for (size_t i = 1; i < lines.len; i++) {
		if (by_line(&lines.at[i - 1], &lines.at[i]) == 0) {
			lines.at[i].weight += lines.at[i - 1].weight;
			lines.at[i - 1].weight = 0;
		}
	}
	ksym_vec_sort(&lines, by_weight);

	ksym_buf_puts(out, "\nSorted summary for file ");
	ksym_buf_put_printable(out, writer->annotation->origin);
	ksym_buf_puts(out, "\n----------------------------------------------\n\n");
	if (!lines.len || percent_of(writer, lines.at[0].weight) <= KSYM_WARM_PERCENT)
		ksym_buf_printf(out, " Nothing higher than %.1f%%\n", KSYM_WARM_PERCENT);
	ksym_vec_for_each(hot, &lines) {
		if (percent_of(writer, hot->weight) <= KSYM_WARM_PERCENT)
			break;
		ksym_buf_printf(out, " %7.2f ", percent_of(writer, hot->weight));
		put_file_line(hot->line, writer->style, out);
		ksym_buf_putc(out, '\n');
	}
	return NULL;
}

static const char *weight_title(const struct ksym_annotation_style *style)
{
	static const char *const titles[] = { "Percent", "Samples", "Period" };

	return titles[style->weight];
}

static void put_margin(const struct writer *writer)
{
	ksym_buf_fill(writer->out, ' ', (size_t)writer->weight_width);
	ksym_buf_puts(writer->out, writer->style->compact ? "           " : " : ");
}

static void put_heading(const struct writer *writer)
{
	const struct ksym_annotation *annotation = writer->annotation;
	const struct ksym_annotation_style *style = writer->style;
	struct ksym_buf *out = writer->out;
	size_t start = out->len, width;

	ksym_buf_printf(out, "%*s |\tSource code & Disassembly of ", writer->weight_width,
			weight_title(style));
	ksym_buf_put_printable(out, style->full_paths ? annotation->origin
						      : ksym_basename(annotation->origin));
	ksym_put_line(out, " for %s (%" PRIu64 " samples, percent: %s %s)", writer->event,
		      annotation->total.samples, style->of_event ? "global" : "local",
		      style->by_samples ? "hits" : "period");
	width = out->len - start + TAB_WIDTH / 2;
	ksym_buf_fill(out, '-', width);
	ksym_buf_putc(out, '\n');

	put_margin(writer);
	ksym_put_line(out, "%016" PRIx64 " <%s>:", annotation->instructions.at[0].address,
		      annotation->function->name);
}

static void put_compact_heading(const struct writer *writer)
{
	const struct ksym_hot_function *function = writer->annotation->function;
	struct ksym_count total = writer->annotation->total;
	struct ksym_buf *out = writer->out;

	ksym_put_line(out,
		      "Samples: %" PRIu64 " of event '%s', Event count (approx.): %" PRIu64
		      ", [percent: %s %s]",
		      total.samples, writer->event, total.period,
		      writer->style->of_event ? "global" : "local",
		      writer->style->by_samples ? "hits" : "period");
	ksym_put_line(out, "%s%s %s", function->name, function->frame->label ? "" : "()",
		      writer->annotation->origin);
	ksym_put_line(out, "%s", weight_title(writer->style));
}

static void put_weight(const struct writer *writer, const struct ksym_annotated *row)
{
	const struct ksym_annotation_style *style = writer->style;
	double percent = percent_of(writer, weight_of(writer, row));
	bool coloured = style->colour && percent >= KSYM_WARM_PERCENT;
	struct ksym_buf *out = writer->out;

	if (coloured)
		ksym_buf_puts(out, percent >= KSYM_HOT_PERCENT ? "\033[31m" : "\033[32m");
	if (style->compact && !row->samples)
		ksym_buf_fill(out, ' ', (size_t)writer->weight_width);
	else if (style->weight == KSYM_SHOW_PERCENT)
		ksym_buf_printf(out, "%*.2f", writer->weight_width, percent);
	else
		ksym_buf_printf(out, "%*" PRIu64, writer->weight_width,
				style->weight == KSYM_SHOW_SAMPLES ? row->samples : row->period);
	if (coloured)
		ksym_buf_puts(out, "\033[m");
}

static void put_offset(const struct writer *writer, const struct ksym_annotated *row)
{
	const char *arrow = row->link == KSYM_LINK_CALL || row->link == KSYM_LINK_JUMP ? "→" : " ";

	if (row->jumps_to)
		arrow = row->jumps_to > row ? "↓" : "↑";
	if (row->is_jump_target)
		ksym_buf_printf(writer->out, " %6" PRIx64 ": %s ",
				row->address - writer->annotation->instructions.at[0].address,
				arrow);
	else
		ksym_buf_printf(writer->out, "         %s ", arrow);
}

static void put_instruction(const struct writer *writer, const struct ksym_annotated *row)
{
	const struct ksym_annotation_style *style = writer->style;
	struct ksym_buf *out = writer->out;

	put_weight(writer, row);
	if (style->compact)
		put_offset(writer, row);
	else
		ksym_buf_printf(out, " :   %" PRIx64 ":   ", row->address);

	for (size_t i = 0; style->raw_bytes && i < KSYM_MAX(row->bytes.size, RAW_BYTES_SHOWN);
	     i++) {
		if (i < row->bytes.size)
			ksym_buf_printf(out, "%02x ", row->bytes.data[i]);
		else
			ksym_buf_puts(out, "   ");
	}
	ksym_buf_puts(out, row->text);
	if (style->summary && row->lines &&
	    percent_of(writer, weight_of(writer, row)) > KSYM_WARM_PERCENT) {
		ksym_buf_puts(out, " // ");
		put_file_line(row->lines->at, style, out);
	}
	ksym_buf_putc(out, '\n');
}

struct ksym_error *ksym_annotation_write(const struct ksym_profile *profile,
					 const struct ksym_annotation *annotation,
					 const struct ksym_annotation_style *style,
					 struct ksym_buf *out)
{
	const struct ksym_hot_function *function = annotation->function;
	struct ksym_count total = annotation->total;
	struct writer writer = { annotation, style, .out = out };

	if (style->of_event)
		total = profile->totals.at[function->event];
	writer.event = ksym_replay_header(profile->replay)->events.at[function->event]->name;
	writer.total = style->by_samples ? total.samples : total.period;
	writer.weight_width = style->weight == KSYM_SHOW_PERIOD ? 12 : 8;

	if (style->summary)
		KSYM_TRY(put_summary(&writer));
	(style->compact ? put_compact_heading : put_heading)(&writer);
	ksym_vec_for_each(row, &annotation->instructions) {
		if (style->source && row->starts_line) {
			put_margin(&writer);
			ksym_annotation_put_source(row, style, out);
			ksym_buf_putc(out, '\n');
		}
		put_instruction(&writer, row);
	}
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}
