// SPDX-License-Identifier: MIT
/* Each unit has its own lock and libdw handle. Lock order: a unit's, then the index's. */
#include "dwarf/line_index.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/hash.h"
#include "dwarf/unit_map.h"
#include "symtab/demangle.h"

enum {
	/* This many linear scans of .debug_aranges cost less than sorting it. */
	MAX_UNSORTED_LOOKUPS = 16
};

struct unit {
	pthread_mutex_t lock;
	uint64_t offset;
	const char *damage; /* why its lines cannot be read */
	bool is_open;
	struct ksym_libdw libdw;
	Dwarf_Die die;
	struct ksym_line_table table;
	struct ksym_scopes scopes;
	struct ksym_arena answers;
};

struct ksym_line_index {
	struct ksym_dwarf *dwarf;

	pthread_mutex_t lock;	 /* for all that follows */
	struct ksym_libdw whole; /* for references between units */
	struct ksym_spans aranges;
	unsigned int lookups; /* counts until `aranges` is flattened */
	struct ksym_map units;
	bool scanned; /* the units are scanned at the first address that `aranges` lacks */
	struct ksym_map listed_units;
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
	KSYM_TRY(ksym_libdw_open(index->dwarf, &index->whole));
	*out = KSYM_TAKE(index);
	return NULL;
}

void ksym_line_index_free(struct ksym_line_index *index)
{
	struct unit *unit;

	if (!index)
		return;
	ksym_map_for_each(unit, &index->units.index) {
		ksym_libdw_close(&unit->libdw);
		ksym_line_table_free(&unit->table);
		ksym_scopes_free(&unit->scopes);
		ksym_arena_free(&unit->answers);
		free(unit);
	}
	ksym_libdw_close(&index->whole);
	ksym_map_free(&index->units);
	ksym_vec_free(&index->aranges);
	ksym_map_free(&index->listed_units);
	ksym_vec_free(&index->scanned_units);
	ksym_dwarf_free(index->dwarf);
	free(index->scan_damage);
	free(index);
}

/* Under the index's lock. */
static struct ksym_error *with_whole_file(struct ksym_line_index *index,
					  struct ksym_error *(*work)(void *context), void *context)
{
	struct ksym_error *err;

	if (!index->whole.dw)
		KSYM_TRY(ksym_libdw_open(index->dwarf, &index->whole));
	err = ksym_libdw_guard(&index->whole, work, context);
	if (err)
		ksym_libdw_close(&index->whole);
	return err;
}

static struct ksym_error *scan_units(void *context)
{
	struct ksym_line_index *index = context;
	bool damaged = false;
	struct ksym_error *err;

	ksym_vec_free(&index->scanned_units);
	KSYM_TRY(ksym_unit_map_find_listed(index->dwarf, &index->listed_units));
	err = ksym_unit_map_from_units(index->dwarf, index->whole.dw, &index->listed_units,
				       &index->scanned_units, &damaged);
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

static struct ksym_error *find_in_aranges(struct ksym_line_index *index, uint64_t address,
					  uint64_t *offset, bool *found)
{
	if (index->lookups == MAX_UNSORTED_LOOKUPS)
		KSYM_TRY(ksym_spans_flatten(&index->aranges));
	index->lookups += index->lookups <= MAX_UNSORTED_LOOKUPS;
	*found = (index->lookups > MAX_UNSORTED_LOOKUPS ? ksym_spans_find : ksym_spans_scan)(
		&index->aranges, address, offset);
	return NULL;
}

/* Under the index's lock. Leaves `*out` alone if no unit covers the address. */
static struct ksym_error *find_unit(struct ksym_line_index *index, uint64_t address,
				    struct unit **out)
{
	KSYM_AUTO(ksym_freep) struct unit *fresh = NULL;
	uint64_t offset;
	bool is_listed;

	KSYM_TRY(find_in_aranges(index, address, &offset, &is_listed));
	if (!is_listed) {
		if (!index->scanned)
			KSYM_TRY(with_whole_file(index, scan_units, index));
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

struct query {
	struct ksym_line_index *index;
	struct unit *unit;
	uint64_t address;
	struct ksym_lines *out;
	struct ksym_dwarf_scope *scope; /* whose name lies in another unit */
};

static struct ksym_error *read_unit(const struct ksym_dwarf *dwarf, struct unit *unit)
{
	if (!unit->die.addr)
		KSYM_TRY(ksym_unit_die(unit->libdw.dw, 0, &unit->die));
	if (unit->is_open)
		return NULL;

	ksym_line_table_free(&unit->table);
	KSYM_TRY(ksym_unit_read_lines(dwarf, &unit->die, &unit->table));
	unit->is_open = true;
	return NULL;
}

static struct ksym_error *name_across_units(void *context)
{
	const struct query *query = context;
	struct ksym_dwarf_scope *scope = query->scope;
	Dwarf_Die die;

	if (dwarf_offdie(query->index->whole.dw, query->unit->offset + scope->die, &die))
		ksym_die_name(die, false, &scope->mangled);
	return NULL;
}

static struct ksym_error *describe_scope(struct ksym_line_index *index, struct unit *unit,
					 struct ksym_dwarf_scope *scope)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf demangled = { 0 };
	Dwarf_Die die;

	if (!dwarf_offdie(unit->libdw.dw, scope->die, &die))
		return ksym_libdw_error();
	scope->call = ksym_die_call_site(&die);
	if (!ksym_die_name(die, true, &scope->mangled)) {
		struct ksym_error *err;

		pthread_mutex_lock(&index->lock);
		err = with_whole_file(index, name_across_units,
				      &(struct query){ index, unit, .scope = scope });
		pthread_mutex_unlock(&index->lock);
		KSYM_TRY(err);
	}

	scope->function = scope->mangled;
	if (scope->mangled && ksym_demangle(scope->mangled, &demangled))
		scope->function = ksym_arena_strdup(&unit->answers, ksym_buf_string(&demangled));
	KSYM_TRY_ALLOC(!demangled.failed && (scope->function || !scope->mangled));
	scope->described = true;
	return NULL;
}

static struct ksym_error *read_chain(void *context)
{
	const struct query *query = context;
	struct ksym_line_index *index = query->index;
	struct unit *unit = query->unit;
	uint64_t address = query->address;
	struct ksym_dwarf_scope no_function = { .described = true }, *scopes, *scope;
	const struct ksym_position *position;
	uint32_t innermost = 0, count;
	struct ksym_line *chain;

	KSYM_TRY(read_unit(index->dwarf, unit));
	position = ksym_line_table_find(&unit->table, address);
	if (!position)
		return NULL;
	KSYM_TRY(ksym_scopes_find(&unit->scopes, index->dwarf, &unit->die, address, &scopes,
				  &innermost));
	scopes = scopes ? scopes : &no_function;
	scope = &scopes[innermost];
	count = scope->depth + 1;

	KSYM_TRY_ALLOC(chain = ksym_arena_alloc(&unit->answers, count * sizeof(*chain)));
	for (struct ksym_line *line = chain; line < chain + count; line++) {
		if (!scope->described)
			KSYM_TRY(describe_scope(index, unit, scope));
		KSYM_TRY(ksym_line_table_describe(&unit->table, position, &unit->answers, line));
		line->function = scope->function;
		line->mangled = scope->mangled;
		position = &scope->call;
		scope = &scopes[scope->parent];
	}
	*query->out = (struct ksym_lines){ chain, count };
	return NULL;
}

static struct ksym_error *read_guarded(struct query query)
{
	struct unit *unit = query.unit;
	struct ksym_error *err;

	if (!unit->libdw.dw) {
		unit->die = (Dwarf_Die){ 0 };
		KSYM_TRY(ksym_libdw_open_unit(query.index->dwarf, unit->offset, &unit->libdw));
	}
	err = ksym_libdw_guard(&unit->libdw, read_chain, &query);
	if (err && ksym_error_code(err) == ENOMEM)
		ksym_libdw_close(&unit->libdw);
	return err;
}

/* Under the unit's lock. */
static struct ksym_error *find_in_unit(struct ksym_line_index *index, struct unit *unit,
				       uint64_t address, struct ksym_lines *out)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	const char *why = unit->damage;

	if (!why) {
		err = read_guarded((struct query){ index, unit, address, out });
		if (!err || ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		KSYM_TRY_ALLOC(why = ksym_arena_printf(
				       &unit->answers,
				       "%s: the debug information is damaged: unit 0x%" PRIx64
				       ": %s",
				       ksym_dwarf_elf(index->dwarf)->path, unit->offset,
				       ksym_error_message(err)));
	}
	/* A damaged function must not fail the unit, or results would depend on query order. */
	if (!unit->is_open)
		unit->damage = why;
	*out = (struct ksym_lines){ .why = why, .damaged = true };
	return NULL;
}

struct ksym_error *ksym_line_index_find(struct ksym_line_index *index, uint32_t section,
					uint64_t offset, struct ksym_lines *out)
{
	uint64_t address = ksym_dwarf_address(index->dwarf, section, offset);
	struct unit *unit = NULL;
	struct ksym_error *err;

	*out = (struct ksym_lines){ .why = "the debug information has no line for the address" };
	pthread_mutex_lock(&index->lock);
	err = find_unit(index, address, &unit);
	if (!unit && index->scan_damage)
		*out = (struct ksym_lines){ .why = index->scan_damage, .damaged = true };
	pthread_mutex_unlock(&index->lock);

	if (unit) {
		pthread_mutex_lock(&unit->lock);
		err = find_in_unit(index, unit, address, out);
		pthread_mutex_unlock(&unit->lock);
	}
	return err;
}
