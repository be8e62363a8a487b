// SPDX-License-Identifier: MIT
#include "user/live_process.h"

#include <fcntl.h>

#include "user/live_jit.h"
#include "user/mapping.h"
#include "user/maps.h"
#include "user/process.h"

KSYM_DEFINE_VEC(mappings, struct ksym_mapping);

struct ksym_live_process {
	struct ksym_file_holder *holder;
	int32_t pid;

	pthread_mutex_t lock;
	int32_t tid;	    /* a thread that has the maps; an exited main thread has none */
	int fd;		    /* of the maps, for queries; or -1 */
	bool lacks_queries; /* so the whole file must be read */
	bool may_be_new;    /* the program, since the JIT map was last read */
	uint64_t series;    /* the number of the latest */
	uint64_t listed;    /* the last series in which the whole file was read */
	uint64_t jit_read;
	enum ksym_reason miss;	  /* for addresses outside the mappings */
	struct mappings mappings; /* by address */

	struct ksym_image *jit;
};

static void free_mappings(struct mappings *mappings)
{
	ksym_vec_for_each(mapping, mappings)
		free(mapping->path);
	ksym_vec_free(mappings);
}

/* The index of the first mapping that ends above the address. */
static size_t index_of(const struct mappings *mappings, uint64_t address)
{
	size_t next =
		ksym_upper_bound_keyed(mappings->at, mappings->len, sizeof(*mappings->at), address);

	return next - (next && address < mappings->at[next - 1].end);
}

static struct ksym_mapping *find_mapping(const struct mappings *mappings, uint64_t address)
{
	size_t index = index_of(mappings, address);

	return index < mappings->len && mappings->at[index].start <= address ? &mappings->at[index]
									     : NULL;
}

static bool is_same_mapping(const struct ksym_mapping *known, const struct ksym_user_map *map)
{
	return known && known->start == map->start && known->end == map->start + map->size &&
	       known->pgoff == map->pgoff && known->inode == map->inode &&
	       known->device_major == map->device_major &&
	       known->device_minor == map->device_minor &&
	       (known->stamp.inode || ksym_streq(known->path, map->path)) &&
	       (!known->build_id.size || !map->build_id.size ||
		ksym_build_id_equal(&known->build_id, &map->build_id));
}

/* Its path is NULL when memory is short. */
static struct ksym_mapping new_mapping(const struct ksym_user_map *map)
{
	return (struct ksym_mapping){ map->start,    map->start + map->size, map->pgoff,
				      map->inode,    map->device_major,	     map->device_minor,
				      map->build_id, strdup(map->path) };
}

/* Puts a new mapping in place of those that it overlaps. */
static struct ksym_error *insert(struct mappings *mappings, const struct ksym_user_map *map,
				 struct ksym_mapping **out)
{
	size_t first = index_of(mappings, map->start), end = first;
	struct ksym_mapping fresh;

	KSYM_TRY_ALLOC(ksym_vec_reserve(mappings, mappings->len + 1));
	fresh = new_mapping(map);
	KSYM_TRY_ALLOC(fresh.path);
	while (end < mappings->len && mappings->at[end].start < fresh.end)
		free(mappings->at[end++].path);
	memmove(mappings->at + first + 1, mappings->at + end,
		(mappings->len - end) * sizeof(fresh));
	mappings->len = mappings->len + 1 - (end - first);
	mappings->at[first] = fresh;
	*out = &mappings->at[first];
	return NULL;
}

static int open_maps(int32_t tid)
{
	char path[KSYM_PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Leaves `text` empty, and sets the reason for that, if the thread has no maps to show. */
static struct ksym_error *read_thread_maps(struct ksym_live_process *process, int32_t tid,
					   struct ksym_blob *text)
{
	KSYM_AUTO(ksym_closep) int fd = open_maps(tid);

	if (fd < 0 && ksym_is_out_of_resources(errno))
		return ksym_error_os(errno, "/proc/%d/maps", tid);
	/* hidepid=1 gives EPERM. */
	process->miss = fd < 0 && (errno == EACCES || errno == EPERM) ? KSYM_REASON_UNREADABLE
								      : KSYM_REASON_EXITED;
	ksym_blob_free(text);
	if (fd >= 0)
		KSYM_TRY(ksym_error_only_nomem(
			ksym_file_load_fd(fd, "maps", KSYM_FILE_STRING, text)));
	if (text->size) {
		process->miss = KSYM_REASON_UNMAPPED;
		process->tid = tid;
	}
	return NULL;
}

static struct ksym_error *read_maps(struct ksym_live_process *process, struct ksym_blob *text)
{
	KSYM_AUTO(closedirp) DIR *threads = NULL;
	char path[KSYM_PROC_PATH_SIZE];

	process->tid = process->pid;
	KSYM_TRY(read_thread_maps(process, process->pid, text));
	if (text->size)
		return NULL;
	snprintf(path, sizeof(path), "/proc/%d/task", process->pid);
	KSYM_TRY(ksym_folder_open(path, &threads));
	for (struct dirent *entry; threads && !text->size && (entry = readdir(threads));) {
		int32_t tid = (int32_t)strtol(entry->d_name, NULL, 10);

		if (tid && tid != process->pid)
			KSYM_TRY(read_thread_maps(process, tid, text));
	}
	return NULL;
}

/* Replaces the mappings with all that the kernel lists. Those that stayed keep their images. */
static struct ksym_error *list_all(struct ksym_live_process *process)
{
	KSYM_AUTO(free_mappings) struct mappings list = { 0 };
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	struct mappings old = process->mappings;
	char *rest, *line;

	KSYM_TRY(read_maps(process, &text));
	for (rest = (char *)text.data; (line = strsep(&rest, "\n"));) {
		const char *blank = strchr(line, ' ');
		struct ksym_mapping *known, *added;
		struct ksym_user_map map;
		char access[5];

		/* Most lines are of data, and need not be parsed. */
		if (!blank || strnlen(blank, 4) < 4 || blank[3] != 'x' ||
		    !ksym_maps_parse_line(line, &map, access))
			continue;
		KSYM_TRY(insert(&list, &map, &added));
		known = find_mapping(&old, map.start);
		if (is_same_mapping(known, &map)) {
			added->build_id = known->build_id;
			added->image = known->image;
			added->stamp = known->stamp;
			added->was_copied_up = known->was_copied_up;
			added->checked = known->checked;
		}
		added->listed = process->series;
	}
	process->mappings = list;
	list = old;
	process->listed = process->series;
	process->may_be_new |= process->fd < 0;
	return NULL;
}

static void close_maps(struct ksym_live_process *process)
{
	if (process->fd >= 0) {
		close(process->fd);
		ksym_file_holder_count_fd(process->holder, -1);
	}
	process->fd = -1;
}

/* Returns what ksym_maps_query() does. */
static int query(struct ksym_live_process *process, uint64_t address, struct ksym_user_map *map,
		 char path[PATH_MAX])
{
	KSYM_AUTO(ksym_closep) int fd = -1;
	int code = process->fd < 0 ? ESRCH : ksym_maps_query(process->fd, address, map, path);
	bool keeps;

	if (code != ESRCH)
		return code;
	close_maps(process);
	process->may_be_new = true;
	process->tid = process->pid;

	/*
	 * An open maps file stays with its address space, and so tells of an exec or exit. Not so
	 * after vfork(), where that is the parent's.
	 */
	keeps = ksym_file_holder_count_fd(process->holder, 1);
	if (keeps && ksym_process_may_borrow_memory(process->pid)) {
		ksym_file_holder_count_fd(process->holder, -1);
		keeps = false;
	}
	fd = open_maps(process->pid);
	code = fd < 0 ? ESRCH : ksym_maps_query(fd, address, map, path);
	/* A security module may refuse the ioctl too. */
	process->lacks_queries =
		code == ENOTTY || code == EINVAL || code == EACCES || code == EPERM;
	if (keeps && (!code || code == ENOENT)) {
		process->fd = fd;
		fd = -1;
	} else if (keeps) {
		ksym_file_holder_count_fd(process->holder, -1);
	}
	return code;
}

/* Whether the same part of an unchanged file is still mapped. False if that takes its build id. */
static bool is_unchanged(const struct ksym_live_process *process, const struct ksym_mapping *known)
{
	struct ksym_file_stamp stamp;
	struct ksym_user_map map;

	if (!known->stamp.inode || !ksym_mapping_read_stamp(process->tid, known, &stamp) ||
	    !ksym_file_stamp_equal(&stamp, &known->stamp))
		return false;
	return process->fd < 0 || (!ksym_maps_query(process->fd, known->start, &map, NULL) &&
				   is_same_mapping(known, &map));
}

/* Sets `*out` to the mapping that holds the address now, or to NULL. */
static struct ksym_error *look_up(struct ksym_live_process *process, uint64_t series,
				  uint64_t address, struct ksym_mapping **out)
{
	struct ksym_mapping *known = *out = find_mapping(&process->mappings, address);
	struct ksym_user_map map;
	char path[PATH_MAX];
	int code;

	if (process->listed >= series || (known && known->listed >= series))
		return NULL;
	if (known && is_unchanged(process, known)) {
		known->listed = known->checked = process->series;
		return NULL;
	}

	code = process->lacks_queries ? ENOTTY : query(process, address, &map, path);
	if (code && code != ENOENT) {
		KSYM_TRY(list_all(process));
		*out = find_mapping(&process->mappings, address);
		return NULL;
	}
	process->miss = KSYM_REASON_UNMAPPED;
	if (code) {
		*out = NULL;
		return NULL;
	}
	if (!is_same_mapping(known, &map))
		KSYM_TRY(insert(&process->mappings, &map, out));
	else if (known->image && known->image->loaded &&
		 ksym_build_id_equal(&known->build_id, &map.build_id))
		known->checked = process->series;
	(*out)->listed = process->series;
	return NULL;
}

static struct ksym_error *find_image(struct ksym_live_process *process,
				     struct ksym_mapping *mapping)
{
	KSYM_TRY(ksym_mapping_find_image(process->holder, process->tid, mapping));
	if (mapping->image)
		return NULL;
	if (!process->jit) {
		KSYM_TRY(ksym_live_jit_new(ksym_file_holder_opts(process->holder), process->pid,
					   &process->jit));
		process->may_be_new = true;
	}
	mapping->image = process->jit;
	return NULL;
}

/* Gives a current mapping a current image. */
static struct ksym_error *region_of(struct ksym_live_process *process, uint64_t series,
				    struct ksym_mapping *mapping, struct ksym_region *out)
{
	if (mapping->checked < series) {
		if (!mapping->image || mapping->was_copied_up ||
		    (mapping->stamp.inode && !ksym_mapping_has_same_content(process->tid, mapping)))
			KSYM_TRY(find_image(process, mapping));
		mapping->checked = process->series;
	}
	*out = (struct ksym_region){ mapping->start, mapping->end, mapping->start - mapping->pgoff,
				     mapping->image, true };
	if (mapping->image != process->jit)
		return NULL;

	out->bias = 0;
	if (process->jit_read < series || process->may_be_new)
		KSYM_TRY(ksym_live_jit_update(process->jit, process->may_be_new));
	process->jit_read = process->series;
	process->may_be_new = false;
	return NULL;
}

static struct ksym_error *find_region(struct ksym_live_process *process,
				      struct ksym_process_series *series, uint64_t address)
{
	struct ksym_mapping *mapping;

	series->number = series->number ?: ++process->series;
	series->last = (struct ksym_region){ 0 };
	KSYM_TRY(look_up(process, series->number, address, &mapping));
	if (mapping)
		return region_of(process, series->number, mapping, &series->last);
	series->last.image = ksym_file_holder_miss(process->holder, process->miss);
	return NULL;
}

struct ksym_error *ksym_live_process_find(struct ksym_live_process *process,
					  struct ksym_process_series *series, uint64_t address)
{
	struct ksym_error *err;

	pthread_mutex_lock(&process->lock);
	err = find_region(process, series, address);
	pthread_mutex_unlock(&process->lock);
	return err;
}

static struct ksym_error *map_all(struct ksym_live_process *process, struct ksym_space_store *store,
				  struct ksym_space *space)
{
	process->series++;
	process->may_be_new = true;
	KSYM_TRY(list_all(process));
	ksym_vec_for_each(mapping, &process->mappings) {
		struct ksym_region region;

		KSYM_TRY(region_of(process, process->series, mapping, &region));
		KSYM_TRY(ksym_space_map(store, space, 0, &region));
	}
	return NULL;
}

struct ksym_error *ksym_live_process_map(struct ksym_live_process *process,
					 struct ksym_space_store *store, struct ksym_space *space)
{
	struct ksym_error *err;

	pthread_mutex_lock(&process->lock);
	err = map_all(process, store, space);
	pthread_mutex_unlock(&process->lock);
	return err;
}

static struct ksym_error *find_path(struct ksym_live_process *process, uint64_t address, char **out)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob text = { 0 };
	char *rest, *line;

	KSYM_TRY(read_maps(process, &text));
	for (rest = (char *)text.data; (line = strsep(&rest, "\n"));) {
		struct ksym_user_map map;
		char access[5];

		if (ksym_maps_parse_line(line, &map, access) && address - map.start < map.size) {
			KSYM_TRY_ALLOC(*out = strdup(map.path));
			break;
		}
	}
	return NULL;
}

struct ksym_error *ksym_live_process_path_at(struct ksym_live_process *process, uint64_t address,
					     char **out)
{
	struct ksym_error *err;

	pthread_mutex_lock(&process->lock);
	err = find_path(process, address, out);
	pthread_mutex_unlock(&process->lock);
	return err;
}

struct ksym_error *ksym_live_process_new(struct ksym_file_holder *holder, int32_t pid,
					 struct ksym_live_process **out)
{
	KSYM_AUTO(ksym_closep) int fd = open_maps(pid);

	if (fd < 0 && (errno == ENOENT || errno == ESRCH) && !ksym_process_is_running(pid, 0))
		return ksym_error_coded(ESRCH, "no process has the pid %d", pid);
	if (fd < 0 && errno != ESRCH && errno != ENOENT)
		return ksym_error_os(errno, "/proc/%d/maps", pid);
	KSYM_TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct ksym_live_process){ holder, pid, PTHREAD_MUTEX_INITIALIZER, pid, .fd = -1 };
	return NULL;
}

void ksym_live_process_free(struct ksym_live_process *process)
{
	if (!process)
		return;
	close_maps(process);
	free_mappings(&process->mappings);
	ksym_live_jit_free(process->jit);
	free(process);
}
