/* SPDX-License-Identifier: MIT */
/* The images of user code: ELF files, the vdso, and generated code with a JIT map. */
#ifndef KSYM_USER_USER_H
#define KSYM_USER_USER_H

#include "base/buf.h"
#include "base/hash.h"
#include "find/symbol_opts.h"
#include "space/space.h"
#include "user/clock.h"

/* An MMAP or MMAP2 record of a process. What the record lacks is zero. */
struct ksym_user_map {
	int32_t pid;
	uint64_t start, size, pgoff;
	const char *path;
	bool executable;
	bool is_jit_symfile; /* simpleperf's mark for JIT code, whose symbols have run-time
				addresses */
	struct ksym_build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	uint64_t time;
	/* For the recorder: when this content of an overwritten file was first mapped, or 0. */
	uint64_t version;
};

/* What identifies the file behind a map whose record has no build id. */
struct ksym_user_file_id {
	struct ksym_build_id build_id;
	struct ksym_build_id content; /* without a build id: hashes of its code and its symbols */
};

/*
 * What is known of the recorded machine. Strings may be NULL, and are copied. For live
 * samples, give this machine's: a file without a build id is used only where it was recorded.
 */
struct ksym_user_facts {
	const char *release, *machine, *hostname;
	int64_t recorded_at; /* seconds since 1970, or 0 */
	struct ksym_recording_clock clock;
};

/* Whether a map's path is one of the kernel's names for memory that no file backs. */
bool ksym_user_path_is_anonymous(const char *path);

/* The length of a recorded path without the kernel's " (deleted)". */
static inline int ksym_user_path_length(const char *path)
{
	return (int)(strlen(path) -
		     (ksym_ends_with(path, " (deleted)") ? strlen(" (deleted)") : 0));
}

/* One thread adds to it, while no other uses its images. It owns the images. */
struct ksym_user_images;

struct ksym_error *ksym_user_images_new(const struct ksym_symbol_opts *symbol_opts,
					const struct ksym_user_facts *facts,
					struct ksym_user_images **out);
void ksym_user_images_free(struct ksym_user_images *images);
KSYM_DEFINE_CLEANUP(struct ksym_user_images, ksym_user_images_free);

/* An entry of the build-id table. It may come before or after the maps of that path. */
struct ksym_error *ksym_user_images_add_build_id(struct ksym_user_images *images, const char *path,
						 const struct ksym_build_id *id);
/* The payload of a KSYM_PIECE_CLOCK. */
void ksym_user_images_add_clock(struct ksym_user_images *images, struct ksym_bytes piece);
/* The times of the first and last sample, for a header that lacks them. */
void ksym_user_images_add_sample_times(struct ksym_user_images *images, uint64_t first,
				       uint64_t last);
const struct ksym_recording_clock *ksym_user_images_clock(const struct ksym_user_images *images);

/* A process was forked, or with `is_exec` began a program. Call these in time order. */
struct ksym_error *ksym_user_images_start_process(struct ksym_user_images *images, int32_t pid,
						  uint64_t time, bool is_exec);
/*
 * After the start of a forked process: the image of the generated code that it inherits, or NULL.
 * Parent and child may each add code there, so it takes the JIT maps of both.
 */
struct ksym_error *ksym_user_images_inherit(struct ksym_user_images *images, int32_t pid,
					    int32_t parent_pid, struct ksym_image **out);
/* The image that names a region of generated code in the process that has `inherited`. */
struct ksym_image *ksym_user_image_in_child(struct ksym_image *inherited,
					    struct ksym_image *mapped);
/* The image that an inherited one also takes names from, or NULL. */
struct ksym_image *ksym_user_image_parent(const struct ksym_image *image);
void ksym_user_images_end_process(struct ksym_user_images *images, int32_t pid);
/*
 * The region that a record stands for. Maps of one file share an image, unless the file was
 * overwritten between them. It opens no file.
 */
struct ksym_error *ksym_user_images_map(struct ksym_user_images *images,
					const struct ksym_user_map *map, struct ksym_region *out);
/* The image of an ELF file that the user named, with no recording. Fails if it cannot be read. */
struct ksym_error *ksym_user_images_open(struct ksym_user_images *images, const char *path,
					 struct ksym_image **out);

/* About how many files' worth of work the next call is. 0 if no process has generated code. */
size_t ksym_user_images_jit_work(const struct ksym_user_images *images);
/*
 * Reads each loaded JIT map again that has changed, and adds the address of its image to `reloaded`
 * as a key. The image's earlier answers are then invalid. No other thread may use images meanwhile.
 */
struct ksym_error *ksym_user_images_reload_jit_maps(struct ksym_user_images *images,
						    struct ksym_map *reloaded);

/* The id under which the cache keeps any image's file: its build id, or the hash in its place. */
struct ksym_build_id ksym_image_cache_id(const struct ksym_image *image);

/* All images, in the order of their first maps. Valid until the next is added. */
struct ksym_image *const *ksym_user_images_all(const struct ksym_user_images *images,
					       size_t *count);

/*
 * Loads a user image and appends its symbols as the payload of a KSYM_PIECE_USER_SYMBOLS. It
 * appends nothing for an image that has none, or that is not user code.
 */
struct ksym_error *ksym_user_image_encode(struct ksym_image *image, struct ksym_buf *piece);
/* Takes such a payload, before or after the maps that it serves. Warns if it is damaged. */
struct ksym_error *ksym_user_images_add_symbols(struct ksym_user_images *images,
						struct ksym_bytes piece);

/* The sampled functions of one file, as another recorder such as simpleperf stores them. */
struct ksym_user_list {
	const char *path;
	const struct ksym_symbol *symbols;
	size_t count;
	/* With neither, the symbols' addresses are file offsets, as in a DEX file. */
	bool is_elf, at_run_time;
	/* Of an ELF file: where its code starts, as linked and in the file. */
	uint64_t code_address, code_offset;
	bool has_code_offset;
};

/* Add it before the file's maps. The path and the names are not copied. */
struct ksym_error *ksym_user_images_add_list(struct ksym_user_images *images,
					     const struct ksym_user_list *list);

/*
 * The payload of a KSYM_PIECE_USER_FILE. With an empty `id` it only announces the map's version,
 * which a reader must know before it applies the map.
 */
void ksym_user_file_encode(const struct ksym_user_map *map, const struct ksym_user_file_id *id,
			   struct ksym_buf *piece);
struct ksym_error *ksym_user_images_add_file(struct ksym_user_images *images,
					     struct ksym_bytes piece);

#endif
