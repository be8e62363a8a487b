// SPDX-License-Identifier: MIT
#include "annotate/annotate.h"

#include "annotate/code.h"
#include "base/escape.h"
#include "find/source_file.h"
#include "space/lines.h"
#include "symtab/demangle.h"

struct source {
	const char *path;
	struct ksym_source_file file; /* empty if it was not found */
};

struct ksym_annotator {
	struct ksym_replay *replay;
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_annotate_opts opts;
	struct ksym_index source_files;
	bool missed_source;
};

struct ksym_error *ksym_annotator_new(struct ksym_replay *replay,
				      const struct ksym_annotate_opts *opts,
				      struct ksym_annotator **out)
{
	KSYM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct ksym_annotator){ replay, ksym_replay_symbol_opts(replay), *opts };
	return NULL;
}

void ksym_annotator_free(struct ksym_annotator *annotator)
{
	struct source *source;

	ksym_map_for_each(source, &annotator->source_files) {
		ksym_source_file_free(&source->file);
		free(source);
	}
	ksym_index_free(&annotator->source_files);
	free(annotator);
}

static struct ksym_error *find_source(struct ksym_annotator *annotator,
				      const struct ksym_line *line, const char *object,
				      const char **text)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	uint64_t hash = line->md5 ? ksym_hash_bytes(line->md5, KSYM_MD5_SIZE, 0)
				  : ksym_hash_mix(ksym_hash_string(line->path),
						  ksym_hash_string(object ?: ""));
	struct source *source;

	ksym_index_for_each(source, &annotator->source_files, hash) {
		if (ksym_streq(source->path, line->path))
			break;
	}
	if (!source) {
		KSYM_TRY_ALLOC(source = calloc(1, sizeof(*source)));
		source->path = line->path;
		if (!ksym_index_add(&annotator->source_files, hash, source)) {
			free(source);
			return ksym_error_nomem();
		}
		err = ksym_source_file_open(annotator->symbol_opts, line->path, line->file,
					    line->md5, object, &source->file);
	}
	if (err && ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);
	if (err) {
		ksym_log_add(annotator->symbol_opts->log,
			     annotator->missed_source ? KSYM_LOG_DETAIL : KSYM_LOG_WARNING, "%s",
			     ksym_error_message(err));
		annotator->missed_source = true;
	}
	*text = ksym_source_file_line(&source->file, line->line);
	return NULL;
}

static const char *debug_file_of(struct ksym_location at)
{
	struct ksym_object object = { 0 };

	ksym_error_free(ksym_image_object(at.image, at.offset, KSYM_OBJECT_DEBUG, &object));
	return object.elf ? object.elf->path : NULL;
}

static struct ksym_error *add_lines(struct ksym_annotator *annotator,
				    struct ksym_annotation *annotation)
{
	struct ksym_location start = annotation->function->start;
	const struct ksym_line *last = NULL;
	const char *object = annotator->opts.no_source ? NULL : debug_file_of(start);

	ksym_vec_for_each(row, &annotation->instructions) {
		uint64_t into = row->address - annotation->instructions.at[0].address;
		const struct ksym_lines *lines;

		KSYM_TRY(ksym_image_lines(start.image, start.offset + into, &lines));
		if (lines->why && (lines->damaged || !into))
			ksym_log_add(annotator->symbol_opts->log,
				     lines->damaged ? KSYM_LOG_WARNING : KSYM_LOG_DETAIL,
				     "source lines are missing for %s: %s", start.image->dso,
				     lines->why);
		if (lines->why || !lines->at->line)
			continue;

		row->lines = lines;
		row->starts_line = !last || last->line != lines->at->line ||
				   !ksym_streq(last->path, lines->at->path);
		last = lines->at;
		if (!annotator->opts.no_source && !(row->source = last->text))
			KSYM_TRY(find_source(annotator, last, object, &row->source));
	}
	return NULL;
}

/* The instruction that holds `address`, or NULL. */
static struct ksym_annotated *instruction_at(const struct ksym_annotation *annotation,
					     uint64_t address)
{
	size_t low = 0, high = annotation->instructions.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct ksym_annotated *row = &annotation->instructions.at[middle];

		if (address - row->address < row->bytes.size)
			return row;
		if (address < row->address)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

/* The state of naming the targets of one function's instructions. */
struct naming {
	struct ksym_annotation *annotation;
	const struct ksym_function_code *code;
	struct ksym_unlinked unlinked;
	bool demangle;
	struct ksym_buf text, name;
};

static void end_naming(struct naming *naming)
{
	ksym_unlinked_free(&naming->unlinked);
	ksym_buf_free(&naming->text);
	ksym_buf_free(&naming->name);
}

static void put_name(struct naming *naming, const char *symbol, uint64_t offset)
{
	bool backwards = (int64_t)offset < 0;

	symbol = ksym_shown_name(symbol, naming->demangle, &naming->name);
	ksym_buf_putc(&naming->text, '<');
	ksym_buf_put_printable(&naming->text, symbol);
	if (offset) {
		ksym_buf_puts(&naming->text, backwards ? "-0x" : "+0x");
		ksym_buf_put_hex(&naming->text, backwards ? -offset : offset, 0, ' ');
	}
	ksym_buf_putc(&naming->text, '>');
}

static void set_target(struct naming *naming, struct ksym_annotated *row, uint64_t address)
{
	const struct ksym_function_code *code = naming->code;
	struct ksym_location start = naming->annotation->function->start;
	struct ksym_annotated *inside = instruction_at(naming->annotation, address);

	row->target = start;
	row->target.offset += address - code->code.address;
	if (code->kernel && !inside)
		row->target = ksym_kernel_locate(code->kernel, code->time, address);
	if (inside && row->link == KSYM_LINK_JUMP) {
		row->jumps_to = inside;
		inside->is_jump_target = true;
	}
}

/* The operand is not relocated yet, so the symbol's name replaces objdump's address. */
static void name_by_relocation(struct naming *naming, struct ksym_annotated *row,
			       const struct ksym_operand *operand,
			       const struct ksym_unlinked_target *target)
{
	ksym_buf_put(&naming->text, row->text, (size_t)operand->start);
	if (!operand->link) {
		ksym_buf_puts(&naming->text, "        # ");
		row->link = KSYM_LINK_REFERENCE;
	}
	put_name(naming, target->symbol, target->offset);
	if (target->in_section)
		set_target(naming, row, target->address);
}

static struct ksym_error *name_by_address(struct naming *naming, struct ksym_annotated *row,
					  const struct ksym_operand *operand)
{
	struct ksym_answer answer = { 0 };

	ksym_buf_put(&naming->text, row->text, (size_t)operand->end);
	if (!operand->link || (operand->link == KSYM_LINK_REFERENCE && naming->unlinked.code))
		return NULL;
	set_target(naming, row, operand->address);
	KSYM_TRY(ksym_image_name(row->target.image, row->target.offset, &answer));

	/* A data address may equal the file offset of some code, so it must be a symbol's start. */
	if (answer.symbol && (operand->link != KSYM_LINK_REFERENCE || !answer.offset)) {
		ksym_buf_putc(&naming->text, ' ');
		put_name(naming, answer.symbol, answer.offset);
	}
	return NULL;
}

static struct ksym_error *name_targets(struct naming *naming)
{
	KSYM_TRY(ksym_unlinked_open(naming->code, &naming->unlinked));
	ksym_vec_for_each(row, &naming->annotation->instructions) {
		struct ksym_instruction plain = { row->address, (uint32_t)row->bytes.size };
		struct ksym_operand operand =
			ksym_operand_parse(naming->code->code.arch, row->text);
		struct ksym_unlinked_target target;

		naming->text.len = 0;
		row->link = operand.link;
		if (ksym_unlinked_target(&naming->unlinked, &plain, &operand, &target))
			name_by_relocation(naming, row, &operand, &target);
		else
			KSYM_TRY(name_by_address(naming, row, &operand));
		ksym_buf_puts(&naming->text, row->text + operand.end);

		row->text = ksym_arena_strdup(&naming->annotation->arena,
					      ksym_buf_string(&naming->text));
		KSYM_TRY_ALLOC(row->text && !naming->text.failed && !naming->name.failed);
	}
	return NULL;
}

void ksym_annotation_count(struct ksym_annotation *annotation, const struct ksym_profile *profile,
			   const struct ksym_zoom *zoom)
{
	const struct ksym_hot_function *function = annotation->function;

	annotation->total = (struct ksym_count){ 0 };
	ksym_vec_for_each(row, &annotation->instructions)
		row->samples = row->period = 0;

	ksym_vec_for_each(entry, &profile->stacks) {
		const struct ksym_stack *stack = *entry;
		struct ksym_annotated *row;

		if (stack->event != function->event || !ksym_zoom_has_thread(zoom, stack) ||
		    stack->leaf->location.image != function->start.image || !stack->leaf->name ||
		    ksym_frame_function_start(stack->leaf) != function->start.offset)
			continue;
		annotation->total.samples += stack->samples;
		annotation->total.period =
			ksym_add_saturated(annotation->total.period, stack->period);
		/* The kernel patches its code, so a sample may lie inside the file's instruction.
		 */
		row = instruction_at(annotation, annotation->start + stack->leaf->answer.offset);
		if (row) {
			row->samples += stack->samples;
			row->period = ksym_add_saturated(row->period, stack->period);
		}
	}
}

struct ksym_error *ksym_annotate(struct ksym_annotator *annotator,
				 const struct ksym_hot_function *function,
				 struct ksym_annotation *out)
{
	struct ksym_function_code code;
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly listing = { 0 };
	KSYM_AUTO(end_naming) struct naming naming = { out, &code };

	out->function = function;
	KSYM_TRY(ksym_function_code_read(annotator->replay, function, &code));
	out->origin = code.path;
	out->start = code.code.address;

	code.code.objdump = annotator->opts.objdump;
	code.code.style = annotator->opts.style;
	KSYM_TRY(ksym_disassemble(&code.code, &listing));
	ksym_vec_for_each(each, &listing.instructions) {
		struct ksym_bytes bytes = { code.code.bytes.data + (each->address - out->start),
					    each->size };

		KSYM_TRY_ALLOC(
			ksym_vec_push(&out->instructions,
				      (struct ksym_annotated){ each->address, bytes, each->text }));
	}

	naming.demangle = annotator->symbol_opts->demangle;
	KSYM_TRY(name_targets(&naming));
	return annotator->opts.no_lines ? NULL : add_lines(annotator, out);
}

void ksym_annotation_free(struct ksym_annotation *annotation)
{
	ksym_vec_free(&annotation->instructions);
	ksym_arena_free(&annotation->arena);
}
