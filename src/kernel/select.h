/* SPDX-License-Identifier: MIT */
/* Selects the sources of a kernel's names. docs/names.md describes the rules. */
#ifndef KSYM_KERNEL_SELECT_H
#define KSYM_KERNEL_SELECT_H

#include "kernel/module/module.h"

/* What the recording says about its kernel. */
struct ksym_recorded {
	struct ksym_expected core;
	struct ksym_source *snapshot;
	const struct ksym_module_list *modules;
};

struct ksym_select_input {
	const struct ksym_symbol_opts *symbol_opts;
	const struct ksym_kernel_facts *facts;
	const struct ksym_recorded *recorded;

	/* Caches that own what was read, so that no file is read twice. A pipe cannot be. */
	struct ksym_file_cache *file_cache;
	struct ksym_sources *sources;
};

/* The caller frees `out->core`. Fails if a file that the user named cannot be opened. */
struct ksym_error *ksym_select_sources(const struct ksym_select_input *input,
				       struct ksym_selection *out);
/* The kallsyms that a report would use for a guest, for its snapshot. ENOENT if there is none. */
struct ksym_error *ksym_select_guest_source(const struct ksym_symbol_opts *symbol_opts,
					    int32_t vmm_pid, struct ksym_source **out);

#endif
