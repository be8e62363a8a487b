// SPDX-License-Identifier: MIT
#include "kernel/data/bases.h"

#include "kernel/source/kcore.h"

enum {
	MAX_CPUS = 1 << 16,
	PAGE_STRUCT_SIZE = 64, /* the least on a 64-bit kernel */
};

/* The size of x86-64's vmalloc area with four levels of page tables; with five it is larger. */
#define VMALLOC_SIZE (UINT64_C(32) << 40)

struct reader {
	const struct ksym_kernel_memory *memory;
	struct ksym_kcore_words kcore;
	struct ksym_symlist *out;
};

/* An element of an array of longs. */
static bool read_long(const struct reader *reader, uint64_t array, uint64_t index, uint64_t *value)
{
	size_t size = reader->kcore.long_size;

	return array && ksym_kcore_word(&reader->kcore, array + index * size, size, value);
}

static uint64_t find(const struct reader *reader, const char *name)
{
	return reader->memory->find(reader->memory->context, name);
}

static struct ksym_error *add(struct reader *reader, const char *name, uint64_t value, uint32_t cpu)
{
	return ksym_symlist_add(reader->out, &reader->out->bases, name, strlen(name),
				(struct ksym_entry){ value, cpu });
}

/* The entry of a CPU that is not possible keeps its value from early boot. */
static struct ksym_error *read_cpus(struct reader *reader)
{
	uint64_t offsets = find(reader, "__per_cpu_offset"), ids = find(reader, "nr_cpu_ids");
	uint64_t possible = find(reader, "__cpu_possible_mask"), bits = 8 * reader->kcore.long_size;
	uint64_t count, mask, offset;

	if (!ids || !ksym_kcore_word(&reader->kcore, ids, sizeof(uint32_t), &count) ||
	    count > MAX_CPUS)
		return NULL;
	for (uint32_t cpu = 0; cpu < count; cpu++) {
		if (read_long(reader, possible, cpu / bits, &mask) && (mask >> cpu % bits & 1) &&
		    read_long(reader, offsets, cpu, &offset) && offset)
			KSYM_TRY(add(reader, "__per_cpu_offset", offset, cpu));
	}
	return NULL;
}

struct ksym_error *ksym_bases_read(const struct ksym_kernel_memory *memory,
				   struct ksym_symlist *out)
{
	static const char *const names[] = { "page_offset_base", "high_memory", "vmalloc_base",
					     "vmemmap_base", "max_pfn" };
	KSYM_AUTO(ksym_kcore_words_close) struct ksym_kcore_words kcore = { .fd = -1 };
	struct reader reader = { memory, .out = out };
	uint64_t value;

	KSYM_TRY(ksym_kcore_words_open(memory->kcore, &kcore));
	if (!kcore.long_size)
		return NULL;
	reader.kcore = kcore;
	KSYM_TRY(read_cpus(&reader));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (read_long(&reader, find(&reader, names[i]), 0, &value))
			KSYM_TRY(add(&reader, names[i], value, 0));
	}
	ksym_symlist_sort(out);
	return NULL;
}

static int compare_cpus(const void *left, const void *right)
{
	const struct ksym_cpu_base *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start) ?: KSYM_COMPARE(a->cpu, b->cpu);
}

struct ksym_bases *ksym_bases_new(const struct ksym_symlist *list, uint64_t per_cpu_start,
				  uint64_t address_mask)
{
	struct ksym_bases *bases = malloc(sizeof(*bases) + list->bases.len * sizeof(*bases->cpus));

	if (!bases)
		return NULL;
	*bases = (struct ksym_bases){
		.direct_map = ksym_symlist_find(list, &list->bases, "page_offset_base"),
		.direct_map_end = ksym_symlist_find(list, &list->bases, "high_memory"),
		.vmalloc = ksym_symlist_find(list, &list->bases, "vmalloc_base"),
		.page_array = ksym_symlist_find(list, &list->bases, "vmemmap_base"),
		.pages = ksym_symlist_find(list, &list->bases, "max_pfn"),
	};
	ksym_vec_for_each(entry, &list->bases) {
		if (entry->size < MAX_CPUS &&
		    ksym_streq(ksym_symlist_name(list, entry), "__per_cpu_offset"))
			bases->cpus[bases->cpu_count++] =
				(struct ksym_cpu_base){ (entry->address + per_cpu_start) &
								address_mask,
							entry->address, (int32_t)entry->size };
	}
	ksym_sort(bases->cpus, bases->cpu_count, sizeof(*bases->cpus), compare_cpus);
	return bases;
}

const struct ksym_cpu_base *ksym_bases_cpu(const struct ksym_bases *bases, uint64_t address)
{
	size_t above = ksym_upper_bound_keyed(bases->cpus, bases->cpu_count, sizeof(*bases->cpus),
					      address);

	return above ? &bases->cpus[above - 1] : NULL;
}

enum ksym_memory ksym_bases_memory(const struct ksym_bases *bases, uint64_t address)
{
	if (bases->direct_map && address >= bases->direct_map && address < bases->direct_map_end)
		return KSYM_MEMORY_DIRECT_MAP;
	if (bases->page_array && (address - bases->page_array) / PAGE_STRUCT_SIZE < bases->pages)
		return KSYM_MEMORY_PAGE_ARRAY;
	if (bases->vmalloc && address - bases->vmalloc < VMALLOC_SIZE)
		return KSYM_MEMORY_VMALLOC;
	return KSYM_MEMORY_UNKNOWN;
}
