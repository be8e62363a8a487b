// SPDX-License-Identifier: MIT
/* Gives the symbols in a recording by simpleperf to the kernel and to the user images. */
#include "kernel/embedded.h"
#include "timeline/timeline.h"

static struct ksym_error *add_user_file(struct ksym_timeline *timeline,
					const struct ksym_simpleperf_file *file)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_symbol) symbols = { 0 };
	struct ksym_user_list list = {
		.path = file->path,
		.is_elf = file->type == KSYM_SIMPLEPERF_ELF,
		.at_run_time = file->type == KSYM_SIMPLEPERF_SYMBOL_MAP,
		.code_address = file->min_vaddr,
		.code_offset = file->offset,
		.has_code_offset = file->offset != KSYM_SIMPLEPERF_NO_OFFSET,
	};

	ksym_vec_for_each(from, &file->symbols) {
		struct ksym_symbol symbol = { from->name, from->address, from->size,
					      KSYM_SYMBOL_FUNCTION | KSYM_SYMBOL_SIZED };

		/* Without a size it would run on to the next function that was sampled. */
		KSYM_TRY_ALLOC(!symbol.size || ksym_vec_push(&symbols, symbol));
	}
	list.symbols = symbols.at;
	list.count = symbols.len;
	return list.count ? ksym_user_images_add_list(timeline->user_images, &list) : NULL;
}

struct ksym_error *ksym_timeline_add_simpleperf_files(struct ksym_timeline *timeline,
						      const struct ksym_simpleperf *simpleperf)
{
	ksym_vec_for_each(file, &simpleperf->files) {
		if ((*file)->type >= KSYM_SIMPLEPERF_ELF &&
		    (*file)->type <= KSYM_SIMPLEPERF_SYMBOL_MAP)
			KSYM_TRY(add_user_file(timeline, *file));
	}
	return NULL;
}

struct ksym_error *ksym_timeline_add_simpleperf_kernel(struct ksym_timeline *timeline,
						       const struct ksym_simpleperf *simpleperf)
{
	KSYM_AUTO(ksym_vec_free) KSYM_VEC(struct ksym_embedded_symbol) symbols = { 0 };
	struct ksym_kernel *host;

	ksym_vec_for_each(entry, &simpleperf->files) {
		const struct ksym_simpleperf_file *file = *entry;
		bool is_module = file->type == KSYM_SIMPLEPERF_MODULE;
		uint64_t offset = file->offset == KSYM_SIMPLEPERF_NO_OFFSET ? 0 : file->offset;

		if (!is_module && file->type != KSYM_SIMPLEPERF_KERNEL)
			continue;
		ksym_vec_for_each(from, &file->symbols) {
			struct ksym_embedded_symbol symbol = { from->name, NULL, from->address,
							       from->size };

			if (is_module) {
				symbol.module = file->path;
				symbol.address += offset - file->min_vaddr;
			}
			KSYM_TRY_ALLOC(ksym_vec_push(&symbols, symbol));
		}
	}
	KSYM_TRY(ksym_machines_modify(&timeline->machines, KSYM_HOST, &host));
	KSYM_TRY(ksym_kernel_embed_kallsyms(host, "simpleperf's kallsyms", simpleperf->kallsyms));
	return ksym_kernel_embed_symbols(host, "simpleperf's symbols", symbols.at, symbols.len);
}
