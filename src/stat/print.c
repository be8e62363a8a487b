// SPDX-License-Identifier: MIT
#include "stat/print.h"

#include <inttypes.h>
#include <math.h>

#include "base/escape.h"

/* The widths of perf's columns. */
enum {
	COUNT_WIDTH = 18,
	NAME_WIDTH = 32,
	CGROUP_WIDTH = 16,
	FIGURE_WIDTH = 38,
	LONE_FIGURE_WIDTH = 20,
	TITLES_EVERY = 26, /* intervals */
};

static const struct {
	const char *title;
	int width;
	bool counts_readings;
} aggregations[KSYM_AGGREGATIONS] = {
	[KSYM_PER_CPU] = { "cpu", 6 },
	[KSYM_PER_SOCKET] = { "socket", 6, true },
	[KSYM_PER_DIE] = { "die", 12, true },
	[KSYM_PER_CLUSTER] = { "cluster", 20, true },
	[KSYM_PER_CACHE] = { "cache", 22, true },
	[KSYM_PER_CORE] = { "core", 18, true },
	[KSYM_PER_THREAD] = { "thread", 24 },
	[KSYM_PER_NODE] = { "node", 6, true },
};

/* One table: of an interval, or of a run. */
struct sheet {
	const struct ksym_stat_format *format;
	const struct ksym_counts *counts;
	const struct ksym_figures *figures;
	struct ksym_buf *out;
	const char *separator;
	bool is_text, is_interval, has_cgroups;
	uint64_t time;
	int unit_width;
};

static struct sheet make_sheet(const struct ksym_stat_printer *printer, struct ksym_buf *out)
{
	const struct ksym_stat_format *format = printer->format;
	struct sheet sheet = { format,
			       printer->counts,
			       &printer->figures,
			       out,
			       format->json ? NULL : format->separator,
			       .is_text = !format->json && !format->separator,
			       .unit_width = (int)strlen("unit") };

	ksym_vec_for_each(counter, &printer->counts->counters) {
		sheet.unit_width = KSYM_MAX(sheet.unit_width, (int)strlen(counter->unit));
		sheet.has_cgroups |= counter->cgroup != NULL;
	}
	return sheet;
}

/* Starts a member of a JSON object, with perf's blanks. */
static void put_key(const struct sheet *sheet, const char *key)
{
	struct ksym_buf *out = sheet->out;

	if (out->len && out->data[out->len - 1] != '{')
		ksym_buf_puts(out, ", ");
	ksym_buf_printf(out, "\"%s\" : ", key);
}

static void put_member(const struct sheet *sheet, const char *key, const char *text)
{
	put_key(sheet, key);
	ksym_buf_put_json(sheet->out, text);
}

static void put_time(const struct sheet *sheet)
{
	if (sheet->format->json)
		put_key(sheet, "interval");
	ksym_buf_printf(sheet->out, "%*" PRIu64 ".%09" PRIu64 "%s", sheet->is_text ? 6 : 0,
			sheet->time / KSYM_NSEC_PER_SEC, sheet->time % KSYM_NSEC_PER_SEC,
			sheet->is_text ? " " : sheet->separator ?: "");
}

static void put_aggregate(const struct sheet *sheet, size_t index, unsigned int readings)
{
	const struct ksym_stat_aggregate *aggregate = &sheet->counts->aggregates.at[index];
	enum ksym_aggregation kind = sheet->counts->aggregation;
	const char *after = sheet->separator ?: " ";
	char label[96];

	if (kind == KSYM_PER_THREAD)
		snprintf(label, sizeof(label), "%*s-%d", sheet->is_text ? 16 : 0, aggregate->label,
			 aggregate->key[0]);
	else if (kind == KSYM_PER_CPU && sheet->format->json)
		snprintf(label, sizeof(label), "%d", aggregate->key[0]);
	else
		snprintf(label, sizeof(label), "%s", aggregate->label);

	if (sheet->format->json) {
		put_member(sheet, aggregations[kind].title, label);
		if (aggregations[kind].counts_readings)
			ksym_buf_printf(sheet->out, ", \"counters\" : %u", readings);
		return;
	}
	ksym_buf_printf_printable(sheet->out, "%-*s", sheet->is_text ? aggregations[kind].width : 0,
				  label);
	ksym_buf_puts(sheet->out, after);
	if (aggregations[kind].counts_readings)
		ksym_buf_printf(sheet->out, "%*u%s", sheet->is_text ? 4 : 0, readings, after);
}

static void begin_line(const struct sheet *sheet, size_t counter, size_t aggregate)
{
	if (sheet->format->json)
		ksym_buf_putc(sheet->out, '{');
	if (sheet->is_interval)
		put_time(sheet);
	else if (sheet->separator && sheet->format->labels_summary)
		ksym_buf_printf(sheet->out, "summary%s", sheet->separator);
	if (sheet->counts->aggregation != KSYM_AGGREGATE_ALL)
		put_aggregate(sheet, aggregate,
			      ksym_counts_total(sheet->counts, counter, aggregate)->readings);
}

static void end_line(const struct sheet *sheet)
{
	ksym_buf_puts(sheet->out, sheet->format->json ? "}\n" : "\n");
}

static void put_cgroup(const struct sheet *sheet, const struct ksym_stat_counter *counter)
{
	if (sheet->format->json) {
		put_member(sheet, "cgroup", counter->cgroup ?: "");
		return;
	}
	ksym_buf_printf_printable(sheet->out, "%-*s", sheet->is_text ? CGROUP_WIDTH : 0,
				  counter->cgroup ?: "");
}

static void put_count(const struct sheet *sheet, const struct ksym_stat_counter *counter,
		      const struct ksym_stat_total *total)
{
	int decimals = sheet->format->json ? 6 : floor(counter->scale) < counter->scale ? 2 : 0;
	const char *separator = sheet->separator ?: " ";
	struct ksym_buf *out = sheet->out;
	char count[400];

	if (total->running)
		snprintf(count, sizeof(count), "%'.*f", decimals, total->count * counter->scale);
	else
		strcpy(count, counter->is_supported ? "<not counted>" : "<not supported>");

	if (sheet->format->json) {
		ksym_buf_puts(out, out->len && out->data[out->len - 1] != '{' ? ", " : "");
		ksym_buf_printf(out, "\"counter-value\" : \"%s\"", count);
		put_member(sheet, "unit", counter->unit);
		put_member(sheet, "event", counter->name);
	} else {
		ksym_buf_printf(out, "%*s%s", sheet->is_text ? COUNT_WIDTH : 0, count, separator);
		ksym_buf_printf_printable(out, "%-*s", sheet->is_text ? sheet->unit_width : 0,
					  counter->unit);
		ksym_buf_puts(out, separator);
		ksym_buf_printf_printable(out, "%-*s", sheet->is_text ? NAME_WIDTH : 0,
					  counter->name);
		ksym_buf_puts(out, sheet->has_cgroups ? separator : "");
	}
	if (sheet->has_cgroups)
		put_cgroup(sheet, counter);
}

static void put_spread(const struct sheet *sheet, double error, double mean)
{
	double percent = mean > 0 ? 100 * error / mean : 0;

	if (sheet->format->json)
		ksym_buf_printf(sheet->out, ", \"variance\" : %.2f", percent);
	else if (sheet->separator)
		ksym_buf_printf(sheet->out, "%s%.2f%%", sheet->separator, percent);
	else if (percent > 0)
		ksym_buf_printf(sheet->out, "  ( +-%6.2f%% )", percent);
}

/* How far a count can be trusted: its spread, and the share of the time in which it counted. */
static void put_quality(const struct sheet *sheet, const struct ksym_stat_total *total)
{
	bool is_partial = total->running < total->enabled;
	double percent = is_partial ? 100 * (double)total->running / (double)total->enabled : 100;

	if (sheet->format->with_spread)
		put_spread(sheet, total->error, total->count);
	if (sheet->format->json)
		ksym_buf_printf(sheet->out,
				", \"event-runtime\" : %" PRIu64 ", \"pcnt-running\" : %.2f",
				total->running, percent);
	else if (sheet->separator)
		ksym_buf_printf(sheet->out, "%s%" PRIu64 "%s%.2f", sheet->separator, total->running,
				sheet->separator, percent);
	else if (is_partial)
		ksym_buf_printf(sheet->out, "  (%.2f%%)", percent);
}

struct figure_text {
	double value;
	char title[64];
	char number[400]; /* empty if there is no value */
};

static struct figure_text describe_figure(const struct sheet *sheet,
					  const struct ksym_figure *figure, size_t aggregate)
{
	const struct ksym_metric *metric = figure->metric;
	struct figure_text text = { ksym_figure_value(figure, sheet->counts, aggregate) };

	snprintf(text.title, sizeof(text.title), "%s%s%s", metric->unit ?: "",
		 metric->unit ? "  " : "", metric->name);
	if (!isnan(text.value))
		snprintf(text.number, sizeof(text.number), "%.*f", metric->unit ? 1 : 2,
			 text.value);
	return text;
}

static void put_figure(const struct sheet *sheet, const struct ksym_figure *figure,
		       size_t aggregate)
{
	struct figure_text text = describe_figure(sheet, figure, aggregate);
	const struct ksym_metric *metric = figure->metric;
	bool is_bad = text.value < metric->bad_below ||
		      (metric->bad_above > 0 && text.value > metric->bad_above);
	size_t start = sheet->out->len;

	if (sheet->is_text) {
		ksym_buf_printf(sheet->out, " # %8s %s", *text.number ? text.number : "nan",
				text.title);
		if (sheet->out->len < start + FIGURE_WIDTH)
			ksym_buf_fill(sheet->out, ' ', start + FIGURE_WIDTH - sheet->out->len);
	} else if (sheet->separator) {
		ksym_buf_printf(sheet->out, "%s%s%s%s", sheet->separator, text.number,
				sheet->separator, text.title);
	} else {
		put_key(sheet, "metric-value");
		ksym_buf_printf(sheet->out, "\"%f\"", text.value);
		put_member(sheet, "metric-unit", text.title);
		if (*text.number && metric->bad_above + metric->bad_below > 0 &&
		    !sheet->format->no_thresholds)
			put_member(sheet, "metric-threshold", is_bad ? "bad" : "good");
	}
}

/* Leaves the columns of a count empty, for a counter's second figure. */
static void skip_count(const struct sheet *sheet)
{
	int fields = 4 + sheet->has_cgroups + sheet->format->with_spread;

	if (sheet->is_text)
		ksym_buf_printf(sheet->out, "%*s",
				COUNT_WIDTH + sheet->unit_width + NAME_WIDTH + 2 +
					(sheet->has_cgroups ? CGROUP_WIDTH + 1 : 0),
				"");
	while (sheet->separator && fields--)
		ksym_buf_puts(sheet->out, sheet->separator);
}

/* An uncore PMU, or one kind of core, has no readings on some CPUs. */
static bool has_row(const struct sheet *sheet, size_t index, size_t aggregate)
{
	const struct ksym_stat_total *total = ksym_counts_total(sheet->counts, index, aggregate);
	const struct ksym_stat_counter *counter = &sheet->counts->counters.at[index];

	if (counter->is_hidden || counter->merged_into != index)
		return false;
	if (sheet->format->hides_zeros)
		return total->count > 0 || (!counter->is_supported && !aggregate);
	return total->readings || !counter->is_supported || (!aggregate && !counter->readings.len);
}

static void put_row(const struct sheet *sheet, size_t index, size_t aggregate)
{
	const struct ksym_stat_total *total = ksym_counts_total(sheet->counts, index, aggregate);
	bool has_figure = false;

	if (!has_row(sheet, index, aggregate))
		return;
	begin_line(sheet, index, aggregate);
	put_count(sheet, &sheet->counts->counters.at[index], total);
	if (!sheet->is_text)
		put_quality(sheet, total);
	ksym_vec_for_each(figure, sheet->figures) {
		if (figure->counter != index)
			continue;
		if (has_figure) {
			end_line(sheet);
			begin_line(sheet, index, aggregate);
			skip_count(sheet);
		}
		put_figure(sheet, figure, aggregate);
		has_figure = true;
	}
	if (!has_figure && sheet->separator)
		ksym_buf_printf(sheet->out, "%s%s", sheet->separator, sheet->separator);
	if (sheet->is_text) {
		ksym_buf_fill(sheet->out, ' ', has_figure ? 0 : FIGURE_WIDTH);
		put_quality(sheet, total);
	}
	end_line(sheet);
}

/* With --metric-only, a hybrid CPU has each figure twice, so its title names the PMU. */
static struct figure_text describe_column(const struct sheet *sheet,
					  const struct ksym_figure *figure, size_t aggregate)
{
	const struct ksym_stat_counter *counter = &sheet->counts->counters.at[figure->counter];
	struct figure_text text = describe_figure(sheet, figure, aggregate);
	size_t len = strlen(text.title), pmu = strcspn(counter->name, "/");

	if (counter->core_type && counter->name[pmu])
		snprintf(text.title + len, sizeof(text.title) - len, " (%.*s)", (int)pmu,
			 counter->name);
	return text;
}

/* --metric-only: a line with the figures of the counters [first, end). */
static void put_figures_line(const struct sheet *sheet, size_t first, size_t end, size_t aggregate)
{
	begin_line(sheet, first, aggregate);
	if (sheet->has_cgroups) {
		put_cgroup(sheet, &sheet->counts->counters.at[first]);
		ksym_buf_puts(sheet->out, sheet->is_text ? " " : sheet->separator ?: "");
	}
	ksym_vec_for_each(figure, sheet->figures) {
		struct figure_text text;

		if (figure->counter < first || figure->counter >= end)
			continue;
		text = describe_column(sheet, figure, aggregate);
		if (sheet->is_text) {
			ksym_buf_printf(sheet->out, " %*s",
					KSYM_MAX((int)strlen(text.title), LONE_FIGURE_WIDTH),
					*text.number ? text.number : "nan");
		} else if (sheet->separator) {
			ksym_buf_printf(sheet->out, "%s%s", text.number, sheet->separator);
		} else {
			ksym_buf_puts(sheet->out,
				      ksym_ends_with(ksym_buf_string(sheet->out), "{") ? "" : ", ");
			ksym_buf_put_json(sheet->out, text.title);
			ksym_buf_printf(sheet->out, " : \"%s\"",
					*text.number ? text.number : "none");
		}
	}
	end_line(sheet);
}

/* The end of the counters that are printed together with the one at `first`. */
static size_t end_of_block(const struct sheet *sheet, size_t first)
{
	const struct ksym_stat_counter *counters = sheet->counts->counters.at;
	size_t end = first;

	while (end < sheet->counts->counters.len &&
	       (!sheet->format->cgroups_first ||
		ksym_streq(counters[end].cgroup ?: "", counters[first].cgroup ?: "")))
		end++;
	return end;
}

static void put_block(const struct sheet *sheet, size_t first, size_t end)
{
	size_t aggregates = sheet->counts->aggregates.len, counters = end - first;

	if (sheet->format->metric_only) {
		for (size_t i = 0; i < aggregates; i++)
			put_figures_line(sheet, first, end, i);
	} else if (aggregations[sheet->counts->aggregation].counts_readings) {
		for (size_t i = 0; i < aggregates * counters; i++)
			put_row(sheet, first + i % counters, i / counters);
	} else {
		for (size_t i = 0; i < aggregates * counters; i++)
			put_row(sheet, first + i / aggregates, i % aggregates);
	}
}

static void put_rows(const struct sheet *sheet)
{
	for (size_t first = 0, end; first < sheet->counts->counters.len; first = end) {
		end = end_of_block(sheet, first);
		put_block(sheet, first, end);
	}
}

static void put_title(const struct sheet *sheet, const char *title, int width)
{
	ksym_buf_printf(sheet->out, "%*s%s", sheet->is_text ? width : 0, title,
			sheet->separator ?: " ");
}

static void put_titles(const struct sheet *sheet)
{
	enum ksym_aggregation kind = sheet->counts->aggregation;
	size_t end = end_of_block(sheet, 0);

	if (sheet->format->json || (sheet->separator && !sheet->format->metric_only))
		return;
	if (sheet->is_interval)
		put_title(sheet, sheet->is_text ? "#           time" : "time", 0);
	if (kind == KSYM_PER_THREAD)
		put_title(sheet, sheet->is_text ? "comm-pid    " : "comm-pid",
			  aggregations[kind].width);
	else if (kind != KSYM_AGGREGATE_ALL)
		put_title(sheet, aggregations[kind].title, -aggregations[kind].width);
	if (aggregations[kind].counts_readings)
		put_title(sheet, "ctrs", 0);
	if (!sheet->format->metric_only) {
		ksym_buf_printf(sheet->out, "%*s %*s events\n", COUNT_WIDTH, "counts",
				sheet->unit_width, "unit");
		return;
	}

	if (sheet->has_cgroups)
		put_title(sheet, "cgroup", -CGROUP_WIDTH);
	ksym_buf_puts(sheet->out, sheet->is_text ? " " : "");
	ksym_vec_for_each(figure, sheet->figures) {
		struct figure_text text = describe_column(sheet, figure, 0);

		if (figure->counter < end) {
			ksym_buf_printf_printable(sheet->out, "%*s",
						  sheet->is_text ? LONE_FIGURE_WIDTH : 0,
						  text.title);
			ksym_buf_puts(sheet->out, sheet->separator ?: " ");
		}
	}
	ksym_buf_putc(sheet->out, '\n');
}

void ksym_stat_print_interval(struct ksym_stat_printer *printer, uint64_t time,
			      struct ksym_buf *out)
{
	struct sheet sheet = make_sheet(printer, out);
	locale_t before = uselocale(sheet.is_text ? printer->format->locale : 0);
	bool repeats_titles = sheet.is_text && printer->intervals % TITLES_EVERY == 0;

	sheet.is_interval = true;
	sheet.time = time;
	if (printer->format->clears_screen)
		ksym_buf_puts(out, "\033[H\033[2J");
	if (!printer->intervals++ || repeats_titles || printer->format->clears_screen)
		put_titles(&sheet);
	put_rows(&sheet);
	uselocale(before);
}

static void put_run_times(const struct sheet *sheet, const uint64_t *times)
{
	double mean = sheet->counts->run_time.mean;

	ksym_buf_puts(sheet->out, "       # Table of individual measurements:\n");
	for (size_t i = 0; i < (size_t)sheet->counts->run_time.count; i++) {
		double distance = (double)times[i] - mean;

		ksym_buf_printf(sheet->out, " %17.9f (%+.9f) ", (double)times[i] / 1e9,
				distance / 1e9);
		/* One more mark for each 5% of distance from the mean. */
		ksym_buf_fill(sheet->out, '#', 1 + (size_t)fmin(20 * fabs(distance) / mean, 40));
		ksym_buf_putc(sheet->out, '\n');
	}
	ksym_buf_puts(sheet->out, "\n       # Final result:\n");
}

static bool lacked_hardware_counter(const struct ksym_counts *counts)
{
	ksym_vec_for_each(counter, &counts->counters) {
		uint32_t type = counter->attr.type;

		if (counter->core_type || (type != PERF_TYPE_HARDWARE &&
					   type != PERF_TYPE_HW_CACHE && type != PERF_TYPE_RAW))
			continue;
		ksym_vec_for_each(reading, &counter->readings) {
			if (reading->now.enabled && !reading->now.running)
				return true;
		}
	}
	return false;
}

static void put_footer(const struct sheet *sheet, const struct ksym_stat_caption *caption)
{
	const struct ksym_counts *counts = sheet->counts;
	double error = ksym_spread_error(&counts->run_time);
	struct ksym_buf *out = sheet->out;

	ksym_buf_puts(out, counts->counters.len ? "\n" : "");
	if (sheet->format->with_spread) {
		if (caption->run_times)
			put_run_times(sheet, caption->run_times);
		ksym_buf_printf(out, " %17.9f +- %.9f seconds time elapsed", counts->elapsed / 1e9,
				error / 1e9);
		put_spread(sheet, error, counts->elapsed);
	} else {
		ksym_buf_printf(out, " %17.9f seconds time elapsed", counts->elapsed / 1e9);
		if (caption->has_cpu_times)
			ksym_buf_printf(out, "\n\n %17.9f seconds user\n %17.9f seconds sys\n",
					(double)caption->user_time / 1e9,
					(double)caption->system_time / 1e9);
	}
	ksym_buf_puts(out, "\n\n");
	if (caption->blames_watchdog && lacked_hardware_counter(counts))
		ksym_buf_puts(
			out, "Some events got no counter. The NMI watchdog holds one; to free it:\n"
			     "\tsudo sysctl kernel.nmi_watchdog=0\n");
}

void ksym_stat_print_run(const struct ksym_stat_printer *printer,
			 const struct ksym_stat_caption *caption, struct ksym_buf *out)
{
	struct sheet sheet = make_sheet(printer, out);
	locale_t before = uselocale(sheet.is_text ? printer->format->locale : 0);

	if (sheet.is_text) {
		ksym_buf_puts(out, "\n Performance counter stats for ");
		ksym_buf_put_printable(out, caption->target);
		if (printer->format->with_spread)
			ksym_buf_printf(out, " (%.0f runs)", printer->counts->run_time.count);
		ksym_buf_puts(out, ":\n\n");
	}
	if (printer->format->metric_only && (sheet.is_text || !printer->intervals))
		put_titles(&sheet);
	put_rows(&sheet);
	if (sheet.is_text)
		put_footer(&sheet, caption);
	uselocale(before);
}
