/* SPDX-License-Identifier: MIT */
/*
 * An ELF file's DWARF, prepared for libdw: decompressed (zlib and zstd), relocated if the file is a
 * module, and joined with the file that dwz split off. libdw itself opens no file.
 */
#ifndef KSYM_DWARF_DWARF_H
#define KSYM_DWARF_DWARF_H

#include <elfutils/libdw.h>

#include "elf/file.h"

/* Sections are unpacked and relocated only if they are asked for. */
enum ksym_dwarf_parts {
	KSYM_DWARF_UNITS = 1 << 0,     /* DIEs, types, ranges and lines */
	KSYM_DWARF_LOCATIONS = 1 << 1, /* where variables are */
	KSYM_DWARF_FRAMES = 1 << 2,    /* .debug_frame */
	KSYM_DWARF_ALL = (1 << 3) - 1,
};

/* Immutable once open, and so safe from any thread. The ELF file outlives it. */
struct ksym_dwarf;

/* Fails with ENOENT if the file has none of those parts, and with EINVAL if they are unusable. */
struct ksym_error *ksym_dwarf_open(const struct ksym_elf *elf, unsigned int parts,
				   struct ksym_dwarf **out);
void ksym_dwarf_free(struct ksym_dwarf *dwarf);
KSYM_DEFINE_CLEANUP(struct ksym_dwarf, ksym_dwarf_free);

/*
 * In a relocatable file each section is given addresses of its own. These two convert between
 * the DWARF's addresses and the `section` and `address` of a struct ksym_object. In any other
 * file the section is 0 and the address stays as it is.
 */
uint64_t ksym_dwarf_address(const struct ksym_dwarf *dwarf, uint32_t section, uint64_t offset);
bool ksym_dwarf_place(const struct ksym_dwarf *dwarf, uint64_t address, uint32_t *section,
		      uint64_t *offset);

const struct ksym_elf *ksym_dwarf_elf(const struct ksym_dwarf *dwarf);
/* A section such as ".debug_aranges", as libdw sees it; empty if it is absent. */
struct ksym_bytes ksym_dwarf_section(const struct ksym_dwarf *dwarf, const char *name);

/* Sets `*md5` to that of the file with this index in a unit's line table, or to NULL. */
struct ksym_error *ksym_dwarf_file_md5(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
				       uint64_t index, const uint8_t **md5);

/* A libdw handle, which serves one thread at a time. Any number may share one ksym_dwarf. */
struct ksym_libdw {
	Dwarf *dw;

	struct ksym_libdw *supplement;
	Elf *elf;
	void *headers;
};

struct ksym_error *ksym_libdw_open(const struct ksym_dwarf *dwarf, struct ksym_libdw *out);
/*
 * To reach a unit, libdw reads the header of every unit before it. This handle's .debug_info starts
 * at the unit instead: offsets count from there, and DW_FORM_ref_addr must not be followed.
 */
struct ksym_error *ksym_libdw_open_unit(const struct ksym_dwarf *dwarf, uint64_t unit,
					struct ksym_libdw *out);
/*
 * libdw exits when memory is short, so every dwarf_*() call must run inside a `work`. This then
 * jumps out of `work` and returns ENOMEM. No cleanup runs, so `work` must hold no lock across such
 * calls, and the handle may only be closed afterwards. `shared` is the handle if several threads
 * have used it, and else may be NULL.
 */
struct ksym_error *ksym_libdw_guard(struct ksym_libdw *shared,
				    struct ksym_error *(*work)(void *context), void *context);
/* libdw's last error, for use inside `work`. */
KSYM_MAKES_ERROR struct ksym_error *ksym_libdw_error(void);
/* Accepts all zeros; meant for KSYM_AUTO. */
void ksym_libdw_close(struct ksym_libdw *libdw);

#endif
