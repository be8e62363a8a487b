// SPDX-License-Identifier: MIT
#include "inject/usage.h"

struct search {
	struct ksym_usage *usage;
	pthread_mutex_t lock;
};

/* A frame's memo says that it has been seen, so the lock is taken once for each. */
static struct ksym_error *mark_frame(struct search *search, struct ksym_frame *frame)
{
	struct ksym_image *image = frame->location.image;
	bool noted;

	if (frame->memo)
		return NULL;
	frame->memo = frame;

	pthread_mutex_lock(&search->lock);
	noted = ksym_map_put(&search->usage->hit, (uintptr_t)image, image);
	pthread_mutex_unlock(&search->lock);
	return noted ? NULL : ksym_error_nomem();
}

static struct ksym_error *mark_sample(void *search, struct ksym_worker *worker KSYM_UNUSED,
				      const struct ksym_sample *sample)
{
	for (uint32_t i = 0; i < sample->depth; i++)
		KSYM_TRY(mark_frame(search, sample->frames[i]));
	return mark_frame(search, sample->leaf);
}

static struct ksym_error *add_kernel(struct ksym_usage *usage, int32_t vmm_pid)
{
	struct ksym_used_kernel used = { vmm_pid };

	KSYM_TRY(ksym_replay_kernel(usage->replay, vmm_pid, &used.kernel));
	KSYM_TRY_ALLOC(ksym_vec_push(&usage->kernels, used));
	return NULL;
}

struct ksym_error *ksym_usage_find(struct ksym_usage *usage,
				   void (*progress)(void *context, uint64_t done, uint64_t total))
{
	struct search search = { usage, PTHREAD_MUTEX_INITIALIZER };
	const struct ksym_visitor visitor = { .max_depth = KSYM_WHOLE_CHAIN,
					      .context = &search,
					      .sample = mark_sample,
					      .progress = progress };
	const int32_t *guests;
	size_t count;

	KSYM_TRY(ksym_replay_run(usage->replay, &visitor));

	KSYM_TRY(add_kernel(usage, -1));
	guests = ksym_replay_guests(usage->replay, &count);
	for (size_t i = 0; i < count; i++)
		KSYM_TRY(add_kernel(usage, guests[i]));
	return NULL;
}

void ksym_usage_free(struct ksym_usage *usage)
{
	ksym_replay_freep(&usage->replay);
	ksym_vec_free(&usage->kernels);
	ksym_map_free(&usage->hit);
}
