// SPDX-License-Identifier: MIT
/* The image of one load of a module. It picks between the symbol list and the .ko. */
#include "kernel/module/files.h"
#include "kernel/source/sysfs.h"

/* Whether a .ko would add to the list: symbols, the place of the stubs, or init code. */
static bool wants_file(const struct ksym_module_image *image)
{
	const struct ksym_addr_range *init = &image->instance.init;
	uint64_t delta = image->symbols.delta;

	if (!image->symbols.symlist)
		return true;
	if (image->code.selection->identity.arch->stub_sections && !image->sections.symlist)
		return true;
	return init->end && !ksym_symlist_first_code(image->symbols.symlist, init->start - delta,
						     init->end - delta);
}

/* A local file with the recorded build id is also sought, to check an unverified list. */
static enum ksym_search_depth search_depth(const struct ksym_module_image *image)
{
	if (wants_file(image))
		return KSYM_SEARCH_ALL;
	if (image->code.trust == KSYM_TRUST_UNREFUTED && ksym_expects_proven_id(&image->expected))
		return KSYM_SEARCH_LOCAL;
	return KSYM_SEARCH_GIVEN;
}

static struct ksym_error *warn_unrefuted_file(const struct ksym_selection *selection,
					      const char *path)
{
	const char *dir = NULL, *source = path;

	/* One line for a tree, however many modules come from it. */
	for (size_t i = 0; i < selection->sysroot_count; i++)
		if (selection->sysroots[i].supplied &&
		    ksym_starts_with(path, selection->sysroots[i].root))
			dir = selection->sysroots[i].root;
	ksym_vec_for_each(module_path, &selection->symbol_opts->module_paths)
		if (ksym_starts_with(path, *module_path) && !ksym_streq(path, *module_path))
			dir = *module_path;
	if (dir)
		KSYM_TRY_ALLOC(source = ksym_file_cache_text(selection->file_cache,
							     "the modules in %s", dir));
	ksym_warn_unrefuted(selection, source);
	return NULL;
}

static void warn_of_list(const struct ksym_module_image *image)
{
	const struct ksym_code_image *code = &image->code;

	if (image->instance.checked)
		ksym_checked_source_warn(code->selection, image->instance.checked, code->trust);
	else if (code->trust < KSYM_TRUST_VERIFIED)
		ksym_warn_unrefuted(code->selection, code->source);
}

static struct ksym_error *reject_list(struct ksym_module_image *image, const struct ksym_elf *elf)
{
	struct ksym_code_image *code = &image->code;
	struct ksym_candidate candidate = { image->instance.checked ? "kallsyms" : "snapshot",
					    code->source, KSYM_ORIGIN_SUPPLIED };
	struct ksym_check_result check = ksym_check_result_make(
		KSYM_TRUST_REJECTED,
		"its symbols of %.60s do not fit %.200s, which has the recorded build id",
		code->image.owner, elf->path);

	image->symbols = (struct ksym_relocated_symlist){ 0 };
	return ksym_verdict_record(code->selection, &code->image.verdicts, &candidate, &check,
				   false);
}

static struct ksym_error *load_from_file(struct ksym_module_image *image,
					 const struct ksym_module_file *file)
{
	struct ksym_code_image *code = &image->code;

	code->sections = file->sections;
	image->elf = file->elf;
	if (file->refutes_list)
		KSYM_TRY(reject_list(image, file->elf));
	/* A file that has every listed symbol in its place is as trusted as the list. */
	if (file->trust != KSYM_TRUST_UNREFUTED || code->trust != KSYM_TRUST_VERIFIED)
		code->trust = file->trust;
	if (image->symbols.symlist)
		warn_of_list(image);
	else if (code->trust == KSYM_TRUST_UNREFUTED)
		KSYM_TRY(warn_unrefuted_file(code->selection, file->elf->path));
	code->source = file->elf->path;

	if (!image->expected.build_id.size) {
		image->expected.build_id = file->elf->build_id;
		image->expected.id_trust = file->trust;
	}
	return ksym_module_symtab_from_elf(image, file->elf);
}

/* A load that ran out of memory is tried again, from the start. */
static void reset(struct ksym_module_image *image)
{
	ksym_vec_free(&image->code.sections);
	ksym_symlist_free(KSYM_TAKE(image->sysfs));
	image->symbols = image->sections = (struct ksym_relocated_symlist){ 0 };
	image->ambiguous = (struct ksym_addr_range){ 0 };
	image->code.trust = KSYM_TRUST_NONE;
	image->elf = NULL;
}

static struct ksym_error *load(struct ksym_image *base)
{
	struct ksym_module_image *image = ksym_module_image_of(base);
	const struct ksym_module_instance *instance = &image->instance;
	struct ksym_code_image *code = &image->code;
	struct ksym_module_file file = { 0 };
	struct ksym_search search;

	reset(image);
	code->reason = instance->reason ?: KSYM_REASON_NO_SYMBOLS;
	if (instance->reason)
		return NULL;
	KSYM_TRY(ksym_module_check_sources(image));
	if (code->reason == KSYM_REASON_AMBIGUOUS)
		return NULL;
	if (code->selection->facts->kcore_dir)
		image->in_kcore = instance->recorded;

	KSYM_TRY(ksym_module_find_file(image, KSYM_NEED_SYMBOLS, search_depth(image), &search,
				       &file));
	if (file.elf)
		return ksym_code_image_set_load_error(code, load_from_file(image, &file));
	if (image->symbols.symlist) {
		warn_of_list(image);
		return ksym_code_image_set_load_error(code, ksym_module_symtab_from_list(image));
	}

	ksym_reason_refine(&code->reason, search.reason ?: code->selection->module_reason);
	return NULL;
}

/* Why no symbol covers an address of a module that has symbols. */
static enum ksym_reason reason_for_miss(const struct ksym_module_image *image, uint64_t address)
{
	const struct ksym_sections *sections = &image->code.sections;
	const struct ksym_kernel_section *section = ksym_sections_find(sections, address);
	const struct ksym_arch *arch = image->code.selection->identity.arch;
	const struct ksym_module_instance *instance = &image->instance;
	uint64_t end = 0;

	if (section)
		return ksym_arch_is_stub_section(arch, section->name) ? KSYM_REASON_STUB
								      : KSYM_REASON_GAP;
	if (ksym_range_holds(image->ambiguous, address))
		return KSYM_REASON_AMBIGUOUS;
	if (ksym_range_holds(instance->init, address) && wants_file(image))
		return KSYM_REASON_UNLOADED;

	for (size_t i = sections->len; i-- && !end;) {
		section = &sections->at[i];
		if (section->placed_by && section->start < instance->code.end)
			end = section->end;
		else if (!section->placed_by && !ksym_arch_is_stub_section(arch, section->name) &&
			 !ksym_starts_with(section->name, ".init"))
			return KSYM_REASON_UNPLACED;
	}
	if (arch->stubs_come_first &&
	    address < KSYM_MAX(instance->address, end ? sections->at[0].start : 0))
		return KSYM_REASON_STUB;
	/* With no addresses from sysfs, the stubs are what follows the code. */
	if (arch->stub_sections && !image->sections.symlist && end && address >= end)
		return KSYM_REASON_STUB;
	return KSYM_REASON_GAP;
}

static void name(const struct ksym_image *base, uint64_t address, struct ksym_answer *answer)
{
	ksym_code_image_name(base, address, answer);
	if (answer->reason == KSYM_REASON_GAP)
		answer->reason = reason_for_miss(ksym_module_image_of(base), address);
}

static struct ksym_error *each_symbol(struct ksym_image *image, const char *wanted,
				      ksym_image_symbol_fn *visit, void *context)
{
	return ksym_image_visit(image, ksym_code_image_of(image)->table, NULL, wanted, visit,
				context);
}

/* /proc/kcore holds a snapshot's module only if sysfs has the same build at the same address. */
static struct ksym_error *check_still_loaded(struct ksym_module_image *image)
{
	const struct ksym_selection *selection = image->code.selection;
	const struct ksym_symlist *then = image->instance.symlist;
	KSYM_AUTO(ksym_symlist_freep) struct ksym_symlist *now = NULL;
	uint64_t text;

	if (image->in_kcore || !then || !selection->identity.running || selection->facts->kcore_dir)
		return NULL;
	KSYM_TRY_ALLOC(now = ksym_symlist_new(KSYM_SYMLIST_MODULE, image->instance.module->name));
	KSYM_TRY(ksym_sysfs_module(selection->facts->running_root, now));

	text = ksym_symlist_find(now, &now->sections, ".text");
	image->in_kcore = ksym_build_id_equal(&now->build_id, &then->build_id) && text &&
			  text == ksym_symlist_find(then, &then->sections, ".text") &&
			  text - image->instance.code.start <
				  image->instance.code.end - image->instance.code.start;
	return NULL;
}

static struct ksym_error *check_local_dwarf(struct ksym_module_image *image)
{
	__auto_type debug = &image->objects[KSYM_OBJECT_DEBUG];
	struct ksym_search search = debug->search;

	if (!search.selection && image->code.reason != KSYM_REASON_AMBIGUOUS)
		KSYM_TRY(ksym_module_find_file(image, KSYM_NEED_DEBUG, KSYM_SEARCH_LOCAL, &search,
					       &debug->file));
	if (!search.elf)
		return ksym_error_coded(ENOENT, "%s has no DWARF here", image->code.image.dso);
	/* A search that failed is not kept, so that a later one may ask the symbol servers. */
	debug->search = search;
	return NULL;
}

static struct ksym_error *find_object(struct ksym_image *base, uint64_t address,
				      enum ksym_object_use use, struct ksym_object *out)
{
	struct ksym_module_image *image = ksym_module_image_of(base);
	const struct ksym_kernel_section *section;
	struct ksym_module_file *file;
	struct ksym_search *search;

	if (use == KSYM_OBJECT_LOCAL_DEBUG)
		return check_local_dwarf(image);
	file = &image->objects[use].file;
	search = &image->objects[use].search;
	if (image->code.reason == KSYM_REASON_AMBIGUOUS)
		return ksym_error_coded(
			ENOENT, "another module may have replaced %s at this address", base->dso);
	if (!search->selection)
		KSYM_TRY(ksym_module_find_file(image, ksym_need_for(use), KSYM_SEARCH_ALL, search,
					       file));

	section = ksym_sections_find(&file->sections, address);
	if (section) {
		if (file->trust == KSYM_TRUST_UNREFUTED)
			KSYM_TRY(warn_unrefuted_file(image->code.selection, file->elf->path));
		*out = (struct ksym_object){ file->elf, section->index, address - section->start };
		return NULL;
	}

	if (file->elf)
		return ksym_error_coded(ENOENT, "no section of %s holds the address",
					file->elf->path);
	return ksym_search_failure(search);
}

static struct ksym_error *read_memory(struct ksym_image *base, uint64_t address,
				      struct ksym_image_bytes *out)
{
	struct ksym_module_image *image = ksym_module_image_of(base);

	if (image->code.reason == KSYM_REASON_AMBIGUOUS)
		return NULL;
	KSYM_TRY(check_still_loaded(image));
	if (!image->in_kcore)
		return NULL;
	return ksym_kcore_read(image->code.selection, &image->code.copies,
			       image->instance.code.start, image->instance.code.end, address, out);
}

static const struct ksym_image_ops ops = {
	.load = load,
	.name = name,
	.each_symbol = each_symbol,
	.object = find_object,
	.read = read_memory,
};

struct ksym_module_image *ksym_module_image_new(const struct ksym_selection *selection,
						const struct ksym_module_instance *instance)
{
	struct ksym_module_image *image = calloc(1, sizeof(*image));
	struct ksym_image *base;

	if (!image)
		return NULL;
	base = &image->code.image;
	ksym_image_init(base, &ops, KSYM_IMAGE_MODULE);
	base->owner = instance->module->name;
	base->dso = base->path = instance->module->dso;
	if (instance->recorded)
		base->build_id = instance->module->build_id;
	if (!base->build_id.size && instance->symlist)
		base->build_id = instance->symlist->build_id;

	image->code.selection = selection;
	image->instance = *instance;
	return image;
}

void ksym_module_image_free(struct ksym_module_image *image)
{
	ksym_code_image_destroy(&image->code);
	ksym_symlist_free(image->sysfs);
	for (size_t i = 0; i < ARRAY_SIZE(image->objects); i++)
		ksym_vec_free(&image->objects[i].file.sections);
	free(image);
}
