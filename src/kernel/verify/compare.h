/* SPDX-License-Identifier: MIT */
/* Compares the function addresses of two symbol lists, to tell whether they are of one build. */
#ifndef KSYM_KERNEL_VERIFY_COMPARE_H
#define KSYM_KERNEL_VERIFY_COMPARE_H

#include "kernel/code_image.h"
#include "kernel/verify/identity.h"

/* The core kernel's symbols, at any KASLR offset. */
struct ksym_core_list {
	const struct ksym_symlist *symlist;
	const char *source;
};

static inline struct ksym_core_list ksym_core_list_of(const struct ksym_checked_source *checked)
{
	return (struct ksym_core_list){ checked->source->core, checked->label };
}

enum ksym_agreement {
	KSYM_AGREEMENT_UNKNOWN, /* they share neither _stext nor _text */
	KSYM_AGREEMENT_FULL,
	KSYM_AGREEMENT_PARTIAL, /* many are missing: another build, or a filtered list */
	KSYM_AGREEMENT_NONE,	/* a function has different addresses */
};

/* Whether the functions of `these` start where those of `others` do. If not, sets `rejection`. */
struct ksym_error *ksym_compare_symlists(struct ksym_core_list these, struct ksym_core_list others,
					 enum ksym_agreement *out,
					 struct ksym_check_result *rejection);

/* Rejects `part` if a function of `whole`, a kallsyms of the same build, would get another's name.
 */
void ksym_check_is_whole(struct ksym_core_list part, struct ksym_core_list whole,
			 struct ksym_check_result *rejection);

/*
 * The code symbols of a vmlinux, or with its placed `sections`, of a module. If the file is
 * damaged, any comparison with them is UNKNOWN.
 */
struct ksym_error *ksym_symlist_of_elf(const struct ksym_elf *elf,
				       const struct ksym_sections *sections,
				       struct ksym_symlist **out);

#endif
