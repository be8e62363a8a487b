// SPDX-License-Identifier: MIT
/*
 * libksym beside what most tracing tools do: sscanf and qsort to load, bsearch to look up. Both
 * must find the same symbols. Prints the median seconds: two for loading, then two for lookups.
 *
 * usage: bench_kallsyms FILE
 */
#include <inttypes.h>

#include "base/hash.h"
#include "base/vec.h"
#include "ksym.h"

enum {
	ROUNDS = 11,
	LOOKUPS = 2000000
};

struct plain_symbol {
	uint64_t address;
	char *name;
};

KSYM_DEFINE_VEC(plain_table, struct plain_symbol);

static void check(bool holds, const char *complaint)
{
	if (!holds) {
		fprintf(stderr, "bench_kallsyms: %s\n", complaint);
		exit(1);
	}
}

static void check_ok(struct ksym_error *err)
{
	check(!err, err ? ksym_error_message(err) : "");
}

/* Also sorts times, since a symbol starts with its address. */
static int compare_numbers(const void *a, const void *b)
{
	return KSYM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_to_range(const void *key, const void *entry)
{
	const struct plain_symbol *symbol = entry;
	uint64_t address = *(const uint64_t *)key;

	return address < symbol[0].address ? -1 : address >= symbol[1].address;
}

static void plain_load(const char *path, struct plain_table *table)
{
	FILE *file = fopen(path, "r");
	char line[1024], name[512], type;
	struct plain_symbol symbol;

	check(file, "cannot open the file");
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%" SCNx64 " %c %511s", &symbol.address, &type, name) != 3)
			continue;
		symbol.name = strdup(name);
		check(symbol.name && ksym_vec_push(table, symbol), "out of memory");
	}
	fclose(file);
	ksym_vec_sort(table, compare_numbers);
}

static void plain_free(struct plain_table *table)
{
	ksym_vec_for_each(symbol, table)
		free(symbol->name);
	ksym_vec_free(table);
}

/* Each lookup function returns the sum of the offsets that it found. */
static uint64_t plain_look_up(const struct plain_table *table, const uint64_t *addresses)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < LOOKUPS; i++) {
		const struct plain_symbol *found = bsearch(&addresses[i], table->at, table->len - 1,
							   sizeof(*found), compare_to_range);

		sum += addresses[i] - found->address;
	}
	return sum;
}

static uint64_t library_look_up(const struct ksym_resolver *resolver, const uint64_t *addresses)
{
	struct ksym_result result;
	uint64_t sum = 0;

	for (size_t i = 0; i < LOOKUPS; i++) {
		check_ok(ksym_resolve(resolver, addresses[i], &result, sizeof(result)));
		sum += result.offset;
	}
	return sum;
}

static struct ksym_resolver *library_load(const char *path, uint64_t address)
{
	struct ksym_options options = { .size = sizeof(options), .kallsyms = path };
	struct ksym_resolver *resolver;
	struct ksym_result result;

	check_ok(ksym_resolver_open(&options, &resolver));
	/* One lookup, so that nothing is left to load lazily. */
	check_ok(ksym_resolve(resolver, address, &result, sizeof(result)));
	check(result.symbol, "the first address has no name");
	return resolver;
}

static uint64_t *random_addresses(const char *path)
{
	KSYM_AUTO(plain_free) struct plain_table table = { 0 };
	uint64_t *addresses = calloc(LOOKUPS, sizeof(*addresses)), start = 0, end = 0;

	plain_load(path, &table);
	ksym_vec_for_each(symbol, &table) {
		start = ksym_streq(symbol->name, "_stext") ? symbol->address : start;
		end = ksym_streq(symbol->name, "_etext") ? symbol->address : end;
	}
	check(addresses && start < end, "the file lacks _stext or _etext");
	for (size_t i = 0; i < LOOKUPS; i++)
		addresses[i] = start + ksym_hash_u64(i + 1) % (end - start);
	return addresses;
}

int main(int argc, char **argv)
{
	uint64_t times[4][ROUNDS], *addresses;

	check(argc == 2, "name one kallsyms file");
	addresses = random_addresses(argv[1]);
	for (size_t round = 0; round < ROUNDS; round++) {
		KSYM_AUTO(plain_free) struct plain_table table = { 0 };
		uint64_t marks[5] = { ksym_now_ns() }, ours, theirs;
		struct ksym_resolver *resolver = library_load(argv[1], addresses[0]);

		marks[1] = ksym_now_ns();
		plain_load(argv[1], &table);
		marks[2] = ksym_now_ns();
		ours = library_look_up(resolver, addresses);
		marks[3] = ksym_now_ns();
		theirs = plain_look_up(&table, addresses);
		marks[4] = ksym_now_ns();
		check(ours == theirs, "the two disagree");
		ksym_resolver_close(resolver);
		for (size_t step = 0; step < 4; step++)
			times[step][round] = marks[step + 1] - marks[step];
	}
	for (size_t step = 0; step < 4; step++) {
		ksym_sort(times[step], ROUNDS, sizeof(uint64_t), compare_numbers);
		printf("%.6f\n", (double)times[step][ROUNDS >> 1] / 1e9);
	}
	free(addresses);
	return 0;
}
