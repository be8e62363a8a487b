// SPDX-License-Identifier: MIT
#include "api/resolver.h"

#include "api/result.h"

/* No caller's structure is smaller than that of the first release. */
#define FIRST_RESULT_SIZE (offsetof(struct ksym_result, private_image) + sizeof(void *))

struct ksym_error *ksym_standalone_kernel(const struct ksym_symbol_opts *symbol_opts,
					  struct ksym_kernel **out)
{
	const struct ksym_kernel_facts facts = { .role = KSYM_KERNEL_STANDALONE };
	KSYM_AUTO(ksym_kernel_freep) struct ksym_kernel *kernel = NULL;

	KSYM_TRY(ksym_kernel_new(symbol_opts, &facts, &kernel));
	KSYM_TRY(ksym_kernel_update(kernel));
	*out = KSYM_TAKE(kernel);
	return NULL;
}

struct ksym_error *ksym_resolver_open(const struct ksym_options *options,
				      struct ksym_resolver **out)
{
	KSYM_AUTO(ksym_resolver_closep) struct ksym_resolver *resolver = NULL;

	resolver = calloc(1, sizeof(*resolver));
	KSYM_TRY_ALLOC(resolver);
	resolver->time = KSYM_TIME_END;
	resolver->settings = malloc(sizeof(*resolver->settings));
	KSYM_TRY_ALLOC(resolver->settings);

	KSYM_TRY(ksym_settings_init(resolver->settings, options));
	KSYM_TRY(ksym_standalone_kernel(&resolver->settings->symbol_opts, &resolver->kernel));
	*out = KSYM_TAKE(resolver);
	return NULL;
}

void ksym_resolver_close(struct ksym_resolver *resolver)
{
	if (resolver && !resolver->is_view && resolver->settings) {
		ksym_kernel_freep(&resolver->kernel);
		ksym_settings_free(resolver->settings);
		free(resolver->settings);
	}
	free(resolver);
}

struct ksym_error *ksym_resolver_refresh(struct ksym_resolver *resolver)
{
	if (resolver->is_view || !ksym_kernel_identity(resolver->kernel)->running)
		return NULL;
	return ksym_kernel_refresh(resolver->kernel);
}

const char *ksym_resolver_warning(const struct ksym_resolver *resolver, size_t index)
{
	return ksym_settings_warning(resolver->settings, index);
}

static inline struct ksym_error *look_up(const struct ksym_resolver *resolver, uint64_t address,
					 struct ksym_result *result)
{
	struct ksym_location location =
		ksym_kernel_locate(resolver->kernel, resolver->time, address);
	struct ksym_answer answer;

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	*result = ksym_result_make(address, location, &answer);
	return NULL;
}

struct ksym_error *ksym_resolve(const struct ksym_resolver *resolver, uint64_t address,
				struct ksym_result *result, size_t result_size)
{
	struct ksym_result whole;

	if (likely(result_size == sizeof(*result)))
		return look_up(resolver, address, result);
	if (result_size < FIRST_RESULT_SIZE)
		return ksym_error_new("%zu is not the size of a struct ksym_result", result_size);

	KSYM_TRY(look_up(resolver, address, &whole));
	memset(result, 0, result_size);
	memcpy(result, &whole, KSYM_MIN(result_size, sizeof(whole)));
	return NULL;
}

struct ksym_error *ksym_resolve_batch(const struct ksym_resolver *resolver,
				      const uint64_t *addresses, size_t count,
				      struct ksym_result *results, size_t result_size)
{
	for (size_t i = 0; i < count; i++) {
		void *result = (char *)results + i * result_size;

		KSYM_TRY(ksym_resolve(resolver, addresses[i], result, result_size));
	}
	return NULL;
}

struct name_search {
	const struct ksym_resolver *resolver;
	ksym_result_fn *visit;
	void *context;
	struct ksym_error *err;
};

/* No address leads to a data symbol, so its source is taken from the image's verdicts. */
static void describe_data(struct ksym_image *image, struct ksym_result *result)
{
	*result = (struct ksym_result){ .address = result->address, .owner = image->owner };

	pthread_mutex_lock(&image->lock);
	ksym_vec_for_each(verdict, &image->verdicts) {
		if (verdict->used && !result->source) {
			result->source = verdict->path;
			result->trust = verdict->trust;
		}
	}
	pthread_mutex_unlock(&image->lock);
}

static bool visit_match(void *context, struct ksym_image *image, const struct ksym_symbol *symbol)
{
	struct name_search *search = context;
	const struct ksym_resolver *resolver = search->resolver;
	struct ksym_location location = { image, symbol->start };
	struct ksym_answer answer;
	struct ksym_result result;

	search->err = ksym_image_name(image, location.offset, &answer);
	if (search->err)
		return false;
	result = ksym_result_make(symbol->start, location, &answer);

	if (!result.symbol)
		describe_data(image, &result);
	else if (image->kind == KSYM_IMAGE_MODULE &&
		 ksym_kernel_locate(resolver->kernel, resolver->time, symbol->start).image != image)
		result.address = 0;

	/* The lookup may have chosen an alias. */
	result.symbol = symbol->name;
	result.offset = 0;
	result.size = symbol->size;
	return search->visit(search->context, &result);
}

struct ksym_error *ksym_resolve_name(const struct ksym_resolver *resolver, const char *owner,
				     const char *name, ksym_result_fn *visit, void *context)
{
	struct name_search search = { resolver, visit, context };

	if (!name)
		return ksym_error_new("no name to look for");
	KSYM_TRY(ksym_kernel_each_symbol(resolver->kernel, resolver->time, owner, name, visit_match,
					 &search));
	return search.err;
}
