// SPDX-License-Identifier: MIT
#include "kernel/source/source.h"

#include "base/path.h"

/* Copies `*path` into the source. The default is the file `in_tree` under the root. */
static struct ksym_error *keep_path(struct ksym_source *source, const char **path,
				    const char *in_tree)
{
	KSYM_AUTO(ksym_freep) char *made = NULL;

	if (!*path && source->paths.root)
		KSYM_TRY_ALLOC(made = ksym_path_under(source->paths.root, "%s", in_tree));
	if (*path || made)
		KSYM_TRY_ALLOC(*path = ksym_arena_strdup(&source->arena, made ?: *path));
	return NULL;
}

struct ksym_error *ksym_source_new(const struct ksym_source_paths *paths, struct ksym_source **out)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = calloc(1, sizeof(*source));

	KSYM_TRY_ALLOC(source);
	source->paths = *paths;
	source->fault = KSYM_REASON_NO_SYMBOLS;
	source->fault_text = "not found";
	KSYM_TRY(keep_path(source, &source->paths.kallsyms, "proc/kallsyms"));
	KSYM_TRY(keep_path(source, &source->paths.modules, "proc/modules"));
	KSYM_TRY(keep_path(source, &source->paths.root, ""));
	if (paths->ops->identify)
		KSYM_TRY(paths->ops->identify(source));
	*out = KSYM_TAKE(source);
	return NULL;
}

static void free_symlists(struct ksym_symlists *symlists)
{
	ksym_vec_for_each(symlist, symlists)
		ksym_symlist_free(*symlist);
	ksym_vec_free(symlists);
}

void ksym_source_clear(struct ksym_source *source)
{
	ksym_symlist_free(KSYM_TAKE(source->core));
	free_symlists(&source->modules);
	free_symlists(&source->generated);
	free_symlists(&source->former);
	ksym_index_free(&source->by_name);
	source->modules_read = source->symbols_read = false;
}

void ksym_source_free(struct ksym_source *source)
{
	if (!source)
		return;
	ksym_source_clear(source);
	ksym_arena_free(&source->arena);
	free(source);
}

void ksym_sources_free(struct ksym_sources *sources)
{
	ksym_vec_for_each(source, sources)
		ksym_source_free(*source);
	ksym_vec_free(sources);
}

struct ksym_error *ksym_source_add(struct ksym_source *source, struct ksym_symlist *symlist)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *owned = symlist;

	KSYM_TRY_ALLOC(symlist);
	if (symlist->kind == KSYM_SYMLIST_CORE) {
		ksym_symlist_free(source->core);
		source->core = KSYM_TAKE(owned);
		return NULL;
	}
	if (symlist->kind == KSYM_SYMLIST_GENERATED) {
		if (source->generated.len == KSYM_MAX_GENERATORS)
			return ksym_error_coded(EFBIG,
						"it has more than %d kinds of generated code",
						KSYM_MAX_GENERATORS);
		KSYM_TRY_ALLOC(ksym_vec_push(&source->generated, symlist));
		owned = NULL;
		return NULL;
	}

	if (ksym_source_module(source, symlist->name))
		return ksym_error_new("it has the module %s twice", symlist->name);
	KSYM_TRY_ALLOC(ksym_vec_reserve(&source->modules, source->modules.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&source->by_name, ksym_hash_string(symlist->name), symlist));
	source->modules.at[source->modules.len++] = KSYM_TAKE(owned);
	return NULL;
}

struct ksym_symlist *ksym_source_module(const struct ksym_source *source, const char *name)
{
	uint64_t hash = ksym_hash_string(name);
	struct ksym_symlist *symlist;

	if (!source)
		return NULL;
	ksym_index_for_each(symlist, &source->by_name, hash)
		if (ksym_streq(symlist->name, name))
			return symlist;
	return NULL;
}

struct ksym_error *ksym_source_read(struct ksym_source *source, bool symbols, struct ksym_log *log)
{
	const struct ksym_source_ops *ops = source->paths.ops;
	struct ksym_error *err = NULL;

	if (symbols ? source->symbols_read : source->modules_read)
		return NULL;
	if (symbols && ops->read_symbols)
		err = ops->read_symbols(source);
	if (!err && ops->read_modules)
		err = ops->read_modules(source, log);
	if (err) {
		ksym_source_clear(source);
		return err;
	}
	source->modules_read = true;
	source->symbols_read = symbols;
	return NULL;
}

struct ksym_error *ksym_source_drop_module(struct ksym_source *source, size_t index)
{
	struct ksym_symlists *modules = &source->modules;
	struct ksym_symlist *dropped = modules->at[index];

	KSYM_TRY_ALLOC(ksym_vec_push(&source->former, dropped));
	ksym_index_remove(&source->by_name, ksym_hash_string(dropped->name), dropped);
	for (modules->len--; index < modules->len; index++)
		modules->at[index] = modules->at[index + 1];
	return NULL;
}

struct ksym_error *ksym_source_update(struct ksym_source *source, struct ksym_source *later,
				      bool of_generated)
{
	struct ksym_symlists generated = source->generated;

	for (size_t i = source->modules.len; i--;) {
		const struct ksym_symlist *known = source->modules.at[i];
		const struct ksym_symlist *now = ksym_source_module(later, known->name);

		if (!now || !ksym_symlist_equal(now, known))
			KSYM_TRY(ksym_source_drop_module(source, i));
	}
	ksym_vec_for_each(symlist, &later->modules)
		if (!ksym_source_module(source, (*symlist)->name))
			KSYM_TRY(ksym_source_add(source, KSYM_TAKE(*symlist)));
	if (!of_generated)
		return NULL;

	/* Images of generated code have copies of what they need. */
	source->generated = later->generated;
	later->generated = generated;
	return NULL;
}
