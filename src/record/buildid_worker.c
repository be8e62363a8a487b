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
	KSYM_VEC(struct ksym_hit_file *) queue;
	size_t done; /* of the queue */
	struct ksym_buf pieces;
	bool closing;
};

uint64_t ksym_user_map_hash(const struct ksym_user_map *map)
{
	uint64_t hash = ksym_hash_mix(ksym_hash_string(map->path), map->inode);

	hash = ksym_hash_mix(hash, (uint64_t)map->device_major << 32 | map->device_minor);
	return ksym_hash_bytes(map->build_id.bytes, map->build_id.size, hash);
}

static void find_and_cache(const struct ksym_buildid_worker *worker, struct ksym_hit_file *file)
{
	const struct ksym_symbol_opts *symbol_opts = worker->options.symbol_opts;
	const char *cache = worker->options.cache ? symbol_opts->buildid_dir : NULL;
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
				       const struct ksym_hit_file *file, struct ksym_buf *out)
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

static void process_file(struct ksym_buildid_worker *worker, struct ksym_hit_file *file,
			 struct ksym_buf *symbols)
{
	const struct ksym_symbol_opts *symbol_opts = worker->options.symbol_opts;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	find_and_cache(worker, file);
	if (worker->options.symbols)
		err = pack_symbols(symbol_opts, file, symbols);
	if (err) {
		ksym_warn(symbol_opts->log, "the symbols of %s are left out: %s", file->map.path,
			  ksym_error_message(err));
		symbols->len = 0;
	}
}

static void *run_buildid_worker(void *context)
{
	struct ksym_buildid_worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (!worker->closing) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf symbols = { 0 };
		struct ksym_piece piece = { KSYM_PIECE_USER_SYMBOLS, -1 };
		struct ksym_hit_file *file;

		if (worker->done == worker->queue.len) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		file = worker->queue.at[worker->done];
		pthread_mutex_unlock(&worker->lock);
		process_file(worker, file, &symbols);
		pthread_mutex_lock(&worker->lock);

		piece.bytes = (struct ksym_bytes){ (uint8_t *)symbols.data, symbols.len };
		if (symbols.len)
			ksym_piece_encode(&piece, false, &worker->pieces);
		worker->done++;
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct ksym_error *ksym_buildid_worker_new(const struct ksym_buildid_worker_options *options,
					   struct ksym_buildid_worker **out)
{
	struct ksym_buildid_worker *worker = *out = malloc(sizeof(*worker));

	KSYM_TRY_ALLOC(worker);
	*worker = (struct ksym_buildid_worker){ .options = *options,
						.lock = PTHREAD_MUTEX_INITIALIZER,
						.changed = PTHREAD_COND_INITIALIZER };
	return ksym_thread_start(&worker->thread, run_buildid_worker, worker);
}

void ksym_buildid_worker_free(struct ksym_buildid_worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->closing = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	ksym_thread_join(&worker->thread);

	ksym_vec_free(&worker->queue);
	ksym_buf_free(&worker->pieces);
	free(worker);
}

struct ksym_error *ksym_buildid_worker_add(struct ksym_buildid_worker *worker,
					   struct ksym_hit_file *file)
{
	pthread_mutex_lock(&worker->lock);
	file->is_queued = ksym_vec_push(&worker->queue, file);
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	return file->is_queued ? NULL : ksym_error_nomem();
}

static struct ksym_error *list_file(struct ksym_hit_file *file, struct ksym_perf_header *header)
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

struct ksym_error *ksym_buildid_worker_collect(struct ksym_buildid_worker *worker, bool wait,
					       struct ksym_perf_header *header,
					       struct ksym_buf *records, bool *pieces_pending)
{
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&worker->lock);
	while (wait && worker->done < worker->queue.len)
		pthread_cond_wait(&worker->changed, &worker->lock);

	for (size_t i = 0; !err && i < worker->done; i++)
		err = list_file(worker->queue.at[i], header);
	worker->queue.len -= worker->done;
	if (worker->queue.len)
		memmove(worker->queue.at, worker->queue.at + worker->done,
			worker->queue.len * sizeof(*worker->queue.at));
	worker->done = 0;

	ksym_buf_put(records, worker->pieces.data, worker->pieces.len);
	records->failed |= worker->pieces.failed;
	ksym_buf_free(&worker->pieces);
	*pieces_pending = worker->options.symbols && worker->queue.len;
	pthread_mutex_unlock(&worker->lock);
	return err;
}
