// SPDX-License-Identifier: MIT
/* Parses `script -F`, and chooses the fields that each event shows. */
#include "output/script.h"

#include "base/buf.h"

#define CODE_FIELDS (KSYM_SCRIPT_IP | KSYM_SCRIPT_SYM | KSYM_SCRIPT_SYMOFF | KSYM_SCRIPT_DSO)
#define MEMORY_FIELDS                                                                         \
	(KSYM_SCRIPT_ADDR | KSYM_SCRIPT_DATA_SRC | KSYM_SCRIPT_WEIGHT | KSYM_SCRIPT_INS_LAT | \
	 KSYM_SCRIPT_RETIRE_LAT | KSYM_SCRIPT_PHYS_ADDR | KSYM_SCRIPT_DATA_PAGE_SIZE |        \
	 KSYM_SCRIPT_CODE_PAGE_SIZE)

static const struct field {
	const char *name;
	unsigned int bit;
	uint64_t needs;		 /* it needs one of these PERF_SAMPLE_* bits */
	const char *record_flag; /* the flag of `record` that records it */
} known_fields[] = {
	{ "comm", KSYM_SCRIPT_COMM },
	{ "pid", KSYM_SCRIPT_PID, PERF_SAMPLE_TID },
	{ "tid", KSYM_SCRIPT_TID, PERF_SAMPLE_TID },
	{ "cpu", KSYM_SCRIPT_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "misc", KSYM_SCRIPT_MISC },
	{ "time", KSYM_SCRIPT_TIME, PERF_SAMPLE_TIME, "-T" },
	{ "period", KSYM_SCRIPT_PERIOD },
	{ "event", KSYM_SCRIPT_EVENT },
	{ "trace", KSYM_SCRIPT_TRACE },
	{ "addr", KSYM_SCRIPT_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "data_sym", KSYM_SCRIPT_DATA_SYM, PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW, "-d" },
	{ "weight", KSYM_SCRIPT_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE, "-W" },
	{ "data_src", KSYM_SCRIPT_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d" },
	{ "ins_lat", KSYM_SCRIPT_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "'ksym mem record'" },
	{ "retire_lat", KSYM_SCRIPT_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "'ksym mem record'" },
	{ "ip", KSYM_SCRIPT_IP, PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN },
	{ "sym", KSYM_SCRIPT_SYM },
	{ "symoff", KSYM_SCRIPT_SYMOFF },
	{ "dso", KSYM_SCRIPT_DSO },
	{ "dsoff", KSYM_SCRIPT_DSOFF },
	{ "srcline", KSYM_SCRIPT_SRCLINE },
	{ "iregs", KSYM_SCRIPT_IREGS, PERF_SAMPLE_REGS_INTR, "-I" },
	{ "uregs", KSYM_SCRIPT_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs" },
	{ "brstack", KSYM_SCRIPT_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstacksym", KSYM_SCRIPT_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstackoff", KSYM_SCRIPT_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "cgroup", KSYM_SCRIPT_CGROUP, PERF_SAMPLE_CGROUP, "--all-cgroups" },
	{ "phys_addr", KSYM_SCRIPT_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	{ "data_page_size", KSYM_SCRIPT_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE,
	  "--data-page-size" },
	{ "code_page_size", KSYM_SCRIPT_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE,
	  "--code-page-size" },
	{ NULL },
};

static const char *const kind_names[KSYM_SCRIPT_EVENT_KINDS] = {
	[PERF_TYPE_HARDWARE] = "hw",	  [PERF_TYPE_SOFTWARE] = "sw",
	[PERF_TYPE_TRACEPOINT] = "trace", [PERF_TYPE_RAW] = "raw",
	[PERF_TYPE_BREAKPOINT] = "break",
};

static bool is_word(const char *name, const char *text, size_t len)
{
	return name && strlen(name) == len && strncmp(name, text, len) == 0;
}

static struct ksym_error *find_field(const char *text, size_t len, unsigned int *bit)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };

	for (const struct field *field = known_fields; field->name; field++) {
		*bit = field->bit;
		if (is_word(field->name, text, len))
			return NULL;
		ksym_buf_printf(&names, " %s", field->name);
	}
	return ksym_error_new("ksym has no field '%.*s'; it has%s", (int)len, text,
			      ksym_buf_string(&names));
}

static struct ksym_error *parse_list(struct ksym_script_choice *choice, const char *text)
{
	bool changes = *text == '+' || *text == '-';

	if (!changes)
		*choice = (struct ksym_script_choice){ .replaced = true };
	for (const char *at = text; *at; at += *at == ',') {
		char sign = *at == '+' || *at == '-' ? *at++ : '\0';
		size_t len = strcspn(at, ",");
		unsigned int bit;

		if (changes != (sign != '\0'))
			return ksym_error_new("'%s' mixes a list of fields with changes by + and -",
					      text);
		KSYM_TRY(find_field(at, len, &bit));
		choice->added = sign == '-' ? choice->added & ~bit : choice->added | bit;
		choice->removed = sign == '-' ? choice->removed | bit : choice->removed & ~bit;
		at += len;
	}
	return NULL;
}

struct ksym_error *ksym_script_fields_parse(struct ksym_script_fields *fields, const char *text)
{
	const char *colon = strchr(text, ':');
	bool found = false;

	if (!*text)
		return ksym_error_new("the list of fields is empty");
	for (size_t kind = 0; kind < KSYM_SCRIPT_EVENT_KINDS; kind++) {
		if (colon && !is_word(kind_names[kind], text, (size_t)(colon - text)))
			continue;
		KSYM_TRY(parse_list(&fields->by_kind[kind], colon ? colon + 1 : text));
		found = true;
	}
	if (!found)
		return ksym_error_new(
			"'%.*s' is not one of the event types hw, sw, trace, raw and break",
			(int)(colon - text), text);
	return NULL;
}

static unsigned int default_fields(uint32_t kind, bool has_chain)
{
	unsigned int fields = KSYM_SCRIPT_COMM | KSYM_SCRIPT_TID | KSYM_SCRIPT_CPU |
			      KSYM_SCRIPT_TIME | KSYM_SCRIPT_EVENT;

	if (kind != PERF_TYPE_TRACEPOINT)
		return fields | KSYM_SCRIPT_PERIOD | CODE_FIELDS;
	return fields | KSYM_SCRIPT_TRACE | (has_chain ? CODE_FIELDS : 0);
}

static struct ksym_error *check_recorded(const struct field *field,
					 const struct ksym_perf_header *header)
{
	if (ksym_perf_any_event_has(header, field->needs))
		return NULL;
	return ksym_error_new("the field '%s' was not recorded%s%s", field->name,
			      field->record_flag ? "; record with " : "",
			      field->record_flag ? field->record_flag : "");
}

struct ksym_error *ksym_script_fields_for(const struct ksym_script_fields *fields,
					  const struct ksym_perf_header *header,
					  const struct ksym_perf_event *event, bool has_chain,
					  unsigned int *out)
{
	uint32_t type = event->attr.type;
	uint32_t kind =
		type < KSYM_SCRIPT_EVENT_KINDS && kind_names[type] ? type : PERF_TYPE_HARDWARE;
	const struct ksym_script_choice *choice = &fields->by_kind[kind];

	*out = choice->replaced ? 0 : default_fields(kind, has_chain);
	/* As in perf, for the raw events of a core PMU. A hybrid CPU's second has its own type. */
	if (!choice->replaced &&
	    (type == PERF_TYPE_RAW || ksym_starts_with(event->name, "cpu_atom/")))
		*out |= MEMORY_FIELDS;
	*out = (*out | choice->added) & ~choice->removed;
	if (kind != PERF_TYPE_TRACEPOINT)
		*out &= ~(unsigned int)KSYM_SCRIPT_TRACE;
	if (*out & KSYM_SCRIPT_DSOFF)
		*out |= KSYM_SCRIPT_DSO;
	for (const struct field *field = known_fields; field->name; field++) {
		if (!field->needs || (event->attr.sample_type & field->needs))
			continue;
		if (choice->added & field->bit)
			KSYM_TRY(check_recorded(field, header));
		*out &= ~field->bit;
	}
	return NULL;
}
