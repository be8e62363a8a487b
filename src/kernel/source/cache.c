// SPDX-License-Identifier: MIT
/* The copy of kallsyms in the build-id cache, which is quicker to read than /proc/kallsyms. */
#include "find/cache.h"
#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

const struct ksym_source_ops ksym_cache_source_ops = { "kallsyms", KSYM_SOURCE_ANY_BOOT,
						       KSYM_PROCFS_OPS };

/* Whether the copy at `path` is recent enough to have the running kernel's modules. */
static bool is_current(const struct ksym_selector *selector, const struct ksym_source *running,
		       const char *path)
{
	size_t known = 0;
	struct stat info;

	ksym_vec_for_each(module, selector->recorded->modules) {
		if ((*module)->was_loaded || (*module)->was_freed ||
		    !ksym_module_is_in_tree(*module))
			return false;
		known += !!ksym_source_module(running, (*module)->name);
	}
	return !running->modules.len || (known == running->modules.len && !stat(path, &info) &&
					 info.st_mtime >= ksym_boot_time());
}

static bool lacks_a_module(const struct ksym_source *copy, const struct ksym_source *running)
{
	ksym_vec_for_each(symlist, &running->modules)
		if ((*symlist)->base && !ksym_source_module(copy, (*symlist)->name))
			return true;
	return false;
}

struct ksym_error *ksym_try_cache(struct ksym_selector *selector)
{
	const struct ksym_selection *selection = selector->selection;
	struct ksym_source_spec spec = {
		.paths.ops = &ksym_cache_source_ops,
		.for_symbols = true,
		.trusted_because = "the cache holds it under the recorded build id",
	};
	KSYM_AUTO(ksym_freep) char *path = NULL;
	struct ksym_source *running, *copy;

	if (!ksym_best_list(selection) && selection->expected.ref_reloc_sym)
		KSYM_TRY(ksym_cache_find(selection->symbol_opts->buildid_dir,
					 &selector->recorded->core.build_id, KSYM_CACHE_KALLSYMS,
					 &path));
	if (!path)
		return NULL;
	spec.paths.kallsyms = path;

	KSYM_TRY(ksym_running_if_recorded(selector, &running));
	if (running) {
		KSYM_TRY(ksym_source_read(running, false, selection->symbol_opts->log));
		if (!is_current(selector, running, path))
			return NULL;
		KSYM_TRY(ksym_source_get(selector, &spec.paths, &copy));
		KSYM_TRY(ksym_source_read(copy, true, selection->symbol_opts->log));
		if (lacks_a_module(copy, running))
			return NULL;
	}
	return ksym_source_try(selector, &spec);
}
