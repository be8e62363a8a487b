// SPDX-License-Identifier: MIT
#include "output/kmem.h"

#include <inttypes.h>

#include "base/escape.h"

enum {
	RULE_WIDTH = 105,
	SLAB_SITE_WIDTH = 34,
	USUAL_ORDERS = 11,
};

struct printer {
	const struct ksym_kmem *kmem;
	const struct ksym_kmem_options *options;
	const struct ksym_kmem_layout *layout;
	struct ksym_buf *out;
	size_t gfp_width;
};

static void put_rule(struct ksym_buf *out)
{
	ksym_buf_fill(out, '-', RULE_WIDTH);
	ksym_buf_putc(out, '\n');
}

/* Fills what was appended since `start` up to `width` columns. */
static void pad(struct ksym_buf *out, size_t start, size_t width)
{
	if (out->len - start < width)
		ksym_buf_fill(out, ' ', width - (out->len - start));
}

static void put_site(const struct printer *printer, const struct ksym_frame *site)
{
	if (site->name && !printer->layout->raw_addresses) {
		ksym_buf_put_printable(printer->out, site->name);
		ksym_buf_printf(printer->out, "+%" PRIx64, site->answer.offset);
	} else {
		ksym_buf_printf(printer->out, "%#" PRIx64, site->address);
	}
}

static void put_slab_table(const struct printer *printer, enum ksym_kmem_view view)
{
	const struct ksym_kmem_table *table = &printer->kmem->stats[KSYM_KMEM_SLAB].tables[view];
	size_t shown = KSYM_MIN(table->rows.len, printer->layout->most_rows[view]);
	struct ksym_buf *out = printer->out;

	put_rule(out);
	ksym_buf_printf(out,
			" %-*s | Total_alloc/Per | Total_req/Per   | Hit      | Ping-pong | Frag\n",
			SLAB_SITE_WIDTH, view == KSYM_KMEM_BY_CALLER ? "Callsite" : "Alloc Ptr");
	put_rule(out);
	for (size_t i = 0; i < shown; i++) {
		const struct ksym_kmem_row *row = table->rows.at[i];
		size_t start = out->len + 1;

		ksym_buf_putc(out, ' ');
		if (view == KSYM_KMEM_BY_CALLER)
			put_site(printer, row->key.site);
		else
			ksym_buf_printf(out, "%#" PRIx64, row->key.address);
		pad(out, start, SLAB_SITE_WIDTH);
		ksym_buf_printf(out, " | %9" PRIu64 "/%-5" PRIu64 " | %9" PRIu64 "/%-5" PRIu64,
				row->allocated, row->allocated / row->hits, row->requested,
				row->requested / row->hits);
		ksym_buf_printf(out, " | %8" PRIu64 " | %9" PRIu64 " | %6.3f%%\n", row->hits,
				row->pingpongs, ksym_kmem_waste(row->requested, row->allocated));
	}
	if (shown < table->rows.len)
		ksym_buf_printf(
			out,
			" %-*s | ...             | ...             | ...      | ...       | ...   \n",
			SLAB_SITE_WIDTH, "...");
	put_rule(out);
}

static void put_slab_summary(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	uint64_t allocated = stats->allocations.bytes;

	ksym_buf_puts(out, "\nSUMMARY (SLAB allocator)\n========================\n");
	ksym_buf_printf(out, "Total bytes requested: %" PRIu64 "\n", stats->requested);
	ksym_buf_printf(out, "Total bytes allocated: %" PRIu64 "\n", allocated);
	ksym_buf_printf(out, "Total bytes freed:     %" PRIu64 "\n", stats->frees.bytes);
	ksym_buf_printf(out, "Net total bytes allocated: %" PRIu64 "\n",
			allocated - stats->frees.bytes);
	ksym_buf_printf(out, "Total bytes wasted on internal fragmentation: %" PRIu64 "\n",
			allocated - KSYM_MIN(allocated, stats->requested));
	ksym_buf_printf(out, "Internal fragmentation: %f%%\n",
			ksym_kmem_waste(stats->requested, allocated));
	ksym_buf_printf(out, "Cross CPU allocations: %" PRIu64 "/%" PRIu64 "\n", stats->cross_node,
			stats->allocations.times);
}

static const char *abbreviate(const char *name, size_t len)
{
	static const char *const known[][2] = {
		{ "GFP_ATOMIC", "A" },
		{ "GFP_DMA", "D" },
		{ "GFP_DMA32", "D32" },
		{ "GFP_HIGHUSER", "HU" },
		{ "GFP_HIGHUSER_MOVABLE", "HUM" },
		{ "GFP_KERNEL", "K" },
		{ "GFP_KERNEL_ACCOUNT", "KAC" },
		{ "GFP_NOFS", "NF" },
		{ "GFP_NOIO", "NI" },
		{ "GFP_NOWAIT", "NW" },
		{ "GFP_TRANSHUGE", "THP" },
		{ "GFP_TRANSHUGE_LIGHT", "THL" },
		{ "GFP_USER", "U" },
		{ "__GFP_ACCOUNT", "AC" },
		{ "__GFP_ATOMIC", "_A" },
		{ "__GFP_COMP", "C" },
		{ "__GFP_DIRECT_RECLAIM", "DR" },
		{ "__GFP_FS", "F" },
		{ "__GFP_HARDWALL", "HW" },
		{ "__GFP_HIGH", "H" },
		{ "__GFP_HIGHMEM", "HM" },
		{ "__GFP_IO", "I" },
		{ "__GFP_KSWAPD_RECLAIM", "KR" },
		{ "__GFP_MEMALLOC", "MA" },
		{ "__GFP_MOVABLE", "M" },
		{ "__GFP_NOFAIL", "NF" },
		{ "__GFP_NOMEMALLOC", "NMA" },
		{ "__GFP_NORETRY", "NR" },
		{ "__GFP_NOWARN", "NWR" },
		{ "__GFP_RECLAIM", "R" },
		{ "__GFP_RECLAIMABLE", "RC" },
		{ "__GFP_RETRY_MAYFAIL", "R" },
		{ "__GFP_THISNODE", "TN" },
		{ "__GFP_WRITE", "WR" },
		{ "__GFP_ZERO", "Z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strlen(known[i][0]) == len && strncmp(known[i][0], name, len) == 0)
			return known[i][1];
	}
	return NULL;
}

/* Flags without a short name are left to the legend. */
static void put_short_gfp(const struct ksym_kmem_gfp *gfp, struct ksym_buf *out)
{
	size_t start = out->len;

	for (const char *at = gfp->text; *at; at += *at == '|') {
		size_t len = strcspn(at, "|");
		const char *name = abbreviate(at, len);

		if (name)
			ksym_buf_printf(out, "%s%s", out->len > start ? "|" : "", name);
		at += len;
	}
	if (out->len == start)
		ksym_buf_printf(out, "%#" PRIx64, gfp->flags);
}

static int compare_gfps(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct ksym_kmem_gfp *)a)->flags,
			    ((const struct ksym_kmem_gfp *)b)->flags);
}

/* Also finds the width of the flags' column. */
static struct ksym_error *put_gfp_legend(struct printer *printer)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_kmem_gfp) sorted = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	const struct ksym_kmem_gfp *found;

	printer->gfp_width = strlen("GFP flags");
	ksym_map_for_each(found, &printer->kmem->gfps.index) {
		text.len = 0;
		put_short_gfp(found, &text);
		printer->gfp_width = KSYM_MAX(printer->gfp_width, text.len);
		KSYM_TRY_ALLOC(ksym_vec_push(&sorted, *found));
	}
	ksym_vec_sort(&sorted, compare_gfps);

	ksym_buf_puts(printer->out, "#\n# GFP flags\n# ---------\n");
	ksym_vec_for_each(gfp, &sorted) {
		text.len = 0;
		put_short_gfp(gfp, &text);
		ksym_buf_printf(printer->out, "# %08" PRIx64 ": %*s: ", gfp->flags,
				(int)printer->gfp_width, ksym_buf_string(&text));
		ksym_buf_put_printable(printer->out, gfp->text);
		ksym_buf_putc(printer->out, '\n');
	}
	KSYM_TRY_ALLOC(!text.failed);
	return NULL;
}

static void put_page_row(const struct printer *printer, const struct ksym_kmem_row *row)
{
	static const char *const mobilities[] = { "UNMOVABL", "RECLAIM",  "MOVABLE",
						  "RESERVED", "CMA/ISLT", "UNKNOWN" };
	struct ksym_buf *out = printer->out;
	size_t start;

	ksym_buf_printf(out, " %16" PRIu64 " | %9" PRIu64 " | %5u | %8s | ", row->allocated / 1024,
			row->hits, row->key.order, mobilities[row->key.mobility]);
	start = out->len;
	put_short_gfp(ksym_map_get(&printer->kmem->gfps, row->key.gfp), out);
	pad(out, start, printer->gfp_width);
	ksym_buf_puts(out, " | ");
	put_site(printer, row->key.site);
	ksym_buf_putc(out, '\n');
}

static void put_page_table(const struct printer *printer, enum ksym_kmem_view view)
{
	const struct ksym_kmem_stats *stats = &printer->kmem->stats[KSYM_KMEM_PAGE];
	const struct ksym_kmem_table *table = &stats->tables[view];
	size_t shown = KSYM_MIN(table->rows.len, printer->layout->most_rows[view]);
	bool by_address = view == KSYM_KMEM_BY_ADDRESS;
	struct ksym_buf *out = printer->out;

	ksym_buf_putc(out, '\n');
	put_rule(out);
	if (by_address)
		ksym_buf_printf(out, " %-16s |", stats->has_frame_numbers ? "PFN" : "Page");
	ksym_buf_printf(out, " %5s alloc (KB) | Hits      | Order | Mig.type | %-*s | Callsite\n",
			printer->options->live ? "Live" : "Total", (int)printer->gfp_width,
			"GFP flags");
	put_rule(out);
	for (size_t i = 0; i < shown; i++) {
		if (by_address)
			ksym_buf_printf(out,
					stats->has_frame_numbers ? " %16" PRIu64 " |"
								 : " %016" PRIx64 " |",
					table->rows.at[i]->key.address);
		put_page_row(printer, table->rows.at[i]);
	}
	if (shown < table->rows.len)
		ksym_buf_printf(
			out, "%s ...              | ...       | ...   | ...      | %-*s | ...\n",
			by_address ? " ...              |" : "", (int)printer->gfp_width, "...");
	put_rule(out);
}

static void put_count(struct ksym_buf *out, const char *label, struct ksym_kmem_count count)
{
	ksym_buf_printf(out, "%-30s: %16" PRIu64 "   [ %16" PRIu64 " KB ]\n", label, count.times,
			count.bytes / 1024);
}

static struct ksym_kmem_count less(struct ksym_kmem_count a, struct ksym_kmem_count b)
{
	return (struct ksym_kmem_count){ a.times - b.times, a.bytes - KSYM_MIN(a.bytes, b.bytes) };
}

static void put_orders(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	static const uint64_t none[ARRAY_SIZE(stats->by_order[0])];

	ksym_buf_puts(
		out,
		"\nOrder     Unmovable   Reclaimable       Movable      Reserved  CMA/Isolated\n"
		"-----  ------------  ------------  ------------  ------------  ------------\n");
	for (size_t order = 0; order < KSYM_KMEM_ORDERS; order++) {
		const uint64_t *counts = stats->by_order[order];

		if (order >= USUAL_ORDERS && memcmp(counts, none, sizeof(none)) == 0)
			continue;
		ksym_buf_put_decimal(out, order, 5, ' ');
		for (size_t mobility = 0; mobility < KSYM_KMEM_UNKNOWN_MOBILITY; mobility++) {
			if (counts[mobility])
				ksym_buf_printf(out, "  %12" PRIu64, counts[mobility]);
			else
				ksym_buf_printf(out, "  %12s", ".");
		}
		ksym_buf_putc(out, '\n');
	}
}

static void put_page_summary(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	struct ksym_kmem_count matched = less(stats->frees, stats->unmatched_frees);
	struct ksym_kmem_count requests = { stats->allocations.times + stats->failures.times,
					    stats->allocations.bytes + stats->failures.bytes };

	ksym_buf_puts(out, "\nSUMMARY (page allocator)\n========================\n");
	put_count(out, "Total allocation requests", requests);
	put_count(out, "Total free requests", stats->frees);
	ksym_buf_putc(out, '\n');
	put_count(out, "Total alloc+freed requests", matched);
	put_count(out, "Total alloc-only requests", less(stats->allocations, matched));
	put_count(out, "Total free-only requests", stats->unmatched_frees);
	ksym_buf_putc(out, '\n');
	put_count(out, "Total allocation failures", stats->failures);
	put_orders(stats, out);
}

struct ksym_error *ksym_kmem_write(const struct ksym_kmem *kmem,
				   const struct ksym_kmem_options *options,
				   const struct ksym_kmem_layout *layout, struct ksym_buf *out)
{
	struct printer printer = { kmem, options, layout, out };

	if (kmem->stats[KSYM_KMEM_SLAB].is_recorded) {
		for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
			if (options->views[view])
				put_slab_table(&printer, view);
		}
		put_slab_summary(&kmem->stats[KSYM_KMEM_SLAB], out);
	}
	if (kmem->stats[KSYM_KMEM_PAGE].is_recorded) {
		if (options->views[KSYM_KMEM_BY_CALLER] || options->views[KSYM_KMEM_BY_ADDRESS])
			KSYM_TRY(put_gfp_legend(&printer));
		for (size_t view = 0; view < KSYM_KMEM_VIEWS; view++) {
			if (options->views[view])
				put_page_table(&printer, view);
		}
		put_page_summary(&kmem->stats[KSYM_KMEM_PAGE], out);
	}
	return NULL;
}
