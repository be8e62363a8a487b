// SPDX-License-Identifier: MIT
#include "kernel/embedded.h"

#include "kernel/internal.h"

enum {
	/* A larger size is only the distance from a last symbol to whatever follows. */
	MAX_FUNCTION_SIZE = 1 << 20,
	/* Functions of the core kernel that are closer than this lie in one section. */
	MAX_GAP_IN_SECTION = 16 << 20,
	/* For a last module, whose map runs to the top of memory. */
	ASSUMED_MODULE_SIZE = 4 << 20,
};

static bool has_snapshot(const struct ksym_kernel *kernel)
{
	return kernel->recorded.snapshot && kernel->recorded.snapshot->core->symbols.len;
}

static struct ksym_error *new_source(const char *origin, struct ksym_source **out)
{
	return ksym_source_new(
		&(struct ksym_source_paths){ &ksym_snapshot_source_ops, .kallsyms = origin }, out);
}

static bool mark(struct ksym_symlist *symlist, const char *origin)
{
	symlist->trust = KSYM_TRUST_VERIFIED;
	return (symlist->source = strdup(origin));
}

static struct ksym_error *install(struct ksym_kernel *kernel, const char *origin,
				  struct ksym_source **source)
{
	KSYM_TRY_ALLOC(mark((*source)->core, origin));
	ksym_vec_for_each(symlist, &(*source)->modules)
		KSYM_TRY_ALLOC(mark(*symlist, origin));
	ksym_vec_for_each(symlist, &(*source)->generated)
		KSYM_TRY_ALLOC(mark(*symlist, origin));
	KSYM_TRY_ALLOC(ksym_vec_push(&kernel->sources, *source));
	kernel->recorded.snapshot = KSYM_TAKE(*source);
	kernel->dirty = kernel->identity_changed = true;
	return NULL;
}

struct ksym_error *ksym_kernel_embed_kallsyms(struct ksym_kernel *kernel, const char *origin,
					      struct ksym_bytes text)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = NULL;
	struct ksym_error *err;

	if (has_snapshot(kernel) || !text.size)
		return NULL;
	KSYM_TRY(new_source(origin, &source));
	err = ksym_source_parse(source, text.data, text.size);
	if (err && ksym_error_code(err) != ENOMEM)
		ksym_warn(kernel->symbol_opts->log, "%s: not used: %s", origin,
			  ksym_error_clause(err, origin));
	if (err || !source->core)
		return ksym_error_only_nomem(err);
	return install(kernel, origin, &source);
}

struct builder {
	struct ksym_kernel *kernel;
	struct ksym_source *source;
	struct ksym_module_list mapped; /* by address */
};

static void builder_free(struct builder *builder)
{
	ksym_source_free(builder->source);
	ksym_vec_free(&builder->mapped);
}

static int compare_modules(const void *left, const void *right)
{
	const struct ksym_module *const *a = left, *const *b = right;

	return KSYM_COMPARE((*a)->start, (*b)->start) ?: KSYM_COMPARE((*a)->index, (*b)->index);
}

static const struct ksym_module *module_at(const struct builder *builder, uint64_t address)
{
	size_t low = 0, high = builder->mapped.len;
	const struct ksym_module *module;
	uint64_t size;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (builder->mapped.at[middle]->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	module = builder->mapped.at[low - 1];
	size = module->size < KSYM_MAX_MODULE_SIZE ? module->size : ASSUMED_MODULE_SIZE;
	return address - module->start < size ? module : NULL;
}

static struct ksym_error *add_symbol(struct builder *builder,
				     const struct ksym_embedded_symbol *symbol)
{
	struct ksym_entry entry = { symbol->address, symbol->size,
				    .flags = KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED };
	const char *suffix = ksym_ends_with(symbol->name, "]") ? strstr(symbol->name, " [") : NULL;
	size_t name_len = suffix ? (size_t)(suffix - symbol->name) : strlen(symbol->name);
	struct ksym_module_name owner = { "" };
	const struct ksym_module *module = NULL;
	struct ksym_symlist *symlist;

	if (symbol->module) {
		KSYM_TRY(ksym_kernel_module_named(builder->kernel, symbol->module, &module));
		if (!module->start)
			return NULL;
		entry.address += module->start;
	} else if (suffix) {
		owner = ksym_module_name(suffix + 1);
	} else {
		module = module_at(builder, entry.address);
	}
	if (!entry.size || !entry.address || entry.address > UINT64_MAX - MAX_FUNCTION_SIZE ||
	    ksym_name_is_marker(symbol->name, name_len))
		return NULL;
	if (entry.size > MAX_FUNCTION_SIZE)
		entry.size = (uint32_t)(ksym_page_end(entry.address) - entry.address);

	KSYM_TRY(
		ksym_source_symlist(builder->source, module ? module->name : owner.text, &symlist));
	return ksym_symlist_add(symlist, &symlist->symbols, symbol->name, name_len, entry);
}

/* The list has no _stext or _etext, so the functions themselves show where the text lies. */
static struct ksym_error *add_sections(struct ksym_symlist *core)
{
	ksym_symlist_sort(core);
	for (size_t i = 0; i < core->symbols.len; i++) {
		struct ksym_entry symbol = core->symbols.at[i];
		struct ksym_entry *last =
			core->sections.len ? ksym_vec_last(&core->sections) : NULL;
		uint64_t offset = last ? symbol.address - last->address : 0;

		if (last && offset < (uint64_t)last->size + MAX_GAP_IN_SECTION &&
		    offset < INT32_MAX)
			last->size = KSYM_MAX(last->size, (uint32_t)offset + symbol.size);
		else
			KSYM_TRY(ksym_symlist_add(
				core, &core->sections, "", 0,
				(struct ksym_entry){ symbol.address, symbol.size }));
	}
	return NULL;
}

/* Without its base, a module would be taken to start at the first of its sampled functions. */
static struct ksym_error *place_modules(struct builder *builder)
{
	ksym_vec_for_each(symlist, &builder->source->modules) {
		const struct ksym_module *module;

		KSYM_TRY(ksym_kernel_module_named(builder->kernel, (*symlist)->name, &module));
		ksym_symlist_sort(*symlist);
		(*symlist)->base = module->start;
		(*symlist)->size = module->size < KSYM_MAX_MODULE_SIZE ? module->size : 0;
	}
	ksym_vec_for_each(symlist, &builder->source->generated)
		ksym_symlist_sort(*symlist);
	return NULL;
}

struct ksym_error *ksym_kernel_embed_symbols(struct ksym_kernel *kernel, const char *origin,
					     const struct ksym_embedded_symbol *symbols,
					     size_t count)
{
	KSYM_AUTO(builder_free) struct builder builder = { kernel };
	struct ksym_symlist *core;

	if (has_snapshot(kernel) || !count)
		return NULL;
	ksym_vec_for_each(module, &kernel->modules.list)
		KSYM_TRY_ALLOC(!(*module)->start || ksym_vec_push(&builder.mapped, *module));
	ksym_vec_sort(&builder.mapped, compare_modules);

	KSYM_TRY(new_source(origin, &builder.source));
	KSYM_TRY(ksym_source_symlist(builder.source, "", &core));
	for (size_t i = 0; i < count; i++)
		KSYM_TRY(add_symbol(&builder, &symbols[i]));
	KSYM_TRY(add_sections(core));
	KSYM_TRY(place_modules(&builder));
	return install(kernel, origin, &builder.source);
}
