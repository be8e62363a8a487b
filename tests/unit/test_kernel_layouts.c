// SPDX-License-Identifier: MIT
/* Random kernels, listed in random orders, against a model that scans every function. */
#include <inttypes.h>

#include "support/toy_kernel.h"

enum {
	MACHINES = 150,
	MAX_MODULES = 6,
	MAX_LINES = 400,
};

struct function {
	char name[32];
	unsigned int owner;  /* 0 is the core */
	uint64_t start, end; /* from the owner's base */
};

struct machine {
	uint64_t seed;
	unsigned int modules;
	uint64_t base[1 + MAX_MODULES], size[1 + MAX_MODULES];
	struct function functions[MAX_LINES];
	size_t count;
};

static void add_functions(struct machine *machine, unsigned int owner)
{
	uint64_t at = 0;

	for (uint64_t left = 1 + random_below(&machine->seed, 20); left; left--) {
		struct function *function = &machine->functions[machine->count];

		*function = (struct function){ .owner = owner, .start = at };
		/* Names repeat, within an owner and among them. */
		snprintf(function->name, sizeof(function->name), "f%" PRIu64,
			 random_below(&machine->seed, 40));
		at = function->end = at + 4 * (2 + random_below(&machine->seed, 600));
		machine->count++;
	}
	machine->size[owner] = owner ? ksym_align_up(at, KSYM_PAGE) + KSYM_PAGE : at;
}

/* Another boot: a new KASLR offset, and the modules in a new order, below the core or above it. */
static void boot(struct machine *machine)
{
	uint64_t next = random_below(&machine->seed, 2) ? TOY_MODULES : TOY_TEXT - 0x1000000;
	uint64_t first = random_below(&machine->seed, MAX_MODULES);

	machine->base[0] = TOY_TEXT + 0x200000 * random_below(&machine->seed, 100);
	for (unsigned int i = 0; i < machine->modules; i++) {
		unsigned int module = 1 + (i + first) % machine->modules;

		machine->base[module] = next + KSYM_PAGE * random_below(&machine->seed, 3);
		next = machine->base[module] + machine->size[module];
	}
}

static void make_machine(struct machine *machine, uint64_t seed)
{
	*machine = (struct machine){ .seed = seed };
	machine->modules = (unsigned int)random_below(&machine->seed, MAX_MODULES + 1);
	for (unsigned int owner = 0; owner <= machine->modules; owner++)
		add_functions(machine, owner);
	boot(machine);
}

struct lines {
	char text[3 * MAX_LINES][80];
	size_t count;
};

static void add_line(struct lines *lines, uint64_t address, const char *rest, unsigned int owner)
{
	snprintf(lines->text[lines->count++], sizeof(*lines->text),
		 owner ? "%016" PRIx64 " %s\t[mod%u]\n" : "%016" PRIx64 " %s\n", address, rest,
		 owner);
}

static const char *write_shuffled(const char *name, struct lines *lines, uint64_t *seed)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	for (; lines->count; lines->count--) {
		char *line = lines->text[random_below(seed, lines->count)];

		ksym_buf_puts(&text, line);
		memmove(line, lines->text[lines->count - 1], sizeof(*lines->text));
	}
	return scratch_file(name, ksym_buf_string(&text), text.len);
}

static void write_lists(struct machine *machine, struct ksym_symbol_opts *symbol_opts)
{
	static struct lines lines;
	char rest[48];

	add_line(&lines, machine->base[0], "T _text", 0);
	add_line(&lines, machine->base[0] + machine->size[0], "T _etext", 0);
	for (size_t i = 0; i < machine->count; i++) {
		const struct function *function = &machine->functions[i];
		uint64_t base = machine->base[function->owner];

		snprintf(rest, sizeof(rest), "%c %s", "tTwW"[random_below(&machine->seed, 4)],
			 function -> name);
		add_line(&lines, base + function->start, rest, function->owner);
		add_line(&lines, base + function->start + 4, i % 2 ? "t $d" : "A constant",
			 function->owner);
		if (function->owner &&
		    (i + 1 == machine->count || function[1].owner != function->owner))
			add_line(&lines, base + function->end, "r table", function->owner);
	}
	symbol_opts->kallsyms = write_shuffled("kallsyms", &lines, &machine->seed);

	for (unsigned int i = 1; i <= machine->modules; i++)
		snprintf(lines.text[lines.count++], sizeof(*lines.text),
			 "mod%u %" PRIu64 " 0 - Live %#" PRIx64 "\n", i, machine->size[i],
			 machine->base[i]);
	if (machine->modules && random_below(&machine->seed, 2))
		symbol_opts->proc_modules = write_shuffled("modules", &lines, &machine->seed);
	lines.count = 0;
}

static void check_address(const struct machine *machine, const struct toy *toy, uint64_t address)
{
	struct ksym_answer answer = toy_ask(toy, 1, address);
	char owner[16] = "vmlinux";

	for (size_t i = 0; i < machine->count; i++) {
		const struct function *function = &machine->functions[i];
		uint64_t offset = address - machine->base[function->owner];

		if (offset < function->start || offset >= function->end)
			continue;
		if (function->owner)
			snprintf(owner, sizeof(owner), "mod%u", function->owner);
		assert_string_equal(toy_name(toy, 1, address), function->name);
		assert_int_equal(answer.offset, offset - function->start);
		assert_string_equal(ksym_kernel_locate(toy->kernel, 1, address).image->owner,
				    owner);
		return;
	}
	assert_null(answer.symbol);
}

static void check_machine(struct machine *machine, const struct toy *toy)
{
	for (size_t i = 0; i < machine->count; i++) {
		const struct function *function = &machine->functions[i];
		uint64_t base = machine->base[function->owner];

		check_address(machine, toy, base + function->start - 1);
		check_address(machine, toy, base + function->start);
		check_address(machine, toy, base + function->end);
		check_address(machine, toy, base + random_below(&machine->seed, 0x20000));
	}
}

TEST(lists_alone_answer_as_the_model_does)
{
	static struct machine machine;

	for (uint64_t seed = 1; seed <= MACHINES; seed++) {
		struct toy toy = { 0 };

		make_machine(&machine, seed);
		write_lists(&machine, &toy.symbol_opts);
		toy_open(&toy, KSYM_KERNEL_STANDALONE);
		check_machine(&machine, &toy);
		assert_false(toy_warned(&toy, ""));
		toy_close(&toy);
	}
}

static void record_maps(const struct machine *machine, struct toy *toy)
{
	for (unsigned int i = 0; i <= machine->modules; i++) {
		char path[32];
		struct ksym_kernel_map map = { 0, machine->base[i], machine->size[i],
					       i ? 0 : machine->base[i], path };

		snprintf(path, sizeof(path), i ? "[mod%u]" : "[kernel.kallsyms]_text", i);
		assert_ok(ksym_kernel_add_map(toy->kernel, &map));
	}
}

static struct ksym_error *feed_piece(void *toy, uint64_t time KSYM_UNUSED, struct ksym_bytes piece)
{
	return ksym_kernel_add_snapshot(((struct toy *)toy)->kernel, piece);
}

TEST(lists_of_another_boot_are_moved_and_survive_a_snapshot)
{
	static struct machine machine;

	for (uint64_t seed = 1; seed <= MACHINES; seed++) {
		struct toy toy = { 0 }, alone = { 0 };

		make_machine(&machine, seed);
		write_lists(&machine, &toy.symbol_opts);
		boot(&machine);
		toy_open(&toy, KSYM_KERNEL_HOST);
		record_maps(&machine, &toy);
		check_machine(&machine, &toy);

		toy_open(&alone, KSYM_KERNEL_HOST);
		record_maps(&machine, &alone);
		assert_ok(ksym_snapshot_kernel(toy.kernel, feed_piece, &alone));
		toy_close(&toy);
		check_machine(&machine, &alone);
		assert_int_equal(toy_ask(&alone, 1, machine.base[0]).trust, KSYM_TRUST_UNREFUTED);
		assert_true(toy_warned(&alone, "unverified"));
		toy_close(&alone);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_alone_answer_as_the_model_does),
		cmocka_unit_test(lists_of_another_boot_are_moved_and_survive_a_snapshot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
