// SPDX-License-Identifier: MIT
#include "inject/aslr.h"

#include "perfdata/encode.h"
#include "symtab/arch.h"

enum {
	PAGE = 1 << 12,		   /* KASLR leaves the bits below this alone */
	MAX_KERNEL_SIZE = 1 << 28, /* old perfs let a map run to the end of memory */
	/* Places in a record. */
	KSYMBOL_START = 8,
	MMAP_START = 16,
	MMAP_SIZE = 24,
	MMAP_OFFSET = 32,
};

static bool is_in_kernel(const struct ksym_perf_sideband *map)
{
	return (map->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static bool is_of_guest(const struct ksym_perf_record *record)
{
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return record->type == PERF_RECORD_SAMPLE &&
	       (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER);
}

static uint64_t size_of(const struct ksym_perf_sideband *map)
{
	return is_in_kernel(map) ? KSYM_MIN(map->mmap.size, (uint64_t)MAX_KERNEL_SIZE)
				 : map->mmap.size;
}

static struct ksym_error *add_range(struct ksym_moved_ranges *ranges, uint64_t start, uint64_t size,
				    bool is_vmlinux)
{
	/* kptr_restrict leaves maps at 0. */
	if (start && size)
		KSYM_TRY_ALLOC(ksym_vec_push(
			ranges, (struct ksym_moved_range){ start, ksym_add_saturated(start, size),
							   0, is_vmlinux }));
	return NULL;
}

static struct ksym_error *scan_record(void *context, const struct ksym_perf_record *record,
				      struct ksym_bytes aux KSYM_UNUSED)
{
	struct ksym_aslr *aslr = context;
	struct ksym_perf_sideband decoded;

	if (record->type == KSYM_PERF_RECORD_AUXTRACE)
		return ksym_error_new("--aslr cannot find the addresses in a hardware trace");
	if (is_of_guest(record))
		return ksym_error_new("--aslr cannot move the addresses of guests");
	if (record->type == KSYM_PERF_RECORD_EVENT_TYPE) {
		uint32_t kind = ksym_piece_kind_of(record, aslr->header->swap);

		aslr->has_symbols |= kind == KSYM_PIECE_KERNEL || kind == KSYM_PIECE_USER_SYMBOLS;
	}
	if (record->type == PERF_RECORD_SAMPLE ||
	    !ksym_perf_sideband_decode(aslr->header, record, &decoded))
		return NULL;
	if (decoded.type == PERF_RECORD_KSYMBOL)
		return add_range(&aslr->kernel, decoded.ksymbol.start, decoded.ksymbol.size, false);
	if (decoded.type != PERF_RECORD_MMAP)
		return NULL;
	return add_range(is_in_kernel(&decoded) ? &aslr->kernel : &aslr->user, decoded.mmap.start,
			 size_of(&decoded),
			 is_in_kernel(&decoded) &&
				 ksym_starts_with(decoded.mmap.path, "[kernel.kallsyms]"));
}

static int compare_ranges(const void *left, const void *right)
{
	const struct ksym_moved_range *a = left, *b = right;

	return KSYM_COMPARE(a->start, b->start);
}

static void merge(struct ksym_moved_ranges *ranges)
{
	size_t count = 0;

	ksym_vec_sort(ranges, compare_ranges);
	ksym_vec_for_each(range, ranges) {
		struct ksym_moved_range *last = count ? &ranges->at[count - 1] : NULL;

		if (last && range->start <= last->end) {
			last->end = KSYM_MAX(last->end, range->end);
			last->is_vmlinux |= range->is_vmlinux;
		} else {
			ranges->at[count++] = *range;
		}
	}
	ranges->len = count;
}

/*
 * Lays the ranges out in order from `next`, a page apart. They avoid the real ranges, whose
 * addresses a JIT map or the running kernel would give another name.
 */
static struct ksym_error *lay_out(struct ksym_moved_ranges *ranges, uint64_t next, uint64_t limit)
{
	const struct ksym_moved_range *real = ranges->at;

	ksym_vec_for_each(range, ranges) {
		uint64_t size = range->end - range->start;

		if (range->is_vmlinux)
			continue;
		/* Its place tells whether a vdso is that of a 32-bit program. */
		if (range->start > UINT32_MAX)
			next = KSYM_MAX(next, UINT64_C(1) << 32);
		for (;; real++) {
			if (next > limit || ksym_add_saturated(size, 3 * PAGE) > limit - next)
				return ksym_error_new("--aslr has no room for all of the maps");
			range->new_start = ksym_align_up(next, PAGE) + range->start % PAGE;
			if (real == ranges->at + ranges->len ||
			    range->new_start + size < real->start)
				break;
			next = KSYM_MAX(next, real->end);
		}
		next = range->new_start + size + PAGE;
	}
	return NULL;
}

static struct ksym_error *plan(struct ksym_aslr *aslr)
{
	const struct ksym_arch *arch = ksym_arch_from_uname(aslr->header->machine ?: "");
	bool is_small = arch->address_bits == 32;
	uint64_t text = is_small			 ? 0xc0000000
			: arch->elf_machine == EM_X86_64 ? 0xffffffff81000000
							 : 0xffff800080000000;

	merge(&aslr->user);
	merge(&aslr->kernel);
	/* Readers expect a kernel to have moved as KASLR moves it. */
	ksym_vec_for_each(range, &aslr->kernel) {
		if (!range->is_vmlinux)
			continue;
		range->new_start =
			text + range->start % KSYM_MAX(arch->kaslr_alignment, UINT64_C(1));
		text = ksym_align_up(range->new_start + (range->end - range->start), 1 << 24);
	}
	KSYM_TRY(lay_out(&aslr->kernel, KSYM_MAX(arch->module_area, text),
			 is_small ? UINT32_MAX : PERF_CONTEXT_MAX));
	return lay_out(&aslr->user, 1 << 28, is_small ? 0xc0000000 : UINT64_C(1) << 47);
}

/* A return address may be the end of its range. */
static uint64_t move_in(const struct ksym_moved_ranges *ranges, uint64_t address)
{
	size_t after =
		ksym_upper_bound_keyed(ranges->at, ranges->len, sizeof(*ranges->at), address);
	const struct ksym_moved_range *range = after ? &ranges->at[after - 1] : NULL;

	return range && address <= range->end ? address - range->start + range->new_start : 0;
}

/* An address outside every map becomes 0. */
static uint64_t move(const struct ksym_aslr *aslr, uint64_t address)
{
	return move_in(&aslr->user, address) ?: move_in(&aslr->kernel, address);
}

/* A record, and its copy that is being changed. */
struct patch {
	const struct ksym_aslr *aslr;
	const struct ksym_perf_record *record;
	struct ksym_buf *out;
};

static void store(const struct patch *patch, size_t place, uint64_t value)
{
	ksym_store_u64(patch->out, place, value, patch->aslr->header->swap);
}

static void move_word(const struct patch *patch, const struct ksym_perf_words *words, size_t index)
{
	store(patch, (size_t)(words->data - patch->record->data) + 8 * index,
	      move(patch->aslr, ksym_perf_word(words, index)));
}

static void move_chain(const struct patch *patch, const struct ksym_perf_words *chain)
{
	for (size_t i = 0; i < chain->count; i++) {
		uint64_t word = ksym_perf_word(chain, i);

		if (word == KSYM_PERF_CONTEXT_USER_DEFERRED)
			i++; /* a cookie follows */
		else if (word < PERF_CONTEXT_MAX)
			move_word(patch, chain, i);
	}
}

static bool move_sample(const struct patch *patch)
{
	struct ksym_perf_sample sample;

	if (!ksym_perf_sample_decode(patch->aslr->header, patch->record, &sample) ||
	    (sample.event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR))
		return false;
	if (sample.event->layout.ip)
		store(patch, sample.event->layout.ip, move(patch->aslr, sample.ip));
	if (sample.event->layout.addr)
		store(patch, sample.event->layout.addr, move(patch->aslr, sample.addr));
	move_chain(patch, &sample.callchain);
	for (size_t i = 0; i < sample.branches.count; i += 3) {
		move_word(patch, &sample.branches, i);
		move_word(patch, &sample.branches, i + 1);
	}
	return true;
}

/* The offset is an address too in the kernel's maps, and in those without a file. */
static void move_map(const struct patch *patch, const struct ksym_perf_sideband *map)
{
	const char *path = map->mmap.path;
	uint64_t start = move(patch->aslr, map->mmap.start);

	store(patch, MMAP_START, start);
	store(patch, MMAP_SIZE, size_of(map));
	if (is_in_kernel(map))
		store(patch, MMAP_OFFSET, move(patch->aslr, map->mmap.pgoff));
	else if (map->mmap.pgoff &&
		 (path[0] != '/' || path[1] == '/' || map->mmap.pgoff == map->mmap.start ||
		  ksym_starts_with(path, "/dev/zero")))
		store(patch, MMAP_OFFSET, start);
}

/* Gives false for a record that may hold addresses which cannot be moved. */
static bool move_record(const struct patch *patch)
{
	const struct ksym_perf_record *record = patch->record;
	struct ksym_perf_sideband decoded;

	if (record->type == PERF_RECORD_SAMPLE)
		return move_sample(patch);
	if (record->type == KSYM_PERF_RECORD_EVENT_TYPE) {
		uint32_t kind = ksym_piece_kind_of(record, patch->aslr->header->swap);

		return kind == KSYM_PIECE_USER_FILE || kind == KSYM_PIECE_CLOCK;
	}
	if (record->type >= KSYM_PERF_RECORD_FIRST_USER_TYPE)
		return record->type <= KSYM_PERF_RECORD_FINISHED_INIT;
	if (record->type > KSYM_PERF_RECORD_CALLCHAIN_DEFERRED ||
	    record->type == PERF_RECORD_TEXT_POKE ||
	    !ksym_perf_sideband_decode(patch->aslr->header, record, &decoded))
		return false;

	if (decoded.type == PERF_RECORD_MMAP)
		move_map(patch, &decoded);
	else if (decoded.type == PERF_RECORD_KSYMBOL)
		store(patch, KSYMBOL_START, move(patch->aslr, decoded.ksymbol.start));
	else if (decoded.type == KSYM_PERF_RECORD_CALLCHAIN_DEFERRED)
		move_chain(patch, &decoded.deferred.callchain);
	return true;
}

static void rewrite(const void *aslr, const struct ksym_perf_record *record, struct ksym_buf *out)
{
	ksym_buf_put(out, record->data, record->size);
	if (!move_record(&(struct patch){ aslr, record, out }))
		out->len = 0;
}

static struct ksym_error *check_events(const struct ksym_perf_header *header, struct ksym_log *log)
{
	if (header->simpleperf.is_recorder)
		return ksym_error_new("--aslr cannot move the addresses in simpleperf's tables");
	ksym_vec_for_each(each, &header->events) {
		const struct ksym_perf_event *event = *each;

		if (ksym_perf_event_is_dummy(event))
			continue;
		if ((event->attr.sample_type & (PERF_SAMPLE_RAW | PERF_SAMPLE_AUX)) ||
		    event->attr.type == PERF_TYPE_TRACEPOINT ||
		    event->attr.type == PERF_TYPE_BREAKPOINT)
			return ksym_error_new("--aslr cannot find all addresses in the event '%s'",
					      event->name);
		if (event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR)
			ksym_warn(log,
				  "the samples of '%s' have physical addresses, and are left out",
				  event->name);
	}
	return NULL;
}

struct ksym_error *ksym_inject_aslr(struct ksym_aslr *aslr, struct ksym_perf_reader *reader,
				    struct ksym_log *log, struct ksym_edits *edits)
{
	struct ksym_error *err;

	aslr->header = &edits->header;
	err = check_events(ksym_perf_reader_header(reader), log) ?:
		ksym_each_record(reader, scan_record, aslr) ?: plan(aslr);
	if (err)
		return ksym_error_wrap(err, "%s", ksym_perf_reader_name(reader));
	if (aslr->has_symbols)
		ksym_warn(log,
			  "the symbols in %s have addresses, and are left out; "
			  "readers of the copy need the same builds",
			  ksym_perf_reader_name(reader));

	edits->header.features[KSYM_PERF_FEATURE_BPF_PROG_INFO] = (struct ksym_bytes){ 0 };
	return ksym_edits_add_rewriter(edits, rewrite, aslr);
}

void ksym_aslr_free(struct ksym_aslr *aslr)
{
	ksym_vec_free(&aslr->user);
	ksym_vec_free(&aslr->kernel);
}
