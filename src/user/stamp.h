/* SPDX-License-Identifier: MIT */
/* What stat() says of a file, to tell later whether it is the same file with the same content. */
#ifndef KSYM_USER_STAMP_H
#define KSYM_USER_STAMP_H

#include "base/file.h"

/* All zeros stands for no file. */
struct ksym_file_stamp {
	uint64_t device, inode, size, mtime, ctime;
};

static inline struct ksym_file_stamp ksym_file_stamp_of(const struct stat *info)
{
	return (struct ksym_file_stamp){ info->st_dev, info->st_ino, (uint64_t)info->st_size,
					 KSYM_FILE_TIME(info->st_mtim),
					 KSYM_FILE_TIME(info->st_ctim) };
}

static inline bool ksym_file_stamp_read(const char *path, struct ksym_file_stamp *out)
{
	struct stat info;

	if (stat(path, &info))
		return false;
	*out = ksym_file_stamp_of(&info);
	return true;
}

static inline bool ksym_file_stamp_equal(const struct ksym_file_stamp *a,
					 const struct ksym_file_stamp *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool ksym_is_same_inode(const struct ksym_file_stamp *a,
				      const struct ksym_file_stamp *b)
{
	return a->device == b->device && a->inode == b->inode;
}

#endif
