// SPDX-License-Identifier: MIT
#include "annotate/code.h"

enum {
	MAX_FUNCTION_SIZE = 4 << 20
};

/* Leaves `out->kernel` NULL if the function lay in no kernel. */
static struct ksym_error *find_kernel(struct ksym_replay *replay, struct ksym_location start,
				      struct ksym_function_code *out)
{
	enum ksym_image_kind kind = start.image->kind;
	size_t guest_count, count;
	const int32_t *guests = ksym_replay_guests(replay, &guest_count);

	if (kind == KSYM_IMAGE_USER || kind == KSYM_IMAGE_VDSO || kind == KSYM_IMAGE_JIT)
		return NULL;
	for (size_t i = 0; i <= guest_count; i++) {
		const struct ksym_kernel_region *regions;
		struct ksym_kernel *kernel;

		KSYM_TRY(ksym_replay_kernel(replay, i ? guests[i - 1] : -1, &kernel));
		regions = ksym_kernel_regions(kernel, &count);
		for (size_t j = 0; j < count; j++) {
			if (regions[j].region.image == start.image) {
				out->kernel = kernel;
				out->time = regions[j].load_time;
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

/* Some machines keep their instructions little-endian, whatever the data is. */
static bool has_big_endian_code(const struct ksym_image_bytes *code)
{
	uint16_t machine = code->arch->elf_machine;

	return code->big_endian && machine != EM_AARCH64 && machine != EM_RISCV &&
	       !(machine == EM_ARM && code->object.elf && (code->object.elf->flags & EF_ARM_BE8));
}

struct ksym_error *ksym_function_code_read(struct ksym_replay *replay,
					   const struct ksym_hot_function *function,
					   struct ksym_function_code *out)
{
	struct ksym_location start = function->start;
	const struct ksym_elf *elf;
	struct ksym_image_bytes code;

	*out = (struct ksym_function_code){ 0 };
	if (function->size > MAX_FUNCTION_SIZE)
		return ksym_error_new("%s is larger than the limit of %d MiB", function->name,
				      MAX_FUNCTION_SIZE >> 20);
	KSYM_TRY(find_kernel(replay, start, out));
	KSYM_TRY(ksym_image_read(start.image, start.offset, &code));
	out->object = code.object;
	out->path = code.path;
	out->code = (struct ksym_code){
		.arch = code.arch,
		.big_endian = has_big_endian_code(&code),
		.elf_flags = code.object.elf ? code.object.elf->flags : 0,
		.address = out->kernel ? start.offset : out->object.address,
		.bytes = { code.bytes.data, KSYM_MIN(code.bytes.size, function->size) },
	};
	elf = code.object.elf;
	if (!elf || elf->machine != EM_ARM)
		return NULL;
	out->code.thumb = elf->is_thumb;
	KSYM_TRY(ksym_elf_each_symbol(elf, SHT_SYMTAB, mark_thumb, out));
	return ksym_elf_each_symbol(elf, SHT_DYNSYM, mark_thumb, out);
}
