// SPDX-License-Identifier: MIT
/* The columns of the tables of locks. */
#include <inttypes.h>

#include "analysis/lock.h"
#include "analysis/stack_column.h"
#include "base/json.h"
#include "space/data.h"
#include "space/reason.h"

/* By function and offset, so that each load of a module has the same rows. */
static struct ksym_value caller_of(struct ksym_buf *text, const struct ksym_view *view,
				   const struct ksym_site *site)
{
	const struct ksym_frame *frame = site->frame;
	struct ksym_value value = ksym_site_function(
		view, &(struct ksym_site){ frame, .name = frame->name, .label = frame->label });

	ksym_put_call_site(text, frame);
	value.address = frame->name ? frame->answer.offset : frame->address;
	return value;
}

static void put_caller_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			    const struct ksym_value *value)
{
	bool is_known = value->name || value->address;

	ksym_json_string(out, "caller", value->name);
	ksym_json_string(out, "dso", is_known ? value->dso : NULL);
	if (value->label)
		ksym_json_string(out, "label", value->label);
	if (value->name) {
		ksym_json_number(out, "offset", value->address);
	} else {
		ksym_json_address_if(out, "callsite", value->address, is_known);
		ksym_json_string(out, "reason", is_known ? ksym_reason_name(value->reason) : NULL);
	}
}

/* `size` is the offset in the variable, `symbol` the class, and `mode` the kind of memory. */
static struct ksym_value lock_of(struct ksym_buf *text, union ksym_cell cell)
{
	const struct ksym_lock *lock = cell.object;
	const struct ksym_data_result *data = &lock->data;

	ksym_buf_printf(text, "%016" PRIx64 " %s", data->address, lock->name);
	return (struct ksym_value){
		.number = data->cpu,
		.name = data->symbol,
		.address = data->address,
		.dso = data->symbol ? data->owner : NULL,
		.symbol = lock->class_name,
		.size = data->offset,
		.label = data->member,
		.mode = (uint8_t)data->memory,
		.reason = (uint8_t)data->reason,
	};
}

static void put_lock_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
			  const struct ksym_value *value)
{
	ksym_json_address(out, "address", value->address);
	ksym_json_string(out, "symbol", value->name);
	ksym_json_number_if(out, "offset", value->size, value->name);
	ksym_json_string(out, "member", value->label);
	ksym_json_string(out, "owner", value->dso);
	ksym_json_number_if(out, "cpu", (uint64_t)value->number, value->number >= 0);
	ksym_json_string(out, "memory", ksym_memory_name(value->mode));
	if (value->symbol)
		ksym_json_string(out, "class", value->symbol);
	if (!value->name)
		ksym_json_string(out, "reason", ksym_reason_name(value->reason));
}

static uint64_t contended(const uint64_t *measures)
{
	return measures[KSYM_MEASURE_CELLS + KSYM_LOCK_CELL_CONTENDED];
}

static uint64_t mean_wait(const uint64_t *measures)
{
	return contended(measures) ? measures[KSYM_MEASURE_PERIOD] / contended(measures) : 0;
}

static uint64_t least_wait(const uint64_t *measures)
{
	return contended(measures) ? measures[KSYM_MEASURE_CELLS + KSYM_LOCK_CELL_MIN] : 0;
}

const struct ksym_column ksym_lock_columns[] = {
	[KSYM_LOCK_CELL_LOCK] = { "lock", "Lock", KSYM_TYPE_ADDRESS, .of_cell = lock_of,
				  .put_json = put_lock_json },
	[KSYM_LOCK_CELL_THREAD] = KSYM_THREAD_COLUMN,
	[KSYM_LOCK_CELL_GROUP] = { "name", "Name", KSYM_TYPE_STRING },
	[KSYM_LOCK_CELL_ACCESS] = { "type", "Type", .names = ksym_lock_access_names },
	[KSYM_LOCK_CELL_KIND] = { "kind", "Kind", .names = ksym_lock_kind_names },
	[KSYM_LOCK_CELL_ACQUIRED] = { "acquired", "acquired", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_LOCK_CELL_CONTENDED] = { "contended", "contended", KSYM_TYPE_COUNT, KSYM_SUM },
	[KSYM_LOCK_CELL_MAX] = { "wait_max_ns", "max wait", KSYM_TYPE_DURATION, KSYM_MAXIMUM },
	[KSYM_LOCK_CELL_MIN] = { "least", "least", KSYM_TYPE_DURATION, KSYM_MINIMUM },
	{ "wait_total_ns", "total wait", KSYM_TYPE_DURATION, KSYM_SUM,
	  .measure = KSYM_MEASURE_PERIOD },
	{ "wait_min_ns", "min wait", KSYM_TYPE_DURATION, KSYM_MINIMUM, .number = least_wait },
	{ "avg_wait_ns", "avg wait", KSYM_TYPE_DURATION, KSYM_MEAN, .number = mean_wait },
	{ "caller", "Caller", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = caller_of, .put_json = put_caller_json },
	KSYM_STACK_COLUMN,
	{ 0 },
};
