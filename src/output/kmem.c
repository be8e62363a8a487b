// SPDX-License-Identifier: MIT
#include "output/kmem.h"

#include <inttypes.h>

#include "analysis/stack_column.h"
#include "base/escape.h"

enum {
	RULE_WIDTH = 105,
	SLAB_SITE_WIDTH = 34,
	USUAL_ORDERS = 11,
};

struct printer {
	const struct ksym_kmem *kmem;
	struct ksym_buf *out, *text; /* `text` holds one cell */
	bool raw_addresses;
	unsigned int doubts; /* a bit for each that a row has shown */
	int gfp_width;
};

static void put_rule(struct ksym_buf *out)
{
	ksym_buf_fill(out, '-', RULE_WIDTH);
	ksym_buf_putc(out, '\n');
}

/* A key that the table has. */
static const struct ksym_value *key_of(const struct ksym_rows *rows, size_t row, const char *name)
{
	return ksym_row_key(rows->view, rows->rows.at[row], name);
}

static const char *site_text(struct printer *printer, const struct ksym_value *site)
{
	printer->text->len = 0;
	if (site->name && !printer->raw_addresses)
		return site->text;
	ksym_buf_printf(printer->text, "%#" PRIx64, (uint64_t)site->number);
	return ksym_buf_string(printer->text);
}

/* Ends a row's line with its mark. In a table by stack, the callers follow. */
static void end_row(struct printer *printer, const struct ksym_rows *rows, size_t row)
{
	int64_t doubt = key_of(rows, row, "doubt")->number;
	const struct ksym_value *stack = key_of(rows, row, "stack");

	printer->doubts |= 1U << doubt;
	if (doubt)
		ksym_buf_printf(printer->out, " (?) %s", ksym_kmem_doubt_names[doubt]);
	ksym_buf_putc(printer->out, '\n');
	if (!stack)
		return;
	ksym_for_each_frame_text(frame, len, stack->text) {
		int digits = (int)strcspn(frame, " ");

		if (frame != stack->text)
			ksym_buf_printf(printer->out, "     %.*s\n",
					printer->raw_addresses ? digits : (int)len - digits - 1,
					printer->raw_addresses ? frame : frame + digits + 1);
	}
}

static void put_doubts(struct printer *printer)
{
	static const char *const texts[KSYM_KMEM_DOUBTS] = {
		[KSYM_KMEM_NO_PROBES] = "kfree_rcu() and bulk frees were not recorded",
		[KSYM_KMEM_PARTIAL_RECORDING] = "frees were not recorded for all tasks and CPUs",
		[KSYM_KMEM_LOST_RECORDS] = "records were lost after the allocation",
		[KSYM_KMEM_UNRECORDED_FREES] =
			"the call site's objects are also freed without a recorded event",
	};

	for (size_t doubt = 1; doubt < KSYM_KMEM_DOUBTS; doubt++) {
		if (printer->doubts >> doubt & 1)
			ksym_buf_printf(printer->out, "(?) %s: may be free already, as %s\n",
					ksym_kmem_doubt_names[doubt], texts[doubt]);
	}
	printer->doubts = 0;
}

static void put_slab_table(struct printer *printer, const struct ksym_rows *rows, size_t shown)
{
	bool by_address = ksym_fields_find(&rows->view->keys, "ptr");
	struct ksym_buf *out = printer->out;

	put_rule(out);
	ksym_buf_printf(out,
			" %-*s | Total_alloc/Per | Total_req/Per   | Hit      | Ping-pong | Frag\n",
			SLAB_SITE_WIDTH, by_address ? "Alloc Ptr" : "Callsite");
	put_rule(out);
	for (size_t i = 0; i < shown; i++) {
		const uint64_t *measures = rows->rows.at[i]->measures;
		uint64_t hits = measures[KSYM_MEASURE_SAMPLES],
			 bytes = measures[KSYM_MEASURE_PERIOD];
		uint64_t requested = measures[KSYM_MEASURE_CELLS + KSYM_KMEM_REQUESTED];

		ksym_buf_printf(out, " %-*s | %9" PRIu64 "/%-5" PRIu64 " | %9" PRIu64 "/%-5" PRIu64,
				SLAB_SITE_WIDTH,
				by_address ? key_of(rows, i, "ptr")->text
					   : site_text(printer, key_of(rows, i, "callsite")),
				bytes, bytes / hits, requested, requested / hits);
		ksym_buf_printf(out, " | %8" PRIu64 " | %9" PRIu64 " | %6.3f%%", hits,
				measures[KSYM_MEASURE_CELLS + KSYM_KMEM_PINGPONGS],
				ksym_kmem_fragmentation(requested, bytes));
		end_row(printer, rows, i);
	}
	if (shown < rows->rows.len)
		ksym_buf_printf(
			out,
			" %-*s | ...             | ...             | ...      | ...       | ...   \n",
			SLAB_SITE_WIDTH, "...");
	put_rule(out);
}

static void put_slab_summary(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	uint64_t allocated = stats->allocations.period;

	ksym_buf_puts(out, "\nSUMMARY (SLAB allocator)\n========================\n");
	ksym_buf_printf(out, "Total bytes requested: %" PRIu64 "\n", stats->requested);
	ksym_buf_printf(out, "Total bytes allocated: %" PRIu64 "\n", allocated);
	ksym_buf_printf(out, "Total bytes freed:     %" PRIu64 "\n", stats->frees.period);
	ksym_buf_printf(out, "Net total bytes allocated: %" PRIu64 "\n",
			allocated - stats->frees.period);
	ksym_buf_printf(out, "Total bytes wasted on internal fragmentation: %" PRIu64 "\n",
			allocated - KSYM_MIN(allocated, stats->requested));
	ksym_buf_printf(out, "Internal fragmentation: %f%%\n",
			ksym_kmem_fragmentation(stats->requested, allocated));
	ksym_buf_printf(out, "Cross CPU allocations: %" PRIu64 "/%" PRIu64 "\n", stats->cross_node,
			stats->allocations.samples);
}

/* Appends perf's abbreviation of a GFP flag, if it has one. */
static void put_short_flag(struct ksym_buf *out, const char *name, size_t len)
{
	static const char known[] =
		" GFP_ATOMIC=A GFP_DMA=D GFP_DMA32=D32 GFP_HIGHUSER=HU GFP_HIGHUSER_MOVABLE=HUM"
		" GFP_KERNEL=K GFP_KERNEL_ACCOUNT=KAC GFP_NOFS=NF GFP_NOIO=NI GFP_NOWAIT=NW"
		" GFP_TRANSHUGE=THP GFP_TRANSHUGE_LIGHT=THL GFP_USER=U __GFP_ACCOUNT=AC"
		" __GFP_ATOMIC=_A __GFP_COMP=C __GFP_DIRECT_RECLAIM=DR __GFP_FS=F __GFP_HARDWALL=HW"
		" __GFP_HIGH=H __GFP_HIGHMEM=HM __GFP_IO=I __GFP_KSWAPD_RECLAIM=KR __GFP_MEMALLOC=MA"
		" __GFP_MOVABLE=M __GFP_NOFAIL=NF __GFP_NOMEMALLOC=NMA __GFP_NORETRY=NR"
		" __GFP_NOWARN=NWR __GFP_RECLAIM=R __GFP_RECLAIMABLE=RC __GFP_RETRY_MAYFAIL=R"
		" __GFP_THISNODE=TN __GFP_WRITE=WR __GFP_ZERO=Z";
	char entry[32];
	const char *found;

	snprintf(entry, sizeof(entry), " %.*s=", (int)len, name);
	found = strstr(known, entry);
	if (found) {
		found += strlen(entry);
		ksym_buf_printf(out, "%s%.*s", out->len ? "|" : "", (int)strcspn(found, " "),
				found);
	}
}

/* Such as "K|Z". Flags without an abbreviation appear only in the legend. */
static const char *gfp_text(struct printer *printer, uint64_t flags)
{
	const struct ksym_kmem_gfp *gfp = ksym_map_get(&printer->kmem->decoder.gfps, flags);

	printer->text->len = 0;
	for (const char *at = gfp->text; *at; at += *at == '|') {
		put_short_flag(printer->text, at, strcspn(at, "|"));
		at += strcspn(at, "|");
	}
	if (!printer->text->len)
		ksym_buf_printf(printer->text, "%#" PRIx64, flags);
	return ksym_buf_string(printer->text);
}

static int compare_gfps(const void *a, const void *b)
{
	return KSYM_COMPARE((*(struct ksym_kmem_gfp *const *)a)->flags,
			    (*(struct ksym_kmem_gfp *const *)b)->flags);
}

/* Also finds the width of the flags' column. */
static struct ksym_error *put_gfp_legend(struct printer *printer)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_kmem_gfp *) sorted = { 0 };
	struct ksym_kmem_gfp *found;

	printer->gfp_width = strlen("GFP flags");
	ksym_map_for_each(found, &printer->kmem->decoder.gfps.index) {
		int width = (int)strlen(gfp_text(printer, found->flags));

		printer->gfp_width = KSYM_MAX(printer->gfp_width, width);
		KSYM_TRY_ALLOC(ksym_vec_push(&sorted, found));
	}
	ksym_vec_sort(&sorted, compare_gfps);

	ksym_buf_puts(printer->out, "#\n# GFP flags\n# ---------\n");
	ksym_vec_for_each(gfp, &sorted) {
		ksym_buf_printf_printable(printer->out, "# %08" PRIx64 ": %*s: %s", (*gfp)->flags,
					  printer->gfp_width, gfp_text(printer, (*gfp)->flags),
					  (*gfp)->text);
		ksym_buf_putc(printer->out, '\n');
	}
	return NULL;
}

static void put_page_table(struct printer *printer, const struct ksym_rows *rows, size_t shown)
{
	bool by_address = ksym_fields_find(&rows->view->keys, "page");
	bool has_pfns = printer->kmem->decoder.has_pfns;
	struct ksym_buf *out = printer->out;

	ksym_buf_putc(out, '\n');
	put_rule(out);
	if (by_address)
		ksym_buf_printf(out, " %-16s |", has_pfns ? "PFN" : "Page");
	ksym_buf_printf(out, " %5s alloc (KB) | Hits      | Order | Mig.type | %-*s | Callsite\n",
			printer->kmem->live ? "Live" : "Total", printer->gfp_width, "GFP flags");
	put_rule(out);
	for (size_t i = 0; i < shown; i++) {
		const uint64_t *measures = rows->rows.at[i]->measures;

		if (by_address)
			ksym_buf_printf(out, has_pfns ? " %16" PRIu64 " |" : " %016" PRIx64 " |",
					key_of(rows, i, "page")->address);
		ksym_buf_printf(out, " %16" PRIu64 " | %9" PRIu64 " | %5s | %8s | %-*s | ",
				measures[KSYM_MEASURE_PERIOD] / 1024,
				measures[KSYM_MEASURE_SAMPLES], key_of(rows, i, "order")->text,
				key_of(rows, i, "migtype")->text, printer->gfp_width,
				gfp_text(printer, key_of(rows, i, "gfp")->address));
		ksym_buf_puts(out, site_text(printer, key_of(rows, i, "callsite")));
		end_row(printer, rows, i);
	}
	if (shown < rows->rows.len)
		ksym_buf_printf(out,
				"%s ...              | ...       | ...   | ...      | %-*s | ...\n",
				by_address ? " ...              |" : "", printer->gfp_width, "...");
	put_rule(out);
}

static void put_count(struct ksym_buf *out, const char *label, struct ksym_count count)
{
	ksym_buf_printf(out, "%-30s: %16" PRIu64 "   [ %16" PRIu64 " KB ]\n", label, count.samples,
			count.period / 1024);
}

static struct ksym_count difference(struct ksym_count a, struct ksym_count b)
{
	return (struct ksym_count){ a.samples - b.samples,
				    a.period - KSYM_MIN(a.period, b.period) };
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
		for (size_t type = 0; type < KSYM_KMEM_UNKNOWN_TYPE; type++) {
			if (counts[type])
				ksym_buf_printf(out, "  %12" PRIu64, counts[type]);
			else
				ksym_buf_printf(out, "  %12s", ".");
		}
		ksym_buf_putc(out, '\n');
	}
}

static void put_page_summary(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	struct ksym_count matched = difference(stats->frees, stats->unmatched_frees);
	struct ksym_count requests = { stats->allocations.samples + stats->failures.samples,
				       stats->allocations.period + stats->failures.period };

	ksym_buf_puts(out, "\nSUMMARY (page allocator)\n========================\n");
	put_count(out, "Total allocation requests", requests);
	put_count(out, "Total free requests", stats->frees);
	ksym_buf_putc(out, '\n');
	put_count(out, "Total alloc+freed requests", matched);
	put_count(out, "Total alloc-only requests", difference(stats->allocations, matched));
	put_count(out, "Total free-only requests", stats->unmatched_frees);
	ksym_buf_putc(out, '\n');
	put_count(out, "Total allocation failures", stats->failures);
	put_orders(stats, out);
}

static void put_vmalloc_table(struct printer *printer, const struct ksym_rows *rows, size_t shown)
{
	bool by_address = ksym_fields_find(&rows->view->keys, "ptr");
	struct ksym_buf *out = printer->out;

	ksym_buf_putc(out, '\n');
	put_rule(out);
	ksym_buf_printf(out, " %5s vmalloc (KB) | Hits      | %s\n",
			printer->kmem->live ? "Live" : "Total",
			by_address ? "Address" : "Callsite");
	put_rule(out);
	for (size_t i = 0; i < shown; i++) {
		const uint64_t *measures = rows->rows.at[i]->measures;

		ksym_buf_printf(out, " %18" PRIu64 " | %9" PRIu64 " | %s",
				measures[KSYM_MEASURE_PERIOD] / 1024,
				measures[KSYM_MEASURE_SAMPLES],
				by_address ? key_of(rows, i, "ptr")->text
					   : site_text(printer, key_of(rows, i, "callsite")));
		end_row(printer, rows, i);
	}
	if (shown < rows->rows.len)
		ksym_buf_puts(out, " ...                | ...       | ...\n");
	put_rule(out);
}

static void put_vmalloc_summary(const struct ksym_kmem_stats *stats, struct ksym_buf *out)
{
	struct ksym_count freed = difference(stats->frees, stats->unmatched_frees);

	ksym_buf_puts(out, "\nSUMMARY (vmalloc)\n=================\n");
	put_count(out, "Areas allocated", stats->allocations);
	put_count(out, "Areas freed again", freed);
	put_count(out, "Areas not freed", difference(stats->allocations, freed));
	put_count(out, "Areas refused", stats->failures);
}

static struct ksym_error *put_allocator(struct printer *printer,
					const struct ksym_analysis_run *run,
					enum ksym_kmem_allocator allocator)
{
	static const struct {
		void (*table)(struct printer *printer, const struct ksym_rows *rows, size_t shown);
		void (*summary)(const struct ksym_kmem_stats *stats, struct ksym_buf *out);
	} layouts[] = {
		[KSYM_KMEM_SLAB] = { put_slab_table, put_slab_summary },
		[KSYM_KMEM_PAGE] = { put_page_table, put_page_summary },
		[KSYM_KMEM_VMALLOC] = { put_vmalloc_table, put_vmalloc_summary },
	};
	const struct ksym_kmem_stats *stats = &printer->kmem->stats[allocator];

	if (!stats->event)
		return NULL;
	if (allocator == KSYM_KMEM_PAGE && run->tables.len)
		KSYM_TRY(put_gfp_legend(printer));
	ksym_vec_for_each(table, &run->tables) {
		KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;

		if (table->events.first != stats->event->index)
			continue;
		KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, &rows));
		layouts[allocator].table(printer, rows, KSYM_MIN(rows->rows.len, table->max_rows));
	}
	put_doubts(printer);
	layouts[allocator].summary(stats, printer->out);
	return NULL;
}

struct ksym_error *ksym_kmem_write(const struct ksym_analysis_run *run, bool raw_addresses,
				   struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct printer printer = { run->state, out, &text, raw_addresses };

	for (unsigned int i = 0; i < KSYM_KMEM_ALLOCATORS; i++)
		KSYM_TRY(put_allocator(&printer, run, i));
	KSYM_TRY_ALLOC(!text.failed);
	return NULL;
}
