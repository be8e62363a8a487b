// SPDX-License-Identifier: MIT
/* The sort keys and overhead columns that every table has. A new key is an entry at the end. */
#include "base/json.h"
#include "replay/cgroups.h"
#include "table/sample_reader.h"
#include "table/value.h"

static struct ksym_value name_value(struct ksym_buf *text, const char *name)
{
	ksym_buf_put_printable(text, name);
	return (struct ksym_value){ .name = name };
}

static struct ksym_value pid_of(struct ksym_buf *text, const struct ksym_stack *stack,
				const char *parent KSYM_UNUSED)
{
	ksym_buf_printf(text, "%7d:", stack->tid);
	ksym_buf_put_printable(text, stack->comm);
	return (struct ksym_value){ .number = stack->tid, .name = stack->comm };
}

static void put_pid_json(struct ksym_buf *out, const struct ksym_view *view,
			 const struct ksym_value *value)
{
	ksym_json_number_if(out, "tid", (uint64_t)value->number, value->number >= 0);
	if (!ksym_fields_find(&view->keys, "comm"))
		ksym_json_string(out, "comm", value->name);
}

static struct ksym_value tgid_of(struct ksym_buf *text, const struct ksym_stack *stack,
				 const char *parent KSYM_UNUSED)
{
	ksym_buf_printf(text, "%7d", stack->pid);
	return (struct ksym_value){ .number = stack->pid };
}

static void put_tgid_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			  const struct ksym_value *value)
{
	ksym_json_number_if(out, "pid", (uint64_t)value->number, value->number >= 0);
}

static struct ksym_value comm_of(struct ksym_buf *text, const struct ksym_stack *stack,
				 const char *parent KSYM_UNUSED)
{
	return name_value(text, stack->comm);
}

static struct ksym_value cpu_of(struct ksym_buf *text, const struct ksym_stack *stack,
				const char *parent KSYM_UNUSED)
{
	ksym_buf_printf(text, "%03d", stack->cpu);
	return (struct ksym_value){ .number = stack->cpu };
}

static struct ksym_value parent_of(struct ksym_buf *text,
				   const struct ksym_stack *stack KSYM_UNUSED, const char *parent)
{
	ksym_buf_put_printable(text, parent ? parent : "[other]");
	return (struct ksym_value){ .name = parent };
}

struct ksym_value ksym_key_dso(struct ksym_buf *text, const struct ksym_view *view,
			       const struct ksym_site *site)
{
	return name_value(text, ksym_site_object(view, site));
}

struct ksym_value ksym_key_symbol(struct ksym_buf *text, const struct ksym_view *view,
				  const struct ksym_site *site)
{
	const char mark[] = { '[', ksym_mode_mark(site->frame->mode), ']', ' ' };

	ksym_buf_put(text, mark, sizeof(mark));
	if (!site->name && view->by_name)
		ksym_buf_puts(text, "[unknown]");
	else
		ksym_site_put_name(text, site, 16);
	ksym_buf_puts(text, site->inlined ? " (inlined)" : "");
	return ksym_site_function(view, site);
}

struct ksym_value ksym_key_symoff(struct ksym_buf *text, const struct ksym_view *view,
				  const struct ksym_site *site)
{
	struct ksym_value value = ksym_key_symbol(text, view, site);

	if (site->name && !site->inlined)
		value.address = ksym_site_put_offset(text, site);
	return value;
}

void ksym_value_put_function_json(struct ksym_buf *out, const struct ksym_value *value)
{
	ksym_json_string(out, "symbol", value->name);
	if (value->label)
		ksym_json_string(out, "label", value->label);
	ksym_json_string(out, "mode", ksym_mode_name(value->mode));
	if (value->inlined)
		ksym_json_bool(out, "inlined", true);
	if (!value->name) {
		ksym_json_address(out, "address", value->address);
		ksym_json_string(out, "reason", ksym_reason_name(value->reason));
	}
}

static void put_symbol_json(struct ksym_buf *out, const struct ksym_view *view,
			    const struct ksym_value *value)
{
	if (!ksym_fields_find(&view->keys, "symoff"))
		ksym_value_put_function_json(out, value);
}

static void put_symoff_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			    const struct ksym_value *value)
{
	ksym_value_put_function_json(out, value);
	if (value->name && !value->inlined)
		ksym_json_number(out, "offset", value->address);
}

static struct ksym_value symbol_size_of(struct ksym_buf *text,
					const struct ksym_view *view KSYM_UNUSED,
					const struct ksym_site *site)
{
	uint64_t size = site->name ? site->frame->answer.size : 0;

	ksym_buf_put_decimal(text, size, 0, ' ');
	return (struct ksym_value){ .number = (int64_t)size };
}

/* Without a line, perf gives the symbol and a decimal offset, or else the object and address. */
struct ksym_value ksym_key_srcline(struct ksym_buf *text, const struct ksym_view *view,
				   const struct ksym_site *site)
{
	const struct ksym_frame *frame = site->frame;

	if (site->line) {
		ksym_site_put_line(text, view, site);
		return (struct ksym_value){ .name = ksym_site_file(view, site),
					    .address = site->line->line };
	}
	if (site->name) {
		ksym_site_put_name(text, site, 0);
		ksym_buf_printf(text, "+%llu", (unsigned long long)frame->answer.offset);
	} else {
		ksym_buf_put_printable(text, ksym_site_object(view, site));
		if (!view->by_name)
			ksym_buf_printf(text, "[%llx]", (unsigned long long)frame->address);
	}
	return (struct ksym_value){ 0 };
}

static void put_srcline_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			     const struct ksym_value *value)
{
	ksym_json_string(out, "srcline", value->name ? value->text : NULL);
}

static struct ksym_value srcfile_of(struct ksym_buf *text, const struct ksym_view *view,
				    const struct ksym_site *site)
{
	return site->line ? name_value(text, ksym_site_file(view, site)) : (struct ksym_value){ 0 };
}

static struct ksym_error *time_of(struct ksym_sample_reader *reader,
				  const struct ksym_field *field KSYM_UNUSED, union ksym_cell *out)
{
	uint64_t time = reader->sample->fields.time;

	out->number = time - time % reader->view->time_quantum;
	return NULL;
}

static struct ksym_error *trace_of(struct ksym_sample_reader *reader,
				   const struct ksym_field *field KSYM_UNUSED, union ksym_cell *out)
{
	return ksym_sample_reader_trace(reader, &out->text);
}

static struct ksym_error *cgroup_of(struct ksym_sample_reader *reader,
				    const struct ksym_field *field KSYM_UNUSED,
				    union ksym_cell *out)
{
	out->text = ksym_replay_cgroup(reader->replay, &reader->sample->fields);
	return NULL;
}

#define OVERHEAD(name, title, which)                                         \
	{                                                                    \
		name, title, KSYM_TYPE_PERCENT, KSYM_SUM, .measure = (which) \
	}

/* An abbreviation means the first name that it fits, so the order is perf's: "s" is the symbol. */
const struct ksym_column ksym_common_columns[] = {
	{ "pid", "    Pid:Command", .flags = KSYM_COLUMN_PADDED,
	  .details = KSYM_BY_TID | KSYM_BY_COMM, .of_stack = pid_of, .put_json = put_pid_json },
	{ "comm", "Command", KSYM_TYPE_STRING, .flags = KSYM_COLUMN_PADDED, .details = KSYM_BY_COMM,
	  .of_stack = comm_of },
	{ "dso", "Shared Object", KSYM_TYPE_STRING, .flags = KSYM_COLUMN_PADDED,
	  .of_frame = ksym_key_dso },
	{ "symbol", "Symbol", KSYM_TYPE_FRAME, .of_frame = ksym_key_symbol,
	  .put_json = put_symbol_json },
	{ "parent", "Parent symbol", KSYM_TYPE_STRING,
	  .flags = KSYM_COLUMN_PADDED | KSYM_COLUMN_NEEDS_CHAINS, .of_stack = parent_of },
	{ "cpu", "CPU", .details = KSYM_BY_CPU, .of_stack = cpu_of },
	{ "srcline", "Source:Line", KSYM_TYPE_STRING, .flags = KSYM_COLUMN_NEEDS_LINES,
	  .of_frame = ksym_key_srcline, .put_json = put_srcline_json },
	{ "srcfile", "Source File", KSYM_TYPE_STRING, .flags = KSYM_COLUMN_NEEDS_LINES,
	  .of_frame = srcfile_of },
	{ "trace", "Trace output", KSYM_TYPE_STRING, .of_sample = trace_of },
	{ "symbol_size", "Symbol size", KSYM_TYPE_BYTES, .flags = KSYM_COLUMN_RIGHT_ALIGNED,
	  .of_frame = symbol_size_of },
	{ "time", "Time", KSYM_TYPE_TIME, .of_sample = time_of },
	{ "symoff", "Symbol Offset", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = ksym_key_symoff, .put_json = put_symoff_json },
	{ "tgid", "   Tgid", .details = KSYM_BY_PID, .of_stack = tgid_of,
	  .put_json = put_tgid_json },
	{ "cgroup", "Cgroup", KSYM_TYPE_STRING, .needs = PERF_SAMPLE_CGROUP,
	  .of_sample = cgroup_of },
	OVERHEAD("overhead", "Overhead", KSYM_MEASURE_PERIOD),
	OVERHEAD("overhead_sys", "sys", KSYM_MEASURE_BY_MODE + KSYM_MODE_KERNEL),
	OVERHEAD("overhead_us", "usr", KSYM_MEASURE_BY_MODE + KSYM_MODE_USER),
	OVERHEAD("overhead_guest_sys", "guest sys", KSYM_MEASURE_BY_MODE + KSYM_MODE_GUEST_KERNEL),
	OVERHEAD("overhead_guest_us", "guest usr", KSYM_MEASURE_BY_MODE + KSYM_MODE_GUEST_USER),
	OVERHEAD("overhead_children", "Children", KSYM_MEASURE_CHILDREN),
	{ "sample", "Samples", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_SAMPLES },
	{ "period", "Period", KSYM_TYPE_COUNT, KSYM_SUM, .measure = KSYM_MEASURE_PERIOD },
	{ 0 },
};

const struct ksym_column ksym_tracepoint_column = {
	.type = KSYM_TYPE_STRING,
	.flags = KSYM_COLUMN_RIGHT_ALIGNED,
	.of_sample = ksym_sample_reader_field,
};
