// SPDX-License-Identifier: MIT
/* The registers and signal frames of each architecture that can be unwound. */
#include <elf.h>

#include "unwind/internal.h"

#define ARM64_IN_ORDER                                                                            \
	{                                                                                         \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
			23, 24, 25, 26, 27, 28, 29, 30, 31, 32                                    \
	}

/* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip */
static const struct ksym_unwind_arch x86_64 = {
	.elf_machine = EM_X86_64,
	.perf_ip = 8,
	.register_count = 17,
	.sp = 7,
	.pc = 16,
	.preserved = 1 << 3 | 1 << 6 | 0xf << 12,
	.perf_bits = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	/* mov $15,%rax; syscall */
	.sigreturn.code = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
	.sigreturn.size = 9,
	.sigreturn.first_size = 7,
	.sigreturn.context = 40,
	.sigreturn.slots = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 },
	.plt_header_size = 16,
	.plt_stub_size = 16,
};

/* x0-x30 sp pc */
static const struct ksym_unwind_arch arm64 = {
	.elf_machine = EM_AARCH64,
	.perf_ip = 32,
	.register_count = 33,
	.sp = 31,
	.pc = 32,
	.link = 30,
	.preserved = 0x7ff << 19,
	.signs_addresses = true,
	.perf_bits = ARM64_IN_ORDER,
	/* mov x8, #139; svc #0 */
	.sigreturn.code = "\x68\x11\x80\xd2\x01\x00\x00\xd4",
	.sigreturn.size = 8,
	.sigreturn.first_size = 4,
	.sigreturn.context = 312, /* past the siginfo, the ucontext's head and the fault address */
	.sigreturn.slots = ARM64_IN_ORDER,
	.plt_header_size = 32,
};

static const struct ksym_unwind_arch first_frame_only[] = {
	{ EM_386, 8 }, { EM_ARM, 15 }, { EM_PPC64, 32, .sp = 1 }, { EM_S390, 33 }, { EM_RISCV, 0 },
};

const struct ksym_unwind_arch *ksym_unwind_arch_find(uint16_t elf_machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(first_frame_only); i++) {
		if (first_frame_only[i].elf_machine == elf_machine)
			return &first_frame_only[i];
	}
	if (elf_machine == x86_64.elf_machine)
		return &x86_64;
	return elf_machine == arm64.elf_machine ? &arm64 : NULL;
}
