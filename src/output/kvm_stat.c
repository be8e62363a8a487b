// SPDX-License-Identifier: MIT
#include "output/kvm_stat.h"

#include <inttypes.h>

#include "base/escape.h"
#include "table/rows.h"

enum {
	NAME_WIDTH = 40
};

static const char *const titles[] = {
	[KSYM_KVM_VMEXIT] = "VM-EXIT",
	[KSYM_KVM_MMIO] = "MMIO Access",
	[KSYM_KVM_IOPORT] = "IO Port Access",
	[KSYM_KVM_MSR] = "MSR Access",
};

static void put_heading(const struct ksym_kvm_stat *kvm, struct ksym_buf *out)
{
	ksym_buf_puts(out, "\n\nAnalyze events for ");
	if (kvm->pids)
		ksym_buf_printf_printable(out, "pid(s) %s, ", kvm->pids);
	else
		ksym_buf_puts(out, "all VMs, ");
	if (kvm->vcpu < 0)
		ksym_buf_puts(out, "all VCPUs:\n\n");
	else
		ksym_buf_printf(out, "VCPU %" PRId64 ":\n\n", kvm->vcpu);
}

static void put_row(const struct ksym_rows *rows, const struct ksym_row *row, struct ksym_buf *out)
{
	const struct ksym_value *cause = ksym_row_key(rows->view, row, "reason")
						 ?: ksym_row_key(rows->view, row, "exit")
						 ?: ksym_row_key(rows->view, row, "access");
	const struct ksym_value *function = ksym_row_key(rows->view, row, "symbol");
	struct ksym_duration_stats stats = ksym_duration_stats_of(row->measures);
	uint64_t samples = row->measures[KSYM_MEASURE_SAMPLES];

	ksym_buf_printf(out, "%*s %10" PRIu64 " %8.2f%% %8.2f%% ", NAME_WIDTH, cause->text, samples,
			ksym_percent(samples, rows->totals[0].samples),
			ksym_percent(row->measures[KSYM_MEASURE_PERIOD], rows->totals[0].period));
	ksym_buf_printf(out, "%9.2fus %9.2fus %9.2fus ( +-%7.2f%% )", stats.minimum / 1e3,
			stats.maximum / 1e3, stats.mean / 1e3, stats.error_percent);
	if (function)
		ksym_buf_printf(out, "  %s", function->text);
	ksym_buf_putc(out, '\n');
}

static struct ksym_error *put_table(const struct ksym_analysis_run *run,
				    const struct ksym_table *table, bool by_function,
				    struct ksym_buf *out)
{
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	const struct ksym_kvm_stat *kvm = run->state;

	KSYM_TRY(ksym_rows_new(run->profile, table->view, table->events, NULL, &rows));
	ksym_buf_printf(out, "%*s %10s %9s %9s %11s %11s %16s %s\n\n", NAME_WIDTH,
			titles[kvm->event], "Samples", "Samples%", "Time%", "Min Time", "Max Time",
			"Avg time", by_function ? "          Guest function" : "");
	ksym_vec_for_each(row, &rows->rows)
		put_row(rows, *row, out);
	if (!by_function)
		ksym_buf_printf(out,
				"\nTotal Samples:%" PRIu64 ", Total events handled time:%.2fus.\n",
				rows->totals[0].samples, (double)rows->totals[0].period / 1e3);
	ksym_buf_putc(out, '\n');
	return NULL;
}

struct ksym_error *ksym_kvm_stat_write(const struct ksym_analysis_run *run,
				       bool raw_addresses KSYM_UNUSED, struct ksym_buf *out)
{
	const struct ksym_kvm_stat *kvm = run->state;

	put_heading(kvm, out);
	KSYM_TRY(put_table(run, &run->tables.at[0], false, out));
	return kvm->has_names || kvm->shows_functions
		       ? put_table(run, &run->tables.at[1], true, out)
		       : NULL;
}
