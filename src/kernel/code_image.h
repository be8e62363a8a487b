/* SPDX-License-Identifier: MIT */
/* The common part of the images of vmlinux and of modules. Offsets are run-time addresses. */
#ifndef KSYM_KERNEL_CODE_IMAGE_H
#define KSYM_KERNEL_CODE_IMAGE_H

#include "kernel/selection.h"
#include "kernel/source/kcore.h"

/* Placed sections come first, by address. */
KSYM_DEFINE_VEC(ksym_sections, struct ksym_kernel_section);

void ksym_sections_sort(struct ksym_sections *sections);

static inline const struct ksym_kernel_section *
ksym_sections_find(const struct ksym_sections *sections, uint64_t address)
{
	size_t low = 0, high = sections->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sections->at[middle].placed_by && sections->at[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < sections->at[low - 1].end ? &sections->at[low - 1] : NULL;
}

struct ksym_code_image {
	struct ksym_image image;
	const struct ksym_selection *selection;

	struct ksym_symtab *table; /* NULL: `reason` says why */
	struct ksym_sections sections;
	const char *source;
	enum ksym_trust trust;
	enum ksym_reason reason;

	struct ksym_kcore_copies copies;
};

static inline struct ksym_code_image *ksym_code_image_of(const struct ksym_image *image)
{
	return container_of(image, struct ksym_code_image, image);
}

void ksym_code_image_destroy(struct ksym_code_image *code);

/* Where no symbol of `table` covers the address, the reason is GAP. */
static inline void ksym_code_image_name_in(const struct ksym_code_image *code,
					   const struct ksym_symtab *table, uint64_t address,
					   struct ksym_answer *answer)
{
	const struct ksym_kernel_section *section = ksym_sections_find(&code->sections, address);

	if (section && *section->name)
		answer->section = section->name;
	if (!table) {
		answer->reason = code->reason;
		return;
	}
	answer->source = code->source;
	answer->trust = code->trust;
	ksym_answer_from_symtab(answer, table, address, KSYM_REASON_GAP);
}

/* For struct ksym_image_ops. */
void ksym_code_image_name(const struct ksym_image *image, uint64_t address,
			  struct ksym_answer *answer);

/* Adds the end of each placed section as a limit. */
struct ksym_error *ksym_code_image_limit(const struct ksym_code_image *code,
					 struct ksym_symtab_builder *builder);

/* Turns a failure to build the table into the answers' reason; returns only ENOMEM. */
struct ksym_error *ksym_code_image_set_load_error(struct ksym_code_image *code,
						  struct ksym_error *failure);

bool ksym_is_code_section(const struct ksym_elf_section *section);
/* Adds the symbol at `address`, unless it is of a kind that names nothing. */
struct ksym_error *ksym_add_elf_symbol(struct ksym_symtab_builder *builder,
				       const struct ksym_elf_symbol *symbol, uint64_t address,
				       bool is_code);
struct ksym_error *ksym_add_entry(struct ksym_symtab_builder *builder,
				  const struct ksym_symlist *symlist,
				  const struct ksym_entry *entry, uint64_t address);

/* The `source` of answers from a snapshot's list. Returns NULL when memory is short. */
const char *ksym_snapshot_source(struct ksym_file_cache *file_cache,
				 const struct ksym_symlist *symlist);

#endif
