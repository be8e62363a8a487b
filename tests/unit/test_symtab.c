// SPDX-License-Identifier: MIT
/* Symbol tables and JIT maps, against models that look at every symbol for every address. */
#include <inttypes.h>

#include "base/buf.h"
#include "support/check.h"
#include "symtab/alias.h"
#include "symtab/demangle.h"
#include "symtab/jit_map.h"

enum {
	MOST_SYMBOLS = 90,
	MOST_LIMITS = 4,
	SPAN = 400,
	FUNCTION = KSYM_SYMBOL_FUNCTION,
	GLOBAL = KSYM_SYMBOL_GLOBAL,
	WEAK = KSYM_SYMBOL_WEAK,
	SIZED = KSYM_SYMBOL_SIZED,
};

struct model {
	struct ksym_symbol symbols[MOST_SYMBOLS];
	char names[MOST_SYMBOLS][12];
	uint64_t limits[MOST_LIMITS];
	size_t count, limit_count;
};

static struct ksym_symtab *make_table(const struct ksym_symbol *symbols, size_t count,
				      const uint64_t *limits, size_t limit_count)
{
	KSYM_AUTO(ksym_symtab_builder_freep)
	struct ksym_symtab_builder *builder = ksym_symtab_builder_new(0);
	struct ksym_symtab *table;

	for (const struct ksym_symbol *s = symbols; s < symbols + count; s++)
		assert_ok(ksym_symtab_add(builder, s->name, strlen(s->name), s->start, s->size,
					  s->flags));
	for (size_t i = 0; i < limit_count; i++)
		assert_ok(ksym_symtab_add_limit(builder, limits[i]));
	assert_ok(ksym_symtab_build(builder, &table));
	return table;
}

static const char *name_at(const struct ksym_symtab *table, uint64_t address)
{
	struct ksym_symbol symbol;

	return ksym_symtab_find(table, address, &symbol) ? symbol.name : "-";
}

static void fill_model(struct model *model, uint64_t base, uint64_t *seed)
{
	model->count = random_below(seed, MOST_SYMBOLS);
	model->limit_count = random_below(seed, MOST_LIMITS);
	for (size_t i = 0; i < model->limit_count; i++)
		model->limits[i] = base + random_below(seed, SPAN);

	for (size_t i = 0; i < model->count; i++) {
		struct ksym_symbol *symbol = &model->symbols[i];

		snprintf(model->names[i], sizeof(model->names[i]), "%.*sf%u",
			 (int)random_below(seed, 3), "__", (unsigned int)i);
		symbol->name = model->names[i];
		symbol->start = base + random_below(seed, SPAN / 2 / 2) * 2;
		symbol->flags = (unsigned int)random_below(seed, 2 * SIZED);
		symbol->size = symbol->flags & SIZED ? 1 + random_below(seed, 30) : 0;
	}
}

static bool is_best_alias(const struct model *model, const struct ksym_symbol *symbol)
{
	for (const struct ksym_symbol *s = model->symbols; s < model->symbols + model->count; s++) {
		if (s->start == symbol->start && ksym_alias_compare(s, symbol) < 0)
			return false;
	}
	return true;
}

static const struct ksym_symbol *model_find(const struct model *model, uint64_t address,
					    uint64_t below, bool only_sized);

/* A label ends at the next symbol, the next limit, or the end of the function around it. */
static uint64_t model_end(const struct model *model, const struct ksym_symbol *symbol)
{
	const struct ksym_symbol *outer;
	uint64_t end = UINT64_MAX;

	if (symbol->flags & SIZED)
		return symbol->start + symbol->size;
	if (!is_best_alias(model, symbol))
		return symbol->start;
	for (size_t i = 0; i < model->count; i++) {
		if (model->symbols[i].start > symbol->start)
			end = KSYM_MIN(end, model->symbols[i].start);
	}
	for (size_t i = 0; i < model->limit_count; i++) {
		if (model->limits[i] > symbol->start)
			end = KSYM_MIN(end, model->limits[i]);
	}
	outer = model_find(model, symbol->start, symbol->start, true);
	if (outer)
		end = KSYM_MIN(end, outer->start + outer->size);
	return end == UINT64_MAX ? symbol->start : end;
}

/* Of the symbols that start below `below` and cover the address, the best of the last. */
static const struct ksym_symbol *model_find(const struct model *model, uint64_t address,
					    uint64_t below, bool only_sized)
{
	const struct ksym_symbol *best = NULL;

	for (const struct ksym_symbol *s = model->symbols; s < model->symbols + model->count; s++) {
		if ((s->flags & KSYM_SYMBOL_DATA) || s->start >= below ||
		    (only_sized && !(s->flags & SIZED)) || (best && s->start < best->start) ||
		    address >= model_end(model, s))
			continue;
		if (!best || s->start > best->start || ksym_alias_compare(s, best) < 0)
			best = s;
	}
	return best;
}

static void shuffle(struct ksym_symbol *symbols, size_t count, uint64_t *seed)
{
	for (size_t i = count; i > 1; i--) {
		size_t other = random_below(seed, i);
		struct ksym_symbol kept = symbols[i - 1];

		symbols[i - 1] = symbols[other];
		symbols[other] = kept;
	}
}

static void check_against_model(const struct model *model, const struct ksym_symtab *table,
				uint64_t base)
{
	for (uint64_t address = base; address < base + SPAN; address++) {
		const struct ksym_symbol *wanted = model_find(model, address, address + 1, false);
		struct ksym_symbol found;

		assert_string_equal(name_at(table, address), wanted ? wanted->name : "-");
		if (wanted && ksym_symtab_find(table, address, &found)) {
			assert_int_equal(found.start, wanted->start);
			assert_int_equal(found.start + found.size, model_end(model, wanted));
		}
	}
}

TEST(lookups_match_the_model_in_any_order)
{
	static const uint64_t bases[] = { 0, 0x400000, UINT64_MAX - SPAN - 1 };

	for (uint64_t round = 0; round < 150; round++) {
		uint64_t seed = round << 32, base = bases[round % ARRAY_SIZE(bases)];
		struct model model;

		fill_model(&model, base, &seed);
		for (int order = 0; order < 2; order++) {
			KSYM_AUTO(ksym_symtab_freep)
			struct ksym_symtab *table = make_table(model.symbols, model.count,
							       model.limits, model.limit_count);

			assert_int_equal(ksym_symtab_count(table), model.count);
			check_against_model(&model, table, base);
			assert_string_equal(name_at(table, UINT64_MAX), "-");
			shuffle(model.symbols, model.count, &seed);
		}
	}
}

static int compare_entries(const void *a, const void *b)
{
	return KSYM_COMPARE(((const struct ksym_entry *)a)->address,
			    ((const struct ksym_entry *)b)->address);
}

TEST(a_shifted_list_matches_the_model_even_where_it_wraps)
{
	for (uint64_t round = 0, seed = 7; round < 150; round++) {
		uint64_t base = 0x400000, shift = round % 3 ? base + random_below(&seed, SPAN) : 0;
		struct ksym_entry entries[MOST_SYMBOLS];
		struct ksym_entries list = { entries };
		struct model model;
		KSYM_AUTO(ksym_symtab_builder_freep)
		struct ksym_symtab_builder *builder = ksym_symtab_builder_over(model.names[0], 0);
		KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;

		fill_model(&model, base, &seed);
		for (const struct ksym_symbol *s = model.symbols; list.len < model.count; s++)
			entries[list.len++] =
				(struct ksym_entry){ s->start - shift, (uint32_t)s->size,
						     (uint32_t)(s->name - model.names[0]),
						     s->flags };
		ksym_vec_sort(&list, compare_entries);
		for (size_t i = 0; i < model.limit_count; i++)
			assert_ok(ksym_symtab_add_limit(builder, model.limits[i]));

		assert_ok(ksym_symtab_build_from(builder, &list, shift, &table));
		check_against_model(&model, table, base);
	}
}

static uint64_t random_gap(uint64_t *seed)
{
	unsigned int bits = random_below(seed, 2000) ? (unsigned int)random_below(seed, 12) : 50;

	return random_below(seed, UINT64_C(1) << bits);
}

/* In clusters, with crowded and empty stretches, so that every path of the search is taken. */
TEST(every_symbol_of_a_large_table_is_found)
{
	static const size_t counts[] = { 1, 3, 4, 31, 32, 255, 256, 2047, 2048, 40000 };
	uint64_t seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		KSYM_AUTO(ksym_freep) struct ksym_symbol *all = calloc(counts[i], sizeof(*all));
		KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;
		struct ksym_symbol found;
		uint64_t at = 0;

		for (size_t j = 0; j < counts[i]; j++)
			all[j] =
				(struct ksym_symbol){ "f", at += 16 + random_gap(&seed), 9, SIZED };
		shuffle(all + counts[i] / 3, counts[i] - counts[i] / 3, &seed);
		table = make_table(all, counts[i], NULL, 0);

		for (size_t j = 0; j < counts[i]; j++) {
			uint64_t start = all[j].start;

			assert_true(ksym_symtab_find(table, start + 8, &found));
			assert_int_equal(found.start, start);
			assert_false(ksym_symtab_find(table, start + 9, &found));
			assert_false(ksym_symtab_find(table, start - 1, &found));
		}
	}
}

TEST(the_better_alias_wins)
{
	static const struct ksym_symbol pairs[][2] = {
		{ { "__schedule", 8, 0, 0 }, { "__sched_text_start", 8, 0, GLOBAL } },
		{ { "__x", 8, 0, WEAK }, { "_stext", 8, 0, GLOBAL | FUNCTION } },
		{ { "__f", 8, 4, SIZED }, { "label", 8, 0, GLOBAL } },
		{ { "__memcpy", 8, 0, GLOBAL }, { "memcpy", 8, 0, WEAK } },
		{ { "__write", 8, 0, GLOBAL }, { "write", 8, 0, 0 } },
		{ { "memset", 8, 0, GLOBAL }, { "__memset", 8, 0, GLOBAL } },
		{ { "fopen64", 8, 0, 0 }, { "fopen", 8, 0, 0 } },
		{ { "__x64_sys_getpid", 8, 0, GLOBAL }, { "__ia32_sys_getpid", 8, 0, GLOBAL } },
		{ { "fan_exit", 8, 0, 0 }, { "cleanup_module", 8, 0, GLOBAL } },
	};
	const uint64_t limit = 16;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(pairs); i++) {
		const struct ksym_symbol both[] = { pairs[i / 2][i % 2], pairs[i / 2][!(i % 2)] };
		KSYM_AUTO(ksym_symtab_freep)
		struct ksym_symtab *table = make_table(both, 2, &limit, 1);

		assert_string_equal(name_at(table, 9), pairs[i / 2][0].name);
	}
}

static bool collect(void *text, const struct ksym_symbol *symbol)
{
	ksym_buf_printf(text, "%s:%" PRIu64 " ", symbol->name, symbol->start);
	return true;
}

TEST(names_are_found_with_their_suffixes)
{
	static const struct ksym_symbol symbols[] = {
		{ "show.isra.0", 30, 0, 0 }, { "show", 20, 0, 0 },	{ "show_all", 5, 0, 0 },
		{ "show", 10, 0, 0 },	     { "show@@V_2", 40, 0, 0 }, { "show@plt", 50, 0, 0 },
	};
	static const char *const cases[][2] = {
		{ "show", "show:10 show:20 show.isra.0:30 show@@V_2:40 " },
		{ "show.isra.0", "show.isra.0:30 " },
		{ "show.is", "" },
		{ "", "" },
	};
	KSYM_AUTO(ksym_symtab_freep)
	struct ksym_symtab *table = make_table(symbols, ARRAY_SIZE(symbols), NULL, 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf found = { 0 };

		assert_ok(ksym_symtab_find_name(table, cases[i][0], collect, &found));
		assert_string_equal(ksym_buf_string(&found), cases[i][1]);
	}
}

TEST(later_lines_of_a_jit_map_win)
{
	for (uint64_t round = 0; round < 300; round++) {
		KSYM_AUTO(ksym_symtab_freep) struct ksym_symtab *table = NULL;
		KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
		uint64_t seed = round << 32;
		char painted[SPAN], name[] = "LazyCompile:* ?";

		memset(painted, 0, sizeof(painted));
		ksym_buf_puts(&text, "not a line\n");
		for (int mark = 'A'; mark < 'A' + (int)(round % 50); mark++) {
			uint64_t start = random_below(&seed, SPAN / 2),
				 size = random_below(&seed, 60);

			ksym_buf_printf(&text, "%s%" PRIx64 " %" PRIx64 " LazyCompile:* %c\n",
					mark % 2 ? "0x" : "", start, size, mark);
			memset(painted + start, mark, size);
		}
		ksym_buf_puts(&text, "0 ff half_writ");

		assert_ok(ksym_jit_map_parse(text.data, text.len, NULL, NULL, &table));
		for (size_t address = 0; address < SPAN; address++) {
			name[sizeof(name) - 2] = painted[address];
			assert_string_equal(name_at(table, address), painted[address] ? name : "-");
		}
	}
}

TEST(names_are_demangled_as_perf_shows_them)
{
	static const char *const cases[][2] = {
		{ "_ZN2ns5Shape4areaEi", "ns::Shape::area" },
		{ "_ZNSt6vectorIiSaIiEE5clearEv.cold",
		  "std::vector<int, std::allocator<int> >::clear" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN3app10$LT$T$GT$x3run17h0123456789abcdefE.llvm.42", "app::<T>x::run" },
		{ "_RNvNtCs1234_6kernel5print4info", "kernel::print::info" },
		{ "_RNvCs1FG234_10CFGBuilder3run", "CFGBuilder::run" },
		{ "_RINvC1a1bFG0_EuE", "a::b::<for<'a, 'b> fn()>" },
		{ "_ZZ1fIJiEEvDpT_ENKUlvE_clEv", "f<int>(int)::{lambda()#1}::operator()" },
		{ "_ZZ1fIJEEvDpT_E1x", "f<>()::x" },
		{ "_GLOBAL__I__Z1fi", "global constructors keyed to f(int)" },
		{ "_Z", "" },
		{ "_RET_IP_", "" },
		{ "f", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

		assert_int_equal(ksym_demangle(cases[i][0], &text), *cases[i][1] != '\0');
		assert_string_equal(ksym_buf_string(&text), cases[i][1]);
	}
}

TEST(a_name_that_doubles_at_each_step_is_left_alone)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf name = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_buf_puts(&name, "_Z1fI1pIiiE");
	for (const char *step = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++) {
		ksym_buf_printf(&name, "S0_IS%c_S%c_E", *step, *step);
		if (*step == '3') {
			ksym_buf_puts(&name, "Evv");
			assert_true(ksym_demangle(ksym_buf_string(&name), &text));
			name.len -= strlen("Evv");
			text.len = 0;
		}
	}
	ksym_buf_puts(&name, "Evv");
	assert_false(ksym_demangle(ksym_buf_string(&name), &text));
	assert_int_equal(text.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_match_the_model_in_any_order),
		cmocka_unit_test(a_shifted_list_matches_the_model_even_where_it_wraps),
		cmocka_unit_test(every_symbol_of_a_large_table_is_found),
		cmocka_unit_test(the_better_alias_wins),
		cmocka_unit_test(names_are_found_with_their_suffixes),
		cmocka_unit_test(later_lines_of_a_jit_map_win),
		cmocka_unit_test(names_are_demangled_as_perf_shows_them),
		cmocka_unit_test(a_name_that_doubles_at_each_step_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
