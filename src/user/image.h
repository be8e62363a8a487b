/* SPDX-License-Identifier: MIT */
/* Private to user/: one image of user code, and the set of all of them. */
#ifndef KSYM_USER_IMAGE_H
#define KSYM_USER_IMAGE_H

#include "user/elf_index.h"
#include "user/names.h"
#include "user/stamp.h"
#include "user/user.h"

enum {
	KSYM_USER_KEPT_MAPS = 4,
	KSYM_USER_IDS_PER_PATH = 16,
};

/* The fields of an MMAP record that identify the mapped file. */
struct ksym_user_key {
	const char *path;
	struct ksym_build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	uint64_t version; /* as in struct ksym_user_map */
	bool low_vdso;	  /* below 4 GiB, so of a 32-bit process */
};

/* A path in the recording. Over time, and across containers, it may stand for several files. */
struct ksym_user_path {
	const char *text;
	KSYM_VEC(struct ksym_build_id) ids; /* from the build-id table, which has no inodes */
	struct ksym_user_image *first;	    /* of the images whose records have no build id */
	size_t files;			    /* how many of those are different files */
};

struct ksym_user_mapping {
	int32_t pid;
	uint64_t start, size, pgoff;
};

/* The latest process that had a pid. */
struct ksym_user_process {
	uint64_t start; /* 0 if it ran before the recording */
	bool has_exited;
	struct ksym_user_image *jit, *inherited; /* its program's generated code; may be NULL */
	struct ksym_user_image *latest;		 /* the last such image of any of its programs */
};

/* The symbols that start in or reach into a range of offsets, both ends included. */
struct ksym_user_window {
	uint64_t low, high;
	struct ksym_symtab *table;
};

struct ksym_user_windows {
	KSYM_VEC(struct ksym_user_window) list;
	struct ksym_user_names names; /* without a table */
	size_t lookups;
};

struct ksym_user_image {
	struct ksym_image image;
	const struct ksym_user_images *images;
	struct ksym_user_key key;
	const struct ksym_user_path *path;

	/* The first executable mapping, and the latest few. */
	struct ksym_user_mapping maps[KSYM_USER_KEPT_MAPS];
	size_t maps_seen;
	uint64_t mapped_at;  /* the time of the first map */
	uint64_t file_mtime; /* at the last stat() of its path; 0 before, 1 if that failed */
	struct ksym_file_stamp stamp; /* of a shared file, when it was opened */

	/* For generated code: when its process started, and when another got the pid (or 0). */
	uint64_t process_start, pid_reused_at;
	struct ksym_file_stamp map_stamp; /* of its JIT map, from before that was last read */
	bool map_is_foreign;		  /* its JIT map belongs to another user */
	struct ksym_user_image *earlier;  /* the process's previous image of generated code */
	struct ksym_span extent;	  /* around its mappings */
	struct ksym_span remapped;	  /* the part where a later program generated code too */
	/* For code from before a fork: the parent's image, and how many forks lie behind this one.
	 */
	struct ksym_user_image *parent;
	unsigned int forks;

	/* The rest is written under the image's lock. */
	struct ksym_user_names names;
	enum ksym_reason reason; /* why there is no table */
	struct ksym_elf *code, *debug;
	struct ksym_user_windows windows; /* of a shared file, for its first lookups */
	struct ksym_elf
		*symtab_file; /* the debug file that they found, until the image is loaded */
	bool symtab_searched;
	enum ksym_trust trust;	 /* of those two */
	const char *root;	 /* of the tree where the code was found, if that is a process's */
	bool listed_id_is_wrong; /* the build-id table has the id of another file at this path */
	bool code_searched, code_fetched, dwarf_searched;
	struct ksym_arena arena;
};

enum ksym_match {
	KSYM_MATCH_UNKNOWN,
	KSYM_MATCH_SAME,
	KSYM_MATCH_DIFFERENT,
};

struct ksym_user_images {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_user_facts facts;
	enum ksym_match host, release;	  /* the recorded ones against this machine's */
	struct ksym_elf_index *elf_paths; /* NULL unless the options have any */
	_Atomic uint64_t perf_offset;	  /* for `facts.clock` */

	KSYM_VEC(struct ksym_image *) all;
	KSYM_VEC(struct ksym_user_image *) jit; /* those of them that a JIT map names */
	size_t jit_checks; /* how many of those were loaded at the last reload */
	struct ksym_index by_key, paths;
	struct ksym_user_image *last_anonymous; /* of the maps of data, most are like the last */
	struct ksym_index lists;		/* of struct ksym_user_list, by path */
	struct ksym_index stored, identities;	/* the pieces of symbols and of files, by key */
	struct ksym_map versions;		/* a vector of times for each overwritten file */
	struct ksym_map processes;		/* by pid */
	struct ksym_arena arena;
};

extern const struct ksym_image_ops ksym_user_elf_ops, ksym_user_jit_ops, ksym_user_listed_ops,
	ksym_user_unbacked_ops;
/* As `ksym_user_elf_ops` for an open file, but the table is built only once it pays off. */
extern const struct ksym_image_ops ksym_user_shared_ops;

static inline bool ksym_user_is_elf(const struct ksym_image *image)
{
	return image->ops == &ksym_user_elf_ops || image->ops == &ksym_user_shared_ops;
}

static inline struct ksym_user_image *ksym_user_image_of(const struct ksym_image *image)
{
	return container_of(image, struct ksym_user_image, image);
}

static inline size_t ksym_user_kept_maps(const struct ksym_user_image *user)
{
	return KSYM_MIN(user->maps_seen, (size_t)KSYM_USER_KEPT_MAPS);
}

static inline bool ksym_user_is_jitted(const char *path)
{
	return ksym_starts_with(ksym_basename(path), "jitted-") && ksym_ends_with(path, ".so");
}

/* The key of the image of a map's file, or of the vdso. */
struct ksym_user_key ksym_user_key_of(const struct ksym_user_map *map);
uint64_t ksym_user_key_hash(const struct ksym_user_key *key);
bool ksym_user_key_equal(const struct ksym_user_key *a, const struct ksym_user_key *b);

/* The path under which the build-id table would list this image. */
const struct ksym_user_path *ksym_user_listed_path(const struct ksym_user_image *user);
/* The image's build id, unless the recording has none or is ambiguous. */
struct ksym_build_id ksym_user_recorded_id(const struct ksym_user_image *user);

/* The identity that the recorder stored for the image's file; else empty. */
struct ksym_user_file_id ksym_user_stored_id(const struct ksym_user_image *user);

/* Whether a wall time is provably later than the mapping of the image's file. */
bool ksym_user_is_after_mapping(const struct ksym_user_image *user, uint64_t wall);

/* Maps of the key's file from `key->version` on have another content than those before. */
struct ksym_error *ksym_user_add_version(struct ksym_user_images *images,
					 const struct ksym_user_key *key);
/* Sets `key->version` for a map that was made at `time`. */
void ksym_user_find_version(const struct ksym_user_images *images, struct ksym_user_key *key,
			    uint64_t time);
/* Whether the image's file was written after its first map, and before a new map at `time`. */
bool ksym_user_was_overwritten(struct ksym_user_image *user, uint64_t time);
void ksym_user_free_versions(struct ksym_user_images *images);

/* Whether a shared file was written since it was opened, so that its mapped bytes are another's. */
bool ksym_user_code_has_changed(const struct ksym_user_image *user);
/* The same for it and its debug files. The caller has the image's lock. */
bool ksym_user_file_has_changed(const struct ksym_user_image *user);

/* The image of a file that needs no search. Takes `*elf` over, unless it fails before that. */
struct ksym_error *ksym_user_images_adopt(struct ksym_user_images *images, const char *path,
					  struct ksym_elf **elf, struct ksym_verdict verdict,
					  struct ksym_image **out);

/* Records what became of a file, and copies the strings. A later verdict replaces an earlier. */
struct ksym_error *ksym_user_add_verdict(struct ksym_user_image *user, struct ksym_verdict verdict);
/* The verdict on a file that could not be read. It consumes `cause`, but passes ENOMEM on. */
struct ksym_error *ksym_user_add_failure(struct ksym_user_image *user, const char *kind,
					 const char *path, struct ksym_error *cause);

/* The operations that all kinds of image share. */
void ksym_user_image_name(const struct ksym_image *image, uint64_t offset,
			  struct ksym_answer *answer);
struct ksym_error *ksym_user_image_each_symbol(struct ksym_image *image, const char *name,
					       ksym_image_symbol_fn *visit, void *context);
/* The `name_unloaded` operation of an image whose file is open. */
struct ksym_error *ksym_user_name_from_window(struct ksym_image *image, uint64_t offset,
					      struct ksym_answer *answer);
void ksym_user_image_destroy(struct ksym_user_image *user);

/* Fills the empty `names` from the recording's own copy of the image's symbols, if it has one. */
struct ksym_error *ksym_user_read_embedded(struct ksym_user_image *user,
					   struct ksym_user_names *names);

const struct ksym_user_list *ksym_user_find_list(const struct ksym_user_images *images,
						 const char *path);
/* Fills `names` from the image's list, if it has one and `names` is empty. */
struct ksym_error *ksym_user_read_list(struct ksym_user_image *user, struct ksym_user_names *names);

#endif
