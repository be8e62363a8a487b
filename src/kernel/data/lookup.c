// SPDX-License-Identifier: MIT
/* Finds the variable at an address of a kernel, and the addresses of a variable. */
#include "kernel/data/data.h"
#include "kernel/data/tables.h"
#include "kernel/internal.h"

enum {
	/* The kernel's limit for one CPU's static variables and those of all modules is far lower.
	 */
	MAX_PER_CPU_AREA = 16 << 20,
};

/* The module of a region, if that is its main one and it was loaded at `time`; else NULL. */
static struct ksym_module_image *loaded_module(const struct ksym_kernel_region *entry,
					       uint64_t time)
{
	if (entry->section || entry->region.image->kind != KSYM_IMAGE_MODULE ||
	    entry->load_time > time ||
	    (time >= entry->unload_time && entry->unload_time != KSYM_TIME_END))
		return NULL;
	return ksym_module_image_of(entry->region.image);
}

/* The start of the kernel's code, or 0. */
static uint64_t text_start(const struct ksym_selection *selection)
{
	const struct ksym_sections *sections;

	if (!selection)
		return 0;
	sections = &ksym_code_image_of(selection->core)->sections;
	return selection->expected.address ?: sections->len ? sections->at->start : 0;
}

bool ksym_kernel_is_user_address(const struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_arch *arch = ksym_kernel_identity(kernel)->arch;
	uint64_t text = text_start(kernel->selection), split = UINT64_C(0xc0000000);

	if (arch->elf_machine == EM_S390 || arch->elf_machine == EM_SPARCV9)
		return false;
	if (text > UINT32_MAX || (!text && arch->address_bits != 32))
		return address >> 63 == 0 && (!text || text >> 63);
	if (text)
		split = KSYM_MIN(split, text & UINT64_C(0xf0000000));
	/* 32-bit Arm has its modules in the 16 MiB below the kernel's part. */
	return ksym_add_saturated(address, arch->elf_machine == EM_ARM ? 16 << 20 : 0) < split;
}

/* From the last entry at or below the address, or UINT64_MAX. */
static uint64_t distance_in(const struct ksym_entries *list, uint64_t address)
{
	size_t above;

	if (!list->len || address < list->at->address)
		return UINT64_MAX;
	above = ksym_upper_bound_keyed(list->at, list->len, sizeof(*list->at), address);
	return address - list->at[above - 1].address;
}

/* The module with the nearest listed symbol or section below the address. It reads no file. */
static struct ksym_module_image *nearest_module(const struct ksym_kernel *kernel, uint64_t time,
						uint64_t address, bool per_cpu)
{
	struct ksym_module_image *nearest = NULL;
	uint64_t least = KSYM_MAX_MODULE_SIZE;

	ksym_vec_for_each(entry, &kernel->modules.history.history) {
		struct ksym_module_image *module = loaded_module(entry, time);
		const struct ksym_symlist *list = module ? module->instance.symlist : NULL;
		uint64_t listed, distance;

		if (!list)
			continue;
		listed = address - module->instance.delta;
		distance = per_cpu ? distance_in(&list->per_cpu, address)
				   : KSYM_MIN(distance_in(&list->symbols, listed),
					      distance_in(&list->sections, listed));
		if (distance < least && (!list->size || per_cpu || distance < list->size)) {
			least = distance;
			nearest = module;
		}
	}
	return nearest;
}

static struct ksym_error *name_per_cpu(const struct ksym_kernel *kernel, uint64_t time,
				       struct ksym_variables *core, struct ksym_data_result *data)
{
	const struct ksym_cpu_base *base = ksym_bases_cpu(core->extra, data->address);
	struct ksym_variables *table = core;
	const struct ksym_variable *variable;
	struct ksym_module_image *module;
	uint64_t value;

	if (!base || !core->per_cpu.len || data->address - base->start >= MAX_PER_CPU_AREA)
		return NULL;
	value = (data->address - base->offset) & ksym_address_mask(kernel->selection);
	if (value >= ksym_vec_last(&core->per_cpu)->reach) {
		module = nearest_module(kernel, time, value, true);
		if (!module)
			return NULL;
		KSYM_TRY(ksym_module_variables(module, &table));
	}

	variable = ksym_variable_at(&table->per_cpu, value);
	if (variable) {
		ksym_variables_describe(table, variable, value - variable->start, data);
	} else if (table == core) {
		data->memory = KSYM_MEMORY_PER_CPU;
		data->reason = KSYM_REASON_GAP;
	} else {
		return NULL;
	}
	data->cpu = base->cpu;
	return NULL;
}

static struct ksym_error *name_in_module(struct ksym_module_image *module,
					 struct ksym_data_result *data)
{
	struct ksym_variables *table;

	if (module && !data->memory) {
		KSYM_TRY(ksym_module_variables(module, &table));
		ksym_variables_name(table, data->address, data);
	}
	return NULL;
}

/* For an address without a variable. `code` is where a lookup of code puts it. */
static struct ksym_error *explain_miss(const struct ksym_kernel *kernel, struct ksym_location code,
				       const struct ksym_bases *bases,
				       struct ksym_data_result *data)
{
	uint64_t module_area = ksym_module_area(kernel->selection);
	struct ksym_answer answer;

	data->memory = ksym_bases_memory(bases, data->address);
	if (data->memory)
		return NULL;
	KSYM_TRY(ksym_image_name(code.image, code.offset, &answer));
	if (code.image->kind != KSYM_IMAGE_UNKNOWN) {
		data->owner = code.image->owner;
		data->private_image = code.image;
		data->private_offset = code.offset;
	}
	if (module_area && data->address >= module_area)
		data->memory = KSYM_MEMORY_MODULE_AREA;
	if (answer.reason != KSYM_REASON_UNLISTED &&
	    (data->owner || data->memory || answer.reason != KSYM_REASON_UNPLACED))
		data->reason = answer.reason;
	return NULL;
}

struct ksym_error *ksym_kernel_name_data(const struct ksym_kernel *kernel, uint64_t time,
					 uint64_t address, struct ksym_data_result *out)
{
	struct ksym_location code = ksym_kernel_locate(kernel, time, address);
	struct ksym_variables *core;

	*out = ksym_data_miss(address, KSYM_MEMORY_UNKNOWN, KSYM_REASON_UNMAPPED);
	if (!kernel->selection)
		return NULL;
	if (code.image->kind == KSYM_IMAGE_UNKNOWN &&
	    (address < KSYM_PAGE || ksym_kernel_is_user_address(kernel, address))) {
		out->memory = address < KSYM_PAGE ? KSYM_MEMORY_NULL_PAGE : KSYM_MEMORY_USER;
		return NULL;
	}

	KSYM_TRY(ksym_core_variables(kernel->selection->core, &core));
	if (ksym_variables_name(core, address, out))
		return NULL;
	KSYM_TRY(name_per_cpu(kernel, time, core, out));
	if (code.image->kind == KSYM_IMAGE_MODULE)
		KSYM_TRY(name_in_module(ksym_module_image_of(code.image), out));
	if (!out->memory && ksym_bases_memory(core->extra, address) != KSYM_MEMORY_DIRECT_MAP)
		KSYM_TRY(name_in_module(nearest_module(kernel, time, address, false), out));
	if (!out->memory)
		KSYM_TRY(ksym_data_from_code(code, out));
	return out->memory ? NULL : explain_miss(kernel, code, core->extra, out);
}

struct search {
	const struct ksym_bases *bases;
	uint64_t address_mask;
	const char *path;
	int32_t cpu; /* -1: each */
	ksym_data_result_fn *visit;
	void *context;
	bool found, stopped;
	struct ksym_error *fault; /* the first, of a variable that lacks the member */
};

static void keep_fault(struct search *search, struct ksym_error *fault)
{
	if (search->fault)
		ksym_error_free(fault);
	else
		search->fault = fault;
}

static void visit(struct search *search, const struct ksym_data_result *data)
{
	search->found = true;
	search->stopped = search->stopped || !search->visit(search->context, data);
}

static struct ksym_error *visit_copies(struct search *search, struct ksym_data_result data)
{
	const struct ksym_bases *bases = search->bases;
	bool is_per_cpu = data.memory == KSYM_MEMORY_PER_CPU, found = false;

	data.address = data.private_offset;
	if (!is_per_cpu && search->cpu >= 0)
		return ksym_error_new("%s is not a per-CPU variable", data.symbol);
	if (!is_per_cpu || !bases->cpu_count) {
		visit(search, &data);
		return NULL;
	}
	for (size_t i = 0; i < bases->cpu_count; i++) {
		data.cpu = bases->cpus[i].cpu;
		data.address = (data.private_offset + bases->cpus[i].offset) & search->address_mask;
		if (search->cpu < 0 || search->cpu == data.cpu) {
			found = true;
			visit(search, &data);
		}
	}
	return found ? NULL : ksym_error_new("the kernel has no CPU %d", search->cpu);
}

/* What follows the variable's name in the path, or NULL. The name's own suffix may be left out. */
static const char *path_after(const char *path, const char *name)
{
	const char *rest = path + strcspn(path, ".[");

	if (ksym_starts_with(path, name) && strchr(".[", path[strlen(name)]))
		rest = path + strlen(name);
	return rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9' ? NULL : rest;
}

static struct ksym_error *search_table(struct search *search, struct ksym_variables *table)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_variable_refs named = { 0 };

	KSYM_TRY(ksym_variables_named(table, search->path, &named));
	ksym_vec_for_each(variable, &named) {
		struct ksym_data_result data = { .cpu = -1 };
		const char *rest = path_after(search->path, (*variable)->name);
		struct ksym_error *err;

		if (!rest || search->stopped)
			continue;
		err = ksym_variables_follow(table, *variable, rest, &data);
		err = err ?: visit_copies(search, data);
		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		keep_fault(search, err);
	}
	return NULL;
}

static bool lists_stem(const struct ksym_symlist *list, const struct ksym_entries *entries,
		       const char *path, bool *has_data)
{
	size_t len = strcspn(path, ".[");

	ksym_vec_for_each(entry, entries) {
		if (ksym_entry_is_code(entry))
			continue;
		*has_data = true;
		if (!strncmp(ksym_symlist_name(list, entry), path, len))
			return true;
	}
	return false;
}

/* A list that has variables has them all, which saves opening the module's file. */
static bool may_have(const struct ksym_module_image *module, const char *path, bool is_named)
{
	const struct ksym_symlist *list = module->instance.symlist;
	bool has_data = false;

	return is_named ||
	       (list && (lists_stem(list, &list->symbols, path, &has_data) ||
			 lists_stem(list, &list->per_cpu, path, &has_data) || !has_data));
}

static struct ksym_error *search_kernel(struct search *search, const struct ksym_kernel *kernel,
					uint64_t time, const char *owner)
{
	struct ksym_variables *table;

	KSYM_TRY(ksym_core_variables(kernel->selection->core, &table));
	search->bases = table->extra;
	search->address_mask = ksym_address_mask(kernel->selection);
	if (!owner || ksym_streq(owner, "vmlinux"))
		KSYM_TRY(search_table(search, table));

	ksym_vec_for_each(entry, &kernel->modules.history.history) {
		struct ksym_module_image *module = loaded_module(entry, time);

		if (!module || (owner && !ksym_streq(owner, module->code.image.owner)) ||
		    !may_have(module, search->path, owner))
			continue;
		KSYM_TRY(ksym_module_variables(module, &table));
		KSYM_TRY(search_table(search, table));
	}
	return NULL;
}

struct ksym_error *ksym_kernel_find_data(const struct ksym_kernel *kernel, uint64_t time,
					 const char *owner, const char *path,
					 ksym_data_result_fn *visit_result, void *context)
{
	const char *at = strchrnul(path, '@');
	KSYM_AUTO(ksym_freep) char *bare = strndup(path, (size_t)(at - path));
	struct ksym_module_name canonical = ksym_module_name(owner ?: "");
	struct search search = {
		.path = bare, .cpu = -1, .visit = visit_result, .context = context
	};
	struct ksym_error *err;

	KSYM_TRY_ALLOC(bare);
	if (*at) {
		size_t digits = strspn(at + 1, "0123456789");

		if (!digits || digits > 9 || at[1 + digits])
			return ksym_error_new("\"@\" must be followed by a CPU's number");
		search.cpu = (int32_t)strtol(at + 1, NULL, 10);
	}
	if (!kernel->selection || !*bare)
		return NULL;
	err = search_kernel(&search, kernel, time, owner ? canonical.text : NULL);
	if (!err && !search.found)
		return search.fault;
	ksym_error_free(search.fault);
	return err;
}
