// SPDX-License-Identifier: MIT
#include "cli/breakpoints.h"

#include <linux/hw_breakpoint.h>

#include "api/resolver.h"

enum {
	MAX_LENGTH = 8,
	DEFAULT_LENGTH = 4, /* perf's */
};

struct matches {
	size_t count;
	struct ksym_data_result last;
};

static bool add_variable(void *context, const struct ksym_data_result *data)
{
	struct matches *matches = context;

	matches->count++;
	matches->last = *data;
	return true;
}

static bool add_function(void *context, const struct ksym_result *code)
{
	return !code->address || !code->private_image ||
	       add_variable(context, &(struct ksym_data_result){ code->address });
}

/* As much of the start as one breakpoint covers: a power of two that divides the address. */
static uint64_t length_for(const struct ksym_data_result *data)
{
	uint64_t size = (data->member ? data->member_size : data->size) ?: DEFAULT_LENGTH;
	uint64_t length = MAX_LENGTH;

	while (length > size || data->address % length)
		length /= 2;
	return length;
}

static struct ksym_error *place(const struct ksym_resolver *resolver, struct ksym_event *event)
{
	const char *colon = strchr(event->symbol, ':'), *path = colon ? colon + 1 : event->symbol;
	KSYM_AUTO(ksym_freep)
	char *owner = strndup(event->symbol, colon ? (size_t)(colon - event->symbol) : 0);
	bool is_code = event->attr.bp_type == HW_BREAKPOINT_X;
	struct matches found = { 0 };

	KSYM_TRY_ALLOC(owner);
	if (is_code)
		KSYM_TRY(ksym_resolve_name(resolver, colon ? owner : NULL, path, add_function,
					   &found));
	else
		KSYM_TRY(ksym_resolve_data_name(resolver, colon ? owner : NULL, path, add_variable,
						&found));

	if (!found.count && !ksym_kernel_identity(resolver->kernel)->has_list)
		return ksym_error_new("the kernel's addresses are hidden (kptr_restrict)");
	if (!found.count)
		return ksym_error_new("the running kernel lists no %s called %s",
				      is_code ? "function" : "variable", event->symbol);
	if (found.last.memory == KSYM_MEMORY_PER_CPU && found.last.cpu < 0)
		return ksym_error_new(
			"%s is a per-CPU variable, and /proc/kcore cannot be read for "
			"the CPUs' bases",
			found.last.symbol);
	if (found.last.memory == KSYM_MEMORY_PER_CPU && !strchr(path, '@'))
		return ksym_error_new("%s is a per-CPU variable; choose one CPU's copy, as in %s@0",
				      found.last.symbol, event->symbol);
	if (found.count > 1)
		return ksym_error_new(
			"%zu symbols are called %s; give MODULE:NAME, or an address from "
			"'ksym resolve'",
			found.count, event->symbol);

	event->attr.bp_addr = found.last.address;
	if (!event->attr.bp_len)
		event->attr.bp_len = length_for(&found.last);
	return NULL;
}

struct ksym_error *breakpoints_place(struct ksym_events *events,
				     const struct ksym_symbol_opts *symbol_opts)
{
	KSYM_AUTO(ksym_resolver_closep) struct ksym_resolver *resolver = NULL;

	ksym_vec_for_each(event, &events->list) {
		struct ksym_error *err;

		if (!event->symbol)
			continue;
		if (!resolver)
			KSYM_TRY(ksym_resolver_for_kernel(
				symbol_opts, &(struct ksym_kernel_spec){ .running = true },
				&resolver));
		err = place(resolver, event);
		if (err)
			return ksym_error_wrap(err, "event '%s'", event->name);
	}
	return NULL;
}
