// SPDX-License-Identifier: MIT
/* Pieces from a kernel as it runs, or from the files that a guest shows. */
#include <sys/utsname.h>

#include "kernel/select.h"
#include "kernel/snapshot/format.h"
#include "kernel/source/sysfs.h"

enum {
	/* Loads come in bursts, and each uses up a reader. */
	MAX_READERS = 3,
	SKIP_STEP = 64 << 10,
};

/* /proc/kallsyms, on its way to just before the modules. */
struct reader {
	int fd; /* or -1 */
	uint64_t left;
};

struct ksym_module_watch {
	uint64_t core_bytes; /* where the modules start in /proc/kallsyms; 0 if it is hidden */
	struct reader readers[MAX_READERS]; /* the furthest first */
	size_t wanted;
};

static struct ksym_error *mark(struct ksym_symlist *symlist, const char *source,
			       enum ksym_trust trust)
{
	symlist->trust = trust;
	KSYM_TRY_ALLOC(!source || (symlist->source = strdup(source)));
	return NULL;
}

/* Gives the witness a core, and each module what sysfs knows of it. */
static struct ksym_error *complete(struct ksym_source *source, const char *label)
{
	/* A guest's mount shows it as it runs. A file that a flag names may be of any age. */
	enum ksym_trust trust =
		source->paths.kallsyms_named ? KSYM_TRUST_UNREFUTED : KSYM_TRUST_VERIFIED;

	if (!source->core) {
		KSYM_TRY(ksym_source_add(source, ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux")));
		source->core->reason = source->fault;
	}
	source->core->build_id = source->build_id;
	KSYM_TRY(mark(source->core, label, trust));

	ksym_vec_for_each(symlist, &source->generated)
		KSYM_TRY(mark(*symlist, label, trust));
	ksym_vec_for_each(symlist, &source->modules) {
		KSYM_TRY(mark(*symlist, label, trust));
		if (source->paths.root)
			KSYM_TRY(ksym_sysfs_module(source->paths.root, *symlist));
	}
	return NULL;
}

static struct ksym_error *take_first(const struct ksym_source_paths *paths, struct ksym_log *log,
				     struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = calloc(1, sizeof(*piece));

	KSYM_TRY_ALLOC(piece);
	piece->kind = KSYM_SNAPSHOT_FIRST;
	KSYM_TRY(ksym_source_new(paths, &piece->source));
	KSYM_TRY(ksym_source_read(piece->source, true, log));
	*out = KSYM_TAKE(piece);
	return NULL;
}

struct ksym_error *ksym_snapshot_take(struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = NULL;
	struct ksym_source *source;
	struct utsname names;

	KSYM_TRY(take_first(&(struct ksym_source_paths){ &ksym_running_source_ops, "/" }, NULL,
			    &piece));
	source = piece->source;
	if (!uname(&names))
		KSYM_TRY_ALLOC(source->machine = ksym_arena_strdup(&source->arena, names.machine));
	KSYM_TRY(complete(source, NULL));
	*out = KSYM_TAKE(piece);
	return NULL;
}

struct ksym_error *ksym_snapshot_take_guest(const struct ksym_symbol_opts *symbol_opts,
					    int32_t vmm_pid, struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = NULL;

	KSYM_TRY_ALLOC(piece = calloc(1, sizeof(*piece)));
	piece->kind = KSYM_SNAPSHOT_FIRST;
	KSYM_TRY(ksym_select_guest_source(symbol_opts, vmm_pid, &piece->source));
	KSYM_TRY(complete(piece->source, piece->source->paths.kallsyms));
	*out = KSYM_TAKE(piece);
	return NULL;
}

static struct ksym_snapshot_map core_map(const struct ksym_symlist *core)
{
	uint64_t end = ksym_symlist_find(core, &core->symbols, "_etext");
	struct ksym_snapshot_map map = { "_text", ksym_symlist_find(core, &core->symbols, "_text"),
					 .build_id = core->build_id };

	if (!map.start && core->symbols.len) {
		map.name = "_stext";
		map.start = ksym_symlist_text_start(core);
	}
	if (map.start)
		map.size = end > map.start ? end - map.start : UINT64_MAX - map.start;
	return map;
}

static struct ksym_snapshot_map module_map(const struct ksym_symlist *symlist)
{
	return (struct ksym_snapshot_map){ symlist->name, symlist->base,
					   symlist->base ? symlist->size : 0, symlist->build_id };
}

bool ksym_snapshot_map(const struct ksym_snapshot *snapshot, size_t index,
		       struct ksym_snapshot_map *out)
{
	const struct ksym_source *source = snapshot->source;
	const struct ksym_symlist *symlist;
	uint64_t text;

	if (snapshot->kind != KSYM_SNAPSHOT_FIRST) {
		if (index || !snapshot->symlist)
			return false;
		*out = module_map(snapshot->symlist);
		return true;
	}
	if (index > source->modules.len)
		return false;
	if (!index) {
		*out = core_map(source->core);
		return true;
	}

	symlist = source->modules.at[index - 1];
	*out = module_map(symlist);
	/* Like perf, start at .text where a GOT comes before it. */
	text = ksym_symlist_find(symlist, &symlist->sections, ".text");
	if (ksym_arch_from_uname(source->machine)->stubs_come_first &&
	    text - out->start < out->size) {
		out->size -= text - out->start;
		out->start = text;
	}
	return true;
}

struct ksym_error *ksym_module_watch_new(const struct ksym_snapshot *first,
					 struct ksym_module_watch **out)
{
	KSYM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct ksym_module_watch){ first->source->core_bytes, .wanted = 1 };
	for (size_t i = 0; i < MAX_READERS; i++)
		(*out)->readers[i].fd = -1;
	return NULL;
}

void ksym_module_watch_free(struct ksym_module_watch *watch)
{
	for (size_t i = 0; watch && i < MAX_READERS; i++)
		ksym_closep(&watch->readers[i].fd);
	free(watch);
}

static bool is_ready(const struct reader *reader)
{
	return reader->fd >= 0 && !reader->left;
}

/*
 * The kernel makes the lines of this file one by one as they are read. A reader that stops in the
 * core's last lines therefore sees, when it goes on, the modules as they are then. It must stop
 * well short: the kernel looks one line ahead, and remembers if it has found no module there.
 * False if it cannot go on.
 */
static bool skip_to_modules(const struct ksym_module_watch *watch, struct reader *reader)
{
	char text[KSYM_PAGE];

	if (reader->fd < 0 && watch->core_bytes) {
		ksym_error_free(ksym_file_open("/proc/kallsyms", 0, &reader->fd, NULL));
		reader->left = watch->core_bytes - KSYM_MIN(watch->core_bytes, sizeof(text));
	}
	for (size_t done = 0; reader->fd >= 0 && reader->left && done < SKIP_STEP;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			read(reader->fd, text, KSYM_MIN(reader->left, sizeof(text))));

		reader->left = got > 0 ? reader->left - (size_t)got : 0;
		done += sizeof(text);
	}
	return reader->fd >= 0;
}

bool ksym_module_watch_prepare(struct ksym_module_watch *watch)
{
	for (size_t i = 0; i < watch->wanted; i++) {
		if (!is_ready(&watch->readers[i]))
			return skip_to_modules(watch, &watch->readers[i]);
	}
	return false;
}

/* The descriptor of a reader that is ready, or -1. */
static int take_reader(struct ksym_module_watch *watch)
{
	struct reader *first = watch->readers;
	int fd;

	while (!is_ready(first) && skip_to_modules(watch, first))
		continue;
	fd = first->fd;
	memmove(first, first + 1, (MAX_READERS - 1) * sizeof(*first));
	first[MAX_READERS - 1].fd = -1;
	watch->wanted = MAX_READERS;
	return fd;
}

/* Appends the lines of one module. They stand together, and the newest module's come first. */
static struct ksym_error *read_lines_of(int fd, const char *module, struct ksym_buf *lines)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	char column[sizeof(struct ksym_module_name) + sizeof("\t[]\n")];
	size_t column_len = (size_t)snprintf(column, sizeof(column), "\t[%s]\n", module);

	for (;;) {
		const char *line, *end;
		ssize_t got;

		KSYM_TRY_ALLOC(ksym_buf_reserve(&text, KSYM_PAGE) && !lines->failed);
		got = read(fd, text.data + text.len, KSYM_PAGE);
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return NULL;
		text.len += (size_t)got;

		for (line = text.data;
		     (end = memchr(line, '\n', text.len - (size_t)(line - text.data)));
		     line = end + 1) {
			size_t len = (size_t)(end + 1 - line);

			if (len > column_len && !memcmp(end + 1 - column_len, column, column_len))
				ksym_buf_put(lines, line, len);
			else if (lines->len)
				return NULL;
		}
		text.len -= (size_t)(line - text.data);
		memmove(text.data, line, text.len);
	}
}

/* Replaces `*out` if the module is there. `lines` are its own in kallsyms, and may be empty. */
static struct ksym_error *describe_module(const char *name, const struct ksym_buf *lines,
					  struct ksym_symlist **out)
{
	KSYM_AUTO(ksym_source_freep) struct ksym_source *source = NULL;
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *symlist = NULL;
	const struct ksym_symlist *listed;
	uint64_t text;

	KSYM_TRY_ALLOC(!lines->failed && (symlist = ksym_symlist_new(KSYM_SYMLIST_MODULE, name)));
	KSYM_TRY(ksym_sysfs_module("/", symlist));

	KSYM_TRY(ksym_source_new(&(struct ksym_source_paths){ &ksym_running_source_ops, NULL,
							      "/proc/kallsyms", "/proc/modules" },
				 &source));
	if (lines->len)
		KSYM_TRY(ksym_error_only_nomem(ksym_source_parse(source, lines->data, lines->len)));
	KSYM_TRY(ksym_source_read(source, false, NULL));
	listed = ksym_source_module(source, name);
	text = ksym_symlist_find(symlist, &symlist->sections, ".text");

	/* It may have gone, and even come back elsewhere, between these reads. */
	if (!listed || !listed->base || (text && text - listed->base >= listed->size))
		return NULL;
	KSYM_TRY(ksym_symlist_copy_symbols(symlist, listed));
	symlist->trust = KSYM_TRUST_VERIFIED;
	ksym_symlist_freep(out);
	*out = KSYM_TAKE(symlist);
	return NULL;
}

/*
 * The symbols come first, as those of init code go as soon as it returns. But if they are far
 * off, the module may not last until then, and its sections and build id let its file name it.
 */
static struct ksym_error *read_module(struct ksym_module_watch *watch, const char *name,
				      struct ksym_symlist **out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf lines = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;

	if (!is_ready(watch->readers))
		KSYM_TRY(describe_module(name, &lines, out));
	fd = take_reader(watch);
	if (fd >= 0)
		KSYM_TRY(read_lines_of(fd, name, &lines));
	return describe_module(name, &lines, out);
}

struct ksym_error *ksym_snapshot_take_load(struct ksym_module_watch *watch, const char *module,
					   uint64_t time, struct ksym_snapshot **out)
{
	KSYM_AUTO(ksym_snapshot_freep)
	struct ksym_snapshot *piece = ksym_snapshot_new(KSYM_SNAPSHOT_LOAD, module, time);

	KSYM_TRY_ALLOC(piece);
	if (watch)
		KSYM_TRY(read_module(watch, piece->module.text, &piece->symlist));
	*out = KSYM_TAKE(piece);
	return NULL;
}

struct ksym_error *ksym_snapshot_take_unload(const char *module, uint64_t time,
					     struct ksym_snapshot **out)
{
	KSYM_TRY_ALLOC(*out = ksym_snapshot_new(KSYM_SNAPSHOT_UNLOAD, module, time));
	return NULL;
}
