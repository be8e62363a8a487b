// SPDX-License-Identifier: MIT
#include "event/vendor.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#define FUNCTIONS(X)               \
	X(pfm_initialize)          \
	X(pfm_strerror)            \
	X(pfm_get_pmu_info)        \
	X(pfm_get_event_next)      \
	X(pfm_get_event_info)      \
	X(pfm_get_event_attr_info) \
	X(pfm_get_os_event_encoding)

enum {
	MAX_NAME = 512,
	/* A later libpfm4 knows more PMUs than the PFM_PMU_MAX of these headers. */
	MAX_PMUS = 4096,
};

/* libpfm4 has global state, and stays loaded. */
static struct {
#define DECLARE(name) __typeof__(name) *name;
	FUNCTIONS(DECLARE)
	bool was_tried, is_ready;
} library;

bool ksym_libpfm_is_installed(void)
{
	void *handle = library.was_tried ? NULL : dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NODELETE);
	bool loaded = true;

	library.was_tried = true;
	if (!handle)
		return library.is_ready;
#define LOAD(name) loaded &= (library.name = dlsym(handle, #name)) != NULL;
	FUNCTIONS(LOAD)
	dlclose(handle);
	library.is_ready = loaded && library.pfm_initialize() == PFM_SUCCESS;
	return library.is_ready;
}

/* Advances to the next PMU of this machine. Those that mirror the kernel's events are left out. */
static bool next_pmu(int *cursor, pfm_pmu_info_t *pmu)
{
	while (ksym_libpfm_is_installed() && *cursor < MAX_PMUS) {
		*pmu = (pfm_pmu_info_t){ .size = sizeof(*pmu) };
		if (library.pfm_get_pmu_info((pfm_pmu_t)(*cursor)++, pmu) == PFM_SUCCESS &&
		    pmu->is_present && pmu->type != PFM_PMU_TYPE_OS_GENERIC)
			return true;
	}
	return false;
}

/* Whether a name in either syntax, such as "spr::TOPDOWN:SLOTS:u", is that of an event. */
static bool names_event(const char *name, const char *event)
{
	const char *end_of_pmu = strstr(name, "::");

	for (name = end_of_pmu ? end_of_pmu + 2 : name; *event; name++, event++) {
		if ((*name == ':' ? '.' : tolower((unsigned char)*name)) != *event)
			return false;
	}
	return !*name || *name == ':';
}

/* libpfm4 4.13 has codes for these names that count something else than Intel's event lists say. */
static void correct_code(const char *name, struct perf_event_attr *attr)
{
	static const struct {
		const char *event;
		uint64_t wrong, config, config1;
	} errata[] = {
		/* Ice Lake and Sapphire Rapids */
		{ "arith.idiv_active", 0x08b0, 0x010008b0 },
		{ "arith.int_divider_active", 0x08b0, 0x010008b0 },
		{ "inst_retired.any", 0x01c0, 0x00c0 },
		{ "int_misc.unknown_branch_cycles", 0x07ad, 0x40ad, 7 },
		{ "mem_load_misc_retired.uc", 0x04c4, 0x04d4 },
		{ "mem_trans_retired.store_sample", 0x03cd, 0x02cd },
		{ "topdown.backend_bound_slots", 0x0200, 0x02a4 },
		{ "topdown.bad_spec_slots", 0x0400, 0x04a4 },
		{ "topdown.br_mispredict_slots", 0x0800, 0x08a4 },
		{ "topdown.memory_bound_slots", 0x1000, 0x10a4 },
		{ "uops_retired.ms", 0x08c2, 0x04c2, 8 },
		/* Haswell and Broadwell */
		{ "l2_rqsts.code_rd_hit", 0x4424, 0xc424 },
		{ "l2_rqsts.demand_data_rd_hit", 0x4124, 0xc124 },
		{ "l2_rqsts.l2_pf_hit", 0xd824, 0xd024 },
		{ "l2_rqsts.l2_pf_miss", 0x3824, 0x3024 },
		{ "l2_rqsts.rfo_hit", 0x4224, 0xc224 },
		/* Ivy Bridge */
		{ "move_elimination.int_eliminated", 0x0458, 0x0158 },
		{ "move_elimination.int_not_eliminated", 0x0158, 0x0458 },
		/* Goldmont */
		{ "cpu_clk_unhalted.core_p", 0x0000, 0x003c },
		{ "cpu_clk_unhalted.ref", 0x0100, 0x013c },
	};

	for (size_t i = 0; i < ARRAY_SIZE(errata); i++) {
		if (attr->config == errata[i].wrong && names_event(name, errata[i].event)) {
			attr->config = errata[i].config;
			attr->config1 = errata[i].config1;
			return;
		}
	}
}

static pfm_err_t encode(const char *pmu, const char *name, struct perf_event_attr *attr)
{
	pfm_perf_encode_arg_t request = { .attr = attr, .size = sizeof(request) };
	char whole[MAX_NAME];
	pfm_err_t code;

	if (snprintf(whole, sizeof(whole), "%s%s%s", pmu ?: "", pmu ? "::" : "", name) >= MAX_NAME)
		return PFM_ERR_NOTFOUND;
	*attr = (struct perf_event_attr){ 0 };
	code = library.pfm_get_os_event_encoding(whole, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
						 PFM_OS_PERF_EVENT_EXT, &request);
	/* libpfm4 leaves guests out by default; ksym decides that for all events alike. */
	if (!strcasestr(name, ":mh") && !strcasestr(name, ":mg"))
		attr->exclude_guest = 0;
	correct_code(name, attr);
	return code;
}

/* libpfm4 lacks Intel's names for the fixed counters, and has others for the same events. */
static const char *synonym_of(const char *name)
{
	static const char *const synonyms[][2] = {
		{ "inst_retired.any", "inst_retired.any_p" },
		{ "cpu_clk_unhalted.thread", "unhalted_core_cycles" },
		{ "cpu_clk_unhalted.core", "unhalted_core_cycles" },
		{ "cpu_clk_unhalted.ref_tsc", "unhalted_reference_cycles" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
		if (!strcasecmp(name, synonyms[i][0]))
			return synonyms[i][1];
	}
	return NULL;
}

/* Several of libpfm4's PMUs may describe one of the kernel's. The first one counts. */
static bool add_code(struct ksym_vendor_codes *codes, const struct perf_event_attr *attr)
{
	ksym_vec_for_each(known, codes) {
		if (known->type == attr->type)
			return true;
	}
	return ksym_vec_push(codes, *attr);
}

struct ksym_error *ksym_vendor_event_find(const char *name, struct ksym_vendor_codes *out)
{
	pfm_err_t failure = PFM_ERR_NOTFOUND;
	bool names_pmu = strstr(name, "::");
	struct perf_event_attr attr;
	pfm_pmu_info_t pmu;

	if (names_pmu && ksym_libpfm_is_installed()) {
		failure = encode(NULL, name, &attr);
		KSYM_TRY_ALLOC(failure || add_code(out, &attr));
	}
	for (int cursor = 0; !names_pmu && next_pmu(&cursor, &pmu);) {
		pfm_err_t code = encode(pmu.name, name, &attr);

		if (code && synonym_of(name))
			code = encode(pmu.name, synonym_of(name), &attr);
		KSYM_TRY_ALLOC(code || add_code(out, &attr));
		failure = code == PFM_ERR_NOTFOUND ? failure : code;
	}
	if (out->len || failure == PFM_ERR_NOTFOUND)
		return NULL;
	return ksym_error_new("libpfm4: %s; see 'ksym list %.*s'", library.pfm_strerror(failure),
			      names_pmu ? 3 : (int)strcspn(name, ".:"), names_pmu ? "pfm" : name);
}

struct visitor {
	ksym_vendor_event_fn *visit;
	void *context;
	const char *pmu;
};

static struct ksym_error *visit_name(const struct visitor *visitor, const char *event,
				     const char *mask, const char *description)
{
	struct perf_event_attr attr;
	char name[MAX_NAME];

	snprintf(name, sizeof(name), "%s%s%s", event, mask ? "." : "", mask ?: "");
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return encode(visitor->pmu, name, &attr)
		       ? NULL
		       : visitor->visit(visitor->context, name, description, &attr);
}

static struct ksym_error *visit_event(const struct visitor *visitor, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;

	if (library.pfm_get_event_info(index, PFM_OS_PERF_EVENT_EXT, &event))
		return NULL;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (library.pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT_EXT, &mask) ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		KSYM_TRY(visit_name(visitor, event.name, mask.name, mask.desc));
	}
	return has_masks ? NULL : visit_name(visitor, event.name, NULL, event.desc);
}

/* Whether two PMUs are instances of one unit, such as skx_unc_cha0 and skx_unc_cha17. */
static bool are_same_unit(const char *a, const char *b)
{
	size_t len = strlen(a);

	while (len && isdigit((unsigned char)a[len - 1]))
		len--;
	return !strncmp(a, b, len) && !b[len + strspn(b + len, "0123456789")];
}

struct ksym_error *ksym_vendor_events_each(ksym_vendor_event_fn *visit, void *context)
{
	struct visitor visitor = { visit, context, "" };
	pfm_pmu_info_t pmu;

	for (int cursor = 0; next_pmu(&cursor, &pmu);) {
		if (pmu.type == PFM_PMU_TYPE_UNCORE && are_same_unit(pmu.name, visitor.pmu))
			continue;
		visitor.pmu = pmu.name;
		for (int i = pmu.first_event; i >= 0; i = library.pfm_get_event_next(i))
			KSYM_TRY(visit_event(&visitor, i));
	}
	return NULL;
}
