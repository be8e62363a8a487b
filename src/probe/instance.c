// SPDX-License-Identifier: MIT
#include "probe/instance.h"

#include <dwarf.h>
#include <limits.h>

struct search {
	const char *function, *file;
	struct ksym_probe_instance current;
	struct ksym_probe_instances *out;
};

const char *ksym_dwarf_source_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

bool ksym_probe_path_matches(const char *path, const char *file)
{
	while (ksym_starts_with(file, "./"))
		file += 2;
	if (!path || !ksym_ends_with(path, file))
		return false;
	return strlen(path) == strlen(file) || path[strlen(path) - strlen(file) - 1] == '/';
}

/* With several ranges and no DW_AT_entry_pc, the compiler lists the entry's range first. */
static bool find_entry(Dwarf_Die *die, uint64_t *entry)
{
	Dwarf_Addr base, start, end;

	if (dwarf_entrypc(die, &start) && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
		return false;
	*entry = start;
	return start; /* the linker leaves 0 for code that it dropped */
}

uint32_t ksym_probe_entry_view(Dwarf_Die *die)
{
	Dwarf_Word view;

	if (dwarf_tag(die) == DW_TAG_subprogram)
		return 0;
	/* gcc may bind the parameters only at the next view, that of the first statement. */
	return ksym_dwarf_number(die, DW_AT_GNU_entry_view, &view) ? (uint32_t)view + 1
								   : KSYM_PROBE_LAST_VIEW;
}

static bool is_wanted(const struct search *search, Dwarf_Die *die)
{
	return (!search->function || ksym_dwarf_is_named(die, search->function)) &&
	       (!search->file ||
		ksym_probe_path_matches(ksym_dwarf_source_file(die), search->file));
}

/* `function` is the innermost one around `scope`, or NULL. */
static struct ksym_error *search_scope(struct search *search, Dwarf_Die *scope, Dwarf_Die *function,
				       int depth)
{
	struct ksym_probe_instance *current = &search->current;
	Dwarf_Die child;

	if (depth > KSYM_PROBE_MAX_DEPTH)
		return NULL;
	ksym_dwarf_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_namespace || tag == DW_TAG_lexical_block)
			KSYM_TRY(search_scope(search, &child, function, depth + 1));
		if (tag != (function ? DW_TAG_inlined_subroutine : DW_TAG_subprogram) ||
		    !find_entry(&child, &current->entry))
			continue;

		if (!function)
			current->outer = child;
		if (is_wanted(search, &child)) {
			current->die = child;
			current->inlined = function;
			current->caller = function ? *function : child;
			current->continues = function && dwarf_diename(function) &&
					     ksym_dwarf_is_named(&child, dwarf_diename(function));
			KSYM_TRY_ALLOC(ksym_vec_push(search->out, *current));
		}
		KSYM_TRY(search_scope(search, &child, &child, depth + 1));
	}
	return NULL;
}

/* A C unit lists at its top each function that it defines or inlines, unless LTO made it. */
static bool may_hold_function(Dwarf_Die *unit, const char *function)
{
	Dwarf_Die child;

	if (ksym_dwarf_is_named(unit, "<artificial>"))
		return true;
	ksym_dwarf_for_each_child(child, unit) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_namespace || tag == DW_TAG_imported_unit)
			return true;
		if (tag == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration) &&
		    ksym_dwarf_is_named(&child, function))
			return true;
	}
	return false;
}

static bool may_hold_file(Dwarf_Die *unit, const char *file)
{
	Dwarf_Files *files;
	size_t count;

	if (dwarf_getsrcfiles(unit, &files, &count))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (ksym_probe_path_matches(dwarf_filesrc(files, i, NULL, NULL), file))
			return true;
	}
	return false;
}

static bool next_unit(struct ksym_probe_debug *debug, Dwarf_CU **unit, Dwarf_Die *die)
{
	while (!dwarf_get_units(debug->libdw.dw, *unit, unit, NULL, NULL, die, NULL)) {
		if (dwarf_tag(die) == DW_TAG_compile_unit)
			return true;
	}
	return false;
}

struct ksym_error *ksym_probe_find_instances(struct ksym_probe_debug *debug, const char *function,
					     const char *file, struct ksym_probe_instances *out)
{
	struct search search = { function, file, { debug }, out };
	Dwarf_Die *die = &search.current.unit;
	bool is_kernel = debug->image->kind == KSYM_IMAGE_KERNEL;
	size_t before = out->len;

	/* Reading every unit's list of files is slow, and needless for a file that is a unit. */
	for (Dwarf_CU *unit = NULL; file && next_unit(debug, &unit, die);) {
		if (ksym_probe_path_matches(dwarf_diename(die), file))
			KSYM_TRY(search_scope(&search, die, NULL, 0));
	}
	if (out->len > before)
		return NULL;

	for (Dwarf_CU *unit = NULL; next_unit(debug, &unit, die);) {
		if (function ? !is_kernel || may_hold_function(die, function)
			     : may_hold_file(die, file))
			KSYM_TRY(search_scope(&search, die, NULL, 0));
	}
	return NULL;
}

static bool find_function(Dwarf_Die *scope, uint64_t pc, int depth, Dwarf_Die *out)
{
	Dwarf_Die child;

	ksym_dwarf_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_namespace && depth < KSYM_PROBE_MAX_DEPTH &&
		    find_function(&child, pc, depth + 1, out))
			return true;
		if (tag == DW_TAG_subprogram && dwarf_haspc(&child, pc) > 0) {
			*out = child;
			return true;
		}
	}
	return false;
}

bool ksym_probe_instance_at(struct ksym_probe_debug *debug, uint64_t pc,
			    struct ksym_probe_instance *out)
{
	struct ksym_probe_instance found = { debug };

	for (Dwarf_CU *unit = NULL; next_unit(debug, &unit, &found.unit);) {
		if (dwarf_haspc(&found.unit, pc) > 0 &&
		    find_function(&found.unit, pc, 0, &found.die) &&
		    find_entry(&found.die, &found.entry)) {
			found.outer = found.die;
			*out = found;
			return true;
		}
	}
	return false;
}

/* For one file: the first line of the last function that starts at or above a given line. */
struct owner {
	const char *file;
	int first_line;
};

KSYM_DEFINE_VEC(owners, struct owner);

static struct owner *owner_in(const struct owners *owners, const char *file)
{
	ksym_vec_for_each(owner, owners) {
		if (ksym_streq(owner->file, file))
			return owner;
	}
	return NULL;
}

struct ksym_error *ksym_probe_keep_owners(struct ksym_probe_instances *instances, uint32_t line)
{
	KSYM_AUTO(ksym_vec_free) struct owners owners = { 0 };
	size_t kept = 0;

	ksym_vec_for_each(instance, instances) {
		struct owner own = { ksym_dwarf_source_file(&instance->die) };
		struct owner *best = owner_in(&owners, own.file);

		if (!best) {
			KSYM_TRY_ALLOC(ksym_vec_push(&owners, own));
			best = ksym_vec_last(&owners);
		}
		if (!dwarf_decl_line(&instance->die, &own.first_line) &&
		    (uint32_t)own.first_line <= line)
			best->first_line = KSYM_MAX(best->first_line, own.first_line);
	}
	ksym_vec_for_each(instance, instances) {
		const struct owner *best =
			owner_in(&owners, ksym_dwarf_source_file(&instance->die));
		int first;

		if (best && !dwarf_decl_line(&instance->die, &first) && first == best->first_line)
			instances->at[kept++] = *instance;
	}
	instances->len = kept;
	return NULL;
}

/* The part of an instance's source in which its statements lie. */
struct source {
	const char *file;
	int first_line, end_line;
	struct ksym_probe_statements *out;
};

static struct ksym_error *add_statement(const struct source *source, const char *file, int line,
					uint64_t pc, uint32_t view, bool is_call)
{
	struct ksym_probe_statement statement = { pc, view, (uint32_t)line, is_call };

	if (file && line >= source->first_line && line < source->end_line &&
	    ksym_streq(file, source->file))
		KSYM_TRY_ALLOC(ksym_vec_push(source->out, statement));
	return NULL;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Addr address = UINT64_MAX;

	dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
	return address;
}

static struct ksym_error *add_rows(const struct source *source, Dwarf_Die *unit, uint64_t start,
				   uint64_t end)
{
	Dwarf_Lines *rows;
	size_t count, low = 0;
	uint32_t view = 0;

	if (dwarf_getsrclines(unit, &rows, &count))
		return NULL;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (row_address(rows, middle) < start)
			low = middle + 1;
		else
			high = middle;
	}

	for (size_t i = low; i < count && row_address(rows, i) < end; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		bool begins, ends;
		int line;

		if (i > low && row_address(rows, i - 1) != row_address(rows, i))
			view = 0;
		if (dwarf_lineendsequence(row, &ends) || ends)
			continue;
		if (!dwarf_linebeginstatement(row, &begins) && begins && !dwarf_lineno(row, &line))
			KSYM_TRY(add_statement(source, dwarf_linesrc(row, NULL, NULL), line,
					       row_address(rows, i), view, false));
		view++;
	}
	return NULL;
}

static struct ksym_error *add_calls(const struct source *source, Dwarf_Files *files,
				    Dwarf_Die *scope, int depth)
{
	Dwarf_Word file, line;
	Dwarf_Die child;
	uint64_t entry;

	ksym_dwarf_for_each_child(child, scope) {
		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < KSYM_PROBE_MAX_DEPTH)
			KSYM_TRY(add_calls(source, files, &child, depth + 1));
		if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && find_entry(&child, &entry) &&
		    ksym_dwarf_number(&child, DW_AT_call_file, &file) &&
		    ksym_dwarf_number(&child, DW_AT_call_line, &line))
			KSYM_TRY(add_statement(source, dwarf_filesrc(files, file, NULL, NULL),
					       (int)line, entry, ksym_probe_entry_view(&child),
					       true));
	}
	return NULL;
}

/* An inlined function's addresses also have rows of its callers, which may be further down. */
static void end_before(struct source *source, Dwarf_Die *caller)
{
	const char *file = ksym_dwarf_source_file(caller);
	int line;

	if (file && ksym_streq(file, source->file) && !dwarf_decl_line(caller, &line) &&
	    line > source->first_line)
		source->end_line = KSYM_MIN(source->end_line, line);
}

struct ksym_error *ksym_probe_find_statements(struct ksym_probe_instance *instance,
					      struct ksym_probe_statements *out)
{
	struct source source = { ksym_dwarf_source_file(&instance->die), 0, INT_MAX, out };
	Dwarf_Addr base, start, end;
	Dwarf_Files *files;

	out->len = 0;
	if (!source.file || dwarf_decl_line(&instance->die, &source.first_line) ||
	    dwarf_getsrcfiles(&instance->unit, &files, NULL))
		return NULL;

	end_before(&source, &instance->outer);
	if (instance->inlined)
		end_before(&source, &instance->caller);

	for (ptrdiff_t next = 0;
	     (next = dwarf_ranges(&instance->die, next, &base, &start, &end)) > 0;)
		KSYM_TRY(add_rows(&source, &instance->unit, start, end));
	/* gcc may put an inlined function's first statements just before its first range. */
	if (dwarf_haspc(&instance->die, instance->entry) <= 0)
		KSYM_TRY(add_rows(&source, &instance->unit, instance->entry, instance->entry + 1));
	return add_calls(&source, files, &instance->die, 0);
}
