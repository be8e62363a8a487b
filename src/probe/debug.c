// SPDX-License-Identifier: MIT
#include "probe/debug.h"

enum {
	/* One file has all of the core kernel, so these are enough to know that it is missing. */
	MAX_CORE_MISSES = 256
};

struct survey {
	struct ksym_probe_debug *debug;
	KSYM_VEC(uint64_t) starts;
	bool failed;
};

static bool note_start(void *context, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	struct survey *survey = context;

	survey->failed = !(symbol->flags & KSYM_SYMBOL_DATA) &&
			 !ksym_vec_push(&survey->starts, symbol->start);
	return !survey->failed;
}

static struct ksym_error *add_stretch(struct ksym_probe_debug *debug, uint64_t offset,
				      const struct ksym_object *object)
{
	struct ksym_probe_pc_range stretch = { object->section, offset - object->address };
	const struct ksym_probe_pc_range *last =
		debug->stretches.len ? ksym_vec_last(&debug->stretches) : NULL;

	if (!debug->dwarf)
		KSYM_TRY(ksym_dwarf_open(object->elf, KSYM_DWARF_ALL, &debug->dwarf));
	if (!last || last->section != stretch.section || last->bias != stretch.bias)
		KSYM_TRY_ALLOC(ksym_vec_push(&debug->stretches, stretch));
	return NULL;
}

/* An image leads only from its offsets to the file, so its symbols show the ways back. */
static struct ksym_error *survey_symbols(struct survey *survey)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first_failure = NULL;
	struct ksym_image *image = survey->debug->image;

	KSYM_TRY(ksym_image_each_symbol(image, NULL, note_start, survey));
	KSYM_TRY_ALLOC(!survey->failed);
	ksym_vec_for_each(start, &survey->starts) {
		struct ksym_object object;
		struct ksym_error *err =
			ksym_image_object(image, *start, KSYM_OBJECT_DEBUG, &object);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		if (!err)
			KSYM_TRY(add_stretch(survey->debug, *start, &object));
		else if (!first_failure)
			first_failure = err;
		else
			ksym_error_free(err);
		if (!survey->debug->dwarf && image->kind == KSYM_IMAGE_KERNEL &&
		    start - survey->starts.at >= MAX_CORE_MISSES)
			break;
	}
	if (survey->debug->dwarf)
		return NULL;
	return first_failure ? KSYM_TAKE(first_failure)
			     : ksym_error_coded(ENOENT, "%s has no symbols", image->owner);
}

static struct ksym_error *open_eh_frame(struct ksym_probe_debug *debug, uint64_t offset)
{
	struct ksym_object object;
	struct ksym_error *err = ksym_image_object(debug->image, offset, KSYM_OBJECT_CODE, &object);

	return err ? ksym_error_only_nomem(err)
		   : ksym_cfi_open_eh_frame(object.elf, &debug->eh_frame);
}

struct ksym_error *ksym_probe_debug_open(struct ksym_image *image, struct ksym_probe_debug **out)
{
	KSYM_AUTO(ksym_probe_debug_freep)
	struct ksym_probe_debug *debug = calloc(1, sizeof(*debug));
	struct survey survey = { debug };
	struct ksym_error *err;

	KSYM_TRY_ALLOC(debug);
	debug->image = image;
	err = survey_symbols(&survey);
	if (!err)
		err = ksym_libdw_open(debug->dwarf, &debug->libdw);
	if (!err)
		err = ksym_cfi_open_debug_frame(debug->dwarf, &debug->debug_frame);
	if (!err && image->kind == KSYM_IMAGE_USER)
		err = open_eh_frame(debug, survey.starts.at[0]);
	ksym_vec_free(&survey.starts);
	if (!err)
		*out = KSYM_TAKE(debug);
	return err;
}

void ksym_probe_debug_free(struct ksym_probe_debug *debug)
{
	if (!debug)
		return;
	ksym_cfi_close(&debug->eh_frame);
	ksym_cfi_close(&debug->debug_frame);
	ksym_libdw_close(&debug->libdw);
	ksym_dwarf_free(debug->dwarf);
	ksym_vec_free(&debug->stretches);
	free(debug);
}

bool ksym_probe_debug_pc(const struct ksym_probe_debug *debug, uint64_t offset, uint64_t *pc)
{
	struct ksym_object object;
	KSYM_AUTO(ksym_error_freep)
	struct ksym_error *err =
		ksym_image_object(debug->image, offset, KSYM_OBJECT_DEBUG, &object);

	if (err || object.elf != ksym_dwarf_elf(debug->dwarf))
		return false;
	*pc = ksym_dwarf_address(debug->dwarf, object.section, object.address);
	return true;
}

bool ksym_probe_debug_offset(const struct ksym_probe_debug *debug, uint64_t pc, uint64_t *offset)
{
	uint64_t address, back;
	uint32_t section;

	if (!ksym_dwarf_place(debug->dwarf, pc, &section, &address))
		return false;
	ksym_vec_for_each(stretch, &debug->stretches) {
		*offset = address + stretch->bias;
		if (stretch->section == section && ksym_probe_debug_pc(debug, *offset, &back) &&
		    back == pc)
			return true;
	}
	return false;
}

const char *ksym_probe_debug_section(const struct ksym_probe_debug *debug, uint64_t pc)
{
	const struct ksym_elf *elf = ksym_dwarf_elf(debug->dwarf);
	uint64_t address;
	uint32_t section;

	if (!ksym_dwarf_place(debug->dwarf, pc, &section, &address) || !section ||
	    section >= elf->sections.len)
		return NULL;
	return elf->sections.at[section].name;
}
