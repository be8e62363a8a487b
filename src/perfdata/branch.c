// SPDX-License-Identifier: MIT
#include "perfdata/branch.h"

enum {
	EXTENDED_TYPE = 15, /* PERF_BR_EXTEND_ABI: the type is in `new_type` */
	FIRST_ARCH_TYPE = EXTENDED_TYPE + 3,
};

/* The flags are C bit fields, which a big-endian machine fills from the top. */
static unsigned int bit_field(uint64_t flags, bool big_endian, int first, int bits)
{
	return (flags >> (big_endian ? 64 - first - bits : first)) & ((1U << bits) - 1);
}

struct ksym_branch_entry ksym_branch_at(const struct ksym_perf_sample *sample, uint32_t index)
{
	const struct ksym_perf_words *words = &sample->branches;
	bool big_endian = words->swap != KSYM_HOST_BIG_ENDIAN;
	uint64_t flags = ksym_perf_word(words, 3 * (size_t)index + 2);
	unsigned int type = bit_field(flags, big_endian, 20, 4);

	return (struct ksym_branch_entry){
		.from = ksym_perf_word(words, 3 * (size_t)index),
		.to = ksym_perf_word(words, 3 * (size_t)index + 1),
		.mispredicted = bit_field(flags, big_endian, 0, 1),
		.predicted = bit_field(flags, big_endian, 1, 1),
		.in_transaction = bit_field(flags, big_endian, 2, 1),
		.aborted = bit_field(flags, big_endian, 3, 1),
		.cycles = bit_field(flags, big_endian, 4, 16),
		.speculation = bit_field(flags, big_endian, 24, 2),
		.type = type + (type == EXTENDED_TYPE ? bit_field(flags, big_endian, 26, 4) : 0),
	};
}

const char *ksym_branch_type_name(const struct ksym_perf_header *header, unsigned int type)
{
	static const char *const names[] = {
		"",	  "COND",    "UNCOND", "IND",	     "CALL",	   "IND_CALL",
		"RET",	  "SYSCALL", "SYSRET", "COND_CALL",  "COND_RET",   "ERET",
		"IRQ",	  "SERROR",  "NO_TX",  "FAULT_ALGN", "FAULT_DATA", "FAULT_INST",
		"ARCH_1", "ARCH_2",  "ARCH_3", "ARCH_4",     "ARCH_5",
	};
	static const char *const arm64_names[ARRAY_SIZE(names) - FIRST_ARCH_TYPE] = {
		"ARM64_FIQ",	    "ARM64_DEBUG_HALT", "ARM64_DEBUG_EXIT",
		"ARM64_DEBUG_INST", "ARM64_DEBUG_DATA",
	};

	if (type >= ARRAY_SIZE(names))
		return "";
	if (type >= FIRST_ARCH_TYPE && ksym_starts_with(header->machine ?: "", "aarch64"))
		return arm64_names[type - FIRST_ARCH_TYPE];
	return names[type];
}
