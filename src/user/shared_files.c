// SPDX-License-Identifier: MIT
#include "user/shared_files.h"

#include <sys/mman.h>
#include <sys/utsname.h>

#include "user/elf_index.h"
#include "user/find.h"

enum {
	/* Files without a holder that are kept, since the next process is likely to map them. */
	MAX_IDLE_FILES = 64,
	/* The usual limit is 1024, and most of those are the caller's. */
	MAX_KEPT_FDS = 128,
};

/* Who vouches for the file. Images of different origins are never shared. */
enum origin {
	OF_PROCESS,
	OF_USER,
	NOT_OPEN,
	OF_MEMORY,
};

struct shared_file {
	struct ksym_user_images *images; /* holds only `user` */
	struct ksym_user_image *user;
	enum origin origin;
	uint64_t hash;
	/* Of an open file. `user` may change its own id while it is loaded. */
	struct ksym_build_id build_id;
	void *page; /* of the file, mapped so that no other file gets its inode number */
	char root[sizeof("/proc/2147483647/root")];
	size_t holders;
};

struct ksym_shared_files {
	const struct ksym_symbol_opts *symbol_opts;
	struct utsname machine;
	struct ksym_nameless_image unmapped, exited, unreadable, rejected;
	atomic_int kept_fds;

	pthread_mutex_t lock; /* also guards each holder */
	struct ksym_index all, by_build_id;
	struct shared_file *idle[MAX_IDLE_FILES]; /* the oldest first */
	size_t idle_count;

	struct ksym_elf_index *index; /* of the options' `elf_paths` */
};

struct ksym_error *ksym_shared_files_new(const struct ksym_symbol_opts *symbol_opts,
					 struct ksym_shared_files **out)
{
	struct ksym_elf_index *index;

	KSYM_TRY(ksym_elf_index_new(&symbol_opts->elf_paths, &index));
	*out = malloc(sizeof(**out));
	if (!*out) {
		ksym_elf_index_free(index);
		return ksym_error_nomem();
	}
	**out = (struct ksym_shared_files){ symbol_opts, .lock = PTHREAD_MUTEX_INITIALIZER,
					    .index = index };
	uname(&(*out)->machine);
	ksym_nameless_image_init(&(*out)->unmapped, KSYM_REASON_UNMAPPED);
	ksym_nameless_image_init(&(*out)->exited, KSYM_REASON_EXITED);
	ksym_nameless_image_init(&(*out)->unreadable, KSYM_REASON_UNREADABLE);
	ksym_nameless_image_init(&(*out)->rejected, KSYM_REASON_REJECTED);
	return NULL;
}

static void free_file(struct shared_file *file)
{
	if (file->page)
		munmap(file->page, 1);
	ksym_user_images_free(file->images);
	free(file);
}

KSYM_DEFINE_CLEANUP(struct shared_file, free_file);

void ksym_shared_files_free(struct ksym_shared_files *files)
{
	struct shared_file *file;

	if (!files)
		return;
	ksym_map_for_each(file, &files->all)
		free_file(file);
	ksym_index_free(&files->all);
	ksym_index_free(&files->by_build_id);
	ksym_elf_index_free(files->index);
	free(files);
}

const struct ksym_symbol_opts *ksym_file_holder_opts(const struct ksym_file_holder *holder)
{
	return holder->files->symbol_opts;
}

struct ksym_image *ksym_file_holder_miss(const struct ksym_file_holder *holder,
					 enum ksym_reason reason)
{
	struct ksym_shared_files *files = holder->files;

	if (reason == KSYM_REASON_UNMAPPED)
		return &files->unmapped.image;
	if (reason == KSYM_REASON_REJECTED)
		return &files->rejected.image;
	return reason == KSYM_REASON_EXITED ? &files->exited.image : &files->unreadable.image;
}

bool ksym_file_holder_count_fd(const struct ksym_file_holder *holder, int change)
{
	if (atomic_fetch_add(&holder->files->kept_fds, change) < MAX_KEPT_FDS || change < 0)
		return true;
	atomic_fetch_sub(&holder->files->kept_fds, change);
	return false;
}

static uint64_t hash_id(const struct ksym_build_id *id)
{
	return ksym_hash_foreign((const char *)id->bytes, sizeof(id->bytes));
}

/* This and the next three run under the lock. */
static void leave_idle(struct ksym_shared_files *files, const struct shared_file *file)
{
	size_t kept = 0;

	for (size_t i = 0; i < files->idle_count; i++) {
		if (files->idle[i] != file)
			files->idle[kept++] = files->idle[i];
	}
	files->idle_count = kept;
}

static void become_idle(struct ksym_shared_files *files, struct shared_file *file)
{
	if (files->idle_count == MAX_IDLE_FILES) {
		struct shared_file *oldest = files->idle[0];

		leave_idle(files, oldest);
		ksym_index_remove(&files->all, oldest->hash, oldest);
		if (oldest->build_id.size)
			ksym_index_remove(&files->by_build_id, hash_id(&oldest->build_id), oldest);
		free_file(oldest);
	}
	files->idle[files->idle_count++] = file;
}

static struct ksym_error *hold(struct ksym_file_holder *holder, struct shared_file *file)
{
	if (!file || ksym_map_get(&holder->held, (uintptr_t)file))
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&holder->held, (uintptr_t)file, file));
	if (!file->holders++)
		leave_idle(holder->files, file);
	return NULL;
}

/* Takes `*made` over, unless it fails. */
static struct ksym_error *add(struct ksym_shared_files *files, struct shared_file **made)
{
	struct shared_file *file = *made;

	KSYM_TRY_ALLOC(ksym_index_add(&files->all, file->hash, file));
	if (file->build_id.size &&
	    !ksym_index_add(&files->by_build_id, hash_id(&file->build_id), file)) {
		ksym_index_remove(&files->all, file->hash, file);
		return ksym_error_nomem();
	}
	become_idle(files, KSYM_TAKE(*made));
	return NULL;
}

void ksym_file_holder_release(struct ksym_file_holder *holder)
{
	struct shared_file *file;

	if (!holder->files)
		return;
	pthread_mutex_lock(&holder->files->lock);
	ksym_map_for_each(file, &holder->held.index) {
		if (!--file->holders)
			become_idle(holder->files, file);
	}
	pthread_mutex_unlock(&holder->files->lock);
	ksym_map_free(&holder->held);
}

/* What is known of a file that is sought. */
struct wanted {
	enum origin origin;
	uint64_t hash;
	struct ksym_user_key key;
	struct ksym_file_stamp stamp;
};

/*
 * Each mount of an overlay gives the files of a container image another device, so a file with a
 * build id is known by that instead.
 */
static bool matches(const struct shared_file *file, const struct wanted *wanted)
{
	const struct ksym_file_stamp *stamp = &file->user->stamp;

	if (file->origin != wanted->origin)
		return false;
	if (file->origin == OF_MEMORY)
		return file->hash == wanted->hash;
	if (file->origin == NOT_OPEN)
		return ksym_user_key_equal(&file->user->key, &wanted->key);
	return ksym_streq(file->user->key.path, wanted->key.path) &&
	       (ksym_file_stamp_equal(stamp, &wanted->stamp) ||
		(ksym_build_id_equal(&file->build_id, &wanted->key.build_id) &&
		 stamp->inode == wanted->stamp.inode && stamp->size == wanted->stamp.size &&
		 stamp->mtime == wanted->stamp.mtime));
}

/* Holds the wanted file if it is known; else `*made`, which is then taken over; else none. */
static struct ksym_error *find_or_add(struct ksym_file_holder *holder, const struct wanted *wanted,
				      struct shared_file **made, struct shared_file **out)
{
	struct ksym_shared_files *files = holder->files;
	struct ksym_error *err = NULL;

	pthread_mutex_lock(&files->lock);
	ksym_index_for_each(*out, &files->all, wanted->hash) {
		if (matches(*out, wanted))
			break;
	}
	if (!*out && (*out = *made))
		err = add(files, made);
	err = err ?: hold(holder, *out);
	pthread_mutex_unlock(&files->lock);
	return err;
}

/* The caller frees `*out` after a failure too. */
static struct ksym_error *new_file(const struct ksym_shared_files *files,
				   const struct wanted *wanted, struct shared_file **out)
{
	const struct ksym_user_facts facts = { files->machine.release, files->machine.machine,
					       files->machine.nodename };

	KSYM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->origin = wanted->origin;
	(*out)->hash = wanted->hash;
	KSYM_TRY(ksym_user_images_new(files->symbol_opts, &facts, &(*out)->images));
	if (files->symbol_opts->elf_paths.len)
		(*out)->images->elf_paths = files->index;
	return NULL;
}

static struct ksym_error *open_elf(int fd, const char *path, bool is_mapped, struct ksym_elf **out)
{
	char magic[SELFMAG];
	struct ksym_error *err;

	/* A process may map any file, such as a huge cache of generated code. */
	if (is_mapped &&
	    (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0))
		return ksym_error_coded(ENOEXEC, "%s: not an ELF file", path);
	err = ksym_elf_from_fd(fd, path, out);
	if (!err && (*out)->type != ET_EXEC && (*out)->type != ET_DYN)
		return ksym_error_coded(ENOEXEC, "%s: is neither a program nor a shared library",
					path);
	return err;
}

/* The sections of a debug file are not in it, so their addresses serve as their offsets. */
static void place_debug_sections(struct ksym_elf *elf)
{
	ksym_vec_for_each(section, &elf->sections) {
		if (section->type == SHT_NOBITS)
			section->offset = section->address;
	}
}

static struct ksym_error *read_file(const struct ksym_shared_files *files, struct wanted *wanted,
				    int fd, const char *path, struct shared_file **out)
{
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	bool is_mapped = wanted->origin == OF_PROCESS;
	struct ksym_verdict verdict = { "elf", path,
					is_mapped ? KSYM_TRUST_VERIFIED : KSYM_TRUST_UNREFUTED,
					true,
					is_mapped ? "it is the mapped file" : "named by the user" };
	struct ksym_image *image;
	void *page;

	KSYM_TRY(open_elf(fd, path, is_mapped, &elf));
	KSYM_TRY(new_file(files, wanted, out));
	wanted->key.build_id = elf->build_id;
	(*out)->build_id = elf->build_id;
	if (ksym_elf_is_debug_file(elf))
		place_debug_sections(elf);
	KSYM_TRY(ksym_user_images_adopt((*out)->images, wanted->key.path, &elf, verdict, &image));
	image->ops = &ksym_user_shared_ops;
	(*out)->user = ksym_user_image_of(image);
	(*out)->user->stamp = wanted->stamp;
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	(*out)->page = page == MAP_FAILED ? NULL : page;
	return NULL;
}

/* Debug files are also sought in the tree of the last process that was seen to map the file. */
static void set_root(struct shared_file *file, int32_t pid)
{
	/* The search for symbols holds the lock for long, and has a root already. */
	if (pthread_mutex_trylock(&file->user->image.lock))
		return;
	snprintf(file->root, sizeof(file->root), "/proc/%d/root", pid);
	file->user->root = file->root;
	pthread_mutex_unlock(&file->user->image.lock);
}

/* A path that leads to the open file from here, from malloc(); NULL when memory is short. */
static char *reachable_path(const char *path, int32_t pid, const struct ksym_file_stamp *stamp)
{
	KSYM_AUTO(ksym_freep) char *inside = NULL;
	struct ksym_file_stamp found;

	if (!pid || (ksym_file_stamp_read(path, &found) && ksym_file_stamp_equal(&found, stamp)))
		return strdup(path);
	inside = ksym_format("/proc/%d/root%s", pid, path);
	if (!inside ||
	    (ksym_file_stamp_read(inside, &found) && ksym_file_stamp_equal(&found, stamp)))
		return KSYM_TAKE(inside);
	return strdup(path);
}

struct ksym_error *ksym_hold_open_file(struct ksym_file_holder *holder, int fd, const char *path,
				       int32_t pid, struct ksym_image **out)
{
	KSYM_AUTO(free_filep) struct shared_file *made = NULL;
	struct wanted wanted = { pid ? OF_PROCESS : OF_USER, .key.path = path };
	struct shared_file *file;
	struct stat info;

	if (fstat(fd, &info))
		return ksym_error_os(errno, "%s", path);
	wanted.stamp = ksym_file_stamp_of(&info);
	wanted.hash = ksym_hash_mix(ksym_hash_u64(wanted.stamp.inode), wanted.stamp.mtime);
	KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	if (!file) {
		KSYM_AUTO(ksym_freep) char *source = reachable_path(path, pid, &wanted.stamp);

		KSYM_TRY_ALLOC(source);
		KSYM_TRY(read_file(holder->files, &wanted, fd, source, &made));
		if (pid)
			set_root(made, pid);
		KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	} else if (pid) {
		set_root(file, pid);
	}
	*out = &file->user->image;
	return NULL;
}

/* `owner` replaces the file's name, unless it is NULL. */
static struct ksym_error *hold_described(struct ksym_file_holder *holder,
					 const struct ksym_user_map *map, const char *owner,
					 struct ksym_image **out)
{
	KSYM_AUTO(free_filep) struct shared_file *made = NULL;
	struct wanted wanted = { NOT_OPEN, .key = ksym_user_key_of(map) };
	struct shared_file *file;
	struct ksym_region region;

	wanted.hash = ksym_user_key_hash(&wanted.key);
	KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	if (!file) {
		KSYM_TRY(new_file(holder->files, &wanted, &made));
		KSYM_TRY(ksym_user_images_map(made->images, map, &region));
		made->user = ksym_user_image_of(region.image);
		if (owner) {
			region.image->owner = ksym_arena_strdup(&made->user->arena, owner);
			KSYM_TRY_ALLOC(region.image->dso = region.image->owner);
		}
		KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	}
	*out = &file->user->image;
	return NULL;
}

struct ksym_error *ksym_hold_mapped_file(struct ksym_file_holder *holder,
					 const struct ksym_user_map *map, struct ksym_image **out)
{
	struct ksym_user_map anywhere = *map;

	anywhere.pid = 0;
	return hold_described(holder, &anywhere, NULL, out);
}

struct ksym_error *ksym_hold_vdso(struct ksym_file_holder *holder, struct ksym_blob *blob,
				  struct ksym_image **out)
{
	const struct wanted wanted = { OF_MEMORY,
				       ksym_hash_foreign((const char *)blob->data, blob->size) };
	const struct ksym_verdict verdict = { "vdso", "[vdso]", KSYM_TRUST_VERIFIED, true,
					      "it is a copy of the process's" };
	KSYM_AUTO(free_filep) struct shared_file *made = NULL;
	KSYM_AUTO(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct shared_file *file;

	KSYM_TRY(ksym_elf_from_blob(blob, verdict.path, &elf));
	KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	if (!file) {
		struct ksym_image *image;

		KSYM_TRY(new_file(holder->files, &wanted, &made));
		made->build_id = elf->build_id;
		KSYM_TRY(ksym_user_images_adopt(made->images, verdict.path, &elf, verdict, &image));
		made->user = ksym_user_image_of(image);
		KSYM_TRY(find_or_add(holder, &wanted, &made, &file));
	}
	*out = &file->user->image;
	return NULL;
}

/* Whether the image has the right names, or can still read them. */
static bool serves_build_id(const struct shared_file *file)
{
	return !ksym_elf_is_debug_file(file->user->code) &&
	       (atomic_load(&file->user->image.loaded) ? file->user->names.table != NULL
						       : !ksym_user_code_has_changed(file->user));
}

/* Leaves `*out` NULL unless an open file has that id. */
static struct ksym_error *hold_known(struct ksym_file_holder *holder,
				     const struct ksym_build_id *id, struct ksym_image **out)
{
	uint64_t hash = hash_id(id);
	struct shared_file *file, *best = NULL;
	struct ksym_error *err;

	pthread_mutex_lock(&holder->files->lock);
	ksym_index_for_each(file, &holder->files->by_build_id, hash) {
		if (ksym_build_id_equal(&file->build_id, id) && serves_build_id(file) &&
		    (!best || !ksym_elf_has_symtab(best->user->code)))
			best = file;
	}
	err = hold(holder, best);
	pthread_mutex_unlock(&holder->files->lock);
	*out = best && !err ? &best->user->image : NULL;
	return err;
}

struct ksym_error *ksym_hold_build_id(struct ksym_file_holder *holder,
				      const struct ksym_build_id *id, struct ksym_image **out)
{
	const struct ksym_build_id_text text = ksym_build_id_format(id);
	char link[sizeof("/usr/lib/.build-id//") + sizeof(text.hex)];
	struct ksym_user_map map = { .build_id = *id };

	KSYM_TRY(hold_known(holder, id, out));
	if (*out)
		return NULL;
	KSYM_TRY(ksym_elf_index_find_code(holder->files->index, id, &map.path));
	if (map.path && ksym_streq(map.path, "[vdso]")) {
		map.start = UINT64_MAX; /* not that of a 32-bit process */
		return hold_described(holder, &map, NULL, out);
	}
	if (map.path) {
		KSYM_AUTO(ksym_closep) int fd = -1;

		KSYM_TRY(ksym_error_only_nomem(
			ksym_file_open(map.path, 0, &fd, NULL)
				?: ksym_hold_open_file(holder, fd, map.path, 0, out)));
		/* The file may have been replaced since it was indexed. */
		KSYM_TRY(hold_known(holder, id, out));
		if (*out)
			return NULL;
	}

	/* Some distributions link to each file from here. The cache and the servers come next. */
	snprintf(link, sizeof(link), "/usr/lib/.build-id/%.2s/%s", text.hex, text.hex + 2);
	map.path = link;
	return hold_described(holder, &map, text.hex, out);
}

struct ksym_error *ksym_shared_image_build_id(struct ksym_image *image, struct ksym_build_id *out)
{
	struct ksym_user_image *user = ksym_user_image_of(image);
	struct ksym_error *err = NULL;

	*out = (struct ksym_build_id){ 0 };
	if (!ksym_user_is_elf(image))
		return NULL;
	*out = user->key.build_id;
	if (out->size || image->kind != KSYM_IMAGE_VDSO)
		return NULL;
	pthread_mutex_lock(&image->lock);
	err = ksym_user_find_code(user);
	*out = image->build_id;
	pthread_mutex_unlock(&image->lock);
	return err;
}

bool ksym_shared_image_is_debug_file(const struct ksym_image *image)
{
	return ksym_elf_is_debug_file(ksym_user_image_of(image)->code);
}

struct ksym_error *ksym_shared_image_map(struct ksym_image *image, struct ksym_space_store *store,
					 struct ksym_space *space)
{
	KSYM_AUTO(ksym_user_names_free) struct ksym_user_names names = { 0 };

	KSYM_TRY(ksym_user_names_read_ranges(&names, ksym_user_image_of(image)->code, NULL));
	ksym_vec_for_each(range, &names.ranges) {
		const struct ksym_region region = { range->address,
						    ksym_add_saturated(range->address, range->size),
						    range->address - range->offset, image, true };

		KSYM_TRY(ksym_space_map(store, space, 0, &region));
	}
	return NULL;
}
