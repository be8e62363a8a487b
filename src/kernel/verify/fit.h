/* SPDX-License-Identifier: MIT */
/* Tests whether a file without a build id fits the addresses in the recording (docs/names.md). */
#ifndef KSYM_KERNEL_VERIFY_FIT_H
#define KSYM_KERNEL_VERIFY_FIT_H

#include "find/identity.h"
#include "kernel/code_image.h"
#include "kernel/samples.h"

struct ksym_fit_subject {
	const struct ksym_kernel_facts *facts; /* has the samples */
	const struct ksym_arch *arch;
	const struct ksym_symlist *symlist;
	uint64_t delta;	       /* a run-time address, minus that in `symlist` */
	uint64_t start, end;   /* at run time: all code in this range is the file's */
	uint64_t since, until; /* only addresses sampled between these times count; 0: no bound */

	/* Optional: the file's bytes from a run-time address on. May give none. */
	struct ksym_bytes (*code)(const void *context, uint64_t address);
	const void *context;
};

/* Reads no file. Safe from any thread. */
struct ksym_error *ksym_fit_test(const struct ksym_fit_subject *subject, struct ksym_fit *out);
/* Sets the range to the whole kernel image, for a list of the core kernel with its `delta`. */
void ksym_fit_cover_core(struct ksym_fit_subject *subject);
/* Runs the test if `check` is unrefuted. Adds the figures to it, and rejects a misfit. */
struct ksym_error *ksym_check_fit(const struct ksym_fit_subject *subject,
				  struct ksym_check_result *check);
/*
 * The same for an ELF file, with its code. A module's needs its placed `sections`, and a vmlinux
 * NULL and a `delta`. Unless the subject has a `symlist`, the file's symbols are read.
 */
struct ksym_error *ksym_fit_elf(const struct ksym_elf *elf, const struct ksym_sections *sections,
				struct ksym_fit_subject subject, struct ksym_check_result *check);

#endif
