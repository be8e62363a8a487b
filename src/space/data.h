/* SPDX-License-Identifier: MIT */
/*
 * The answer for a data address: its member, and its text. These give the variable:
 *   ksym_kernel_name_data()   kernel/data/data.h   a kernel at a time
 *   ksym_process_name_data()  user/data.h          a process at a time
 *   ksym_worker_name_data()   replay/replay.h      either, for a sample
 * They leave `member` and `type` NULL, since those need debug information. All are safe from any
 * thread. An answer's strings live as long as its image, and equal members of one image are equal
 * pointers.
 */
#ifndef KSYM_SPACE_DATA_H
#define KSYM_SPACE_DATA_H

#include "base/buf.h"
#include "space/image.h"

static inline struct ksym_data_result ksym_data_miss(uint64_t address, enum ksym_memory memory,
						     enum ksym_reason reason)
{
	return (struct ksym_data_result){ address, .cpu = -1, .memory = memory, .reason = reason };
}

/* The image that holds the address, with `dso` and `path`; or NULL. */
static inline struct ksym_image *ksym_data_image(const struct ksym_data_result *data)
{
	return data->private_image;
}

/* Fills in the function, if one covers the location. */
struct ksym_error *ksym_data_from_code(struct ksym_location location,
				       struct ksym_data_result *data);

/* Sets the member and the type, where DWARF or BTF gives them. Fails only when memory is short. */
struct ksym_error *ksym_data_add_member(struct ksym_data_result *data);
/* The same for a pointer's value: a pointer to a mutex gets the mutex, not its first member. */
struct ksym_error *ksym_data_add_pointee(struct ksym_data_result *data);
/* The same for a pointer to one of these types, such as "struct mutex". The answer is not cached.
 */
struct ksym_error *ksym_data_add_typed_pointee(struct ksym_data_result *data,
					       const char *const *types);

enum ksym_data_text {
	KSYM_DATA_DEMANGLE = 1 << 0,
	KSYM_DATA_OWNER = 1 << 1, /* " [depot]", for any owner but vmlinux */
	KSYM_DATA_CPU = 1 << 2,	  /* " on CPU 3" */
};

/* Appends "table[3].lock", "table[3].lock+0x2", "table+0x80" or "jiffies"; else "[direct-map]". */
void ksym_data_put(struct ksym_buf *out, const struct ksym_data_result *data, unsigned int flags);
/* For an answer without a name: a clause such as "the address is in the vmalloc area". */
const char *ksym_data_why(const struct ksym_data_result *data);

#endif
