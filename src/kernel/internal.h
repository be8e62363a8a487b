/* SPDX-License-Identifier: MIT */
/* The inside of a kernel, for the files of this folder that build its layout. */
#ifndef KSYM_KERNEL_INTERNAL_H
#define KSYM_KERNEL_INTERNAL_H

#include "kernel/region_history.h"
#include "kernel/select.h"

/* How far a function without a size is followed where nothing else bounds it. */
#define KSYM_GUESSED_LENGTH UINT64_C(0x4000)

enum {
	/* So often may a stream's late maps have the whole layout redrawn; then they are loads. */
	KSYM_MAX_LAYOUT_REBUILDS = 16,
};

enum ksym_module_change {
	KSYM_MODULE_LOAD,
	KSYM_MODULE_UNLOAD,
	KSYM_MODULE_UNREADABLE, /* a damaged piece: some module came or went */
};

struct ksym_module_event {
	uint64_t time;
	size_t order;
	enum ksym_module_change change;
	struct ksym_module *module;
	const struct ksym_symlist *symlist; /* from a piece, or made from a late map; may be NULL */
	bool is_piece;
};

struct ksym_modules_state {
	struct ksym_module_list list;
	struct ksym_index by_name;
	KSYM_VEC(struct ksym_module_event) events;
	size_t applied;

	/* The layout, which is drawn anew with new findings. */
	struct ksym_region_history history;
	struct ksym_module_list with_init; /* those whose init code may still be there */
	size_t unplaced;
	KSYM_VEC(uint64_t) unplaced_turns; /* the times at which `unplaced` left or reached zero */
	bool doubted;
	struct ksym_nameless_image unlisted; /* the rest of the module area */
	size_t forgotten;		     /* the regions before this index have been given up */
};

struct ksym_code_event {
	struct ksym_kernel_code code;
	size_t order;
};

struct ksym_ksymbol_state {
	KSYM_VEC(struct ksym_code_event) pending;
	struct ksym_arena names; /* of the pending */
	size_t applied;
	struct ksym_map places; /* by address: what the records say of it */
	struct ksym_region_history history;
};

struct ksym_kernel {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_kernel_facts facts;
	struct ksym_file_cache file_cache;
	struct ksym_arena arena;

	/* Evidence. */
	struct ksym_recorded recorded;
	uint64_t core_map_end;
	uint64_t last_piece_time;
	struct ksym_index symlists; /* from pieces and for dated stays, each distinct one once */
	struct ksym_sources sources;
	unsigned int redrawn_for_maps;
	bool dirty, identity_changed, layout_stale, settled;

	/* What follows from it. */
	struct ksym_selection *selection; /* NULL until it has settled */
	struct ksym_kernel_identity unsettled;
	struct ksym_modules_state modules;
	struct ksym_ksymbol_state generated;
	uint64_t generation;

	KSYM_VEC(struct ksym_image *) images; /* of the present findings, the core first */
	KSYM_VEC(struct ksym_image *) retired;
	struct ksym_index image_index;
	KSYM_VEC(struct ksym_image *) loose; /* .ko files among the module paths, not loaded */
	struct ksym_nameless_image unmapped, unloaded, unplaced, ambiguous;

	/* Sorted only when someone asks, under the lock of the files. */
	struct ksym_kernel_region_list regions;
};

/* evidence.c */
struct ksym_error *ksym_kernel_module_named(struct ksym_kernel *kernel, const char *name,
					    struct ksym_module **out);
/* Takes the unit over, also on failure, and gives the kernel's one copy of it. */
struct ksym_error *ksym_kernel_keep_unit(struct ksym_kernel *kernel, struct ksym_symlist *symlist,
					 const struct ksym_symlist **out);

/* stay.c */
/* The bounds of a module's code, given `address`, `unit` and `shift`. `size` may be 0. */
void ksym_module_instance_bound(const struct ksym_selection *selection,
				struct ksym_module_instance *instance, uint64_t size);
/* Where a unit says that its module starts, or 0. */
uint64_t ksym_symlist_address(const struct ksym_symlist *symlist);
/* The highest address that is known to hold the stay's code. */
uint64_t ksym_module_instance_last_code(const struct ksym_module_instance *instance);
struct ksym_error *ksym_module_instance_image(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      struct ksym_module_image **out);
/* Maps it from `time` on, as its module's latest. */
struct ksym_error *ksym_module_instance_begin(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      uint64_t time);
/* Adds a new image to the list, and to the index by which equal ones are found again. */
struct ksym_error *ksym_kernel_keep_image(struct ksym_kernel *kernel, uint64_t hash,
					  struct ksym_image *image);

/* opening.c: the modules and listed generated code that were there at the start. */
struct ksym_error *ksym_modules_open(struct ksym_kernel *kernel);

/* history.c */
/* Applies the new events; with `anew`, all of them, to a layout that starts from nothing. */
struct ksym_error *ksym_modules_advance(struct ksym_kernel *kernel, bool anew);
/* Whether some module was loaded at that time, at an address that nothing tells. */
bool ksym_modules_any_unplaced(const struct ksym_modules_state *modules, uint64_t time);
void ksym_modules_clear(struct ksym_modules_state *modules);

/* generated.c */
struct ksym_ksymbol {
	const char *name, *owner, *source;
	uint64_t start, end;
	enum ksym_trust trust;
	const struct ksym_checked_source *by; /* NULL for a record */
};

struct ksym_error *ksym_ksymbol_image(struct ksym_kernel *kernel, const struct ksym_ksymbol *code,
				      struct ksym_image **out);
void ksym_ksymbol_image_free(struct ksym_image *image);
bool ksym_ksymbol_is_from_record(const struct ksym_image *image);
/* Whether a record of the recording speaks of code that starts there. */
bool ksym_ksymbol_is_recorded(const struct ksym_kernel *kernel, uint64_t address);
struct ksym_error *ksym_ksymbol_advance(struct ksym_kernel *kernel);

#endif
