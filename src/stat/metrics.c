// SPDX-License-Identifier: MIT
#include "stat/metrics.h"

#include <math.h>

#include "perfdata/event_name.h"

/* Operands that are no fixed event. CLOCK is cpu-clock or task-clock. */
static const char CLOCK[] = "clock", ELAPSED[] = "elapsed";

#define NONE SIZE_MAX
#define MISS_RATE(name, what, detail, misses, accesses)                                  \
	{                                                                                \
		name, "Share of " what " that miss", detail, misses, accesses, 100, "%", \
			.bad_above = 5                                                   \
	}

/* In the order in which perf shows them. */
const struct ksym_metric ksym_metrics[] = {
	{ "cs_per_second", "Context switches in a second of CPU time", 0, "context-switches", CLOCK,
	  1e9, "cs/sec" },
	{ "migrations_per_second", "Moves to another CPU in a second of CPU time", 0,
	  "cpu-migrations", CLOCK, 1e9, "migrations/sec" },
	{ "page_faults_per_second", "Page faults in a second of CPU time", 0, "page-faults", CLOCK,
	  1e9, "faults/sec" },
	{ "CPUs_utilized", "CPU time over elapsed time", 0, CLOCK, ELAPSED, 1, "CPUs" },
	MISS_RATE("branch_miss_rate", "branch predictions", 0, "branch-misses", "branches"),
	{ "branch_frequency", "Millions of branches in a second of CPU time", 0, "branches", CLOCK,
	  1e3, "M/sec" },
	{ "cycles_frequency", "Cycles in a nanosecond of CPU time", 0, "cpu-cycles", CLOCK, 1,
	  "GHz" },
	{ "insn_per_cycle", "Instructions over cycles", 0, "instructions", "cpu-cycles", 1,
	  "instructions", .bad_below = 1 },
	{ "frontend_cycles_idle", "Share of cycles in which the front end stalls", 0,
	  "stalled-cycles-frontend", "cpu-cycles", 1, .bad_above = 0.1 },
	{ "backend_cycles_idle", "Share of cycles in which the back end stalls", 0,
	  "stalled-cycles-backend", "cpu-cycles", 1, .bad_above = 0.2 },
	{ "stalled_cycles_per_instruction",
	  "Stalls of the front or back end, whichever are more, over instructions", 0,
	  "stalled-cycles-frontend", "instructions", 1, .other_event = "stalled-cycles-backend" },
	MISS_RATE("l1d_miss_rate", "loads from the L1 data cache", 1, "L1-dcache-load-misses",
		  "L1-dcache-loads"),
	MISS_RATE("llc_miss_rate", "loads from the last-level cache", 1, "LLC-load-misses",
		  "LLC-loads"),
	MISS_RATE("l1i_miss_rate", "loads from the L1 instruction cache", 2,
		  "L1-icache-load-misses", "L1-icache-loads"),
	MISS_RATE("dtlb_miss_rate", "loads from the data TLB", 2, "dTLB-load-misses", "dTLB-loads"),
	MISS_RATE("itlb_miss_rate", "loads from the instruction TLB", 2, "iTLB-load-misses",
		  "iTLB-loads"),
	MISS_RATE("l1_prefetch_miss_rate", "prefetches into the L1 data cache", 3,
		  "L1-dcache-prefetch-misses", "L1-dcache-prefetches"),
	{ 0 },
};

static uint32_t bit_of(const struct ksym_metric *metric)
{
	return UINT32_C(1) << (metric - ksym_metrics);
}

const char *ksym_metric_group(const struct ksym_metric *metric)
{
	static const char *const groups[] = { "Default", "Default2", "Default3", "Default4" };

	return groups[metric->detail];
}

uint32_t ksym_metrics_of_detail(unsigned int detail)
{
	uint32_t set = 0;

	for (const struct ksym_metric *metric = ksym_metrics; metric->name; metric++)
		set |= metric->detail == detail ? bit_of(metric) : 0;
	return set;
}

struct ksym_error *ksym_metrics_parse(const char *list, uint32_t *set)
{
	KSYM_AUTO(ksym_freep) char *copy = strdup(list);
	char *rest = copy, *name;

	KSYM_TRY_ALLOC(copy);
	while ((name = strsep(&rest, ","))) {
		uint32_t found = 0;

		for (const struct ksym_metric *metric = ksym_metrics; metric->name; metric++) {
			if (!strcasecmp(name, metric->name) ||
			    !strcasecmp(name, ksym_metric_group(metric)))
				found |= bit_of(metric);
		}
		if (!found)
			return ksym_error_new("there is no metric '%s': ksym has none of the "
					      "vendors'; see 'ksym list metric'",
					      name);
		*set |= found;
	}
	return NULL;
}

/* The generic event that this is, if any. A core PMU may count it by a code of its own. */
static struct ksym_generic_event identify(const struct perf_event_attr *attr, const char *name,
					  bool is_core)
{
	struct ksym_generic_event event = { .type = attr->type,
					    .config = attr->config & PERF_HW_EVENT_MASK };
	const char *slash = strchr(name, '/');
	char word[sizeof(event.name)];

	if (attr->type >= PERF_TYPE_RAW && slash) {
		snprintf(word, sizeof(word), "%.*s", (int)strcspn(slash + 1, "/"), slash + 1);
		if (!is_core || !ksym_generic_event_find(word, &event))
			event.type = PERF_TYPE_RAW;
	}
	return event;
}

static bool is_operand(const struct ksym_generic_event *event,
		       const struct ksym_generic_event *operand)
{
	bool are_clocks = event->type == PERF_TYPE_SOFTWARE &&
			  event->config <= PERF_COUNT_SW_TASK_CLOCK &&
			  operand->config <= PERF_COUNT_SW_TASK_CLOCK;

	return event->type == operand->type && (event->config == operand->config || are_clocks);
}

static struct ksym_generic_event operand_named(const char *name)
{
	struct ksym_generic_event operand = { .type = PERF_TYPE_MAX };

	if (name && name != ELAPSED)
		ksym_generic_event_find(name == CLOCK ? "task-clock" : name, &operand);
	return operand;
}

static struct ksym_error *add_operand(struct ksym_events *events, const char *name,
				      bool counts_cpus)
{
	struct ksym_generic_event operand = operand_named(name);

	if (!name || name == ELAPSED)
		return NULL;
	ksym_vec_for_each(event, &events->list) {
		struct ksym_generic_event known =
			identify(&event->attr, event->name, event->pmu && event->pmu->is_core);

		if (is_operand(&known, &operand) && !event->terms.names_levels &&
		    !event->terms.names_machine && !event->cgroup)
			return NULL;
	}
	if (name == CLOCK)
		name = counts_cpus ? "cpu-clock" : "task-clock";
	return ksym_events_parse(events, name);
}

struct ksym_error *ksym_metrics_add_events(uint32_t set, bool counts_cpus,
					   struct ksym_events *events)
{
	bool needs_clock = false;

	for (const struct ksym_metric *metric = ksym_metrics; metric->name; metric++) {
		if (!(set & bit_of(metric)))
			continue;
		KSYM_TRY(add_operand(events, metric->event, counts_cpus));
		KSYM_TRY(add_operand(events, metric->other_event, counts_cpus));
		if (metric->divisor == CLOCK)
			needs_clock = true;
		else
			KSYM_TRY(add_operand(events, metric->divisor, counts_cpus));
	}
	return needs_clock ? add_operand(events, CLOCK, counts_cpus) : NULL;
}

static bool is_shown(const struct ksym_counts *counts, size_t index)
{
	return counts->counters.at[index].merged_into == index &&
	       !counts->counters.at[index].is_hidden;
}

static bool count_same_code(const struct ksym_stat_counter *a, const struct ksym_stat_counter *b)
{
	return a->core_type == b->core_type && a->attr.exclude_user == b->attr.exclude_user &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel &&
	       a->attr.exclude_host == b->attr.exclude_host &&
	       a->attr.exclude_idle == b->attr.exclude_idle;
}

/* The nearest counter of an operand that covers what the counter at `index` covers. */
static size_t find_partner(const struct ksym_counts *counts, size_t index, const char *name)
{
	const struct ksym_stat_counter *own = &counts->counters.at[index];
	struct ksym_generic_event operand = operand_named(name);
	size_t best = NONE;

	for (size_t i = 0; i < counts->counters.len; i++) {
		const struct ksym_stat_counter *counter = &counts->counters.at[i];
		struct ksym_generic_event event =
			identify(&counter->attr, counter->name, counter->core_type);

		if (is_shown(counts, i) && is_operand(&event, &operand) &&
		    ksym_streq(own->cgroup ?: "", counter->cgroup ?: "") &&
		    (name == CLOCK || count_same_code(own, counter)) &&
		    (best == NONE || i < index || (best < index && i - index < index - best)))
			best = i;
	}
	return best;
}

/* Fills in the other counters of a figure. False if it does not belong in this counter's row. */
static bool complete_figure(const struct ksym_counts *counts,
			    const struct ksym_generic_event *operands, struct ksym_figure *figure)
{
	const struct ksym_stat_counter *counter = &counts->counters.at[figure->counter];
	struct ksym_generic_event event =
		identify(&counter->attr, counter->name, counter->core_type);
	const struct ksym_metric *metric = figure->metric;

	if (is_operand(&event, &operands[0]))
		figure->other = find_partner(counts, figure->counter, metric->other_event);
	else if (!is_operand(&event, &operands[1]) ||
		 find_partner(counts, figure->counter, metric->event) != NONE)
		return false;
	figure->divisor = find_partner(counts, figure->counter, metric->divisor);
	return figure->divisor != NONE || metric->divisor == ELAPSED;
}

static int compare_figures(const void *a, const void *b)
{
	const struct ksym_figure *left = a, *right = b;

	return KSYM_COMPARE(left->counter, right->counter)
		       ?: KSYM_COMPARE(left->metric, right->metric);
}

struct ksym_error *ksym_figures_find(const struct ksym_counts *counts, uint32_t wanted,
				     uint32_t welcome, struct ksym_figures *out)
{
	const struct ksym_stat_counter *counters = counts->counters.at;

	for (const struct ksym_metric *metric = ksym_metrics; metric->name; metric++) {
		struct ksym_generic_event operands[2];

		if (!((wanted | welcome) & bit_of(metric)))
			continue;
		operands[0] = operand_named(metric->event);
		operands[1] = operand_named(metric->other_event);
		for (size_t i = 0; i < counts->counters.len; i++) {
			struct ksym_figure figure = { metric, i, NONE, NONE };

			if (!is_shown(counts, i) || !complete_figure(counts, operands, &figure))
				continue;
			if ((wanted & bit_of(metric)) ||
			    (counters[i].is_supported &&
			     (figure.divisor == NONE || counters[figure.divisor].is_supported)))
				KSYM_TRY_ALLOC(ksym_vec_push(out, figure));
		}
	}
	ksym_vec_sort(out, compare_figures);
	return NULL;
}

static double count_of(const struct ksym_counts *counts, size_t counter, size_t aggregate)
{
	const struct ksym_stat_total *total =
		counter == NONE ? NULL : ksym_counts_total(counts, counter, aggregate);

	return total && total->running ? total->count : NAN;
}

double ksym_figure_value(const struct ksym_figure *figure, const struct ksym_counts *counts,
			 size_t aggregate)
{
	const struct ksym_metric *metric = figure->metric;
	double count = fmax(count_of(counts, figure->counter, aggregate),
			    count_of(counts, figure->other, aggregate));
	double divisor = count_of(counts, figure->divisor, aggregate);

	if (metric->divisor == ELAPSED) {
		divisor = counts->elapsed;
	} else if (counts->counters.at[figure->counter].core_type) {
		/* The divisor may stand for the time on all kinds of cores, and the count for one.
		 */
		divisor *= ksym_counts_total(counts, figure->counter, aggregate)->time /
			   ksym_counts_total(counts, figure->divisor, aggregate)->time;
	}
	return divisor > 0 && !isnan(count) ? metric->factor * count / divisor : NAN;
}
