// SPDX-License-Identifier: MIT
#include "space/variables.h"

#include <fnmatch.h>

#include "symtab/alias.h"
#include "symtab/arch.h"

KSYM_DEFINE_CLEANUP(struct ksym_variables, ksym_variables_free);

void ksym_variables_free(struct ksym_variables *table)
{
	if (!table)
		return;
	ksym_type_catalog_free(&table->types);
	ksym_vec_free(&table->statics);
	ksym_vec_free(&table->per_cpu);
	ksym_vec_free(&table->ranges);
	ksym_index_free(&table->by_name);
	ksym_map_free(&table->members);
	ksym_map_free(&table->pointees);
	ksym_strings_free(&table->strings);
	ksym_elf_free(table->own_elf);
	free(table->extra);
	free(table);
}

struct ksym_error *ksym_variables_add(struct ksym_variables *table, struct ksym_variable variable)
{
	struct ksym_variable_list *list = variable.is_per_cpu ? &table->per_cpu : &table->statics;

	KSYM_TRY_ALLOC(ksym_vec_push(list, variable));
	return NULL;
}

struct ksym_error *ksym_variables_add_elf(struct ksym_variables *table,
					  const struct ksym_elf_symbol *symbol,
					  struct ksym_variable variable)
{
	if ((symbol->type != STT_OBJECT && symbol->type != STT_NOTYPE) || !*symbol->name ||
	    ksym_name_is_marker(symbol->name, KSYM_WHOLE_NAME))
		return NULL;
	variable.name = symbol->name;
	variable.size = symbol->size;
	variable.value = symbol->value;
	if (symbol->binding != STB_LOCAL)
		variable.flags =
			symbol->binding == STB_WEAK ? KSYM_SYMBOL_WEAK : KSYM_SYMBOL_GLOBAL;
	return ksym_variables_add(table, variable);
}

struct ksym_error *ksym_variables_add_range(struct ksym_variables *table,
					    struct ksym_data_range range)
{
	if (range.start < range.end)
		KSYM_TRY_ALLOC(ksym_vec_push(&table->ranges, range));
	return NULL;
}

static bool is_marker(const struct ksym_variable *variable)
{
	static const char *const names[] = { "__bss_stop",  "__per_cpu_load", "__brk_base",
					     "__brk_limit", "__TMC_END__",    NULL };
	/* Variables that are named after a tracepoint, such as __tracepoint_contention_end. */
	static const char *const prefixes[] = { "__tracepoint_", "__tpstrtab_", "__SCK__",
						"__event_", "__bpf_trace_tp_map_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (ksym_starts_with(variable->name, prefixes[i]))
			return false;
	}
	return !variable->size && (ksym_name_is_section_bound(variable->name) ||
				   ksym_name_in_list(variable->name, names));
}

/* Without lockdep, a lock's class key is an empty structure. */
static bool may_be_empty(const struct ksym_variable *variable)
{
	return !variable->size && strstr(variable->name, "__key");
}

/* Beside another name for its address, it is probably a lock's class key or the end of a blob. */
static bool is_weak_alias(const struct ksym_variable *variable)
{
	static const char *const patterns[] = { "*_key", "*_key.[0-9]*", "_R*5CLASS", "*_end" };

	for (size_t i = 0; !variable->size && i < ARRAY_SIZE(patterns); i++) {
		if (!fnmatch(patterns[i], variable->name, 0))
			return true;
	}
	return false;
}

/* By address; among aliases, the one that is shown comes first. */
static int compare_variables(const void *left, const void *right)
{
	const struct ksym_variable *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start)
		       ?: KSYM_COMPARE(b->size, a->size)
		       ?: KSYM_COMPARE(is_marker(a), is_marker(b))
		       ?: KSYM_COMPARE(may_be_empty(a), may_be_empty(b))
		       ?: KSYM_COMPARE(is_weak_alias(a), is_weak_alias(b))
		       ?: ksym_alias_compare(&(struct ksym_symbol){ a->name, .flags = a->flags },
					     &(struct ksym_symbol){ b->name, .flags = b->flags });
}

/* `reach` is the highest end of the variables before this one. */
static uint64_t extent_of(const struct ksym_variable_list *list, size_t index, uint64_t reach)
{
	const struct ksym_variable *variable = &list->at[index];
	uint64_t end = variable->limit;

	if (index && variable[-1].start == variable->start)
		return 0;
	if (variable->size)
		return variable->size;
	if (variable->start < reach || is_marker(variable))
		return 0;

	while (++index < list->len && list->at[index].start == variable->start)
		;
	if (index < list->len)
		end = KSYM_MIN(end, list->at[index].start);
	return end > variable->start && !may_be_empty(variable) ? end - variable->start : 1;
}

static bool starts_at(const struct ksym_variable_list *list, uint64_t address)
{
	size_t above = ksym_upper_bound_keyed(list->at, list->len, sizeof(*list->at), address);

	return above && list->at[above - 1].start == address;
}

static void finish(struct ksym_variable_list *list)
{
	uint64_t reach = 0;

	ksym_vec_sort(list, compare_variables);
	for (size_t i = 0; i < list->len; i++) {
		struct ksym_variable *variable = &list->at[i];

		variable->extent = extent_of(list, i, reach);
		variable->ends_at_symbol = !variable->size && variable->extent &&
					   starts_at(list, variable->start + variable->extent);
		variable->reach = reach =
			KSYM_MAX(reach, ksym_add_saturated(variable->start, variable->extent));
	}
}

static struct ksym_error *load(struct ksym_image *image, const struct ksym_variables_ops *ops)
{
	KSYM_AUTO(ksym_variables_freep) struct ksym_variables *table = malloc(sizeof(*table));

	KSYM_TRY_ALLOC(table);
	*table = (struct ksym_variables){ image, ops, .lock = PTHREAD_MUTEX_INITIALIZER };
	KSYM_TRY(ops->load(table));
	finish(&table->statics);
	finish(&table->per_cpu);
	atomic_store_explicit(&image->variables, KSYM_TAKE(table), memory_order_release);
	return NULL;
}

struct ksym_error *ksym_image_variables(struct ksym_image *image,
					const struct ksym_variables_ops *ops,
					struct ksym_variables **out)
{
	struct ksym_error *err = NULL;

	*out = atomic_load_explicit(&image->variables, memory_order_acquire);
	if (likely(*out))
		return NULL;
	KSYM_TRY(ksym_image_lock(image));
	if (!image->variables)
		err = load(image, ops);
	*out = image->variables;
	pthread_mutex_unlock(&image->lock);
	return err;
}

const struct ksym_variable *ksym_variable_at(const struct ksym_variable_list *list, uint64_t offset)
{
	size_t i = ksym_upper_bound_keyed(list->at, list->len, sizeof(*list->at), offset);

	while (i-- && list->at[i].reach > offset) {
		if (offset - list->at[i].start < list->at[i].extent)
			return &list->at[i];
	}
	return NULL;
}

const struct ksym_data_range *ksym_variables_range(const struct ksym_variables *table,
						   uint64_t offset)
{
	ksym_vec_for_each(range, &table->ranges) {
		if (offset >= range->start && offset < range->end)
			return range;
	}
	return NULL;
}

static void describe_image(const struct ksym_variables *table, struct ksym_data_result *data)
{
	data->owner = table->image->owner;
	data->source = table->source;
	data->trust = table->trust;
	data->memory = KSYM_MEMORY_STATIC;
	data->private_image = table->image;
}

void ksym_variables_describe(const struct ksym_variables *table,
			     const struct ksym_variable *variable, uint64_t offset,
			     struct ksym_data_result *data)
{
	describe_image(table, data);
	data->symbol = variable->name;
	data->offset = offset;
	data->size = variable->size ?: variable->ends_at_symbol ? variable->extent : 0;
	data->section = variable->section;
	data->reason = KSYM_REASON_NONE;
	data->private_offset = variable->start + offset;
	if (variable->is_per_cpu)
		data->memory = KSYM_MEMORY_PER_CPU;
}

bool ksym_variables_name(const struct ksym_variables *table, uint64_t offset,
			 struct ksym_data_result *data)
{
	const struct ksym_variable *variable = ksym_variable_at(&table->statics, offset);
	const struct ksym_data_range *range = ksym_variables_range(table, offset);

	if (variable && !(range && range->is_freed)) {
		ksym_variables_describe(table, variable, offset - variable->start, data);
		return true;
	}
	if (!range)
		return false;
	describe_image(table, data);
	data->section = range->section;
	data->reason = range->is_freed ? KSYM_REASON_UNLOADED : table->reason ?: KSYM_REASON_GAP;
	data->private_offset = offset;
	return true;
}

static size_t stem_length(const char *name)
{
	return *name ? 1 + strcspn(name + 1, ".[") : 0;
}

static bool index_names(struct ksym_index *index, struct ksym_variable_list *list)
{
	ksym_vec_for_each(variable, list) {
		if (!ksym_index_add(index,
				    ksym_hash_foreign(variable->name, stem_length(variable->name)),
				    variable))
			return false;
	}
	return true;
}

static int compare_refs(const void *left, const void *right)
{
	return compare_variables(*(const struct ksym_variable *const *)left,
				 *(const struct ksym_variable *const *)right);
}

struct ksym_error *ksym_variables_named(struct ksym_variables *table, const char *path,
					struct ksym_variable_refs *out)
{
	size_t len = stem_length(path);
	uint64_t hash = ksym_hash_foreign(path, len);
	const struct ksym_variable *variable;
	bool indexed;

	pthread_mutex_lock(&table->lock);
	indexed = table->by_name.count || (index_names(&table->by_name, &table->statics) &&
					   index_names(&table->by_name, &table->per_cpu));
	if (!indexed)
		ksym_index_free(&table->by_name);
	pthread_mutex_unlock(&table->lock);
	KSYM_TRY_ALLOC(indexed);

	ksym_index_for_each(variable, &table->by_name, hash) {
		if (stem_length(variable->name) == len && !memcmp(variable->name, path, len))
			KSYM_TRY_ALLOC(ksym_vec_push(out, variable));
	}
	ksym_vec_sort(out, compare_refs);
	return NULL;
}
