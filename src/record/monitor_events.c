// SPDX-License-Identifier: MIT
#include "record/monitor_events.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "event/tracefs.h"
#include "perfdata/encode.h"
#include "record/ring.h"
#include "record/synthesize.h"
#include "tracepoint/syntax.h"
#include "user/clock.h"

enum {
	RING_PAGES = 16
};

static struct perf_event_attr basic_attr(const struct ksym_monitor_events *events)
{
	struct perf_event_attr attr = ksym_dummy_attr();

	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = 1;
	attr.use_clockid = events->sampling->use_clock;
	attr.clockid = attr.use_clockid ? events->sampling->clock : 0;
	/* `wakeup_events` counts only samples, and a BPF program must be read before it is gone. */
	attr.watermark = 1;
	attr.wakeup_watermark = 1;
	return attr;
}

static struct perf_event_attr tracepoint_attr(const struct ksym_monitor_events *events, uint64_t id)
{
	struct perf_event_attr attr = basic_attr(events);

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = id;
	attr.sample_type |= PERF_SAMPLE_RAW;
	attr.exclude_kernel = 0;
	return attr;
}

static struct perf_event_attr symbol_attr(const struct ksym_monitor_events *events)
{
	struct perf_event_attr attr = basic_attr(events);

	attr.ksymbol = attr.bpf_event = 1;
	return attr;
}

static bool open_everywhere(struct ksym_monitor_events *events, struct perf_event_attr attr,
			    const struct ksym_numbers *cpus)
{
	size_t before = events->counters.len;

	ksym_vec_for_each(cpu, cpus) {
		if (!ksym_event_fds_open_one(&events->counters, events->system, attr, -1, *cpu, -1))
			continue;
		while (events->counters.len > before)
			close(events->counters.at[--events->counters.len].fd);
		return false;
	}
	return true;
}

static struct ksym_error *read_format(const char *root, const char *name,
				      struct ksym_module_tracepoint *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	KSYM_AUTO(ksym_arena_free) struct ksym_arena names = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_trace_fields fields = { 0 };

	KSYM_TRY(ksym_tracepoint_load(root, name, "format", &text));
	KSYM_TRY(ksym_trace_format_fields((struct ksym_bytes){ text.data, text.size }, false,
					  &names, &fields));
	ksym_vec_for_each(field, &fields) {
		if (ksym_streq(field->name, "name"))
			out->name = (struct ksym_trace_field){ "name", "", field->offset,
							       field->size, field->place };
	}
	return ksym_tracepoint_id(root, name, &out->id);
}

static bool open_tracepoint(struct ksym_monitor_events *events, const char *root, const char *name,
			    const struct ksym_numbers *cpus, struct ksym_module_tracepoint *out)
{
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = read_format(root, name, out);

	if (err || !cpus->len || !out->name.size ||
	    !open_everywhere(events, tracepoint_attr(events, out->id), cpus))
		return false;
	out->fd = ksym_vec_last(&events->counters)->fd;
	return true;
}

static bool open_modules(struct ksym_monitor_events *events, const struct ksym_numbers *cpus)
{
	struct ksym_sysfs_value root;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err = ksym_tracefs_find(events->system, &root);

	if (!err && open_tracepoint(events, root.text, "module:module_load", cpus, &events->load) &&
	    open_tracepoint(events, root.text, "module:module_free", cpus, &events->unload))
		return true;
	ksym_event_fds_close(&events->counters);
	return false;
}

struct ksym_error *ksym_monitor_events_open(struct ksym_monitor_events *events, bool modules,
					    bool symbols)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers cpus = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	KSYM_TRY(ksym_online_cpus(events->system, &cpus));
	ksym_reserve_descriptors(5 * cpus.len);
	events->has_modules = modules && open_modules(events, &cpus);
	events->has_symbols = symbols && open_everywhere(events, symbol_attr(events), &cpus);

	err = ksym_rings_map(&events->rings, &events->counters, NULL,
			     (size_t)RING_PAGES * getpagesize());
	if (err)
		ksym_monitor_events_close(events);
	return NULL;
}

void ksym_monitor_events_add_cpu(struct ksym_monitor_events *events, int cpu)
{
	const struct ksym_numbers cpus = { &cpu, 1 };
	size_t first = events->counters.len;
	struct ksym_event_fds added;
	struct ksym_error *err;

	ksym_vec_for_each(counter, &events->counters) {
		if (counter->cpu == cpu)
			ksym_event_fd_retire(counter);
	}
	if (events->has_modules)
		events->has_lost |=
			!open_everywhere(events, tracepoint_attr(events, events->load.id), &cpus) ||
			!open_everywhere(events, tracepoint_attr(events, events->unload.id), &cpus);
	if (events->has_symbols)
		events->has_lost |= !open_everywhere(events, symbol_attr(events), &cpus);
	added = ksym_event_fds_from(&events->counters, first);
	err = ksym_rings_map(&events->rings, &added, NULL, (size_t)RING_PAGES * getpagesize());
	events->has_lost |= err != NULL;
	ksym_error_free(err);
}

/*
 * Whoever closes a tracepoint's last counter waits for RCU grace periods, even on exit. So a child
 * holds one of each, and nothing else, until the descriptor that this returns is closed.
 */
static int leave_tracepoints_to_child(const struct ksym_monitor_events *events)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	if (fork() == 0) {
		dup2(ends[0], 0);
		dup2(events->load.fd, 1);
		dup2(events->unload.fd, 2);
		closefrom(3);
		_exit(read(0, &byte, 1) != 0);
	}
	close(ends[0]);
	return ends[1];
}

void ksym_monitor_events_close(struct ksym_monitor_events *events)
{
	int child = events->has_modules ? leave_tracepoints_to_child(events) : -1;

	ksym_rings_unmap(&events->rings);
	ksym_event_fds_close(&events->counters);
	ksym_closep(&child);
	ksym_buf_free(&events->scratch);
	events->has_modules = events->has_symbols = false;
}

static uint64_t trailing_time(const struct ksym_perf_record *record)
{
	return ksym_load_u64(record->data + record->size - sizeof(uint64_t), false);
}

static void forward_symbol(const struct ksym_perf_record *record,
			   const struct ksym_perf_header *header, struct ksym_buf *out)
{
	struct ksym_perf_sideband symbol = { PERF_RECORD_KSYMBOL, .time = trailing_time(record) };
	struct ksym_cursor in = ksym_perf_record_body(record, false);

	symbol.ksymbol.start = ksym_cursor_u64(&in);
	symbol.ksymbol.size = ksym_cursor_u32(&in);
	symbol.ksymbol.type = ksym_cursor_u16(&in);
	symbol.ksymbol.flags = ksym_cursor_u16(&in);
	symbol.ksymbol.name = ksym_cursor_string(&in);
	ksym_perf_sideband_encode(header, &symbol, out);
}

static void forward_bpf_load(const struct ksym_perf_record *record,
			     const struct ksym_perf_header *header, struct ksym_buf *out)
{
	struct ksym_perf_sideband load = { PERF_RECORD_BPF_EVENT, .time = trailing_time(record) };
	struct ksym_cursor in = ksym_perf_record_body(record, false);
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	load.bpf.type = ksym_cursor_u16(&in);
	load.bpf.flags = ksym_cursor_u16(&in);
	load.bpf.id = ksym_cursor_u32(&in);
	load.bpf.tag = ksym_cursor_u64(&in);
	if (load.bpf.type == PERF_BPF_EVENT_PROG_LOAD)
		err = ksym_synthesize_bpf_load(header, &load, out);
	out->failed |= err != NULL;
}

static struct ksym_module_notice decode_module_event(const struct ksym_monitor_events *events,
						     const struct ksym_perf_record *record)
{
	struct ksym_cursor in = ksym_perf_record_body(record, false);
	struct ksym_module_notice event = { .time = ksym_cursor_u64(&in) };
	struct ksym_cursor raw = ksym_cursor_split(&in, ksym_cursor_u32(&in));
	struct ksym_bytes name = { raw.at, raw.left };

	event.is_load = ksym_cursor_u16(&raw) == events->load.id;
	name = ksym_trace_bytes(event.is_load ? &events->load.name : &events->unload.name, name);
	if (name.size)
		snprintf(event.name, sizeof(event.name), "%.*s", (int)name.size,
			 (const char *)name.data);
	return event;
}

static int compare_times(const void *a, const void *b)
{
	const struct ksym_module_notice *left = a, *right = b;

	return KSYM_COMPARE(left->time, right->time);
}

void ksym_monitor_events_read(struct ksym_monitor_events *events, struct ksym_module_notices *queue,
			      const struct ksym_perf_header *header, struct ksym_buf *out)
{
	struct ksym_perf_record record;

	events->scratch.len = 0;
	ksym_rings_drain(&events->rings, &events->scratch);
	ksym_records_for_each(record, &events->scratch) {
		events->has_lost |= record.type == PERF_RECORD_LOST;
		if (record.type == PERF_RECORD_KSYMBOL)
			forward_symbol(&record, header, out);
		else if (record.type == PERF_RECORD_BPF_EVENT)
			forward_bpf_load(&record, header, out);
		else if (record.type == PERF_RECORD_SAMPLE)
			out->failed |= !ksym_vec_push(queue, decode_module_event(events, &record));
	}
	if (events->scratch.len)
		ksym_vec_sort(queue, compare_times);
}

/* No system call reads perf's default clock, but a thread that renames itself gets a record. */
struct ksym_error *ksym_monitor_events_now(const struct ksym_monitor_events *events, uint64_t *time,
					   uint64_t *wall)
{
	KSYM_AUTO(ksym_event_fds_close) struct ksym_event_fds counters = { 0 };
	KSYM_AUTO(ksym_rings_unmap) struct ksym_rings rings = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
	struct perf_event_attr attr = basic_attr(events);
	struct ksym_perf_record record;
	char name[16] = "";

	attr.comm = 1;
	if (!ksym_event_fds_open_one(&counters, events->system, attr, 0, -1, -1)) {
		KSYM_TRY(ksym_rings_map(&rings, &counters, NULL, getpagesize()));
		prctl(PR_GET_NAME, name);
		prctl(PR_SET_NAME, name);
		if (wall)
			*wall = ksym_wall_now();
		ksym_rings_drain(&rings, &records);
	}
	if (!ksym_next_record(&records, &(size_t){ 0 }, &record))
		return ksym_error_new("cannot read the samples' clock");
	*time = trailing_time(&record);
	return NULL;
}
