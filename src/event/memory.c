// SPDX-License-Identifier: MIT
#include "event/memory.h"

#include "base/buf.h"

enum {
	PEBS_DEFAULT_LATENCY = 30,
	IBS_MIN_LATENCY = 128,
	IBS_MAX_LATENCY = 2048,
};

static bool has_file(const struct ksym_pmu *pmu, const char *name)
{
	struct ksym_sysfs_value value;

	return ksym_sysfs_value_read(&value, "%s/%s", pmu->dir, name);
}

/* IBS tags every Nth operation, of any kind. */
static struct ksym_error *put_ibs(struct ksym_buf *text, const struct ksym_pmu *pmu,
				  const struct ksym_memory_events *wanted)
{
	bool has_filter = has_file(pmu, "format/swfilt");

	if (!wanted->loads || !wanted->stores)
		return ksym_error_new("AMD's IBS samples loads and stores together; "
				      "record both, and choose with 'ksym mem report -t'");
	if (wanted->one_level && !has_filter)
		return ksym_error_new("this kernel's IBS cannot sample only the kernel or only "
				      "user code; record both, and choose with --dsos");
	if (wanted->latency && !has_file(pmu, "format/ldlat"))
		return ksym_error_new("--ldlat: the IBS of this CPU or kernel has no such filter");
	if (wanted->latency &&
	    (wanted->latency < IBS_MIN_LATENCY || wanted->latency > IBS_MAX_LATENCY))
		return ksym_error_new("--ldlat: AMD's IBS takes %d to %d cycles", IBS_MIN_LATENCY,
				      IBS_MAX_LATENCY);

	/* Always with the filter: a user without privileges falls back to user code. */
	ksym_buf_printf(text, ",%s/%s", pmu->name, has_filter ? "swfilt=1" : "");
	if (wanted->latency)
		ksym_buf_printf(text, "%sldlat=%u", has_filter ? "," : "", wanted->latency);
	ksym_buf_putc(text, '/');
	return NULL;
}

/* POWER has the same two names as Intel, but neither a threshold nor levels of precision. */
static struct ksym_error *put_core(struct ksym_buf *text, const struct ksym_pmu *pmu,
				   const struct ksym_memory_events *wanted)
{
	unsigned int latency = wanted->latency ?: PEBS_DEFAULT_LATENCY;
	bool is_pebs = has_file(pmu, "format/ldlat");

	if (wanted->latency && !is_pebs)
		return ksym_error_new("--ldlat: the PMU '%s' has no such filter", pmu->name);
	if (wanted->loads && !is_pebs)
		ksym_buf_printf(text, ",%s/mem-loads/", pmu->name);
	else if (wanted->loads && has_file(pmu, "events/mem-loads-aux"))
		/* These cores give a load's data source only in a group that this event leads. */
		ksym_buf_printf(text, ",{%s/mem-loads-aux/,%s/mem-loads,ldlat=%u/}:P", pmu->name,
				pmu->name, latency);
	else if (wanted->loads)
		ksym_buf_printf(text, ",%s/mem-loads,ldlat=%u/P", pmu->name, latency);

	if (wanted->stores && has_file(pmu, "events/mem-stores"))
		ksym_buf_printf(text, ",%s/mem-stores/%s", pmu->name, is_pebs ? "P" : "");
	else if (!wanted->loads)
		return ksym_error_new("the PMU '%s' samples loads, but no stores", pmu->name);
	return NULL;
}

static struct ksym_error *no_pmu(const struct ksym_pmus *pmus)
{
	const char *cause = "a virtual machine seldom has one";

	ksym_vec_for_each(pmu, pmus) {
		if (ksym_starts_with(pmu->name, "arm_spe"))
			cause = "Arm's SPE writes a hardware trace, which ksym does not decode";
	}
	return ksym_error_coded(
		ENODEV,
		"this machine has no PMU that samples loads and stores, as Intel's PEBS and AMD's "
		"IBS do; %s.\n"
		"Without one, these record data addresses, for 'ksym report --sort member':\n"
		"ksym record -d -e page-faults      the first access to each page\n"
		"ksym record -d -e mem:ADDRESS:rw   every access to one variable",
		cause);
}

struct ksym_error *ksym_events_add_memory(struct ksym_events *events,
					  const struct ksym_memory_events *wanted)
{
	KSYM_AUTO(ksym_pmus_free) struct ksym_pmus pmus = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	size_t first = events->list.len;

	KSYM_TRY(ksym_pmus_load(events->system, &pmus));
	ksym_vec_for_each(pmu, &pmus) {
		if (ksym_streq(pmu->name, "ibs_op"))
			KSYM_TRY(put_ibs(&text, pmu, wanted));
		else if (pmu->is_core && has_file(pmu, "events/mem-loads"))
			KSYM_TRY(put_core(&text, pmu, wanted));
	}
	KSYM_TRY_ALLOC(!text.failed);
	if (!text.len)
		return no_pmu(&pmus);

	KSYM_TRY(ksym_events_parse(events, ksym_buf_string(&text) + strlen(",")));
	for (size_t i = first; i < events->list.len; i++)
		events->list.at[i].attr.sample_type |=
			PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
	return NULL;
}
