// SPDX-License-Identifier: MIT
/* System.map: the core kernel's symbols, at the addresses at which it was linked. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/path.h"
#include "kernel/source/sysfs.h"
#include "kernel/verify/source.h"

/*
 * nm extends the sign of a MIPS32 kernel's addresses, which then look like those of MIPS64 or
 * x86-64. Only a 32-bit kernel has the function get_jiffies_64().
 */
static struct ksym_error *read_symbols(struct ksym_source *source)
{
	struct ksym_symlist *core;

	KSYM_TRY(ksym_procfs_read_symbols(source));
	core = source->core;
	if (!core || ksym_symlist_find(core, &core->symbols, "get_jiffies_64") >> 32 != UINT32_MAX)
		return NULL;
	ksym_vec_for_each(symbol, &core->symbols)
		symbol->address &= UINT32_MAX;
	ksym_vec_for_each(symbol, &core->per_cpu)
		symbol->address &= UINT32_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(core->text_markers); i++)
		core->text_markers[i] &= UINT32_MAX;
	ksym_symlist_sort(core);
	return NULL;
}

static const struct ksym_source_ops ops = { "System.map", KSYM_SOURCE_LINK_ADDRESSES,
					    .read_symbols = read_symbols };

/* The RELEASE of "System.map-RELEASE", unless that is `recorded` or a prefix of it. */
static const char *other_release_in_name(const char *path, const char *recorded)
{
	const char *release = strchr(ksym_basename(path), '-');
	size_t same = 0;

	if (!recorded || !release || fnmatch("[1-9].[0-9]*.[0-9]*", ++release, 0))
		return NULL;
	while (release[same] && release[same] == recorded[same])
		same++;
	if (isdigit((unsigned char)recorded[same]))
		return release;
	/* An extension may follow, such as ".gz". */
	return !release[same] || !fnmatch(".[a-z]*", release + same, 0) ? NULL : release;
}

struct ksym_error *ksym_try_system_map(struct ksym_selector *selector, const char *path,
				       enum ksym_origin origin)
{
	struct ksym_source_spec spec = {
		.paths = { &ops, NULL, path, .kallsyms_named = origin == KSYM_ORIGIN_NAMED },
		.origin = origin,
		.for_symbols = true,
		.release = other_release_in_name(path, selector->selection->expected.release),
	};

	return ksym_source_try(selector, &spec);
}

struct ksym_error *ksym_try_tree_system_maps(struct ksym_selector *selector)
{
	static const char *const places[] = {
		"usr/lib/debug/boot/System.map-%s",
		"boot/System.map-%s",
		"lib/modules/%s/build/System.map",
		"lib/modules/%s/System.map",
	};
	const struct ksym_selection *selection = selector->selection;
	const struct ksym_sysroot *sysroot = ksym_find_sysroot(selection, selection->given.root);
	const char *release = ksym_release_for_paths(selection);

	if (selector->core.elf || !sysroot || !sysroot->supplied || !release)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(places) && !ksym_best_list(selection); i++) {
		KSYM_AUTO(ksym_freep)
		char *path = ksym_path_under(sysroot->root, places[i], release);

		KSYM_TRY_ALLOC(path);
		KSYM_TRY(ksym_try_system_map(selector, path, KSYM_ORIGIN_SUPPLIED));
	}
	return NULL;
}
