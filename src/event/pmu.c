// SPDX-License-Identifier: MIT
#include "event/pmu.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/buf.h"

static bool writes_aux(const struct ksym_pmu *pmu)
{
	static const char *const prefixes[] = { "intel_pt", "intel_bts", "arm_spe",
						"cs_etm",   "hisi_ptt",	 "vpa_dtl" };
	struct ksym_sysfs_value filters;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (ksym_starts_with(pmu->name, prefixes[i]))
			return true;
	}
	return ksym_sysfs_value_read(&filters, "%s/nr_addr_filters", pmu->dir);
}

bool ksym_pmu_event_writes_aux(const struct ksym_pmu *pmu, const struct perf_event_attr *attr)
{
	enum {
		S390_DIAGNOSTIC_SAMPLING = 0xbd000
	};

	return writes_aux(pmu) ||
	       (ksym_streq(pmu->name, "cpum_sf") && attr->config == S390_DIAGNOSTIC_SAMPLING);
}

static struct ksym_error *load_pmu(const struct ksym_system *system, const char *name,
				   struct ksym_pmu *pmu)
{
	struct ksym_sysfs_value cpus;
	bool has_cpus;

	KSYM_TRY_ALLOC(pmu->name = strdup(name));
	pmu->dir = ksym_format("%s/bus/event_source/devices/%s", system->sysfs, name);
	KSYM_TRY_ALLOC(pmu->dir);

	has_cpus = ksym_sysfs_value_read(&cpus, "%s/cpus", pmu->dir);
	pmu->is_core = has_cpus || ksym_streq(name, "cpu") || ksym_streq(name, "cpum_cf");
	/* A core PMU whose CPUs are all offline counts nothing. */
	if (has_cpus && !cpus.text[0])
		pmu->is_core = false;
	if (!has_cpus)
		has_cpus = ksym_sysfs_value_read(&cpus, "%s/cpumask", pmu->dir);
	return has_cpus && cpus.text[0] ? ksym_numbers_parse(&pmu->cpus, cpus.text) : NULL;
}

static int compare_types(const void *a, const void *b)
{
	const struct ksym_pmu *left = a, *right = b;

	return KSYM_COMPARE(left->type, right->type);
}

struct ksym_error *ksym_pmus_load(const struct ksym_system *system, struct ksym_pmus *out)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };

	KSYM_TRY(ksym_list_dir(&names, "%s/bus/event_source/devices", system->sysfs));
	ksym_vec_for_each(name, &names) {
		int64_t type;

		if (!ksym_read_number(&type, "%s/bus/event_source/devices/%s/type", system->sysfs,
				      *name))
			continue;
		KSYM_TRY_ALLOC(ksym_vec_push(out, (struct ksym_pmu){ .type = (uint32_t)type }));
		KSYM_TRY(load_pmu(system, *name, ksym_vec_last(out)));
	}
	ksym_vec_sort(out, compare_types);
	return NULL;
}

struct ksym_error *ksym_pmus_update_cores(struct ksym_pmus *pmus)
{
	struct ksym_sysfs_value cpus;

	ksym_vec_for_each(pmu, pmus) {
		if (pmu->is_core && ksym_sysfs_value_read(&cpus, "%s/cpus", pmu->dir) &&
		    cpus.text[0])
			KSYM_TRY(ksym_numbers_parse(&pmu->cpus, cpus.text));
	}
	return NULL;
}

void ksym_pmus_free(struct ksym_pmus *pmus)
{
	ksym_vec_for_each(pmu, pmus) {
		free(pmu->name);
		free(pmu->dir);
		ksym_vec_free(&pmu->cpus);
	}
	ksym_vec_free(pmus);
}

bool ksym_pmus_are_hybrid(const struct ksym_pmus *pmus)
{
	size_t cores = 0;

	ksym_vec_for_each(pmu, pmus)
		cores += pmu->is_core;
	return cores > 1;
}

/* An instance ends in its number, as uncore_imc_1 does, or its address, as smmuv3_pmcg_ff88840. */
static bool is_instance_of(const char *instance, const char *name)
{
	const char *suffix = instance + strnlen(instance, strlen(name));

	if (!*name || !ksym_starts_with(instance, name))
		return false;
	if (suffix[0] == '_' && suffix[1])
		suffix++;
	else if (isdigit((unsigned char)suffix[-1]))
		return !*suffix;
	return !suffix[strspn(suffix, "0123456789")] ||
	       (strlen(suffix) > 2 && !suffix[strspn(suffix, "0123456789abcdef")]);
}

static const char *without_prefix(const char *name)
{
	return name + (ksym_starts_with(name, "uncore_") ? strlen("uncore_") : 0);
}

bool ksym_pmu_matches(const struct ksym_pmu *pmu, const char *name)
{
	const char *bare = without_prefix(pmu->name);

	return !fnmatch(name, pmu->name, 0) || !fnmatch(name, bare, 0) ||
	       is_instance_of(pmu->name, name) || is_instance_of(bare, name);
}

bool ksym_pmu_is_selected(const struct ksym_pmu *pmu, const char *name)
{
	return ksym_pmu_matches(pmu, name) || (ksym_starts_with(pmu->name, "cpu_") &&
					       ksym_streq(pmu->name + strlen("cpu_"), name));
}

const struct ksym_pmu *ksym_pmu_of_type(const struct ksym_pmus *pmus, uint32_t type)
{
	bool means_core = type == PERF_TYPE_RAW && !ksym_pmus_are_hybrid(pmus);

	ksym_vec_for_each(pmu, pmus) {
		if (pmu->type == type || (means_core && pmu->is_core))
			return pmu;
	}
	return NULL;
}

/* Files such as "energy-pkg.scale" describe the event of the shorter name. */
static bool is_event_file(const char *name)
{
	return !ksym_ends_with(name, ".scale") && !ksym_ends_with(name, ".unit") &&
	       !ksym_ends_with(name, ".per-pkg") && !ksym_ends_with(name, ".snapshot");
}

struct ksym_error *ksym_pmu_list_events(const struct ksym_pmu *pmu, struct ksym_names *out)
{
	size_t kept = 0;

	KSYM_TRY(ksym_list_dir(out, "%s/events", pmu->dir));
	ksym_vec_for_each(name, out) {
		if (is_event_file(*name))
			out->at[kept++] = *name;
		else
			free(*name);
	}
	out->len = kept;
	return NULL;
}

bool ksym_pmu_find_event(const struct ksym_pmu *pmu, const char *name,
			 struct ksym_sysfs_value *terms)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names names = { 0 };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = ksym_pmu_list_events(pmu, &names);

	for (size_t i = 0; !err && i < names.len; i++) {
		if (strcasecmp(names.at[i], name) == 0)
			return ksym_sysfs_value_read(terms, "%s/events/%s", pmu->dir, names.at[i]);
	}
	return false;
}

__u64 *ksym_attr_config(struct perf_event_attr *attr, const char *name)
{
	if (ksym_streq(name, "config"))
		return &attr->config;
	if (ksym_streq(name, "config1"))
		return &attr->config1;
	return ksym_streq(name, "config2") ? &attr->config2 : NULL;
}

static struct ksym_error *unknown_term(const struct ksym_pmu *pmu, const char *term)
{
	KSYM_AUTO(ksym_names_free) struct ksym_names terms = { 0 };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf list = { 0 };

	KSYM_TRY(ksym_list_dir(&terms, "%s/format", pmu->dir));
	ksym_vec_for_each(name, &terms)
		ksym_buf_printf(&list, "%s%s", list.len ? ", " : "; its terms are ", *name);
	return ksym_error_coded(ENOENT, "%s has no event or term '%s'%s", pmu->name, term,
				ksym_buf_string(&list));
}

struct ksym_error *ksym_pmu_set_term(const struct ksym_pmu *pmu, const char *term, uint64_t value,
				     struct perf_event_attr *attr)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_numbers bits = { 0 };
	struct ksym_sysfs_value format;
	char *list = format.text;
	__u64 *field;

	/* A format is like "config:0-7,32-35", with the value's low bits first. */
	if (!ksym_sysfs_value_read(&format, "%s/format/%s", pmu->dir, term))
		return unknown_term(pmu, term);
	field = ksym_attr_config(attr, strsep(&list, ":"));
	if (!field || !list)
		return ksym_error_new("the term '%s' sets %s, which ksym does not support", term,
				      format.text);
	KSYM_TRY(ksym_numbers_parse(&bits, list));
	if (*ksym_vec_last(&bits) > 63)
		return ksym_error_new("the format of the term '%s' is not understood", term);
	if (bits.len < 64 && value >> bits.len)
		return ksym_error_new("the term '%s' is at most %#" PRIx64, term,
				      (UINT64_C(1) << bits.len) - 1);

	ksym_vec_for_each(bit, &bits) {
		*field = (*field & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return NULL;
}
