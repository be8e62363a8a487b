/* SPDX-License-Identifier: MIT */
/* Checks symbol sources against the recording, and adds those that pass to the selection. */
#ifndef KSYM_KERNEL_VERIFY_SOURCE_H
#define KSYM_KERNEL_VERIFY_SOURCE_H

#include "kernel/select.h"
#include "kernel/source/vmlinux.h"
#include "kernel/vmlinux_image.h"

/* A selection in progress. */
struct ksym_selector {
	struct ksym_selection *selection;
	const struct ksym_recorded *recorded;
	struct ksym_sources *sources;
	struct ksym_verdicts verdicts; /* for the core kernel's image */
	struct ksym_core_source core;
	bool start_over; /* an accepted source was disproved */
};

/* The rows of the priority table in select.c. Each does nothing if its files are not there. */
struct ksym_error *ksym_try_snapshot(struct ksym_selector *selector);
struct ksym_error *ksym_try_named_list(struct ksym_selector *selector);
struct ksym_error *ksym_try_dump(struct ksym_selector *selector);
struct ksym_error *ksym_try_tree(struct ksym_selector *selector);
struct ksym_error *ksym_try_named_modules(struct ksym_selector *selector);
struct ksym_error *ksym_try_kcore_dir(struct ksym_selector *selector);
struct ksym_error *ksym_try_cache(struct ksym_selector *selector);
struct ksym_error *ksym_try_running(struct ksym_selector *selector);
struct ksym_error *ksym_try_running_alone(struct ksym_selector *selector);
struct ksym_error *ksym_try_vmlinux(struct ksym_selector *selector);
struct ksym_error *ksym_try_tree_system_maps(struct ksym_selector *selector);

struct ksym_error *ksym_try_system_map(struct ksym_selector *selector, const char *path,
				       enum ksym_origin origin);

/* The source with these paths, of which at least the identity has been read. */
struct ksym_error *ksym_source_get(struct ksym_selector *selector,
				   const struct ksym_source_paths *paths, struct ksym_source **out);
struct ksym_error *ksym_running_source(struct ksym_selector *selector, struct ksym_source **out);
/* The same, but NULL unless the recording was made in this boot. */
struct ksym_error *ksym_running_if_recorded(struct ksym_selector *selector,
					    struct ksym_source **out);

/* The cache's kallsyms if it is certainly of the recorded build, or NULL. */
struct ksym_error *ksym_cache_if_verified(struct ksym_selector *selector, struct ksym_source **out);

struct ksym_source_spec {
	struct ksym_source_paths paths;
	enum ksym_origin origin;
	bool for_symbols;	     /* else only for its modules */
	const char *trusted_because; /* why it counts as verified without a build id, or NULL */
	const char *release;	     /* the one in its file's name, or NULL */
	/* Run the fit test even on a trusted source. An untrusted one has to pass it. */
	bool must_fit;
};

/* Reads the symbols only if build id and release pass. `out->source` is NULL if it is rejected. */
struct ksym_error *ksym_source_check(struct ksym_selector *selector,
				     const struct ksym_source_spec *spec,
				     struct ksym_checked_source *out);
/* The same, and adds its symbols and its root to the selection. */
struct ksym_error *ksym_source_try(struct ksym_selector *selector,
				   const struct ksym_source_spec *spec);
/* Rejects a source that was accepted. The selection then starts over without it. */
struct ksym_error *ksym_source_refute(struct ksym_selector *selector,
				      const struct ksym_checked_source *checked,
				      const struct ksym_check_result *check);
/* ksym_check_text() for a source with symbols. Also sets its `delta`. */
void ksym_source_check_text(const struct ksym_selection *selection,
			    struct ksym_checked_source *checked, struct ksym_check_result *check);

/* ksym_check_fit() for such a source, once its `delta` is set. May fail with EAGAIN. */
struct ksym_error *ksym_source_check_fit(const struct ksym_selection *selection,
					 struct ksym_checked_source *checked,
					 struct ksym_check_result *check);

/* These two may turn `check` into a rejection: they compare a list with files that have an id. */
struct ksym_error *ksym_check_by_lists(struct ksym_selector *selector,
				       const struct ksym_checked_source *list,
				       struct ksym_check_result *check);
struct ksym_error *ksym_check_by_vmlinux(const struct ksym_checked_source *list,
					 const struct ksym_vmlinux_search *vmlinux,
					 struct ksym_check_result *check);

/* The sysroot at `root`, under any spelling of that path, or NULL. `root` may be NULL. */
const struct ksym_sysroot *ksym_find_sysroot(const struct ksym_selection *selection,
					     const char *root);

/* These two take from an accepted source what the recording does not say about the kernel. */
void ksym_adopt_identity(struct ksym_selection *selection, const struct ksym_build_id *id,
			 enum ksym_trust trust, const char *release);
void ksym_adopt_text_address(struct ksym_selection *selection, const struct ksym_symlist *core,
			     uint64_t delta);

#endif
