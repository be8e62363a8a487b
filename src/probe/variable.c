// SPDX-License-Identifier: MIT
#include "probe/variable.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
	/* An endbr and the call to __fentry__, which gcc may leave out of a parameter's range. */
	X86_ENTRY_HOOK_SIZE = 9
};

static struct ksym_error *add_variable(Dwarf_Die *die, bool is_global,
				       struct ksym_probe_variables *out)
{
	struct ksym_probe_variable variable = { dwarf_diename(die), *die, is_global };

	if (!variable.name)
		return NULL;
	ksym_vec_for_each(known, out) {
		if (!ksym_streq(known->name, variable.name))
			continue;
		/* An inner one hides an outer one, and a definition follows its declaration. */
		if (!is_global || (known->is_global && dwarf_hasattr(die, DW_AT_location)))
			*known = variable;
		return NULL;
	}
	KSYM_TRY_ALLOC(ksym_vec_push(out, variable));
	return NULL;
}

static struct ksym_error *add_scope(Dwarf_Die *scope, bool parameters_only, bool is_global,
				    struct ksym_probe_variables *out)
{
	Dwarf_Die child;

	ksym_dwarf_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter || (tag == DW_TAG_variable && !parameters_only))
			KSYM_TRY(add_variable(&child, is_global, out));
	}
	return NULL;
}

static bool enter_block(Dwarf_Die *scope, uint64_t pc)
{
	Dwarf_Die child;

	ksym_dwarf_for_each_child(child, scope) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block && dwarf_haspc(&child, pc) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

static struct ksym_error *add_from_btf(const struct ksym_probe_site *site,
				       struct ksym_probe_variables *out)
{
	const struct btf_type *prototype = site->prototype.type;
	struct ksym_probe_variable variable = { KSYM_PROBE_RETVAL };

	if (prototype && site->on_return) {
		variable.btf_type = prototype->type;
		KSYM_TRY_ALLOC(!prototype->type || ksym_vec_push(out, variable));
		return NULL;
	}
	for (; prototype && variable.index < btf_vlen(prototype); variable.index++) {
		const struct btf_param *parameter = &btf_params(prototype)[variable.index];

		variable.name = btf__name_by_offset(site->prototype.btf, parameter->name_off);
		variable.btf_type = parameter->type;
		KSYM_TRY_ALLOC(!variable.name || !*variable.name || ksym_vec_push(out, variable));
	}
	return NULL;
}

static struct ksym_error *add_from_marker(const struct ksym_sdt_marker *marker,
					  struct ksym_probe_variables *out)
{
	/* <sys/sdt.h> allows no more. */
	static const char *const names[] = { "arg1", "arg2", "arg3", "arg4",  "arg5",  "arg6",
					     "arg7", "arg8", "arg9", "arg10", "arg11", "arg12" };
	size_t count = KSYM_MIN(ksym_sdt_argument_count(marker), ARRAY_SIZE(names));

	for (uint32_t i = 0; i < count; i++)
		KSYM_TRY_ALLOC(
			ksym_vec_push(out, (struct ksym_probe_variable){ names[i], .index = i }));
	return NULL;
}

bool ksym_probe_variable_type(const struct ksym_probe_site *site,
			      struct ksym_probe_variable *variable, struct ksym_type *out)
{
	if (site->prototype.btf)
		return ksym_type_from_btf(site->prototype.btf, variable->btf_type, out);
	return !site->marker && ksym_type_from_dwarf(&variable->die, out);
}

struct ksym_error *ksym_probe_find_variables(struct ksym_probe_site *site,
					     enum ksym_probe_scope scope,
					     struct ksym_probe_variables *out)
{
	Dwarf_Die block = site->instance.die, origin;
	Dwarf_Attribute attribute;
	bool parameters_only = scope == KSYM_SCOPE_PARAMETERS;

	if (site->marker)
		return add_from_marker(site->marker, out);
	if (site->prototype.btf)
		return add_from_btf(site, out);
	if (site->on_return) {
		KSYM_TRY_ALLOC(!dwarf_hasattr_integrate(&block, DW_AT_type) ||
			       ksym_vec_push(out, (struct ksym_probe_variable){ KSYM_PROBE_RETVAL,
										block }));
		return NULL;
	}

	/* The abstract origin gives the order, and the variables that were optimised out. */
	if (dwarf_formref_die(dwarf_attr(&block, DW_AT_abstract_origin, &attribute), &origin))
		KSYM_TRY(add_scope(&origin, parameters_only, false, out));
	do
		KSYM_TRY(add_scope(&block, parameters_only, false, out));
	while (!parameters_only && enter_block(&block, site->pc));
	return scope == KSYM_SCOPE_UNIT ? add_scope(&site->instance.unit, false, true, out) : NULL;
}

static bool needs_prologue(struct ksym_probe_instance *instance)
{
	Dwarf_Attribute location;
	Dwarf_Die child;
	Dwarf_Op *ops;
	size_t count;
	bool on_stack = false;

	ksym_dwarf_for_each_child(child, &instance->die) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    !dwarf_attr(&child, DW_AT_location, &location))
			continue;
		if (dwarf_getlocation(&location, &ops, &count))
			return false; /* a list, which says where it is at each instruction */
		on_stack |= count && (ops->atom == DW_OP_fbreg ||
				      (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31));
	}
	return on_stack;
}

struct ksym_error *ksym_probe_skip_prologue(struct ksym_probe_site *site)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_probe_statements statements = { 0 };
	const struct ksym_probe_statement *first = NULL;
	uint64_t offset;

	if (!site->is_entry || site->on_return || !site->instance.debug ||
	    !needs_prologue(&site->instance))
		return NULL;
	KSYM_TRY(ksym_probe_find_statements(&site->instance, &statements));
	ksym_vec_for_each(statement, &statements) {
		if (statement->pc > site->pc && (!first || statement->pc < first->pc))
			first = statement;
	}
	if (first && ksym_probe_debug_offset(site->instance.debug, first->pc, &offset)) {
		site->pc = first->pc;
		site->view = first->view;
		site->location.offset = offset;
		site->is_entry = false;
	}
	return NULL;
}

static uint16_t machine_of(const struct ksym_probe_site *site)
{
	return ksym_dwarf_elf(site->instance.debug->dwarf)->machine;
}

bool ksym_probe_is_untracked_entry(struct ksym_probe_site *site)
{
	Dwarf_Attribute location;
	Dwarf_Die child;
	Dwarf_Op *ops;
	size_t count;

	if (!site->is_entry || !site->instance.debug)
		return false;
	ksym_dwarf_for_each_child(child, &site->instance.die) {
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    dwarf_attr(&child, DW_AT_location, &location) &&
		    !dwarf_getlocation(&location, &ops, &count) && count == 1 &&
		    ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31 &&
		    ksym_probe_is_callee_saved(machine_of(site), ops->atom - DW_OP_reg0))
			return true;
	}
	return false;
}

/* A register, or a register plus an offset. Returns false for any other operation. */
static bool read_register(const Dwarf_Op *op, uint64_t *number, struct ksym_probe_value *value)
{
	bool is_based =
		op->atom == DW_OP_bregx || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31);

	if (op->atom == DW_OP_regx || op->atom == DW_OP_bregx)
		*number = op->number;
	else if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_breg31)
		*number = op->atom - (is_based ? DW_OP_breg0 : DW_OP_reg0);
	else
		return false;
	value->kind = is_based ? KSYM_VALUE_MEMORY : KSYM_VALUE_DIRECT;
	if (is_based)
		value->offset = (int64_t)(op->atom == DW_OP_bregx ? op->number2 : op->number);
	return true;
}

static bool read_frame_base(struct ksym_probe_site *site, uint64_t *number,
			    struct ksym_probe_value *value)
{
	struct ksym_probe_debug *debug = site->instance.debug;
	struct ksym_cfi_row row;
	Dwarf_Attribute base;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation_addr(dwarf_attr(&site->instance.outer, DW_AT_frame_base, &base),
				   site->pc, &ops, &count, 1) <= 0 ||
	    count != 1)
		return false;
	if (ops->atom != DW_OP_call_frame_cfa)
		return read_register(ops, number, value);

	if (!ksym_cfi_row_at(&debug->eh_frame, site->pc, &row) &&
	    !ksym_cfi_row_at(&debug->debug_frame, site->pc, &row))
		return false;
	*number = row.cfa_register;
	value->offset = (int64_t)row.cfa_offset;
	return !row.cfa_expression.size;
}

struct percpu_search {
	const struct ksym_elf *elf;
	const char *name;
	bool is_defined, is_percpu;
};

static struct ksym_error *match_percpu(void *context, const struct ksym_elf_symbol *symbol)
{
	struct percpu_search *search = context;

	if (symbol->section && ksym_streq(symbol->name, search->name)) {
		search->is_defined = true;
		search->is_percpu |= ksym_starts_with(
			search->elf->sections.at[symbol->section].name, ".data..percpu");
	}
	return NULL;
}

/*
 * A per-CPU variable's symbol is only an offset into each CPU's area. Its section tells, in the
 * file that defines it. For a module's extern, the kernel's symbols tell: per-CPU ones are left
 * out, or lie between two marks.
 */
static struct ksym_error *check_percpu(const struct ksym_probe_target *target,
				       const struct ksym_probe_site *site, const char *name,
				       const char **out)
{
	struct percpu_search search = { ksym_dwarf_elf(site->instance.debug->dwarf), name };
	const char *const names[] = { name, "jiffies_64", "__per_cpu_start", "__per_cpu_end" };
	uint64_t variable = 0, data = 0, start = 0, end = 0;
	uint64_t *addresses[] = { &variable, &data, &start, &end };
	size_t count;
	const struct ksym_probe_target whole = {
		.image = ksym_kernel_images(target->kernel, &count)[0], .kernel = target->kernel
	};

	KSYM_TRY(ksym_elf_each_symbol(search.elf, SHT_SYMTAB, match_percpu, &search));
	*out = search.is_percpu ? "is a per-CPU variable, whose address a probe cannot compute"
				: NULL;
	if (search.is_defined)
		return NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		KSYM_TRY(ksym_probe_count_symbols(&whole, NULL, names[i], &count, addresses[i]));
	if (variable ? variable >= start && variable < end : data)
		*out = "is a per-CPU variable, or else one that the kernel does not list";
	return NULL;
}

/* The kernel finds a variable by its name, and a user file's by its distance from the probe. */
static struct ksym_error *locate_static(const struct ksym_probe_target *target,
					const struct ksym_probe_site *site,
					const struct ksym_probe_variable *variable,
					uint64_t address, struct ksym_probe_value *out)
{
	const char *percpu;
	size_t own, anywhere;

	/* Some kernels, such as Debian's 6.1.0-50, read zero for "@+OFFSET". All read this form. */
	if (!target->kernel && machine_of(site) == EM_X86_64) {
		out->kind = KSYM_VALUE_MEMORY;
		out->offset = (int64_t)(address - site->pc);
		ksym_buf_puts(&out->base, "%ip");
		return NULL;
	}
	out->kind = KSYM_VALUE_SYMBOL;
	if (!target->kernel) {
		out->offset = (int64_t)(address - site->pc + site->location.offset);
		ksym_buf_putc(&out->base, '@');
		return NULL;
	}
	KSYM_TRY(
		ksym_probe_count_symbols(target, site->location.image, variable->name, &own, NULL));
	KSYM_TRY(ksym_probe_count_symbols(target, NULL, variable->name, &anywhere, NULL));
	KSYM_TRY(check_percpu(target, site, variable->name, &percpu));
	if (percpu)
		return ksym_error_coded(ENODATA, "%s", percpu);
	if (!variable->is_global || own > 1 || anywhere > 1)
		return ksym_error_coded(
			ENODATA,
			"is static, and has no unique name by which the kernel could find it");
	ksym_buf_printf(&out->base, "@%s", variable->name);
	return NULL;
}

static struct ksym_error *read_location(struct ksym_probe_site *site, const Dwarf_Op *ops,
					size_t count, struct ksym_probe_value *out)
{
	bool is_value = count == 2 && ops[1].atom == DW_OP_stack_value;
	uint64_t number;

	if (is_value && ops->atom >= DW_OP_lit0 && ops->atom <= DW_OP_lit31) {
		ksym_buf_printf(&out->base, "\\%d", ops->atom - DW_OP_lit0);
		return NULL;
	}
	if (is_value && ops->atom >= DW_OP_const1u && ops->atom <= DW_OP_consts) {
		ksym_buf_printf(&out->base, "\\%" PRId64, (int64_t)ops->number);
		return NULL;
	}
	if (ops->atom == DW_OP_entry_value || ops->atom == DW_OP_GNU_entry_value)
		return ksym_error_coded(ENODATA, "is optimised out");
	if (count != 1 && !is_value)
		return ksym_error_coded(ENODATA, "has to be computed, which a probe cannot do");

	if (ops->atom == DW_OP_fbreg) {
		if (!read_frame_base(site, &number, out))
			return ksym_error_coded(
				ENODATA,
				"is in a stack frame that the unwind tables do not describe");
		out->kind = KSYM_VALUE_MEMORY;
		out->offset = (int64_t)((uint64_t)out->offset + ops->number);
	} else if (!read_register(ops, &number, out)) {
		return ksym_error_coded(ENODATA, "has to be computed, which a probe cannot do");
	}
	out->kind = is_value ? KSYM_VALUE_DIRECT : out->kind;
	return ksym_probe_put_register(machine_of(site), number, &out->base);
}

/* gcc's pair of views for each entry of a location list. Empty if there are none. */
static struct ksym_bytes find_views(const struct ksym_probe_site *site, Dwarf_Die *die)
{
	struct ksym_bytes section;
	Dwarf_Attribute attribute;
	Dwarf_Half version;
	Dwarf_Word offset;

	if (!dwarf_attr(die, DW_AT_GNU_locviews, &attribute) ||
	    dwarf_formudata(&attribute, &offset) ||
	    dwarf_cu_info(attribute.cu, &version, NULL, NULL, NULL, NULL, NULL, NULL))
		return (struct ksym_bytes){ 0 };
	section = ksym_dwarf_section(site->instance.debug->dwarf,
				     version < 5 ? ".debug_loc" : ".debug_loclists");
	return offset < section.size
		       ? (struct ksym_bytes){ section.data + offset, section.size - offset }
		       : (struct ksym_bytes){ 0 };
}

/*
 * Finds the entry of a location list that holds at the site's view. dwarf_getlocation_addr() gives
 * that of the last view, which has the effect of every later statement at the same address.
 */
static bool find_at_view(const struct ksym_probe_site *site, Dwarf_Die *die,
			 Dwarf_Attribute *location, Dwarf_Op **ops, size_t *count)
{
	struct ksym_bytes bytes = find_views(site, die);
	struct ksym_cursor views = ksym_cursor_make(bytes.data, bytes.size, false);
	/* Without views, a first entry at the function's start has the argument, even if empty. */
	bool is_argument = !bytes.size && site->is_entry && !site->view &&
			   dwarf_tag(die) == DW_TAG_formal_parameter;
	ptrdiff_t next = 0;
	Dwarf_Addr base, start, end;

	while ((next = dwarf_getlocations(location, next, &base, &start, &end, ops, count)) > 0) {
		uint64_t start_view = ksym_cursor_uleb128(&views);
		uint64_t end_view = ksym_cursor_uleb128(&views);

		if (start == site->pc && is_argument)
			return true;
		if ((start < site->pc || (start == site->pc && start_view <= site->view)) &&
		    (site->pc < end || (site->pc == end && site->view < end_view)))
			return true;
	}
	/* libdw stops at an operation that it does not know, even in an entry for other code. */
	return next < 0 && (!bytes.size || site->view == KSYM_PROBE_LAST_VIEW) &&
	       dwarf_getlocation_addr(location, site->pc, ops, count, 1) > 0;
}

static bool find_location(const struct ksym_probe_target *target,
			  const struct ksym_probe_site *site, Dwarf_Die *die,
			  Dwarf_Attribute *location, Dwarf_Op **ops, size_t *count)
{
	bool may_be_late = target->kernel && site->is_entry && machine_of(site) == EM_X86_64 &&
			   dwarf_tag(die) == DW_TAG_formal_parameter;
	Dwarf_Addr base, start, end;

	if (!dwarf_attr(die, DW_AT_location, location))
		return false;
	if (find_at_view(site, die, location, ops, count))
		return *count;
	return may_be_late &&
	       dwarf_getlocations(location, 0, &base, &start, &end, ops, count) > 0 &&
	       (start - site->pc == X86_ENTRY_HOOK_SIZE ||
		start - site->pc == X86_ENTRY_HOOK_SIZE - 4) &&
	       *count == 1;
}

static struct ksym_error *locate_result(const struct ksym_probe_target *target,
					const struct ksym_probe_site *site,
					struct ksym_probe_variable *variable,
					struct ksym_probe_value *out)
{
	const struct ksym_elf *elf =
		target->kernel ? NULL : ksym_dwarf_elf(site->instance.debug->dwarf);
	struct ksym_type type;
	Dwarf_Word encoding;

	if (!ksym_probe_variable_type(site, variable, &type))
		return ksym_error_coded(ENODATA, "has no type");
	if (site->function && strchr(site->function, '.'))
		return ksym_error_coded(ENODATA,
					"may be gone: the compiler can drop a clone's result");
	if (elf &&
	    (type.kind == KSYM_TYPE_STRUCTURE ||
	     (ksym_dwarf_number(&type.die, DW_AT_encoding, &encoding) && encoding == DW_ATE_float)))
		return ksym_error_coded(ENODATA, "may be in a register that probes cannot read");
	return ksym_probe_locate_result(elf ? ksym_arch_from_elf(elf->machine, elf->is_64)
					    : ksym_kernel_identity(target->kernel)->arch,
					&type, out);
}

struct ksym_error *ksym_probe_locate(const struct ksym_probe_target *target,
				     struct ksym_probe_site *site,
				     struct ksym_probe_variable *variable,
				     struct ksym_probe_value *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	Dwarf_Word constant;
	Dwarf_Op *ops;
	size_t count;

	if (site->marker)
		return ksym_sdt_put_fetch(target->elf, site->marker, variable->index, NULL,
					  &out->base);
	if (site->on_return)
		return locate_result(target, site, variable, out);
	if (site->prototype.btf)
		return ksym_probe_locate_parameter(ksym_kernel_identity(target->kernel)->arch,
						   site->prototype.btf, site->prototype.type,
						   variable->index, out);
	if (ksym_dwarf_number(&variable->die, DW_AT_const_value, &constant)) {
		ksym_buf_printf(&out->base, "\\%" PRId64, (int64_t)constant);
		return NULL;
	}
	if (!variable->is_global && ksym_probe_is_untracked_entry(site))
		return ksym_error_coded(
			ENODATA, "is described only for after the prologue; probe a later line");
	if (!find_location(target, site, &variable->die, &attribute, &ops, &count)) {
		if (target->kernel && variable->is_global &&
		    dwarf_hasattr(&variable->die, DW_AT_external))
			return locate_static(target, site, variable, 0, out);
		return ksym_error_coded(ENODATA, "is optimised out");
	}
	if (count == 1 && ops->atom == DW_OP_addr)
		return locate_static(target, site, variable, ops->number, out);
	if (count == 1 && ksym_dwarf_indexed_address(&attribute, &address))
		return locate_static(target, site, variable, address, out);
	return read_location(site, ops, count, out);
}
