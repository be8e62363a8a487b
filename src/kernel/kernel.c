// SPDX-License-Identifier: MIT
/* Creates, updates and frees a kernel. */
#include "kernel/internal.h"
#include "kernel/module/files.h"
#include "kernel/vmlinux_image.h"

/* The largest kernels have a tenth of this. A longer map is perf's way to say "unknown". */
#define MAX_CORE_SIZE (UINT64_C(1) << 30)

static bool copy_string(struct ksym_kernel *kernel, const char **text)
{
	if (*text && !**text)
		*text = NULL;
	return !*text || (*text = ksym_arena_strdup(&kernel->arena, *text));
}

struct ksym_error *ksym_kernel_new(const struct ksym_symbol_opts *symbol_opts,
				   const struct ksym_kernel_facts *facts, struct ksym_kernel **out)
{
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *kernel = calloc(1, sizeof(*kernel));

	KSYM_TRY_ALLOC(kernel);
	kernel->symbol_opts = symbol_opts;
	kernel->facts = *facts;
	kernel->file_cache = KSYM_FILE_CACHE_INIT;
	kernel->recorded.modules = &kernel->modules.list;
	kernel->dirty = kernel->identity_changed = kernel->layout_stale = true;
	ksym_nameless_image_init(&kernel->unmapped, KSYM_REASON_UNMAPPED);
	ksym_nameless_image_init(&kernel->unloaded, KSYM_REASON_UNLOADED);
	ksym_nameless_image_init(&kernel->unplaced, KSYM_REASON_UNPLACED);
	ksym_nameless_image_init(&kernel->ambiguous, KSYM_REASON_AMBIGUOUS);
	ksym_nameless_image_init(&kernel->unlisted, KSYM_REASON_UNLISTED);

	KSYM_TRY_ALLOC(copy_string(kernel, &kernel->facts.release) &&
		       copy_string(kernel, &kernel->facts.machine) &&
		       copy_string(kernel, &kernel->facts.kcore_dir) &&
		       copy_string(kernel, &kernel->facts.running_root));
	kernel->facts.running_root = kernel->facts.running_root ?: "/";
	kernel->initial_identity.arch = ksym_arch_from_uname(facts->machine);
	*out = KSYM_TAKE(kernel);
	return NULL;
}

static void free_image(struct ksym_image *image)
{
	if (image->kind == KSYM_IMAGE_KERNEL)
		ksym_vmlinux_image_free(image);
	else if (image->kind == KSYM_IMAGE_MODULE)
		ksym_module_image_free(ksym_module_image_of(image));
	else
		ksym_ksymbol_image_free(image);
}

static void free_images(struct ksym_kernel *kernel)
{
	ksym_vec_for_each(image, &kernel->images)
		free_image(*image);
	ksym_vec_for_each(image, &kernel->retired)
		free_image(*image);
	ksym_vec_free(&kernel->images);
	ksym_vec_free(&kernel->retired);
	ksym_vec_free(&kernel->loose);
	ksym_index_free(&kernel->image_index);
	ksym_image_destroy(&kernel->unmapped.image);
	ksym_image_destroy(&kernel->unloaded.image);
	ksym_image_destroy(&kernel->unplaced.image);
	ksym_image_destroy(&kernel->ambiguous.image);
	ksym_image_destroy(&kernel->unlisted.image);
}

static void free_layouts(struct ksym_kernel *kernel)
{
	ksym_modules_clear(&kernel->modules);
	ksym_vec_free(&kernel->modules.list);
	ksym_vec_free(&kernel->modules.status);
	ksym_vec_free(&kernel->modules.events);
	ksym_index_free(&kernel->modules.by_name);
	ksym_index_free(&kernel->modules.by_build_id);
	ksym_vec_free(&kernel->generated.pending);
	ksym_arena_free(&kernel->generated.names);
	ksym_map_free(&kernel->generated.places);
	ksym_map_free(&kernel->generated.programs);
	ksym_region_history_free(&kernel->generated.history);
	ksym_vec_free(&kernel->regions);
}

void ksym_kernel_free(struct ksym_kernel *kernel)
{
	struct ksym_symlist *symlist;

	if (!kernel)
		return;
	free_images(kernel);
	free_layouts(kernel);
	ksym_map_for_each(symlist, &kernel->symlists)
		ksym_symlist_free(symlist);
	ksym_index_free(&kernel->symlists);
	ksym_sources_free(&kernel->sources);
	ksym_file_cache_free(&kernel->file_cache);
	ksym_arena_free(&kernel->arena);
	free(kernel);
}

/* Where perf saw no _etext, it ran the map to the first module or to the top of memory. */
static uint64_t measured_end(const struct ksym_kernel *kernel)
{
	uint64_t start = kernel->recorded.core.address, end = kernel->core_map_end;

	if (end <= start || end - start >= MAX_CORE_SIZE || (end - 1) >> 1 == UINT32_MAX >> 1 ||
	    ksym_page_start(end) == ksym_page_start(UINT64_MAX))
		return 0;
	ksym_vec_for_each(module, &kernel->modules.list)
		if ((*module)->start == end)
			return 0;
	return end;
}

/* Callers may still hold the images of the last selection. Those of KSYMBOL records stay in use. */
static void retire_images(struct ksym_kernel *kernel, struct ksym_image *core)
{
	size_t kept = 1;

	ksym_vec_for_each(image, &kernel->images) {
		if (ksym_ksymbol_is_from_record(*image))
			kernel->images.at[kept++] = *image;
		else
			kernel->retired.at[kernel->retired.len++] = *image;
	}
	kernel->images.at[0] = core;
	kernel->images.len = kept;
	ksym_index_free(&kernel->image_index);
}

static struct ksym_error *reselect_sources(struct ksym_kernel *kernel)
{
	struct ksym_selection *selection = ksym_arena_alloc(&kernel->arena, sizeof(*selection));
	struct ksym_select_input input = { kernel->symbol_opts, &kernel->facts, &kernel->recorded,
					   &kernel->file_cache, &kernel->sources };

	KSYM_TRY_ALLOC(
		selection && ksym_vec_reserve(&kernel->images, 1) &&
		ksym_vec_reserve(&kernel->retired, kernel->retired.len + kernel->images.len));
	kernel->recorded.core.end = measured_end(kernel);
	KSYM_TRY(ksym_select_sources(&input, selection));

	retire_images(kernel, selection->core);
	kernel->selection = selection;
	kernel->identity_changed = false;
	kernel->layout_stale = true;
	return NULL;
}

struct ksym_error *ksym_kernel_module(struct ksym_kernel *kernel, const char *name,
				      struct ksym_image **out)
{
	struct ksym_module_instance instance = { 0 };
	struct ksym_module_image *image;
	const struct ksym_search *search;

	KSYM_TRY(ksym_kernel_update(kernel));
	KSYM_TRY(ksym_kernel_module_named(kernel, name, &instance.module));
	image = ksym_module_status(&kernel->modules, instance.module)->image;
	if (!image)
		KSYM_TRY(ksym_module_instance_image(kernel, &instance, &image));
	KSYM_TRY(ksym_image_load(&image->code.image));

	search =
		&(struct ksym_search){ kernel->selection, "module", instance.module->name,
				       KSYM_NEED_SYMBOLS, .verdicts = &image->code.image.verdicts };
	if (!image->code.table)
		return ksym_search_failure(search);
	*out = &image->code.image;
	return NULL;
}

static struct ksym_error *add_loose_modules(struct ksym_kernel *kernel)
{
	kernel->loose.len = 0;
	ksym_vec_for_each(path, &kernel->symbol_opts->module_paths) {
		struct ksym_module_image *image;
		struct ksym_module_name name;
		struct ksym_module_instance instance = { 0 };
		bool repeated = false;

		if (ksym_is_folder(*path))
			continue;
		KSYM_TRY(ksym_module_file_name(kernel->selection, *path, &name));
		KSYM_TRY(ksym_kernel_module_named(kernel, name.text, &instance.module));
		if (ksym_module_status(&kernel->modules, instance.module)->image)
			continue;

		KSYM_TRY(ksym_module_instance_image(kernel, &instance, &image));
		ksym_vec_for_each(known, &kernel->loose)
			repeated |= *known == &image->code.image;
		KSYM_TRY_ALLOC(repeated || ksym_vec_push(&kernel->loose, &image->code.image));
	}
	return NULL;
}

struct ksym_error *ksym_kernel_update(struct ksym_kernel *kernel)
{
	bool rebuild;

	if (!kernel->dirty)
		return NULL;
	kernel->generation++;
	kernel->regions.len = 0;
	kernel->is_updated = false;
	if (kernel->identity_changed)
		KSYM_TRY(reselect_sources(kernel));
	KSYM_TRY(ksym_ksymbol_advance(kernel));

	/* Left set if an allocation fails, so that the next update rebuilds the layout. */
	rebuild = kernel->layout_stale;
	kernel->layout_stale = true;
	KSYM_TRY(ksym_modules_advance(kernel, rebuild));
	kernel->selection->identity.has_unplaced_module = kernel->modules.unplaced;
	if (rebuild && kernel->facts.role == KSYM_KERNEL_STANDALONE)
		KSYM_TRY(add_loose_modules(kernel));
	KSYM_TRY_ALLOC(ksym_vec_reserve(&kernel->regions,
					ksym_code_image_of(kernel->selection->core)->sections.len +
						kernel->modules.history.history.len +
						kernel->generated.history.history.len));
	kernel->dirty = kernel->layout_stale = false;
	kernel->is_updated = true;
	return NULL;
}

void ksym_kernel_retest(struct ksym_kernel *kernel)
{
	if (kernel->selection && kernel->selection->wants_more_samples)
		kernel->dirty = kernel->identity_changed = true;
}
