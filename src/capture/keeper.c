// SPDX-License-Identifier: MIT
#include "capture/keeper.h"

#include <sys/utsname.h>

#include "capture/thread.h"
#include "perfdata/compose.h"
#include "perfdata/piece.h"
#include "user/keep.h"

struct ksym_keeper {
	struct ksym_keeper_options options;
	struct ksym_thread thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	KSYM_VEC(struct ksym_kept_file *) queue;
	size_t done; /* of the queue */
	struct ksym_buf pieces;
	bool closing;
};

struct ksym_user_map ksym_user_map_of(const struct ksym_perf_sideband *mmap)
{
	return (struct ksym_user_map){
		.pid = mmap->pid,
		.start = mmap->mmap.start,
		.size = mmap->mmap.size,
		.pgoff = mmap->mmap.pgoff,
		.path = mmap->mmap.path,
		.executable = !(mmap->misc & PERF_RECORD_MISC_MMAP_DATA),
		.build_id = mmap->mmap.build_id,
		.device_major = mmap->mmap.major,
		.device_minor = mmap->mmap.minor,
		.inode = mmap->mmap.inode,
		.inode_generation = mmap->mmap.inode_generation,
	};
}

uint64_t ksym_user_map_hash(const struct ksym_user_map *map)
{
	uint64_t hash = ksym_hash_mix(ksym_hash_string(map->path), map->inode);

	hash = ksym_hash_mix(hash, (uint64_t)map->device_major << 32 | map->device_minor);
	return ksym_hash_bytes(map->build_id.bytes, map->build_id.size, hash);
}

static void find_and_cache(const struct ksym_keeper *keeper, struct ksym_kept_file *file)
{
	const struct ksym_sources *sources = keeper->options.sources;
	const char *cache = keeper->options.cache ? sources->buildid_dir : NULL;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	file->id = (struct ksym_build_id){ 0 };
	err = ksym_user_keep(&file->map, cache, &file->id);
	if (!err && !file->id.size && file->parent > 0) {
		struct ksym_user_map inherited = file->map;

		inherited.pid = file->parent;
		err = ksym_user_keep(&inherited, cache, &file->id);
	}
	if (err && cache) {
		ksym_warn(sources->notes,
			  "cannot add to the build-id cache %s: %s; -N leaves it alone", cache,
			  strerror(ksym_error_code(err)));
		ksym_detail(sources->notes, "%s", ksym_error_message(err));
	}
}

static struct ksym_error *pack_symbols(const struct ksym_sources *sources,
				       const struct ksym_kept_file *file, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	struct ksym_region region;
	struct utsname host;

	uname(&host);
	KSYM_TRY(ksym_user_images_new(
		sources, &(struct ksym_user_facts){ host.release, host.machine, host.nodename },
		&images));
	if (file->id.size)
		KSYM_TRY(ksym_user_images_add_build_id(images, file->map.path, &file->id));
	KSYM_TRY(ksym_user_images_map(images, &file->map, &region));
	return region.image ? ksym_user_image_encode(region.image, out) : NULL;
}

static void keep(struct ksym_keeper *keeper, struct ksym_kept_file *file, struct ksym_buf *symbols)
{
	const struct ksym_sources *sources = keeper->options.sources;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	find_and_cache(keeper, file);
	if (keeper->options.symbols)
		err = pack_symbols(sources, file, symbols);
	if (err) {
		ksym_warn(sources->notes, "the symbols of %s are left out: %s", file->map.path,
			  ksym_error_message(err));
		symbols->len = 0;
	}
}

static void *run_keeper(void *context)
{
	struct ksym_keeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	while (!keeper->closing) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf symbols = { 0 };
		struct ksym_piece piece = { KSYM_PIECE_USER_SYMBOLS, -1 };
		struct ksym_kept_file *file;

		if (keeper->done == keeper->queue.len) {
			pthread_cond_wait(&keeper->changed, &keeper->lock);
			continue;
		}
		file = keeper->queue.at[keeper->done];
		pthread_mutex_unlock(&keeper->lock);
		keep(keeper, file, &symbols);
		pthread_mutex_lock(&keeper->lock);

		piece.bytes = (struct ksym_bytes){ (uint8_t *)symbols.data, symbols.len };
		if (symbols.len)
			ksym_piece_encode(&piece, false, &keeper->pieces);
		keeper->done++;
		pthread_cond_broadcast(&keeper->changed);
	}
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

struct ksym_error *ksym_keeper_new(const struct ksym_keeper_options *options,
				   struct ksym_keeper **out)
{
	struct ksym_keeper *keeper = *out = malloc(sizeof(*keeper));

	KSYM_TRY_ALLOC(keeper);
	*keeper = (struct ksym_keeper){ .options = *options,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER };
	return ksym_thread_start(&keeper->thread, run_keeper, keeper);
}

void ksym_keeper_free(struct ksym_keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->closing = true;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	ksym_thread_join(&keeper->thread);

	ksym_vec_free(&keeper->queue);
	ksym_buf_free(&keeper->pieces);
	free(keeper);
}

struct ksym_error *ksym_keeper_add(struct ksym_keeper *keeper, struct ksym_kept_file *file)
{
	pthread_mutex_lock(&keeper->lock);
	file->is_queued = ksym_vec_push(&keeper->queue, file);
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	return file->is_queued ? NULL : ksym_error_nomem();
}

static struct ksym_error *list_file(struct ksym_kept_file *file, struct ksym_perf_header *header)
{
	struct ksym_perf_build_id entry = { .path = file->map.path,
					    .id = file->id.size ? file->id : file->map.build_id,
					    .pid = -1,
					    .cpumode = PERF_RECORD_MISC_USER };

	file->was_missing = file->map.build_id.size && !file->id.size;
	if (file->is_listed || !entry.id.size)
		return NULL;
	file->is_listed = true;
	return ksym_perf_compose_build_id(header, &entry);
}

struct ksym_error *ksym_keeper_collect(struct ksym_keeper *keeper, bool wait,
				       struct ksym_perf_header *header, struct ksym_buf *records,
				       bool *owes_pieces)
{
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&keeper->lock);
	while (wait && keeper->done < keeper->queue.len)
		pthread_cond_wait(&keeper->changed, &keeper->lock);

	for (size_t i = 0; !err && i < keeper->done; i++)
		err = list_file(keeper->queue.at[i], header);
	keeper->queue.len -= keeper->done;
	if (keeper->queue.len)
		memmove(keeper->queue.at, keeper->queue.at + keeper->done,
			keeper->queue.len * sizeof(*keeper->queue.at));
	keeper->done = 0;

	ksym_buf_put(records, keeper->pieces.data, keeper->pieces.len);
	records->failed |= keeper->pieces.failed;
	ksym_buf_free(&keeper->pieces);
	*owes_pieces = keeper->options.symbols && keeper->queue.len;
	pthread_mutex_unlock(&keeper->lock);
	return err;
}
