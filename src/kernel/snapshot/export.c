// SPDX-License-Identifier: MIT
/* Makes snapshot pieces of a kernel's images, at the recorded addresses, for `inject`. */
#include "kernel/data/tables.h"
#include "kernel/internal.h"
#include "kernel/snapshot/format.h"

static struct ksym_error *set_source(struct ksym_symlist *symlist, const char *source,
				     enum ksym_trust trust)
{
	static const char prefix[] = "snapshot of ";

	symlist->trust = trust ?: KSYM_TRUST_UNREFUTED;
	if (source && ksym_starts_with(source, prefix))
		source += strlen(prefix);
	if (source && !ksym_streq(source, "snapshot"))
		KSYM_TRY_ALLOC(symlist->source = strdup(source));
	return NULL;
}

struct copier {
	struct ksym_symlist *symlist;
	struct ksym_error *err;
};

static bool add_symbol(void *context, struct ksym_image *image KSYM_UNUSED,
		       const struct ksym_symbol *symbol)
{
	struct copier *copier = context;
	bool sized = (symbol->flags & KSYM_SYMBOL_SIZED) && symbol->size <= UINT32_MAX;
	struct ksym_entry entry = { symbol->start, sized ? (uint32_t)symbol->size : 0,
				    .flags = (uint8_t)symbol->flags };

	copier->err = ksym_symlist_add(copier->symlist, &copier->symlist->symbols, symbol->name,
				       strlen(symbol->name), entry);
	return !copier->err;
}

static struct ksym_error *copy_image(struct ksym_code_image *code, struct ksym_symlist *symlist)
{
	struct copier copier = { symlist };

	KSYM_TRY(ksym_image_load(&code->image));
	if (!code->table) {
		symlist->reason = code->reason;
		return set_source(symlist, NULL, KSYM_TRUST_UNREFUTED);
	}

	KSYM_TRY(ksym_image_each_symbol(&code->image, NULL, add_symbol, &copier));
	KSYM_TRY(copier.err);
	ksym_vec_for_each(section, &code->sections) {
		struct ksym_entry entry = { section->start,
					    (uint32_t)(section->end - section->start) };

		if (section->placed_by)
			KSYM_TRY(ksym_symlist_add(symlist, &symlist->sections, section->name,
						  strlen(section->name), entry));
	}
	ksym_symlist_sort(symlist);
	return set_source(symlist, code->source, code->trust);
}

static struct ksym_error *copy_entries(struct ksym_symlist *symlist, struct ksym_entries *list,
				       const struct ksym_symlist *from,
				       const struct ksym_entries *entries)
{
	ksym_vec_for_each(entry, entries) {
		const char *name = ksym_symlist_name(from, entry);

		KSYM_TRY(ksym_symlist_add(symlist, list, name, strlen(name), *entry));
	}
	return NULL;
}

/* The bases cannot be read again once the recorded boot has ended. */
static struct ksym_error *copy_per_cpu(const struct ksym_checked_source *snapshot,
				       struct ksym_symlist *core)
{
	const struct ksym_symlist *from = snapshot->source ? snapshot->source->core : NULL;

	if (!from || !snapshot->same_boot)
		return NULL;
	KSYM_TRY(copy_entries(core, &core->per_cpu, from, &from->per_cpu));
	return copy_entries(core, &core->bases, from, &from->bases);
}

static struct ksym_error *copy_module(struct ksym_module_image *image, struct ksym_symlist **out)
{
	const struct ksym_module_instance *instance = &image->instance;
	KSYM_AUTO(ksym_symlist_freep)
	struct ksym_symlist *symlist =
		ksym_symlist_new(KSYM_SYMLIST_MODULE, instance->module->name);

	KSYM_TRY_ALLOC(symlist);
	KSYM_TRY(copy_image(&image->code, symlist));
	KSYM_TRY(copy_entries(symlist, &symlist->per_cpu, image->symbols.symlist,
			      ksym_module_listed_per_cpu(image)));
	if (symlist->trust != KSYM_TRUST_REJECTED)
		symlist->build_id = image->expected.build_id;
	symlist->base = instance->code.start;
	symlist->size = instance->code.end - instance->code.start;
	*out = KSYM_TAKE(symlist);
	return NULL;
}

/* BPF programs and trampolines from kallsyms. Those with KSYMBOL records need no copy. */
static struct ksym_error *copy_generated(const struct ksym_checked_source *checked,
					 struct ksym_source *source)
{
	if (!ksym_source_is_same_boot(checked) || source->generated.len)
		return NULL;
	ksym_vec_for_each(known, &checked->source->generated) {
		struct ksym_symlist *symlist =
			ksym_symlist_new(KSYM_SYMLIST_GENERATED, (*known)->name);

		KSYM_TRY(ksym_source_add(source, symlist));
		KSYM_TRY(ksym_symlist_copy_symbols(symlist, *known));
		KSYM_TRY(set_source(symlist, checked->label, checked->trust));
	}
	return NULL;
}

static bool is_module(const struct ksym_kernel_region *entry)
{
	return entry->region.image->kind == KSYM_IMAGE_MODULE && !entry->section;
}

static struct ksym_error *fill_first(struct ksym_kernel *kernel, struct ksym_source *source)
{
	const struct ksym_selection *selection = kernel->selection;
	bool has_symbols;

	source->release = selection->identity.release;
	source->machine = kernel->facts.machine ?: selection->identity.arch->name;
	KSYM_TRY(ksym_source_add(source, ksym_symlist_new(KSYM_SYMLIST_CORE, "vmlinux")));
	KSYM_TRY(copy_image(ksym_code_image_of(selection->core), source->core));
	KSYM_TRY(copy_per_cpu(&selection->snapshot, source->core));
	source->core->build_id = selection->identity.build_id;
	has_symbols = source->core->symbols.len;
	/* Without a kernel map in the recording, the list was only presumed to be of its boot. */
	if (!kernel->recorded.core.ref_reloc_sym && selection->kallsyms_source.warning)
		source->core->trust = KSYM_MIN(source->core->trust, KSYM_TRUST_UNREFUTED);

	ksym_vec_for_each(entry, &kernel->modules.history.history) {
		struct ksym_symlist *symlist;

		if (!is_module(entry) ||
		    ksym_module_image_of(entry->region.image)->instance.saw_load)
			continue;
		KSYM_TRY(copy_module(ksym_module_image_of(entry->region.image), &symlist));
		has_symbols |= symlist->symbols.len > 0;
		KSYM_TRY(ksym_source_add(source, symlist));
	}
	KSYM_TRY(copy_generated(&selection->snapshot, source));
	KSYM_TRY(copy_generated(&selection->kallsyms_source, source));

	if (!has_symbols)
		return ksym_error_coded(ENOENT, "no symbols of %s pass the identity checks",
					selection->core->dso);
	return NULL;
}

static struct ksym_error *emit_piece(const struct ksym_snapshot *piece,
				     ksym_snapshot_piece_fn *emit, void *context)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };

	KSYM_TRY(ksym_snapshot_pack(piece, &bytes));
	return emit(context, piece->time,
		    (struct ksym_bytes){ (const uint8_t *)bytes.data, bytes.len });
}

/* Unloads need no pieces: their tracepoint samples or pieces stay in the recording. */
static struct ksym_error *emit_loads(struct ksym_kernel *kernel, ksym_snapshot_piece_fn *emit,
				     void *context)
{
	ksym_vec_for_each(entry, &kernel->modules.history.history) {
		KSYM_AUTO(ksym_snapshot_freep) struct ksym_snapshot *piece = NULL;
		struct ksym_module_image *image;

		if (!is_module(entry))
			continue;
		image = ksym_module_image_of(entry->region.image);
		if (!image->instance.saw_load)
			continue;
		KSYM_TRY_ALLOC(piece = ksym_snapshot_new(KSYM_SNAPSHOT_LOAD,
							 image->instance.module->name,
							 entry->load_time));
		KSYM_TRY(copy_module(image, &piece->symlist));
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
	KSYM_TRY(ksym_kernel_update(kernel));
	KSYM_TRY(fill_first(kernel, first->source));
	KSYM_TRY(emit_piece(first, emit, context));
	return emit_loads(kernel, emit, context);
}
