// SPDX-License-Identifier: MIT
/* Reads /proc/kallsyms and /proc/modules, or copies of them, into a source. */
#include "kernel/source/sysfs.h"

#include "base/file.h"
#include "base/pages.h"
#include "btf/program.h"
#include "symtab/arch.h"
#include "symtab/kallsyms.h"
#include "symtab/proc_modules.h"

enum {
	/* Real lines average about 42 bytes, of which the name is a half or more. */
	SHORT_LINE = 32,
	LONG_LINE = 48,
	LARGEST_HINT = 64 << 20,
};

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

struct ksym_error *ksym_source_symlist(struct ksym_source *source, const char *owner,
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

/* The flags for one of nm's type letters, or -1 for a symbol that is no address. */
static int flags_of(char type, bool in_module)
{
	int global = type < 'a' ? KSYM_SYMBOL_GLOBAL : 0;

	if ((type | 0x20) == 't')
		return global;
	if (type == 'w' || type == 'W')
		return KSYM_SYMBOL_WEAK;
	if (in_module && strchr("bBdDgGsS", type))
		return KSYM_SYMBOL_DATA | KSYM_ENTRY_WRITABLE | global;
	return type == 'U' || type == 'N' ? -1 : KSYM_SYMBOL_DATA | global;
}

/* kallsyms calls a per-CPU variable absolute: in a module always, and on x86-64 before 6.15. */
static struct ksym_entries *list_for(struct ksym_symlist *symlist, char type)
{
	return (type | 0x20) == 'a' ? &symlist->per_cpu : &symlist->symbols;
}

/* Sorts the lines of kallsyms into one list for each owner. */
struct parser {
	struct ksym_source *source;
	size_t file_size;	      /* 0 if unknown */
	struct ksym_buf owner;	      /* of the line before */
	struct ksym_symlist *symlist; /* that owner's */
};

/* Reserves generously: growing would copy, and untouched pages cost nothing. */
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
	KSYM_TRY(ksym_source_symlist(parser->source, owner, &parser->symlist));
	return *owner || parser->symlist->symbols.len
		       ? NULL
		       : make_room(parser->symlist, parser->file_size);
}

/*
 * A livepatch keeps its whole symbol table, so kallsyms lists its imports, at their owners'
 * addresses. The type of a weak import is that of any weak symbol.
 */
static bool is_import(const struct ksym_symlist *core, const struct ksym_kallsyms_line *line)
{
	uint64_t text = core && line->type == 'w' ? ksym_symlist_text_start(core) : 0;

	if (line->type == 'u' || (line->name_len > 9 && !memcmp(line->name, ".klp.sym.", 9)))
		return true;
	return text && line->address >= text &&
	       line->address < ksym_symlist_find(core, &core->symbols, "_etext");
}

static struct ksym_error *add_line(void *context, const struct ksym_kallsyms_line *line)
{
	struct parser *parser = context;
	int flags = flags_of(line->type, line->owner_len);

	if (flags < 0 || ksym_name_is_marker(line->name, line->name_len) ||
	    (line->owner_len && is_import(parser->source->core, line)))
		return NULL;
	if (!parser->symlist || line->owner_len != parser->owner.len ||
	    (line->owner_len && memcmp(line->owner, parser->owner.data, line->owner_len) != 0))
		KSYM_TRY(change_owner(parser, line));
	return ksym_symlist_add(parser->symlist, list_for(parser->symlist, line->type), line->name,
				line->name_len,
				(struct ksym_entry){ line->address, .flags = (uint8_t)flags });
}

struct ksym_error *ksym_source_add_symbol(const struct ksym_source *source,
					  struct ksym_symlist *symlist, const char *name, char type,
					  struct ksym_entry entry)
{
	struct ksym_kallsyms_line line = { entry.address, name, .name_len = strlen(name),
					   .type = type };
	int flags = flags_of(type, symlist->kind == KSYM_SYMLIST_MODULE);

	if (flags < 0 || ksym_name_is_marker(name, line.name_len) ||
	    (symlist != source->core && is_import(source->core, &line)))
		return NULL;
	entry.flags = (uint8_t)flags;
	return ksym_symlist_add(symlist, list_for(symlist, type), name, line.name_len, entry);
}

static struct ksym_error *finish_parsing(const struct ksym_kallsyms_reader *reader,
					 struct ksym_error *err)
{
	struct parser *parser = reader->context;
	struct ksym_source *source = parser->source;

	ksym_buf_free(&parser->owner);
	if (err) {
		ksym_source_clear(source);
		return err;
	}

	if (source->core && !source->core->symbols.len)
		ksym_symlist_free(KSYM_TAKE(source->core));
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
	struct ksym_kallsyms_reader reader = { add_line, &(struct parser){ source, size } };

	return finish_parsing(&reader,
			      ksym_kallsyms_parse(bytes, size, source->paths.kallsyms, &reader));
}

/* Leaves `*fd` alone if the file cannot be opened. That is an error only if it is `named`. */
static struct ksym_error *open_list(const char *path, bool named, int *fd, struct stat *info,
				    struct ksym_error **problem)
{
	struct ksym_error *err =
		path ? ksym_file_open(path, named ? KSYM_FILE_ANY_KIND : 0, fd, info) : NULL;

	if (err && named)
		return err;
	if (err && ksym_error_code(err) == ENOENT)
		ksym_error_free(err);
	else
		*problem = err;
	return NULL;
}

static void set_size(void *context, uint64_t start, uint32_t size)
{
	struct ksym_entries *symbols = context;
	size_t index = ksym_entries_from(symbols, start);

	if (index < symbols->len && symbols->at[index].address == start)
		symbols->at[index].size = size;
}

/* kallsyms has no sizes, and code that it does not list may follow a BPF program. */
static void size_bpf_programs(struct ksym_source *source)
{
	struct ksym_symlist *programs = find_generator(source, "bpf");

	if (programs && ksym_source_has(source, KSYM_SOURCE_LIVE))
		ksym_bpf_each_loaded_function(set_size, &programs->symbols);
}

struct ksym_error *ksym_procfs_read_symbols(struct ksym_source *source)
{
	const struct ksym_source_paths *paths = &source->paths;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *problem = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct stat info;

	KSYM_TRY(open_list(paths->kallsyms, paths->kallsyms_named, &fd, &info, &problem));
	if (fd >= 0) {
		struct parser parser = { source, (size_t)info.st_size };
		struct ksym_kallsyms_reader reader = { add_line, &parser };

		problem = finish_parsing(&reader, ksym_kallsyms_read(fd, paths->kallsyms, &reader));
		source->fault_text = "it lists only modules";
		size_bpf_programs(source);
	}
	if (!problem)
		return NULL;

	KSYM_TRY_ALLOC(ksym_error_code(problem) != ENOMEM);
	ksym_source_clear(source);
	source->fault = ksym_error_code(problem) == KSYM_LIST_HIDDEN ? KSYM_REASON_HIDDEN
								     : KSYM_REASON_UNREADABLE;
	KSYM_TRY_ALLOC(source->fault_text = ksym_arena_strdup(
			       &source->arena, ksym_error_clause(problem, paths->kallsyms)));
	return NULL;
}

struct ksym_error *ksym_procfs_read_tail(struct ksym_source *source, uint64_t core_bytes)
{
	const char *path = source->paths.kallsyms;
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(ksym_file_open(path, 0, &fd, NULL));
	if (lseek(fd, (off_t)core_bytes, SEEK_SET) < 0)
		return ksym_error_os(errno, "%s", path);
	KSYM_TRY(ksym_file_load_fd(fd, path, KSYM_FILE_STRING, &text));
	if (text.size)
		KSYM_TRY(ksym_source_parse(source, text.data, text.size));
	size_bpf_programs(source);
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
		entry->state == KSYM_MODULE_LOADING || ksym_source_has(source, KSYM_SOURCE_LIVE);
	uint64_t end = ksym_add_saturated(entry->address, entry->size);

	if (!entry->address || !ksym_symlist_first_code(symlist, 0, UINT64_MAX))
		return true;
	if (!may_list_init && ksym_symlist_first_code(symlist, 0, entry->address))
		return false;
	return ksym_symlist_first_code(symlist, entry->address, end);
}

static int compare_addresses(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Whether a line contradicts kallsyms, also by putting its module where that has another. */
static struct ksym_error *is_of_another_time(const struct ksym_source *source,
					     const struct ksym_modules *list, bool *out)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(uint64_t) starts = { 0 };

	ksym_vec_for_each(symlist, &source->modules)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&starts, ksym_symlist_first_code(*symlist, 0, UINT64_MAX)));
	ksym_vec_sort(&starts, compare_addresses);

	ksym_vec_for_each(entry, &list->entries) {
		const struct ksym_symlist *symlist =
			ksym_source_module(source, ksym_module_name(entry->name).text);
		uint64_t own = ksym_symlist_first_code(symlist, entry->address, UINT64_MAX);
		size_t next = ksym_upper_bound_u64(starts.at, starts.len, entry->address - 1);

		*out |= !agrees_with_symbols(source, symlist, entry) ||
			(next < starts.len &&
			 starts.at[next] < (own ?: ksym_page_end(entry->address)));
	}
	return NULL;
}

static bool has_this_module(const struct ksym_symlist *symlist)
{
	return ksym_symlist_find(symlist, &symlist->symbols, "__this_module");
}

/*
 * The last module of a list that was cut between two lines, or NULL. kallsyms gives a module's
 * symbols in no order of address, so any of them may then cover a missing one. It lists modules in
 * the order of /proc/modules, and with CONFIG_KALLSYMS_ALL each has a __this_module.
 */
static struct ksym_symlist *find_cut_module(const struct ksym_source *source,
					    const struct ksym_modules *list)
{
	struct ksym_symlist *last =
		source->modules.len > 1 ? *ksym_vec_last(&source->modules) : NULL;
	size_t missing = 0;

	if (!last || source->generated.len)
		return NULL;
	ksym_vec_for_each(symlist, &source->modules) {
		if (*symlist != last && !has_this_module(*symlist))
			return NULL;
	}
	if (!has_this_module(last))
		return last;
	for (size_t i = list->entries.len; i--; missing++) {
		const struct ksym_symlist *listed =
			ksym_source_module(source, ksym_module_name(list->entries.at[i].name).text);

		if (listed)
			return listed == last && missing ? last : NULL;
	}
	return NULL;
}

static void drop_cut_module(struct ksym_source *source, const struct ksym_modules *list,
			    struct ksym_log *log)
{
	struct ksym_symlist *cut = find_cut_module(source, list);

	if (!cut)
		return;
	ksym_warn(log,
		  "%s: is cut short in the symbols of %s, so those are not used; copy it again",
		  source->paths.kallsyms, cut->name);
	cut->symbols.len = cut->per_cpu.len = 0;
}

struct ksym_error *ksym_procfs_read_modules(struct ksym_source *source, struct ksym_log *log)
{
	const struct ksym_source_paths *paths = &source->paths;
	KSYM_AUTO(ksym_modules_free) struct ksym_modules list = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *problem = NULL;
	KSYM_AUTO(ksym_closep) int fd = -1;
	bool stale = false;

	KSYM_TRY(open_list(paths->modules, paths->modules_named, &fd, NULL, &problem));
	if (fd >= 0)
		problem = ksym_modules_read(fd, paths->modules, &list);
	if (problem) {
		int code = ksym_error_code(problem);

		KSYM_TRY_ALLOC(code != ENOMEM);
		if (paths->modules_named || (code != KSYM_LIST_EMPTY && code != KSYM_LIST_HIDDEN))
			ksym_warn(log, "%s", ksym_error_message(problem));
	}

	if (ksym_source_has(source, KSYM_SOURCE_USER_SUPPLIED)) {
		KSYM_TRY(is_of_another_time(source, &list, &stale));
		drop_cut_module(source, &list, log);
	}
	if (stale)
		ksym_warn(
			log,
			"%s puts modules elsewhere than %s does; only the lines that agree are used",
			paths->modules, paths->kallsyms);

	ksym_vec_for_each(entry, &list.entries) {
		struct ksym_symlist *symlist =
			ksym_source_module(source, ksym_module_name(entry->name).text);

		/* In a stale file, a line may cover its module's symbols by chance. */
		if (!*entry->name || is_generator(entry->name) ||
		    (stale && !ksym_symlist_first_code(symlist, entry->address,
						       ksym_page_end(entry->address))))
			continue;
		KSYM_TRY(ksym_source_symlist(source, entry->name, &symlist));
		if (agrees_with_symbols(source, symlist, entry)) {
			symlist->base = entry->address;
			symlist->size = entry->size;
		}
	}
	return NULL;
}
