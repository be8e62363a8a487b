// SPDX-License-Identifier: MIT
#include "kernel/live/update.h"

#include "kernel/internal.h"
#include "kernel/source/sysfs.h"

struct ksym_source *ksym_live_source(const struct ksym_kernel *kernel)
{
	struct ksym_source *source = kernel->selection->kallsyms_source.source;

	return kernel->facts.role == KSYM_KERNEL_STANDALONE && source && source->core &&
			       ksym_source_has(source, KSYM_SOURCE_LIVE)
		       ? source
		       : NULL;
}

struct ksym_error *ksym_live_read_lists(struct ksym_kernel *kernel, bool of_generated)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *fresh = NULL;
	struct ksym_source *running = ksym_live_source(kernel);

	KSYM_TRY(ksym_source_new(&running->paths, &fresh));
	KSYM_TRY(ksym_procfs_read_tail(fresh, running->core_bytes));
	KSYM_TRY(ksym_source_read(fresh, false, kernel->symbol_opts->log));
	kernel->dirty = kernel->layout_stale = true;
	return ksym_source_update(running, fresh, of_generated);
}

struct ksym_error *ksym_kernel_refresh(struct ksym_kernel *kernel)
{
	KSYM_TRY(ksym_kernel_update(kernel));
	if (ksym_live_source(kernel))
		KSYM_TRY(ksym_live_read_lists(kernel, true));
	return ksym_kernel_update(kernel);
}

struct ksym_error *ksym_live_drop_module(struct ksym_kernel *kernel, size_t index)
{
	kernel->dirty = kernel->layout_stale = true;
	return ksym_source_drop_module(ksym_live_source(kernel), index);
}

void ksym_live_drop_generated(struct ksym_kernel *kernel)
{
	kernel->dirty = kernel->layout_stale = true;
	ksym_vec_for_each(list, &ksym_live_source(kernel)->generated)
		(*list)->symbols.len = 0;
}

/* The symbol below stays, and ends here at the latest: its size may be unknown, or only a bound. */
static void remove_range(struct ksym_symlist *list, uint64_t start, uint64_t end)
{
	uint64_t reach = ksym_streq(list->name, "bpf") ? KSYM_GUESSED_LENGTH : 0;
	size_t kept = 0;

	ksym_vec_for_each(symbol, &list->symbols) {
		if (symbol->address < start &&
		    start < (symbol->size ? symbol->address + symbol->size
					  : ksym_page_end(symbol->address + reach)))
			symbol->size = (uint32_t)(start - symbol->address);
		if (symbol->address < start || symbol->address >= end)
			list->symbols.at[kept++] = *symbol;
	}
	list->symbols.len = kept;
}

static struct ksym_error *apply(struct ksym_source *source, const struct ksym_kernel_code *record)
{
	uint32_t size = ksym_ksymbol_lacks_length(record) ? 0 : (uint32_t)record->size;
	struct ksym_symlist *owner;

	ksym_vec_for_each(list, &source->generated)
		remove_range(*list, record->start, record->start + KSYM_MAX(size, 1U));
	if (record->removed || !*record->name)
		return NULL;
	KSYM_TRY(ksym_source_symlist(source, ksym_ksymbol_owner(record), &owner));
	return ksym_source_add_symbol(source, owner, record->name, 't',
				      (struct ksym_entry){ record->start, .size = size });
}

/* Frees the names of the symbols that were removed. Images of generated code have copies. */
static struct ksym_error *compact(struct ksym_symlist **list)
{
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *copy = ksym_symlist_new((*list)->kind, (*list)->name);

	KSYM_TRY_ALLOC(copy);
	ksym_vec_for_each(symbol, &(*list)->symbols) {
		const char *name = ksym_symlist_name(*list, symbol);

		KSYM_TRY(ksym_symlist_add(copy, &copy->symbols, name, strlen(name), *symbol));
	}
	ksym_symlist_sort(copy);
	ksym_symlist_free(*list);
	*list = KSYM_TAKE(copy);
	return NULL;
}

struct ksym_error *ksym_live_apply_records(struct ksym_kernel *kernel,
					   const struct ksym_kernel_code *records, size_t count)
{
	struct ksym_source *source = ksym_live_source(kernel);

	kernel->dirty = kernel->layout_stale = true;
	for (size_t i = 0; i < count; i++)
		KSYM_TRY(apply(source, &records[i]));
	ksym_vec_for_each(list, &source->generated)
		KSYM_TRY(compact(list));
	return NULL;
}
