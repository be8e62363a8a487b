/* SPDX-License-Identifier: MIT */
/* Where the kernel allows no probe. */
#ifndef KSYM_PROBE_BLACKLIST_H
#define KSYM_PROBE_BLACKLIST_H

#include "probe/target.h"

/* Why no probe may go there, as a clause that follows "it"; or NULL if one may. */
struct ksym_error *ksym_probe_blacklisted(struct ksym_probe_target *target,
					  struct ksym_location location, const char **why);
/* The same for a module's section, whose name may be NULL. */
const char *ksym_probe_section_blacklisted(const char *section);

#endif
