// SPDX-License-Identifier: MIT
/* A row's call graph as text, in the formats of `report -g`. */
#include "output/table_text.h"

#include <math.h>

#include "table/call_tree.h"

#define MARGIN "            "
#define LEVEL "          " /* follows a level's bar */
#define FLAT_VALUE_MARGIN "           "
#define FLAT_FRAME_MARGIN "                "

/* With Children, the trees for a chain of N frames have about N * N lines, and forks indent them.
 */
enum {
	MAX_DEPTH = 1024
};

KSYM_DEFINE_VEC(branch_list, struct ksym_branch *);

struct printer {
	const struct ksym_graph_opts *opts;
	const struct ksym_table_style *style;
	struct ksym_buf *out;
	struct ksym_call_tree tree;
	uint64_t total;		/* the event's period */
	uint64_t least;		/* the threshold, as a period; fractal graphs have their own */
	struct ksym_buf indent; /* the margin, and the bars of the forks above */
	unsigned int depth; /* of the branch that was printed last, or whose children are next */
};

static void printer_free(struct printer *printer)
{
	ksym_call_tree_free(&printer->tree);
	ksym_buf_free(&printer->indent);
}

static void put_value(const struct printer *printer, struct ksym_count value, uint64_t whole)
{
	if (printer->opts->value == KSYM_GRAPH_PERCENT)
		ksym_put_percent(printer->out, ksym_percent(value.period, whole), 0,
				 printer->style->colour);
	else
		ksym_buf_put_decimal(printer->out,
				     printer->opts->value == KSYM_GRAPH_COUNT ? value.samples
									      : value.period,
				     0, ' ');
}

static void put_label_line(const struct printer *printer, const struct ksym_branch *branch)
{
	ksym_buf_put(printer->out, branch->label->text, branch->label->text_len);
	ksym_buf_putc(printer->out, '\n');
}

static void put_indent(const struct printer *printer)
{
	ksym_buf_put(printer->out, printer->indent.data, printer->indent.len);
}

static struct ksym_count sum_below(const struct ksym_branch *branch)
{
	return (struct ksym_count){ branch->all.samples - branch->own.samples,
				    branch->all.period - branch->own.period };
}

static uint32_t count_above_threshold(const struct printer *printer, const struct ksym_branch *fork)
{
	uint64_t least = printer->least;
	uint32_t count = 0;

	if (printer->opts->style == KSYM_GRAPH_FRACTAL)
		least = (uint64_t)ceil((double)sum_below(fork).period *
				       (printer->opts->threshold / 100));
	while (count < fork->child_count && fork->children[count].all.period >= least)
		count++;
	return count;
}

static struct ksym_error *put_fork(struct printer *printer, const struct ksym_branch *fork,
				   uint64_t whole);

/* `more`: the fork's vertical bar continues to a later child. */
static struct ksym_error *put_branch(struct printer *printer, struct ksym_branch *branch,
				     uint64_t whole, bool more)
{
	size_t indent = printer->indent.len;
	unsigned int depth = printer->depth;

	put_indent(printer);
	ksym_buf_puts(printer->out, "|" LEVEL "\n");
	put_indent(printer);
	ksym_buf_puts(printer->out, more ? "|--" : " --");
	put_value(printer, branch->all, whole);
	ksym_buf_puts(printer->out, "--");

	ksym_buf_puts(&printer->indent, more ? "|" LEVEL : " " LEVEL);
	for (;; branch = branch->children) {
		put_label_line(printer, branch);
		KSYM_TRY(ksym_call_tree_expand(&printer->tree, branch));
		if (++printer->depth == MAX_DEPTH || !ksym_branch_is_straight(branch))
			break;
		put_indent(printer);
	}

	if (printer->opts->style == KSYM_GRAPH_FRACTAL)
		whole = sum_below(branch).period;
	KSYM_TRY(put_fork(printer, branch, whole));
	printer->depth = depth;
	printer->indent.len = indent;
	return NULL;
}

static void put_rest(const struct printer *printer, struct ksym_count rest, uint64_t whole)
{
	if (printer->opts->value == KSYM_GRAPH_COUNT && !rest.samples)
		return;
	put_indent(printer);
	ksym_buf_puts(printer->out, " --");
	put_value(printer, rest, whole);
	ksym_buf_puts(printer->out, "--[...]\n");
}

static struct ksym_error *put_fork(struct printer *printer, const struct ksym_branch *fork,
				   uint64_t whole)
{
	struct ksym_count rest = { sum_below(fork).samples, whole };
	bool fractal = printer->opts->style == KSYM_GRAPH_FRACTAL;
	uint32_t count = count_above_threshold(printer, fork);

	if (count && printer->depth == MAX_DEPTH) {
		put_rest(printer, sum_below(fork), whole);
		return NULL;
	}
	for (uint32_t i = 0; i < count && (!printer->opts->limit || i < printer->opts->limit);
	     i++) {
		rest.samples -= fork->children[i].all.samples;
		rest.period -= fork->children[i].all.period;
		KSYM_TRY(put_branch(printer, &fork->children[i], whole,
				    i + 1 < count || (fractal && rest.period)));
	}
	if (fractal && rest.period && rest.period != whole)
		put_rest(printer, rest, whole);
	return NULL;
}

/* The functions that all of a row's chains begin with. Moves `branch` to the last of them. */
static struct ksym_error *put_common_prefix(struct printer *printer, struct ksym_branch **branch)
{
	bool omit = printer->style->omit_first_frame;
	unsigned int printed = 0;

	do {
		*branch = (*branch)->children;
		KSYM_TRY(ksym_call_tree_expand(&printer->tree, *branch));
		if (omit || (printed && printed == printer->opts->limit)) {
			omit = false;
			continue;
		}
		put_indent(printer);
		if (!printed++) {
			ksym_buf_puts(printer->out, "|\n" MARGIN "---");
			ksym_buf_puts(&printer->indent, "   ");
		}
		put_label_line(printer, *branch);
	} while (++printer->depth < MAX_DEPTH && ksym_branch_is_straight(*branch));
	return NULL;
}

static struct ksym_error *put_graph(struct printer *printer, uint64_t row_period)
{
	struct ksym_branch *fork = &printer->tree.root;
	size_t start = printer->out->len;

	ksym_buf_puts(&printer->indent, MARGIN);
	printer->depth = 0;
	KSYM_TRY(ksym_call_tree_expand(&printer->tree, fork));
	if (count_above_threshold(printer, fork) == 1 && fork->children->all.period == row_period)
		KSYM_TRY(put_common_prefix(printer, &fork));
	KSYM_TRY(
		put_fork(printer, fork,
			 printer->opts->style == KSYM_GRAPH_FRACTAL ? row_period : printer->total));

	if (printer->out->len > start)
		ksym_buf_putc(printer->out, '\n');
	KSYM_TRY_ALLOC(!printer->indent.failed);
	return NULL;
}

struct chain {
	const struct ksym_branch *end;
	size_t found;
};

KSYM_DEFINE_VEC(chain_list, struct chain);

static int compare_chains(const void *left, const void *right)
{
	const struct chain *a = left, *b = right;

	return KSYM_COMPARE(b->end->own.period, a->end->own.period)
		       ?: KSYM_COMPARE(a->found, b->found);
}

static struct ksym_error *find_chains(struct printer *printer, struct chain_list *chains)
{
	KSYM_AUTO(ksym_vec_free) struct branch_list pending = { 0 };

	KSYM_TRY_ALLOC(ksym_vec_push(&pending, &printer->tree.root));
	while (pending.len) {
		struct ksym_branch *branch = pending.at[--pending.len];

		KSYM_TRY(ksym_call_tree_expand(&printer->tree, branch));
		if (branch->own.period && branch->own.period >= printer->least)
			KSYM_TRY_ALLOC(
				ksym_vec_push(chains, (struct chain){ branch, chains->len }));
		for (uint32_t i = count_above_threshold(printer, branch); i--;)
			KSYM_TRY_ALLOC(ksym_vec_push(&pending, &branch->children[i]));
	}
	ksym_vec_sort(chains, compare_chains);
	return NULL;
}

static void put_folded_label(const struct printer *printer, const struct ksym_value *label,
			     const char *separator)
{
	struct ksym_buf *out = printer->out;
	size_t start = out->len;

	ksym_buf_put(out, label->text, label->text_len);
	for (size_t i = start; i < out->len; i++) {
		if (out->data[i] == separator[0])
			out->data[i] = '.';
	}
}

/* `chain` runs from the chain's end up to the root. */
static void put_chain(const struct printer *printer, const struct branch_list *chain)
{
	const char *separator = printer->style->separator ? printer->style->separator : ";";
	bool folded = printer->opts->style == KSYM_GRAPH_FOLDED;
	struct ksym_buf *out = printer->out;

	ksym_buf_puts(out, folded ? "" : FLAT_VALUE_MARGIN);
	put_value(printer, folded ? chain->at[0]->own : chain->at[0]->all, printer->total);
	ksym_buf_putc(out, folded ? ' ' : '\n');

	for (size_t i = chain->len; i--;) {
		if (folded) {
			put_folded_label(printer, chain->at[i]->label, separator);
			ksym_buf_puts(out, i ? separator : "");
		} else {
			ksym_buf_puts(out, FLAT_FRAME_MARGIN);
			put_label_line(printer, chain->at[i]);
		}
	}
	ksym_buf_putc(out, '\n');
}

static struct ksym_error *put_chains(struct printer *printer)
{
	KSYM_AUTO(ksym_vec_free) struct chain_list chains = { 0 };
	KSYM_AUTO(ksym_vec_free) struct branch_list chain = { 0 };

	KSYM_TRY(find_chains(printer, &chains));
	if (printer->opts->limit)
		chains.len = KSYM_MIN(chains.len, printer->opts->limit);

	ksym_vec_for_each(found, &chains) {
		struct ksym_branch *branch = (struct ksym_branch *)found->end;

		for (chain.len = 0; branch->parent; branch = branch->parent)
			KSYM_TRY_ALLOC(ksym_vec_push(&chain, branch));
		if (chain.len)
			put_chain(printer, &chain);
	}
	return NULL;
}

struct ksym_error *ksym_call_graph_put(const struct ksym_rows *rows, const struct ksym_row *row,
				       const struct ksym_table_style *style, struct ksym_buf *out)
{
	const struct ksym_graph_opts *opts = &rows->view->graph;
	uint64_t row_period = ksym_row_period(rows, row);
	KSYM_AUTO(printer_free)
	struct printer printer = {
		.opts = opts,
		.style = style,
		.out = out,
		.total = rows->totals[0].period,
		.least = ksym_rows_period_at(rows, opts->threshold),
	};

	if (!ksym_row_has_tree(row) ||
	    (opts->style != KSYM_GRAPH_FRACTAL && row_period < printer.least))
		return NULL;
	KSYM_TRY(ksym_call_tree_init(&printer.tree, opts, row));
	if (opts->style == KSYM_GRAPH_FLAT || opts->style == KSYM_GRAPH_FOLDED)
		return put_chains(&printer);
	return put_graph(&printer, row_period);
}
