// SPDX-License-Identifier: MIT
/*
 * Each CPU gets a sentinel: a disabled group of two dummy events. Going offline dissolves the
 * group, which a read shows without interrupting that CPU.
 */
#include "event/hotplug.h"

static bool has_been_offline(const struct ksym_hotplug_cpu *cpu)
{
	uint64_t words[3]; /* the number of members, and their counts */

	return cpu->sentinel.len == 2 && read(cpu->sentinel.at[0].fd, words, sizeof(words)) > 0 &&
	       words[0] < 2;
}

static struct ksym_error *watch_cpu(struct ksym_hotplug *hotplug, int number)
{
	struct perf_event_attr attr = ksym_dummy_attr();
	struct ksym_hotplug_cpu *cpu;
	int code;

	while (hotplug->cpus.len <= (size_t)number)
		KSYM_TRY_ALLOC(ksym_vec_push(&hotplug->cpus, (struct ksym_hotplug_cpu){ 0 }));
	cpu = &hotplug->cpus.at[number];
	ksym_event_fds_close(&cpu->sentinel);

	attr.disabled = 1;
	attr.read_format = PERF_FORMAT_GROUP;
	code = ksym_event_fds_open_one(&cpu->sentinel, hotplug->system, attr, -1, number, -1);
	if (!code)
		code = ksym_event_fds_open_one(&cpu->sentinel, hotplug->system, attr, -1, number,
					       cpu->sentinel.at[0].fd);
	/* A CPU is listed as online a little before it takes events. */
	cpu->is_online = code != ENODEV;
	cpu->was_online = true;
	return NULL;
}

struct ksym_error *ksym_hotplug_start(struct ksym_hotplug *hotplug,
				      const struct ksym_numbers *online)
{
	ksym_reserve_descriptors(2 * online->len);
	ksym_vec_for_each(number, online)
		KSYM_TRY(watch_cpu(hotplug, *number));
	return NULL;
}

struct ksym_error *ksym_hotplug_check(struct ksym_hotplug *hotplug, struct ksym_numbers *arrived,
				      bool *awaits)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers online = { 0 };

	KSYM_TRY(ksym_online_cpus(hotplug->system, &online));
	for (size_t number = 0; number < hotplug->cpus.len; number++) {
		struct ksym_hotplug_cpu *cpu = &hotplug->cpus.at[number];

		if (!ksym_numbers_has(&online, (int)number) || has_been_offline(cpu))
			cpu->is_online = false;
	}
	ksym_vec_for_each(number, &online) {
		if ((size_t)*number < hotplug->cpus.len && hotplug->cpus.at[*number].is_online)
			continue;
		KSYM_TRY(watch_cpu(hotplug, *number));
		if (hotplug->cpus.at[*number].is_online)
			KSYM_TRY_ALLOC(ksym_numbers_add(arrived, *number));
	}
	*awaits = false;
	ksym_vec_for_each(cpu, &hotplug->cpus)
		*awaits |= cpu->was_online && !cpu->is_online;
	return NULL;
}

void ksym_hotplug_free(struct ksym_hotplug *hotplug)
{
	ksym_vec_for_each(cpu, &hotplug->cpus)
		ksym_event_fds_close(&cpu->sentinel);
	ksym_vec_free(&hotplug->cpus);
}
