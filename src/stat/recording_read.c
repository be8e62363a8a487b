// SPDX-License-Identifier: MIT
/* Reads counts from a recording. */
#include <ctype.h>
#include <math.h>

#include "event/tool.h"
#include "perfdata/record.h"
#include "stat/recording.h"

enum {
	MAX_EVENTS = 4096,
	MAX_CPUS = 8192,
	MAX_READINGS = 1 << 21, /* of all events; and of events times CPUs or threads */
};

/* What EVENT_UPDATE records say of an event. They come before the counters are made. */
struct event_notes {
	const char *unit;
	double scale;
	struct ksym_numbers cpus;
};

struct loader {
	const struct ksym_perf_header *header;
	enum ksym_aggregation wanted;
	struct ksym_counts counts;
	struct ksym_numbers cpus; /* just -1 for tasks */
	struct event_notes *notes;
	bool has_counters;
	struct ksym_stat_round round;
};

static void free_loader(struct loader *loader)
{
	for (size_t i = 0; loader->notes && i < MAX_EVENTS; i++)
		ksym_vec_free(&loader->notes[i].cpus);
	free(loader->notes);
	ksym_vec_free(&loader->cpus);
	ksym_counts_free(&loader->counts);
}

/* In a pipe, perf writes no features. */
bool ksym_recording_holds_counts(const struct ksym_perf_header *header)
{
	const struct perf_event_attr *attr =
		header->events.len ? &header->events.at[0]->attr : NULL;

	return ksym_perf_has_feature(header, KSYM_PERF_FEATURE_STAT) ||
	       (header->is_pipe && attr && !attr->sample_period &&
		!(attr->sample_type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER));
}

static struct ksym_error *add_cpu(struct ksym_numbers *cpus, int cpu)
{
	if (cpu >= MAX_CPUS)
		return ksym_error_new("it has a CPU above the limit of %d", MAX_CPUS - 1);
	return ksym_numbers_add(cpus, cpu) ? NULL : ksym_error_nomem();
}

static struct ksym_error *read_cpu_mask(struct ksym_cursor *in, struct ksym_numbers *out)
{
	int words = ksym_cursor_u16(in), bits = ksym_cursor_u16(in) == 4 ? 32 : 64;

	if (bits == 64)
		ksym_cursor_take(in, 4);
	for (int i = 0; i < words && !in->failed; i++) {
		uint64_t word = bits == 32 ? ksym_cursor_u32(in) : ksym_cursor_u64(in);

		for (; word; word &= word - 1)
			KSYM_TRY(add_cpu(out, i * bits + __builtin_ctzll(word)));
	}
	return NULL;
}

static struct ksym_error *read_cpu_map(struct ksym_cursor *in, struct ksym_numbers *out)
{
	unsigned int kind = ksym_cursor_u16(in);

	out->len = 0;
	if (kind == KSYM_CPU_MAP_MASK)
		return read_cpu_mask(in, out);
	if (kind == KSYM_CPU_MAP_LIST) {
		for (int left = ksym_cursor_u16(in); left && !in->failed; left--) {
			int cpu = ksym_cursor_u16(in);

			KSYM_TRY(add_cpu(out, cpu == UINT16_MAX ? -1 : cpu));
		}
	} else if (kind == KSYM_CPU_MAP_RANGE) {
		bool has_any = ksym_cursor_u8(in);
		int cpu, last;

		ksym_cursor_u8(in);
		cpu = ksym_cursor_u16(in);
		last = ksym_cursor_u16(in);
		if (has_any)
			return add_cpu(out, -1);
		while (cpu <= last)
			KSYM_TRY(add_cpu(out, cpu++));
	}
	return NULL;
}

static struct ksym_error *read_threads(struct ksym_cursor *in, struct ksym_counts *counts)
{
	counts->threads.len = 0;
	for (uint64_t left = ksym_cursor_u64(in); left && !in->failed; left--) {
		struct ksym_stat_thread thread = { .tid = (int)ksym_cursor_u64(in) };
		const char *comm = ksym_cursor_take(in, sizeof(thread.comm) - 1);

		if (comm)
			memcpy(thread.comm, comm, sizeof(thread.comm) - 1);
		KSYM_TRY_ALLOC(ksym_vec_push(&counts->threads, thread));
	}
	return NULL;
}

static void read_config(struct ksym_cursor *in, struct loader *loader)
{
	for (uint64_t left = ksym_cursor_u64(in); left && !in->failed; left--) {
		uint64_t tag = ksym_cursor_u64(in), value = ksym_cursor_u64(in);

		/* Clusters and caches are not stored, and older versions of perf number otherwise.
		 */
		if (tag == KSYM_STAT_CONFIG_AGGREGATION &&
		    (value <= KSYM_PER_DIE || value == KSYM_PER_CORE || value == KSYM_PER_THREAD ||
		     value == KSYM_PER_NODE))
			loader->counts.aggregation = (enum ksym_aggregation)value;
		else if (tag == KSYM_STAT_CONFIG_INTERVAL)
			loader->round.has_intervals = value;
		else if (tag == KSYM_STAT_CONFIG_SCALE)
			loader->counts.no_scaling = !value;
	}
}

/* The index of the event with this id; MAX_EVENTS or more if there is none. */
static size_t find_event(const struct loader *loader, uint64_t id)
{
	const struct ksym_perf_event *event = ksym_map_get(&loader->header->events_by_id, id);

	return event ? event->index : SIZE_MAX;
}

static struct ksym_error *read_update(struct ksym_cursor *in, struct loader *loader)
{
	uint64_t kind = ksym_cursor_u64(in), bits;
	size_t event = find_event(loader, ksym_cursor_u64(in));
	struct event_notes *notes;

	if (event >= MAX_EVENTS)
		return NULL;
	notes = &loader->notes[event];
	if (kind == KSYM_EVENT_UPDATE_CPUS)
		return read_cpu_map(in, &notes->cpus);
	if (kind == KSYM_EVENT_UPDATE_SCALE) {
		bits = ksym_cursor_u64(in);
		memcpy(&notes->scale, &bits, sizeof(bits));
	} else if (kind == KSYM_EVENT_UPDATE_UNIT && !notes->unit) {
		notes->unit =
			ksym_arena_printf(&loader->counts.arena, "%.64s", ksym_cursor_string(in));
		KSYM_TRY_ALLOC(notes->unit);
	}
	return NULL;
}

static void skip_strings(struct ksym_cursor *in)
{
	for (uint32_t left = ksym_cursor_u32(in); left && !in->failed; left--)
		ksym_perf_cursor_string(in);
}

/* False if the recording does not say where its CPUs lie. */
static bool read_topology(const struct ksym_perf_header *header, struct ksym_topology *cpus)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NRCPUS);
	uint32_t count = ksym_cursor_u32(&in);
	const uint8_t *ids, *dies;

	in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CPU_TOPOLOGY);
	skip_strings(&in);
	skip_strings(&in);
	ids = ksym_cursor_take_array(&in, count, 8);
	if (in.failed)
		return false;
	skip_strings(&in);
	dies = ksym_cursor_take_array(&in, count, 4);
	ksym_vec_for_each(cpu, cpus) {
		size_t at = (size_t)cpu->cpu;

		if (at >= count)
			return false;
		cpu->core = (int)ksym_load_u32(ids + 8 * at, header->swap);
		cpu->socket = (int)ksym_load_u32(ids + 8 * at + 4, header->swap);
		cpu->die = in.failed ? 0 : (int)ksym_load_u32(dies + 4 * at, header->swap);
		cpu->die = KSYM_MAX(cpu->die, 0);
	}
	return true;
}

static bool read_nodes(const struct ksym_perf_header *header, struct ksym_topology *cpus)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NUMA_TOPOLOGY);
	uint32_t nodes = ksym_cursor_u32(&in);

	for (uint32_t i = 0; i < nodes && i < MAX_CPUS && !in.failed; i++) {
		KSYM_AUTO(ksym_vec_free) struct ksym_intervals members = { 0 };
		int node = (int)ksym_cursor_u32(&in);

		ksym_cursor_take(&in, 2 * sizeof(uint64_t));
		ksym_error_free(ksym_intervals_parse(&members, ksym_perf_cursor_string(&in)));
		ksym_vec_for_each(cpu, cpus) {
			if (members.len <= MAX_CPUS &&
			    ksym_intervals_hold(&members, (uint64_t)cpu->cpu))
				cpu->node = node;
		}
	}
	return !in.failed;
}

static struct ksym_error *choose_aggregation(struct loader *loader)
{
	struct ksym_counts *counts = &loader->counts;
	bool is_wanted = loader->wanted != KSYM_AGGREGATIONS, is_possible;
	enum ksym_aggregation kind = is_wanted ? loader->wanted : counts->aggregation;

	if (kind == KSYM_AGGREGATE_ALL || kind == KSYM_PER_THREAD)
		is_possible = kind == KSYM_AGGREGATE_ALL || !loader->round.counts_cpus;
	else if (!loader->round.counts_cpus || kind == KSYM_PER_CPU)
		is_possible = loader->round.counts_cpus;
	else
		is_possible = kind == KSYM_PER_NODE ? read_nodes(loader->header, &counts->cpus)
						    : read_topology(loader->header, &counts->cpus);
	if (!is_possible && is_wanted)
		return ksym_error_new("its counts cannot be told apart in that way");
	counts->aggregation = is_possible ? kind : KSYM_AGGREGATE_ALL;
	return NULL;
}

/* Narrows the CPUs of an event's PMU to those on which it was counted. */
static struct ksym_error *settle_cpus(const struct loader *loader, uint32_t type,
				      struct ksym_numbers *cpus)
{
	size_t kept = 0;

	ksym_vec_for_each(cpu, cpus) {
		if (loader->round.counts_cpus ? ksym_numbers_has(&loader->cpus, *cpu)
					      : type >= PERF_TYPE_MAX)
			cpus->at[kept++] = *cpu;
	}
	cpus->len = kept;
	KSYM_TRY_ALLOC(loader->round.counts_cpus || ksym_numbers_add(cpus, -1));
	for (size_t i = 0; !kept && i < loader->cpus.len; i++)
		KSYM_TRY_ALLOC(ksym_numbers_add(cpus, loader->cpus.at[i]));
	return NULL;
}

static uint32_t core_type_of(const struct ksym_perf_event *event)
{
	if (event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE)
		return (uint32_t)(event->attr.config >> PERF_PMU_TYPE_SHIFT);
	return ksym_starts_with(event->name, "cpu_core/") ||
			       ksym_starts_with(event->name, "cpu_atom/")
		       ? event->attr.type
		       : 0;
}

/* Finds the earlier counter of the same event on another PMU. One name for both means merged. */
static void relate(struct ksym_counts *counts, size_t index)
{
	struct ksym_stat_counter *own = &counts->counters.at[index];

	for (size_t i = 0; i < index; i++) {
		const struct ksym_stat_counter *other = &counts->counters.at[i];
		bool are_cores = own->core_type && other->core_type;
		bool same_name = ksym_streq(own->name, other->name);

		if (are_cores
			    ? own->core_type == other->core_type
			    : own->attr.type == other->attr.type || own->attr.type < PERF_TYPE_MAX)
			continue;
		if (same_name && own->merged_into == index)
			own->merged_into = other->merged_into;
		if (are_cores && own->sibling == index &&
		    counts->counters.at[other->sibling].core_type != own->core_type &&
		    (same_name ||
		     ksym_streq(strchr(own->name, '/') ?: "a", strchr(other->name, '/') ?: "b")))
			ksym_counts_join_siblings(counts, i, index);
	}
}

static struct ksym_error *add_counter(struct loader *loader, const struct ksym_perf_event *event,
				      size_t *readings)
{
	struct ksym_counts *counts = &loader->counts;
	struct event_notes *notes = &loader->notes[event->index];
	struct ksym_stat_counter *counter = ksym_counts_add(counts, event->name, &event->attr);

	KSYM_TRY_ALLOC(counter);
	counter->unit = notes->unit ?: counter->unit;
	counter->scale = isnormal(notes->scale) ? notes->scale : counter->scale;
	counter->core_type = core_type_of(event);
	counter->is_supported = false;
	counter->is_snapshot =
		event->attr.type == KSYM_TYPE_TOOL && event->attr.config > KSYM_TOOL_SYSTEM_TIME;
	relate(counts, event->index);

	KSYM_TRY(settle_cpus(loader, event->attr.type, &notes->cpus));
	*readings += KSYM_MAX(notes->cpus.len, loader->cpus.len) * counts->threads.len;
	if (*readings > MAX_READINGS)
		return ksym_error_new("it has more counters than the limit of %d", MAX_READINGS);
	ksym_vec_for_each(cpu, &notes->cpus) {
		ksym_vec_for_each(thread, &counts->threads) {
			struct ksym_stat_reading reading = { *cpu, thread->tid, .fd = -1 };

			KSYM_TRY_ALLOC(ksym_vec_push(&counter->readings, reading));
		}
	}
	ksym_vec_sort(&counter->readings, ksym_stat_readings_compare);
	return NULL;
}

static struct ksym_error *make_counters(struct loader *loader)
{
	size_t readings = 0;

	if (!loader->cpus.len || !loader->counts.threads.len)
		return ksym_error_new("its counts come before their CPUs and threads");
	if (loader->header->events.len > MAX_EVENTS)
		return ksym_error_new("it counts more events than the limit of %d", MAX_EVENTS);
	loader->has_counters = true;
	loader->round.counts_cpus = loader->cpus.at[0] >= 0;
	ksym_vec_for_each(cpu, &loader->cpus)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&loader->counts.cpus, (struct ksym_cpu_topology){ *cpu }));
	KSYM_TRY(choose_aggregation(loader));
	ksym_vec_for_each(event, &loader->header->events)
		KSYM_TRY(add_counter(loader, *event, &readings));
	return ksym_counts_arrange(&loader->counts);
}

/* Before version 5.17, perf stored the CPU's position in the event's list. */
static int cpu_of(const struct loader *loader, const struct ksym_numbers *cpus, uint32_t stored)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(loader->header, KSYM_PERF_FEATURE_VERSION);
	const char *version = ksym_perf_cursor_string(&in);

	if (stored == UINT32_MAX || (cpus->len == 1 && cpus->at[0] < 0))
		return -1;
	if (isdigit((unsigned char)*version) && strverscmp(version, "5.17") < 0 &&
	    stored < cpus->len)
		return cpus->at[stored];
	return (int)stored;
}

static struct ksym_error *read_value(struct ksym_cursor *in, struct loader *loader)
{
	struct ksym_counts *counts = &loader->counts;
	uint64_t id = ksym_cursor_u64(in);
	size_t event = find_event(loader, id);
	uint32_t cpu = ksym_cursor_u32(in), thread = ksym_cursor_u32(in);
	struct ksym_stat_reading *reading = NULL;

	if (!id) /* perf gives its tool events no id. */
		return NULL;
	if (event < counts->counters.len && thread < counts->threads.len)
		reading = ksym_stat_reading_find(&counts->counters.at[event],
						 cpu_of(loader, &loader->notes[event].cpus, cpu),
						 counts->threads.at[thread].tid);
	if (!reading)
		return ksym_error_new("a count belongs to none of its events, CPUs or threads");
	reading->is_stored = true;
	reading->now.count = ksym_cursor_u64(in);
	reading->now.enabled = ksym_cursor_u64(in);
	reading->now.running = ksym_cursor_u64(in);
	counts->counters.at[event].is_supported = true;
	return NULL;
}

static struct ksym_error *read_round(struct ksym_cursor *in, struct loader *loader,
				     ksym_stat_round_fn *visit, void *context)
{
	struct ksym_stat_round *round = &loader->round;
	uint64_t before = round->time;

	round->is_final = ksym_cursor_u64(in);
	round->time = ksym_cursor_u64(in);
	if (in->failed)
		return NULL;
	ksym_counts_sum(&loader->counts, true, round->time > before ? round->time - before : 0);
	KSYM_TRY(visit(context, round));
	round->is_first = false;
	return NULL;
}

/* The records that describe the counters come before the first count. */
static struct ksym_error *read_description(uint32_t type, struct ksym_cursor *in,
					   struct loader *loader)
{
	if (type == KSYM_PERF_RECORD_THREAD_MAP)
		return read_threads(in, &loader->counts);
	if (type == KSYM_PERF_RECORD_CPU_MAP)
		return read_cpu_map(in, &loader->cpus);
	if (type == KSYM_PERF_RECORD_EVENT_UPDATE)
		return read_update(in, loader);
	if (type == KSYM_PERF_RECORD_STAT_CONFIG)
		read_config(in, loader);
	if (type == KSYM_PERF_RECORD_STAT || type == KSYM_PERF_RECORD_STAT_ROUND)
		return make_counters(loader);
	return NULL;
}

struct ksym_error *ksym_stat_recording_read(struct ksym_perf_reader *reader,
					    enum ksym_aggregation aggregation,
					    ksym_stat_round_fn *visit, void *context)
{
	KSYM_AUTO(free_loader)
	struct loader loader = {
		.header = ksym_perf_reader_header(reader),
		.wanted = aggregation,
		.counts.aggregation = KSYM_AGGREGATE_ALL,
		.round = { &loader.counts, .is_first = true },
	};
	const char *name = ksym_perf_reader_name(reader);

	KSYM_TRY_ALLOC(loader.notes = calloc(MAX_EVENTS, sizeof(*loader.notes)));
	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;

		KSYM_TRY(ksym_perf_reader_next(reader, 0, &chunk));
		if (!chunk.size)
			break;
		for (size_t at = 0; at < chunk.size; at += record.size) {
			struct ksym_error *err = NULL;
			struct ksym_cursor in;

			record = ksym_perf_record_at(chunk.data + at, loader.header->swap);
			in = ksym_perf_record_body(&record, loader.header->swap);
			if (!loader.has_counters)
				err = read_description(record.type, &in, &loader);
			if (!err && record.type == KSYM_PERF_RECORD_STAT)
				err = read_value(&in, &loader);
			if (!err && record.type == KSYM_PERF_RECORD_STAT_ROUND)
				KSYM_TRY(read_round(&in, &loader, visit, context));
			if (!err && in.failed)
				err = ksym_error_new("a record of its counts is cut short");
			if (err)
				return ksym_error_wrap(err, "%s", name);
		}
	}
	if (loader.round.is_first)
		return ksym_error_new("%s holds no counts; 'ksym stat record' writes them", name);
	return NULL;
}
