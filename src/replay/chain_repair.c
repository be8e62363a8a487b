// SPDX-License-Identifier: MIT
/*
 * Corrects the innermost frames of a call chain, which the kernel cannot get right: it walks the
 * stack after the skid of a precise event, and does not know when a link register is valid.
 */
#include "elf/file.h"
#include "replay/internal.h"
#include "unwind/unwind.h"

enum {
	MAX_SKID_FRAMES = 4,	 /* calls between a precise event and its interrupt */
	MAX_CODE_SCAN = 1 << 20, /* bytes of one function */
	X86_CALL = 0xe8,
	X86_CALL_SIZE = 5,
};

static void remove_frames(struct ksym_locator *locator, size_t at, size_t count)
{
	size_t rest = locator->chain.len - at - count;

	memmove(locator->chain.at + at, locator->chain.at + at + count,
		rest * sizeof(*locator->chain.at));
	memmove(locator->addresses.at + at, locator->addresses.at + at + count,
		rest * sizeof(*locator->addresses.at));
	locator->chain.len -= count;
}

static struct ksym_error *insert_frame(struct ksym_locator *locator, size_t at,
				       struct ksym_frame *frame, uint64_t address)
{
	size_t rest = locator->chain.len - at;

	KSYM_TRY(ksym_locator_reserve(locator, 1));
	memmove(locator->chain.at + at + 1, locator->chain.at + at,
		rest * sizeof(*locator->chain.at));
	memmove(locator->addresses.at + at + 1, locator->addresses.at + at,
		rest * sizeof(*locator->addresses.at));
	locator->chain.at[at] = frame;
	locator->addresses.at[at] = address;
	locator->chain.len++;
	return NULL;
}

/* All code of one image that has no name counts as one function. */
static struct ksym_error *in_same_function(struct ksym_locator *locator, struct ksym_frame *a,
					   struct ksym_frame *b, bool *out)
{
	*out = false;
	if (a->mode != b->mode || a->location.image != b->location.image)
		return NULL;
	KSYM_TRY(ksym_frames_name(&locator->replay->frames, a));
	KSYM_TRY(ksym_frames_name(&locator->replay->frames, b));
	*out = a->name && b->name ? ksym_frame_function_start(a) == ksym_frame_function_start(b)
				  : !a->name && !b->name;
	return NULL;
}

static bool has_x86_call(struct ksym_bytes code, uint64_t distance)
{
	for (size_t at = 0; at + X86_CALL_SIZE <= code.size; at++) {
		if (code.data[at] == X86_CALL &&
		    ksym_load_u32(code.data + at + 1, BYTE_ORDER == BIG_ENDIAN) ==
			    (uint32_t)(distance - at - X86_CALL_SIZE))
			return true;
	}
	return false;
}

/* Whether the code of one user function has a direct call to another. Only x86 has such skid. */
static struct ksym_error *calls(struct ksym_locator *locator, const struct ksym_frame *caller,
				const struct ksym_frame *callee, bool *out)
{
	enum {
		NO = 1,
		YES
	};
	struct ksym_image *image = caller->location.image;
	struct ksym_object object = { 0 };
	uint64_t from, to, key;
	uintptr_t known;

	*out = false;
	if (caller->mode != KSYM_MODE_USER || callee->mode != KSYM_MODE_USER ||
	    image != callee->location.image || !caller->name || !callee->name)
		return NULL;
	from = ksym_frame_function_start(caller);
	to = ksym_frame_function_start(callee);
	key = ksym_hash_mix(ksym_hash_mix((uintptr_t)image, from), to);
	if ((known = (uintptr_t)ksym_map_get(&locator->calls, key))) {
		*out = known == YES;
		return NULL;
	}

	KSYM_TRY(ksym_error_only_nomem(ksym_image_object(image, from, KSYM_OBJECT_CODE, &object)));
	if (object.elf && (object.elf->machine == EM_X86_64 || object.elf->machine == EM_386)) {
		struct ksym_bytes code = ksym_object_bytes(&object);

		code.size = KSYM_MIN(
			code.size, (size_t)KSYM_MIN(caller->answer.size, (uint64_t)MAX_CODE_SCAN));
		*out = has_x86_call(code, to - from);
	}
	KSYM_TRY_ALLOC(ksym_map_put(&locator->calls, key, (void *)(uintptr_t)(*out ? YES : NO)));
	return NULL;
}

/* Counts the chain's first frames that are not callers of the sampled instruction. */
static struct ksym_error *count_skid_frames(struct ksym_locator *locator, struct ksym_frame *leaf,
					    size_t *out)
{
	struct ksym_frame **frames = locator->chain.at;
	size_t first = 0, end;
	bool found;

	/* The skid may have run into a system call or an interrupt. */
	while (leaf->mode == KSYM_MODE_USER && first < locator->chain.len &&
	       frames[first]->mode == KSYM_MODE_KERNEL)
		first++;
	end = KSYM_MIN(locator->chain.len, first + MAX_SKID_FRAMES);

	/* The sampled function is still on the stack. */
	for (size_t i = first; i < end; i++) {
		KSYM_TRY(in_same_function(locator, leaf, frames[i], &found));
		*out = i + 1;
		if (found && (i == first || leaf->name))
			return NULL;
	}
	/* It has returned, and its caller may have called another function since. */
	for (size_t i = first; i < end; i++) {
		KSYM_TRY(calls(locator, frames[i], leaf, &found));
		*out = i;
		if (found)
			return NULL;
	}
	*out = first;
	return NULL;
}

struct ksym_error *ksym_chain_remove_skid(struct ksym_locator *locator,
					  const struct ksym_sample *sample)
{
	const struct perf_event_attr *attr = &sample->fields.event->attr;
	enum ksym_mode mode = sample->leaf->mode;
	bool has_own_side =
		mode == KSYM_MODE_KERNEL
			? !attr->exclude_callchain_kernel
			: mode == KSYM_MODE_USER && (!attr->exclude_callchain_user ||
						     (attr->sample_type & PERF_SAMPLE_STACK_USER));
	size_t count;

	if (!locator->chain.len || locator->chain.at[0] == sample->leaf || !has_own_side)
		return NULL;
	KSYM_TRY(count_skid_frames(locator, sample->leaf, &count));
	remove_frames(locator, 0, count);
	return insert_frame(locator, 0, sample->leaf, sample->fields.ip);
}

/* arm64's chain follows frame records, so it skips the caller of a function that has none. */
static struct ksym_error *add_arm64_caller(struct ksym_locator *locator,
					   const struct ksym_sample *sample, size_t first,
					   uint64_t address)
{
	struct ksym_frame *caller;
	bool is_recursion;

	KSYM_TRY(ksym_locator_frame(locator, sample, KSYM_MODE_USER, address, true, &caller));
	if (first + 1 < locator->chain.len && locator->addresses.at[first + 1] == address) {
		/* Assembly may push a frame record without saying so in its unwind table. */
		KSYM_TRY(
			in_same_function(locator, locator->chain.at[first], caller, &is_recursion));
		if (!is_recursion)
			return NULL;
	}
	return insert_frame(locator, first + 1, caller, address);
}

/*
 * After the instruction, ppc64's chain has the link register, and then the slot for a return
 * address in the next stack frame up. Either may be left over from an earlier call.
 */
static struct ksym_error *remove_stale_ppc64_caller(struct ksym_locator *locator, size_t first,
						    const struct ksym_link_register *link)
{
	struct ksym_frame **frames = locator->chain.at + first;
	size_t count = locator->chain.len - first;
	bool is_stale = link->has_frame;

	if (count < 2 || !frames[1]->is_caller)
		return NULL;
	if (link->state == KSYM_LINK_LIVE) {
		if (link->has_frame && count > 2 && frames[2]->is_caller)
			remove_frames(locator, first + 2, 1);
		return NULL;
	}
	/* Without a frame, this is a prologue or an epilogue. Only the latter follows a call. */
	if (!is_stale)
		KSYM_TRY(in_same_function(locator, frames[0], frames[1], &is_stale));
	remove_frames(locator, first + 1, is_stale);
	return NULL;
}

/*
 * ppc64's kernel frames start in the same way, also after each interrupt. There the kernel puts 0
 * for a caller that is no code, or that repeats the link register. Once a function has made a
 * call, that register points into the function itself.
 */
static struct ksym_error *remove_stale_ppc64_kernel_callers(struct ksym_locator *locator)
{
	struct ksym_frame **frames = locator->chain.at;
	const uint64_t *addresses = locator->addresses.at;

	for (size_t i = 0; i < locator->chain.len && frames[i]->mode == KSYM_MODE_KERNEL;) {
		bool is_stale = false;

		if (i && !addresses[i]) {
			remove_frames(locator, i, 1);
			continue;
		}
		if (!frames[i]->is_caller && i + 2 < locator->chain.len &&
		    frames[i + 1]->is_caller && frames[i + 2]->is_caller)
			KSYM_TRY(in_same_function(locator, frames[i], frames[i + 1], &is_stale));
		if (is_stale && frames[i]->name)
			remove_frames(locator, i + 1, 1);
		i++;
	}
	return NULL;
}

struct ksym_error *ksym_chain_use_link_register(struct ksym_locator *locator,
						const struct ksym_sample *sample)
{
	struct ksym_link_register link;
	size_t first = 0;

	if (locator->arch->elf_machine == EM_PPC64)
		KSYM_TRY(remove_stale_ppc64_kernel_callers(locator));
	while (first < locator->chain.len && locator->chain.at[first]->mode != KSYM_MODE_USER)
		first++;
	if (first == locator->chain.len)
		return NULL;

	KSYM_TRY(ksym_unwind_link(locator->unwinder, &sample->fields,
				  locator->contexts[KSYM_MODE_USER].layout,
				  locator->chain.at[first]->location, &link));
	if (link.state == KSYM_LINK_UNKNOWN)
		return NULL;
	if (locator->arch->elf_machine == EM_PPC64)
		return remove_stale_ppc64_caller(locator, first, &link);
	return link.state == KSYM_LINK_LIVE && link.address
		       ? add_arm64_caller(locator, sample, first, link.address)
		       : NULL;
}
