// SPDX-License-Identifier: MIT
/* The tables of `sched stats`: the mean of all CPUs, and then each CPU, with its domains. */
#include <inttypes.h>

#include "base/escape.h"
#include "stat/schedstat.h"

enum {
	RULE_WIDTH = 100,
	NAME_WIDTH = 40,
	ALL_CPUS = -1,
	OTHER_FIELDS = 12, /* of a domain, after its three kinds of load balancing */
};

/* The kernel's names, as in Documentation/scheduler/sched-stats.rst. */
static const struct cpu_field {
	const char *name;
	size_t part_of; /* the field of which it is shown as a share, or 0 */
} cpu_fields[KSYM_SCHEDSTAT_CPU_FIELDS] = {
	{ "yld_count" },       { "array_exp" },	   { "sched_count" },
	{ "sched_goidle", 2 }, { "ttwu_count" },   { "ttwu_local", 4 },
	{ "rq_cpu_time" },     { "run_delay", 6 }, { "pcount" },
};

static const char *const other_fields[OTHER_FIELDS] = {
	"alb_count",	"alb_failed",	    "alb_pushed",	"sbe_count",
	"sbe_balanced", "sbe_pushed",	    "sbf_count",	"sbf_balanced",
	"sbf_pushed",	"ttwu_wake_remote", "ttwu_move_affine", "ttwu_move_balance",
};

static void put_name(unsigned int version, int32_t domain, size_t field, struct ksym_buf *out)
{
	static const char *const balancing[][11] = {
		{ "count", "balanced", "failed", "imbalance", "gained", "hot_gained", "nobusyq",
		  "nobusyg" },
		{ "count", "balanced", "failed", "imbalance_load", "imbalance_util",
		  "imbalance_task", "imbalance_misfit", "gained", "hot_gained", "nobusyq",
		  "nobusyg" },
	};
	static const char *const states[][3] = { { "idle", "busy", "newidle" },
						 { "busy", "idle", "newidle" } };
	size_t each = (ksym_schedstat_field_count(version, 0) - OTHER_FIELDS) / 3, start = out->len;

	if (domain == KSYM_SCHEDSTAT_OF_CPU)
		ksym_buf_puts(out, cpu_fields[field].name);
	else if (field >= 3 * each)
		ksym_buf_puts(out, other_fields[field - 3 * each]);
	else
		ksym_buf_printf(out, "%s_lb_%s", states[version >= 16][field / each],
				balancing[version >= 17][field % each]);
	ksym_buf_fill(out, ' ', NAME_WIDTH - KSYM_MIN(out->len - start, (size_t)NAME_WIDTH));
	ksym_buf_putc(out, ':');
}

/* How the counters of one line grew, or the mean of several lines. */
struct change {
	const struct ksym_schedstat_line *line; /* the first; NULL if there is none */
	uint64_t jiffies, counts[KSYM_SCHEDSTAT_MAX_FIELDS];
};

static void add_line(struct change *sum, const struct ksym_schedstat_line *line)
{
	sum->line = sum->line ?: line;
	sum->jiffies = line->jiffies[1] - line->jiffies[0];
	for (size_t i = 0; i < KSYM_SCHEDSTAT_MAX_FIELDS; i++) {
		uint64_t growth = line->values[1][i] - line->values[0][i];

		sum->counts[i] +=
			ksym_schedstat_is_wide(line->domain, i) ? growth : (uint32_t)growth;
	}
}

static bool is_shown(const struct ksym_schedstat_line *line, const struct ksym_intervals *cpus)
{
	return line && line->readings == 2 && (!cpus->len || ksym_intervals_hold(cpus, line->cpu));
}

static struct change change_of(const struct ksym_schedstat *stats,
			       const struct ksym_intervals *cpus, int64_t cpu, int32_t domain)
{
	struct change change = { 0 };
	uint64_t count = 0;

	if (cpu != ALL_CPUS) {
		const struct ksym_schedstat_line *line =
			ksym_schedstat_find(stats, (uint32_t)cpu, domain);

		if (is_shown(line, cpus))
			add_line(&change, line);
		return change;
	}
	ksym_vec_for_each(line, &stats->lines) {
		if ((*line)->domain == domain && is_shown(*line, cpus)) {
			add_line(&change, *line);
			count++;
		}
	}
	for (size_t i = 0; count && i < KSYM_SCHEDSTAT_MAX_FIELDS; i++)
		change.counts[i] /= count;
	return change;
}

static void put_rule(struct ksym_buf *out)
{
	ksym_buf_fill(out, '-', RULE_WIDTH);
	ksym_buf_putc(out, '\n');
}

static void put_title(const struct ksym_schedstat_line *line, int64_t cpu, bool is_diff,
		      struct ksym_buf *out)
{
	bool is_domain = line->domain != KSYM_SCHEDSTAT_OF_CPU;

	if (cpu == ALL_CPUS)
		ksym_buf_puts(out, "CPU: <ALL CPUS SUMMARY>");
	else
		ksym_buf_printf(out, "CPU: %" PRId64, cpu);
	if (is_domain && line->name)
		ksym_buf_printf_printable(out, " | DOMAIN: %s", line->name);
	else if (is_domain)
		ksym_buf_printf(out, " | DOMAIN: %d", line->domain);
	if (is_domain && line->cpus && cpu != ALL_CPUS)
		ksym_buf_printf_printable(out, " | DOMAIN_CPUS: %s", line->cpus);
	ksym_buf_putc(out, '\n');
	put_rule(out);
	if (is_diff)
		ksym_buf_printf(out, "%-*s %14s %15s %14s\n", NAME_WIDTH, "DESC", "COUNT1",
				"COUNT2", "PCT_CHANGE");
	else
		ksym_buf_printf(out, "%-*s %14s %14s\n", NAME_WIDTH, "DESC", "COUNT",
				is_domain ? "AVG_JIFFIES" : "PCT_CHANGE");
	put_rule(out);
}

/* Only some counters of load balancing count occasions; the others sum up loads or tasks. */
static bool counts_occasions(unsigned int version, size_t field)
{
	size_t each = (ksym_schedstat_field_count(version, 0) - OTHER_FIELDS) / 3;

	return field < 3 * each && (field % each < 3 || field % each >= each - 2);
}

static void put_figures(unsigned int version, const struct change *change,
			const struct change *other, size_t field, struct ksym_buf *out)
{
	bool is_domain = change->line->domain != KSYM_SCHEDSTAT_OF_CPU;
	uint64_t count = change->counts[field];
	uint64_t whole = is_domain || !cpu_fields[field].part_of
				 ? 0
				 : change->counts[cpu_fields[field].part_of];

	ksym_buf_printf(out, "%14" PRIu64, count);
	if (other)
		ksym_buf_printf(out, ", %14" PRIu64, other->counts[field]);
	if (other && count)
		ksym_buf_printf(out, "  | %9.2f%% |",
				100 * ((double)other->counts[field] / (double)count - 1));
	else if (!other && whole)
		ksym_buf_printf(out, "  ( %9.2f%% )", 100 * (double)count / (double)whole);
	else if (!other && is_domain && count && counts_occasions(version, field))
		ksym_buf_printf(out, "  $ %10.2f $", (double)change->jiffies / (double)count);
	ksym_buf_putc(out, '\n');
}

/* Gives false if either run lacks the line. */
static bool put_table(const struct ksym_schedstat *stats, const struct ksym_schedstat *other,
		      const struct ksym_intervals *cpus, int64_t cpu, int32_t domain,
		      struct ksym_buf *out)
{
	struct change first = change_of(stats, cpus, cpu, domain);
	struct change second = other ? change_of(other, cpus, cpu, domain) : first;

	if (!first.line || !second.line)
		return false;
	put_title(first.line, cpu, other, out);
	for (size_t i = 0; i < ksym_schedstat_field_count(stats->version, domain); i++) {
		put_name(stats->version, domain, i, out);
		put_figures(stats->version, &first, other ? &second : NULL, i, out);
	}
	put_rule(out);
	return true;
}

struct ksym_error *ksym_schedstat_print(const struct ksym_schedstat *stats,
					const struct ksym_schedstat *other,
					const struct ksym_intervals *cpus, struct ksym_buf *out)
{
	struct change first = change_of(stats, cpus, ALL_CPUS, KSYM_SCHEDSTAT_OF_CPU);
	struct change second =
		other ? change_of(other, cpus, ALL_CPUS, KSYM_SCHEDSTAT_OF_CPU) : first;

	if (other && other->version != stats->version)
		return ksym_error_new("counters of versions %u and %u cannot be compared",
				      stats->version, other->version);
	if (!first.line || !second.line)
		return ksym_error_new(
			"none of the CPUs has counters from both the start and the end");

	ksym_buf_puts(out, "Description\n");
	put_rule(out);
	ksym_buf_puts(out,
		      "DESC         -> the kernel's name for the counter\n"
		      "COUNT        -> by how much it grew; in the summary, on the mean CPU\n");
	ksym_buf_puts(
		out, other ? "PCT_CHANGE   -> from the first recording to the second\n"
			   : "PCT_CHANGE   -> its share of sched_count, ttwu_count or rq_cpu_time\n"
			     "AVG_JIFFIES  -> the mean time between two occasions\n");
	put_rule(out);
	ksym_buf_printf(out, "\n%-*s:%14" PRIu64, NAME_WIDTH, "Time elapsed (in jiffies)",
			first.jiffies);
	if (other)
		ksym_buf_printf(out, ", %14" PRIu64, second.jiffies);
	ksym_buf_putc(out, '\n');
	put_rule(out);

	for (int32_t domain = KSYM_SCHEDSTAT_OF_CPU;
	     put_table(stats, other, cpus, ALL_CPUS, domain, out);)
		domain++;
	ksym_vec_for_each(line, &stats->lines)
		put_table(stats, other, cpus, (*line)->cpu, (*line)->domain, out);
	return NULL;
}
