// SPDX-License-Identifier: MIT
#include "kernel/witness.h"

#include "kernel/shelf.h"
#include "kernel/sysfs.h"
#include "locate/path.h"
#include "symbols/arch.h"
#include "symbols/kallsyms.h"
#include "symbols/modules.h"

/* Copies the path into the witness; without one, the tree's own file stands in. */
static struct ksym_error *keep_path(struct ksym_witness *witness, const char **path,
				    const char *in_tree)
{
	KSYM_AUTO(ksym_freep) char *made = NULL;

	if (!*path && witness->paths.root)
		KSYM_TRY_ALLOC(made = ksym_path_under(witness->paths.root, "%s", in_tree));
	if (*path || made)
		KSYM_TRY_ALLOC(*path = ksym_arena_strdup(&witness->arena, made ?: *path));
	return NULL;
}

struct ksym_error *ksym_witness_new(const struct ksym_witness_paths *paths,
				    struct ksym_witness **out)
{
	KSYM_AUTO(ksym_witness_freep) struct ksym_witness *witness = calloc(1, sizeof(*witness));

	KSYM_TRY_ALLOC(witness);
	witness->paths = *paths;
	witness->fault = KSYM_REASON_NO_SYMBOLS;
	witness->fault_text = "not found";
	KSYM_TRY(keep_path(witness, &witness->paths.kallsyms, "proc/kallsyms"));
	KSYM_TRY(keep_path(witness, &witness->paths.modules, "proc/modules"));

	if (paths->root) {
		KSYM_TRY(keep_path(witness, &witness->paths.root, ""));
		KSYM_TRY(ksym_sysfs_release(paths->root, &witness->arena, &witness->release));
		KSYM_TRY(ksym_sysfs_kernel_id(paths->root, &witness->build_id));
	}
	*out = KSYM_TAKE(witness);
	return NULL;
}

static void free_units(struct ksym_unit_list *units)
{
	ksym_vec_for_each(unit, units)
		ksym_unit_free(*unit);
	ksym_vec_free(units);
}

static void forget_lists(struct ksym_witness *witness)
{
	ksym_unit_free(KSYM_TAKE(witness->core));
	free_units(&witness->modules);
	free_units(&witness->generated);
	free_units(&witness->former);
	ksym_index_free(&witness->by_name);
	witness->lists_read = witness->symbols_read = false;
}

void ksym_witness_free(struct ksym_witness *witness)
{
	if (!witness)
		return;
	forget_lists(witness);
	ksym_arena_free(&witness->arena);
	free(witness);
}

struct ksym_error *ksym_witness_add(struct ksym_witness *witness, struct ksym_unit *unit)
{
	KSYM_AUTO(ksym_unit_freep) struct ksym_unit *owned = unit;

	KSYM_TRY_ALLOC(unit);
	if (unit->kind == KSYM_UNIT_CORE) {
		ksym_unit_free(witness->core);
		witness->core = KSYM_TAKE(owned);
		return NULL;
	}
	if (unit->kind == KSYM_UNIT_GENERATED) {
		if (witness->generated.len == KSYM_MAX_GENERATORS)
			return ksym_error_coded(EFBIG,
						"it has more than %d kinds of generated code",
						KSYM_MAX_GENERATORS);
		KSYM_TRY_ALLOC(ksym_vec_push(&witness->generated, unit));
		owned = NULL;
		return NULL;
	}

	if (ksym_witness_module(witness, unit->name))
		return ksym_error_new("it has the module %s twice", unit->name);
	KSYM_TRY_ALLOC(ksym_vec_reserve(&witness->modules, witness->modules.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&witness->by_name, ksym_hash_string(unit->name), unit));
	witness->modules.at[witness->modules.len++] = KSYM_TAKE(owned);
	return NULL;
}

struct ksym_unit *ksym_witness_module(const struct ksym_witness *witness, const char *name)
{
	uint64_t hash = ksym_hash_string(name);
	struct ksym_unit *unit;

	if (!witness)
		return NULL;
	ksym_index_for_each(unit, &witness->by_name, hash)
		if (ksym_streq(unit->name, name))
			return unit;
	return NULL;
}

static bool is_generator(const char *owner)
{
	return ksym_streq(owner, "bpf") || ksym_starts_with(owner, "__builtin__");
}

static struct ksym_error *unit_of(struct ksym_witness *witness, const char *owner,
				  struct ksym_unit **out)
{
	struct ksym_module_name name = ksym_module_name(owner);
	bool generated = is_generator(owner);
	struct ksym_unit *unit =
		generated || !*owner ? NULL : ksym_witness_module(witness, name.text);

	if (!unit) {
		if (*owner)
			unit = ksym_unit_new(generated ? KSYM_UNIT_GENERATED : KSYM_UNIT_MODULE,
					     name.text);
		else
			unit = ksym_unit_new(KSYM_UNIT_CORE, "vmlinux");
		KSYM_TRY(ksym_witness_add(witness, unit));
	}
	*out = unit;
	return NULL;
}

/* The flags for one of nm's letters, or -1 for a constant or another thing with no place. */
static int flags_of(char type)
{
	switch (type) {
	case 't':
		return 0;
	case 'T':
		return KSYM_SYMBOL_GLOBAL;
	case 'w':
	case 'W':
		return KSYM_SYMBOL_WEAK;
	case 'a':
	case 'A':
	case 'U':
	case 'N':
		return -1;
	default:
		return KSYM_SYMBOL_DATA | (type < 'a' ? KSYM_SYMBOL_GLOBAL : 0);
	}
}

static struct ksym_error *add_symbols(struct ksym_witness *witness,
				      const struct ksym_kallsyms *list)
{
	KSYM_AUTO(ksym_freep) struct ksym_unit **units = calloc(list->owners.len, sizeof(void *));

	KSYM_TRY_ALLOC(units);
	ksym_vec_for_each(line, &list->entries) {
		struct ksym_unit **unit = &units[line->owner];
		int flags = flags_of(line->type);

		if (flags < 0 || ksym_name_is_marker(line->name, line->name_len))
			continue;
		if (!*unit)
			KSYM_TRY(unit_of(witness, list->owners.at[line->owner], unit));
		KSYM_TRY(ksym_unit_add(
			*unit, &(*unit)->symbols, line->name, line->name_len,
			(struct ksym_entry){ line->address, .flags = (uint8_t)flags }));
	}
	for (size_t i = 0; i < list->owners.len; i++)
		if (units[i])
			ksym_unit_sort(units[i]);
	return NULL;
}

/* The kernel lists its own symbols first, and only the others have a column after a tab. */
static size_t core_length(const char *text, size_t size)
{
	const char *end = memchr(text, '\t', size);

	if (!end)
		return size;
	end = memrchr(text, '\n', (size_t)(end - text));
	return end ? (size_t)(end - text) + 1 : 0;
}

struct ksym_error *ksym_witness_parse(struct ksym_witness *witness, const void *bytes, size_t size)
{
	KSYM_AUTO(ksym_kallsyms_free) struct ksym_kallsyms list = { 0 };

	KSYM_TRY(ksym_kallsyms_parse(bytes, size, witness->paths.kallsyms, &list));
	KSYM_TRY(add_symbols(witness, &list));
	witness->core_bytes = core_length(bytes, size);
	witness->cut_short = list.lacks_etext;
	return NULL;
}

/* Leaves the blob without data if the file is not there, and need not be. */
static struct ksym_error *load_list(const char *path, bool named, struct ksym_blob *out,
				    struct ksym_error **unfit)
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_error *err = ksym_file_open(path, named ? KSYM_FILE_ANY_KIND : 0, &fd, NULL);

	if (err && named)
		return err;
	if (err && ksym_error_code(err) == ENOENT)
		ksym_error_free(err);
	else
		*unfit = err ?: ksym_file_load_fd(fd, path, KSYM_FILE_UNPACK, out);
	return NULL;
}

static struct ksym_error *read_symbols(struct ksym_witness *witness)
{
	const struct ksym_witness_paths *paths = &witness->paths;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *unfit = NULL;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };

	KSYM_TRY(load_list(paths->kallsyms, paths->kallsyms_named, &blob, &unfit));
	if (blob.data)
		unfit = ksym_witness_parse(witness, blob.data, blob.size);
	if (blob.data && !unfit)
		witness->fault_text = "it lists only modules";
	if (!unfit)
		return NULL;

	KSYM_TRY_ALLOC(ksym_error_code(unfit) != ENOMEM);
	forget_lists(witness);
	witness->fault = ksym_error_code(unfit) == KSYM_LIST_HIDDEN ? KSYM_REASON_HIDDEN
								    : KSYM_REASON_UNREADABLE;
	KSYM_TRY_ALLOC(witness->fault_text = ksym_arena_strdup(
			       &witness->arena, ksym_error_clause(unfit, paths->kallsyms)));
	return NULL;
}

/* Only init code lies apart from a module's base, and only while the module is loading. */
static bool agrees_with_symbols(const struct ksym_unit *unit,
				const struct ksym_modules_entry *entry)
{
	uint64_t end = ksym_add_saturated(entry->address, entry->size);

	if (!entry->address || !ksym_unit_first_code(unit, 0, UINT64_MAX))
		return true;
	if (entry->state != KSYM_MODULE_LOADING && ksym_unit_first_code(unit, 0, entry->address))
		return false;
	return ksym_unit_first_code(unit, entry->address, end);
}

static struct ksym_error *read_modules(struct ksym_witness *witness, struct ksym_notes *notes)
{
	const struct ksym_witness_paths *paths = &witness->paths;
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *unfit = NULL;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };

	KSYM_TRY(load_list(paths->modules, paths->modules_named, &blob, &unfit));
	if (blob.data)
		unfit = ksym_modules_parse(blob.data, blob.size, paths->modules, &list);
	if (unfit) {
		int code = ksym_error_code(unfit);

		KSYM_TRY_ALLOC(code != ENOMEM);
		if (paths->modules_named || (code != KSYM_LIST_EMPTY && code != KSYM_LIST_HIDDEN))
			ksym_warn(notes, "%s", ksym_error_message(unfit));
	}

	ksym_vec_for_each(entry, &list.entries) {
		struct ksym_unit *unit;

		if (!*entry->name || is_generator(entry->name))
			continue;
		KSYM_TRY(unit_of(witness, entry->name, &unit));
		if (agrees_with_symbols(unit, entry)) {
			unit->base = entry->address;
			unit->size = entry->size;
		} else if (paths->kind == KSYM_WITNESS_SUPPLIED) {
			ksym_warn(
				notes,
				"%s puts modules elsewhere than %s does; those lines are not used",
				paths->modules, paths->kallsyms);
		}
	}
	return NULL;
}

struct ksym_error *ksym_witness_read(struct ksym_witness *witness, bool symbols,
				     struct ksym_notes *notes)
{
	struct ksym_error *err = NULL;

	if (symbols ? witness->symbols_read : witness->lists_read)
		return NULL;
	if (symbols && witness->paths.kallsyms)
		err = read_symbols(witness);
	if (!err && witness->paths.modules)
		err = read_modules(witness, notes);
	if (err) {
		forget_lists(witness);
		return err;
	}
	witness->lists_read = true;
	witness->symbols_read = symbols;
	return NULL;
}

struct ksym_error *ksym_witness_update(struct ksym_witness *witness, struct ksym_witness *later)
{
	struct ksym_unit_list generated = witness->generated;
	KSYM_AUTO(ksym_index_free) struct ksym_index by_name = { 0 };

	KSYM_TRY_ALLOC(
		ksym_vec_reserve(&witness->former, witness->former.len + witness->modules.len));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&witness->modules, later->modules.len));
	ksym_vec_for_each(unit, &later->modules) {
		struct ksym_unit *known = ksym_witness_module(witness, (*unit)->name);

		KSYM_TRY_ALLOC(
			ksym_index_add(&by_name, ksym_hash_string((*unit)->name),
				       known && ksym_unit_equal(known, *unit) ? known : *unit));
	}

	ksym_index_free(&witness->by_name);
	witness->by_name = by_name;
	by_name = (struct ksym_index){ 0 };
	ksym_vec_for_each(unit, &witness->modules)
		if (ksym_witness_module(witness, (*unit)->name) != *unit)
			witness->former.at[witness->former.len++] = *unit;
	witness->modules.len = 0;
	ksym_vec_for_each(unit, &later->modules) {
		struct ksym_unit *kept = ksym_witness_module(witness, (*unit)->name);

		witness->modules.at[witness->modules.len++] =
			kept == *unit ? KSYM_TAKE(*unit) : kept;
	}

	/* Images of generated code have copies of what they need. */
	witness->generated = later->generated;
	later->generated = generated;
	return NULL;
}

struct ksym_error *ksym_witness_root_of(const char *path, char **root)
{
	const char *name = ksym_basename(path);
	size_t len = (size_t)(name - path), proc = strlen("proc/");

	*root = NULL;
	if (!ksym_starts_with(name, "kallsyms") || len < proc ||
	    memcmp(name - proc, "proc/", proc) || (len > proc && path[len - proc - 1] != '/'))
		return NULL;

	len -= proc;
	KSYM_TRY_ALLOC(*root = len ? strndup(path, KSYM_MAX(len - 1, 1U)) : strdup("."));
	return NULL;
}
