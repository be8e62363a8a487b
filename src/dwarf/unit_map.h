/* SPDX-License-Identifier: MIT */
/* Which unit describes an address. Both maps lead to the offset of the unit's header. */
#ifndef KSYM_DWARF_UNIT_MAP_H
#define KSYM_DWARF_UNIT_MAP_H

#include "base/hash.h"
#include "dwarf/scopes.h"

/* From .debug_aranges: quick, but any unit may be missing, as is damage. It is not flattened. */
struct ksym_error *ksym_unit_map_from_aranges(const struct ksym_dwarf *dwarf,
					      struct ksym_spans *map);
/* The set of the units that .debug_aranges speaks for. */
struct ksym_error *ksym_unit_map_find_listed(const struct ksym_dwarf *dwarf, struct ksym_map *out);
/* From the units that are not `listed`. Sets `*damaged` if some could not be read. */
struct ksym_error *ksym_unit_map_from_units(const struct ksym_dwarf *dwarf, Dwarf *dw,
					    const struct ksym_map *listed, struct ksym_spans *map,
					    bool *damaged);

/* The first entry of the unit whose header is at `offset`. */
struct ksym_error *ksym_symlist_entry(Dwarf *dw, uint64_t offset, Dwarf_Die *out);
/* Leaves the table empty if the unit has none. */
struct ksym_error *ksym_symlist_read_lines(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
					   struct ksym_line_table *table);

#endif
