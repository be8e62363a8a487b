// SPDX-License-Identifier: MIT
#include "output/c2c.h"

#include <inttypes.h>

#include "output/columns.h"

enum {
	RULE_WIDTH = 49,
	NUMBER_WIDTH = 8,
};

#define OF(count) (UINT64_C(1) << KSYM_C2C_##count)
#define LLC_MISSES (OF(LOCAL_DRAM) | OF(REMOTE_DRAM) | OF(REMOTE_HIT) | OF(REMOTE_HITM))

struct total {
	const char *label;
	uint64_t counts; /* a bit for each enum ksym_c2c_count to add up */
	uint64_t whole;	 /* if set, it is given in percent of these */
};

static const struct total all_totals[] = {
	{ "Total records", OF(RECORDS) },
	{ "Locked Load/Store Operations", OF(LOCKED) },
	{ "Load Operations", OF(LOADS) },
	{ "Loads - uncacheable", OF(LOAD_UNCACHED) },
	{ "Loads - IO", OF(LOAD_IO) },
	{ "Loads - Miss", OF(LOAD_MISS) },
	{ "Loads - no mapping", OF(LOAD_NO_ADDRESS) },
	{ "Load Fill Buffer Hit", OF(FILL_BUFFER) },
	{ "Load L1D hit", OF(L1) },
	{ "Load L2D hit", OF(L2) },
	{ "Load LLC hit", OF(LLC) | OF(LOCAL_HITM) },
	{ "Load Local HITM", OF(LOCAL_HITM) },
	{ "Load Remote HITM", OF(REMOTE_HITM) },
	{ "Load Remote HIT", OF(REMOTE_HIT) },
	{ "Load Local DRAM", OF(LOCAL_DRAM) },
	{ "Load Remote DRAM", OF(REMOTE_DRAM) },
	{ "Load MESI State Exclusive", OF(EXCLUSIVE) },
	{ "Load MESI State Shared", OF(SHARED) },
	{ "Load LLC Misses", LLC_MISSES },
	{ "Load access blocked by data", OF(BLOCKED_BY_DATA) },
	{ "Load access blocked by address", OF(BLOCKED_BY_ADDRESS) },
	{ "Load HIT Local Peer", OF(LOCAL_PEER) },
	{ "Load HIT Remote Peer", OF(REMOTE_PEER) },
	{ "LLC Misses to Local DRAM", OF(LOCAL_DRAM), LLC_MISSES },
	{ "LLC Misses to Remote DRAM", OF(REMOTE_DRAM), LLC_MISSES },
	{ "LLC Misses to Remote cache (HIT)", OF(REMOTE_HIT), LLC_MISSES },
	{ "LLC Misses to Remote cache (HITM)", OF(REMOTE_HITM), LLC_MISSES },
	{ "Store Operations", OF(STORES) },
	{ "Store - uncacheable", OF(STORE_UNCACHED) },
	{ "Store - no mapping", OF(STORE_NO_ADDRESS) },
	{ "Store L1D Hit", OF(STORE_L1_HIT) },
	{ "Store L1D Miss", OF(STORE_L1_MISS) },
	{ "Store No available memory level", OF(STORE_NO_LEVEL) },
	{ "Unable to parse data source", OF(OTHER) },
	{ NULL },
};

static const struct total contended_totals[] = {
	{ "Load HITs on shared lines", OF(LOADS) },
	{ "Fill Buffer Hits on shared lines", OF(FILL_BUFFER) },
	{ "L1D hits on shared lines", OF(L1) },
	{ "L2D hits on shared lines", OF(L2) },
	{ "LLC hits on shared lines", OF(LLC) | OF(LOCAL_HITM) },
	{ "Load hits on peer cache or nodes", OF(PEER) },
	{ "Locked Access on shared lines", OF(LOCKED) },
	{ "Blocked Access on shared lines", OF(BLOCKED_BY_DATA) | OF(BLOCKED_BY_ADDRESS) },
	{ "Store HITs on shared lines", OF(STORES) },
	{ "Store L1D hits on shared lines", OF(STORE_L1_HIT) },
	{ "Store No available memory level", OF(STORE_NO_LEVEL) },
	{ "Total Merged records", OF(HITM) | OF(STORES) },
	{ NULL },
};

static void put_heading(struct ksym_buf *out, const char *title)
{
	ksym_buf_puts(out, out->len ? "\n" : "");
	ksym_buf_fill(out, '=', RULE_WIDTH);
	ksym_buf_printf(out, "\n%*s\n", (int)(RULE_WIDTH + strlen(title)) / 2, title);
	ksym_buf_fill(out, '=', RULE_WIDTH);
	ksym_buf_putc(out, '\n');
}

static uint64_t sum_of(const struct ksym_c2c_counts *counts, uint64_t which)
{
	uint64_t sum = 0;

	for (; which; which &= which - 1)
		sum += counts->of[__builtin_ctzll(which)];
	return sum;
}

static void put_totals(struct ksym_buf *out, const struct total *total,
		       const struct ksym_c2c_counts *counts)
{
	for (; total->label; total++) {
		uint64_t sum = sum_of(counts, total->counts);

		if (total->whole)
			ksym_buf_printf(out, "  %-34s: %10.1f%%\n", total->label,
					ksym_percent(sum, sum_of(counts, total->whole)));
		else
			ksym_buf_printf(out, "  %-34s: %10" PRIu64 "\n", total->label, sum);
	}
}

/* A table with narrow numbers. */
struct table {
	struct ksym_rows *rows;
	struct ksym_table_style style;
	struct ksym_columns columns;
};

static void table_free(struct table *table)
{
	ksym_rows_free(table->rows);
}

static struct ksym_error *table_init(struct table *table, const struct ksym_analysis_run *run,
				     enum ksym_c2c_table which)
{
	const struct ksym_view *view = &run->views[which];

	KSYM_TRY(ksym_rows_new(run->profile, view, run->tables.at[which].events, NULL,
			       &table->rows));
	for (size_t i = 0; i < view->columns.len; i++) {
		const struct ksym_column *column = view->columns.at[i].column;

		if (column->aggregate)
			table->style.widths[i] =
				(unsigned int)KSYM_MAX(strlen(column->title), (size_t)NUMBER_WIDTH);
	}
	ksym_columns_for_rows(&table->columns, table->rows, &table->style);
	return NULL;
}

static void put_titles(struct ksym_buf *out, const struct table *table)
{
	ksym_buf_puts(out, "#\n# ");
	ksym_columns_put_titles(&table->columns, out);
	ksym_buf_puts(out, "\n# ");
	ksym_columns_put_dots(&table->columns, out);
	ksym_buf_puts(out, "\n#\n");
}

static void put_row(struct ksym_buf *out, const struct table *table, size_t index)
{
	ksym_buf_puts(out, "  ");
	ksym_columns_put_row(&table->columns, table->rows, table->rows->rows.at[index], out);
	ksym_buf_putc(out, '\n');
}

/* As "; read by threads 7, 8 and 3 more". */
static void put_parties(struct ksym_buf *out, const char *verb,
			const struct ksym_c2c_parties *parties, bool by_cpu)
{
	if (!parties->count)
		return;
	ksym_buf_printf(out, "%s by %s%s", verb, by_cpu ? "CPU" : "thread",
			parties->count > 1 ? "s" : "");
	for (uint32_t i = 0; i < parties->count && i < KSYM_C2C_LISTED_PARTIES; i++)
		ksym_buf_printf(out, "%s %d", i ? "," : "", parties->first[i]);
	if (parties->count > KSYM_C2C_LISTED_PARTIES)
		ksym_buf_printf(out, " and %u more", parties->count - KSYM_C2C_LISTED_PARTIES);
}

static void put_line_summary(struct ksym_buf *out, const struct ksym_c2c_line *line, size_t index)
{
	static const char *const verdicts[] = { "; the samples do not tell false from true sharing",
						"; false sharing", "; true sharing",
						"; both false and true sharing" };
	bool all_named = true;

	ksym_vec_for_each(member, &line->members)
		all_named &= member->name != NULL;
	ksym_buf_printf(out, "\n  Line %zu at 0x%" PRIx64, index, line->address);
	if (line->pid >= 0)
		ksym_buf_printf(out, " in process %d", line->pid);
	if (line->members.len > 1)
		ksym_buf_printf(out, ": %zu different %s share it", line->members.len,
				all_named ? "members" : "offsets");
	ksym_buf_printf(out, "%s\n", verdicts[line->sharing]);

	ksym_vec_for_each(member, &line->members) {
		ksym_buf_printf(out, "    +0x%02x%s%s: ", member->offset, member->name ? " " : "",
				member->name ?: "");
		put_parties(out, "written", &member->writers, line->by_cpu);
		put_parties(out, member->writers.count ? "; read" : "read", &member->readers,
			    line->by_cpu);
		ksym_buf_putc(out, '\n');
	}
	ksym_buf_putc(out, '\n');
}

static struct ksym_error *put_tables(struct ksym_buf *out, const struct ksym_analysis_run *run)
{
	KSYM_AUTO(table_free) struct table lines = { 0 }, accesses = { 0 };
	const struct ksym_c2c *c2c = run->state;
	size_t current = SIZE_MAX;

	KSYM_TRY(table_init(&lines, run, KSYM_C2C_LINES));
	KSYM_TRY(table_init(&accesses, run, KSYM_C2C_ACCESSES));

	put_heading(out, "Shared Data Cache Line Table");
	put_titles(out, &lines);
	for (size_t i = 0; i < lines.rows->rows.len; i++)
		put_row(out, &lines, i);

	put_heading(out, "Shared Cache Line Distribution Pareto");
	put_titles(out, &accesses);
	for (size_t i = 0; i < accesses.rows->rows.len; i++) {
		const struct ksym_row *row = accesses.rows->rows.at[i];
		size_t index = (size_t)ksym_row_key(accesses.rows->view, row, "index")->number;

		if (index != current)
			put_line_summary(out, c2c->lines.at[index], index);
		current = index;
		put_row(out, &accesses, i);
	}
	return NULL;
}

struct ksym_error *ksym_c2c_write(const struct ksym_analysis_run *run, struct ksym_buf *out)
{
	const struct ksym_c2c *c2c = run->state;
	const uint64_t *total = c2c->totals.of;

	put_heading(out, "Trace Event Information");
	put_totals(out, all_totals, &c2c->totals);
	put_heading(out, "Global Shared Cache Line Event Information");
	ksym_buf_printf(out, "  %-34s: %10zu\n", "Total Shared Cache Lines", c2c->contended_count);
	put_totals(out, contended_totals, &c2c->contended_totals);
	if (c2c->totals_only)
		return NULL;
	if (c2c->shown_count)
		return put_tables(out, run);
	if (total[KSYM_C2C_RECORDS] && total[KSYM_C2C_OTHER] == total[KSYM_C2C_RECORDS])
		ksym_buf_puts(out, "\nNo sample is known to be a load or a store, so none can show "
				   "contention; record with 'ksym c2c record'.\n");
	else
		ksym_buf_puts(
			out,
			"\nNo cache line has contended loads of the kind that --display counts.\n");
	return NULL;
}
