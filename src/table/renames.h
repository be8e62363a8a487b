/* SPDX-License-Identifier: MIT */
/*
 * Files that compared recordings call by different names: two builds of the main program, or two
 * versions of a library. They are given one name, so that their functions pair.
 */
#ifndef KSYM_TABLE_RENAMES_H
#define KSYM_TABLE_RENAMES_H

#include "table/profile.h"

struct ksym_rename {
	const char *from, *to;
};

/* All zeros renames nothing. */
struct ksym_renames {
	/* A program becomes "old=>new", and a library loses its version: "libz.so". */
	KSYM_VEC(struct ksym_rename) objects;
	struct ksym_arena arena;
};

/*
 * Pairs each profile's files with the first profile's. The profiles were counted by comm. Threads
 * that are named after a paired program get its new name, which lasts until `renames` is freed.
 */
struct ksym_error *ksym_renames_find(struct ksym_renames *renames,
				     struct ksym_profile *const *profiles, size_t count);
void ksym_renames_free(struct ksym_renames *renames);

/* The name to pair an image by. Guests and generated code lose the pids in their names too. */
const char *ksym_renames_object(const struct ksym_renames *renames, const struct ksym_image *image);

#endif
