/* SPDX-License-Identifier: MIT */
/* The checks that a file is of the kernel or module that ran, and the record of their results. */
#ifndef KSYM_KERNEL_VERIFY_IDENTITY_H
#define KSYM_KERNEL_VERIFY_IDENTITY_H

#include "find/identity.h"
#include "kernel/selection.h"

/* The addresses of the text's markers in a file; 0 where it has none. */
struct ksym_text_bounds {
	uint64_t ref_reloc_sym, etext, edata;
};

/* ksym_identity_check(), where a matching build id is only as trusted as the expected one. */
struct ksym_check_result ksym_check_identity(const struct ksym_expected *expected,
					     const struct ksym_build_id *id, const char *release);
/* Turns `check` into a rejection if the KASLR offset or the length of the text is wrong. */
void ksym_check_text(const struct ksym_selection *selection, const struct ksym_text_bounds *marks,
		     struct ksym_check_result *check);
/* The same, if the ELF file has the wrong type or architecture. */
void ksym_check_elf(const struct ksym_selection *selection, const struct ksym_elf *elf,
		    bool is_module, struct ksym_check_result *check);
/* The same, if the verdicts hold a rejection of `path`. Returns whether they do. */
bool ksym_was_rejected(const struct ksym_verdicts *verdicts, const char *path,
		       struct ksym_check_result *check);

static inline enum ksym_origin ksym_sysroot_origin(const struct ksym_sysroot *sysroot)
{
	return sysroot->supplied ? KSYM_ORIGIN_SUPPLIED : KSYM_ORIGIN_FOUND;
}

static inline bool ksym_source_is_usable(const struct ksym_selection *selection,
					 enum ksym_origin origin, enum ksym_trust trust)
{
	return ksym_file_is_usable(selection->symbol_opts, origin, trust);
}

struct ksym_candidate {
	const char *kind, *path;
	enum ksym_origin origin;
};

/* Records the verdict, and warns if a file that the user supplied failed a check. */
struct ksym_error *ksym_verdict_record(const struct ksym_selection *selection,
				       struct ksym_verdicts *verdicts,
				       const struct ksym_candidate *candidate,
				       const struct ksym_check_result *check, bool used);

/* Warns that a file is used without being verified. */
void ksym_warn_unrefuted(const struct ksym_selection *selection, const char *label);
/* The same, with what was tested, unless the file's verdict is that it fits the samples. */
void ksym_warn_unless_fit(const struct ksym_selection *selection,
			  const struct ksym_verdicts *verdicts, const char *path);
/* Gives the source's own warning, or the same if `trust` is unrefuted. */
void ksym_checked_source_warn(const struct ksym_selection *selection,
			      const struct ksym_checked_source *checked, enum ksym_trust trust);

#endif
