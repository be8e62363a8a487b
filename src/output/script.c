// SPDX-License-Identifier: MIT
#include "output/script.h"

#include "base/escape.h"
#include "output/describe.h"
#include "output/dlfilter.h"
#include "output/script_frame.h"
#include "perfdata/data_source.h"
#include "perfdata/off_cpu.h"
#include "perfdata/registers.h"
#include "replay/cgroups.h"
#include "replay/trace_fields.h"

/* Seven columns for an id, as in newer perf: with five, stackcollapse misreads a short comm. */
enum {
	COMM_COLUMNS = 16,
	ID_COLUMNS = 7,
	PERIOD_COLUMNS = 10,
	MISC_COLUMNS = 6,
	WORD_COLUMNS = 16
};

struct event_format {
	unsigned int fields;
	bool has_chain;
	const char *label;		    /* the padded name and its colon */
	struct ksym_tracepoint *tracepoint; /* if its fields or their variables are shown */
};

struct worker_state {
	struct ksym_frame_printer printer;
	const char *comm; /* the last one, which `shown_comm` holds in printable format */
	struct ksym_buf shown_comm;
	uint64_t time_origin; /* of relative times, which take one worker; 0 at first */
	char padding[128];    /* so that no two workers write to one cache line */
};

struct script {
	struct ksym_replay *replay;
	const struct ksym_script_opts *opts;
	KSYM_VEC(struct event_format) formats; /* by event */
	struct ksym_arena labels;
	struct worker_state *workers;
	struct ksym_dlfilter *dlfilter;
	bool shows_names;
};

/* The fields that start the line of a sample or of another record. */
struct line_start {
	const char *comm;
	int32_t pid, tid, cpu;
	uint64_t time;
	uint32_t type;
	uint16_t misc;
};

static void put_id(struct ksym_buf *out, int32_t id, unsigned int columns)
{
	if (likely(id >= 0))
		ksym_buf_put_decimal(out, (uint64_t)id, columns, ' ');
	else
		ksym_buf_printf(out, "%*d", (int)columns, id);
}

static void pad_from(struct ksym_buf *out, size_t start, size_t columns)
{
	ksym_buf_fill(out, ' ', columns - KSYM_MIN(out->len - start, columns));
}

static void put_comm(struct worker_state *state, struct ksym_buf *out, const char *comm,
		     bool has_chain)
{
	struct ksym_buf *shown = &state->shown_comm;

	if (comm != state->comm) {
		state->comm = comm;
		shown->len = 0;
		ksym_buf_put_printable(shown, comm);
		out->failed |= shown->failed;
	}
	if (!has_chain && shown->len < COMM_COLUMNS)
		ksym_buf_fill(out, ' ', COMM_COLUMNS - shown->len);
	ksym_buf_put(out, shown->data, shown->len);
	ksym_buf_putc(out, ' ');
}

static void put_task(struct ksym_buf *out, const struct line_start *line, unsigned int fields)
{
	put_id(out, fields & KSYM_SCRIPT_PID ? line->pid : line->tid, ID_COLUMNS);
	if ((fields & KSYM_SCRIPT_PID) && (fields & KSYM_SCRIPT_TID)) {
		size_t start = out->len + 1;

		ksym_buf_putc(out, '/');
		put_id(out, line->tid, 0);
		pad_from(out, start, ID_COLUMNS);
	}
	ksym_buf_putc(out, ' ');
}

static void put_misc(struct ksym_buf *out, const struct line_start *line)
{
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	size_t start = out->len;

	ksym_buf_puts(out, modes[line->misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (line->type == PERF_RECORD_MMAP && (line->misc & PERF_RECORD_MISC_MMAP_DATA))
		ksym_buf_putc(out, 'M');
	if (line->type == PERF_RECORD_COMM && (line->misc & PERF_RECORD_MISC_COMM_EXEC))
		ksym_buf_putc(out, 'E');
	pad_from(out, start, MISC_COLUMNS);
}

static void put_time(struct ksym_buf *out, uint64_t time, bool nanoseconds)
{
	uint64_t fraction = time % KSYM_NSEC_PER_SEC;

	ksym_buf_put_decimal(out, time / KSYM_NSEC_PER_SEC, 5, ' ');
	ksym_buf_putc(out, '.');
	if (nanoseconds)
		ksym_buf_put_decimal(out, fraction, 9, '0');
	else
		ksym_buf_put_decimal(out, fraction / 1000, 6, '0');
	ksym_buf_puts(out, ": ");
}

static bool has_relative_times(const struct ksym_script_opts *opts)
{
	return opts->filter.is_relative || opts->delta_times;
}

static uint64_t shown_time(const struct ksym_script_opts *opts, struct worker_state *state,
			   uint64_t time)
{
	uint64_t origin = state->time_origin ?: time;

	if (!has_relative_times(opts))
		return time;
	state->time_origin = opts->delta_times ? KSYM_MAX(time, origin) : origin;
	return time - KSYM_MIN(time, origin);
}

static void put_line_start(const struct script *script, struct ksym_worker *worker,
			   const struct event_format *format, const struct line_start *line)
{
	struct ksym_buf *out = &worker->text;
	unsigned int fields = format->fields;

	if (fields & KSYM_SCRIPT_COMM)
		put_comm(&script->workers[worker->number], out, line->comm, format->has_chain);
	if (fields & (KSYM_SCRIPT_PID | KSYM_SCRIPT_TID))
		put_task(out, line, fields);
	if (fields & KSYM_SCRIPT_CPU) {
		ksym_buf_putc(out, '[');
		ksym_buf_put_decimal(out, (uint64_t)KSYM_MAX(line->cpu, 0), 3, '0');
		ksym_buf_puts(out, "] ");
	}
	if (fields & KSYM_SCRIPT_MISC)
		put_misc(out, line);
	if (fields & KSYM_SCRIPT_TIME)
		put_time(out,
			 shown_time(script->opts, &script->workers[worker->number], line->time),
			 script->opts->nanoseconds);
}

static struct ksym_error *put_trace(struct worker_state *state, struct ksym_worker *worker,
				    const struct ksym_sample *sample,
				    const struct event_format *format)
{
	struct ksym_buf *trace = &state->printer.scratch;

	trace->len = 0;
	KSYM_TRY(ksym_worker_count_code_fields(worker, sample, format->tracepoint));
	KSYM_TRY(ksym_worker_print_trace(worker, sample, format->tracepoint, trace));
	ksym_buf_put_printable(&worker->text, ksym_buf_string(trace));
	KSYM_TRY_ALLOC(!trace->failed);
	return NULL;
}

static void put_access(struct ksym_buf *out, const struct ksym_perf_sample *sample,
		       unsigned int fields)
{
	if (fields & KSYM_SCRIPT_DATA_SRC)
		ksym_put_data_source(out, sample->data_src);
	if (fields & KSYM_SCRIPT_WEIGHT)
		ksym_buf_put_decimal(out, sample->weight, WORD_COLUMNS, ' ');
	if (fields & KSYM_SCRIPT_INS_LAT)
		ksym_buf_put_decimal(out, sample->ins_lat, WORD_COLUMNS, ' ');
	if (fields & KSYM_SCRIPT_RETIRE_LAT)
		ksym_buf_put_decimal(out, sample->retire_lat, WORD_COLUMNS, ' ');
}

static void put_pages(struct ksym_buf *out, const struct ksym_perf_sample *sample,
		      unsigned int fields)
{
	if (fields & KSYM_SCRIPT_PHYS_ADDR)
		ksym_buf_put_hex(out, sample->phys_addr, WORD_COLUMNS, ' ');
	if (fields & KSYM_SCRIPT_DATA_PAGE_SIZE) {
		ksym_buf_putc(out, ' ');
		ksym_put_page_size(out, sample->data_page_size);
	}
	if (fields & KSYM_SCRIPT_CODE_PAGE_SIZE) {
		ksym_buf_putc(out, ' ');
		ksym_put_page_size(out, sample->code_page_size);
	}
}

/* The word before the registers tells whether the code was of 32 bits (1) or of 64 (2). */
static void put_registers(struct ksym_buf *out, const struct ksym_replay *replay,
			  const struct ksym_perf_words *values, uint64_t mask)
{
	const struct ksym_arch *arch =
		ksym_arch_from_uname(ksym_replay_header(replay)->machine ?: "");

	if (!values->count)
		return;
	ksym_buf_puts(out, " ABI:");
	ksym_buf_put_decimal(out, ksym_load_u64(values->data - 8, values->swap), 0, ' ');
	ksym_buf_putc(out, ' ');
	for (size_t i = 0; mask && i < values->count; i++, mask &= mask - 1) {
		ksym_put_register_name(out, arch->elf_machine, (unsigned int)__builtin_ctzll(mask));
		ksym_buf_puts(out, ":0x");
		ksym_buf_put_hex(out, ksym_perf_word(values, i), 0, ' ');
		ksym_buf_putc(out, ' ');
	}
}

static struct ksym_error *put_addresses(struct ksym_frame_printer *printer,
					struct ksym_worker *worker,
					const struct ksym_sample *sample,
					const struct event_format *format)
{
	unsigned int fields = format->fields;

	if (fields & KSYM_SCRIPT_ADDR)
		KSYM_TRY(ksym_script_put_data_address(printer, worker, sample, fields));
	if (fields & KSYM_SCRIPT_DATA_SYM)
		KSYM_TRY(ksym_script_put_variables(printer, worker, sample, format->tracepoint));
	put_access(&worker->text, &sample->fields, fields);
	if (fields & KSYM_SCRIPT_CGROUP) {
		ksym_buf_putc(&worker->text, ' ');
		ksym_buf_put_printable(&worker->text,
				       ksym_replay_cgroup(printer->replay, &sample->fields));
	}
	if (format->has_chain) {
		ksym_buf_putc(&worker->text, '\n');
		KSYM_TRY(ksym_script_put_chain(printer, worker, sample, fields));
	} else if (fields & KSYM_SCRIPT_IP) {
		KSYM_TRY(ksym_script_put_leaf(printer, worker, sample, fields));
	}
	if (fields & KSYM_SCRIPT_IREGS)
		put_registers(&worker->text, printer->replay, &sample->fields.intr_regs,
			      sample->fields.event->attr.sample_regs_intr);
	if (fields & KSYM_SCRIPT_UREGS)
		put_registers(&worker->text, printer->replay, &sample->fields.user_regs,
			      sample->fields.event->attr.sample_regs_user);
	if (fields & (KSYM_SCRIPT_BRSTACK | KSYM_SCRIPT_BRSTACKSYM | KSYM_SCRIPT_BRSTACKOFF))
		KSYM_TRY(ksym_script_put_branches(printer, worker, sample, fields));
	put_pages(&worker->text, &sample->fields, fields);
	return NULL;
}

static struct ksym_error *put_sample(void *context, struct ksym_worker *worker,
				     const struct ksym_sample *sample)
{
	const struct script *script = context;
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct event_format *format = &script->formats.at[fields->event->index];
	struct line_start line = { sample->comm, fields->pid,	     fields->tid, fields->cpu,
				   fields->time, PERF_RECORD_SAMPLE, fields->misc };

	if (!format->fields)
		return NULL;
	put_line_start(script, worker, format, &line);
	if (format->fields & KSYM_SCRIPT_PERIOD) {
		ksym_buf_put_decimal(&worker->text, fields->period, PERIOD_COLUMNS, ' ');
		ksym_buf_putc(&worker->text, ' ');
	}
	if (format->fields & KSYM_SCRIPT_EVENT)
		ksym_buf_puts(&worker->text, format->label);
	if (format->tracepoint && (format->fields & KSYM_SCRIPT_TRACE))
		KSYM_TRY(put_trace(&script->workers[worker->number], worker, sample, format));
	KSYM_TRY(put_addresses(&script->workers[worker->number].printer, worker, sample, format));
	ksym_buf_putc(&worker->text, '\n');
	return NULL;
}

/* The filter may print too, so the text so far goes out first. */
static struct ksym_error *put_filtered_sample(void *context, struct ksym_worker *worker,
					      const struct ksym_sample *sample)
{
	const struct script *script = context;
	struct ksym_buf *text = &worker->text;
	bool wanted;

	if (text->len)
		KSYM_TRY(script->opts->emit(context, text->data, text->len));
	text->len = 0;
	KSYM_TRY(ksym_dlfilter_wants(script->dlfilter, worker, sample, &wanted));
	return wanted ? put_sample(context, worker, sample) : NULL;
}

static struct ksym_error *start_dlfilter(struct script *script, struct ksym_visitor *visitor)
{
	const struct ksym_script_opts *opts = script->opts;
	const struct ksym_filter *filter = &opts->filter;

	KSYM_TRY(ksym_dlfilter_start(opts->dlfilter, opts->dlfilter_args.at,
				     opts->dlfilter_args.len, script->replay, &script->dlfilter));
	if (ksym_dlfilter_is_early(script->dlfilter) &&
	    (filter->time || filter->cpus || filter->comms || filter->pids || filter->tids ||
	     filter->dsos || filter->symbols))
		return ksym_error_new("%s: its filter_event_early() would miss the samples that "
				      "other flags leave out",
				      opts->dlfilter);
	visitor->order = KSYM_ORDER_SERIAL;
	visitor->sample = put_filtered_sample;
	return NULL;
}

static bool is_shown(const struct ksym_script_opts *opts, uint32_t type)
{
	switch (type) {
	case PERF_RECORD_MMAP:
		return opts->show_maps;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return opts->show_tasks;
	case PERF_RECORD_CGROUP:
		return opts->show_cgroups;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return opts->show_switches;
	case PERF_RECORD_LOST:
		return opts->show_losses;
	default:
		return false;
	}
}

static struct ksym_error *put_record(void *context, struct ksym_worker *worker,
				     const struct ksym_perf_sideband *record, const char *comm)
{
	const struct script *script = context;
	struct line_start line = {
		comm,	      KSYM_MAX(record->pid, 0),
		record->tid,  record->cpu,
		record->time, record->type,
		record->misc,
	};

	if (!is_shown(script->opts, record->type) || !script->formats.len)
		return NULL;
	put_line_start(script, worker,
		       &script->formats.at[record->event ? record->event->index : 0], &line);
	ksym_perf_describe_sideband(record, &worker->text);
	return NULL;
}

static struct ksym_error *add_format(struct script *script, const struct ksym_perf_event *event,
				     size_t name_columns)
{
	const struct ksym_perf_header *header = ksym_replay_header(script->replay);
	const struct ksym_perf_event *leader = header->events.at[event->leader];
	KSYM_AUTO(ksym_buf_free) struct ksym_buf label = { 0 };
	struct event_format format = { 0 };
	struct ksym_error *err;

	/* With leader sampling, the members' samples have what the leader recorded. */
	const struct ksym_perf_event *source =
		leader->attr.sample_type & PERF_SAMPLE_READ ? leader : event;

	format.has_chain = script->opts->max_depth && ksym_event_has_chains(source);
	err = ksym_script_fields_for(&script->opts->fields, header, event, format.has_chain,
				     &format.fields);
	if (err)
		return ksym_error_wrap(err, "%s", ksym_replay_path(script->replay));
	format.has_chain &= (format.fields & KSYM_SCRIPT_IP) != 0;
	script->shows_names |=
		(format.fields & KSYM_SCRIPT_SYM) && (format.fields & KSYM_SCRIPT_IP);
	if (format.fields & (KSYM_SCRIPT_TRACE | KSYM_SCRIPT_DATA_SYM))
		KSYM_TRY(ksym_tracepoints_get(ksym_replay_tracepoints(script->replay), event,
					      &format.tracepoint));

	ksym_buf_fill(&label, ' ', name_columns - strlen(event->name));
	ksym_buf_put_printable(&label, event->name);
	format.label = ksym_arena_printf(&script->labels, "%s: ", ksym_buf_string(&label));
	KSYM_TRY_ALLOC(format.label && !label.failed && ksym_vec_push(&script->formats, format));
	return NULL;
}

static struct ksym_error *add_formats(void *context)
{
	struct script *script = context;
	const struct ksym_perf_header *header = ksym_replay_header(script->replay);
	size_t name_columns = 0;

	if (script->formats.len == header->events.len)
		return NULL;
	ksym_vec_for_each(event, &header->events)
		name_columns = KSYM_MAX(name_columns, strlen((*event)->name));
	while (script->formats.len < header->events.len)
		KSYM_TRY(add_format(script, header->events.at[script->formats.len], name_columns));
	return NULL;
}

static void script_free(struct script *script)
{
	for (unsigned int i = 0; script->workers && i < ksym_replay_jobs(script->replay); i++) {
		ksym_frame_printer_free(&script->workers[i].printer);
		ksym_buf_free(&script->workers[i].shown_comm);
	}
	free(script->workers);
	ksym_dlfilter_free(script->dlfilter);
	ksym_vec_free(&script->formats);
	ksym_arena_free(&script->labels);
}

struct ksym_error *ksym_script_write(struct ksym_replay *replay,
				     const struct ksym_script_opts *opts, bool *shows_names)
{
	KSYM_AUTO(script_free) struct script script = { .replay = replay, .opts = opts };
	struct ksym_visitor visitor = {
		.order = has_relative_times(opts) ? KSYM_ORDER_SERIAL : KSYM_ORDER_TEXT,
		.filter = opts->filter,
		.max_depth = opts->max_depth,
		.context = &script,
		.sample = put_sample,
		.sideband = opts->show_maps || opts->show_cgroups || opts->show_tasks ||
					    opts->show_losses || opts->show_switches
				    ? put_record
				    : NULL,
		.emit = opts->emit,
		.follows_jit_maps = true,
		.between = add_formats,
		.progress = opts->progress,
	};

	script.workers = calloc(ksym_replay_jobs(replay), sizeof(*script.workers));
	KSYM_TRY_ALLOC(script.workers);
	for (unsigned int i = 0; i < ksym_replay_jobs(replay); i++)
		script.workers[i].printer = (struct ksym_frame_printer){ replay, opts };
	if (opts->dlfilter)
		KSYM_TRY(start_dlfilter(&script, &visitor));
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	if (opts->dlfilter)
		KSYM_TRY(ksym_dlfilter_stop(script.dlfilter));
	*shows_names = script.shows_names;
	return NULL;
}
