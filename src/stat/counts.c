// SPDX-License-Identifier: MIT
#include "stat/counts.h"

#include <math.h>

struct ksym_stat_runs {
	struct ksym_spread count, time, enabled, running;
};

/* Welford's method, which stays exact where the values are large and close. */
void ksym_spread_add(struct ksym_spread *spread, double value)
{
	double distance = value - spread->mean;

	spread->mean += distance / ++spread->count;
	spread->squares += distance * (value - spread->mean);
}

double ksym_spread_error(const struct ksym_spread *spread)
{
	return spread->count < 2 ? 0 : sqrt(spread->squares / (spread->count - 1) / spread->count);
}

struct ksym_stat_counter *ksym_counts_add(struct ksym_counts *counts, const char *name,
					  const struct perf_event_attr *attr)
{
	bool is_clock =
		attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						     attr->config == PERF_COUNT_SW_TASK_CLOCK);
	struct ksym_stat_counter counter = { .name = name,
					     .unit = is_clock ? "msec" : "",
					     .scale = is_clock ? 1e-6 : 1,
					     .attr = *attr,
					     .merged_into = counts->counters.len,
					     .sibling = counts->counters.len,
					     .is_supported = true };

	return ksym_vec_push(&counts->counters, counter) ? ksym_vec_last(&counts->counters) : NULL;
}

void ksym_counts_join_siblings(struct ksym_counts *counts, size_t first, size_t later)
{
	counts->counters.at[later].sibling = counts->counters.at[first].sibling;
	counts->counters.at[first].sibling = later;
}

int ksym_stat_readings_compare(const void *a, const void *b)
{
	const struct ksym_stat_reading *left = a, *right = b;

	return KSYM_COMPARE(left->cpu, right->cpu) ?: KSYM_COMPARE(left->tid, right->tid);
}

struct ksym_stat_reading *ksym_stat_reading_find(const struct ksym_stat_counter *counter, int cpu,
						 int tid)
{
	struct ksym_stat_reading key = { .cpu = cpu, .tid = tid };

	return counter->readings.len ? bsearch(&key, counter->readings.at, counter->readings.len,
					       sizeof(key), ksym_stat_readings_compare)
				     : NULL;
}

static struct ksym_stat_aggregate aggregate_of_cpu(enum ksym_aggregation aggregation,
						   const struct ksym_cpu_topology *cpu)
{
	switch (aggregation) {
	case KSYM_PER_SOCKET:
		return (struct ksym_stat_aggregate){ { cpu->socket } };
	case KSYM_PER_DIE:
		return (struct ksym_stat_aggregate){ { cpu->socket, cpu->die } };
	case KSYM_PER_CLUSTER:
		return (struct ksym_stat_aggregate){ { cpu->socket, cpu->die, cpu->cluster } };
	case KSYM_PER_CACHE:
		return (struct ksym_stat_aggregate){ { cpu->socket, cpu->die, cpu->cache_level,
						       cpu->cache } };
	case KSYM_PER_CORE:
		/* Arm numbers the cores of each cluster from 0. */
		return (struct ksym_stat_aggregate){ { cpu->socket, cpu->die, cpu->cluster,
						       cpu->core } };
	case KSYM_PER_NODE:
		return (struct ksym_stat_aggregate){ { cpu->node } };
	default:
		return (struct ksym_stat_aggregate){ { cpu->cpu } };
	}
}

static void label_cpus(enum ksym_aggregation aggregation, struct ksym_stat_aggregate *aggregate)
{
	const size_t size = sizeof(aggregate->label);
	const int *key = aggregate->key;
	char *label = aggregate->label;

	if (aggregation == KSYM_PER_SOCKET)
		snprintf(label, size, "S%d", key[0]);
	else if (aggregation == KSYM_PER_DIE)
		snprintf(label, size, "S%d-D%d", key[0], key[1]);
	else if (aggregation == KSYM_PER_CLUSTER)
		snprintf(label, size, "S%d-D%d-CLS%d", key[0], key[1], key[2]);
	else if (aggregation == KSYM_PER_CACHE)
		snprintf(label, size, "S%d-D%d-L%d-ID%d", key[0], key[1], key[2], key[3]);
	else if (aggregation == KSYM_PER_CORE)
		snprintf(label, size, "S%d-D%d-C%d", key[0], key[1], key[3]);
	else
		snprintf(label, size, "%s%d", aggregation == KSYM_PER_NODE ? "N" : "CPU", key[0]);
}

static int compare_aggregates(const void *a, const void *b)
{
	const struct ksym_stat_aggregate *left = a, *right = b;
	int order = 0;

	for (size_t i = 0; !order && i < ARRAY_SIZE(left->key); i++)
		order = KSYM_COMPARE(left->key[i], right->key[i]);
	return order;
}

static struct ksym_error *list_aggregates(struct ksym_counts *counts)
{
	if (counts->aggregation == KSYM_AGGREGATE_ALL) {
		KSYM_TRY_ALLOC(
			ksym_vec_push(&counts->aggregates, (struct ksym_stat_aggregate){ 0 }));
	} else if (counts->aggregation == KSYM_PER_THREAD) {
		ksym_vec_for_each(thread, &counts->threads) {
			struct ksym_stat_aggregate aggregate = { { thread->tid } };

			memcpy(aggregate.label, thread->comm, sizeof(thread->comm));
			KSYM_TRY_ALLOC(ksym_vec_push(&counts->aggregates, aggregate));
		}
	} else {
		ksym_vec_for_each(cpu, &counts->cpus) {
			KSYM_TRY_ALLOC(ksym_vec_push(&counts->aggregates,
						     aggregate_of_cpu(counts->aggregation, cpu)));
			label_cpus(counts->aggregation, ksym_vec_last(&counts->aggregates));
		}
	}
	return NULL;
}

struct ksym_error *ksym_counts_arrange(struct ksym_counts *counts)
{
	size_t kept = 0, size;

	KSYM_TRY(list_aggregates(counts));
	ksym_vec_sort(&counts->aggregates, compare_aggregates);
	ksym_vec_for_each(aggregate, &counts->aggregates) {
		if (!kept || compare_aggregates(&counts->aggregates.at[kept - 1], aggregate))
			counts->aggregates.at[kept++] = *aggregate;
	}
	counts->aggregates.len = kept;

	size = counts->counters.len * kept + 1;
	KSYM_TRY_ALLOC(counts->totals = calloc(size, sizeof(*counts->totals)));
	KSYM_TRY_ALLOC(counts->runs = calloc(size, sizeof(*counts->runs)));
	return NULL;
}

static const struct ksym_stat_aggregate *aggregate_of(const struct ksym_counts *counts,
						      const struct ksym_stat_reading *reading)
{
	struct ksym_stat_aggregate key = { { reading->tid } };

	if (counts->aggregation == KSYM_AGGREGATE_ALL || !counts->aggregates.len)
		return counts->aggregates.at;
	if (counts->aggregation != KSYM_PER_THREAD) {
		size_t at = ksym_topology_find(&counts->cpus, reading->cpu);

		if (at == counts->cpus.len)
			return NULL;
		key = aggregate_of_cpu(counts->aggregation, &counts->cpus.at[at]);
	}
	return bsearch(&key, counts->aggregates.at, counts->aggregates.len, sizeof(key),
		       compare_aggregates);
}

static uint64_t growth(uint64_t before, uint64_t now)
{
	return now > before ? now - before : 0;
}

static struct ksym_stat_value value_of(const struct ksym_stat_counter *counter,
				       const struct ksym_stat_reading *reading, bool of_interval)
{
	const struct ksym_stat_value *before = &reading->before, *now = &reading->now;

	if (!of_interval)
		return *now;
	return (struct ksym_stat_value){
		counter->is_snapshot ? now->count : growth(before->count, now->count),
		growth(before->enabled, now->enabled),
		growth(before->running, now->running),
	};
}

/*
 * A task's event on one core PMU does not run while the task is on another kind of core. That is
 * no multiplexing: a count is scaled only for the time in which none of its siblings ran either.
 */
static double running_with_siblings(const struct ksym_counts *counts, size_t index,
				    const struct ksym_stat_reading *own, bool of_interval)
{
	double running = 0;
	size_t at = index;

	do {
		const struct ksym_stat_counter *counter = &counts->counters.at[at];
		const struct ksym_stat_reading *reading =
			at == index ? own : ksym_stat_reading_find(counter, own->cpu, own->tid);

		if (reading)
			running += (double)value_of(counter, reading, of_interval).running;
		at = counter->sibling;
	} while (at != index);
	return running;
}

/*
 * All members of a group take one factor, also those that another kind of core lacks. A recording
 * does not list the groups, but their members have the same times.
 */
static double running_of_group(const struct ksym_counts *counts, size_t index,
			       const struct ksym_stat_reading *own, bool of_interval)
{
	const struct ksym_stat_counter *counter = &counts->counters.at[index];
	double most = running_with_siblings(counts, index, own, of_interval);

	if (!counter->core_type || own->cpu >= 0 ||
	    !(counter->attr.read_format & PERF_FORMAT_GROUP))
		return most;
	for (size_t i = 0; i < counts->counters.len; i++) {
		const struct ksym_stat_counter *other = &counts->counters.at[i];
		const struct ksym_stat_reading *reading =
			ksym_stat_reading_find(other, own->cpu, own->tid);

		if (reading && other->core_type == counter->core_type &&
		    (other->attr.read_format & PERF_FORMAT_GROUP) &&
		    reading->now.enabled == own->now.enabled &&
		    reading->now.running == own->now.running)
			most = fmax(most, running_with_siblings(counts, i, reading, of_interval));
	}
	return most;
}

bool ksym_stat_reading_is_repeat(const struct ksym_counts *counts,
				 const struct ksym_stat_counter *counter,
				 const struct ksym_stat_reading *reading)
{
	size_t own = counter->per_package ? ksym_topology_find(&counts->cpus, reading->cpu)
					  : counts->cpus.len;

	for (const struct ksym_stat_reading *earlier = counter->readings.at;
	     own < counts->cpus.len && earlier < reading; earlier++) {
		size_t other = ksym_topology_find(&counts->cpus, earlier->cpu);

		if (other < own && earlier->now.running &&
		    counts->cpus.at[other].socket == counts->cpus.at[own].socket &&
		    counts->cpus.at[other].die == counts->cpus.at[own].die)
			return true;
	}
	return false;
}

static void add_reading(struct ksym_counts *counts, size_t index,
			const struct ksym_stat_reading *reading, bool of_interval)
{
	const struct ksym_stat_counter *counter = &counts->counters.at[index];
	const struct ksym_stat_aggregate *aggregate = aggregate_of(counts, reading);
	struct ksym_stat_value value = value_of(counter, reading, of_interval);
	double running = running_of_group(counts, index, reading, of_interval), factor = 1;
	bool shares_time = counter->merged_into != index && counter->core_type && reading->cpu < 0;
	struct ksym_stat_total *total;

	if (!aggregate || ksym_stat_reading_is_repeat(counts, counter, reading))
		return;
	if (running > 0 && running < (double)value.enabled && !counts->no_scaling &&
	    !counter->is_snapshot)
		factor = (double)value.enabled / running;

	total = ksym_counts_total(counts, counter->merged_into,
				  (size_t)(aggregate - counts->aggregates.at));
	total->count += (double)value.count * factor;
	total->time += (double)value.running * factor;
	total->enabled += shares_time && total->readings ? 0 : value.enabled;
	total->running += value.running;
	total->readings++;
}

void ksym_counts_sum(struct ksym_counts *counts, bool of_interval, uint64_t elapsed)
{
	memset(counts->totals, 0,
	       counts->counters.len * counts->aggregates.len * sizeof(*counts->totals));
	counts->elapsed = (double)elapsed;
	for (size_t i = 0; i < counts->counters.len; i++) {
		ksym_vec_for_each(reading, &counts->counters.at[i].readings)
			add_reading(counts, i, reading, of_interval);
	}
	for (size_t i = 0; of_interval && i < counts->counters.len; i++) {
		ksym_vec_for_each(reading, &counts->counters.at[i].readings)
			reading->before = reading->now;
	}
}

void ksym_counts_keep_run(struct ksym_counts *counts)
{
	ksym_spread_add(&counts->run_time, counts->elapsed);
	for (size_t i = 0; i < counts->counters.len * counts->aggregates.len; i++) {
		const struct ksym_stat_total *total = &counts->totals[i];
		struct ksym_stat_runs *runs = &counts->runs[i];
		bool is_hybrid = counts->counters.at[i / counts->aggregates.len].core_type;

		/* An event that never got a counter says nothing of its count. */
		if (total->running || !total->enabled || is_hybrid) {
			ksym_spread_add(&runs->count, total->count);
			ksym_spread_add(&runs->time, total->time);
		}
		ksym_spread_add(&runs->enabled, (double)total->enabled);
		ksym_spread_add(&runs->running, (double)total->running);
	}
}

void ksym_counts_average(struct ksym_counts *counts)
{
	counts->elapsed = counts->run_time.mean;
	for (size_t i = 0; i < counts->counters.len * counts->aggregates.len; i++) {
		const struct ksym_stat_runs *runs = &counts->runs[i];
		struct ksym_stat_total *total = &counts->totals[i];

		total->count = runs->count.mean;
		total->error = ksym_spread_error(&runs->count);
		total->time = runs->time.mean;
		total->enabled = (uint64_t)ceil(runs->enabled.mean);
		total->running = (uint64_t)ceil(runs->running.mean);
	}
}

void ksym_counts_free(struct ksym_counts *counts)
{
	ksym_vec_for_each(counter, &counts->counters)
		ksym_vec_free(&counter->readings);
	ksym_vec_free(&counts->counters);
	ksym_vec_free(&counts->cpus);
	ksym_vec_free(&counts->threads);
	ksym_vec_free(&counts->aggregates);
	free(counts->totals);
	free(counts->runs);
	ksym_arena_free(&counts->arena);
}
