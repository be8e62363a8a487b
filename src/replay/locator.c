// SPDX-License-Identifier: MIT
#include "base/pages.h"
#include "kernel/data/data.h"
#include "replay/internal.h"
#include "space/return_address.h"
#include "unwind/unwind.h"
#include "user/data.h"

enum {
	MOST_PREFETCHES = 48
};

struct ksym_cached_frame {
	uint64_t address, key;
	struct ksym_frame *frame;
	uint32_t tag; /* the context's owner and mode, and whether it is a caller; never 0 */
	bool is_irq_entry;
};

void ksym_locator_forget(struct ksym_locator *locator)
{
	free(KSYM_TAKE(locator->cache));
	memset(locator->kept, 0, sizeof(locator->kept));
	locator->contexts_known = 0;
	ksym_map_free(&locator->calls);
}

void ksym_locator_free(struct ksym_locator *locator)
{
	free(locator->cache);
	ksym_unwinder_free(locator->unwinder);
	ksym_vec_free(&locator->chain);
	ksym_vec_free(&locator->addresses);
	ksym_map_free(&locator->calls);
}

static inline uint64_t seed_of(const struct ksym_addr_context *context, uint64_t key)
{
	return key * 0x10001 + context->owner;
}

/* The hash omits `is_caller`, so that it does not depend on the previous frame's entry. */
static inline struct ksym_cached_frame *entry_for(const struct ksym_locator *locator,
						  uint64_t address, uint64_t seed)
{
	uint64_t hash = (address + seed) * KSYM_GOLDEN_RATIO_64;

	return &locator->cache[(hash >> 40) & locator->cache_mask];
}

static inline uint32_t tag_of(const struct ksym_addr_context *context)
{
	return (context->kernel ? context->owner << 8 : 0) | (uint32_t)context->mode << 2 | 2;
}

static inline bool is_entry_of(const struct ksym_cached_frame *entry, uint64_t address,
			       uint64_t key, uint32_t tag)
{
	return entry->address == address && entry->key == key && entry->tag == tag;
}

static struct ksym_error *allocate_cache(struct ksym_locator *locator)
{
	/* There are fewer distinct frames than distinct samples. */
	size_t entries = locator->sees_no_repeats ? KSYM_FEWEST_CACHE_ENTRIES
						  : locator->replay->plan.cache_entries / 2;

	locator->cache_mask = entries - 1;
	KSYM_TRY_ALLOC(locator->cache = ksym_pages_alloc(entries * sizeof(*locator->cache)));
	return NULL;
}

static struct ksym_error *find_new_context(struct ksym_locator *locator,
					   const struct ksym_perf_sample *fields,
					   enum ksym_mode mode)
{
	struct ksym_addr_context *context = &locator->contexts[mode];
	uint64_t now = locator->sort_time;

	if (locator->replay->plan.ignores_kernel && mode == KSYM_MODE_KERNEL &&
	    !fields->machine_pid)
		return ksym_error_new("internal error: %s was read without its kernel",
				      ksym_replay_path(locator->replay));
	if (unlikely(!locator->cache))
		KSYM_TRY(allocate_cache(locator));
	locator->kept[mode].lifetime.until = 0;
	KSYM_TRY(ksym_timeline_context(&locator->replay->timeline, fields, mode, now,
				       &locator->last_guest, context));
	if (context->kernel && locator->replay->plan.complete)
		locator->kept[mode] = (struct ksym_kept_context){
			{ now, ksym_kernel_next_epoch(context->kernel, now) },
			fields->machine_pid,
			fields->pid,
			context->key,
			seed_of(context, context->key),
			tag_of(context),
		};
	locator->contexts_known |= 1U << mode;
	return NULL;
}

static inline struct ksym_error *find_context(struct ksym_locator *locator,
					      const struct ksym_perf_sample *fields,
					      enum ksym_mode mode)
{
	if (ksym_locator_keeps_context(locator, fields, mode) ||
	    (locator->contexts_known & (1U << mode)))
		return NULL;
	return find_new_context(locator, fields, mode);
}

/* For a named frame of a caller in that kernel. */
static struct ksym_error *check_irq_entry(const struct ksym_kernel *kernel,
					  struct ksym_frame *frame, bool *out)
{
	int known = atomic_load_explicit(&frame->irq_entry, memory_order_relaxed);

	*out = known > 0;
	if (known)
		return NULL;
	KSYM_TRY(ksym_frame_is_irq_entry(ksym_kernel_identity(kernel)->arch, frame->location,
					 frame->answer.symbol, out));
	atomic_store_explicit(&frame->irq_entry, *out ? 1 : -1, memory_order_relaxed);
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *fill_entry(struct ksym_locator *locator,
						   const struct ksym_addr_context *context,
						   struct ksym_frame wanted,
						   struct ksym_cached_frame *entry)
{
	struct ksym_frames *frames = &locator->replay->frames;
	bool may_be_entry;

	if (context->kernel)
		wanted.location = ksym_kernel_locate(context->kernel, locator->sort_time,
						     wanted.location.offset);
	/* Only the name tells whether the frame above this one was interrupted. */
	may_be_entry = wanted.is_caller && wanted.location.image->kind == KSYM_IMAGE_KERNEL;

	KSYM_TRY(ksym_frames_intern(frames, locator->worker, &wanted, &entry->frame));
	if (locator->names || may_be_entry)
		KSYM_TRY(ksym_frames_name(frames, entry->frame));
	if (may_be_entry)
		KSYM_TRY(check_irq_entry(context->kernel, entry->frame, &entry->is_irq_entry));
	return NULL;
}

/*
 * Kernel frames are cached by address and epoch. Process layouts change too often for that, so user
 * frames are cached by image and offset, which all processes share.
 */
static KSYM_ALWAYS_INLINE struct ksym_error *look_up(struct ksym_locator *locator,
						     struct ksym_addr_context *context,
						     uint64_t address, bool is_caller,
						     const struct ksym_cached_frame **out)
{
	struct ksym_location location = { NULL, address - is_caller };
	uint32_t tag = tag_of(context) | is_caller;
	uint64_t key = context->key;
	struct ksym_cached_frame *entry;

	if (!context->kernel) {
		location = ksym_addr_context_locate(context, location.offset);
		if (locator->merges_unmapped && location.image == context->missing)
			location.offset = 0;
		address = location.offset + is_caller;
		key = (uintptr_t)location.image;
	}
	*out = entry = entry_for(locator, address, seed_of(context, key));
	if (likely(is_entry_of(entry, address, key, tag)))
		return NULL;

	*entry = (struct ksym_cached_frame){ .address = address, .key = key };
	KSYM_TRY(fill_entry(locator, context,
			    (struct ksym_frame){ location, address, .mode = context->mode,
						 .is_caller = is_caller },
			    entry));
	entry->tag = tag;
	return NULL;
}

struct ksym_error *ksym_locator_frame(struct ksym_locator *locator,
				      const struct ksym_sample *sample, enum ksym_mode mode,
				      uint64_t address, bool is_caller, struct ksym_frame **out)
{
	const struct ksym_cached_frame *entry;

	KSYM_TRY(find_context(locator, &sample->fields, mode));
	KSYM_TRY(look_up(locator, &locator->contexts[mode], address, is_caller && address, &entry));
	*out = entry->frame;
	return NULL;
}

static KSYM_NOINLINE struct ksym_error *locate_and_name(struct ksym_locator *locator,
							const struct ksym_sample *sample,
							enum ksym_mode mode, uint64_t address,
							bool is_caller, struct ksym_frame **out)
{
	KSYM_TRY(ksym_locator_frame(locator, sample, mode, address, is_caller, out));
	return ksym_frames_name(&locator->replay->frames, *out);
}

/* The usual address is one that a tracepoint gives a million times, and costs no further call. */
struct ksym_error *ksym_worker_locate(struct ksym_worker *worker, const struct ksym_sample *sample,
				      enum ksym_mode mode, uint64_t address, bool is_caller,
				      struct ksym_frame **out)
{
	struct ksym_locator *locator =
		&container_of(worker, struct ksym_pass_worker, visible)->locator;

	if (locator->names && ksym_locator_keeps_context(locator, &sample->fields, mode)) {
		const struct ksym_kept_context *kept = &locator->kept[mode];
		const struct ksym_cached_frame *entry = entry_for(locator, address, kept->seed);

		*out = entry->frame;
		if (likely(is_entry_of(entry, address, kept->key, kept->tag | is_caller)))
			return NULL;
	}
	return locate_and_name(locator, sample, mode, address, is_caller, out);
}

struct ksym_error *ksym_locator_code(struct ksym_locator *locator, const struct ksym_sample *sample,
				     uint64_t address, struct ksym_frame **out)
{
	enum ksym_mode mode = ksym_mode_of(sample->fields.misc);
	bool in_guest = mode == KSYM_MODE_GUEST_KERNEL || mode == KSYM_MODE_GUEST_USER;
	enum ksym_mode kernel_mode = in_guest ? KSYM_MODE_GUEST_KERNEL : KSYM_MODE_KERNEL;
	enum ksym_mode user_mode = in_guest ? KSYM_MODE_GUEST_USER : KSYM_MODE_USER;

	KSYM_TRY(find_context(locator, &sample->fields, user_mode));
	if (ksym_layout_find(locator->contexts[user_mode].layout, address))
		return ksym_locator_frame(locator, sample, user_mode, address, false, out);

	KSYM_TRY(ksym_locator_frame(locator, sample, kernel_mode, address, false, out));
	if ((*out)->location.image->kind != KSYM_IMAGE_UNKNOWN ||
	    !ksym_kernel_is_user_address(locator->contexts[kernel_mode].kernel, address))
		return NULL;
	return ksym_locator_frame(locator, sample, user_mode, address, false, out);
}

struct ksym_error *ksym_locator_data(struct ksym_locator *locator, const struct ksym_sample *sample,
				     uint64_t address, struct ksym_data_result *out)
{
	enum ksym_mode mode = ksym_mode_of(sample->fields.misc);
	bool in_guest = mode == KSYM_MODE_GUEST_KERNEL || mode == KSYM_MODE_GUEST_USER;
	enum ksym_mode kernel_mode = in_guest ? KSYM_MODE_GUEST_KERNEL : KSYM_MODE_KERNEL;
	enum ksym_mode user_mode = in_guest ? KSYM_MODE_GUEST_USER : KSYM_MODE_USER;
	const struct ksym_addr_context *user = &locator->contexts[user_mode];
	const struct ksym_kernel *kernel;
	struct ksym_answer missing;

	KSYM_TRY(find_context(locator, &sample->fields, kernel_mode));
	KSYM_TRY(find_context(locator, &sample->fields, user_mode));
	kernel = locator->contexts[kernel_mode].kernel;

	/* The kernel touches user memory, and a sample's mode may be that of a later instruction.
	 */
	if (!ksym_kernel_is_user_address(kernel, address) &&
	    !(mode == user_mode && (address >> 63 == 0 || ksym_layout_find(user->layout, address))))
		return ksym_kernel_name_data(kernel, locator->sort_time, address, out);

	KSYM_TRY(ksym_process_name_data(user->layout, address, out));
	if (out->memory == KSYM_MEMORY_USER && !ksym_data_image(out)) {
		KSYM_TRY(ksym_image_name(user->missing, address, &missing));
		out->reason = missing.reason;
	}
	return NULL;
}

struct ksym_error *ksym_locator_leaf(struct ksym_locator *locator, struct ksym_sample *sample,
				     uint64_t sort_time)
{
	ksym_locator_start(locator, sort_time);
	return ksym_locator_frame(locator, sample, ksym_mode_of(sample->fields.misc),
				  sample->fields.ip, false, &sample->leaf);
}

static enum ksym_mode mode_of_marker(uint64_t marker)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		return KSYM_MODE_KERNEL;
	case PERF_CONTEXT_USER:
	case KSYM_PERF_CONTEXT_USER_DEFERRED:
		return KSYM_MODE_USER;
	case PERF_CONTEXT_GUEST_KERNEL:
		return KSYM_MODE_GUEST_KERNEL;
	case PERF_CONTEXT_GUEST_USER:
		return KSYM_MODE_GUEST_USER;
	case PERF_CONTEXT_HV:
		return KSYM_MODE_HYPERVISOR;
	default:
		return KSYM_MODE_UNKNOWN;
	}
}

/* For the kernel's callers from word `first` on, as far as the frame cache lacks them. */
static void prefetch_callers(struct ksym_locator *locator, const struct ksym_addr_context *context,
			     const struct ksym_perf_words *words, uint32_t first)
{
	struct ksym_location locations[MOST_PREFETCHES];
	size_t count = 0;

	for (uint32_t i = first; i < words->count && count < MOST_PREFETCHES; i++) {
		uint64_t address = ksym_perf_word(words, i);

		if (address >= PERF_CONTEXT_MAX)
			break;
		if (entry_for(locator, address, seed_of(context, context->key))->address != address)
			locations[count++] = ksym_kernel_locate(context->kernel, locator->sort_time,
								address - 1);
	}
	ksym_frames_prefetch(&locator->replay->frames, context->mode, locations, count);
}

/* `*deferred` is set if the chain ends in a cookie whose user frames the recording has. */
static struct ksym_error *add_words(struct ksym_locator *locator,
				    const struct ksym_perf_sample *fields,
				    struct ksym_perf_words words, enum ksym_mode mode,
				    uint32_t max_depth, const struct ksym_perf_words **deferred)
{
	size_t depth = locator->chain.len;
	struct ksym_addr_context *context = NULL;
	/* simpleperf has moved each return address back into its call. */
	bool has_returns = !locator->replay->header->simpleperf.is_recorder;
	bool is_caller = false;

	KSYM_TRY(ksym_locator_reserve(locator, words.count));
	for (uint32_t i = 0; i < words.count && depth < max_depth; i++) {
		uint64_t address = ksym_perf_word(&words, i);
		const struct ksym_cached_frame *entry;

		if (address == KSYM_PERF_CONTEXT_USER_DEFERRED && i + 1 < words.count) {
			*deferred = ksym_deferred_find(&locator->replay->deferred, fields->tid,
						       ksym_perf_word(&words, i + 1));
			if (!*deferred && !locator->has_warned_of_chain)
				ksym_warn(
					locator->replay->symbol_opts->log,
					"%s: some samples lack their deferred user frames: those were lost, came too late for a pipe, or the task was still in the kernel at the end",
					ksym_replay_path(locator->replay));
			locator->has_warned_of_chain |= !*deferred;
			break;
		}
		if (address >= PERF_CONTEXT_MAX) {
			mode = mode_of_marker(address);
			context = NULL;
			is_caller = false;
			continue;
		}
		if (!context) {
			KSYM_TRY(find_context(locator, fields, mode));
			context = &locator->contexts[mode];
			if (context->kernel && ksym_frames_are_many(&locator->replay->frames))
				prefetch_callers(locator, context, &words, i + 1);
		}
		KSYM_TRY(look_up(locator, context, address, is_caller && address, &entry));
		locator->addresses.at[depth] = address;
		locator->chain.at[depth++] = entry->frame;
		is_caller = has_returns && !entry->is_irq_entry;
	}
	locator->chain.len = depth;
	return NULL;
}

static struct ksym_error *add_user_frame(struct ksym_locator *locator,
					 const struct ksym_sample *sample, uint64_t address,
					 bool is_caller)
{
	struct ksym_frame *frame;

	KSYM_TRY(ksym_locator_frame(locator, sample, KSYM_MODE_USER, address, is_caller, &frame));
	KSYM_TRY(ksym_locator_reserve(locator, 1));
	locator->addresses.at[locator->chain.len] = address;
	locator->chain.at[locator->chain.len++] = frame;
	return NULL;
}

static struct ksym_error *prepare_unwinder(struct ksym_locator *locator,
					   const struct ksym_sample *sample)
{
	if (!locator->unwinder)
		KSYM_TRY(ksym_unwinder_new(locator->arch, &locator->unwinder));
	return find_context(locator, &sample->fields, KSYM_MODE_USER);
}

static struct ksym_error *add_unwound(struct ksym_locator *locator, struct ksym_sample *sample,
				      uint32_t room)
{
	struct ksym_unwound unwound;

	KSYM_TRY(prepare_unwinder(locator, sample));
	KSYM_TRY(ksym_unwind(locator->unwinder, &sample->fields,
			     locator->contexts[KSYM_MODE_USER].layout, room, &unwound));
	KSYM_TRY(ksym_locator_reserve(locator, unwound.depth));
	for (uint32_t i = 0; i < unwound.depth; i++) {
		const struct ksym_unwound_frame *frame = &unwound.frames[i];
		const struct ksym_cached_frame *entry;

		KSYM_TRY(look_up(locator, &locator->contexts[KSYM_MODE_USER], frame->address,
				 !frame->exact && frame->address, &entry));
		locator->addresses.at[locator->chain.len] = frame->address;
		locator->chain.at[locator->chain.len++] = entry->frame;
	}
	sample->cut = unwound.cut;
	return NULL;
}

/* With --call-graph lbr, each branch is a call that has not returned: its source is exact. */
static struct ksym_error *add_branch_stack(struct ksym_locator *locator,
					   const struct ksym_sample *sample, uint32_t max_depth)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	size_t kept = 0;

	/* The frame-pointer walk is replaced, all but the instruction at which user code stood. */
	if (sample->leaf->mode == KSYM_MODE_USER && !fields->event->attr.exclude_callchain_user) {
		locator->chain.len = 0;
		KSYM_TRY(add_user_frame(locator, sample, fields->ip, false));
	} else {
		while (kept < locator->chain.len && locator->chain.at[kept]->mode != KSYM_MODE_USER)
			kept++;
		/* In a kernel thread, the LBR holds the calls of the program that ran before. */
		if (kept == locator->chain.len)
			return NULL;
		locator->chain.len = kept + 1;
	}
	for (uint32_t i = 0; i < fields->branches.count && locator->chain.len < max_depth; i += 3) {
		uint64_t call = ksym_perf_word(&fields->branches, i);

		if (!(call >> 63)) /* the chain has the kernel's calls already */
			KSYM_TRY(add_user_frame(locator, sample, call, false));
	}
	return NULL;
}

static bool has_link_register(const struct ksym_locator *locator,
			      const struct ksym_perf_sample *fields)
{
	return !locator->replay->header->simpleperf.is_recorder &&
	       (locator->arch->elf_machine == EM_PPC64 ||
		(locator->arch->elf_machine == EM_AARCH64 && fields->user_regs.count));
}

static bool is_precise(const struct ksym_perf_sample *fields)
{
	return fields->event->attr.precise_ip || (fields->misc & PERF_RECORD_MISC_EXACT_IP);
}

bool ksym_locator_repairs_chain(const struct ksym_locator *locator,
				const struct ksym_perf_sample *fields)
{
	return is_precise(fields) || has_link_register(locator, fields);
}

/* Completes the user part of a host's chain, from whatever else the sample holds. */
static struct ksym_error *add_user_callers(struct ksym_locator *locator, struct ksym_sample *sample,
					   uint32_t max_depth)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	const struct perf_event_attr *attr = &fields->event->attr;

	if (fields->branches.count && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)) {
		KSYM_TRY(add_branch_stack(locator, sample, max_depth));
	} else if (has_link_register(locator, fields)) {
		KSYM_TRY(prepare_unwinder(locator, sample));
		KSYM_TRY(ksym_chain_use_link_register(locator, sample));
	}
	if (fields->user_regs.count && (attr->sample_type & PERF_SAMPLE_STACK_USER) &&
	    locator->chain.len < max_depth &&
	    (!locator->chain.len || (*ksym_vec_last(&locator->chain))->mode != KSYM_MODE_USER))
		return add_unwound(locator, sample, max_depth - (uint32_t)locator->chain.len);
	return NULL;
}

struct ksym_error *ksym_locator_chain(struct ksym_locator *locator, struct ksym_sample *sample,
				      uint32_t max_depth)
{
	const struct ksym_perf_sample *fields = &sample->fields;
	enum ksym_mode mode = ksym_mode_of(fields->misc);
	const struct ksym_perf_words *deferred = NULL;
	uint32_t limit = max_depth;

	if (unlikely(!locator->arch))
		locator->arch = ksym_arch_from_uname(locator->replay->header->machine ?: "");
	/* Frames that chain_repair.c removes must not count. */
	if (ksym_locator_repairs_chain(locator, fields))
		limit = KSYM_MIN(max_depth, UINT32_MAX / 2) + fields->callchain.count + 1;

	locator->chain.len = 0;
	KSYM_TRY(add_words(locator, fields, fields->callchain, mode, limit, &deferred));
	if (deferred)
		KSYM_TRY(add_words(locator, fields, *deferred, KSYM_MODE_USER, limit, &deferred));
	if (mode == KSYM_MODE_KERNEL || mode == KSYM_MODE_USER)
		KSYM_TRY(add_user_callers(locator, sample, limit));
	if (is_precise(fields))
		KSYM_TRY(ksym_chain_remove_skid(locator, sample));

	sample->frames = locator->chain.at;
	sample->addresses = locator->addresses.at;
	sample->depth = (uint32_t)KSYM_MIN(locator->chain.len, (size_t)max_depth);
	sample->cut &= locator->chain.len <= max_depth;
	return NULL;
}
