// SPDX-License-Identifier: MIT
#include "symtab/alias.h"

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !ksym_starts_with(name, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_any(const char *name, const char *const *names)
{
	while (*names && !ksym_streq(name, *names))
		names++;
	return *names;
}

bool ksym_name_is_section_bound(const char *name)
{
	static const char *const names[] = {
		"_text",      "_stext",	    "_etext", "__etext", "_sinittext", "_einittext",
		"_sexittext", "_eexittext", "_sdata", "_edata",	 "_end",       NULL,
	};
	static const char *const prefixes[] = { "__start_", "__stop_", "__end_", NULL };

	if (name[0] != '_')
		return ksym_streq(name, "etext");
	if (is_any(name, names) || starts_with_any(name, prefixes))
		return true;
	return ksym_starts_with(name, "__") &&
	       (ksym_ends_with(name, "_start") || ksym_ends_with(name, "_end") ||
		ksym_ends_with(name, "_begin"));
}

/* Names that the kernel's build adds beside the one that the programmer wrote. */
static bool is_generated(const char *name)
{
	static const char *const names[] = { "init_module", "cleanup_module", NULL };
	static const char *const prefixes[] = {
		"__pi_", "__pfx_", "__cfi_", "__efistub_", "__ia32_", "SyS", "compat_SyS", NULL,
	};

	return is_any(name, names) || starts_with_any(name, prefixes);
}

/* A name's drawbacks, the worst in the highest bit. From the size down, the order is perf's. */
static unsigned int rank(const struct ksym_symbol *symbol)
{
	bool sized = symbol->flags & KSYM_SYMBOL_SIZED;
	const bool drawbacks[] = {
		symbol->flags & KSYM_SYMBOL_DATA,
		!sized && ksym_name_is_section_bound(symbol->name),
		!sized,
		!(symbol->flags & KSYM_SYMBOL_FUNCTION),
		is_generated(symbol->name),
		symbol->flags & KSYM_SYMBOL_WEAK,
		!(symbol->flags & KSYM_SYMBOL_GLOBAL),
	};
	unsigned int bits = 0;

	for (size_t i = 0; i < ARRAY_SIZE(drawbacks); i++)
		bits = bits << 1 | drawbacks[i];
	return bits;
}

int ksym_alias_compare(const struct ksym_symbol *a, const struct ksym_symbol *b)
{
	unsigned int a_rank = rank(a), b_rank = rank(b);
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
	size_t a_len = strlen(a->name), b_len = strlen(b->name);

	if (a_rank != b_rank)
		return KSYM_COMPARE(a_rank, b_rank);
	if (a_underscores != b_underscores)
		return KSYM_COMPARE(a_underscores, b_underscores);
	if (a_len != b_len)
		return KSYM_COMPARE(b_len, a_len);
	return strcmp(a->name, b->name) ?: KSYM_COMPARE(b->size, a->size);
}
