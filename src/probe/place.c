// SPDX-License-Identifier: MIT
/* Writes a site as SYMBOL+OFFSET or FILE:OFFSET. The kernel looks the symbol up, so it must be
 * unique. */
#include <inttypes.h>

#include "annotate/disassemble.h"
#include "base/escape.h"
#include "probe/sites.h"

enum {
	/* Callers in the same ppc64 kernel skip the two instructions that set up the TOC. */
	PPC64_LOCAL_ENTRY = 8,
	LONGEST_INSTRUCTION = 16,
};

struct ksym_error *ksym_probe_put_name(const struct ksym_probe_target *target,
				       struct ksym_location location, bool always_offset,
				       struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf scratch = { 0 };
	struct ksym_answer answer;

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	if (!answer.symbol) {
		ksym_buf_printf(out, "0x%" PRIx64, location.offset);
		return NULL;
	}
	ksym_buf_put_printable(
		out, ksym_shown_name(answer.symbol, target->symbol_opts->demangle, &scratch));
	if (answer.offset || always_offset)
		ksym_buf_printf(out, "+%" PRIu64, answer.offset);
	return NULL;
}

/* A name from a file must hold no character that has a meaning in a probe definition. */
static bool is_plain(const char *name)
{
	return ksym_is_printable(name) && !strpbrk(name, " #:+-%/");
}

static struct ksym_error *is_unique(const struct ksym_probe_target *target,
				    struct ksym_image *image, const char *name, bool *unique)
{
	size_t count;

	/* A name without a module is looked up in all modules, too. */
	KSYM_TRY(ksym_probe_count_symbols(target, image->kind == KSYM_IMAGE_KERNEL ? NULL : image,
					  name, &count, NULL));
	*unique = count == 1 && is_plain(name);
	return NULL;
}

/* The nearest symbol with a unique name at or below the place, in the same section. */
static struct ksym_error *find_base_symbol(const struct ksym_probe_target *target,
					   struct ksym_location place, struct ksym_symbol *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_symbols symbols = { 0 };
	struct ksym_answer own, other;
	bool unique = false;

	KSYM_TRY(ksym_image_name(place.image, place.offset, &own));
	if (own.symbol)
		KSYM_TRY(is_unique(target, place.image, own.symbol, &unique));
	*out = (struct ksym_symbol){ own.symbol, place.offset - own.offset };
	if (!unique)
		KSYM_TRY(ksym_probe_find_symbols(target, place.image, NULL, &symbols));

	for (size_t i = symbols.len; !unique && i--;) {
		*out = symbols.at[i].symbol;
		if (out->start > place.offset || (out->flags & KSYM_SYMBOL_DATA))
			continue;
		KSYM_TRY(ksym_image_name(place.image, out->start, &other));
		if (own.section && other.section && !ksym_streq(own.section, other.section))
			break;
		KSYM_TRY(is_unique(target, place.image, out->name, &unique));
	}
	out->name = unique ? out->name : NULL;
	return NULL;
}

/* The symbol that perf counts from. On arm, kallsyms may lack _text though vmlinux has it. */
static struct ksym_error *find_text(const struct ksym_probe_target *target,
				    struct ksym_location place, struct ksym_symbol *out)
{
	static const char *const names[] = { "_text", "_stext" };
	uint16_t machine = ksym_kernel_identity(target->kernel)->arch->elf_machine;

	for (size_t i = machine == EM_ARM || machine == EM_AARCH64; i < ARRAY_SIZE(names); i++) {
		size_t count;

		KSYM_TRY(ksym_probe_count_symbols(target, place.image, names[i], &count,
						  &out->start));
		if (count == 1 && out->start <= place.offset &&
		    place.offset - out->start <= INT32_MAX) {
			out->name = names[i];
			break;
		}
	}
	return NULL;
}

static struct ksym_error *put_kernel_place(const struct ksym_probe_target *target,
					   const struct ksym_probe_site *site, struct ksym_buf *out)
{
	const struct ksym_kernel_identity *identity = ksym_kernel_identity(target->kernel);
	bool has_two_entries = site->is_entry && identity->arch->elf_machine == EM_PPC64;
	struct ksym_location place = site->location;
	struct ksym_symbol base_symbol = { 0 };

	/* Given a function by its own name, the kernel picks the right entry. */
	if (place.image->kind == KSYM_IMAGE_KERNEL && !has_two_entries)
		KSYM_TRY(find_text(target, place, &base_symbol));
	if (!base_symbol.name)
		KSYM_TRY(find_base_symbol(target, place, &base_symbol));
	if (has_two_entries && (!base_symbol.name || base_symbol.start != place.offset))
		place.offset += PPC64_LOCAL_ENTRY;

	if (base_symbol.name && is_plain(place.image->owner)) {
		if (place.image->kind != KSYM_IMAGE_KERNEL)
			ksym_buf_printf(out, "%s:", place.image->owner);
		ksym_buf_printf(out, "%s+%" PRIu64, base_symbol.name,
				place.offset - base_symbol.start);
	} else if (ksym_resolver_locate(target->resolver, place.offset).image == place.image) {
		ksym_buf_printf(out, "0x%" PRIx64, place.offset);
	} else {
		return ksym_error_new(
			"%s has several functions called %s: load it, so that their addresses tell them apart",
			place.image->owner, site->function ? site->function : "alike");
	}
	return NULL;
}

struct entry {
	uint64_t address;
	bool is_indirect;
	uint8_t other;
};

static struct ksym_error *match_entry(void *context, const struct ksym_elf_symbol *symbol)
{
	struct entry *entry = context;

	if (symbol->value == entry->address &&
	    (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)) {
		entry->is_indirect |= symbol->type == STT_GNU_IFUNC;
		entry->other = symbol->other;
	}
	return NULL;
}

/* The kernel checks this only for its own code. In a program, the breakpoint would corrupt it. */
static struct ksym_error *check_instruction_start(struct ksym_location place)
{
	KSYM_AUTO(ksym_disassembly_free) struct ksym_disassembly listing = { 0 };
	struct ksym_image_bytes file;
	struct ksym_answer answer;
	struct ksym_error *err;
	uint64_t previous = 0;

	KSYM_TRY(ksym_image_name(place.image, place.offset, &answer));
	if (!answer.symbol || !answer.offset)
		return NULL;
	KSYM_TRY(ksym_image_read(place.image, place.offset - answer.offset, &file));
	/* Whether arm code is Thumb is not known here. The kernel checks its alignment. */
	if (!file.arch->elf_machine || file.arch->elf_machine == EM_ARM)
		return NULL;
	file.bytes.size = KSYM_MIN(file.bytes.size, answer.offset + LONGEST_INSTRUCTION);
	err = ksym_disassemble(
		&(struct ksym_code){ file.arch, file.big_endian, .bytes = file.bytes }, &listing);
	if (err)
		return ksym_error_wrap(err,
				       "cannot check that an instruction starts at %s+%" PRIu64,
				       answer.symbol, answer.offset);
	ksym_vec_for_each(instruction, &listing.instructions) {
		if (instruction->address <= answer.offset)
			previous = instruction->address;
	}
	if (previous == answer.offset)
		return NULL;
	return ksym_error_new("%s+%" PRIu64 " is inside the instruction at %s+%" PRIu64
			      "; a probe there would break the program",
			      answer.symbol, answer.offset, answer.symbol, previous);
}

static struct ksym_error *put_user_place(const struct ksym_probe_target *target,
					 const struct ksym_probe_site *site, struct ksym_buf *out)
{
	uint64_t offset = site->location.offset;
	struct ksym_object object;
	struct entry entry = { 0 };

	if (!ksym_is_printable(target->path) || strpbrk(target->path, " #"))
		return ksym_error_new("%s: the kernel takes no path with a blank or a # in it",
				      target->path);
	KSYM_TRY(ksym_image_object(target->image, offset, KSYM_OBJECT_CODE, &object));
	if (site->is_by_number)
		KSYM_TRY(check_instruction_start(site->location));
	entry.address = object.address;
	if (site->is_entry) {
		KSYM_TRY(ksym_elf_each_symbol(object.elf, SHT_SYMTAB, match_entry, &entry));
		KSYM_TRY(ksym_elf_each_symbol(object.elf, SHT_DYNSYM, match_entry, &entry));
	}

	if (entry.is_indirect)
		ksym_warn(
			target->symbol_opts->log,
			"%s is an indirect function: the probe sees only the choice of its variant, not the calls",
			site->function);
	if (object.elf->machine == EM_PPC64)
		offset += PPC64_LOCAL_ENTRY_OFFSET(entry.other);
	ksym_buf_printf(out, "%s:0x%" PRIx64, target->path, offset);
	if (site->marker && site->marker->semaphore)
		ksym_buf_printf(out, "(0x%" PRIx64 ")", site->marker->semaphore);
	return NULL;
}

struct ksym_error *ksym_probe_put_place(const struct ksym_probe_target *target,
					const struct ksym_probe_site *site, struct ksym_buf *out)
{
	return target->kernel ? put_kernel_place(target, site, out)
			      : put_user_place(target, site, out);
}
