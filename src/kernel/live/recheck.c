// SPDX-License-Identifier: MIT
#include "kernel/live/recheck.h"

#include <fcntl.h>

#include "base/file.h"
#include "symtab/kallsyms.h"

enum {
	CHUNK_SIZE = 4096
};

/*
 * How long a read serves. It is about the RCU grace period for which freed code keeps its memory,
 * and lets a caller name many stacks between two reads, which take several times as long.
 */
#define READ_LIFETIME_NS (KSYM_NSEC_PER_SEC / 100)

struct reading {
	struct ksym_recheck *recheck;
	uint64_t began_ns;
};

static int compare_addresses(const void *left, const void *right)
{
	const struct ksym_listed_symbol *a = left, *b = right;

	return KSYM_COMPARE(a->address, b->address);
}

static struct ksym_error *add_lists(struct ksym_recheck *recheck, const struct ksym_symlists *lists)
{
	ksym_vec_for_each(list, lists) {
		ksym_vec_for_each(entry, &(*list)->symbols) {
			const char *name = ksym_symlist_name(*list, entry);
			struct ksym_listed_symbol symbol = {
				entry->address, ksym_hash_bytes(name, strlen(name), 0),
				(*list)->kind == KSYM_SYMLIST_GENERATED, .end = UINT64_MAX
			};

			KSYM_TRY_ALLOC(ksym_vec_push(&recheck->symbols, symbol));
		}
	}
	return NULL;
}

struct ksym_error *ksym_recheck_reset(struct ksym_recheck *recheck,
				      const struct ksym_source *source, bool of_modules,
				      bool of_generated)
{
	struct ksym_error *err;

	ksym_recheck_free(recheck);
	recheck->source = source;
	recheck->read_ns = ksym_now_ns();
	recheck->has_denied = false;
	err = of_modules ? add_lists(recheck, &source->modules) : NULL;
	if (!err && of_generated)
		err = add_lists(recheck, &source->generated);
	if (err)
		ksym_recheck_free(recheck);
	ksym_vec_sort(&recheck->symbols, compare_addresses);
	return err;
}

void ksym_recheck_free(struct ksym_recheck *recheck)
{
	ksym_vec_free(&recheck->symbols);
}

/* The number of symbols that start at or below the address. */
static size_t count_up_to(const struct ksym_recheck *recheck, uint64_t address)
{
	return ksym_upper_bound_keyed(recheck->symbols.at, recheck->symbols.len,
				      sizeof(*recheck->symbols.at), address);
}

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
	for (uint64_t old = *value;
	     old < least && !atomic_compare_exchange_weak(value, &old, least);)
		continue;
}

static void lower_to(_Atomic uint64_t *value, uint64_t most)
{
	for (uint64_t old = *value; old > most && !atomic_compare_exchange_weak(value, &old, most);)
		continue;
}

static struct ksym_error *take_line(void *context, const struct ksym_kallsyms_line *line)
{
	const struct reading *reading = context;
	struct ksym_listed_symbol *symbols = reading->recheck->symbols.at;
	size_t i = count_up_to(reading->recheck, line->address);

	for (; i && symbols[i - 1].address == line->address; i--) {
		if (symbols[i - 1].name_hash == ksym_hash_bytes(line->name, line->name_len, 0))
			raise_to(&symbols[i - 1].seen_ns, reading->began_ns);
	}
	/* Generated code has no size in kallsyms, so new code may lie in what was taken for it. */
	if (i && symbols[i - 1].is_generated)
		lower_to(&symbols[i - 1].end, line->address);
	return NULL;
}

/* The symbols that a failure keeps it from seeing count as gone. */
static void read_lines(struct reading *reading)
{
	const struct ksym_source *source = reading->recheck->source;
	KSYM_AUTO(ksym_closep) int fd = open(source->paths.kallsyms, O_RDONLY | O_CLOEXEC);
	char text[CHUNK_SIZE];
	size_t size = 0;
	ssize_t got;

	if (fd < 0 || lseek(fd, (off_t)source->core_bytes, SEEK_SET) < 0)
		return;
	while ((got = TEMP_FAILURE_RETRY(read(fd, text + size, sizeof(text) - size))) > 0) {
		struct ksym_kallsyms_reader reader = { take_line, reading };
		const char *line_end = memrchr(text, '\n', size += (size_t)got);
		size_t whole = line_end ? (size_t)(line_end + 1 - text) : 0;

		if (whole)
			ksym_error_free(ksym_kallsyms_parse(text, whole, "kallsyms", &reader));
		memmove(text, text + whole, size -= whole);
	}
}

void ksym_recheck_read(const struct ksym_recheck *recheck)
{
	struct reading reading = { (struct ksym_recheck *)recheck, ksym_now_ns() };

	if (reading.began_ns < recheck->read_ns + READ_LIFETIME_NS)
		return;
	read_lines(&reading);
	ksym_vec_for_each(symbol, &recheck->symbols) {
		if (symbol->seen_ns < reading.began_ns)
			symbol->end = 0;
	}
	raise_to(&reading.recheck->read_ns, ksym_now_ns());
}

bool ksym_recheck_holds(const struct ksym_recheck *recheck, uint64_t address)
{
	size_t count = count_up_to(recheck, address);

	if (count && address < recheck->symbols.at[count - 1].end)
		return true;
	((struct ksym_recheck *)recheck)->has_denied = true;
	return false;
}
