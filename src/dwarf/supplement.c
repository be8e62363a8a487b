// SPDX-License-Identifier: MIT
#include "dwarf/supplement.h"

#include "base/buf.h"
#include "base/path.h"
#include "dwarf/encoding.h"

#define DEBUG_ROOT "/usr/lib/debug/"

struct link {
	const char *path; /* NULL: the file needs no supplement */
	struct ksym_build_id id;
};

static struct ksym_cursor section_cursor(const struct ksym_elf *elf, const char *name)
{
	return ksym_elf_section_cursor(elf, ksym_elf_section_named(elf, name));
}

/* .debug_sup, DWARF 5's form of the link. A supplement has the section too, with the same checksum.
 */
static struct link read_debug_sup(const struct ksym_elf *elf)
{
	struct ksym_cursor in = section_cursor(elf, ".debug_sup"), checksum;
	const char *path;

	ksym_cursor_take(&in, 3);
	path = ksym_cursor_string(&in);
	checksum = ksym_cursor_split(&in, ksym_cursor_uleb128(&in));
	if (!checksum.left)
		return (struct link){ 0 };
	return (struct link){ *path ? path : NULL, ksym_build_id_make(checksum.at, checksum.left) };
}

static struct link read_link(const struct ksym_elf *elf)
{
	struct ksym_cursor in = section_cursor(elf, ".gnu_debugaltlink");
	const char *path = ksym_cursor_string(&in);

	if (!in.left)
		return read_debug_sup(elf);
	return (struct link){ path, ksym_build_id_make(in.at, in.left) };
}

struct ksym_build_id ksym_supplement_id(const struct ksym_elf *elf)
{
	return read_link(elf).id;
}

struct search {
	struct link link;
	const char *tree; /* that all paths are below, or NULL */
	struct ksym_elf *found;
	bool saw_another;
};

static KSYM_PRINTF(2, 3) struct ksym_error *try_path(struct search *search, const char *format, ...)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf path = { 0 };
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_freep) char *below = NULL;
	struct link own;
	va_list args;

	if (search->found)
		return NULL;
	va_start(args, format);
	ksym_buf_vprintf(&path, format, args);
	va_end(args);
	KSYM_TRY_ALLOC(*ksym_buf_string(&path));
	if (search->tree)
		KSYM_TRY_ALLOC(below = ksym_path_under(search->tree, "%s", path.data));

	KSYM_TRY(ksym_error_only_nomem(ksym_elf_open(below ?: path.data, 0, &elf)));
	if (!elf)
		return NULL;

	own = read_debug_sup(elf);
	if (ksym_build_id_equal(&search->link.id, own.id.size ? &own.id : &elf->build_id))
		search->found = KSYM_TAKE(elf);
	else
		search->saw_another = true;
	return NULL;
}

/* A debug file in a sysroot has its supplement in that sysroot. */
static struct ksym_error *try_paths(struct search *search, const char *debug_file)
{
	struct ksym_build_id_text id = ksym_build_id_format(&search->link.id);
	const char *wanted = search->link.path, *root_end = strstr(debug_file, DEBUG_ROOT);
	int root = root_end ? (int)(root_end - debug_file) : 0;
	int directory = (int)(ksym_basename(debug_file) - debug_file);

	if (wanted[0] == '/')
		KSYM_TRY(try_path(search, "%.*s%s", root, debug_file, wanted));
	else
		KSYM_TRY(try_path(search, "%.*s./%s", directory, debug_file, wanted));
	KSYM_TRY(try_path(search, "%.*s./%s", directory, debug_file, ksym_basename(wanted)));
	return try_path(search, "%.*s" DEBUG_ROOT ".build-id/%.2s/%s.debug", root, debug_file,
			id.hex, id.hex + 2);
}

/* Leaves `*out` NULL if the path does not exist. */
static struct ksym_error *find_real_path(const char *path, char **out)
{
	*out = path ? realpath(path, NULL) : NULL;
	KSYM_TRY_ALLOC(!path || *out || errno != ENOMEM);
	return NULL;
}

/* A relative link counts from the file itself, not from a symbolic link to it. */
static struct ksym_error *try_real_paths(struct search *search, const char *debug_file)
{
	KSYM_AUTO(ksym_freep) char *file = NULL;
	KSYM_AUTO(ksym_freep) char *tree = NULL;
	size_t len;

	KSYM_TRY(find_real_path(debug_file, &file));
	KSYM_TRY(find_real_path(search->tree, &tree));
	if (!file)
		return NULL;

	/* If the debug file is a link that leaves the sysroot, the search may leave it too. */
	len = tree ? strlen(tree) : 0;
	if (!tree || !ksym_starts_with(file, tree) || file[len] != '/') {
		search->tree = NULL;
		len = 0;
	}
	return try_paths(search, file + len);
}

struct ksym_error *ksym_supplement_find(const struct ksym_elf *elf, struct ksym_elf **out)
{
	struct search search = { .link = read_link(elf) };
	KSYM_AUTO(ksym_freep) char *tree = NULL;

	if (!search.link.path)
		return NULL;
	if (!search.link.id.size)
		return ksym_error_new("%s: the link to its dwz file is damaged", elf->path);

	if (elf->tree_length)
		KSYM_TRY_ALLOC(search.tree = tree = strndup(elf->path, elf->tree_length));
	KSYM_TRY(try_paths(&search, elf->path + elf->tree_length));
	if (!search.found)
		KSYM_TRY(try_real_paths(&search, elf->path));

	if (!search.found)
		return ksym_error_new("%s: its dwz file %s (build id %s) %s", elf->path,
				      search.link.path, ksym_build_id_format(&search.link.id).hex,
				      search.saw_another ? "is from another build" : "is missing");
	*out = search.found;
	return NULL;
}
