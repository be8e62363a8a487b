// SPDX-License-Identifier: MIT
#include "kernel/witness.h"

#include "base/file.h"
#include "base/pages.h"
#include "kernel/sysfs.h"
#include "locate/path.h"
#include "symbols/arch.h"
#include "symbols/kallsyms.h"
#include "symbols/modules.h"

enum {
	/* Real lines average about 42 bytes, of which the name is a half or more. */
	SHORT_LINE = 32,
	LONG_LINE = 48,
	LARGEST_HINT = 64 << 20,
};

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

static struct ksym_unit *find_generator(const struct ksym_witness *witness, const char *name)
{
	ksym_vec_for_each(unit, &witness->generated)
		if (ksym_streq((*unit)->name, name))
			return *unit;
	return NULL;
}

static struct ksym_error *unit_of(struct ksym_witness *witness, const char *owner,
				  struct ksym_unit **out)
{
	struct ksym_module_name name = ksym_module_name(owner);
	bool generated = is_generator(owner);
	struct ksym_unit *unit = !*owner     ? witness->core
				 : generated ? find_generator(witness, name.text)
					     : ksym_witness_module(witness, name.text);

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
	int global = type < 'a' ? KSYM_SYMBOL_GLOBAL : 0;

	if ((type | 0x20) == 't')
		return global;
	if (type == 'w' || type == 'W')
		return KSYM_SYMBOL_WEAK;
	return strchr("aAUN", type) ? -1 : KSYM_SYMBOL_DATA | global;
}

/* Deals the lines of a list out to the witness's units. */
struct dealer {
	struct ksym_witness *witness;
	size_t file_size;	/* 0 if unknown */
	struct ksym_buf owner;	/* of the line before */
	struct ksym_unit *unit; /* that owner's */
};

/* Growing would copy, while room that is never touched costs nothing. */
static struct ksym_error *make_room(struct ksym_unit *core, size_t file_size)
{
	size_t size = KSYM_MIN(file_size, (size_t)LARGEST_HINT);

	KSYM_TRY_ALLOC(ksym_buf_reserve(&core->names, size) &&
		       ksym_vec_reserve(&core->symbols, size / SHORT_LINE));
	ksym_pages_touch(core->names.data, size / 2);
	ksym_pages_touch(core->symbols.at, size / LONG_LINE * sizeof(struct ksym_entry));
	return NULL;
}

static struct ksym_error *change_owner(struct dealer *dealer, const struct ksym_kallsyms_line *line)
{
	const char *owner;

	dealer->owner.len = 0;
	ksym_buf_put(&dealer->owner, line->owner, line->owner_len);
	owner = ksym_buf_string(&dealer->owner);
	KSYM_TRY_ALLOC(!dealer->owner.failed);
	KSYM_TRY(unit_of(dealer->witness, owner, &dealer->unit));
	return *owner || dealer->unit->symbols.len ? NULL
						   : make_room(dealer->unit, dealer->file_size);
}

static struct ksym_error *deal_line(void *context, const struct ksym_kallsyms_line *line)
{
	struct dealer *dealer = context;
	int flags = flags_of(line->type);

	if (flags < 0 || ksym_name_is_marker(line->name, line->name_len))
		return NULL;
	if (!dealer->unit || line->owner_len != dealer->owner.len ||
	    (line->owner_len && memcmp(line->owner, dealer->owner.data, line->owner_len) != 0))
		KSYM_TRY(change_owner(dealer, line));
	return ksym_unit_add(dealer->unit, &dealer->unit->symbols, line->name, line->name_len,
			     (struct ksym_entry){ line->address, .flags = (uint8_t)flags });
}

static struct ksym_error *finish_dealing(const struct ksym_kallsyms_reader *reader,
					 struct ksym_error *err)
{
	struct dealer *dealer = reader->context;
	struct ksym_witness *witness = dealer->witness;

	ksym_buf_free(&dealer->owner);
	if (err) {
		forget_lists(witness);
		return err;
	}

	if (witness->core)
		ksym_unit_sort(witness->core);
	ksym_vec_for_each(unit, &witness->modules)
		ksym_unit_sort(*unit);
	ksym_vec_for_each(unit, &witness->generated)
		ksym_unit_sort(*unit);
	witness->core_bytes = reader->core_bytes;
	witness->cut_short = reader->lacks_etext;
	return NULL;
}

struct ksym_error *ksym_witness_parse(struct ksym_witness *witness, const void *bytes, size_t size)
{
	struct ksym_kallsyms_reader reader = { deal_line, &(struct dealer){ witness, size } };

	return finish_dealing(&reader,
			      ksym_kallsyms_parse(bytes, size, witness->paths.kallsyms, &reader));
}

/* Leaves `fd` alone if the file is unfit, or is not there and need not be. */
static struct ksym_error *open_list(const char *path, bool named, int *fd, struct stat *info,
				    struct ksym_error **unfit)
{
	struct ksym_error *err = ksym_file_open(path, named ? KSYM_FILE_ANY_KIND : 0, fd, info);

	if (err && named)
		return err;
	if (err && ksym_error_code(err) == ENOENT)
		ksym_error_free(err);
	else
		*unfit = err;
	return NULL;
}

static struct ksym_error *read_symbols(struct ksym_witness *witness)
{
	const struct ksym_witness_paths *paths = &witness->paths;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *unfit = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct stat info;

	KSYM_TRY(open_list(paths->kallsyms, paths->kallsyms_named, &fd, &info, &unfit));
	if (fd >= 0) {
		struct dealer dealer = { witness, (size_t)info.st_size };
		struct ksym_kallsyms_reader reader = { deal_line, &dealer };

		unfit = finish_dealing(&reader, ksym_kallsyms_read(fd, paths->kallsyms, &reader));
		witness->fault_text = "it lists only modules";
	}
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

/*
 * Only init code lies apart from a module's base, and only while the module is loading. In the
 * running kernel, it may have finished between the reading of the two lists.
 */
static bool agrees_with_symbols(const struct ksym_witness *witness, const struct ksym_unit *unit,
				const struct ksym_modules_entry *entry)
{
	bool may_list_init =
		entry->state == KSYM_MODULE_LOADING || witness->paths.kind == KSYM_WITNESS_RUNNING;
	uint64_t end = ksym_add_saturated(entry->address, entry->size);

	if (!entry->address || !ksym_unit_first_code(unit, 0, UINT64_MAX))
		return true;
	if (!may_list_init && ksym_unit_first_code(unit, 0, entry->address))
		return false;
	return ksym_unit_first_code(unit, entry->address, end);
}

static struct ksym_error *read_modules(struct ksym_witness *witness, struct ksym_notes *notes)
{
	const struct ksym_witness_paths *paths = &witness->paths;
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *unfit = NULL;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(open_list(paths->modules, paths->modules_named, &fd, NULL, &unfit));
	if (fd >= 0)
		unfit = ksym_file_load_fd(fd, paths->modules, KSYM_FILE_UNPACK, &blob);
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
		if (agrees_with_symbols(witness, unit, entry)) {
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
