// SPDX-License-Identifier: MIT
#include "table/data_keys.h"

#include "base/json.h"
#include "space/reason.h"
#include "table/memory_keys.h"
#include "table/sample_reader.h"
#include "table/value.h"

/* The cell of a key. What the key does not tell apart is zero, so that more stacks are equal. */
struct data_cell {
	struct ksym_data_result data;
	uint32_t mode; /* enum ksym_mode */
	uint32_t demangle;
};

enum ksym_mode ksym_data_mode(const struct ksym_data_result *data, const struct ksym_sample *sample)
{
	const struct ksym_image *image = ksym_data_image(data);
	enum ksym_mode mode = ksym_mode_of(sample->fields.misc);

	if (mode != KSYM_MODE_KERNEL && mode != KSYM_MODE_USER)
		return mode;
	if (image && image->kind != KSYM_IMAGE_UNKNOWN)
		return image->kind >= KSYM_IMAGE_USER ? KSYM_MODE_USER : KSYM_MODE_KERNEL;
	if (data->memory == KSYM_MEMORY_UNKNOWN || data->memory == KSYM_MEMORY_NULL_PAGE)
		return mode;
	return data->memory >= KSYM_MEMORY_USER ? KSYM_MODE_USER : KSYM_MODE_KERNEL;
}

static unsigned int text_flags(bool demangle)
{
	return KSYM_DATA_CPU | (demangle ? KSYM_DATA_DEMANGLE : 0);
}

void ksym_data_put_member(struct ksym_buf *out, const struct ksym_data_result *data, bool demangle)
{
	struct ksym_data_result whole = *data;

	whole.member_offset = 0;
	ksym_data_put(out, &whole, text_flags(demangle));
}

static struct ksym_error *name_data(struct ksym_sample_reader *reader,
				    const struct ksym_field *field, uint64_t address,
				    bool with_member, struct data_cell **out)
{
	struct ksym_buf *space = &reader->fields[field->cell];
	struct data_cell *cell;

	KSYM_TRY_ALLOC(ksym_buf_reserve(space, sizeof(*cell)));
	*out = cell = memset(space->data, 0, sizeof(*cell));
	KSYM_TRY(ksym_worker_name_data(reader->worker, reader->sample, address, &cell->data));
	/* A PMU gives 0 for a sample without an address; only a page fault at 0 is a real one. */
	if (!reader->sample->fields.addr &&
	    reader->sample->fields.event->attr.type != PERF_TYPE_SOFTWARE)
		cell->data = ksym_data_miss(0, KSYM_MEMORY_UNKNOWN, KSYM_REASON_UNMAPPED);
	if (with_member)
		KSYM_TRY(ksym_data_add_member(&cell->data));
	cell->mode = ksym_data_mode(&cell->data, reader->sample);
	cell->demangle = ksym_replay_symbol_opts(reader->replay)->demangle;
	/* The start of a variable tells it from others of its name, in every process. */
	cell->data.private_offset =
		cell->data.symbol ? cell->data.private_offset - cell->data.offset : 0;
	cell->data.address = cell->data.symbol ? 0 : address;
	return NULL;
}

static struct ksym_error *symbol_of(struct ksym_sample_reader *reader,
				    const struct ksym_field *field, union ksym_cell *out)
{
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr, false, &cell));
	out->object = cell;
	return NULL;
}

static struct ksym_error *line_of(struct ksym_sample_reader *reader, const struct ksym_field *field,
				  union ksym_cell *out)
{
	uint64_t size = ksym_cache_line_size(ksym_replay_header(reader->replay));
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr & -size, false, &cell));
	out->object = cell;
	return NULL;
}

static struct ksym_error *member_of(struct ksym_sample_reader *reader,
				    const struct ksym_field *field, union ksym_cell *out)
{
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr, true, &cell));
	if (cell->data.member)
		cell->data.offset -= cell->data.member_offset;
	cell->data.address = cell->data.member_offset = 0;
	out->object = cell;
	return NULL;
}

static struct ksym_error *variable_of(struct ksym_sample_reader *reader,
				      const struct ksym_field *field, union ksym_cell *out)
{
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr, false, &cell));
	cell->data.address = cell->data.offset = 0;
	cell->data.cpu = -1;
	out->object = cell;
	return NULL;
}

static struct ksym_error *type_of(struct ksym_sample_reader *reader, const struct ksym_field *field,
				  union ksym_cell *out)
{
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr, true, &cell));
	out->text = cell->data.type ?: "[unknown]";
	return NULL;
}

static struct ksym_error *object_of(struct ksym_sample_reader *reader,
				    const struct ksym_field *field, union ksym_cell *out)
{
	const struct ksym_image *image;
	struct data_cell *cell;

	KSYM_TRY(name_data(reader, field, reader->sample->fields.addr, false, &cell));
	image = ksym_data_image(&cell->data);
	out->text = image ? image->dso : "[unknown]";
	return NULL;
}

/* `address` is the offset in a variable, `size` its start, and `symbol` the kind of memory. */
static struct ksym_value value_of(const struct data_cell *cell)
{
	const struct ksym_data_result *data = &cell->data;

	return (struct ksym_value){
		.number = data->cpu,
		.name = data->symbol,
		.address = data->symbol ? data->offset : data->address,
		.dso = data->symbol ? data->owner : NULL,
		.symbol = ksym_memory_name(data->memory),
		.size = data->private_offset,
		.label = data->member,
		.mode = (uint8_t)cell->mode,
		.reason = (uint8_t)data->reason,
	};
}

static struct ksym_value address_value(struct ksym_buf *text, union ksym_cell object)
{
	const struct data_cell *cell = object.object;

	ksym_buf_printf(text, "[%c] ", ksym_mode_mark(cell->mode));
	if (cell->data.symbol) {
		ksym_data_put(text, &cell->data, text_flags(cell->demangle));
	} else {
		ksym_buf_puts(text, "0x");
		ksym_buf_put_hex(text, cell->data.address, 16, '0');
	}
	return value_of(cell);
}

/* Addresses without a name are one row for each kind of memory. */
static struct ksym_value member_value(struct ksym_buf *text, union ksym_cell object)
{
	const struct data_cell *cell = object.object;

	ksym_data_put_member(text, &cell->data, cell->demangle);
	return value_of(cell);
}

/* The members that say which variable it is. Of several keys, the most exact one writes them. */
static void put_variable(struct ksym_buf *out, const struct ksym_value *value)
{
	ksym_json_string(out, "data_symbol", value->name);
	ksym_json_string(out, "data_owner", value->dso);
	ksym_json_string(out, "data_memory", value->symbol);
	if (!value->name)
		ksym_json_string(out, "data_reason", ksym_reason_name(value->reason));
}

static void put_place(struct ksym_buf *out, const struct ksym_value *value)
{
	put_variable(out, value);
	ksym_json_number_if(out, "data_offset", value->address, value->name);
	ksym_json_number_if(out, "data_cpu", (uint64_t)value->number, value->number >= 0);
}

static void put_symbol_daddr_json(struct ksym_buf *out, const struct ksym_view *view KSYM_UNUSED,
				  const struct ksym_value *value)
{
	put_place(out, value);
	if (!value->name)
		ksym_json_address(out, "data_address", value->address);
}

static void put_dcacheline_json(struct ksym_buf *out, const struct ksym_view *view,
				const struct ksym_value *value)
{
	ksym_json_open(out, "dcacheline", '{');
	put_symbol_daddr_json(out, view, value);
	ksym_buf_putc(out, '}');
}

static void put_member_json(struct ksym_buf *out, const struct ksym_view *view,
			    const struct ksym_value *value)
{
	if (!ksym_fields_find(&view->keys, "symbol_daddr"))
		put_place(out, value);
	ksym_json_string(out, "data_member", value->label);
}

static void put_variable_json(struct ksym_buf *out, const struct ksym_view *view,
			      const struct ksym_value *value)
{
	if (!ksym_fields_find(&view->keys, "symbol_daddr") &&
	    !ksym_fields_find(&view->keys, "member"))
		put_variable(out, value);
}

#define DATA_KEY(key, title, read, value)                                               \
	{                                                                               \
#key, title, .needs = PERF_SAMPLE_ADDR, .of_sample = (read),            \
			     .cell_size = sizeof(struct data_cell), .of_cell = (value), \
			     .put_json = put_##key##_json                               \
	}

const struct ksym_column ksym_data_columns[] = {
	DATA_KEY(symbol_daddr, "Data Symbol", symbol_of, address_value),
	DATA_KEY(dcacheline, "Data Cacheline", line_of, address_value),
	DATA_KEY(member, "Data Member", member_of, member_value),
	DATA_KEY(variable, "Data Variable", variable_of, member_value),
	{ "dso_daddr", "Data Object", KSYM_TYPE_STRING, .needs = PERF_SAMPLE_ADDR,
	  .of_sample = object_of },
	{ "type", "Data Type", KSYM_TYPE_STRING, .needs = PERF_SAMPLE_ADDR, .of_sample = type_of },
	{ 0 },
};
