/* SPDX-License-Identifier: MIT */
/*
 * The sources that were selected for a kernel, and its identity. A selection is constant. When the
 * recording says more about the kernel a new one is made, and older images keep the old one.
 */
#ifndef KSYM_KERNEL_SELECTION_H
#define KSYM_KERNEL_SELECTION_H

#include "kernel/file_cache.h"
#include "kernel/kernel.h"
#include "kernel/source/source.h"

/* What files are compared with. Each part may be unknown. */
struct ksym_expected {
	struct ksym_build_id build_id;
	enum ksym_trust id_trust; /* of whatever gave the build id */
	const char *release;
	const char *ref_reloc_sym; /* the symbol whose address is known */
	uint64_t address;
	uint64_t end; /* that of _etext or _edata */
};

static inline bool ksym_expects_proven_id(const struct ksym_expected *expected)
{
	return expected->build_id.size && expected->id_trust == KSYM_TRUST_VERIFIED;
}

/* A source that passed the checks; none if `source` is NULL. */
struct ksym_checked_source {
	struct ksym_source *source;
	const char *label; /* its name in answers and messages */
	enum ksym_trust trust;
	uint64_t delta; /* the recorded address of the core kernel, minus the source's */
	bool same_boot;
	bool has_given_offset; /* `delta` follows from the KASLR offset that the user gave */
	enum ksym_fit_outcome fit;
	const char *why;     /* of its verdict */
	const char *warning; /* to give when it first names an address, or NULL */
};

static inline bool ksym_has_symbols(const struct ksym_checked_source *checked)
{
	return checked->source && checked->source->core && checked->source->core->symbols.len;
}

/* Whether its list of modules is that of the recorded boot. */
static inline bool ksym_source_is_same_boot(const struct ksym_checked_source *checked)
{
	return checked->source && checked->same_boot &&
	       !ksym_source_has(checked->source, KSYM_SOURCE_ANY_BOOT);
}

static inline bool ksym_source_is_supplied(const struct ksym_checked_source *checked)
{
	return checked->source && ksym_source_has(checked->source, KSYM_SOURCE_USER_SUPPLIED);
}

/* A copy of a machine's file tree, or the running one's. */
struct ksym_sysroot {
	const char *root;
	bool supplied; /* by the user, and not known to be another kernel's */
	struct ksym_checked_source checked;
};

enum {
	KSYM_MAX_SYSROOTS = 16 /* one for each row of the priority table, as select.c asserts */
};

/* The paths that the user gave for this kernel: the host's, or a guest's. Each may be NULL. */
struct ksym_given_paths {
	const char *kallsyms, *modules, *vmlinux, *root, *vmcore;
};

struct ksym_selection {
	const struct ksym_symbol_opts *symbol_opts;
	const struct ksym_kernel_facts *facts;
	struct ksym_file_cache *file_cache;

	struct ksym_kernel_identity identity;
	struct ksym_expected expected;
	struct ksym_given_paths given;

	struct ksym_checked_source snapshot, kallsyms_source;
	struct ksym_checked_source modules_source; /* a list of modules that came without symbols */
	bool snapshot_rejected;
	bool tried_given_offset;
	bool wants_more_samples; /* they could still change the outcome of a fit test */
	struct ksym_sysroot sysroots[KSYM_MAX_SYSROOTS];
	size_t sysroot_count;
	/* Why the core kernel has no symbols, and why no source lists a module's. */
	enum ksym_reason reason, module_reason;

	struct ksym_image *core;
};

static inline bool ksym_is_standalone(const struct ksym_selection *selection)
{
	return selection->facts->role == KSYM_KERNEL_STANDALONE;
}

static inline bool ksym_has_booted_since(const struct ksym_kernel_facts *facts)
{
	return facts->recorded_at && facts->recorded_at < ksym_boot_time();
}

/* Whether KASLR has moved the kernel, so that another boot would hardly have it at that address. */
static inline bool ksym_is_randomized(const struct ksym_selection *selection)
{
	uint64_t address = selection->expected.address;

	if (selection->identity.arch->elf_machine == EM_X86_64)
		return address >> 24 > UINT64_C(0xffffffff81000000) >> 24;
	/* Elsewhere the link address varies, but has none of these bits. */
	return selection->identity.arch->address_bits == 64 && (address & UINT64_C(0xe00000));
}

/* Where modules and generated code start, or 0. x86-64 built without KASLR has them lower. */
static inline uint64_t ksym_module_area(const struct ksym_selection *selection)
{
	if (selection->identity.arch->elf_machine == EM_X86_64 && selection->expected.address &&
	    !ksym_is_randomized(selection))
		return UINT64_C(0xffffffffa0000000);
	return selection->identity.arch->module_area;
}

/* Whether the user gave a source that may list modules. */
static inline bool ksym_is_given_list(const struct ksym_given_paths *given)
{
	return given->kallsyms || given->root || given->vmcore;
}

/* The core kernel's symbol list, or NULL. */
static inline const struct ksym_checked_source *
ksym_best_list(const struct ksym_selection *selection)
{
	if (ksym_has_symbols(&selection->kallsyms_source))
		return &selection->kallsyms_source;
	return ksym_has_symbols(&selection->snapshot) ? &selection->snapshot : NULL;
}

/* Keeps the first reason that is more specific than NO_SYMBOLS. */
static inline void ksym_reason_refine(enum ksym_reason *reason, enum ksym_reason other)
{
	if (*reason == KSYM_REASON_NONE || *reason == KSYM_REASON_NO_SYMBOLS)
		*reason = other;
}

#endif
