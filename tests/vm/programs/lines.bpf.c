// SPDX-License-Identifier: MIT
/* A socket filter that spends its time in one line of a subprogram. Tests find it by its "mark:".
 */
#include <linux/bpf.h>

#define DIVIDE(value, by) (((value) / (by) + 0x7654321) / (by) + 0x1234567)

static __attribute__((noinline)) unsigned long churn(unsigned long value, unsigned long by)
{
#pragma nounroll
	for (int i = 0; i < 1000; i++)
		value = DIVIDE(DIVIDE(DIVIDE(DIVIDE(value, by), by), by), by); /* mark: hot */
	return value;
}

__attribute__((section("socket"), used)) int filter(struct __sk_buff *packet)
{
	return churn(packet->len, packet->len + 2) == 1; /* mark: caller */
}

__attribute__((section("license"), used)) char terms[] = "Dual MIT/GPL";
