// SPDX-License-Identifier: MIT
#include "record/buildid_worker.h"

#include <sys/utsname.h>

#include "base/thread.h"
#include "perfdata/compose.h"
#include "perfdata/piece.h"
#include "user/cache_add.h"

struct ksym_buildid_worker {
	struct ksym_buildid_worker_options options;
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

static void find_and_cache(const struct ksym_buildid_worker *buildid_worker,
			   struct ksym_kept_file *file)
{
	const struct ksym_symbol_opts *symbol_opts = buildid_worker->options.symbol_opts;
	const char *cache = buildid_worker->options.cache ? symbol_opts->buildid_dir : NULL;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	file->id = (struct ksym_build_id){ 0 };
	err = ksym_user_keep(&file->map, cache, &file->id);
	if (!err && !file->id.size && file->parent > 0) {
		struct ksym_user_map inherited = file->map;

		inherited.pid = file->parent;
		err = ksym_user_keep(&inherited, cache, &file->id);
	}
	if (err && cache) {
		ksym_warn(symbol_opts->log,
			  "cannot add to the build-id cache %s: %s; -N leaves it alone", cache,
			  strerror(ksym_error_code(err)));
		ksym_detail(symbol_opts->log, "%s", ksym_error_message(err));
	}
}

static struct ksym_error *pack_symbols(const struct ksym_symbol_opts *symbol_opts,
				       const struct ksym_kept_file *file, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	struct ksym_region region;
	struct utsname host;

	uname(&host);
	KSYM_TRY(ksym_user_images_new(
		symbol_opts, &(struct ksym_user_facts){ host.release, host.machine, host.nodename },
		&images));
	if (file->id.size)
		KSYM_TRY(ksym_user_images_add_build_id(images, file->map.path, &file->id));
	KSYM_TRY(ksym_user_images_map(images, &file->map, &region));
	return region.image ? ksym_user_image_encode(region.image, out) : NULL;
}

static void keep(struct ksym_buildid_worker *buildid_worker, struct ksym_kept_file *file,
		 struct ksym_buf *symbols)
{
	const struct ksym_symbol_opts *symbol_opts = buildid_worker->options.symbol_opts;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	find_and_cache(buildid_worker, file);
	if (buildid_worker->options.symbols)
		err = pack_symbols(symbol_opts, file, symbols);
	if (err) {
		ksym_warn(symbol_opts->log, "the symbols of %s are left out: %s", file->map.path,
			  ksym_error_message(err));
		symbols->len = 0;
	}
}

static void *run_buildid_worker(void *context)
{
	struct ksym_buildid_worker *buildid_worker = context;

	pthread_mutex_lock(&buildid_worker->lock);
	while (!buildid_worker->closing) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf symbols = { 0 };
		struct ksym_piece piece = { KSYM_PIECE_USER_SYMBOLS, -1 };
		struct ksym_kept_file *file;

		if (buildid_worker->done == buildid_worker->queue.len) {
			pthread_cond_wait(&buildid_worker->changed, &buildid_worker->lock);
			continue;
		}
		file = buildid_worker->queue.at[buildid_worker->done];
		pthread_mutex_unlock(&buildid_worker->lock);
		keep(buildid_worker, file, &symbols);
		pthread_mutex_lock(&buildid_worker->lock);

		piece.bytes = (struct ksym_bytes){ (uint8_t *)symbols.data, symbols.len };
		if (symbols.len)
			ksym_piece_encode(&piece, false, &buildid_worker->pieces);
		buildid_worker->done++;
		pthread_cond_broadcast(&buildid_worker->changed);
	}
	pthread_mutex_unlock(&buildid_worker->lock);
	return NULL;
}

struct ksym_error *ksym_buildid_worker_new(const struct ksym_buildid_worker_options *options,
					   struct ksym_buildid_worker **out)
{
	struct ksym_buildid_worker *buildid_worker = *out = malloc(sizeof(*buildid_worker));

	KSYM_TRY_ALLOC(buildid_worker);
	*buildid_worker = (struct ksym_buildid_worker){ .options = *options,
							.lock = PTHREAD_MUTEX_INITIALIZER,
							.changed = PTHREAD_COND_INITIALIZER };
	return ksym_thread_start(&buildid_worker->thread, run_buildid_worker, buildid_worker);
}

void ksym_buildid_worker_free(struct ksym_buildid_worker *buildid_worker)
{
	if (!buildid_worker)
		return;
	pthread_mutex_lock(&buildid_worker->lock);
	buildid_worker->closing = true;
	pthread_cond_broadcast(&buildid_worker->changed);
	pthread_mutex_unlock(&buildid_worker->lock);
	ksym_thread_join(&buildid_worker->thread);

	ksym_vec_free(&buildid_worker->queue);
	ksym_buf_free(&buildid_worker->pieces);
	free(buildid_worker);
}

struct ksym_error *ksym_buildid_worker_add(struct ksym_buildid_worker *buildid_worker,
					   struct ksym_kept_file *file)
{
	pthread_mutex_lock(&buildid_worker->lock);
	file->is_queued = ksym_vec_push(&buildid_worker->queue, file);
	pthread_cond_broadcast(&buildid_worker->changed);
	pthread_mutex_unlock(&buildid_worker->lock);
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

struct ksym_error *ksym_buildid_worker_collect(struct ksym_buildid_worker *buildid_worker,
					       bool wait, struct ksym_perf_header *header,
					       struct ksym_buf *records, bool *owes_pieces)
{
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&buildid_worker->lock);
	while (wait && buildid_worker->done < buildid_worker->queue.len)
		pthread_cond_wait(&buildid_worker->changed, &buildid_worker->lock);

	for (size_t i = 0; !err && i < buildid_worker->done; i++)
		err = list_file(buildid_worker->queue.at[i], header);
	buildid_worker->queue.len -= buildid_worker->done;
	if (buildid_worker->queue.len)
		memmove(buildid_worker->queue.at, buildid_worker->queue.at + buildid_worker->done,
			buildid_worker->queue.len * sizeof(*buildid_worker->queue.at));
	buildid_worker->done = 0;

	ksym_buf_put(records, buildid_worker->pieces.data, buildid_worker->pieces.len);
	records->failed |= buildid_worker->pieces.failed;
	ksym_buf_free(&buildid_worker->pieces);
	*owes_pieces = buildid_worker->options.symbols && buildid_worker->queue.len;
	pthread_mutex_unlock(&buildid_worker->lock);
	return err;
}
