/* SPDX-License-Identifier: MIT */
/* The variables at a site, where each one is, and how the kernel fetches it. */
#ifndef KSYM_PROBE_VARIABLE_H
#define KSYM_PROBE_VARIABLE_H

#include "probe/sites.h"

enum ksym_probe_scope {
	KSYM_SCOPE_PARAMETERS,
	KSYM_SCOPE_LOCALS, /* and the parameters */
	KSYM_SCOPE_UNIT,   /* and the locals */
};

struct ksym_probe_variable {
	const char *name;
	Dwarf_Die die;
	bool is_global;
};

KSYM_DEFINE_VEC(ksym_probe_variables, struct ksym_probe_variable);

/* Those in scope, in the order of the source. One that another hides is left out. */
struct ksym_error *ksym_probe_find_variables(struct ksym_probe_site *site,
					     enum ksym_probe_scope scope,
					     struct ksym_probe_variables *out);

/* Without optimisation, parameters are described only once the prologue has stored them. */
struct ksym_error *ksym_probe_skip_prologue(struct ksym_probe_site *site);

/* A value in the kernel's syntax for fetching. All zeros is empty. */
struct ksym_probe_value {
	enum {
		KSYM_VALUE_DIRECT, /* it is `base` plus `offset` */
		KSYM_VALUE_MEMORY, /* that sum is its address */
		KSYM_VALUE_SYMBOL, /* it lies `offset` bytes behind `base`, which starts with "@" */
	} kind;
	struct ksym_buf base;
	int64_t offset;
};

/* Fails with ENODATA, and a message that follows the name, if the kernel could not fetch it there.
 */
struct ksym_error *ksym_probe_locate(const struct ksym_probe_target *target,
				     struct ksym_probe_site *site,
				     struct ksym_probe_variable *variable,
				     struct ksym_probe_value *out);

/*
 * Appends "FETCH:TYPE" for an argument that starts at `variable`. `text` is the expression's, for
 * showing a mistake. Fails with ENODATA, as ksym_probe_locate() does, if only this site lacks it.
 */
struct ksym_error *ksym_probe_put_fetch(const struct ksym_probe_target *target,
					struct ksym_probe_site *site,
					struct ksym_probe_variable *variable,
					const struct ksym_probe_argument *argument,
					const char *text, struct ksym_buf *out);

/* Appends the type of a variable or member as perf shows it, such as "struct file*". */
void ksym_probe_put_type(Dwarf_Die *die, struct ksym_buf *out);

#endif
