// SPDX-License-Identifier: MIT
/* Whatever was parsed, its answers must be consistent. */
#include "fuzz/harness.h"
#include "kernel/data/data.h"
#include "symtab/demangle.h"

enum {
	MOST_QUESTIONS = 48
};

struct edges {
	uint64_t at[MOST_QUESTIONS];
	size_t count;
	const char *name; /* of some symbol */
};

static bool add_edges(void *context, struct ksym_image *image KSYM_UNUSED,
		      const struct ksym_symbol *symbol)
{
	struct edges *edges = context;

	if (edges->count + 3 > MOST_QUESTIONS)
		return false;
	touch(symbol->name);
	edges->name = symbol->name;
	edges->at[edges->count++] = symbol->start;
	edges->at[edges->count++] = symbol->start + symbol->size - 1;
	edges->at[edges->count++] = symbol->start + symbol->size;
	return true;
}

void question_table(const struct ksym_symtab *table)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf demangled = { 0 };
	struct edges edges = { 0 };
	struct ksym_symbol symbol;

	for (size_t i = 0; i < ksym_symtab_count(table); i++) {
		symbol = ksym_symtab_at(table, i);
		if (!add_edges(&edges, NULL, &symbol))
			break;
		ksym_demangle(symbol.name, &demangled);
	}
	for (size_t i = 0; i < edges.count; i++) {
		if (ksym_symtab_find(table, edges.at[i], &symbol))
			require(edges.at[i] - symbol.start < symbol.size);
	}
}

static void check_name(struct ksym_image *image, uint64_t offset)
{
	struct ksym_answer answer;

	require_ok(ksym_image_name(image, offset, &answer));
	require(!answer.symbol != !answer.reason);
	require(!answer.symbol || answer.offset < answer.size);
	touch(answer.symbol);
	touch(answer.section);
	touch(answer.source);
}

void question_image(struct ksym_image *image)
{
	struct edges edges = { .count = 1 };

	require_ok(ksym_image_each_symbol(image, NULL, add_edges, &edges));
	if (edges.name)
		require_ok(ksym_image_each_symbol(image, edges.name, add_edges, &edges));
	for (size_t i = 0; i < edges.count; i++)
		check_name(image, edges.at[i]);
}

static void check_address(const struct ksym_kernel *kernel, uint64_t time, uint64_t address)
{
	struct ksym_location location = ksym_kernel_locate(kernel, time, address);
	struct ksym_data_result data;

	check_name(location.image, location.offset);
	require_ok(ksym_kernel_name_data(kernel, time, address, &data));
	require_ok(ksym_data_add_member(&data));
	require(!data.symbol != !data.reason);
	touch(data.symbol);
	touch(data.member);
}

void question_kernel(struct ksym_kernel *kernel)
{
	const struct ksym_kernel_region *regions;
	struct ksym_image *const *images;
	size_t count;

	if (!succeeds(ksym_kernel_update(kernel)))
		return;
	regions = ksym_kernel_regions(kernel, &count);
	for (size_t i = 0; i < count && i < MOST_QUESTIONS; i++) {
		check_address(kernel, regions[i].load_time, regions[i].region.start);
		check_address(kernel, regions[i].load_time, regions[i].region.end - 1);
		check_address(kernel, regions[i].unload_time, regions[i].region.start);
	}

	images = ksym_kernel_images(kernel, &count);
	for (size_t i = 0; i < count && i < MOST_QUESTIONS; i++)
		question_image(images[i]);
}
