// SPDX-License-Identifier: MIT
/* The sections of a header that tell of CPUs, caches and memory, for -I. */
#include "output/describe.h"

#include <inttypes.h>

#include "base/escape.h"

static void put_siblings(struct ksym_cursor *in, const char *kind, struct ksym_buf *out)
{
	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--) {
		ksym_buf_printf_printable(out, "# sibling %-7s : %s", kind,
					  ksym_perf_cursor_string(in));
		ksym_buf_putc(out, '\n');
	}
}

/* The section grew twice: by each CPU's core and socket, and then by the dies. */
static void put_cpus(const struct ksym_perf_header *header, struct ksym_cursor *in,
		     struct ksym_buf *out)
{
	struct ksym_cursor counts = ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_NRCPUS);
	KSYM_AUTO(ksym_buf_free) struct ksym_buf threads = { 0 };
	uint32_t cpus = ksym_cursor_u32(&counts);
	struct ksym_cursor ids;

	put_siblings(in, "sockets", out);
	put_siblings(in, "threads", &threads);
	ids = ksym_cursor_split(in, 8 * (uint64_t)cpus);
	put_siblings(in, "dies", out);
	ksym_buf_put(out, threads.data, threads.len);
	out->failed |= threads.failed;

	if (!ids.left)
		ksym_buf_puts(out, "# Core ID and Socket ID information is not available\n");
	for (uint32_t cpu = 0; ids.left; cpu++) {
		ksym_buf_printf(out, "# CPU %u: Core ID %d, ", cpu, (int)ksym_cursor_u32(&ids));
		if (in->left)
			ksym_buf_printf(out, "Die ID %d, ", (int)ksym_cursor_u32(in));
		ksym_buf_printf(out, "Socket ID %d\n", (int)ksym_cursor_u32(&ids));
	}
}

static void put_nodes(struct ksym_cursor *in, struct ksym_buf *out)
{
	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--) {
		uint32_t node = ksym_cursor_u32(in);
		uint64_t total = ksym_cursor_u64(in);

		ksym_buf_printf(
			out, "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n",
			node, total, ksym_cursor_u64(in));
		ksym_buf_printf_printable(out, "# node%u cpu list : %s", node,
					  ksym_perf_cursor_string(in));
		ksym_buf_putc(out, '\n');
	}
}

static void put_caches(struct ksym_cursor *in, struct ksym_buf *out)
{
	if (ksym_cursor_u32(in) != 1) /* the version */
		return;
	ksym_buf_puts(out, "# CPU cache info:\n");
	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--) {
		uint32_t level = ksym_cursor_u32(in);
		const char *type, *size;

		ksym_cursor_take(in, 3 * sizeof(uint32_t)); /* the line size, sets and ways */
		type = ksym_perf_cursor_string(in);
		size = ksym_perf_cursor_string(in);
		ksym_buf_printf_printable(out, "#  L%u %-15s %8s [%s]", level, type, size,
					  ksym_perf_cursor_string(in));
		ksym_buf_putc(out, '\n');
	}
}

/* Appends a bitmap as in "0-3,7", and returns how many bits are set. */
static uint64_t put_bitmap(struct ksym_cursor *in, struct ksym_buf *out)
{
	uint64_t bits = ksym_cursor_u64(in), count = 0, word = 0, run = 0;

	bits = KSYM_MIN(bits, (uint64_t)in->left * 8);
	for (uint64_t bit = 0; bit <= bits; bit++, word >>= 1) {
		if (bit < bits && bit % 64 == 0)
			word = ksym_cursor_u64(in);
		if (bit < bits && (word & 1)) {
			if (!run++)
				ksym_buf_printf(out, "%s%" PRIu64, count ? "," : "", bit);
			count++;
			continue;
		}
		if (run > 1)
			ksym_buf_printf(out, "-%" PRIu64, bit - 1);
		run = 0;
	}
	return count;
}

static void put_memory(struct ksym_cursor *in, struct ksym_buf *out)
{
	enum {
		MOST_BYTES = 1 << 20 /* of bitmaps, whose text may be thirty times as long */
	};
	uint64_t version = ksym_cursor_u64(in);
	uint64_t block_size = ksym_cursor_u64(in);
	uint64_t count = ksym_cursor_u64(in);

	if (version != 1 || in->left > MOST_BYTES)
		return;
	ksym_buf_printf(out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n", count,
			block_size);
	for (; count && in->left; count--) {
		KSYM_AUTO(ksym_buf_free) struct ksym_buf blocks = { 0 };
		uint64_t node = ksym_cursor_u64(in), size;
		const char *unit = "BKMG";

		ksym_cursor_u64(in); /* the number of blocks, which the bitmap repeats */
		for (size = block_size * put_bitmap(in, &blocks); size >= 1024 && unit[1]; unit++)
			size /= 1024;
		ksym_buf_printf(out, "#  %3" PRIu64 " [%" PRIu64 "%c]: %s\n", node, size, *unit,
				ksym_buf_string(&blocks));
		out->failed |= blocks.failed;
	}
}

static void put_core_kinds(struct ksym_cursor *in, struct ksym_buf *out)
{
	ksym_buf_puts(out, "# hybrid cpu system:\n");
	for (uint32_t count = ksym_cursor_u32(in); count && in->left; count--) {
		const char *pmu = ksym_perf_cursor_string(in);

		ksym_buf_printf_printable(out, "# %s cpu list : %s", pmu,
					  ksym_perf_cursor_string(in));
		ksym_buf_putc(out, '\n');
	}
}

bool ksym_perf_describe_topology(const struct ksym_perf_header *header, unsigned int feature,
				 struct ksym_buf *out)
{
	struct ksym_cursor in = ksym_perf_feature_cursor(header, feature);

	if (feature == KSYM_PERF_FEATURE_CPU_TOPOLOGY)
		put_cpus(header, &in, out);
	else if (feature == KSYM_PERF_FEATURE_NUMA_TOPOLOGY)
		put_nodes(&in, out);
	else if (feature == KSYM_PERF_FEATURE_CACHE)
		put_caches(&in, out);
	else if (feature == KSYM_PERF_FEATURE_MEM_TOPOLOGY)
		put_memory(&in, out);
	else if (feature == KSYM_PERF_FEATURE_HYBRID_TOPOLOGY)
		put_core_kinds(&in, out);
	else
		return false;
	return true;
}
