// SPDX-License-Identifier: MIT
#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/unpack.h"

enum {
	READ_STEP = 4096,
	/* Smaller files are cheaper to read. This also keeps those of /proc and /sys unmapped. */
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

static struct ksym_error *read_to_end(int fd, const char *name, size_t expected,
				      struct ksym_blob *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf buf = { 0 };

	for (size_t room = expected + READ_STEP;; room = READ_STEP) {
		ssize_t got;

		if (KSYM_MAX(expected, buf.len) > KSYM_MAX_FILE_SIZE)
			return ksym_error_coded(EFBIG, "%s: larger than the limit of %zu MiB", name,
						KSYM_MAX_FILE_SIZE >> 20);
		KSYM_TRY_ALLOC(ksym_buf_reserve(&buf, room));
		got = read(fd, buf.data + buf.len, buf.cap - 1 - buf.len);
		if (got == 0)
			return take_buf(&buf, out);
		if (got > 0)
			buf.len += (size_t)got;
		else if (errno != EINTR)
			return ksym_error_os(errno, "%s", name);
	}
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

uint64_t ksym_file_btime(int fd)
{
	struct statx info = { 0 };

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &info) || !(info.stx_mask & STATX_BTIME))
		return 0;
	return KSYM_FILE_TIME(info.stx_btime);
}
