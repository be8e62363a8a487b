/* SPDX-License-Identifier: MIT */
/* The search for an ELF file of the core kernel or of a module, place by place. */
#ifndef KSYM_KERNEL_ELF_SEARCH_H
#define KSYM_KERNEL_ELF_SEARCH_H

#include "kernel/verify/identity.h"

enum ksym_need {
	KSYM_NEED_SYMBOLS,
	KSYM_NEED_CODE,
	KSYM_NEED_DEBUG,
};

struct ksym_search {
	const struct ksym_selection *selection;
	const char *kind, *owner; /* "vmlinux" twice, or "module" and its name */
	enum ksym_need need;
	const struct ksym_build_id *id;
	/* Checks a file's identity. */
	struct ksym_error *(*verify)(struct ksym_search *search, const struct ksym_elf *elf,
				     struct ksym_check_result *check);
	struct ksym_verdicts *verdicts;
	/* Optional: why a file that passed is still not to be used, or NULL. */
	const char *(*why_unwanted)(struct ksym_search *search, enum ksym_trust trust);

	/* The first file that passes ends the search; until then, `reason` says why none has. */
	const struct ksym_elf *elf;
	enum ksym_trust trust;
	enum ksym_reason reason;
};

/* Each does nothing once a file has passed, and fails only for lack of memory. */
struct ksym_error *ksym_search_file(struct ksym_search *search, const char *path,
				    enum ksym_origin origin);
/* The same, but frees `path`. A NULL path is a failed allocation. */
struct ksym_error *ksym_search_made(struct ksym_search *search, char *path,
				    enum ksym_origin origin);
/* The build-id cache, and the .build-id directories of the trees and the system. */
struct ksym_error *ksym_search_by_id(struct ksym_search *search);
struct ksym_error *ksym_search_servers(struct ksym_search *search);

/* The origin of files under "/". Without a recording or a build id, their release suffices. */
enum ksym_origin ksym_search_system_origin(const struct ksym_search *search);

/* The ENOENT of ksym_image_object(), after a search that found nothing. */
struct ksym_error *ksym_search_failure(const struct ksym_search *search);

static inline enum ksym_need ksym_need_for(enum ksym_object_use use)
{
	return use == KSYM_OBJECT_CODE ? KSYM_NEED_CODE : KSYM_NEED_DEBUG;
}

/* The kernel's release for a path: NULL if it is unknown, or would lead to another directory. */
const char *ksym_release_for_paths(const struct ksym_selection *selection);

#endif
