// SPDX-License-Identifier: MIT
#include "find/source_file.h"

enum {
	MAX_SOURCE_SIZE = 64 << 20
};

/* Frees `wanted`, or keeps it as the path. Does nothing once the file is found. */
static struct ksym_error *try_path(char *wanted, struct ksym_source_file *out)
{
	KSYM_AUTO(ksym_freep) char *path = wanted;
	KSYM_AUTO(ksym_closep) int fd = -1;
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
	if (out->blob.data)
		out->path = KSYM_TAKE(path);
	return NULL;
}

static struct ksym_error *try_below(const char *folder, const char *rest,
				    struct ksym_source_file *out)
{
	return try_path(ksym_path_under(folder, "%s", rest), out);
}

static struct ksym_error *try_prefix_map(const char *map, const char *path,
					 struct ksym_source_file *out)
{
	size_t len = strcspn(map, "=");
	const char *replacement = map + len + (map[len] == '=');

	while (len && map[len - 1] == '/')
		len--;
	if (strncmp(path, map, len) != 0 || (len && path[len] && path[len] != '/'))
		return NULL;
	return try_path(ksym_format("%s/%s", replacement, path + len + (path[len] == '/')), out);
}

/* The longest end of the path wins. A bare name could be any file, unless that is all of `file`. */
static struct ksym_error *try_tree(const char *tree, const char *path, const char *file,
				   struct ksym_source_file *out)
{
	if (file)
		KSYM_TRY(try_below(tree, file, out));
	for (const char *end = path; strchr(end, '/'); end = strchr(end, '/') + 1)
		KSYM_TRY(try_below(tree, end, out));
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

struct ksym_error *ksym_source_file_open(const struct ksym_symbol_opts *symbol_opts,
					 const char *path, const char *file,
					 struct ksym_source_file *out)
{
	KSYM_AUTO(ksym_source_file_free) struct ksym_source_file source = { 0 };

	ksym_vec_for_each(map, &symbol_opts->prefix_maps)
		KSYM_TRY(try_prefix_map(*map, path, &source));
	ksym_vec_for_each(tree, &symbol_opts->source_dirs)
		KSYM_TRY(try_tree(*tree, path, file, &source));
	KSYM_TRY(symbol_opts->symfs ? try_below(symbol_opts->symfs, path, &source)
				    : try_path(strdup(path), &source));
	if (!source.path)
		return ksym_error_coded(ENOENT, "%s: source file not found; use %s or %s", path,
					ksym_option_names(symbol_opts)->source_dirs,
					ksym_option_names(symbol_opts)->prefix_maps);

	KSYM_TRY(split_lines(&source));
	*out = source;
	source = (struct ksym_source_file){ 0 };
	return NULL;
}

void ksym_source_file_free(struct ksym_source_file *source)
{
	free(KSYM_TAKE(source->path));
	ksym_blob_free(&source->blob);
	ksym_vec_free(&source->lines);
}
