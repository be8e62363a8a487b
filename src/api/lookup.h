/* SPDX-License-Identifier: MIT */
/* The steps that each call of ksym.h takes to name an address, in any kind of resolver. */
#ifndef KSYM_API_LOOKUP_H
#define KSYM_API_LOOKUP_H

#include "api/resolver.h"
#include "api/result.h"
#include "kernel/live/watch.h"
#include "user/live_process.h"

/* The part of a resolver that was opened from a struct ksym_files. */
struct ksym_user_code {
	struct ksym_file_holder holder;
	struct ksym_live_process *process; /* or NULL */
	/* Otherwise the addresses of an ELF file, if it has any. */
	struct ksym_space_store store;
	struct ksym_space space;
};

/* A resolver of nothing yet; NULL when memory is short. */
struct ksym_resolver *ksym_resolver_new(const struct ksym_symbol_opts *symbol_opts);
/* Accepts NULL. */
void ksym_user_code_free(struct ksym_user_code *user);

/* The lookups of one call, which are answered for one moment. Set `resolver`, and zero the rest. */
struct ksym_lookup {
	const struct ksym_resolver *resolver;
	struct ksym_process_series process;
	struct ksym_watch_series watch;
};

static inline struct ksym_error *ksym_lookup_locate(struct ksym_lookup *lookup, uint64_t address,
						    struct ksym_location *out)
{
	const struct ksym_resolver *resolver = lookup->resolver;
	const struct ksym_user_code *user = resolver->user;
	const struct ksym_region *region;

	if (!user || resolver->file) {
		*out = ksym_resolver_locate(resolver, address);
		return NULL;
	}
	if (user->process)
		return ksym_live_process_locate(user->process, &lookup->process, address, out);
	region = ksym_layout_find(ksym_space_at(&user->space, 0), address);
	*out = region ? ksym_region_locate(region, address)
		      : (struct ksym_location){
				ksym_file_holder_miss(&user->holder, KSYM_REASON_UNMAPPED), address
			};
	return NULL;
}

/* For an answer from `image`: whether the running kernel has changed there. May lower `*trust`. */
static inline bool ksym_lookup_is_stale(struct ksym_lookup *lookup, const struct ksym_image *image,
					uint64_t address, bool has_name, enum ksym_trust *trust)
{
	enum ksym_currency currency;

	if (!lookup->resolver->watch || !image || image->kind == KSYM_IMAGE_KERNEL)
		return false;
	currency = ksym_kernel_watch_check(lookup->resolver->watch, &lookup->watch, image, address,
					   has_name);
	if (currency == KSYM_UNWATCHED)
		*trust = KSYM_MIN(*trust, KSYM_TRUST_UNREFUTED);
	return currency == KSYM_OUTDATED;
}

static inline struct ksym_result ksym_lookup_result(struct ksym_lookup *lookup, uint64_t address,
						    struct ksym_location location,
						    const struct ksym_answer *answer)
{
	struct ksym_result result = ksym_result_make(address, location, answer);

	if (ksym_lookup_is_stale(lookup, location.image, location.offset, answer->symbol,
				 &result.trust))
		return (struct ksym_result){ address, .reason = KSYM_REASON_STALE };
	return result;
}

/* Fails if a caller's struct ksym_result cannot have that size. */
struct ksym_error *ksym_check_result_size(size_t size);

/* Stores the result at an index of a caller's array. */
static inline void ksym_result_store(struct ksym_result *results, size_t size, size_t index,
				     const struct ksym_result *result)
{
	void *out = (char *)results + index * size;

	if (likely(size == sizeof(*result))) {
		memcpy(out, result, sizeof(*result));
		return;
	}
	memset(out, 0, size);
	memcpy(out, result, KSYM_MIN(size, sizeof(*result)));
}

/* The code of a resolver that has no kernel, as it lies now. Start from zeros. */
struct ksym_user_layout {
	struct ksym_space_store store;
	struct ksym_space space;
	const struct ksym_layout *layout;
};

struct ksym_error *ksym_user_layout_read(const struct ksym_resolver *resolver,
					 struct ksym_user_layout *out);
void ksym_user_layout_free(struct ksym_user_layout *layout);

/* ksym_resolve_name() for such a resolver. */
struct ksym_error *ksym_resolve_user_name(const struct ksym_resolver *resolver, const char *owner,
					  const char *name, ksym_result_fn *visit, void *context);

#endif
