// SPDX-License-Identifier: MIT
#include "cli/ctf_directory.h"

#include <fcntl.h>

#include "base/file.h"
#include "cli/output_file.h"

struct directory {
	const char *path;
	DIR *entries;
};

static const char *next_name(DIR *entries)
{
	const struct dirent *entry;

	do
		entry = readdir(entries);
	while (entry && (ksym_streq(entry->d_name, ".") || ksym_streq(entry->d_name, "..")));
	return entry ? entry->d_name : NULL;
}

static bool is_trace_file(const char *name)
{
	return ksym_streq(name, KSYM_CTF_METADATA) ||
	       ksym_starts_with(name, KSYM_CTF_STREAM_PREFIX);
}

static struct ksym_error *remove_trace(const struct directory *directory)
{
	rewinddir(directory->entries);
	for (const char *name; (name = next_name(directory->entries));) {
		if (is_trace_file(name) && unlinkat(dirfd(directory->entries), name, 0))
			return ksym_error_os(errno, "%s/%s", directory->path, name);
	}
	return NULL;
}

/* Opens the file each time, since a machine may have more CPUs than a process has descriptors. */
static struct ksym_error *append(void *context, const char *name, const struct ksym_buf *bytes)
{
	const struct directory *directory = context;
	KSYM_AUTO(ksym_closep)
	int fd = openat(dirfd(directory->entries), name,
			O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
			OUTPUT_WITH_ADDRESSES);

	if (fd < 0)
		return ksym_error_os(errno, "%s/%s", directory->path, name);
	return ksym_write_all(fd, directory->path, bytes->data, bytes->len);
}

struct ksym_error *ctf_directory_write(const char *path, bool replaces, struct ksym_replay *replay,
				       struct ksym_ctf_opts *opts)
{
	KSYM_AUTO(closedirp) DIR *entries = NULL;
	bool is_new = mkdir(path, 0777) == 0;
	struct directory directory = { path };
	struct ksym_error *err;

	if ((!is_new && errno != EEXIST) || !(directory.entries = entries = opendir(path)))
		return ksym_error_os(errno, "%s", path);
	for (const char *name; (name = next_name(entries));) {
		if (!is_trace_file(name))
			return ksym_error_new("%s holds %s, which is no part of a trace", path,
					      name);
		if (!replaces)
			return ksym_error_coded(EEXIST, "%s holds a trace; -f overwrites it", path);
	}
	KSYM_TRY(remove_trace(&directory));

	opts->append = append;
	opts->context = &directory;
	err = ksym_export_ctf(replay, opts);
	if (err)
		ksym_error_free(remove_trace(&directory));
	if (err && is_new)
		rmdir(path);
	opts->context = NULL;
	return err;
}
