// SPDX-License-Identifier: MIT
#include "replay/labels.h"

#include <elf.h>

#include "elf/file.h"
#include "replay/internal.h"
#include "space/lines.h"
#include "symtab/demangle.h"

enum {
	/* The most functions of one name, and parts of a path, that are told apart by source file.
	 */
	MAX_BY_FILE = 256,
	MAX_PATH_PARTS = 8,
	/* In place of a number of parts: the name that the symbol table gives the file. */
	FILE_SYMBOL,
	/* How far a neighbour is sought, in symbols and in bytes of padding between two. */
	MAX_NEIGHBOUR_STEPS = 32,
	MAX_PADDING = 256,
	FETCH_AHEAD = 12,
};

/* One function of one image. */
struct function {
	const struct ksym_frame *frame; /* any one of its frames */
	struct ksym_image *image;
	uint64_t start;
	struct ksym_frames *frames;
	struct function *next; /* with the same name, in the same object */
	const char *label;
	const char *neighbours[2]; /* see find_neighbour(); set only where they are compared */
	size_t recording;	   /* its index */
	size_t pairs_with;	   /* the first recording that is known to have this function */
	bool is_counted;	   /* its label has a count by address */
	bool needs_symbol;	   /* only its mangled name tells it from another */
};

KSYM_DEFINE_VEC(function_list, struct function *);

/* Where an image has symbols of one name. */
struct starts {
	const struct ksym_image *image;
	const char *symbol;
	KSYM_VEC(uint64_t) list;	/* ascending */
	const char *files[MAX_BY_FILE]; /* by STT_FILE symbols, if `has_files` */
	bool has_files;
	bool failed;
};

struct labeling {
	bool compares; /* two builds may give one object different names */
	struct ksym_index by_start, by_name;
	struct function_list shared; /* the first function of each name that several have */
	struct function_list group;
	struct starts starts;
	struct ksym_buf text;
	struct ksym_arena arena;
};

static void labeling_free(struct labeling *labeling)
{
	ksym_index_free(&labeling->by_start);
	ksym_index_free(&labeling->by_name);
	ksym_vec_free(&labeling->shared);
	ksym_vec_free(&labeling->group);
	ksym_vec_free(&labeling->starts.list);
	ksym_buf_free(&labeling->text);
	ksym_arena_free(&labeling->arena);
}

/* A JIT compiles one function many times, so there an equal name means the same function. */
static bool may_share_name(const struct ksym_frame *frame)
{
	const struct ksym_image *image = frame->location.image;

	return frame->name && image->owner && image->kind != KSYM_IMAGE_JIT;
}

static bool add_start(void *context, struct ksym_image *image KSYM_UNUSED,
		      const struct ksym_symbol *symbol)
{
	struct starts *starts = context;

	if (!(symbol->flags & KSYM_SYMBOL_DATA) && ksym_streq(symbol->name, starts->symbol))
		starts->failed |= !ksym_vec_push(&starts->list, symbol->start);
	return true;
}

static int compare_starts(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct ksym_error *find_starts_of(struct starts *starts, struct ksym_image *image,
					 const char *symbol)
{
	size_t kept = 0;

	if (starts->image == image && ksym_streq(starts->symbol, symbol))
		return NULL;
	starts->image = image;
	starts->symbol = symbol;
	starts->has_files = false;
	starts->list.len = 0;
	KSYM_TRY(ksym_image_load(image));
	KSYM_TRY((image->ops->each_start ?: ksym_image_each_symbol)(image, starts->symbol,
								    add_start, starts));
	KSYM_TRY_ALLOC(!starts->failed);

	ksym_vec_sort(&starts->list, compare_starts);
	ksym_vec_for_each(start, &starts->list) {
		if (!kept || *start != starts->list.at[kept - 1])
			starts->list.at[kept++] = *start;
	}
	starts->list.len = kept;
	return NULL;
}

static struct ksym_error *find_starts(struct starts *starts, const struct ksym_frame *frame)
{
	return find_starts_of(starts, frame->location.image, frame->answer.symbol);
}

struct file_scan {
	struct starts *starts;
	uint64_t distance; /* from an offset of the image to the file's address */
	const char *file;
};

/* A file's local symbols follow its STT_FILE symbol. */
static struct ksym_error *note_file(void *context, const struct ksym_elf_symbol *symbol)
{
	struct file_scan *scan = context;
	struct starts *starts = scan->starts;

	if (symbol->type == STT_FILE)
		scan->file = *symbol->name ? symbol->name : NULL;
	if (symbol->type != STT_FUNC || !ksym_streq(symbol->name, starts->symbol))
		return NULL;
	for (size_t i = 0; i < starts->list.len; i++) {
		/* The lowest bit may be that of Thumb code. */
		if ((symbol->value | 1) == ((starts->list.at[i] + scan->distance) | 1))
			starts->files[i] = symbol->binding == STB_LOCAL ? scan->file : "global";
	}
	return NULL;
}

static struct ksym_error *find_files(struct starts *starts, struct ksym_image *image)
{
	struct file_scan scan = { starts };
	struct ksym_object object;
	struct ksym_error *err;

	if (starts->has_files)
		return NULL;
	starts->has_files = true;
	memset(starts->files, 0, sizeof(starts->files));
	err = ksym_image_object(image, starts->list.at[0], KSYM_OBJECT_CODE, &object);
	if (!err) {
		scan.distance = object.address - starts->list.at[0];
		err = ksym_elf_each_symbol(object.elf, SHT_SYMTAB, note_file, &scan);
	}
	return ksym_error_only_nomem(err);
}

/* The last `parts` parts of the path of the source file of one of the `starts`, or NULL. */
static struct ksym_error *source_of(struct ksym_image *image, struct starts *starts, uint64_t start,
				    unsigned int parts, const char **out)
{
	const struct ksym_lines *lines;
	const char *path, *at;

	*out = NULL;
	if (parts == FILE_SYMBOL) {
		size_t count = ksym_upper_bound_u64(starts->list.at, starts->list.len, start);

		if (!count || starts->list.len > MAX_BY_FILE)
			return NULL;
		KSYM_TRY(find_files(starts, image));
		*out = starts->files[count - 1];
		return NULL;
	}
	KSYM_TRY(ksym_image_lines(image, start, &lines));
	if (!lines->count || ksym_streq(path = lines->at[lines->count - 1].path, "??"))
		return NULL;
	for (at = path + strlen(path); at > path && (at[-1] != '/' || --parts);)
		at--;
	*out = at;
	return NULL;
}

static struct ksym_error *sources_differ(struct ksym_image *image, struct starts *starts,
					 unsigned int parts, bool *out)
{
	const char *sources[MAX_BY_FILE];

	*out = starts->list.len <= MAX_BY_FILE;
	for (size_t i = 0; *out && i < starts->list.len; i++) {
		KSYM_TRY(source_of(image, starts, starts->list.at[i], parts, &sources[i]));
		*out = sources[i];
		for (size_t j = 0; *out && j < i; j++)
			*out = !ksym_streq(sources[i], sources[j]);
	}
	return NULL;
}

/* With `path_parts`, the source file stands in place of the count by address. */
static struct ksym_error *put_label(struct starts *starts, const struct ksym_frame *frame,
				    unsigned int path_parts, struct ksym_buf *out)
{
	bool is_demangled = frame->name != frame->answer.symbol;
	const char *source = NULL;

	if (!is_demangled || !ksym_demangle_signature(frame->answer.symbol, out))
		ksym_buf_puts(out, frame->name);
	if (may_share_name(frame))
		KSYM_TRY(find_starts(starts, frame));
	if (path_parts)
		KSYM_TRY(source_of(frame->location.image, starts, ksym_frame_function_start(frame),
				   path_parts, &source));
	if (source)
		ksym_buf_printf(out, " (%s)", source);
	else if (starts->list.len > 1)
		ksym_buf_printf(out, " (%zu of %zu)",
				ksym_upper_bound_u64(starts->list.at, starts->list.len,
						     ksym_frame_function_start(frame)),
				starts->list.len);
	KSYM_TRY_ALLOC(!out->failed);
	return NULL;
}

struct ksym_error *ksym_frame_put_label(const struct ksym_frame *frame, struct ksym_buf *out)
{
	struct starts starts = { 0 };
	struct ksym_error *err = put_label(&starts, frame, 0, out);

	ksym_vec_free(&starts.list);
	return err;
}

/* What follows `prefix` in `text`, ignoring blanks in both; NULL if it is no prefix. */
static const char *after_prefix(const char *text, const char *prefix)
{
	for (;; text++, prefix++) {
		text += strspn(text, " ");
		prefix += strspn(prefix, " ");
		if (!*prefix || *text != *prefix)
			return *prefix ? NULL : text;
	}
}

struct ksym_error *ksym_frame_has_label(const struct ksym_frame *frame, const char *text, bool *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf label = { 0 };
	const char *rest = after_prefix(text, frame->name);

	*out = false;
	if (!rest || *rest != '(')
		return NULL;
	KSYM_TRY(ksym_frame_put_label(frame, &label));
	rest = after_prefix(ksym_buf_string(&label), text);
	*out = rest && (!*rest || (rest[0] == '(' && rest[1] >= '1' && rest[1] <= '9'));
	return NULL;
}

static uint64_t hash_function(const struct ksym_frame *frame)
{
	return ksym_hash_mix((uintptr_t)frame->location.image, ksym_frame_function_start(frame));
}

static struct function *find_function(const struct labeling *labeling,
				      const struct ksym_frame *frame, uint64_t *hash)
{
	uint64_t start = ksym_frame_function_start(frame);
	struct function *function;

	*hash = hash_function(frame);
	ksym_index_for_each(function, &labeling->by_start, *hash) {
		if (function->image == frame->location.image && function->start == start)
			break;
	}
	return function;
}

static struct ksym_error *add_frame(struct labeling *labeling, size_t recording,
				    struct ksym_frames *frames, const struct ksym_frame *frame)
{
	struct ksym_image *image = frame->location.image;
	struct function *function, *first;
	uint64_t hash;

	if (find_function(labeling, frame, &hash))
		return NULL;
	function = ksym_arena_alloc(&labeling->arena, sizeof(*function));
	KSYM_TRY_ALLOC(function && ksym_index_add(&labeling->by_start, hash, function));
	*function = (struct function){ frame, image, ksym_frame_function_start(frame), frames,
				       .recording = recording };

	hash = ksym_hash_mix(ksym_hash_foreign(frame->name, strlen(frame->name)),
			     labeling->compares ? 0 : ksym_hash_string(image->owner));
	ksym_index_for_each(first, &labeling->by_name, hash) {
		if (!ksym_streq(first->frame->name, frame->name) ||
		    !(labeling->compares || ksym_streq(first->image->owner, image->owner)))
			continue;
		KSYM_TRY_ALLOC(first->next || ksym_vec_push(&labeling->shared, first));
		function->next = first->next;
		first->next = function;
		return NULL;
	}
	KSYM_TRY_ALLOC(ksym_index_add(&labeling->by_name, hash, function));
	return NULL;
}

static int compare_builds(const struct ksym_image *a, const struct ksym_image *b)
{
	int order = memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));

	return order || a->build_id.size ? order : KSYM_COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->label ? strcmp(a->label, b->label) : 0) ?: compare_builds(a->image, b->image) ?:
	       strcmp(a->frame->answer.symbol, b->frame->answer.symbol) ?:
	       KSYM_COMPARE((uintptr_t)a->image, (uintptr_t)b->image);
}

/*
 * Rust's generics and C++'s destructors can have one signature and several mangled names. Two
 * builds may mangle the same function differently, so only a difference within one build counts.
 */
static bool mark_equal_labels(struct function_list *group)
{
	bool any = false;

	for (size_t first = 0, end; first < group->len; first = end) {
		struct function **at = group->at;
		bool differ = false;

		for (end = first + 1;
		     end < group->len && ksym_streq(at[end]->label, at[first]->label); end++)
			differ |= !compare_builds(at[end - 1]->image, at[end]->image) &&
				  !ksym_streq(at[end - 1]->frame->answer.symbol,
					      at[end]->frame->answer.symbol);
		for (size_t i = first; i < end; i++)
			at[i]->needs_symbol = differ;
		any |= differ;
	}
	return any;
}

/* The hash that ends a Rust name of the older kind, such as "h0123456789abcdef"; else all. */
static void put_symbol(struct ksym_buf *out, const char *symbol)
{
	const int hash_len = 17;
	size_t len = strlen(symbol);

	if (len > hash_len + 3UL && ksym_starts_with(symbol + len - hash_len - 3, "17h"))
		ksym_buf_printf(out, " [%.*s]", hash_len, symbol + len - hash_len - 1);
	else
		ksym_buf_printf(out, " [%s]", symbol);
}

/*
 * Another build may have linked its files in another order, so there a count by address means
 * another function. Sets how much of their source paths tells the group's functions apart, or 0.
 */
static struct ksym_error *choose_path_parts(struct labeling *labeling, unsigned int *out)
{
	const struct function_list *group = &labeling->group;
	bool is_counted = false, builds_differ = false;
	unsigned int parts = 1;

	*out = 0;
	ksym_vec_for_each(each, group) {
		/* The kernel's DWARF is slow to read. */
		if (!labeling->compares || (*each)->image->kind != KSYM_IMAGE_USER)
			return NULL;
		KSYM_TRY(find_starts(&labeling->starts, (*each)->frame));
		is_counted |= labeling->starts.list.len > 1;
		builds_differ |= compare_builds(group->at[0]->image, (*each)->image) != 0;
	}
	if (!is_counted || !builds_differ)
		return NULL;

	for (size_t i = 0; i < group->len;) {
		bool differ;

		KSYM_TRY(find_starts(&labeling->starts, group->at[i]->frame));
		KSYM_TRY(sources_differ(group->at[i]->image, &labeling->starts, parts, &differ));
		if (differ)
			i++;
		else if (++parts > FILE_SYMBOL)
			return NULL;
		else
			i = 0;
	}
	*out = parts;
	return NULL;
}

/*
 * The nearest symbol above or below a function whose name is unique in the image, or "" if no code
 * lies there. NULL if one of the function's own name comes first: those two could change places.
 */
static struct ksym_error *find_neighbour(struct starts *starts, const struct function *function,
					 bool above, const char **out)
{
	struct ksym_answer answer = function->frame->answer;
	uint64_t start = function->start;

	*out = NULL;
	for (int step = 0; step < MAX_NEIGHBOUR_STEPS; step++) {
		uint64_t at = above ? start + answer.size - 1 : start;

		answer.symbol = NULL;
		for (int padding = 0; !answer.symbol && padding < MAX_PADDING; padding++)
			KSYM_TRY(ksym_image_name(function->image, above ? ++at : --at, &answer));
		if (!answer.symbol) {
			*out = "";
			break;
		}
		if (ksym_streq(answer.symbol, function->frame->answer.symbol))
			break;
		KSYM_TRY(find_starts_of(starts, function->image, answer.symbol));
		if (starts->list.len == 1) {
			*out = answer.symbol;
			break;
		}
		start = at - answer.offset;
	}
	return NULL;
}

/* Whether two functions with the same name and count by address are known to be one. */
static bool are_one_function(const struct function *a, const struct function *b)
{
	if (!compare_builds(a->image, b->image))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(a->neighbours); i++) {
		if (!a->neighbours[i] || !b->neighbours[i] ||
		    !ksym_streq(a->neighbours[i], b->neighbours[i]))
			return false;
	}
	return *a->neighbours[0] || *a->neighbours[1];
}

/* Sets `pairs_with` in a run of functions with one label, and `*any` if one is left unpaired. */
static struct ksym_error *pair_counted(struct starts *starts, struct function **run, size_t count,
				       bool *any)
{
	if (!run[0]->is_counted || !compare_builds(run[0]->image, run[count - 1]->image))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		KSYM_TRY(find_neighbour(starts, run[i], false, &run[i]->neighbours[0]));
		KSYM_TRY(find_neighbour(starts, run[i], true, &run[i]->neighbours[1]));
	}
	for (size_t i = 0; i < count; i++) {
		run[i]->pairs_with = run[i]->recording;
		for (size_t j = 0; j < count; j++) {
			if (run[j]->recording < run[i]->pairs_with &&
			    are_one_function(run[i], run[j]))
				run[i]->pairs_with = run[j]->recording;
		}
		*any |= run[i]->pairs_with != 0;
	}
	return NULL;
}

/* An equal count pairs the functions of two builds only if their neighbours are equal too. */
static struct ksym_error *pair_by_neighbours(struct labeling *labeling, bool *any_unpaired)
{
	struct function **at = labeling->group.at;
	size_t count = labeling->compares ? labeling->group.len : 0;

	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && ksym_streq(at[end]->label, at[first]->label);)
			end++;
		KSYM_TRY(pair_counted(&labeling->starts, at + first, end - first, any_unpaired));
	}
	return NULL;
}

static struct ksym_error *label_group(struct labeling *labeling, struct function *first)
{
	struct function_list *group = &labeling->group;
	struct ksym_buf *text = &labeling->text;
	unsigned int path_parts;
	bool differ;

	for (group->len = 0; first; first = first->next)
		KSYM_TRY_ALLOC(ksym_vec_push(group, first));
	ksym_vec_sort(group, compare_functions); /* for find_starts() to reuse its result */
	KSYM_TRY(choose_path_parts(labeling, &path_parts));
	ksym_vec_for_each(each, group) {
		text->len = 0;
		KSYM_TRY(put_label(&labeling->starts, (*each)->frame, path_parts, text));
		(*each)->is_counted = !path_parts && labeling->starts.list.len > 1;
		(*each)->label = ksym_arena_strndup(&labeling->arena, text->data, text->len);
		KSYM_TRY_ALLOC((*each)->label);
	}

	ksym_vec_sort(group, compare_functions);
	differ = mark_equal_labels(group) ||
		 !ksym_streq(group->at[0]->label, (*ksym_vec_last(group))->label);
	KSYM_TRY(pair_by_neighbours(labeling, &differ));
	ksym_vec_for_each(each, group) {
		struct function *function = *each;
		const char *known = function->frame->label, *wanted;

		text->len = 0;
		ksym_buf_puts(text, function->label);
		if (function->needs_symbol)
			put_symbol(text, function->frame->answer.symbol);
		if (function->pairs_with)
			ksym_buf_printf(text, " [recording %zu]", function->pairs_with + 1);
		wanted = ksym_buf_string(text);
		function->label = NULL;
		if (!differ)
			continue;
		/* top labels the same frames again at each update. */
		function->label =
			known && ksym_streq(known, wanted)
				? known
				: ksym_arena_strdup(&function->frames->shards[0].names, wanted);
		KSYM_TRY_ALLOC(function->label && !text->failed);
	}
	return NULL;
}

static void prefetch_frames(const struct ksym_frames *frames, struct ksym_frame *const *current)
{
	if (frames->by_id.at + frames->by_id.len - current > FETCH_AHEAD)
		ksym_prefetch(current[FETCH_AHEAD], 0, sizeof(**current));
}

struct sifting {
	const struct ksym_frames *frames;
	const struct ksym_frame *_Atomic *seen; /* by the hash of their functions */
	size_t seen_count;
	bool *may_be_new; /* by id */
};

/* Marks at least one frame of each function, and few others. */
static struct ksym_error *sift_frames(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				      size_t end)
{
	const struct sifting *sifting = context;

	for (size_t id = first; id < end; id++) {
		const struct ksym_frame *frame = sifting->frames->by_id.at[id], *seen;
		const struct ksym_frame *_Atomic *slot;

		prefetch_frames(sifting->frames, &sifting->frames->by_id.at[id]);
		if (!may_share_name(frame))
			continue;
		slot = &sifting->seen[hash_function(frame) % sifting->seen_count];
		seen = atomic_load_explicit(slot, memory_order_relaxed);
		if (seen && seen->location.image == frame->location.image &&
		    ksym_frame_function_start(seen) == ksym_frame_function_start(frame))
			continue;
		atomic_store_explicit(slot, frame, memory_order_relaxed);
		sifting->may_be_new[id] = true;
	}
	return NULL;
}

/* Adding is serial, and there are many more frames than functions. */
static struct ksym_error *add_frames(struct labeling *labeling, size_t recording,
				     struct ksym_replay *replay)
{
	struct ksym_frames *frames = &replay->frames;
	size_t count = frames->by_id.len, slots = count / 2 + 1;
	KSYM_AUTO(ksym_freep) void *seen = calloc(slots, sizeof(struct ksym_frame *));
	KSYM_AUTO(ksym_freep) bool *may_be_new = calloc(count + 1, sizeof(*may_be_new));

	KSYM_TRY_ALLOC(seen && may_be_new);
	KSYM_TRY(ksym_parallel_ranges(replay->jobs, count, sift_frames,
				      &(struct sifting){ frames, seen, slots, may_be_new }));
	for (size_t id = 0; id < count; id++) {
		if (may_be_new[id])
			KSYM_TRY(add_frame(labeling, recording, frames, frames->by_id.at[id]));
	}
	return NULL;
}

struct spreading {
	const struct labeling *labeling;
	const struct ksym_frames *frames;
};

/* Gives some frames the labels of their functions. */
static struct ksym_error *spread_labels(void *context, unsigned int worker KSYM_UNUSED,
					size_t first, size_t end)
{
	const struct spreading *spreading = context;
	const struct ksym_frames *frames = spreading->frames;
	uint64_t hash;

	for (size_t id = first; id < end; id++) {
		struct ksym_frame *frame = frames->by_id.at[id];
		const char *label;

		prefetch_frames(frames, &frames->by_id.at[id]);
		if (!may_share_name(frame))
			continue;
		/* A store would take the frame out of the other cores' caches. */
		label = find_function(spreading->labeling, frame, &hash)->label;
		if (frame->label != label)
			frame->label = label;
	}
	return NULL;
}

struct ksym_error *ksym_replay_label_frames(struct ksym_replay *const *replays, size_t count)
{
	KSYM_AUTO(labeling_free) struct labeling labeling = { .compares = count > 1 };

	for (size_t i = 0; i < count; i++)
		KSYM_TRY(add_frames(&labeling, i, replays[i]));
	ksym_vec_for_each(first, &labeling.shared)
		KSYM_TRY(label_group(&labeling, *first));

	for (size_t i = 0; i < count && labeling.shared.len; i++) {
		struct spreading spreading = { &labeling, &replays[i]->frames };

		KSYM_TRY(ksym_parallel_ranges(replays[i]->jobs, replays[i]->frames.by_id.len,
					      spread_labels, &spreading));
	}
	return NULL;
}
