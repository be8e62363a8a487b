// SPDX-License-Identifier: MIT
#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "base/unpack.h"

enum {
	READ_STEP = 4096,
	WINDOW = 64 << 10,
	/* Below this a read is cheaper; files in /proc and /sys claim no more either. */
	SMALLEST_MAPPED = 128 << 10,
};

static struct ksym_error *check_kind(const char *path, unsigned int flags, const struct stat *info)
{
	if (S_ISDIR(info->st_mode))
		return ksym_error_coded(EISDIR, "%s: is a directory, not a file", path);
	if (!S_ISREG(info->st_mode) && !(flags & KSYM_FILE_ANY_KIND))
		return ksym_error_new("%s: is not a regular file", path);
	return NULL;
}

static bool is_kernel_interface(const char *path)
{
	static const uint32_t kinds[] = {
		PROC_SUPER_MAGIC, SYSFS_MAGIC,	 DEBUGFS_MAGIC,	     TRACEFS_MAGIC,
		SECURITYFS_MAGIC, BPF_FS_MAGIC,	 CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
		EFIVARFS_MAGIC,	  SELINUX_MAGIC, PSTOREFS_MAGIC,     NSFS_MAGIC,
	};
	struct statfs info;

	if (statfs(path, &info))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if ((uint32_t)info.f_type == kinds[i])
			return true;
	}
	return false;
}

struct ksym_error *ksym_file_open(const char *path, unsigned int flags, int *fd, struct stat *info)
{
	int mode = O_RDONLY | O_CLOEXEC | O_NOCTTY | (flags & KSYM_FILE_ANY_KIND ? 0 : O_NONBLOCK);
	KSYM_AUTO(ksym_closep) int opened = -1;
	struct stat own_info;

	if (!info)
		info = &own_info;
	if (stat(path, info))
		return ksym_error_os(errno == ENOTDIR ? ENOENT : errno, "%s", path);
	KSYM_TRY(check_kind(path, flags, info));
	if ((flags & KSYM_FILE_STORED) && is_kernel_interface(path))
		return ksym_error_new("%s: is an interface of the kernel, not a stored file", path);
	opened = open(path, mode);
	if (opened < 0 || fstat(opened, info))
		return ksym_error_os(errno, "%s", path);
	/* Again, in case the path was replaced in between. */
	KSYM_TRY(check_kind(path, flags, info));
	*fd = opened;
	opened = -1;
	return NULL;
}

struct ksym_error *ksym_check_folder(const char *role, const char *path)
{
	struct stat info;

	if (path && stat(path, &info))
		return ksym_error_os(errno, "%s %s", role, path);
	if (path && !S_ISDIR(info.st_mode))
		return ksym_error_os(ENOTDIR, "%s %s", role, path);
	return NULL;
}

bool ksym_is_folder(const char *path)
{
	struct stat info;

	return !stat(path, &info) && S_ISDIR(info.st_mode);
}

struct ksym_error *ksym_folder_open(const char *path, DIR **out)
{
	*out = opendir(path);
	KSYM_TRY_ALLOC(*out || errno != ENOMEM);
	return NULL;
}

static struct ksym_error *take_buf(struct ksym_buf *buf, struct ksym_blob *out)
{
	size_t size = buf->len;
	char *data = ksym_buf_take_string(buf);

	KSYM_TRY_ALLOC(data);
	*out = (struct ksym_blob){ .data = (uint8_t *)data, .size = size };
	return NULL;
}

static struct ksym_error *too_large(const char *name)
{
	return ksym_error_coded(EFBIG, "%s: larger than the limit of %zu MiB", name,
				KSYM_MAX_FILE_SIZE >> 20);
}

/* Stops short of `wanted` bytes in the buffer only at the end of the file. */
static struct ksym_error *fill(int fd, const char *name, struct ksym_buf *buf, size_t wanted)
{
	while (buf->len < wanted) {
		ssize_t got;

		if (buf->len > KSYM_MAX_FILE_SIZE)
			return too_large(name);
		KSYM_TRY_ALLOC(ksym_buf_reserve(buf, READ_STEP));
		got = read(fd, buf->data + buf->len, KSYM_MIN(buf->cap - 1, wanted) - buf->len);
		if (got == 0)
			break;
		if (got > 0)
			buf->len += (size_t)got;
		else if (errno != EINTR)
			return ksym_error_os(errno, "%s", name);
	}
	return NULL;
}

static struct ksym_error *read_to_end(int fd, const char *name, size_t expected,
				      struct ksym_blob *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };

	if (expected > KSYM_MAX_FILE_SIZE)
		return too_large(name);
	KSYM_TRY_ALLOC(ksym_buf_reserve(&buf, expected + READ_STEP));
	KSYM_TRY(fill(fd, name, &buf, SIZE_MAX));
	return take_buf(&buf, out);
}

static struct ksym_error *load_as_stored(int fd, const char *name, unsigned int flags,
					 struct ksym_blob *out)
{
	struct stat info;
	size_t size;

	if (fstat(fd, &info))
		return ksym_error_os(errno, "%s", name);
	size = S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
	if (size >= SMALLEST_MAPPED && !(flags & KSYM_FILE_STRING)) {
		void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
				  fd, 0);

		if (data != MAP_FAILED) {
			*out = (struct ksym_blob){ .data = data, .size = size, .mapped = true };
			return NULL;
		}
	}
	return read_to_end(fd, name, size, out);
}

struct ksym_error *ksym_file_load_fd(int fd, const char *name, unsigned int flags,
				     struct ksym_blob *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_blob stored = { 0 };
	struct ksym_error *err;

	KSYM_TRY(load_as_stored(fd, name, flags, &stored));
	if (!(flags & KSYM_FILE_UNPACK) || !ksym_is_packed(stored.data, stored.size)) {
		*out = stored;
		return NULL;
	}
	err = ksym_unpack(stored.data, stored.size, KSYM_MAX_FILE_SIZE, &plain);
	ksym_blob_free(&stored);
	return err ? ksym_error_wrap(err, "%s", name) : take_buf(&plain, out);
}

struct ksym_error *ksym_file_load(const char *path, unsigned int flags, struct ksym_blob *out)
{
	KSYM_AUTO(ksym_closep) int fd = -1;

	KSYM_TRY(ksym_file_open(path, flags, &fd, NULL));
	return ksym_file_load_fd(fd, path, flags, out);
}

void ksym_blob_free(struct ksym_blob *blob)
{
	if (blob->mapped)
		munmap(blob->data, blob->size);
	else
		free(blob->data);
	*blob = (struct ksym_blob){ 0 };
}

/* `start` holds what was read so far. */
static struct ksym_error *visit_whole(int fd, const char *name, struct ksym_buf *start,
				      ksym_lines_fn *visit, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_error *err;

	KSYM_TRY(fill(fd, name, start, SIZE_MAX));
	if (!ksym_is_packed(start->data, start->len))
		return visit(context, start->data, start->len);
	err = ksym_unpack(start->data, start->len, KSYM_MAX_FILE_SIZE, &plain);
	return err ? ksym_error_wrap(err, "%s", name) : visit(context, plain.data, plain.len);
}

struct ksym_error *ksym_file_each_run(int fd, const char *name, ksym_lines_fn *visit, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };
	size_t wanted = WINDOW;

	KSYM_TRY(fill(fd, name, &buf, wanted));
	if (ksym_is_packed(buf.data, buf.len) || ksym_text_is_utf16(buf.data, buf.len))
		return visit_whole(fd, name, &buf, visit, context);

	for (size_t total = WINDOW; buf.len == wanted; total += WINDOW) {
		const char *end = memrchr(buf.data + buf.len - WINDOW, '\n', WINDOW);

		if (total > KSYM_MAX_FILE_SIZE)
			return too_large(name);
		if (end) {
			size_t size = (size_t)(end + 1 - buf.data);

			KSYM_TRY(visit(context, buf.data, size));
			buf.len -= size;
			memmove(buf.data, end + 1, buf.len);
		}
		wanted = buf.len + WINDOW;
		KSYM_TRY(fill(fd, name, &buf, wanted));
	}
	return visit(context, buf.data, buf.len);
}

struct ksym_error *ksym_write_all(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			return ksym_error_os(errno, "%s", name);
	}
	return NULL;
}
