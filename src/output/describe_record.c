// SPDX-License-Identifier: MIT
/* One record as text, for -D and for the side-band events of `script`. */
#include "output/describe.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/escape.h"

enum {
	BYTES_PER_LINE = 16
};

const char *ksym_perf_record_name(uint32_t type)
{
	static const char *const kernel_names[] = {
		"UNKNOWN",
		"MMAP",
		"LOST",
		"COMM",
		"EXIT",
		"THROTTLE",
		"UNTHROTTLE",
		"FORK",
		"READ",
		"SAMPLE",
		"MMAP2",
		"AUX",
		"ITRACE_START",
		"LOST_SAMPLES",
		"SWITCH",
		"SWITCH_CPU_WIDE",
		"NAMESPACES",
		"KSYMBOL",
		"BPF_EVENT",
		"CGROUP",
		"TEXT_POKE",
		"AUX_OUTPUT_HW_ID",
		"CALLCHAIN_DEFERRED",
	};
	static const char *const user_names[] = {
		"ATTR",		  "EVENT_TYPE",	   "TRACING_DATA",     "BUILD_ID",
		"FINISHED_ROUND", "ID_INDEX",	   "AUXTRACE_INFO",    "AUXTRACE",
		"AUXTRACE_ERROR", "THREAD_MAP",	   "CPU_MAP",	       "STAT_CONFIG",
		"STAT",		  "STAT_ROUND",	   "EVENT_UPDATE",     "TIME_CONV",
		"FEATURE",	  "COMPRESSED",	   "FINISHED_INIT",    "COMPRESSED2",
		"BPF_METADATA",	  "SCHEDSTAT_CPU", "SCHEDSTAT_DOMAIN",
	};
	uint32_t user_type = type - KSYM_PERF_RECORD_FIRST_USER_TYPE;

	if (type < ARRAY_SIZE(kernel_names))
		return kernel_names[type];
	return user_type < ARRAY_SIZE(user_names) ? user_names[user_type] : "UNKNOWN";
}

static void put_mmap(const struct ksym_perf_sideband *record, struct ksym_buf *out)
{
	const __auto_type map = &record->mmap;

	ksym_buf_printf(out, "%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
			map->is_mmap2 ? "2" : "", record->pid, record->tid, map->start, map->size,
			map->pgoff);
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && map->is_mmap2)
		ksym_buf_printf(out, " <%s>", ksym_build_id_format(&map->build_id).hex);
	else if (map->is_mmap2)
		ksym_buf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor,
				map->inode, map->inode_generation);

	if (map->is_mmap2)
		ksym_buf_printf(out, "]: %c%c%c%c ", map->prot & PROT_READ ? 'r' : '-',
				map->prot & PROT_WRITE ? 'w' : '-',
				map->prot & PROT_EXEC ? 'x' : '-',
				map->flags & MAP_SHARED ? 's' : 'p');
	else
		ksym_buf_printf(out, "]: %c ",
				record->misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x');
	ksym_buf_put_printable(out, map->path);
}

static void put_switch(const struct ksym_perf_sideband *record, struct ksym_buf *out)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	ksym_buf_puts(out, !is_out	  ? " IN         "
			   : is_preempted ? " OUT preempt"
					  : " OUT        ");
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		ksym_buf_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev",
				record->other.pid, record->other.tid);
}

void ksym_perf_describe_sideband(const struct ksym_perf_sideband *record, struct ksym_buf *out)
{
	ksym_buf_printf(out, "PERF_RECORD_%s", ksym_perf_record_name(record->type));
	switch (record->type) {
	case PERF_RECORD_MMAP:
		put_mmap(record, out);
		break;
	case PERF_RECORD_COMM:
		ksym_buf_puts(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
		ksym_buf_put_printable(out, record->comm.name);
		ksym_buf_printf(out, ":%d/%d", record->pid, record->tid);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ksym_buf_printf(out, "(%d:%d):(%d:%d)", record->pid, record->tid, record->task.ppid,
				record->task.ptid);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		ksym_buf_printf(out, " lost %" PRIu64, record->lost.count);
		break;
	case PERF_RECORD_KSYMBOL:
		ksym_buf_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ",
				record->ksymbol.start, record->ksymbol.size, record->ksymbol.type,
				record->ksymbol.flags);
		ksym_buf_put_printable(out, record->ksymbol.name);
		break;
	case PERF_RECORD_CGROUP:
		ksym_buf_printf_printable(out, " cgroup: %" PRIu64 " %s", record->cgroup.id,
					  record->cgroup.path);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		put_switch(record, out);
		break;
	default:
		break;
	}
	ksym_buf_putc(out, '\n');
}

static void put_bytes(const struct ksym_perf_record *record, struct ksym_buf *out)
{
	ksym_buf_printf(out, ".\n. ... raw event: size %u bytes\n", record->size);
	for (size_t at = 0; at < record->size; at += BYTES_PER_LINE) {
		size_t count = KSYM_MIN(record->size - at, (size_t)BYTES_PER_LINE);
		const uint8_t *bytes = record->data + at;

		ksym_buf_printf(out, ".  %04zx: ", at);
		for (size_t i = 0; i < count; i++) {
			ksym_buf_putc(out, ' ');
			ksym_buf_put_hex(out, bytes[i], 2, '0');
		}
		ksym_buf_fill(out, ' ', 3 * (BYTES_PER_LINE - count) + 2);
		for (size_t i = 0; i < count; i++)
			ksym_buf_putc(out,
				      (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.'));
		ksym_buf_putc(out, '\n');
	}
	ksym_buf_putc(out, '\n');
}

static void put_sample(const struct ksym_perf_sample *sample, struct ksym_buf *out)
{
	ksym_buf_printf(out,
			"PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
			" addr: %#" PRIx64 "\n",
			sample->misc, sample->pid, sample->tid, sample->ip, sample->period,
			sample->addr);
	if (sample->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		ksym_buf_printf(out, "... FP chain: nr:%u\n", sample->callchain.count);
	for (size_t i = 0; i < sample->callchain.count; i++)
		ksym_buf_printf(out, "..... %2zu: %016" PRIx64 "\n", i,
				ksym_perf_word(&sample->callchain, i));

	if (sample->branches.count)
		ksym_buf_printf(out, "... branch stack: nr:%u\n", sample->branches.count / 3);
	for (size_t i = 0; i < sample->branches.count; i += 3)
		ksym_buf_printf(out, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 "\n", i / 3,
				ksym_perf_word(&sample->branches, i),
				ksym_perf_word(&sample->branches, i + 1));
	if (sample->user_stack.size)
		ksym_buf_printf(out, "... ustack: size %zu\n", sample->user_stack.size);
}

static void put_position(const struct ksym_perf_record *record, uint64_t offset, int32_t cpu,
			 uint64_t time, struct ksym_buf *out)
{
	if (cpu >= 0)
		ksym_buf_printf(out, "%d ", cpu);
	ksym_buf_printf(out, "%" PRIu64 " %#" PRIx64 " [%#x]: ", time, offset, record->size);
}

void ksym_perf_describe_record(const struct ksym_perf_header *header,
			       const struct ksym_perf_record *record, uint64_t offset,
			       struct ksym_buf *out)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct ksym_perf_sideband sideband;
	struct ksym_perf_sample sample;

	ksym_buf_printf(out, "\n%#" PRIx64 " [%#x]: event: %u\n", offset, record->size,
			record->type);
	put_bytes(record, out);
	if (is_sample && ksym_perf_sample_decode(header, record, &sample)) {
		put_position(record, offset, sample.cpu, sample.time, out);
		put_sample(&sample, out);
	} else if (!is_sample && ksym_perf_sideband_decode(header, record, &sideband)) {
		put_position(record, offset, sideband.cpu, sideband.time, out);
		ksym_perf_describe_sideband(&sideband, out);
	} else {
		put_position(record, offset, -1, 0, out);
		ksym_buf_printf(out, "PERF_RECORD_%s: malformed\n",
				ksym_perf_record_name(record->type));
	}
}
