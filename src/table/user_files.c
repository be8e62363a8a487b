// SPDX-License-Identifier: MIT
#include "table/user_files.h"

void ksym_user_files_free(struct ksym_user_files *files)
{
	ksym_vec_free(&files->list);
}

static size_t stem_len_of(const char *name)
{
	const char *version = strstr(name, ".so.");

	if (version)
		return (size_t)(version - name) + strlen(".so");
	return ksym_ends_with(name, ".so") ? strlen(name) : 0;
}

static int compare_name(const void *name, const void *file)
{
	return strcmp(name, ((const struct ksym_user_file *)file)->image->dso);
}

static int compare_files(const void *left, const void *right)
{
	return compare_name(((const struct ksym_user_file *)left)->image->dso, right);
}

struct ksym_user_file *ksym_user_files_find(const struct ksym_user_files *files, const char *name)
{
	return files->list.len ? bsearch(name, files->list.at, files->list.len,
					 sizeof(*files->list.at), compare_name)
			       : NULL;
}

static struct ksym_error *list_files(struct ksym_user_files *files,
				     const struct ksym_replay *replay)
{
	KSYM_AUTO(ksym_strings_free) struct ksym_strings seen = { 0 };
	size_t count;
	struct ksym_image *const *images = ksym_replay_user_images(replay, &count);

	for (size_t i = 0; i < count; i++) {
		const char *name = images[i]->dso;
		const struct ksym_user_file file = { images[i], stem_len_of(name) };

		if (images[i]->kind != KSYM_IMAGE_USER || images[i]->path[0] != '/' ||
		    ksym_strings_hold(&seen, name))
			continue;
		KSYM_TRY_ALLOC(ksym_strings_intern(&seen, name, strlen(name)) &&
			       ksym_vec_push(&files->list, file));
	}
	ksym_vec_sort(&files->list, compare_files);
	return NULL;
}

static struct ksym_error *count_stacks(struct ksym_user_files *files,
				       const struct ksym_profile *profile)
{
	/* By file: the last stack that was counted for it. */
	KSYM_AUTO(ksym_freep) const void **last = calloc(files->list.len + 1, sizeof(*last));

	KSYM_TRY_ALLOC(last);
	ksym_vec_for_each(each, &profile->stacks) {
		const struct ksym_stack *stack = *each;
		const struct ksym_image *previous = NULL;
		uint32_t depth;
		const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);

		for (uint32_t i = 0; i < depth; i++) {
			const struct ksym_image *image = frames[i]->location.image;
			struct ksym_user_file *file = NULL;

			if (image != previous && image->kind == KSYM_IMAGE_USER)
				file = ksym_user_files_find(files, image->dso);
			previous = image;
			if (file && last[file - files->list.at] != stack) {
				last[file - files->list.at] = stack;
				file->in_stacks += stack->samples;
			}
		}
	}
	return NULL;
}

/* This finds a program whose time went to its libraries or the kernel, without call chains. */
static struct ksym_error *count_threads(struct ksym_user_files *files,
					const struct ksym_profile *profile)
{
	KSYM_AUTO(ksym_strings_free) struct ksym_strings names = { 0 };
	KSYM_AUTO(ksym_map_free) struct ksym_map by_name = { 0 };

	ksym_vec_for_each(file, &files->list) {
		const char *name = file->image->dso;

		KSYM_TRY_ALLOC(
			name = ksym_strings_intern(&names, name, strnlen(name, KSYM_COMM_MAX)));
		KSYM_TRY_ALLOC(ksym_map_put(&by_name, (uintptr_t)name, file));
	}
	ksym_vec_for_each(stack, &profile->stacks) {
		const char *name = (*stack)->comm;
		struct ksym_user_file *file;

		if (!name)
			continue;
		KSYM_TRY_ALLOC(name = ksym_strings_intern(&names, name, strlen(name)));
		file = ksym_map_get(&by_name, (uintptr_t)name);
		if (file)
			file->in_threads += (*stack)->samples;
	}
	return NULL;
}

struct ksym_error *ksym_user_files_count(struct ksym_user_files *files,
					 const struct ksym_profile *profile)
{
	uint64_t most = 0;

	KSYM_TRY(list_files(files, profile->replay));
	KSYM_TRY(count_stacks(files, profile));
	KSYM_TRY(count_threads(files, profile));
	ksym_vec_for_each(file, &files->list) {
		if (!file->stem_len && ksym_user_file_samples(file) > most) {
			most = ksym_user_file_samples(file);
			files->main = file;
		}
	}
	return NULL;
}
