// SPDX-License-Identifier: MIT
#include "base/outfile.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/file.h"

static struct ksym_error *open_beside(struct ksym_outfile *file, mode_t mode)
{
	do {
		free(file->temporary);
		file->temporary = ksym_format("%s.%x.%x.tmp", file->path, (unsigned int)getpid(),
					      (unsigned int)ksym_now_ns());
		KSYM_TRY_ALLOC(file->temporary);
		file->fd = open(file->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	} while (file->fd < 0 && errno == EEXIST);
	return file->fd < 0 ? ksym_error_os(errno, "%s", file->path) : NULL;
}

struct ksym_error *ksym_outfile_open(struct ksym_outfile *file, const char *path, mode_t mode)
{
	bool is_stdout = ksym_streq(path, "-") || ksym_streq(path, "/dev/stdout");
	struct ksym_error *err = NULL;
	struct stat info;

	*file = (struct ksym_outfile){ .fd = -1 };
	file->path = strdup(is_stdout ? "standard output" : path);
	KSYM_TRY_ALLOC(file->path);
	if (is_stdout || (stat(path, &info) == 0 && !S_ISREG(info.st_mode))) {
		file->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
				     : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (file->fd < 0)
			err = ksym_error_os(errno, "%s", file->path);
	} else {
		err = open_beside(file, mode);
	}
	if (err)
		ksym_outfile_discard(file);
	return err;
}

struct ksym_error *ksym_outfile_drain(struct ksym_outfile *file, struct ksym_buf *buf)
{
	size_t size = buf->len;

	KSYM_TRY_ALLOC(!buf->failed);
	buf->len = 0;
	return ksym_write_all(file->fd, file->path, buf->data, size);
}

struct ksym_error *ksym_outfile_commit(struct ksym_outfile *file)
{
	struct ksym_error *err = NULL;

	if (close(file->fd) || (file->temporary && rename(file->temporary, file->path))) {
		err = ksym_error_os(errno, "%s", file->path);
		if (file->temporary)
			unlink(file->temporary);
	}
	file->fd = -1;
	ksym_outfile_discard(file);
	return err;
}

void ksym_outfile_discard(struct ksym_outfile *file)
{
	if (file->path && file->fd >= 0) {
		close(file->fd);
		if (file->temporary)
			unlink(file->temporary);
	}
	free(file->path);
	free(file->temporary);
	*file = (struct ksym_outfile){ .fd = -1 };
}

static bool is_file(const char *path, const struct stat *file)
{
	struct stat info;

	return stat(path, &info) == 0 && info.st_dev == file->st_dev && info.st_ino == file->st_ino;
}

struct ksym_error *ksym_outfile_check_distinct(const char *output, const char *input)
{
	KSYM_AUTO(ksym_freep) char *folder = strdup(output);
	struct stat info;

	KSYM_TRY_ALLOC(folder);
	if (ksym_streq(input, "-") ? fstat(STDIN_FILENO, &info) : stat(input, &info))
		return NULL;
	if (ksym_streq(output, "-"))
		return S_ISREG(info.st_mode) ? ksym_outfile_check_distinct("/dev/stdout", input)
					     : NULL;
	if ((S_ISREG(info.st_mode) && is_file(output, &info)) ||
	    (S_ISDIR(info.st_mode) && is_file(dirname(folder), &info)))
		return ksym_error_new("%s: the output would overwrite the input %s", output, input);
	return NULL;
}
