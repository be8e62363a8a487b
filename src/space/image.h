/* SPDX-License-Identifier: MIT */
/*
 * An image is one piece of code with an identity: vmlinux, a module, a BPF program, a user file.
 * It loads its symbols on first use, once, whichever thread asks. An offset means something only
 * to its image; for user files it is the offset in the file, as perf prints it.
 */
#ifndef KSYM_SPACE_IMAGE_H
#define KSYM_SPACE_IMAGE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/build_id.h"
#include "base/cursor.h"
#include "space/verdict.h"
#include "symtab/symtab.h"

struct ksym_arch;
struct ksym_elf;
struct ksym_elf_section;
struct ksym_image;
struct ksym_lines;

enum ksym_image_kind {
	KSYM_IMAGE_UNKNOWN, /* stands for addresses at which no code is known */
	KSYM_IMAGE_KERNEL,
	KSYM_IMAGE_MODULE,
	KSYM_IMAGE_BPF,
	KSYM_IMAGE_TRAMPOLINE,
	KSYM_IMAGE_USER,
	KSYM_IMAGE_VDSO,
	KSYM_IMAGE_JIT,
};

/* A name, or the reason why there is none. Its strings live as long as the image. */
struct ksym_answer {
	const char *symbol;  /* as the source spells it; NULL exactly when there is a reason */
	uint64_t offset;     /* into the symbol */
	uint64_t size;	     /* of the symbol */
	const char *section; /* NULL if unknown */
	const char *source;  /* the file, or the part of the recording, that gave the name */
	enum ksym_trust trust;
	enum ksym_reason reason;
};

enum ksym_object_use {
	KSYM_OBJECT_CODE,  /* holds the instructions and the unwind tables */
	KSYM_OBJECT_DEBUG, /* holds the DWARF */
	/* Only asks whether there is such a file, without a download. Gives no object. */
	KSYM_OBJECT_LOCAL_DEBUG,
};

/* A place in an ELF file that passed the identity checks. It lives as long as the image. */
struct ksym_object {
	const struct ksym_elf *elf;
	uint32_t section; /* in a relocatable file (a module), the section's index; else 0 */
	uint64_t address; /* in a relocatable file, from the section's start; else as linked */
};

/* The section that holds the address, or NULL; `*offset` counts from its start. */
const struct ksym_elf_section *ksym_object_section(const struct ksym_object *object,
						   uint64_t *offset);
/* From the address to the end of its section or segment. Empty if the file does not hold them. */
struct ksym_bytes ksym_object_bytes(const struct ksym_object *object);

/* An image's bytes, from an ELF file or from the kernel's memory. They live as long as it does. */
struct ksym_image_bytes {
	struct ksym_bytes bytes; /* from the offset to the end of its section or range */
	const char *path;	 /* of the file that they were read from */
	const struct ksym_arch *arch;
	bool big_endian;
	struct ksym_object object; /* `elf` is NULL for bytes from memory */
};

/* Returns false to stop. `symbol->start` is an offset of the image. */
typedef bool ksym_image_symbol_fn(void *context, struct ksym_image *image,
				  const struct ksym_symbol *symbol);

/* Only `name` is required. */
struct ksym_image_ops {
	/* Runs once. A missing or rejected file is no error: it becomes the answers' reason. */
	struct ksym_error *(*load)(struct ksym_image *image);
	/* Fills a zeroed answer. Many threads call it at once. */
	void (*name)(const struct ksym_image *image, uint64_t offset, struct ksym_answer *answer);
	/*
	 * Names one offset while the image is not loaded, or leaves the answer zeroed to have it
	 * loaded. The image's `object`, `read` and `lines` must then work without `load`.
	 */
	struct ksym_error *(*name_unloaded)(struct ksym_image *image, uint64_t offset,
					    struct ksym_answer *answer);
	struct ksym_error *(*each_symbol)(struct ksym_image *image, const char *name,
					  ksym_image_symbol_fn *visit, void *context);
	/* A quicker `each_symbol` for a caller that needs only the starts of exactly that name. */
	struct ksym_error *(*each_start)(struct ksym_image *image, const char *name,
					 ksym_image_symbol_fn *visit, void *context);

	/* These run under the image's lock, so they may open more files and add verdicts. */
	struct ksym_error *(*object)(struct ksym_image *image, uint64_t offset,
				     enum ksym_object_use use, struct ksym_object *out);
	/* Bytes for which `object` has no file. Leaves `out` zeroed if it has none either. */
	struct ksym_error *(*read)(struct ksym_image *image, uint64_t offset,
				   struct ksym_image_bytes *out);
	/* Source lines, in place of those in the DWARF. An error becomes the answer's reason. */
	struct ksym_error *(*lines)(struct ksym_image *image, uint64_t offset,
				    struct ksym_lines *out);
};

/* Each kind of image embeds this in its own structure, which owns the strings. */
struct ksym_image {
	const struct ksym_image_ops *ops;
	enum ksym_image_kind kind;
	const char *owner; /* "vmlinux", "ext4", "bpf", "libc.so.6"; NULL for an unknown image */
	const char *dso;   /* as report shows it: "[kernel.kallsyms]", "[ext4]", "libc.so.6" */
	const char *path;  /* as script shows it: the same, but a user file's whole path */
	struct ksym_build_id build_id;
	struct ksym_verdicts verdicts; /* the files considered; complete once it is loaded */

	pthread_mutex_t lock;
	atomic_bool loaded;
	struct ksym_image_lines *_Atomic lines;	  /* made on first use; see space/lines.h */
	struct ksym_variables *_Atomic variables; /* likewise; see space/variables.h */
};

void ksym_image_init(struct ksym_image *image, const struct ksym_image_ops *ops,
		     enum ksym_image_kind kind);
void ksym_image_destroy(struct ksym_image *image);

/* Fails only when memory is short. */
struct ksym_error *ksym_image_load(struct ksym_image *image);

/* The slow path of ksym_image_name(). */
struct ksym_error *ksym_image_name_first(struct ksym_image *image, uint64_t offset,
					 struct ksym_answer *answer);

static inline struct ksym_error *ksym_image_name(struct ksym_image *image, uint64_t offset,
						 struct ksym_answer *answer)
{
	*answer = (struct ksym_answer){ 0 };
	if (unlikely(!atomic_load_explicit(&image->loaded, memory_order_acquire)))
		return ksym_image_name_first(image, offset, answer);
	image->ops->name(image, offset, answer);
	return NULL;
}

/* Visits the symbols that ksym_symtab_find_name() would, or with a NULL name, all of them. */
struct ksym_error *ksym_image_each_symbol(struct ksym_image *image, const char *name,
					  ksym_image_symbol_fn *visit, void *context);
/* Fails with ENOENT, and a message that says what is missing, if there is no such file. */
struct ksym_error *ksym_image_object(struct ksym_image *image, uint64_t offset,
				     enum ksym_object_use use, struct ksym_object *out);

/* The bytes at `offset`, never empty. Fails like ksym_image_object(). */
struct ksym_error *ksym_image_read(struct ksym_image *image, uint64_t offset,
				   struct ksym_image_bytes *out);
/* Loads the image if its `object`, `read` and `lines` need that, and takes its lock. */
struct ksym_error *ksym_image_lock(struct ksym_image *image);

/* For `name`: sets the symbol that covers `offset`, or else the reason `miss`. */
static inline void ksym_answer_from_symtab(struct ksym_answer *answer,
					   const struct ksym_symtab *table, uint64_t offset,
					   enum ksym_reason miss)
{
	struct ksym_symbol symbol;

	if (!ksym_symtab_find(table, offset, &symbol)) {
		answer->reason = miss;
		return;
	}
	answer->symbol = symbol.name;
	answer->offset = offset - symbol.start;
	answer->size = symbol.size;
}

/* For `each_symbol`: visits the symbols of `table`, then those of `more`. Each may be NULL. */
struct ksym_error *ksym_image_visit(struct ksym_image *image, const struct ksym_symtab *table,
				    const struct ksym_symtab *more, const char *name,
				    ksym_image_symbol_fn *visit, void *context);

/* An image that answers every offset with one reason. It shows as "[unknown]" until renamed. */
struct ksym_nameless_image {
	struct ksym_image image;
	enum ksym_reason reason;
};

void ksym_nameless_image_init(struct ksym_nameless_image *nameless, enum ksym_reason reason);

/* An offset in an image. An unmapped address is its own offset, in a nameless image. */
struct ksym_location {
	struct ksym_image *image;
	uint64_t offset;
};

#endif
