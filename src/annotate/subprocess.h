/* SPDX-License-Identifier: MIT */
/* Runs a program, such as objdump, to its end. If it fails, the error has its first complaint. */
#ifndef KSYM_ANNOTATE_SUBPROCESS_H
#define KSYM_ANNOTATE_SUBPROCESS_H

#include "base/cursor.h"
#include "base/file.h"

/* Gives its standard output as a string. Fails with ENOENT if there is no such program. */
struct ksym_error *ksym_run_program(const char *const *argv, struct ksym_bytes input,
				    struct ksym_blob *output);
/* The same, with a descriptor for its standard output. */
struct ksym_error *ksym_run_program_into(const char *const *argv, struct ksym_bytes input,
					 int output);

#endif
