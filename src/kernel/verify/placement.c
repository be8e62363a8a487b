// SPDX-License-Identifier: MIT
#include "kernel/verify/placement.h"

#include <inttypes.h>

enum {
	/* As in the fit test, a few samples may lie in no code. */
	MAX_OUTSIDE = 3,
	ADDRESSES_PER_OUTSIDE = 20,
	MAX_OFFSETS = 1 << 14,
	/* Of offsets that do not fail. Among many, one might pass by chance. */
	MAX_SURVIVORS = 8,
	CLOCK_SLACK = 2, /* seconds */
};

struct survivors {
	size_t tried, count, passed;
	uint64_t delta;	  /* of one that passed, if any did */
	bool has_unmoved; /* the delta 0 is among them */
};

static size_t count_in(const struct ksym_kernel_facts *facts, uint64_t start, uint64_t size)
{
	size_t count;

	ksym_kernel_samples_in(facts, start, ksym_add_saturated(start, size), &count);
	return count;
}

/* The core kernel is taken to be where a range of its size holds the most sampled addresses. */
static size_t find_densest(const struct ksym_fit_subject *subject, uint64_t size, uint64_t *middle)
{
	bool is_x86_64 = subject->arch->elf_machine == EM_X86_64;
	size_t count, most = 0;
	const struct ksym_sampled_address *sampled =
		ksym_kernel_samples_in(subject->facts, is_x86_64 ? UINT64_C(0xffffffff80000000) : 0,
				       is_x86_64 ? subject->arch->module_area : UINT64_MAX, &count);

	for (size_t first = 0, end = 0; first < count; first++) {
		while (end < count && sampled[end].address - sampled[first].address < size)
			end++;
		if (end - first > most) {
			most = end - first;
			*middle = sampled[first + most / 2].address;
		}
	}
	return most;
}

/* Runs the fit test at each offset that puts the list's code on those addresses. */
static struct ksym_error *try_offsets(struct ksym_fit_subject subject, struct survivors *out)
{
	uint64_t step = subject.arch->kaslr_alignment, middle = 0;
	uint64_t text = ksym_symlist_text_start(subject.symlist);
	uint64_t last = ksym_symlist_last_code(subject.symlist, text,
					       ksym_add_saturated(text, MAX_OFFSETS * step));
	uint64_t size = last > text ? last - text : 0;
	size_t most = subject.facts->samples ? find_densest(&subject, size, &middle) : 0;
	size_t least =
		most - KSYM_MIN(most, KSYM_MAX((size_t)MAX_OUTSIDE, most / ADDRESSES_PER_OUTSIDE));

	*out = (struct survivors){ 0 };
	for (subject.delta = (middle - text) & -step; most && middle - text - subject.delta < size;
	     subject.delta -= step) {
		struct ksym_fit fit;

		out->tried++;
		if (count_in(subject.facts, text + subject.delta, size) < least)
			continue;
		ksym_fit_cover_core(&subject);
		KSYM_TRY(ksym_fit_test(&subject, &fit));
		if (fit.outcome == KSYM_FIT_FAILED)
			continue;
		out->count++;
		out->has_unmoved |= !subject.delta;
		if (!out->passed)
			out->delta = subject.delta;
		out->passed += fit.outcome == KSYM_FIT_PASSED;
	}
	return NULL;
}

static struct ksym_check_result why_unplaced(const struct survivors *left, const char *option)
{
	static const char start[] = "nothing says where the kernel was loaded";

	if (!left->tried)
		return ksym_check_result_make(KSYM_TRUST_NONE, "%s; add %s", start, option);
	if (!left->count)
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it fits the samples at no KASLR offset, so it is of another build");
	return ksym_check_result_make(
		KSYM_TRUST_NONE,
		"%s, and the samples are too few to tell: the fit test leaves %zu of %zu KASLR offsets undecided; add %s",
		start, left->count, left->tried, option);
}

struct ksym_error *ksym_place_guest(const struct ksym_selection *selection,
				    const struct ksym_arch *arch, const struct ksym_symlist *core,
				    struct ksym_placement *out)
{
	const char *option = ksym_option_names(selection->symbol_opts)->guest_kaslr_offset;
	struct ksym_fit_subject subject = { selection->facts, arch, core };
	struct ksym_check_result tested = { KSYM_TRUST_UNREFUTED };
	bool is_given = ksym_guest_kaslr_offset(selection->symbol_opts, &subject.delta);
	struct survivors left;

	*out = (struct ksym_placement){ 0 };
	KSYM_TRY(ksym_kernel_samples_need(selection->facts, KSYM_SAMPLES_SOME));
	if (!is_given) {
		KSYM_TRY(try_offsets(subject, &left));
		if (left.passed != 1 || left.count > MAX_SURVIVORS) {
			out->check = why_unplaced(&left, option);
			return NULL;
		}
		subject.delta = left.delta;
	}

	ksym_fit_cover_core(&subject);
	if (subject.delta % arch->kaslr_alignment)
		tested = ksym_check_result_make(KSYM_TRUST_REJECTED,
						"KASLR moves a kernel by a multiple of %#" PRIx64,
						arch->kaslr_alignment);
	KSYM_TRY(ksym_check_fit(&subject, &tested));
	*out = (struct ksym_placement){ true, subject.delta };
	out->check = ksym_check_result_make(
		tested.trust, "its KASLR offset 0x%" PRIx64 " is %s%s%s%s", subject.delta,
		is_given ? "from " : "the only one that passes the fit test",
		is_given ? option : "", *tested.why ? "; " : "", tested.why);
	out->check.fit = tested.fit;
	return NULL;
}

/* A kernel that KASLR did not move lies at the same address in every boot. */
static bool is_unmoved(const struct ksym_source *source)
{
	return !source->has_kaslr_offset || !source->kaslr_offset;
}

static struct ksym_check_result why_not_this_boot(const struct ksym_selection *selection,
						  const struct survivors *left, uint64_t offset)
{
	const struct ksym_option_names *names = ksym_option_names(selection->symbol_opts);
	bool is_guest = selection->facts->role == KSYM_KERNEL_GUEST;

	if (!left->tried || left->has_unmoved)
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"the samples are too few to show that it is of the recorded boot, with the KASLR offset %#" PRIx64
			"; if it is, add %s",
			offset, is_guest ? names->guest_kaslr_offset : names->trust_symbols);
	if (!left->count)
		return why_unplaced(left, names->guest_kaslr_offset);
	if (is_guest && left->passed == 1 && left->count <= MAX_SURVIVORS)
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it is of another boot, with the KASLR offset %#" PRIx64
			"; to name the core kernel from it, add %s %#" PRIx64,
			offset, names->guest_kaslr_offset, offset + left->delta);
	return ksym_check_result_make(
		KSYM_TRUST_REJECTED,
		"its KASLR offset %#" PRIx64
		" does not fit the samples, so it is of another build or boot",
		offset);
}

struct ksym_error *ksym_check_dump_boot(const struct ksym_selection *selection,
					const struct ksym_checked_source *dump,
					struct ksym_check_result *check)
{
	struct ksym_fit_subject subject = { selection->facts, selection->identity.arch,
					    dump->source->core };
	struct ksym_fit fit = check->fit;
	struct survivors left;

	if (ksym_is_standalone(selection) || selection->expected.ref_reloc_sym ||
	    check->trust < KSYM_TRUST_UNREFUTED || dump->fit == KSYM_FIT_PASSED ||
	    dump->has_given_offset || is_unmoved(dump->source))
		return NULL;
	KSYM_TRY(try_offsets(subject, &left));
	if (left.count == 1 && !left.delta)
		return NULL;
	*check = why_not_this_boot(selection, &left, dump->source->kaslr_offset);
	check->fit = fit;
	return NULL;
}

const char *ksym_why_modules_may_differ(const struct ksym_selection *selection,
					const struct ksym_checked_source *checked)
{
	int64_t recorded_at = selection->facts->recorded_at;
	const struct ksym_source_moment *moment;

	if (!checked || !ksym_source_has(checked->source, KSYM_SOURCE_MOMENT) ||
	    ksym_is_standalone(selection))
		return NULL;
	moment = &checked->source->moment;
	if (!moment->last_unloaded)
		return "the dump does not say whether a module was unloaded";
	if (*moment->last_unloaded)
		return "a module was unloaded before the dump was taken";
	if (is_unmoved(checked->source) && (recorded_at + CLOCK_SLACK < moment->booted_at ||
					    recorded_at - CLOCK_SLACK > moment->taken_at))
		return "neither KASLR nor its clock shows that the dump is of the recorded boot";
	return NULL;
}
