// SPDX-License-Identifier: MIT
/* Writes counts to a recording. */
#include <sys/sysinfo.h>

#include "perfdata/compose.h"
#include "perfdata/encode.h"
#include "record/host_features.h"
#include "stat/recording.h"

enum {
	THREAD_ENTRY_SIZE = 24,
	MAX_THREADS = (UINT16_MAX - 16) / THREAD_ENTRY_SIZE,
};

static bool is_stored(const struct ksym_stat_counter *counter)
{
	return !counter->is_hidden;
}

static uint64_t id_of(const struct ksym_counts *counts, const struct ksym_stat_counter *counter)
{
	return (uint64_t)(counter - counts->counters.at) + 1;
}

static bool share_part(const struct ksym_cpu_topology *a, const struct ksym_cpu_topology *b,
		       enum ksym_aggregation part)
{
	return a->socket == b->socket && (part == KSYM_PER_SOCKET || a->die == b->die) &&
	       (part != KSYM_PER_CORE || (a->cluster == b->cluster && a->core == b->core));
}

/* The number of sockets, dies or cores, and the list of CPUs of each. */
static void put_parts(const struct ksym_topology *cpus, enum ksym_aggregation part,
		      struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf lists = { 0 };
	uint32_t count = 0;

	ksym_vec_for_each(cpu, cpus) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf list = { 0 };
		const struct ksym_cpu_topology *other = cpus->at;

		while (!share_part(other, cpu, part))
			other++;
		if (other != cpu || cpu->core < 0)
			continue;
		for (; other < cpus->at + cpus->len; other++) {
			if (share_part(other, cpu, part))
				ksym_buf_printf(&list, "%s%d", list.len ? "," : "", other->cpu);
		}
		ksym_perf_string_encode(ksym_buf_string(&list), false, &lists);
		count++;
	}
	ksym_put_u32(out, count, false);
	ksym_buf_put(out, lists.data, lists.len);
	out->failed |= lists.failed;
}

static struct ksym_error *describe_topology(struct ksym_perf_header *header)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_topology cpus = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };

	for (int cpu = 0, count = get_nprocs_conf(); cpu < count; cpu++) {
		KSYM_TRY_ALLOC(ksym_vec_push(&cpus, (struct ksym_cpu_topology){ .cpu = cpu }));
		ksym_cpu_topology_read(&ksym_this_system, 0, ksym_vec_last(&cpus));
	}
	put_parts(&cpus, KSYM_PER_SOCKET, &section);
	put_parts(&cpus, KSYM_PER_CORE, &section);
	ksym_vec_for_each(cpu, &cpus) {
		ksym_put_u32(&section, (uint32_t)cpu->core, false);
		ksym_put_u32(&section, (uint32_t)cpu->socket, false);
	}
	put_parts(&cpus, KSYM_PER_DIE, &section);
	ksym_vec_for_each(cpu, &cpus)
		ksym_put_u32(&section, (uint32_t)cpu->die, false);
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CPU_TOPOLOGY, &section);
}

static struct ksym_error *describe(struct ksym_perf_header *header,
				   const struct ksym_counts *counts, bool is_pipe,
				   const char *const *argv)
{
	int argc = 0;

	ksym_vec_for_each(counter, &counts->counters) {
		struct perf_event_attr attr = counter->attr;
		uint64_t id = id_of(counts, counter);

		attr.size = attr.size ?: PERF_ATTR_SIZE_VER7;
		/* In a pipe, perf script would look for addresses in the samples. */
		attr.sample_type = is_pipe ? 0 : PERF_SAMPLE_IDENTIFIER;
		if (is_stored(counter))
			KSYM_TRY(ksym_perf_compose_event(header, &attr, counter->name,
							 (uint32_t)header->events.len, &id, 1));
	}
	while (argv[argc])
		argc++;
	KSYM_TRY(
		ksym_perf_compose_section(header, KSYM_PERF_FEATURE_STAT, &(struct ksym_buf){ 0 }));
	KSYM_TRY(ksym_describe_host(header, argc, argv));
	return describe_topology(header);
}

static size_t begin_update(struct ksym_buf *out, uint64_t kind, uint64_t id)
{
	size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_EVENT_UPDATE, 0, false);

	ksym_put_u64(out, kind, false);
	ksym_put_u64(out, id, false);
	return start;
}

static void put_updates(const struct ksym_stat_counter *counter, uint64_t id, struct ksym_buf *out)
{
	size_t start = begin_update(out, KSYM_EVENT_UPDATE_UNIT, id);

	ksym_buf_put(out, counter->unit, strlen(counter->unit) + 1);
	ksym_perf_record_end(out, start, false);
	start = begin_update(out, KSYM_EVENT_UPDATE_SCALE, id);
	ksym_buf_put(out, &counter->scale, sizeof(counter->scale));
	ksym_perf_record_end(out, start, false);

	if (!counter->readings.len || counter->readings.at[0].cpu < 0)
		return;
	start = begin_update(out, KSYM_EVENT_UPDATE_CPUS, id);
	ksym_put_u16(out, KSYM_CPU_MAP_LIST, false);
	ksym_put_u16(out, (uint16_t)counter->readings.len, false);
	ksym_vec_for_each(reading, &counter->readings)
		ksym_put_u16(out, (uint16_t)reading->cpu, false);
	ksym_perf_record_end(out, start, false);
}

static void put_maps(const struct ksym_counts *counts, bool counts_cpus, struct ksym_buf *out)
{
	size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_THREAD_MAP, 0, false);

	ksym_put_u64(out, counts->threads.len, false);
	ksym_vec_for_each(thread, &counts->threads) {
		ksym_put_u64(out, (uint64_t)(int64_t)thread->tid, false);
		ksym_buf_put(out, thread->comm, sizeof(thread->comm) - 1);
	}
	ksym_perf_record_end(out, start, false);

	start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_CPU_MAP, 0, false);
	ksym_put_u16(out, KSYM_CPU_MAP_LIST, false);
	ksym_put_u16(out, counts_cpus ? (uint16_t)counts->cpus.len : 1, false);
	for (size_t i = 0; i < (counts_cpus ? counts->cpus.len : 1); i++)
		ksym_put_u16(out, counts_cpus ? (uint16_t)counts->cpus.at[i].cpu : UINT16_MAX,
			     false);
	ksym_perf_record_end(out, start, false);
}

static void put_config(const struct ksym_counts *counts, unsigned int interval_ms,
		       struct ksym_buf *out)
{
	const uint64_t terms[][2] = {
		{ KSYM_STAT_CONFIG_AGGREGATION, counts->aggregation },
		{ KSYM_STAT_CONFIG_INTERVAL, interval_ms },
		{ KSYM_STAT_CONFIG_SCALE, !counts->no_scaling },
	};
	size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_STAT_CONFIG, 0, false);

	ksym_put_u64(out, ARRAY_SIZE(terms), false);
	ksym_buf_put(out, terms, sizeof(terms));
	ksym_perf_record_end(out, start, false);
}

struct ksym_error *ksym_stat_writer_start(struct ksym_stat_writer *writer,
					  const struct ksym_stat_options *counted,
					  const struct ksym_counts *counts, const char *const *argv)
{
	struct ksym_destination *destination = &writer->destination;
	struct ksym_perf_writer_options options = { destination->fd,
						    destination->path ?: "standard output",
						    destination->is_stream };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };

	if (counts->threads.len > MAX_THREADS)
		return ksym_error_new("a recording of counts holds at most %d threads",
				      MAX_THREADS);
	KSYM_TRY(describe(&writer->header, counts, options.is_pipe, argv));
	KSYM_TRY(ksym_describe_tracepoints(counted->events, &writer->header));
	ksym_vec_for_each(counter, &counts->counters) {
		if (is_stored(counter))
			put_updates(counter, id_of(counts, counter), &records);
	}
	put_maps(counts, counts->threads.at[0].tid < 0, &records);
	put_config(counts, counted->interval_ms, &records);
	KSYM_TRY_ALLOC(!records.failed);

	KSYM_TRY(ksym_perf_writer_new(&writer->header, &options, &writer->file));
	return ksym_perf_writer_put_plain(writer->file, records.data, records.len);
}

/* A STAT record gives the number of its CPU, and a position in the list of threads. */
static void put_readings(const struct ksym_counts *counts, const struct ksym_stat_counter *counter,
			 struct ksym_buf *out)
{
	uint32_t thread = 0;

	ksym_vec_for_each(reading, &counter->readings) {
		size_t start = ksym_perf_record_begin(out, KSYM_PERF_RECORD_STAT, 0, false);
		bool is_repeat = ksym_stat_reading_is_repeat(counts, counter, reading);

		while (reading->cpu < 0 && counts->threads.at[thread].tid != reading->tid)
			thread++;
		ksym_put_u64(out, id_of(counts, counter), false);
		ksym_put_u32(out, (uint32_t)reading->cpu, false);
		ksym_put_u32(out, thread, false);
		ksym_buf_put(out, is_repeat ? &(struct ksym_stat_value){ 0 } : &reading->now,
			     sizeof(reading->now));
		ksym_perf_record_end(out, start, false);
	}
}

struct ksym_error *ksym_stat_writer_round(struct ksym_stat_writer *writer,
					  const struct ksym_counts *counts, uint64_t time,
					  bool is_final)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	size_t start;

	ksym_vec_for_each(counter, &counts->counters) {
		if (is_stored(counter))
			put_readings(counts, counter, &records);
	}
	start = ksym_perf_record_begin(&records, KSYM_PERF_RECORD_STAT_ROUND, 0, false);
	ksym_put_u64(&records, is_final, false);
	ksym_put_u64(&records, time, false);
	ksym_perf_record_end(&records, start, false);
	KSYM_TRY_ALLOC(!records.failed);
	KSYM_TRY(ksym_perf_writer_put_plain(writer->file, records.data, records.len));
	return writer->rounds++ ? NULL : ksym_destination_commit(&writer->destination);
}

void ksym_stat_writer_free(struct ksym_stat_writer *writer)
{
	ksym_perf_writer_freep(&writer->file);
	ksym_perf_header_free(&writer->header);
	ksym_destination_close(&writer->destination);
}
