// SPDX-License-Identifier: MIT
#include "cli/comparison.h"

static bool name_the_same_files(struct ksym_sources a, struct ksym_sources b)
{
	/* The lists only grow, and may move as they do. */
	a.module_paths = (struct ksym_paths){ .len = a.module_paths.len };
	b.module_paths = (struct ksym_paths){ .len = b.module_paths.len };
	a.source_dirs = b.source_dirs = a.prefix_maps = b.prefix_maps = (struct ksym_paths){ 0 };
	return a.trust_symbols == b.trust_symbols &&
	       memcmp(&a, &b, offsetof(struct ksym_sources, trust_symbols)) == 0;
}

static bool copy_paths(struct ksym_paths *to, const struct ksym_paths *from, size_t count)
{
	*to = (struct ksym_paths){ 0 };
	for (size_t i = 0; i < count; i++) {
		if (!ksym_vec_push(to, from->at[i]))
			return false;
	}
	return true;
}

struct ksym_error *comparison_share_flags(const struct symbol_args *final,
					  struct session *const *sessions, size_t count)
{
	const struct ksym_sources *last = &sessions[count - 1]->symbols.sources;
	bool by_position = false, copied = true;

	for (size_t i = 0; i + 1 < count; i++)
		by_position |= !name_the_same_files(sessions[i]->symbols.sources, *last);
	if (by_position && !name_the_same_files(*last, final->sources))
		return ksym_error_new("a recording's own symbol flags go before its name");

	for (size_t i = 0; i < count; i++) {
		struct symbol_args *symbols = &sessions[i]->symbols;
		struct ksym_sources sources = by_position ? symbols->sources : final->sources;

		*symbols = *final;
		symbols->sources = sources;
		symbols->sources.force = final->sources.force;
		copied &= copy_paths(&symbols->sources.module_paths, &final->sources.module_paths,
				     sources.module_paths.len);
		copied &= copy_paths(&symbols->sources.source_dirs, &final->sources.source_dirs,
				     final->sources.source_dirs.len);
		copied &= copy_paths(&symbols->sources.prefix_maps, &final->sources.prefix_maps,
				     final->sources.prefix_maps.len);
	}
	return copied ? NULL : ksym_error_nomem();
}
