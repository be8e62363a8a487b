// SPDX-License-Identifier: MIT
#include "user/verify.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "symtab/arch.h"
#include "user/process.h"

#define REJECT(...) ksym_check_result_make(KSYM_TRUST_REJECTED, __VA_ARGS__)
#define ACCEPT(...) ksym_check_result_make(KSYM_TRUST_UNREFUTED, __VA_ARGS__)

static const uint64_t page_sizes[] = { 4 << 10, 8 << 10, 16 << 10, 64 << 10 };

static bool is_executable(const struct ksym_elf_segment *segment)
{
	return segment->type == PT_LOAD && (segment->flags & PF_X);
}

static uint64_t page_span(const struct ksym_elf_segment *segment, uint64_t page)
{
	return ksym_align_up(segment->address % page + segment->memory_size, page);
}

/* Where the code comes first, the loader's mapping of the whole file is the only record of it. */
static bool maps_segment(const struct ksym_user_mapping *map, const struct ksym_elf *elf,
			 const struct ksym_elf_segment *code, uint64_t page)
{
	struct ksym_elf_segment whole = *code;

	if ((map->start | map->pgoff) % page)
		return false;
	if (map->size == page_span(code, page))
		return true;

	ksym_vec_for_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && segment->address < code->address)
			return false;
		if (segment->type == PT_LOAD)
			whole.memory_size = segment->address + segment->memory_size - code->address;
	}
	return !map->pgoff && map->size == page_span(&whole, page);
}

bool ksym_user_place_segment(const struct ksym_user_image *user, const struct ksym_elf *elf,
			     uint64_t *distance)
{
	const struct ksym_elf_segment *code = NULL;

	ksym_vec_for_each(segment, &elf->segments) {
		if (is_executable(segment) && code)
			return false;
		if (is_executable(segment))
			code = segment;
	}

	for (size_t i = 0; code && i < ksym_user_kept_maps(user); i++) {
		const struct ksym_user_mapping *map = &user->maps[i];

		for (size_t j = 0; j < ARRAY_SIZE(page_sizes); j++) {
			uint64_t page = page_sizes[j];

			if (maps_segment(map, elf, code, page)) {
				*distance = code->address - code->address % page - map->pgoff;
				return true;
			}
		}
	}
	return false;
}

/* A loader may map a whole file at first, and mprotect() may cut a mapping in pieces. */
static bool could_map(const struct ksym_user_mapping *map, const struct ksym_elf *elf)
{
	if (!map->pgoff || !elf->segments.len)
		return true;

	ksym_vec_for_each(segment, &elf->segments) {
		for (size_t i = 0; is_executable(segment) && i < ARRAY_SIZE(page_sizes); i++) {
			uint64_t page = page_sizes[i];
			uint64_t first = segment->offset - segment->offset % page;

			if ((map->start | map->pgoff) % page == 0 && map->pgoff >= first &&
			    map->pgoff - first + map->size <= page_span(segment, page))
				return true;
		}
	}
	return false;
}

static bool fits_mappings(const struct ksym_user_image *user, const struct ksym_elf *elf)
{
	/* `perf inject --jit` makes up a map of the function and its unwind data, not of pages. */
	if (ksym_user_is_jitted(user->key.path)) {
		const struct ksym_elf_section *text = ksym_elf_section_named(elf, ".text");

		if (text && text->offset == user->maps[0].pgoff && text->size <= user->maps[0].size)
			return true;
	}
	for (size_t i = 0; i < ksym_user_kept_maps(user); i++) {
		if (could_map(&user->maps[i], elf))
			return true;
	}
	return !user->maps_seen;
}

static bool runs_on(const struct ksym_elf *elf, const char *machine)
{
	uint16_t own = machine ? ksym_arch_from_uname(machine)->elf_machine : EM_NONE;

	return own == EM_NONE || own == elf->machine ||
	       (own == EM_X86_64 && elf->machine == EM_386) ||
	       (own == EM_386 && elf->machine == EM_X86_64) ||
	       (own == EM_AARCH64 && elf->machine == EM_ARM) ||
	       (own == EM_PPC64 && elf->machine == EM_PPC);
}

struct ksym_check_result ksym_user_check_id(const struct ksym_elf *elf,
					    const struct ksym_build_id *ran)
{
	const struct ksym_identity file = { elf->build_id, .lacks_build_id = !elf->build_id.size };

	return ksym_identity_check(&(struct ksym_identity){ *ran }, &file);
}

/* What a file system says of an open file, as far as it compares with a map record. */
struct inode {
	struct statx info;
	bool has_own_device;	 /* stat() and the record would give the same one */
	uint64_t number_mask;	 /* an overlay may tag the high bits */
	unsigned int generation; /* 0 if unknown */
};

static struct inode read_inode(int fd)
{
	struct inode inode = { .number_mask = UINT64_MAX };
	struct statfs system = { 0 };
	union {
		long room;
		unsigned int value;
	} generation = { 0 };

	statx(fd, "", AT_EMPTY_PATH,
	      STATX_INO | STATX_NLINK | STATX_MTIME | STATX_CTIME | STATX_BTIME, &inode.info);
	fstatfs(fd, &system);
	if ((uint32_t)system.f_type == OVERLAYFS_SUPER_MAGIC)
		inode.number_mask = UINT32_MAX;
	else if ((uint32_t)system.f_type != BTRFS_SUPER_MAGIC)
		inode.has_own_device = true;
	if (ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
		inode.generation = generation.value;
	return inode;
}

/* While the mapping lasts, no other file gets its inode number. */
bool ksym_user_is_mapped_inode(const struct ksym_user_map *map, int fd)
{
	struct inode inode = read_inode(fd);

	return !((map->inode ^ inode.info.stx_ino) & inode.number_mask) &&
	       (!inode.has_own_device || (map->device_major == inode.info.stx_dev_major &&
					  map->device_minor == inode.info.stx_dev_minor));
}

static uint64_t last_change(const struct statx *info, const struct ksym_elf *elf)
{
	/* Deleting a file changes its ctime, as does perf's link to it from the build-id cache. */
	bool links_changed = !info->stx_nlink || (elf->build_id.size && info->stx_nlink > 1);
	uint64_t ctime = links_changed ? 0 : KSYM_FILE_TIME(info->stx_ctime);
	uint64_t btime = info->stx_mask & STATX_BTIME ? KSYM_FILE_TIME(info->stx_btime) : 0;
	uint64_t latest = KSYM_MAX(ctime, btime);

	return KSYM_MAX(latest, KSYM_FILE_TIME(info->stx_mtime));
}

static struct ksym_check_result verify_host(const struct ksym_user_images *images, bool needs_proof)
{
	if (images->host == KSYM_MATCH_DIFFERENT)
		return REJECT("no build id was recorded, and the recording is from host %s",
			      images->facts.hostname);
	if (needs_proof && images->release == KSYM_MATCH_DIFFERENT)
		return REJECT("no build id was recorded, and the recording is from kernel %s",
			      images->facts.release);
	if (needs_proof && (images->host != KSYM_MATCH_SAME || images->release != KSYM_MATCH_SAME))
		return REJECT("no build id was recorded, nor the machine's name");
	return ACCEPT("the recording is from this machine");
}

/* With the same generation, a random number, it is the same file whatever the host is called. */
static struct ksym_check_result verify_inode(const struct ksym_user_image *user,
					     const struct ksym_user_candidate *candidate)
{
	const struct ksym_user_key *key = &user->key;
	struct inode inode = read_inode(candidate->fd);
	const struct statx *info = &inode.info;
	bool has_generations = key->inode_generation && inode.generation;
	bool same_generation = has_generations && key->inode_generation == inode.generation;
	struct ksym_check_result host = verify_host(user->images, !key->inode);

	if (!same_generation && host.trust == KSYM_TRUST_REJECTED)
		return host;
	if (key->inode && ((key->inode ^ info->stx_ino) & inode.number_mask))
		return REJECT("its inode is %" PRIu64 ", but the recorded one is %" PRIu64,
			      (uint64_t)info->stx_ino, key->inode);
	if (has_generations && !same_generation)
		return REJECT("its inode has generation %u, but the recorded one is %" PRIu64,
			      inode.generation, key->inode_generation);
	if (key->inode && !same_generation && inode.has_own_device &&
	    (key->device_major != info->stx_dev_major || key->device_minor != info->stx_dev_minor))
		return REJECT("its device is %u:%u, but the recorded one is %u:%u",
			      info->stx_dev_major, info->stx_dev_minor, key->device_major,
			      key->device_minor);
	if (!key->inode && ksym_ends_with(key->path, " (deleted)"))
		return REJECT("no build id was recorded, and the mapped file was deleted");
	if (ksym_user_is_after_mapping(user, last_change(info, candidate->elf)))
		return REJECT(
			"no build id was recorded for it, and it has changed since it was mapped");

	return ACCEPT(key->inode ? "it is the recorded inode, and has not changed since"
				 : "it has not changed since the recording");
}

static struct ksym_check_result verify_own_vdso(const struct ksym_user_images *images)
{
	if (images->facts.recorded_at && images->facts.recorded_at < ksym_boot_time() &&
	    images->host == KSYM_MATCH_SAME && images->release == KSYM_MATCH_SAME)
		return REJECT("no build id was recorded, and the machine has booted since");
	return verify_host(images, true);
}

static bool is_listed(const struct ksym_user_path *path, const struct ksym_build_id *id)
{
	ksym_vec_for_each(listed, &path->ids) {
		if (ksym_build_id_equal(listed, id))
			return true;
	}
	return false;
}

static struct ksym_error *hash_symbol(void *sum, const struct ksym_elf_symbol *symbol)
{
	/* A sum, because `strip --strip-debug` reorders the table. */
	if (symbol->type == STT_FUNC && symbol->section)
		*(uint64_t *)sum +=
			ksym_hash_bytes(symbol->name, strlen(symbol->name), symbol->value);
	return NULL;
}

struct ksym_build_id ksym_user_content_id(const struct ksym_elf *elf)
{
	uint64_t code = 0, symbols = 0;

	ksym_vec_for_each(segment, &elf->segments) {
		/* The ELF header may be mapped with the code, and `strip` changes it. */
		uint64_t start = KSYM_MAX(segment->offset, sizeof(Elf64_Ehdr));
		uint64_t end = KSYM_MIN(ksym_add_saturated(segment->offset, segment->file_size),
					elf->blob.size);

		if (is_executable(segment) && start < end)
			code = ksym_hash_bytes(elf->blob.data + start, end - start, code + start);
	}
	ksym_error_free(ksym_elf_each_symbol(elf, SHT_SYMTAB, hash_symbol, &symbols));
	return ksym_build_id_make((uint64_t[]){ htole64(code), htole64(symbols) },
				  2 * sizeof(code));
}

static struct ksym_check_result verify_content(const struct ksym_elf *elf,
					       const struct ksym_build_id *ran)
{
	struct ksym_build_id file = ksym_user_content_id(elf);
	uint64_t symbols = ksym_load_u64(file.bytes + sizeof(uint64_t), false);
	uint64_t ran_symbols = ksym_load_u64(ran->bytes + sizeof(uint64_t), false);

	if (memcmp(file.bytes, ran->bytes, sizeof(uint64_t)) != 0)
		return REJECT("its code differs from that of the file that ran");
	if (symbols && ran_symbols && symbols != ran_symbols)
		return REJECT("its symbols differ from those of the file that ran");
	return ksym_check_result_make(KSYM_TRUST_VERIFIED, "its code has the recorded hash");
}

static struct ksym_check_result verify_without_id(const struct ksym_user_image *user,
						  const struct ksym_user_candidate *candidate)
{
	const struct ksym_user_path *path = ksym_user_listed_path(user);
	const struct ksym_elf *elf = candidate->elf;
	struct ksym_build_id content = ksym_user_stored_id(user).content;
	struct ksym_check_result check;

	if (content.size)
		return verify_content(elf, &content);
	if (!runs_on(elf, user->images->facts.machine))
		return REJECT("it is for %s, but the recording is from %s",
			      ksym_arch_from_elf(elf->machine, elf->is_64)->name,
			      user->images->facts.machine);
	if (candidate->origin == KSYM_FROM_OWN_VDSO)
		return verify_own_vdso(user->images);

	if (candidate->origin != KSYM_FROM_SYMFS)
		check = verify_inode(user, candidate);
	else if (path->files > 1 || path->ids.len > 1)
		check = REJECT("several files were mapped under this name");
	else
		check = ACCEPT("no build id was recorded to compare it with");

	if (check.trust != KSYM_TRUST_REJECTED && !fits_mappings(user, elf))
		return REJECT("its code does not lie where the recorded file's did");
	if (check.trust == KSYM_TRUST_UNREFUTED && is_listed(path, &elf->build_id))
		check.trust = KSYM_TRUST_VERIFIED;
	return check;
}

static bool have_all_exited(const struct ksym_user_image *user)
{
	for (size_t i = 0; i < ksym_user_kept_maps(user); i++) {
		const struct ksym_user_process *process =
			ksym_map_get(&user->images->processes, (uint32_t)user->maps[i].pid);

		if (!process || !process->has_exited)
			return false;
	}
	return user->maps_seen;
}

bool ksym_user_listed_id_is_wrong(const struct ksym_user_image *user,
				  const struct ksym_user_candidate *candidate)
{
	const struct ksym_user_images *images = user->images;
	const struct ksym_recording_clock *clock = &images->facts.clock;
	struct ksym_build_id listed = ksym_user_recorded_id(user);
	uint64_t mtime;
	struct inode inode;

	if (candidate->origin != KSYM_FROM_MACHINE || !user->key.inode ||
	    images->host != KSYM_MATCH_SAME || images->release != KSYM_MATCH_SAME ||
	    !ksym_build_id_equal(&candidate->elf->build_id, &listed) ||
	    ksym_user_stored_id(user).build_id.size)
		return false;
	inode = read_inode(candidate->fd);
	mtime = KSYM_FILE_TIME(inode.info.stx_mtime);

	/* The file was rebuilt during the recording. */
	if (ksym_user_is_after_mapping(user, mtime))
		return clock->last_sample && mtime <= ksym_clock_latest(clock, clock->last_sample);
	/* The file was there already, but another was mapped: in a container, which has ended. */
	return inode.has_own_device && inode.info.stx_dev_major &&
	       inode.info.stx_ino != user->key.inode && (inode.info.stx_mask & STATX_BTIME) &&
	       KSYM_FILE_TIME(inode.info.stx_btime) < ksym_clock_earliest(clock, user->mapped_at) &&
	       have_all_exited(user);
}

/* On any machine, a listed id is wrong if neither the inode nor the layout is the mapped one. */
static bool is_listed_wrongly(const struct ksym_user_image *user,
			      const struct ksym_user_candidate *candidate)
{
	return !user->key.build_id.size && user->key.inode && candidate->fd >= 0 &&
	       !fits_mappings(user, candidate->elf) &&
	       read_inode(candidate->fd).info.stx_ino != user->key.inode;
}

struct ksym_check_result ksym_user_check(const struct ksym_user_image *user,
					 const struct ksym_user_candidate *candidate)
{
	struct ksym_build_id wanted = ksym_user_recorded_id(user);
	const struct ksym_elf *elf = candidate->elf;

	if (user->key.low_vdso && elf->is_64)
		return REJECT("it is the 64-bit vdso, but the process had the 32-bit one");
	if (!wanted.size)
		return verify_without_id(user, candidate);
	if (ksym_build_id_equal(&elf->build_id, &wanted) && is_listed_wrongly(user, candidate))
		return REJECT("it has the listed build id, but not the inode or the layout "
			      "of the file that was mapped");
	return ksym_user_check_id(elf, &wanted);
}
