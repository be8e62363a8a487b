/* SPDX-License-Identifier: MIT */
/* Finds the vmlinux of a kernel, and its KASLR offset. */
#ifndef KSYM_KERNEL_SOURCE_VMLINUX_H
#define KSYM_KERNEL_SOURCE_VMLINUX_H

#include "kernel/elf_search.h"
#include "kernel/verify/placement.h"

struct ksym_vmlinux_search {
	struct ksym_search search;

	/* Of the file that passed. */
	uint64_t kaslr_offset; /* 0 if the kernel's address is unknown */
	const char *release;
	/* For a guest that nothing else places. */
	struct ksym_placement placement;
	uint64_t linked_stext;

	bool refutes_id; /* a file with the expected build id did not fit the recording */
	const struct ksym_elf *other_build; /* the first file that had another build id */
	struct ksym_check_result mismatch;  /* of an unverified file with the symbol list */
};

void ksym_vmlinux_search_init(struct ksym_vmlinux_search *vmlinux,
			      const struct ksym_selection *selection, enum ksym_need need,
			      struct ksym_verdicts *verdicts);

/* The file that the user named, and the usual places in a tree, which may be NULL. */
struct ksym_error *ksym_vmlinux_find_given(struct ksym_vmlinux_search *vmlinux,
					   const struct ksym_sysroot *sysroot);
/* Everywhere on this machine. */
struct ksym_error *ksym_vmlinux_find_local(struct ksym_vmlinux_search *vmlinux);
/* The same, and then on symbol servers. */
struct ksym_error *ksym_vmlinux_find(struct ksym_vmlinux_search *vmlinux);

#endif
