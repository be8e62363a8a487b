// SPDX-License-Identifier: MIT
#include "timeline/frames.h"

#include "space/return_address.h"
#include "symtab/demangle.h"

enum {
	FRAMES_PER_TASK = 1024,
	FIRST_SLOTS = 32,
	MANY_SLOTS = 1024, /* in one shard */
};

/* A hash table that is at most half full. A filled slot never changes. */
struct ksym_frame_table {
	struct ksym_frame_table *replaced; /* kept, since a lookup may still be reading it */
	size_t mask;
	struct slot {
		uint64_t hash;
		struct ksym_frame *_Atomic frame;
	} slots[];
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
		while (frames->tables[i]) {
			struct ksym_frame_table *table = frames->tables[i];

			frames->tables[i] = table->replaced;
			free(table);
		}
		ksym_arena_free(&frames->shards[i].names);
	}
	for (size_t i = 0; i < KSYM_MAX_JOBS; i++) {
		ksym_arena_free(&frames->pools[i].arena);
		ksym_vec_free(&frames->pools[i].unlisted);
	}
	ksym_vec_free(&frames->by_id);
}

static uint64_t hash_location(struct ksym_location location, enum ksym_mode mode)
{
	return ksym_hash_mix((uintptr_t)location.image + mode, location.offset);
}

static uint64_t hash_frame(const struct ksym_frame *frame)
{
	return hash_location(frame->location, frame->mode);
}

static size_t shard_of(uint64_t hash)
{
	return (hash >> 48) % KSYM_FRAME_SHARDS;
}

static bool same_frame(const struct ksym_frame *a, const struct ksym_frame *b)
{
	return a->location.image == b->location.image && a->location.offset == b->location.offset &&
	       a->address == b->address && a->mode == b->mode && a->is_caller == b->is_caller;
}

static inline struct ksym_frame *find(struct ksym_frames *frames, const struct ksym_frame *like,
				      uint64_t hash)
{
	struct ksym_frame_table *table =
		atomic_load_explicit(&frames->tables[shard_of(hash)], memory_order_acquire);

	for (size_t at = hash; table; at++) {
		struct slot *slot = &table->slots[at & table->mask];
		struct ksym_frame *frame = atomic_load_explicit(&slot->frame, memory_order_acquire);

		if (!frame || (slot->hash == hash && same_frame(frame, like)))
			return frame;
	}
	return NULL;
}

static void place(struct ksym_frame_table *table, struct ksym_frame *frame, uint64_t hash)
{
	size_t at = hash & table->mask;

	while (table->slots[at].frame)
		at = (at + 1) & table->mask;
	table->slots[at].hash = hash;
	atomic_store_explicit(&table->slots[at].frame, frame, memory_order_release);
}

/* Under the shard's lock. False when memory is short. */
static bool make_room(struct ksym_frames *frames, size_t shard)
{
	struct ksym_frame_table *old = frames->tables[shard], *table;
	size_t size = old ? 2 * (old->mask + 1) : FIRST_SLOTS;

	if (old && frames->shards[shard].count <= old->mask / 2)
		return true;
	table = calloc(1, sizeof(*table) + size * sizeof(table->slots[0]));
	if (!table)
		return false;
	*table = (struct ksym_frame_table){ old, size - 1 };
	for (size_t i = 0; old && i <= old->mask; i++) {
		if (old->slots[i].frame)
			place(table, old->slots[i].frame, old->slots[i].hash);
	}
	frames->tables[shard] = table;
	return true;
}

/* Under the shard's lock. */
static struct ksym_frame *add(struct ksym_frames *frames, struct ksym_frame_pool *pool,
			      const struct ksym_frame *like, uint64_t hash)
{
	struct ksym_frame *frame = ksym_arena_copy(&pool->arena, like, sizeof(*like));
	size_t shard = shard_of(hash);

	if (!frame || !make_room(frames, shard) || !ksym_vec_push(&pool->unlisted, frame))
		return NULL;
	frame->id = atomic_fetch_add(&frames->count, 1);
	frames->shards[shard].count++;
	place(frames->tables[shard], frame, hash);
	return frame;
}

struct ksym_error *ksym_frames_intern(struct ksym_frames *frames, unsigned int worker,
				      const struct ksym_frame *like, struct ksym_frame **out)
{
	uint64_t hash = hash_frame(like);
	pthread_mutex_t *lock = &frames->shards[shard_of(hash)].lock;

	*out = find(frames, like, hash);
	if (likely(*out))
		return NULL;
	pthread_mutex_lock(lock);
	*out = find(frames, like, hash) ?: add(frames, &frames->pools[worker], like, hash);
	pthread_mutex_unlock(lock);
	KSYM_TRY_ALLOC(*out);
	return NULL;
}

bool ksym_frames_are_many(struct ksym_frames *frames)
{
	const struct ksym_frame_table *table = frames->tables[0];

	return table && table->mask + 1 >= MANY_SLOTS;
}

static struct slot *first_slot(struct ksym_frames *frames, uint64_t hash)
{
	struct ksym_frame_table *table = frames->tables[shard_of(hash)];

	return table ? &table->slots[hash & table->mask] : NULL;
}

void ksym_frames_prefetch(struct ksym_frames *frames, enum ksym_mode mode,
			  const struct ksym_location *locations, size_t count)
{
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(first_slot(frames, hash_location(locations[i], mode)));
	for (size_t i = 0; i < count; i++) {
		struct slot *slot = first_slot(frames, hash_location(locations[i], mode));

		if (slot)
			ksym_prefetch(slot->frame, 0, 1);
	}
}

struct ksym_error *ksym_frames_name_slowly(struct ksym_frames *frames, struct ksym_frame *frame)
{
	struct ksym_frame_shard *shard = &frames->shards[shard_of(hash_frame(frame))];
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
