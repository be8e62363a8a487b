// SPDX-License-Identifier: MIT
#include "perfdata/hybrid.h"

#include <stdio.h>

/* What follows "PMU/" in the name, if that is one of several core PMUs; else NULL. */
static const char *after_core_pmu(const char *name)
{
	static const char *const prefixes[] = { "cpu_", "armv7_", "armv8_", "armv9_", "apple_" };
	const char *slash = strchr(name, '/');

	for (size_t i = 0; slash && i < ARRAY_SIZE(prefixes); i++) {
		if (ksym_starts_with(name, prefixes[i]))
			return slash + 1;
	}
	return NULL;
}

/* The upper half of a generic event's config is the type of its PMU. */
static bool differ_only_in_pmu(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return (a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE) &&
	       a->type == b->type && a->config != b->config &&
	       (uint32_t)a->config == (uint32_t)b->config;
}

bool ksym_perf_are_replicas(const struct ksym_perf_event *a, const struct ksym_perf_event *b)
{
	const char *rest_a = after_core_pmu(a->name), *rest_b = after_core_pmu(b->name);

	if (ksym_streq(a->name, b->name))
		return differ_only_in_pmu(&a->attr, &b->attr);
	return rest_a && rest_b && ksym_streq(rest_a, rest_b);
}

const char *ksym_perf_plain_name(const struct ksym_perf_event *event,
				 struct ksym_perf_plain_name *room)
{
	const char *rest = after_core_pmu(event->name), *end = rest ? strrchr(rest, '/') : NULL;
	const char *modifiers;

	if (!end || end == rest || strlen(rest) >= sizeof(room->text))
		return event->name;
	modifiers = end + 1 + (end[1] == ':');
	snprintf(room->text, sizeof(room->text), "%.*s%s%s", (int)(end - rest), rest,
		 *modifiers ? ":" : "", modifiers);
	return room->text;
}
