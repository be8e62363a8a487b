/* SPDX-License-Identifier: MIT */
/* The image of the core kernel. It is one image, however many regions it has. */
#ifndef KSYM_KERNEL_VMLINUX_IMAGE_H
#define KSYM_KERNEL_VMLINUX_IMAGE_H

#include "kernel/code_image.h"

/* Where its names come from: `elf` if set, else `checked` if set. */
struct ksym_core_source {
	const struct ksym_elf *elf;
	uint64_t kaslr_offset;
	enum ksym_trust trust;
	const struct ksym_checked_source *checked;
};

/* Places the sections, which are the image's regions, at once. Takes ownership of the verdicts. */
struct ksym_error *ksym_vmlinux_image_new(const struct ksym_selection *selection,
					  const struct ksym_core_source *source,
					  struct ksym_verdicts *verdicts, struct ksym_image **out);
const struct ksym_core_source *ksym_vmlinux_image_source(const struct ksym_image *image);
void ksym_vmlinux_image_free(struct ksym_image *image);

#endif
