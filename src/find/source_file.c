// SPDX-License-Identifier: MIT
#include "find/source_file.h"

#include <md5.h>

enum {
	MAX_SOURCE_SIZE = 64 << 20,
	/* In seconds since 1970: reproducible builds and OSTree give all files a date below this.
	 */
	FIRST_REAL_DATE = 24 * 60 * 60,
};

struct search {
	const uint8_t *md5; /* or NULL */
	struct ksym_source_file found;
	char *changed; /* the first file that has another MD5 */
};

static void free_search(struct search *search)
{
	ksym_source_file_free(&search->found);
	free(search->changed);
}

/* A checkout may have turned each line end into CRLF, which moves no line. */
static bool has_md5(const struct ksym_blob *blob, const uint8_t *md5, bool without_cr)
{
	const uint8_t *at = blob->data, *end = at + blob->size, *cr;
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5_CTX context;

	MD5Init(&context);
	for (; without_cr && (cr = memmem(at, (size_t)(end - at), "\r\n", 2)); at = cr + 1)
		MD5Update(&context, at, (size_t)(cr - at));
	MD5Update(&context, at, (size_t)(end - at));
	MD5Final(digest, &context);
	return !memcmp(digest, md5, sizeof(digest));
}

/* Frees `wanted`, or keeps it as the path. Does nothing once the file is found. */
static struct ksym_error *try_path(char *wanted, struct search *search)
{
	KSYM_AUTO(ksym_freep) char *path = wanted;
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct ksym_source_file *out = &search->found;
	struct stat info;

	KSYM_TRY_ALLOC(path);
	if (out->path)
		return NULL;

	KSYM_TRY(ksym_error_only_nomem(ksym_file_open(path, KSYM_FILE_STORED, &fd, &info)));
	if (fd < 0 || !info.st_size)
		return NULL;
	if (info.st_size > MAX_SOURCE_SIZE)
		return ksym_error_coded(EFBIG,
					"%s: larger than the limit of %d MiB for a source file",
					path, MAX_SOURCE_SIZE >> 20);
	KSYM_TRY(ksym_error_only_nomem(ksym_file_load_fd(fd, path, KSYM_FILE_STRING, &out->blob)));
	if (!out->blob.data)
		return NULL;
	if (!search->md5 || has_md5(&out->blob, search->md5, false) ||
	    has_md5(&out->blob, search->md5, true)) {
		out->path = KSYM_TAKE(path);
		return NULL;
	}
	ksym_blob_free(&out->blob);
	if (!search->changed)
		search->changed = KSYM_TAKE(path);
	return NULL;
}

static struct ksym_error *try_below(const char *dir, const char *rest, struct search *search)
{
	return try_path(ksym_path_under(dir, "%s", rest), search);
}

static struct ksym_error *try_prefix_map(const char *map, const char *path, struct search *search)
{
	size_t len = strcspn(map, "=");
	const char *replacement = map + len + (map[len] == '=');

	while (len && map[len - 1] == '/')
		len--;
	if (strncmp(path, map, len) != 0 || (len && path[len] && path[len] != '/'))
		return NULL;
	return try_path(ksym_format("%s/%s", replacement, path + len + (path[len] == '/')), search);
}

/* The longest end of the path wins. A bare name could be any file, unless that is all of `file`. */
static struct ksym_error *try_tree(const char *tree, const char *path, const char *file,
				   struct search *search)
{
	if (file)
		KSYM_TRY(try_below(tree, file, search));
	for (const char *end = path; strchr(end, '/'); end = strchr(end, '/') + 1)
		KSYM_TRY(try_below(tree, end, search));
	return NULL;
}

static struct ksym_error *split_lines(struct ksym_source_file *source)
{
	char *at = (char *)source->blob.data, *end = at + source->blob.size;

	while (at < end) {
		char *stop = memchr(at, '\n', (size_t)(end - at));

		KSYM_TRY_ALLOC(ksym_vec_push(&source->lines, at));
		stop = stop ? stop : end;
		if (stop > at && stop[-1] == '\r')
			stop[-1] = '\0';
		*stop = '\0';
		at = stop + 1;
	}
	return NULL;
}

/* As make does. A tree that the user names may be a later checkout, so its dates say nothing. */
static bool is_newer(const char *path, const char *object)
{
	struct stat source, built;

	return *path == '/' && object && !stat(path, &source) && !stat(object, &built) &&
	       built.st_mtime >= FIRST_REAL_DATE && source.st_mtime > built.st_mtime;
}

struct ksym_error *ksym_source_file_open(const struct ksym_symbol_opts *symbol_opts,
					 const char *path, const char *file, const uint8_t *md5,
					 const char *object, struct ksym_source_file *out)
{
	static const uint8_t unset[KSYM_MD5_SIZE]; /* GNU as writes this for a file without one */
	KSYM_AUTO(free_search) struct search search = { 0 };

	if (md5 && !symbol_opts->trust_symbols && memcmp(md5, unset, sizeof(unset)) != 0)
		search.md5 = md5;
	ksym_vec_for_each(map, &symbol_opts->prefix_maps)
		KSYM_TRY(try_prefix_map(*map, path, &search));
	ksym_vec_for_each(tree, &symbol_opts->source_dirs)
		KSYM_TRY(try_tree(*tree, path, file, &search));
	if (!search.found.path && !search.md5 && !symbol_opts->symfs &&
	    !symbol_opts->trust_symbols && is_newer(path, object))
		return ksym_error_coded(
			ENOENT,
			"%s: was written after %s was built; if its lines are the same, add %s, else use %s",
			path, object, ksym_option_names(symbol_opts)->trust_symbols,
			ksym_option_names(symbol_opts)->source_dirs);
	KSYM_TRY(symbol_opts->symfs ? try_below(symbol_opts->symfs, path, &search)
				    : try_path(strdup(path), &search));
	if (!search.found.path && search.changed)
		return ksym_error_coded(
			ENOENT,
			"%s: is not the source that was compiled, as its MD5 differs; use %s or %s",
			search.changed, ksym_option_names(symbol_opts)->source_dirs,
			ksym_option_names(symbol_opts)->prefix_maps);
	if (!search.found.path)
		return ksym_error_coded(ENOENT, "%s: source file not found; use %s or %s", path,
					ksym_option_names(symbol_opts)->source_dirs,
					ksym_option_names(symbol_opts)->prefix_maps);

	KSYM_TRY(split_lines(&search.found));
	*out = search.found;
	search.found = (struct ksym_source_file){ 0 };
	return NULL;
}

void ksym_source_file_free(struct ksym_source_file *source)
{
	free(KSYM_TAKE(source->path));
	ksym_blob_free(&source->blob);
	ksym_vec_free(&source->lines);
}
