// SPDX-License-Identifier: MIT
/*
 * The fit test: whether a file's symbols agree with the sampled addresses.
 *
 * Each observation, such as "this function has a sample at its start", has one probability if the
 * file is right, and another if its functions lie elsewhere. The first is set well below what was
 * measured, so that a right file passes on any machine. The second follows from the sizes of the
 * file's own functions nearby.
 *
 * Neighbouring builds agree at the start of the text and drift apart later. So the ratios of the
 * two probabilities are multiplied in address order, and the worst stretch decides (a CUSUM test).
 */
#include "kernel/verify/fit.h"

#include <elf.h>

#include "symtab/call.h"

/* Against the file. A stretch needs more, since the worst of many is picked. */
#define TOTAL_ODDS_TO_FAIL 1e4
#define STRETCH_ODDS_TO_FAIL(observations) (1e5 + 2e3 * (double)(observations))
/* For the file. Its worst stretch must also be far from failing. */
#define TOTAL_ODDS_TO_PASS 1e5
#define STRETCH_MARGIN 1e2

enum {
	NEIGHBOURS = 32,	/* on each side: the symbols whose sizes stand for a place */
	ALIGNMENT = 16,		/* builds move functions by multiples of at most this */
	MAX_CALLEE_SPAN = 4096, /* frames further apart are beneath an indirect or a tail call */
	MAX_FTRACE_RETURN = 12, /* from a function's start: after bti, mov and bl on arm64 */
	/* A few samples in no code are normal: unlisted trampolines, or a wrong cpumode. */
	MIN_OUTSIDE = 4,
	ADDRESSES_PER_OUTSIDE = 20,
};

struct observation {
	uint64_t address;
	enum ksym_fit_test test;
	bool agrees;
	double if_right, if_wrong; /* the probability that it agrees */
};

struct tester {
	const struct ksym_fit_subject *subject;
	const struct ksym_entries *symbols;
	KSYM_VEC(struct observation) observations;
	const struct ksym_sampled_address *addresses, *addresses_end;
	uint64_t text_ends[2]; /* _etext and _einittext, or 0 */
};

static const char *name_of(const struct tester *tester, const struct ksym_entry *symbol)
{
	return ksym_symlist_name(tester->subject->symlist, symbol);
}

static uint64_t start_of(const struct tester *tester, const struct ksym_entry *symbol)
{
	return (symbol->address & tester->subject->arch->code_address_mask) +
	       tester->subject->delta;
}

static bool is_x86(const struct ksym_arch *arch)
{
	return arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386;
}

static bool is_padding(const char *name)
{
	return name[0] == '_' &&
	       (ksym_starts_with(name, "__pfx_") || ksym_starts_with(name, "__cfi_"));
}

/* An ELF file's list has no data symbols, and may have the ends of the text only as markers. */
static bool ends_before(const struct tester *tester, const struct ksym_entry *symbol,
			uint64_t address)
{
	for (size_t i = 0; i < ARRAY_SIZE(tester->text_ends); i++)
		if (symbol->address <= tester->text_ends[i] && tester->text_ends[i] < address)
			return true;
	return false;
}

/* The code symbol that would name a run-time address, or NULL. */
static const struct ksym_entry *function_at(const struct tester *tester, uint64_t address)
{
	const struct ksym_fit_subject *subject = tester->subject;
	uint64_t last = (address - subject->delta) | ~subject->arch->code_address_mask;
	size_t above = ksym_entries_from(tester->symbols, last + 1);

	if (address < subject->start || address >= subject->end)
		return NULL;
	for (size_t i = above; i-- && above - i <= NEIGHBOURS;) {
		const struct ksym_entry *symbol = &tester->symbols->at[i];
		const char *name = name_of(tester, symbol);

		if (symbol->address != tester->symbols->at[above - 1].address)
			break;
		if (ksym_entry_is_code(symbol) && !ksym_streq(name, "_etext") &&
		    !ksym_streq(name, "_einittext") && !ends_before(tester, symbol, last))
			return symbol;
	}
	return NULL;
}

static bool is_in_time(const struct tester *tester, const struct ksym_sampled_address *at)
{
	const struct ksym_fit_subject *subject = tester->subject;

	return at->last_time >= subject->since &&
	       (!subject->until || at->first_time < subject->until);
}

/* The symbols around one. Sets `*last`, which is only the end of the one before it. */
static const struct ksym_entry *neighbours(const struct tester *tester,
					   const struct ksym_entry *symbol,
					   const struct ksym_entry **last)
{
	size_t index = (size_t)(symbol - tester->symbols->at);
	const struct ksym_entry *first = symbol - KSYM_MIN(index, (size_t)NEIGHBOURS);

	*last = symbol + KSYM_MIN(tester->symbols->len - 1 - index, (size_t)NEIGHBOURS);
	return first;
}

static struct ksym_error *observe(struct tester *tester, struct observation observation)
{
	KSYM_TRY_ALLOC(ksym_vec_push(&tester->observations, observation));
	return NULL;
}

/*
 * A bit for each offset into a function that counts as its start. Samples gather there, as the
 * first instruction is often a cache miss, but a real CPU takes most of those interrupts an
 * instruction or two later.
 */
static unsigned int start_offsets(const struct ksym_arch *arch)
{
	if (is_x86(arch)) /* after endbr, ftrace's nop, or both */
		return 1 << 0 | 1 << 4 | 1 << 5 | 1 << 9;
	if (arch->elf_machine == EM_PPC64) /* most calls skip two instructions that set the TOC */
		return 1 << 0 | 1 << 8 | 1 << 12;
	return arch->elf_machine == EM_S390 ? 1 << 0 | 1 << 6 | 1 << 12 : 1 << 0 | 1 << 4 | 1 << 8;
}

/* For each remainder modulo ALIGNMENT, the chance that such an address is at a function's start. */
static void start_chances(const struct tester *tester, const struct ksym_entry *function,
			  double *chances)
{
	const struct ksym_entry *last, *first = neighbours(tester, function, &last);
	unsigned int offsets = start_offsets(tester->subject->arch);
	double each = ALIGNMENT / ((double)(last->address - first->address) + ALIGNMENT);

	for (const struct ksym_entry *symbol = first; symbol < last; symbol++) {
		if (symbol->address == symbol[1].address || is_padding(name_of(tester, symbol)))
			continue;
		for (unsigned int left = offsets; left; left &= left - 1)
			chances[(start_of(tester, symbol) + (unsigned int)__builtin_ctz(left)) %
				ALIGNMENT] += each;
	}
}

/*
 * How many times the odds of chance a sample has, at least, to be at a function's start. On x86
 * it is more, as most remainders modulo ALIGNMENT cannot be one and do not count. A PMU may sample
 * instructions more evenly than a timer does.
 */
static double start_gain(const struct ksym_arch *arch, enum ksym_sample_trigger trigger)
{
	double gain = is_x86(arch) ? 8 : 2.5;

	return trigger == KSYM_TRIGGER_TIMER ? gain : (1 + gain) / 2;
}

/* One observation for each function, so that a hot loop with many addresses counts once. */
static struct ksym_error *test_starts(struct tester *tester, struct ksym_fit_count *in_code)
{
	const struct ksym_arch *arch = tester->subject->arch;
	const struct ksym_sampled_address *at = tester->addresses;
	const struct ksym_entry *padding = NULL;

	while (at < tester->addresses_end) {
		const struct ksym_entry *function = function_at(tester, at->address);
		uint64_t start = function ? start_of(tester, function) : 0, end = at->address + 1;
		enum ksym_sample_trigger trigger = KSYM_TRIGGER_TIMER;
		double chances[ALIGNMENT] = { 0 }, chance = 0, odds;
		size_t sampled = 0;
		bool hit = false;

		if (function) {
			uint64_t next = ksym_entries_next(tester->symbols, function->address);

			end = next == UINT64_MAX ? next
						 : KSYM_MAX(end, (next & arch->code_address_mask) +
									 tester->subject->delta);
		}
		for (; at < tester->addresses_end && at->address < end; at++) {
			if (at->callee || !is_in_time(tester, at))
				continue;
			in_code->tested++;
			in_code->agreed += !!function;
			if (!function || at->trigger == KSYM_TRIGGER_OTHER)
				continue;
			if (!sampled++)
				start_chances(tester, function, chances);
			trigger = KSYM_MIN(trigger, (enum ksym_sample_trigger)at->trigger);
			chance += chances[at->address % ALIGNMENT];
			hit |= at->address - start < ALIGNMENT &&
			       start_offsets(arch) >> (at->address - start) & 1;
		}
		if (sampled && is_padding(name_of(tester, function)))
			padding = function;
		/* With call thunks, a call enters the padding and runs on into the function. */
		if (!chance || function == padding ||
		    (!hit && padding && start - start_of(tester, padding) <= 64))
			continue;

		chance = KSYM_MIN(chance, 0.2);
		odds = start_gain(arch, trigger) * chance / (1 - chance);
		KSYM_TRY(observe(tester, (struct observation){ start, KSYM_FIT_STARTS, hit,
							       odds / (1 + odds), chance }));
	}
	return NULL;
}

/* `low` and `high` are the outermost return addresses beneath one call site. */
static struct ksym_error *test_callees(struct tester *tester, uint64_t low, uint64_t high)
{
	const struct ksym_entry *function, *other, *first, *last;
	double together = 0;

	if (low >= high || high - low > MAX_CALLEE_SPAN)
		return NULL;
	/* `low` may be a first instruction that an interrupt broke into. */
	function = function_at(tester, low);
	other = function_at(tester, high - 1);
	if (!function || !other)
		return NULL;

	first = neighbours(tester, function, &last);
	for (const struct ksym_entry *symbol = first; symbol < last; symbol++)
		if (symbol[1].address - symbol->address > high - low)
			together += (double)(symbol[1].address - symbol->address - (high - low));
	together = KSYM_MAX(together / ((double)(last->address - first->address) + 1), 0.2);
	return observe(tester,
		       (struct observation){ start_of(tester, function), KSYM_FIT_CALLEES,
					     function == other, 1 - (1 - together) / 4, together });
}

/* The function that an x86 entry stub calls, or NULL for any other symbol. */
static const char *handler_of(const char *stub)
{
	if (ksym_streq(stub, "entry_SYSCALL_64_after_hwframe"))
		return "do_syscall_64";
	if (ksym_starts_with(stub, "asm_sysvec_") || ksym_streq(stub, "asm_exc_page_fault") ||
	    ksym_streq(stub, "asm_common_interrupt"))
		return stub + strlen("asm_");
	return NULL;
}

/* A stub also calls helpers such as error_entry(), and its handler ends in tail calls. */
static bool may_run_beneath_any_stub(const char *name)
{
	return strstr(name, "entry") || strstr(name, "exit") || strstr(name, "schedule_irq") ||
	       ksym_starts_with(name, "asm_") || ksym_streq(name, "clear_bhb_loop");
}

static struct ksym_error *test_entry(struct tester *tester, const struct ksym_sampled_address *at,
				     const struct ksym_sampled_address *end)
{
	const struct ksym_entry *stub = function_at(tester, at->address - 1);
	const char *handler = stub ? handler_of(name_of(tester, stub)) : NULL;
	struct observation observation = { 0, KSYM_FIT_ENTRIES, false, 0.998, 0.2 };

	for (; handler && at < end && !observation.agrees; at++) {
		const struct ksym_entry *callee = at->callee && !at->callee_is_leaf
							  ? function_at(tester, at->callee - 1)
							  : NULL;
		const char *name = callee ? name_of(tester, callee) : NULL;

		if (!name || may_run_beneath_any_stub(name))
			continue;
		observation.address = start_of(tester, callee);
		observation.agrees = strstr(name, handler);
	}
	if (observation.agrees ||
	    (observation.address &&
	     ksym_symlist_find(tester->subject->symlist, tester->symbols, handler)))
		return observe(tester, observation);
	return NULL;
}

/* On the others, some unwinders give addresses that are no return addresses. */
static bool has_exact_chains(const struct ksym_arch *arch)
{
	return is_x86(arch) || arch->elf_machine == EM_AARCH64;
}

static struct ksym_error *test_return(struct tester *tester, const struct ksym_sampled_address *at)
{
	const struct ksym_fit_subject *subject = tester->subject;
	const struct ksym_entry *caller, *callee;
	struct ksym_bytes code;
	bool follows_call;

	if (!subject->code || !has_exact_chains(subject->arch))
		return NULL;
	code = subject->code(subject->context, at->address - KSYM_LONGEST_CALL);
	callee = function_at(tester, at->callee - 1);
	/* The frame above an interrupt's entry was interrupted, and made no call. */
	if (code.size < KSYM_LONGEST_CALL || !callee ||
	    ksym_arch_is_irq_entry(subject->arch, name_of(tester, callee)))
		return NULL;
	/* The file has a nop where ftrace puts its call. */
	caller = function_at(tester, at->address - 1);
	if (caller && at->address - start_of(tester, caller) <= MAX_FTRACE_RETURN)
		return NULL;
	follows_call = ksym_call_before(subject->arch->elf_machine, false,
					code.data + KSYM_LONGEST_CALL) > 0;
	return observe(tester, (struct observation){ at->address, KSYM_FIT_RETURNS, follows_call,
						     0.75, 0.1 });
}

static struct ksym_error *test_call_sites(struct tester *tester)
{
	for (const struct ksym_sampled_address *site = tester->addresses, *at;
	     site < tester->addresses_end; site = at) {
		const struct ksym_sampled_address *edge = NULL;
		uint64_t low = UINT64_MAX, high = 0;

		for (at = site; at < tester->addresses_end && at->address == site->address; at++) {
			if (!at->callee || !is_in_time(tester, at))
				continue;
			edge = at;
			/* A frame-pointer walk skips the caller of a leaf that has no frame yet. */
			if (at->callee_is_leaf)
				continue;
			low = KSYM_MIN(low, at->callee);
			high = KSYM_MAX(high, at->callee);
		}
		if (!edge)
			continue;
		KSYM_TRY(test_callees(tester, low, high));
		KSYM_TRY(test_entry(tester, site, at));
		KSYM_TRY(test_return(tester, edge));
	}
	return NULL;
}

static int compare_observations(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return KSYM_COMPARE(a->address, b->address) ?: KSYM_COMPARE(a->test, b->test) ?: a->agrees - b->agrees ?: KSYM_COMPARE(a->if_wrong, b->if_wrong);
}

/* Observations of one kind at one function are not independent, so only one of them counts. */
static void sort_and_merge(struct tester *tester)
{
	size_t kept = 0;

	ksym_vec_sort(&tester->observations, compare_observations);
	ksym_vec_for_each(next, &tester->observations) {
		const struct observation *last = kept ? &tester->observations.at[kept - 1] : NULL;

		if (!last || last->address != next->address || last->test != next->test ||
		    last->agrees != next->agrees)
			tester->observations.at[kept++] = *next;
	}
	tester->observations.len = kept;
}

static void count(const struct tester *tester, size_t first, size_t end, struct ksym_fit *out)
{
	double by_chance[KSYM_FIT_TESTS] = { 0 };

	for (size_t i = first; i < end; i++) {
		const struct observation *observation = &tester->observations.at[i];
		struct ksym_fit_count *counts = &out->counts[observation->test];

		counts->tested++;
		counts->agreed += observation->agrees;
		by_chance[observation->test] += observation->if_wrong;
		counts->by_chance = (uint32_t)(by_chance[observation->test] + 0.5);
	}
}

/* Keeps a product finite. A factor of this size decides in any case. */
static double bounded(double odds)
{
	return KSYM_MAX(KSYM_MIN(odds, 1e300), 1e-300);
}

static void decide(const struct tester *tester, struct ksym_fit *out)
{
	const struct observation *all = tester->observations.at;
	const struct ksym_fit_count *in_code = &out->counts[KSYM_FIT_IN_CODE];
	uint32_t outside = in_code->tested - in_code->agreed;
	size_t first = 0, worst_first = 0, worst_end = 0;
	double total = 1, stretch = 1, worst = 1,
	       limit = STRETCH_ODDS_TO_FAIL(tester->observations.len);

	for (size_t i = 0; i < tester->observations.len; i++) {
		double against = all[i].agrees ? all[i].if_wrong / all[i].if_right
					       : (1 - all[i].if_wrong) / (1 - all[i].if_right);

		if (stretch <= 1) {
			stretch = 1;
			first = i;
		}
		total = bounded(total * against);
		stretch = bounded(stretch * against);
		if (stretch >= worst) {
			worst = stretch;
			worst_first = first;
			worst_end = i + 1;
		}
	}

	if (worst >= limit || total >= TOTAL_ODDS_TO_FAIL) {
		out->outcome = KSYM_FIT_FAILED;
		out->start = all[worst_first].address;
		out->end = all[worst_end - 1].address;
		count(tester, worst_first, worst_end, out);
		return;
	}
	count(tester, 0, tester->observations.len, out);
	if (outside >= MIN_OUTSIDE && outside >= in_code->tested / ADDRESSES_PER_OUTSIDE)
		out->outcome = KSYM_FIT_FAILED;
	else if (total <= 1 / TOTAL_ODDS_TO_PASS && worst < limit / STRETCH_MARGIN)
		out->outcome = KSYM_FIT_PASSED;
}

static void free_tester(struct tester *tester)
{
	ksym_vec_free(&tester->observations);
}

struct ksym_error *ksym_fit_test(const struct ksym_fit_subject *subject, struct ksym_fit *out)
{
	KSYM_AUTO(free_tester) struct tester tester = { subject, &subject->symlist->symbols };
	size_t addresses;

	*out = (struct ksym_fit){ KSYM_FIT_UNDECIDED, .start = subject->start,
				  .end = subject->end };
	tester.addresses =
		ksym_kernel_samples_in(subject->facts, subject->start, subject->end, &addresses);
	if (!addresses)
		return NULL;
	tester.addresses_end = tester.addresses + addresses;
	tester.text_ends[0] = ksym_symlist_find(subject->symlist, tester.symbols, "_etext");
	tester.text_ends[1] = ksym_symlist_find(subject->symlist, tester.symbols, "_einittext");
	KSYM_TRY(test_starts(&tester, &out->counts[KSYM_FIT_IN_CODE]));
	KSYM_TRY(test_call_sites(&tester));
	sort_and_merge(&tester);
	decide(&tester, out);
	return NULL;
}
