// SPDX-License-Identifier: MIT
/* Turns MMAP records into images. Nothing here opens a file that a recording names. */
#include <sys/utsname.h>

#include "user/image.h"

enum {
	MAX_FILES = 1 << 22,
	MAX_FORKS = 64,	  /* through which generated code keeps its names */
	MAX_PROGRAMS = 8, /* of one process, whose generated code keeps its names */
};

static enum ksym_match compare_fact(const char *recorded, const char *own)
{
	if (!recorded || !*recorded)
		return KSYM_MATCH_UNKNOWN;
	return ksym_streq(recorded, own) ? KSYM_MATCH_SAME : KSYM_MATCH_DIFFERENT;
}

static bool copy_fact(struct ksym_arena *arena, const char **fact)
{
	return !*fact || (*fact = ksym_arena_strdup(arena, *fact));
}

struct ksym_error *ksym_user_images_new(const struct ksym_symbol_opts *symbol_opts,
					const struct ksym_user_facts *facts,
					struct ksym_user_images **out)
{
	KSYM_AUTO(ksym_user_images_freep)
	struct ksym_user_images *images = calloc(1, sizeof(*images));
	struct ksym_recording_clock *clock;
	struct utsname own = { 0 };

	KSYM_TRY_ALLOC(images);
	images->symbol_opts = symbol_opts;
	images->facts = facts ? *facts : (struct ksym_user_facts){ 0 };
	KSYM_TRY_ALLOC(copy_fact(&images->arena, &images->facts.release) &&
		       copy_fact(&images->arena, &images->facts.machine) &&
		       copy_fact(&images->arena, &images->facts.hostname));

	uname(&own);
	images->host = compare_fact(images->facts.hostname, own.nodename);
	images->release = compare_fact(images->facts.release, own.release);
	clock = &images->facts.clock;
	if (images->host == KSYM_MATCH_SAME && clock->counts_from_boot) {
		uint64_t uptime = ksym_now_ns();

		clock->host_offset = ksym_wall_now() - uptime;
		clock->perf_offset = &images->perf_offset;
	}
	*out = KSYM_TAKE(images);
	return NULL;
}

void ksym_user_images_free(struct ksym_user_images *images)
{
	struct ksym_user_path *path;

	if (!images)
		return;
	ksym_vec_for_each(image, &images->all)
		ksym_user_image_destroy(ksym_user_image_of(*image));
	ksym_map_for_each(path, &images->paths)
		ksym_vec_free(&path->ids);
	ksym_vec_free(&images->all);
	ksym_vec_free(&images->jit);
	ksym_index_free(&images->by_key);
	ksym_index_free(&images->paths);
	ksym_index_free(&images->stored);
	ksym_index_free(&images->lists);
	ksym_index_free(&images->identities);
	ksym_user_free_versions(images);
	ksym_map_free(&images->processes);
	ksym_arena_free(&images->arena);
	free(images);
}

struct ksym_image *const *ksym_user_images_all(const struct ksym_user_images *images, size_t *count)
{
	*count = images->all.len;
	return images->all.at;
}

void ksym_user_images_add_sample_times(struct ksym_user_images *images, uint64_t first,
				       uint64_t last)
{
	struct ksym_recording_clock *clock = &images->facts.clock;

	if (clock->last_sample || first > last)
		return;
	clock->first_sample = first;
	clock->last_sample = last;
}

const struct ksym_recording_clock *ksym_user_images_clock(const struct ksym_user_images *images)
{
	return &images->facts.clock;
}

void ksym_user_images_add_clock(struct ksym_user_images *images, struct ksym_bytes piece)
{
	ksym_clock_ref_decode(piece, &images->facts.clock.ref);
}

static struct ksym_user_process *get_process(struct ksym_user_images *images, int32_t pid)
{
	struct ksym_user_process *process = ksym_map_get(&images->processes, (uint32_t)pid);

	if (process)
		return process;
	process = ksym_arena_alloc(&images->arena, sizeof(*process));
	return process && ksym_map_put(&images->processes, (uint32_t)pid, process) ? process : NULL;
}

struct ksym_error *ksym_user_images_start_process(struct ksym_user_images *images, int32_t pid,
						  uint64_t time, bool is_exec)
{
	struct ksym_user_process *process = get_process(images, pid);

	KSYM_TRY_ALLOC(process);
	/* An exec keeps the JIT map: the earlier program may have prepared it. */
	if (is_exec) {
		process->start = process->start ?: time;
		process->has_exited = false;
		process->jit = process->inherited = NULL;
		return NULL;
	}
	for (struct ksym_user_image *user = process->latest; user; user = user->earlier)
		user->pid_reused_at = time;
	*process = (struct ksym_user_process){ time };
	return NULL;
}

void ksym_user_images_end_process(struct ksym_user_images *images, int32_t pid)
{
	struct ksym_user_process *process = ksym_map_get(&images->processes, (uint32_t)pid);

	if (process)
		process->has_exited = true;
}

static struct ksym_user_path *find_path(const struct ksym_user_images *images, const char *text)
{
	uint64_t hash = ksym_hash_foreign(text, strlen(text));
	struct ksym_user_path *path;

	ksym_index_for_each(path, &images->paths, hash) {
		if (ksym_streq(path->text, text))
			break;
	}
	return path;
}

static struct ksym_user_path *intern_path(struct ksym_user_images *images, const char *text)
{
	struct ksym_user_path *path = find_path(images, text);

	if (path)
		return path;
	path = ksym_arena_alloc(&images->arena, sizeof(*path));
	if (!path || !(path->text = ksym_arena_strdup(&images->arena, text)) ||
	    !ksym_index_add(&images->paths, ksym_hash_foreign(text, strlen(text)), path))
		return NULL;
	return path;
}

const struct ksym_user_path *ksym_user_listed_path(const struct ksym_user_image *user)
{
	return (user->key.low_vdso ? find_path(user->images, "[vdso32]") : NULL) ?: user->path;
}

struct ksym_build_id ksym_user_recorded_id(const struct ksym_user_image *user)
{
	const struct ksym_user_path *path = ksym_user_listed_path(user);
	struct ksym_user_file_id stored;

	if (user->key.build_id.size)
		return user->key.build_id;
	stored = ksym_user_stored_id(user);
	if (!stored.build_id.size && !stored.content.size && path->ids.len == 1 &&
	    path->files <= 1 && !user->listed_id_is_wrong)
		return path->ids.at[0];
	return stored.build_id;
}

struct ksym_build_id ksym_image_cache_id(const struct ksym_image *image)
{
	if (image->build_id.size || image->ops != &ksym_user_elf_ops)
		return image->build_id;
	return ksym_user_stored_id(ksym_user_image_of(image)).content;
}

/* A loaded image keeps the id that its file was verified against. */
static void update_build_id(struct ksym_user_image *user)
{
	if (user && !atomic_load(&user->image.loaded))
		user->image.build_id = ksym_user_recorded_id(user);
}

struct ksym_error *ksym_user_images_add_build_id(struct ksym_user_images *images, const char *path,
						 const struct ksym_build_id *id)
{
	struct ksym_user_path *known = intern_path(images, path);

	KSYM_TRY_ALLOC(known);
	ksym_vec_for_each(other, &known->ids) {
		if (ksym_build_id_equal(other, id))
			return NULL;
	}
	if (id->size && known->ids.len < KSYM_USER_IDS_PER_PATH)
		KSYM_TRY_ALLOC(ksym_vec_push(&known->ids, *id));
	update_build_id(known->first);
	return NULL;
}

struct ksym_user_key ksym_user_key_of(const struct ksym_user_map *map)
{
	struct ksym_user_key key = { map->path, map->build_id };

	if (ksym_streq(map->path, "[vdso]")) {
		key.low_vdso = map->start <= UINT32_MAX;
	} else if (!key.build_id.size) {
		key.device_major = map->device_major;
		key.device_minor = map->device_minor;
		key.inode = map->inode;
		key.version = map->version;
		/* `perf inject --jit` writes 1, whatever the generation is. */
		key.inode_generation = ksym_user_is_jitted(map->path) ? 0 : map->inode_generation;
	}
	return key;
}

uint64_t ksym_user_key_hash(const struct ksym_user_key *key)
{
	uint64_t hash = ksym_hash_bytes(key->build_id.bytes, sizeof(key->build_id.bytes),
					ksym_hash_foreign(key->path, strlen(key->path)));

	hash = ksym_hash_mix(hash, (uint64_t)key->device_major << 32 | key->device_minor);
	return ksym_hash_mix(ksym_hash_mix(hash, key->inode), key->inode_generation + key->version);
}

bool ksym_user_key_equal(const struct ksym_user_key *a, const struct ksym_user_key *b)
{
	return a->inode == b->inode && a->inode_generation == b->inode_generation &&
	       a->device_major == b->device_major && a->device_minor == b->device_minor &&
	       a->version == b->version && a->low_vdso == b->low_vdso &&
	       ksym_streq(a->path, b->path) &&
	       memcmp(a->build_id.bytes, b->build_id.bytes, sizeof(a->build_id.bytes)) == 0;
}

/* The records that are made from /proc, for processes that already ran, have no generation. */
static bool is_same_inode(const struct ksym_user_key *a, const struct ksym_user_key *b)
{
	return a->inode == b->inode && a->version == b->version &&
	       (a->inode_generation == b->inode_generation || !a->inode_generation ||
		!b->inode_generation);
}

static struct ksym_user_image *find_image(const struct ksym_user_images *images,
					  const struct ksym_user_key *key)
{
	uint64_t hash = ksym_user_key_hash(key);
	struct ksym_user_image *user;

	ksym_index_for_each(user, &images->by_key, hash) {
		if (ksym_user_key_equal(&user->key, key))
			break;
	}
	return user;
}

/* Finds the image of the same file whose key differs only in an unknown generation. */
static struct ksym_user_image *find_same_inode(const struct ksym_user_path *path,
					       const struct ksym_user_key *key)
{
	struct ksym_user_image *first = path->first;

	if (first && !key->build_id.size && path->files == 1 && is_same_inode(&first->key, key) &&
	    first->key.device_major == key->device_major &&
	    first->key.device_minor == key->device_minor && first->key.low_vdso == key->low_vdso)
		return first;
	return NULL;
}

static struct ksym_user_image *new_image(struct ksym_user_images *images,
					 const struct ksym_user_path *path,
					 const struct ksym_image_ops *ops,
					 enum ksym_image_kind kind)
{
	struct ksym_user_image *user = ksym_arena_alloc(&images->arena, sizeof(*user));

	if (!user || !ksym_vec_push(&images->all, &user->image))
		return NULL;
	ksym_image_init(&user->image, ops, kind);
	user->image.path = user->key.path = path->text;
	user->image.dso = user->image.owner = ksym_basename(path->text);
	user->images = images;
	user->path = path;
	user->reason = KSYM_REASON_NO_SYMBOLS;
	return user;
}

/* Counts the distinct inodes of a path. Devices are not compared: each overlay mount has its own.
 */
static void count_file(struct ksym_user_path *path, struct ksym_user_image *user)
{
	if (!path->first) {
		path->first = user;
		path->files = 1;
	} else if (!is_same_inode(&path->first->key, &user->key)) {
		path->files++;
		update_build_id(path->first);
	}
}

static struct ksym_error *check_count(const struct ksym_user_images *images)
{
	if (images->all.len < MAX_FILES)
		return NULL;
	return ksym_error_coded(EFBIG, "it maps more files than the limit of %d", MAX_FILES);
}

static struct ksym_error *get_image(struct ksym_user_images *images, struct ksym_user_key key,
				    const struct ksym_image_ops *ops, enum ksym_image_kind kind,
				    struct ksym_user_image **out)
{
	struct ksym_user_image *user = find_image(images, &key);
	struct ksym_user_path *path = user ? NULL : intern_path(images, key.path);

	KSYM_TRY_ALLOC(user || path);
	if (!user && (user = find_same_inode(path, &key)) && !user->key.inode_generation)
		user->key.inode_generation = key.inode_generation;
	if (!user) {
		KSYM_TRY(check_count(images));
		user = new_image(images, path, ops, kind);
		KSYM_TRY_ALLOC(user);
		key.path = path->text;
		user->key = key;
		KSYM_TRY_ALLOC(ksym_index_add(&images->by_key, ksym_user_key_hash(&key), user));
		if (!key.build_id.size)
			count_file(path, user);
		update_build_id(user);
	}
	*out = user;
	return NULL;
}

bool ksym_user_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (ksym_starts_with(path, prefixes[i]))
			return true;
	}
	return false;
}

static bool is_anonymous(const struct ksym_user_images *images, const struct ksym_user_map *map)
{
	const struct ksym_user_path *listed;

	if (ksym_user_path_is_anonymous(map->path))
		return true;
	if (!ksym_starts_with(map->path, "/memfd:") || map->build_id.size)
		return false;

	/* A memfd with a build id holds a program, not generated code. */
	listed = find_path(images, map->path);
	return !listed || !listed->ids.len;
}

static struct ksym_error *new_jit_image(struct ksym_user_images *images, int32_t pid,
					struct ksym_user_process *process, uint64_t time,
					struct ksym_user_image **out)
{
	char path[sizeof("/tmp/perf--2147483648.map")];
	const struct ksym_user_path *known;
	struct ksym_user_image *user;
	const char *dso;

	KSYM_TRY(check_count(images));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	KSYM_TRY_ALLOC(known = intern_path(images, path));
	KSYM_TRY_ALLOC(dso = ksym_arena_printf(&images->arena, "[JIT] tid %d", pid));
	KSYM_TRY_ALLOC(user = new_image(images, known, &ksym_user_jit_ops, KSYM_IMAGE_JIT));
	/* No file has this device, so a process that maps the map file gets another image. */
	user->key = (struct ksym_user_key){ known->text, .device_major = UINT32_MAX };
	user->image.dso = user->image.owner = dso;
	user->maps[0].pid = pid;
	user->process_start = process->start;
	user->earlier = process->latest;
	user->mapped_at = user->earlier ? user->earlier->mapped_at : time;
	KSYM_TRY_ALLOC(ksym_vec_push(&images->jit, user));
	*out = process->latest = user;
	return NULL;
}

static void widen(struct ksym_span *span, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	span->start = span->end ? KSYM_MIN(span->start, start) : start;
	span->end = KSYM_MAX(span->end, end);
}

/* A program may have emptied the JIT map, and put its own lines in place of an earlier one's. */
static void mark_remapped(const struct ksym_user_process *process, uint64_t start, uint64_t end)
{
	struct ksym_user_image *old = process->jit->earlier;

	for (int i = 1; old && i < MAX_PROGRAMS; i++, old = old->earlier) {
		if (old != process->inherited)
			widen(&old->remapped, KSYM_MAX(start, old->extent.start),
			      KSYM_MIN(end, old->extent.end));
	}
	if (old)
		old->remapped = old->extent;
}

static struct ksym_error *get_jit_image(struct ksym_user_images *images,
					const struct ksym_user_map *map,
					struct ksym_user_image **out)
{
	struct ksym_user_process *process = get_process(images, map->pid);
	uint64_t end = ksym_add_saturated(map->start, map->size);

	KSYM_TRY_ALLOC(process);
	if (!process->jit)
		KSYM_TRY(new_jit_image(images, map->pid, process, map->time, &process->jit));
	widen(&process->jit->extent, map->start, end);
	mark_remapped(process, map->start, end);
	*out = process->jit;
	return NULL;
}

struct ksym_error *ksym_user_images_inherit(struct ksym_user_images *images, int32_t pid,
					    int32_t parent_pid, struct ksym_image **out)
{
	struct ksym_user_process *child = ksym_map_get(&images->processes, (uint32_t)pid);
	struct ksym_user_process *parent = ksym_map_get(&images->processes, (uint32_t)parent_pid);
	const struct ksym_user_image *shown = parent ? parent->jit ?: parent->inherited : NULL;
	struct ksym_user_image *user, *source;

	*out = NULL;
	if (!child || !shown)
		return NULL;
	source = parent->inherited ?: parent->jit;
	KSYM_TRY(new_jit_image(images, pid, child, child->start, &user));
	/* As in perf, the code shows as the parent's, so that all children share their rows. */
	user->image.dso = user->image.owner = shown->image.dso;
	user->image.path = shown->image.path;
	user->extent = source->extent;
	widen(&user->extent, shown->extent.start, shown->extent.end);
	user->forks = source->forks + 1;
	if (user->forks <= MAX_FORKS)
		user->parent = source;
	child->inherited = user;
	*out = &user->image;
	return NULL;
}

static struct ksym_error *get_file_image(struct ksym_user_images *images,
					 const struct ksym_user_map *map,
					 struct ksym_user_image **user)
{
	struct ksym_user_key key = ksym_user_key_of(map);

	if (key.inode && !key.version)
		ksym_user_find_version(images, &key, map->time);
	KSYM_TRY(get_image(images, key, &ksym_user_elf_ops, KSYM_IMAGE_USER, user));
	if (!map->executable || !(*user)->maps_seen || !ksym_user_was_overwritten(*user, map->time))
		return NULL;

	key.version = map->time;
	KSYM_TRY(ksym_user_add_version(images, &key));
	return get_image(images, key, &ksym_user_elf_ops, KSYM_IMAGE_USER, user);
}

/* Sets the region's image and bias. Anonymous code is looked up by its address. */
static struct ksym_error *classify(struct ksym_user_images *images, const struct ksym_user_map *map,
				   struct ksym_user_image **user, uint64_t *bias)
{
	struct ksym_user_key key = { .path = map->path };
	const struct ksym_user_list *list = ksym_user_find_list(images, map->path);
	bool anonymous = is_anonymous(images, map);

	if (list && (map->is_jit_symfile || !list->is_elf)) {
		*bias = map->is_jit_symfile || list->at_run_time ? 0 : map->start - map->pgoff;
		return get_image(images, key, &ksym_user_listed_ops, KSYM_IMAGE_USER, user);
	}
	*bias = anonymous ? 0 : map->start - map->pgoff;
	if (anonymous && map->executable)
		return get_jit_image(images, map, user);

	if (ksym_streq(map->path, "[vdso]")) {
		*bias = map->start;
		return get_image(images, ksym_user_key_of(map), &ksym_user_elf_ops, KSYM_IMAGE_VDSO,
				 user);
	}
	if (anonymous || map->path[0] != '/')
		return get_image(images, key, &ksym_user_unbacked_ops, KSYM_IMAGE_USER, user);
	return get_file_image(images, map, user);
}

static void keep_mapping(struct ksym_user_image *user, const struct ksym_user_map *map)
{
	size_t slot = user->maps_seen ? 1 + (user->maps_seen - 1) % (KSYM_USER_KEPT_MAPS - 1) : 0;

	user->maps[slot] =
		(struct ksym_user_mapping){ map->pid, map->start, map->size, map->pgoff };
	if (!user->maps_seen++ && !user->earlier)
		user->mapped_at = map->time;
}

struct ksym_error *ksym_user_images_map(struct ksym_user_images *images,
					const struct ksym_user_map *map, struct ksym_region *out)
{
	struct ksym_user_image *user = images->last_anonymous;
	uint64_t bias = 0;

	if (map->executable || !user || !ksym_streq(map->path, user->key.path)) {
		KSYM_TRY(classify(images, map, &user, &bias));
		if (map->executable)
			keep_mapping(user, map);
		else if (user->image.ops == &ksym_user_unbacked_ops &&
			 ksym_user_path_is_anonymous(map->path))
			images->last_anonymous = user;
	}
	*out = (struct ksym_region){ map->start, ksym_add_saturated(map->start, map->size), bias,
				     &user->image, map->executable };
	return NULL;
}

struct ksym_error *ksym_user_images_adopt(struct ksym_user_images *images, const char *path,
					  struct ksym_elf **elf, struct ksym_verdict verdict,
					  struct ksym_image **out)
{
	const struct ksym_user_path *known = intern_path(images, path);
	struct ksym_user_image *user =
		known ? new_image(images, known, &ksym_user_elf_ops, KSYM_IMAGE_USER) : NULL;

	KSYM_TRY_ALLOC(user);
	user->code = KSYM_TAKE(*elf);
	user->image.build_id = user->key.build_id = user->code->build_id;
	user->code_searched = true;
	user->trust = verdict.trust;
	*out = &user->image;
	return ksym_user_add_verdict(user, verdict);
}

struct ksym_error *ksym_user_images_open(struct ksym_user_images *images, const char *path,
					 struct ksym_image **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	KSYM_AUTO(ksym_freep) char *real = realpath(path, NULL);
	struct ksym_verdict verdict = { "elf", path, KSYM_TRUST_UNREFUTED, true,
					"named by the user" };

	if (!real)
		return ksym_error_os(errno, "%s", path);
	KSYM_TRY(ksym_elf_open(real, 0, &elf));
	return ksym_user_images_adopt(images, real, &elf, verdict, out);
}
