// SPDX-License-Identifier: MIT
#include "annotate/code.h"

#include "annotate/kcore.h"
#include "space/object.h"

enum {
	MAX_FUNCTION_SIZE = 4 << 20
};

/* Leaves `out->kernel` NULL if the function lay in no kernel. */
static struct ksym_error *find_kernel(struct ksym_timeline *timeline, struct ksym_location start,
				      struct ksym_function_code *out)
{
	enum ksym_image_kind kind = start.image->kind;
	size_t guest_count, count;
	const int32_t *guests = ksym_timeline_guests(timeline, &guest_count);

	if (kind == KSYM_IMAGE_USER || kind == KSYM_IMAGE_VDSO || kind == KSYM_IMAGE_JIT)
		return NULL;
	for (size_t i = 0; i <= guest_count; i++) {
		const struct ksym_kernel_region *regions;
		struct ksym_kernel *kernel;

		KSYM_TRY(ksym_timeline_kernel(timeline, i ? guests[i - 1] : -1, &kernel));
		regions = ksym_kernel_regions(kernel, &count);
		for (size_t j = 0; j < count; j++) {
			if (regions[j].region.image == start.image) {
				out->kernel = kernel;
				out->time = regions[j].born;
				return NULL;
			}
		}
	}
	return NULL;
}

static struct ksym_error *mark_thumb(void *context, const struct ksym_elf_symbol *symbol)
{
	struct ksym_function_code *code = context;

	if (symbol->type == STT_FUNC && symbol->value == (code->object.address | 1) &&
	    (!code->object.section || symbol->section == code->object.section))
		code->code.thumb = true;
	return NULL;
}

static struct ksym_error *read_file(const struct ksym_hot_function *function,
				    struct ksym_function_code *out)
{
	struct ksym_object object;
	const struct ksym_elf *elf;
	struct ksym_bytes bytes;

	KSYM_TRY(ksym_image_object(function->start.image, function->start.offset, KSYM_OBJECT_CODE,
				   &object));
	elf = object.elf;
	bytes = ksym_object_bytes(&object);
	if (!bytes.size)
		return ksym_error_new("%s does not hold the instructions", elf->path);

	out->object = object;
	out->origin = elf->path;
	out->code.arch = ksym_arch_from_elf(elf->machine, elf->is_64);
	out->code.big_endian = elf->big_endian;
	out->code.address = out->kernel ? function->start.offset : object.address;
	out->code.bytes = (struct ksym_bytes){ bytes.data, KSYM_MIN(bytes.size, function->size) };
	if (elf->machine != EM_ARM)
		return NULL;
	out->code.big_endian &= !(elf->flags & EF_ARM_BE8);
	KSYM_TRY(ksym_elf_each_symbol(elf, SHT_SYMTAB, mark_thumb, out));
	return ksym_elf_each_symbol(elf, SHT_DYNSYM, mark_thumb, out);
}

static struct ksym_error *read_kcore(const char *path, const struct ksym_hot_function *function,
				     struct ksym_function_code *out)
{
	uint8_t *bytes = ksym_arena_alloc(&out->arena, function->size);

	KSYM_TRY_ALLOC(bytes);
	KSYM_TRY(ksym_kcore_read(path, function->start.offset, bytes, function->size,
				 &out->code.big_endian));
	out->origin = path;
	out->code.arch = ksym_kernel_identity(out->kernel)->arch;
	out->code.address = function->start.offset;
	out->code.bytes = (struct ksym_bytes){ bytes, function->size };
	return NULL;
}

/* The copy was taken once, so it cannot show code that came or went during the recording. */
static struct ksym_error *read_recorded_kcore(struct ksym_timeline *timeline,
					      const struct ksym_hot_function *function,
					      struct ksym_function_code *out)
{
	const char *folder = ksym_timeline_kcore_dir(timeline), *path;
	struct ksym_kernel *host;

	KSYM_TRY(ksym_timeline_kernel(timeline, -1, &host));
	if (!folder || out->kernel != host || out->time ||
	    ksym_kernel_locate(host, KSYM_TIME_END, function->start.offset).image !=
		    function->start.image)
		return NULL;
	KSYM_TRY_ALLOC(path = ksym_arena_printf(&out->arena, "%s/kcore", folder));
	return read_kcore(path, function, out);
}

/* Since the recording, the code may have been unloaded, and its addresses reused. */
static struct ksym_error *read_live_kcore(const struct ksym_hot_function *function,
					  struct ksym_kernel **live, struct ksym_function_code *out)
{
	static const struct ksym_sources this_machine;
	static const struct ksym_kernel_facts no_recording = { KSYM_KERNEL_STANDALONE };
	const struct ksym_image *recorded = function->start.image;
	struct ksym_answer answer;
	struct ksym_location now;

	if (!*live)
		KSYM_TRY(ksym_kernel_new(&this_machine, &no_recording, live));
	KSYM_TRY(ksym_kernel_settle(*live));
	now = ksym_kernel_locate(*live, KSYM_TIME_END, function->start.offset);
	KSYM_TRY(ksym_image_name(now.image, now.offset, &answer));
	if (!answer.symbol || answer.offset || !ksym_streq(answer.symbol, function->symbol) ||
	    (recorded->build_id.size && now.image->build_id.size &&
	     !ksym_build_id_equal(&recorded->build_id, &now.image->build_id)))
		return ksym_error_new("the running kernel no longer has that code");
	return read_kcore("/proc/kcore", function, out);
}

static struct ksym_error *read_kernel_code(struct ksym_timeline *timeline,
					   const struct ksym_hot_function *function,
					   struct ksym_kernel **live,
					   struct ksym_function_code *out)
{
	KSYM_AUTO(ksym_error_freep) struct ksym_error *copy_failure = NULL, *file_failure = NULL;
	struct ksym_error *err;

	copy_failure = read_recorded_kcore(timeline, function, out);
	if (copy_failure)
		ksym_warn(ksym_timeline_sources(timeline)->notes, "%s",
			  ksym_error_message(copy_failure));
	if (out->origin)
		return NULL;

	file_failure = read_file(function, out);
	if (!file_failure || !ksym_kernel_identity(out->kernel)->running)
		return KSYM_TAKE(file_failure);
	err = read_live_kcore(function, live, out);
	return err ? ksym_error_wrap(err, "%s; nor can kcore serve",
				     ksym_error_message(file_failure))
		   : NULL;
}

struct ksym_error *ksym_function_code_read(struct ksym_timeline *timeline,
					   const struct ksym_hot_function *function,
					   struct ksym_kernel **live,
					   struct ksym_function_code *out)
{
	if (function->size > MAX_FUNCTION_SIZE)
		return ksym_error_new("%s is larger than the limit of %d MiB", function->name,
				      MAX_FUNCTION_SIZE >> 20);
	KSYM_TRY(find_kernel(timeline, function->start, out));
	KSYM_TRY(out->kernel ? read_kernel_code(timeline, function, live, out)
			     : read_file(function, out));

	/* These two keep their instructions little-endian, whatever the data is. */
	if (out->code.arch->elf_machine == EM_AARCH64 || out->code.arch->elf_machine == EM_RISCV)
		out->code.big_endian = false;
	return NULL;
}

void ksym_function_code_free(struct ksym_function_code *code)
{
	ksym_arena_free(&code->arena);
}
