/* SPDX-License-Identifier: MIT */
/* From C, such as "file->f_flags", to what the kernel fetches: "+64(%di):x32". */
#ifndef KSYM_PROBE_FETCH_H
#define KSYM_PROBE_FETCH_H

#include "probe/variable.h"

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
