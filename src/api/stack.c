// SPDX-License-Identifier: MIT
/* Names whole stacks, of addresses or of build ids and offsets, by space/return_address.h. */
#include <linux/bpf.h>

#include "api/lookup.h"
#include "api/settings.h"
#include "space/return_address.h"

#define SAME_AS_BPF(ours, theirs) \
	(offsetof(struct ksym_build_id_frame, ours) == offsetof(struct bpf_stack_build_id, theirs))

_Static_assert(SAME_AS_BPF(build_id, build_id) && SAME_AS_BPF(offset, offset) &&
		       (int)KSYM_BUILD_ID_VALID == BPF_STACK_BUILD_ID_VALID &&
		       (int)KSYM_BUILD_ID_ADDRESS == BPF_STACK_BUILD_ID_IP,
	       "callers pass BPF's frames as they are");

/* `location` is that of the address minus `*is_return`, which is then set for the next frame. */
static inline struct ksym_error *name_frame(struct ksym_lookup *lookup, uint64_t address,
					    struct ksym_location location, bool *is_return,
					    struct ksym_result *out)
{
	const struct ksym_kernel *kernel = lookup->resolver->kernel;
	const struct ksym_arch *arch = kernel ? ksym_kernel_identity(kernel)->arch : NULL;
	struct ksym_location of_call = location;
	struct ksym_answer answer;
	bool is_irq_entry = false;

	KSYM_TRY(ksym_name_frame(arch, &of_call, *is_return, &answer));
	if (*is_return && location.image->kind == KSYM_IMAGE_KERNEL)
		KSYM_TRY(ksym_frame_is_irq_entry(arch, location, answer.symbol, &is_irq_entry));
	if (!answer.symbol)
		answer.offset = 0;
	*out = ksym_lookup_result(lookup, address, of_call, &answer);
	*is_return = !is_irq_entry;
	return NULL;
}

static inline struct ksym_error *name_address(struct ksym_lookup *lookup, uint64_t address,
					      bool *is_return, struct ksym_result *out)
{
	struct ksym_location location;

	*is_return = *is_return && address;
	KSYM_TRY(ksym_lookup_locate(lookup, address - *is_return, &location));
	return name_frame(lookup, address, location, is_return, out);
}

/* All markers are multiples of 32. A walk of broken frame pointers often finds a -1 or an errno. */
static inline bool is_marker(uint64_t address)
{
	return address >= PERF_CONTEXT_MAX && address % 32 == 0;
}

/* The resolver for the frames after a marker, or NULL. */
static const struct ksym_resolver *choose(const struct ksym_resolver *resolver,
					  const struct ksym_resolver *user, uint64_t marker)
{
	if (marker == PERF_CONTEXT_USER)
		return user ?: resolver->kernel ? NULL : resolver;
	if (marker ==
	    (resolver->vmm_pid == KSYM_HOST ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_GUEST_KERNEL))
		return resolver->kernel ? resolver : NULL;
	return NULL;
}

static struct ksym_result without_resolver(uint64_t address, uint64_t marker)
{
	return (struct ksym_result){ address, .reason = marker == PERF_CONTEXT_GUEST_USER
								? KSYM_REASON_GUEST_USER
								: KSYM_REASON_UNMAPPED };
}

struct ksym_error *ksym_resolve_stack(const struct ksym_resolver *resolver,
				      const struct ksym_resolver *user, const uint64_t *addresses,
				      size_t *count, uint64_t flags, struct ksym_result *results,
				      size_t result_size)
{
	struct ksym_lookup lookup = { resolver };
	bool is_return = flags & KSYM_STACK_SKIPPED;
	size_t end = *count, depth = 0;
	uint64_t marker = 0;

	KSYM_TRY(ksym_check_flags(flags, KSYM_STACK_SKIPPED));
	KSYM_TRY(ksym_check_result_size(result_size));
	while (end && !addresses[end - 1])
		end--;
	/* What follows the marker of deferred frames is a cookie. */
	for (size_t i = 0; i < end && addresses[i] != KSYM_PERF_CONTEXT_USER_DEFERRED; i++) {
		struct ksym_result result;

		if (is_marker(addresses[i])) {
			marker = addresses[i];
			lookup = (struct ksym_lookup){ choose(resolver, user, marker) };
			is_return = !depth && (flags & KSYM_STACK_SKIPPED);
			continue;
		}
		if (lookup.resolver)
			KSYM_TRY(name_address(&lookup, addresses[i], &is_return, &result));
		else
			result = without_resolver(addresses[i], marker);
		ksym_result_store(results, result_size, depth++, &result);
	}
	*count = depth;
	return NULL;
}

static struct ksym_error *check_user(const struct ksym_resolver *resolver)
{
	return resolver->user ? NULL
			      : ksym_error_coded(ENOTSUP, "only user code is named by build id");
}

struct ksym_error *ksym_to_build_ids(const struct ksym_resolver *resolver,
				     const uint64_t *addresses, size_t count,
				     struct ksym_build_id_frame *frames)
{
	struct ksym_lookup lookup = { resolver };
	size_t end = count;
	bool is_ours = true;

	KSYM_TRY(check_user(resolver));
	while (end && !addresses[end - 1])
		frames[--end] = (struct ksym_build_id_frame){ KSYM_BUILD_ID_EMPTY };
	for (size_t i = 0; i < end; i++) {
		struct ksym_location location;
		struct ksym_build_id id;

		if (is_marker(addresses[i]))
			is_ours = addresses[i] == PERF_CONTEXT_USER;
		if (!is_ours || is_marker(addresses[i])) {
			frames[i] = (struct ksym_build_id_frame){ KSYM_BUILD_ID_ADDRESS,
								  .offset = addresses[i] };
			continue;
		}
		KSYM_TRY(ksym_lookup_locate(&lookup, addresses[i], &location));
		KSYM_TRY(ksym_shared_image_build_id(location.image, &id));
		if (id.size && !resolver->user->process &&
		    ksym_shared_image_is_debug_file(location.image))
			id = (struct ksym_build_id){ 0 };
		frames[i] = (struct ksym_build_id_frame){
			id.size ? KSYM_BUILD_ID_VALID : KSYM_BUILD_ID_ADDRESS,
			.offset = id.size ? location.offset : addresses[i],
		};
		memcpy(frames[i].build_id, id.bytes, sizeof(id.bytes));
	}
	return NULL;
}

/* The frames do not say how long an id is. These are the lengths that linkers make. */
static struct ksym_build_id id_of(const struct ksym_build_id_frame *frame)
{
	static const uint8_t zeros[sizeof(frame->build_id)];
	static const size_t sizes[] = { 8, 16 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (!memcmp(frame->build_id + sizes[i], zeros, sizeof(zeros) - sizes[i]))
			return ksym_build_id_make(frame->build_id, sizes[i]);
	}
	return ksym_build_id_make(frame->build_id, sizeof(frame->build_id));
}

struct ksym_error *ksym_resolve_build_ids(const struct ksym_resolver *resolver,
					  const struct ksym_build_id_frame *frames, size_t *count,
					  uint64_t flags, struct ksym_result *results,
					  size_t result_size)
{
	struct ksym_lookup lookup = { resolver };
	bool is_return = flags & KSYM_STACK_SKIPPED;
	struct ksym_build_id last = { 0 };
	struct ksym_image *image = NULL;
	uint64_t marker = PERF_CONTEXT_USER;
	size_t depth = 0;

	KSYM_TRY(check_user(resolver));
	KSYM_TRY(ksym_check_flags(flags, KSYM_STACK_SKIPPED));
	KSYM_TRY(ksym_check_result_size(result_size));
	for (size_t i = 0; i < *count && frames[i].status != KSYM_BUILD_ID_EMPTY; i++) {
		const struct ksym_build_id_frame *frame = &frames[i];
		struct ksym_build_id id = id_of(frame);
		struct ksym_result result;

		if (frame->status == KSYM_BUILD_ID_ADDRESS && is_marker(frame->offset)) {
			marker = frame->offset;
			if (marker == KSYM_PERF_CONTEXT_USER_DEFERRED)
				break;
			is_return = !depth && (flags & KSYM_STACK_SKIPPED);
			continue;
		}
		if (frame->status == KSYM_BUILD_ID_ADDRESS && marker != PERF_CONTEXT_USER) {
			result = without_resolver(frame->offset, marker);
		} else if (frame->status == KSYM_BUILD_ID_ADDRESS) {
			KSYM_TRY(name_address(&lookup, frame->offset, &is_return, &result));
		} else if (frame->status == KSYM_BUILD_ID_VALID && id.size) {
			if (!ksym_build_id_equal(&id, &last))
				KSYM_TRY(ksym_hold_build_id(&resolver->user->holder, &id, &image));
			last = id;
			is_return = is_return && frame->offset;
			KSYM_TRY(name_frame(
				&lookup, frame->offset,
				(struct ksym_location){ image, frame->offset - is_return },
				&is_return, &result));
			/* However the file was first opened, it has the frame's build id. */
			if (result.trust == KSYM_TRUST_UNREFUTED)
				result.trust = KSYM_TRUST_VERIFIED;
		} else {
			return ksym_error_new("frame %zu has neither a build id nor an address", i);
		}
		ksym_result_store(results, result_size, depth++, &result);
	}
	*count = depth;
	return NULL;
}
