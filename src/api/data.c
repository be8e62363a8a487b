// SPDX-License-Identifier: MIT
/* The calls of ksym.h for data addresses. */
#include "kernel/data/data.h"
#include "api/resolver.h"

#define FIRST_RESULT_SIZE (offsetof(struct ksym_data_result, private_image) + sizeof(void *))

struct ksym_error *ksym_resolve_data(const struct ksym_resolver *resolver, uint64_t address,
				     struct ksym_data_result *result, size_t result_size)
{
	struct ksym_data_result whole;

	if (result_size < FIRST_RESULT_SIZE)
		return ksym_error_new("%zu is not the size of a struct ksym_data_result",
				      result_size);
	KSYM_TRY(ksym_kernel_name_data(resolver->kernel, resolver->time, address, &whole));
	KSYM_TRY(ksym_data_add_member(&whole));
	memset(result, 0, result_size);
	memcpy(result, &whole, KSYM_MIN(result_size, sizeof(whole)));
	return NULL;
}

struct ksym_error *ksym_resolve_data_name(const struct ksym_resolver *resolver, const char *owner,
					  const char *path, ksym_data_result_fn *visit,
					  void *context)
{
	if (!path)
		return ksym_error_new("no name to look for");
	return ksym_kernel_find_data(resolver->kernel, resolver->time, owner, path, visit, context);
}
