// SPDX-License-Identifier: MIT
#include "table/memory_keys.h"

#include "perfdata/data_source.h"
#include "table/sample_reader.h"

unsigned int ksym_cache_line_size(const struct ksym_perf_header *header)
{
	const char *machine = header->machine ?: "";

	if (ksym_starts_with(machine, "s390"))
		return 256;
	return ksym_starts_with(machine, "ppc64") ? 128 : 64;
}

struct ksym_error *ksym_check_memory_fields(const struct ksym_perf_header *header, const char *path,
					    uint64_t fields, const char *user, const char *command)
{
	static const struct {
		uint64_t bit;
		const char *name, *flag;
	} known[] = {
		{ PERF_SAMPLE_ADDR, "addr", "-d" },
		{ PERF_SAMPLE_DATA_SRC, "data_src", "-d" },
		{ PERF_SAMPLE_WEIGHT, "weight", "-W" },
		{ PERF_SAMPLE_WEIGHT_STRUCT, "ins_lat and retire_lat" },
		{ PERF_SAMPLE_CGROUP, "cgroup ids", "--all-cgroups" },
		{ PERF_SAMPLE_PHYS_ADDR, "phys_addr", "--phys-data" },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, "data_page_size", "--data-page-size" },
		{ PERF_SAMPLE_CODE_PAGE_SIZE, "code_page_size", "--code-page-size" },
	};
	KSYM_AUTO(ksym_buf_free) struct ksym_buf names = { 0 };
	uint64_t missing = fields;
	const char *flag = NULL;

	ksym_vec_for_each(event, &header->events) {
		uint64_t has = (*event)->attr.sample_type;

		has |= has & PERF_SAMPLE_WEIGHT_STRUCT ? PERF_SAMPLE_WEIGHT : 0;
		if (__builtin_popcountll(fields & ~has) < __builtin_popcountll(missing))
			missing = fields & ~has;
	}
	if (!missing)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!(missing & known[i].bit))
			continue;
		ksym_buf_printf(&names, "%s%s", names.len ? ", " : "", known[i].name);
		flag = known[i].flag;
	}
	if (command || !flag)
		return ksym_error_new("the samples of %s lack %s, which %s needs; record with '%s'",
				      path, ksym_buf_string(&names), user,
				      command ?: "ksym mem record");
	return ksym_error_new("the samples of %s lack %s, which %s needs; record with "
			      "'ksym record %s'",
			      path, ksym_buf_string(&names), user, flag);
}

struct ksym_error *ksym_memory_report_prepare(struct ksym_memory_report *report,
					      struct ksym_view *view,
					      const struct ksym_replay *replay)
{
	const struct ksym_perf_header *header = ksym_replay_header(replay);
	const char *phys_addr = report->phys_addr ? ",phys_daddr" : "";
	const char *page_size = report->page_size ? ",data_page_size" : "";
	bool has_loads = view->memory_ops != PERF_MEM_OP_STORE;
	bool has_weight = has_loads && ksym_perf_any_event_has(header, PERF_SAMPLE_WEIGHT_TYPE);
	bool has_latency = has_loads && ksym_perf_any_event_has(header, PERF_SAMPLE_WEIGHT_STRUCT);

	KSYM_TRY(ksym_check_memory_fields(header, ksym_replay_path(replay),
					  PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC,
					  "a memory report", "ksym mem record"));
	snprintf(report->defaults, sizeof(report->defaults),
		 "%smem,sym,dso,symbol_daddr,member,dso_daddr,%stlb,locked%s%s%s%s",
		 has_weight ? "local_weight," : "", has_loads ? "snoop," : "",
		 has_loads ? ",blocked" : "", has_latency ? ",local_ins_lat" : "", phys_addr,
		 page_size);
	view->flags.default_sort = report->defaults;
	if (!view->flags.sort)
		return NULL;
	if ((size_t)snprintf(report->given, sizeof(report->given), "%s%s%s", view->flags.sort,
			     phys_addr, page_size) >= sizeof(report->given))
		return ksym_error_new("--sort has too many keys");
	view->flags.sort = report->given;
	return NULL;
}

static struct ksym_error *take_text(struct ksym_buf *text, union ksym_cell *out)
{
	out->text = ksym_buf_string(text);
	text->len = 0;
	KSYM_TRY_ALLOC(!text->failed);
	return NULL;
}

#define SOURCE_PART(function, put)                                                               \
	static struct ksym_error *function(struct ksym_sample_reader *reader,                    \
					   const struct ksym_field *field, union ksym_cell *out) \
	{                                                                                        \
		struct ksym_buf *text = &reader->fields[field->cell];                            \
                                                                                                 \
		put(text, ksym_data_source_decode(reader->sample->fields.data_src));             \
		return take_text(text, out);                                                     \
	}

SOURCE_PART(op_of, ksym_put_memory_op)
SOURCE_PART(level_of, ksym_put_memory_level)
SOURCE_PART(snoop_of, ksym_put_memory_snoop)
SOURCE_PART(tlb_of, ksym_put_memory_tlb)
SOURCE_PART(lock_of, ksym_put_memory_lock)
SOURCE_PART(blocked_of, ksym_put_memory_blocked)

#define SAMPLE_FIELD(function, member)                                                 \
	static struct ksym_error *function(struct ksym_sample_reader *reader,          \
					   const struct ksym_field *field KSYM_UNUSED, \
					   union ksym_cell *out)                       \
	{                                                                              \
		out->number = reader->sample->fields.member;                           \
		return NULL;                                                           \
	}

SAMPLE_FIELD(weight_of, weight)
SAMPLE_FIELD(ins_lat_of, ins_lat)
SAMPLE_FIELD(retire_lat_of, retire_lat)
SAMPLE_FIELD(address_of, addr)
SAMPLE_FIELD(phys_addr_of, phys_addr)

static struct ksym_error *data_page_size_of(struct ksym_sample_reader *reader,
					    const struct ksym_field *field, union ksym_cell *out)
{
	ksym_put_page_size(&reader->fields[field->cell], reader->sample->fields.data_page_size);
	return take_text(&reader->fields[field->cell], out);
}

static struct ksym_error *code_page_size_of(struct ksym_sample_reader *reader,
					    const struct ksym_field *field, union ksym_cell *out)
{
	ksym_put_page_size(&reader->fields[field->cell], reader->sample->fields.code_page_size);
	return take_text(&reader->fields[field->cell], out);
}

#define SOURCE_KEY(name, title, function)                                     \
	{                                                                     \
		name, title, KSYM_TYPE_STRING, .needs = PERF_SAMPLE_DATA_SRC, \
					       .of_sample = (function)        \
	}

/* One sample's latency is a key, as in perf. Without "local_", it is the sum over the row. */
#define LATENCY(name, title, fields, function)                                                     \
	{ "local_" name, "Local " title, .needs = (fields), .of_sample = (function) },             \
	{                                                                                          \
		name, title, KSYM_TYPE_COUNT, KSYM_SUM, .needs = (fields), .of_sample = (function) \
	}

const struct ksym_column ksym_memory_columns[] = {
	SOURCE_KEY("mem", "Memory access", level_of),
	SOURCE_KEY("snoop", "Snoop", snoop_of),
	SOURCE_KEY("tlb", "TLB access", tlb_of),
	SOURCE_KEY("locked", "Locked", lock_of),
	SOURCE_KEY("blocked", "Blocked", blocked_of),
	SOURCE_KEY("op", "Operation", op_of),
	LATENCY("weight", "Weight", PERF_SAMPLE_WEIGHT, weight_of),
	LATENCY("ins_lat", "INSTR Latency", PERF_SAMPLE_WEIGHT_STRUCT, ins_lat_of),
	LATENCY("retire_lat", "Retire Latency", PERF_SAMPLE_WEIGHT_STRUCT, retire_lat_of),
	LATENCY("p_stage_cyc", "Pipeline Stage Cycle", PERF_SAMPLE_WEIGHT_STRUCT, retire_lat_of),
	{ "daddr", "Data Address", KSYM_TYPE_ADDRESS, .needs = PERF_SAMPLE_ADDR,
	  .of_sample = address_of },
	{ "phys_daddr", "Data Physical Address", KSYM_TYPE_ADDRESS, .needs = PERF_SAMPLE_PHYS_ADDR,
	  .of_sample = phys_addr_of },
	{ "data_page_size", "Data Page Size", KSYM_TYPE_STRING, .needs = PERF_SAMPLE_DATA_PAGE_SIZE,
	  .of_sample = data_page_size_of },
	{ "code_page_size", "Code Page Size", KSYM_TYPE_STRING, .needs = PERF_SAMPLE_CODE_PAGE_SIZE,
	  .of_sample = code_page_size_of },
	{ 0 },
};
