/* SPDX-License-Identifier: MIT */
/* A module by name, and one stay of it in memory. */
#ifndef KSYM_KERNEL_MODULE_MODULE_H
#define KSYM_KERNEL_MODULE_MODULE_H

#include "kernel/code_image.h"
#include "kernel/elf_search.h"

/* Of the largest known, a graphics driver, the code takes a tenth of this. */
#define KSYM_MAX_MODULE_SIZE (UINT64_C(256) << 20)

struct ksym_module {
	const char *name, *dso;

	/* What the recording says of its start. */
	uint64_t start, size; /* 0: it was not there */
	bool size_is_bound;   /* perf ran the map up to the next one, so the size proves nothing */
	const char *path;     /* of its file, or NULL */
	struct ksym_build_id build_id;

	/* What its events say. */
	size_t last_event; /* an index, plus one */
	bool loaded_later; /* the first is a load */
	bool was_loaded, was_freed;
	uint64_t first_unload_time; /* if `was_freed` */

	/* Its latest stay. */
	struct ksym_module_image *image; /* NULL if it is not there, or nothing places it */
	size_t region, init_region;	 /* indexes into the history, plus one */
	bool unplaced, from_piece;
	uint64_t freed_at;
};

KSYM_DEFINE_VEC(ksym_module_list, struct ksym_module *);

struct ksym_addr_range {
	uint64_t start, end;
};

/* Stays that are alike in all this share one image. */
struct ksym_module_instance {
	struct ksym_module *module;
	const struct ksym_symlist *symlist;   /* what a witness says of it, or NULL */
	const struct ksym_checked_source *by; /* NULL for a snapshot's unit */
	uint64_t delta;			      /* takes the unit's addresses to those of this stay */
	uint64_t address;	     /* as the recording or the unit gives it; 0: unplaced */
	struct ksym_addr_range code; /* an upper bound */
	struct ksym_addr_range init; /* only if the recording saw it load */
	bool recorded, saw_load;
	enum ksym_reason reason; /* set if it must name nothing */
};

/* Whether perf found its file among those that came with the kernel. */
static inline bool ksym_module_is_in_tree(const struct ksym_module *module)
{
	return module->path && strstr(module->path, "/lib/modules/") &&
	       strstr(module->path, "/kernel/");
}

/* The distance from where a unit has a module, whose first code it has at `code`, to `address`. */
uint64_t ksym_module_delta(const struct ksym_arch *arch, uint64_t base, uint64_t code,
			   uint64_t address);

/* Where a module's .text lies, or its stubs if the linker put them first; or 0. */
uint64_t ksym_symlist_first_section(const struct ksym_symlist *symlist);
/* Whether stubs may lie before the unit's first symbol, while nothing gives its base. */
bool ksym_module_base_is_in_doubt(const struct ksym_arch *arch, const struct ksym_symlist *symlist);

/* A unit whose addresses are to be shifted. `unit` may be NULL. */
struct ksym_relocated_symlist {
	const struct ksym_symlist *symlist;
	uint64_t delta;
};

/* An ELF file of the module, with its sections placed. */
struct ksym_module_file {
	const struct ksym_elf *elf;
	enum ksym_trust trust;
	struct ksym_sections sections;
	bool refutes_list; /* the listed symbols are another build's, and have placed nothing */
};

struct ksym_module_image {
	struct ksym_code_image code;
	struct ksym_module_instance instance;

	/* What loading it learnt. */
	struct ksym_relocated_symlist symbols, sections;
	struct ksym_symlist *sysfs;
	struct ksym_expected expected;
	struct ksym_addr_range doubtful; /* the last function, or the stubs behind it */
	bool in_kcore;
	struct {
		struct ksym_search search;
		struct ksym_module_file file;
	} objects[2]; /* by enum ksym_object_use */
};

static inline struct ksym_module_image *ksym_module_image_of(const struct ksym_image *image)
{
	return container_of(image, struct ksym_module_image, code.image);
}

/* Gives NULL when memory is short. It opens nothing until it is loaded. */
struct ksym_module_image *ksym_module_image_new(const struct ksym_selection *selection,
						const struct ksym_module_instance *instance);
void ksym_module_image_free(struct ksym_module_image *image);

#endif
