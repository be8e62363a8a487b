// SPDX-License-Identifier: MIT
/* One line of text or JSON for each system call, tracepoint and page fault. */
#include "base/fixed_point.h"
#include "base/json.h"
#include "output/syscall_args.h"
#include "output/trace.h"
#include "replay/trace_fields.h"
#include "space/reason.h"

enum {
	CALL_WIDTH = 70,
	FRAME_INDENT = 39,
};

typedef const struct ksym_frame *const *frame_list;

static bool is_major(const struct ksym_sample *fault)
{
	return fault->fields.event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

static bool is_timed(const struct ksym_call *call)
{
	return call->has_entry && call->has_exit && call->exit_time >= call->entry_time;
}

static inline void put_milliseconds(struct ksym_buf *out, uint64_t nanoseconds, unsigned int width)
{
	ksym_buf_put_thousandths(out, nanoseconds / 1000 + (nanoseconds % 1000 >= 500), width);
}

static void put_time(struct ksym_trace *trace, uint64_t time)
{
	put_milliseconds(&trace->text,
			 time - (trace->full_times ? 0 : KSYM_MIN(time, trace->first_time)), 10);
}

static void put_signed(struct ksym_buf *out, int64_t value)
{
	if (value < 0)
		ksym_buf_putc(out, '-');
	ksym_buf_put_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

/* What follows the time: the CPU, the duration and the thread. */
static void put_head(struct ksym_trace *trace, int32_t cpu, uint64_t duration, const char *comm,
		     int32_t tid)
{
	struct ksym_buf *out = &trace->text;

	if (trace->shows_cpu)
		ksym_buf_printf(out, " [%03d]", cpu);
	if (trace->no_calls) {
		ksym_buf_putc(out, ' ');
	} else if (duration == KSYM_UNTIMED) {
		ksym_buf_puts(out, " (         ): ");
	} else {
		ksym_buf_puts(out, " (");
		put_milliseconds(out, duration, 6);
		ksym_buf_puts(out, " ms): ");
	}
	if (!trace->hides_comm) {
		ksym_buf_put_printable(out, comm);
		ksym_buf_putc(out, '/');
	}
	put_signed(out, tid);
	ksym_buf_putc(out, ' ');
}

static void put_function(struct ksym_buf *out, const struct ksym_frame *frame)
{
	if (frame->name)
		ksym_buf_put_printable(out, ksym_frame_shown_name(frame));
	ksym_buf_puts(out, frame->name ? "+0x" : "0x");
	ksym_buf_put_hex(out, frame->name ? frame->answer.offset : frame->address, 0, '0');
}

static void put_frames(struct ksym_buf *out, frame_list frames, uint32_t depth)
{
	for (uint32_t i = 0; i < depth; i++) {
		ksym_buf_fill(out, ' ', FRAME_INDENT);
		put_function(out, frames[i]);
		ksym_buf_puts(out, " (");
		ksym_buf_put_printable(out, frames[i]->location.image->dso);
		ksym_buf_puts(out, ")\n");
	}
}

static void put_result(struct ksym_buf *out, const struct ksym_call *call)
{
	if (!call->has_exit) {
		ksym_buf_putc(out, '?');
	} else if (call->error) {
		struct ksym_errno error = ksym_abi_errno(call->syscall->abi, call->error);

		if (!error.name) {
			ksym_buf_printf(out, "-1 (error %d)", call->error);
			return;
		}
		ksym_buf_puts(out, "-1 ");
		ksym_buf_puts(out, error.name);
		ksym_buf_puts(out, " (");
		ksym_buf_puts(out, error.text);
		ksym_buf_putc(out, ')');
	} else if (call->syscall->effect == KSYM_EFFECT_ADDRESS) {
		ksym_buf_puts(out, "0x");
		ksym_buf_put_hex(out, (uint64_t)call->result, 0, '0');
	} else {
		put_signed(out, call->result);
	}
}

static void put_call(struct ksym_trace *trace, const struct ksym_call *call, bool is_running)
{
	bool is_continued = !call->has_entry || call->is_announced;
	size_t start, width = is_running ? CALL_WIDTH - strlen("...") : CALL_WIDTH;
	struct ksym_buf *out = &trace->text;

	if (call->has_entry)
		put_time(trace, call->entry_time);
	else
		ksym_buf_puts(out, "         ?");
	put_head(trace, call->cpu,
		 is_timed(call) ? call->exit_time - call->entry_time : KSYM_UNTIMED, call->comm,
		 call->tid);
	start = out->len;
	if (is_continued)
		ksym_buf_puts(out, " ... [continued]: ");
	ksym_buf_puts(out, call->syscall->name);
	ksym_buf_putc(out, '(');
	if (!is_continued)
		ksym_call_put_args(trace, call, out);
	ksym_buf_puts(out, is_continued ? "))" : ")");
	ksym_buf_fill(out, ' ', out->len - start < width ? width - (out->len - start) : 1);
	if (is_running) {
		ksym_buf_puts(out, "...\n");
		return;
	}
	ksym_buf_puts(out, "= ");
	put_result(out, call);
	ksym_buf_putc(out, '\n');
	put_frames(out, call->stack->frames, call->stack->depth);
}

/* As in the line of a call that has no signature, arguments that are 0 are left out. */
static void put_entry_args(struct ksym_trace *trace, const struct ksym_tracepoint *tracepoint,
			   struct ksym_bytes raw)
{
	struct ksym_buf *out = &trace->scratch;

	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		const char *enumerator = ksym_trace_enumerator(&trace->enums, field, raw);
		uint64_t value = ksym_trace_number(field, raw);

		if (enumerator)
			ksym_buf_printf(out, "%s%s: %s", out->len ? ", " : "", field->name,
					enumerator);
		else if (value && !ksym_starts_with(field->name, "common_") &&
			 !ksym_starts_with(field->name, "__"))
			ksym_buf_printf(out, "%s%s: %#llx", out->len ? ", " : "", field->name,
					(unsigned long long)value);
	}
}

/* A recent kernel adds the user memory that the arguments point to, which only its format shows. */
static bool has_only_entry_args(const struct ksym_tracepoint *tracepoint)
{
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		if (field->is_array || field->is_string)
			return false;
	}
	return ksym_streq(ksym_tracepoint_system(tracepoint), "syscalls") &&
	       ksym_starts_with(ksym_tracepoint_name(tracepoint), "sys_enter_");
}

/* Only the kernel's format knows what an array holds, such as an IP address. */
static bool is_shown_by_field(const struct ksym_trace *trace,
			      const struct ksym_tracepoint *tracepoint)
{
	bool has_enum = false;

	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		bool is_text = field->is_string && strstr(field->declaration, "char") &&
			       !strstr(field->declaration, "unsigned char");

		if (!is_text && !ksym_trace_is_number(field))
			return false;
		has_enum |= ksym_trace_enums_has(&trace->enums, field);
	}
	return has_enum;
}

static struct ksym_error *put_each_field(struct ksym_trace *trace, struct ksym_worker *worker,
					 const struct ksym_sample *sample,
					 const struct ksym_tracepoint *tracepoint)
{
	struct ksym_bytes raw = sample->fields.raw;
	struct ksym_buf *out = &trace->scratch;

	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		const char *enumerator = ksym_trace_enumerator(&trace->enums, field, raw);

		if (ksym_starts_with(field->name, "common_"))
			continue;
		ksym_buf_printf(out, "%s%s: ", out->len ? ", " : "", field->name);
		if (enumerator)
			ksym_buf_puts(out, enumerator);
		else if (field->code)
			KSYM_TRY(ksym_worker_put_code_field(worker, sample, field, out));
		else
			ksym_trace_put_field(field, raw, out);
	}
	return NULL;
}

/* Leaves the tracepoint's text in the trace's `scratch`. */
static struct ksym_error *print_fields(struct ksym_trace *trace, struct ksym_worker *worker,
				       const struct ksym_sample *sample,
				       struct ksym_tracepoint *tracepoint)
{
	trace->scratch.len = 0;
	if (tracepoint && has_only_entry_args(tracepoint))
		put_entry_args(trace, tracepoint, sample->fields.raw);
	else if (tracepoint && is_shown_by_field(trace, tracepoint))
		KSYM_TRY(put_each_field(trace, worker, sample, tracepoint));
	else if (tracepoint)
		KSYM_TRY(ksym_worker_print_trace(worker, sample, tracepoint, &trace->scratch));
	KSYM_TRY_ALLOC(!trace->scratch.failed);
	return NULL;
}

static struct ksym_error *put_event(struct ksym_trace *trace, struct ksym_worker *worker,
				    const struct ksym_sample *sample,
				    struct ksym_tracepoint *tracepoint)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct ksym_buf *out = &trace->text;

	put_time(trace, fields->time);
	put_head(trace, fields->cpu, KSYM_UNTIMED, sample->comm, fields->tid);
	if (fields->event->attr.type == PERF_TYPE_TRACEPOINT) {
		KSYM_TRY(print_fields(trace, worker, sample, tracepoint));
		ksym_buf_put_printable(out, fields->event->name);
		ksym_buf_putc(out, '(');
		ksym_buf_put_printable(out, ksym_buf_string(&trace->scratch));
		ksym_buf_putc(out, ')');
	} else {
		ksym_buf_puts(out, is_major(sample) ? "majfault [" : "minfault [");
		put_function(out, sample->leaf);
		ksym_buf_putc(out, ']');
		if (fields->event->attr.sample_type & PERF_SAMPLE_ADDR)
			ksym_buf_printf(out, " => %#llx", (unsigned long long)fields->addr);
	}
	ksym_buf_putc(out, '\n');
	put_frames(out, (frame_list)sample->frames, sample->depth);
	return NULL;
}

const struct ksym_trace_lines ksym_trace_text_lines = { put_call, put_event };

static void open_object(struct ksym_buf *out, const char *comm, int32_t pid, int32_t tid,
			int32_t cpu)
{
	ksym_buf_putc(out, '{');
	ksym_json_string(out, "comm", comm);
	ksym_json_number_if(out, "pid", (uint64_t)pid, pid >= 0);
	ksym_json_number_if(out, "tid", (uint64_t)tid, tid >= 0);
	ksym_json_number_if(out, "cpu", (uint64_t)cpu, cpu >= 0);
}

static void put_frame_json(struct ksym_buf *out, const struct ksym_frame *frame)
{
	ksym_json_address(out, "address", frame->address);
	ksym_json_string(out, "dso", frame->location.image->dso);
	ksym_json_string(out, "symbol", frame->name);
	if (frame->name)
		ksym_json_number(out, "offset", frame->answer.offset);
	else
		ksym_json_string(out, "reason", ksym_reason_name(frame->answer.reason));
}

static void close_object(struct ksym_buf *out, frame_list frames, uint32_t depth)
{
	if (depth)
		ksym_json_open(out, "stack", '[');
	for (uint32_t i = 0; i < depth; i++) {
		ksym_json_open(out, NULL, '{');
		put_frame_json(out, frames[i]);
		ksym_buf_putc(out, '}');
	}
	ksym_buf_puts(out, depth ? "]}\n" : "}\n");
}

static void put_call_json(struct ksym_trace *trace, const struct ksym_call *call, bool is_running)
{
	const struct ksym_syscall *syscall = call->syscall;
	struct ksym_buf *out = &trace->text;

	if (is_running)
		return;
	open_object(out, call->comm, call->pid, call->tid, call->cpu);
	ksym_json_number_if(out, "time_ns", call->entry_time, call->has_entry);
	ksym_json_number_if(out, "duration_ns", call->exit_time - call->entry_time, is_timed(call));
	ksym_json_string(out, "syscall", syscall->name);
	ksym_json_signed(out, "number", syscall->number);
	ksym_json_string(out, "abi", syscall->abi->name);
	if (call->has_entry)
		ksym_call_put_args_json(trace, call, out);
	else
		ksym_json_null(out, "args");
	if (call->has_exit)
		ksym_json_signed(out, "result", call->result);
	else
		ksym_json_null(out, "result");
	if (call->error)
		ksym_json_string(out, "errno", ksym_abi_errno(syscall->abi, call->error).name);
	close_object(out, call->stack->frames, call->stack->depth);
}

static struct ksym_error *put_event_json(struct ksym_trace *trace, struct ksym_worker *worker,
					 const struct ksym_sample *sample,
					 struct ksym_tracepoint *tracepoint)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	struct ksym_buf *out = &trace->text;

	open_object(out, sample->comm, fields->pid, fields->tid, fields->cpu);
	ksym_json_number(out, "time_ns", fields->time);
	ksym_json_string(out, "event", fields->event->name);
	if (fields->event->attr.type == PERF_TYPE_TRACEPOINT) {
		KSYM_TRY(print_fields(trace, worker, sample, tracepoint));
		ksym_json_string(out, "trace", ksym_buf_string(&trace->scratch));
	} else {
		put_frame_json(out, sample->leaf);
		ksym_json_address_if(out, "data_address", fields->addr,
				     fields->event->attr.sample_type & PERF_SAMPLE_ADDR);
	}
	close_object(out, (frame_list)sample->frames, sample->depth);
	return NULL;
}

const struct ksym_trace_lines ksym_trace_json_lines = { put_call_json, put_event_json };
