// SPDX-License-Identifier: MIT
/* An event's attributes as text, for --header and evlist -v. */
#include "output/describe.h"

#include <inttypes.h>

struct printer {
	struct ksym_buf *out;
	const char *equals; /* between a name and its value */
};

static void put_bits(const struct printer *printer, const char *label, uint64_t bits,
		     const char *names)
{
	const char *separator = printer->equals;
	struct ksym_buf *out = printer->out;

	if (bits)
		ksym_buf_printf(out, ", %s", label);
	for (; bits; bits >>= 1) {
		size_t len = strcspn(names, " ");

		if (bits & 1) {
			ksym_buf_printf(out, "%s%.*s", separator, len ? (int)len : 1,
					len ? names : "?");
			separator = "|";
		}
		names += len + (names[len] == ' ');
	}
}

static void put_number(const struct printer *printer, const char *label, uint64_t value, bool hex)
{
	if (value)
		ksym_buf_printf(printer->out, hex ? ", %s%s%#" PRIx64 : ", %s%s%" PRIu64, label,
				printer->equals, value);
}

#define PUT(field) put_number(printer, #field, attr->field, false)
#define PUT_HEX(field) put_number(printer, #field, attr->field, true)

static void put_attr_flags(const struct printer *printer, const struct perf_event_attr *attr)
{
	PUT(disabled), PUT(inherit), PUT(pinned), PUT(exclusive), PUT(exclude_user);
	PUT(exclude_kernel), PUT(exclude_hv), PUT(exclude_idle), PUT(mmap), PUT(comm), PUT(freq);
	PUT(inherit_stat), PUT(enable_on_exec), PUT(task), PUT(watermark), PUT(precise_ip);
	PUT(mmap_data), PUT(sample_id_all), PUT(exclude_host), PUT(exclude_guest);
	PUT(exclude_callchain_kernel), PUT(exclude_callchain_user), PUT(mmap2), PUT(comm_exec);
	PUT(use_clockid), PUT(context_switch), PUT(write_backward), PUT(namespaces), PUT(ksymbol);
	PUT(bpf_event), PUT(aux_output), PUT(cgroup), PUT(text_poke), PUT(build_id);
	PUT(inherit_thread), PUT(remove_on_exec), PUT(sigtrap);
}

/* Appends " (PREFIXNAME)" for the word at `index`, if there is one. */
static void put_constant(struct ksym_buf *out, const char *prefix, const char *names,
			 uint64_t index)
{
	for (; *names && index; index--) {
		names += strcspn(names, " ");
		names += *names == ' ';
	}
	if (*names)
		ksym_buf_printf(out, " (%s%.*s)", prefix, (int)strcspn(names, " "), names);
}

static void put_config_name(const struct ksym_perf_event *event, struct ksym_buf *out)
{
	if (event->attr.type == PERF_TYPE_HARDWARE)
		put_constant(
			out, "PERF_COUNT_HW_",
			"CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS "
			"BRANCH_MISSES BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND "
			"REF_CPU_CYCLES",
			event->attr.config & PERF_HW_EVENT_MASK);
	else if (event->attr.type == PERF_TYPE_SOFTWARE)
		put_constant(
			out, "PERF_COUNT_SW_",
			"CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS "
			"PAGE_FAULTS_MIN PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY "
			"BPF_OUTPUT CGROUP_SWITCHES",
			event->attr.config);
}

void ksym_perf_describe_attr(const struct ksym_perf_event *event, bool for_evlist,
			     struct ksym_buf *out)
{
	const struct printer *printer = &(struct printer){ out, for_evlist ? ": " : " = " };
	const struct perf_event_attr *attr = &event->attr;

	if (for_evlist) {
		ksym_buf_printf(out, ": type: %u", attr->type);
		put_constant(out, "PERF_TYPE_",
			     "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT", attr->type);
		ksym_buf_printf(out, ", size: %u, config: %#" PRIx64, attr->size,
				(uint64_t)attr->config);
		put_config_name(event, out);
	} else {
		PUT(type), PUT(size), PUT_HEX(config);
	}
	put_number(printer, "{ sample_period, sample_freq }", attr->sample_period, false);
	put_bits(printer, "sample_type", attr->sample_type,
		 "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK "
		 "REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR "
		 "AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT");
	put_bits(printer, "read_format", attr->read_format,
		 "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST");
	put_attr_flags(printer, attr);
	put_number(printer, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events, false);
	PUT(bp_type);
	put_number(printer, "{ bp_addr, config1 }", attr->config1, true);
	put_number(printer, "{ bp_len, config2 }", attr->config2, true);
	put_bits(
		printer, "branch_sample_type", attr->branch_sample_type,
		"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND "
		"CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS");
	PUT_HEX(sample_regs_user), PUT(sample_stack_user), PUT(clockid), PUT_HEX(sample_regs_intr);
	PUT(aux_watermark), PUT(sample_max_stack), PUT(aux_sample_size), PUT(sig_data);
}
