/* SPDX-License-Identifier: MIT */
/* A kernel module, one load of it (an instance), and the image that names that load's code. */
#ifndef KSYM_KERNEL_MODULE_MODULE_H
#define KSYM_KERNEL_MODULE_MODULE_H

#include "kernel/code_image.h"
#include "kernel/elf_search.h"

/* The code of the largest known module, a graphics driver, takes a tenth of this. */
#define KSYM_MAX_MODULE_SIZE (UINT64_C(256) << 20)

/* A ppc64 module's kallsyms gives a function's local entry, at most this far past its start. */
#define KSYM_LOCAL_ENTRY 16

/* What the recording says about one module name. Only records.c writes it. */
struct ksym_module {
	const char *name, *dso;
	size_t index; /* in the kernel's list */

	/* From the MMAP record at the start. */
	uint64_t start, size; /* 0: there was none */
	const char *path;     /* of its .ko, or NULL */
	struct ksym_build_id build_id;

	/* The times of its first load and unload event, if it has any. */
	bool was_loaded, was_freed;
	uint64_t first_load_time, first_unload_time;
};

KSYM_DEFINE_VEC(ksym_module_list, struct ksym_module *);

struct ksym_addr_range {
	uint64_t start, end;
};

static inline bool ksym_range_holds(struct ksym_addr_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* One load of a module. Equal instances share an image. */
struct ksym_module_instance {
	const struct ksym_module *module;
	const struct ksym_symlist *symlist;	   /* its symbols and sections, or NULL */
	const struct ksym_checked_source *checked; /* the source of those; NULL for a snapshot */
	uint64_t delta;		     /* an address in this load, minus that in `symlist` */
	uint64_t address;	     /* from the MMAP record or `symlist`; 0: unplaced */
	struct ksym_addr_range code; /* an upper bound */
	struct ksym_addr_range init; /* only if `saw_load` */
	bool recorded;		     /* it has an MMAP record at the start */
	bool size_is_bound;	 /* perf stretched or cut that map, so its size proves nothing */
	bool saw_load;		 /* it starts with a load event */
	bool maybe_rebuilt;	 /* a file or list may be of a later load of the same name */
	uint64_t since, until;	 /* the samples to test its files against; 0: no bound */
	enum ksym_reason reason; /* if set, it names nothing */
};

/* Whether its first event is a load. */
static inline bool ksym_module_starts_unloaded(const struct ksym_module *module)
{
	return module->was_loaded &&
	       (!module->was_freed || module->first_load_time <= module->first_unload_time);
}

/* Whether its recorded path is that of a module that came with the kernel. */
static inline bool ksym_module_is_in_tree(const struct ksym_module *module)
{
	return module->path && strstr(module->path, "/lib/modules/") &&
	       strstr(module->path, "/kernel/");
}

/* How far a module at `address` has moved from a list that has this base and first code symbol. */
uint64_t ksym_module_delta(const struct ksym_arch *arch, uint64_t base, uint64_t code,
			   uint64_t address);

/* The address of a module's first code symbol, not counting init code; or 0. May get NULL. */
uint64_t ksym_module_first_code(const struct ksym_symlist *symlist);
/* The highest address that is known to hold the instance's code. */
uint64_t ksym_module_instance_last_code(const struct ksym_module_instance *instance);
/* Where a module's .text lies, or its stubs if the linker put them first; or 0. */
uint64_t ksym_symlist_first_section(const struct ksym_symlist *symlist);
/* Whether stubs may lie before the first symbol of a list that has no base. */
bool ksym_module_base_is_in_doubt(const struct ksym_arch *arch, const struct ksym_symlist *symlist);

/* A symbol list whose addresses are to be moved by `delta`. `symlist` may be NULL. */
struct ksym_relocated_symlist {
	const struct ksym_symlist *symlist;
	uint64_t delta;
};

/* An ELF file of the module, with its sections placed. */
struct ksym_module_file {
	const struct ksym_elf *elf;
	enum ksym_trust trust;
	struct ksym_sections sections;
	bool refutes_list; /* the symbol list is of another build, and was not used to place it */
};

struct ksym_module_image {
	struct ksym_code_image code;
	struct ksym_module_instance instance;

	/* Set by its load operation. */
	struct ksym_relocated_symlist symbols, sections;
	struct ksym_symlist *sysfs;
	const struct ksym_elf *elf; /* the file that gave the names, or NULL */
	struct ksym_expected expected;
	struct ksym_addr_range ambiguous; /* either the last function or the stubs behind it */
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

/* Returns NULL when memory is short. No file is opened until the image is loaded. */
struct ksym_module_image *ksym_module_image_new(const struct ksym_selection *selection,
						const struct ksym_module_instance *instance);
void ksym_module_image_free(struct ksym_module_image *image);

/* verify.c */
/*
 * Sets the image's symbols, its section addresses and the build id that its files must have. If
 * it has symbols, also their source and trust; if they were rejected, the reason.
 */
struct ksym_error *ksym_module_check_sources(struct ksym_module_image *image);
/* Runs the fit test if `check` is unrefuted: on `elf` and its `sections` if given, else on `list`.
 */
struct ksym_error *ksym_module_fit(const struct ksym_module_image *image,
				   struct ksym_relocated_symlist list, const struct ksym_elf *elf,
				   const struct ksym_sections *sections, uint64_t since,
				   uint64_t until, struct ksym_check_result *check);
/* The same for the instance's lifetime. If the module may have been rebuilt, the test must pass. */
struct ksym_error *ksym_module_check_fit(const struct ksym_module_image *image,
					 struct ksym_relocated_symlist list,
					 const struct ksym_elf *elf,
					 const struct ksym_sections *sections,
					 struct ksym_check_result *check);

/* layout.c */
/*
 * Replaces `out` with the code sections of a .ko, placed as in the image's load. Turns `check` into
 * a rejection if the file contradicts the module's map, sections or symbols. If `check` is verified
 * on entry, the file may lack listed symbols, as it may have been stripped.
 */
struct ksym_error *ksym_module_layout(const struct ksym_module_image *image,
				      struct ksym_relocated_symlist listed,
				      const struct ksym_elf *elf, struct ksym_sections *out,
				      struct ksym_check_result *check);

/* The value of "KEY=" in the .modinfo section, or NULL. */
const char *ksym_modinfo(const struct ksym_elf *elf, const char *key);

/* symtab.c */
/* From a .ko whose sections are placed in the image. */
struct ksym_error *ksym_module_symtab_from_elf(struct ksym_module_image *image,
					       const struct ksym_elf *elf);
/* From the image's listed symbols, with sections as far as sysfs shows them. */
struct ksym_error *ksym_module_symtab_from_list(struct ksym_module_image *image);

/* Whether the running kernel loaded an out-of-tree module again after the samples at hand. */
bool ksym_module_was_loaded_since(const struct ksym_selection *selection,
				  const struct ksym_module *module);

#endif
