/* SPDX-License-Identifier: MIT */
/* Converts between an offset in a variable and a path such as "[3].lock". */
#ifndef KSYM_TYPE_PATH_H
#define KSYM_TYPE_PATH_H

#include "type/type.h"

/* A member or an element, at any depth. */
struct ksym_part {
	struct ksym_type type;
	uint64_t offset, size; /* a bit field has the bytes that hold any of its bits */
};

/*
 * Appends the path to the innermost part that holds the byte at `offset`. Padding belongs to the
 * structure around it. In a union the first member that holds the byte is taken, but the path ends
 * at a structure that only wraps an anonymous union, such as spinlock_t.
 */
struct ksym_part ksym_type_path_at(const struct ksym_type *type, uint64_t offset, bool big_endian,
				   struct ksym_buf *path);

/*
 * The same, but the path ends at the outermost part that starts at `offset`, if one does. With
 * `types`, which ends with NULL, only a part that was declared with one of them counts.
 */
struct ksym_part ksym_type_path_to_pointee(const struct ksym_type *type, uint64_t offset,
					   const char *const *types, bool big_endian,
					   struct ksym_buf *path);

/* The part that `path` leads to. Fails with EINVAL if there is none. */
struct ksym_error *ksym_type_follow(const struct ksym_type *type, const char *path, bool big_endian,
				    struct ksym_part *out);

#endif
