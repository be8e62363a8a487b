// SPDX-License-Identifier: MIT
/* Draws a flame graph as an SVG, to which svg.js adds zoom and search. */
#include <inttypes.h>
#include <math.h>

#include "output/flame/flame.h"
#include "perfdata/off_cpu.h"
#include "space/reason.h"
#include "table/diff.h"

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADING = 72,
	ROW = 17,
	PADDING = 4,
};
#define LETTER_WIDTH 6.7
#define NARROWEST 0.2
#define WHITE 0xffffff

static const char style[] = {
#include "svg_style.inc"
	0
};

static const char script[] = {
#include "svg_script.inc"
	0
};

struct box {
	const struct ksym_function *function;
	uint32_t depth;
	bool is_caller;	  /* in some stack */
	bool has_omitted; /* a child was too narrow to draw */
	double left;	  /* as a share of the whole width */
	struct ksym_count counts[KSYM_FOLD_SIDES];
	uint64_t off_cpu; /* the part of the subject's period in stacks that end with a wait */
};

KSYM_DEFINE_VEC(boxes, struct box);

struct picture {
	const struct ksym_flame *flame;
	const struct ksym_fold_event *event;
	struct boxes boxes; /* each follows its children */
	bool has_omitted;   /* a box of the first row was too narrow to draw */
	uint32_t rows;
	bool has_kind[KSYM_CODE_KINDS];
	double largest_change;
	struct ksym_buf out, text;
};

static void picture_free(struct picture *picture)
{
	ksym_vec_free(&picture->boxes);
	ksym_buf_free(&picture->out);
	ksym_buf_free(&picture->text);
}

/* By period, as in a report; by samples where no period was recorded. */
static double share_of(const struct picture *picture, const struct box *box,
		       enum ksym_fold_side side)
{
	struct ksym_count own = box->counts[side], all = picture->event->totals[side];

	if (all.period)
		return (double)own.period / (double)all.period;
	return all.samples ? (double)own.samples / (double)all.samples : 0;
}

/* In a comparison the mean of both shares, so that code that only one side has is drawn too. */
static double span_of(const struct picture *picture, const struct box *box)
{
	double share = share_of(picture, box, KSYM_FOLD_SUBJECT);

	return picture->flame->fold->compares
		       ? (share + share_of(picture, box, KSYM_FOLD_BASELINE)) / 2
		       : share;
}

static double width_of(const struct picture *picture, const struct box *box)
{
	return span_of(picture, box) * (WIDTH - 2 * MARGIN);
}

static double change_of(const struct picture *picture, const struct box *box)
{
	return share_of(picture, box, KSYM_FOLD_SUBJECT) -
	       share_of(picture, box, KSYM_FOLD_BASELINE);
}

/* Ends the open boxes above `depth`. Each passes its counts to the one that it stands on. */
static struct ksym_error *close_boxes(struct picture *picture, struct boxes *open, size_t depth)
{
	while (open->len > depth) {
		const struct box *box = &open->at[--open->len];

		for (int side = 0; open->len && side < KSYM_FOLD_SIDES; side++)
			ksym_count_add(&ksym_vec_last(open)->counts[side], box->counts[side]);
		if (open->len)
			ksym_vec_last(open)->off_cpu += box->off_cpu;
		if (width_of(picture, box) < NARROWEST) {
			if (open->len)
				ksym_vec_last(open)->has_omitted = true;
			else
				picture->has_omitted = true;
			continue;
		}

		KSYM_TRY_ALLOC(ksym_vec_push(&picture->boxes, *box));
		picture->rows = KSYM_MAX(picture->rows, box->depth + 1);
		picture->has_kind[box->function->kind] = true;
		picture->largest_change =
			fmax(picture->largest_change, fabs(change_of(picture, box)));
	}
	return NULL;
}

static bool is_wait(const struct picture *picture, const struct ksym_folded_stack *stack)
{
	uint32_t leaf = stack->ids[picture->flame->inverted ? 0 : stack->depth - 1];

	return picture->flame->fold->functions.list.at[leaf]->kind >= KSYM_CODE_SLEEPING;
}

static bool is_wall_clock(const struct picture *picture)
{
	return ksym_streq(picture->event->event->name, KSYM_WALL_CLOCK_EVENT);
}

/* The stacks are sorted, so a box spans a run of them. */
static struct ksym_error *lay_out(struct picture *picture)
{
	const struct ksym_folded_stacks *fold = picture->flame->fold;
	KSYM_AUTO(ksym_vec_free) struct boxes open = { 0 };
	const struct ksym_folded_stack *previous = NULL;
	struct box passed = { 0 };

	ksym_vec_for_each(each, &fold->stacks) {
		const struct ksym_folded_stack *stack = *each;

		if (stack->event != picture->event->event->index)
			break;
		KSYM_TRY(close_boxes(picture, &open, ksym_fold_shared_depth(previous, stack)));
		while (open.len < stack->depth) {
			struct box box = { fold->functions.list.at[stack->ids[open.len]],
					   (uint32_t)open.len, .left = span_of(picture, &passed) };

			if (picture->flame->inverted)
				box.is_caller = open.len;
			else if (open.len)
				ksym_vec_last(&open)->is_caller = true;
			KSYM_TRY_ALLOC(ksym_vec_push(&open, box));
		}
		for (int side = 0; open.len && side < KSYM_FOLD_SIDES; side++) {
			ksym_count_add(&ksym_vec_last(&open)->counts[side], stack->counts[side]);
			ksym_count_add(&passed.counts[side], stack->counts[side]);
		}
		if (open.len && is_wait(picture, stack))
			ksym_vec_last(&open)->off_cpu += stack->counts[KSYM_FOLD_SUBJECT].period;
		previous = stack;
	}
	return close_boxes(picture, &open, 0);
}

static uint32_t blend(uint32_t from, uint32_t to, double part)
{
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8) {
		double mixed = (from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part;

		colour |= (uint32_t)lround(mixed) << shift;
	}
	return colour;
}

static bool is_noise(const struct picture *picture, const struct box *box)
{
	if (ksym_event_times_waits(picture->event->event))
		return change_of(picture, box) == 0;
	return ksym_shares_are_alike(share_of(picture, box, KSYM_FOLD_BASELINE),
				     share_of(picture, box, KSYM_FOLD_SUBJECT),
				     picture->event->totals[KSYM_FOLD_BASELINE].samples,
				     picture->event->totals[KSYM_FOLD_SUBJECT].samples);
}

static uint32_t wall_clock_colour(const struct box *box)
{
	double off = (double)box->off_cpu / (double)(box->counts[KSYM_FOLD_SUBJECT].period ?: 1);

	return blend(KSYM_FLAME_MIXED, off > 0.5 ? KSYM_FLAME_OFF_CPU : KSYM_FLAME_ON_CPU,
		     fabs(2 * off - 1));
}

static uint32_t colour_of(const struct picture *picture, const struct box *box)
{
	const struct ksym_function *function = box->function;
	double change = change_of(picture, box);
	double shade = (double)(ksym_hash_string(function->name) % 8) / 28;

	if (!picture->flame->fold->compares && is_wall_clock(picture) &&
	    function->kind < KSYM_CODE_SLEEPING)
		return wall_clock_colour(box);
	if (!picture->flame->fold->compares)
		return blend(ksym_code_styles[function->kind].colour, WHITE,
			     function->reason ? 0.6 : shade);
	if (is_noise(picture, box))
		return KSYM_FLAME_NOISE;
	return blend(KSYM_FLAME_NOISE, change > 0 ? KSYM_FLAME_RISE : KSYM_FLAME_FALL,
		     0.25 + 0.75 * fabs(change) / picture->largest_change);
}

/* In a comparison: "new" or "gone" if only one side has the box. Otherwise NULL. */
static const char *mark_of(const struct picture *picture, const struct box *box)
{
	if (!picture->flame->fold->compares || is_noise(picture, box))
		return NULL;
	if (!box->counts[KSYM_FOLD_SUBJECT].samples)
		return "gone";
	return box->counts[KSYM_FOLD_BASELINE].samples ? NULL : "new";
}

/* What follows the name in the box's label. */
static void put_suffix(struct ksym_buf *out, const struct picture *picture, const struct box *box)
{
	if (box->function->reason)
		ksym_buf_printf(out, " (%s)", ksym_reason_name(box->function->reason));
	if (mark_of(picture, box))
		ksym_buf_printf(out, " (%s)", mark_of(picture, box));
}

/* What svg.js reads. */
static void put_attributes(struct picture *picture, const struct box *box)
{
	struct ksym_buf *out = &picture->out;

	ksym_buf_puts(out, " data-name=\"");
	ksym_flame_put_markup(out, box->function->name);
	ksym_buf_puts(out, "\" data-suffix=\"");
	put_suffix(out, picture, box);
	ksym_buf_puts(out, "\" data-object=\"");
	ksym_flame_put_markup(out, box->function->object);
	ksym_buf_printf(out, "\" data-box=\"%u %d %.9g %.9g %.9g", box->depth, box->has_omitted,
			box->left, span_of(picture, box),
			share_of(picture, box, KSYM_FOLD_SUBJECT));
	if (picture->flame->fold->compares)
		ksym_buf_printf(out, " %.9g", share_of(picture, box, KSYM_FOLD_BASELINE));
	ksym_buf_putc(out, '"');
}

static void put_advice(struct picture *picture, const struct box *box)
{
	const char *as_caller = box->is_caller ? ksym_flame_caller_advice(box->function) : NULL;
	struct ksym_buf *advice = &picture->text;

	advice->len = 0;
	if (as_caller)
		ksym_buf_puts(advice, as_caller);
	else
		ksym_flame_put_advice(advice, box->function);
	if (advice->len) {
		ksym_buf_putc(&picture->out, '\n');
		ksym_flame_put_markup(&picture->out, ksym_buf_string(advice));
	}
}

static void put_amount(struct picture *picture, struct ksym_count count)
{
	if (ksym_event_times_waits(picture->event->event))
		ksym_buf_printf(&picture->out, "%.3f ms", (double)count.period / 1e6);
	else if (picture->flame->in_bytes)
		ksym_buf_printf(&picture->out, "%" PRIu64 " bytes", count.period);
	else
		ksym_buf_printf(&picture->out, "%" PRIu64 " samples", count.samples);
}

static void put_tooltip(struct picture *picture, const struct box *box)
{
	const struct ksym_function *function = box->function;
	struct ksym_buf *out = &picture->out;

	ksym_buf_puts(out, "<title>");
	ksym_flame_put_markup(out, function->name);
	ksym_buf_puts(out, " (");
	put_amount(picture, box->counts[KSYM_FOLD_SUBJECT]);
	ksym_buf_printf(out, ", %.2f%%", 100 * share_of(picture, box, KSYM_FOLD_SUBJECT));
	if (picture->flame->fold->compares)
		ksym_buf_printf(out, ", %+.2f%%%s", 100 * change_of(picture, box),
				is_noise(picture, box) ? " within noise" : "");
	ksym_buf_putc(out, ')');
	if (*function->object) {
		ksym_buf_puts(out, function->inlined ? " inlined in " : " in ");
		ksym_flame_put_markup(out, function->object);
	}
	if (function->reason)
		ksym_buf_printf(out, ": %s", ksym_reason_text(function->reason));
	put_advice(picture, box);
	ksym_buf_puts(out, "</title>");
}

/* The box's text, cut between characters to fit. */
static const char *label_of(struct picture *picture, const struct box *box)
{
	const struct ksym_function *function = box->function;
	double room = (width_of(picture, box) - 2 * PADDING) / LETTER_WIDTH;
	struct ksym_buf *label = &picture->text;

	if (room < 3)
		return "";
	label->len = 0;
	ksym_buf_puts(label, function->name);
	put_suffix(label, picture, box);
	if (label->len > (size_t)room) {
		label->len = (size_t)room - 1;
		while (label->len && (label->data[label->len] & 0xc0) == 0x80)
			label->len--;
		ksym_buf_puts(label, "…");
	}
	return ksym_buf_string(label);
}

static void put_box(struct picture *picture, const struct box *box)
{
	uint32_t row = picture->flame->inverted ? box->depth : picture->rows - 1 - box->depth;
	uint32_t top = HEADING + row * ROW;
	double left = MARGIN + box->left * (WIDTH - 2 * MARGIN);
	double width = width_of(picture, box);
	struct ksym_buf *out = &picture->out;

	ksym_buf_puts(out, "<g");
	put_attributes(picture, box);
	ksym_buf_putc(out, '>');
	put_tooltip(picture, box);
	ksym_buf_printf(out,
			"<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\" "
			"fill=\"#%06x\"/>",
			left, top, width > 2 ? width - 0.7 : width, ROW - 1,
			colour_of(picture, box));
	ksym_buf_printf(out, "<text x=\"%.1f\" y=\"%u\">", left + PADDING, top + 12);
	ksym_flame_put_markup(out, label_of(picture, box));
	ksym_buf_puts(out, "</text></g>\n");
}

/* Puts one entry of the legend to the left of `*right`, and moves that past it. */
static void put_key(struct ksym_buf *out, double *right, uint32_t colour, const char *title)
{
	*right -= (double)strlen(title) * LETTER_WIDTH + 14;
	ksym_buf_printf(
		out,
		"<rect x=\"%.1f\" y=\"53\" width=\"10\" height=\"10\" rx=\"2\" fill=\"#%06x\"/>"
		"<text x=\"%.1f\" y=\"62\">%s</text>\n",
		*right, colour, *right + 14, title);
	*right -= MARGIN;
}

static void put_legend(struct picture *picture)
{
	double right = WIDTH - MARGIN;

	if (picture->flame->fold->compares) {
		put_key(&picture->out, &right, KSYM_FLAME_NOISE, "Within noise");
		put_key(&picture->out, &right, KSYM_FLAME_FALL, "Less");
		put_key(&picture->out, &right, KSYM_FLAME_RISE, "More");
		return;
	}
	for (size_t kind = KSYM_CODE_KINDS; kind--;) {
		if (picture->has_kind[kind] &&
		    (kind >= KSYM_CODE_SLEEPING || !is_wall_clock(picture)))
			put_key(&picture->out, &right, ksym_code_styles[kind].colour,
				ksym_code_styles[kind].title);
	}
	if (is_wall_clock(picture)) {
		put_key(&picture->out, &right, KSYM_FLAME_OFF_CPU, "Off CPU");
		put_key(&picture->out, &right, KSYM_FLAME_MIXED, "Both");
		put_key(&picture->out, &right, KSYM_FLAME_ON_CPU, "On CPU");
	}
}

static void put_heading(struct picture *picture)
{
	uint32_t height = HEADING + picture->rows * ROW + MARGIN;
	struct ksym_buf *out = &picture->out;

	ksym_buf_printf(out,
			"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
			"viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" "
			"fill=\"#1b1f27\" data-layout=\"%d %d %g\"%s>\n<style>\n%s</style>\n"
			"<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
			"<text x=\"%d\" y=\"26\" font-size=\"16\" font-weight=\"bold\">",
			WIDTH, height, WIDTH, height, MARGIN, PADDING, LETTER_WIDTH,
			picture->has_omitted ? " data-omitted=\"\"" : "", style, MARGIN);
	ksym_flame_put_markup(out, picture->flame->title);
	ksym_buf_printf(out, "</text>\n<text x=\"%d\" y=\"44\">", MARGIN);
	put_amount(picture, picture->event->totals[KSYM_FOLD_SUBJECT]);
	ksym_buf_puts(out, " of ");
	ksym_flame_put_markup(out, picture->event->name);
	ksym_buf_puts(out, *picture->flame->subtitle ? " · " : "");
	ksym_flame_put_markup(out, picture->flame->subtitle);
	ksym_buf_puts(out, "</text>\n");
	put_legend(picture);
}

struct ksym_error *ksym_flame_write_svg(const struct ksym_flame *flame,
					const struct ksym_text_sink *sink)
{
	KSYM_AUTO(picture_free) struct picture picture = { flame };

	picture.event = &flame->fold->events.at[flame->fold->stacks.at[0]->event];
	if (flame->inverted)
		KSYM_TRY(ksym_fold_invert(flame->fold));
	KSYM_TRY(lay_out(&picture));

	put_heading(&picture);
	ksym_vec_for_each(box, &picture.boxes) {
		put_box(&picture, box);
		if (picture.out.len >= KSYM_TEXT_PIECE)
			KSYM_TRY(ksym_text_flush(sink, &picture.out));
	}
	ksym_buf_printf(&picture.out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	KSYM_TRY_ALLOC(!picture.text.failed);
	return ksym_text_flush(sink, &picture.out);
}
