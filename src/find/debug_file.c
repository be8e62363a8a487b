// SPDX-License-Identifier: MIT
#include "find/debug_file.h"

#include <zlib.h>

#include "base/unpack.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum {
	MAX_MINI_DEBUG_INFO = 256 << 20
};

struct debuglink {
	const char *name; /* NULL if there is none */
	uint32_t checksum;
};

static struct debuglink read_debuglink(const struct ksym_elf *elf)
{
	struct ksym_cursor in =
		ksym_elf_section_cursor(elf, ksym_elf_section_named(elf, ".gnu_debuglink"));
	struct debuglink link = { .name = ksym_cursor_string(&in) };

	ksym_cursor_take(&in, 3 - strlen(link.name) % 4);
	link.checksum = ksym_cursor_u32(&in);
	return in.failed || !*link.name ? (struct debuglink){ 0 } : link;
}

bool ksym_debuglink_matches(const struct ksym_elf *elf, const struct ksym_elf *debug)
{
	struct debuglink link = read_debuglink(elf);

	return link.name && crc32_z(0, debug->blob.data, debug->blob.size) == link.checksum;
}

/* An id that fills its 20 bytes may have been cut, so the file's name may have more digits. */
static char *complete_long_id(char *path)
{
	const char *name = ksym_basename(path);
	size_t digits = strlen(name) - strlen(".debug");
	KSYM_AUTO(ksym_freep) char *cut = path;
	KSYM_AUTO(ksym_freep) char *parent = strndup(path, (size_t)(name - path));
	KSYM_AUTO(closedirp) DIR *directory = parent ? opendir(parent) : NULL;

	if (!parent || (!directory && errno == ENOMEM))
		return NULL;
	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		if (!strncmp(entry->d_name, name, digits) &&
		    ksym_ends_with(entry->d_name, ".debug"))
			return ksym_format("%s%s", parent, entry->d_name);
	}
	return KSYM_TAKE(cut);
}

char *ksym_debug_path_by_id(const char *root, const struct ksym_build_id *id)
{
	struct ksym_build_id_text text = ksym_build_id_format(id);
	char *path = ksym_path_under(root, DEBUG_ROOT "/.build-id/%.2s/%s.debug", text.hex,
				     id->size ? text.hex + 2 : "");

	return path && id->size == KSYM_BUILD_ID_MAX && access(path, F_OK) ? complete_long_id(path)
									   : path;
}

/* Consumes `path`. */
static struct ksym_error *add_candidate(char *path, struct ksym_arena *arena,
					struct ksym_paths *out)
{
	const char *copy = path ? ksym_arena_strdup(arena, path) : NULL;

	free(path);
	KSYM_TRY_ALLOC(copy);
	ksym_vec_for_each(known, out) {
		if (ksym_streq(*known, copy))
			return NULL;
	}
	KSYM_TRY_ALLOC(ksym_vec_push(out, copy));
	return NULL;
}

struct ksym_error *ksym_debug_candidates(const char *root, const char *path,
					 const struct ksym_build_id *id, const struct ksym_elf *elf,
					 struct ksym_arena *arena, struct ksym_paths *out)
{
	static const char *const by_link[] = { "%.*s%s", "%.*s.debug/%s", DEBUG_ROOT "/%.*s%s" };
	const char *link = elf ? read_debuglink(elf).name : NULL;
	int dir = (int)(ksym_basename(path) - path);

	if (id->size)
		KSYM_TRY(add_candidate(ksym_debug_path_by_id(root, id), arena, out));
	for (size_t i = 0; link && i < ARRAY_SIZE(by_link); i++)
		KSYM_TRY(add_candidate(ksym_path_under(root, by_link[i], dir, path, link), arena,
				       out));
	KSYM_TRY(add_candidate(ksym_path_under(root, DEBUG_ROOT "/%s.debug", path), arena, out));
	KSYM_TRY(add_candidate(ksym_path_under(root, DEBUG_ROOT "/%s", path), arena, out));

	/* Packages that were made before /lib became a link to /usr/lib. */
	if (ksym_starts_with(path, "/usr/"))
		KSYM_TRY(add_candidate(
			ksym_path_under(root, DEBUG_ROOT "%s", path + strlen("/usr")), arena, out));
	return NULL;
}

struct ksym_error *ksym_mini_debug_info_open(const struct ksym_elf *elf, struct ksym_elf **out)
{
	struct ksym_bytes packed =
		ksym_elf_section_bytes(elf, ksym_elf_section_named(elf, ".gnu_debugdata"));
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_blob blob = { 0 };

	if (!packed.size)
		return NULL;
	KSYM_TRY(ksym_unpack(packed.data, packed.size, MAX_MINI_DEBUG_INFO, &plain));
	blob.size = plain.len;
	blob.data = (uint8_t *)ksym_buf_take_string(&plain);
	KSYM_TRY_ALLOC(blob.data);
	return ksym_elf_from_blob(&blob, elf->path, out);
}
