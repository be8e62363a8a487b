// SPDX-License-Identifier: MIT
/*
 * The copy of kallsyms in the build-id cache, which is quicker to read than /proc/kallsyms. The
 * build id that it is filed under proves nothing: `perf inject -b` files the list of whichever
 * kernel it runs on.
 */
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

static struct ksym_error *find_copy(struct ksym_selector *selector, struct ksym_source **out)
{
	KSYM_AUTO(ksym_freep) char *path = NULL;

	*out = NULL;
	KSYM_TRY(ksym_cache_find(selector->selection->symbol_opts->buildid_dir,
				 &selector->recorded->core.build_id, KSYM_CACHE_KALLSYMS, &path));
	return path ? ksym_source_get(
			      selector,
			      &(struct ksym_source_paths){ &ksym_cache_source_ops, NULL, path },
			      out)
		    : NULL;
}

/* Says in `spec` why the copy is the recorded build's. `running` is NULL unless that is too. */
static struct ksym_error *find_tie(struct ksym_selector *selector, struct ksym_source *copy,
				   const struct ksym_source *running, struct ksym_source_spec *spec)
{
	const struct ksym_selection *selection = selector->selection;
	struct ksym_check_result check = { KSYM_TRUST_UNREFUTED };
	struct ksym_checked_source checked = { copy };
	struct stat info;

	*spec = (struct ksym_source_spec){ copy->paths, .for_symbols = true, .must_fit = true };
	KSYM_TRY(ksym_source_read(copy, true, selection->symbol_opts->log));
	if (!copy->core || !selection->expected.ref_reloc_sym)
		return NULL;
	ksym_source_check_text(selection, &checked, &check);
	if (check.trust == KSYM_TRUST_REJECTED)
		return NULL;

	if (running && !checked.delta &&
	    ksym_build_id_equal(&running->build_id, &selection->expected.build_id) &&
	    !stat(copy->paths.kallsyms, &info) && info.st_mtime >= ksym_boot_time()) {
		spec->trusted_because = "it was cached in this boot, which is the recorded one";
		spec->must_fit = false;
		return NULL;
	}
	KSYM_TRY(ksym_source_check_fit(selection, &checked, &check));
	if (checked.fit == KSYM_FIT_PASSED)
		spec->trusted_because = "the cache holds it under the recorded build id";
	else if (checked.fit != KSYM_FIT_FAILED && !checked.delta && ksym_is_randomized(selection))
		spec->trusted_because =
			"it is cached under the recorded build id, and has the recorded KASLR offset";
	return NULL;
}

struct ksym_error *ksym_cache_if_verified(struct ksym_selector *selector, struct ksym_source **out)
{
	struct ksym_source_spec spec = { 0 };

	KSYM_TRY(find_copy(selector, out));
	if (*out)
		KSYM_TRY(find_tie(selector, *out, NULL, &spec));
	if (!spec.trusted_because)
		*out = NULL;
	return NULL;
}

struct ksym_error *ksym_try_cache(struct ksym_selector *selector)
{
	const struct ksym_selection *selection = selector->selection;
	struct ksym_source *running, *copy = NULL;
	struct ksym_source_spec spec;

	if (!ksym_best_list(selection) && selection->expected.ref_reloc_sym)
		KSYM_TRY(find_copy(selector, &copy));
	if (!copy)
		return NULL;

	KSYM_TRY(ksym_running_if_recorded(selector, &running));
	if (running) {
		KSYM_TRY(ksym_source_read(running, false, selection->symbol_opts->log));
		if (!is_current(selector, running, copy->paths.kallsyms))
			return NULL;
	}
	KSYM_TRY(find_tie(selector, copy, running, &spec));
	return running && lacks_a_module(copy, running) ? NULL : ksym_source_try(selector, &spec);
}
