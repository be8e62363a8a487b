// SPDX-License-Identifier: MIT
/* The line tables, inline chains and unwind tables of an ELF file. */
#include "dwarf/line_index.h"
#include "fuzz/harness.h"
#include "unwind/internal.h"

enum {
	PLACES_IN_A_SECTION = 12,
	MOST_SECTIONS = 6,
};

/* An image whose offsets are the addresses of one file. */
struct file_image {
	struct ksym_nameless_image nameless;
	const struct ksym_elf *elf;
};

static struct ksym_error *find_object(struct ksym_image *image, uint64_t offset,
				      enum ksym_object_use use KSYM_UNUSED, struct ksym_object *out)
{
	*out = (struct ksym_object){ ((struct file_image *)image)->elf, 0, offset };
	return NULL;
}

static void ask_for_lines(struct ksym_line_index *index, uint32_t section, uint64_t offset)
{
	struct ksym_lines lines;

	require_ok(ksym_line_index_find(index, section, offset, &lines));
	require(!lines.count != !lines.why);
	for (uint32_t i = 0; i < lines.count; i++) {
		require(strlen(lines.at[i].file) <= strlen(lines.at[i].path));
		touch(lines.at[i].function);
		touch(lines.at[i].mangled);
	}
}

static void ask_for_rule(struct ksym_rules *rules, struct ksym_location location)
{
	static const uint8_t stack[64];
	const struct ksym_unwind_state state = { .known = UINT64_MAX,
						 .stack = { stack, sizeof(stack) } };
	const struct ksym_rule *rule;
	uint64_t value;

	require_ok(ksym_rules_find(rules, location, true, &rule));
	if (rule->kind != KSYM_RULE_CALL && rule->kind != KSYM_RULE_SIGNAL)
		return;
	require(rule->count <= KSYM_UNWIND_REGISTERS);
	require(rule->return_register < KSYM_UNWIND_REGISTERS);
	for (int i = -1; i < rule->count; i++) {
		const struct ksym_recipe *recipe = i < 0 ? &rule->cfa : &rule->registers[i];

		require(recipe->target <= KSYM_UNWIND_CFA);
		if (recipe->expression)
			ksym_unwind_evaluate(&state, recipe, &value);
	}
}

static void ask_along_the_code(const struct ksym_elf *elf, struct ksym_image *image)
{
	KSYM_AUTO(ksym_line_index_freep) struct ksym_line_index *index = NULL;
	KSYM_AUTO(ksym_rules_free)
	struct ksym_rules rules = { ksym_unwind_arch_find(elf->machine) };
	unsigned int sections = 0;

	succeeds(ksym_line_index_new(elf, &index));
	ksym_vec_for_each(code, &elf->sections) {
		uint32_t number = elf->type == ET_REL ? code - elf->sections.at : 0;

		if (!(code->flags & SHF_EXECINSTR) || sections++ >= MOST_SECTIONS)
			continue;
		for (uint64_t i = 0; i < PLACES_IN_A_SECTION; i++) {
			uint64_t address = code->address + code->size * i / PLACES_IN_A_SECTION;

			if (index)
				ask_for_lines(index, number, address);
			if (rules.arch && rules.arch->register_count)
				ask_for_rule(&rules, (struct ksym_location){ image, address });
		}
	}
}

void fuzz(struct ksym_bytes input, struct ksym_symbol_opts *symbol_opts KSYM_UNUSED)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = as_elf(input);
	struct file_image file = { .elf = elf };
	struct ksym_image *image = &file.nameless.image;
	struct ksym_image_ops ops;

	if (!elf)
		return;
	ksym_nameless_image_init(&file.nameless, KSYM_REASON_STRIPPED);
	ops = (struct ksym_image_ops){ .name = image->ops->name, .object = find_object };
	image->ops = &ops;
	image->kind = KSYM_IMAGE_USER;
	ask_along_the_code(elf, image);
	ksym_image_destroy(image);
}
