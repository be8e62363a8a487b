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

	hash = ksym_hash_mix(hash, map->inode_generation + map->version);
	hash = ksym_hash_mix(hash, (uint64_t)map->device_major << 32 | map->device_minor);
	return ksym_hash_bytes(map->build_id.bytes, map->build_id.size, hash);
}

static bool is_identified(const struct ksym_hit_file *file)
{
	return file->id.build_id.size || file->id.content.size;
}

static void find_and_cache(const struct ksym_buildid_worker *worker, struct ksym_hit_file *file)
{
	const struct ksym_symbol_opts *symbol_opts = worker->options.symbol_opts;
	const char *cache = worker->options.cache ? symbol_opts->buildid_dir : NULL;
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	err = ksym_user_identify(&file->map, &file->clock, cache, &file->id);
	if (!err && !is_identified(file) && file->parent > 0) {
		struct ksym_user_map inherited = file->map;

		inherited.pid = file->parent;
		err = ksym_user_identify(&inherited, &file->clock, cache, &file->id);
	}
	/* A file that changed while it was copied is no fault of the cache. */
	if (err && cache && ksym_error_code(err) != ESTALE) {
		ksym_warn(symbol_opts->log,
			  "cannot add to the build-id cache %s: %s; -N leaves it alone", cache,
			  strerror(ksym_error_code(err)));
		ksym_detail(symbol_opts->log, "%s", ksym_error_message(err));
	}
}

static struct ksym_bytes bytes_of(const struct ksym_buf *buf)
{
	return (struct ksym_bytes){ (uint8_t *)buf->data, buf->len };
}

static struct ksym_error *pack_symbols(const struct ksym_symbol_opts *symbol_opts,
				       const struct ksym_hit_file *file,
				       const struct ksym_buf *identity, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_user_images_freep) struct ksym_user_images *images = NULL;
	struct utsname host;
	struct ksym_user_facts facts = { host.release, host.machine, host.nodename,
					 .clock.ref = file->clock };
	struct ksym_region region;

	uname(&host);
	KSYM_TRY(ksym_user_images_new(symbol_opts, &facts, &images));
	if (identity->len)
		KSYM_TRY(ksym_user_images_add_file(images, bytes_of(identity)));
	KSYM_TRY(ksym_user_images_start_process(images, file->map.pid, file->process_start, false));
	KSYM_TRY(ksym_user_images_map(images, &file->map, &region));
	return region.image ? ksym_user_image_encode(region.image, out) : NULL;
}

static void process_file(struct ksym_buildid_worker *worker, struct ksym_hit_file *file,
			 struct ksym_buf *records)
{
	const struct ksym_symbol_opts *symbol_opts = worker->options.symbol_opts;
	KSYM_AUTO(ksym_buf_free) struct ksym_buf identity = { 0 }, symbols = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;

	find_and_cache(worker, file);
	if (!file->map.build_id.size && is_identified(file)) {
		ksym_user_file_encode(&file->map, &file->id, &identity);
		ksym_piece_encode(
			&(struct ksym_piece){ KSYM_PIECE_USER_FILE, -1, bytes_of(&identity) },
			false, records);
		records->failed |= identity.failed;
	}
	if (worker->options.symbols)
		err = pack_symbols(symbol_opts, file, &identity, &symbols);
	if (err)
		ksym_warn(symbol_opts->log, "the symbols of %s are left out: %s", file->map.path,
			  ksym_error_message(err));
	else if (symbols.len)
		ksym_piece_encode(
			&(struct ksym_piece){ KSYM_PIECE_USER_SYMBOLS, -1, bytes_of(&symbols) },
			false, records);
}

static void *run_buildid_worker(void *context)
{
	struct ksym_buildid_worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (!worker->closing) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf records = { 0 };
		struct ksym_hit_file *file;

		if (worker->done == worker->queue.len) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		file = worker->queue.at[worker->done];
		pthread_mutex_unlock(&worker->lock);
		process_file(worker, file, &records);
		pthread_mutex_lock(&worker->lock);

		ksym_buf_put(&worker->pieces, records.data, records.len);
		worker->pieces.failed |= records.failed;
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
					    .id = file->id.build_id.size ? file->id.build_id
									 : file->map.build_id,
					    .pid = -1,
					    .cpumode = PERF_RECORD_MISC_USER };

	file->was_missing = file->map.build_id.size && !is_identified(file);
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
	*pieces_pending = false;
	ksym_vec_for_each(file, &worker->queue)
		*pieces_pending |= worker->options.symbols || !(*file)->map.build_id.size;
	pthread_mutex_unlock(&worker->lock);
	return err;
}
