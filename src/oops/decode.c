// SPDX-License-Identifier: MIT
#include "oops/decode.h"

#include <elf.h>

#include "base/escape.h"
#include "space/lines.h"
#include "space/return_address.h"
#include "symtab/demangle.h"

enum {
	MAX_INDENT = 160,
	CODE_INDENT = 4,
	BYTES_WIDTH = 24,
};

/* One output line being built. Inlined frames go above it, as in a trace. */
struct line_builder {
	struct ksym_decoder *decoder;
	struct ksym_text_line line;
	const char *copied; /* up to here the line is in `text` */
	struct ksym_buf *above, *text;
};

static void put_newline(const struct ksym_decoder *decoder, struct ksym_buf *out)
{
	ksym_buf_puts(out, decoder->crlf ? "\r\n" : "\n");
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

static void put_source_line(const struct ksym_decoder *decoder, struct ksym_buf *out,
			    const struct ksym_line *line)
{
	ksym_buf_putc(out, ' ');
	ksym_buf_put_printable(out, decoder->full_paths ? line->path : line->file);
	ksym_buf_putc(out, ':');
	if (line->line)
		ksym_buf_put_decimal(out, line->line, 0, ' ');
	else
		ksym_buf_putc(out, '?');
}

static void put_lines(struct line_builder *builder, const struct ksym_oops_frame *frame,
		      const struct ksym_lines *lines)
{
	const struct ksym_decoder *decoder = builder->decoder;

	for (uint32_t i = 0; i + 1 < lines->count; i++) {
		const char *function =
			ksym_line_function(&lines->at[i], decoder->symbol_opts->demangle);

		put_indent(builder->above, builder->line.start, frame->start);
		ksym_buf_put_printable(builder->above, function ? function : "??");
		put_source_line(decoder, builder->above, &lines->at[i]);
		ksym_buf_puts(builder->above, " [inline]");
		put_newline(decoder, builder->above);
	}
	put_source_line(decoder, builder->text, &lines->at[lines->count - 1]);
}

static void put_name(struct line_builder *builder, const struct ksym_answer *answer)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	bool demangled =
		builder->decoder->symbol_opts->demangle && ksym_demangle(answer->symbol, &plain);

	ksym_buf_putc(builder->text, ' ');
	ksym_buf_put_printable(builder->text, demangled ? ksym_buf_string(&plain) : answer->symbol);
	ksym_buf_puts(builder->text, "+0x");
	ksym_buf_put_hex(builder->text, answer->offset, 0, ' ');
}

static struct ksym_error *decode_frame(struct line_builder *builder,
				       const struct ksym_oops_frame *frame)
{
	struct ksym_decoder *decoder = builder->decoder;
	const struct ksym_lines *lines;
	struct ksym_location location;
	struct ksym_answer answer;

	KSYM_TRY(ksym_oops_matcher_locate(decoder->matcher, frame, &location));
	decoder->frames_seen += location.image || (frame->has_name && frame->reference.size);
	if (!location.image)
		return NULL;

	ksym_buf_put(builder->text, builder->copied, (size_t)(frame->end - builder->copied));
	builder->copied = frame->end;
	KSYM_TRY(ksym_name_frame(&location, !frame->exact, &answer));
	if (!frame->has_name) {
		if (!answer.symbol)
			return NULL;
		put_name(builder, &answer);
		decoder->additions++;
	}

	KSYM_TRY(ksym_image_lines(location.image, location.offset, &lines));
	if (!lines->count) {
		ksym_warn(decoder->symbol_opts->log, "no line in %s: %s", location.image->owner,
			  lines->why);
		return NULL;
	}
	put_lines(builder, frame, lines);
	decoder->additions++;
	return NULL;
}

/* Groups the bytes into words of the size that the kernel printed. */
static void put_instruction_bytes(struct ksym_buf *out, const struct ksym_oops_code *code,
				  const struct ksym_instruction *instruction)
{
	size_t end = KSYM_MIN(instruction->address + instruction->size, code->size),
	       start = out->len;

	for (size_t word = instruction->address; word < end; word += code->word_size) {
		for (size_t at = KSYM_MIN(word + code->word_size, end); at-- > word;)
			ksym_buf_put_hex(out, code->bytes[at], 2, '0');
		ksym_buf_putc(out, ' ');
	}
	ksym_buf_fill(out, ' ', BYTES_WIDTH - KSYM_MIN(out->len - start, BYTES_WIDTH));
}

/* In two runs: where sizes vary, the bytes before the fault may start inside an instruction. */
static struct ksym_error *disassemble(const struct ksym_decoder *decoder,
				      struct ksym_disassembly *out)
{
	const struct ksym_oops_code *dump = &decoder->code;
	struct ksym_code code = {
		.arch = ksym_oops_code_arch(dump, ksym_oops_matcher_machine(decoder->matcher)),
		.bytes = { dump->bytes, dump->fault },
		.objdump = decoder->objdump,
	};

	code.thumb = code.arch->elf_machine == EM_ARM && dump->word_size == 2;
	if (dump->fault)
		KSYM_TRY(ksym_disassemble(&code, out));
	code.address = dump->fault;
	code.bytes = (struct ksym_bytes){ dump->bytes + dump->fault, dump->size - dump->fault };
	return ksym_disassemble(&code, out);
}

static void decode_code(struct ksym_decoder *decoder, const struct ksym_text_line *line,
			struct ksym_buf *out)
{
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly listing = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = disassemble(decoder, &listing);
	const char *quoting = line->start;

	if (err) {
		ksym_warn(decoder->symbol_opts->log, "the code is not disassembled: %s",
			  ksym_error_message(err));
		return;
	}
	while (quoting < line->end && (*quoting == '>' || *quoting == ' '))
		quoting++;
	if (line->unfinished)
		put_newline(decoder, out);

	ksym_vec_for_each(instruction, &listing.instructions) {
		put_indent(out, line->start, quoting);
		ksym_buf_put_hex(out, instruction->address, CODE_INDENT + 2, ' ');
		ksym_buf_puts(out, ":  ");
		put_instruction_bytes(out, &decoder->code, instruction);
		ksym_buf_puts(out, instruction->text);
		if (instruction->address == decoder->code.fault)
			ksym_buf_puts(out, "    <-- faulting instruction");
		put_newline(decoder, out);
	}
	decoder->additions++;
}

static struct ksym_error *decode_lines(struct ksym_decoder *decoder, struct ksym_text_line text,
				       struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf changed = { 0 };
	struct line_builder builder = { decoder, .above = out, .text = &changed };
	struct ksym_oops_frame frame;
	struct ksym_text_line ending;

	decoder->reader.machine = ksym_oops_matcher_machine(decoder->matcher);
	while (ksym_oops_take_line(&text, &builder.line, &ending)) {
		if (!builder.line.unfinished)
			decoder->crlf = *ending.start == '\r';
		builder.copied = builder.line.start;
		changed.len = 0;

		ksym_oops_start_line(&decoder->reader, &builder.line);
		while (ksym_oops_next_frame(&decoder->reader, &frame))
			KSYM_TRY(decode_frame(&builder, &frame));
		ksym_buf_put(out, changed.data, changed.len);
		ksym_buf_put(out, builder.copied, (size_t)(ending.end - builder.copied));

		if (ksym_oops_read_code(&decoder->code, &builder.line))
			decode_code(decoder, &builder.line, out);
	}
	KSYM_TRY_ALLOC(!changed.failed && !out->failed);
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

		boot.end = text + ksym_oops_read_boot(boot, &decoder->facts, &new_boot);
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
	decoder->code = (struct ksym_oops_code){ 0 };
}

void ksym_decoder_free(struct ksym_decoder *decoder)
{
	ksym_oops_matcher_free(KSYM_TAKE(decoder->matcher));
}
