// SPDX-License-Identifier: MIT
/*
 * Files that were overwritten in place during a recording. The inode stays the same, so only the
 * time of a map tells which content it had. Each content is a version, and has its own image.
 */
#include "user/image.h"

#include <sys/uio.h>

KSYM_DEFINE_VEC(times, uint64_t);

static uint64_t file_key(const struct ksym_user_key *key)
{
	return ksym_hash_mix(ksym_hash_foreign(key->path, strlen(key->path)), key->inode);
}

struct ksym_error *ksym_user_add_version(struct ksym_user_images *images,
					 const struct ksym_user_key *key)
{
	struct times *times = ksym_map_get(&images->versions, file_key(key));

	if (!times) {
		KSYM_TRY_ALLOC(times = ksym_arena_alloc(&images->arena, sizeof(*times)));
		KSYM_TRY_ALLOC(ksym_map_put(&images->versions, file_key(key), times));
	}
	if (!times->len || *ksym_vec_last(times) < key->version)
		KSYM_TRY_ALLOC(ksym_vec_push(times, key->version));
	return NULL;
}

void ksym_user_find_version(const struct ksym_user_images *images, struct ksym_user_key *key,
			    uint64_t time)
{
	const struct times *times = images->versions.index.count
					    ? ksym_map_get(&images->versions, file_key(key))
					    : NULL;
	size_t earlier = times ? ksym_upper_bound_u64(times->at, times->len, time) : 0;

	key->version = earlier ? times->at[earlier - 1] : 0;
}

void ksym_user_free_versions(struct ksym_user_images *images)
{
	struct times *times;

	ksym_map_for_each(times, &images->versions.index)
		ksym_vec_free(times);
	ksym_map_free(&images->versions);
}

bool ksym_user_is_after_mapping(const struct ksym_user_image *user, uint64_t wall)
{
	const struct ksym_recording_clock *clock = &user->images->facts.clock;

	/* `perf inject --jit` writes these files after the maps that it makes up for them. */
	if (ksym_user_is_jitted(user->key.path))
		return clock->file_mtime && wall > clock->file_mtime;
	return ksym_clock_is_later(clock, wall, user->mapped_at);
}

/* ksym's recorder announces each version. For perf's recordings, the file's mtime gives the last.
 */
bool ksym_user_was_overwritten(struct ksym_user_image *user, uint64_t time)
{
	const struct ksym_user_images *images = user->images;
	struct stat info;

	if (!user->key.inode || images->host != KSYM_MATCH_SAME || images->symbol_opts->symfs)
		return false;
	/* A pipe may be live, so that the file can still change. */
	if (!user->file_mtime || !images->facts.recorded_at)
		user->file_mtime = !stat(user->key.path, &info) && info.st_ino == user->key.inode
					   ? KSYM_FILE_TIME(info.st_mtim)
					   : 1;
	return ksym_user_is_after_mapping(user, user->file_mtime) &&
	       !ksym_clock_is_later(&images->facts.clock, user->file_mtime, time);
}

/* To touch a page past the end of the file would raise SIGBUS. */
static bool was_cut_short(const struct ksym_blob *blob)
{
	char byte;
	const struct iovec last = { blob->data + blob->size - 1, 1 }, copy = { &byte, 1 };

	return process_vm_readv(gettid(), &copy, 1, &last, 1, 0) < 0 && errno == EFAULT;
}

static bool has_lost_build_id(const struct ksym_elf *elf)
{
	bool has_notes = false;

	ksym_vec_for_each(section, &elf->sections) {
		struct ksym_bytes notes;

		if (section->type != SHT_NOTE || !elf->build_id.size)
			continue;
		notes = ksym_elf_section_bytes(elf, section);
		if (notes.size &&
		    memmem(notes.data, notes.size, elf->build_id.bytes, elf->build_id.size))
			return false;
		has_notes = true;
	}
	return has_notes;
}

/* This needs no path, which may be gone, or be that of a process that has exited. */
static bool has_other_bytes(const struct ksym_elf *elf)
{
	return elf && elf->blob.mapped && (was_cut_short(&elf->blob) || has_lost_build_id(elf));
}

bool ksym_user_code_has_changed(const struct ksym_user_image *user)
{
	struct ksym_file_stamp now;

	if (!user->stamp.inode || !user->code->blob.mapped)
		return false;
	if (ksym_file_stamp_read(user->code->path, &now) && ksym_is_same_inode(&now, &user->stamp))
		return now.size != user->stamp.size || now.mtime != user->stamp.mtime;
	return has_other_bytes(user->code);
}

bool ksym_user_file_has_changed(const struct ksym_user_image *user)
{
	return ksym_user_code_has_changed(user) ||
	       (user->stamp.inode &&
		(has_other_bytes(user->debug) || has_other_bytes(user->symtab_file)));
}
