// SPDX-License-Identifier: MIT
/* inject -b. Readers trust the build-id table, so no id comes from an unverified file. */
#include "elf/file.h"
#include "inject/usage.h"
#include "perfdata/compose.h"
#include "user/cache_add.h"
#include "user/user.h"

struct lister {
	const struct ksym_usage *usage;
	const struct ksym_symbol_opts *symbol_opts;
	struct ksym_perf_header *header;
	bool all;
	struct ksym_map listed;
};

static void free_lister(struct lister *lister)
{
	ksym_map_free(&lister->listed);
}

/* A program is listed once for each path; kernel code once for each build. */
static uint64_t key_of(const struct ksym_perf_build_id *entry)
{
	bool is_program = entry->cpumode == PERF_RECORD_MISC_USER && entry->path[0] == '/';

	return ksym_hash_bytes(entry->id.bytes, sizeof(entry->id.bytes),
			       is_program ? ksym_hash_string(entry->path) : (uint32_t)entry->pid);
}

static struct ksym_error *list(struct lister *lister, const struct ksym_image *image, int32_t pid,
			       uint8_t cpumode)
{
	const struct ksym_perf_build_id entry = { image->path, image->build_id, pid, cpumode };

	if (!entry.id.size || ksym_map_get(&lister->listed, key_of(&entry)))
		return NULL;
	KSYM_TRY_ALLOC(ksym_map_put(&lister->listed, key_of(&entry), lister));
	return ksym_perf_compose_build_id(lister->header, &entry);
}

static bool is_unverified(const struct lister *lister, const struct ksym_image *image)
{
	ksym_vec_for_each(verdict, &image->verdicts) {
		if (!verdict->used || verdict->trust == KSYM_TRUST_VERIFIED)
			continue;
		if (image->build_id.size)
			ksym_warn(lister->symbol_opts->log,
				  "no build id is added from files that could not be verified");
		return true;
	}
	return false;
}

static struct ksym_error *cache_program(const struct ksym_symbol_opts *symbol_opts,
					struct ksym_image *image)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	KSYM_AUTO(ksym_freep) char *name = NULL;
	struct ksym_object object = { 0 };

	KSYM_TRY(ksym_error_only_nomem(ksym_image_object(image, 0, KSYM_OBJECT_CODE, &object)));
	if (!object.elf || !ksym_build_id_equal(&object.elf->build_id, &image->build_id))
		return NULL;

	name = strndup(image->path, (size_t)ksym_user_path_length(image->path));
	KSYM_TRY_ALLOC(name);
	err = ksym_user_keep_file(symbol_opts->buildid_dir, name, object.elf, symbol_opts->symfs,
				  false);
	if (err)
		ksym_warn(symbol_opts->log, "not in the build-id cache: %s",
			  ksym_error_message(err));
	return NULL;
}

static struct ksym_error *list_programs(struct lister *lister)
{
	size_t count;
	struct ksym_image *const *images = ksym_replay_user_images(lister->usage->replay, &count);

	for (size_t i = 0; i < count; i++) {
		if (!lister->all && !ksym_usage_hits(lister->usage, images[i]))
			continue;
		KSYM_TRY(ksym_image_load(images[i]));
		/* Without --symfs, the file's inode has tied it to the recording. */
		if (lister->symbol_opts->symfs && is_unverified(lister, images[i]))
			continue;
		KSYM_TRY(list(lister, images[i], -1, PERF_RECORD_MISC_USER));
		if (images[i]->build_id.size && lister->symbol_opts->buildid_dir)
			KSYM_TRY(cache_program(lister->symbol_opts, images[i]));
	}
	return NULL;
}

/* The table has one id for a name, so it cannot list a module that was reloaded as another build.
 */
static struct ksym_error *find_changed(struct ksym_image *const *images, size_t count,
				       struct ksym_map *changed)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map by_name = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint64_t name = ksym_hash_string(images[i]->path);
		const struct ksym_image *earlier = ksym_map_get(&by_name, name);

		if (earlier && !ksym_build_id_equal(&earlier->build_id, &images[i]->build_id))
			KSYM_TRY_ALLOC(ksym_map_put(changed, name, images[i]));
		KSYM_TRY_ALLOC(ksym_map_put(&by_name, name, images[i]));
	}
	return NULL;
}

static struct ksym_error *list_kernel(struct lister *lister, const struct ksym_used_kernel *used)
{
	KSYM_AUTO(ksym_map_free) struct ksym_map changed = { 0 };
	uint8_t cpumode =
		used->vmm_pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_GUEST_KERNEL;
	size_t count;
	struct ksym_image *const *images = ksym_kernel_images(used->kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (lister->all || ksym_usage_hits(lister->usage, images[i]))
			KSYM_TRY(ksym_image_load(images[i]));
	}
	KSYM_TRY(find_changed(images, count, &changed));

	for (size_t i = 0; i < count; i++) {
		const struct ksym_image *image = images[i];

		if ((lister->all || ksym_usage_hits(lister->usage, image)) &&
		    !ksym_map_get(&changed, ksym_hash_string(image->path)) &&
		    !is_unverified(lister, image))
			KSYM_TRY(list(lister, image, used->vmm_pid, cpumode));
	}
	return NULL;
}

struct ksym_error *ksym_inject_build_ids(const struct ksym_usage *usage, bool all,
					 struct ksym_edits *edits)
{
	KSYM_AUTO(free_lister)
	struct lister lister = { usage, ksym_replay_symbol_opts(usage->replay), &edits->header,
				 all };

	ksym_vec_for_each(entry, &edits->header.build_ids)
		KSYM_TRY_ALLOC(ksym_map_put(&lister.listed, key_of(*entry), &lister));
	ksym_vec_for_each(used, &usage->kernels)
		KSYM_TRY(list_kernel(&lister, used));
	return list_programs(&lister);
}
