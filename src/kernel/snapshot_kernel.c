// SPDX-License-Identifier: MIT
/* Pieces from a settled kernel: each image as it names, at the recorded addresses. */
#include "kernel/internal.h"
#include "kernel/snapshot_format.h"

static struct ksym_error *set_source(struct ksym_unit *unit, const char *source,
				     enum ksym_trust trust)
{
	static const char prefix[] = "snapshot of ";

	unit->trust = trust ?: KSYM_TRUST_UNREFUTED;
	if (source && ksym_starts_with(source, prefix))
		source += strlen(prefix);
	if (source && !ksym_streq(source, "snapshot"))
		KSYM_TRY_ALLOC(unit->source = strdup(source));
	return NULL;
}

struct copier {
	struct ksym_unit *unit;
	struct ksym_error *err;
};

static bool add_symbol(void *context, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	struct copier *copier = context;
	bool sized = (symbol->flags & KSYM_SYMBOL_SIZED) && symbol->size <= UINT32_MAX;
	struct ksym_entry entry = { symbol->start, sized ? (uint32_t)symbol->size : 0,
				    .flags = (uint8_t)symbol->flags };

	copier->err = ksym_unit_add(copier->unit, &copier->unit->symbols, symbol->name,
				    strlen(symbol->name), entry);
	return !copier->err;
}

static struct ksym_error *copy_image(struct ksym_code_image *code, struct ksym_unit *unit)
{
	struct copier copier = { unit };

	KSYM_TRY(ksym_image_load(&code->image));
	if (!code->table) {
		unit->reason = code->reason;
		return set_source(unit, NULL, KSYM_TRUST_UNREFUTED);
	}

	KSYM_TRY(ksym_image_each_symbol(&code->image, NULL, add_symbol, &copier));
	KSYM_TRY(copier.err);
	ksym_vec_for_each(section, &code->sections) {
		struct ksym_entry entry = { section->start,
					    (uint32_t)(section->end - section->start) };

		if (section->placed_by)
			KSYM_TRY(ksym_unit_add(unit, &unit->sections, section->name,
					       strlen(section->name), entry));
	}
	ksym_unit_sort(unit);
	return set_source(unit, code->source, code->trust);
}

static struct ksym_error *copy_module(struct ksym_module_image *image, struct ksym_unit **out)
{
	const struct ksym_stay *stay = &image->stay;
	KSYM_AUTO(ksym_unit_freep)
	struct ksym_unit *unit = ksym_unit_new(KSYM_UNIT_MODULE, stay->module->name);

	KSYM_TRY_ALLOC(unit);
	KSYM_TRY(copy_image(&image->code, unit));
	if (unit->trust != KSYM_TRUST_REJECTED)
		unit->build_id = image->expected.build_id;
	unit->base = stay->code.start;
	unit->size = stay->code.end - stay->code.start;
	*out = KSYM_TAKE(unit);
	return NULL;
}

/* Generated code that only a list tells of. */
static struct ksym_error *copy_generated(const struct ksym_testimony *by,
					 struct ksym_witness *witness)
{
	if (!ksym_saw_the_boot(by) || witness->generated.len)
		return NULL;
	ksym_vec_for_each(known, &by->witness->generated) {
		struct ksym_unit *unit = ksym_unit_new(KSYM_UNIT_GENERATED, (*known)->name);

		KSYM_TRY(ksym_witness_add(witness, unit));
		KSYM_TRY(ksym_unit_copy_symbols(unit, *known));
		KSYM_TRY(set_source(unit, by->source, by->trust));
	}
	return NULL;
}

static bool is_module(const struct ksym_kernel_region *entry)
{
	return entry->region.image->kind == KSYM_IMAGE_MODULE && !entry->section;
}

static struct ksym_error *fill_first(struct ksym_kernel *kernel, struct ksym_witness *witness)
{
	const struct ksym_findings *found = kernel->found;
	bool has_symbols;

	witness->release = found->identity.release;
	witness->machine = kernel->facts.machine ?: found->identity.arch->name;
	KSYM_TRY(ksym_witness_add(witness, ksym_unit_new(KSYM_UNIT_CORE, "vmlinux")));
	KSYM_TRY(copy_image(ksym_code_image_of(found->core), witness->core));
	witness->core->build_id = found->identity.build_id;
	has_symbols = witness->core->symbols.len;
	/* Where the recording does not place the kernel, the boot was only presumed. */
	if (!kernel->recorded.core.anchor && found->listing.caveat)
		witness->core->trust = KSYM_MIN(witness->core->trust, KSYM_TRUST_UNREFUTED);

	ksym_vec_for_each(entry, &kernel->modules.chart.history) {
		struct ksym_unit *unit;

		if (!is_module(entry) || ksym_module_image_of(entry->region.image)->stay.saw_load)
			continue;
		KSYM_TRY(copy_module(ksym_module_image_of(entry->region.image), &unit));
		has_symbols |= unit->symbols.len > 0;
		KSYM_TRY(ksym_witness_add(witness, unit));
	}
	KSYM_TRY(copy_generated(&found->snapshot, witness));
	KSYM_TRY(copy_generated(&found->listing, witness));

	if (!has_symbols)
		return ksym_error_coded(ENOENT, "no symbols of %s pass the identity checks",
					found->core->dso);
	return NULL;
}

static struct ksym_error *emit_piece(const struct ksym_snapshot *piece,
				     ksym_snapshot_piece_fn *emit, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };

	KSYM_TRY(ksym_snapshot_pack(piece, &bytes));
	return emit(context, (struct ksym_bytes){ (const uint8_t *)bytes.data, bytes.len });
}

/* The unloads need no pieces: what dated them is in the recording, and stays there. */
static struct ksym_error *emit_loads(struct ksym_kernel *kernel, ksym_snapshot_piece_fn *emit,
				     void *context)
{
	ksym_vec_for_each(entry, &kernel->modules.chart.history) {
		KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = NULL;
		struct ksym_module_image *image;

		if (!is_module(entry))
			continue;
		image = ksym_module_image_of(entry->region.image);
		if (!image->stay.saw_load)
			continue;
		KSYM_TRY_ALLOC(piece = ksym_snapshot_new(KSYM_SNAPSHOT_LOAD,
							 image->stay.module->name, entry->born));
		KSYM_TRY(copy_module(image, &piece->unit));
		KSYM_TRY(emit_piece(piece, emit, context));
	}
	return NULL;
}

struct ksym_error *ksym_snapshot_kernel(struct ksym_kernel *kernel, ksym_snapshot_piece_fn *emit,
					void *context)
{
	KSYM_AUTO(ksym_snapshot_freep)
	struct ksym_snapshot *first = ksym_snapshot_new(KSYM_SNAPSHOT_FIRST, "", 0);

	KSYM_TRY_ALLOC(first);
	KSYM_TRY(ksym_kernel_settle(kernel));
	KSYM_TRY(fill_first(kernel, first->witness));
	KSYM_TRY(emit_piece(first, emit, context));
	return emit_loads(kernel, emit, context);
}
