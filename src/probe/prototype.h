/* SPDX-License-Identifier: MIT */
/* Finds the BTF of the kernel or a module, and in it the prototype of a probed function. */
#ifndef KSYM_PROBE_PROTOTYPE_H
#define KSYM_PROBE_PROTOTYPE_H

#include "btf/btf.h"
#include "probe/target.h"

/* All zeros if BTF is not used. */
struct ksym_probe_prototype {
	const struct btf *btf;	     /* the target owns it */
	const struct btf_type *type; /* a FUNC_PROTO, or NULL if none holds for the place */
	const char *why_not;	     /* then a clause that follows a variable's name */
};

/* Fails with ENOENT, and says what is missing, if the image has no BTF. */
struct ksym_error *ksym_probe_find_prototype(struct ksym_probe_target *target,
					     struct ksym_location place,
					     struct ksym_probe_prototype *out);

#endif
