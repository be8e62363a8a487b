/* SPDX-License-Identifier: MIT */
/* The numbers of the perf.data format, and ksym's limits on what a recording may claim. */
#ifndef KSYM_PERFDATA_FORMAT_H
#define KSYM_PERFDATA_FORMAT_H

#include <linux/perf_event.h>

#include "base/cursor.h"

/* "PERFILE2" in the recorder's byte order. Before Linux 3.4 it was the text below in either. */
#define KSYM_PERF_MAGIC UINT64_C(0x32454c4946524550)
#define KSYM_PERF_OLD_MAGIC "PERFFILE"

enum {
	KSYM_PERF_PIPE_HEADER_SIZE = 16,
	KSYM_PERF_FILE_HEADER_SIZE = 104,
	KSYM_PERF_SECTION_SIZE = 16, /* an offset and a size */
	KSYM_PERF_RECORD_HEADER_SIZE = 8,
	KSYM_PERF_MAX_RECORD_SIZE = 65535,
	KSYM_PERF_BUILD_ID_FIELD_SIZE = 24, /* 20 bytes, their number, and padding */
};

enum {
	KSYM_PERF_MAX_EVENTS = 1 << 16,
	KSYM_PERF_MAX_IDS = 1 << 22,
	KSYM_PERF_MAX_ATTR_SIZE = 4096,
	KSYM_PERF_MAX_STREAMS = 1 << 14,
	KSYM_PERF_MAX_HEADER_SIZE = 512 << 20, /* features, names and build ids together */
	KSYM_PERF_MAX_PIECE_SIZE = 256 << 20,
	KSYM_PERF_MAX_AUX_SIZE = 1 << 30, /* of one record, if its data is kept */
	KSYM_PERF_MAX_UNPACK_RATIO = 8192,
};

/* Types that <linux/perf_event.h> may lack: newer ones, and those that perf itself writes. */
enum {
	KSYM_PERF_RECORD_CALLCHAIN_DEFERRED = 22,
	KSYM_PERF_RECORD_FIRST_USER_TYPE = 64,
	KSYM_PERF_RECORD_ATTR = 64,
	KSYM_PERF_RECORD_EVENT_TYPE = 65, /* retired; carries pieces */
	KSYM_PERF_RECORD_TRACING_DATA = 66,
	KSYM_PERF_RECORD_BUILD_ID = 67,
	KSYM_PERF_RECORD_FINISHED_ROUND = 68,
	KSYM_PERF_RECORD_ID_INDEX = 69,
	KSYM_PERF_RECORD_AUXTRACE = 71,
	KSYM_PERF_RECORD_EVENT_UPDATE = 78,
	KSYM_PERF_RECORD_TIME_CONV = 79,
	KSYM_PERF_RECORD_FEATURE = 80,
	KSYM_PERF_RECORD_COMPRESSED = 81,
	KSYM_PERF_RECORD_FINISHED_INIT = 82,
	KSYM_PERF_RECORD_COMPRESSED2 = 83,
	KSYM_PERF_RECORD_SCHEDSTAT_CPU = 85,
	KSYM_PERF_RECORD_SCHEDSTAT_DOMAIN = 86,
};

enum ksym_perf_feature {
	KSYM_PERF_FEATURE_TRACING_DATA = 1,
	KSYM_PERF_FEATURE_BUILD_ID,
	KSYM_PERF_FEATURE_HOSTNAME,
	KSYM_PERF_FEATURE_OSRELEASE,
	KSYM_PERF_FEATURE_VERSION,
	KSYM_PERF_FEATURE_ARCH,
	KSYM_PERF_FEATURE_NRCPUS,
	KSYM_PERF_FEATURE_CPUDESC,
	KSYM_PERF_FEATURE_CPUID,
	KSYM_PERF_FEATURE_TOTAL_MEM,
	KSYM_PERF_FEATURE_CMDLINE,
	KSYM_PERF_FEATURE_EVENT_DESC,
	KSYM_PERF_FEATURE_CPU_TOPOLOGY,
	KSYM_PERF_FEATURE_NUMA_TOPOLOGY,
	KSYM_PERF_FEATURE_BRANCH_STACK,
	KSYM_PERF_FEATURE_PMU_MAPPINGS,
	KSYM_PERF_FEATURE_GROUP_DESC,
	KSYM_PERF_FEATURE_AUXTRACE,
	KSYM_PERF_FEATURE_STAT,
	KSYM_PERF_FEATURE_CACHE,
	KSYM_PERF_FEATURE_SAMPLE_TIME,
	KSYM_PERF_FEATURE_MEM_TOPOLOGY,
	KSYM_PERF_FEATURE_CLOCKID,
	KSYM_PERF_FEATURE_DIR_FORMAT,
	KSYM_PERF_FEATURE_BPF_PROG_INFO,
	KSYM_PERF_FEATURE_BPF_BTF,
	KSYM_PERF_FEATURE_COMPRESSED,
	KSYM_PERF_FEATURE_CPU_PMU_CAPS,
	KSYM_PERF_FEATURE_CLOCK_DATA,
	KSYM_PERF_FEATURE_HYBRID_TOPOLOGY,
	KSYM_PERF_FEATURE_PMU_CAPS,
	KSYM_PERF_FEATURE_FIRST_UNKNOWN,
	KSYM_PERF_FEATURE_CPU_DOMAIN_INFO =
		KSYM_PERF_FEATURE_FIRST_UNKNOWN, /* only for schedstat */
	KSYM_PERF_FEATURE_COUNT = 256,
};

#define KSYM_PERF_CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define KSYM_PERF_BRANCH_COUNTERS (UINT64_C(1) << 19) /* in `branch_sample_type` */
#define KSYM_PERF_MISC_BUILD_ID_SIZE (1U << 15)
#define KSYM_PERF_ANONYMOUS_GROUP "{anon_group}"
#define KSYM_PERF_ANONYMOUS_GROUP_SHOWN "anon group"

/* Turns an attribute structure of the other byte order into the host's. */
void ksym_perf_attr_to_host(struct perf_event_attr *attr);
void ksym_perf_attr_from_host(struct perf_event_attr *attr);

static inline bool ksym_attr_is_page_fault(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* A feature's string: its padded length, then its text. Gives "" if it has no terminator. */
static inline const char *ksym_perf_cursor_string(struct ksym_cursor *in)
{
	struct ksym_cursor text = ksym_cursor_split(in, ksym_cursor_u32(in));

	return ksym_cursor_string(&text);
}

#endif
