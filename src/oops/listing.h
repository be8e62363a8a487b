/* SPDX-License-Identifier: MIT */
/* Disassembles the bytes of a "Code:" line. */
#ifndef KSYM_OOPS_LISTING_H
#define KSYM_OOPS_LISTING_H

#include "oops/oops.h"

struct ksym_oops_listing {
	const struct ksym_oops_code *code;
	const struct ksym_arch *arch; /* of the log or of the files */
	const char *objdump;	      /* NULL: choose by the architecture */
	struct ksym_location pc;      /* the faulting instruction in the files; may have no image */
};

/* Appends one line for each instruction, with `separator` in front of each. */
struct ksym_error *ksym_oops_put_listing(struct ksym_buf *out,
					 const struct ksym_oops_listing *listing,
					 const char *separator);

#endif
