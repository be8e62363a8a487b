// SPDX-License-Identifier: MIT
/* The image of the code that one process generated, named by its /tmp/perf-PID.map. */
#include <fcntl.h>

#include "symtab/jit_map.h"
#include "user/image.h"
#include "user/process.h"

#define KIND "jit-map"
/* Lines that are written this soon after the first mapping precede its samples. */
#define SETUP_TIME_NS (KSYM_NSEC_PER_SEC / 50)

enum {
	SKIPS_PER_CHECK = 256, /* passing over so many images costs as much as checking one map */
};

/* A map may well be newer than the recording: tools often write it afterwards. */
static bool is_of_later_process(const struct ksym_user_image *user, const struct statx *info)
{
	int64_t recorded_at = user->images->facts.recorded_at, booted = ksym_boot_time();
	int32_t pid = user->maps[0].pid;

	if (!recorded_at || info->stx_mtime.tv_sec <= recorded_at)
		return false;
	if (recorded_at < booted)
		return info->stx_mtime.tv_sec >= booted;
	return !ksym_process_is_running(pid, recorded_at) &&
	       ksym_process_is_running(pid, info->stx_mtime.tv_sec);
}

static bool is_of_earlier_process(const struct ksym_user_image *user, const struct statx *info,
				  bool is_copy)
{
	const struct ksym_user_images *images = user->images;
	int32_t pid = user->maps[0].pid;

	if (KSYM_FILE_TIME(info->stx_mtime) <
	    ksym_clock_earliest(&images->facts.clock, user->process_start))
		return true;
	/* The process runs, and did not yet when the map was last written. */
	return !is_copy && images->host == KSYM_MATCH_SAME && !user->pid_reused_at &&
	       ksym_process_is_running(pid, images->facts.recorded_at) &&
	       !ksym_process_is_running(pid, KSYM_MAX(info->stx_mtime.tv_sec + 2, 1));
}

/*
 * A map has no times. Unless it was complete before the process was sampled, a sample at an address
 * with two lines may be from either. It takes a clock to show that: the recording's, or this
 * boot's.
 */
static bool may_have_grown(const struct ksym_user_image *user, const struct stat *info,
			   bool is_copy)
{
	const struct ksym_recording_clock *clock = &user->images->facts.clock;
	uint64_t written = KSYM_FILE_TIME(info->st_mtim);
	bool has_clock = clock->ref.wall ||
			 (clock->host_offset && !is_copy && info->st_mtime >= ksym_boot_time() &&
			  (user->mapped_at || clock->first_sample));

	if (user->images->symbol_opts->trust_symbols)
		return false;
	return !has_clock || (written > SETUP_TIME_NS &&
			      ksym_user_is_after_mapping(user, written - SETUP_TIME_NS));
}

/* Anyone can write to /tmp. Gives why the map is not this process's, or NULL. */
static const char *why_rejected(struct ksym_user_image *user, const char *path, int fd,
				bool is_copy)
{
	const struct ksym_user_images *images = user->images;
	struct statx info = { 0 };
	struct stat link = { 0 };
	uid_t self = geteuid();

	lstat(path, &link);
	statx(fd, "", AT_EMPTY_PATH, STATX_UID | STATX_MTIME, &info);
	if (!images->symbol_opts->force &&
	    ((info.stx_uid && info.stx_uid != self) || (link.st_uid && link.st_uid != self))) {
		user->map_is_foreign = true;
		return ksym_arena_printf(&user->arena,
					 "it belongs to another user (%s uses it all the same)",
					 ksym_option_names(images->symbol_opts)->force)
			       ?: "it belongs to another user";
	}
	if (images->symbol_opts->trust_symbols)
		return NULL;
	if (is_of_earlier_process(user, &info, is_copy))
		return "it is older than the process, so an earlier one with the same pid wrote it";
	if (user->pid_reused_at &&
	    KSYM_FILE_TIME(info.stx_mtime) >=
		    ksym_clock_earliest(&images->facts.clock, user->pid_reused_at))
		return "a later process with the same pid may have written it";
	if (is_copy)
		return NULL;
	if (images->host == KSYM_MATCH_DIFFERENT)
		return "the recording is from another host";

	return is_of_later_process(user, &info) ? "a later process with the same pid wrote it"
						: NULL;
}

static struct ksym_error *read_map(struct ksym_user_image *user, const char *path, bool is_copy)
{
	struct ksym_verdict verdict = { KIND, path, KSYM_TRUST_REJECTED, false, NULL };
	KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;
	KSYM_AUTO(ksym_vec_free) struct ksym_spans reused = { 0 };
	KSYM_AUTO(ksym_vec_free) struct ksym_jit_remnants remnants = { 0 };
	KSYM_AUTO(ksym_blob_free) struct ksym_blob blob = { 0 };
	KSYM_AUTO(ksym_closep) int fd = -1;
	struct stat info;

	KSYM_TRY(ksym_file_open(path, KSYM_FILE_STORED, &fd, &info));
	verdict.why = why_rejected(user, path, fd, is_copy);
	if (verdict.why)
		return ksym_user_add_verdict(user, verdict);

	/* Read, not mapped: the process may still truncate it. */
	if (info.st_size)
		KSYM_TRY(ksym_file_load_fd(fd, path, KSYM_FILE_STRING, &blob));
	KSYM_TRY(ksym_jit_map_parse(blob.size ? (const char *)blob.data : "", blob.size,
				    may_have_grown(user, &info, is_copy) ? &reused : NULL,
				    &remnants, &table));
	if (!ksym_symtab_count(table))
		return ksym_error_new("%s: has no line of the form \"START SIZE NAME\"", path);

	verdict = (struct ksym_verdict){ KIND, path, KSYM_TRUST_UNREFUTED, true,
					 "it has the pid of the process" };
	KSYM_TRY(ksym_user_add_verdict(user, verdict));
	user->names.source = ksym_arena_strdup(&user->arena, path);
	KSYM_TRY_ALLOC(user->names.source);
	user->names.table = KSYM_TAKE(table);
	user->names.reused = reused;
	reused = (struct ksym_spans){ 0 };
	user->names.remnants = remnants;
	remnants = (struct ksym_jit_remnants){ 0 };
	user->names.trust = verdict.trust;
	user->names.complete = true;
	return NULL;
}

/* Consumes `path`, which is NULL when memory was short. */
static struct ksym_error *try_path(struct ksym_user_image *user, char *path, bool is_copy)
{
	KSYM_AUTO(ksym_freep) char *owned = path;
	struct ksym_error *err;

	KSYM_TRY_ALLOC(owned);
	err = user->names.table ? NULL : read_map(user, owned, is_copy);
	return err ? ksym_user_add_failure(user, KIND, owned, err) : NULL;
}

/* The map as the process sees it. From malloc(); NULL when memory is short. */
static char *container_path(int32_t pid)
{
	return ksym_format("/proc/%d/root/tmp/perf-%d.map", pid, ksym_process_inner_pid(pid));
}

static struct ksym_error *stamp_map(const struct ksym_user_image *user, struct ksym_file_stamp *out)
{
	KSYM_AUTO(ksym_freep) char *path = container_path(user->maps[0].pid);
	const char *symfs = user->images->symbol_opts->symfs;
	KSYM_AUTO(ksym_freep)
	char *copy = symfs ? ksym_path_under(symfs, "%s", user->key.path) : NULL;
	struct ksym_file_stamp outer = { 0 };

	KSYM_TRY_ALLOC(path && (copy || !symfs));
	if ((copy && ksym_file_stamp_read(copy, out)) || ksym_file_stamp_read(path, out))
		return NULL;
	/* Once a container's process has ended, a map with its pid out here is another's. */
	*out = user->map_stamp;
	if (ksym_file_stamp_read(user->key.path, &outer) &&
	    (!out->inode || ksym_is_same_inode(&outer, out)))
		*out = outer;
	return NULL;
}

/* A link in a container would be resolved outside it, among the host's files. */
static struct ksym_error *try_container(struct ksym_user_image *user, int32_t pid)
{
	KSYM_AUTO(ksym_freep) char *path = container_path(pid);
	struct stat inner, outer;

	KSYM_TRY_ALLOC(path);
	if (lstat(path, &inner) || !S_ISREG(inner.st_mode))
		return NULL;
	if (stat(user->key.path, &outer) == 0 && outer.st_dev == inner.st_dev &&
	    outer.st_ino == inner.st_ino)
		return NULL;
	return try_path(user, KSYM_TAKE(path), false);
}

/* The verdicts on the parent's map explain the child's names too. */
static struct ksym_error *load_parent(struct ksym_user_image *user)
{
	KSYM_TRY(ksym_image_load(&user->parent->image));
	ksym_vec_for_each(verdict, &user->parent->image.verdicts)
		KSYM_TRY(ksym_user_add_verdict(user, *verdict));
	return NULL;
}

static struct ksym_error *load(struct ksym_image *image)
{
	struct ksym_user_image *user = ksym_user_image_of(image);
	const struct ksym_user_images *images = user->images;
	const char *symfs = images->symbol_opts->symfs;
	int32_t pid = user->maps[0].pid;

	user->reason = KSYM_REASON_NO_JIT_MAP;
	user->map_is_foreign = false;
	ksym_user_names_free(&user->names);
	KSYM_TRY(stamp_map(user, &user->map_stamp));
	/* The recorder embeds the map at the end, so it is that of the last process with the pid.
	 */
	if (!user->pid_reused_at)
		KSYM_TRY(ksym_user_read_embedded(user, &user->names));
	if (symfs)
		KSYM_TRY(try_path(user, ksym_path_under(symfs, "%s", user->key.path), true));
	if (images->host != KSYM_MATCH_DIFFERENT &&
	    ksym_process_is_running(pid, images->facts.recorded_at))
		KSYM_TRY(try_container(user, pid));
	KSYM_TRY(try_path(user, strdup(user->key.path), false));
	return user->parent ? load_parent(user) : NULL;
}

/*
 * The parent's map also lists what it generated after the fork, where the child may have other
 * code. So its line serves only an address for which the child's map has no other.
 */
static void name(const struct ksym_image *image, uint64_t offset, struct ksym_answer *answer)
{
	const struct ksym_user_image *user = ksym_user_image_of(image);
	bool trusting = user->images->symbol_opts->trust_symbols;
	struct ksym_answer parents = { 0 };

	ksym_user_image_name(image, offset, answer);
	if (answer->reason == KSYM_REASON_AMBIGUOUS ||
	    (user->map_is_foreign && !user->names.table) || (answer->symbol && trusting))
		return;
	if (user->parent)
		name(&user->parent->image, offset, &parents);
	if (!answer->symbol && user->parent && parents.reason != KSYM_REASON_NO_JIT_MAP)
		*answer = parents;
	if (!answer->symbol || trusting)
		return;
	if (parents.reason == KSYM_REASON_AMBIGUOUS ||
	    (parents.symbol && !ksym_streq(parents.symbol, answer->symbol)) ||
	    (answer->symbol != parents.symbol && offset >= user->remapped.start &&
	     offset < user->remapped.end))
		*answer = (struct ksym_answer){ .reason = KSYM_REASON_AMBIGUOUS };
}

struct ksym_image *ksym_user_image_in_child(struct ksym_image *inherited, struct ksym_image *mapped)
{
	const struct ksym_user_image *user = ksym_user_image_of(mapped);

	return user->earlier == ksym_user_image_of(inherited) ? mapped : inherited;
}

struct ksym_image *ksym_user_image_parent(const struct ksym_image *image)
{
	struct ksym_user_image *parent = ksym_user_image_of(image)->parent;

	return parent ? &parent->image : NULL;
}

size_t ksym_user_images_jit_work(const struct ksym_user_images *images)
{
	return images->jit_checks + (images->jit.len + SKIPS_PER_CHECK - 1) / SKIPS_PER_CHECK;
}

struct ksym_error *ksym_user_images_reload_jit_maps(struct ksym_user_images *images,
						    struct ksym_map *reloaded)
{
	images->jit_checks = 0;
	ksym_vec_for_each(each, &images->jit) {
		struct ksym_user_image *user = *each;
		struct ksym_file_stamp stamp = user->map_stamp;

		if (!user->image.loaded)
			continue;
		images->jit_checks++;
		if (!user->pid_reused_at)
			KSYM_TRY(stamp_map(user, &stamp));
		if (!ksym_file_stamp_equal(&stamp, &user->map_stamp))
			KSYM_TRY(load(&user->image));
		else if (!user->parent || !ksym_map_get(reloaded, (uintptr_t)&user->parent->image))
			continue;
		KSYM_TRY_ALLOC(ksym_map_put(reloaded, (uintptr_t)&user->image, user));
	}
	return NULL;
}

const struct ksym_image_ops ksym_user_jit_ops = {
	.load = load,
	.name = name,
	.each_symbol = ksym_user_image_each_symbol,
};
