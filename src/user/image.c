// SPDX-License-Identifier: MIT
/* The operations that all user images share: recording verdicts on files, and symbol lookup. */
#include "user/image.h"

struct ksym_error *ksym_user_add_verdict(struct ksym_user_image *user, struct ksym_verdict verdict)
{
	verdict.path = ksym_arena_strdup(&user->arena, verdict.path);
	verdict.why = ksym_arena_strdup(&user->arena, verdict.why);
	KSYM_TRY_ALLOC(verdict.path && verdict.why);
	if (verdict.trust == KSYM_TRUST_REJECTED)
		ksym_detail(user->images->symbol_opts->log, "%s: %s", verdict.path, verdict.why);

	ksym_vec_for_each(known, &user->image.verdicts) {
		if (ksym_streq(known->path, verdict.path) &&
		    ksym_streq(known->kind, verdict.kind)) {
			if (!known->used || verdict.trust == KSYM_TRUST_NONE)
				*known = verdict;
			return NULL;
		}
	}
	KSYM_TRY_ALLOC(ksym_vec_push(&user->image.verdicts, verdict));
	return NULL;
}

struct ksym_error *ksym_user_add_failure(struct ksym_user_image *user, const char *kind,
					 const char *path, struct ksym_error *cause)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = cause;
	struct ksym_verdict verdict = { kind, path, .why = ksym_error_clause(err, path) };

	if (ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);
	if (ksym_error_code(err) == EFBIG)
		ksym_warn(user->images->symbol_opts->log, "%s (%s): not used: %s", path, kind,
			  verdict.why);
	return ksym_user_add_verdict(user, verdict);
}

void ksym_user_image_name(const struct ksym_image *image, uint64_t offset,
			  struct ksym_answer *answer)
{
	const struct ksym_user_image *user = ksym_user_image_of(image);
	const struct ksym_user_names *names = &user->names;
	const struct ksym_code_range *range = ksym_code_range_at(&names->ranges, offset);

	if (!names->table) {
		answer->reason = user->reason;
		return;
	}
	if (ksym_spans_find(&names->reused, offset, &(uint64_t){ 0 })) {
		answer->reason = KSYM_REASON_AMBIGUOUS;
		return;
	}
	answer->section = range ? range->section : NULL;
	answer->source = names->source;
	answer->trust = names->trust;
	ksym_answer_from_symtab(answer, names->table, offset,
				names->complete ? KSYM_REASON_GAP : KSYM_REASON_STRIPPED);
	if (answer->symbol && names->remnants.len) {
		struct ksym_symbol symbol = { .start = offset - answer->offset,
					      .size = answer->size };

		ksym_jit_symbol_restore(&names->remnants, &symbol);
		answer->offset = offset - symbol.start;
		answer->size = symbol.size;
	}
}

struct ksym_error *ksym_user_image_each_symbol(struct ksym_image *image, const char *name,
					       ksym_image_symbol_fn *visit, void *context)
{
	return ksym_image_visit(image, ksym_user_image_of(image)->names.table, NULL, name, visit,
				context);
}

void ksym_user_image_destroy(struct ksym_user_image *user)
{
	ksym_image_destroy(&user->image);
	ksym_user_names_free(&user->names);
	ksym_vec_for_each(window, &user->windows.list)
		ksym_symtab_free(window->table);
	ksym_vec_free(&user->windows.list);
	ksym_user_names_free(&user->windows.names);
	ksym_elf_free(user->symtab_file);
	ksym_elf_free(user->code);
	ksym_elf_free(user->debug);
	ksym_arena_free(&user->arena);
}

const struct ksym_image_ops ksym_user_unbacked_ops = { .name = ksym_user_image_name };
