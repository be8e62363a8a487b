// SPDX-License-Identifier: MIT
#include "symtab/call.h"

#include <elf.h>

#include "base/cursor.h"

/* A call has `value` in the `mask` bits of the 32-bit word `distance` bytes before its return. */
static const struct {
	uint16_t machine;
	int distance;
	uint32_t mask, value;
} calls[] = {
	{ EM_MIPS, 8, 0xfc000000, 0x0c000000 },	     /* jal */
	{ EM_MIPS, 8, 0xfc00003f, 0x00000009 },	     /* jalr */
	{ EM_MIPS, 8, 0xfc1c0000, 0x04100000 },	     /* bal */
	{ EM_MIPS, 4, 0xfc000000, 0xe8000000 },	     /* balc, of release 6: no delay slot */
	{ EM_MIPS, 4, 0xffe00000, 0xf8000000 },	     /* jialc, likewise */
	{ EM_LOONGARCH, 4, 0xfc000000, 0x54000000 }, /* bl */
	{ EM_LOONGARCH, 4, 0xfc00001f, 0x4c000001 }, /* jirl $ra */
	{ EM_AARCH64, 4, 0xfc000000, 0x94000000 },   /* bl */
	{ EM_AARCH64, 4, 0xfefff000, 0xd63f0000 },   /* blr */
	{ EM_ARM, 4, 0x0f000000, 0x0b000000 },	     /* bl */
	{ EM_ARM, 4, 0x0ffffff0, 0x012fff30 },	     /* blx */
	{ EM_ARM, 8, 0xffffffff, 0xe1a0e00f },	     /* mov lr, pc */
	{ EM_ARM, 4, 0xd000f800, 0xd000f000 },	     /* Thumb bl */
	{ EM_ARM, 4, 0xff870000, 0x47800000 },	     /* Thumb blx, in the upper half */
	{ EM_PPC64, 4, 0xf8000001, 0x48000001 },     /* bl, bctrl and blrl */
	{ EM_PPC, 4, 0xf8000001, 0x48000001 },
	{ EM_RISCV, 4, 0x00000ff7, 0x000000e7 }, /* jal and jalr ra */
	{ EM_RISCV, 4, 0xf07f0000, 0x90020000 }, /* c.jalr, in the upper half */
	{ EM_RISCV, 4, 0xe0030000, 0x20010000 }, /* c.jal, likewise */
};

/* "call rel32", or "call r/m" with up to five more bytes. */
static int x86_call_before(const uint8_t *end)
{
	if (end[-5] == 0xe8)
		return 5;
	for (int size = 2; size < KSYM_LONGEST_CALL; size++) {
		if (end[-size] == 0xff && (end[1 - size] & 0x38) == 0x10)
			return size;
	}
	/* Without retpolines, the kernel overwrites a call of a thunk with a shorter "call *%reg".
	 */
	if (end[-3] == 0xe8 || (end[-3] == 0x2e && end[-2] == 0xe8))
		return 3;
	return end[-2] == 0xe8 ? 2 : 0;
}

int ksym_call_before(uint16_t machine, bool big_endian, const uint8_t *end)
{
	/* Big-endian arm and arm64 keep their instructions little-endian. */
	bool swap =
		(big_endian && machine != EM_AARCH64 && machine != EM_ARM) != KSYM_HOST_BIG_ENDIAN;
	int distance = -1;

	if (machine == EM_X86_64 || machine == EM_386)
		return x86_call_before(end);
	for (size_t i = 0; i < ARRAY_SIZE(calls) && distance <= 0; i++) {
		uint32_t word = ksym_load_u32(end - calls[i].distance, swap);

		if (calls[i].machine == machine)
			distance = (word & calls[i].mask) == calls[i].value ? calls[i].distance : 0;
	}
	return distance;
}
