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

struct ksym_elf;
struct ksym_image;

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
	const char *source;  /* the file, or the part of the recording, that said so */
	enum ksym_trust trust;
	enum ksym_reason reason;
};

enum ksym_object_use {
	KSYM_OBJECT_CODE,  /* holds the instructions and the unwind tables */
	KSYM_OBJECT_DEBUG, /* holds the DWARF */
};

/* A place in an ELF file that passed the identity checks. It lives as long as the image. */
struct ksym_object {
	const struct ksym_elf *elf;
	uint32_t section; /* in a relocatable file (a module), the section's index; else 0 */
	uint64_t address; /* in a relocatable file, from the section's start; else as linked */
};

/* Returns false to stop. `symbol->start` is an offset of the image. */
typedef bool ksym_image_symbol_fn(void *context, struct ksym_image *image,
				  const struct ksym_symbol *symbol);

/* Only `name` is required. */
struct ksym_image_ops {
	/* Runs once. A missing or unfit file is no error: it gives the answers their reason. */
	struct ksym_error *(*load)(struct ksym_image *image);
	/* Fills a zeroed answer. Many threads call it at once. */
	void (*name)(const struct ksym_image *image, uint64_t offset, struct ksym_answer *answer);
	struct ksym_error *(*each_symbol)(struct ksym_image *image, const char *name,
					  ksym_image_symbol_fn *visit, void *context);
	/* Runs under the image's lock, so it may look for more files and add verdicts. */
	struct ksym_error *(*object)(struct ksym_image *image, uint64_t offset,
				     enum ksym_object_use use, struct ksym_object *out);
};

/* Its maker embeds it in a larger structure, owns its strings, and frees it. */
struct ksym_image {
	const struct ksym_image_ops *ops;
	enum ksym_image_kind kind;
	const char *owner; /* "vmlinux", "ext4", "bpf", "libc.so.6"; NULL for an unknown image */
	const char *dso;   /* as report shows it: "[kernel.kallsyms]", "[ext4]", "libc.so.6" */
	const char *path;  /* as script shows it: the same, but a user file's whole path */
	struct ksym_build_id build_id;
	struct ksym_verdicts verdicts; /* the files considered; whole once the image is loaded */

	pthread_mutex_t lock;
	atomic_bool loaded;
	struct ksym_image_lines *_Atomic lines; /* made by the first question; see space/lines.h */
};

void ksym_image_init(struct ksym_image *image, const struct ksym_image_ops *ops,
		     enum ksym_image_kind kind);
void ksym_image_destroy(struct ksym_image *image);

/* Fails only when memory is short. */
struct ksym_error *ksym_image_load(struct ksym_image *image);

static inline struct ksym_error *ksym_image_name(struct ksym_image *image, uint64_t offset,
						 struct ksym_answer *answer)
{
	if (unlikely(!atomic_load_explicit(&image->loaded, memory_order_acquire)))
		KSYM_TRY(ksym_image_load(image));
	*answer = (struct ksym_answer){ 0 };
	image->ops->name(image, offset, answer);
	return NULL;
}

/* Visits the symbols that ksym_symtab_find_name() would, or with a NULL name, all of them. */
struct ksym_error *ksym_image_each_symbol(struct ksym_image *image, const char *name,
					  ksym_image_symbol_fn *visit, void *context);
/* Fails with ENOENT, and a message that says what is missing, if there is no such file. */
struct ksym_error *ksym_image_object(struct ksym_image *image, uint64_t offset,
				     enum ksym_object_use use, struct ksym_object *out);

/* An image that answers every offset with one reason. It shows as "[unknown]" until renamed. */
struct ksym_nameless_image {
	struct ksym_image image;
	enum ksym_reason reason;
};

void ksym_nameless_image_init(struct ksym_nameless_image *nameless, enum ksym_reason reason);

/* Where an address led. A miss leads to a nameless image, with the address as its offset. */
struct ksym_location {
	struct ksym_image *image;
	uint64_t offset;
};

#endif
