/* SPDX-License-Identifier: MIT */
/* Small helpers over libdw's DIEs. */
#ifndef KSYM_DWARF_DIE_H
#define KSYM_DWARF_DIE_H

#include <dwarf.h>

#include "dwarf/dwarf.h"

/* `child` is each of the DIE's children in turn. */
#define ksym_dwarf_for_each_child(child, die)                \
	for (int over_ = dwarf_child(die, &(child)); !over_; \
	     over_ = dwarf_siblingof(&(child), &(child)))

/* A constant attribute, of the DIE or of its abstract origin. */
static inline bool ksym_dwarf_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value);
}

static inline bool ksym_dwarf_is_named(Dwarf_Die *die, const char *name)
{
	const char *own = dwarf_diename(die);

	return own && ksym_streq(own, name);
}

/*
 * The address of a location that starts with DW_OP_addrx. dwarf_getlocation_attr() would read it
 * with the size of the ELF class, which is always 64 bits in a struct ksym_libdw.
 */
static inline bool ksym_dwarf_indexed_address(Dwarf_Attribute *location, Dwarf_Addr *address)
{
	Dwarf_Block block;

	return !dwarf_formblock(location, &block) && block.length > 1 &&
	       *block.data == DW_OP_addrx &&
	       !dwarf_formaddr(&(Dwarf_Attribute){ DW_AT_low_pc, DW_FORM_addrx, block.data + 1,
						   location->cu },
			       address);
}

#endif
