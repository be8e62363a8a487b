// SPDX-License-Identifier: MIT
#include "kernel/symref.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/text.h"
#include "elf/file.h"

enum {
	MAX_SIZES_SHOWN = 4,
	NOTE_HEADER_TAIL = 12,
};

/* The sorted symbol addresses of one image. The kernel's sizes are the distances between them. */
struct starts {
	KSYM_VEC(uint64_t) all;
	KSYM_VEC(uint64_t) functions;
	bool failed;
};

enum fit {
	FIT_NONE,
	FIT_POSSIBLE, /* the kernel's size depends on what the loader put behind the function */
	FIT_EXACT,
};

struct candidate {
	struct ksym_symref_match start;
	struct ksym_symbol symbol;
	uint64_t kallsyms_size; /* the size that the kernel would print, as nearly as is known */
	enum fit fit;
};

struct search {
	const struct ksym_symref_finder *finder;
	const char *name;
	bool is_printed;    /* by the kernel, with a size */
	bool is_same_build; /* by the build id, so that a size can only choose among candidates */
	bool failed;
	KSYM_VEC(struct candidate) candidates;
};

static bool is_name_char(char c)
{
	return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
	       c == '.' || c == '$';
}

static bool take(struct ksym_text_line *text, char c)
{
	if (text->start == text->end || *text->start != c)
		return false;
	text->start++;
	return true;
}

static bool take_name(struct ksym_text_line *text, bool dashes, char *out, size_t room)
{
	size_t len = 0;

	for (; text->start < text->end && len < room; text->start++) {
		if (!is_name_char(*text->start) && !(dashes && *text->start == '-'))
			break;
		out[len++] = *text->start;
	}
	if (len == room)
		len = 0;
	out[len] = '\0';
	return len;
}

/* A demangled Rust or C++ name, such as "<a::B as c::D>::fmt". Inside brackets, any text may
 * follow. */
static bool take_path(struct ksym_text_line *text, char *out, size_t room)
{
	const char *at = text->start;
	size_t len, depth = 0;

	for (; at < text->end && *at && (depth || is_name_char(*at) || strchr(":<{(~", *at));
	     at++) {
		depth += !!strchr("<{(", *at);
		depth -= strchr(">})", *at) && at[-1] != '-';
	}
	len = (size_t)(at - text->start);
	if (depth || len >= room || !memmem(text->start, len, "::", 2))
		return false;
	*(char *)mempcpy(out, text->start, len) = '\0';
	text->start = at;
	return true;
}

static bool take_number(struct ksym_text_line *text, uint64_t *value)
{
	struct ksym_text_line word = { text->start, text->start };
	bool hex =
		ksym_text_length(text) > 2 && word.start[0] == '0' && (word.start[1] | 0x20) == 'x';

	word.end += hex ? 2 : 0;
	while (word.end < text->end && ksym_hex_digit(*word.end) >= 0)
		word.end++;
	text->start = word.end;
	return hex ? ksym_text_hex(&word, value) : ksym_text_decimal(&word, value);
}

bool ksym_printed_id_parse(const char *hex, size_t len, struct ksym_build_id *out)
{
	static const struct ksym_build_id none = { 0 };

	if (!ksym_build_id_parse(hex, len, out))
		return false;
	if (!memcmp(out->bytes, none.bytes, sizeof(none.bytes)))
		*out = none;
	return true;
}

bool ksym_printed_id_is_partial(const struct ksym_build_id *printed)
{
	/* The end of the note's header: the id's size, NT_GNU_BUILD_ID and "GNU". */
	return !memcmp(printed->bytes + 4, "\3\0\0\0GNU", NOTE_HEADER_TAIL - 4) ||
	       !memcmp(printed->bytes + 4, "\0\0\0\3GNU", NOTE_HEADER_TAIL - 4);
}

bool ksym_printed_id_matches(const struct ksym_build_id *printed, const struct ksym_build_id *file)
{
	if (!ksym_printed_id_is_partial(printed))
		return ksym_build_id_equal(printed, file);
	return file->size && !memcmp(printed->bytes + NOTE_HEADER_TAIL, file->bytes,
				     sizeof(printed->bytes) - NOTE_HEADER_TAIL);
}

static bool take_module(struct ksym_text_line *text, struct ksym_symref *out)
{
	char id[2 * KSYM_BUILD_ID_MAX + 1];

	ksym_text_skip_blanks(text);
	if (!take(text, '[') || !take_name(text, true, out->module, sizeof(out->module)))
		return false;
	if (take(text, ' ') && !(take_name(text, false, id, sizeof(id)) &&
				 ksym_printed_id_parse(id, strlen(id), &out->build_id)))
		return false;
	return take(text, ']');
}

size_t ksym_symref_parse(const char *text, size_t len, struct ksym_symref *out)
{
	struct ksym_text_line rest = { text, text + len };
	const char *end;

	out->offset = out->size = 0;
	out->build_id = (struct ksym_build_id){ 0 };
	if (!(take_path(&rest, out->name, sizeof(out->name)) ||
	      take_name(&rest, false, out->name, sizeof(out->name))) ||
	    (*text >= '0' && *text <= '9'))
		return 0;

	out->has_offset = take(&rest, '+');
	if (out->has_offset && !take_number(&rest, &out->offset))
		return 0;
	if (out->has_offset && take(&rest, '/') && !take_number(&rest, &out->size))
		return 0;

	end = rest.start;
	if (take_module(&rest, out))
		return (size_t)(rest.start - text);
	out->module[0] = '\0';
	out->build_id = (struct ksym_build_id){ 0 };
	return (size_t)(end - text);
}

static void starts_free(struct starts *starts)
{
	ksym_vec_free(&starts->all);
	ksym_vec_free(&starts->functions);
	free(starts);
}
KSYM_DEFINE_CLEANUP(struct starts, starts_free);

void ksym_symref_finder_free(struct ksym_symref_finder *finder)
{
	struct starts *starts;

	ksym_map_for_each(starts, &finder->starts.index)
		starts_free(starts);
	ksym_map_free(&finder->starts);
}

/* Stubs that a linker puts between functions. The build leaves them out of vmlinux's kallsyms. */
static bool is_veneer(const char *name)
{
	return ksym_ends_with(name, "_veneer") || ksym_ends_with(name, "_from_arm") ||
	       ksym_ends_with(name, "_from_thumb") || strstr(name, ".long_branch.") ||
	       strstr(name, ".plt_branch.") || ksym_starts_with(name, "__efistub_") ||
	       (ksym_starts_with(name, "__") && strstr(name, "Thunk_"));
}

static bool add_start(void *context, struct ksym_image *image KSYM_UNUSED,
		      const struct ksym_symbol *symbol)
{
	const unsigned int function = KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED;
	struct starts *starts = context;

	starts->failed = !ksym_vec_push(&starts->all, symbol->start) ||
			 ((symbol->flags & function) == function && !is_veneer(symbol->name) &&
			  !ksym_vec_push(&starts->functions, symbol->start));
	return !starts->failed;
}

static int compare_starts(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct ksym_error *get_starts(struct ksym_symref_finder *finder, struct ksym_image *image,
				     const struct starts **out)
{
	KSYM_AUTO(starts_freep) struct starts *starts = NULL;

	*out = ksym_map_get(&finder->starts, (uintptr_t)image);
	if (*out)
		return NULL;

	KSYM_TRY_ALLOC(starts = calloc(1, sizeof(*starts)));
	KSYM_TRY(ksym_image_each_symbol(image, NULL, add_start, starts));
	KSYM_TRY_ALLOC(!starts->failed);
	ksym_vec_sort(&starts->all, compare_starts);
	ksym_vec_sort(&starts->functions, compare_starts);
	KSYM_TRY_ALLOC(ksym_map_put(&finder->starts, (uintptr_t)image, starts));
	*out = KSYM_TAKE(starts);
	return NULL;
}

/* kallsyms leaves out veneers and some labels, so a size may extend past those. */
static bool ends_at_a_symbol(const struct starts *starts, uint64_t start, uint64_t end)
{
	size_t above = ksym_upper_bound_u64(starts->all.at, starts->all.len, end);
	size_t next = ksym_upper_bound_u64(starts->functions.at, starts->functions.len, start);

	return above && starts->all.at[above - 1] == end && next < starts->functions.len &&
	       starts->functions.at[next] >= end;
}

/* Whether the distance to the next symbol depends on choices of the loader that no file shows. */
static struct ksym_error *is_last_in_block(struct ksym_location start, uint64_t next, bool *last)
{
	struct ksym_answer own, following;
	struct ksym_object object = { 0 };
	const struct ksym_arch *arch;

	KSYM_TRY(ksym_image_name(start.image, start.offset, &own));
	KSYM_TRY(ksym_image_name(start.image, next, &following));
	*last = !following.symbol;
	if (*last || !own.section || !following.section ||
	    ksym_streq(own.section, following.section))
		return NULL;

	KSYM_TRY(ksym_error_only_nomem(
		ksym_image_object(start.image, start.offset, KSYM_OBJECT_DEBUG, &object)));
	arch = object.elf ? ksym_arch_from_elf(object.elf->machine, object.elf->is_64) : NULL;
	*last = !arch || !arch->replays_layout || arch->stub_sections ||
		ksym_starts_with(own.section, ".init") ||
		ksym_starts_with(following.section, ".init");
	return NULL;
}

/* The kernel's size is the distance to the next symbol, which takes in any padding. */
static struct ksym_error *compare_size(struct ksym_symref_finder *finder, uint64_t size,
				       struct candidate *candidate)
{
	struct ksym_location start = candidate->start.location;
	uint64_t own_size =
		candidate->symbol.flags & KSYM_SYMBOL_SIZED ? candidate->symbol.size : 0;
	const struct starts *starts;
	bool last = true;
	size_t next;

	KSYM_TRY(get_starts(finder, start.image, &starts));
	next = ksym_upper_bound_u64(starts->all.at, starts->all.len, start.offset);
	if (next < starts->all.len) {
		last = false;
		if (start.image->kind != KSYM_IMAGE_KERNEL)
			KSYM_TRY(is_last_in_block(start, starts->all.at[next], &last));
	}
	candidate->kallsyms_size =
		last ? candidate->symbol.size : starts->all.at[next] - start.offset;

	if (size == candidate->kallsyms_size || size == own_size ||
	    (!last && ends_at_a_symbol(starts, start.offset, start.offset + size)))
		candidate->fit = FIT_EXACT;
	else if (last && size >= own_size)
		candidate->fit = FIT_POSSIBLE;
	return NULL;
}

static bool is_placed(const struct ksym_kernel *kernel, const struct ksym_image *image)
{
	size_t count;
	const struct ksym_kernel_region *regions = ksym_kernel_regions(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (regions[i].region.image == image)
			return true;
	}
	return false;
}

/* Kernels built with clang's LTO or CFI print names without these suffixes, up to Linux 6.11. */
static bool is_dropped_suffix(const char *suffix)
{
	static const char *const suffixes[] = { ".llvm.*", ".cfi*", ".__uniq.*", "$*", NULL };

	return ksym_name_in_list(suffix, suffixes) ||
	       (suffix[0] == '.' && suffix[1] >= '0' && suffix[1] <= '9');
}

static bool add_candidate(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct search *search = context;
	const struct ksym_kernel *kernel = search->finder->kernel;
	struct ksym_location located =
		ksym_kernel_locate(kernel, search->finder->time, symbol->start);
	struct candidate candidate = { { { image, symbol->start } }, *symbol, symbol->size };
	const char *suffix = strstr(search->name, "::") ? "" : symbol->name + strlen(search->name);

	if (*suffix && (!search->is_printed || !is_dropped_suffix(suffix) ||
			(symbol->flags & KSYM_SYMBOL_DATA)))
		return true;
	/* Variables, and modules that are not loaded, are in no region. */
	if (located.image == image)
		candidate.start.location = located;
	candidate.start.has_address = located.image == image || is_placed(kernel, image);
	candidate.start.address = candidate.start.has_address ? symbol->start : 0;
	search->failed = !ksym_vec_push(&search->candidates, candidate);
	return !search->failed;
}

static KSYM_PRINTF(3, 4) struct ksym_error *set_fault(struct ksym_symref_result *result,
						      enum ksym_symref_fault fault,
						      const char *format, ...)
{
	struct ksym_buf why = { 0 };
	va_list args;

	va_start(args, format);
	ksym_buf_vprintf(&why, format, args);
	va_end(args);
	result->fault = fault;
	KSYM_TRY_ALLOC(result->why = ksym_buf_take_string(&why));
	return NULL;
}

static bool found_any(void *context, struct ksym_image *image KSYM_UNUSED,
		      const struct ksym_symbol *symbol KSYM_UNUSED)
{
	*(bool *)context = true;
	return false;
}

static struct ksym_error *report_unknown(const struct search *search, const char *owner,
					 struct ksym_symref_result *result)
{
	const struct ksym_symref_finder *finder = search->finder;
	const char *release = ksym_kernel_identity(finder->kernel)->release;
	bool has_symbols = owner && !ksym_streq(owner, "vmlinux");

	if (!has_symbols)
		KSYM_TRY(ksym_kernel_each_symbol(finder->kernel, finder->time, owner, NULL,
						 found_any, &has_symbols));
	if (has_symbols)
		return set_fault(result, KSYM_SYMREF_UNKNOWN, "%s has no symbol %s",
				 owner ? owner : "the kernel", search->name);
	return set_fault(result, KSYM_SYMREF_UNKNOWN,
			 "no symbols of kernel %s were found; name its vmlinux with %s",
			 release ? release : "code", ksym_option_names(finder->opts)->vmlinux);
}

static struct ksym_error *find_candidates(struct search *search,
					  const struct ksym_symref *reference,
					  struct ksym_symref_result *result)
{
	const struct ksym_symref_finder *finder = search->finder;
	const char *owner = *reference->module ? reference->module
			    : reference->size  ? "vmlinux"
					       : NULL;

	KSYM_TRY(ksym_kernel_each_symbol(finder->kernel, finder->time, owner, search->name,
					 add_candidate, search));
	if (!search->candidates.len && *reference->module && !ksym_streq(owner, "vmlinux")) {
		struct ksym_image *module;
		KSYM_AUTO(ksym_error_freep)
		struct ksym_error *err = ksym_kernel_module(finder->kernel, owner, &module);

		if (err && ksym_error_code(err) == ENOMEM)
			return KSYM_TAKE(err);
		if (err)
			return set_fault(result, KSYM_SYMREF_UNKNOWN, "%s",
					 ksym_error_message(err));
		KSYM_TRY(ksym_image_each_symbol(module, search->name, add_candidate, search));
	}
	KSYM_TRY_ALLOC(!search->failed);
	return search->candidates.len ? NULL : report_unknown(search, owner, result);
}

static struct ksym_error *report_sizes(const struct search *search, uint64_t size,
				       struct ksym_symref_result *result)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf sizes = { 0 };

	for (size_t i = 0; i < KSYM_MIN(search->candidates.len, MAX_SIZES_SHOWN); i++)
		ksym_buf_printf(&sizes, "%s0x%" PRIx64, i ? " or " : "",
				search->candidates.at[i].kallsyms_size);
	result->other_build = search->candidates.at[0].start.location.image;
	return set_fault(result, KSYM_SYMREF_OTHER_BUILD,
			 "%s was printed with size 0x%" PRIx64 ", but has size %s in the files",
			 search->name, size, ksym_buf_string(&sizes));
}

/* For a module that is known only from kallsyms, the build id of its debug file is compared. */
static struct ksym_error *compare_build_id(struct search *search,
					   const struct ksym_symref *reference,
					   struct ksym_symref_result *result)
{
	struct ksym_location place = search->candidates.at[0].start.location;
	const struct ksym_build_id *id = &place.image->build_id;
	struct ksym_object object = { 0 };

	if (!id->size)
		KSYM_TRY(ksym_error_only_nomem(
			ksym_image_object(place.image, place.offset, KSYM_OBJECT_DEBUG, &object)));
	id = object.elf ? &object.elf->build_id : id;
	search->is_same_build = ksym_printed_id_matches(&reference->build_id, id);
	if (!id->size || search->is_same_build)
		return NULL;

	result->other_build = place.image;
	return set_fault(result, KSYM_SYMREF_OTHER_BUILD,
			 "%s was printed with build id %s, but its file has %s", reference->module,
			 ksym_build_id_format(&reference->build_id).hex,
			 ksym_build_id_format(id).hex);
}

/* Checks the build id, compares each candidate's size, and returns the best fit. */
static struct ksym_error *verify(struct ksym_symref_finder *finder, struct search *search,
				 const struct ksym_symref *reference, enum fit *best,
				 struct ksym_symref_result *result)
{
	if (!finder->opts->trust_symbols && reference->build_id.size)
		KSYM_TRY(compare_build_id(search, reference, result));
	if (result->fault || !reference->size)
		return NULL;

	ksym_vec_for_each(candidate, &search->candidates) {
		KSYM_TRY(compare_size(finder, reference->size, candidate));
		*best = KSYM_MAX(*best, candidate->fit);
	}
	return *best || search->is_same_build || finder->opts->trust_symbols
		       ? NULL
		       : report_sizes(search, reference->size, result);
}

static struct ksym_error *choose(const struct search *search, const struct ksym_symref *reference,
				 enum fit best, struct ksym_symref_result *result)
{
	ksym_vec_for_each(candidate, &search->candidates) {
		struct ksym_symref_match match = candidate->start;
		uint64_t size = reference->size && (best || !search->is_same_build)
					? reference->size
					: candidate->symbol.size;

		if (candidate->fit != best || reference->offset > size)
			continue;
		match.location.offset += reference->offset;
		match.address += match.has_address ? reference->offset : 0;
		KSYM_TRY_ALLOC(ksym_vec_push(&result->matches, match));
	}
	if (result->matches.len)
		return NULL;
	return set_fault(result, KSYM_SYMREF_PAST_END, "%s ends before offset 0x%" PRIx64,
			 search->name, reference->offset);
}

struct ksym_error *ksym_symref_find(struct ksym_symref_finder *finder,
				    const struct ksym_symref *reference,
				    struct ksym_symref_result *out)
{
	struct search search = { finder, reference->name, reference->size };
	enum fit best = FIT_NONE;
	struct ksym_error *err;

	*out = (struct ksym_symref_result){ 0 };
	err = find_candidates(&search, reference, out);
	if (!err && !out->fault)
		err = verify(finder, &search, reference, &best, out);
	if (!err && !out->fault)
		err = choose(&search, reference, best, out);

	ksym_vec_free(&search.candidates);
	if (err)
		ksym_symref_result_free(out);
	return err;
}

void ksym_symref_result_free(struct ksym_symref_result *result)
{
	ksym_vec_free(&result->matches);
	free(result->why);
	*result = (struct ksym_symref_result){ 0 };
}
