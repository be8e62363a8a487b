// SPDX-License-Identifier: MIT
#include "kernel/source/sysfs.h"

#include <ctype.h>

#include "base/file.h"
#include "base/path.h"
#include "elf/file.h"
#include "symtab/banner.h"
#include "symtab/kallsyms.h"

enum {
	/* Enough of /proc/kallsyms to get past the per-CPU offsets that may come before _text. */
	KALLSYMS_HEAD = 64 << 10,
};

/* Frees `path`. The blob stays empty if the file cannot be read. */
static struct ksym_error *load(char *path, struct ksym_blob *out)
{
	KSYM_AUTO(ksym_freep) char *owned = path;

	KSYM_TRY_ALLOC(owned);
	return ksym_error_only_nomem(ksym_file_load(owned, 0, out));
}

static struct ksym_error *load_build_id(char *path, struct ksym_build_id *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob notes = { 0 };

	KSYM_TRY(load(path, &notes));
	*out = notes.size ? ksym_build_id_from_notes(notes.data, notes.size)
			  : (struct ksym_build_id){ 0 };
	return NULL;
}

struct ksym_error *ksym_procfs_identify(struct ksym_source *source)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob version = { 0 };
	const char *root = source->paths.root, *start;
	size_t len;

	if (!root)
		return NULL;
	KSYM_TRY(load(ksym_path_under(root, "proc/version"), &version));
	len = ksym_banner_release((const char *)version.data, version.size, &start);
	if (len)
		KSYM_TRY_ALLOC(source->release = ksym_arena_strndup(&source->arena, start, len));
	return load_build_id(ksym_path_under(root, "sys/kernel/notes"), &source->build_id);
}

static struct ksym_error *add_section(struct ksym_symlist *module, const char *dir,
				      const char *name)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
	struct ksym_text text;
	struct ksym_entry section = { 0 };
	struct ksym_text_line line;

	KSYM_TRY(load(ksym_format("%s/%s", dir, name), &blob));
	text = ksym_text_over(blob.data, blob.size);
	if (!ksym_text_next_line(&text, &line) || !ksym_text_hex(&line, &section.address) ||
	    !section.address)
		return NULL;
	return ksym_symlist_add(module, &module->sections, name, strlen(name), section);
}

struct ksym_error *ksym_sysfs_module(const char *root, struct ksym_symlist *module)
{
	KSYM_AUTO(ksym_freep)
	char *dir = ksym_path_under(root, "sys/module/%s/sections", module->name);
	KSYM_AUTO(closedirp) DIR *sections = NULL;

	KSYM_TRY_ALLOC(dir);
	KSYM_TRY(load_build_id(
		ksym_path_under(root, "sys/module/%s/notes/.note.gnu.build-id", module->name),
		&module->build_id));

	KSYM_TRY(ksym_folder_open(dir, &sections));
	for (struct dirent *entry; sections && (entry = readdir(sections));)
		if (entry->d_type != DT_DIR)
			KSYM_TRY(add_section(module, dir, entry->d_name));
	ksym_symlist_sort(module);
	return NULL;
}

struct search {
	const char *name;
	uint64_t address;
};

static struct ksym_error *match_line(void *context, const struct ksym_kallsyms_line *line)
{
	struct search *search = context;

	if (!search->address && ksym_kallsyms_is(line, search->name))
		search->address = line->address;
	return NULL;
}

struct ksym_error *ksym_procfs_address(const char *root, const char *symbol, uint64_t *out)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_path_under(root, "proc/kallsyms");
	KSYM_AUTO(ksym_freep) char *head = malloc(KALLSYMS_HEAD);
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct search search = { symbol };
	struct ksym_kallsyms_reader reader = { match_line, &search };
	size_t size = 0;

	KSYM_TRY_ALLOC(path && head);
	KSYM_TRY(ksym_error_only_nomem(ksym_file_open(path, 0, &fd, NULL)));
	for (ssize_t got; fd >= 0 && (got = read(fd, head + size, KALLSYMS_HEAD - size)) > 0;)
		size += (size_t)got;
	while (size && head[size - 1] != '\n')
		size--;

	KSYM_TRY(ksym_error_only_nomem(ksym_kallsyms_parse(head, size, path, &reader)));
	*out = search.address;
	return NULL;
}

/*
 * A folder in sysfs has the time at which it was first looked up, as udev and lsmod do, which is no
 * earlier than the load. /proc/modules lists the newest first, so one old folder dates all the
 * rest.
 */
struct ksym_error *ksym_sysfs_modules_before(uint64_t time, struct ksym_modules *out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob list = { 0 };
	bool is_old = false;
	size_t kept = 0;

	KSYM_TRY(load(strdup("/proc/modules"), &list));
	if (!list.size)
		return NULL;
	KSYM_TRY(ksym_error_only_nomem(
		ksym_modules_parse(list.data, list.size, "/proc/modules", out)));
	ksym_vec_for_each(entry, &out->entries) {
		KSYM_AUTO(ksym_freep) char *path = ksym_format("/sys/module/%s", entry->name);
		struct stat info;

		KSYM_TRY_ALLOC(path);
		is_old = is_old || (!stat(path, &info) && KSYM_FILE_TIME(info.st_ctim) < time);
		if (is_old)
			out->entries.at[kept++] = *entry;
	}
	out->entries.len = kept;
	return NULL;
}
