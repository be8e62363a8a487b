// SPDX-License-Identifier: MIT
#include "cli/comparison.h"

static bool name_the_same_files(struct ksym_symbol_opts a, struct ksym_symbol_opts b)
{
	/* A list only grows, and may move when it does, so only its length is compared. */
	a.module_paths = (struct ksym_paths){ .len = a.module_paths.len };
	b.module_paths = (struct ksym_paths){ .len = b.module_paths.len };
	a.source_dirs = b.source_dirs = a.prefix_maps = b.prefix_maps = (struct ksym_paths){ 0 };
	return a.trust_symbols == b.trust_symbols &&
	       memcmp(&a, &b, offsetof(struct ksym_symbol_opts, trust_symbols)) == 0;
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
	const struct ksym_symbol_opts *last = &sessions[count - 1]->symbols.symbol_opts;
	bool by_position = false, copied = true;

	for (size_t i = 0; i + 1 < count; i++)
		by_position |= !name_the_same_files(sessions[i]->symbols.symbol_opts, *last);
	if (by_position && !name_the_same_files(*last, final->symbol_opts))
		return ksym_error_new("a recording's own symbol flags go before its name");

	for (size_t i = 0; i < count; i++) {
		struct symbol_args *symbols = &sessions[i]->symbols;
		struct ksym_symbol_opts symbol_opts =
			by_position ? symbols->symbol_opts : final->symbol_opts;

		*symbols = *final;
		symbols->symbol_opts = symbol_opts;
		symbols->symbol_opts.force = final->symbol_opts.force;
		copied &=
			copy_paths(&symbols->symbol_opts.module_paths,
				   &final->symbol_opts.module_paths, symbol_opts.module_paths.len);
		copied &= copy_paths(&symbols->symbol_opts.source_dirs,
				     &final->symbol_opts.source_dirs,
				     final->symbol_opts.source_dirs.len);
		copied &= copy_paths(&symbols->symbol_opts.prefix_maps,
				     &final->symbol_opts.prefix_maps,
				     final->symbol_opts.prefix_maps.len);
	}
	return copied ? NULL : ksym_error_nomem();
}

void comparison_check_overlap(const struct session *baseline, double of_baseline,
			      const struct session *other, double of_other)
{
	if (comparison_pairs_little(of_baseline, of_other))
		ksym_warn(other->symbols.symbol_opts.log,
			  "little pairs with %s: %.0f%% of its samples, and %.0f%% of these; are "
			  "the programs, thread names and symbols the same?",
			  baseline->input, of_baseline, of_other);
}
