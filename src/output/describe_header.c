// SPDX-License-Identifier: MIT
/* A recording's header as text, for --header. */
#include "output/describe.h"

#include <inttypes.h>
#include <time.h>

#include "base/escape.h"

static const char *const feature_names[KSYM_PERF_FEATURE_FIRST_UNKNOWN] = {
	"RESERVED",	   "TRACING_DATA", "BUILD_ID",	   "HOSTNAME",	   "OSRELEASE",
	"VERSION",	   "ARCH",	   "NRCPUS",	   "CPUDESC",	   "CPUID",
	"TOTAL_MEM",	   "CMDLINE",	   "EVENT_DESC",   "CPU_TOPOLOGY", "NUMA_TOPOLOGY",
	"BRANCH_STACK",	   "PMU_MAPPINGS", "GROUP_DESC",   "AUXTRACE",	   "STAT",
	"CACHE",	   "SAMPLE_TIME",  "MEM_TOPOLOGY", "CLOCKID",	   "DIR_FORMAT",
	"BPF_PROG_INFO",   "BPF_BTF",	   "COMPRESSED",   "CPU_PMU_CAPS", "CLOCK_DATA",
	"HYBRID_TOPOLOGY", "PMU_CAPS",
};

static void put_text(struct ksym_buf *out, const char *before, const char *text, const char *after)
{
	ksym_buf_puts(out, before);
	ksym_buf_put_printable(out, text);
	ksym_buf_puts(out, after);
}

static void put_events(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	ksym_vec_for_each(each, &header->events) {
		const struct ksym_perf_event *event = *each;

		put_text(out, "# event : name = ", event->name, ", ");
		for (size_t i = 0; i < event->ids.len; i++)
			ksym_buf_printf(out, "%s %" PRIu64, i ? "," : ", id = {", event->ids.at[i]);
		ksym_buf_puts(out, event->ids.len ? " }" : "");
		ksym_perf_describe_attr(event, false, out);
		ksym_buf_putc(out, '\n');
	}
}

void ksym_perf_describe_group(const struct ksym_perf_header *header,
			      const struct ksym_perf_event *leader, struct ksym_buf *out)
{
	const char *group = leader->group_name;

	if (group)
		put_text(out, "", ksym_streq(group, KSYM_PERF_ANONYMOUS_GROUP_SHOWN) ? "" : group,
			 "{");
	for (size_t i = leader->index;
	     i < header->events.len && header->events.at[i]->leader == leader->index; i++)
		put_text(out, i > leader->index ? "," : "", header->events.at[i]->name, "");
	ksym_buf_puts(out, group ? "}\n" : "\n");
}

static void put_groups(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	ksym_vec_for_each(event, &header->events) {
		if (!(*event)->group_name)
			continue;
		ksym_buf_puts(out, "# group: ");
		ksym_perf_describe_group(header, *event, out);
	}
}

static void put_command(struct ksym_cursor *in, struct ksym_buf *out)
{
	ksym_buf_puts(out, "# cmdline : ");
	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--)
		put_text(out, "", ksym_perf_cursor_string(in), " ");
	ksym_buf_putc(out, '\n');
}

static void put_processors(struct ksym_cursor *in, struct ksym_buf *out)
{
	uint32_t available = ksym_cursor_u32(in);

	ksym_buf_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", ksym_cursor_u32(in),
			available);
}

static void put_pmus(struct ksym_cursor *in, struct ksym_buf *out)
{
	uint32_t count = ksym_cursor_u32(in);

	ksym_buf_puts(out, count ? "# pmu mappings: " : "# pmu mappings: not available");
	for (uint32_t i = 0; i < count && in->left; i++) {
		uint32_t type = ksym_cursor_u32(in);

		put_text(out, i ? ", " : "", ksym_perf_cursor_string(in), " = ");
		ksym_buf_put_decimal(out, type, 0, ' ');
	}
	ksym_buf_putc(out, '\n');
}

/* Without `pmu`, its name follows its list. */
static void put_capabilities(struct ksym_cursor *in, const char *pmu, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf list = { 0 };

	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--) {
		put_text(&list, list.len ? ", " : "", ksym_perf_cursor_string(in), "=");
		ksym_buf_put_printable(&list, ksym_perf_cursor_string(in));
	}
	put_text(out, "# ", pmu ? pmu : ksym_perf_cursor_string(in), " pmu capabilities: ");
	ksym_buf_printf(out, "%s\n", list.len ? ksym_buf_string(&list) : "not available");
	out->failed |= list.failed;
}

static void put_seconds(struct ksym_buf *out, const char *before, uint64_t time, const char *after)
{
	ksym_buf_printf(out, "%s%" PRIu64 ".%06" PRIu64 "%s", before, time / KSYM_NSEC_PER_SEC,
			time % KSYM_NSEC_PER_SEC / 1000, after);
}

static void put_sample_times(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	put_seconds(out, "# time of first sample : ", header->first_sample_time, "\n");
	put_seconds(out, "# time of last sample : ", header->last_sample_time, "\n");
	ksym_buf_printf(out, "# sample duration : %10.3f ms\n",
			(double)(header->last_sample_time - header->first_sample_time) / 1e6);
}

static void put_compression(struct ksym_cursor *in, struct ksym_buf *out)
{
	uint32_t fields[4]; /* version, method, level, ratio */

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = ksym_cursor_u32(in);
	ksym_buf_printf(out, "# compressed : %s, level = %d, ratio = %u\n",
			fields[1] == 1 ? "Zstd" : "Unknown", (int)fields[2], fields[3]);
}

static void put_date(struct ksym_buf *out, const char *format, time_t seconds)
{
	char text[64];
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		ksym_buf_put(out, text, strftime(text, sizeof(text), format, &parts));
}

static void put_clock(struct ksym_cursor *in, struct ksym_buf *out)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};
	uint32_t version KSYM_UNUSED = ksym_cursor_u32(in);
	uint32_t clock = ksym_cursor_u32(in);
	uint64_t of_day = ksym_cursor_u64(in);
	uint64_t reading = ksym_cursor_u64(in);
	const char *name = clock < ARRAY_SIZE(names) && names[clock] ? names[clock] : "(not found)";

	ksym_buf_printf(out, "# clockid: %s (%u)\n# reference time: ", name, clock);
	put_date(out, "%F %T", (time_t)(of_day / KSYM_NSEC_PER_SEC));
	ksym_buf_printf(out, ".%06" PRIu64, of_day % KSYM_NSEC_PER_SEC / 1000);
	put_seconds(out, " = ", of_day, " (TOD) = ");
	ksym_buf_printf(out, "%" PRIu64 ".%09" PRIu64 " (%s)\n", reading / KSYM_NSEC_PER_SEC,
			reading % KSYM_NSEC_PER_SEC, name);
}

/* The features that take one line of a fixed form. */
static void put_simple_feature(unsigned int feature, struct ksym_cursor *in, struct ksym_buf *out)
{
	static const struct {
		const char *before_string, *number_format, *sentence;
	} forms[KSYM_PERF_FEATURE_FIRST_UNKNOWN] = {
		[KSYM_PERF_FEATURE_HOSTNAME].before_string = "# hostname : ",
		[KSYM_PERF_FEATURE_OSRELEASE].before_string = "# os release : ",
		[KSYM_PERF_FEATURE_VERSION].before_string = "# perf version : ",
		[KSYM_PERF_FEATURE_ARCH].before_string = "# arch : ",
		[KSYM_PERF_FEATURE_CPUDESC].before_string = "# cpudesc : ",
		[KSYM_PERF_FEATURE_CPUID].before_string = "# cpuid : ",
		[KSYM_PERF_FEATURE_TOTAL_MEM].number_format = "# total memory : %" PRIu64 " kB\n",
		[KSYM_PERF_FEATURE_DIR_FORMAT].number_format =
			"# directory data version : %" PRIu64 "\n",
		[KSYM_PERF_FEATURE_BRANCH_STACK].sentence =
			"# contains samples with branch stack\n",
		[KSYM_PERF_FEATURE_AUXTRACE].sentence =
			"# contains AUX area data (e.g. instruction trace)\n",
		[KSYM_PERF_FEATURE_STAT].sentence = "# contains stat data\n",
	};

	if (forms[feature].before_string)
		put_text(out, forms[feature].before_string, ksym_perf_cursor_string(in), "\n");
	else if (forms[feature].number_format)
		ksym_buf_printf(out, forms[feature].number_format, ksym_cursor_u64(in));
	else if (forms[feature].sentence)
		ksym_buf_puts(out, forms[feature].sentence);
	else if (feature > KSYM_PERF_FEATURE_BUILD_ID &&
		 feature != KSYM_PERF_FEATURE_BPF_PROG_INFO && feature != KSYM_PERF_FEATURE_BPF_BTF)
		ksym_buf_printf(out, "# %s info available, use -I to display\n",
				feature_names[feature]);
}

static void put_feature(const struct ksym_perf_header *header, unsigned int feature,
			struct ksym_buf *out)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, feature);

	switch (feature) {
	case KSYM_PERF_FEATURE_NRCPUS:
		put_processors(&in, out);
		break;
	case KSYM_PERF_FEATURE_CMDLINE:
		put_command(&in, out);
		break;
	case KSYM_PERF_FEATURE_PMU_MAPPINGS:
		put_pmus(&in, out);
		break;
	case KSYM_PERF_FEATURE_GROUP_DESC:
		put_groups(header, out);
		break;
	case KSYM_PERF_FEATURE_SAMPLE_TIME:
		put_sample_times(header, out);
		break;
	case KSYM_PERF_FEATURE_CLOCKID:
		ksym_buf_printf(out, "# clockid frequency: %" PRIu64 " MHz\n",
				ksym_cursor_u64(&in) * 1000);
		break;
	case KSYM_PERF_FEATURE_COMPRESSED:
		put_compression(&in, out);
		break;
	case KSYM_PERF_FEATURE_CPU_PMU_CAPS:
		put_capabilities(&in, "cpu", out);
		break;
	case KSYM_PERF_FEATURE_CLOCK_DATA:
		put_clock(&in, out);
		break;
	case KSYM_PERF_FEATURE_PMU_CAPS:
		for (uint32_t count = ksym_cursor_u32(&in); count && in.left; count--)
			put_capabilities(&in, NULL, out);
		break;
	default:
		put_simple_feature(feature, &in, out);
	}
}

static void put_missing_features(const struct ksym_perf_header *header, struct ksym_buf *out)
{
	ksym_buf_puts(out, "# missing features: ");
	for (unsigned int feature = 1; feature < ARRAY_SIZE(feature_names); feature++) {
		if (!ksym_perf_has_feature(header, feature))
			ksym_buf_printf(out, "%s ", feature_names[feature]);
	}
	ksym_buf_putc(out, '\n');
}

void ksym_perf_describe_header(const struct ksym_perf_header *header, bool with_topology,
			       struct ksym_buf *out)
{
	ksym_buf_puts(out, "# ========\n# captured on    : ");
	put_date(out, "%a %b %e %T %Y",
		 header->recorded_at ? (time_t)header->recorded_at : time(NULL));
	ksym_buf_printf(out,
			"\n# header version : 1\n"
			"# data offset    : %" PRIu64 "\n"
			"# data size      : %" PRIu64 "\n"
			"# feat offset    : %" PRIu64 "\n",
			header->data_offset, header->data_size,
			header->data_offset + header->data_size);

	for (unsigned int feature = 1; feature < ARRAY_SIZE(feature_names); feature++) {
		if (feature == KSYM_PERF_FEATURE_EVENT_DESC)
			put_events(header, out);
		else if (ksym_perf_has_feature(header, feature) &&
			 !(with_topology && ksym_perf_describe_topology(header, feature, out)))
			put_feature(header, feature, out);
	}
	if (!header->is_pipe)
		put_missing_features(header, out);
	ksym_buf_puts(out, "# ========\n#\n");
}
