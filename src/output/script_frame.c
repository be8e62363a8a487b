// SPDX-License-Identifier: MIT
#include "output/script_frame.h"

#include "base/escape.h"
#include "perfdata/branch.h"
#include "replay/lines.h"
#include "replay/trace_fields.h"

#define FRAME_FIELDS                                                                  \
	(KSYM_SCRIPT_SYM | KSYM_SCRIPT_SYMOFF | KSYM_SCRIPT_DSO | KSYM_SCRIPT_DSOFF | \
	 KSYM_SCRIPT_SRCLINE)

enum {
	ADDRESS_COLUMNS = 16,
	/* A form is a set of fields. Only that of a call chain's lines has KSYM_SCRIPT_IP. */
	FORM_CHAIN = KSYM_SCRIPT_IP,
};

/* A frame's text is cached for each form. Nearly always there is only one. */
struct frame_text {
	const struct frame_text *other;
	uint32_t form, len;
	char text[];
};

static void put_symbol(struct ksym_buf *out, const struct ksym_frame *frame, const char *name,
		       bool with_offset)
{
	ksym_buf_put_printable(out, name ? name : "[unknown]");
	if (with_offset && frame->name) {
		ksym_buf_puts(out, "+0x");
		ksym_buf_put_hex(out, frame->answer.offset, 0, ' ');
	}
}

static void put_dso(struct ksym_buf *out, const struct ksym_frame *frame, unsigned int fields)
{
	ksym_buf_putc(out, '(');
	ksym_buf_put_printable(out, frame->location.image->path);
	if ((fields & KSYM_SCRIPT_DSOFF) && frame->location.image->kind != KSYM_IMAGE_UNKNOWN) {
		ksym_buf_puts(out, "+0x");
		ksym_buf_put_hex(out, frame->address, 0, ' ');
	}
	ksym_buf_putc(out, ')');
}

static void put_code(struct ksym_buf *out, const struct ksym_frame *frame, const char *name,
		     unsigned int fields)
{
	if (fields & KSYM_SCRIPT_SYM) {
		ksym_buf_putc(out, ' ');
		put_symbol(out, frame, name, fields & KSYM_SCRIPT_SYMOFF);
	}
	if (fields & KSYM_SCRIPT_DSO) {
		ksym_buf_putc(out, ' ');
		put_dso(out, frame, fields);
	}
}

static void put_source_line(struct ksym_frame_printer *printer, const struct ksym_frame *frame,
			    const struct ksym_line *line)
{
	const struct ksym_image *image = frame->location.image;
	struct ksym_buf *out = &printer->scratch;

	if (line) {
		ksym_buf_puts(out, "\n  ");
		ksym_buf_put_printable(out, printer->opts->full_source_path
						    ? line->path
						    : ksym_basename(line->path));
		ksym_buf_printf(out, ":%u", line->line);
	} else if (image->kind != KSYM_IMAGE_UNKNOWN) {
		ksym_buf_puts(out, "\n  ");
		ksym_buf_put_printable(out, image->dso);
		ksym_buf_putc(out, '[');
		ksym_buf_put_hex(out, frame->address, 0, ' ');
		ksym_buf_putc(out, ']');
	}
}

static struct ksym_error *format_frame(struct ksym_frame_printer *printer,
				       const struct ksym_frame *frame, unsigned int form)
{
	bool demangle = ksym_replay_symbol_opts(printer->replay)->demangle;
	bool expand = printer->opts->inlines && (form & FORM_CHAIN) && frame->name;
	const struct ksym_lines *lines = &(struct ksym_lines){ 0 };
	struct ksym_buf *out = &printer->scratch;
	uint32_t levels;

	if (form & KSYM_SCRIPT_SRCLINE)
		KSYM_TRY(ksym_frame_lines(printer->replay, frame, &lines));
	else if (expand)
		KSYM_TRY(
			ksym_frame_inlines(printer->replay, frame, printer->opts->inlines, &lines));
	levels = expand && lines->count ? lines->count : 1;
	for (uint32_t level = 0; level < levels; level++) {
		const struct ksym_line *line = lines->count ? &lines->at[level] : NULL;
		bool inlined = level + 1 < levels;

		if (form & FORM_CHAIN) {
			ksym_buf_putc(out, '\t');
			ksym_buf_put_hex(out, frame->address, ADDRESS_COLUMNS, ' ');
		}
		if (inlined)
			put_code(out, frame, ksym_line_function(line, demangle),
				 form & ~(unsigned int)KSYM_SCRIPT_DSO);
		else
			put_code(out, frame, frame->name, form);
		if (form & KSYM_SCRIPT_SRCLINE)
			put_source_line(printer, frame, line);
		if (form & FORM_CHAIN)
			ksym_buf_puts(out, inlined ? " (inlined)\n" : "\n");
	}
	return NULL;
}

static struct ksym_error *make_text(struct ksym_frame_printer *printer, struct ksym_frame *frame,
				    unsigned int form, const struct frame_text **out)
{
	struct frame_text *made;

	printer->scratch.len = 0;
	KSYM_TRY(format_frame(printer, frame, form));
	made = ksym_arena_alloc(&printer->texts, sizeof(*made) + printer->scratch.len);
	KSYM_TRY_ALLOC(made && ksym_buf_reserve(&printer->scratch, 0) && !printer->scratch.failed);
	made->form = form;
	made->len = (uint32_t)printer->scratch.len;
	memcpy(made->text, printer->scratch.data, made->len);
	/* If two workers race, one's text is forgotten, and may be made again. */
	made->other = atomic_load_explicit(&frame->memo, memory_order_acquire);
	atomic_store_explicit(&frame->memo, made, memory_order_release);
	*out = made;
	return NULL;
}

static inline struct ksym_error *put_frame(struct ksym_frame_printer *printer, struct ksym_buf *out,
					   struct ksym_frame *frame, unsigned int form)
{
	const struct frame_text *text = atomic_load_explicit(&frame->memo, memory_order_acquire);

	while (text && text->form != form)
		text = text->other;
	if (unlikely(!text))
		KSYM_TRY(make_text(printer, frame, form, &text));
	ksym_buf_put(out, text->text, text->len);
	return NULL;
}

struct ksym_error *ksym_script_put_chain(struct ksym_frame_printer *printer,
					 struct ksym_worker *worker,
					 const struct ksym_sample *sample, unsigned int fields)
{
	unsigned int form = (fields & FRAME_FIELDS) | FORM_CHAIN;

	/* A guest's sample has an empty chain, and stackcollapse drops one without a frame. */
	if (!sample->depth)
		return put_frame(printer, &worker->text, sample->leaf, form);
	for (uint32_t i = 0; i < sample->depth; i++)
		ksym_prefetch(atomic_load_explicit(&sample->frames[i]->memo, memory_order_relaxed),
			      0, 128);
	for (uint32_t i = 0; i < sample->depth; i++)
		KSYM_TRY(put_frame(printer, &worker->text, sample->frames[i], form));
	if (sample->cut)
		ksym_buf_printf(&worker->text, "\tffffffffffffffff%s%s\n",
				fields & KSYM_SCRIPT_SYM ? " [unknown]" : "",
				fields & KSYM_SCRIPT_DSO ? " ([cut])" : "");
	return NULL;
}

struct ksym_error *ksym_script_put_leaf(struct ksym_frame_printer *printer,
					struct ksym_worker *worker,
					const struct ksym_sample *sample, unsigned int fields)
{
	ksym_buf_putc(&worker->text, ' ');
	ksym_buf_put_hex(&worker->text, sample->fields.ip, ADDRESS_COLUMNS, ' ');
	return put_frame(printer, &worker->text, sample->leaf, fields & FRAME_FIELDS);
}

static unsigned int text_flags(const struct ksym_frame_printer *printer)
{
	return ksym_replay_symbol_opts(printer->replay)->demangle ? KSYM_DATA_DEMANGLE : 0;
}

static struct ksym_error *put_variable(const struct ksym_frame_printer *printer,
				       struct ksym_buf *out, struct ksym_data_result *data,
				       unsigned int fields)
{
	if (fields & KSYM_SCRIPT_SYM) {
		KSYM_TRY(ksym_data_add_member(data));
		if (!(fields & KSYM_SCRIPT_SYMOFF))
			data->offset = data->member_offset = 0;
		ksym_buf_putc(out, ' ');
		ksym_data_put(out, data, text_flags(printer));
	}
	if (fields & KSYM_SCRIPT_DSO) {
		ksym_buf_puts(out, " (");
		ksym_buf_put_printable(out, ksym_data_image(data)->path);
		ksym_buf_putc(out, ')');
	}
	return NULL;
}

struct ksym_error *ksym_script_put_data_address(struct ksym_frame_printer *printer,
						struct ksym_worker *worker,
						const struct ksym_sample *sample,
						unsigned int fields)
{
	struct ksym_data_result data;
	struct ksym_frame *frame;

	ksym_buf_put_hex(&worker->text, sample->fields.addr, ADDRESS_COLUMNS, ' ');
	/* Beside `ip`, perf names only a page fault's address, and scripts count the columns. */
	if (!(fields & (KSYM_SCRIPT_SYM | KSYM_SCRIPT_DSO)) ||
	    ((fields & KSYM_SCRIPT_IP) && !ksym_attr_is_page_fault(&sample->fields.event->attr)))
		return NULL;

	KSYM_TRY(ksym_worker_name_data(worker, sample, sample->fields.addr, &data));
	if (data.symbol && data.memory != KSYM_MEMORY_CODE)
		return put_variable(printer, &worker->text, &data, fields);
	KSYM_TRY(ksym_worker_locate_code(worker, sample, sample->fields.addr, &frame));
	put_code(&worker->text, frame, frame->name, fields);
	return NULL;
}

struct ksym_error *ksym_script_put_variables(struct ksym_frame_printer *printer,
					     struct ksym_worker *worker,
					     const struct ksym_sample *sample,
					     const struct ksym_tracepoint *tracepoint)
{
	unsigned int flags = text_flags(printer) | KSYM_DATA_OWNER | KSYM_DATA_CPU;
	struct ksym_data_result data;

	if (!tracepoint && (sample->fields.event->attr.sample_type & PERF_SAMPLE_ADDR)) {
		KSYM_TRY(ksym_worker_name_data(worker, sample, sample->fields.addr, &data));
		KSYM_TRY(ksym_data_add_member(&data));
		ksym_buf_putc(&worker->text, ' ');
		ksym_data_put(&worker->text, &data, flags);
	}
	if (!tracepoint)
		return NULL;
	ksym_vec_for_each(field, ksym_tracepoint_fields(tracepoint)) {
		KSYM_TRY(ksym_worker_field_variable(worker, sample, field, &data));
		if (!data.symbol)
			continue;
		ksym_buf_putc(&worker->text, ' ');
		ksym_buf_put_printable(&worker->text, field->name);
		ksym_buf_puts(&worker->text, "=&");
		ksym_data_put(&worker->text, &data, flags);
	}
	return NULL;
}

/* `form` is KSYM_SCRIPT_BRSTACK, KSYM_SCRIPT_BRSTACKSYM or KSYM_SCRIPT_BRSTACKOFF. */
static struct ksym_error *put_branch_end(struct ksym_worker *worker,
					 const struct ksym_sample *sample, uint64_t address,
					 unsigned int form, unsigned int fields)
{
	struct ksym_frame *frame = NULL;

	if (form != KSYM_SCRIPT_BRSTACK || (fields & KSYM_SCRIPT_DSO))
		KSYM_TRY(ksym_worker_locate_code(worker, sample, address, &frame));
	if (form == KSYM_SCRIPT_BRSTACKSYM) {
		put_symbol(&worker->text, frame, frame->name, true);
	} else {
		ksym_buf_puts(&worker->text, "0x");
		ksym_buf_put_hex(&worker->text,
				 form == KSYM_SCRIPT_BRSTACKOFF ? frame->address : address, 0, ' ');
	}
	if (fields & KSYM_SCRIPT_DSO) {
		ksym_buf_putc(&worker->text, ' ');
		put_dso(&worker->text, frame, fields);
	}
	ksym_buf_putc(&worker->text, '/');
	return NULL;
}

struct ksym_error *ksym_script_put_branches(const struct ksym_frame_printer *printer,
					    struct ksym_worker *worker,
					    const struct ksym_sample *sample, unsigned int fields)
{
	static const char *const speculation[] = { "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
						   "SPEC_CORRECT_PATH" };
	const struct ksym_perf_header *header = ksym_replay_header(printer->replay);
	unsigned int form = fields & KSYM_SCRIPT_BRSTACK
				    ?: fields & KSYM_SCRIPT_BRSTACKSYM ?: KSYM_SCRIPT_BRSTACKOFF;

	for (uint32_t i = 0; i < ksym_branch_count(&sample->fields); i++) {
		struct ksym_branch_entry branch = ksym_branch_at(&sample->fields, i);

		if (form != KSYM_SCRIPT_BRSTACKSYM)
			ksym_buf_putc(&worker->text, ' ');
		KSYM_TRY(put_branch_end(worker, sample, branch.from, form, fields));
		KSYM_TRY(put_branch_end(worker, sample, branch.to, form, fields));
		ksym_buf_printf(&worker->text, "%c/%c/%c/%u/%s/%s ",
				branch.predicted      ? 'P'
				: branch.mispredicted ? 'M'
						      : '-',
				branch.in_transaction ? 'X' : '-', branch.aborted ? 'A' : '-',
				branch.cycles, ksym_branch_type_name(header, branch.type),
				speculation[branch.speculation]);
	}
	return NULL;
}

void ksym_frame_printer_free(struct ksym_frame_printer *printer)
{
	ksym_arena_free(&printer->texts);
	ksym_buf_free(&printer->scratch);
}
