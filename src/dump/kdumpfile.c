// SPDX-License-Identifier: MIT
#include "dump/kdumpfile.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>

#include "base/file.h"
#include "base/unpack.h"
#include "dump/flattened.h"
#include "dump/truncation.h"

#define VMCOREINFO_ATTR "linux.vmcoreinfo.raw"

/* clang-format off */
#define FUNCTIONS(each) \
	each(kdump_new) each(kdump_free) each(kdump_open_fdset) each(kdump_get_err) \
	each(kdump_get_attr) each(kdump_set_attr) each(kdump_read) \
	each(kdump_blob_size) each(kdump_blob_pin) each(kdump_blob_unpin) \
	each(kdump_blob_new_dup) each(kdump_bmp_find_set) each(kdump_bmp_find_clear) \
	each(kdump_get_addrxlat) each(addrxlat_fulladdr_conv) \
	each(addrxlat_ctx_decref) each(addrxlat_sys_decref)
/* clang-format on */

struct ksym_kdumpfile {
#define DECLARE(name) __typeof__(name) *name;
	struct {
		FUNCTIONS(DECLARE)
	} call;
	int fd;
	struct ksym_lost_ranges lost;
	kdump_ctx_t *physical, *virtual;
	addrxlat_ctx_t *translator;
	addrxlat_sys_t *tables;
	struct ksym_dump_memory memory;
	kdump_addr_t run_end; /* of the pages that the search is in */
};

/* The library stays loaded: those behind it do not all survive being unloaded. */
static bool load_library(struct ksym_kdumpfile *file)
{
	void *handle = dlopen(KSYM_KDUMPFILE_SONAME, RTLD_LAZY | RTLD_NODELETE);
	bool loaded = true;

	if (!handle)
		return false;
#define LOAD(name) loaded &= (file->call.name = dlsym(handle, #name)) != NULL;
	FUNCTIONS(LOAD)
	dlclose(handle);
	return loaded;
}

static bool get(struct ksym_kdumpfile *file, kdump_ctx_t *context, const char *key,
		kdump_attr_type_t type, kdump_attr_value_t *out)
{
	kdump_attr_t attr;

	if (file->call.kdump_get_attr(context, key, &attr) != KDUMP_OK || attr.type != type)
		return false;
	*out = attr.val;
	return true;
}

static bool set_number(struct ksym_kdumpfile *file, kdump_ctx_t *context, const char *key,
		       uint64_t number)
{
	return file->call.kdump_set_attr(context, key,
					 &(kdump_attr_t){ KDUMP_NUMBER, { .number = number } }) ==
	       KDUMP_OK;
}

/* `arch` may be NULL. It must be set first, since the registers are read as the file is opened. */
static struct ksym_error *new_context(struct ksym_kdumpfile *file, const char *arch,
				      kdump_ctx_t **context)
{
	kdump_status status;
	const char *cause;

	if (*context)
		file->call.kdump_free(*context);
	KSYM_TRY_ALLOC(*context = file->call.kdump_new());
	/* A file that is cut short would raise SIGBUS. */
	set_number(file, *context, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER);
	if (arch)
		file->call.kdump_set_attr(*context, KDUMP_ATTR_ARCH_NAME,
					  &(kdump_attr_t){ KDUMP_STRING, { .string = arch } });
	status = file->call.kdump_open_fdset(*context, 1, &file->fd);
	if (status == KDUMP_OK)
		return NULL;
	cause = file->call.kdump_get_err(*context) ?: "unknown format";
	/* The message starts with the library's own name for the file. */
	if (ksym_starts_with(cause, "Cannot set file.") && strstr(cause, ": "))
		cause = strstr(cause, ": ") + 2;
	return ksym_error_new("not a memory dump that libkdumpfile can read: %s", cause);
}

static bool is_compressed(int fd)
{
	uint8_t start[16];
	ssize_t size = pread(fd, start, sizeof(start), 0);

	return size > 0 && ksym_is_packed(start, (size_t)size);
}

static struct ksym_error *reassemble(struct ksym_kdumpfile *file)
{
	const char *dir = secure_getenv("TMPDIR") ?: "/var/tmp";
	KSYM_AUTO(ksym_closep) int flattened = file->fd;

	file->fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return ksym_error_os(errno, "it is flattened, and needs a temporary copy in %s",
				     dir);
	return ksym_dump_reassemble(flattened, file->fd);
}

struct ksym_error *ksym_kdumpfile_open(const char *path, struct ksym_kdumpfile **out)
{
	KSYM_AUTO(ksym_kdumpfile_closep) struct ksym_kdumpfile *file = calloc(1, sizeof(*file));
	kdump_attr_value_t page_size;
	struct ksym_error *err;

	KSYM_TRY_ALLOC(file);
	file->fd = -1;
	KSYM_TRY(ksym_file_open(path, 0, &file->fd, NULL));
	if (is_compressed(file->fd))
		return ksym_error_new("it is compressed as a whole; unpack it first");
	if (!load_library(file))
		return ksym_error_coded(ENOSYS, "reading a dump needs %s; install libkdumpfile",
					KSYM_KDUMPFILE_SONAME);
	err = new_context(file, NULL, &file->physical);
	if (err && ksym_dump_is_flattened(file->fd)) {
		KSYM_TRY(ksym_error_only_nomem(err));
		KSYM_TRY(reassemble(file));
		err = new_context(file, NULL, &file->physical);
	}
	KSYM_TRY(err);
	KSYM_TRY(ksym_lost_ranges_read(file->fd, &file->lost));
	/* An ELF file does not say, where the architecture has several. */
	if (!get(file, file->physical, KDUMP_ATTR_PAGE_SIZE, KDUMP_NUMBER, &page_size))
		set_number(file, file->physical, KDUMP_ATTR_PAGE_SIZE, KSYM_DUMP_PAGE);
	*out = KSYM_TAKE(file);
	return NULL;
}

static void drop_translation(struct ksym_kdumpfile *file)
{
	if (file->tables)
		file->call.addrxlat_sys_decref(KSYM_TAKE(file->tables));
	if (file->translator)
		file->call.addrxlat_ctx_decref(KSYM_TAKE(file->translator));
	if (file->virtual)
		file->call.kdump_free(KSYM_TAKE(file->virtual));
}

void ksym_kdumpfile_close(struct ksym_kdumpfile *file)
{
	drop_translation(file);
	if (file->physical)
		file->call.kdump_free(file->physical);
	ksym_closep(&file->fd);
	ksym_vec_free(&file->lost);
	free(file);
}

bool ksym_kdumpfile_is_cut_short(const struct ksym_kdumpfile *file)
{
	return file->lost.len;
}

bool ksym_kdumpfile_note(struct ksym_kdumpfile *file, struct ksym_vmcoreinfo *out)
{
	kdump_attr_value_t note;

	if (!get(file, file->physical, VMCOREINFO_ATTR, KDUMP_BLOB, &note) ||
	    !file->call.kdump_blob_size(note.blob))
		return false;
	snprintf(out->text, sizeof(out->text), "%.*s",
		 (int)KSYM_MIN(file->call.kdump_blob_size(note.blob), sizeof(out->text) - 1),
		 (const char *)file->call.kdump_blob_pin(note.blob));
	file->call.kdump_blob_unpin(note.blob);
	return *out->text;
}

static bool read_physical(struct ksym_kdumpfile *file, uint64_t address, void *out, size_t size)
{
	return !ksym_is_lost(&file->lost, address, size) &&
	       file->call.kdump_read(file->physical, KDUMP_MACHPHYSADDR, address, out, &size) ==
		       KDUMP_OK;
}

/* Moves `*address` to the next run of pages that the file holds. */
static bool next_run(struct ksym_kdumpfile *file, uint64_t *address)
{
	kdump_attr_value_t pages, shift;
	kdump_addr_t first, end;

	if (!get(file, file->physical, KDUMP_ATTR_FILE_PAGEMAP, KDUMP_BITMAP, &pages) ||
	    !get(file, file->physical, KDUMP_ATTR_PAGE_SHIFT, KDUMP_NUMBER, &shift))
		return false;
	first = *address >> shift.number;
	if (file->call.kdump_bmp_find_set(pages.bitmap, &first) != KDUMP_OK)
		return false;
	end = first;
	if (file->call.kdump_bmp_find_clear(pages.bitmap, &end) != KDUMP_OK)
		return false;
	/* Where segments overlap, as after `dump-guest-memory -p`, it may find no length. */
	file->run_end = KSYM_MAX(end, first + 1) << shift.number;
	*address = KSYM_MAX(*address, first << shift.number);
	return *address < file->run_end;
}

/* Since Linux 4.13 the text has a page of its own, so the start of each page is enough. */
bool ksym_kdumpfile_search(struct ksym_kdumpfile *file, uint64_t *address,
			   struct ksym_vmcoreinfo *out)
{
	static const char start[] = "OSRELEASE=";
	bool found = false;

	for (; !found && (*address < file->run_end || next_run(file, address));
	     *address += KSYM_DUMP_PAGE) {
		/* The rest of a run that cannot be read is past the end of the file. */
		if (!read_physical(file, *address, out->text, strlen(start)))
			*address = file->run_end - KSYM_DUMP_PAGE;
		else
			found = !memcmp(out->text, start, strlen(start)) &&
				read_physical(file, *address, out->text, sizeof(out->text));
	}
	out->text[sizeof(out->text) - 1] = '\0';
	return found;
}

bool ksym_kdumpfile_pc(struct ksym_kdumpfile *file, unsigned int cpu, uint64_t *out)
{
	static const char *const names[] = { "rip", "eip", "pc" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		kdump_attr_value_t value;
		char key[32];

		snprintf(key, sizeof(key), "cpu.%u.reg.%s", cpu, names[i]);
		if (get(file, file->virtual, key, KDUMP_NUMBER, &value)) {
			*out = value.number;
			return true;
		}
	}
	return false;
}

/* Page by page: libkdumpfile would translate once for each block of the file, which may be larger.
 */
static bool read_virtual(struct ksym_dump_memory *memory, uint64_t address, void *out, size_t size)
{
	struct ksym_kdumpfile *file = container_of(memory, struct ksym_kdumpfile, memory);

	for (size_t done = 0, step; done < size; done += step) {
		addrxlat_fulladdr_t at = { address + done, ADDRXLAT_KVADDR };

		step = KSYM_MIN(size - done, KSYM_DUMP_PAGE - at.addr % KSYM_DUMP_PAGE);
		if (file->call.addrxlat_fulladdr_conv(&at, ADDRXLAT_MACHPHYSADDR, file->translator,
						      file->tables) != ADDRXLAT_OK ||
		    !read_physical(file, at.addr, (char *)out + done, step))
			return false;
	}
	return true;
}

/* For a file in which libkdumpfile sees no architecture, as in QEMU's compressed ones. */
static const char *arch_by_text(struct ksym_kdumpfile *file, const char *vmcoreinfo)
{
	static const struct {
		const char *key, *arch;
	} signs[] = {
		{ "NUMBER(phys_base)=", KDUMP_ARCH_X86_64 },
		{ "NUMBER(kimage_voffset)=", KDUMP_ARCH_AARCH64 },
		{ "SYMBOL(lowcore_ptr)=", KDUMP_ARCH_S390X },
		{ "SYMBOL(vmemmap_list)=", KDUMP_ARCH_PPC64 },
		{ "CONFIG_X86_PAE=", KDUMP_ARCH_IA32 },
	};
	kdump_attr_value_t known;

	if (get(file, file->physical, KDUMP_ATTR_ARCH_NAME, KDUMP_STRING, &known))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (strstr(vmcoreinfo, signs[i].key))
			return signs[i].arch;
	return NULL;
}

/* The text sets the kernel's page size, but the file must still be read in blocks of its own. */
static bool set_text(struct ksym_kdumpfile *file, kdump_blob_t *text)
{
	kdump_attr_value_t block, page;

	if (file->call.kdump_set_attr(file->virtual, VMCOREINFO_ATTR,
				      &(kdump_attr_t){ KDUMP_BLOB, { .blob = text } }) !=
		    KDUMP_OK ||
	    !get(file, file->physical, KDUMP_ATTR_PAGE_SHIFT, KDUMP_NUMBER, &block) ||
	    !get(file, file->virtual, KDUMP_ATTR_PAGE_SHIFT, KDUMP_NUMBER, &page))
		return false;
	return page.number == block.number ||
	       (set_number(file, file->virtual, KDUMP_ATTR_PAGE_SHIFT, block.number) &&
		set_number(file, file->virtual, KDUMP_ATTR_XLAT_FORCE ".page_shift", page.number));
}

/* A new context each time, since one keeps what it has learnt from an earlier text. */
struct ksym_error *ksym_kdumpfile_memory(struct ksym_kdumpfile *file, const char *vmcoreinfo,
					 struct ksym_dump_memory **out)
{
	kdump_attr_t os = { KDUMP_STRING, { .string = "linux" } };
	kdump_attr_value_t word, order, arch;
	kdump_blob_t *text;

	drop_translation(file);
	KSYM_TRY(new_context(file, arch_by_text(file, vmcoreinfo), &file->virtual));
	if (!get(file, file->virtual, KDUMP_ATTR_ARCH_NAME, KDUMP_STRING, &arch) ||
	    !get(file, file->virtual, KDUMP_ATTR_PTR_SIZE, KDUMP_NUMBER, &word) ||
	    !get(file, file->virtual, KDUMP_ATTR_BYTE_ORDER, KDUMP_NUMBER, &order))
		return ksym_error_new("libkdumpfile does not know its architecture");
	KSYM_TRY_ALLOC(text = file->call.kdump_blob_new_dup(vmcoreinfo, strlen(vmcoreinfo)));
	if (!set_text(file, text) ||
	    file->call.kdump_set_attr(file->virtual, KDUMP_ATTR_OSTYPE, &os) != KDUMP_OK ||
	    file->call.kdump_get_addrxlat(file->virtual, &file->translator, &file->tables) !=
		    KDUMP_OK)
		return ksym_error_new("libkdumpfile cannot translate its kernel's addresses: %s",
				      file->call.kdump_get_err(file->virtual) ?: "no page size");
	file->memory = (struct ksym_dump_memory){ read_virtual, word.number == 4 ? 4 : 8,
						  (order.number == KDUMP_BIG_ENDIAN) !=
							  KSYM_HOST_BIG_ENDIAN };
	*out = &file->memory;
	return NULL;
}
