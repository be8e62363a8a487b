// SPDX-License-Identifier: MIT
#include "find/sysroot.h"

#include <sys/stat.h>

static size_t length_if_below(const char *root, const char *path)
{
	size_t len = root ? strlen(root) : 0;

	while (len && root[len - 1] == '/')
		len--;
	return len && !strncmp(path, root, len) && path[len] == '/' ? len : 0;
}

size_t ksym_path_tree_length(const struct ksym_symbol_opts *symbol_opts, const char *path)
{
	return KSYM_MAX(length_if_below(symbol_opts->symfs, path),
			length_if_below(symbol_opts->guest_mount, path));
}

struct ksym_error *ksym_path_make_parents(const char *path)
{
	KSYM_AUTO(ksym_freep) char *folder = strdup(path);

	KSYM_TRY_ALLOC(folder);
	for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(folder, 0755) && errno != EEXIST)
			return ksym_error_os(errno, "%s", folder);
	}
	return NULL;
}
