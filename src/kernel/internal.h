/* SPDX-License-Identifier: MIT */
/* struct ksym_kernel, for the files that build its layout and look addresses up in it. */
#ifndef KSYM_KERNEL_INTERNAL_H
#define KSYM_KERNEL_INTERNAL_H

#include "btf/program.h"
#include "kernel/region_history.h"
#include "kernel/select.h"

/* How far a function without a size is followed where nothing else bounds it. */
#define KSYM_GUESSED_LENGTH UINT64_C(0x4000)

enum {
	/* After this many rebuilds of the layout, a late module MMAP counts as a load event. */
	KSYM_MAX_LAYOUT_REBUILDS = 16,
};

enum ksym_module_change {
	KSYM_MODULE_LOAD,
	KSYM_MODULE_UNLOAD,
	KSYM_MODULE_UNREADABLE,	  /* a damaged piece: some module was loaded or unloaded */
	KSYM_MODULE_SOME_UNLOAD,  /* rmmod ran */
	KSYM_MODULE_MAYBE_RELOAD, /* insmod or modprobe ran, after rmmod or modprobe */
};

struct ksym_module_event {
	uint64_t time;
	size_t order;
	enum ksym_module_change change;
	const struct ksym_module *module;
	const struct ksym_symlist *symlist; /* from a piece or a late MMAP record; may be NULL */
	bool is_piece;
};

/* A module's state after the events that have been applied. */
struct ksym_module_status {
	struct ksym_module_image *image; /* NULL if it is not loaded, or unplaced */
	size_t region, init_region;	 /* handles in the region history */
	size_t last_event;		 /* the index of its last known event, plus one */
	uint64_t unload_time;
	bool unplaced, from_piece;
	bool has_stayed; /* the running kernel has had it since before the recording */
};

/* What the names of programs show of unloads that have no event. */
struct ksym_unload_signs {
	uint64_t time;	       /* of the first sign, or 0 */
	uint64_t before_start; /* a wall time before the recording, or 0 */
	unsigned int runs;     /* of the module tools, from the first that may have unloaded one */
	bool saw_rmmod, saw_modprobe, saw_reload;
};

struct ksym_modules_state {
	struct ksym_module_list list;
	struct ksym_index by_name, by_build_id;
	KSYM_VEC(struct ksym_module_event) events;
	struct ksym_unload_signs signs;

	/* The result of applying the events. It is rebuilt after each new selection of sources. */
	size_t applied;
	KSYM_VEC(struct ksym_module_status) status; /* by the module's index */
	struct ksym_region_history history;
	KSYM_VEC(size_t) init_regions;	   /* of the init code that may still be there */
	size_t unplaced;		   /* the number of loaded modules without an address */
	KSYM_VEC(uint64_t) unplaced_times; /* when that number left or reached zero */
	bool lost_event;		   /* a damaged piece hid a load or an unload */
	size_t ended_regions;		   /* those before this handle were ended as ambiguous */
};

static inline struct ksym_module_status *
ksym_module_status(const struct ksym_modules_state *modules, const struct ksym_module *module)
{
	return &modules->status.at[module->index];
}

struct ksym_code_event {
	struct ksym_kernel_code code;
	size_t order;
};

struct ksym_ksymbol_state {
	KSYM_VEC(struct ksym_code_event) pending;
	struct ksym_arena names; /* of the pending records */
	size_t applied;
	struct ksym_map places;	  /* by start address: what the records say about it */
	struct ksym_map programs; /* by id: the first function of a stored BPF program */
	struct ksym_region_history history;
};

struct ksym_kernel {
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_kernel_facts facts;
	struct ksym_file_cache file_cache;
	struct ksym_arena arena;

	/* From the recording. */
	struct ksym_recorded recorded;
	uint64_t core_map_end;
	uint64_t last_piece_time;
	struct ksym_index symlists; /* of loaded modules, each distinct one once */
	struct ksym_sources sources;
	unsigned int rebuilds_for_maps;
	bool dirty, identity_changed, layout_stale, is_updated;

	/* Set by ksym_kernel_update(). */
	struct ksym_selection *selection; /* NULL before the first update */
	struct ksym_kernel_identity initial_identity;
	struct ksym_modules_state modules;
	struct ksym_ksymbol_state generated;
	uint64_t generation;

	KSYM_VEC(struct ksym_image *) images; /* of the current selection, vmlinux first */
	KSYM_VEC(struct ksym_image *) retired;
	struct ksym_index image_index;
	KSYM_VEC(struct ksym_image *) loose; /* .ko files among the module paths, not loaded */
	struct ksym_nameless_image unmapped, unloaded, unplaced, ambiguous, unlisted;

	/* Filled on first use, under the file cache's lock. */
	struct ksym_kernel_region_list regions;
};

/* records.c */
struct ksym_error *ksym_kernel_module_named(struct ksym_kernel *kernel, const char *name,
					    const struct ksym_module **out);
/* Takes ownership of `symlist`, also on failure, and gives the kernel's one copy of it. */
struct ksym_error *ksym_kernel_intern_symlist(struct ksym_kernel *kernel,
					      struct ksym_symlist *symlist,
					      const struct ksym_symlist **out);

/* module/instance.c */
/* Sets `code` and `init` from `address`, `symlist` and `delta`. `size` is 0 if unknown. */
void ksym_module_instance_bound(const struct ksym_selection *selection,
				struct ksym_module_instance *instance, uint64_t size);
/* The base of a list's module, or 0. */
uint64_t ksym_symlist_address(const struct ksym_symlist *symlist);
struct ksym_error *ksym_module_instance_image(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      struct ksym_module_image **out);
/* Maps the instance from `time` on, as its module's current one. */
struct ksym_error *ksym_module_instance_begin(struct ksym_kernel *kernel,
					      const struct ksym_module_instance *instance,
					      uint64_t time);
/* Adds a new image to the list, and to the index by which equal ones are found again. */
struct ksym_error *ksym_kernel_add_image(struct ksym_kernel *kernel, uint64_t hash,
					 struct ksym_image *image);

/* module/initial.c */
struct ksym_error *ksym_modules_map_initial(struct ksym_kernel *kernel);

/* module/events.c */
/* Applies the new events; with `rebuild`, all of them, to an empty layout. */
struct ksym_error *ksym_modules_advance(struct ksym_kernel *kernel, bool rebuild);
/* Whether some module was loaded at that time, at an unknown address. */
bool ksym_modules_any_unplaced(const struct ksym_modules_state *modules, uint64_t time);
void ksym_modules_clear(struct ksym_modules_state *modules);

/* Whether the snapshot is by `ksym record`, which follows all code that the kernel lists. */
static inline bool ksym_follows_modules(const struct ksym_selection *selection)
{
	return ksym_has_symbols(&selection->snapshot) && !selection->snapshot.source->core->source;
}

/* module/unload_signs.c */
/* Sets `has_stayed` for each module. */
struct ksym_error *ksym_modules_find_stayed(struct ksym_kernel *kernel);
/* Makes a recorded module ambiguous if the running kernel loaded another in its place meanwhile. */
struct ksym_error *ksym_module_check_replaced(const struct ksym_kernel *kernel,
					      const struct ksym_checked_source *running,
					      struct ksym_module_instance *instance);
/* Sets `until` and `maybe_rebuilt` of a module that was there at the start. */
void ksym_module_instance_set_lifetime(const struct ksym_kernel *kernel,
				       struct ksym_module_instance *instance);
/* Fails with EAGAIN if a module will need the fit test, and the samples are not collected yet. */
struct ksym_error *ksym_modules_need_samples(const struct ksym_kernel *kernel);
/* Ends each module that may be gone after such an event as ambiguous. */
struct ksym_error *ksym_modules_apply_sign(struct ksym_kernel *kernel,
					   const struct ksym_module_event *sign);

/* ksymbol.c */
struct ksym_ksymbol {
	const char *name, *owner, *source;
	uint64_t start, end;
	enum ksym_trust trust;
	const struct ksym_checked_source *checked; /* NULL for a KSYMBOL record */
	const struct ksym_bpf_function *stored;	   /* or NULL */
	uint32_t live_id; /* else its program's id, if the recorded boot still runs; or 0 */
};

/* What the recording stores of the function that a KSYMBOL record announces, or NULL. */
const struct ksym_bpf_function *ksym_bpf_stored_function(const struct ksym_kernel *kernel,
							 const struct ksym_kernel_code *record);

struct ksym_error *ksym_ksymbol_image(struct ksym_kernel *kernel, const struct ksym_ksymbol *code,
				      struct ksym_image **out);
/* The name that kallsyms gives the owner of such code. */
const char *ksym_ksymbol_owner(const struct ksym_kernel_code *code);
/* The kernel and perf give a BPF trampoline the length of a page, which it shares with programs. */
bool ksym_ksymbol_lacks_length(const struct ksym_kernel_code *record);
void ksym_ksymbol_image_free(struct ksym_image *image);
bool ksym_ksymbol_is_from_record(const struct ksym_image *image);
/* Whether a KSYMBOL record has this start address. */
bool ksym_ksymbol_is_recorded(const struct ksym_kernel *kernel, uint64_t address);
struct ksym_error *ksym_ksymbol_advance(struct ksym_kernel *kernel);

#endif
