// SPDX-License-Identifier: MIT
#include "kernel/vmlinux_image.h"

#include "elf/opd.h"
#include "kernel/source/vmlinux.h"
#include "symtab/alias.h"

enum {
	/* Outside _stext.._etext and the init text, a gap this wide ends a run of code. */
	MAX_UNMARKED_GAP = 64 << 10,
	/* This many lookups in windows cost a fraction of building the whole table. */
	MAX_WINDOWS = 4,
	/* Nearly every code address has a symbol this close on each side. */
	WINDOW_REACH = 32 << 10,
};

/* A list's symbols, chained by the hash of their names. Links count from 1; 0 ends a chain. */
struct name_chains {
	uint32_t *heads;
	size_t mask;
	uint32_t next[];
};

struct vmlinux_image {
	struct ksym_code_image code;
	struct ksym_core_source from;
	/* For searches by name: a vmlinux's variables, or all of a list. Under the image's lock. */
	struct ksym_symtab *by_name;
	struct name_chains *chains; /* under the image's lock */
	atomic_uint windows;
	struct {
		bool searched;
		struct ksym_vmlinux_search vmlinux;
	} objects[2]; /* by enum ksym_object_use */
};

static struct vmlinux_image *vmlinux_of(const struct ksym_image *image)
{
	return container_of(image, struct vmlinux_image, code.image);
}

static struct ksym_error *add_section(struct vmlinux_image *core, const char *name, uint64_t start,
				      uint64_t end, const char *placed_by)
{
	if (start < end)
		KSYM_TRY_ALLOC(
			ksym_vec_push(&core->code.sections,
				      (struct ksym_kernel_section){ name, start, end, placed_by }));
	return NULL;
}

static struct ksym_error *place_from_elf(struct vmlinux_image *core)
{
	ksym_vec_for_each(section, &core->from.elf->sections) {
		uint64_t start = section->address + core->from.kaslr_offset;

		if (ksym_is_code_section(section))
			KSYM_TRY(add_section(core, section->name, start, start + section->size,
					     "vmlinux"));
	}
	return NULL;
}

/*
 * Code that no pair such as _stext and _etext encloses: Arm's vectors, the exit text, or all code
 * in a list without them. Returns the index after the run that starts at `first`, and sets its end.
 */
static size_t unmarked_run(const struct ksym_symlist *symlist, size_t first, uint64_t limit,
			   uint64_t *end)
{
	const struct ksym_entries *symbols = &symlist->symbols;

	for (size_t i = first;; i++) {
		const struct ksym_entry *symbol = &symbols->at[i];
		uint64_t next = i + 1 < symbols->len ? symbol[1].address : UINT64_MAX;

		if (next - symbol->address <= MAX_UNMARKED_GAP && next < limit &&
		    i + 1 < symbols->len && ksym_entry_is_code(&symbol[1]))
			continue;
		if (ksym_name_is_section_bound(ksym_symlist_name(symlist, symbol)))
			*end = symbol->address;
		else if (next == limit && next - symbol->address <= MAX_UNMARKED_GAP)
			*end = next;
		else
			*end = KSYM_MIN(KSYM_MIN(next, limit), ksym_page_end(symbol->address));
		return i + 1;
	}
}

static struct ksym_error *place_unmarked(struct vmlinux_image *core, uint64_t from, uint64_t limit,
					 const char *placed_by)
{
	const struct ksym_symlist *symlist = core->from.checked->source->core;
	uint64_t delta = core->from.checked->delta;

	for (size_t i = ksym_entries_from(&symlist->symbols, from);
	     i < symlist->symbols.len && symlist->symbols.at[i].address < limit;) {
		const struct ksym_entry *symbol = &symlist->symbols.at[i];
		uint64_t end;

		if (!ksym_entry_is_code(symbol) || !symbol->address ||
		    ksym_name_is_section_bound(ksym_symlist_name(symlist, symbol))) {
			i++;
			continue;
		}
		i = unmarked_run(symlist, i, limit, &end);
		/* The line that would end the last function may be the first that was cut off. */
		if (core->from.checked->source->cut_short &&
		    end > ksym_vec_last(&symlist->symbols)->address)
			end = ksym_vec_last(&symlist->symbols)->address + 1;
		KSYM_TRY(add_section(core, "", symbol->address + delta, end + delta, placed_by));
	}
	return NULL;
}

static struct ksym_error *place_from_list(struct vmlinux_image *core)
{
	const struct ksym_source *source = core->from.checked->source;
	const struct ksym_symlist *symlist = source->core;
	const char *placed_by =
		core->from.checked == &core->code.selection->snapshot ? "snapshot" : "kallsyms";
	uint64_t delta = core->from.checked->delta, from = 0;
	struct ksym_kernel_section marked[] = {
		{ ".text", ksym_symlist_text_start(symlist),
		  ksym_symlist_find(symlist, &symlist->symbols, "_etext") },
		{ ".init.text", ksym_symlist_find(symlist, &symlist->symbols, "_sinittext"),
		  ksym_symlist_find(symlist, &symlist->symbols, "_einittext") },
	};

	ksym_vec_for_each(section, &symlist->sections)
		KSYM_TRY(add_section(core, ksym_symlist_name(symlist, section),
				     section->address + delta,
				     section->address + section->size + delta, placed_by));
	if (symlist->sections.len)
		return NULL;

	/* Init text that comes before _stext is found as unmarked code. */
	for (size_t i = 0; i < ARRAY_SIZE(marked); i++) {
		if (!marked[i].start || marked[i].start < from || marked[i].end <= marked[i].start)
			continue;
		KSYM_TRY(place_unmarked(core, from, marked[i].start, placed_by));
		KSYM_TRY(add_section(core, marked[i].name, marked[i].start + delta,
				     marked[i].end + delta, placed_by));
		from = marked[i].end + 1;
	}
	return place_unmarked(core, from, UINT64_MAX, placed_by);
}

struct elf_reader {
	const struct vmlinux_image *core;
	const struct ksym_arch *arch;
	struct ksym_symtab_builder *builder;
	bool variables; /* only those; else code, and linker symbols such as _edata */
};

static struct ksym_error *add_elf_symbol(void *context, const struct ksym_elf_symbol *symbol)
{
	const struct elf_reader *reader = context;
	const struct ksym_core_source *from = &reader->core->from;
	const struct ksym_elf_section *section;
	uint64_t value = symbol->value;
	bool is_code;

	if (!symbol->section || symbol->section >= from->elf->sections.len)
		return NULL;
	section = &from->elf->sections.at[symbol->section];
	is_code = ksym_is_code_section(section);
	/* Per-CPU symbols are offsets where their section is linked at zero. */
	if (!(section->flags & SHF_ALLOC) || (!section->address && !is_code))
		return NULL;

	if (reader->variables !=
	    (!is_code && (symbol->type != STT_NOTYPE || symbol->binding == STB_LOCAL)))
		return NULL;

	if (symbol->type == STT_FUNC)
		value &= reader->arch->code_address_mask;
	return ksym_add_elf_symbol(reader->builder, symbol, value + from->kaslr_offset, is_code);
}

/* Builds a table of the symbols that start in [low, high] or reach into it; with `high` 0, of all.
 */
static struct ksym_error *read_elf(struct vmlinux_image *core, bool variables, uint64_t low,
				   uint64_t high, struct ksym_symtab **out)
{
	const struct ksym_elf *elf = core->from.elf;
	uint64_t kaslr_offset = core->from.kaslr_offset;
	KSYM_AUTO(ksym_symtab_builder_freep) struct ksym_symtab_builder *builder = NULL;
	struct elf_reader reader = { core, ksym_arch_from_elf(elf->machine, elf->is_64), NULL,
				     variables };
	struct ksym_elf_symbols symbols;

	KSYM_TRY(ksym_elf_symbols_open(elf, SHT_SYMTAB, &symbols));
	if (ksym_elf_has_descriptors(elf))
		builder = ksym_symtab_builder_new(symbols.count);
	else
		builder = ksym_symtab_builder_over((const char *)symbols.names.data,
						   high ? 0 : symbols.count);
	KSYM_TRY_ALLOC(reader.builder = builder);
	if (!high)
		KSYM_TRY(ksym_elf_each_kernel_symbol(elf, add_elf_symbol, &reader));
	for (size_t i = 0;
	     high && (i = ksym_elf_symbol_between(&symbols, i, low - kaslr_offset,
						  high - kaslr_offset)) < symbols.count;
	     i++) {
		struct ksym_elf_symbol symbol = ksym_elf_symbol_at(&symbols, i);

		KSYM_TRY(add_elf_symbol(&reader, &symbol));
	}
	if (!variables)
		KSYM_TRY(ksym_code_image_limit(&core->code, builder));
	return ksym_symtab_build(builder, out);
}

static struct ksym_error *read_list(struct vmlinux_image *core, bool by_name,
				    struct ksym_symtab **out)
{
	const struct ksym_symlist *symlist = core->from.checked->source->core;
	uint64_t delta = core->from.checked->delta;
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder =
		ksym_symtab_builder_over(symlist->names.data, by_name ? symlist->symbols.len : 0);

	KSYM_TRY_ALLOC(builder);
	KSYM_TRY(ksym_code_image_limit(&core->code, builder));
	if (!by_name)
		return ksym_symtab_build_from(builder, &symlist->symbols, delta, out);

	ksym_vec_for_each(symbol, &symlist->symbols)
		KSYM_TRY(ksym_add_entry(builder, symlist, symbol, symbol->address + delta));
	return ksym_symtab_build(builder, out);
}

static struct ksym_error *read_table(struct vmlinux_image *core, bool by_name,
				     struct ksym_symtab **out)
{
	return core->from.elf ? read_elf(core, by_name, 0, 0, out) : read_list(core, by_name, out);
}

static void warn_of_source(const struct vmlinux_image *core)
{
	const struct ksym_core_source *from = &core->from;

	if (from->elf && core->code.trust == KSYM_TRUST_UNREFUTED)
		ksym_warn_unless_fit(core->code.selection, &core->code.image.verdicts,
				     from->elf->path);
	/* Beside a vmlinux, the list gave only the KASLR offset. */
	if (from->checked)
		ksym_checked_source_warn(core->code.selection, from->checked,
					 from->elf ? KSYM_TRUST_VERIFIED : from->checked->trust);
}

static struct ksym_error *load(struct ksym_image *image)
{
	struct vmlinux_image *core = vmlinux_of(image);

	if (!core->from.elf && !core->from.checked)
		return NULL;
	warn_of_source(core);
	if (core->windows)
		ksym_detail(core->code.selection->symbol_opts->log, "%s: reading all symbols",
			    core->code.source);
	return ksym_code_image_set_load_error(&core->code,
					      read_table(core, false, &core->code.table));
}

/* Whether a symbol starts in [low, high). */
static bool has_symbol_in(const struct ksym_symtab *table, uint64_t low, uint64_t high)
{
	for (size_t i = 0; i < ksym_symtab_count(table); i++)
		if (ksym_symtab_at(table, i).start - low < high - low)
			return true;
	return false;
}

/*
 * Names an address from a table of only the symbols around it. With a symbol on each side of the
 * address, that gives the whole table's answer. The names stay in the vmlinux.
 */
static struct ksym_error *name_from_window(struct ksym_image *image, uint64_t address,
					   struct ksym_answer *answer)
{
	struct vmlinux_image *core = vmlinux_of(image);
	uint64_t low = address - WINDOW_REACH, high = address + WINDOW_REACH;
	KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;

	if (!core->from.elf || !core->code.selection->symbol_opts->few_lookups || low > high ||
	    ksym_elf_has_descriptors(core->from.elf) || core->windows++ >= MAX_WINDOWS)
		return NULL;
	warn_of_source(core);
	KSYM_TRY(ksym_error_only_nomem(read_elf(core, false, low, high, &table)));
	if (table && has_symbol_in(table, low, address + 1) &&
	    has_symbol_in(table, address + 1, high))
		ksym_code_image_name_in(&core->code, table, address, answer);
	return NULL;
}

static struct ksym_error *each_symbol(struct ksym_image *image, const char *name,
				      ksym_image_symbol_fn *visit, void *context)
{
	struct vmlinux_image *core = vmlinux_of(image);
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&image->lock);
	if (core->code.table && !core->by_name)
		err = read_table(core, true, &core->by_name);
	pthread_mutex_unlock(&image->lock);
	return err
		       ?: ksym_image_visit(image, core->code.table, core->by_name, name, visit,
					   context);
}

static uint32_t *head_of(const struct name_chains *chains, const char *name)
{
	return &chains->heads[ksym_hash_foreign(name, strlen(name)) & chains->mask];
}

/* NULL when memory is short. */
static struct name_chains *chain_names(const struct ksym_symlist *symlist)
{
	size_t count = symlist->symbols.len, heads = 1;
	struct name_chains *chains;

	while (heads < count / 2)
		heads *= 2;
	chains = calloc(1, sizeof(*chains) + (count + heads) * sizeof(uint32_t));
	if (!chains)
		return NULL;
	chains->heads = chains->next + count;
	chains->mask = heads - 1;
	for (size_t i = count; i--;) {
		uint32_t *head =
			head_of(chains, ksym_symlist_name(symlist, &symlist->symbols.at[i]));

		chains->next[i] = *head;
		*head = (uint32_t)i + 1;
	}
	return chains;
}

/* A list's chains cost a fraction of the table that each_symbol() builds. */
static struct ksym_error *each_start(struct ksym_image *image, const char *name,
				     ksym_image_symbol_fn *visit, void *context)
{
	struct vmlinux_image *core = vmlinux_of(image);
	const struct ksym_symlist *symlist;
	const struct name_chains *chains;

	if (core->from.elf || !core->code.table)
		return each_symbol(image, name, visit, context);
	symlist = core->from.checked->source->core;
	pthread_mutex_lock(&image->lock);
	chains = core->chains = core->chains ?: chain_names(symlist);
	pthread_mutex_unlock(&image->lock);
	KSYM_TRY_ALLOC(chains);

	for (uint32_t at = *head_of(chains, name); at; at = chains->next[at - 1]) {
		__auto_type entry = &symlist->symbols.at[at - 1];
		const char *own = ksym_symlist_name(symlist, entry);
		uint64_t start = entry->address + core->from.checked->delta;

		if (ksym_streq(own, name) &&
		    !visit(context, image, &(struct ksym_symbol){ own, start, 0, entry->flags }))
			break;
	}
	return NULL;
}

static struct ksym_error *find_object(struct ksym_image *image, uint64_t address,
				      enum ksym_object_use use, struct ksym_object *out)
{
	struct vmlinux_image *core = vmlinux_of(image);
	bool is_local = use == KSYM_OBJECT_LOCAL_DEBUG;
	const struct ksym_selection *selection = core->code.selection;
	const struct ksym_elf *named_by = core->from.elf;
	struct ksym_vmlinux_search *vmlinux;

	use = is_local ? KSYM_OBJECT_DEBUG : use;
	vmlinux = &core->objects[use].vmlinux;
	warn_of_source(core);
	/* The vmlinux that gives the names has been checked already. */
	if (use == KSYM_OBJECT_DEBUG && named_by &&
	    ksym_elf_section_bytes(named_by, ksym_elf_section_named(named_by, ".debug_info"))
		    .size) {
		*out = (struct ksym_object){ named_by, 0, address - core->from.kaslr_offset };
		return NULL;
	}
	if (!core->objects[use].searched) {
		ksym_vmlinux_search_init(vmlinux, selection, ksym_need_for(use), &image->verdicts);
		KSYM_TRY(is_local ? ksym_vmlinux_find_local(vmlinux) : ksym_vmlinux_find(vmlinux));
		core->objects[use].searched = !is_local || vmlinux->search.elf;
	}
	if (vmlinux->search.elf && !selection->expected.ref_reloc_sym && !core->from.elf)
		return ksym_error_coded(ENOENT, "nothing says where %s was loaded",
					vmlinux->search.elf->path);
	if (vmlinux->search.elf) {
		if (vmlinux->search.trust == KSYM_TRUST_UNREFUTED)
			ksym_warn_unless_fit(selection, &image->verdicts,
					     vmlinux->search.elf->path);
		*out = (struct ksym_object){ vmlinux->search.elf, 0,
					     address - vmlinux->kaslr_offset };
		return NULL;
	}
	return ksym_search_failure(&vmlinux->search);
}

static struct ksym_error *read_memory(struct ksym_image *image, uint64_t address,
				      struct ksym_image_bytes *out)
{
	struct ksym_code_image *code = ksym_code_image_of(image);
	const struct ksym_kernel_section *section = ksym_sections_find(&code->sections, address);
	const struct ksym_checked_source *list = &code->selection->kallsyms_source;

	if (!section)
		return NULL;
	if (ksym_has_symbols(list) && list->source->text.size) {
		const struct ksym_source *source = list->source;
		uint64_t at = address - list->delta - ksym_symlist_text_start(source->core);

		if (at < source->text.size)
			*out = (struct ksym_image_bytes){
				.bytes = { source->text.data + at, source->text.size - at },
				.path = list->label,
				.arch = code->selection->identity.arch,
				.big_endian = source->big_endian,
			};
		return NULL;
	}
	return ksym_kcore_read(code->selection, &code->copies, section->start, section->end,
			       address, out);
}

static const struct ksym_image_ops ops = {
	.load = load,
	.name = ksym_code_image_name,
	.name_unloaded = name_from_window,
	.each_symbol = each_symbol,
	.each_start = each_start,
	.object = find_object,
	.read = read_memory,
};

static struct ksym_error *place_sections(struct vmlinux_image *core)
{
	const struct ksym_selection *selection = core->code.selection;
	const struct ksym_core_source *from = &core->from;
	struct ksym_image *image = &core->code.image;

	image->owner = "vmlinux";
	image->build_id = selection->identity.build_id;
	if (selection->facts->role != KSYM_KERNEL_GUEST)
		image->dso = "[kernel.kallsyms]";
	else if (!selection->symbol_opts->guest_mount && !selection->facts->has_own_snapshot)
		image->dso = "[guest.kernel.kallsyms]";
	else
		KSYM_TRY_ALLOC(image->dso = ksym_file_cache_text(selection->file_cache,
								 "[guest.kernel.kallsyms.%d]",
								 selection->facts->vmm_pid));
	image->path = image->dso;

	core->code.reason = selection->reason;
	core->code.trust = from->trust;
	if (from->elf) {
		core->code.source = from->elf->path;
		return place_from_elf(core);
	}
	if (from->checked) {
		core->code.source = from->checked->label;
		return place_from_list(core);
	}
	return add_section(core, "", selection->expected.address, selection->expected.end,
			   "recording");
}

KSYM_DEFINE_CLEANUP(struct ksym_image, ksym_vmlinux_image_free);

struct ksym_error *ksym_vmlinux_image_new(const struct ksym_selection *selection,
					  const struct ksym_core_source *source,
					  struct ksym_verdicts *verdicts, struct ksym_image **out)
{
	struct vmlinux_image *core = calloc(1, sizeof(*core));
	KSYM_AUTO(ksym_vmlinux_image_freep) struct ksym_image *image = NULL;

	KSYM_TRY_ALLOC(core);
	image = &core->code.image;
	ksym_image_init(image, &ops, KSYM_IMAGE_KERNEL);
	core->code.selection = selection;
	core->from = *source;
	KSYM_TRY(place_sections(core));
	ksym_sections_sort(&core->code.sections);

	image->verdicts = *verdicts;
	*verdicts = (struct ksym_verdicts){ 0 };
	*out = KSYM_TAKE(image);
	return NULL;
}

const struct ksym_core_source *ksym_vmlinux_image_source(const struct ksym_image *image)
{
	return &vmlinux_of(image)->from;
}

void ksym_vmlinux_image_free(struct ksym_image *image)
{
	ksym_code_image_destroy(&vmlinux_of(image)->code);
	ksym_symtab_freep(&vmlinux_of(image)->by_name);
	free(vmlinux_of(image)->chains);
	free(vmlinux_of(image));
}
