/* SPDX-License-Identifier: MIT */
/* One image's DWARF. Converts between DWARF addresses and the image's offsets. */
#ifndef KSYM_PROBE_DEBUG_H
#define KSYM_PROBE_DEBUG_H

#include "dwarf/cfi.h"
#include "space/image.h"

/* Where a section of the file is mapped in the image. */
struct ksym_probe_mapping {
	uint32_t section;
	uint64_t bias; /* the image's offset minus the address in that section */
};

/* A `pc` is a DWARF address, and an `offset` is an offset of the image. */
struct ksym_probe_debug {
	struct ksym_image *image;
	const char *path; /* of the file with the DWARF */
	struct ksym_dwarf *dwarf;
	struct ksym_libdw libdw;
	KSYM_VEC(struct ksym_probe_mapping) mappings;

	struct ksym_cfi debug_frame;
	struct ksym_cfi eh_frame; /* of a user file */
};

/* Fails with ENOENT, and says what is missing, if the image has no debug information. */
struct ksym_error *ksym_probe_debug_open(struct ksym_image *image, struct ksym_probe_debug **out);
void ksym_probe_debug_free(struct ksym_probe_debug *debug);
KSYM_DEFINE_CLEANUP(struct ksym_probe_debug, ksym_probe_debug_free);

/* Each returns false if the address has no counterpart. */
bool ksym_probe_debug_pc(const struct ksym_probe_debug *debug, uint64_t offset, uint64_t *pc);
bool ksym_probe_debug_offset(const struct ksym_probe_debug *debug, uint64_t pc, uint64_t *offset);
/* In a module, the name of the section; else NULL. */
const char *ksym_probe_debug_section(const struct ksym_probe_debug *debug, uint64_t pc);

#endif
