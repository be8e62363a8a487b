// SPDX-License-Identifier: MIT
#include "oops/decode.h"

#include <inttypes.h>

#include "base/escape.h"
#include "oops/fit.h"
#include "oops/listing.h"
#include "space/data.h"
#include "space/lines.h"
#include "space/return_address.h"
#include "symtab/demangle.h"

enum {
	MAX_INDENT = 160
};

/* Copies the log, and inserts text into it. */
struct writer {
	struct ksym_decoder *decoder;
	struct ksym_oops_lines lines;
	struct ksym_buf *out;
	const char *copied;	 /* the log is in `out` or `pending` up to here */
	struct ksym_buf pending; /* the current line of the log, so that lines can go above it */
	struct ksym_buf added;	 /* the text to insert next */
};

static void writer_free(struct writer *writer)
{
	ksym_oops_lines_free(&writer->lines);
	ksym_buf_free(&writer->pending);
	ksym_buf_free(&writer->added);
}

static void copy_until(struct writer *writer, const char *end)
{
	if (end > writer->copied) {
		ksym_buf_put(&writer->pending, writer->copied, (size_t)(end - writer->copied));
		writer->copied = end;
	}
}

static void flush_until(struct writer *writer, const char *end)
{
	copy_until(writer, end);
	ksym_buf_put(writer->out, writer->pending.data, writer->pending.len);
	writer->pending.len = 0;
}

/* Moves `added` to `to`, in the form that the log's format needs. */
static void insert(struct writer *writer, struct ksym_buf *to)
{
	enum ksym_oops_format format = writer->lines.format;
	const char *newline = format == KSYM_OOPS_JSON	   ? "\\n"
			      : format == KSYM_OOPS_EXPORT ? " | "
			      : writer->decoder->crlf	   ? "\r\n"
							   : "\n";

	for (size_t i = 0; i < writer->added.len; i++) {
		char c = writer->added.data[i];

		if (format == KSYM_OOPS_JSON && (c == '"' || c == '\\'))
			ksym_buf_putc(to, '\\');
		if (c == '\n')
			ksym_buf_puts(to, newline);
		else
			ksym_buf_putc(to, c);
	}
	writer->added.len = 0;
}

/* Keeps mail quoting, and is blank from there to the column of `end`. */
static void put_indent(struct ksym_buf *out, const char *start, const char *end)
{
	bool quoting = true, in_colour = false;

	for (const char *at = start; at < end && at < start + MAX_INDENT; at++) {
		quoting &= *at == '>' || *at == ' ';
		if (in_colour || *at == '\033')
			in_colour = *at != 'm';
		else if ((*at & 0xc0) != 0x80)
			ksym_buf_putc(out, quoting || *at == '\t' ? *at : ' ');
	}
}

/* The start of the log's line that holds `at`. A quoted-printable soft break starts none. */
static const char *line_start(const struct writer *writer, const char *at)
{
	const char *start = writer->lines.message.start;

	for (; at > start; at--) {
		const char *previous = at;

		while (previous > start && (previous[-1] == '\n' || previous[-1] == '\r'))
			previous--;
		if (previous == at)
			continue;
		if (previous == start || previous[-1] != '=')
			break;
		at = previous;
	}
	return at;
}

static void put_source_line(struct writer *writer, const struct ksym_line *line)
{
	struct ksym_buf *out = &writer->added;

	ksym_buf_putc(out, ' ');
	ksym_buf_put_printable(out, writer->decoder->full_paths ? line->path : line->file);
	ksym_buf_putc(out, ':');
	if (line->line)
		ksym_buf_put_decimal(out, line->line, 0, ' ');
	else
		ksym_buf_putc(out, '?');
}

/* Inlined functions go above the frame, as in a call trace. */
static void put_inlined(struct writer *writer, const struct ksym_oops_frame *frame,
			const struct ksym_lines *lines)
{
	const char *at = ksym_oops_raw_byte(&writer->lines, frame->start);
	const char *start = line_start(writer, at);

	if (start >= writer->copied)
		flush_until(writer, start);
	for (uint32_t i = 0; i + 1 < lines->count; i++) {
		const char *function =
			ksym_line_function(&lines->at[i], writer->decoder->symbol_opts->demangle);

		if (writer->lines.format == KSYM_OOPS_PLAIN)
			put_indent(&writer->added, start, at);
		ksym_buf_put_printable(&writer->added, function ? function : "??");
		put_source_line(writer, &lines->at[i]);
		ksym_buf_puts(&writer->added, " [inline]\n");
	}
	insert(writer, writer->out);
}

static void put_name(struct writer *writer, const struct ksym_answer *answer)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	bool demangle = writer->decoder->symbol_opts->demangle;

	ksym_buf_putc(&writer->added, ' ');
	ksym_buf_put_printable(&writer->added, ksym_shown_name(answer->symbol, demangle, &scratch));
	ksym_buf_puts(&writer->added, "+0x");
	ksym_buf_put_hex(&writer->added, answer->offset, 0, ' ');
}

/* Names the frame at `*location`, and moves that to where its source lines are looked up. */
static struct ksym_error *name_frame(const struct ksym_arch *arch,
				     const struct ksym_oops_frame *frame,
				     struct ksym_location *location, struct ksym_answer *answer)
{
	bool is_return = !frame->exact;
	int call = -1;

	if (is_return && (!frame->has_name || arch->delay_slot))
		KSYM_TRY(ksym_oops_call_before(*location, &call));
	/* A raw address at the start of a function is a pointer to it, unless a call ends there. */
	if (is_return && !frame->has_name) {
		KSYM_TRY(ksym_image_name(location->image, location->offset, answer));
		is_return = !answer->symbol || answer->offset || (call && !frame->is_guess);
	}
	location->offset -= is_return;
	return ksym_name_frame(call == arch->delay_slot ? NULL : arch, location, is_return, answer);
}

/* Adds " <init_task.se.vruntime>" behind `end`. */
static void put_variable(struct writer *writer, const char *end,
			 const struct ksym_data_result *data)
{
	struct ksym_buf *out = &writer->added;

	ksym_buf_puts(out, " <");
	if (data->size && data->offset >= data->size)
		ksym_buf_printf(
			out, "%" PRIu64 " bytes after the end of the variable, which has %" PRIu64,
			data->offset - data->size, data->size);
	else
		ksym_data_put(out, data,
			      writer->decoder->symbol_opts->demangle ? KSYM_DATA_DEMANGLE : 0);
	ksym_buf_putc(out, '>');
	writer->decoder->additions++;
	copy_until(writer, ksym_oops_raw_byte(&writer->lines, end - 1) + 1);
	insert(writer, &writer->pending);
}

static struct ksym_error *decode_variable(struct writer *writer,
					  const struct ksym_oops_frame *frame)
{
	struct ksym_data_result data;

	KSYM_TRY(ksym_oops_matcher_find_data(writer->decoder->matcher, frame, &data));
	if (data.symbol && (!frame->has_name || data.member || data.offset >= data.size))
		put_variable(writer, frame->end, &data);
	return NULL;
}

/* Names the line's registers and faulting addresses that end at or before `until`. */
static struct ksym_error *decode_values(struct writer *writer, const char *until)
{
	struct ksym_decoder *decoder = writer->decoder;
	struct ksym_oops_value value;
	struct ksym_data_result data;

	decoder->registers.rest.end = until;
	while (ksym_oops_next_value(&decoder->registers, &value)) {
		KSYM_TRY(ksym_oops_matcher_name_data(decoder->matcher, value.address, &data));
		/* A pointer to a variable is also one to its first member, but seldom meant so. */
		if (!data.offset && !value.is_accessed)
			data.member = NULL;
		if (data.symbol)
			put_variable(writer, value.end, &data);
	}
	return NULL;
}

static struct ksym_error *decode_frame(struct writer *writer, const struct ksym_oops_frame *frame)
{
	struct ksym_decoder *decoder = writer->decoder;
	const struct ksym_lines *lines;
	struct ksym_location location;
	struct ksym_answer answer;

	KSYM_TRY(ksym_oops_matcher_locate(decoder->matcher, frame, &location));
	decoder->frames_seen += !frame->has_name || location.image || frame->reference.size;
	if (frame->is_pc)
		decoder->pc = location;
	if (!location.image)
		return NULL;
	KSYM_TRY(name_frame(decoder->reader.arch, frame, &location, &answer));
	if (!frame->has_name && !answer.symbol)
		return NULL;

	KSYM_TRY(ksym_image_lines(location.image, location.offset, &lines));
	put_inlined(writer, frame, lines);
	if (!frame->has_name) {
		ksym_oops_set_name(&decoder->reader, frame, answer.symbol);
		put_name(writer, &answer);
	}
	if (lines->count)
		put_source_line(writer, &lines->at[lines->count - 1]);
	else
		ksym_warn(decoder->symbol_opts->log, "no line in %s: %s", location.image->owner,
			  lines->why);

	decoder->additions += writer->added.len > 0;
	copy_until(writer, ksym_oops_raw_byte(&writer->lines, frame->end - 1) + 1);
	insert(writer, &writer->pending);
	return NULL;
}

static struct ksym_error *decode_code(struct writer *writer)
{
	struct ksym_decoder *decoder = writer->decoder;
	const struct ksym_text_line *message = &writer->lines.message;
	const struct ksym_oops_listing listing = { &decoder->code, decoder->reader.arch,
						   decoder->objdump, decoder->pc };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf separator = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	ksym_buf_putc(&separator, '\n');
	put_indent(&separator, message->start, ksym_oops_skip(message->start, message->end, "> "));
	err = ksym_oops_put_listing(&writer->added, &listing, ksym_buf_string(&separator));
	if (err) {
		ksym_warn(decoder->symbol_opts->log, "the code is not disassembled: %s",
			  ksym_error_message(err));
		return ksym_error_only_nomem(KSYM_TAKE(err));
	}
	copy_until(writer, message->end);
	insert(writer, &writer->pending);
	decoder->additions++;
	KSYM_TRY_ALLOC(!separator.failed);
	return NULL;
}

static struct ksym_error *decode_lines(struct ksym_decoder *decoder, struct ksym_text_line text,
				       struct ksym_buf *out)
{
	KSYM_AUTO(writer_free) struct writer writer = { decoder, { text }, out, text.start };
	const struct ksym_oops_lines *lines = &writer.lines;
	struct ksym_oops_frame frame;

	decoder->reader.arch = ksym_oops_matcher_arch(decoder->matcher);
	decoder->pc.image = NULL; /* the matcher may have closed it */
	while (ksym_oops_next_line(&writer.lines)) {
		if (lines->message.end < text.end)
			decoder->crlf = *lines->message.end == '\r';

		ksym_oops_start_line(&decoder->reader, &lines->text);
		ksym_oops_start_registers(&decoder->registers, decoder->reader.arch, &lines->text);
		while (ksym_oops_next_frame(&decoder->reader, &frame)) {
			KSYM_TRY(decode_values(&writer, frame.start));
			KSYM_TRY(frame.is_variable ? decode_variable(&writer, &frame)
						   : decode_frame(&writer, &frame));
			decoder->registers.rest.start = frame.end;
		}
		KSYM_TRY(decode_values(&writer, lines->text.end));
		if (ksym_oops_read_code(&decoder->code, &lines->text))
			KSYM_TRY(decode_code(&writer));
		if (ksym_oops_ends_dump(&lines->text))
			decoder->pc.image = NULL;
		flush_until(&writer, lines->rest.start);
	}
	KSYM_TRY_ALLOC(!lines->buffer.failed && !writer.pending.failed && !writer.added.failed &&
		       !out->failed);
	return NULL;
}

struct ksym_error *ksym_decode(struct ksym_decoder *decoder, const char *text, size_t size,
			       struct ksym_buf *out)
{
	if (!decoder->matcher)
		KSYM_TRY(ksym_oops_matcher_new(decoder->symbol_opts, &decoder->matcher));

	while (size) {
		struct ksym_text_line boot = { text, text + size };
		struct ksym_oops_facts facts;
		bool new_boot;

		KSYM_TRY(ksym_oops_read_boot(&boot, &decoder->facts, &new_boot));
		facts = decoder->facts;
		if (decoder->has_offset) {
			facts.has_offset = true;
			facts.offset = decoder->offset;
		}
		KSYM_TRY(ksym_oops_matcher_check(decoder->matcher, &facts, new_boot, boot));
		KSYM_TRY(decode_lines(decoder, boot, out));
		text = boot.end;
		size -= ksym_text_length(&boot);
	}
	return NULL;
}

void ksym_decoder_restart(struct ksym_decoder *decoder)
{
	decoder->facts.ended = true;
	decoder->reader = (struct ksym_oops_reader){ 0 };
	decoder->registers = (struct ksym_oops_registers){ 0 };
	decoder->code = (struct ksym_oops_code){ 0 };
}

void ksym_decoder_free(struct ksym_decoder *decoder)
{
	ksym_oops_matcher_free(KSYM_TAKE(decoder->matcher));
}
