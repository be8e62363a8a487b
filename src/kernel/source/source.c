// SPDX-License-Identifier: MIT
#include "kernel/source/source.h"

#include "base/file.h"
#include "base/pages.h"
#include "find/sysroot.h"
#include "kernel/source/sysfs.h"
#include "symtab/arch.h"
#include "symtab/kallsyms.h"
#include "symtab/proc_modules.h"

enum {
	/* Real lines average about 42 bytes, of which the name is a half or more. */
	SHORT_LINE = 32,
	LONG_LINE = 48,
	LARGEST_HINT = 64 << 20,
};

/* Copies the path into the witness; without one, the tree's own file stands in. */
static struct ksym_error *keep_path(struct ksym_source *source, const char **path,
				    const char *in_tree)
{
	KSYM_AUTO(ksym_freep) char *made = NULL;

	if (!*path && source->paths.root)
		KSYM_TRY_ALLOC(made = ksym_path_under(source->paths.root, "%s", in_tree));
	if (*path || made)
		KSYM_TRY_ALLOC(*path = ksym_arena_strdup(&source->arena, made ?: *path));
	return NULL;
}

struct ksym_error *ksym_source_new(const struct ksym_source_paths *paths, struct ksym_source **out)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = calloc(1, sizeof(*source));

	KSYM_TRY_ALLOC(source);
	source->paths = *paths;
	source->fault = KSYM_REASON_NO_SYMBOLS;
	source->fault_text = "not found";
	KSYM_TRY(keep_path(source, &source->paths.kallsyms, "proc/kallsyms"));
	KSYM_TRY(keep_path(source, &source->paths.modules, "proc/modules"));

	if (paths->root) {
		KSYM_TRY(keep_path(source, &source->paths.root, ""));
		KSYM_TRY(ksym_sysfs_release(paths->root, &source->arena, &source->release));
		KSYM_TRY(ksym_sysfs_kernel_id(paths->root, &source->build_id));
	}
	*out = KSYM_TAKE(source);
	return NULL;
}

static void free_units(struct ksym_symlists *symlists)
{
	ksym_vec_for_each(symlist, symlists)
		ksym_symlist_free(*symlist);
	ksym_vec_free(symlists);
}

static void forget_lists(struct ksym_source *source)
{
	ksym_symlist_free(KSYM_TAKE(source->core));
	free_units(&source->modules);
	free_units(&source->generated);
	free_units(&source->former);
	ksym_index_free(&source->by_name);
	source->lists_read = source->symbols_read = false;
}

void ksym_source_free(struct ksym_source *source)
{
	if (!source)
		return;
	forget_lists(source);
	ksym_arena_free(&source->arena);
	free(source);
}

struct ksym_error *ksym_source_add(struct ksym_source *source, struct ksym_symlist *symlist)
{
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *owned = symlist;

	KSYM_TRY_ALLOC(symlist);
	if (symlist->kind == KSYM_SYMLIST_CORE) {
		ksym_symlist_free(source->core);
		source->core = KSYM_TAKE(owned);
		return NULL;
	}
	if (symlist->kind == KSYM_SYMLIST_GENERATED) {
		if (source->generated.len == KSYM_MAX_GENERATORS)
			return ksym_error_coded(EFBIG,
						"it has more than %d kinds of generated code",
						KSYM_MAX_GENERATORS);
		KSYM_TRY_ALLOC(ksym_vec_push(&source->generated, symlist));
		owned = NULL;
		return NULL;
	}

	if (ksym_source_module(source, symlist->name))
		return ksym_error_new("it has the module %s twice", symlist->name);
	KSYM_TRY_ALLOC(ksym_vec_reserve(&source->modules, source->modules.len + 1));
	KSYM_TRY_ALLOC(ksym_index_add(&source->by_name, ksym_hash_string(symlist->name), symlist));
	source->modules.at[source->modules.len++] = KSYM_TAKE(owned);
	return NULL;
}

struct ksym_symlist *ksym_source_module(const struct ksym_source *source, const char *name)
{
	uint64_t hash = ksym_hash_string(name);
	struct ksym_symlist *symlist;

	if (!source)
		return NULL;
	ksym_index_for_each(symlist, &source->by_name, hash)
		if (ksym_streq(symlist->name, name))
			return symlist;
	return NULL;
}

static bool is_generator(const char *owner)
{
	return ksym_streq(owner, "bpf") || ksym_starts_with(owner, "__builtin__");
}

static struct ksym_symlist *find_generator(const struct ksym_source *source, const char *name)
{
	ksym_vec_for_each(symlist, &source->generated)
		if (ksym_streq((*symlist)->name, name))
			return *symlist;
	return NULL;
}

static struct ksym_error *unit_of(struct ksym_source *source, const char *owner,
				  struct ksym_symlist **out)
{
	struct ksym_module_name name = ksym_module_name(owner);
	bool generated = is_generator(owner);
	struct ksym_symlist *symlist = !*owner	   ? source->core
				       : generated ? find_generator(source, name.text)
						   : ksym_source_module(source, name.text);

	if (!symlist) {
		if (*owner)
			symlist = ksym_symlist_new(generated ? KSYM_SYMLIST_GENERATED
							     : KSYM_SYMLIST_MODULE,
						   name.text);
		else
			symlist = ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux");
		KSYM_TRY(ksym_source_add(source, symlist));
	}
	*out = symlist;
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
struct parser {
	struct ksym_source *source;
	size_t file_size;	      /* 0 if unknown */
	struct ksym_buf owner;	      /* of the line before */
	struct ksym_symlist *symlist; /* that owner's */
};

/* Growing would copy, while room that is never touched costs nothing. */
static struct ksym_error *make_room(struct ksym_symlist *core, size_t file_size)
{
	size_t size = KSYM_MIN(file_size, (size_t)LARGEST_HINT);

	KSYM_TRY_ALLOC(ksym_buf_reserve(&core->names, size) &&
		       ksym_vec_reserve(&core->symbols, size / SHORT_LINE));
	ksym_pages_touch(core->names.data, size / 2);
	ksym_pages_touch(core->symbols.at, size / LONG_LINE * sizeof(struct ksym_entry));
	return NULL;
}

static struct ksym_error *change_owner(struct parser *parser, const struct ksym_kallsyms_line *line)
{
	const char *owner;

	parser->owner.len = 0;
	ksym_buf_put(&parser->owner, line->owner, line->owner_len);
	owner = ksym_buf_string(&parser->owner);
	KSYM_TRY_ALLOC(!parser->owner.failed);
	KSYM_TRY(unit_of(parser->source, owner, &parser->symlist));
	return *owner || parser->symlist->symbols.len
		       ? NULL
		       : make_room(parser->symlist, parser->file_size);
}

static struct ksym_error *deal_line(void *context, const struct ksym_kallsyms_line *line)
{
	struct parser *parser = context;
	int flags = flags_of(line->type);

	if (flags < 0 || ksym_name_is_marker(line->name, line->name_len))
		return NULL;
	if (!parser->symlist || line->owner_len != parser->owner.len ||
	    (line->owner_len && memcmp(line->owner, parser->owner.data, line->owner_len) != 0))
		KSYM_TRY(change_owner(parser, line));
	return ksym_symlist_add(parser->symlist, &parser->symlist->symbols, line->name,
				line->name_len,
				(struct ksym_entry){ line->address, .flags = (uint8_t)flags });
}

static struct ksym_error *finish_dealing(const struct ksym_kallsyms_reader *reader,
					 struct ksym_error *err)
{
	struct parser *parser = reader->context;
	struct ksym_source *source = parser->source;

	ksym_buf_free(&parser->owner);
	if (err) {
		forget_lists(source);
		return err;
	}

	if (source->core)
		ksym_symlist_sort(source->core);
	ksym_vec_for_each(symlist, &source->modules)
		ksym_symlist_sort(*symlist);
	ksym_vec_for_each(symlist, &source->generated)
		ksym_symlist_sort(*symlist);
	source->core_bytes = reader->core_bytes;
	source->cut_short = reader->lacks_etext;
	return NULL;
}

struct ksym_error *ksym_source_parse(struct ksym_source *source, const void *bytes, size_t size)
{
	struct ksym_kallsyms_reader reader = { deal_line, &(struct parser){ source, size } };

	return finish_dealing(&reader,
			      ksym_kallsyms_parse(bytes, size, source->paths.kallsyms, &reader));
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

static struct ksym_error *read_symbols(struct ksym_source *source)
{
	const struct ksym_source_paths *paths = &source->paths;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *unfit = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct stat info;

	KSYM_TRY(open_list(paths->kallsyms, paths->kallsyms_named, &fd, &info, &unfit));
	if (fd >= 0) {
		struct parser parser = { source, (size_t)info.st_size };
		struct ksym_kallsyms_reader reader = { deal_line, &parser };

		unfit = finish_dealing(&reader, ksym_kallsyms_read(fd, paths->kallsyms, &reader));
		source->fault_text = "it lists only modules";
	}
	if (!unfit)
		return NULL;

	KSYM_TRY_ALLOC(ksym_error_code(unfit) != ENOMEM);
	forget_lists(source);
	source->fault = ksym_error_code(unfit) == KSYM_LIST_HIDDEN ? KSYM_REASON_HIDDEN
								   : KSYM_REASON_UNREADABLE;
	KSYM_TRY_ALLOC(source->fault_text = ksym_arena_strdup(
			       &source->arena, ksym_error_clause(unfit, paths->kallsyms)));
	return NULL;
}

/*
 * Only init code lies apart from a module's base, and only while the module is loading. In the
 * running kernel, it may have finished between the reading of the two lists.
 */
static bool agrees_with_symbols(const struct ksym_source *source,
				const struct ksym_symlist *symlist,
				const struct ksym_modules_entry *entry)
{
	bool may_list_init =
		entry->state == KSYM_MODULE_LOADING || source->paths.kind == KSYM_SOURCE_RUNNING;
	uint64_t end = ksym_add_saturated(entry->address, entry->size);

	if (!entry->address || !ksym_symlist_first_code(symlist, 0, UINT64_MAX))
		return true;
	if (!may_list_init && ksym_symlist_first_code(symlist, 0, entry->address))
		return false;
	return ksym_symlist_first_code(symlist, entry->address, end);
}

static struct ksym_error *read_modules(struct ksym_source *source, struct ksym_log *log)
{
	const struct ksym_source_paths *paths = &source->paths;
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
			ksym_warn(log, "%s", ksym_error_message(unfit));
	}

	ksym_vec_for_each(entry, &list.entries) {
		struct ksym_symlist *symlist;

		if (!*entry->name || is_generator(entry->name))
			continue;
		KSYM_TRY(unit_of(source, entry->name, &symlist));
		if (agrees_with_symbols(source, symlist, entry)) {
			symlist->base = entry->address;
			symlist->size = entry->size;
		} else if (paths->kind == KSYM_SOURCE_SUPPLIED) {
			ksym_warn(
				log,
				"%s puts modules elsewhere than %s does; those lines are not used",
				paths->modules, paths->kallsyms);
		}
	}
	return NULL;
}

struct ksym_error *ksym_source_read(struct ksym_source *source, bool symbols, struct ksym_log *log)
{
	struct ksym_error *err = NULL;

	if (symbols ? source->symbols_read : source->lists_read)
		return NULL;
	if (symbols && source->paths.kallsyms)
		err = read_symbols(source);
	if (!err && source->paths.modules)
		err = read_modules(source, log);
	if (err) {
		forget_lists(source);
		return err;
	}
	source->lists_read = true;
	source->symbols_read = symbols;
	return NULL;
}

struct ksym_error *ksym_source_update(struct ksym_source *source, struct ksym_source *later)
{
	struct ksym_symlists generated = source->generated;
	KSYM_AUTO(ksym_index_free) struct ksym_index by_name = { 0 };

	KSYM_TRY_ALLOC(ksym_vec_reserve(&source->former, source->former.len + source->modules.len));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&source->modules, later->modules.len));
	ksym_vec_for_each(symlist, &later->modules) {
		struct ksym_symlist *known = ksym_source_module(source, (*symlist)->name);

		KSYM_TRY_ALLOC(ksym_index_add(
			&by_name, ksym_hash_string((*symlist)->name),
			known && ksym_symlist_equal(known, *symlist) ? known : *symlist));
	}

	ksym_index_free(&source->by_name);
	source->by_name = by_name;
	by_name = (struct ksym_index){ 0 };
	ksym_vec_for_each(symlist, &source->modules)
		if (ksym_source_module(source, (*symlist)->name) != *symlist)
			source->former.at[source->former.len++] = *symlist;
	source->modules.len = 0;
	ksym_vec_for_each(symlist, &later->modules) {
		struct ksym_symlist *kept = ksym_source_module(source, (*symlist)->name);

		source->modules.at[source->modules.len++] =
			kept == *symlist ? KSYM_TAKE(*symlist) : kept;
	}

	/* Images of generated code have copies of what they need. */
	source->generated = later->generated;
	later->generated = generated;
	return NULL;
}

struct ksym_error *ksym_source_root_of(const char *path, char **root)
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
