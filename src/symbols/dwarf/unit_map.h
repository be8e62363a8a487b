/* SPDX-License-Identifier: MIT */
/* Which unit describes an address. Both maps lead to the offset of the unit's header. */
#ifndef KSYM_SYMBOLS_DWARF_UNIT_MAP_H
#define KSYM_SYMBOLS_DWARF_UNIT_MAP_H

#include "symbols/dwarf/scopes.h"

/* From .debug_aranges, which is quick to read but may leave any unit out. Damage is left out too.
 */
struct ksym_error *ksym_unit_map_from_aranges(const struct ksym_dwarf *dwarf,
					      struct ksym_spans *map);
/* From the units themselves. Sets `*damaged` if some could not be read. */
struct ksym_error *ksym_unit_map_from_units(const struct ksym_dwarf *dwarf, Dwarf *dw,
					    struct ksym_spans *map, bool *damaged);

/* The first entry of the unit whose header is at `offset`. */
struct ksym_error *ksym_unit_entry(Dwarf *dw, uint64_t offset, Dwarf_Die *out);
/* Leaves the table empty if the unit has none. */
struct ksym_error *ksym_unit_read_lines(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
					struct ksym_line_table *table);

#endif
