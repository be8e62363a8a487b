// SPDX-License-Identifier: MIT
#include "table/user_files.h"

#include "base/parallel.h"

struct counting {
	struct ksym_user_files *files;
	const struct ksym_profile *profile;
	struct ksym_index by_comm; /* the files, by the part of their name that a comm holds */
};

/* One task's sums for a file. */
struct file_sums {
	uint64_t in_stacks, in_threads;
	const struct ksym_stack *last; /* that was counted in `in_stacks` */
};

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

static void count_frames(const struct ksym_user_files *files, const struct ksym_stack *stack,
			 struct file_sums *sums)
{
	const struct ksym_image *previous = NULL;
	uint32_t depth;
	const struct ksym_frame *const *frames = ksym_stack_frames(stack, &depth);

	for (uint32_t i = 0; i < depth; i++) {
		const struct ksym_image *image = frames[i]->location.image;
		struct ksym_user_file *file = NULL;

		if (image != previous && image->kind == KSYM_IMAGE_USER)
			file = ksym_user_files_find(files, image->dso);
		previous = image;
		if (file && sums[file - files->list.at].last != stack) {
			sums[file - files->list.at].last = stack;
			sums[file - files->list.at].in_stacks += stack->samples;
		}
	}
}

/* This finds a program whose time went to its libraries or the kernel, without call chains. */
static const struct ksym_user_file *find_by_comm(const struct counting *counting, const char *comm)
{
	const struct ksym_user_file *file;

	ksym_index_for_each(file, &counting->by_comm, ksym_hash_foreign(comm, strlen(comm))) {
		if (strncmp(file->image->dso, comm, KSYM_COMM_MAX) == 0)
			break;
	}
	return file;
}

static struct ksym_error *count_stacks(void *context, unsigned int worker KSYM_UNUSED, size_t first,
				       size_t end)
{
	const struct counting *counting = context;
	const struct ksym_user_files *files = counting->files;
	struct ksym_stack *const *stacks = counting->profile->stacks.at;
	KSYM_AUTO(ksym_freep) struct file_sums *sums = calloc(files->list.len, sizeof(*sums));

	KSYM_TRY_ALLOC(sums);
	for (size_t i = first; i < end; i++) {
		const char *comm = stacks[i]->comm;
		const struct ksym_user_file *file = comm ? find_by_comm(counting, comm) : NULL;

		ksym_stacks_prefetch(stacks + i, stacks + end);
		count_frames(files, stacks[i], sums);
		if (file)
			sums[file - files->list.at].in_threads += stacks[i]->samples;
	}
	for (size_t i = 0; i < files->list.len; i++) {
		struct ksym_user_file *file = &files->list.at[i];

		__atomic_fetch_add(&file->in_stacks, sums[i].in_stacks, __ATOMIC_RELAXED);
		__atomic_fetch_add(&file->in_threads, sums[i].in_threads, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void counting_free(struct counting *counting)
{
	ksym_index_free(&counting->by_comm);
}

static struct ksym_error *count_samples(struct ksym_user_files *files,
					const struct ksym_profile *profile)
{
	KSYM_AUTO(counting_free) struct counting counting = { files, profile };

	ksym_vec_for_each(file, &files->list) {
		char comm[KSYM_COMM_MAX + 1];

		snprintf(comm, sizeof(comm), "%s", file->image->dso);
		KSYM_TRY_ALLOC(find_by_comm(&counting, comm) ||
			       ksym_index_add(&counting.by_comm,
					      ksym_hash_foreign(comm, strlen(comm)), file));
	}
	return ksym_parallel_ranges(ksym_replay_jobs(profile->replay),
				    files->list.len ? profile->stacks.len : 0, count_stacks,
				    &counting);
}

struct ksym_error *ksym_user_files_count(struct ksym_user_files *files,
					 const struct ksym_profile *profile)
{
	uint64_t most = 0;

	KSYM_TRY(list_files(files, profile->replay));
	KSYM_TRY(count_samples(files, profile));
	ksym_vec_for_each(file, &files->list) {
		if (!file->stem_len && ksym_user_file_samples(file) > most) {
			most = ksym_user_file_samples(file);
			files->main = file;
		}
	}
	return NULL;
}
