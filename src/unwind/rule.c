// SPDX-License-Identifier: MIT
/* Compiles the call frame information at an address into a rule, and caches it. */
#include "elf/file.h"
#include "unwind/internal.h"

enum {
	NO_REGISTER = UINT8_MAX,
	LONGEST_EPILOGUE = 48, /* bytes */
};

_Static_assert((int)KSYM_UNWIND_REGISTERS <= (int)KSYM_CFI_REGISTERS, "a row has every register");

/* One file's tables. .debug_frame is opened only for code that .eh_frame leaves out. */
struct tables {
	struct ksym_cfi eh_frame, debug_frame;
	bool tried_debug_frame;
	struct ksym_dwarf *dwarf;
};

/* A rule that is being built. */
struct rule_builder {
	enum ksym_rule_kind kind;
	uint8_t return_register, count;
	struct ksym_recipe cfa, registers[KSYM_UNWIND_REGISTERS];
	enum ksym_link_state link;
	bool has_frame;
};

/* A row, and where it was found. */
struct row {
	const struct ksym_cfi *table; /* NULL if none was */
	uint64_t address;
	struct ksym_cfi_row cfi;
};

static struct ksym_error *open_tables(struct ksym_rules *rules, const struct ksym_elf *elf,
				      struct tables **out)
{
	*out = ksym_map_get(&rules->tables, (uintptr_t)elf);
	if (*out)
		return NULL;
	KSYM_TRY_ALLOC(*out = ksym_arena_alloc(&rules->arena, sizeof(**out)));
	KSYM_TRY_ALLOC(ksym_map_put(&rules->tables, (uintptr_t)elf, *out));
	return ksym_cfi_open_eh_frame(elf, &(*out)->eh_frame);
}

static struct ksym_error *open_debug_frame(const struct ksym_elf *elf, struct tables *tables)
{
	tables->tried_debug_frame = true;
	KSYM_TRY(ksym_error_only_nomem(ksym_dwarf_open(elf, KSYM_DWARF_FRAMES, &tables->dwarf)));
	return tables->dwarf ? ksym_cfi_open_debug_frame(tables->dwarf, &tables->debug_frame)
			     : NULL;
}

void ksym_rules_free(struct ksym_rules *rules)
{
	struct tables *tables;

	ksym_map_for_each(tables, &rules->tables.index) {
		ksym_cfi_close(&tables->eh_frame);
		ksym_cfi_close(&tables->debug_frame);
		ksym_dwarf_free(tables->dwarf);
	}
	ksym_map_free(&rules->tables);
	ksym_index_free(&rules->known);
	ksym_arena_free(&rules->arena);
}

static bool read_row(const struct ksym_cfi *table, uint64_t address, struct row *out)
{
	out->address = address;
	out->table = ksym_cfi_row_at(table, address, &out->cfi) ? table : NULL;
	return out->table;
}

static struct ksym_error *find_row(struct ksym_rules *rules, const struct ksym_object *object,
				   struct row *out)
{
	struct tables *tables;

	if (!object->elf || object->elf->machine != rules->arch->elf_machine)
		return NULL;
	KSYM_TRY(open_tables(rules, object->elf, &tables));
	if (read_row(&tables->eh_frame, object->address, out))
		return NULL;
	if (!tables->tried_debug_frame)
		KSYM_TRY(open_debug_frame(object->elf, tables));
	read_row(&tables->debug_frame, object->address, out);
	return NULL;
}

static uint8_t as_base(uint64_t number)
{
	return number < KSYM_UNWIND_REGISTERS ? (uint8_t)number : NO_REGISTER;
}

static struct ksym_recipe recipe_for_cfa(const struct ksym_cfi_row *cfi)
{
	struct ksym_bytes expression = cfi->cfa_expression;

	if (expression.size)
		return (struct ksym_recipe){ .expression_size = (uint32_t)expression.size,
					     .expression = expression.data };
	return (struct ksym_recipe){ .base = as_base(cfi->cfa_register),
				     .offset = cfi->cfa_offset };
}

static struct ksym_recipe recipe_for(uint8_t number, const struct ksym_cfi_rule *rule)
{
	struct ksym_recipe recipe = { number, KSYM_UNWIND_CFA };

	recipe.loads = rule->how == KSYM_CFI_AT_OFFSET || rule->how == KSYM_CFI_AT_EXPRESSION;
	if (rule->how == KSYM_CFI_AT_OFFSET || rule->how == KSYM_CFI_IS_OFFSET) {
		recipe.offset = rule->number;
	} else if (rule->how == KSYM_CFI_AT_EXPRESSION || rule->how == KSYM_CFI_IS_EXPRESSION) {
		recipe.expression = rule->expression.data;
		recipe.expression_size = (uint32_t)rule->expression.size;
	} else {
		recipe.base =
			rule->how == KSYM_CFI_IN_REGISTER ? as_base(rule->number) : NO_REGISTER;
	}
	return recipe;
}

static bool lies_below_stack(const struct ksym_unwind_arch *arch, const struct ksym_cfi_row *cfi,
			     uint8_t number)
{
	const struct ksym_cfi_rule *slot = &cfi->registers[number];

	return !cfi->cfa_expression.size && cfi->cfa_register == arch->sp &&
	       slot->how == KSYM_CFI_AT_OFFSET && (int64_t)(cfi->cfa_offset + slot->number) < 0;
}

/*
 * After a pop, x86 tables still name the slot, which a sample does not hold. If an earlier row had
 * the slot inside the stack, the register has its value back; else the slot is in the red zone.
 */
static uint64_t find_popped(const struct ksym_unwind_arch *arch, const struct row *row)
{
	uint64_t doubtful = 0, popped = 0;
	struct ksym_cfi_row earlier;

	for (uint8_t number = 0; number < arch->register_count; number++)
		doubtful |= (uint64_t)lies_below_stack(arch, &row->cfi, number) << number;

	for (unsigned int back = 1; doubtful && back <= LONGEST_EPILOGUE; back++) {
		if (!ksym_cfi_row_at(row->table, row->address - back, &earlier))
			break;
		for (uint64_t left = doubtful; left; left &= left - 1) {
			uint8_t number = (uint8_t)__builtin_ctzll(left);
			const struct ksym_cfi_rule *slot = &earlier.registers[number];

			if (slot->how != KSYM_CFI_AT_OFFSET ||
			    slot->number != row->cfi.registers[number].number)
				doubtful &= ~(UINT64_C(1) << number);
			else if (!lies_below_stack(arch, &earlier, number))
				popped |= UINT64_C(1) << number;
		}
		doubtful &= ~popped;
	}
	return popped;
}

/* Without a recipe a register stays as it is, but for the stack pointer, which becomes the CFA. */
static bool needs_recipe(const struct ksym_unwind_arch *arch, uint8_t number,
			 const struct ksym_cfi_rule *rule)
{
	if (number == arch->sp && rule->how == KSYM_CFI_IS_OFFSET)
		return rule->number;
	if (rule->how == KSYM_CFI_UNDEFINED)
		return number != arch->sp;
	return rule->how != KSYM_CFI_UNSAID && rule->how != KSYM_CFI_SAME;
}

static enum ksym_link_state link_state(const struct ksym_unwind_arch *arch,
				       const struct ksym_cfi_row *cfi)
{
	if (cfi->is_signal)
		return KSYM_LINK_UNKNOWN;
	if (cfi->return_how == KSYM_CFI_UNSAID || cfi->return_how == KSYM_CFI_SAME)
		return !arch->link || cfi->return_register == arch->link ? KSYM_LINK_LIVE
									 : KSYM_LINK_UNKNOWN;
	/* ppc64 copies the register to r0 on its way to the stack, and back. */
	if (cfi->return_how == KSYM_CFI_IN_REGISTER && arch->elf_machine == EM_PPC64)
		return KSYM_LINK_LIVE;
	return cfi->return_how == KSYM_CFI_AT_OFFSET ? KSYM_LINK_SAVED : KSYM_LINK_UNKNOWN;
}

static void draft_from_row(const struct ksym_unwind_arch *arch, const struct row *row,
			   struct rule_builder *builder)
{
	const struct ksym_cfi_row *cfi = &row->cfi;
	uint64_t popped;

	builder->link = link_state(arch, cfi);
	builder->has_frame =
		cfi->cfa_expression.size || cfi->cfa_register != arch->sp || cfi->cfa_offset;
	if (cfi->return_register >= arch->register_count)
		return;
	if (cfi->registers[cfi->return_register].how == KSYM_CFI_UNDEFINED) {
		builder->kind = KSYM_RULE_OUTERMOST;
		return;
	}

	builder->kind = cfi->is_signal ? KSYM_RULE_SIGNAL : KSYM_RULE_CALL;
	builder->return_register = (uint8_t)cfi->return_register;
	builder->cfa = recipe_for_cfa(cfi);
	popped = find_popped(arch, row);
	for (uint8_t number = 0; number < arch->register_count; number++) {
		if (needs_recipe(arch, number, &cfi->registers[number]) && !(popped >> number & 1))
			builder->registers[builder->count++] =
				recipe_for(number, &cfi->registers[number]);
	}
}

static bool has_sigreturn_at(const struct ksym_unwind_arch *arch, struct ksym_object object,
			     int64_t distance)
{
	struct ksym_bytes code;

	object.address += (uint64_t)distance;
	code = ksym_object_bytes(&object);
	return arch->sigreturn.size && code.size >= arch->sigreturn.size &&
	       !memcmp(code.data, arch->sigreturn.code, arch->sigreturn.size);
}

static bool draft_sigreturn(const struct ksym_unwind_arch *arch, const struct ksym_object *object,
			    bool exact, struct rule_builder *builder)
{
	if (!has_sigreturn_at(arch, *object, !exact) &&
	    !(exact && has_sigreturn_at(arch, *object, -arch->sigreturn.first_size)))
		return false;

	*builder = (struct rule_builder){ KSYM_RULE_SIGNAL, arch->pc, arch->register_count };
	builder->cfa.base = arch->sp;
	for (uint8_t number = 0; number < arch->register_count; number++)
		builder->registers[number] = (struct ksym_recipe){
			.target = number,
			.base = arch->sp,
			.loads = true,
			.offset = arch->sigreturn.context + 8 * arch->sigreturn.slots[number],
		};
	return true;
}

static void draft_plt(const struct ksym_unwind_arch *arch, const struct ksym_object *object,
		      struct rule_builder *builder)
{
	uint64_t offset;
	const struct ksym_elf_section *section = ksym_object_section(object, &offset);

	if (!section ||
	    (!ksym_starts_with(section->name, ".plt") && !ksym_streq(section->name, ".iplt")))
		return;
	if ((ksym_streq(section->name, ".plt") && offset < arch->plt_header_size) ||
	    (arch->plt_stub_size && offset % arch->plt_stub_size))
		return;

	*builder = (struct rule_builder){ KSYM_RULE_CALL, arch->link ? arch->link : arch->pc };
	builder->cfa = (struct ksym_recipe){ .base = arch->sp, .offset = arch->link ? 0 : 8 };
	if (arch->link)
		builder->link = KSYM_LINK_LIVE;
	else
		builder->registers[builder->count++] =
			(struct ksym_recipe){ .target = arch->pc, .base = arch->sp, .loads = true };
}

/* The dynamic loader's entry code has no table to say that nothing called it. */
static struct ksym_error *draft_entry(struct ksym_location location, struct rule_builder *builder)
{
	struct ksym_answer answer;

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	if (answer.symbol &&
	    (ksym_streq(answer.symbol, "_start") || ksym_streq(answer.symbol, "_dl_start_user")))
		builder->kind = KSYM_RULE_OUTERMOST;
	return NULL;
}

static struct ksym_error *make_draft(struct ksym_rules *rules, struct ksym_location location,
				     bool exact, struct rule_builder *builder)
{
	struct row row = { 0 };
	struct ksym_object code = { 0 }, debug = { 0 };

	/* A missing or damaged file only cuts the stack. */
	KSYM_TRY(ksym_error_only_nomem(
		ksym_image_object(location.image, location.offset, KSYM_OBJECT_CODE, &code)));
	if (code.elf && draft_sigreturn(rules->arch, &code, exact, builder))
		return NULL;
	KSYM_TRY(find_row(rules, &code, &row));
	if (!row.table && code.elf && exact)
		draft_plt(rules->arch, &code, builder);

	if (!row.table && builder->kind == KSYM_RULE_UNKNOWN) {
		KSYM_TRY(ksym_error_only_nomem(ksym_image_object(location.image, location.offset,
								 KSYM_OBJECT_DEBUG, &debug)));
		KSYM_TRY(find_row(rules, &debug, &row));
	}
	if (row.table)
		draft_from_row(rules->arch, &row, builder);
	else if (builder->kind == KSYM_RULE_UNKNOWN)
		KSYM_TRY(draft_entry(location, builder));
	return NULL;
}

static void note_pushes(const struct ksym_unwind_arch *arch, struct ksym_rule *rule)
{
	uint64_t pushed = 0, size = 0;

	for (const struct ksym_recipe *recipe = rule->registers;
	     recipe < rule->registers + rule->count; recipe++) {
		if (recipe->expression || recipe->base != KSYM_UNWIND_CFA || !recipe->loads ||
		    recipe->target == arch->sp || -recipe->offset < sizeof(uint64_t))
			return;
		pushed |= UINT64_C(1) << recipe->target;
		size = KSYM_MAX(size, -recipe->offset);
	}
	rule->pushed = pushed;
	rule->pushed_size = size;
}

static KSYM_NOINLINE struct ksym_error *add_rule(struct ksym_rules *rules,
						 struct ksym_location location, bool exact,
						 uint64_t hash, const struct ksym_rule **out)
{
	struct rule_builder builder = { 0 };
	struct ksym_rule *rule;
	size_t size;

	KSYM_TRY(make_draft(rules, location, exact, &builder));
	size = builder.count * sizeof(*builder.registers);
	KSYM_TRY_ALLOC(rule = ksym_arena_alloc(&rules->arena, sizeof(*rule) + size));
	*rule = (struct ksym_rule){
		.image = location.image,
		.offset = location.offset,
		.exact = exact,
		.kind = builder.kind,
		.link = builder.link,
		.has_frame = builder.has_frame,
		.return_register = builder.return_register,
		.count = builder.count,
		.cfa = builder.cfa,
	};
	memcpy(rule->registers, builder.registers, size);
	note_pushes(rules->arch, rule);

	KSYM_TRY_ALLOC(ksym_index_add(&rules->known, hash, rule));
	*out = rule;
	return NULL;
}

struct ksym_error *ksym_rules_find(struct ksym_rules *rules, struct ksym_location location,
				   bool exact, const struct ksym_rule **out)
{
	uint64_t hash = ksym_hash_mix((uintptr_t)location.image, location.offset);
	const struct ksym_rule *rule;

	ksym_index_for_each(rule, &rules->known, hash) {
		if (rule->image == location.image && rule->offset == location.offset &&
		    rule->exact == exact) {
			*out = rule;
			return NULL;
		}
	}
	return add_rule(rules, location, exact, hash, out);
}
