/* SPDX-License-Identifier: MIT */
/* Calls the witnesses in order of preference, and chooses the core kernel's source of names. */
#ifndef KSYM_KERNEL_SELECT_H
#define KSYM_KERNEL_SELECT_H

#include "kernel/module/module.h"

KSYM_DEFINE_VEC(ksym_sources, struct ksym_source *);

/* What the recording has said. */
struct ksym_recorded {
	struct ksym_expected core;
	struct ksym_source *snapshot;
	const struct ksym_module_list *modules;
};

/*
 * Fills findings that have their sources, facts and files. `witnesses` holds all that were ever
 * read, and owns them. It fails if a file that the user named cannot be opened.
 */
struct ksym_error *ksym_select_sources(struct ksym_selection *selection,
				       const struct ksym_recorded *recorded,
				       struct ksym_sources *sources);

#endif
