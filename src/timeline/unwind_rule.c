// SPDX-License-Identifier: MIT
#include "timeline/unwind_rule.h"

#include <dwarf.h>

#include "space/object.h"

enum {
	MAX_EXPRESSION_OPS = 256,
	LONGEST_EPILOGUE = 48, /* bytes */
};

/* One file's tables. .debug_frame is opened only for code that .eh_frame leaves out. */
struct tables {
	Elf *elf;
	Dwarf_CFI *eh_frame, *debug_frame;
	bool tried_debug_frame;
	struct ksym_dwarf *dwarf;
	struct ksym_libdw libdw;
};

/* A rule in the making. */
struct draft {
	enum ksym_rule_kind kind;
	uint8_t return_register, count;
	struct ksym_recipe cfa, registers[KSYM_UNWIND_REGISTERS];
};

/* A row of a table, and where it was found. */
struct row {
	Dwarf_Frame *frame;
	Dwarf_CFI *table;
	uint64_t address;
};

/* A missing or damaged file only cuts the stack. */
static struct ksym_error *unless_nomem(struct ksym_error *err)
{
	if (err && ksym_error_code(err) == ENOMEM)
		return err;
	ksym_error_free(err);
	return NULL;
}

static struct ksym_error *open_tables(struct ksym_rules *rules, const struct ksym_elf *elf,
				      struct tables **out)
{
	struct tables *tables = ksym_map_get(&rules->tables, (uintptr_t)elf);

	if (!tables) {
		KSYM_TRY_ALLOC(tables = ksym_arena_alloc(&rules->arena, sizeof(*tables)));
		KSYM_TRY_ALLOC(ksym_map_put(&rules->tables, (uintptr_t)elf, tables));
		elf_version(EV_CURRENT);
		tables->elf = elf_memory((char *)elf->blob.data, elf->blob.size);
		tables->eh_frame = dwarf_getcfi_elf(tables->elf);
	}
	*out = tables;
	return NULL;
}

static struct ksym_error *get_debug_frame(void *context)
{
	struct tables *tables = context;

	tables->debug_frame = dwarf_getcfi(tables->libdw.dw);
	return NULL;
}

static struct ksym_error *open_debug_frame(const struct ksym_elf *elf, struct tables *tables)
{
	if (!tables->dwarf)
		KSYM_TRY(unless_nomem(ksym_dwarf_open(elf, KSYM_DWARF_FRAMES, &tables->dwarf)));
	ksym_libdw_close(&tables->libdw);
	if (tables->dwarf)
		KSYM_TRY(unless_nomem(ksym_libdw_open(tables->dwarf, &tables->libdw)));
	/* Reading the table later reports a lack of memory like any other failure. */
	if (tables->libdw.dw)
		KSYM_TRY(ksym_libdw_guard(&tables->libdw, get_debug_frame, tables));
	tables->tried_debug_frame = true;
	return NULL;
}

void ksym_rules_free(struct ksym_rules *rules)
{
	struct tables *tables;

	ksym_map_for_each(tables, &rules->tables.index) {
		dwarf_cfi_end(tables->eh_frame);
		elf_end(tables->elf);
		ksym_libdw_close(&tables->libdw);
		ksym_dwarf_free(tables->dwarf);
	}
	ksym_map_free(&rules->tables);
	ksym_index_free(&rules->known);
	ksym_arena_free(&rules->arena);
}

static bool read_row(Dwarf_CFI *table, uint64_t address, struct row *out)
{
	*out = (struct row){ .table = table, .address = address };
	return table && dwarf_cfi_addrframe(table, address, &out->frame) == 0;
}

static void free_row(struct row *row)
{
	free(row->frame);
}

static struct ksym_error *find_row(struct ksym_rules *rules, const struct ksym_object *object,
				   struct row *out)
{
	struct tables *tables;

	if (!object->elf || object->elf->machine != rules->arch->elf_machine)
		return NULL;
	KSYM_TRY(open_tables(rules, object->elf, &tables));
	if (read_row(tables->eh_frame, object->address, out))
		return NULL;
	if (!tables->tried_debug_frame)
		KSYM_TRY(open_debug_frame(object->elf, tables));
	read_row(tables->debug_frame, object->address, out);
	return NULL;
}

/* libdw gives every rule as an expression. Nearly all are a register plus an offset. */
static struct ksym_recipe simplify(const Dwarf_Op *ops, size_t count, bool loads)
{
	struct ksym_recipe recipe = { .loads = loads };

	if (count > 1 && ops[count - 1].atom == DW_OP_stack_value) {
		recipe.loads = false;
		count--;
	}
	if (count == 1 && (ops->atom == DW_OP_regx || ops->atom == DW_OP_bregx)) {
		recipe.base = ops->number < KSYM_UNWIND_CFA ? (uint8_t)ops->number : UINT8_MAX;
		recipe.offset = ops->atom == DW_OP_bregx ? ops->number2 : 0;
		recipe.loads &= ops->atom == DW_OP_bregx;
	} else if (ops->atom == DW_OP_call_frame_cfa &&
		   (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst))) {
		recipe.base = KSYM_UNWIND_CFA;
		recipe.offset = count == 2 ? ops[1].number : 0;
	} else {
		recipe.ops = ops;
		recipe.op_count = count <= MAX_EXPRESSION_OPS ? (uint16_t)count : 0;
	}
	return recipe;
}

static bool read_cfa(const struct row *row, struct ksym_recipe *out)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(row->frame, &ops, &count) || !count)
		return false;
	*out = simplify(ops, count, false);
	return true;
}

enum fate {
	FATE_UNREADABLE,
	FATE_UNDEFINED, /* or never mentioned: libdw cannot tell */
	FATE_SAME,
	FATE_SAVED,
};

static enum fate read_register(const struct row *row, uint8_t number, struct ksym_recipe *out)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(row->frame, number, room, &ops, &count))
		return FATE_UNREADABLE;
	if (!count)
		return ops ? FATE_UNDEFINED : FATE_SAME;
	*out = simplify(ops, count, true);
	out->target = number;
	return out->ops == room ? FATE_UNREADABLE : FATE_SAVED;
}

static bool lies_below_stack(const struct ksym_unwind_arch *arch, const struct ksym_recipe *cfa,
			     const struct ksym_recipe *slot)
{
	return !cfa->ops && cfa->base == arch->sp && !slot->ops && slot->loads &&
	       slot->base == KSYM_UNWIND_CFA && (int64_t)(cfa->offset + slot->offset) < 0;
}

/*
 * After a pop, x86 tables go on naming the slot, which a sample does not hold. If the slot was
 * inside the stack a moment ago, the register has its value back; else it is in the red zone.
 */
static bool was_popped(const struct ksym_unwind_arch *arch, const struct row *row,
		       const struct ksym_recipe *slot)
{
	for (unsigned int back = 1; back <= LONGEST_EPILOGUE; back++) {
		KSYM_AUTO(free_row) struct row earlier = { 0 };
		struct ksym_recipe cfa, same;

		if (!read_row(row->table, row->address - back, &earlier) ||
		    !read_cfa(&earlier, &cfa) ||
		    read_register(&earlier, slot->target, &same) != FATE_SAVED ||
		    same.offset != slot->offset)
			return false;
		if (!lies_below_stack(arch, &cfa, &same))
			return true;
	}
	return false;
}

/* Without a recipe, the caller's stack pointer is the CFA anyway. */
static bool is_implied(const struct ksym_unwind_arch *arch, const struct ksym_recipe *recipe)
{
	return recipe->target == arch->sp && !recipe->ops && recipe->base == KSYM_UNWIND_CFA &&
	       !recipe->loads && !recipe->offset;
}

static void draft_from_row(const struct ksym_unwind_arch *arch, const struct row *row,
			   struct draft *draft)
{
	bool is_signal = false;
	int returns = dwarf_frame_info(row->frame, NULL, NULL, &is_signal);

	if (returns < 0 || returns >= arch->register_count || !read_cfa(row, &draft->cfa))
		return;
	draft->return_register = (uint8_t)returns;

	for (uint8_t number = 0; number < arch->register_count; number++) {
		struct ksym_recipe *recipe = &draft->registers[draft->count];
		enum fate fate = read_register(row, number, recipe);

		if (fate == FATE_UNREADABLE)
			return;
		if (fate == FATE_UNDEFINED && number == returns) {
			draft->kind = KSYM_RULE_OUTERMOST;
			return;
		}
		if (fate == FATE_SAVED && !is_implied(arch, recipe) &&
		    !(lies_below_stack(arch, &draft->cfa, recipe) && was_popped(arch, row, recipe)))
			draft->count++;
	}
	draft->kind = is_signal ? KSYM_RULE_SIGNAL : KSYM_RULE_CALL;
}

static bool has_sigreturn_at(const struct ksym_unwind_arch *arch, struct ksym_object object,
			     int64_t distance)
{
	struct ksym_bytes code;

	object.address += (uint64_t)distance;
	code = ksym_object_bytes(&object);
	return code.size >= arch->sigreturn.size &&
	       !memcmp(code.data, arch->sigreturn.code, arch->sigreturn.size);
}

static bool draft_sigreturn(const struct ksym_unwind_arch *arch, const struct ksym_object *object,
			    bool exact, struct draft *draft)
{
	if (!has_sigreturn_at(arch, *object, !exact) &&
	    !(exact && has_sigreturn_at(arch, *object, -arch->sigreturn.first_size)))
		return false;

	*draft = (struct draft){ KSYM_RULE_SIGNAL, arch->pc, arch->register_count };
	draft->cfa.base = arch->sp;
	for (uint8_t number = 0; number < arch->register_count; number++)
		draft->registers[number] = (struct ksym_recipe){
			.target = number,
			.base = arch->sp,
			.loads = true,
			.offset = arch->sigreturn.context + 8 * arch->sigreturn.slots[number],
		};
	return true;
}

static void draft_plt(const struct ksym_unwind_arch *arch, const struct ksym_object *object,
		      struct draft *draft)
{
	uint64_t offset;
	const struct ksym_elf_section *section = ksym_object_section(object, &offset);

	if (!section ||
	    (!ksym_starts_with(section->name, ".plt") && !ksym_streq(section->name, ".iplt")))
		return;
	if ((ksym_streq(section->name, ".plt") && offset < arch->plt_header_size) ||
	    (arch->plt_stub_size && offset % arch->plt_stub_size))
		return;

	*draft = (struct draft){ KSYM_RULE_CALL, arch->link ? arch->link : arch->pc };
	draft->cfa = (struct ksym_recipe){ .base = arch->sp, .offset = arch->link ? 0 : 8 };
	if (!arch->link)
		draft->registers[draft->count++] =
			(struct ksym_recipe){ .target = arch->pc, .base = arch->sp, .loads = true };
}

/* The dynamic loader's entry code has no table to say that nothing called it. */
static struct ksym_error *draft_entry(struct ksym_location location, struct draft *draft)
{
	struct ksym_answer answer;

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	if (answer.symbol &&
	    (ksym_streq(answer.symbol, "_start") || ksym_streq(answer.symbol, "_dl_start_user")))
		draft->kind = KSYM_RULE_OUTERMOST;
	return NULL;
}

/* libdw promises an expression only for as long as its row. */
static struct ksym_error *keep_expression(struct ksym_rules *rules, struct ksym_recipe *recipe)
{
	if (recipe->ops)
		KSYM_TRY_ALLOC(recipe->ops =
				       ksym_arena_copy(&rules->arena, recipe->ops,
						       recipe->op_count * sizeof(*recipe->ops)));
	return NULL;
}

static struct ksym_error *make_draft(struct ksym_rules *rules, struct ksym_location location,
				     bool exact, struct draft *draft)
{
	KSYM_AUTO(free_row) struct row row = { 0 };
	struct ksym_object code = { 0 }, debug = { 0 };

	KSYM_TRY(unless_nomem(
		ksym_image_object(location.image, location.offset, KSYM_OBJECT_CODE, &code)));
	if (code.elf && draft_sigreturn(rules->arch, &code, exact, draft))
		return NULL;
	KSYM_TRY(find_row(rules, &code, &row));
	if (!row.frame && code.elf && exact)
		draft_plt(rules->arch, &code, draft);

	if (!row.frame && draft->kind == KSYM_RULE_UNKNOWN) {
		KSYM_TRY(unless_nomem(ksym_image_object(location.image, location.offset,
							KSYM_OBJECT_DEBUG, &debug)));
		KSYM_TRY(find_row(rules, &debug, &row));
	}
	if (row.frame)
		draft_from_row(rules->arch, &row, draft);
	else if (draft->kind == KSYM_RULE_UNKNOWN)
		KSYM_TRY(draft_entry(location, draft));

	for (uint8_t i = 0; i < draft->count; i++)
		KSYM_TRY(keep_expression(rules, &draft->registers[i]));
	return keep_expression(rules, &draft->cfa);
}

static void note_pushes(const struct ksym_unwind_arch *arch, struct ksym_rule *rule)
{
	uint64_t pushed = 0, size = 0;

	for (const struct ksym_recipe *recipe = rule->registers;
	     recipe < rule->registers + rule->count; recipe++) {
		if (recipe->ops || recipe->base != KSYM_UNWIND_CFA || !recipe->loads ||
		    recipe->target == arch->sp || -recipe->offset < sizeof(uint64_t))
			return;
		pushed |= UINT64_C(1) << recipe->target;
		size = KSYM_MAX(size, -recipe->offset);
	}
	rule->pushed = pushed;
	rule->pushed_size = size;
}

static __attribute__((noinline)) struct ksym_error *add_rule(struct ksym_rules *rules,
							     struct ksym_location location,
							     bool exact, uint64_t hash,
							     const struct ksym_rule **out)
{
	struct draft draft = { 0 };
	struct ksym_rule *rule;
	size_t size;

	KSYM_TRY(make_draft(rules, location, exact, &draft));
	size = draft.count * sizeof(*draft.registers);
	KSYM_TRY_ALLOC(rule = ksym_arena_alloc(&rules->arena, sizeof(*rule) + size));
	*rule = (struct ksym_rule){
		.image = location.image,
		.offset = location.offset,
		.exact = exact,
		.kind = draft.kind,
		.return_register = draft.return_register,
		.count = draft.count,
		.cfa = draft.cfa,
	};
	memcpy(rule->registers, draft.registers, size);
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
