/* SPDX-License-Identifier: MIT */
/* The variables at a site, where each one is, and how the kernel fetches it. */
#ifndef KSYM_PROBE_VARIABLE_H
#define KSYM_PROBE_VARIABLE_H

#include "probe/convention.h"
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
	uint32_t index; /* without DWARF: among the parameters, or a marker's arguments */
	uint32_t btf_type;
};

KSYM_DEFINE_VEC(ksym_probe_variables, struct ksym_probe_variable);

/* Those in scope, in the order of the source. One that another hides is left out. At a return there
 * is only "$retval". */
struct ksym_error *ksym_probe_find_variables(struct ksym_probe_site *site,
					     enum ksym_probe_scope scope,
					     struct ksym_probe_variables *out);

/*
 * Where gcc does not track variables, it gives each parameter the one register that the prologue
 * moves it to. True if the site is the entry of such a function, where the DWARF is thus wrong.
 */
bool ksym_probe_is_untracked_entry(struct ksym_probe_site *site);

/* Without optimisation, parameters are described only once the prologue has stored them. */
struct ksym_error *ksym_probe_skip_prologue(struct ksym_probe_site *site);

/* False for void, or if it is unknown, as for a marker's argument. */
bool ksym_probe_variable_type(const struct ksym_probe_site *site,
			      struct ksym_probe_variable *variable, struct ksym_type *out);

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

#endif
