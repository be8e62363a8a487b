// SPDX-License-Identifier: MIT
#include "probe/debug.h"

enum {
	/* vmlinux is one file: after this many failed lookups, its debug file is missing. */
	MAX_CORE_MISSES = 256
};

struct scan {
	struct ksym_probe_debug *debug;
	KSYM_VEC(uint64_t) starts;
	bool failed;
};

static bool add_start(void *context, struct ksym_image *image KSYM_UNUSED,
		      const struct ksym_symbol *symbol)
{
	struct scan *scan = context;

	scan->failed =
		!(symbol->flags & KSYM_SYMBOL_DATA) && !ksym_vec_push(&scan->starts, symbol->start);
	return !scan->failed;
}

static struct ksym_error *add_mapping(struct ksym_probe_debug *debug, uint64_t offset,
				      const struct ksym_object *object)
{
	struct ksym_probe_mapping mapping = { object->section, offset - object->address };
	const struct ksym_probe_mapping *last =
		debug->mappings.len ? ksym_vec_last(&debug->mappings) : NULL;

	if (!debug->dwarf)
		KSYM_TRY(ksym_dwarf_open(object->elf, KSYM_DWARF_ALL, &debug->dwarf));
	if (!last || last->section != mapping.section || last->bias != mapping.bias)
		KSYM_TRY_ALLOC(ksym_vec_push(&debug->mappings, mapping));
	return NULL;
}

/* An image maps only from offsets to the file. Each symbol gives a point of the inverse mapping. */
static struct ksym_error *scan_symbols(struct scan *scan)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *first_failure = NULL;
	struct ksym_image *image = scan->debug->image;

	KSYM_TRY(ksym_image_each_symbol(image, NULL, add_start, scan));
	KSYM_TRY_ALLOC(!scan->failed);
	ksym_vec_for_each(start, &scan->starts) {
		struct ksym_object object;
		struct ksym_error *err =
			ksym_image_object(image, *start, KSYM_OBJECT_DEBUG, &object);

		if (err && ksym_error_code(err) == ENOMEM)
			return err;
		if (!err)
			KSYM_TRY(add_mapping(scan->debug, *start, &object));
		else if (!first_failure)
			first_failure = err;
		else
			ksym_error_free(err);
		if (!scan->debug->dwarf && image->kind == KSYM_IMAGE_KERNEL &&
		    start - scan->starts.at >= MAX_CORE_MISSES)
			break;
	}
	if (scan->debug->dwarf)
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
	struct scan scan = { debug };
	struct ksym_error *err;

	KSYM_TRY_ALLOC(debug);
	debug->image = image;
	err = scan_symbols(&scan);
	if (!err)
		err = ksym_libdw_open(debug->dwarf, &debug->libdw);
	if (!err)
		err = ksym_cfi_open_debug_frame(debug->dwarf, &debug->debug_frame);
	if (!err && image->kind == KSYM_IMAGE_USER)
		err = open_eh_frame(debug, scan.starts.at[0]);
	ksym_vec_free(&scan.starts);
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
	ksym_vec_free(&debug->mappings);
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
	ksym_vec_for_each(mapping, &debug->mappings) {
		*offset = address + mapping->bias;
		if (mapping->section == section && ksym_probe_debug_pc(debug, *offset, &back) &&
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
