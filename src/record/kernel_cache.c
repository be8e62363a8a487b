// SPDX-License-Identifier: MIT
#include "record/kernel_cache.h"

#include <sys/utsname.h>

#include "elf/file.h"
#include "find/cache.h"
#include "kernel/module/index.h"
#include "symtab/kallsyms.h"
#include "user/cache_add.h"

enum {
	/* Only a loop of reloads gets here, and that brings no new file. */
	MAX_SEEN = 1 << 14
};

struct ksym_error *ksym_seen_modules_add(struct ksym_seen_modules *modules,
					 const struct ksym_snapshot *piece, size_t index)
{
	struct ksym_seen_module module;
	struct ksym_snapshot_map map;

	if (modules->len == MAX_SEEN || !ksym_snapshot_map(piece, index, &map) ||
	    !map.build_id.size)
		return NULL;

	module = (struct ksym_seen_module){ "", map.start, map.size, map.build_id };
	snprintf(module.name, sizeof(module.name), "%s", map.name);
	KSYM_TRY_ALLOC(ksym_vec_push(modules, module));
	return NULL;
}

static struct ksym_error *cache_module(struct ksym_module_index *index, const char *dir,
				       const struct ksym_seen_module *module, const char *cache)
{
	const struct ksym_module_path *file;
	KSYM_AUTO(ksym_freep) char *cached = NULL;

	KSYM_TRY(ksym_cache_find(cache, &module->id, KSYM_CACHE_ELF, &cached));
	if (cached)
		return NULL;

	if (!index->files.len)
		KSYM_TRY(ksym_module_index_read(index, dir));
	for (size_t left = ksym_module_index_find(index, module->name, &file); left--; file++) {
		KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;

		KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(file->path, 0, &elf)));
		if (elf && ksym_build_id_equal(&elf->build_id, &module->id))
			return ksym_user_keep_file(cache, file->path, elf, NULL, false);
	}
	return ksym_error_new("%s has no file of that build", dir);
}

void ksym_modules_cache(const struct ksym_seen_modules *modules, const struct ksym_hits *hits,
			const struct ksym_symbol_opts *symbol_opts)
{
	KSYM_AUTO(ksym_module_index_free) struct ksym_module_index index = { 0 };
	struct utsname host = { 0 };
	char dir[sizeof("/lib/modules/") + sizeof(host.release)];

	uname(&host);
	snprintf(dir, sizeof(dir), "/lib/modules/%s", host.release);
	ksym_vec_for_each(module, modules) {
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (!hits || ksym_hits_in_kernel(hits, module->start, module->size))
			err = cache_module(&index, dir, module, symbol_opts->buildid_dir);
		if (err)
			ksym_detail(symbol_opts->log, "module %s is not in the build-id cache: %s",
				    module->name, ksym_error_message(err));
	}
}

static struct ksym_error *cache_kallsyms(const struct ksym_system *system, const char *cache,
					 const struct ksym_cache_entry *entry)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	KSYM_AUTO(ksym_freep) char *found = NULL;

	KSYM_TRY(ksym_cache_find(cache, &entry->id, KSYM_CACHE_KALLSYMS, &found));
	if (found)
		return NULL;
	KSYM_TRY(ksym_load_text(&text, "%s/kallsyms", system->procfs));
	KSYM_TRY(ksym_kallsyms_parse(text.data, text.size, "/proc/kallsyms",
				     &(struct ksym_kallsyms_reader){ 0 }));
	return ksym_cache_add_bytes(cache, entry, KSYM_CACHE_KALLSYMS,
				    (struct ksym_bytes){ text.data, text.size });
}

void ksym_kallsyms_cache(const struct ksym_system *system, const struct ksym_perf_header *header,
			 const struct ksym_symbol_opts *symbol_opts)
{
	ksym_vec_for_each(listed, &header->build_ids) {
		struct ksym_cache_entry entry = { (*listed)->path, (*listed)->id };
		KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

		if (ksym_streq(entry.name, "[kernel.kallsyms]"))
			err = cache_kallsyms(system, symbol_opts->buildid_dir, &entry);
		if (err)
			ksym_detail(symbol_opts->log, "kallsyms is not in the build-id cache: %s",
				    ksym_error_message(err));
	}
}
