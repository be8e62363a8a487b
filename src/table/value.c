// SPDX-License-Identifier: MIT
#include "table/value.h"

#include "base/escape.h"
#include "table/diff.h"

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
	       KSYM_COMPARE(a->mode, b->mode) ?: KSYM_COMPARE(a->reason, b->reason) ?:
	       KSYM_COMPARE(a->inlined, b->inlined) ?: strcmp(a->text, b->text);
}

void ksym_values_free(struct ksym_values *values)
{
	ksym_index_free(&values->index);
	ksym_arena_free(&values->arena);
	ksym_buf_free(&values->text);
}

/* Completes `value` with the text that was put in `values->text`, and empties that. */
static const struct ksym_value *intern(struct ksym_values *values, struct ksym_value *value)
{
	struct ksym_value *known;
	uint64_t hash;

	value->text = ksym_buf_string(&values->text);
	value->text_len = values->text.len;
	values->text.len = 0;
	if (values->text.failed)
		return NULL;

	hash = ksym_hash_bytes(value->text, value->text_len, value->address ^ value->size);
	if (value->dso)
		hash = ksym_hash_mix(hash, ksym_hash_string(value->dso));
	ksym_index_for_each(known, &values->index, hash) {
		if (ksym_value_compare(known, value) == 0)
			return known;
	}

	value->text = ksym_arena_strndup(&values->arena, value->text, value->text_len);
	known = value->text ? ksym_arena_copy(&values->arena, value, sizeof(*value)) : NULL;
	return known && ksym_index_add(&values->index, hash, known) ? known : NULL;
}

const struct ksym_value *ksym_value_of_text(struct ksym_values *values, const char *text)
{
	ksym_buf_put_printable(&values->text, text);
	return intern(values, &(struct ksym_value){ 0 });
}

static const char *object_of(const struct ksym_view *view, const struct ksym_frame *frame)
{
	const struct ksym_image *image = frame->location.image;

	return view->by_name ? ksym_diff_object_name(image) : image->dso;
}

static struct ksym_value identify_function(const struct ksym_view *view,
					   const struct ksym_site *site)
{
	const struct ksym_frame *frame = site->frame;
	struct ksym_value value = {
		.number = !site->name,
		.name = site->name,
		.dso = object_of(view, frame),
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

/* As printf's "%#.*lx", which gives zero no prefix. */
static void put_address(struct ksym_buf *text, uint64_t address, unsigned int digits)
{
	ksym_buf_puts(text, address ? "0x" : "");
	ksym_buf_put_hex(text, address, digits, '0');
}

static void put_offset(struct ksym_buf *text, const struct ksym_site *site,
		       struct ksym_value *value)
{
	value->address = site->frame->answer.offset;
	ksym_buf_puts(text, "+0x");
	ksym_buf_put_hex(text, value->address, 0, '0');
}

static struct ksym_value describe_symbol(struct ksym_buf *text, const struct ksym_view *view,
					 const struct ksym_site *site, bool with_offset)
{
	const char mark[] = { '[', ksym_mode_mark(site->frame->mode), ']', ' ' };
	struct ksym_value value = identify_function(view, site);

	ksym_buf_put(text, mark, sizeof(mark));
	if (site->name)
		ksym_buf_put_printable(text, site->name);
	else if (view->by_name)
		ksym_buf_puts(text, "[unknown]");
	else
		put_address(text, value.address, 16);

	if (site->inlined)
		ksym_buf_puts(text, " (inlined)");
	else if (site->name && with_offset)
		put_offset(text, site, &value);
	return value;
}

static const char *source_file(const struct ksym_view *view, const struct ksym_line *line)
{
	return view->full_paths ? line->path : ksym_basename(line->path);
}

static void put_line(struct ksym_buf *text, const struct ksym_view *view,
		     const struct ksym_line *line)
{
	ksym_buf_put_printable(text, source_file(view, line));
	ksym_buf_putc(text, ':');
	ksym_buf_put_decimal(text, line->line, 0, ' ');
}

/* Without a line, perf gives the symbol and a decimal offset, or else the object and address. */
static struct ksym_value describe_line(struct ksym_buf *text, const struct ksym_view *view,
				       const struct ksym_site *site)
{
	const struct ksym_frame *frame = site->frame;

	if (site->line) {
		put_line(text, view, site->line);
		return (struct ksym_value){ .name = source_file(view, site->line),
					    .address = site->line->line };
	}
	ksym_buf_put_printable(text, site->name ? site->name : object_of(view, frame));
	if (site->name)
		ksym_buf_printf(text, "+%llu", (unsigned long long)frame->answer.offset);
	else if (!view->by_name)
		ksym_buf_printf(text, "[%llx]", (unsigned long long)frame->address);
	return (struct ksym_value){ 0 };
}

const struct ksym_value *ksym_value_of_site(struct ksym_values *values,
					    const struct ksym_view *view, enum ksym_field_kind kind,
					    const struct ksym_site *site)
{
	struct ksym_buf *text = &values->text;
	struct ksym_value value = { 0 };

	if (kind == KSYM_SORT_DSO) {
		value.name = object_of(view, site->frame);
		ksym_buf_put_printable(text, value.name);
	} else if (kind == KSYM_SORT_SYMBOL || kind == KSYM_SORT_SYMOFF) {
		value = describe_symbol(text, view, site, kind == KSYM_SORT_SYMOFF);
	} else if (kind == KSYM_SORT_SRCLINE) {
		value = describe_line(text, view, site);
	} else if (kind == KSYM_SORT_SRCFILE && site->line) {
		value.name = source_file(view, site->line);
		ksym_buf_put_printable(text, value.name);
	} else if (kind == KSYM_SORT_SYMBOL_SIZE) {
		value.number = site->name ? (int64_t)site->frame->answer.size : 0;
		ksym_buf_put_decimal(text, (uint64_t)value.number, 0, ' ');
	}
	return intern(values, &value);
}

const struct ksym_value *ksym_value_of_branch(struct ksym_values *values,
					      const struct ksym_view *view,
					      const struct ksym_site *site)
{
	struct ksym_value value = identify_function(view, site);
	enum ksym_graph_key key = view->graph.key;
	struct ksym_buf *text = &values->text;

	if (!site->name) {
		put_address(text, site->frame->address, 0);
		return intern(values, &value);
	}

	ksym_buf_put_printable(text, site->name);
	if (key != KSYM_GRAPH_BY_FUNCTION && site->line) {
		ksym_buf_putc(text, ' ');
		put_line(text, view, site->line);
		value.address = key == KSYM_GRAPH_BY_ADDRESS ? site->frame->address : 0;
	} else if (key != KSYM_GRAPH_BY_FUNCTION) {
		put_offset(text, site, &value);
	}
	ksym_buf_puts(text, site->inlined ? " (inlined)" : "");
	return intern(values, &value);
}

/* A label has a line for each key that travels in it. */
static const char *find_in_label(const struct ksym_view *view, const struct ksym_field *key,
				 const char *label)
{
	for (size_t i = 0; i < key->key; i++) {
		if (ksym_field_is_in_label(view->keys.at[i].kind))
			label = strchr(label, '\n') + 1;
	}
	return label;
}

static void put_time(struct ksym_buf *text, const struct ksym_view *view, uint64_t time)
{
	uint64_t fraction = time % KSYM_NSEC_PER_SEC;

	ksym_buf_put_decimal(text, time / KSYM_NSEC_PER_SEC, 0, ' ');
	ksym_buf_putc(text, '.');
	ksym_buf_put_decimal(text, view->nanoseconds ? fraction : fraction / 1000,
			     view->nanoseconds ? 9 : 6, '0');
}

const struct ksym_value *ksym_value_of_stack(struct ksym_values *values,
					     const struct ksym_view *view,
					     const struct ksym_field *key,
					     const struct ksym_stack *stack, const char *parent)
{
	struct ksym_buf *text = &values->text;
	struct ksym_value value = { 0 };
	const char *line;

	switch (key->kind) {
	case KSYM_SORT_PID:
		value = (struct ksym_value){ .number = stack->tid, .name = stack->comm };
		ksym_buf_printf(text, "%7d:", stack->tid);
		ksym_buf_put_printable(text, stack->comm);
		break;
	case KSYM_SORT_COMM:
		value.name = stack->comm;
		ksym_buf_put_printable(text, stack->comm);
		break;
	case KSYM_SORT_PARENT:
		value.name = parent;
		ksym_buf_put_printable(text, parent ? parent : "[other]");
		break;
	case KSYM_SORT_CPU:
		value.number = stack->cpu;
		ksym_buf_printf(text, "%03d", stack->cpu);
		break;
	case KSYM_SORT_TGID:
		value.number = stack->pid;
		ksym_buf_printf(text, "%7d", stack->pid);
		break;
	case KSYM_SORT_TIME:
		value.number = (int64_t)strtoull(find_in_label(view, key, stack->label), NULL, 10);
		put_time(text, view, (uint64_t)value.number);
		break;
	default:
		line = find_in_label(view, key, stack->label);
		ksym_buf_put(text, line, strcspn(line, "\n"));
	}
	return intern(values, &value);
}
