// SPDX-License-Identifier: MIT
/* The calls of ksym.h for data addresses. */
#include "kernel/data/data.h"
#include "api/lookup.h"
#include "user/data.h"

#define FIRST_RESULT_SIZE (offsetof(struct ksym_data_result, private_image) + sizeof(void *))

static bool is_stale(struct ksym_lookup *lookup, struct ksym_data_result *data)
{
	return ksym_lookup_is_stale(lookup, ksym_data_image(data), data->address, data->symbol,
				    &data->trust);
}

static struct ksym_error *name_data(const struct ksym_resolver *resolver, uint64_t address,
				    struct ksym_data_result *out)
{
	KSYM_AUTO(ksym_user_layout_free) struct ksym_user_layout code = { 0 };
	KSYM_AUTO(ksym_freep) char *path = NULL;

	if (resolver->kernel) {
		KSYM_TRY(ksym_kernel_name_data(resolver->kernel, resolver->time, address, out));
		if (is_stale(&(struct ksym_lookup){ resolver }, out))
			*out = ksym_data_miss(address, KSYM_MEMORY_MODULE_AREA, KSYM_REASON_STALE);
		return NULL;
	}
	if (resolver->file)
		return ksym_error_coded(ENOTSUP, "variables are not named by their file offsets");
	KSYM_TRY(ksym_user_layout_read(resolver, &code));
	KSYM_TRY(ksym_process_name_data(code.layout, address, out));

	/* The layout has only the code. */
	if (out->memory == KSYM_MEMORY_USER && resolver->user->process)
		KSYM_TRY(ksym_live_process_path_at(resolver->user->process, address, &path));
	if (path)
		out->memory = ksym_memory_of_path(path);
	return NULL;
}

struct ksym_error *ksym_resolve_data(const struct ksym_resolver *resolver, uint64_t address,
				     struct ksym_data_result *result, size_t result_size)
{
	struct ksym_data_result whole;

	if (result_size < FIRST_RESULT_SIZE)
		return ksym_error_new("%zu is not the size of a struct ksym_data_result",
				      result_size);
	KSYM_TRY(name_data(resolver, address, &whole));
	KSYM_TRY(ksym_data_add_member(&whole));
	memset(result, 0, result_size);
	memcpy(result, &whole, KSYM_MIN(result_size, sizeof(whole)));
	return NULL;
}

struct data_search {
	struct ksym_lookup lookup;
	ksym_data_result_fn *visit;
	void *context;
};

static bool visit_current(void *context, const struct ksym_data_result *found)
{
	struct data_search *search = context;
	struct ksym_data_result data = *found;

	return is_stale(&search->lookup, &data) || search->visit(search->context, &data);
}

struct ksym_error *ksym_resolve_data_name(const struct ksym_resolver *resolver, const char *owner,
					  const char *path, ksym_data_result_fn *visit,
					  void *context)
{
	struct data_search search = { { resolver }, visit, context };

	if (!resolver->kernel)
		return ksym_error_coded(ENOTSUP, "only a kernel's variables are found by name");
	if (!path)
		return ksym_error_new("no name to look for");
	return ksym_kernel_find_data(resolver->kernel, resolver->time, owner, path, visit_current,
				     &search);
}
