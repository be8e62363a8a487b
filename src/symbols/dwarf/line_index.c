// SPDX-License-Identifier: MIT
/* Each unit has a lock of its own, and borrows a libdw handle while it reads. */
#include "symbols/line_index.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/hash.h"
#include "symbols/dwarf/unit_map.h"

struct unit {
	pthread_mutex_t lock;
	uint64_t offset;
	const char *damage; /* why its lines cannot be read */
	bool table_read;
	struct ksym_line_table table;
	struct ksym_scopes scopes;
	struct ksym_arena answers;
};

struct handle {
	struct ksym_libdw libdw;
	struct handle *next;
};

struct ksym_line_index {
	struct ksym_dwarf *dwarf;
	struct ksym_spans aranges;

	pthread_mutex_t lock; /* for all that follows */
	struct handle *idle;
	struct ksym_map units;
	bool scanned; /* only an address that `aranges` lacks is worth a look at every unit */
	struct ksym_spans scanned_units;
	char *scan_damage;
};

struct ksym_error *ksym_line_index_new(const struct ksym_elf *elf, struct ksym_line_index **out)
{
	KSYM_AUTO(ksym_line_index_freep) struct ksym_line_index *index = calloc(1, sizeof(*index));

	KSYM_TRY_ALLOC(index);
	index->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	KSYM_TRY(ksym_dwarf_open(elf, KSYM_DWARF_UNITS, &index->dwarf));
	KSYM_TRY(ksym_unit_map_from_aranges(index->dwarf, &index->aranges));

	/* If libdw accepts the file once, later handles can fail only for lack of memory. */
	KSYM_TRY_ALLOC(index->idle = calloc(1, sizeof(*index->idle)));
	KSYM_TRY(ksym_libdw_open(index->dwarf, &index->idle->libdw));
	*out = KSYM_TAKE(index);
	return NULL;
}

void ksym_line_index_free(struct ksym_line_index *index)
{
	struct unit *unit;

	if (!index)
		return;
	ksym_map_for_each(unit, &index->units.index) {
		ksym_line_table_free(&unit->table);
		ksym_scopes_free(&unit->scopes);
		ksym_arena_free(&unit->answers);
		free(unit);
	}
	while (index->idle) {
		struct handle *handle = index->idle;

		index->idle = handle->next;
		ksym_libdw_close(&handle->libdw);
		free(handle);
	}
	ksym_map_free(&index->units);
	ksym_vec_free(&index->aranges);
	ksym_vec_free(&index->scanned_units);
	ksym_dwarf_free(index->dwarf);
	free(index->scan_damage);
	free(index);
}

static struct ksym_error *borrow_handle(struct ksym_line_index *index, struct handle **out)
{
	KSYM_AUTO(ksym_freep) struct handle *handle = NULL;

	pthread_mutex_lock(&index->lock);
	handle = index->idle;
	if (handle)
		index->idle = handle->next;
	pthread_mutex_unlock(&index->lock);

	if (!handle) {
		KSYM_TRY_ALLOC(handle = calloc(1, sizeof(*handle)));
		KSYM_TRY(ksym_libdw_open(index->dwarf, &handle->libdw));
	}
	*out = KSYM_TAKE(handle);
	return NULL;
}

static void return_handle(struct ksym_line_index *index, struct handle *handle)
{
	pthread_mutex_lock(&index->lock);
	handle->next = index->idle;
	index->idle = handle;
	pthread_mutex_unlock(&index->lock);
}

static struct ksym_error *scan_units(struct ksym_line_index *index, Dwarf *dw)
{
	bool damaged = false;
	struct ksym_error *err;

	ksym_vec_free(&index->scanned_units);
	err = ksym_unit_map_from_units(index->dwarf, dw, &index->scanned_units, &damaged);
	if (err && ksym_error_code(err) == ENOMEM)
		return err;
	if (err) {
		ksym_error_free(err);
		ksym_vec_free(&index->scanned_units);
		damaged = true;
	}
	if (damaged)
		KSYM_TRY_ALLOC(index->scan_damage =
				       ksym_format("%s: the debug information is damaged",
						   ksym_dwarf_elf(index->dwarf)->path));
	index->scanned = true;
	return NULL;
}

/* Under the index's lock. Leaves `*out` alone if no unit covers the address. */
static struct ksym_error *find_unit(struct ksym_line_index *index, Dwarf *dw, uint64_t address,
				    struct unit **out)
{
	KSYM_AUTO(ksym_freep) struct unit *fresh = NULL;
	uint64_t offset;

	if (!ksym_spans_find(&index->aranges, address, &offset)) {
		if (!index->scanned)
			KSYM_TRY(scan_units(index, dw));
		if (!ksym_spans_find(&index->scanned_units, address, &offset))
			return NULL;
	}
	*out = ksym_map_get(&index->units, offset);
	if (*out)
		return NULL;

	KSYM_TRY_ALLOC(fresh = malloc(sizeof(*fresh)));
	*fresh = (struct unit){ .lock = PTHREAD_MUTEX_INITIALIZER, .offset = offset };
	KSYM_TRY_ALLOC(ksym_map_put(&index->units, offset, fresh));
	*out = KSYM_TAKE(fresh);
	return NULL;
}

static struct ksym_error *build_chain(struct unit *unit, const struct ksym_position *position,
				      const struct ksym_scope *scopes, uint32_t innermost,
				      struct ksym_lines *out)
{
	static const struct ksym_scope no_function;
	const struct ksym_scope *scope = scopes ? &scopes[innermost] : &no_function;
	uint32_t count = scope->depth + 1;
	struct ksym_line *chain = ksym_arena_alloc(&unit->answers, count * sizeof(*chain));

	KSYM_TRY_ALLOC(chain);
	for (struct ksym_line *line = chain; line < chain + count; line++) {
		KSYM_TRY(ksym_line_table_describe(&unit->table, position, &unit->answers, line));
		line->function = scope->function;
		line->mangled = scope->mangled;
		position = &scope->call;
		if (scopes)
			scope = &scopes[scope->parent];
	}
	*out = (struct ksym_lines){ chain, count };
	return NULL;
}

static struct ksym_error *read_answer(const struct ksym_dwarf *dwarf, Dwarf *dw, struct unit *unit,
				      uint64_t address, struct ksym_lines *out)
{
	const struct ksym_position *position;
	const struct ksym_scope *scopes;
	uint32_t innermost = 0;
	Dwarf_Die entry;

	KSYM_TRY(ksym_unit_entry(dw, unit->offset, &entry));
	if (!unit->table_read) {
		ksym_line_table_free(&unit->table);
		KSYM_TRY(ksym_unit_read_lines(dwarf, &entry, &unit->table));
		unit->table_read = true;
	}
	position = ksym_line_table_find(&unit->table, address);
	if (!position)
		return NULL;
	KSYM_TRY(ksym_scopes_find(&unit->scopes, dwarf, &entry, address, &unit->answers, &scopes,
				  &innermost));
	return build_chain(unit, position, scopes, innermost, out);
}

/* Under the unit's lock. */
static struct ksym_error *ask_unit(const struct ksym_dwarf *dwarf, Dwarf *dw, struct unit *unit,
				   uint64_t address, struct ksym_lines *out)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	const char *why = unit->damage;

	if (!why) {
		err = read_answer(dwarf, dw, unit, address, out);
		if (!err || ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		KSYM_TRY_ALLOC(why = ksym_arena_printf(
				       &unit->answers,
				       "%s: the debug information is damaged: unit 0x%" PRIx64
				       ": %s",
				       ksym_dwarf_elf(dwarf)->path, unit->offset,
				       ksym_error_message(err)));
	}
	/* One bad function spoils no other, or answers would depend on the order of asking. */
	if (!unit->table_read)
		unit->damage = why;
	*out = (struct ksym_lines){ .why = why, .damaged = true };
	return NULL;
}

struct ksym_error *ksym_line_index_find(struct ksym_line_index *index, uint32_t section,
					uint64_t offset, struct ksym_lines *out)
{
	uint64_t address = ksym_dwarf_address(index->dwarf, section, offset);
	struct unit *unit = NULL;
	struct handle *handle;
	struct ksym_error *err;

	*out = (struct ksym_lines){ .why = "the debug information has no line for the address" };
	KSYM_TRY(borrow_handle(index, &handle));

	pthread_mutex_lock(&index->lock);
	err = find_unit(index, handle->libdw.dw, address, &unit);
	if (!unit && index->scan_damage)
		*out = (struct ksym_lines){ .why = index->scan_damage, .damaged = true };
	pthread_mutex_unlock(&index->lock);

	if (unit) {
		pthread_mutex_lock(&unit->lock);
		err = ask_unit(index->dwarf, handle->libdw.dw, unit, address, out);
		pthread_mutex_unlock(&unit->lock);
	}
	return_handle(index, handle);
	return err;
}
