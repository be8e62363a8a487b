/* SPDX-License-Identifier: MIT */
/* Parses "func+0x1a/0x90 [module]", as the kernel prints it, and finds the code that it means. */
#ifndef KSYM_KERNEL_SYMREF_H
#define KSYM_KERNEL_SYMREF_H

#include "kernel/kernel.h"

enum {
	KSYM_SYMREF_MAX_NAME = 512, /* as in the kernel, the terminator included */
	KSYM_SYMREF_MAX_MODULE = 64,
};

struct ksym_symref {
	char name[KSYM_SYMREF_MAX_NAME];
	char module[KSYM_SYMREF_MAX_MODULE]; /* "" if none was given */
	struct ksym_build_id build_id;	     /* of the module or vmlinux, if it was given */
	bool has_offset;
	uint64_t offset;
	uint64_t size; /* the distance to the next symbol; 0 if it was not given */
};

/*
 * Reads "NAME[+OFFSET[/SIZE]][ [MODULE[ BUILD-ID]]]" from the start of the text. Numbers are
 * decimal unless they start with 0x. Returns the number of bytes read, or 0.
 */
size_t ksym_symref_parse(const char *text, size_t len, struct ksym_symref *out);

/* Parses a build id as the kernel prints it. All zeros, for a file without one, gives none. */
bool ksym_printed_id_parse(const char *hex, size_t len, struct ksym_build_id *out);
/* Some kernels of late 2024 print the 12 bytes in front of the id, and only its first 8. */
bool ksym_printed_id_is_partial(const struct ksym_build_id *printed);
bool ksym_printed_id_matches(const struct ksym_build_id *printed, const struct ksym_build_id *file);

struct ksym_symref_match {
	struct ksym_location location; /* the offset included */
	bool has_address;	       /* false in a module whose address is unknown */
	uint64_t address;
};

enum ksym_symref_fault {
	KSYM_SYMREF_FOUND,
	KSYM_SYMREF_UNKNOWN,	 /* no such symbol or module */
	KSYM_SYMREF_OTHER_BUILD, /* the size or the build id is not that of the files */
	KSYM_SYMREF_PAST_END,	 /* the offset lies outside the function */
	KSYM_SYMREF_MALFORMED,	 /* the text could not be parsed */
};

/* All zeros is empty. */
struct ksym_symref_result {
	KSYM_VEC(struct ksym_symref_match) matches; /* several if the size cannot choose */
	enum ksym_symref_fault fault;
	struct ksym_image *other_build; /* the image that disagrees */
	char *why;			/* the fault's message */
};

/* Caches the symbol addresses of each image. For one thread, until the kernel is updated. */
struct ksym_symref_finder {
	struct ksym_kernel *kernel;
	uint64_t time;
	const struct ksym_symbol_opts *opts; /* `trust_symbols` ignores sizes and build ids */
	struct ksym_map starts;		     /* by image; starts empty */
};

void ksym_symref_finder_free(struct ksym_symref_finder *finder);

/*
 * With a size and no module, only vmlinux is searched: the kernel prints every module's name. A
 * bare name may be in any image. The offset may equal the size, as after a call that ends a
 * function.
 */
struct ksym_error *ksym_symref_find(struct ksym_symref_finder *finder,
				    const struct ksym_symref *reference,
				    struct ksym_symref_result *out);
void ksym_symref_result_free(struct ksym_symref_result *result);

#endif
