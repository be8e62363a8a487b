/* SPDX-License-Identifier: MIT */
/* Maps from an address to the offset of its compilation unit in .debug_info. */
#ifndef KSYM_DWARF_UNIT_MAP_H
#define KSYM_DWARF_UNIT_MAP_H

#include "base/hash.h"
#include "dwarf/scopes.h"

/* From .debug_aranges, which may lack units. Damaged sets are skipped. `out` is unsorted. */
struct ksym_error *ksym_unit_map_from_aranges(const struct ksym_dwarf *dwarf,
					      struct ksym_spans *map);
/* The set of the units that .debug_aranges lists. */
struct ksym_error *ksym_unit_map_find_listed(const struct ksym_dwarf *dwarf, struct ksym_map *out);
/* From the units that are not `listed`. Sets `*damaged` if some could not be read. */
struct ksym_error *ksym_unit_map_from_units(const struct ksym_dwarf *dwarf, Dwarf *dw,
					    const struct ksym_map *listed, struct ksym_spans *map,
					    bool *damaged);

/* The first DIE of the unit whose header is at `offset`. */
struct ksym_error *ksym_unit_die(Dwarf *dw, uint64_t offset, Dwarf_Die *out);
/* Leaves the table empty if the unit has none. */
struct ksym_error *ksym_unit_read_lines(const struct ksym_dwarf *dwarf, Dwarf_Die *unit,
					struct ksym_line_table *table);

#endif
