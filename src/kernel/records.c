// SPDX-License-Identifier: MIT
/* Stores the MMAP, build-id, module and snapshot records. ksym_kernel_update() applies them. */
#include "kernel/internal.h"
#include "kernel/snapshot/format.h"

enum {
	MAX_MODULES = 1 << 18
};

static struct ksym_error *find_module(struct ksym_kernel *kernel, const char *name,
				      struct ksym_module **out)
{
	struct ksym_modules_state *modules = &kernel->modules;
	struct ksym_module_name canonical = ksym_module_name(name);
	uint64_t hash = ksym_hash_foreign(canonical.text, strlen(canonical.text));
	struct ksym_module *module;

	ksym_index_for_each(*out, &modules->by_name, hash)
		if (ksym_streq((*out)->name, canonical.text))
			return NULL;

	if (modules->list.len == MAX_MODULES)
		return ksym_error_coded(EFBIG, "it names more modules than the limit of %d",
					MAX_MODULES);
	KSYM_TRY_ALLOC(module = ksym_arena_alloc(&kernel->arena, sizeof(*module)));
	KSYM_TRY_ALLOC(module->name = ksym_arena_strdup(&kernel->arena, canonical.text));
	KSYM_TRY_ALLOC(module->dso = ksym_arena_printf(&kernel->arena, "[%s]", canonical.text));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&modules->list, modules->list.len + 1) &&
		       ksym_vec_reserve(&modules->status, modules->list.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&modules->by_name, hash, module));
	module->index = modules->list.len;
	modules->status.at[modules->status.len++] = (struct ksym_module_status){ 0 };
	*out = modules->list.at[modules->list.len++] = module;
	return NULL;
}

struct ksym_error *ksym_kernel_module_named(struct ksym_kernel *kernel, const char *name,
					    const struct ksym_module **out)
{
	struct ksym_module *module;

	KSYM_TRY(find_module(kernel, name, &module));
	*out = module;
	return NULL;
}

struct ksym_error *ksym_kernel_intern_symlist(struct ksym_kernel *kernel,
					      struct ksym_symlist *symlist,
					      const struct ksym_symlist **out)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *owned = symlist;
	uint64_t hash = ksym_symlist_hash(symlist);

	ksym_index_for_each(*out, &kernel->symlists, hash)
		if (ksym_symlist_equal(*out, symlist))
			return NULL;
	KSYM_TRY_ALLOC(ksym_index_add(&kernel->symlists, hash, symlist));
	*out = KSYM_TAKE(owned);
	return NULL;
}

static void note_time(bool *seen, uint64_t *first, uint64_t time)
{
	*first = *seen ? KSYM_MIN(*first, time) : time;
	*seen = true;
}

static struct ksym_error *add_event(struct ksym_kernel *kernel, const char *name,
				    struct ksym_module_event event)
{
	struct ksym_module *module = NULL;

	if (name)
		KSYM_TRY(find_module(kernel, name, &module));
	event.module = module;
	event.order = kernel->modules.events.len;
	KSYM_TRY_ALLOC(ksym_vec_push(&kernel->modules.events, event));

	/* In a pipe, the checks of a module's first load must be repeated once it is known to have
	 * a second. */
	if (module && module->start && !module->was_loaded && !event.is_piece &&
	    event.change == KSYM_MODULE_LOAD &&
	    kernel->rebuilds_for_maps < KSYM_MAX_LAYOUT_REBUILDS) {
		kernel->rebuilds_for_maps += !kernel->layout_stale;
		kernel->layout_stale = true;
	}
	if (module && event.change == KSYM_MODULE_LOAD)
		note_time(&module->was_loaded, &module->first_load_time, event.time);
	else if (module)
		note_time(&module->was_freed, &module->first_unload_time, event.time);
	kernel->dirty = true;
	return NULL;
}

struct ksym_error *ksym_kernel_add_module_event(struct ksym_kernel *kernel, uint64_t time,
						const char *name, bool loaded)
{
	return add_event(kernel, name,
			 (struct ksym_module_event){ time, .change = loaded ? KSYM_MODULE_LOAD
									    : KSYM_MODULE_UNLOAD });
}

/* "[kernel.kallsyms]" or "[guest.kernel.kallsyms.123]", perhaps with a symbol after it. */
static bool names_core(const char *path)
{
	const char *bracket = strchr(path, ']');

	if (path[0] != '[')
		return ksym_starts_with(ksym_basename(path), "vmlinux");
	return bracket && (bracket[1] || ksym_starts_with(path, "[kernel.") ||
			   ksym_starts_with(path, "[guest.kernel"));
}

static bool names_module(const char *path)
{
	if (path[0] != '[')
		return ksym_module_suffix(path);
	return ksym_ends_with(path, "]") && !ksym_starts_with(path, "[vdso");
}

/* Without a guest mount, perf gives a guest's module the path and build id of the host's file. */
static bool is_own_file(const struct ksym_kernel *kernel, const char *path)
{
	char mount[32];

	snprintf(mount, sizeof(mount), "/%d/lib/modules/", kernel->facts.vmm_pid);
	return kernel->facts.role != KSYM_KERNEL_GUEST || path[0] == '[' || strstr(path, mount);
}

/* Where it cannot read a module's build id, some versions of perf repeat the one before. */
static struct ksym_error *set_module_build_id(struct ksym_kernel *kernel,
					      struct ksym_module *module,
					      const struct ksym_build_id *id)
{
	uint64_t hash = ksym_hash_foreign((const char *)id->bytes, sizeof(id->bytes));
	const struct ksym_module *other;

	ksym_index_for_each(other, &kernel->modules.by_build_id, hash)
		if (ksym_build_id_equal(&other->build_id, id))
			break;
	if (other || ksym_build_id_equal(&kernel->recorded.core.build_id, id)) {
		ksym_warn(
			kernel->symbol_opts->log,
			"the recording gives several modules the build id %s; it counts only for %s",
			ksym_build_id_format(id).hex, other ? other->name : "the kernel");
		return NULL;
	}
	KSYM_TRY_ALLOC(ksym_index_add(&kernel->modules.by_build_id, hash, module));
	module->build_id = *id;
	return NULL;
}

struct ksym_error *ksym_kernel_add_build_id(struct ksym_kernel *kernel, const char *path,
					    const struct ksym_build_id *id)
{
	struct ksym_expected *core = &kernel->recorded.core;
	struct ksym_module *module;

	if (!id->size)
		return NULL;
	if (names_core(path) && !ksym_module_suffix(path)) {
		if (!core->build_id.size) {
			core->build_id = *id;
			core->id_trust = KSYM_TRUST_VERIFIED;
			kernel->dirty = kernel->identity_changed = true;
		}
	} else if (names_module(path) && is_own_file(kernel, path)) {
		KSYM_TRY(find_module(kernel, path, &module));
		if (!module->build_id.size)
			return set_module_build_id(kernel, module, id);
	}
	return NULL;
}

/*
 * The name of the map ends in that of a symbol. perf gives its address as the map's offset;
 * simpleperf leaves that 0, and starts the map at the symbol.
 */
static struct ksym_error *add_core_map(struct ksym_kernel *kernel,
				       const struct ksym_kernel_map *map)
{
	struct ksym_expected *core = &kernel->recorded.core;
	const char *bracket = strchr(map->path, ']');
	bool names_symbol = bracket && bracket[1];
	const char *ref_reloc_sym = names_symbol ? bracket + 1 : "_text";
	uint64_t address = map->pgoff ?: names_symbol ? map->start : 0;

	if (core->ref_reloc_sym || !address)
		return NULL;
	KSYM_TRY_ALLOC(core->ref_reloc_sym = ksym_arena_strdup(&kernel->arena, ref_reloc_sym));
	core->address = address;
	kernel->core_map_end = map->start == address ? map->start + map->size : 0;
	kernel->dirty = kernel->identity_changed = true;
	return NULL;
}

/* Once addresses have been looked up, a further map of a module is treated as a load event. */
static struct ksym_error *add_late_map(struct ksym_kernel *kernel,
				       const struct ksym_kernel_map *map)
{
	struct ksym_module_event event = { map->time, .change = KSYM_MODULE_LOAD };
	struct ksym_symlist *symlist =
		ksym_symlist_new(KSYM_SYMLIST_MODULE, ksym_module_name(map->path).text);

	KSYM_TRY_ALLOC(symlist);
	symlist->base = map->start;
	symlist->size = map->size;
	symlist->build_id = map->build_id;
	symlist->trust = KSYM_TRUST_VERIFIED;
	KSYM_TRY(ksym_kernel_intern_symlist(kernel, symlist, &event.symlist));
	return add_event(kernel, map->path, event);
}

struct ksym_error *ksym_kernel_add_map(struct ksym_kernel *kernel,
				       const struct ksym_kernel_map *map)
{
	struct ksym_module *module;
	bool follows_unload;

	if (names_core(map->path) && !ksym_module_suffix(map->path)) {
		KSYM_TRY(ksym_kernel_add_build_id(kernel, map->path, &map->build_id));
		return add_core_map(kernel, map);
	}
	if (!names_module(map->path) || !map->start || !map->size)
		return NULL;

	KSYM_TRY(find_module(kernel, map->path, &module));
	/* Snapshot pieces are added as they are read, so before the maps that precede them. */
	follows_unload = module->was_freed && map->time >= module->first_unload_time;
	if (module->start == map->start && !follows_unload)
		return NULL;
	if (module->start || follows_unload ||
	    (!kernel->layout_stale && kernel->rebuilds_for_maps >= KSYM_MAX_LAYOUT_REBUILDS))
		return add_late_map(kernel, map);

	if (map->path[0] != '[' && kernel->facts.role != KSYM_KERNEL_GUEST)
		KSYM_TRY_ALLOC(module->path = ksym_arena_strdup(&kernel->arena, map->path));
	module->start = map->start;
	module->size = map->size;
	kernel->rebuilds_for_maps += !kernel->layout_stale;
	kernel->dirty = kernel->layout_stale = true;
	return ksym_kernel_add_build_id(kernel, map->path, &map->build_id);
}

/* Keeps the first piece that has symbols. A second one can only repeat it. */
static struct ksym_error *add_first_piece(struct ksym_kernel *kernel, struct ksym_snapshot *piece)
{
	const struct ksym_source *known = kernel->recorded.snapshot;

	if (known && (known->core->symbols.len || !piece->source->core->symbols.len))
		return NULL;
	KSYM_TRY_ALLOC(ksym_vec_push(&kernel->sources, piece->source));
	kernel->recorded.snapshot = KSYM_TAKE(piece->source);
	kernel->dirty = kernel->identity_changed = true;
	return NULL;
}

struct ksym_error *ksym_kernel_add_snapshot(struct ksym_kernel *kernel, struct ksym_bytes piece)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *parsed = NULL;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *damage = ksym_snapshot_unpack(piece, &parsed);
	struct ksym_module_event event = { .is_piece = true };

	if (damage) {
		KSYM_TRY_ALLOC(ksym_error_code(damage) != ENOMEM);
		ksym_warn(kernel->symbol_opts->log,
			  "a piece of the recording's snapshot is not used: %s",
			  ksym_error_message(damage));
	}
	if (!parsed) {
		event.time = kernel->last_piece_time;
		event.change = KSYM_MODULE_UNREADABLE;
		return add_event(kernel, NULL, event);
	}
	if (parsed->kind == KSYM_SNAPSHOT_FIRST)
		return parsed->source ? add_first_piece(kernel, parsed) : NULL;

	event.time = kernel->last_piece_time = parsed->time;
	event.change = parsed->kind == KSYM_SNAPSHOT_LOAD ? KSYM_MODULE_LOAD : KSYM_MODULE_UNLOAD;
	if (parsed->symlist)
		KSYM_TRY(ksym_kernel_intern_symlist(kernel, KSYM_TAKE(parsed->symlist),
						    &event.symlist));
	return add_event(kernel, parsed->module.text, event);
}

struct ksym_error *ksym_kernel_add_own_snapshot(struct ksym_kernel *kernel, struct ksym_bytes piece)
{
	kernel->facts.has_own_snapshot = true;
	return ksym_kernel_add_snapshot(kernel, piece);
}
