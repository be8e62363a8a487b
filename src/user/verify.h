/* SPDX-License-Identifier: MIT */
/* Checks whether an ELF file is the one that a recorded process had mapped. */
#ifndef KSYM_USER_VERIFY_H
#define KSYM_USER_VERIFY_H

#include "find/identity.h"
#include "user/image.h"

enum ksym_user_origin {
	KSYM_FROM_MACHINE, /* at the recorded path here */
	KSYM_FROM_PROCESS,
	KSYM_FROM_SYMFS,
	KSYM_FROM_CACHE,
	KSYM_FROM_OWN_VDSO,
};

struct ksym_user_candidate {
	const struct ksym_elf *elf;
	int fd; /* -1 if it is no file */
	enum ksym_user_origin origin;
};

struct ksym_check_result ksym_user_check(const struct ksym_user_image *user,
					 const struct ksym_user_candidate *candidate);
/*
 * Whether the candidate shows that the build-id table has another file's id for this image. perf
 * fills the table at the end, from whatever has the path by then.
 */
bool ksym_user_listed_id_is_wrong(const struct ksym_user_image *user,
				  const struct ksym_user_candidate *candidate);
/* Whether an open file is the one that a live process has mapped there. */
bool ksym_user_is_mapped_inode(const struct ksym_user_map *map, int fd);
/* Identifies a file that has no build id. Stripping it changes only the second half. */
struct ksym_build_id ksym_user_content_id(const struct ksym_elf *elf);
/* Compares a user file's build id with a known one. */
struct ksym_check_result ksym_user_check_id(const struct ksym_elf *elf,
					    const struct ksym_build_id *ran);

/*
 * Whether a recorded mapping has just the pages of the file's one executable segment. If so,
 * `*distance` is an address in that segment minus its file offset. It does not use the offsets
 * in the file's headers, which a debug file may have lost.
 */
bool ksym_user_place_segment(const struct ksym_user_image *user, const struct ksym_elf *elf,
			     uint64_t *distance);

#endif
