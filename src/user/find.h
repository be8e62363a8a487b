/* SPDX-License-Identifier: MIT */
/* The search for a user image's files. Each file that is tried leaves a verdict. */
#ifndef KSYM_USER_FIND_H
#define KSYM_USER_FIND_H

#include "user/image.h"

/* Opens a path that a recording or a file chose. The caller closes `*fd`, also on failure. */
struct ksym_error *ksym_user_open_elf(const struct ksym_symbol_opts *symbol_opts, const char *path,
				      int *fd, struct ksym_elf **out);

/* These run under the image's lock, and fail only when memory is short. */

/* Sets `user->code`, if the file that ran is on this machine. */
struct ksym_error *ksym_user_find_code(struct ksym_user_image *user);
/* The same, and then asks the symbol servers. */
struct ksym_error *ksym_user_fetch_code(struct ksym_user_image *user);

typedef bool ksym_elf_test_fn(const struct ksym_elf *elf);

/* Gives a separate debug file that has what `is_useful` looks for, or leaves `*out` NULL. */
struct ksym_error *ksym_user_find_debug(struct ksym_user_image *user, ksym_elf_test_fn *is_useful,
					bool is_local, struct ksym_elf **out);

#endif
