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
		ksym_map_free(&frames->pools[i].images);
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
	struct ksym_image *image = like->location.image;
	size_t shard = shard_of(hash);

	if (!frame || !make_room(frames, shard) ||
	    !ksym_map_put(&pool->images, (uintptr_t)image, image) ||
	    !ksym_vec_push(&pool->unlisted, frame))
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

/* What a frame is named. A demangled name lasts until the next use of `plain`. */
struct name {
	struct ksym_location location;
	struct ksym_answer answer;
	bool demangled;
	struct ksym_buf plain;
};

static void name_free(struct name *name)
{
	ksym_buf_free(&name->plain);
}

static struct ksym_error *find_name(const struct ksym_frames *frames,
				    const struct ksym_frame *frame, struct name *name)
{
	name->location = frame->location;
	name->plain.len = 0;
	KSYM_TRY(ksym_name_frame(frames->arch, &name->location, frame->is_caller, &name->answer));
	name->demangled = name->answer.symbol && frames->demangle &&
			  ksym_demangle(name->answer.symbol, &name->plain);
	KSYM_TRY_ALLOC(!name->plain.failed);
	return NULL;
}

/* False when memory is short. */
static bool set_name(struct ksym_frame *frame, const struct name *name, struct ksym_arena *arena)
{
	frame->answer = name->answer;
	frame->line_delta = (int8_t)(name->location.offset - frame->location.offset);
	frame->name = name->demangled ? ksym_arena_strndup(arena, name->plain.data, name->plain.len)
				      : name->answer.symbol;
	if (name->demangled && !frame->name)
		return false;
	atomic_store_explicit(&frame->named, true, memory_order_release);
	return true;
}

struct ksym_error *ksym_frames_name_slowly(struct ksym_frames *frames, struct ksym_frame *frame)
{
	struct ksym_frame_shard *shard = &frames->shards[shard_of(hash_frame(frame))];
	KSYM_AUTO(name_free) struct name name = { 0 };
	bool named;

	/* The lookup needs no lock: two racing threads get the same answer. */
	KSYM_TRY(find_name(frames, frame, &name));
	pthread_mutex_lock(&shard->lock);
	named = atomic_load_explicit(&frame->named, memory_order_relaxed) ||
		set_name(frame, &name, &shard->names);
	pthread_mutex_unlock(&shard->lock);
	KSYM_TRY_ALLOC(named);
	return NULL;
}

/* A run of one pool's frames, which lie together in memory. */
struct run {
	struct ksym_frame *const *frames;
	size_t count;
};

struct naming {
	struct ksym_frames *frames;
	KSYM_VEC(struct run) runs;
	KSYM_VEC(struct ksym_image *) images;
};

static void naming_free(struct naming *naming)
{
	ksym_vec_free(&naming->runs);
	ksym_vec_free(&naming->images);
}

static struct ksym_error *load_image(void *context, unsigned int worker KSYM_UNUSED, size_t index)
{
	const struct naming *naming = context;

	return ksym_image_load(naming->images.at[index]);
}

static struct ksym_error *name_run(void *context, unsigned int worker, size_t index)
{
	const struct naming *naming = context;
	const struct run *run = &naming->runs.at[index];
	KSYM_AUTO(name_free) struct name name = { 0 };

	for (size_t i = 0; i < run->count; i++) {
		struct ksym_frame *frame = run->frames[i];

		naming->frames->by_id.at[frame->id] = frame;
		if (frame->named)
			continue;
		KSYM_TRY(find_name(naming->frames, frame, &name));
		KSYM_TRY_ALLOC(set_name(frame, &name, &naming->frames->pools[worker].arena));
	}
	return NULL;
}

static struct ksym_error *list_new_frames(struct naming *naming)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map seen = { 0 };

	for (size_t i = 0; i < KSYM_MAX_JOBS; i++) {
		const struct ksym_frame_pool *pool = &naming->frames->pools[i];
		struct ksym_image *image;

		for (size_t first = 0; first < pool->unlisted.len; first += FRAMES_PER_TASK) {
			struct run run = { pool->unlisted.at + first,
					   KSYM_MIN(pool->unlisted.len - first, FRAMES_PER_TASK) };

			KSYM_TRY_ALLOC(ksym_vec_push(&naming->runs, run));
		}
		ksym_map_for_each(image, &pool->images.index) {
			if (!ksym_map_get(&seen, (uintptr_t)image))
				KSYM_TRY_ALLOC(ksym_map_put(&seen, (uintptr_t)image, image) &&
					       ksym_vec_push(&naming->images, image));
		}
	}
	return NULL;
}

struct ksym_error *ksym_frames_name_all(struct ksym_frames *frames, unsigned int jobs)
{
	KSYM_AUTO(naming_free) struct naming naming = { frames };
	size_t tasks = (frames->count - frames->by_id.len) / FRAMES_PER_TASK + 1;

	KSYM_TRY_ALLOC(ksym_vec_reserve(&frames->by_id, frames->count));
	KSYM_TRY(list_new_frames(&naming));
	/* Load the images first, one per thread, or all threads would wait for the same file. */
	KSYM_TRY(ksym_parallel_for(jobs, naming.images.len, load_image, &naming));
	KSYM_TRY(ksym_parallel_for((unsigned int)KSYM_MIN(jobs, tasks), naming.runs.len, name_run,
				   &naming));
	frames->by_id.len = frames->count;
	for (size_t i = 0; i < KSYM_MAX_JOBS; i++) {
		ksym_vec_free(&frames->pools[i].unlisted);
		ksym_map_free(&frames->pools[i].images);
	}
	return NULL;
}
