// SPDX-License-Identifier: MIT
/* `report -b`: counts the branches of all samples by source, target and outcome. */
#include "analysis/branches.h"

#include "base/json.h"
#include "replay/trace_fields.h"
#include "table/stack_counter.h"
#include "table/value.h"

enum cell {
	DSO_FROM,
	SYMBOL_FROM,
	MISPREDICT,
	IN_TX,
	ABORT,
	CYCLES,
	SRCLINE_FROM,
	ADDR_FROM,
	BRANCH_TYPE,
	RECORDED_SAMPLES,
	CELL_COUNT
};

static struct ksym_value cycles_of(struct ksym_buf *text, union ksym_cell cell)
{
	if (cell.number)
		ksym_buf_put_decimal(text, cell.number, 0, ' ');
	else
		ksym_buf_putc(text, '-');
	return (struct ksym_value){ .number = cell.number ? (int64_t)cell.number : -1 };
}

void ksym_branch_put_function_json(struct ksym_buf *out, const char *key,
				   const struct ksym_value *value, bool with_offset)
{
	ksym_json_open(out, key, '{');
	ksym_value_put_function_json(out, value);
	if (with_offset && value->name)
		ksym_json_number(out, "offset", value->address);
	ksym_buf_putc(out, '}');
}

/* Defines the JSON writers for one end of a branch, whose members are named after its keys. */
#define DEFINE_JSON(end)                                                                           \
	static void put_dso_##end(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,  \
				  const struct ksym_value *value)                                  \
	{                                                                                          \
		ksym_json_string(out, "dso_" #end, value->name);                                   \
	}                                                                                          \
	static void put_symbol_##end(struct ksym_buf *out,                                         \
				     const struct ksym_view *view KSYM_UNUSED,                     \
				     const struct ksym_value *value)                               \
	{                                                                                          \
		ksym_branch_put_function_json(out, "symbol_" #end, value, false);                  \
	}                                                                                          \
	static void put_addr_##end(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED, \
				   const struct ksym_value *value)                                 \
	{                                                                                          \
		ksym_branch_put_function_json(out, "addr_" #end, value, true);                     \
	}                                                                                          \
	static void put_srcline_##end(struct ksym_buf *out,                                        \
				      const struct ksym_view *view KSYM_UNUSED,                    \
				      const struct ksym_value *value)                              \
	{                                                                                          \
		ksym_json_string(out, "srcline_" #end, value->name ? value->text : NULL);          \
	}

DEFINE_JSON(from)
DEFINE_JSON(to)

#define NAMES(...)                     \
	.names = (const char *const[]) \
	{                              \
		__VA_ARGS__            \
	}

static const struct ksym_column columns[] = {
	[DSO_FROM] = { "dso_from", "Source Shared Object", KSYM_TYPE_FRAME,
		       .flags = KSYM_COLUMN_PADDED, .of_cell_frame = ksym_key_dso,
		       .put_json = put_dso_from },
	[SYMBOL_FROM] = { "symbol_from", "Source Symbol", KSYM_TYPE_FRAME,
			  .of_cell_frame = ksym_key_symbol, .put_json = put_symbol_from },
	[MISPREDICT] = { "mispredict", "Branch Mispredicted", NAMES("N/A", "N", "Y") },
	[IN_TX] = { "in_tx", "Branch in transaction", NAMES(".", "T") },
	[ABORT] = { "abort", "Transaction abort", NAMES(".", "A") },
	[CYCLES] = { "cycles", "Basic Block Cycles", .of_cell = cycles_of },
	[SRCLINE_FROM] = { "srcline_from", "From Source:Line", KSYM_TYPE_FRAME,
			   .flags = KSYM_COLUMN_NEEDS_LINES, .of_cell_frame = ksym_key_srcline,
			   .put_json = put_srcline_from },
	[ADDR_FROM] = { "addr_from", "Source Address", KSYM_TYPE_FRAME,
			.of_cell_frame = ksym_key_symoff, .put_json = put_addr_from },
	[BRANCH_TYPE] = { "branch_type", "Branch Type", KSYM_TYPE_STRING },
	[RECORDED_SAMPLES] = { KSYM_RECORDED_SAMPLES, "Recorded", KSYM_TYPE_COUNT, KSYM_SUM },
	{ "dso_to", "Target Shared Object", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_PADDED,
	  .of_frame = ksym_key_dso, .put_json = put_dso_to },
	{ "symbol_to", "Target Symbol", KSYM_TYPE_FRAME, .of_frame = ksym_key_symbol,
	  .put_json = put_symbol_to },
	{ "srcline_to", "To Source:Line", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_NEEDS_LINES,
	  .of_frame = ksym_key_srcline, .put_json = put_srcline_to },
	{ "addr_to", "Target Address", KSYM_TYPE_FRAME, .flags = KSYM_COLUMN_BY_ADDRESS,
	  .of_frame = ksym_key_symoff, .put_json = put_addr_to },
	{ 0 },
};

void ksym_branches_add_columns(struct ksym_view *view)
{
	view->own_columns = columns;
	view->flags.default_sort = "comm,dso_from,symbol_from,symbol_to,cycles";
}

bool ksym_branches_are_named(const char *list)
{
	for (size_t len; list && *list; list += len + (list[len] != '\0')) {
		len = strcspn(list, "+, ");
		for (const struct ksym_column *column = columns; column->name; column++) {
			if (strlen(column->name) == len && !strncmp(column->name, list, len))
				return true;
		}
	}
	return false;
}

struct ksym_error *ksym_branch_locate(struct ksym_worker *worker, const struct ksym_sample *sample,
				      const struct ksym_branch_entry *branch,
				      struct ksym_frame **from, struct ksym_frame **to)
{
	KSYM_TRY(ksym_worker_locate_code(worker, sample, branch->from, from));
	KSYM_TRY(ksym_worker_locate_code(worker, sample, branch->to, to));
	/* Arm and POWER give 0 for an end that they did not record. */
	if (branch->from)
		KSYM_TRY(ksym_worker_count_frame(worker, *from));
	return branch->to ? ksym_worker_count_frame(worker, *to) : NULL;
}

struct counting {
	struct ksym_stack_counter *counter;
	const struct ksym_perf_header *header;
	bool hide_unnamed;
};

static struct ksym_error *count_branches(void *context, struct ksym_worker *worker,
					 const struct ksym_sample *sample)
{
	const struct counting *counting = context;
	struct ksym_sample target = *sample;
	bool is_first = true;

	target.fields.period = 1;
	for (uint32_t i = 0; i < ksym_branch_count(&sample->fields); i++) {
		struct ksym_branch_entry branch = ksym_branch_at(&sample->fields, i);
		union ksym_cell cells[CELL_COUNT] = {
			[MISPREDICT] = { branch.mispredicted ? 2 : branch.predicted },
			[IN_TX] = { branch.in_transaction },
			[ABORT] = { branch.aborted },
			[CYCLES] = { branch.cycles },
			[RECORDED_SAMPLES] = { is_first },
		};
		struct ksym_frame *source;

		KSYM_TRY(ksym_branch_locate(worker, sample, &branch, &source, &target.leaf));
		if (counting->hide_unnamed && !(source->name && target.leaf->name))
			continue;
		cells[DSO_FROM].object = cells[SYMBOL_FROM].object = source;
		cells[SRCLINE_FROM].object = cells[ADDR_FROM].object = source;
		cells[BRANCH_TYPE].text =
			branch.type ? ksym_branch_type_name(counting->header, branch.type) : "N/A";
		KSYM_TRY(ksym_stack_counter_add(counting->counter, worker, &target, cells));
		is_first = false;
	}
	return NULL;
}

static struct ksym_error *count_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	const struct counting *counting = context;
	union ksym_cell cells[CELL_COUNT] = { 0 };
	struct ksym_perf_sample branch = *sample;

	branch.period = 1;
	for (uint32_t i = 0; i < ksym_branch_count(sample); i++) {
		cells[RECORDED_SAMPLES].number = i == 0;
		KSYM_TRY(ksym_stack_counter_skip(counting->counter, worker, &branch, cells));
	}
	return NULL;
}

struct ksym_error *ksym_branches_collect(struct ksym_replay *replay,
					 const struct ksym_profile_opts *opts,
					 struct ksym_profile **out)
{
	KSYM_AUTO(ksym_stack_counter_freep) struct ksym_stack_counter *counter = NULL;
	struct counting counting = { NULL, ksym_replay_header(replay), opts->view->hide_unnamed };
	struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = opts->filter,
		.max_depth = opts->max_depth,
		.context = &counting,
		.sample = count_branches,
		.skipped = count_skipped,
		.progress = opts->progress,
	};

	KSYM_TRY(ksym_stack_counter_new(replay, opts, &counter));
	counting.counter = counter;
	KSYM_TRY(ksym_replay_run(replay, &visitor));
	return ksym_stack_counter_take(counter, out);
}
