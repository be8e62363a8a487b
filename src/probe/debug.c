// SPDX-License-Identifier: MIT
#include "probe/debug.h"

enum {
	/* vmlinux is one file: after this many failed lookups, its debug file is missing. */
	MAX_CORE_MISSES = 256
};

struct scan {
	struct ksym_probe_debug *debug;
	uint64_t offset; /* of the last symbol that has debug information */
	size_t misses;
	struct ksym_error *err, *first_miss;
};

static struct ksym_error *add_mapping(struct ksym_probe_debug *debug, uint64_t offset,
				      const struct ksym_object *object)
{
	struct ksym_probe_mapping mapping = { object->section, offset - object->address };
	const struct ksym_probe_mapping *last =
		debug->mappings.len ? ksym_vec_last(&debug->mappings) : NULL;

	debug->path = debug->path ?: object->elf->path;
	if (!debug->dwarf)
		KSYM_TRY(ksym_dwarf_open(object->elf, KSYM_DWARF_ALL, &debug->dwarf));
	if (!last || last->section != mapping.section || last->bias != mapping.bias)
		KSYM_TRY_ALLOC(ksym_vec_push(&debug->mappings, mapping));
	return NULL;
}

/* An image maps only from offsets to the file. Each symbol gives a point of the inverse mapping. */
static bool scan_symbol(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct scan *scan = context;
	struct ksym_object object;
	struct ksym_error *err;

	if (symbol->flags & KSYM_SYMBOL_DATA)
		return true;
	err = ksym_image_object(image, symbol->start, KSYM_OBJECT_DEBUG, &object);
	if (!err)
		scan->err = add_mapping(scan->debug, scan->offset = symbol->start, &object);
	else if (scan->misses++ || ksym_error_code(err) == ENOMEM)
		scan->err = ksym_error_only_nomem(err);
	else
		scan->first_miss = err;
	return !scan->err && (scan->debug->dwarf || image->kind != KSYM_IMAGE_KERNEL ||
			      scan->misses <= MAX_CORE_MISSES);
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
	KSYM_AUTO(ksym_error_freep) struct ksym_error *miss = NULL;

	KSYM_TRY_ALLOC(debug);
	debug->image = image;
	KSYM_TRY(ksym_image_each_symbol(image, NULL, scan_symbol, &scan));
	miss = scan.first_miss;
	KSYM_TRY(scan.err);
	if (!debug->dwarf)
		return KSYM_TAKE(miss)
			       ?: ksym_error_coded(ENOENT, "%s has no symbols", image->owner);
	KSYM_TRY(ksym_libdw_open(debug->dwarf, &debug->libdw));
	KSYM_TRY(ksym_cfi_open_debug_frame(debug->dwarf, &debug->debug_frame));
	if (image->kind == KSYM_IMAGE_USER)
		KSYM_TRY(open_eh_frame(debug, scan.offset));
	*out = KSYM_TAKE(debug);
	return NULL;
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
