/* SPDX-License-Identifier: MIT */
/*
 * The images of user files, shared among live processes and other resolvers. An image lives while
 * any holder has it, and for a while after. Every call is safe from any thread.
 */
#ifndef KSYM_USER_SHARED_FILES_H
#define KSYM_USER_SHARED_FILES_H

#include "base/file.h"
#include "user/user.h"

struct ksym_shared_files;

struct ksym_error *ksym_shared_files_new(const struct ksym_symbol_opts *symbol_opts,
					 struct ksym_shared_files **out);
/* Release all holders first. Accepts NULL. */
void ksym_shared_files_free(struct ksym_shared_files *files);

/* Keeps each image that the calls below gave it. Set `files`, and zero the rest. */
struct ksym_file_holder {
	struct ksym_shared_files *files;
	struct ksym_map held;
};

const struct ksym_symbol_opts *ksym_file_holder_opts(const struct ksym_file_holder *holder);
/* The image that only gives a reason: UNMAPPED, EXITED, UNREADABLE or REJECTED. */
struct ksym_image *ksym_file_holder_miss(const struct ksym_file_holder *holder,
					 enum ksym_reason reason);
/* Counts a descriptor that is kept open (1) or closed (-1). False if too many are open already. */
bool ksym_file_holder_count_fd(const struct ksym_file_holder *holder, int change);
void ksym_file_holder_release(struct ksym_file_holder *holder);

/*
 * The image of an open file that is known to be the right one. `pid` is a process that maps it, or
 * 0 if the user named it. Fails with ENOEXEC if it is no program, library or debug file.
 */
struct ksym_error *ksym_hold_open_file(struct ksym_file_holder *holder, int fd, const char *path,
				       int32_t pid, struct ksym_image **out);
/* The image of a mapping whose file is not open. Files are sought as for a recording's. */
struct ksym_error *ksym_hold_mapped_file(struct ksym_file_holder *holder,
					 const struct ksym_user_map *map, struct ksym_image **out);
/* The image of a copy of a process's vdso. Takes the blob over. */
struct ksym_error *ksym_hold_vdso(struct ksym_file_holder *holder, struct ksym_blob *blob,
				  struct ksym_image **out);
struct ksym_error *ksym_hold_build_id(struct ksym_file_holder *holder,
				      const struct ksym_build_id *id, struct ksym_image **out);

/* The build id of a process's or a file's image, which may be empty. No symbols are read. */
struct ksym_error *ksym_shared_image_build_id(struct ksym_image *image, struct ksym_build_id *out);
/* Of an open file's image: whether the file has only debug information, and so no offsets. */
bool ksym_shared_image_is_debug_file(const struct ksym_image *image);
/* Maps the code of an open file's image at the addresses for which it was linked. */
struct ksym_error *ksym_shared_image_map(struct ksym_image *image, struct ksym_space_store *store,
					 struct ksym_space *space);

#endif
