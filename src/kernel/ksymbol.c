// SPDX-License-Identifier: MIT
/* BPF programs and trampolines, from KSYMBOL records or kallsyms. Each is an image. */
#include "dwarf/line.h"
#include "kernel/internal.h"

enum {
	MAX_PAGE_SIZE = 64 << 10
};

/* What the recording says of one start address. */
struct place {
	const char *kernel_name; /* from the BPF_PROG_INFO header */
	uint64_t kernel_size;
	size_t region; /* of the code that lies there now, or 0 */
	bool is_recorded, was_removed;
};

struct ksymbol_image {
	struct ksym_image image;
	const struct ksym_selection *selection;
	struct ksym_ksymbol code;
	struct ksym_kcore_copies copies;
	const struct ksym_bpf_function *live; /* from the running kernel, once `asked_kernel` */
	bool asked_kernel;
	bool has_cfi_preamble; /* valid once `asked_kernel` */
	struct ksym_arena arena;
	char strings[]; /* the name, and the owner in brackets */
};

static struct ksymbol_image *ksymbol_of(const struct ksym_image *image)
{
	return container_of(image, struct ksymbol_image, image);
}

static struct ksym_error *warn_of_source(struct ksym_image *image)
{
	const struct ksymbol_image *ksymbol = ksymbol_of(image);

	if (ksymbol->code.checked)
		ksym_checked_source_warn(ksymbol->selection, ksymbol->code.checked,
					 ksymbol->code.trust);
	return NULL;
}

static void name(const struct ksym_image *image, uint64_t address, struct ksym_answer *answer)
{
	const struct ksym_ksymbol *code = &ksymbol_of(image)->code;

	answer->source = code->source;
	answer->trust = code->trust;
	if (address < code->start || address >= code->end) {
		answer->reason = KSYM_REASON_GAP;
		return;
	}
	answer->symbol = code->name;
	answer->offset = address - code->start;
	answer->size = code->end - code->start;
}

static struct ksym_error *each_symbol(struct ksym_image *image, const char *wanted,
				      ksym_image_symbol_fn *visit, void *context)
{
	const struct ksym_ksymbol *code = &ksymbol_of(image)->code;
	struct ksym_symbol symbol = { code->name, code->start, code->end - code->start,
				      KSYM_SYMBOL_FUNCTION |
					      (code->checked ? 0 : KSYM_SYMBOL_SIZED) };

	if (!wanted || ksym_streq(wanted, code->name))
		visit(context, image, &symbol);
	return NULL;
}

/* The name that a source of the recorded boot has at exactly that address, or NULL. */
static const char *listed_name(const struct ksym_checked_source *checked, uint64_t address)
{
	if (!ksym_source_is_same_boot(checked))
		return NULL;
	ksym_vec_for_each(symlist, &checked->source->generated) {
		const struct ksym_entries *symbols = &(*symlist)->symbols;
		size_t index = ksym_entries_from(symbols, address);

		if (index < symbols->len && symbols->at[index].address == address)
			return ksym_symlist_name(*symlist, &symbols->at[index]);
	}
	return NULL;
}

static struct ksym_error *no_object(struct ksym_image *image, uint64_t address KSYM_UNUSED,
				    enum ksym_object_use use KSYM_UNUSED,
				    struct ksym_object *out KSYM_UNUSED)
{
	return ksym_error_coded(ENOENT, "no file holds %s, which the kernel generated",
				ksymbol_of(image)->code.name);
}

/* kcore holds this code only if the kallsyms that goes with it has the same name there. */
static struct ksym_error *read_memory(struct ksym_image *image, uint64_t address,
				      struct ksym_image_bytes *out)
{
	struct ksymbol_image *ksymbol = ksymbol_of(image);
	const struct ksym_selection *selection = ksymbol->selection;
	const struct ksym_ksymbol *code = &ksymbol->code;
	const char *listed = listed_name(&selection->kallsyms_source, code->start);

	if (!listed || !ksym_streq(listed, code->name) ||
	    !ksym_source_has(selection->kallsyms_source.source, selection->facts->kcore_dir
									? KSYM_SOURCE_WITH_SAMPLES
									: KSYM_SOURCE_LIVE))
		return NULL;
	return ksym_kcore_read(selection, &ksymbol->copies, code->start, code->end, address, out);
}

/* Since Linux 6.8, with clang's CFI, a type hash may precede each BPF function. */
static bool may_have_cfi_preamble(const struct ksym_selection *selection)
{
	const struct ksym_source *source = selection->kallsyms_source.source;
	const char *release = selection->identity.release;

	return source && source->core && (!release || strverscmp(release, "6.8") >= 0) &&
	       ksym_symlist_find(source->core, &source->core->symbols, "report_cfi_failure");
}

/* The BPF function's code and lines, from the recording or else the running kernel; or NULL. */
static struct ksym_error *find_function(struct ksymbol_image *ksymbol,
					const struct ksym_bpf_function **out)
{
	const struct ksym_ksymbol *code = &ksymbol->code;
	bool is_listed_live =
		code->checked && ksym_source_has(code->checked->source, KSYM_SOURCE_LIVE);

	if (!ksymbol->asked_kernel && ksymbol->image.kind == KSYM_IMAGE_BPF &&
	    ksymbol->selection->identity.running && (code->live_id || is_listed_live))
		KSYM_TRY(ksym_bpf_function_from_kernel(code->live_id, code->start, code->name,
						       &ksymbol->arena, &ksymbol->live));
	if (!ksymbol->asked_kernel)
		ksymbol->has_cfi_preamble = may_have_cfi_preamble(ksymbol->selection);
	ksymbol->asked_kernel = true;
	*out = code->stored ?: ksymbol->live;
	return NULL;
}

static struct ksym_error *read_code(struct ksym_image *image, uint64_t address,
				    struct ksym_image_bytes *out)
{
	struct ksymbol_image *ksymbol = ksymbol_of(image);
	uint64_t offset = address - ksymbol->code.start;
	const struct ksym_bpf_function *function;

	KSYM_TRY(find_function(ksymbol, &function));
	if (!function || offset >= function->code.size)
		return read_memory(image, address, out);
	*out = (struct ksym_image_bytes){
		.bytes = { function->code.data + offset, function->code.size - offset },
		.path = ksymbol->code.stored ? "the recording" : "the running kernel",
		.arch = ksymbol->selection->identity.arch,
		.big_endian = function->big_endian,
	};
	return NULL;
}

static struct ksym_error *find_line(struct ksym_image *image, uint64_t address,
				    struct ksym_lines *out)
{
	struct ksymbol_image *ksymbol = ksymbol_of(image);
	const char *symbol = ksymbol->code.name, *text;
	const struct ksym_bpf_function *function;
	const struct ksym_bpf_line *found;
	struct ksym_line *line;

	if (!ksym_starts_with(symbol, "bpf_prog_"))
		return ksym_error_coded(ENOENT, "no file holds %s, which the kernel generated",
					symbol);
	KSYM_TRY(find_function(ksymbol, &function));
	if (!function)
		return ksym_error_coded(
			ENOENT,
			"the line table of %s was not recorded, and the running kernel does not give it",
			symbol);
	found = ksym_bpf_line_at(function, address - function->start);
	if (!found)
		return ksym_error_coded(ENOENT, "%s has no line table; compile it with -g", symbol);
	/* The JIT counts offsets from the preamble, whose size no record gives. */
	if (ksymbol->has_cfi_preamble)
		return ksym_error_coded(ENOENT,
					"a kernel with CFI misplaces the lines of BPF programs");

	KSYM_TRY_ALLOC(line = ksym_arena_alloc(&ksymbol->arena, sizeof(*line)));
	line->function = line->mangled = ksym_bpf_source_name(symbol);
	line->path = ksym_bpf_string(function, found->path);
	line->path = line->file = *line->path ? line->path : "??";
	line->line = BPF_LINE_INFO_LINE_NUM(found->line_col);
	line->column = BPF_LINE_INFO_LINE_COL(found->line_col);
	text = ksym_bpf_string(function, found->text);
	line->text = *text ? text : NULL;
	*out = (struct ksym_lines){ line, 1 };
	return NULL;
}

static const struct ksym_image_ops ops = {
	.load = warn_of_source,
	.name = name,
	.each_symbol = each_symbol,
	.object = no_object,
	.read = read_code,
	.lines = find_line,
};

bool ksym_ksymbol_is_from_record(const struct ksym_image *image)
{
	return image->ops == &ops && !ksymbol_of(image)->code.checked;
}

void ksym_ksymbol_image_free(struct ksym_image *image)
{
	ksym_image_destroy(image);
	ksym_kcore_copies_free(&ksymbol_of(image)->copies);
	ksym_arena_free(&ksymbol_of(image)->arena);
	free(ksymbol_of(image));
}

KSYM_DEFINE_CLEANUP(struct ksym_image, ksym_ksymbol_image_free);

static struct ksym_image *new_image(const struct ksym_selection *selection,
				    const struct ksym_ksymbol *code)
{
	size_t name_size = strlen(code->name) + 1, owner_size = strlen(code->owner) + 1;
	struct ksymbol_image *ksymbol =
		calloc(1, sizeof(*ksymbol) + name_size + 2 * owner_size + strlen("[]"));
	struct ksym_image *image;
	char *owner;

	if (!ksymbol)
		return NULL;
	image = &ksymbol->image;
	ksym_image_init(image, &ops,
			ksym_streq(code->owner, "bpf") ? KSYM_IMAGE_BPF : KSYM_IMAGE_TRAMPOLINE);
	ksymbol->selection = selection;
	ksymbol->code = *code;

	owner = ksymbol->strings + name_size;
	ksymbol->code.name = memcpy(ksymbol->strings, code->name, name_size);
	image->owner = ksymbol->code.owner = memcpy(owner, code->owner, owner_size);
	snprintf(owner + owner_size, owner_size + strlen("[]"), "[%s]", code->owner);
	image->dso = image->path = owner + owner_size;
	return image;
}

static bool same_code(const struct ksym_ksymbol *a, const struct ksym_ksymbol *b)
{
	return a->start == b->start && a->end == b->end && a->checked == b->checked &&
	       ksym_streq(a->name, b->name) && ksym_streq(a->owner, b->owner) &&
	       a->live_id == b->live_id && ksym_bpf_functions_equal(a->stored, b->stored);
}

struct ksym_error *ksym_ksymbol_image(struct ksym_kernel *kernel, const struct ksym_ksymbol *code,
				      struct ksym_image **out)
{
	uint64_t hash = ksym_hash_mix(
		ksym_hash_mix(ksym_hash_foreign(code->name, strlen(code->name)), code->start),
		code->end ^ code->live_id);
	KSYM_AUTO(ksym_ksymbol_image_freep) struct ksym_image *made = NULL;

	ksym_index_for_each(*out, &kernel->image_index, hash)
		if ((*out)->kind != KSYM_IMAGE_MODULE && same_code(&ksymbol_of(*out)->code, code))
			return NULL;

	KSYM_TRY_ALLOC(made = new_image(kernel->selection, code));
	KSYM_TRY(ksym_kernel_add_image(kernel, hash, made));
	*out = KSYM_TAKE(made);
	return NULL;
}

static struct ksym_error *place_at(struct ksym_kernel *kernel, uint64_t address, struct place **out)
{
	*out = ksym_map_get(&kernel->generated.places, address);
	if (!*out) {
		KSYM_TRY_ALLOC(*out = ksym_arena_alloc(&kernel->arena, sizeof(**out)));
		KSYM_TRY_ALLOC(ksym_map_put(&kernel->generated.places, address, *out));
	}
	return NULL;
}

bool ksym_ksymbol_is_recorded(const struct ksym_kernel *kernel, uint64_t address)
{
	const struct place *place = ksym_map_get(&kernel->generated.places, address);

	return place && place->is_recorded;
}

struct ksym_error *ksym_kernel_add_code(struct ksym_kernel *kernel,
					const struct ksym_kernel_code *code)
{
	struct ksym_ksymbol_state *state = &kernel->generated;
	struct ksym_code_event event = { *code, state->pending.len };
	struct place *place;

	if (!code->start)
		return NULL;
	KSYM_TRY(place_at(kernel, code->start, &place));
	KSYM_TRY_ALLOC(event.code.name = ksym_arena_strdup(&state->names, code->name));
	KSYM_TRY_ALLOC(ksym_vec_push(&state->pending, event));
	place->is_recorded = kernel->dirty = true;
	place->was_removed |= code->removed;
	return NULL;
}

struct ksym_error *ksym_kernel_add_bpf_name(struct ksym_kernel *kernel, uint64_t start,
					    uint64_t size, const char *kernel_name)
{
	struct place *place;

	/* The header lists programs as they were loaded: the first at an address is the oldest. */
	KSYM_TRY(place_at(kernel, start, &place));
	if (!place->kernel_name) {
		KSYM_TRY_ALLOC(place->kernel_name = ksym_arena_strdup(&kernel->arena, kernel_name));
		place->kernel_size = size;
	}
	return NULL;
}

/* For a program loaded before the recording, perf makes up a name that is not the kernel's. */
static void correct_name(const struct ksym_selection *selection, const struct place *place,
			 struct ksym_ksymbol *code)
{
	const struct ksym_checked_source *checked =
		selection->snapshot.source ? &selection->snapshot : &selection->kallsyms_source;
	const char *listed;

	if (place->kernel_name && place->kernel_size == code->end - code->start) {
		code->name = place->kernel_name;
		return;
	}
	if (!ksym_ends_with(code->name, "_F") ||
	    (place->was_removed && checked == &selection->kallsyms_source))
		return;
	listed = listed_name(checked, code->start);
	if (listed) {
		code->name = listed;
		code->source = checked->label;
		code->trust = checked->trust;
	}
}

const char *ksym_ksymbol_owner(const struct ksym_kernel_code *code)
{
	if (code->is_bpf || ksym_starts_with(code->name, "bpf_"))
		return "bpf";
	if (ksym_starts_with(code->name, "ftrace_"))
		return "__builtin__ftrace";
	return ksym_starts_with(code->name, "kprobe_") ? "__builtin__kprobes" : "__builtin__";
}

/* The last kind is the trampoline of a struct_ops member. */
bool ksym_ksymbol_lacks_length(const struct ksym_kernel_code *record)
{
	return record->size % KSYM_PAGE == 0 &&
	       (ksym_starts_with(record->name, "bpf_trampoline_") ||
		ksym_starts_with(record->name, "bpf_dispatcher_") ||
		ksym_starts_with(record->name, "bpf__"));
}

static bool has_guessed_length(const struct ksym_kernel_code *record)
{
	return !record->time && !record->removed && ksym_ksymbol_lacks_length(record);
}

static bool begins_code(const struct ksym_region *region)
{
	return region->image->ops == &ops && ksymbol_of(region->image)->code.start == region->start;
}

/* Where the next loaded code above `address` starts, by the records so far and kallsyms; or `end`.
 */
static uint64_t next_code(const struct ksym_kernel *kernel, uint64_t address, uint64_t end)
{
	const struct ksym_checked_source *listed = &kernel->selection->kallsyms_source;
	const struct ksym_layout *layout =
		ksym_space_at(&kernel->generated.history.space, KSYM_TIME_END);
	const struct ksym_region *region = ksym_layout_next(layout, address);

	while (region && region->start < end && (region->start <= address || !begins_code(region)))
		region = ksym_layout_next(layout, region->end);
	if (region)
		end = KSYM_MIN(end, region->start);
	for (size_t i = 0; ksym_source_is_same_boot(listed) && i < listed->source->generated.len;
	     i++) {
		const struct ksym_entries *symbols = &listed->source->generated.at[i]->symbols;

		for (uint64_t next = address; (next = ksym_entries_next(symbols, next)) < end;) {
			region = ksym_layout_find(layout, next);
			if (!region || region->image != &kernel->unloaded.image)
				end = next;
		}
	}
	return end;
}

static struct ksym_error *apply(struct ksym_kernel *kernel, const struct ksym_kernel_code *record)
{
	struct ksym_region_history *history = &kernel->generated.history;
	struct place *place = ksym_map_get(&kernel->generated.places, record->start);
	struct ksym_ksymbol code = {
		.name = record->name,
		.owner = ksym_ksymbol_owner(record),
		.source = "recording",
		.start = record->start,
		.end = ksym_add_saturated(record->start, record->size),
		.trust = KSYM_TRUST_VERIFIED,
		.stored = ksym_bpf_stored_function(kernel, record),
	};
	struct ksym_kernel_region entry = {
		.region = { code.start, code.end },
		.load_time = record->time,
		.placed_by = "recording",
	};

	KSYM_TRY(ksym_region_history_end(history, place->region, record->time,
					 &kernel->unloaded.image));
	if (record->removed || !*record->name)
		return NULL;
	if (!record->time && record->is_bpf)
		correct_name(kernel->selection, place, &code);
	if (!code.stored && record->is_bpf && kernel->selection->identity.running)
		code.live_id = record->program_id;
	if (ksym_ksymbol_lacks_length(record))
		code.end = entry.region.end = next_code(
			kernel, code.start,
			KSYM_MIN(code.end, ksym_add_saturated(code.start, MAX_PAGE_SIZE)));
	KSYM_TRY(ksym_ksymbol_image(kernel, &code, &entry.region.image));
	return ksym_region_history_add(history, &entry, &place->region);
}

static int compare_events(const void *left, const void *right)
{
	const struct ksym_code_event *a = left, *b = right;
	bool a_guessed = has_guessed_length(&a->code), b_guessed = has_guessed_length(&b->code);

	/* Guessed lengths come last and from the top down, so that each finds the code above it. */
	if (a_guessed && b_guessed && a->code.start != b->code.start)
		return KSYM_COMPARE(b->code.start, a->code.start);
	return KSYM_COMPARE(a->code.time, b->code.time) ?: KSYM_COMPARE(a_guessed, b_guessed) ?: KSYM_COMPARE(a->order, b->order);
}

struct ksym_error *ksym_ksymbol_advance(struct ksym_kernel *kernel)
{
	struct ksym_ksymbol_state *state = &kernel->generated;

	if (state->applied < state->pending.len)
		ksym_sort(state->pending.at + state->applied, state->pending.len - state->applied,
			  sizeof(*state->pending.at), compare_events);
	for (; state->applied < state->pending.len; state->applied++)
		KSYM_TRY(apply(kernel, &state->pending.at[state->applied].code));

	state->applied = 0;
	ksym_vec_free(&state->pending);
	ksym_arena_free(&state->names);
	return NULL;
}
