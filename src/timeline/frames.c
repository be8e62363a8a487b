// SPDX-License-Identifier: MIT
#include "timeline/frames.h"

#include "space/return_address.h"
#include "symtab/demangle.h"

enum {
	FRAMES_PER_TASK = 1024
};

void ksym_frames_init(struct ksym_frames *frames, const struct ksym_arch *arch, bool demangle)
{
	*frames = (struct ksym_frames){ .arch = arch, .demangle = demangle };
	for (size_t i = 0; i < KSYM_FRAME_SHARDS; i++)
		pthread_mutex_init(&frames->shards[i].lock, NULL);
}

void ksym_frames_free(struct ksym_frames *frames)
{
	for (size_t i = 0; i < KSYM_FRAME_SHARDS; i++) {
		ksym_index_free(&frames->shards[i].index);
		ksym_arena_free(&frames->shards[i].names);
	}
	for (size_t i = 0; i < KSYM_MAX_JOBS; i++) {
		ksym_arena_free(&frames->pools[i].arena);
		ksym_vec_free(&frames->pools[i].unlisted);
	}
	ksym_vec_free(&frames->by_id);
}

static uint64_t hash_frame(const struct ksym_frame *frame)
{
	return ksym_hash_mix((uintptr_t)frame->location.image + frame->mode,
			     frame->location.offset);
}

static struct ksym_frame_shard *shard_of(struct ksym_frames *frames, uint64_t hash)
{
	return &frames->shards[(hash >> 48) % KSYM_FRAME_SHARDS];
}

static bool same_frame(const struct ksym_frame *a, const struct ksym_frame *b)
{
	return a->location.image == b->location.image && a->location.offset == b->location.offset &&
	       a->address == b->address && a->mode == b->mode && a->is_caller == b->is_caller;
}

static struct ksym_frame *find_or_add(struct ksym_frames *frames, struct ksym_frame_shard *shard,
				      struct ksym_frame_pool *pool, const struct ksym_frame *like,
				      uint64_t hash)
{
	struct ksym_frame *frame;

	ksym_index_for_each(frame, &shard->index, hash) {
		if (same_frame(frame, like))
			return frame;
	}
	frame = ksym_arena_copy(&pool->arena, like, sizeof(*like));
	if (!frame || !ksym_vec_reserve(&pool->unlisted, pool->unlisted.len + 1) ||
	    !ksym_index_add(&shard->index, hash, frame))
		return NULL;
	frame->id = atomic_fetch_add(&frames->count, 1);
	pool->unlisted.at[pool->unlisted.len++] = frame;
	return frame;
}

struct ksym_error *ksym_frames_intern(struct ksym_frames *frames, unsigned int worker,
				      const struct ksym_frame *like, struct ksym_frame **out)
{
	uint64_t hash = hash_frame(like);
	struct ksym_frame_shard *shard = shard_of(frames, hash);

	pthread_mutex_lock(&shard->lock);
	*out = find_or_add(frames, shard, &frames->pools[worker], like, hash);
	pthread_mutex_unlock(&shard->lock);
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

struct ksym_error *ksym_frames_name_slowly(struct ksym_frames *frames, struct ksym_frame *frame)
{
	struct ksym_frame_shard *shard = shard_of(frames, hash_frame(frame));
	KSYM_AUTO(ksym_buf_free) struct ksym_buf plain = { 0 };
	struct ksym_location location = frame->location;
	struct ksym_answer answer;
	bool demangled, named;

	/* The lookup needs no lock: two racing threads get the same answer. */
	KSYM_TRY(ksym_name_frame(frames->arch, &location, frame->is_caller, &answer));
	demangled = answer.symbol && frames->demangle && ksym_demangle(answer.symbol, &plain);
	KSYM_TRY_ALLOC(!plain.failed);

	pthread_mutex_lock(&shard->lock);
	named = atomic_load_explicit(&frame->named, memory_order_relaxed);
	if (!named) {
		frame->answer = answer;
		frame->line_delta = (int8_t)(location.offset - frame->location.offset);
		frame->name = demangled ? ksym_arena_strndup(&shard->names, plain.data, plain.len)
					: answer.symbol;
		named = frame->name || !answer.symbol;
		atomic_store_explicit(&frame->named, named, memory_order_release);
	}
	pthread_mutex_unlock(&shard->lock);
	KSYM_TRY_ALLOC(named);
	return NULL;
}

struct naming {
	struct ksym_frames *frames;
	size_t first;
	KSYM_VEC(struct ksym_image *) images;
};

static struct ksym_error *load_image(void *context, unsigned int worker KSYM_UNUSED, size_t index)
{
	const struct naming *naming = context;

	return ksym_image_load(naming->images.at[index]);
}

static struct ksym_error *name_some(void *context, unsigned int worker KSYM_UNUSED, size_t index)
{
	const struct naming *naming = context;
	struct ksym_frames *frames = naming->frames;
	size_t first = naming->first + index * FRAMES_PER_TASK;

	for (size_t id = first; id < frames->count && id < first + FRAMES_PER_TASK; id++)
		KSYM_TRY(ksym_frames_name(frames, frames->by_id.at[id]));
	return NULL;
}

static struct ksym_error *list_new_frames(struct naming *naming)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map seen = { 0 };
	struct ksym_frames *frames = naming->frames;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&frames->by_id, frames->count));
	for (size_t i = 0; i < KSYM_MAX_JOBS; i++) {
		ksym_vec_for_each(frame, &frames->pools[i].unlisted)
			frames->by_id.at[(*frame)->id] = *frame;
		ksym_vec_free(&frames->pools[i].unlisted);
	}
	for (size_t id = naming->first; id < frames->count; id++) {
		struct ksym_image *image = frames->by_id.at[id]->location.image;

		if (!ksym_map_get(&seen, (uintptr_t)image))
			KSYM_TRY_ALLOC(ksym_map_put(&seen, (uintptr_t)image, image) &&
				       ksym_vec_push(&naming->images, image));
	}
	return NULL;
}

struct ksym_error *ksym_frames_name_all(struct ksym_frames *frames, unsigned int jobs)
{
	struct naming naming = { .frames = frames, .first = frames->by_id.len };
	size_t tasks = (frames->count - naming.first + FRAMES_PER_TASK - 1) / FRAMES_PER_TASK;
	struct ksym_error *err = list_new_frames(&naming);

	/* Load the images first, one per thread, or all threads would wait for the same file. */
	if (!err)
		err = ksym_parallel_for(jobs, naming.images.len, load_image, &naming);
	if (!err)
		err = ksym_parallel_for(jobs, tasks, name_some, &naming);
	if (!err)
		frames->by_id.len = frames->count;
	ksym_vec_free(&naming.images);
	return err;
}
