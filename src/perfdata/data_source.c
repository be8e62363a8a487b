// SPDX-License-Identifier: MIT
#include "perfdata/data_source.h"

/* Joins the names of the bits that are set with " or ". False if there are none. */
static bool put_bits(struct ksym_buf *out, unsigned int bits, const char *const *names)
{
	bool any = false;

	for (; *names; names++, bits >>= 1) {
		if (!(bits & 1))
			continue;
		ksym_buf_puts(out, any ? " or " : "");
		ksym_buf_puts(out, *names);
		any = true;
	}
	return any;
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

void ksym_put_memory_op(struct ksym_buf *out, struct ksym_data_source source)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };

	ksym_buf_puts(out, source.op ? names[__builtin_ctz(source.op)] : "No");
}

static void put_numbered_level(struct ksym_buf *out, struct ksym_data_source source)
{
	static const char *const distances[8] = { "", "core, same node ", "node, same socket ",
						  "socket, same board ", "board " };
	static const char *const levels[16] = {
		NULL,	"L1",	    "L2",  "L3",  "L4",	       "L2 MHB",  "Memory-side Cache",
		"L0",	"Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
		"PMEM",
	};

	ksym_buf_puts(out, source.remote ? "Remote " : "");
	ksym_buf_puts(out, distances[source.hops] ?: "");
	ksym_buf_puts(out, levels[source.level_number]);
}

void ksym_put_memory_level(struct ksym_buf *out, struct ksym_data_source source)
{
	if (source.level_number && source.level_number != PERF_MEM_LVLNUM_NA) {
		put_numbered_level(out, source);
	} else if (!put_bits(out, source.level / PERF_MEM_LVL_L1,
			     NAMES("L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
				   "Remote RAM (2 hops)", "Remote Cache (1 hop)",
				   "Remote Cache (2 hops)", "I/O", "Uncached"))) {
		ksym_buf_puts(out, "N/A");
		return;
	}
	if (source.level & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
		ksym_buf_puts(out, source.level & PERF_MEM_LVL_HIT ? " hit" : " miss");
}

void ksym_put_memory_snoop(struct ksym_buf *out, struct ksym_data_source source)
{
	if (!put_bits(out, source.snoop,
		      NAMES("N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer")))
		ksym_buf_puts(out, "N/A");
}

void ksym_put_memory_tlb(struct ksym_buf *out, struct ksym_data_source source)
{
	if (!put_bits(out, source.tlb & ~(PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS),
		      NAMES("N/A", "", "", "L1", "L2", "Walker", "Fault")))
		ksym_buf_puts(out, "N/A");
	ksym_buf_puts(out, source.tlb & PERF_MEM_TLB_HIT ? " hit" : "");
	ksym_buf_puts(out, source.tlb & PERF_MEM_TLB_MISS ? " miss" : "");
}

void ksym_put_memory_lock(struct ksym_buf *out, struct ksym_data_source source)
{
	if (source.lock & PERF_MEM_LOCK_NA)
		ksym_buf_puts(out, "N/A");
	else
		ksym_buf_puts(out, source.lock & PERF_MEM_LOCK_LOCKED ? "Yes" : "No");
}

void ksym_put_memory_blocked(struct ksym_buf *out, struct ksym_data_source source)
{
	static const char *const causes[] = { "N/A", "Data", "Addr", "Data Addr" };

	ksym_buf_puts(out, causes[source.blocked & PERF_MEM_BLK_NA ? 0 : source.blocked >> 1]);
}

void ksym_put_data_source(struct ksym_buf *out, uint64_t word)
{
	enum {
		MAX_WIDTH = 99 /* where perf cuts the field */
	};
	static const struct {
		const char *label;
		ksym_data_source_fn *put;
	} parts[] = {
		{ " |OP ", ksym_put_memory_op },    { "|LVL ", ksym_put_memory_level },
		{ "|SNP ", ksym_put_memory_snoop }, { "|TLB ", ksym_put_memory_tlb },
		{ "|LCK ", ksym_put_memory_lock },  { "|BLK  ", ksym_put_memory_blocked },
	};
	struct ksym_data_source source = ksym_data_source_decode(word);
	size_t start = out->len;

	ksym_buf_put_hex(out, word, 16, ' ');
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		ksym_buf_puts(out, parts[i].label);
		parts[i].put(out, source);
	}
	out->len = KSYM_MIN(out->len, start + MAX_WIDTH);
}

void ksym_put_page_size(struct ksym_buf *out, uint64_t size)
{
	const char *unit = "BKMG";

	if (!size) {
		ksym_buf_puts(out, "N/A");
		return;
	}
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	ksym_buf_put_decimal(out, size, 0, ' ');
	ksym_buf_putc(out, *unit);
}
