/* SPDX-License-Identifier: MIT */
/*
 * Whose instruction a kvm:kvm_exit has: the guest's, or that of a guest nested in it. On x86,
 * kvm:kvm_nested_vmexit follows the latter. A cause has x86's `isa` or arm64's `esr_ec` in its
 * upper half, and `exit_reason` or `ret` in its lower.
 */
#ifndef KSYM_REPLAY_GUEST_EXITS_H
#define KSYM_REPLAY_GUEST_EXITS_H

#include <stdbool.h>
#include <stdint.h>

#define KSYM_VMX_EXIT(reason) (UINT64_C(1) << 32 | (reason))
#define KSYM_SVM_EXIT(code) (UINT64_C(2) << 32 | (code))
#define KSYM_ARM64_TRAP(class) ((uint64_t)(class) << 32 | 2)

/* VMLAUNCH, VMRESUME, VMRUN or a trapped ERET. */
static inline bool ksym_exit_enters_nested_guest(uint64_t cause, bool is_arm64)
{
	if (is_arm64)
		return cause == KSYM_ARM64_TRAP(0x1a);
	return cause == KSYM_VMX_EXIT(20) || cause == KSYM_VMX_EXIT(24) ||
	       cause == KSYM_SVM_EXIT(0x80);
}

/* No kvm_nested_vmexit need follow the preemption timer, or an entry that failed. */
static inline bool ksym_exit_may_be_unmarked(uint64_t cause)
{
	cause &= ~UINT64_C(0xffff0000); /* flags, such as that of a bus lock */
	return cause == KSYM_VMX_EXIT(52) || cause == KSYM_VMX_EXIT(0xdead);
}

#endif
