// SPDX-License-Identifier: MIT
#include "space/lines.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "dwarf/line_index.h"

enum {
	/* Adjacent offsets mostly share a compilation unit, so each task takes several. */
	LOCATIONS_PER_TASK = 64
};

struct debug_file {
	const struct ksym_elf *elf;
	struct ksym_line_index *index; /* or NULL, with a reason in `failure` */
	struct ksym_lines failure;
};

struct ksym_image_lines {
	pthread_mutex_t lock;
	KSYM_VEC(struct debug_file) files;
	struct ksym_map answers; /* by offset */
	struct ksym_strings reasons;
	struct ksym_arena arena;
	atomic_bool has_local_dwarf, lacks_local_dwarf; /* neither, until it is known */
	const struct ksym_lines *_Atomic for_all;	/* the answer for every offset, or NULL */
};

void ksym_image_lines_free(struct ksym_image_lines *lines)
{
	if (!lines)
		return;
	ksym_vec_for_each(file, &lines->files)
		ksym_line_index_free(file->index);
	ksym_vec_free(&lines->files);
	ksym_map_free(&lines->answers);
	ksym_strings_free(&lines->reasons);
	ksym_arena_free(&lines->arena);
	free(lines);
}

static struct ksym_image_lines *lines_of(struct ksym_image *image)
{
	struct ksym_image_lines *known = image->lines, *fresh;

	if (known)
		return known;
	fresh = malloc(sizeof(*fresh));
	if (!fresh)
		return NULL;
	*fresh = (struct ksym_image_lines){ .lock = PTHREAD_MUTEX_INITIALIZER };
	if (atomic_compare_exchange_strong(&image->lines, &known, fresh))
		return fresh;
	free(fresh);
	return known;
}

/* This and the next two run under `lines->lock`. Frees `cause`. */
static struct ksym_error *keep_reason(struct ksym_image_lines *lines, struct ksym_error *cause,
				      struct ksym_lines *out)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = cause;
	const char *text = ksym_error_message(err);

	if (ksym_error_code(err) == ENOMEM)
		return KSYM_TAKE(err);
	*out = (struct ksym_lines){
		.why = ksym_strings_intern(&lines->reasons, text, strlen(text)),
		.damaged = ksym_error_code(err) != ENOENT,
	};
	KSYM_TRY_ALLOC(out->why);
	return NULL;
}

static struct ksym_error *open_file(struct ksym_image_lines *lines, const struct ksym_elf *elf,
				    struct debug_file *out)
{
	struct ksym_error *err;

	ksym_vec_for_each(file, &lines->files) {
		if (file->elf == elf) {
			*out = *file;
			return NULL;
		}
	}

	KSYM_TRY_ALLOC(ksym_vec_reserve(&lines->files, lines->files.len + 1));
	out->elf = elf;
	err = ksym_line_index_new(elf, &out->index);
	if (err)
		KSYM_TRY(keep_reason(lines, err, &out->failure));
	lines->files.at[lines->files.len++] = *out;
	return NULL;
}

static struct ksym_error *keep_answer(struct ksym_image_lines *lines, uint64_t offset,
				      const struct ksym_lines *answer,
				      const struct ksym_lines **out)
{
	struct ksym_lines *kept = ksym_map_get(&lines->answers, offset);

	if (!kept) {
		KSYM_TRY_ALLOC(kept = ksym_arena_copy(&lines->arena, answer, sizeof(*answer)));
		KSYM_TRY_ALLOC(ksym_map_put(&lines->answers, offset, kept));
	}
	*out = kept;
	return NULL;
}

static struct ksym_error *look_up(struct ksym_image *image, struct ksym_image_lines *lines,
				  uint64_t offset, struct ksym_lines *out, bool *is_for_all)
{
	struct debug_file file = { 0 };
	struct ksym_object object = { 0 };
	struct ksym_error *err;

	if (image->ops->lines) {
		KSYM_TRY(ksym_image_lock(image));
		err = image->ops->lines(image, offset, out);
		pthread_mutex_unlock(&image->lock);
		if (!err)
			return NULL;
	} else {
		err = ksym_image_object(image, offset, KSYM_OBJECT_DEBUG, &object);
		/* The search for a vmlinux is made once, and does not depend on the address. */
		*is_for_all =
			err && ksym_error_code(err) == ENOENT && image->kind == KSYM_IMAGE_KERNEL;
	}

	pthread_mutex_lock(&lines->lock);
	err = err ? keep_reason(lines, err, &file.failure) : open_file(lines, object.elf, &file);
	pthread_mutex_unlock(&lines->lock);

	*out = file.failure;
	if (err || !file.index)
		return err;
	return ksym_line_index_find(file.index, object.section, object.address, out);
}

struct ksym_error *ksym_image_lines(struct ksym_image *image, uint64_t offset,
				    const struct ksym_lines **out)
{
	static const struct ksym_lines no_code = { .why = "no known code lies at the address" };
	struct ksym_image_lines *lines;
	struct ksym_lines answer;
	bool is_for_all = false;
	struct ksym_error *err;

	if (image->kind == KSYM_IMAGE_UNKNOWN) {
		*out = &no_code;
		return NULL;
	}
	KSYM_TRY_ALLOC(lines = lines_of(image));
	*out = lines->for_all;
	if (*out)
		return NULL;

	pthread_mutex_lock(&lines->lock);
	*out = ksym_map_get(&lines->answers, offset);
	pthread_mutex_unlock(&lines->lock);
	if (*out)
		return NULL;

	KSYM_TRY(look_up(image, lines, offset, &answer, &is_for_all));
	pthread_mutex_lock(&lines->lock);
	err = keep_answer(lines, offset, &answer, out);
	if (!err && is_for_all)
		lines->for_all = *out;
	pthread_mutex_unlock(&lines->lock);
	return err;
}

struct ksym_error *ksym_image_has_local_dwarf(struct ksym_image *image, bool *out)
{
	struct ksym_image_lines *lines;
	struct ksym_object unused;
	struct ksym_error *err;

	*out = false;
	if (!image->ops->object)
		return NULL;
	KSYM_TRY_ALLOC(lines = lines_of(image));
	if (!lines->has_local_dwarf && !lines->lacks_local_dwarf) {
		err = ksym_image_object(image, 0, KSYM_OBJECT_LOCAL_DEBUG, &unused);
		*(err ? &lines->lacks_local_dwarf : &lines->has_local_dwarf) = true;
		KSYM_TRY(ksym_error_only_nomem(err));
	}
	*out = lines->has_local_dwarf;
	return NULL;
}

struct request {
	struct ksym_location location;
	const struct ksym_lines **out;
};

KSYM_DEFINE_VEC(requests, struct request);

static int compare_locations(const void *a, const void *b)
{
	const struct ksym_location *left = a, *right = b;

	if (left->image != right->image)
		return KSYM_COMPARE((uintptr_t)left->image, (uintptr_t)right->image);
	return KSYM_COMPARE(left->offset, right->offset);
}

static struct ksym_error *run_task(void *context, unsigned int worker KSYM_UNUSED, size_t task)
{
	const struct requests *requests = context;
	size_t first = task * LOCATIONS_PER_TASK;

	for (size_t i = first; i < requests->len && i < first + LOCATIONS_PER_TASK; i++) {
		const struct request *request = &requests->at[i];

		KSYM_TRY(ksym_image_lines(request->location.image, request->location.offset,
					  request->out));
	}
	return NULL;
}

struct ksym_error *ksym_locations_lines(const struct ksym_location *locations, size_t count,
					unsigned int jobs, const struct ksym_lines **out)
{
	KSYM_AUTO(ksym_vec_free) struct requests requests = { 0 };
	const struct ksym_image *asked = NULL;

	for (size_t i = 0; i < count; i++) {
		struct ksym_image *image = locations[i].image;

		/* A kernel's first answer may hold for all its offsets. */
		if (image->kind == KSYM_IMAGE_KERNEL && image != asked) {
			KSYM_TRY(ksym_image_lines(image, locations[i].offset, &out[i]));
			asked = image;
		}
		out[i] = image->lines ? image->lines->for_all : NULL;
		KSYM_TRY_ALLOC(out[i] ||
			       ksym_vec_push(&requests, (struct request){ locations[i], &out[i] }));
	}
	ksym_vec_sort(&requests, compare_locations);
	return ksym_parallel_for(jobs, (requests.len + LOCATIONS_PER_TASK - 1) / LOCATIONS_PER_TASK,
				 run_task, &requests);
}
