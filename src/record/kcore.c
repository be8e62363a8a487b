// SPDX-License-Identifier: MIT
#include "record/kcore.h"

#include <fcntl.h>
#include <gelf.h>

#include "base/outfile.h"
#include "symtab/kallsyms.h"

enum {
	MAX_SEGMENTS = 4096,
	/* No function is this long, so a wider gap between symbols holds no code. */
	MAX_GAP = 256 << 10,
	COPY_STEP = 1 << 20,
};

KSYM_DEFINE_CLEANUP(Elf, elf_end);

struct copy {
	int kcore;
	Elf *elf;
	KSYM_VEC(GElf_Phdr) wanted; /* `p_offset` is that in /proc/kcore */
};

static void free_copy(struct copy *copy)
{
	elf_end(copy->elf);
	ksym_closep(&copy->kcore);
	ksym_vec_free(&copy->wanted);
}

static struct ksym_error *open_kcore(const struct ksym_system *system, struct copy *copy)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/kcore", system->procfs);

	KSYM_TRY_ALLOC(path);
	copy->kcore = open(path, O_RDONLY | O_CLOEXEC);
	if (copy->kcore < 0)
		return ksym_error_os(errno,
				     "--kcore needs root, and a kernel that has %s and is not "
				     "locked down",
				     path);
	elf_version(EV_CURRENT);
	copy->elf = elf_begin(copy->kcore, ELF_C_READ, NULL);
	if (!gelf_getphdr(copy->elf, 0, &(GElf_Phdr){ 0 }))
		return ksym_error_new("%s: %s", path, elf_errmsg(-1));
	return NULL;
}

static struct ksym_error *want_range(struct copy *copy, uint64_t start, uint64_t end)
{
	GElf_Phdr part;

	for (int i = 0; gelf_getphdr(copy->elf, i, &part); i++) {
		uint64_t skipped = start - part.p_vaddr;

		if (part.p_type != PT_LOAD || skipped >= part.p_filesz)
			continue;
		part.p_offset += skipped;
		part.p_vaddr = start;
		part.p_paddr = 0;
		part.p_filesz = part.p_memsz = KSYM_MIN(end - start, part.p_filesz - skipped);
		if (copy->wanted.len == MAX_SEGMENTS)
			return ksym_error_new("the kernel's code lies in too many places");
		KSYM_TRY_ALLOC(ksym_vec_push(&copy->wanted, part));
		break;
	}
	return NULL;
}

KSYM_DEFINE_VEC(addresses, uint64_t);

static struct ksym_error *add_if_code(void *context, const struct ksym_kallsyms_line *line)
{
	struct addresses *code = context;

	KSYM_TRY_ALLOC(!strchr("tTwW", line->type) || ksym_vec_push(code, line->address));
	return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Each run of code symbols, in whole pages, with room for the body of its last function. */
static struct ksym_error *choose_ranges(struct copy *copy, const struct ksym_blob *kallsyms)
{
	KSYM_AUTO(ksym_vec_free) struct addresses code = { 0 };
	struct ksym_kallsyms_reader reader = { add_if_code, &code };
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), start = 0, last = 0;

	KSYM_TRY(ksym_kallsyms_parse(kallsyms->data, kallsyms->size, "/proc/kallsyms", &reader));
	ksym_vec_sort(&code, compare_addresses);
	ksym_vec_for_each(address, &code) {
		if (start && *address - last > MAX_GAP) {
			KSYM_TRY(want_range(copy, start, ksym_align_up(last + MAX_GAP / 4, page)));
			start = 0;
		}
		start = start ? start : *address & ~(page - 1);
		last = *address;
	}
	return start ? want_range(copy, start, ksym_align_up(last + MAX_GAP / 4, page)) : NULL;
}

/* Leaves the file's position at the first segment. The segments follow each other without gaps. */
static struct ksym_error *write_headers(const struct copy *copy, const struct ksym_outfile *file)
{
	KSYM_AUTO(elf_endp) Elf *elf = elf_begin(file->fd, ELF_C_WRITE, NULL);
	uint64_t start = ksym_align_up(sizeof(GElf_Ehdr) + copy->wanted.len * sizeof(GElf_Phdr),
				       (uint64_t)sysconf(_SC_PAGESIZE));
	uint64_t offset = start;
	GElf_Ehdr ehdr;
	bool ok = gelf_getehdr(copy->elf, &ehdr) && gelf_newehdr(elf, gelf_getclass(copy->elf)) &&
		  gelf_update_ehdr(elf, &ehdr) && gelf_newphdr(elf, copy->wanted.len);

	for (size_t i = 0; ok && i < copy->wanted.len; i++) {
		GElf_Phdr moved = copy->wanted.at[i];

		moved.p_offset = offset;
		offset += moved.p_filesz;
		ok = gelf_update_phdr(elf, (int)i, &moved);
	}
	if (!ok || elf_update(elf, ELF_C_WRITE) < 0)
		return ksym_error_new("%s: %s", file->path, elf_errmsg(-1));
	return lseek(file->fd, (off_t)start, SEEK_SET) < 0 ? ksym_error_os(errno, "%s", file->path)
							   : NULL;
}

static struct ksym_error *open_part(struct ksym_outfile *file, const char *directory,
				    const char *name)
{
	KSYM_AUTO(ksym_freep) char *path = ksym_format("%s/%s", directory, name);

	KSYM_TRY_ALLOC(path);
	return ksym_outfile_replace(file, path, 0400);
}

static struct ksym_error *write_kcore(const struct copy *copy, const char *directory)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf bytes = { 0 };

	KSYM_TRY(open_part(&file, directory, "kcore"));
	KSYM_TRY(write_headers(copy, &file));
	KSYM_TRY_ALLOC(ksym_buf_reserve(&bytes, COPY_STEP));
	ksym_vec_for_each(segment, &copy->wanted) {
		for (uint64_t done = 0; done < segment->p_filesz;) {
			ssize_t size =
				pread(copy->kcore, bytes.data,
				      KSYM_MIN(segment->p_filesz - done, (uint64_t)COPY_STEP),
				      (off_t)(segment->p_offset + done));

			if (size <= 0)
				return ksym_error_os(size ? errno : EIO, "cannot read kcore");
			done += bytes.len = (size_t)size;
			KSYM_TRY(ksym_outfile_drain(&file, &bytes));
		}
	}
	return ksym_outfile_commit(&file);
}

static struct ksym_error *write_text(const char *directory, const char *name,
				     const struct ksym_blob *text)
{
	KSYM_AUTO(ksym_outfile_discard) struct ksym_outfile file = { 0 };

	KSYM_TRY(open_part(&file, directory, name));
	KSYM_TRY(ksym_write_all(file.fd, file.path, text->data, text->size));
	return ksym_outfile_commit(&file);
}

struct ksym_error *ksym_kcore_copy(const struct ksym_system *system, const char *directory)
{
	KSYM_AUTO(ksym_freep) char *kcore_dir = ksym_format("%s/kcore_dir", directory);
	KSYM_AUTO(ksym_blob_free) struct ksym_blob kallsyms = { 0 };
	KSYM_AUTO(ksym_blob_free) struct ksym_blob modules = { 0 };
	KSYM_AUTO(free_copy) struct copy copy = { .kcore = -1 };

	KSYM_TRY_ALLOC(kcore_dir);
	KSYM_TRY(open_kcore(system, &copy));
	KSYM_TRY(ksym_load_text(&kallsyms, "%s/kallsyms", system->procfs));
	ksym_error_free(ksym_load_text(&modules, "%s/modules",
				       system->procfs)); /* a kernel may have none */
	KSYM_TRY(choose_ranges(&copy, &kallsyms));
	if (!copy.wanted.len)
		return ksym_error_new(
			"no segment of /proc/kcore holds the code that kallsyms lists");

	if (mkdir(kcore_dir, 0700))
		return ksym_error_os(errno, "%s", kcore_dir);
	KSYM_TRY(write_text(kcore_dir, "kallsyms", &kallsyms));
	KSYM_TRY(write_text(kcore_dir, "modules", &modules));
	return write_kcore(&copy, kcore_dir);
}
