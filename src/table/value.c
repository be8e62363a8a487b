// SPDX-License-Identifier: MIT
#include "table/value.h"

#include <endian.h>
#include <inttypes.h>

#include "base/escape.h"
#include "base/parallel_sort.h"
#include "table/renames.h"

static int compare_text(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : KSYM_COMPARE(!a, !b);
}

int ksym_value_compare(const struct ksym_value *a, const struct ksym_value *b)
{
	if (a == b)
		return 0;
	return KSYM_COMPARE(a->number, b->number) ?: compare_text(a->name, b->name) ?:
	       KSYM_COMPARE(a->address, b->address) ?: compare_text(a->dso, b->dso) ?:
	       compare_text(a->symbol, b->symbol) ?: KSYM_COMPARE(a->size, b->size) ?:
	       compare_text(a->label, b->label) ?: KSYM_COMPARE(a->mode, b->mode) ?: KSYM_COMPARE(a->reason, b->reason) ?:
	       KSYM_COMPARE(a->inlined, b->inlined) ?: strcmp(a->text, b->text);
}

static int compare_values(const void *a, const void *b, const void *context KSYM_UNUSED)
{
	return ksym_value_compare(a, b);
}

/* The kind of the value in the first byte; then 15 bytes of its name, or else a number. */
static struct ksym_sort_prefix prefix_of(const void *item, const void *context KSYM_UNUSED)
{
	const struct ksym_value *value = item;
	uint8_t bytes[16] = { 0 };

	if (value->number < 0)
		return (struct ksym_sort_prefix){ 0, (uint64_t)value->number };
	if (value->number > 1)
		return (struct ksym_sort_prefix){ UINT64_MAX, (uint64_t)value->number };
	bytes[0] = (uint8_t)(1 + 2 * value->number + !value->name);
	if (!value->name)
		return (struct ksym_sort_prefix){ (uint64_t)bytes[0] << 56, value->address };
	memcpy(bytes + 1, value->name, strnlen(value->name, sizeof(bytes) - 1));
	return (struct ksym_sort_prefix){ be64toh(ksym_load_u64(bytes, false)),
					  be64toh(ksym_load_u64(bytes + 8, false)) };
}

struct ksym_error *ksym_values_rank(struct ksym_shards *set, unsigned int jobs)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_value *) all = { 0 };
	struct ksym_value *value;

	for (size_t shard = 0; shard < ARRAY_SIZE(set->at); shard++) {
		ksym_map_for_each(value, &set->at[shard].index)
			KSYM_TRY_ALLOC(ksym_vec_push(&all, value));
	}
	KSYM_TRY(ksym_parallel_sort(jobs, all.at, all.len,
				    &(struct ksym_sort_order){ compare_values, prefix_of }));
	for (size_t i = 0; i < all.len; i++)
		all.at[i]->rank = (uint32_t)i;
	return NULL;
}

static const struct ksym_value *find_or_add(struct ksym_values *values, struct ksym_value *value,
					    uint64_t hash)
{
	KSYM_LOCKED_INDEX(index, values->set, hash);
	struct ksym_value *known;

	ksym_index_for_each(known, index, hash) {
		if (ksym_value_compare(known, value) == 0)
			return known;
	}
	known = ksym_arena_copy(values->arena, value, sizeof(*value));
	if (!known ||
	    !(known->text = ksym_arena_strndup(values->arena, value->text, value->text_len)))
		return NULL;
	return ksym_index_add(index, hash, known) ? known : NULL;
}

const struct ksym_value *ksym_value_intern(struct ksym_values *values, struct ksym_value value)
{
	uint64_t hash;

	value.text = ksym_buf_string(&values->text);
	value.text_len = (uint32_t)values->text.len;
	values->text.len = 0;
	if (values->text.failed)
		return NULL;

	hash = ksym_hash_bytes(value.text, value.text_len, value.address ^ value.size);
	if (value.dso)
		hash = ksym_hash_mix(hash, ksym_hash_string(value.dso));
	if (value.label)
		hash = ksym_hash_mix(hash, ksym_hash_string(value.label));
	return find_or_add(values, &value, hash);
}

const char *ksym_site_object(const struct ksym_view *view, const struct ksym_site *site)
{
	const struct ksym_image *image = site->frame->location.image;

	return view->renames ? ksym_renames_object(view->renames, image) : image->dso;
}

const char *ksym_site_file(const struct ksym_view *view, const struct ksym_site *site)
{
	return view->full_paths ? site->line->path : ksym_basename(site->line->path);
}

struct ksym_value ksym_site_function(const struct ksym_view *view, const struct ksym_site *site)
{
	const struct ksym_frame *frame = site->frame;
	struct ksym_value value = {
		.number = !site->name,
		.name = site->name,
		.dso = ksym_site_object(view, site),
		.label = site->label,
		.mode = frame->mode,
		.inlined = site->inlined,
	};

	if (view->by_name || site->inlined)
		return value;
	value.symbol = frame->answer.symbol;
	value.size = site->name ? frame->answer.size : 0;
	value.address = site->name ? 0 : frame->address;
	value.reason = (uint8_t)frame->answer.reason;
	return value;
}

void ksym_site_put_name(struct ksym_buf *text, const struct ksym_site *site, unsigned int digits)
{
	if (site->name) {
		ksym_buf_put_printable(text, site->label ?: site->name);
		return;
	}
	/* As printf's "%#.*lx", which gives zero no prefix. */
	ksym_buf_puts(text, site->frame->address ? "0x" : "");
	ksym_buf_put_hex(text, site->frame->address, digits, '0');
}

uint64_t ksym_site_put_offset(struct ksym_buf *text, const struct ksym_site *site)
{
	ksym_buf_puts(text, "+0x");
	ksym_buf_put_hex(text, site->frame->answer.offset, 0, '0');
	return site->frame->answer.offset;
}

void ksym_site_put_line(struct ksym_buf *text, const struct ksym_view *view,
			const struct ksym_site *site)
{
	ksym_buf_put_printable(text, ksym_site_file(view, site));
	ksym_buf_putc(text, ':');
	ksym_buf_put_decimal(text, site->line->line, 0, ' ');
}

const struct ksym_value *ksym_value_of_branch(struct ksym_values *values,
					      const struct ksym_view *view,
					      const struct ksym_site *site)
{
	struct ksym_value value = ksym_site_function(view, site);
	enum ksym_graph_key key = site->name ? view->graph.key : KSYM_GRAPH_BY_FUNCTION;
	struct ksym_buf *text = &values->text;

	ksym_site_put_name(text, site, 0);
	if (key != KSYM_GRAPH_BY_FUNCTION && site->line) {
		ksym_buf_putc(text, ' ');
		ksym_site_put_line(text, view, site);
		value.address = key == KSYM_GRAPH_BY_ADDRESS ? site->frame->address : 0;
	} else if (key != KSYM_GRAPH_BY_FUNCTION) {
		value.address = ksym_site_put_offset(text, site);
	}
	ksym_buf_puts(text, site->inlined ? " (inlined)" : "");
	return ksym_value_intern(values, value);
}

void ksym_put_duration(struct ksym_buf *text, uint64_t nanoseconds, int width)
{
	static const struct {
		double size;
		const char *name;
	} units[] = {
		{ 3600e9, "h " }, { 60e9, "m " }, { 1e9, "s " }, { 1e6, "ms" }, { 1e3, "us" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if ((double)nanoseconds >= units[i].size) {
			ksym_buf_printf(text, "%*.2f %s", width - 3,
					(double)nanoseconds / units[i].size, units[i].name);
			return;
		}
	}
	ksym_buf_printf(text, "%*" PRIu64 " ns", width - 3, nanoseconds);
}

void ksym_put_typed(struct ksym_buf *text, const struct ksym_view *view,
		    const struct ksym_column *column, uint64_t number)
{
	if (column->names) {
		ksym_buf_puts(text, column->names[number]);
	} else if (column->type == KSYM_TYPE_ADDRESS) {
		ksym_buf_puts(text, "0x");
		ksym_buf_put_hex(text, number, 0, '0');
	} else if (column->type == KSYM_TYPE_DURATION) {
		ksym_put_duration(text, number, 3);
	} else if (column->type == KSYM_TYPE_TIME) {
		ksym_buf_put_seconds(text, number);
		text->len -= view->nanoseconds || text->failed ? 0 : 3;
	} else {
		ksym_buf_put_decimal(text, number, 0, ' ');
	}
}

const struct ksym_value *ksym_value_of_stack(struct ksym_values *values,
					     const struct ksym_view *view,
					     const struct ksym_field *key,
					     const struct ksym_stack *stack, const char *parent)
{
	const struct ksym_column *column = key->column;
	struct ksym_value value = { 0 };

	if (column->of_stack) {
		value = column->of_stack(&values->text, stack, parent);
	} else if (column->of_cell_frame) {
		const struct ksym_frame *frame = stack->cells[key->cell].object;
		const struct ksym_lines *lines = frame->lines;
		struct ksym_site site = { frame, lines && lines->count ? lines->at : NULL,
					  frame->name, frame->label };

		value = column->of_cell_frame(&values->text, view, &site);
	} else if (column->of_cell) {
		value = column->of_cell(&values->text, stack->cells[key->cell]);
	} else if (column->type == KSYM_TYPE_STRING) {
		ksym_buf_put_printable(&values->text, stack->cells[key->cell].text ?: "");
	} else {
		value.address = stack->cells[key->cell].number;
		value.number = column->type == KSYM_TYPE_ADDRESS ? 0 : (int64_t)value.address;
		ksym_put_typed(&values->text, view, column, value.address);
	}
	return ksym_value_intern(values, value);
}
