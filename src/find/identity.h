/* SPDX-License-Identifier: MIT */
/*
 * The one rule for whether a file may name addresses. It serves the core kernel, modules, guests,
 * oopses and user programs: compare the identities, then ask ksym_file_is_usable().
 */
#ifndef KSYM_FIND_IDENTITY_H
#define KSYM_FIND_IDENTITY_H

#include "base/build_id.h"
#include "find/symbol_opts.h"
#include "ksym.h"
#include "symtab/arch.h"
#include "symtab/fit.h"

/* What tells one build from another. Any part may be unknown (zero), and is then not compared. */
struct ksym_identity {
	struct ksym_build_id build_id;
	const char *release;
	const struct ksym_arch *arch;
	bool lacks_build_id; /* known to have none, so it differs from any build that has one */
};

struct ksym_check_result {
	enum ksym_trust trust;
	char why[448]; /* a clause about the file, with both values where they differ */
	struct ksym_fit fit;
};

struct ksym_check_result ksym_check_result_make(enum ksym_trust trust, const char *format, ...)
	KSYM_PRINTF(2, 3);

/* Verified if the build ids match, rejected if any part differs, and else unrefuted. */
struct ksym_check_result ksym_identity_check(const struct ksym_identity *ran,
					     const struct ksym_identity *file);

/* How a file came to be considered. */
enum ksym_origin {
	KSYM_ORIGIN_FOUND,    /* by ksym, in a usual place */
	KSYM_ORIGIN_SUPPLIED, /* in a directory that the user named, or tied to the recording */
	KSYM_ORIGIN_NAMED,    /* by the user */
};

/*
 * A verified file is always used. An unrefuted one is used unless ksym found it by itself, and
 * so is a rejected one with `trust_symbols`.
 */
bool ksym_file_is_usable(const struct ksym_symbol_opts *opts, enum ksym_origin origin,
			 enum ksym_trust trust);

#endif
