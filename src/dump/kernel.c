// SPDX-License-Identifier: MIT
#include "dump/kernel.h"

#include "base/text.h"
#include "elf/file.h"

enum {
	MAX_IMAGE_SIZE = 256 << 20,
	MAX_HEAD_SIZE = 2 << 20, /* kallsyms may list code below _stext */
	UTS_FIELD_SIZE = 65,
	UTS_RELEASE = 2 * UTS_FIELD_SIZE,
	UTS_MACHINE = 4 * UTS_FIELD_SIZE,
	/* The most that a kallsyms table has for each symbol, before its names or after its tokens.
	 */
	TABLE_BYTES_PER_SYMBOL = 8,
};

struct hole {
	size_t start, end; /* in the image */
};

KSYM_DEFINE_VEC(holes, struct hole);

/* The VALUE of the line "KEY=VALUE"; empty without one. */
static struct ksym_text_line value_of(const char *vmcoreinfo, const char *key)
{
	struct ksym_text text = ksym_text_over(vmcoreinfo, strlen(vmcoreinfo));
	size_t len = strlen(key);

	for (struct ksym_text_line line; ksym_text_next_line(&text, &line);)
		if (!strncmp(line.start, key, len) && line.start[len] == '=')
			return (struct ksym_text_line){ line.start + len + 1, line.end };
	return ksym_text_of("");
}

static bool hex_of(const char *vmcoreinfo, const char *key, uint64_t *out)
{
	struct ksym_text_line value = value_of(vmcoreinfo, key);

	return ksym_text_hex(&value, out);
}

uint64_t ksym_dump_symbol(const struct ksym_dump *dump, const char *name)
{
	ksym_vec_for_each(symbol, &dump->kallsyms.symbols) {
		const char *own = ksym_linked_name(&dump->kallsyms, symbol);

		if (*own == *name && ksym_streq(own, name))
			return symbol->address;
	}
	return 0;
}

/* Before Linux 5.11, a reference count comes first in struct uts_namespace. */
static struct ksym_error *read_uts(struct ksym_dump_memory *memory, const char *vmcoreinfo,
				   uint64_t uts, struct ksym_dump *out)
{
	struct ksym_text_line release = value_of(vmcoreinfo, "OSRELEASE");
	char field[UTS_FIELD_SIZE];

	if (!ksym_streq(ksym_memory_string(memory, uts, field, sizeof(field)), "Linux"))
		uts += sizeof(uint32_t);
	ksym_memory_string(memory, uts + UTS_RELEASE, field, sizeof(field));
	if (!*field || !ksym_text_equals(&release, field))
		return ksym_error_new(
			"the kernel that its VMCOREINFO describes is not in its memory");
	KSYM_TRY_ALLOC(out->release = ksym_arena_strdup(&out->arena, field));
	ksym_memory_string(memory, uts + UTS_MACHINE, field, sizeof(field));
	KSYM_TRY_ALLOC(out->machine = ksym_arena_strdup(&out->arena, field));
	return NULL;
}

/* The kernel unmaps its init code and the padding between its segments, so holes are normal. */
static struct ksym_error *read_image(struct ksym_dump_memory *memory, size_t size,
				     struct ksym_dump *out, struct holes *holes)
{
	KSYM_TRY_ALLOC(ksym_buf_reserve(&out->image, size));
	for (size_t at = 0, step; at < size; at += step) {
		step = KSYM_MIN(size - at,
				KSYM_DUMP_PAGE - (out->image_start + at) % KSYM_DUMP_PAGE);
		if (memory->read(memory, out->image_start + at, out->image.data + at, step))
			continue;
		memset(out->image.data + at, 0, step);
		KSYM_TRY_ALLOC(ksym_vec_push(holes, (struct hole){ at, at + step }));
	}
	out->image.len = size;
	return NULL;
}

static bool has_hole(const struct holes *holes, size_t start, size_t end)
{
	ksym_vec_for_each(hole, holes)
		if (hole->end > start && hole->start < end)
			return true;
	return false;
}

static struct ksym_error *read_kallsyms(const struct ksym_dump_memory *memory,
					const struct holes *holes, struct ksym_dump *out)
{
	struct ksym_bytes bytes = { (const uint8_t *)out->image.data, out->image.len };
	struct ksym_linked_kallsyms *table = &out->kallsyms;
	size_t margin;

	KSYM_TRY(ksym_linked_kallsyms_find(bytes, table));
	margin = TABLE_BYTES_PER_SYMBOL * table->symbols.len;
	if (has_hole(holes, table->names_at - KSYM_MIN(table->names_at, margin),
		     table->token_index_end + margin))
		return ksym_error_new(
			"cut short or damaged: a page of its kallsyms table is missing");
	if (!ksym_linked_kallsyms_read_addresses(table, bytes, memory->word_size))
		return ksym_error_new("its kallsyms table is damaged, or has an unknown layout");
	if (table->origin == KSYM_LINKED_FROM_BYTES)
		ksym_linked_kallsyms_relocate(table, out->image_start);
	if (ksym_dump_symbol(out, "_stext") != out->stext)
		return ksym_error_new(
			"its kallsyms table and its VMCOREINFO disagree about _stext");
	return NULL;
}

/* VMCOREINFO has it only since Linux 5.14. */
static void read_build_id(const char *vmcoreinfo, struct ksym_dump *out)
{
	struct ksym_text_line text = value_of(vmcoreinfo, "BUILD-ID");
	uint64_t start = ksym_dump_symbol(out, "__start_notes") - out->image_start;
	uint64_t end = ksym_dump_symbol(out, "__stop_notes") - out->image_start;

	if (start < end && end <= out->image.len)
		out->build_id = ksym_build_id_from_notes(out->image.data + start, end - start);
	if (!out->build_id.size)
		ksym_build_id_parse(text.start, ksym_text_length(&text), &out->build_id);
}

/* init_uts_ns is a variable, so on every architecture the read-only data lies below it. */
struct ksym_error *ksym_dump_read_core(struct ksym_dump_memory *memory, const char *vmcoreinfo,
				       struct ksym_dump *out)
{
	KSYM_AUTO(ksym_vec_free) struct holes holes = { 0 };
	uint64_t uts;

	if (!hex_of(vmcoreinfo, "SYMBOL(_stext)", &out->stext) ||
	    !hex_of(vmcoreinfo, "SYMBOL(init_uts_ns)", &uts) || uts <= out->stext)
		return ksym_error_new("its VMCOREINFO does not say where the kernel lies");
	if (uts - out->stext > MAX_IMAGE_SIZE)
		return ksym_error_coded(EFBIG, "its kernel is larger than the limit of %d MiB",
					MAX_IMAGE_SIZE >> 20);
	KSYM_TRY(read_uts(memory, vmcoreinfo, uts, out));
	out->image_start = out->stext - KSYM_MIN(out->stext, (uint64_t)MAX_HEAD_SIZE);
	KSYM_TRY(read_image(memory, uts - out->image_start, out, &holes));
	KSYM_TRY(read_kallsyms(memory, &holes, out));

	out->etext = ksym_dump_symbol(out, "_etext");
	out->has_whole_text =
		out->etext > out->stext && out->etext <= uts &&
		!has_hole(&holes, out->stext - out->image_start, out->etext - out->image_start);
	out->has_kaslr_offset = hex_of(vmcoreinfo, "KERNELOFFSET", &out->kaslr_offset);
	read_build_id(vmcoreinfo, out);
	return NULL;
}

void ksym_dump_free(struct ksym_dump *dump)
{
	ksym_vec_for_each(module, &dump->modules) {
		ksym_vec_free(&module->symbols);
		ksym_vec_free(&module->sections);
	}
	ksym_vec_free(&dump->modules);
	ksym_linked_kallsyms_free(&dump->kallsyms);
	ksym_buf_free(&dump->image);
	ksym_arena_free(&dump->arena);
	*dump = (struct ksym_dump){ 0 };
}
