/* SPDX-License-Identifier: MIT */
/* Finds the file behind an executable mapping of a live process. `tid` is any of its threads. */
#ifndef KSYM_USER_MAPPING_H
#define KSYM_USER_MAPPING_H

#include "user/shared_files.h"
#include "user/stamp.h"

enum {
	KSYM_PROC_PATH_SIZE = sizeof("/proc/2147483647/map_files/-") + 2 * 16
};

struct ksym_mapping {
	uint64_t start, end, pgoff, inode;
	uint32_t device_major, device_minor;
	struct ksym_build_id build_id; /* if the kernel gave it */
	char *path;

	struct ksym_image *image;     /* NULL until an address in it is looked up */
	struct ksym_file_stamp stamp; /* of the image's file, if that could be opened */
	bool was_copied_up;	  /* by an overlay, so its inode number now stands for two files */
	uint64_t listed, checked; /* the last series in which it, and its image, were current */
};

static inline bool ksym_is_out_of_resources(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/* Sets the image, or clears it if the code is generated. */
struct ksym_error *ksym_mapping_find_image(struct ksym_file_holder *holder, int32_t tid,
					   struct ksym_mapping *mapping);
/* Takes the privilege that opening map_files does. */
bool ksym_mapping_read_stamp(int32_t tid, const struct ksym_mapping *mapping,
			     struct ksym_file_stamp *out);
/* A file that was overwritten and mapped again has the same inode, and often the same address. */
bool ksym_mapping_has_same_content(int32_t tid, const struct ksym_mapping *mapping);
/* Whether an overlay has put a copy with other content in place of the file that is mapped. */
struct ksym_error *ksym_map_was_copied_up(int32_t tid, const struct ksym_user_map *map, bool *out);

#endif
